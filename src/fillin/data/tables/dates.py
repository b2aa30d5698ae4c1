"""Dates and durations as seconds: their spacing, their ISO spelling and their local midnights."""

import re
from typing import Any

import numpy as np

from fillin.core.arrays import Array, Floats
from fillin.data.frames.cells import Cells

DAY = 86_400.0
MONTH = 365.2425 * DAY / 12
_STEPS = (DAY, 3600.0, 60.0, 1.0, 1e-3, 1e-6)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?Z?)?")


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
    """Read text as dates, if all of it spells dates the ISO way."""
    if not all(
        isinstance(category, str) and _ISO_DATE.fullmatch(category) for category in cells.categories
    ):
        return None
    try:
        dates = np.array([category.removesuffix("Z") for category in cells.categories], "M8[us]")
    except ValueError:
        return None
    return Cells("date", cells.by_category(dates.view(np.int64) / 1e6))


def to_text(dates: Array, example: str) -> Array:
    """Spell dates as `example` is spelt."""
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
