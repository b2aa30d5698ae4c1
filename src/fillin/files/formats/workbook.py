"""Excel and OpenDocument workbooks."""

import io
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from functools import cached_property
from typing import IO, Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from fillin.core.arrays import Ints
from fillin.core.errors import FillinError, OutputWarning, listed, unknown, warn
from fillin.core.messages import DataLoss
from fillin.core.wording import counted
from fillin.files.document import Edits, StyledDocument
from fillin.files.formats.xlsx_package import BOOK, Package, check_span
from fillin.files.layout.finding import find_layout
from fillin.files.layout.region import Region
from fillin.files.settings import ReadSettings, assumed
from fillin.files.streams import Target, as_damage
from fillin.files.texts import Texts
from fillin.files.values.columns import parse_columns
from fillin.files.values.text import Text

_MOST_EMPTY_ROWS = 100


class SheetGrid:
    """A sheet's values, spelled as text so that they are read as any other file's are."""

    def __init__(self, values: list[list[Any]]) -> None:
        self.values = values
        self._texts = np.array([list(map(_as_text, row)) for row in values] or [[""]], object)
        self.filled: Ints = (self._texts != "").sum(axis=1)
        self.widths: Ints = np.full(len(self._texts), self._texts.shape[1])

    def row(self, row: int) -> list[str]:
        return self._texts[row].tolist()

    def column(self, position: int, rows: Ints) -> Texts:
        return pa.array(self._texts[rows, position], pa.large_string())

    def place(self, row: int) -> str:
        return f"row {row + 1}"


