"""Find the table among a file's rows: first its body, and then the header above that."""

import re
from dataclasses import dataclass
from itertools import dropwhile

import numpy as np

from fillin.core.arrays import Ints
from fillin.core.errors import FillinError
from fillin.core.messages import Argument
from fillin.data.notation import COMMENT
from fillin.files.layout import header as headers
from fillin.files.layout.body import Body
from fillin.files.layout.pattern import CellGrid, Pattern
from fillin.files.limits import check_cells
from fillin.files.settings import ReadSettings, assumed


@dataclass(frozen=True)
class TableBounds:
    """Where the table is.

    Attributes:
        names: each column's name, or "" where the header gives none.
        header: the row of the names, if there is one.
        rows: the rows of data.
        notes: what was skipped or assumed.
        pattern: what the records have in common.
    """

    names: list[str]
    header: int | None
    rows: Ints
    notes: list[str]
    pattern: Pattern


def find_layout(grid: CellGrid, settings: ReadSettings, more: bool = False) -> TableBounds:
    """Tell titles, header, data and footer apart. With `more`, the file goes on after the grid."""
    top = settings.skip_rows or 0
    if not len(rows := top + np.flatnonzero(grid.filled[top:])):
        raise FillinError("The file holds no table: it is empty.")
    advice = "Check the separator, or save one record a row."
    check_cells(len(grid.widths), int(grid.widths.max()), advice, bytes_a_cell=0)
    # If all rows look like comments, the records begin with # too.
    comments = next(dropwhile(lambda at: _is_comment(grid, rows[at]), range(len(rows))), 0)
    pattern = Pattern(grid, rows[comments:])
    if settings.skip_rows is None:
        at = comments + headers.first_record(grid, rows[comments:], pattern)
        header, first = headers.find_header(grid, rows[: at + 1], pattern), rows[at]
        # Records with many gaps may stand above the first sure one.
        while header is None and at and _may_be_record(grid, rows[at - 1], first, pattern):
            first = rows[(at := at - 1)]
    else:
        first = rows[0]
        header = first if headers.is_header(grid.row(first), pattern) else None
    start = first if header is None else header
    if settings.header is not None:
        header = start if settings.header else None
    first = start + (header is not None)
    for row in (
        rows[rows >= first][:-1] if header is not None and settings.skip_rows is None else ()
    ):
        if not headers.continues_header(grid.row(row), pattern):
            break
        first = row + 1

    names = [""] * pattern.width if header is None else _names(grid, header, first, pattern)
    body, by_hand = Body(grid, names, pattern), Argument("skip_rows")
    notes = body.on_skipped(rows[rows < start], "row", by_hand, " above the table")
    under = rows[(start < rows) & (rows < first)]
    notes += body.on_skipped(under, "row", by_hand, " under the header")
    if header is None and settings.header is None:
        notes.append(
            assumed("No header found: the columns are column1, column2, ...", "header", True)
        )
    records, remarks = body.records(first, settings, more)
    return TableBounds(names, header, records, notes + remarks, pattern)


def _is_comment(grid: CellGrid, row: int) -> bool:
    return bool(re.match(COMMENT, grid.row(row)[0]))


def _may_be_record(grid: CellGrid, row: int, below: int, pattern: Pattern) -> bool:
    cells = grid.row(row)
    is_near = not (pattern.is_apart(grid, below) or _is_comment(grid, row))
    is_wide = len(cells) == pattern.width or (len(cells) < pattern.width and pattern.is_full(cells))
    return is_near and is_wide and pattern.values(cells) > len(pattern.words(cells))


def _names(grid: CellGrid, header: int, first: int, pattern: Pattern) -> list[str]:
    """Return one name a column."""
    cells = grid.row(header)
    if len(cells) < pattern.width and len(cells) in grid.widths[first:]:
        return cells  # The longer rows end in a remark, or are refused later.
    names = headers.names_in(cells, pattern) or headers.aligned(cells, pattern)
    return [name.strip() for name in names] + [""] * (pattern.width - len(names))
