"""Find the longest stretch of rows that agree, and say how well any other row agrees with them."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import compress
from typing import Literal, Protocol

import numpy as np

from fillin.core.arrays import Ints
from fillin.data.notation import MARKS, SIGNS, is_number, unqualified
from fillin.files.texts import Texts

Shape = Literal["gap", "number", "date", "text"]
VALUES: tuple[Shape, ...] = ("number", "date")

SAMPLE_ROWS, _SAMPLE_COLUMNS = 60, 200
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"(?i)\d+([-/:]|\. ?)\d[-/:\d TZ.+APM]*|\d+[- ]{_MONTH}[- ]\d+|{_MONTH} \d+, \d+"
)


class CellGrid(Protocol):
    """Rows of cells, from text or from a sheet.

    Attributes:
        widths: (rows,), the cells in each row; 0 for a blank line.
        filled: (rows,), those of them that are not empty.
    """

    widths: Ints
    filled: Ints

    def row(self, row: int) -> list[str]:
        """Return one row's cells."""

    def column(self, position: int, rows: Ints) -> Texts:
        """Return a column's cells in ascending rows; empty where a row is too short."""

    def place(self, row: int) -> str:
        """Say where a row is, as the user would look for it: "line 7"."""


@lru_cache(4096)
def shape_of(text: str) -> Shape:
    """Say roughly what one cell looks like."""
    if text.removeprefix("-").replace(".", "", 1).isdigit() and text.isascii():
        return "number"
    text = unqualified(text.strip())[0]
    if text in MARKS:
        return "gap"
    if is_number(text.strip(SIGNS)):
        return "number"
    return "date" if _DATE.fullmatch(text) else "text"


def longest_stretch(widths: Ints, cells_of: Callable[[int], Sequence[str]]) -> tuple[float, slice]:
    """Return the weight and the place of the run of equally wide rows that is most like a table.

    Prose can agree in its number of cells too, so separators count, and values far more.
    """
    starts = np.flatnonzero(np.diff(widths, prepend=-1))
    lengths = np.diff(starts, append=len(widths))

    def weighed(run: int) -> tuple[float, slice]:
        start, length = starts[run], lengths[run]
        cells = [cell for cell in cells_of(start + length // 2) if cell][:_SAMPLE_COLUMNS]
        values = sum(shape_of(cell) in VALUES for cell in cells)
        weight = min(widths[start], _SAMPLE_COLUMNS) - 0.99 + 4 * values
        return (length - 0.9) * weight, slice(start, start + length)  # One row agrees with none.

    longest = np.argsort((1 - lengths) * widths[starts], kind="stable")[:10]
    return max(map(weighed, longest), key=lambda pair: pair[0])


class Pattern:
    """What a table's records have in common.

    Attributes:
        sample: rows from all over the longest stretch.
        width: their number of cells.
        used: the columns in which they hold anything.
        kinds: the columns of numbers or dates, among the first.
        marks: what records have in those columns in place of a value, such as NA or (X).
        is_spaced: whether empty rows are so common that they set nothing apart.
    """

    def __init__(self, grid: CellGrid, rows: Ints) -> None:
        rows = rows[longest_stretch(grid.widths[rows], lambda at: grid.row(rows[at]))[1]]
        rows = rows[len(rows) > 1 :]  # The header is as wide as the records.
        self.width = int(grid.widths[rows[0]])
        self.is_spaced = np.count_nonzero(np.diff(rows) > 1) > 1 + len(rows) / 4
        count = max(12, min(SAMPLE_ROWS, 10 * SAMPLE_ROWS // self.width))
        self.sample = [grid.row(row) for row in rows[:: 1 + len(rows) // count]]
        self.used = [at for at, cells in enumerate(zip(*self.sample, strict=True)) if any(cells)]
        shapes = [[shape_of(row[at]) for at in self.used[:_SAMPLE_COLUMNS]] for row in self.sample]
        has_value = [not set(VALUES).isdisjoint(row) for row in shapes]
        # A header may go on for two more rows, above very few records.
        first = np.argmax(has_value[:3])
        self.kinds: dict[int, Shape] = {}
        for position, column in zip(self.used, zip(*shapes[first:], strict=True), strict=False):
            kind = max(VALUES, key=column.count)
            if 2 * column.count(kind) >= max(1, len(column) - column.count("gap")):
                self.kinds[position] = kind
        records = list(compress(self.sample, has_value))
        seen = Counter(
            cells[at] for cells in records for at in self.kinds if not cells[at][-1:].isdigit()
        )
        self.marks = {text for text in seen if shape_of(text) == "gap"}
        self.marks |= {text for text in seen if seen[text] > 1 and shape_of(text) == "text"}
        self._usual_cells = np.median([filled(cells) for cells in records or self.sample])

    def values(self, cells: Sequence[str]) -> int:
        """Count a row's numbers and dates that stand in a column of their kind."""
        return sum(
            shape_of(cells[at]) == kind for at, kind in self.kinds.items() if at < len(cells)
        )

    def words(self, cells: Sequence[str]) -> list[str]:
        """Return what else it has in those columns, apart from gaps."""
        return [
            cells[at]
            for at, kind in self.kinds.items()
            if at < len(cells) and shape_of(cells[at]) not in (kind, "gap")
            if cells[at] not in self.marks
        ]

    def is_full(self, cells: Sequence[str]) -> bool:
        """Tell whether a row holds more than half as much as a usual record."""
        return bool(2 * filled(cells) > self._usual_cells)

    def is_record(self, cells: Sequence[str]) -> bool:
        """Tell whether a row is a record beyond doubt. Those with many gaps are not."""
        values, words = self.values(cells), len(self.words(cells))
        if len(cells) != self.width:
            return not words and 2 * values > max(2, len(self.kinds))
        return values > words + 1 or (self.is_full(cells) and (values > words or not self.kinds))

    def is_apart(self, grid: CellGrid, row: int) -> bool:
        """Tell whether an empty row sets a row apart from the one above."""
        return row > 0 and not grid.filled[row - 1] and not self.is_spaced


def filled(cells: Sequence[str]) -> int:
    """Count the cells that are not empty."""
    return len(cells) - cells.count("")
