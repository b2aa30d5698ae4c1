"""The user's own codes for gaps, column by column, and the cells that are gaps."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fillin.core.arrays import Bools
from fillin.core.errors import unknown
from fillin.data.notation import as_number
from fillin.files.grid import Texts

# Among the codes for gaps, these stand for every cell that is not of its column's kind, and for
# every number at which the run would stop.
UNREADABLE, FOUND_CODES = "unreadable", "codes"
_PLACE_NAME = re.compile(r"(?i)countr|nation|continent|region|market|iso|land\b|pays|pa[ií]s")


@dataclass(frozen=True)
class Codes:
    """What the user said about one column's gaps.

    Attributes:
        gaps: texts that are gaps. One that is a number matches it in any spelling.
        values: texts that are never gaps.
        checked: whether to stop at a number that looks like a code for a gap.
    """

    gaps: frozenset[str] = frozenset()
    values: frozenset[str] = frozenset()
    checked: bool = True

    @property
    def numbers(self) -> list[float]:
        """The codes that are numbers."""
        return [number for number in map(as_number, self.gaps) if number is not None]

    def among(self, marks: Iterable[str]) -> frozenset[str]:
        """Return the texts that are gaps where `marks` usually are."""
        return (frozenset(marks) - self.values) | (self.gaps - {FOUND_CODES}) | {""}


def codes_by_column(missing: Any, not_missing: Any, names: Collection[str]) -> dict[str, Codes]:
    """Sort out the user's codes: one, a list, `COLUMN=CODE` texts, or a mapping by column."""
    gaps, values = _by_column(missing, names), _by_column(not_missing, names)
    return dict.fromkeys(names, Codes()) | {
        name: Codes(
            frozenset(gaps[name] - {"none"}), frozenset(values[name]), "none" not in gaps[name]
        )
        for name in {*gaps, *values}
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


def without_gaps(texts: Texts, gaps: frozenset[str]) -> tuple[Texts, set[str]]:
    """Make the gaps null, and return the marks among them."""
    offsets = np.frombuffer(texts.buffers()[1], np.int64)[texts.offset :][: len(texts) + 1]
    lengths = offsets[1:] - offsets[:-1]
    present = lengths > 0
    doubtful = present.copy()
    if present.any():
        # Looking at lengths and outer characters alone spares most cells the search.
        content = np.frombuffer(texts.buffers()[2], np.uint8)
        last = content.take(offsets[1:] - 1, mode="clip")
        first, table = content.take(offsets[:-1], mode="clip"), _beginnings(gaps)
        keys = np.minimum(lengths, len(table) - 1, out=lengths) << 8 | first
        doubtful &= table.take(keys) | (last <= ord(" ")) | (last > ord("~"))
    marks = set()
    if len(rows := np.flatnonzero(doubtful)):
        trimmed = pc.utf8_trim_whitespace(texts.take(rows))
        found = np.asarray(pc.is_in(trimmed, pa.array(gaps, pa.large_string())))
        present[rows[found]] = False
        marks = set(trimmed.filter(found).unique().to_pylist()) - {""}
    validity = pa.py_buffer(np.packbits(present, bitorder="little"))
    cells = pa.LargeStringArray.from_buffers(
        len(texts), pa.py_buffer(offsets), texts.buffers()[2] or pa.py_buffer(b""), validity
    )
    return cells, marks


@lru_cache(16)
def _beginnings(gaps: frozenset[str]) -> Bools:
    """Tell, by length and first byte, which cells may be one of the gaps or begin with a blank."""
    texts = [text.encode(errors="replace") for text in gaps if text]
    table = np.ones((max(map(len, texts), default=0) + 2, 256), bool)
    table[:, ord("!") : ord("~") + 1] = False
    table[list(map(len, texts)), [text[0] for text in texts]] = True
    return table
