"""Write columns' names and values as the text of a rule has them."""

import keyword
import re
import unicodedata
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from fillin.data.tables.dates import DAY, on_the_clock

# Words that part a rule's text, or that its reader puts in the place of what is quoted.
_RESERVED = re.compile(r"unless|determines?|along|_quoted_.*")


def name_text(name: Hashable) -> str:
    """Write a column's name, in backticks unless it is a plain word."""
    text = str(name)
    plain = text.isidentifier() and unicodedata.is_normalized("NFKC", text)
    if plain and not keyword.iskeyword(text) and not _RESERVED.fullmatch(text):
        return text
    return "`" + text.replace("`", "``") + "`"


def names_text(names: Iterable[Hashable]) -> str:
    """Write several columns' names."""
    return ", ".join(map(name_text, names))


def value_text(value: Any) -> str:
    """Write a number or a category, so that it reads back as the same."""
    if isinstance(value, bool | np.bool_):
        return str(value)
    if isinstance(value, int | float | np.number):
        return repr(float(value)).removesuffix(".0") if isinstance(value, float) else str(value)
    return repr(str(value))


def values_text(values: Iterable[Any]) -> str:
    """Write a list of numbers or categories."""
    return f"[{', '.join(map(value_text, values))}]"


def measure_text(value: Any, kind: str, zone: Any = None) -> str:
    """Write a value of a column of some `kind`: durations in days, and dates in their `zone`."""
    if kind != "date":
        return value_text(value / DAY if kind == "duration" else value)
    moment = np.datetime64(round(on_the_clock(np.array([value]), zone)[0] * 1e6), "us")
    return repr(str(np.datetime_as_string(moment, unit="auto")))
