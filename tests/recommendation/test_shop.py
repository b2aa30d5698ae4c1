"""Refusals, people as items, seasons, reasons and updates, with planted answers."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import fillin
from fillin import FillinError, Recommender
from fillin.cli.app import run


@pytest.mark.parametrize("timed", [False, True])
def test_a_refusal_is_not_taken_up(timed):
    rng = np.random.default_rng(0)
    # Five items are shown to most people and refused. The others each suit half of them.
    user, item = np.nonzero(rng.random((160, 45)) < np.where(np.arange(45) < 5, 0.8, 0.35))
    suits = (item - 5) // 20 == user % 2
    bought = rng.random(len(user)) < np.where(suits, 0.6, 0.03)
    shown = pd.DataFrame({"user": user, "item": item, "rating": bought.astype(int)})
    if timed:
        shown["timestamp"] = 1.7e9 + rng.permutation(len(shown))
    model = Recommender().fit(shown)
    lists = model.recommend(n=5)
    assert ((lists.item - 5) // 20 == lists.user % 2).mean() > 0.9
    assert lists.merge(shown).empty
    assert (model.similar_items(range(5, 45), n=5).item < 5).mean() < 0.05
    test = [("a", 1, 1), ("a", 2, 0), ("b", 1, 0)]
    assert fillin.score_lists([("a", 1)], test)["recall"] == 1


def friends(share):
    """Pairs within clubs of twenty."""
    links = np.triu(np.random.default_rng(0).random((80, 80)) < share, 1)
    links &= np.arange(80)[:, None] // 20 == np.arange(80) // 20
    return pd.DataFrame(np.argwhere(links | links.T), columns=["user", "item"])


@pytest.mark.parametrize(
    "pairs",
    [friends(0.2).map("m{}".format), friends(0.5), friends(0.2).rename(columns={"item": "friend"})],
)
def test_nobody_is_listed_for_themselves(pairs):
    model = Recommender().fit(pairs)
    for lists in (model.recommend(include_seen=True), model.recommend_new(pairs)):
        assert not (lists.user == lists.item).any()
        assert (lists.groupby("user").size() == 10).all()


@pytest.mark.parametrize("kind", [int, str])
def test_numbers_that_merely_overlap_are_not_people(kind):
    ratings = fillin.datasets.ratings(users=60, items=60, count=900)
    lists = Recommender().fit(ratings[["user", "item"]].astype(kind)).recommend(n=None)
    assert len(lists) == 60 * 60 - len(ratings)


@pytest.mark.filterwarnings("ignore:Unknown users")
@pytest.mark.parametrize(("start", "in_april"), [("2022-01-01", "eggs"), ("2022-06-01", "tea")])
def test_a_later_date_gets_last_years_season_or_no_trend(start, in_april):
    days = pd.date_range(start, "2022-12-20", freq="6h")
    seasonal = np.select([days.month == 12, days.month.isin([3, 4])], ["tinsel", "eggs"], "tea")
    log = pd.DataFrame({"user": np.arange(len(days)) % 97, "item": seasonal, "date": days})
    model = Recommender().fit(log)
    assert model.recommend("new", at="2022-12-21").item[0] == "tinsel"
    assert model.recommend("new", at="2023-04-15").item[0] == in_april
    assert model.recommend("new", at="2030-04-15").item[0] == in_april


def test_of_two_columns_of_times_the_readable_one_counts():
    log = pd.DataFrame({"user": [1, 1, 2], "item": [7, 8, 7], "time": ["8:26", "9:02", "9:40"]})
    assert Recommender().fit(log.assign(date=["2021-03-04", "2021-03-05", "2021-03-06"])).has_times_


def test_few_reasons_are_the_largest_of_all(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    rows = [(user, item) for user in range(200) for item in rng.choice(100, 6, replace=False)]
    rows += [(999, item) for item in range(70)]
    log = pd.DataFrame(rows, columns=["user", "item"])
    log["position"] = log.groupby("user").cumcount()
    model = Recommender().fit(log)
    few = model.explain(999, n=1)
    monkeypatch.setattr("fillin.recommendation.next_item._MOST_REASONS", 70)
    assert (few.because == model.explain(999, n=1).because).mean() >= 0.9
    assert model.explain(999).groupby("item").size().max() == 3
    assert model.explain(999, n=None).groupby("item").size().max() > 3
    with pytest.raises(FillinError, match="whole number"):
        model.explain(999, n=0)
    monkeypatch.chdir(tmp_path)
    fillin.save(model, "model")
    command = "recommend --model model --user 999 --reasons 1 -o out.csv"
    assert run(command.split()) != 0
    assert run([*command.split(), "--explain"]) == 0
    assert len(pd.read_csv("out.csv")) == 10


@pytest.mark.parametrize("rating", [None, False])
def test_threads_may_list_and_update_at_once(rating):
    ratings = fillin.datasets.ratings(users=60, items=40, count=700)
    model = Recommender().fit(ratings, rating=rating)

    def work(user):
        model.update(ratings[:3].assign(user=user, item=[1, 2, 3]))
        return set(model.recommend(user, n=None).item)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(100, 108))) == [set(range(4, 41))] * 8


@pytest.mark.parametrize("columns", [["title"], ["title", "price"]])
def test_a_new_item_is_like_those_that_go_with_its_namesakes(columns):
    rng = np.random.default_rng(0)
    ranges = ["regency teacup", "woodland lunchbox", "polkadot apron", "vintage lantern"]
    # Each range has six items named for it, and four that are only bought with those.
    titles = [f"{ranges[n // 10]} no {n}" if n % 10 < 6 else f"thing {n}" for n in range(40)]
    titles += [f"large {name}s" for name in ranges]
    items = pd.DataFrame({"item": range(44), "title": titles, "price": rng.integers(4, size=44)})
    rows = [(user, user % 4 * 10 + n) for user in range(200) for n in rng.choice(10, 5, False)]
    model = Recommender().fit(rows, items=items[["item", *columns]])
    alike = model.similar_items(range(40, 44), n=10, among=range(40))
    assert (alike.item // 10 == alike.similar_to - 40).all()
    assert alike.score.between(0, 1).all()
    assert model.similar_items(0, n=1, among=range(40, 44)).item[0] == 40
