"""Directions, longitudes and times of day are filled on a circle."""

import numpy as np
import pandas as pd
import pytest

import fillin

N = 600
HIDDEN = np.arange(N) % 5 == 1


def arc(one, other, period):
    return np.abs((one - other + period / 2) % period - period / 2)


def directions(period=360, low=0, name="wind_dir"):
    """An angle that two components give, up to a noise of a fiftieth of a turn."""
    rng = np.random.default_rng(0)
    turns, speed = rng.random(N), rng.gamma(4, 1, N)
    east, north = speed * np.sin(2 * np.pi * turns), speed * np.cos(2 * np.pi * turns)
    angle = low + period * ((turns + rng.normal(0, 0.02, N)) % 1)
    return pd.DataFrame({name: angle, "east": east, "north": north})


def bedtimes():
    hours = np.random.default_rng(0).normal(0, 0.6, N).round(1) % 24
    return pd.DataFrame({"asleep": hours}).mask(HIDDEN[:, None])


@pytest.mark.parametrize(
    ("name", "period", "low"),
    [("WindDir", 360, 0), ("heading", 2 * np.pi, -np.pi), ("lon", 360, -180), ("hour", 24, 0)],
)
def test_a_named_angle_needs_no_time(name, period, low):
    truth = directions(period, low, name)
    filled = fillin.impute(truth.assign(**{name: truth[name].mask(HIDDEN)}))[name]
    assert filled.between(low, low + period).all()
    assert arc(filled, truth[name], period)[HIDDEN].max() < 0.1 * period


def test_a_name_alone_makes_no_circle():
    """Where the two ends are far apart in another column, the line is exact and stays."""
    x = np.random.default_rng(0).uniform(0, 1, N)
    frame = pd.DataFrame({"x": x, "angle": np.where(HIDDEN, np.nan, 350 * x)})
    assert fillin.impute(frame, infer_rules=False).angle.to_numpy() == pytest.approx(
        350 * x, abs=0.1
    )


@pytest.mark.parametrize("method", ["auto", "mean", "knn", "pmm"])
def test_the_rule_needs_no_order(method):
    filled = fillin.impute(bedtimes(), method, rules=["asleep wraps from 24 to 0"]).asleep
    assert filled.between(0, 24).all()
    assert arc(filled, 0, 24).max() < 3


@pytest.mark.parametrize("rules", [None, "asleep wraps from 24 to 0"])
def test_times_of_day_stay_near_midnight(rules):
    frame = pd.DataFrame({"asleep": pd.to_timedelta((60 * bedtimes().asleep).round(), "min")})
    filled = fillin.impute(frame, rules=rules).asleep
    assert arc(filled.dt.total_seconds() / 3600, 0, 24)[HIDDEN].max() < 1


def test_a_fill_lies_in_one_of_two_prevailing_directions():
    rng = np.random.default_rng(0)
    tens = (np.where(rng.random(N) < 0.65, 29, 14) + rng.normal(0, 1.5, N)).round()
    filled = fillin.impute(pd.DataFrame({"Dir (10s deg)": np.where(HIDDEN, np.nan, tens)}))
    assert filled[HIDDEN].isin(range(26, 33)).all(axis=None)


def test_a_series_goes_the_short_way_round():
    turning = np.random.default_rng(0).normal(10, 5, N).cumsum() % 360
    frame = pd.DataFrame({"x": turning}, pd.date_range("2020", periods=N, freq="h"))
    assert arc(fillin.impute(frame.mask(HIDDEN[:, None])).x, turning, 360).max() < 20


def test_a_model_of_complete_rows_is_saved_and_honest(tmp_path):
    truth = directions()
    fillin.save(fillin.Imputer().fit(truth[~HIDDEN]), tmp_path / "model")
    cells = fillin.load(tmp_path / "model").intervals(truth[HIDDEN].assign(wind_dir=np.nan))
    true = truth.wind_dir[HIDDEN].to_numpy()
    assert arc(cells.value, true, 360).mean() < 9  # The noise alone gives 5.7.
    assert ((cells.low <= true) & (true <= cells.high)).mean() > 0.8
    assert (cells.high - cells.low).median() < 45
