"""Pick the records among the rows below a header: not notes, headings, totals or padding."""

import re
from functools import cached_property
from itertools import pairwise

import numpy as np
import pyarrow.compute as pc

from fillin.core.arrays import Ints
from fillin.core.errors import FillinError
from fillin.core.messages import Argument, DataLoss, Message
from fillin.core.wording import counted
from fillin.data.notation import COMMENT
from fillin.files.layout.pattern import VALUES, CellGrid, Pattern, filled, shape_of
from fillin.files.layout.totals import find_totals
from fillin.files.settings import ReadSettings

# Headings and subtotals are for people to read, and no one reads a table this long.
_MOST_ROWS_WITH_HEADINGS = 50_000
_REMARK = re.compile(
    r"(?i)(sources?|notes?|quelle|fuente|fonte|bron)$|.*:( |$)|[#*©`\x1a]|\(.* |[-=_+]{4}|---\+"
    r"|.*\w \w+ \w+ \w.*\.$"
)


class Body:
    """The rows of a grid, or of a later piece of the file, seen beside the table's pattern."""

    def __init__(self, grid: CellGrid, names: list[str], pattern: Pattern) -> None:
        self.grid, self.names, self.pattern = grid, names, pattern
        # A sheet often has empty columns to the left of its table.
        self.lead = min([pattern.used[0], *(at for at, name in enumerate(names) if name)])

    def records(self, first: int, settings: ReadSettings, more: bool) -> tuple[Ints, list[str]]:
        """Pick the rows of data from `first` on, and say which were left out."""
        grid, notes = self.grid, []
        end = max(first, len(grid.widths) - (0 if more else settings.skip_footer or 0))
        rows = first + np.flatnonzero((grid.widths[first:end] > 0) | (len(self.names) == 1))
        self._held = rows[grid.filled[rows] > 0]
        at_end = not more and settings.skip_footer is None

        def skip(what: str, skipped: Ints) -> None:
            nonlocal rows
            if len(skipped):
                rows = np.setdiff1d(rows, skipped, assume_unique=True)
            notes.extend(self.on_skipped(skipped, what, Argument("all_rows", True)))

        if not settings.all_rows:
            if at_end and len(footer := self._footer()):
                self._held = self._held[: -len(footer)]
                rows = rows[rows <= self._held[-1]]
                notes += self.on_skipped(
                    footer, "row", Argument("skip_footer", 0), " below the table"
                )
            skip("repeated header", self._repeats_of_header())
            skip("note", headings := self._headings())
            if self.pattern.kinds and 2 < len(held := self._held) <= _MOST_ROWS_WITH_HEADINGS:
                breaks, kinds = np.isin(held, headings), list(self.pattern.kinds)
                skip("total", held[find_totals(grid, held, self.lead, kinds, breaks, at_end)])
            skip("empty row", self._padding(rows, at_end))
        return rows, notes + self._on_long_rows(rows)

    def on_skipped(self, rows: Ints, what: str, override: Argument, where: str = "") -> list[str]:
        """Return a note on the rows, unless they are blank. It warns of a possible record."""
        if not len(rows := rows[self.grid.widths[rows] > 0]):
            return []
        skipped, advice = (
            f"Skipped {counted(len(rows), what)}{where}",
            (" (", override, " overrides)."),
        )
        for row in rows[self.grid.filled[rows] > 0]:
            if self._holds_data(cells := self.grid.row(row)):
                place, first = self.grid.place(row), next(filter(None, cells))[:60]
                return [DataLoss(f"{skipped}; {place}, {first!r}, holds values", *advice)]
        return [Message(f"{skipped}, from {self.grid.place(rows[0])}", *advice)]

    def _holds_data(self, cells: list[str]) -> bool:
        pattern, words = self.pattern, set(self.pattern.words(cells))
        if cells == self.names or len(words) > 2 or re.match(COMMENT, cells[0]):
            return False
        has_label = (
            pattern.is_full(cells)
            and filled(cells) > 1
            and words.isdisjoint(cells[: self.lead + 1])
        )
        has_value = any(shape_of(cell) in VALUES for cell in cells[min(pattern.kinds, default=1) :])
        return has_value or (
            len(cells) == len(self.names) and has_label and shape_of(cells[self.lead]) != "gap"
        )

    def _footer(self) -> Ints:
        """Return the rows from the first note below the last sure record."""
        rows, last = self._held, len(self._held) - 1
        while last > 0 and not self.pattern.is_record(self.grid.row(rows[last])):
            last -= 1
        first, are_notes = len(rows), True
        for at in range(len(rows) - 1, last, -1):
            is_note = self._is_note(rows[at])
            are_notes &= is_note
            # A record with many gaps may resemble a note, so it takes no other with it.
            if is_note and (are_notes or not self._are_gaps_common or self._is_set_off(rows[at])):
                first = at
        # A line of one cell that leads into the notes is one of them, even if that is a number.
        is_lone = last + 1 < first < len(rows) and self.grid.widths[rows[first - 1]] == 1
        return rows[first - bool(is_lone and self.pattern.width > 2) :]

    def _headings(self) -> Ints:
        """Find the notes among the records: comments, and rows with nothing but a title."""
        grid, rows = self.grid, self._held
        odd = rows[grid.widths[rows] != self.pattern.width]
        # A longer row that begins with a name may be a record whose name holds the separator.
        start = r"^[#\pL]" if 0 in self.pattern.kinds else "^#"
        odd = odd[np.asarray(pc.match_substring_regex(grid.column(0, odd), start))]
        lone = rows[grid.filled[rows] == 1]
        if len(rows) > _MOST_ROWS_WITH_HEADINGS or 2 * len(lone) > len(rows):
            lone = lone[:0]
        # Sections begin at the top, are fewer than the records, and are not named as those are.
        forms = set(map(_form, self._labels)) if len(lone) else set()
        names = zip(lone, grid.column(self.lead, lone).to_pylist(), strict=True)
        titles = [
            row for row, name in names if shape_of(name) == "text" and _form(name) not in forms
        ]
        if not 2 <= len(titles) < len(rows) / 2 or titles[0] > rows[0] or self._are_gaps_common:
            titles = []
        if len(lone) and self._are_gaps_common:
            lone = np.array(list(filter(self._is_set_off, lone)), int)
        notes = [row for row in np.union1d(odd, lone) if row in titles or self._is_note(row)]
        return np.array(notes, int)

    def _is_note(self, row: int) -> bool:
        """Tell a note or a heading from a record that has little but its name."""
        cells, pattern = self.grid.row(row), self.pattern
        start, text = next((at, cell) for at, cell in enumerate(cells) if cell)
        words, is_cut = pattern.words(cells), len(cells) not in (pattern.width, len(self.names))
        if is_cut and text.startswith("#") and not pattern.sample[-1][0].startswith("#"):
            return True
        if pattern.values(cells) > len(words) or text in pattern.marks | self._labels:
            return False
        is_remark = _REMARK.match(text) and shape_of(text) == "text"
        # "Star Wars: A New Hope" is a record's name among others like it.
        is_remark = is_remark and (is_cut or not self._are_names_remarks)
        if len(self.names) == 1:
            return bool(is_remark and words)
        if is_cut and (words or is_remark or (len(cells) == 1 and not self._are_gaps_common)):
            return True
        if filled(cells) > min(2, len(self.names) - 1) or not (words or start <= self.lead):
            return False
        if (is_remark and (start <= self.lead or not self._are_gaps_common)) or (
            not is_cut and self._is_set_off(row)
        ):
            return True
        is_odd = text in words or pattern.is_apart(self.grid, row) or self._stands_out(text)
        return is_odd and shape_of(text) == "text" and not self._are_gaps_common

    def _is_set_off(self, row: int) -> bool:
        """Tell whether a row follows a blank line, or lacks the separators that a record has."""
        grid = self.grid
        is_cut = grid.widths[row] not in (self.pattern.width, len(self.names))
        return is_cut or (self.pattern.is_apart(grid, row) and not grid.widths[row - 1])

    @cached_property
    def _labels(self) -> set[str]:
        """The first cells of the rows that are as wide as the table, and hold more than a note."""
        rows = self._held[:_MOST_ROWS_WITH_HEADINGS]
        is_wide = self.grid.widths[rows] == self.pattern.width
        rows = rows[is_wide & (self.grid.filled[rows] > min(2, len(self.pattern.used) - 1 or 1))]
        return set(self.grid.column(self.lead, rows).to_pylist()) - {""}

    @cached_property
    def _are_names_remarks(self) -> bool:
        return sum(map(bool, map(_REMARK.match, self._labels))) > 1 + len(self._labels) / 50

    @cached_property
    def _are_gaps_common(self) -> bool:
        """Whether records with nothing but a name arise by chance."""
        counts, used = self.grid.filled[self._held], len(self.pattern.used)
        share = 1 - np.mean(counts[counts > 1]) / used if used > 2 and counts.max() > 1 else 1
        return bool(max(share, 0) ** (used - 1) > 0.02)

    def _stands_out(self, title: str) -> bool:
        """Tell whether a title has capitals or several words, where no record's name has."""
        traits = (str.isupper, lambda text: " " in text)
        unlike = (has(title) and not any(map(has, self._labels)) for has in traits)
        return len(self._labels) >= 5 and any(unlike)

    def _repeats_of_header(self) -> Ints:
        """Find the header again further down, as in files that were joined end to end."""
        rows = self._held[self.grid.filled[self._held] >= filled(self.names)]
        for position, name in enumerate(self.names):
            if name and len(rows):
                rows = rows[np.asarray(pc.equal(self.grid.column(position, rows), name))]
        return rows if any(self.names) and self.pattern.kinds else rows[:0]

    def _padding(self, rows: Ints, at_end: bool) -> Ints:
        """Find the empty rows that are spacing, and not records with no value."""
        grid = self.grid
        empty = grid.filled[rows] == 0
        if not empty.any() or empty.all():
            return rows[empty & at_end]
        if len(self.names) == 1:
            return rows[np.flatnonzero(grid.widths[rows])[-1] + 1 :] if at_end else rows[:0]
        if _are_keys(grid.column(self.lead, rows[~empty][:1000]).to_pylist()):
            return rows[empty]
        # Empty rows at the end are records only where gaps are so common that chance explains them.
        last = np.flatnonzero(~empty)[-1] + 1
        used = grid.filled[rows].max()
        share_of_gaps = 1 - grid.filled[rows[:last]].mean() / used
        chance = max(empty[:last].mean(), share_of_gaps**used) ** (len(rows) - last)
        return rows[last:] if at_end and chance < 0.002 else rows[:0]

    def _on_long_rows(self, rows: Ints) -> list[str]:
        """Refuse a row with further cells, unless they are words after values that all fit."""
        grid, width, remarks = self.grid, len(self.names), []
        for row in rows[grid.widths[rows] > width]:
            if not any(extra := (cells := grid.row(row))[width:]):
                continue
            fits = width - 1 in self.pattern.kinds and not self.pattern.words(cells[:width])
            if not (fits and shape_of(extra[0]) == "text"):
                raise FillinError(
                    f"The table has {counted(width, 'column')}, but {grid.place(row)} has "
                    f"{len(cells)} cells. Put quotes round any cell that holds the separator, "
                    "or name another ",
                    Argument("separator"),
                    ".",
                )
            remarks.append((row, " ".join(extra)[:60]))
        what = f"Passed over a remark after the last column in {counted(len(remarks), 'row')}"
        return [f"{what}, from {grid.place(row)}: {text!r}." for row, text in remarks[:1]]


def _form(title: str) -> str:
    """P07 is a name like P01."""
    return re.sub(r"\d+", "0", title)


def _are_keys(keys: list[str]) -> bool:
    """Tell whether the first column names each record, so that a row without it is none."""
    if "" in keys or len(set(keys)) < len(keys) or len(keys) < 3:
        return False
    if all(key.isdecimal() and len(key) < 30 for key in keys):
        return all(int(earlier) < int(later) for earlier, later in pairwise(keys))
    return all(shape_of(key) != "number" for key in keys)
