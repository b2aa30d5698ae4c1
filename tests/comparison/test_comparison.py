import sys
import time

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.impute import KNNImputer, SimpleImputer

import fillin
from fillin.data.frames.frame import Frame
from fillin.methods import KNN

pytestmark = pytest.mark.usefixtures("cache")


def linear_table(rows=120):
    rng = np.random.default_rng(0)
    common = rng.normal(size=rows)
    numbers = {name: common + 0.2 * rng.normal(size=rows) for name in "abc"}
    return pd.DataFrame(numbers).assign(sign=np.where(common > 0.3, "up", "down"))


TABLE = linear_table()
SCORES = ["case", "method", "error", "energy"]


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
    return tmp_path / "cache"


class Spy:
    """Fills with zeros, keeps what it saw, and can be made to give up."""

    seen = None
    patience = np.inf

    def fit_transform(self, values):
        if len(Spy.seen) >= Spy.patience:
            raise KeyboardInterrupt
        Spy.seen.append(np.array(values))
        return np.nan_to_num(values)


@pytest.fixture
def seen(monkeypatch):
    import sklearn.base  # noqa: F401  (a trial that imports something is run twice)

    monkeypatch.setattr(Spy, "seen", [])
    fillin.compare(TABLE, [Spy()], repeats=1, resume=False)
    Spy.seen.clear()
    return Spy.seen


class Broken:
    def fit_transform(self, values):
        raise RuntimeError("no luck\nand a second line")


class Idle:
    def fit(self, values):
        return self

    def transform(self, values):
        return values


class Endless:
    def fit_transform(self, values):
        while True:
            time.sleep(0.001)


def test_the_better_method_wins_and_its_call_runs():
    result = fillin.compare(TABLE, ["sample", KNN(k=4)], ignore="c")
    assert list(result.leaderboard["method"]) == ["knn(k=4)", "mean", "sample"]
    assert result.leaderboard.set_index("method").error["mean"] == pytest.approx(1)
    assert result.call == "fillin.impute(data, method='knn', k=4, ignore='c')"
    data = fillin.ampute(TABLE)
    expected = fillin.impute(data, "knn", k=4, ignore="c")
    assert eval(result.call, {"fillin": fillin, "data": data}).equals(expected)


def test_the_distribution_goal_prefers_draws():
    noise = np.random.default_rng(0).normal(size=(300, 3))
    assert fillin.compare(noise, ["sample"]).best == "mean"
    assert fillin.compare(noise, ["sample"], goal="distribution").best == "sample"


def test_the_error_is_what_the_method_s_own_input_implies(seen):
    values = np.random.default_rng(0).normal(1, size=(100, 2))
    runs = fillin.compare(values, {"zeros": Spy()}, repeats=1, rates=0.3).runs.set_index("method")
    gaps = np.isnan(seen[0])
    assert gaps.sum() == runs.hidden["zeros"] == 60
    truth = np.where(gaps, values, np.nan)
    zeros, means = (np.nanmean((truth - fill) ** 2, axis=0) for fill in (0, np.nanmean(seen[0], 0)))
    expected = np.average(np.sqrt(zeros / means), weights=gaps.sum(axis=0))
    assert runs.error["zeros"] == pytest.approx(expected)


def test_a_column_counts_by_the_gaps_that_it_really_has(seen):
    values = np.random.default_rng(0).normal([1, 2], size=(400, 2))
    values[:150, 0] = values[150:200, 1] = np.nan
    runs = fillin.compare(values, {"zeros": Spy()}, repeats=1).runs.set_index("method")
    truth = np.where(np.isnan(seen[0]), values, np.nan)
    zeros, means = (np.nanmean((truth - fill) ** 2, axis=0) for fill in (0, np.nanmean(seen[0], 0)))
    assert runs.error["zeros"] == pytest.approx(np.sqrt(zeros / means) @ [0.75, 0.25])


def test_a_column_with_few_values_is_scored_by_absolute_error(seen):
    values = np.random.default_rng(0).choice([0.0, 10.0], (300, 1), p=[0.8, 0.2])
    runs = fillin.compare(values, {"zeros": Spy()}, repeats=1).runs.set_index("method")
    truth = values[np.isnan(seen[0])]
    expected = np.abs(truth).sum() / np.abs(truth - np.nanmean(seen[0])).sum()
    assert runs.error["zeros"] == pytest.approx(expected)
    assert expected < 1


