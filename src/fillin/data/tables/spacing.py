"""The step from one row of a series to the next."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fillin.core.arrays import Array, Bools, Floats, Ints
from fillin.core.errors import FillinError, as_float
from fillin.core.messages import Argument
from fillin.data.tables.dates import DAY, MONTH

# pandas' names for the calendars that a step can count in, with their usual lengths.
_MONTHLY, _HALF_MONTHLY = ("MS", "ME", "BME", "BMS"), ("SMS", "SME")
_LENGTHS = {"B": DAY} | dict.fromkeys(_MONTHLY, MONTH) | dict.fromkeys(_HALF_MONTHLY, MONTH / 2)


@dataclass(frozen=True)
class TimeStep:
    """A `size` in the time's own units (seconds for dates), or in the days of a `calendar`.

    "MS" stands for months of any kind: each series keeps to its own day of the month.
    """

    size: float
    calendar: str = ""

    @classmethod
    def parse(cls, name: str, given: Any, in_seconds: bool) -> "TimeStep":
        """Read an argument: a number or, for dates and durations, an offset of pandas."""
        step = _offset(given) if in_seconds else cls(as_number(given))
        if not 0 < step.size < np.inf:
            wanted = "a length of time, such as 15min, 1D, 1B or 1MS" if in_seconds else "a number"
            raise FillinError(Argument(name), f" must be {wanted}, above 0, not {given!r}.")
        return step

    @classmethod
    def usual(cls, earlier: Array, later: Array, dated: bool) -> "TimeStep":
        """Find the commonest step between successive times."""
        lengths = later - earlier
        short = np.quantile(lengths, 0.25, method="lower")
        size = float(np.quantile(lengths[lengths < 1.4 * short], 0.5, method="lower"))
        if dated and (lengths % (7 * DAY)).any():
            times = np.append(earlier, later)
            if (months := round(size / MONTH)) and abs(size - months * MONTH) < 3 * DAY:
                return cls(months, "MS")
            if size == DAY and len(lengths) >= 10 and np.is_busday(_days(times)).all():
                return cls(1, "B")
            for calendar in _HALF_MONTHLY:
                if abs(size - MONTH / 2) < 3 * DAY and _are_on(calendar, times):
                    return cls(1, calendar)
        return cls(float(f"{size:.6g}") if size < 100 else size)

    @property
    def length(self) -> float:
        """Its usual length, in the time's own units."""
        return self.size * _LENGTHS.get(self.calendar, 1)

    def count(self, earlier: Array, later: Array) -> Floats:
        """Return the number of steps between times."""
        if self.calendar == "B":
            return np.busday_count(_days(earlier), _days(later)) / self.size
        return (later - earlier) / self.length

    def between(self, earlier: Array, later: Array, counts: Ints, times: Array) -> Array:
        """Return the times that are `counts` steps on from `earlier`, in a series with `times`."""
        if not self.calendar:
            if self.size % 1:
                return np.round(earlier + counts * self.size, 9)
            return earlier + counts * earlier.dtype.type(self.size)
        days, counts, calendar = _days(earlier), counts * int(self.size), self.calendar
        if calendar == "MS":
            calendar = next((each for each in _MONTHLY if _are_on(each, times)), "")
        if calendar:
            span = np.arange(days.min() - 31, _days(later).max() + 31)
            valid = span[_is_on(calendar, span)]
            found = valid[valid.searchsorted(days, "right") - 1 + counts]
        else:  # A short month may have moved either end's day back, but hardly both.
            day = np.maximum(*(end - end.astype("M8[M]") for end in (days, _days(later))))
            months = days.astype("M8[M]") + counts
            found = np.minimum(months + day, (months + 1).astype("M8[D]") - 1)
        return found.astype(np.int64) * DAY + earlier % DAY


def as_number(given: Any) -> float:
    """Read a number, which the command line gives as text. NaN for anything else."""
    try:
        return float(given) if isinstance(given, str) else as_float(given)
    except ValueError:
        return np.nan


def _days(times: Array) -> Array:
    return (times // DAY).astype("M8[D]")


def _are_on(calendar: str, times: Array) -> bool:
    return bool(_is_on(calendar, np.unique(_days(times))).all())


def _is_on(calendar: str, days: Array) -> Bools:
    from pandas import DatetimeIndex
    from pandas.tseries.frequencies import to_offset

    index, offset = DatetimeIndex(days), to_offset(calendar)
    return np.asarray(index - offset + offset == index)


def _offset(given: Any) -> TimeStep:
    from pandas import Timedelta
    from pandas.tseries.frequencies import to_offset

    try:
        offset = to_offset(Timedelta(given) if isinstance(given, np.timedelta64) else given)
        code = offset.rule_code.partition("-")[0]
        if months := re.fullmatch("(B?)([MQY])([SE])", code):
            calendar = f"BM{months[3]}" if months[1] else "MS"
            return TimeStep(offset.n * {"M": 1, "Q": 3, "Y": 12}[months[2]], calendar)
        if offset.rule_code in ("B", "SMS-15", "SME-15"):
            return TimeStep(offset.n, code)
        return TimeStep(offset.n * 7 * DAY if code == "W" else offset.nanos / 1e9)
    except (TypeError, ValueError, AttributeError, OverflowError):
        return TimeStep(np.nan)


class Successive(NamedTuple):
    """Pairs of rows of one series, the later next in time after the earlier."""

    earlier: Ints
    later: Ints

    @classmethod
    def of(cls, time: Array, group: Ints | None) -> "Successive":
        """Leave out rows without a time, and pairs that share one."""
        order = time.argsort(kind="stable") if group is None else np.lexsort((time, group))
        apart = np.diff(time[order]) > 0
        if group is not None:
            apart &= np.diff(group[order]) == 0
        return cls(order[:-1][apart], order[1:][apart])
