"""Take the ordinary types of categories and ids apart into plain values, and put them back."""

import datetime as dt
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from fillin.core.errors import FillinError


def _numpy_scalar(dtype: str, content: bytes) -> Any:
    return np.frombuffer(content, dtype)[0]


def _zoned(moment: Any, zone: Any) -> Any:
    return moment if zone is None else moment.tz_localize("UTC").tz_convert(zone)


def _zone_of(moment: Any) -> Any:
    """Return a moment's zone by name where it has one, else as a fixed offset."""
    name = getattr(moment.tzinfo, "key", None) or getattr(moment.tzinfo, "zone", None)
    return ZoneInfo(name) if name else moment.tzinfo and dt.timezone(moment.utcoffset())


# Each name in the file, its type, the parts of a value, and how the parts make one again.
# A subclass stands above its parent.
_TYPES: dict[str, tuple[Any, Callable[[Any], list[Any]], Callable[..., Any]]] = {
    "numpy text": (np.str_, lambda value: [str(value)], np.str_),
    "numpy": (np.generic, lambda value: [value.dtype.str, value.tobytes()], _numpy_scalar),
    "NA": (type(pd.NA), lambda _: [], lambda: pd.NA),
    "NaT": (type(pd.NaT), lambda _: [], lambda: pd.NaT),
    "Timestamp": (
        pd.Timestamp,
        lambda value: [value.to_datetime64(), _zone_of(value)],
        lambda moment, zone: _zoned(pd.Timestamp(moment), zone),
    ),
    "Timedelta": (pd.Timedelta, lambda value: [value.to_timedelta64()], pd.Timedelta),
    "Interval": (pd.Interval, lambda value: [value.left, value.right, value.closed], pd.Interval),
    "Period": (
        pd.Period,
        lambda value: [value.ordinal, value.freqstr],
        lambda ordinal, frequency: pd.Period(ordinal=ordinal, freq=frequency),
    ),
    "datetime": (
        dt.datetime,
        lambda value: [value.replace(tzinfo=None).isoformat(), _zone_of(value), value.fold],
        lambda text, zone, fold: dt.datetime.fromisoformat(text).replace(tzinfo=zone, fold=fold),
    ),
    "date": (dt.date, lambda value: [value.isoformat()], dt.date.fromisoformat),
    "time": (dt.time, lambda value: [value.isoformat()], dt.time.fromisoformat),
    "timedelta": (
        dt.timedelta,
        lambda value: [value.days, value.seconds, value.microseconds],
        dt.timedelta,
    ),
    "timezone": (dt.timezone, lambda value: [value.utcoffset(None)], dt.timezone),
    "zone": (ZoneInfo, lambda value: [value.key], ZoneInfo),
    "float": (float, lambda value: [repr(value)], float),
    "complex": (complex, lambda value: [value.real, value.imag], complex),
    "bytes": (bytes, lambda value: [value.hex()], bytes.fromhex),
    "Decimal": (Decimal, lambda value: [str(value)], Decimal),
    "Fraction": (Fraction, lambda value: [value.numerator, value.denominator], Fraction),
    "UUID": (UUID, lambda value: [str(value)], UUID),
    "range": (range, lambda value: [value.start, value.stop, value.step], range),
}


def take_apart(value: Any) -> tuple[str, list[Any]]:
    """Return the name of a value's type, and its parts."""
    for name, (kind, parts, _) in _TYPES.items():
        if isinstance(value, kind):
            return name, parts(value)
    raise FillinError(
        f"A {type(value).__name__} such as {value!r} cannot be saved without pickle. "
        "Use text, numbers or dates as categories and ids."
    )


def rebuild(name: str, parts: list[Any]) -> Any:
    """Undo `take_apart`."""
    return _TYPES[name][2](*parts)