def test_a_follow_up_that_a_rule_leaves_fails_no_method():
    rng = np.random.default_rng(0)
    smoker = rng.random(200) < 0.6
    survey = pd.DataFrame({"smoker": np.where(smoker, "yes", "no"), "age": rng.normal(size=200)})
    survey["packs"] = np.where(smoker, rng.gamma(2, size=200), np.nan)
    rule = "packs if smoker == 'yes'"
    result = fillin.compare(survey, "sample", rules=rule, rates=0.4, repeats=2)
    assert set(result.runs.status) == {"ok"}


def test_mostly_empty_columns_do_not_use_up_the_masks(seen):
    values = np.random.default_rng(0).normal(size=(500, 3))
    values[20:, 0] = values[::10, 1] = np.nan
    fillin.compare(values, [Spy()], repeats=1)
    assert np.isnan(seen[0][:, 1]).sum() - 50 > 0.2 * 450


def test_every_method_meets_the_same_masks(seen):
    fillin.compare(TABLE, {"first": Spy(), "second": Spy()}, repeats=2)
    np.testing.assert_array_equal(seen[0], seen[1])
    assert (np.isnan(seen[0]) != np.isnan(seen[2])).any()


def test_scores_depend_on_neither_threads_nor_the_rest_of_the_grid():
    alone = fillin.compare(TABLE, "sample", rates=0.3, n_jobs=1).runs
    more = fillin.compare(TABLE, ["median", "sample"], rates=[0.1, 0.3], n_jobs=2).runs
    assert list(more.query("rate == 0.3 and method != 'median'").error) == list(alone.error)


def test_a_grid_over_several_tables():
    result = fillin.compare(
        {"one": TABLE, "two": linear_table(50)},
        "median",
        mechanism=["mcar", "MNAR"],
        rates=[0.1, 0.5],
        sizes=[40, 60],
        repeats=2,
        domains={"one": "medical"},
    )
    runs = result.runs
    assert len(runs) == 2 * 2 * 2 * 2 * 2 * 2
    assert set(zip(runs.domain, runs.rows, strict=True)) == {
        *[("medical", 40), ("medical", 60), ("two", 40), ("two", 50)]
    }
    assert (runs.hidden == runs.rows * 4 * runs.rate).all()
    assert any("two: There are only 50 rows" in note for note in result.notes)


def test_random_samples_vary_in_rows_columns_and_rate():
    runs = fillin.compare(TABLE, "median", samples=40).runs
    assert set(runs.status) == {"ok"}
    assert set(runs["columns"]) == {2, 3, 4}
    assert runs.rows.nunique() > 20
    assert 0.01 <= runs.rate.min() < 0.15
    assert 0.85 < runs.rate.max() <= 0.97


def test_a_table_s_own_gaps_set_the_pattern(seen):
    holed = TABLE[["a", "b", "c"]].copy()
    holed.loc[:19, "b"] = np.nan
    result = fillin.compare(holed, [Spy()], repeats=1)
    assert set(result.runs.mechanism) == {"pattern"}
    assert np.isnan(seen[0]).sum(axis=0).tolist() == [0, 20 + result.runs.hidden[0], 0]
    assert set(fillin.compare(holed, "median", rates=0.8).runs.mechanism) == {"mcar"}


def test_a_large_table_is_sampled_and_says_so():
    result = fillin.compare(linear_table(5000), "median", repeats=1)
    assert any("2,000 of the 5,000 rows" in note for note in result.notes)
    assert set(fillin.compare(linear_table(5000), [], sizes="all").runs.rows) == {5000}


def test_a_label_that_is_wholly_hidden_is_not_offered(seen):
    labels = pd.DataFrame({"label": pd.Categorical(range(30)), "size": np.arange(30.0)})
    fillin.compare(labels, [Spy()], columns="label", rates=0.5, repeats=1)
    assert seen[0].shape == (30, 15 + 1)


