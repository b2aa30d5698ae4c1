"""Read dates, Unix times and plain positions as numbers that sort."""

from typing import Any

import numpy as np

from fillin.core.arrays import Floats
from fillin.core.errors import FillinError
from fillin.core.messages import Argument
from fillin.data.frames.cells import Cells
from fillin.data.frames.frame import Frame
from fillin.data.notation import as_number
from fillin.data.ratings.vocabulary import as_ids

# No date in seconds reaches this before the year 5000, so larger numbers are in finer units.
_LATEST = 1e11


def to_times(at: Any, count: int = 1) -> Floats:
    """Convert one moment, or `count` of them, as the timestamps at fit were."""
    import pandas as pd

    seconds = _seconds(Frame(pd.DataFrame({"at": as_ids(at)})).cells("at"))
    if len(seconds) not in (1, count) or np.isnan(seconds).any():
        each = ", or one for each pair" if count > 1 else ""
        raise FillinError(Argument("at"), f" takes one date or Unix time{each}.")
    return np.resize(seconds, count)


def read_times(cells: Cells) -> Floats | None:
    """Return a column's times with the median for a gap, or None if it has none."""
    times = _seconds(cells)
    gaps = np.isnan(times)
    if gaps.all():
        return None
    return np.where(gaps, np.median(times[~gaps]), times) if gaps.any() else times


def _seconds(cells: Cells) -> Floats:
    """Read dates, text that spells dates, or Unix times in any unit, as seconds since 1970."""
    if cells.form == "other":
        return np.full(len(cells.numbers), np.nan)
    numbers = cells.by_category(_spelled(cells.categories)) if cells.categories else cells.numbers
    seconds = np.where(np.isinf(numbers), np.nan, numbers)
    while (seconds > _LATEST).any():
        seconds = np.where(seconds > _LATEST, seconds / 1000, seconds)
    return seconds


def _spelled(categories: tuple[Any, ...]) -> Any:
    """Read ISO dates, plain numbers, or dates that show whether the day or the month is first."""
    import pandas as pd

    texts = pd.Series([str(one) for one in categories])
    dates = pd.to_datetime(texts, utc=True, errors="coerce", format="ISO8601")
    if dates.isna().any() and texts.str.fullmatch(r"-?\d+(\.\d*)?").all():
        return list(map(as_number, texts))
    if dates.isna().all():
        orders = (
            texts.str.replace(r"^(\d\d?)\W(\d\d?)\W(\d{4})", order, regex=True)
            for order in (r"\3-\2-\1", r"\3-\1-\2")
        )
        tried = (
            pd.to_datetime(order, utc=True, errors="coerce", format="ISO8601") for order in orders
        )
        if len(whole := [found for found in tried if found.notna().all()]) == 1:
            dates = whole[0]
    return (dates - pd.Timestamp(0, tz="UTC").as_unit("s")).dt.total_seconds().to_numpy()
