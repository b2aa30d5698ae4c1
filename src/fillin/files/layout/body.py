"""Pick the records among the rows below a header: not footers, headings, totals or padding."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pyarrow.compute as pc

from fillin.core.arrays import Bools, Ints
from fillin.core.errors import FillinError
from fillin.core.messages import Argument
from fillin.core.wording import counted
from fillin.files.grid import CellGrid
from fillin.files.layout.header import MOST_OUTER_ROWS, shape_of
from fillin.files.layout.skipped import on_skipped
from fillin.files.layout.totals import SUMMARY, find_totals
from fillin.files.settings import ReadSettings

# Headings and subtotals are for people to read, and no one reads a table this long.
_MOST_ROWS_WITH_HEADINGS = 50_000
_AVERAGE = re.compile(r"(?i)(average|avg|mean|median|mittelwert|moyenne|promedio):?")
# Max is also a name and SD a state, so these belong to a footer only below a clearer row.
_STATISTIC = re.compile(r"(?i)(min(imum)?|max(imum)?|sd|std|std?\.? ?dev\.?|count|n):?")
_REMARK = re.compile(
    r"(?i)(sources?|notes?|quelle|fuente|fonte|bron) ?(:|$)|[#*©`(\x1a]|.*\w \w+ \w+ \w.*\.$"
)
_RULE = re.compile(r"[-=_+*]{3,}")


def find_rows(
    grid: CellGrid,
    first: int,
    names: list[str],
    typed: Sequence[int],
    settings: ReadSettings,
    more: bool,
) -> tuple[Ints, list[str]]:
    """Pick the rows of data from `first` on. `typed` are the columns of numbers or dates."""
    notes = []
    end, width = len(grid.widths), len(names)
    lead = _first_column(grid, first, names)
    if not more and settings.skip_footer is not None:
        end = max(first, end - settings.skip_footer)
    elif not (more or settings.all_rows):
        end = _footer_start(grid, first, width, typed, lead)
        below = end + np.flatnonzero(grid.filled[end:])
        notes = on_skipped(
            grid, below, names, "row", Argument("skip_footer", 0), " below the table"
        )
    rows = first + np.flatnonzero((grid.widths[first:end] > 0) | (width == 1))

    def skip(what: str, skipped: Ints) -> None:
        nonlocal rows
        if len(skipped):
            rows = np.setdiff1d(rows, skipped, assume_unique=True)
        notes.extend(on_skipped(grid, skipped, names, what, Argument("all_rows", True)))

    if not settings.all_rows:
        at_end = not more and settings.skip_footer is None
        skip("comment", _comments(grid, rows, width))
        skip("repeated header", _repeats_of(names, grid, rows) if typed else rows[:0])
        used = rows[grid.filled[rows] > 0]
        if width > 1 and 2 < len(used) <= _MOST_ROWS_WITH_HEADINGS:
            headings = _are_headings(grid, used, lead, width)
            skip("heading", used[headings])
            if typed:
                skip("total", used[find_totals(grid, used, lead, typed, headings, at_end)])
        skip("empty row", _padding(grid, rows, lead, width, at_end))
    return rows, notes + _on_long_rows(grid, rows, width, typed)


def _footer_start(grid: CellGrid, first: int, width: int, typed: Sequence[int], lead: int) -> int:
    """Walk up from the end, over remarks and summaries, to the last row of data."""
    end = len(grid.widths)
    rows = first + np.flatnonzero(grid.filled[first:] > 0)
    titles = Counter(grid.column(lead, rows[-200:]).to_pylist())
    few_cells = min(2, width - 1)
    # Where records are often empty or nearly so, only a line with no separators sets a row apart.
    early = grid.filled[first:][grid.widths[first:] > 0][: min(1000, len(rows) // 2)]
    is_sparse = np.count_nonzero(early <= few_cells) > 0.15 * len(early)
    for above, row in reversed(list(pairwise(rows[-MOST_OUTER_ROWS:].tolist()))):
        cells = grid.row(row)
        start, text = next((at, cell) for at, cell in enumerate(cells) if cell)
        values = {shape_of(cells[at]) for at in typed if at < len(cells)}
        is_new = titles[text] <= 1
        wordy = values <= {"text", "gap"} and shape_of(text) == "text" and is_new
        thin = wordy and grid.filled[row] <= few_cells and (start <= lead or not is_sparse)
        misshapen = wordy and len(cells) != width
        between = grid.widths[above + 1 : row]
        set_apart = (between == 0).any() if is_sparse else len(between) and start <= lead
        is_remark = _REMARK.match(text) or (": " in text and (misshapen or grid.filled[row] == 1))
        is_summary = SUMMARY.fullmatch(text) or _AVERAGE.fullmatch(text)
        signs = (
            typed and is_summary and is_new and above > rows[0],
            is_remark and (thin or misshapen or (wordy and width == 1 and typed)),
            thin and (set_apart or (len(cells) == 1 < width and typed and " " in text)),
            "text" in values and (misshapen or (thin and not is_sparse)),
        )
        if any(signs):
            end = above + 1
        elif not (thin or _STATISTIC.fullmatch(text)):
            break  # Otherwise the row is part of the footer if a clearer one stands above it.
    return end


def _comments(grid: CellGrid, rows: Ints, width: int) -> Ints:
    """Find the lines that begin with #, unless the records do too."""
    whole = grid.widths[rows] == width
    if whole.all():
        return rows[:0]
    odd, usual = rows[~whole & (grid.filled[rows] > 0)], rows[whole][:20]
    if pc.all(pc.starts_with(grid.column(0, usual), "#")).as_py():
        return rows[:0]
    return odd[np.asarray(pc.starts_with(grid.column(0, odd), "#"))]


