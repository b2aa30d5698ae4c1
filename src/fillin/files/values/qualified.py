"""Cells that stay as written: ranges, as <0.5; flagged, as 8.5 u; and unreadable, as (X)."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fillin.core.arrays import Bools, Floats
from fillin.data.notation import BELOW_LIMIT, FLAG, NOT_DETECTED, unqualified
from fillin.files.texts import Texts
from fillin.files.values.gaps import Codes
from fillin.files.values.numbers import cast_plainly

_MAY_BE = rf"^[<>≤≥]|\+$|{FLAG}$|{BELOW_LIMIT}|{NOT_DETECTED}"
_EITHER_MARK = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
# By a value's side of its limit, 0, 1 or -1, how far from that it may lie.
_REACH = np.array([[np.nan, 0, -np.inf], [np.nan, np.inf, 0]])


@dataclass(frozen=True)
class Qualified:
    """The cells of a column that hold more than a value, or something else.

    Attributes:
        texts: (rows,), those cells as they are written, and null elsewhere.
        limits: (2, rows), the ends of each range, and NaN elsewhere. Until the column is parsed,
            they count from the cell's own number.
        filled: whether fills are to take the place of the ranges.
    """

    texts: Texts
    limits: Floats
    filled: bool = False

    @classmethod
    def beside(cls, texts: Texts, others: "Qualified | None" = None) -> "Qualified | None":
        """Add cells that could not be read to the `others`, if there are any."""
        if others:
            return replace(others, texts=pc.coalesce(others.texts, texts))
        is_any = texts.null_count < len(texts)
        return cls(texts, np.full((2, len(texts)), np.nan)) if is_any else None

    @property
    def ranged(self) -> Bools:
        """(rows,), the cells that are ranges."""
        return ~np.isnan(self.limits[0])

    @property
    def staying(self) -> Texts:
        """The `texts` that no fill replaces."""
        return pc.if_else(self.ranged & self.filled, None, self.texts)

    def among(self, kept: Bools) -> "Qualified":
        """Make ordinary cells of the other rows."""
        texts, limits = pc.if_else(kept, self.texts, None), np.where(kept, self.limits, np.nan)
        return replace(self, texts=texts, limits=limits)

    def unread(self, values: Any) -> dict[int, str]:
        """Return, by row, the cells that gave no value."""
        rows = np.flatnonzero(pc.and_(self.texts.is_valid(), values.is_null()))
        return dict(zip(rows.tolist(), self.texts.take(rows).to_pylist(), strict=True))


def split_qualifiers(cells: Texts, gaps: frozenset[str], codes: Codes) -> Any:
    """Return the bare cells, what was taken from them (or None) and any flagged marks of gaps."""
    found = pc.match_substring_regex(cells, _MAY_BE).fill_null(False)
    coded = pc.if_else(found, cells, None).dictionary_encode()
    written = coded.dictionary.to_pylist()
    is_everywhere = coded.null_count == cells.null_count
    endings = {re.sub(r"^[-\d.,]+ ", "", text) for text in written}
    if is_everywhere and len(endings) == 1 < len(written):
        return cells, None, set()  # A letter after every number is a unit.
    # ND may also stand for "no data".
    has_limits = any(text.startswith("<") for text in written)
    parts = [
        (None, -1)
        if re.match(BELOW_LIMIT, text)
        or (re.match(NOT_DETECTED, text) and (has_limits or text in codes.values))
        else unqualified(text)
        for text in written
    ]
    if any(side and _EITHER_MARK.fullmatch(bare or "") for bare, side in parts):
        parts = _in_scale(parts, cells.filter(pc.invert(found)).drop_null())
    marks = {text for text, (bare, _) in zip(written, parts, strict=True) if bare in gaps}
    bare = pa.array([None if text in gaps else text for text, _ in parts], pa.large_string())
    cells = pc.if_else(found, bare.take(coded.indices), cells)
    kept = [text not in (*marks, bare) for text, (bare, _) in zip(written, parts, strict=True)]
    if not any(kept):
        return cells, None, marks
    at, sides = np.asarray(coded.indices.fill_null(0)), np.array([side for _, side in parts])
    qualified = Qualified(coded.dictionary_decode(), _REACH[:, sides[at]])
    return cells, qualified.among(np.array(kept)[at] & np.asarray(found)), marks


def _in_scale(parts: list[tuple[Any, int]], exact: Texts) -> list[tuple[Any, int]]:
    """Among bare whole numbers, read the limit in 250,000+ as whichever is nearer to them."""
    numbers = cast_plainly(exact)
    if numbers is None or not len(numbers) or not pa.types.is_integer(numbers.type):
        return parts
    ends = {-1: pc.min(numbers).as_py(), 1: pc.max(numbers).as_py()}

    def limit(bare: Any, side: int) -> Any:
        if not (side and _EITHER_MARK.fullmatch(bare or "")):
            return bare
        whole = re.sub("[.,]", "", bare)
        return whole if ends[side] > int(whole) / 1000**0.5 else bare

    return [(limit(bare, side), side) for bare, side in parts]
