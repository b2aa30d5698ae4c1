"""The user's own codes for gaps, column by column, and the cells that are gaps."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fillin.core.errors import unknown
from fillin.data.notation import as_number
from fillin.files.settings import ReadSettings, split_names
from fillin.files.texts import Texts, raw_bytes

# Among the codes for gaps, these stand for every cell that is not of its column's kind, and for
# every number at which the run would stop.
UNREADABLE, FOUND_CODES = "unreadable", "codes"
_PLACE_NAME = re.compile(r"(?i)countr|nation|continent|region|market|iso|land\b|pays|pa[ií]s")


@dataclass(frozen=True)
class Codes:
    """What the user said about one column.

    Attributes:
        gaps: texts that are gaps. One that is a number matches it in any spelling.
        values: texts that are never gaps.
        checked: whether to stop at a number that looks like a code for a gap.
        is_text: whether to read it as text, whatever it looks like.
        ignored: whether the run has no use for its values.
        ranges: words that stand for a number between two limits.
    """

    gaps: frozenset[str] = frozenset()
    values: frozenset[str] = frozenset()
    checked: bool = True
    is_text: bool = False
    ignored: bool = False
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)

    @property
    def numbers(self) -> list[float]:
        """The codes that are numbers."""
        return [number for number in map(as_number, self.gaps) if number is not None]

    def among(self, marks: Iterable[str]) -> frozenset[str]:
        """Return the texts that are gaps where `marks` usually are."""
        return (
            frozenset(marks).difference(self.values, self.ranges)
            | (self.gaps - {FOUND_CODES})
            | {""}
        )


def codes_by_column(settings: ReadSettings, names: Collection[str]) -> dict[str, Codes]:
    """Sort out the settings. Codes come as one, a list, `COLUMN=CODE`, or a mapping by column."""
    gaps, values = _by_column(settings.missing, names), _by_column(settings.not_missing, names)
    textual = set(split_names(settings.text, names) or ())
    ignored = set(split_names(settings.unchecked, names) or ())
    ranges: dict[str, dict[str, tuple[float, float]]] = defaultdict(dict)
    for key, limits in settings.limits.items():
        for name, (word,) in _by_column(key, names).items():
            ranges[name][word] = limits
    for name in sorted(textual.difference(names, ignored)):
        raise unknown("column", name, names)
    return dict.fromkeys(names, Codes()) | {
        name: Codes(
            frozenset(gaps[name] - {"none"}),
            frozenset(values[name]),
            checked="none" not in gaps[name] and name not in ignored,
            is_text=name in textual,
            ignored=name in ignored,
            ranges=ranges[name],
        )
        for name in {*gaps, *values, *textual, *ignored, *ranges}.intersection(names)
    }


def na_is_a_code(name: str, categories: Collection[str], gap_elsewhere: bool) -> bool:
    """Tell whether NA stands among a column's other categories for Namibia or North America."""
    if not categories or not all(
        category.isalpha() and category.isupper() for category in categories
    ):
        return False
    lengths = {len(category) for category in categories}
    if _PLACE_NAME.search(name):
        return lengths != {3} and min(lengths) <= 4
    return lengths == {2} and len(categories) > 1 and not gap_elsewhere


def _by_column(given: Any, names: Collection[str]) -> dict[str, set[str]]:
    if isinstance(given, Mapping):
        pairs = [(str(name), code) for name, codes in given.items() for code in _texts(codes)]
    else:
        pairs = [_split_pair(text, names) for text in _texts(given)]
    codes: dict[str, set[str]] = defaultdict(set)
    known = set(names)
    for name, code in pairs:
        if name and name not in known:
            raise unknown("column", name, names)
        for column in [name] if name else names:
            codes[column].add(code.strip())
    return codes


def _split_pair(text: str, names: Collection[str]) -> tuple[str, str]:
    name = max((name for name in names if text.startswith(f"{name}=")), key=len, default=None)
    if name is None:
        name, _, code = text.rpartition("=")
        return name, code
    return name, text[len(name) + 1 :]


def _texts(codes: Any) -> list[str]:
    if codes is None:
        return []
    return (
        [str(codes)] if isinstance(codes, str) or not np.iterable(codes) else list(map(str, codes))
    )


@lru_cache(16)
def _as_arrow(gaps: frozenset[str]) -> Texts:
    return pa.array(gaps, pa.large_string())


def without_gaps(texts: Texts, gaps: frozenset[str]) -> tuple[Texts, set[str]]:
    """Make the gaps null, and return the marks among them."""
    is_ascii = np.max(raw_bytes(texts), initial=0) < 128  # Such text is quicker to trim.
    trimmed = (pc.ascii_trim_whitespace if is_ascii else pc.utf8_trim_whitespace)(texts)
    found = pc.is_in(trimmed, _as_arrow(gaps))
    cells = pc.if_else(found, None, texts) if found.true_count else texts
    return cells, set(trimmed.filter(found).unique().to_pylist()) - {""}