def test_scikit_learn_imputers_enter_beside_ours():
    methods = [SimpleImputer(add_indicator=True), KNNImputer(), SimpleImputer(strategy="median")]
    result = fillin.compare(TABLE, [*methods, "median"])
    errors = result.leaderboard.set_index("method").error
    assert errors["SimpleImputer(add_indicator=True)"] == pytest.approx(1)
    assert errors["SimpleImputer(strategy='median')"] == pytest.approx(errors["median"])
    assert (result.best, result.call) == ("KNNImputer", "KNNImputer().fit_transform(data)")


def test_failures_rank_last_and_stop_nothing():
    result = fillin.compare(TABLE, [Broken(), Idle(), "listwise", "sample"], repeats=2)
    lines = result.leaderboard.set_index("method")
    assert list(lines.index) == ["mean", "sample", "Broken", "Idle", "listwise"]
    assert list(lines.status) == ["ok", "ok", "failed", "failed", "failed"]
    assert lines.message["Broken"] == "RuntimeError: no luck"
    assert "unfilled" in lines.message["Idle"]


def test_a_method_past_its_time_limit_ranks_last():
    lines = fillin.compare(TABLE, [Endless()], time_limit=0.05).leaderboard
    assert list(zip(lines.method, lines.status, strict=True)) == [
        *[("mean", "ok"), ("Endless", "timeout")]
    ]


def test_an_interrupted_run_resumes(seen, cache, monkeypatch):
    monkeypatch.setattr(Spy, "patience", 3)
    with pytest.raises(KeyboardInterrupt):
        fillin.compare(TABLE, [Spy()], repeats=5)
    monkeypatch.setattr(Spy, "patience", np.inf)
    resumed = fillin.compare(TABLE, [Spy()], repeats=5)
    assert len(seen) == 5
    assert not list(cache.iterdir())
    assert resumed.runs[SCORES].equals(fillin.compare(TABLE, [Spy()], repeats=5).runs[SCORES])


def test_a_file_of_trials_serves_only_the_same_work(seen, tmp_path):
    path = tmp_path / "trials.jsonl"
    fillin.compare(TABLE, [Spy()], repeats=2, resume=path)
    path.write_bytes(path.read_bytes()[:-9])
    fillin.compare(TABLE, [Spy()], repeats=3, resume=path)
    fillin.compare(TABLE, [Spy()], repeats=3, resume=path)
    assert len(seen) == 2 + 2
    fillin.compare(TABLE.assign(a=TABLE.a + 1), [Spy()], repeats=1, resume=path)
    fillin.compare(TABLE, [Spy()], repeats=1, resume=path, random_state=1)
    assert len(seen) == 4 + 2


def test_another_file_is_never_written_to(tmp_path):
    path = tmp_path / "data.csv"
    path.write_text("a,b\n")
    with pytest.raises(fillin.FillinError, match="Name a new file"):
        fillin.compare(TABLE, "median", resume=path)
    assert path.read_text() == "a,b\n"


def test_results_come_in_the_library_of_the_data():
    result = fillin.compare(pl.from_pandas(TABLE), ["median", Broken()], repeats=2)
    assert isinstance(result.leaderboard, pl.DataFrame)
    assert result.runs.height == 6