class Workbook(StyledDocument):
    """One sheet of a workbook. The others are written back as they came."""

    def __init__(self, content: bytes, settings: ReadSettings) -> None:
        with as_damage("the workbook"):
            package = Package(content) if content.startswith(b"PK") else None
            self._package = package if package and BOOK in package.parts else None
            self._book = CalamineWorkbook.from_filelike(io.BytesIO(content))
            self._sheet = self._choose(settings.sheet)
            values = self._values(self._sheet, fill_merged=True)
            self._totals = list(self._package.totals_rows(self._sheet)) if self._package else []
        self._grid = SheetGrid(values)
        layout = find_layout(self._grid, settings)
        if not settings.all_rows and (is_total := np.isin(layout.rows, self._totals)).any():
            place = self._grid.place(layout.rows[is_total][0])
            note = DataLoss(assumed(f"Skipped the table's totals in {place}", "all_rows", True))
            layout = replace(layout, rows=layout.rows[~is_total], notes=[*layout.notes, note])
        self._check_strays(layout.rows)
        self._region, remarks = Region.of(self._grid, layout)
        parsed, assumptions = parse_columns(self._region.columns(self._grid), settings, ".")
        notes = [*layout.notes, *remarks, *assumptions]
        if settings.sheet is None and len(names := self._book.sheet_names) > 1:
            notes.insert(0, assumed(f"Read sheet {self._sheet!r} of {listed(names)}", "sheet"))
        super().__init__(parsed, notes, layout.header is not None)

    def loss(self, drops_rows: bool) -> str | None:
        if self._package and not drops_rows and "xl/vbaProject.bin" not in self._package.parts:
            return None
        return "the workbook's formats, formulas and all else but its values"

    def write(self, target: Target, edits: Edits) -> Edits:
        if self.is_rewritten(target) and not self.loss(edits.dropped is not None):
            edits = self._without_locked(edits)
        return super().write(target, edits)

    def rewrite(self, stream: IO[bytes], edits: Edits) -> None:
        if not self._package or self.loss(edits.dropped is not None):
            return self._write_values(stream, edits)
        changes = self._changes(edits)
        with as_damage("the workbook"):
            parts = self._patcher.parts(changes, bool(edits.marked))
        return self._package.write(stream, parts)

    @cached_property
    def _patcher(self) -> Any:
        from fillin.files.formats.xlsx import Patcher

        assert self._package
        with as_damage("the workbook"):
            return Patcher(self._package, self._sheet)

    def _write_values(self, stream: IO[bytes], edits: Edits) -> None:
        from fillin.files.formats.new_workbook import write_sheets

        with as_damage("the workbook"):
            sheets = {name: self._values(name) for name in self._book.sheet_names}
        changes = self._changes(edits)
        for (row, position), change in changes.items():
            sheets[self._sheet][row][position] = change.value
        if edits.dropped is not None:
            gone = set(self._region.rows[edits.dropped].tolist())
            sheets[self._sheet] = [
                values for row, values in enumerate(sheets[self._sheet]) if row not in gone
            ]
        highlighted = {self._sheet: changes} if edits.marked else {}
        write_sheets(
            stream, {name: (rows, highlighted.get(name, ())) for name, rows in sheets.items()}
        )
        warn(
            "The new workbook holds the sheets' values, without their formats or formulas.",
            kind=OutputWarning,
        )

    def _changes(self, edits: Edits) -> dict[tuple[int, int], Any]:
        from fillin.files.formats.xlsx import Change

        changes = {}
        for name, position in self._region.positions.items():
            if name in edits.fills:
                observed = self._region.rows[np.asarray(self.columns[name].is_valid())].tolist()
                rows = self._region.rows[edits.fills[name][0]].tolist()
                for row, value in zip(rows, self._typed(name, edits, observed), strict=True):
                    changes[row, position] = Change(value, next(iter(observed), None))
            for row in self._region.rows[edits.blanks.get(name, [])].tolist():
                changes[row, position] = Change(None)
        return changes

    def _without_locked(self, edits: Edits) -> Edits:
        """Drop the edits of cells that cannot take one, and say so."""
        rows, locked, left = self._region.rows, {}, list[str]()
        for name, asked in [
            *((n, at) for n, (at, _) in edits.fills.items()),
            *edits.blanks.items(),
        ]:
            position = self._region.positions[name]
            places = [row for row, column in self._patcher.locked if column == position]
            locked[name] = asked[np.isin(rows[asked], places + self._totals)]
            left += [f"{name} in {self._grid.place(row)}" for row in rows[locked[name]]]
        if left:
            warn(
                f"Left {counted(len(left), 'cell')} unchanged in a merge, a totals row, or an "
                f"array or shared formula: {listed(left, 3)}.",
                kind=OutputWarning,
            )
        return edits.without(locked)

    def _check_strays(self, rows: Ints) -> None:
        """Refuse to take the empty rows above a far cell for records, and fill them all."""
        held = rows[self._grid.filled[rows] > 0]
        empty = np.diff(np.searchsorted(rows, held), prepend=-1) - 1
        if empty.max(initial=0) > max(_MOST_EMPTY_ROWS, len(held)):
            raise FillinError(
                f"{empty.max():,} empty rows stand above {self._grid.place(held[empty.argmax()])} "
                f"of sheet {self._sheet!r}. Delete any stray cell far from the table."
            )

    def _typed(self, name: str, edits: Edits, observed: list[int]) -> list[Any]:
        """Return a column's fills as numbers, dates or text: whichever its own cells are."""
        style, texts = self.parsed[name].style, self.spelled(name, edits)
        cells = [self._grid.values[row][self._region.positions[name]] for row in observed]
        if isinstance(style, Text):
            by_text = {_as_text(cell): cell for cell in cells}
            return [by_text.get(text, text) for text in texts.to_pylist()]
        if not cells:
            return edits.fills[name][1].tolist()
        if all(isinstance(cell, str) for cell in cells):
            return texts.to_pylist()
        values = style.parse(texts).to_pylist()
        if isinstance(cells[0], time):
            return [(datetime.min + value).time() for value in values]
        return values

    def _choose(self, wanted: str | int | None) -> str:
        names = self._book.sheet_names
        if wanted is None:
            shown = [
                sheet.name
                for sheet in self._book.sheets_metadata
                if sheet.visible == SheetVisibleEnum.Visible
            ]
            if len(shown) == 1:
                return str(shown[0])
            # A cover or a column of notes often comes first.
            sheets = {name: self._open(name) for name in shown or names}
            cells = {
                name: sheet.height * max(sheet.width - 1, 0.01) for name, sheet in sheets.items()
            }
            wanted = next(name for name in cells if 10 * cells[name] >= max(cells.values()))
        elif wanted not in names:
            if str(wanted) not in map(str, range(1, len(names) + 1)):
                raise unknown("sheet", wanted, names)
            wanted = names[int(wanted) - 1]
        return str(wanted)

    def _open(self, name: str, merged: bool = False) -> Any:
        if self._package:
            self._package.check_extent(name)
        return self._book.get_sheet_by_name(name, load_merged_cells=merged)

    def _values(self, name: str, fill_merged: bool = False) -> list[list[Any]]:
        sheet = self._open(name, fill_merged)
        last_row, last_column = sheet.end or (0, 0)
        check_span(name, last_row + 1, last_column + 1)
        values = sheet.to_python(skip_empty_area=False)
        # A cell that is merged downwards holds its value for every row that it spans.
        for (top, left), (bottom, _) in (sheet.merged_cell_ranges or ()) if fill_merged else ():
            for row in values[top + 1 : bottom + 1] if left <= last_column else ():
                row[left] = values[top][left]
        return values


def _as_text(value: Any) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, str):
        return value.strip(" \t")
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, timedelta) and not value.days:
        value = (datetime.min + value).time()
    return value.isoformat() if isinstance(value, date | time) else str(value)
