"""Notice numbers such as -200 and 9999 that stand for gaps."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from fillin.core.arrays import Array
from fillin.core.errors import FillinError, listed
from fillin.core.messages import Argument, Message
from fillin.core.wording import counted
from fillin.data.frames.cells import spelling
from fillin.data.notation import ID_NAME
from fillin.files.texts import Texts
from fillin.files.values.gaps import FOUND_CODES

_NINES = re.compile(r"-?(9+[5-9](\.9+)?|7{2,}|8{2,}|3276[78]|65535)|-?9|-[78]|-[09]\.99+")
_ROUND_AND_NEGATIVE = re.compile(r"-[1-9]0+|-1")
_REFUSALS = (7, 8, 9)
_USUAL_DATES = np.array(
    [
        *("0001-01-01", "1753-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "1970-01-01"),
        *("2099-12-31", "2999-12-31", "9999-01-01", "9999-09-09", "9999-12-31"),
    ],
    "M8[D]",
)


# For each code, the number of cells that hold it in each column.
Suspects: TypeAlias = dict[float, dict[str, int]]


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
    return _at_end(values, np.fmin) + (_after_answers(values) or _at_end(values, np.fmax))


class FoundCodes(Message):
    """A note on the numbers that were taken for gaps, which are in `codes` as COLUMN=CODE."""

    codes: list[str]


def sort_sentinels(sentinels: Mapping[str, list[Sentinel]]) -> tuple[Suspects, Suspects]:
    """Return the codes that the data strongly suggests, and the doubtful ones."""
    by_code: dict[float, dict[str, Sentinel]] = defaultdict(dict)
    for name, found in sentinels.items():
        for each in found:
            is_whole = each.code.is_integer() and abs(each.code) < 1e15
            by_code[int(each.code) if is_whole else each.code][name] = each
    has_nines = (
        any(code >= 97 and _is_usual(code) for code in by_code) or len(by_code.get(9, ())) > 1
    )
    strong: Suspects = {}
    doubtful: Suspects = {}
    for code, columns in by_code.items():
        shared = (len(columns) > 1 and abs(code) >= 99) or (code in _REFUSALS and has_nines)
        # A true 0 can stand apart too, but hardly in two measurements at once.
        is_strong = shared or sum(each.strong for each in columns.values()) > (code == 0)
        (strong if is_strong else doubtful)[code] = {name: columns[name].count for name in columns}
    return strong, doubtful


def on_codes(strong: Suspects, doubtful: Suspects, taken: set[str]) -> list[str]:
    """Stop at the strong codes, unless their columns' are `taken` for gaps. Name the others."""
    notes: list[str] = []
    if any(columns.keys() - taken for columns in strong.values()):
        raise _suspected(_finding(strong), FOUND_CODES)
    if strong:
        notes.append(note := FoundCodes(f"Took these for gaps: {_finding(strong)}."))
        note.codes = [f"{name}={code}" for code, columns in strong.items() for name in columns]
    for code, columns in doubtful.items():
        advice = Argument("missing", dict.fromkeys(columns, code))
        finding = _finding({code: columns})
        notes.append(Message(f"Took {finding} as a value; if it marks a gap, add ", advice, "."))
    return notes


def _finding(codes: Suspects) -> str:
    return "; ".join(
        f"{code} in {counted(sum(columns.values()), 'cell')} of {listed(map(repr, columns), 3)}"
        for code, columns in codes.items()
    )


def _suspected(finding: str, code: str) -> FillinError:
    return FillinError(
        f"Far from all other values: {finding}. If that marks a gap, add ",
        *(Argument("missing", code), "; if it is a value, add ", Argument("missing", "none"), "."),
    )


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
        raise _suspected(f"{text} in {count} of {name!r}", text)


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


def _after_answers(values: Array) -> list[Sentinel]:
    """Find a survey's 7, 8 and 9, which follow answers from 1 on with numbers left out between."""
    if np.fmax.reduce(values[:100]) > 9 or np.fmax.reduce(values) not in _REFUSALS:
        return []
    distinct, counts = np.unique(values[values >= 0], return_counts=True)
    answers = distinct[~np.isin(distinct, _REFUSALS)].tolist()
    if not 2 <= len(answers) <= 5 or answers != list(range(1, len(answers) + 1)):
        return []
    if len(answers) > 3 and counts[len(answers) :].sum() < 2:
        return []  # One 7 after 5 is an ordinary count.
    codes = zip(distinct.tolist(), counts.tolist(), strict=True)
    strong = len(answers) <= 3 and distinct[-1] == 9 and counts[-1] > 1
    return [Sentinel(code, count, bool(strong)) for code, count in codes if code in _REFUSALS]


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
    if count == 1 and abs(code) < 99 and code.is_integer():
        return None
    low, high = (float(end.reduce(others, initial=np.nan)) for end in (np.fmin, np.fmax))
    if code <= -99 and _NINES.fullmatch(spelling(code)) and not (low < high or low < 0):
        return True  # A gauge that never worked, or that only ever read 0.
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
