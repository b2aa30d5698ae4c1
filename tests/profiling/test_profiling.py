import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats

import fillin
from fillin.profiling import tables

NAN = np.nan


def correlated(rows=400, columns=4, seed=0):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(rows, 1)) + rng.normal(size=(rows, columns))
    return pd.DataFrame(values * 10.0 ** np.arange(columns), columns=list("abcdefgh"[:columns]))


def holed(frame, rate=0.15, seed=1):
    return frame.mask(np.random.default_rng(seed).random(frame.shape) < rate)


def textbook_little(values):
    """Little's statistic and degrees of freedom, by EM over one pattern at a time."""
    values = values[~np.isnan(values).all(axis=1)]
    values = values / np.nanstd(values, axis=0)
    seen = ~np.isnan(values)
    groups = [(p, values[(seen == p).all(axis=1)]) for p in np.unique(seen, axis=0)]
    mean, covariance = np.nanmean(values, axis=0), np.eye(values.shape[1])
    for _ in range(100):
        completed, spread = [], np.zeros_like(covariance)
        for known, rows in groups:
            slopes = np.linalg.solve(covariance[np.ix_(known, known)], covariance[known])
            completed.append(mean + (rows[:, known] - mean[known]) @ slopes)
            spread += len(rows) * (covariance - covariance[:, known] @ slopes)
        mean = np.vstack(completed).mean(axis=0)
        covariance = np.cov(np.vstack(completed).T, ddof=0) + spread / len(values)
    statistic = 0
    for known, rows in groups:
        shift = rows[:, known].mean(axis=0) - mean[known]
        statistic += len(rows) * shift @ np.linalg.solve(covariance[np.ix_(known, known)], shift)
    return statistic, sum(known.sum() for known, _ in groups) - len(mean)


@pytest.fixture
def small():
    return pd.DataFrame(
        {
            "x": [1, NAN, 3, NAN, 5, 12],
            "label": ["a", None, "b", None, None, "a"],
            "full": [1, 2, 3, 4, 5, 6],
        }
    )


def test_gaps_are_counted_by_column_row_and_pattern(small):
    found = fillin.profile(small)
    assert found.columns["gaps"].tolist() == [2, 3, 0]
    assert found.columns["share"].tolist() == [2 / 6, 3 / 6, 0]
    assert found.gap_counts.n_rows == 6
    assert found.patterns["missing"].tolist() == [[], ["x", "label"], ["label"]]
    assert found.patterns["rows"].tolist() == [3, 2, 1]


def test_the_cost_of_dropping_rows(small):
    cost = fillin.profile(small).listwise
    assert (cost.rows, cost.values_lost, cost.shifted) == (3, 4, "full")
    assert cost.means == pytest.approx((3.5, 10 / 3))


def test_results_come_in_the_library_of_the_data(small):
    found = fillin.profile(pl.from_pandas(small), ignore="full")
    assert found.columns.select("column", "gaps").rows() == [("x", 2), ("label", 3)]
    assert found.patterns["missing"].to_list()[1] == ["x", "label"]


def test_littles_test_matches_the_textbook():
    frame = holed(correlated())
    statistic, df = textbook_little(frame.to_numpy())
    little = fillin.profile(frame).little
    assert (little.statistic, little.df) == (pytest.approx(statistic, rel=1e-6), df)
    assert little.p_value == pytest.approx(stats.chi2.sf(statistic, df), rel=1e-5)


def test_littles_test_on_airquality(shared_data):
    frame = pd.read_csv(shared_data / "wild" / "airquality.csv")
    statistic, df = textbook_little(frame.drop(columns="rownames").to_numpy())
    little = fillin.profile(frame).little
    assert (little.statistic, little.df) == (pytest.approx(statistic, rel=1e-6), df)


def test_a_column_that_repeats_another_adds_no_degrees_of_freedom():
    frame = holed(correlated())
    plain, repeated = (fillin.profile(f).little for f in (frame, frame.assign(e=2 * frame["a"])))
    assert (repeated.statistic, repeated.df) == (pytest.approx(plain.statistic, rel=1e-4), plain.df)


