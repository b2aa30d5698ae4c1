"""What holds for the inputs of every public call: later edits reach nothing, odd ones are met."""

import pickle
from fractions import Fraction

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fillin
from fillin.methods.registry import all_methods

pytestmark = pytest.mark.filterwarnings("ignore::fillin.FillinWarning")

# Each borrows the memory of a matrix, so that an edit of the matrix is an edit of the frame.
LIBRARIES = {
    "numpy": lambda matrix: matrix,
    "pandas": lambda matrix: pd.DataFrame(matrix, columns=[*"tabcs"], copy=False),
    "polars": lambda matrix: pl.DataFrame(dict(zip("tabcs", matrix.T, strict=True))),
    "arrow": lambda matrix: pa.table(dict(zip("tabcs", matrix.T, strict=True))),
}


def holed_matrix():
    """A time, two columns with gaps, one without, and the sum of two of them."""
    a, b, c = np.random.default_rng(0).normal(size=(3, 60)).cumsum(axis=1).round(2)
    matrix = np.array([np.arange(60.0), a, b, c, a + c])
    matrix[1, 3::7] = matrix[2, 5::9] = np.nan
    return matrix.T


def imputer(method):
    def fit(data, time, **arguments):
        timed = {"time": time} if method.uses_time else {}
        return fillin.Imputer(method, **timed, **arguments).fit(data).filler_

    return fit


CALLS = {
    "impute": lambda data, time, **arguments: fillin.impute(data, "median", **arguments),
    "intervals": lambda data, **arguments: fillin.intervals(data, effort="fast", **arguments),
    "ampute": lambda data, columns, **_: fillin.ampute(data, columns=columns),
    "find_rules": lambda data, time, **_: fillin.find_rules(data, time=time),
    "profile": lambda data, ignore, **_: fillin.profile(data, ignore=ignore),
    "compare": lambda data, time, **arguments: fillin.compare(
        data, "median", repeats=2, resume=False, **arguments
    ),
}
MODELS = {each.name: imputer(each) for each in all_methods() if not each.drops_rows}
CASES = [(call, library) for call in [*CALLS, "auto", "interpolate"] for library in LIBRARIES]
CASES += [(name, "numpy") for name in MODELS if (name, "numpy") not in CASES]


@pytest.mark.parametrize(("call", "library"), CASES)
def test_no_result_or_model_changes_when_its_inputs_are_edited(call, library):
    matrix = holed_matrix()
    data = LIBRARIES[library](matrix)
    time, a, b = range(3) if library == "numpy" else "tab"
    arguments = {"time": time, "columns": [a, b], "ignore": [], "bounds": {a: [-50, 50]}}
    result = (CALLS | MODELS)[call](data, **arguments)
    # A pickle holds all that the result could ever show, in a report or in a later fill.
    before = pickle.dumps(result)

    matrix[:] = -1
    arguments["ignore"].append(arguments["columns"].pop())
    arguments["bounds"][a][0] = 49
    if library == "pandas":
        data.index.name = data.columns.name = "renamed"

    assert (np.asarray(data) == -1).all()
    assert pickle.dumps(result) == before


def test_a_dask_result_is_settled_when_it_is_made():
    frame = LIBRARIES["pandas"](holed_matrix())
    expected = frame.fillna(frame.mean())
    lazy = dd.from_pandas(frame, 3)
    model = fillin.Imputer("mean")
    results = fillin.impute(lazy, "mean"), model.fit_transform(lazy)
    frame.iloc[:] = lazy["c"] = -1.0
    model.set_params(add_indicator=True).fit(frame)
    for result in results:
        pd.testing.assert_frame_equal(result.compute(), expected)


@pytest.mark.parametrize("through_imputer", [False, True])
def test_a_dask_frame_keeps_its_known_cells_and_its_types(tmp_path, through_imputer):
    x, row = np.random.default_rng(0).normal(size=90), np.arange(90)
    columns = {
        "x": x,
        "count": pa.array((9 * x).astype(int), mask=row % 11 == 0),
        "flag": pa.array(x > 0, mask=row % 7 == 0),
        "tags": [[number, 1] for number in range(90)],
        "blob": [b"ab"] * 90,
    }
    pq.write_table(pa.table(columns), tmp_path / "0.parquet")
    lazy = dd.read_parquet(tmp_path)
    if through_imputer:
        filled = fillin.Imputer("gaussian", ignore="tags").fit_transform(lazy)
    else:
        filled = fillin.impute(lazy, "gaussian", ignore="tags")
    before, after = lazy.compute(), filled.compute()
    pd.testing.assert_series_equal(filled.dtypes, lazy.dtypes)
    pd.testing.assert_frame_equal(after.mask(before.isna()), before.mask(before.isna()))
    assert set(after["flag"]) == {False, True}
    assert (after["count"] % 1 == 0).all()


