"""Every argument works or is refused, and no model depends on what happens to its inputs."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import fillin
from fillin import FillinError, FillinWarning, Recommender


@pytest.fixture(scope="module")
def ratings():
    return fillin.datasets.ratings(users=60, items=40, count=700)


@pytest.fixture(scope="module")
def model(ratings):
    return Recommender("bias").fit(ratings, time=False)


@pytest.mark.parametrize(
    "form",
    [
        lambda items: pd.DataFrame({"item": items, "reason": "recalled"}),
        lambda items: pd.DataFrame({"stock": 0, "product_id": items, "tags": [[1]] * 3}),
        lambda items: pl.DataFrame({"item": items, "sold_out": True}),
        lambda items: pd.DataFrame({"item": items, "stock": 0}).set_index("item"),
        lambda items: pd.Series(0, pd.Index(items, name="item")),
        lambda items: pd.Series(items, pd.Index([7, 8, 9], name="row")),
        lambda items: pd.DataFrame({"item": items, "why": "seen", "user": 1}).set_index("user"),
        lambda items: pd.MultiIndex.from_product([[1], items]),
        lambda items: zip([1] * 3, items, strict=True),
        lambda items: [(item,) for item in items],
        lambda items: [{"item": item, "user": 1} for item in items],
        lambda items: np.array([[1, item] for item in items]),
        iter,
    ],
)
def test_every_form_of_a_selection_has_its_effect(form, model):
    best = model.recommend(1, 6).item.tolist()
    assert model.recommend(1, 3, exclude=form(best[:3])).item.tolist() == best[3:]
    assert model.recommend(1, among=form(best[3:])).item.tolist() == best[3:]


@pytest.mark.parametrize("argument", ["exclude", "among"])
@pytest.mark.parametrize(
    ("given", "message"),
    [
        (pd.DataFrame({"item": [3, 4], "stock": [1, 2]}), "'stock' that may hold users"),
        (pd.DataFrame({"id": [3, 4], "left": [1, 2]}), "no column that is named for items"),
        (pd.DataFrame({"id": [3, 4], "title": ["Up", "Heat"]}), "'id' that may hold"),
        ({"item": [3, 4]}, "'item', who get no list"),
        ([("recalled", 3)], "'recalled', who get no list"),
        (pd.Series([True, False]), "not True and False"),
    ],
)
def test_a_selection_that_could_miss_is_refused(argument, given, message, model):
    with pytest.raises(FillinError, match=message):
        model.recommend(1, **{argument: given})


def test_pairs_of_unknown_users_are_pointed_out(model):
    with pytest.warns(FillinWarning, match="Unknown users: 'bob'"):
        model.recommend(1, exclude={2: [3], "bob": [4]})
    with pytest.raises(FillinError, match="who get no list"):
        model.recommend_new({5: 4}, exclude={1: [3]})


def test_a_selection_may_have_the_columns_of_the_fit_or_of_a_result(ratings):
    renamed = ratings.set_axis(["who", "what", "verdict", "when"], axis=1)
    model = Recommender("bias").fit(renamed, time=False)
    assert model.recommend(include_seen=True, exclude=renamed).equals(model.recommend())
    similar = model.similar_items([1, 2], 2)
    rest = model.similar_items([1, 2], 1, exclude=similar[similar["rank"] == 1])
    assert rest.item.tolist() == similar.item[similar["rank"] == 2].tolist()


@pytest.mark.parametrize(
    "settings", [{"method": "bias"}, {"effort": "best"}, {"impute_with": "mean"}]
)
def test_a_method_is_refused_where_there_are_no_ratings(settings, ratings):
    with pytest.raises(FillinError, match="no ratings for a method"):
        Recommender(**settings).fit(ratings[["user", "item"]])


def test_a_date_is_refused_where_there_were_no_times(model):
    with pytest.raises(FillinError, match="no times"):
        model.predict(1, 2, at="2020-01-01")


def test_later_edits_of_inputs_and_results_change_nothing(ratings):
    def lists(edit):
        events = ratings.drop(columns="rating").assign(event=["view", "cart"] * 350)
        items = pd.DataFrame({"item": range(1, 41), "price": np.arange(40.0) % 7})
        users = pd.DataFrame({"user": range(1, 61), "age": np.arange(60.0) % 5})
        weights, late = {"view": 9.0}, events[600:].copy()
        model = Recommender().fit(events[:600], items=items, users=users, event_weights=weights)
        if edit:
            weights["view"] = -5.0
            for frame in (events, items, users):
                frame.iloc[:, :2] = frame.iloc[::-1, :2].to_numpy()
            model.users_.clear()
            for result in (model.recommend(), model.similar_items(), model.estimate(1, [2, 3])):
                result.iloc[:, :3] = 1
        return model.update(late).recommend(), model.similar_items()

    for edited, untouched in zip(lists(True), lists(False), strict=True):
        pd.testing.assert_frame_equal(edited, untouched, check_exact=True)


@pytest.mark.parametrize("form", ["long", "wide", "csr", "coo"])
def test_later_edits_of_an_array_change_nothing(form, ratings):
    def lists(edit):
        data = cells = ratings.to_numpy(float, copy=True)
        if form == "wide":
            wide = ratings.pivot(index="user", columns="item", values="rating")
            data = cells = wide.to_numpy(float, copy=True)
        elif form != "long":
            data = sparse.coo_array((cells[:, 2], cells[:, :2].astype(int).T)).asformat(form)
            cells = data.data
        model = Recommender("user-knn", k=5).fit(data)
        if edit:
            cells[:] = 1
        return model.recommend()

    pd.testing.assert_frame_equal(lists(True), lists(False), check_exact=True)


@pytest.mark.parametrize("time", [None, False])
def test_an_update_is_the_same_whether_or_not_lists_came_first(time, ratings):
    early, late = ratings[:600], ratings[600:]
    used, unused = (Recommender("bias").fit(early, time=time) for _ in range(2))
    used.recommend()
    assert used.update(late).recommend().equals(unused.update(late).recommend())


def test_huge_counts_mean_no_limit(ratings):
    items = pd.DataFrame({"item": range(1, 41), "genre": ["a", "b"] * 20})
    model = Recommender("bias").fit(ratings, items=items)
    whole = model.recommend([1, 2], n=None)
    for n in (10**30, np.int64(2**62)):
        assert model.recommend([1, 2], n=n, max_per={"genre": 10**20}).equals(whole)
    assert fillin.score_lists(whole, whole[["user", "item"]], n=10**30)["ndcg"] == pytest.approx(1)


def test_lists_that_would_not_fit_in_memory_are_refused(monkeypatch):
    monkeypatch.setattr("fillin.recommendation.lists.usable_memory", lambda: 10**7)
    model = Recommender().fit(fillin.datasets.ratings(1100, 1100, 9000)[["user", "item"]])
    assert len(model.recommend(n=2)) == 2 * len(model.users_)
    with pytest.raises(FillinError, match="too many for the memory"):
        model.recommend(n=None)


@pytest.mark.parametrize("at", ["9999-01-01", "1500-01-01"])
def test_a_date_may_lie_far_from_the_events(at, ratings):
    assert Recommender("bias").fit(ratings).recommend(1, at=at).score.between(0, 1).all()


def test_weights_of_absent_kinds_are_refused_but_an_update_may_lack_them(ratings):
    events = ratings[["user", "item"]].assign(event=["view", "cart"] * 350)
    with pytest.raises(FillinError, match="Did you mean 'view'"):
        Recommender().fit(events, event_weights={"veiw": 3})
    model = Recommender().fit(events, event_weights={"cart": 3})
    assert model.update(events[:1].assign(user=99)).updated_users_ == [99]
    with pytest.raises(FillinError, match="Did you mean 'view'"):
        Recommender().fit(events, event_weights={"cart": 3, "veiw": 3})
    with pytest.raises(FillinError, match="Did you mean 'view'"):
        model.update(events[:1], event_weights={"cart": 3, "veiw": 3})
    assert model.update(events[:1], event_weights={"cart": 3}).updated_users_ == [events.user[0]]


@pytest.mark.parametrize("settings", [{"method": "bias"}, {"impute_with": "mean"}])
def test_a_date_is_refused_by_a_method_that_ignores_times(settings, ratings):
    model = Recommender(**settings).fit(ratings)
    for call in (model.predict, model.estimate):
        with pytest.raises(FillinError, match=r"Only auto.*Leave out at="):
            call(1, 2, at="2020-01-01")


@pytest.mark.parametrize("role", ["user", "item", "rating", "time", "weight", "event", "layout"])
@pytest.mark.parametrize("form", [np.array, pd.Series, pl.Series, list])
def test_values_in_place_of_a_name_are_refused(role, form, ratings):
    with pytest.raises(FillinError, match=f"{role}= takes .* not an array"):
        Recommender().fit(ratings, **{role: form([1, 2])})