def test_littles_test_sees_gaps_in_labels():
    frame = correlated().assign(label=lambda f: np.where(f["a"] > 1, None, "yes"))
    little = fillin.profile(frame).little
    assert (little.df, little.rejects) == (4, True)


def test_random_gaps_in_skewed_columns_seldom_raise_an_alarm():
    skewed = np.exp(1.5 * correlated(150) / 10.0 ** np.arange(4))
    alarms = [fillin.profile(holed(skewed, 0.05, seed)).depends for seed in range(40)]
    assert sum(alarms) <= 4


def test_a_link_need_not_be_linear():
    frame = correlated(2000)
    frame.loc[abs(frame["a"]) > 1.5, "c"] = NAN
    found = fillin.profile(frame)
    assert found.columns["predicted_by"].fillna("").tolist() == ["", "", "a", ""]
    assert "not completely at random" in repr(found)


def test_gaps_that_mean_none_are_traced_to_the_zero():
    frame = correlated().assign(area=np.arange(400).clip(15) - 15)
    frame.loc[frame["area"] == 0, "b"] = NAN
    link = fillin.profile(frame).links[1][0]
    assert (link.predictor.name, link.cut, link.above, link.rates) == ("area", 0, False, (1, 0))
    assert link.strength == pytest.approx(1)


def test_a_link_names_the_labels_that_go_with_gaps():
    frame = correlated().assign(site=["north", "south", "east", "west"] * 100)
    frame.loc[:199, "a"] = frame["a"].mask(frame["site"] == "east")
    link = fillin.profile(frame).links[0][0]
    assert (link.categories, link.rates) == (("east",), (0.5, 0))


def test_a_large_table_is_tested_on_a_sample_but_counted_in_full(monkeypatch):
    monkeypatch.setattr(tables, "_MODEL_CELLS", 2000)
    monkeypatch.setattr(tables, "_LINK_VISITS", 500)
    frame = holed(correlated())
    found = fillin.profile(frame)
    assert found.columns["gaps"].tolist() == frame.isna().sum().tolist()
    assert found.little.rows == 100
    assert f"sought in {found.link_rows} random rows" in found.to_html()


def test_ratings_are_recognised_and_counted():
    ratings = pd.DataFrame({"user": list("aaab"), "item": list("xyzx"), "rating": [0, 2, 5, 5]})
    matrix = sparse.coo_array((ratings["rating"], ([0, 0, 0, 1], [0, 1, 2, 0])))
    for found in map(fillin.profile, (ratings, matrix)):
        assert (found.density, found.scale, found.mean) == (4 / 6, (0, 5), 3)
        assert (found.per_user.tolist(), found.per_item.tolist()) == ([3, 1], [2, 1, 1])
    assert fillin.profile(ratings, ratings=False).n_rows == 4


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (pd.DataFrame({"a": []}), {}, "nothing to profile"),
        (correlated(), {"ignore": "z"}, "no column 'z'"),
        (correlated(), {"ignore": "a", "ratings": True}, "is for tables"),
    ],
)
def test_refusals(data, options, message):
    with pytest.raises(fillin.FillinError, match=message):
        fillin.profile(data, **options)


def test_ratings_that_are_all_gaps():
    with pytest.raises(fillin.FillinError, match="holds no ratings"):
        fillin.profile(pd.DataFrame({"user": [1], "item": [1], "rating": [NAN]}), ratings=True)


def test_predictors_are_sought_for_the_columns_with_most_gaps(monkeypatch):
    monkeypatch.setattr("fillin.profiling.links.MOST_TARGETS", 1)
    x, y, z = np.random.default_rng(0).normal(size=(3, 500))
    frame = pd.DataFrame({"x": x, "y": np.where(x > 1, np.nan, y), "z": np.where(x > 0, np.nan, z)})
    names = [[link.predictor.name for link in links] for links in fillin.profile(frame).links]
    assert names == [[], [], ["x"]]
