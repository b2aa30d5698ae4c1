"""Notice numbers such as -200 and 9999 that stand for gaps."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from fillin.core.arrays import Array
from fillin.core.errors import FillinError, listed
from fillin.core.messages import Argument, Message
from fillin.core.wording import counted
from fillin.data.notation import ID_NAME
from fillin.files.grid import Texts

_NINES = re.compile(r"-?(9+[5-9](\.9+)?|7{2,}|8{2,}|3276[78]|65535)|-?9|-[78]")
_ROUND_AND_NEGATIVE = re.compile(r"-[1-9]0+|-1")
_USUAL_DATES = np.array(
    [
        *("0001-01-01", "1753-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "1970-01-01"),
        *("2099-12-31", "2999-12-31", "9999-01-01", "9999-09-09", "9999-12-31"),
    ],
    "M8[D]",
)


@dataclass(frozen=True)
class Sentinel:
    """A number far from the rest of its column. It is `strong` if that should stop the run."""

    code: float
    count: int
    strong: bool


def find_sentinels(name: str, values: Array) -> list[Sentinel]:
    """Look at both ends of a column of numbers, with NaN for a gap."""
    if ID_NAME.search(name) or not len(values):
        return []
    return [sentinel for end in (np.fmin, np.fmax) for sentinel in _at_end(values, end)]


def check_sentinels(
    sentinels: Mapping[str, list[Sentinel]], holders: Callable[[float], set[str]]
) -> list[str]:
    """Stop at a code that the data strongly suggests, and return notes on the doubtful ones.

    `holders` returns all the columns that hold a number, be it as a code or as a value.
    """
    by_code: dict[float, dict[str, Sentinel]] = defaultdict(dict)
    for name, found in sentinels.items():
        for sentinel in found:
            by_code[sentinel.code][name] = sentinel
    notes: list[str] = []
    findings, stops, only_there = [], defaultdict(list), True
    for code, columns in by_code.items():
        code = int(code) if code.is_integer() and abs(code) < 1e15 else code
        count = sum(sentinel.count for sentinel in columns.values())
        where = f"{counted(count, 'cell')} of {listed(map(repr, columns), 3)}"
        shared = len(columns) > 1 and abs(code) >= 99
        # A true 0 can stand apart too, but hardly in two measurements at once.
        if shared or sum(sentinel.strong for sentinel in columns.values()) > (code == 0):
            findings.append(f"{code} stands in {where}")
            for name in columns:
                stops[name].append(code)
            # Elsewhere 99 or 0 may be a value, which advice for every column would discard.
            only_there &= code != 0 and holders(code) <= columns.keys()
        else:
            advice = Argument("missing", dict.fromkeys(columns, code))
            notes.append(
                Message(f"Took {code} in {where} as a value; if it marks a gap, add ", advice, ".")
            )
    if stops:
        raise _suspected(" and ".join(findings), stops, only_there)
    return notes


def _suspected(finding: str, codes: Mapping[str, list[Any]], only_there: bool) -> FillinError:
    """Build the error for the codes of some columns."""
    advice: Any = Argument("missing", {name: _one_or_all(own) for name, own in codes.items()})
    if only_there:
        name = next(iter(codes))
        every = dict.fromkeys(code for own in codes.values() for code in own)
        first = Argument("missing", {name: _one_or_all(codes[name])})
        advice = Message(
            Argument("missing", _one_or_all([*every])), " (for one column, ", first, ")"
        )
    return FillinError(
        f"{finding}, far from all other values. If that marks a gap, add ",
        *(advice, "; if it is a value, add ", Argument("missing", "none"), "."),
    )


def _one_or_all(items: list[Any]) -> Any:
    """Return a list, or its only item, as a user would write it in an argument."""
    return items if len(items) > 1 else items[0]


def check_dates(name: str, dates: Any, cells: Texts) -> None:
    """Stop at a date that databases use for "none" or "never", far from the column's others."""
    days = dates.to_numpy(zero_copy_only=False).astype("M8[D]")
    coded = np.isin(days, _USUAL_DATES)
    others = days[~coded & ~np.isnat(days)]
    if not coded.any() or not len(others):
        return
    low, high = others.min(), others.max()
    reach = max(high - low, np.timedelta64(3650, "D")) // 2
    if len(rows := np.flatnonzero(coded & ((days < low - reach) | (days > high + reach)))):
        text = cells[rows[0]].as_py()
        count = counted(np.sum(days == days[rows[0]]), "cell")
        raise _suspected(f"{text} stands in {count} of {name!r}", {name: [text]}, True)


def _at_end(values: Array, end: np.ufunc) -> list[Sentinel]:
    """Peel codes off one end. Surveys use several side by side, such as 97, 98 and 99."""
    counts: dict[float, int] = {}
    while len(values):
        code = float(end.reduce(values))
        if code == 0 and end is np.fmin and not counts:
            return _zeros(values)
        if not np.isfinite(code) or code == 0 or (counts and not _is_usual(code)):
            break
        same = values == code
        counts[code] = int(np.count_nonzero(same))
        if counts[code] < 3 and not _is_usual(code):
            break
        values = values[~same]
        if (strong := _stands_apart(code, sum(counts.values()), values)) is not None:
            return [Sentinel(code, count, strong) for code, count in counts.items()]
        if not _is_usual(code):
            break
    return []


def _zeros(values: Array) -> list[Sentinel]:
    """Find zeros that lie far below the other values, as in a blood pressure."""
    if (count := int(np.count_nonzero(values == 0))) < 2:
        return []
    others = values[values > 0]
    sample = others[:: 1 + len(others) // 5000]
    if count > len(others) / 2 or len(np.unique(sample)) < 10:
        return []
    low, middle, high = np.quantile(sample, [0.16, 0.5, 0.84])
    scale = (high - low) / 2
    if not (scale > 0 and middle > 3.5 * scale and others.min() > scale):
        return []
    return [Sentinel(0.0, count, count <= len(others) / 6)]


def _stands_apart(code: float, count: int, others: Array) -> bool | None:
    """Return True for strong evidence of a code, False for weak, and None for none."""
    if not len(others) or (count == 1 and abs(code) < 99):
        return None
    low, high = float(np.fmin.reduce(others)), float(np.fmax.reduce(others))
    # 1 is where shares and p-values end.
    if not -np.inf < low < high < np.inf or (code == 1 and low >= 0 and high < 1):
        return None
    distance = max(low - code, code - high) / (high - low)
    only_negative = code < 0 <= low
    if distance < 1 and not only_negative:
        return None
    sample = others[~np.isnan(others)]
    sample = sample[:: 1 + len(sample) // 5000]
    varied = len(np.unique(sample)) >= 10
    # A long tail reaches far by itself, and its end is often a cap: 99999 for capital gains.
    long_tail = code > high and high - np.median(sample) > 0.9 * (high - low) and varied
    if not _is_usual(code):
        return True if varied and distance > (100 if long_tail else 10) else None
    if only_negative and abs(code) < 9:
        # Beside 0 and 1, -1 is one more level. Below a run of ages, it is no age.
        return (count > 1 and distance > 0.2) if varied or low > 0 else None
    if only_negative:
        return count > 1 or distance > 5
    return count > 1 and distance > (20 if long_tail else 2)


@lru_cache(1024)
def _is_usual(code: float) -> bool:
    text = repr(code).removesuffix(".0")
    return bool(_NINES.fullmatch(text) or _ROUND_AND_NEGATIVE.fullmatch(text))
