"""Find the table among a file's rows: below any titles, above any footer, between the padding."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fillin.core.arrays import Ints
from fillin.core.errors import FillinError
from fillin.core.messages import Argument
from fillin.files.grid import CellGrid
from fillin.files.layout.body import find_rows
from fillin.files.layout.header import Head
from fillin.files.layout.preamble import past_preamble
from fillin.files.layout.skipped import on_skipped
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
        typed: the columns that look like numbers or dates.
    """

    names: list[str]
    header: int | None
    rows: Ints
    notes: list[str]
    typed: Sequence[int] = ()


def find_layout(grid: CellGrid, settings: ReadSettings, more: bool = False) -> TableBounds:
    """Tell titles, header, data and footer apart. With `more`, the file goes on after the grid."""
    top = settings.skip_rows or 0
    if not grid.filled[top:].any():
        raise FillinError("The file holds no table: it is empty.")
    advice = "Check the separator, or save one record a row."
    check_cells(len(grid.widths), int(grid.widths.max()), advice, bytes_a_cell=0)
    head = Head(grid, past_preamble(grid) if settings.skip_rows is None else top)
    first = head.start() if settings.skip_rows is None else min(head.cells)
    has_header = head.is_header(first) if settings.header is None else settings.header
    header, body = None, first
    if has_header:
        header, body = head.best_header(first) if settings.skip_rows is None else (first, first + 1)
    elif settings.header is None and head.is_commented_header(first - 1):
        header = first - 1
    names = head.names(header)
    filled, by_hand = np.flatnonzero(grid.filled[:body]), Argument("skip_rows")
    start = first if header is None else header
    above = filled[(top <= filled) & (filled < start)]
    notes = on_skipped(grid, above, names, "row", by_hand, " above the table")
    notes += on_skipped(grid, filled[filled > start], names, "row", by_hand, " under the header")
    if header is None and settings.header is None:
        notes.append(
            assumed("No header found: the columns are column1, column2, ...", "header", True)
        )
    typed = [position for position in head.typed if position < len(names)]
    rows, remarks = find_rows(grid, body, names, typed, settings, more)
    return TableBounds(names, header, rows, notes + remarks, typed)