def test_a_partition_with_no_category_of_its_own_is_filled():
    frame = pd.DataFrame({"x": np.arange(40.0), "kind": ["u", "v", "u"] * 10 + [None] * 10})
    lazy = dd.from_pandas(frame, 4).astype({"kind": "category"})
    assert fillin.impute(lazy, "mean").compute()["kind"].tolist()[30:] == ["u"] * 10


@pytest.mark.parametrize("unit", ["M8[ns]", "m8[ns]"])
def test_a_fill_at_the_end_of_time_fits_its_type(unit):
    times = pd.Series(np.array([2**63 - 1] * 4 + [np.iinfo(np.int64).min]).view(unit))
    filled = fillin.impute(times, "mean")
    assert times[0] - filled[4] < pd.Timedelta(days=2)


def compare(data, **arguments):
    return fillin.compare(data, "median", **{"resume": False} | arguments)


DURATION = np.timedelta64(2, "D")


@pytest.mark.parametrize(
    ("call", "argument", "value"),
    [
        (fillin.impute, "random_state", DURATION),
        (fillin.impute, "n_jobs", DURATION),
        (fillin.impute, "clip", "no"),
        (lambda data, **given: fillin.impute(data, "knn", **given), "k", DURATION),
        (lambda data, **given: fillin.Imputer(**given).fit(data), "add_indicator", "no"),
        (fillin.intervals, "level", DURATION),
        (fillin.ampute, "rate", DURATION),
        (fillin.ampute, "shape", ["left"]),
        (fillin.profile, "ratings", "no"),
        (compare, "repeats", 10**30),
        (compare, "samples", 10**10),
        (compare, "budget", DURATION),
        (compare, "bootstrap", "no"),
        (compare, "goal", ["accuracy"]),
        (compare, "task", ["table"]),
        (compare, "domains", 3),
        (compare, "resume", 3),
        (compare, "weights", np.array(0.3)),
        (lambda data, **given: compare(data, time=0, **given), "past_only", True),
    ],
)
def test_an_argument_that_cannot_work_is_refused_by_name(call, argument, value):
    with pytest.raises(fillin.FillinError, match=argument):
        call(holed_matrix(), **{argument: value})


def test_numbers_of_other_types_count_as_their_values():
    matrix = holed_matrix()
    odd = fillin.intervals(matrix, Fraction(1, 2), random_state=np.uint8(3), clip=np.True_)
    pd.testing.assert_frame_equal(odd, fillin.intervals(matrix, 0.5, random_state=3))
    assert np.isnan(fillin.ampute(np.ones((10**5, 1)), np.float16(0.75))).sum() == 75_000
    assert len(compare(matrix, repeats=np.int8(2), sizes=10**30).runs) == 4
    assert len(fillin.datasets.ratings(np.int8(100), np.int8(100), np.uint8(200))) == 200


@pytest.mark.parametrize("call", [fillin.impute, fillin.ampute, fillin.profile, fillin.compare])
def test_a_table_too_long_for_the_memory_is_refused_before_it_is_converted(call, monkeypatch):
    monkeypatch.setattr("fillin.core.memory.usable_memory", lambda: 2**30)
    with pytest.raises(fillin.FillinError, match="needs over"):
        call(np.broadcast_to([1.0, np.nan, 3.0], (10**12, 3)))


@pytest.mark.parametrize("make", [fillin.datasets.ratings, fillin.datasets.poisson])
def test_data_too_large_to_generate_is_refused(make, monkeypatch):
    monkeypatch.setattr("fillin.files.limits.usable_memory", lambda: 2**30)
    with pytest.raises(fillin.FillinError, match="Ask for fewer"):
        make(users=10**30)
