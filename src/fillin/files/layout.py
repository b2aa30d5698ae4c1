"""Find the table among a file's rows: below any titles, above any footer, between the padding."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow.compute as pc

from fillin.arrays import Ints
from fillin.errors import FillinError
from fillin.files import limits
from fillin.files.grid import Grid
from fillin.files.header import Head, shape_of
from fillin.files.settings import ReadSettings
from fillin.wording import counted

_MOST_FOOTER_ROWS = 40
_TOTAL = re.compile(r"(?i)(grand )?totals?:?|sum:?|average:?")
_REMARK = re.compile(r"(?i)(sources?|notes?) ?(:|$)|[#*©`(]|.*: |.*\w \w+ \w+ \w.*\.$")


@dataclass(frozen=True)
class Layout:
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


def find_layout(grid: Grid, settings: ReadSettings, more: bool = False) -> Layout:
    """Tell titles, header, data and footer apart. With `more`, the file goes on after the grid."""
    top = settings.skip_rows or 0
    if not grid.filled[top:].any():
        raise FillinError("The file holds no table: it is empty.")
    if grid.widths.max() > limits.MOST_COLUMNS:
        raise FillinError(
            f"A row has {grid.widths.max():,} cells, and the limit is {limits.MOST_COLUMNS:,}. "
            "Check --separator, or save one record a row."
        )
    head = Head(grid, top)
    first = head.start() if settings.skip_rows is None else min(head.cells)
    has_header = head.is_header(first) if settings.header is None else settings.header
    header, body = None, first
    if has_header:
        header, body = head.best_header(first) if settings.skip_rows is None else (first, first + 1)
    names = head.names(header)
    notes = []
    if above := int(np.count_nonzero(grid.filled[top : first if header is None else header])):
        notes.append(f"Skipped {counted(above, 'row')} above the table (--skip-rows overrides).")
    if header is not None and body > header + 1:
        notes.append(f"Skipped {grid.place(header + 1)} as part of the header (see --skip-rows).")
    if header is None and settings.header is None:
        notes.append("No header found: the columns are column1, column2, ... (--header overrides).")
    typed = [position for position in head.typed if position < len(names)]
    rows, remarks = find_rows(grid, body, names, typed, settings, more)
    return Layout(names, header, rows, notes + remarks, typed)


def find_rows(
    grid: Grid,
    first: int,
    names: list[str],
    typed: Sequence[int],
    settings: ReadSettings,
    more: bool,
) -> tuple[Ints, list[str]]:
    """Pick the rows of data from `first` on. `typed` are the columns of numbers or dates."""
    notes = []
    end, width = len(grid.widths), len(names)
    if not more and settings.skip_footer is not None:
        end = max(first, end - settings.skip_footer)
    elif not more:
        end = _footer_start(grid, first, width, typed)
        if below := int(np.count_nonzero(grid.filled[end:])):
            notes.append(
                f"Skipped {counted(below, 'row')} below the table (--skip-footer overrides)."
            )
    rows = np.arange(first, end)
    rows = rows[(grid.widths[rows] > 0) | (width == 1)]
    odd = rows[(grid.widths[rows] != width) & (grid.filled[rows] > 0)]
    if len(comments := odd[np.asarray(pc.starts_with(grid.column(0, odd), "#"))]):
        notes.append(f"Skipped {counted(len(comments), 'comment line')}.")
        rows = np.setdiff1d(rows, comments)
    if typed and len(repeats := _repeats_of(names, grid, rows)):
        notes.append(f"Skipped {counted(len(repeats), 'repeat')} of the header.")
        rows = np.setdiff1d(rows, repeats)
    kept = _without_padding(grid, rows, width, at_end=not more and settings.skip_footer is None)
    if padding := int((grid.widths[rows] > 0).sum() - (grid.widths[kept] > 0).sum()):
        notes.append(f"Skipped {counted(padding, 'empty row')}.")
    _check_long_rows(grid, kept, width)
    return kept, notes


def _footer_start(grid: Grid, first: int, width: int, typed: Sequence[int]) -> int:
    """Walk up from the end, over remarks and totals, to the last row of data."""
    end = len(grid.widths)
    rows = first + np.flatnonzero(grid.filled[first:])
    recent = rows[-_MOST_FOOTER_ROWS:].tolist()
    labels = Counter(grid.column(0, rows[-200:]).to_pylist())
    for above, row in reversed(list(pairwise(recent))):
        cells = grid.row(row)
        lead = next(cell for cell in cells if cell)
        values = {shape_of(cells[at]) for at in typed if at < len(cells)}
        wordy = values <= {"text", "gap"} and shape_of(lead) == "text"
        thin = wordy and grid.filled[row] <= min(2, width - 1)
        misshapen = wordy and len(cells) != width
        signs = (
            typed and _TOTAL.fullmatch(lead) and labels[lead] <= 1,
            _REMARK.match(lead) and (thin or misshapen or (wordy and width == 1 and typed)),
            thin and (row > above + 1 or (len(cells) == 1 < width and typed and " " in lead)),
            "text" in values and (thin or misshapen),
        )
        if any(signs):
            end = above + 1
        elif not thin:  # A thin row is part of the footer if a clearer one stands above it.
            break
    return end


def _repeats_of(names: list[str], grid: Grid, rows: Ints) -> Ints:
    """Find the header again further down, as in files that were joined end to end."""
    if not any(names):
        return rows[:0]
    for position, name in enumerate(names):
        if name and len(rows):
            rows = rows[np.asarray(pc.equal(grid.column(position, rows), name))]
    return rows


def _without_padding(grid: Grid, rows: Ints, width: int, at_end: bool) -> Ints:
    """Drop the empty rows that are spacing, and keep those that are records with no value."""
    empty = grid.filled[rows] == 0
    if not empty.any():
        return rows
    if empty.all():
        return rows[:0] if at_end else rows
    if width > 1 and _has_keys(grid, rows[~empty]):
        return rows[~empty]
    last = np.flatnonzero(~empty)[-1] + 1
    if width == 1:
        return rows[: np.flatnonzero(grid.widths[rows])[-1] + 1] if at_end else rows
    # Empty rows at the end are records only where gaps are so common that chance explains them.
    used = grid.filled[rows].max()
    share_of_gaps = 1 - grid.filled[rows[:last]].mean() / used
    chance = max(empty[:last].mean(), share_of_gaps**used) ** (len(rows) - last)
    return rows[:last] if at_end and chance < 0.002 else rows


def _has_keys(grid: Grid, rows: Ints) -> bool:
    """Tell whether the first column names each record, so that a row without it is none."""
    keys = grid.column(0, rows[:1000]).to_pylist()
    if "" in keys or len(set(keys)) < len(keys) or len(keys) < 3:
        return False
    if all(key.isdecimal() and len(key) < 30 for key in keys):
        return all(int(earlier) < int(later) for earlier, later in pairwise(keys))
    return all(shape_of(key) != "number" for key in keys)


def _check_long_rows(grid: Grid, rows: Ints, width: int) -> None:
    for row in rows[grid.widths[rows] > width]:
        if any(cells := grid.row(row)[width:]):
            raise FillinError(
                f"The table has {counted(width, 'column')}, but {grid.place(row)} has "
                f"{width + len(cells)} cells. Put quotes round any cell that holds the separator, "
                "or see --separator, --skip-rows and --skip-footer."
            )
