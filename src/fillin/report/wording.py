"""Numbers and names as a reader wants them."""

import math
import re
from collections.abc import Iterable
from datetime import timedelta
from itertools import takewhile

import numpy as np

from fillin.core.errors import listed
from fillin.core.wording import printable

_MAGNITUDES = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"))
ABSENT = "\N{EN DASH}"
_SIGNS = {">=": "is at least", "<=": "is at most", ">": "is above", "<": "is below"}
_SIGNS |= {"==": "is", "!=": "is not"}


def shortened(text: object, most: int = 22) -> str:
    """Cut a long name to `most` characters."""
    whole = printable(text)
    return whole if len(whole) <= most else f"{whole[: most - 1].rstrip()}…"


def all_shortened(names: Iterable[object], most: int = 22) -> list[str]:
    """Cut long names, so that different ones stay different.

    Those that would look alike keep the part where they differ. If that is not enough, they
    are numbered.
    """
    wholes = [printable(name) for name in names]
    short = {whole: shortened(whole, most) for whole in wholes}
    for group in _alike(short):
        head = most // 4
        shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*group, strict=False))
        start = max(head, len(list(shared)) - head)
        short |= {
            name: f"{name[:head]}…{shortened(name[start:], most - head - 1)}" for name in group
        }
    for group in _alike(short):
        short |= {
            name: f"{shortened(short[name], most - 3)} #{at}" for at, name in enumerate(group, 1)
        }
    return [short[whole] for whole in wholes]


def _alike(short: dict[str, str]) -> list[list[str]]:
    groups: dict[str, list[str]] = {}
    for whole, cut in short.items():
        groups.setdefault(cut, []).append(whole)
    return [group for group in groups.values() if len(group) > 1]


def named(names: Iterable[object], most: int = 30) -> str:
    """List users' names or categories. If one holds a comma, all stand in quotes."""
    texts = [str(name) for name in names]
    return listed([f"“{text}”" for text in texts] if "," in "".join(texts) else texts, most)


def in_plain_words(text: str) -> str:
    """Spell out the comparisons in a rule. What stands in quotes is the user's, and stays."""
    words = re.compile(r"""`[^`]*`|'[^']*'|"[^"]*"|(?<= )[<>=!]=?(?= )""")
    return words.sub(lambda found: _SIGNS.get(found[0], found[0]), text)


def first_sentence(text: str) -> tuple[str, str]:
    """Part a text's first sentence from the rest."""
    first, stop, rest = text.partition(". ")
    return first + stop.strip(), rest


def percent(share: float) -> str:
    """Write a share, never rounding some to none or most to all."""
    if math.isnan(share):
        return ABSENT
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    near_an_end = 0 < share < 0.0995 or 0.99 < share < 1
    return f"{share:.1%}".replace(".0%", "%") if near_an_end else f"{share:.0%}"


def number(value: float, digits: int = 4) -> str:
    """Write a value with about so many digits."""
    if math.isnan(value):
        return ABSENT
    if 10 ** (digits - 1) <= abs(value) < 1e12:
        return f"{value:,.0f}" if abs(value) >= 1e4 else f"{value:.0f}"
    return f"{value + 0.0:.{digits}g}"


def compact(value: float) -> str:
    """Write a tick's value in few characters. Years stay whole."""
    if 1e4 <= abs(value) < 1e15:
        size, suffix = next(pair for pair in _MAGNITUDES if abs(value) >= pair[0])
        return f"{value / size:.10g}{suffix}"
    return f"{value + 0.0:.10g}"


def duration(seconds: float) -> str:
    """Write a running time in the unit that suits it."""
    if math.isnan(seconds):
        return ABSENT
    if seconds < 0.0000995:
        return f"{seconds * 1e6:.2g} \N{MICRO SIGN}s"
    if seconds < 0.9995:
        return f"{seconds * 1000:.{3 if seconds >= 0.0995 else 2}g} ms"
    return f"{seconds:.3g} s" if seconds < 120 else f"{seconds / 60:.3g} min"


def value_of(kind: str, value: float, digits: int = 4) -> str:
    """Write a cell of a number, date or duration column."""
    if kind == "date":
        # NumPy's dates go past the year 9999, which many databases use for "no end".
        moment = np.datetime_as_string(np.datetime64(round(value), "s"), "m")
        return str(moment).replace("T", " ").removesuffix(" 00:00")
    return str(timedelta(seconds=round(value))) if kind == "duration" else number(value, digits)
