"""Cells that stay as written: censored, as <0.5; flagged, as 8.5 u; and unreadable, as (X)."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fillin.core.arrays import Bools, Floats, Ints
from fillin.data.notation import BELOW_LIMIT, FLAG, NOT_DETECTED, unqualified
from fillin.files.texts import Texts
from fillin.files.values.gaps import Codes
from fillin.files.values.numbers import cast_plainly

_MAY_BE = rf"^[<>≤≥]|\+$|{FLAG}$|{BELOW_LIMIT}|{NOT_DETECTED}"
_EITHER_MARK = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_MOST_PREDICTORS, _MOST_CATEGORIES = 100, 30


@dataclass(frozen=True)
class Qualified:
    """The cells of a column that hold more than a value, or something else.

    Attributes:
        texts: (rows,), those cells as they are written, and null elsewhere.
        sides: (rows,), -1 where the value is below a limit, 1 where it is above, and else 0.
        filled: whether the estimates are to take the place of the censored cells.
    """

    texts: Texts
    sides: Ints
    filled: bool = False

    @classmethod
    def beside(cls, texts: Texts, others: "Qualified | None" = None) -> "Qualified | None":
        """Add cells that could not be read to the `others`, if there are any."""
        if others:
            return replace(others, texts=pc.coalesce(others.texts, texts))
        return cls(texts, np.zeros(len(texts), np.int8)) if texts.null_count < len(texts) else None

    @property
    def staying(self) -> Texts:
        """The `texts` that no estimate replaces."""
        return pc.if_else((self.sides != 0) & self.filled, None, self.texts)

    def among(self, kept: Bools) -> "Qualified":
        """Make ordinary cells of the other rows."""
        return replace(self, texts=pc.if_else(kept, self.texts, None), sides=self.sides * kept)

    def unread(self, values: Any) -> dict[int, str]:
        """Return, by row, the cells that gave no value."""
        rows = np.flatnonzero(pc.and_(self.texts.is_valid(), values.is_null()))
        return dict(zip(rows.tolist(), self.texts.take(rows).to_pylist(), strict=True))

    def estimated(
        self, measured: Any, limits: Any, decimals: int | None, others: Sequence[Any] = ()
    ) -> Any:
        """Give each censored cell its likeliest value, from its column and from any `others`.

        `limits` is the column as it was parsed. It is null where a cell, such as <LOD, names none.
        """
        from fillin.numerics.censored import medians_beyond

        rows, sides = np.flatnonzero(self.sides), self.sides.astype(float)
        values = _floats(measured).copy()
        least = float(np.min(values, initial=np.inf, where=values > 0))
        limit = np.nan_to_num(_floats(limits)[rows], nan=least if least < np.inf else 0)
        values[rows] = limit
        guesses = medians_beyond(values, sides, _predictors(others, len(values)))
        if pa.types.is_integer(measured.type):
            decimals = 0
        if decimals is not None and decimals <= 12:
            # Rounded as the column is, and never onto the limit.
            scale, side = 10.0**decimals, sides[rows]
            nearest = np.floor(side * limit * scale + 1e-6) + 1
            guesses = side * np.maximum(np.rint(side * guesses * scale), nearest) / scale + 0.0
        return pc.replace_with_mask(measured, sides != 0, pa.array(guesses).cast(measured.type))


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
    qualified = Qualified(coded.dictionary_decode(), sides[at])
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


def _floats(values: Any) -> Floats:
    return values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _predictors(columns: Sequence[Any], n_rows: int) -> Floats:
    """(n, k): the normal scores of numbers and dates, and indicators of categories. A gap is 0."""
    from scipy.special import ndtri

    features = [np.zeros((n_rows, 0))]
    for column in columns[:_MOST_PREDICTORS]:
        series = column.to_pandas()
        if not pa.types.is_large_string(column.type):
            features.append(ndtri(series.rank() / (series.count() + 1)).fillna(0).to_numpy())
        elif (codes := series.factorize()[0]).max() < min(_MOST_CATEGORIES, n_rows / 5):
            features.append(codes[:, None] == np.arange(codes.max() + 1))
    return np.column_stack(features)
