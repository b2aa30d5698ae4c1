"""Dates and durations as seconds: their spacing, their spelling and their local midnights."""

import re
from typing import Any

import numpy as np

from fillin.core.arrays import Array, Floats
from fillin.data.frames.cells import Cells

DAY = 86_400.0
MONTH = 365.2425 * DAY / 12
_STEPS = (DAY, 3600.0, 60.0, 1.0, 1e-3, 1e-6)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?Z?)?")
_YEAR = r"(?:1[7-9]|2[01])\d\d"
# Labels of periods, with %Y for the year: pandas' name for the period, and the group's format.
_LABELS = {
    r"%Y[- ]?[Qq]([1-4])": ("Q", "%q"),
    r"Q([1-4])[- ]%Y": ("Q", "%q"),
    r"%Y-?W(\d\d)": ("W", "%V"),
    r"%Y(?:-|-?M)(\d\d)": ("M", "%m"),
    r"([A-Z][a-z]{2})[- ]%Y": ("M", "%b"),
    r"([A-Z][a-z]+)[- ]%Y": ("M", "%B"),
}


def step_of(seconds: Floats) -> float:
    """Return the longest round unit that the values lie whole multiples of apart."""
    apart, noise = seconds - seconds[0], 2 * np.spacing(np.abs(seconds).max())
    for step in _STEPS:
        if np.abs(apart - step * np.rint(apart / step)).max() <= noise:
            return step
    return 1e-9


def as_dates(seconds: Floats) -> Array:
    """Turn seconds since 1970 into `datetime64`."""
    return np.rint(seconds * 1e6).astype("M8[us]")


def as_durations(seconds: Floats, step: float) -> Array:
    """Turn seconds into `timedelta64`, in nanoseconds only where `step` needs them."""
    if step < 1e-6:
        return np.rint(seconds * 1e9).astype("m8[ns]")
    return np.rint(seconds * 1e6).astype("m8[us]")


def from_text(cells: Cells) -> Cells | None:
    """Read text as dates, if all of it spells them the ISO way, or labels periods in one way."""
    if not all(
        isinstance(category, str) and _ISO_DATE.fullmatch(category) for category in cells.categories
    ):
        return _from_labels(cells)
    try:
        dates = np.array([category.removesuffix("Z") for category in cells.categories], "M8[us]")
    except ValueError:
        return None
    return Cells("date", cells.by_category(dates.view(np.int64) / 1e6))


def _from_labels(cells: Cells) -> Cells | None:
    """Read each label as its period's first day, by spelling all periods of those years."""
    if not (style := label_style(max(map(str, cells.categories[:100]), key=len))):
        return None
    import pandas as pd

    years = [int(year) for year in re.findall(_YEAR, " ".join(map(str, cells.categories)))]
    periods = pd.period_range(f"{min(years)}-01-01", f"{max(years)}-12-31", freq=style[0])
    starts = periods.start_time.to_numpy("M8[s]").view(np.int64).astype(float)
    seconds = pd.Series(starts, _labels(periods, style[1])).reindex(cells.categories).to_numpy()
    seasons = (f"{year}-{(year + 1) % 100:02}" for year in years)  # Such as 2009-10.
    if np.isnan(seconds).any() or (len(years) > 1 and {*cells.categories} <= {*seasons}):
        return None
    return Cells("date", cells.by_category(seconds))


def label_style(example: str) -> tuple[str, str] | None:
    """Return the kind of period that a label names, and its format."""
    dated = re.sub(_YEAR, "%Y", example, count=1)
    for pattern, (kind, field) in _LABELS.items():
        if found := re.fullmatch(pattern, dated):
            form = dated[: found.start(1)] + field + dated[found.end(1) :]
            return kind, form.replace("%Y", "%G") if kind == "W" else form
    return None


def _labels(periods: Any, form: str) -> Array:
    # Only periods can write their quarter, and only dates their ISO week.
    return np.array((periods if "%q" in form else periods.start_time).strftime(form), object)


def to_text(dates: Array, example: str) -> Array:
    """Spell dates as `example` is spelt. A label is that of the period which starts nearest."""
    if style := label_style(example):
        import pandas as pd

        periods = pd.DatetimeIndex(dates).to_period(style[0])
        late = dates - periods.start_time > periods.end_time - dates
        return _labels(periods + late.astype(int), style[1])
    width, separator = len(example.removesuffix("Z")), example[10:11]
    texts = np.datetime_as_string(dates, unit="us").tolist()
    spelt = [text[:width].replace("T", separator) + example[width:] for text in texts]
    return np.array(spelt, object)


def on_the_clock(seconds: Floats, zone: Any) -> Floats:
    """Turn moments into what the clocks of `zone` show. With no zone, they stay as they are."""
    if zone is None:
        return seconds
    import pandas as pd

    shown = pd.DatetimeIndex(as_dates(seconds), tz="UTC").tz_convert(zone).tz_localize(None)
    return np.where(np.isnan(seconds), np.nan, shown.to_numpy("M8[us]").view(np.int64) / 1e6)


def nearest_midnights(seconds: Floats, zone: Any) -> Floats:
    """Move moments to the nearest start of a day in `zone`, whose clocks may change."""
    return from_the_clock(np.rint(on_the_clock(seconds, zone) / DAY) * DAY, zone)


def from_the_clock(seconds: Floats, zone: Any) -> Floats:
    """Undo `on_the_clock`."""
    if zone is None:
        return seconds
    import pandas as pd

    shown, summer = pd.DatetimeIndex(as_dates(seconds)), np.ones(len(seconds), bool)
    moments = shown.tz_localize(zone, ambiguous=summer, nonexistent="shift_forward")
    return moments.to_numpy("M8[us]").view(np.int64) / 1e6
