"""Whatever goes in comes back as it came, apart from the gaps."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import fillin

DAYS = pd.to_datetime(["2020-01-01", None, "2020-01-04", "2020-01-04"])
# Each column, and its mean or mode worked out by hand.
COLUMNS = {
    "float": ([1.0, np.nan, 3.0, 8.0], 4.0),
    "float32": (np.array([1, np.nan, 3, 8], np.float32), 4.0),
    "small": (pd.array([1, None, 3, 4], "Int8"), 3),
    "text": (["x", None, "x", "y"], "x"),
    "ordered": (pd.Categorical(["u", None, "v", "v"], ["w", "v", "u"], ordered=True), "v"),
    "flag": (pd.array([True, None, True, False]), True),
    "day": (DAYS, pd.Timestamp("2020-01-03")),
    "zoned": (DAYS.tz_localize("Europe/Paris"), pd.Timestamp("2020-01-03", tz="Europe/Paris")),
    "date": ([dt.date(2020, 1, 1), None, dt.date(2020, 1, 5), None], dt.date(2020, 1, 3)),
    "length": (pd.to_timedelta([1, None, 3, 8], "s"), pd.Timedelta(seconds=4)),
    "iso": (["2020-01-01", None, "2020-01-04", "2020-01-04"], "2020-01-03"),
    "whole": ([1, 2, 3, 4], 2),
}
FRAME = pd.DataFrame({name: values for name, (values, _) in COLUMNS.items()})
EXPECTED = {name: fill for name, (_, fill) in COLUMNS.items()}


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME.set_axis(pd.Index(["b", "b", "a", "c"], name="twice")),
        FRAME.convert_dtypes(),
        FRAME.convert_dtypes(dtype_backend="pyarrow"),
        FRAME.astype(object),
    ],
    ids=["numpy", "repeated index", "nullable", "arrow", "objects"],
)
def test_pandas_types(frame):
    before = frame.copy()
    filled = fillin.impute(frame, "mean")
    assert filled.iloc[1].to_dict() == EXPECTED
    pd.testing.assert_frame_equal(filled.iloc[[0, 2]], frame.iloc[[0, 2]])
    pd.testing.assert_frame_equal(frame, before)


def test_polars_types():
    frame = pl.from_pandas(FRAME).with_columns(pl.col("text").cast(pl.Enum(["y", "x"])))
    filled = fillin.impute(frame, "mean")
    assert filled.schema == frame.schema
    assert filled.row(1, named=True) == EXPECTED
    assert frame["float"].null_count() == 1


def test_arrow_types():
    table = pa.Table.from_pandas(FRAME)
    filled = fillin.impute(table, "mean")
    assert filled.schema == table.schema
    assert filled.to_pylist()[1] == EXPECTED
    assert filled["ordered"].chunk(0).dictionary.to_pylist() == ["w", "v", "u"]


def test_nan_is_a_gap_in_polars():
    assert fillin.impute(pl.DataFrame({"a": [1.0, np.nan, None, 3.0]}), "mean")["a"].to_list() == [
        1,
        2,
        2,
        3,
    ]


@pytest.mark.parametrize("dtype", [np.float32, np.float64, object])
def test_arrays(dtype):
    filled = fillin.impute(np.array([[1.0, 5.0], [np.nan, 6.0], [3.0, np.nan]], dtype), "mean")
    assert filled.dtype == dtype
    assert filled.tolist() == [[1, 5], [2, 6], [3, 5.5]]


def test_lists_keep_numbers_apart_from_text():
    assert fillin.impute([[1.0, "a"], [None, "a"], [3.0, None]], "mean").tolist() == [
        [1, "a"],
        [2, "a"],
        [3, "a"],
    ]


def test_odd_names_and_attributes_stay():
    frame = pd.DataFrame([[1.0, "a", 2.0], [np.nan, None, 4.0]], columns=[0, ("x", 1), 2.5])
    frame.attrs["source"] = "survey"
    filled = fillin.impute(frame, "mean", columns=[0])
    assert filled.columns.equals(frame.columns)
    assert filled.attrs == {"source": "survey"}
    assert filled.isna().sum().tolist() == [0, 1, 0]


def test_the_copy_shares_nothing_with_the_input():
    frame = pd.DataFrame({"a": [1.0, 2.0], "b": [1, 2]})
    filled = fillin.impute(frame, "mean")
    filled.iloc[0] = 9
    assert frame.iloc[0].tolist() == [1, 1]


@pytest.mark.parametrize("empty", [FRAME.iloc[:0], pd.DataFrame(), np.zeros((0, 2))])
@pytest.mark.filterwarnings("ignore::fillin.FillinWarning")
def test_nothing_in_nothing_out(empty):
    assert fillin.impute(empty).shape == empty.shape


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("data.csv", "fillin.read"),
        (np.ones(3), "2D"),
        (sparse.eye(3), "Recommender"),
        (pl.LazyFrame({"a": [1]}), "lazy"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "repeated: a"),
        (pd.DataFrame({"a": [1, np.inf, None]}), "'a' holds infinity"),
    ],
)
def test_what_is_not_a_table(data, message):
    with pytest.raises(fillin.FillinError, match=message):
        fillin.impute(data, "mean")
