"""What `auto` makes of series: alone, side by side, in rows, and from the past only."""

import numpy as np
import pandas as pd
import pytest

import fillin
from fillin.methods.auto.years import YearColumns
from fillin.methods.series.kriging import krige
from fillin.methods.series.variogram import shapes

FAST = {"effort": "fast", "n_jobs": 1}


def meters(count, steps=480, seed=0):
    """Meters of many sizes that share a daily cycle and the weather; and a copy with outages."""
    rng, hours = np.random.default_rng(seed), np.arange(steps)[:, None]
    weather = 0.2 * rng.normal(size=(steps, 1)).cumsum(axis=0)
    readings = 20 + np.sin(np.pi * hours / 12 + rng.uniform(0, 2, count)) + weather
    readings = (readings + 0.05 * rng.normal(size=readings.shape)) * rng.lognormal(0, 1, count)
    index = pd.date_range("2024", periods=steps, freq="h", name="hour")
    truth = pd.DataFrame(readings, index, [f"m{it}" for it in range(count)])
    starts = pd.DataFrame(rng.random(truth.shape) < 0.01)
    return truth, truth.mask(starts.rolling(12, min_periods=1).max().to_numpy(bool))


def in_rows(wide):
    return wide.reset_index().melt("hour", var_name="meter")


def error(filled, truth):
    misses = np.abs(np.asarray(filled) - truth.to_numpy()) / truth.std().to_numpy()
    return np.nanmean(misses)


def test_kriging_is_the_conditional_normal():
    ticks, values = np.array([0, 1, 3, 7, 8]), np.array([1.0, 2, 0.5, -1, 0])
    variances, table = np.r_[0.1, 0, 1, 0, 0, 0, 0, 0, 2, np.zeros(15)], shapes(1, ())
    arguments = np.array([[0, 5]]), np.zeros(1), variances[None, None], table, np.zeros(0)
    found = krige(
        (ticks, values, ticks[:0]), *arguments, np.ones(1, bool), np.array([[4, 0, 1, 1]])
    )

    def covariance(lag):
        return (
            0.1 * (lag == 0)
            + np.exp(-lag / 1.5)
            + 2 * (1 + lag / 3 + lag**2 / 27) / np.exp(lag / 3)
        )

    towards = covariance(np.abs(ticks - 4))
    weights = np.linalg.solve(covariance(np.abs(ticks - ticks[:, None])), towards)
    mean, deviation = weights @ values, np.sqrt(3.1 - weights @ towards)
    assert found[:, 0] == pytest.approx([0.125, mean, mean, deviation, 1, 3])


