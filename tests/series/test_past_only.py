"""With `past_only`, whatever is appended or changed later, earlier fills keep their values."""

import numpy as np
import pandas as pd
import pytest

import fillin
from fillin.cli.app import run

pytestmark = pytest.mark.filterwarnings("ignore::fillin.FillinWarning")

ROWS = 360
ARGUMENTS = [
    {},
    {"max_gap": 2},
    {"rules": ["total = level + flow"]},
    {
        "rules": ["level <= 12", "flow < total", "state if promo == 'no'"],
        "max_gap": "3h",
        "categorical": "count",
    },
]


def log(rng, n_series):
    """A log of every kind of column, in the order of time, with a fifth of its cells hidden."""
    hours = np.arange(ROWS) // n_series
    promo = rng.choice(["no", "yes"], ROWS)
    level = (8 + 2 * np.sin(hours / 4) + (promo == "yes") + rng.normal(0, 0.3, ROWS)).round(1)
    flow = (30 + rng.normal(0, 0.2, ROWS).cumsum()).round(1)
    cells = pd.DataFrame(
        {
            "late": np.where(np.arange(ROWS) > rng.integers(ROWS), level + 1, np.nan),
            "level": level,
            "flow": flow,
            "total": (level + flow).round(1),
            "count": pd.array(rng.integers(1, 5, ROWS), "Int64"),
            "promo": promo,
            "state": rng.choice(["open", "shut"], ROWS // 10).repeat(10),
            "checked": pd.Timestamp("2020") + pd.to_timedelta(hours // 30, "D"),
        }
    )
    return cells.mask(rng.random(cells.shape) < 0.2).assign(
        time=pd.Timestamp("2024") + pd.to_timedelta(hours, "h"),
        site=[f"s{row % n_series}" for row in range(ROWS)],
    )


def with_another_future(frame, cut, rng):
    """From a row on: other scales, signs, decimals, categories, spellings, steps and series."""
    past, future = frame[:cut], pd.concat([frame[cut:]] * 2, ignore_index=True)
    count = len(future)
    future = future.assign(
        late=rng.normal(size=count),
        level=future["level"] * -100 + rng.random(count),
        flow=future["flow"] + rng.random(count),
        count=future["count"] * 50,
        promo=rng.choice(["No", "Yes", "half", "a"], count),
        state=[f"note number {row}" for row in range(count)],
        checked=future["checked"] + pd.to_timedelta(rng.integers(9999, size=count), "s"),
        time=past["time"].max() + pd.to_timedelta(np.arange(count) // 3, "min"),
        site=rng.choice(["a", "S0", "S0", "s1"], count),
    )
    return pd.concat([past, future], ignore_index=True)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("method", ["auto", "interpolate"])
def test_earlier_fills_keep_their_values(method, seed):
    rng = np.random.default_rng(seed)
    frame, cut = log(rng, [1, 3, 45][seed % 3]), int(np.geomspace(6, 330, 12)[seed * 5 % 12])
    arguments = {"time": "time", "group": "site", "past_only": True, **ARGUMENTS[seed % 4]}
    expected = fillin.impute(frame, method, **arguments)[:cut]
    assert expected.count().sum() > frame[:cut].count().sum()
    for other in (frame[:cut], with_another_future(frame, cut, rng)):
        found = fillin.impute(other, method, **arguments)[:cut]
        pd.testing.assert_frame_equal(found, expected, rtol=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_a_fitted_model_does_not_look_ahead_either(seed):
    rng = np.random.default_rng(seed)
    frame = log(rng, [1, 3, 45][seed]).drop(columns="late")
    imputer = fillin.Imputer(time="time", group="site", past_only=True, **ARGUMENTS[2])
    filled = imputer.fit_transform(frame)
    assert filled.notna().all(axis=None)
    fills = frame[["level", "flow", "total"]].isna().any(axis=1)
    assert filled.eval("level + flow - total")[fills].abs().max() < 1e-6
    other = with_another_future(frame, 200, rng).drop(columns="late")
    found, expected = (imputer.transform(each)[:200] for each in (other, frame))
    pd.testing.assert_frame_equal(found, expected, rtol=1e-9)


def test_the_last_value_is_carried_on_however_new_it_is():
    frame = log(np.random.default_rng(0), 1)
    frame.loc[200:, "promo"] = frame["promo"].replace("yes", "half")
    frame.loc[200:, "level"] -= 20
    assert fillin.impute(frame, "interpolate", time="time", past_only=True).equals(frame.ffill())


def test_a_file_gets_the_decimals_that_it_has_had_so_far(tmp_path):
    frame = log(np.random.default_rng(0), 1)[["time", "level"]]
    frame.loc[100:, "level"] += 0.0012
    source, target, written = tmp_path / "in.csv", tmp_path / "out.csv", []
    for rows in (frame[:100], frame):
        rows.round({"level": 4}).to_csv(source, index=False)
        assert run(["impute", str(source), "--past-only", "-o", str(target)]) == 0
        written.append(target.read_text("utf-8").splitlines()[1:101])
    assert written[0] == written[1]
    assert {len(line.partition(".")[2]) for line in written[1][5:]} == {1}


def test_intervals_are_those_of_the_fills_and_do_not_look_ahead():
    rng = np.random.default_rng(0)
    frame, arguments = log(rng, 3), {"time": "time", "group": "site", "past_only": True}
    cells, later = (
        fillin.intervals(rows, **arguments).query("row < 200 and column in ['flow', 'promo']")
        for rows in (frame, with_another_future(frame, 200, rng))
    )
    filled = fillin.impute(frame, **arguments)
    flows = cells[cells["column"] == "flow"]
    assert flows["value"].tolist() == filled["flow"][flows["row"]].tolist()
    pd.testing.assert_frame_equal(
        *(each.drop(columns="probability").reset_index(drop=True) for each in (later, cells))
    )


def test_rows_need_not_be_in_the_order_of_time():
    frame = log(np.random.default_rng(0), 3)
    arguments = {"method": "interpolate", "time": "time", "group": "site", "past_only": True}
    by_site = fillin.impute(frame.sort_values("site", kind="stable"), **arguments)
    pd.testing.assert_frame_equal(by_site.sort_index(), fillin.impute(frame, **arguments))
