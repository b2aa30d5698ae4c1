"""Sales: days when the shop is shut, rows that are absent for want of a sale, and small counts."""

import numpy as np
import pandas as pd
import pytest

import fillin
from fillin import AbsentRowsWarning, FillinError
from fillin.cli.app import run

pytestmark = pytest.mark.filterwarnings("ignore::fillin.AssumptionWarning")


def sales(rates=(8, 30), weeks=12, zone=None):
    days = pd.date_range("2024-02-05", periods=7 * weeks, tz=zone)
    keys = pd.MultiIndex.from_product([[f"i{n}" for n in range(len(rates))], days])
    frame = keys.to_frame(index=False, name=["item", "day"])
    return frame.assign(units=np.random.default_rng(0).poisson(np.repeat(rates, len(days))))


@pytest.mark.parametrize("zone", [None, "Europe/London", "Asia/Tokyo"])
def test_auto_adds_no_weekday_that_never_has_a_row(zone):
    whole = sales(zone=zone).query("day.dt.day_of_week != 5").reset_index(drop=True)
    logged = whole.drop([3, 20, 21, 100])
    with pytest.warns(AbsentRowsWarning, match="4 of 144 rows"):
        fillin.impute(logged, "interpolate")
    assert fillin.impute(logged, "interpolate", frequency="auto").day.tolist() == [*whole.day]
    assert len(fillin.impute(logged, "interpolate", frequency="1D")) == 168


def test_auto_adds_no_hour_of_the_night():
    hours = pd.date_range("2024-03-01", "2024-04-30", freq="h", tz="Europe/Paris")
    opened = pd.Series(1.0, hours).between_time("9:00", "17:00")
    filled = fillin.impute(opened.drop(opened.index[[8, 9, 300]]), "interpolate", frequency="auto")
    assert filled.index.equals(opened.index)


def test_a_weekday_that_a_short_series_lacks_by_chance_is_added():
    days = pd.Series(1.0, pd.date_range("2024", periods=15))
    assert len(fillin.impute(days.drop(days.index[[3, 10]]), "interpolate", frequency="auto")) == 15


def test_absent_rows_can_mean_zero(tmp_path, capsys):
    whole = sales((1, 2)).assign(price=2.5)
    whole.loc[[0, 83, 84, 167], "units"] = 1
    logged = whole.query("units > 0").reset_index(drop=True)
    filled = fillin.impute(logged, frequency="auto", absent={"units": 0}, fill_all="price")
    pd.testing.assert_frame_equal(filled, whole)
    filled = fillin.impute(logged.drop(columns="price"), frequency="auto", absent=0)
    pd.testing.assert_frame_equal(filled, whole.drop(columns="price"))
    for absent, names in ("units=0", [*whole]), ("0", ["item", "day", "units"]):
        logged[names].to_csv(path := tmp_path / "in.csv", index=False)
        assert (
            run(["impute", str(path), "--frequency", "auto", "--absent", absent, "--fill-all"]) == 0
        )
        written = capsys.readouterr().out
        assert written.splitlines() == whole[names].to_csv(index=False).splitlines()


def test_a_true_gap_is_still_filled_where_absent_rows_are_zero():
    logged = sales((30,)).astype({"units": float}).drop(index=10).reset_index(drop=True)
    logged.loc[39, "units"] = np.nan
    filled = fillin.impute(logged, frequency="auto", absent=0)
    assert filled.units[10] == 0
    assert 20 < filled.units[40] < 40


@pytest.mark.parametrize("absent", ["none", np.nan, True, {}, {"item": 0}, {"day": 0}, [0]])
def test_absent_takes_numbers_for_columns_of_numbers(absent):
    with pytest.raises(FillinError, match="absent= takes a number"):
        fillin.impute(sales(), frequency="auto", absent=absent)
    with pytest.raises(FillinError, match="absent= needs frequency="):
        fillin.impute(sales(), absent=absent)


@pytest.mark.parametrize("shut", [["i0", "i1"], ["i1"]])
def test_a_weekday_that_is_always_zero_stays_so(shut):
    frame = sales(zone="Europe/London")
    closed = (frame.day.dt.day_of_week == 6) & frame["item"].isin(shut)
    gaps = frame.day.dt.day.between(8, 16)
    holed = frame.assign(units=frame.units.mask(closed, 0).mask(gaps))
    imputer = fillin.Imputer(effort="fast")
    for filled in imputer.fit_transform(holed), imputer.transform(holed):
        assert (filled.units == 0)[gaps].equals(closed[gaps])


@pytest.mark.parametrize("past_only", [False, True])
def test_whole_means_keep_their_total(past_only):
    frame = sales([0.3] * 10, weeks=30)
    gaps = frame.day.dt.day.between(8, 16)
    holed = frame.assign(units=frame.units.mask(gaps))
    given = {"estimate": "mean", "time": "day", "group": "item", "past_only": past_only}
    means = fillin.impute(holed, **given).units[gaps]
    whole = fillin.impute(holed.astype({"units": "Int64"}), **given).units[gaps]
    assert ((whole - means).abs() < 1).all()
    assert whole.sum() == pytest.approx(means.sum(), abs=35 if past_only else 0.5)


def test_new_rows_keep_the_total_on_average_and_each_is_rounded_by_itself():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.random(3000), "n": pd.array(rng.poisson(0.3, 3000), "Int64")})
    imputer = fillin.Imputer(estimate="mean", effort="fast").fit(frame)
    new = frame.assign(n=frame.n.mask(frame.x >= 0))
    filled = imputer.transform(new)
    assert filled.n.mean() == pytest.approx(0.3, abs=0.04)
    pd.testing.assert_frame_equal(imputer.transform(new[::-7]), filled[::-7])
