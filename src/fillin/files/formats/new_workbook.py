"""Write a new Excel workbook."""

import io
import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain, product
from typing import IO, Any
from xml.sax.saxutils import escape

from openpyxl import Workbook
from openpyxl.cell.cell import TIME_FORMATS, Cell
from openpyxl.styles import PatternFill
from openpyxl.utils import get_column_letter
from openpyxl.utils.datetime import CALENDAR_WINDOWS_1900, to_excel

from fillin.core.errors import FillinError
from fillin.files.formats.xlsx_package import Package
from fillin.files.limits import check_cells
from fillin.files.texts import python_values
from fillin.files.writing import TableWriter

HIGHLIGHT = "FFFFF2A8"
MOMENTS = (datetime, date, time, timedelta)
_MOST_ROWS, _MOST_COLUMNS, _MOST_CHARACTERS = 1_048_576, 16_384, 32_767
_BYTES_A_CELL = 200
_UNSTORABLE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")

# A sheet's rows of values, and the (row, column) of each cell to highlight.
Sheet = tuple[Iterable[Sequence[Any]], Collection[tuple[int, int]]]


@contextmanager
def sheet_writer(stream: IO[bytes], highlighted: Any = (), **_: Any) -> Iterator[TableWriter]:
    """Gather Arrow tables, and write them as one sheet."""
    parts: list[Any] = []

    def gather(table: Any) -> None:
        parts.append(table)
        if (n_rows := sum(map(len, parts))) >= _MOST_ROWS or table.num_columns > _MOST_COLUMNS:
            raise FillinError(
                f"A sheet holds {_MOST_ROWS:,} rows of {_MOST_COLUMNS:,} cells. "
                "Write .csv or .parquet."
            )
        advice = "Write .csv or .parquet, not a workbook."
        check_cells(n_rows, table.num_columns, advice, bytes_a_cell=_BYTES_A_CELL)

    yield gather
    names = parts[0].column_names if parts else []
    rows = (row for part in parts for row in zip(*map(python_values, part.columns), strict=True))
    cells = {
        (row + 1, names.index(name))
        for name, (filled, _) in dict(highlighted).items()
        for row in filled.tolist()
    }
    write_sheets(stream, {"Sheet1": (chain([names], rows), cells)})


def write_sheets(stream: IO[bytes], sheets: Mapping[str, Sheet]) -> None:
    """Write plain values. Text stays text, even if it begins with = or looks like #N/A."""
    # openpyxl makes the package. An object for each cell would take it ten times as long as this.
    book, styles = Workbook(), {}
    for (kind, form), marked in product({None: "General", **TIME_FORMATS}.items(), (False, True)):
        cell = Cell(book.active)
        cell.number_format = form
        if marked:
            cell.fill = PatternFill("solid", HIGHLIGHT)
        styles[kind, marked] = str(cell.style_id or "")
    book.remove(book.active)
    for name in sheets:
        book.create_sheet(re.sub(r"[\\*?:/\[\]]", "_", name))
    book.save(content := io.BytesIO())
    package, parts = Package(content.getvalue()), {}
    for part, sheet in zip(package.sheets.values(), sheets.values(), strict=True):
        empty = re.sub(r"<dimension[^>]*>", "", package.text(part))
        before, after = re.split(r"<sheetData ?/>|<sheetData></sheetData>", empty)
        parts[part] = "".join([before, "<sheetData>", *_rows(sheet, styles), "</sheetData>", after])
    package.write(stream, parts)


def cell_xml(
    name: str, value: Any, style: str, x: str = "", epoch: Any = CALENDAR_WINDOWS_1900
) -> str:
    """Write a cell, with `x` before each tag. None is a gap."""
    start = f'<{x}c r="{name}" s="{style}"' if style else f'<{x}c r="{name}"'
    if value is None:
        return f"{start}/>"
    if isinstance(value, str):
        plain = _UNSTORABLE.sub(lambda found: f"_x{ord(found[0]):04X}_", value)  # As Excel does.
        text = f'<{x}t xml:space="preserve">{escape(plain)}</{x}t>'
        return f'{start} t="inlineStr"><{x}is>{text}</{x}is></{x}c>'
    if isinstance(value, bool):
        return f'{start} t="b"><{x}v>{value:d}</{x}v></{x}c>'
    number = to_excel(value, epoch) if isinstance(value, MOMENTS) else value
    return f"{start}><{x}v>{number}</{x}v></{x}c>"


def _rows(sheet: Sheet, styles: Mapping[tuple[Any, bool], str]) -> Iterator[str]:
    rows, highlighted = sheet
    for row, values in enumerate(rows):
        number, cells = str(row + 1), []
        for column, value in enumerate(map(_storable, values)):
            if value is not None:
                kinds = (kind for kind in MOMENTS if isinstance(value, kind))
                kind = next(kinds) if isinstance(value, MOMENTS) else None
                style = styles[kind, (row, column) in highlighted]
                cells.append(cell_xml(get_column_letter(column + 1) + number, value, style))
        yield f'<row r="{number}">{"".join(cells)}</row>' if cells else ""


def _storable(value: Any) -> Any:
    """Return a value that a cell holds exactly, which may have to be text."""
    if type(value) is float and math.isfinite(value):
        return value
    if value is None or value == "" or (isinstance(value, float) and math.isnan(value)):
        return None
    if isinstance(value, int | float | Decimal):
        exact = abs(value) < 10**15 if isinstance(value, int) else math.isfinite(value)
        return value if exact else str(value)
    if isinstance(value, datetime) and not value.tzinfo and value.time() == time():
        value = value.date()
    if isinstance(value, date | time | timedelta):
        outside = getattr(value, "tzinfo", None) or getattr(value, "year", 1900) < 1900
        return str(value) if outside else value
    if len(text := str(value)) > _MOST_CHARACTERS:
        raise FillinError(
            f"A cell of a workbook holds {_MOST_CHARACTERS:,} characters. Write .csv."
        )
    return text