def _repeats_of(names: list[str], grid: CellGrid, rows: Ints) -> Ints:
    """Find the header again further down, as in files that were joined end to end."""
    if not any(names):
        return rows[:0]
    rows = rows[grid.filled[rows] >= sum(map(bool, names))]
    for position, name in enumerate(names):
        if name and len(rows):
            rows = rows[np.asarray(pc.equal(grid.column(position, rows), name))]
    return rows


def _first_column(grid: CellGrid, first: int, names: list[str]) -> int:
    """Return where the table begins, since a sheet often has empty columns to its left."""
    rows = [names, *map(grid.row, first + np.flatnonzero(grid.filled[first:] > 0)[:5])]
    return min((at for cells in rows for at, cell in enumerate(cells) if cell), default=0)


def _are_headings(grid: CellGrid, rows: Ints, lead: int, width: int) -> Bools:
    """Tell headings such as "North" from records that have nothing but their name."""
    lone = grid.filled[rows] == 1
    if not lone.any() or 2 * lone.sum() > len(rows):
        return np.zeros(len(rows), bool)
    titles, records = np.array(grid.column(lead, rows).to_pylist(), object), rows[~lone]
    rules = lone & [bool(_RULE.fullmatch(title)) and shape_of(title) != "gap" for title in titles]
    used = grid.filled[records].max()
    share_of_gaps = 1 - grid.filled[records].mean() / used
    if used < 3 or share_of_gaps ** (used - 1) > 0.02:  # Such rows arise by chance.
        return rules
    names = set(titles[~lone]) - {""}
    forms = set(map(_form, names))
    words = lone & [shape_of(title) == "text" and _form(title) not in forms for title in titles]
    words[-1] = False
    in_sections = words[0] and words.sum() > 1 and (np.diff(np.flatnonzero(words)) > 2).all()
    if in_sections or (names and "text" not in map(shape_of, names)):
        return rules | words
    after_blank = np.diff(rows, prepend=rows[0]) > 1
    signs = after_blank & (2 * after_blank.sum() < len(rows))
    signs |= (grid.widths[rows] == 1) & (grid.widths[records] >= width).all()
    for at in np.flatnonzero(words):
        signs[at] |= _stands_out(titles[at], names)
    return rules | (words & signs)


def _form(title: str) -> str:
    """P07 is a name like P01."""
    return re.sub(r"\d+", "0", title)


def _stands_out(title: str, names: set[str]) -> bool:
    """Tell whether a title has a colon, capitals or several words, where no name has."""
    traits = (lambda text: text.endswith(":"), str.isupper, lambda text: " " in text)
    return len(names) >= 5 and any(has(title) and not any(map(has, names)) for has in traits)


def _padding(grid: CellGrid, rows: Ints, lead: int, width: int, at_end: bool) -> Ints:
    """Find the empty rows that are spacing, and not records with no value."""
    empty = grid.filled[rows] == 0
    if not empty.any() or empty.all():
        return rows[empty & at_end]
    if width > 1 and _are_keys(grid.column(lead, rows[~empty][:1000]).to_pylist()):
        return rows[empty]
    if not at_end:
        return rows[:0]
    if width == 1:
        return rows[np.flatnonzero(grid.widths[rows])[-1] + 1 :]
    # Empty rows at the end are records only where gaps are so common that chance explains them.
    last = np.flatnonzero(~empty)[-1] + 1
    used = grid.filled[rows].max()
    share_of_gaps = 1 - grid.filled[rows[:last]].mean() / used
    chance = max(empty[:last].mean(), share_of_gaps**used) ** (len(rows) - last)
    return rows[last:] if chance < 0.002 else rows[:0]


def _are_keys(keys: list[str]) -> bool:
    """Tell whether the first column names each record, so that a row without it is none."""
    if "" in keys or len(set(keys)) < len(keys) or len(keys) < 3:
        return False
    if all(key.isdecimal() and len(key) < 30 for key in keys):
        return all(int(earlier) < int(later) for earlier, later in pairwise(keys))
    return all(shape_of(key) != "number" for key in keys)


def _on_long_rows(grid: CellGrid, rows: Ints, width: int, typed: Sequence[int]) -> list[str]:
    """Refuse a row with further cells, unless they are words after values that all fit."""
    remarks = []
    for row in rows[grid.widths[rows] > width]:
        if not any(cells := (whole := grid.row(row))[width:]):
            continue
        fits = width - 1 in typed and all(shape_of(whole[at]) != "text" for at in typed)
        if fits and shape_of(cells[0]) == "text":
            remarks.append(f"{grid.place(row)}: {' '.join(cells)[:60]!r}")
        else:
            raise FillinError(
                f"The table has {counted(width, 'column')}, but {grid.place(row)} has "
                f"{width + len(cells)} cells. Put quotes round any cell that holds the separator, "
                "or see ",
                Argument("separator"),
                ", ",
                Argument("skip_rows"),
                " and ",
                Argument("skip_footer"),
                ".",
            )
    what = f"Passed over a remark after the last column in {counted(len(remarks), 'row')}"
    return [f"{what}, from {first}." for first in remarks[:1]]
