"""`score` makes the lists that suit a test, and `compare` scores the lists that it advises."""

import numpy as np
import pandas as pd
import pytest

import fillin
from fillin import FillinError, FillinWarning, Recommender
from fillin.cli.app import run


@pytest.fixture(scope="module")
def ratings():
    return fillin.datasets.ratings(users=120, items=60, count=2000)


def parted(ratings, how):
    late = ratings.timestamp > ratings.timestamp.quantile(0.85)
    held = late if how == "time" else np.random.default_rng(0).random(len(ratings)) < 0.2
    return ratings[~held], ratings[held]


@pytest.mark.parametrize(("how", "time"), [("random", False), ("time", None)])
def test_a_split_gets_the_lists_that_suit_it(how, time, ratings):
    train, test = parted(ratings, how)
    test = pd.concat(
        [test, pd.DataFrame([(999, 1, 5, test.timestamp.max())], columns=test.columns)]
    )
    model, suited = Recommender("bias").fit(train), Recommender("bias").fit(train, time=time)
    with pytest.warns(FillinWarning, match="Unknown users"):
        lists = suited.recommend(test.user)
    expected = fillin.score_lists(lists, test, threshold=4, catalogue=model.items_)
    said = {"lasting_taste": how == "random", "include_seen": False}
    assert model.score(test, threshold=4) == pytest.approx(expected | said)
    assert expected["users_without_list"] == 0
    assert model.has_times_


def test_repeats_are_let_in_and_unknown_items_are_counted():
    user, day = np.indices((40, 8)).reshape(2, -1)
    rng = np.random.default_rng(0)
    item = np.where(rng.random(320) < 0.7, user % 10, rng.integers(40, size=320))
    log = pd.DataFrame({"who": user, "what": item, "day": day})
    model = Recommender().fit(log, user="who", item="what")
    test = pd.DataFrame({"what": [*np.arange(39) % 10, 99], "who": range(40), "day": 9})
    scores = model.score(test, n=5)
    assert (scores["include_seen"], scores["lasting_taste"]) == (True, False)
    assert (scores["hit_rate"], scores["unlistable"]) == (39 / 40, 1)
    with pytest.raises(FillinError, match="no ratings"):
        model.score(test, threshold=4)


def test_the_command_line_scores_as_python_does(ratings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    train, test = parted(ratings, "random")
    train.to_csv("train.csv", index=False)
    test.to_csv("test.csv", index=False)
    command = "recommend train.csv --method bias --score test.csv -n 5 --threshold 4 -o out.csv"
    assert run(command.split()) == 0
    expected = Recommender("bias").fit(train).score(test, 5, threshold=4)
    assert pd.read_csv("out.csv").iloc[0].to_dict() == pytest.approx(expected)


@pytest.mark.parametrize("how", ["random", "time"])
def test_compare_scores_the_lists_of_the_call_that_it_advises(how, ratings):
    train, test = parted(ratings, how)
    test = test[test.user.isin(train.user)]
    test = pd.concat([test, test[:1].assign(item=999)])
    result = fillin.compare(train, "bias", test=test, threshold=4, goal="ranking")
    call = result.usages["bias"].call
    assert ("time=False" in call) == (how == "random")
    lists = eval(call, {"fillin": fillin, "data": train}).recommend()
    found = result.runs.set_index("method").ndcg["bias"]
    assert found == pytest.approx(fillin.score_lists(lists, test, threshold=4)["ndcg"])


def test_compare_advises_leaving_out_the_times_that_its_split_ignores(ratings):
    result = fillin.compare(ratings, "bias", time="timestamp", repeats=1)
    assert result.usages["bias"].call == "fillin.Recommender('bias').fit(data, time=False)"
