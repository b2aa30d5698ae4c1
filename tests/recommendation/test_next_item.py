"""Lists that heed order, trends, repeats, attributes and dislikes, with planted answers."""

import copy

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fillin
from fillin import FillinError, FillinWarning, Recommender
from fillin.core.runtime import Run
from fillin.data.ratings.events import Events
from fillin.numerics.network import Network
from fillin.recommendation.holdout import cuts
from fillin.recommendation.life_cycle import item_eras
from fillin.recommendation.transitions import Transitions
from fillin.recommendation.trends import Trends
from fillin.recommendation.visits import Visits

ITEMS, START, DAY = 600, 1_700_000_000, 86_400


@pytest.fixture(scope="module")
def walks():
    """Each user takes six items in a row, on six days in a row."""
    rng = np.random.default_rng(0)
    first, day = rng.integers(ITEMS, size=(900, 1)), rng.integers(100, size=(900, 1))
    steps = np.arange(6)
    columns = {
        "user": np.arange(900).repeat(6),
        "item": ((first + steps) % ITEMS).ravel(),
        "timestamp": (START + (day + steps) * DAY).ravel(),
    }
    return pd.DataFrame(columns)


@pytest.fixture(scope="module")
def catalogue():
    """Items of one shelf are neighbours. The last twenty have no events."""
    shelves = np.append(np.arange(ITEMS) // 30, np.arange(20))
    tags = [f"s{shelf}|c{item % 2}" for item, shelf in enumerate(shelves)]
    price = np.where(np.arange(620) % 9, np.arange(620) * 37 % 50, np.nan)
    return pd.DataFrame({"item": range(620), "shelf": shelves, "tags": tags, "price": price})


@pytest.fixture(scope="module")
def model(walks, catalogue):
    return Recommender().fit(walks, items=catalogue)


def groups(count=200):
    """Each user has six of the ten items of their group."""
    rng, group = np.random.default_rng(1), np.arange(count) % 4
    items = 10 * group[:, None] + rng.random((count, 10)).argsort(axis=1)[:, :6]
    return pd.DataFrame({"user": np.arange(count).repeat(6), "item": items.ravel()})


def test_what_follows_the_latest_item_comes_first(model, walks):
    following = (walks.groupby("user").item.last() + 1) % ITEMS
    assert (model.recommend(n=1).item == following).mean() > 0.9


def test_a_plain_position_gives_the_order(walks):
    backwards = walks[["user", "item"]].assign(position=np.tile(np.arange(6)[::-1], 900))
    lists = Recommender().fit(backwards).recommend(n=1)
    assert (lists.item == (walks.groupby("user").item.first() - 1) % ITEMS).mean() > 0.9


def test_a_session_is_taken_in_order(model):
    assert model.recommend_new([400, 401, 100, 101], n=1).item[0] == 102
    assert model.recommend_new([100, 101, 400, 401], n=1).item[0] == 402


def test_a_stranger_gets_what_is_popular_then():
    rows = [(user, "old", START + user) for user in range(60)]
    rows += [(user, "new", START + 90 * DAY + user) for user in range(20)]
    model = Recommender().fit(pd.DataFrame(rows, columns=["user", "item", "time"]))
    with pytest.warns(FillinWarning, match="Unknown users: 'x'"):
        now, then = model.recommend(["x", 30]), model.recommend("x", at="2023-11-20")
    assert now.item.tolist() == ["new", "old", "new"]
    assert then.item.tolist() == ["old", "new"]


def test_lists_for_an_earlier_date_hold_items_that_were_taken_up(model):
    lists = model.recommend(range(50), n=3, at=START + 30 * DAY)
    assert (lists.item < ITEMS).mean() > 0.9


def test_a_log_may_open_with_nothing_but_dislikes():
    ratings = groups(40).assign(time=START + np.arange(240), rating=np.repeat([1, 5], [228, 12]))
    lists = Recommender("bias").fit(ratings).recommend([0, 39])
    assert len(lists) == 20
    assert lists.score.between(0, 1).all()


def test_a_staple_is_bought_again():
    rng = np.random.default_rng(0)
    user, day = np.indices((80, 12)).reshape(2, -1)
    item = np.where(rng.random(len(user)) < 0.6, user % 40, rng.integers(40, size=len(user)))
    model = Recommender().fit(pd.DataFrame({"user": user, "item": item, "day": day}))
    lists = model.recommend(n=1, include_seen=True)
    assert (lists.item == lists.user % 40).mean() > 0.9
    assert not (model.recommend().item == model.recommend().user % 40).any()


def test_scores_are_the_predictions_however_the_list_is_asked_for(model):
    short, whole = model.recommend([5, 3]), model.recommend([5, 3], n=None)
    assert len(whole) == 2 * (620 - 6)
    for lists in (short, whole):
        np.testing.assert_allclose(model.predict(lists.user, lists.item), lists.score, rtol=1e-3)
    assert len(model.recommend(5, n=200)) == 200


def test_a_new_item_is_listed_for_those_who_like_its_kind(model, walks):
    lists = model.recommend(n=1, among=range(600, 620))
    assert (lists.item - 600 == walks.groupby("user").item.last() // 30).mean() > 0.8
    assert set(model.similar_items(603, n=5).item // 30) == {3}


def test_a_new_user_is_served_by_their_attributes():
    people = pl.DataFrame({"user": range(204), "club": [["abcd"[n % 4]] for n in range(204)]})
    model = Recommender().fit(groups(), users=people)
    lists = model.recommend([200, 201, 202, 203], n=5)
    assert (lists.item // 10 == lists.user % 4).all()


def test_attributes_predict_the_ratings_of_an_unrated_item():
    rng = np.random.default_rng(0)
    user, item = np.nonzero(rng.random((60, 60)) < 0.4)
    stars = np.where(item % 2, 4.5, 1.5) + rng.normal(0, 0.3, len(item))
    titles = [f"{('Dull', 'Fine')[n % 2]} film {n}" for n in range(62)]
    items = pd.DataFrame({"item": range(62), "title": titles})
    model = Recommender().fit(np.column_stack([user, item, stars]), items=items)
    np.testing.assert_allclose(model.predict(0, [60, 61]), [1.5, 4.5], atol=0.6)


@pytest.mark.parametrize("timed", [False, True])
def test_dislikes_repel(timed):
    rng = np.random.default_rng(0)
    liked = groups().assign(rating=5)
    ratings = pd.concat([liked, liked[::6].assign(item=(liked.item + 15) % 40, rating=1)])
    ratings = ratings.drop_duplicates(["user", "item"])
    if timed:
        ratings["time"] = START + rng.integers(DAY, size=len(ratings))
    model, hated = Recommender("bias").fit(ratings), dict.fromkeys([0, 1, 2, 3], 1)
    assert set(model.recommend_new({11: 5} | hated, n=5).item // 10) == {1}
    assert 0 not in set(model.recommend_new(hated).item // 10)


@pytest.mark.parametrize("timed", [False, True])
def test_a_purchase_outweighs_views_and_a_return_repels(timed):
    rng = np.random.default_rng(0)
    events = groups().assign(action="view")
    own = [(0, "view"), (11, "Purchase"), (21, "purchase"), (21, "return")]
    events = pd.concat([events, pd.DataFrame(own, columns=["item", "action"]).assign(user=999)])
    if timed:
        events["time"] = np.append(START + rng.integers(DAY, size=1200), [START] * 3 + [START + 1])
    listed = Recommender().fit(events).recommend(999, n=None).item
    assert (listed[:9] // 10 == 1).sum() > 6
    assert 2 not in set(listed[:18] // 10)
    assert 21 not in set(listed)
    viewed = Recommender().fit(events, event_weights={"view": 20}).recommend(999, n=5)
    assert set(viewed.item // 10) == {0}


def test_an_unknown_kind_of_event_is_named():
    events = groups().assign(event=["view", "poke"] * 600)
    with pytest.warns(FillinWarning, match=r"event_weights=\{'poke': 1\}"):
        Recommender().fit(events)


def test_a_constant_rating_is_implicit_feedback():
    events = groups()
    with pytest.warns(FillinWarning, match="Every rating is the same"):
        model = Recommender().fit(events.assign(rating=1))
    assert model.scale_ is None
    assert model.recommend_new([3]).equals(Recommender().fit(events).recommend_new([3]))


def test_a_handful_of_purchases_beats_popularity():
    bought = {"a": "01", "b": "01", "c": "01", "d": "0", "e": "23", "f": "234", "g": "2"}
    rows = [(user, item) for user, items in bought.items() for item in items]
    model = Recommender().fit(rows)
    assert model.recommend("g").item[0] == "3"
    assert model.explain("g", ["3", "0"]).because.fillna("none").tolist() == ["2", "none"]


@pytest.mark.parametrize("twin", ["ANA M", "ana\xa0m", "ana m "])
def test_ids_that_look_alike_stay_apart_and_are_shown(twin):
    with pytest.warns(FillinWarning, match="differ only in case, spaces"):
        assert len(Recommender().fit([("ana m", "x"), (twin, "y")]).users_) == 2


@pytest.fixture(params=["shortlists", "every item"])
def either(request, model, walks):
    return model if request.param == "shortlists" else Recommender().fit(walks[:1800], time=False)


def test_each_user_has_filters_of_their_own(either):
    plain = either.recommend([7, 2], n=4)
    best = plain[plain["rank"] == 1]
    for pairs in (best, dict(zip(best.user, best.item, strict=True)), pl.from_pandas(best)):
        lists = either.recommend([7, 2], n=3, exclude=pairs)
        assert lists.item.tolist() == plain.item[plain["rank"] > 1].tolist()
    chosen = plain[plain["rank"] > 2]
    assert either.recommend([7, 2], among=chosen).item.tolist() == chosen.item.tolist()
    with pytest.warns(FillinWarning, match="names no item for them: 1"):
        assert either.recommend([7, 2], among={2: best.item.iloc[1]}).user.tolist() == [2]


def test_a_cap_passes_over_items_of_a_full_group(model, catalogue):
    lists = model.recommend(range(20), n=8, max_per={"shelf": 2}).merge(catalogue)
    assert len(lists) == 160
    assert lists.groupby(["user", "shelf"]).size().max() == 2
    assert lists.query("rank == 1").item.tolist() == model.recommend(range(20), 1).item.tolist()
    assert len(model.recommend(0, max_per={"tags": 3})) == 6  # Each has one of two colours.


def test_reasons_are_the_users_nearest_items(either, walks):
    own = walks.item[walks.user == 4].tolist()
    why = either.explain(4, own[-1] + 1)
    assert list(why.columns) == ["item", "because", "share"]
    assert why.because[0] in own[-2:]
    assert set(why.because) <= set(own)
    np.testing.assert_allclose(either.explain(4).groupby("item").share.sum(), 1)
    with pytest.warns(FillinWarning, match="Unknown users"):
        assert either.explain("nobody", 3).because.isna().all()


def test_one_unknown_id_does_not_fail_a_batch(model):
    with pytest.warns(FillinWarning, match="Unknown items: 'x'"):
        assert set(model.similar_items([3, "x"]).similar_to) == {3}
    with pytest.warns(FillinWarning, match="Unknown items: 'x'"):
        assert set(model.explain(4, [3, "x"]).item) == {3}


def test_an_update_is_kept_and_saved(either, walks, tmp_path):
    either.recommend(0)
    rows = [(1000 + n, item) for n in range(6) for item in (50, 51, 777)] + [(2000, 50), (2000, 51)]
    updated = copy.copy(either).update(pd.DataFrame(rows, columns=["user", "item"]))
    assert 777 not in either.items_
    assert 777 in set(updated.recommend(2000).item)
    assert 777 not in set(updated.recommend(1000, n=None).item)
    fillin.save(updated, tmp_path / "model")
    assert fillin.load(tmp_path / "model").recommend([0, 2000]).equals(updated.recommend([0, 2000]))


def test_an_update_may_bring_new_items_alone(model):
    updated = copy.copy(model).update(items=pd.DataFrame({"item": [900], "shelf": [3]}))
    assert updated.recommend_new([95, 96], among=[900, 610, 615], n=1).item[0] == 900


def test_updates_move_a_users_predicted_ratings():
    events = groups()
    ratings = events.assign(rating=2 + events.index % 3)
    model = Recommender("bayes-mf").fit(ratings)
    before = model.predict([0, 1], 39)
    model.update([("fan", item, 4) for item in range(20)]).update([(0, 40, 2)])
    model.update([("foe", item, 2) for item in range(20)])
    fan, foe, same = model.predict(["fan", "foe", 1], 39)
    assert fan > foe
    assert same == before[1]
    assert model.estimate(["fan", 0], 40).known.all()


def test_lists_do_not_depend_on_threads_or_the_order_of_rows(walks):
    weekly = walks[:900].assign(timestamp=walks.timestamp // (7 * DAY))
    one = Recommender(n_jobs=1).fit(weekly).recommend()
    other = Recommender(n_jobs=3).fit(weekly.sample(frac=1, random_state=0)).recommend()
    pd.testing.assert_frame_equal(one, other, check_exact=True)


def test_lists_are_scored_as_by_hand():
    lists = pd.DataFrame({"user": list("aaab"), "item": [1, 2, 3, 1], "rank": [3, 2, 1, 1]})
    test = pd.DataFrame({"user": list("aabc"), "item": [1, 4, 1, 2], "rating": [5, 4, 1, 5]})
    found = fillin.score_lists(lists, test, threshold=4, catalogue=range(1, 7))
    ndcg = (1 / np.log2(4)) / (1 + 1 / np.log2(3)) / 2
    shares = {"ndcg": ndcg, "recall": 0.25, "hit_rate": 0.5, "coverage": 0.5}
    assert found == pytest.approx(shares | {"users_without_list": 1, "unlistable": 1})
    assert fillin.score_lists(lists, test, threshold=4, catalogue=[1, 2, 3])["unlistable"] == 2
    assert fillin.score_lists(lists, test, n=1)["hit_rate"] == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.recommend(max_per={"shelves": 1}), "Did you mean 'shelf'"),
        (lambda model: model.recommend(max_per={"shelf": 0}), "whole number"),
        (lambda model: model.recommend(at="soon"), "takes one date"),
        (lambda model: model.update(users={"user": [1], "age": [3]}), "Fit it with users="),
        (lambda model: model.update([1, 2]), "rows of users and items"),
        (lambda model: model.explain([1, 2]), "one user at a time"),
        (lambda _: Recommender().fit([(1, 2)], items={"id": [9], "a": [1]}), "No id in 'id'"),
        (lambda _: Recommender().fit([(1, 2)], event_weights={"a": 1}), "needs a column"),
        (lambda _: Recommender().fit([(1, 2)]).recommend(at=5), "needs data with dates"),
    ],
)
def test_mistakes_get_one_clear_line(call, message, model):
    with pytest.raises(FillinError, match=message):
        call(model)


@pytest.mark.parametrize(("length", "reach"), [(20, 19), (40, 39), (200, 60)])
def test_links_reach_further_in_longer_histories(length, reach):
    order = np.arange(length, dtype=np.int32)
    events = Events(np.array([0, length]), order, np.ones(length), length, order.astype(float))
    links = Transitions.fit(events, Run()).links
    assert sorted(links.items[links.users == 0]) == list(range(1, reach + 1))


def test_many_visits_foretell_another_and_one_long_sitting_does_not():
    rng = np.random.default_rng(0)
    regular = np.arange(600) % 2 == 0
    sittings = rng.uniform(0, 90, (600, 1)) + np.arange(10) / 1000
    times = np.sort(np.where(regular[:, None], rng.uniform(0, 100, (600, 10)), sittings)).ravel()
    items = np.tile(np.arange(10, dtype=np.int32), 600)
    events = Events(np.arange(601) * 10, items, np.ones(6000), 10, times)
    visits = Visits.fit(events, rng)
    # Two users with ten events each, of the same mean age.
    asked = np.append(np.linspace(60, 80, 10), 70 + np.arange(10) / 1000)
    pair = Events(np.array([0, 10, 20]), items[:20], np.ones(20), 10, asked)
    visitor, sitter = visits.step_shares(pair, Trends.fit(events, True), asked[9::10])
    assert visitor < sitter - 0.1


def test_no_cut_leaves_an_answer_in_sight():
    rng = np.random.default_rng(0)
    times = np.sort(rng.uniform(10, 100, (200, 1)) + rng.uniform(0, 20, (200, 10))).ravel()
    # Each event has an item of its own, which names it.
    events = Events(np.arange(201) * 10, np.arange(2000, dtype=np.int32), times, 2000, times)
    answered = []
    for seen, steps, returns in cuts(events, rng):
        assert times[returns.targets.items].min() > seen.times.max()
        assert (steps.targets.items == steps.past.items[steps.past.starts[1:] - 1] + 1).all()
        answered += [*steps.targets.items, *returns.targets.items]
        assert not np.isin(seen.items, answered).any()
    assert len(set(answered)) == len(answered) > 500


def test_positions_alone_tell_early_items_from_late_ones():
    rng = np.random.default_rng(0)
    near = rng.integers(30, size=(600, 1)) + np.sort(rng.random((600, 30)).argsort()[:, :6])
    items, places = near.ravel().astype(np.int32), np.tile(np.arange(6.0), 600)
    events = Events(np.arange(601) * 6, items, np.ones(3600), 59, places)
    assert np.corrcoef(item_eras(events), np.arange(59))[0, 1] > 0.95


def test_a_network_finds_the_chances_of_rare_hits():
    rng = np.random.default_rng(0)
    features = rng.uniform(-1, 1, (200_000, 2)).astype(np.float32)
    chances = 0.004 * np.exp(3 * abs(features[:, 0]))
    hits = (rng.random(len(chances)) < chances).astype(np.float32)
    network = Network.fit(features.copy(), hits, 1 - hits, np.zeros(2), rng)
    assert np.mean(abs(network.chances(features.T) / chances - 1)) < 0.12


def test_an_update_recounts_an_item_once_its_events_have_grown_enough():
    def pairs(*rows):
        items = np.array(rows, np.int32).ravel()
        times = np.tile([0.0, 1.0], len(rows))
        return Events(
            np.arange(len(rows) + 1) * 2, items, np.ones(len(items)), max(items) + 1, times
        )

    def linked(transitions):
        return set(zip(transitions.links.users, transitions.links.items, strict=True))

    rows, both = [(0, 1)] * 100, {(0, 1), (1, 0)}
    transitions = Transitions.fit(pairs(*rows), Run())
    for count, added in ((0, set()), (2, {(2, 0)}), (4, {(2, 0), (0, 2)})):
        transitions = Transitions.fit(pairs(*rows, *[(0, 2)] * count), Run(), transitions)
        assert linked(transitions) == both | added
    # Four pairs one step apart, over the roots of the items' events plus the prior.
    np.testing.assert_allclose(transitions.channels[-1], [0, 0, *[4 / (119 * 19) ** 0.5] * 2], 1e-5)