def test_a_cluster_gives_the_same_scores():
    from distributed import Client, LocalCluster
    from joblib import parallel_config

    here = fillin.compare(TABLE, "sample").runs
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        with parallel_config(backend="dask"):
            there = fillin.compare(TABLE, "sample").runs
        assert any(client.run(lambda: "fillin.comparison.runner" in sys.modules).values())
    assert there[SCORES].equals(here[SCORES])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"methods": "gausian"}, "Did you mean 'gaussian'"),
        ({"methods": {"mean": "median"}}, "is taken"),
        ({"goal": "speed"}, "no goal"),
        ({"rates": [20]}, "between 0 and 1"),
        ({"rates": 0.001}, "No mask left"),
        ({"sizes": 1}, "2 or more"),
        ({"repeats": 0}, "1 or more"),
        ({"repeats": 2, "samples": 2}, "not both"),
        ({"mechanism": "pattern"}, "no gaps"),
        ({"weights": {"accuracy": 0.9, "time": 0.9}}, "sum to 1"),
        ({"submeasures": "colour"}, "no sub-measure"),
        ({"submeasures": "labels", "ignore": "sign"}, "needs a table with labels"),
        ({"budget": 0}, "above 0"),
        ({"domains": {"other": "x"}}, "no data set"),
        ({"task": "table", "split": "latest"}, "split= does not apply to a table"),
        ({"group": "sign"}, "no effect without time="),
        ({"time": "a", "bootstrap": True}, "would break up the series"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(fillin.FillinError, match=message):
        fillin.compare(TABLE, **{"methods": "median"} | arguments)


def test_each_column_has_its_own_error_however_few_cells_a_mask_hides():
    table = TABLE.assign(noise=np.random.default_rng(1).normal(size=len(TABLE)))
    result = fillin.compare(table, "knn", rates=0.04, repeats=8)
    errors = result.column_errors.query("method == 'knn'").set_index("column").error
    assert errors["a"] < 0.5 < 0.9 < errors["noise"]
    assert fillin.compare(table, "knn", rates=0.02, repeats=1).column_errors.empty


def test_a_series_is_sampled_in_one_stretch_and_keeps_its_times(seen):
    rng = np.random.default_rng(0)
    series = pd.DataFrame({"day": rng.permutation(500), "level": rng.normal(size=500)})
    fillin.compare(series, [Spy()], time="day", sizes=40, repeats=1)
    assert (np.diff(np.sort(seen[0][:, 0])) == 1).all()


def messy_series():
    rng = np.random.default_rng(0)
    cause = rng.normal(size=150).cumsum() / 3
    kinds = np.where(cause + rng.normal(size=150) / 2 > np.median(cause), "High", "Low")
    return pd.DataFrame(
        {
            "day": pd.date_range("2024-01-01", periods=150),
            "level": cause + rng.normal(size=150) / 4,
            "rain": np.maximum(cause - np.median(cause), 0),
            "visits": pd.array(rng.poisson(np.exp(cause.clip(-2, 2))), "Int64"),
            "kind": [kind.lower() if row % 13 == 0 else kind for row, kind in enumerate(kinds)],
        }
    )


@pytest.mark.filterwarnings("ignore:Took")
@pytest.mark.parametrize("method", ["gaussian", "norm", "interpolate", "auto"])
def test_the_scores_are_those_of_what_impute_returns(method, monkeypatch):
    truth, masked, with_gaps = messy_series(), [], Frame.with_gaps
    monkeypatch.setattr(
        Frame, "with_gaps", lambda *given: masked.append(with_gaps(*given)) or masked[-1]
    )
    arguments = {"bounds": {"level": (-1, 1)}, "random_state": 5}
    runs = fillin.compare(truth, method, repeats=1, **arguments).runs.set_index("method")

    (holed,) = masked
    assert holed["day"].notna().all()
    filled, hidden = fillin.impute(holed, method, **arguments), holed.isna()
    numbers = ["level", "rain", "visits"]
    true, guess = (it[numbers].to_numpy(float)[hidden[numbers]] for it in (truth, filled))
    assert runs.nrmse[method] == pytest.approx(
        np.sqrt(np.mean((true - guess) ** 2) / true.var(ddof=1))
    )
    wrong = (filled["kind"].str.lower() != truth["kind"].str.lower())[hidden["kind"]]
    assert runs.wrong_labels[method] == pytest.approx(wrong.mean())
    assert runs.error["mean"] == 1


def test_the_call_of_a_winner_that_takes_no_time_runs():
    result = fillin.compare(messy_series(), "gaussian", time="day", repeats=2)
    assert result.call == "fillin.impute(data, method='gaussian')"


def test_gaps_that_do_not_apply_are_not_copied():
    houses = TABLE.assign(pool=TABLE.a.clip(lower=0), depth=TABLE.b.where(TABLE.a > 0))
    assert set(fillin.compare(houses, "median").runs.mechanism) == {"mcar"}
    assert set(fillin.compare(houses, "median", fill_all=True).runs.mechanism) == {"pattern"}
    assert fillin.profile(houses).columns["left"].iloc[-1] == "depth if pool > 0"
    assert fillin.profile(houses, fill_all="depth").left == {}


@pytest.mark.parametrize("convert", [np.asarray, pl.from_pandas, pa.table])
def test_every_library_gets_the_same_scores(convert):
    numbers = TABLE[["a", "b", "c"]]
    ours, theirs = (
        fillin.compare(data, "median", samples=3, bootstrap=True).trials[SCORES]
        for data in (numbers, convert(numbers))
    )
    assert ours.equals(theirs)