@pytest.mark.parametrize("length", [1, 10])
def test_a_random_walk_is_filled_as_well_as_by_a_line(length):
    rng = np.random.default_rng(length)
    truth = pd.Series(rng.normal(size=600).cumsum(), pd.date_range("2020", periods=600))
    holed = truth.mask((np.arange(600) // length) % 5 == 2)
    ours, line = ((it - truth).abs().sum() for it in (fillin.impute(holed), holed.interpolate()))
    assert ours <= 1.02 * line


def test_a_cycle_that_no_calendar_has_is_found():
    steps = np.arange(700)
    truth = np.sin(2 * np.pi * steps / 37) ** 3
    frame = pd.DataFrame({"t": steps, "x": np.where(steps % 150 < 120, truth, np.nan)})
    assert np.abs(fillin.impute(frame, time="t")["x"] - truth).max() < 0.1


@pytest.mark.parametrize("count", [3, 40])
def test_series_in_rows_inform_each_other(count):
    truth, holed = meters(count)
    rows = in_rows(holed).sample(frac=1, random_state=0)
    filled = fillin.impute(rows, time="hour", group="meter", **FAST)
    wide = filled.pivot(index="hour", columns="meter", values="value")[truth.columns]
    alone = pd.concat([fillin.impute(holed[name]) for name in truth.columns[:3]], axis=1)
    assert error(wide, truth) < 0.2 * error(holed.interpolate(), truth)
    assert error(wide.iloc[:, :3], truth.iloc[:, :3]) < 0.6 * error(alone, truth.iloc[:, :3])


@pytest.mark.parametrize("count", [3, 40])
def test_a_model_of_series_fills_later_rows_and_new_series(count, tmp_path):
    truth, holed = meters(count + 1, 720)
    imputer = fillin.Imputer(time="hour", group="meter", **FAST).fit(in_rows(holed.iloc[:480, 1:]))
    fillin.save(imputer, tmp_path / "model")
    later, true = in_rows(holed[480:]), in_rows(truth[480:])["value"].to_numpy()
    cells = fillin.load(tmp_path / "model").intervals(later)
    assert cells["value"].tolist() == imputer.transform(later)["value"][cells["row"]].tolist()
    assert np.abs(cells["value"] / true[cells["row"]] - 1).mean() < 0.02
    assert (
        (cells["low"] <= true[cells["row"]]) & (true[cells["row"]] <= cells["high"])
    ).mean() > 0.7


@pytest.fixture(scope="module")
def scattered():
    truth, _ = meters(3)
    holed = truth.mask(np.random.default_rng(1).random(truth.shape) < 0.4)
    holed.iloc[0] = truth.iloc[0]
    return truth, holed


@pytest.mark.parametrize("method", ["auto", "interpolate"])
@pytest.mark.parametrize("layout", ["columns", "rows"])
def test_past_only_fills_do_not_change_as_rows_arrive(scattered, method, layout):
    frame, options = scattered[1].assign(mode=(["a"] * 9 + [None] + ["b"] * 10) * 24), {}
    if layout == "rows":
        frame = in_rows(scattered[1]).sort_values("hour", kind="stable")
        options = {"time": "hour", "group": "meter"}
    whole = fillin.impute(frame, method, past_only=True, **options)
    assert whole.notna().all(axis=None)
    for count in (10, 100, 401):
        start = fillin.impute(frame[:count], method, past_only=True, **options)
        pd.testing.assert_frame_equal(start, whole[:count], rtol=1e-9)


def test_past_only_beats_the_last_value(scattered):
    truth, holed = scattered
    assert fillin.impute(holed, "interpolate", past_only=True).equals(holed.ffill())
    assert error(fillin.impute(holed, past_only=True), truth) < 0.7 * error(holed.ffill(), truth)
    cells = fillin.intervals(holed, past_only=True)
    true = truth.to_numpy()[cells["row"], truth.columns.get_indexer(cells["column"])]
    assert 0.8 < ((cells["low"] <= true) & (true <= cells["high"])).mean() < 0.98


def test_one_row_at_a_time_equals_the_batch(scattered):
    holed = scattered[1]
    imputer = fillin.Imputer(past_only=True).fit(holed[:400])
    served = pd.concat([imputer.transform(holed[: end + 1])[-1:] for end in range(400, 420)])
    pd.testing.assert_frame_equal(served, imputer.transform(holed)[400:420], check_freq=False)


def test_a_gap_with_nothing_before_it_is_left_except_by_the_imputer():
    frame = pd.DataFrame({"x": [np.nan, 2, np.nan, -9]}, pd.date_range("2024", periods=4))
    assert fillin.impute(frame, past_only=True)["x"].fillna(0).tolist() == [0, 2, 2, -9]
    assert fillin.Imputer(past_only=True).fit_transform(frame)["x"].notna().all()


def test_an_outage_during_the_peaks_of_another_series_is_filled():
    truth, _ = meters(2)
    truth.iloc[np.r_[100:130, 300:330], 1] *= 2
    holed = truth.assign(m0=truth["m0"].mask(truth["m1"] > 1.4 * truth["m1"].median()))
    assert fillin.impute(holed, "interpolate").notna().all(axis=None)


@pytest.mark.parametrize(
    "names",
    [
        range(2000, 2012),
        [f"pm25 {year}/{(year + 1) % 100:02}" for year in range(1994, 2006)],
        pd.period_range("2020Q3", periods=12, freq="Q").astype(str),
        pd.period_range("2020-07", periods=12, freq="M").astype(str),
        pd.date_range("2020-12-25", periods=12),
    ],
)
def test_dates_as_columns_are_a_series_along_the_row(names):
    rng = np.random.default_rng(0)
    growth = rng.normal(0.03, 0.02, (60, 12)).cumsum(axis=1)
    truth = pd.DataFrame(np.exp(rng.normal(5, 2, (60, 1)) + growth), columns=names)
    holed = truth.mask(rng.random(truth.shape) < 0.2)
    imputer = fillin.Imputer(**FAST)
    line = holed.interpolate(axis=1, limit_direction="both")
    for filled in (imputer.fit_transform(holed), imputer.transform(holed)):
        assert (filled / truth - 1).abs().mean(axis=None) < (line / truth - 1).abs().mean(axis=None)
    cells = imputer.intervals(holed)
    true = truth.to_numpy()[
        cells["row"], truth.columns.map(str).get_indexer(cells["column"].map(str))
    ]
    assert 0.8 < ((cells["low"] <= true) & (true <= cells["high"])).mean() < 0.98


def test_long_runs_of_years_are_as_smooth_as_known_ones():
    rng, years = np.random.default_rng(0), np.arange(20)
    logs = rng.normal(4, 1, (120, 1)) - rng.uniform(0.01, 0.06, (120, 1)) * years
    truth = pd.DataFrame(np.exp(logs + rng.normal(0, 0.001, logs.shape)), columns=1990 + years)
    holed = truth.mask(years < rng.choice([0, 0, 0, 6, 12, 18], (120, 1)))
    filled = fillin.impute(holed, infer_rules=False, **FAST)
    ours, true = (np.abs(np.diff(np.log(each), 2)).mean() for each in (filled, truth))
    assert ours < 1.5 * true


def test_numbered_columns_are_no_years():
    values = np.random.default_rng(0).normal(size=(30, 12)).cumsum(axis=1)
    for first, is_series in ((1597, False), (1700, True)):
        frame = pd.DataFrame(values).rename(columns=lambda at, first=first: f"V{first + at}")
        model = fillin.Imputer(infer_rules=False, **FAST).fit(frame).filler_.model
        assert isinstance(model, YearColumns) == is_series


def test_a_price_in_trading_hours_gets_no_daily_profile():
    times = pd.date_range("2024", periods=30 * 288, freq="5min")
    times = times[(times.day_of_week < 5) & (times.hour >= 9) & (times.hour < 16)]
    for seed in range(1, 6):
        rng = np.random.default_rng(seed)
        prices = pd.DataFrame({"x": rng.standard_t(3, len(times)).cumsum()}, times)
        holed = prices.mask((rng.random(len(times) // 4) < 0.15).repeat(4)[:, None])
        fills = fillin.Imputer().fit(holed[:500]).transform(holed), holed.interpolate("time")
        ours, line = ((it - prices)[500:].abs().sum().item() for it in fills)
        assert ours < 1.05 * line
