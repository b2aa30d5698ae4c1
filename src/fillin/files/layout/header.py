"""Tell titles, the header and data apart in a file's first rows."""

import re
from collections import Counter
from functools import lru_cache
from itertools import pairwise, takewhile
from typing import Literal

import numpy as np

from fillin.data.notation import MARKS, SIGNS, SURE_MARKS, as_number, is_number, unqualified
from fillin.files.grid import CellGrid

Shape = Literal["gap", "number", "date", "text"]

# Rows of titles or of footnotes.
MOST_OUTER_ROWS = 40
_SAMPLE_ROWS, _SAMPLE_COLUMNS = 120, 1000
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"(?i)\d+([-/:]|\. ?)\d[-/:\d TZ.+APM]*|\d+[- ]{_MONTH}[- ]\d+|{_MONTH} \d+, \d+"
)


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


class Head:
    """The first rows that hold anything, and what their columns look like."""

    def __init__(self, grid: CellGrid, top: int) -> None:
        self.grid = grid
        rows = top + np.flatnonzero(grid.filled[top:] > 0)[:_SAMPLE_ROWS]
        rows = rows[: max(12, 20_000 // int(grid.widths[rows].max()))]
        self.cells = {int(row): grid.row(row) for row in rows}
        # The later rows are data, whatever stands above them; the very last may be a footer.
        later = list(self.cells.values())[min(len(rows) // 2, MOST_OUTER_ROWS) :]
        # Where there are few records, further rows of the header reach into them.
        firsts = (map(shape_of, row[:100]) for row in later[:5])
        values = [sum(shape in ("number", "date") for shape in row) for row in firsts]
        if (
            len(later) < 6
            and not values[0]
            and values[-1] > 1
            and len(later[0]) > 4
            and all(later[0])
        ):
            later = later[np.flatnonzero(values)[0] :]
        self.width = _usual_width(later, list(self.cells.values()))
        self.columns = [
            [row[position] for row in later if position < len(row) and row[position]]
            for position in range(self.width)
        ]
        self.used = sum(map(bool, self.columns))
        self.typed: dict[int, Shape] = {}
        for position, texts in enumerate(self.columns[:_SAMPLE_COLUMNS]):
            shapes = Counter(shape for shape in map(shape_of, texts) if shape != "gap")
            for shape, count in shapes.most_common(1):
                if shape != "text" and count > 0.6 * shapes.total():
                    self.typed[position] = shape

    def start(self) -> int:
        """Return the first row of the table, be it header or data."""
        rows = list(self.cells)[:MOST_OUTER_ROWS]
        # Empty rows end a title, unless they are as common as in a table that is mostly gaps.
        is_sparse = np.count_nonzero(self.grid.filled[rows[0] : rows[-1]] == 0) > 5 + len(rows) / 4
        for above, row in pairwise([] if is_sparse else rows):
            if self.grid.filled[above] > 2 and self._is_full(above):
                break
            # In a narrow table, "Exported,2024-01-31" looks like data until a blank row ends it.
            is_new = self.cells[row] != self.cells[rows[0]]
            fits = self._is_words(row) if self.typed else len(self.cells[above]) != self.width
            if row > above + 1 and is_new and self._is_full(row) and fits:
                return row
        if (header := self._header_below_facts(rows)) is not None:
            return header
        full = next((row for row in rows if self._is_full(row)), None)
        if full is not None and self.is_header(full):
            return full
        first = next((row for row in rows if row == full or self._is_data(row)), rows[0])
        sparse_header = first - 1 in self.cells and self.grid.filled[first - 1] > 1
        return first - 1 if sparse_header and self._is_words(first - 1) else first

    def is_header(self, row: int) -> bool:
        """Tell whether a row names the columns."""
        cells = self._aligned(row)
        if self._words_among_values(row):
            return True
        if self.typed:
            return self._is_numeric_header(row)
        if len(self.cells) == 1:
            return True
        repeated = sum(cell in texts for cell, texts in zip(cells, self.columns, strict=False))
        return 2 * repeated <= len(cells) - 1

    def is_commented_header(self, row: int) -> bool:
        """Tell whether a row is "# year month value", above columns that are parted by spaces."""
        if row < 0 or not self.typed:
            return False
        mark, *names = self.grid.row(row) or [""]
        fits = mark in ("#", "%", "//") and len(set(names)) == len(names) == self.width
        return fits and all(shape_of(name) == "text" for name in names)

    def best_header(self, first: int) -> tuple[int, int]:
        """Return the row of names and the first of data, past a row of units or of groups."""
        end = first + 1
        while end + 1 in self.cells and self._continues_header(end):
            end += 1
        return max(range(first, end), key=lambda row: len(set(self.cells[row]) - {""})), end

    def names(self, header: int | None) -> list[str]:
        """Return one name a column."""
        if header is None:
            return [""] * self.width
        if self.is_commented_header(header):
            return self.grid.row(header)[1:]
        names = [name.strip() for name in self._aligned(header)]
        own = len(self.cells[header])
        widths = [len(cells) for row, cells in self.cells.items() if row > header]
        if len(names) > own and (own, self.width) in pairwise(widths):
            # R gives every row a name. Here some rows are too long, and are refused later.
            return names[1:]
        return names + [""] * (self.width - len(names))

    def _header_below_facts(self, rows: list[int]) -> int | None:
        """Find the header of a narrow table right below lines such as "Height,94"."""
        above = list(takewhile(lambda row: not self._is_data(row), rows))
        if self.width > 3 or not 1 < len(above) < len(rows):
            return None
        facts = any(0 < self._words_among_values(row) < len(self._shapes(row)) for row in above)
        all_words = self._words_among_values(above[-1]) == len(self.typed) > 1
        in_brackets = any(cell.startswith(("(", "[")) for cell in self.cells[above[-1]])
        return above[-1] if facts and all_words and not in_brackets else None

    def _aligned(self, row: int) -> list[str]:
        """R leaves out the header's cell above its row names."""
        cells = self.cells[row]
        keys = self.columns[0]
        row_names = 1 < len(cells) == self.width - 1 and self.columns[-1] and cells[-1]
        return ["", *cells] if row_names and len(set(keys)) == len(keys) else cells

    def _is_full(self, row: int) -> bool:
        cells, filled = self.cells[row], self.grid.filled[row]
        if cells[0].startswith("```"):
            return False
        if len(cells) != self.width and self._is_remark_cut_up(row):
            return False
        unnamed_first = filled == self.used - 1 and not self._aligned(row)[0]
        return bool(filled >= self.used or unnamed_first or filled > max(2, self.used / 2))

    def _is_remark_cut_up(self, row: int) -> bool:
        """A title with separators in it is not as wide as the header that follows."""
        following = [other for other in self.cells if other > row][:3]
        return any(len(self.cells[r]) == self.width and self._is_words(r) for r in following)

    def _shapes(self, row: int) -> list[tuple[Shape, Shape]]:
        """Pair what each typed column holds with what this row has there."""
        cells = self._aligned(row)
        pairs = [
            (usual, shape_of(cells[at])) for at, usual in self.typed.items() if at < len(cells)
        ]
        return [(usual, found) for usual, found in pairs if found != "gap"]

    def _words_among_values(self, row: int) -> int:
        return sum(usual != found for usual, found in self._shapes(row))

    def _is_words(self, row: int) -> bool:
        return 2 * self._words_among_values(row) > len(self._shapes(row))

    def _is_data(self, row: int) -> bool:
        fits = len(self.cells[row]) == self.width and not self._words_among_values(row)
        return fits and bool(self._shapes(row))

    def _continues_header(self, row: int) -> bool:
        if row not in self.cells or self._words_among_values(row) < len(self._shapes(row)):
            return False
        cells = self.cells[row]
        words = {cells[at] for at in self.typed if at < len(cells)} - SURE_MARKS - {""}
        below = {cell for other, texts in self.cells.items() if other > row for cell in texts}
        in_brackets = any(word[0] in "([" for word in words)
        only_units = words == set(cells) - {""} and all(len(word) <= 4 for word in words)
        return bool(words) and (len(words) > 1 or in_brackets or only_units) and not below & words

    def _is_numeric_header(self, row: int) -> bool:
        """Recognise years, item numbers and the like, which do not belong among the values."""
        cells = self._aligned(row)
        below = [texts for other, texts in self.cells.items() if other > row]
        numbers = {at: as_number(cells[at]) for at in self.typed if at < len(cells)}
        names = {at: number for at, number in numbers.items() if number is not None}
        if len(names) < 2 or len(set(names.values())) < len(names):
            return False
        steps = set(np.diff(list(names.values())))
        if steps == {1} and len(names) > (2 if min(names.values()) > 1000 else 3):
            return True
        foreign = 0
        for at, name in names.items():
            column = (as_number(texts[at]) for texts in below if at < len(texts))
            values = [value for value in column if value is not None]
            low, high = min(values, default=name), max(values, default=name)
            far = len(values) > 2 and not 2 * low - high - 1 <= name <= 2 * high - low + 1
            whole = min(steps) > 0 and cells[at].isdigit() and any(value % 1 for value in values)
            foreign += far or whole
        return foreign > 0.8 * len(names)


def _usual_width(records: list[list[str]], rows: list[list[str]]) -> int:
    """Return the number of columns, without any remarks that follow a record's last value."""
    widths = Counter(map(len, records))
    width = max(widths, key=lambda width: (widths[width] * width, widths[width]))
    shapes = [list(map(shape_of, row)) for row in records if len(row) == width <= _SAMPLE_COLUMNS]
    if not shapes or not all("number" in row and row[-1] == "text" for row in shapes):
        return width
    bare = max(max(at for at, shape in enumerate(row, 1) if shape != "text") for row in shapes)
    has_names = any(len(row) == bare and set(map(shape_of, row)) == {"text"} for row in rows)
    return bare if has_names else width
