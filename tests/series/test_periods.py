"""Labels of quarters, weeks and months are times."""

import calendar
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fillin
from fillin.cli.app import run

WEEKS = [(date(2020, 9, 7) + timedelta(weeks=n)).isocalendar() for n in range(24)]
MONTHS = [(2019 + n // 12, n % 12 + 1) for n in range(24)]
LABELS = [
    *(
        [form.format(2019 + n // 4, n % 4 + 1) for n in range(24)]
        for form in ("{}Q{}", "{}-Q{}", "Q{1} {0}")
    ),
    [f"{week.year}-W{week.week:02}" for week in WEEKS],
    *([f"{year}{mark}{month:02}" for year, month in MONTHS] for mark in "-M"),
    *(
        [f"{names[month]} {year}" for year, month in MONTHS]
        for names in (calendar.month_abbr, calendar.month_name)
    ),
]


@pytest.mark.parametrize("labels", LABELS, ids=lambda labels: labels[0])
def test_labels_order_the_rows_and_are_written_as_they_came(labels, tmp_path, capsys):
    whole = pd.DataFrame({"period": labels, "x": np.arange(24.0)})
    holed = whole.assign(x=whole.x.mask(whole.index.isin([4, 5, 16])))
    for frame in holed, pl.from_pandas(holed):
        with pytest.warns(fillin.AssumptionWarning, match="'period' as the time"):
            assert np.allclose(fillin.impute(frame, "interpolate")["x"], whole.x, atol=0.1)
    longer = fillin.impute(holed.dropna(), "interpolate", time="period", frequency="auto")
    assert longer.period.tolist() == labels
    unlabelled = whole.assign(period=whole.period.mask(holed.x.isna()))
    assert fillin.impute(unlabelled, "gaussian").period.tolist() == labels
    holed.dropna().to_csv(path := tmp_path / "in.csv", index=False)
    assert run(["impute", str(path), "--method", "interpolate", "--frequency", "auto"]) == 0
    assert [line.split(",")[0] for line in capsys.readouterr().out.splitlines()[1:]] == labels


def test_a_gap_among_a_few_waves_is_one_of_them():
    waves = pd.DataFrame({"wave": ["2019Q1", "2020Q3", "2019Q1", None]})
    assert fillin.impute(waves, "mean").wave[3] == "2019Q1"


@pytest.mark.parametrize("labels", LABELS, ids=lambda labels: labels[0])
def test_a_rule_can_name_a_period(labels):
    frame = pd.DataFrame({"period": labels, "x": [1.0] * 20 + [np.nan] * 4})
    filled = fillin.impute(frame, "median", rules=f"x == 0 if period == '{labels[21]}'")
    assert filled.x[20:].tolist() == [1, 0, 1, 1]


@pytest.mark.parametrize(
    "labels",
    [
        ["2008-09", "2009-10", "2010-11"],
        ["Q1", "Q2"],
        ["2019Q1", "total"],
        ["Expo 2015", "Euro 2016"],
        ["2019-W54"],
    ],
)
def test_other_labels_stay_categories(labels):
    frame = pd.DataFrame({"label": labels * 6})
    with pytest.raises(fillin.FillinError, match="must hold dates or numbers"):
        fillin.impute(frame, time="label")
