"""An index as the time, `frequency=` and `max_gap=`, in Python and on the command line."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest

import fillin
from fillin import FillinError, FillinWarning

GAP = np.nan


@pytest.mark.parametrize(
    "index",
    [
        pd.to_datetime(["2024-01-01", "2024-01-02", "2024-01-05"]),
        pd.PeriodIndex(["2024-01-01", "2024-01-02", "2024-01-05"], freq="D"),
        pd.to_datetime(["2024-01-01", "2024-01-02", "2024-01-05"]).tz_localize("Asia/Tokyo"),
    ],
)
def test_an_index_of_dates_is_the_time(index):
    series = pd.Series([0, GAP, 8], index)
    assert fillin.impute(series, "interpolate").equals(pd.Series([0, 2.0, 8], index))
    assert fillin.impute(series, "interpolate", time=False).iloc[1] == 4
    assert fillin.impute(series, "interpolate", frequency="1D").tolist() == [0, 2, 4, 6, 8]


def test_the_other_levels_of_an_index_are_the_group():
    days = pd.date_range("2024", periods=3)
    index = pd.MultiIndex.from_product([["a", "b"], days, [7]], names=["site", "day", "depth"])
    frame = pd.DataFrame({"x": [1, 2, GAP, 10, GAP, 30]}, index)
    for named in ({}, {"time": "day", "group": "site"}):
        assert fillin.impute(frame, "interpolate", **named)["x"].tolist() == [1, 2, 2, 10, 20, 30]
    longer = fillin.impute(frame.drop(index[4]), "interpolate", frequency="1D")
    assert longer.index.equals(index)
    with pytest.raises(FillinError, match="the index held the time"):
        fillin.Imputer("interpolate").fit(frame).transform(frame.reset_index(drop=True))


@pytest.mark.parametrize(
    ("times", "step"),
    [
        (pd.date_range("2024-03-20", periods=30, tz="Europe/Paris"), "1D"),
        (pd.date_range("2024-10-26 20:00", periods=30, freq="h", tz="Europe/Paris"), "1h"),
        (pd.date_range("2024", periods=30, freq="15min"), "15min"),
        (pd.date_range("2024", periods=30, freq="B"), "1B"),
        (pd.date_range("2024", periods=30, freq="W"), "7D"),
        (pd.date_range("2024", periods=30, freq="ME"), "1MS"),
        (pd.date_range("2024", periods=30, freq="BME"), "1MS"),
        (pd.date_range("2024", periods=30, freq="BQS"), "3MS"),
        (pd.date_range("2024", periods=30, freq="SMS"), "1SMS"),
        (pd.date_range("2024", periods=30, freq="SME"), "1SME"),
        ([pd.Timestamp("2023-11-30") + pd.DateOffset(months=n) for n in range(30)], "1MS"),
        (1_700_000_000_123_456_789 + np.arange(30) * 10**9, "1000000000"),
        (pd.date_range("2024", periods=30, freq="QS")[::-1], "3MS"),
        (pd.date_range("2024", periods=30).strftime("%Y-%m-%d"), "1D"),
        (pd.period_range("1990", periods=30, freq="Y"), "12MS"),
        (np.arange(1900, 2050, 5), "5"),
    ],
)
def test_absent_rows_are_counted_and_added(times, step):
    whole = pd.DataFrame({"t": times, "x": np.arange(30.0)})
    frame = whole.drop([4, 5, 11, 12, 13]).reset_index(drop=True)
    with pytest.warns(FillinWarning, match=r"5 of 30 rows are absent.*frequency='auto'.*absent=0"):
        fillin.impute(frame, "interpolate", time="t")
    for frequency in ("auto", step):
        filled = fillin.impute(frame, "interpolate", time="t", frequency=frequency)
        pd.testing.assert_frame_equal(filled, whole, atol=0.7)
        assert filled["t"].tolist() == whole["t"].tolist()


@pytest.mark.parametrize("frequency", ["BME", "BQS", "SMS", np.timedelta64(2, "h")])
def test_added_rows_are_those_of_the_named_offset(frequency):
    offset = frequency if isinstance(frequency, str) else pd.Timedelta(frequency)
    whole = pd.Series(1.0, pd.date_range("2024", periods=12, freq=offset))
    filled = fillin.impute(whole.iloc[[0, 1, 4, 5, 6, 11]], "interpolate", frequency=frequency)
    assert filled.index.equals(whole.index)


def test_a_day_that_a_time_zone_skipped_gets_no_row():
    days = pd.date_range("2011-12-25", "2012-01-05").drop("2011-12-30").tz_localize("Pacific/Apia")
    holed = pd.Series(1.0, days.delete([3, 4, 5]))
    assert fillin.impute(holed, "interpolate", frequency="1D").index.equals(days)


def test_rows_that_would_not_fit_in_memory_are_refused(monkeypatch):
    monkeypatch.setattr("fillin.imputation.absent_rows.usable_memory", lambda: 10**6)
    wide = pd.DataFrame(np.ones((100, 50)), pd.date_range("2024", periods=100, freq="h"))
    with pytest.raises(FillinError, match="would add 5,841 rows"):
        fillin.impute(wide, frequency="1min")


def test_added_rows_keep_a_table_in_its_order_and_types():
    frame = pl.DataFrame({"t": [1, 1, 2, 3, 4, 4], "s": list("abbbab"), "n": [1, 5, 6, 7, 4, 8]})
    filled = fillin.impute(frame, "interpolate", time="t", group="s", frequency=1)
    assert filled.schema == frame.schema
    assert filled.rows() == [
        *((1, "a", 1), (1, "b", 5), (2, "b", 6), (2, "a", 2)),
        *((3, "b", 7), (3, "a", 3), (4, "a", 4), (4, "b", 8)),
    ]


@pytest.mark.parametrize("limit", [2, "2D", pd.Timedelta("48h")])
def test_longer_runs_are_left(limit):
    values = [GAP, 1, GAP, GAP, 4, GAP, GAP, GAP, 8, GAP, GAP, GAP]
    series = pd.Series(values, pd.date_range("2024", periods=12))
    filled = fillin.impute(series, "interpolate", max_gap=limit)
    assert filled.fillna(0).tolist() == [1, 1, 2, 3, 4, 0, 0, 0, 8, 0, 0, 0]
    filled = fillin.impute(series, "interpolate", max_gap=limit, past_only=True)
    assert filled.fillna(0).tolist() == [0, 1, 1, 1, 4, 4, 4, 0, 8, 8, 8, 0]
    assert fillin.intervals(series.to_frame("x"), max_gap=limit)["row"].tolist() == [0, 2, 3]


@pytest.mark.parametrize("given", [{"frequency": 1}, {"max_gap": 2}, {"past_only": True}])
def test_what_cannot_work_is_refused(given):
    frame, (name,) = pd.DataFrame({"t": [1, 2, 4, 5], "x": [1, GAP, 3, 4]}), given
    with pytest.raises(FillinError, match=f"{name}= needs time="):
        fillin.impute(frame, **given)
    with pytest.raises(FillinError, match=f"Leave out {name}="):
        fillin.impute(frame, "mean", **given)
    with pytest.raises(FillinError, match=r"whole series.*map_partitions"):
        fillin.impute(dd.from_pandas(frame, 2), time="t", **given)
    with pytest.raises(FillinError, match=name):
        fillin.impute_many(frame, **given)


@pytest.mark.parametrize(
    ("frequency", "complaint"),
    [("often", "length of time"), (3, "length of time"), ("1ms", "would add"), ("6h", "finer")],
)
def test_a_wrong_frequency_is_named(frequency, complaint):
    frame = pd.DataFrame({"day": ["2024-01-01", "2024-01-02", "2024-01-04"], "x": [1.0, 2, 4]})
    with pytest.raises(FillinError, match=complaint):
        fillin.impute(frame, frequency=frequency)


@pytest.mark.parametrize("call", [fillin.impute, fillin.impute_many])
def test_times_too_large_to_calculate_with_are_refused(call):
    frame = pd.DataFrame({"t": np.arange(1, 5) * 1e299, "s": 1, "x": [1, GAP, 3, 4]})
    with pytest.raises(FillinError, match="Change its unit"):
        call(frame, time="t", group="s")


def test_a_frequency_that_would_merge_rows_is_refused():
    series = pd.Series([1, GAP, 3, 4], pd.date_range("2024", periods=4))
    with pytest.raises(FillinError, match="never merged"):
        fillin.impute(series, frequency="W")


def sales():
    """Two items in three shops, each on a line of its own."""
    days = pd.date_range("2024", periods=40)
    keys = pd.MultiIndex.from_product([list("abc"), [7, 8], days], names=["shop", "item", "day"])
    return keys.to_frame(index=False).assign(units=np.arange(240) // 40 * 100.0 + keys.codes[2])


@pytest.mark.parametrize("by_day", [False, True])
def test_the_columns_that_tell_series_apart_are_named_or_found(by_day):
    whole = sales().sort_values("day", kind="stable", ignore_index=True) if by_day else sales()
    absent = whole["day"].dt.day.isin([12, 20]) & (whole["shop"] == "b")
    holed = whole.assign(units=whole["units"].mask(absent))
    assert fillin.impute(holed, "interpolate", time="day", group=["shop", "item"]).equals(whole)
    with (
        pytest.warns(FillinWarning, match="day' as the time"),
        pytest.warns(FillinWarning, match="shop' with 'item' to tell apart"),
    ):
        assert fillin.impute(holed, "interpolate").equals(whole)
    longer = fillin.impute(whole[~absent], "interpolate", frequency="1D")
    assert sorted(longer["units"]) == sorted(whole["units"])
    assert not fillin.impute(holed, "interpolate", time="day", group=False).equals(whole)


def test_columns_that_tell_rows_apart_by_chance_are_no_group(recwarn):
    rng = np.random.default_rng(0)
    orders = pd.DataFrame(rng.integers([40, 400, 5], size=(2000, 3)), columns=["t", "who", "kind"])
    fillin.impute(orders.assign(x=np.where(orders.index % 9, 1.5, GAP)), "interpolate", time="t")
    assert not recwarn.list


def test_compare_hides_runs_like_those_of_the_series():
    steps = np.arange(960)
    wave = pd.DataFrame({"t": steps, "x": np.sin(steps * np.pi / 12) + steps / 1e4})
    outages = wave[(steps % 240 < 100) | (steps % 240 >= 124)]
    options = {"time": "t", "frequency": 1, "repeats": 2, "resume": False}
    board = fillin.compare(outages, "interpolate", **options).standings.set_index("method")
    # Across a whole cycle, a line is no better than the mean. Across one step it is almost exact.
    assert board.loc["interpolate", "error"] > 0.9


def test_compare_keeps_to_the_past():
    line = pd.DataFrame({"t": np.arange(200), "x": np.arange(200) ** 1.01})
    options = {"time": "t", "repeats": 1, "resume": False, "infer_rules": False}
    errors = [
        fillin.compare(line, "interpolate", past_only=it, **options).standings["error"].min()
        for it in (False, True)
    ]
    # The last value is over one step behind, and the mean about 58.
    assert errors[0] < 1 / 58 < errors[1] < 3 / 58


@pytest.mark.parametrize("seed", range(5))
def test_a_counter_is_no_id_in_any_order_of_rows(seed):
    days = pd.date_range("2024", periods=40)
    shops = [pd.DataFrame({"shop": name, "day": days}) for name in "abc"]
    whole = pd.concat(shops, ignore_index=True).assign(units=np.arange(120.0))
    whole = whole.sample(frac=1, random_state=seed)
    holed = whole.assign(units=whole["units"].mask(whole["day"] == days[19]))
    assert fillin.impute(holed, "interpolate", time="day", group="shop").equals(whole)


def test_a_dask_frame_can_be_filled_a_series_at_a_time():
    whole = sales().query("item == 7")
    frame = dd.from_pandas(whole[whole["day"].dt.day != 20], 6).shuffle("shop")
    options = {"method": "interpolate", "time": "day", "group": "shop", "frequency": "1D"}
    filled = frame.map_partitions(fillin.impute, **options, meta=frame).compute()
    assert sorted(filled["units"]) == sorted(whole["units"])
