"""Change some cells of an .xlsx file, and leave every other byte of its parts as it is.

Opening and saving it with a library would lose its charts and its formulas' last results.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any
from xml.sax.saxutils import unescape

from openpyxl.utils import get_column_letter
from openpyxl.utils.datetime import CALENDAR_MAC_1904, CALENDAR_WINDOWS_1900

from fillin.core.errors import FillinError, OutputWarning, warn
from fillin.core.messages import Argument
from fillin.core.wording import counted
from fillin.files.formats.formulas import Area, Formula, inputs_of, outdated
from fillin.files.formats.new_workbook import MOMENTS, cell_xml
from fillin.files.formats.xlsx_package import BOOK, Package, check_span, column_of
from fillin.files.formats.xlsx_styles import Highlights
from fillin.files.texts import spliced

# A row and a column, counted from 0.
Place = tuple[int, int]

_ROW = re.compile(r"<((?:\w+:)?)row\b([^>]*?)(?:/>|>(.*?)</\1row>)", re.DOTALL)
# The tag's prefix, its attributes, the column's letters among those, and the content.
_CELL = re.compile(
    r"""<((?:\w+:)?)c\b((?:[^>]*?\sr=["']([A-Z]+))?[^>]*+)(?:(?<=/)>|>(.*?)</\1c>)""", re.DOTALL
)
_FORMULA = re.compile(r"<(?:\w+:)?f((?:\s[^>]*?)?)(?:/>|>([^<]*))")
# A cell's stored result, and the attributes that say what kind of value that is.
_RESULT = re.compile(r"""<((?:\w+:)?v)\b[^<]*</\1>|\s(t|vm)=["'](str|e|b|n|s|\d+)["'](?=[^<]*>)""")
_MAIN_TYPE = re.compile(r"application/vnd\.[\w.-]+\.main\+xml")
_PLAIN_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet.main+xml"
_CALCULATION_ORDER = re.compile(r"<[^<>]*calcChain[^<>]*/>")


@dataclass(frozen=True)
class Change:
    """A cell's new value, or None for a gap. `like` is a row whose cell lends its format."""

    value: Any
    like: int | None = None


class Patcher:
    """Changes one sheet of a package, but for its `locked` cells: under a merge or a formula."""

    def __init__(self, package: Package, sheet: str) -> None:
        self._package, self._name = package, sheet
        texts = {name: package.text(part) for name, part in package.sheets.items()}
        self._sheets = {
            name: _Sheet(name, text)
            for name, text in texts.items()
            if name == sheet or _FORMULA.search(text)
        }
        self.locked = set(self._sheets[sheet].locked())

    def parts(self, changes: Mapping[Place, Change], highlight: bool) -> dict[str, str | None]:
        """Return the new text of each part that changes."""
        changes = {place: change for place, change in changes.items() if place not in self.locked}
        package, book = self._package, self._package.text(BOOK)
        styles = Highlights(package.text("xl/styles.xml")) if highlight and changes else None
        in_1904 = re.search("date1904=.(1|true)", book)
        epoch = CALENDAR_MAC_1904 if in_1904 else CALENDAR_WINDOWS_1900
        formulas = [formula for sheet in self._sheets.values() for formula in sheet.formulas]
        stale: dict[str, list[Place]] = defaultdict(list)
        for area in outdated(formulas, self._name, changes):
            stale[area.sheet] += product(area.rows, area.columns)
        if count := sum(map(len, stale.values())):
            warn(
                f"Cleared {counted(count, 'result')} of formulas that may depend on the changed "
                "cells. A spreadsheet works them out again when it opens the file.",
                kind=OutputWarning,
            )
        parts: dict[str, str | None] = {BOOK: _asking_to_recalculate(book)}
        for name, sheet in self._sheets.items():
            own = changes if name == self._name else {}
            parts[package.sheets[name]] = sheet.changed(own, stale[name.lower()], styles, epoch)
        if styles:
            parts["xl/styles.xml"] = styles.text()
        # A fill may replace a formula. Excel rebuilds its list of them, but rejects a stale one.
        parts["xl/calcChain.xml"] = None
        for part in ("[Content_Types].xml", "xl/_rels/workbook.xml.rels"):
            # Excel also rejects an .xlsx that calls itself a template or macro-enabled.
            text = _MAIN_TYPE.sub(_PLAIN_TYPE, package.text(part))
            parts[part] = _CALCULATION_ORDER.sub("", text)
        return parts


class _Sheet:
    def __init__(self, name: str, text: str) -> None:
        self._name, self._text = name, text
        self._rows: dict[int, re.Match[str]] = {}
        row = -1
        for found in _ROW.finditer(text):
            row = int(_attribute(found[2], "r") or row + 2) - 1
            self._rows[row] = found
        self._prefix = next((found[1] for found in self._rows.values()), "")
        self._models: dict[int, dict[int, re.Match[str]]] = {}
        self._shared: dict[str, tuple[str, int, int]] = {}
        self._arrays: list[Area] = []
        self.formulas = list(self._formulas())

    def locked(self) -> Iterator[Place]:
        for reference in re.findall(r"mergeCell ref=.([A-Z0-9:]+)", self._text):
            area = self._area(reference)
            yield from list(product(area.rows, area.columns))[1:]
        for area in self._arrays:
            yield from product(area.rows, area.columns)
        # Other cells take their formula from these.
        yield from ((row, column) for _, row, column in self._shared.values())

    def changed(
        self,
        changes: Mapping[Place, Change],
        stale: Iterable[Place],
        highlights: Highlights | None,
        epoch: Any,
    ) -> str:
        """Return the XML with new values in some cells, and no result in the stale ones."""
        self._highlights, self._epoch = highlights, epoch
        by_row: dict[int, dict[int, Change | None]] = defaultdict(dict)
        for (row, column), change in (dict.fromkeys(stale) | dict(changes)).items():
            by_row[row][column] = change
        rows = ((*self._span(row), self._row(row, by_row[row])) for row in sorted(by_row))
        return spliced(self._text, rows)

    def _span(self, row: int) -> tuple[int, int]:
        """Find a row. A sheet need not list an empty one, which goes in after the one above it."""
        found = next(self._rows[other] for other in range(row, -1, -1) if other in self._rows)
        return found.span() if row in self._rows else (found.end(), found.end())

    def _area(self, reference: str) -> Area:
        area = Area.of(self._name, reference)
        check_span(self._name, len(area.rows), len(area.columns), len(self._text) // 1000)
        return area

    def _formulas(self) -> Iterator[Formula]:
        for row in (row for row, found in self._rows.items() if _FORMULA.search(found[0])):
            for column, cell in self._cells(row).items():
                if not (found := _FORMULA.search(cell[0])):
                    continue
                text = unescape(found[2] or "", {"&quot;": '"', "&apos;": "'"})
                results = Area(self._name.lower(), range(row, row + 1), range(column, column + 1))
                top, left = row, column
                if _attribute(found[1], "t") == "shared":
                    group = _attribute(found[1], "si")
                    text, top, left = self._shared.setdefault(group, (text, row, column))
                elif reference := _attribute(found[1], "ref"):
                    self._arrays.append(results := self._area(reference))
                yield results, inputs_of(text, self._name, row - top, column - left)

    def _cells(self, row: int) -> dict[int, re.Match[str]]:
        cells, column = {}, -1
        for found in _CELL.finditer(self._rows[row][3] or "" if row in self._rows else ""):
            column = column_of(found[3]) if found[3] else column + 1
            cells[column] = found
        return cells

    def _row(self, row: int, changes: Mapping[int, Change | None]) -> str:
        old = self._cells(row)
        cells = {column: found[0] for column, found in old.items()}
        for column, change in changes.items():
            if change:
                cells[column] = self._cell(row, column, change, old.get(column))
            elif column in cells:
                cells[column] = _RESULT.sub("", cells[column])
        attributes = self._rows[row][2] if row in self._rows else f' r="{row + 1}"'
        attributes = re.sub(r'\sspans="[^"]*"', "", attributes)
        content = "".join(cells[column] for column in sorted(cells))
        return f"<{self._prefix}row{attributes}>{content}</{self._prefix}row>"

    def _cell(self, row: int, column: int, change: Change, old: re.Match[str] | None) -> str:
        name, value, x = f"{get_column_letter(column + 1)}{row + 1}", change.value, self._prefix
        if old:
            _check_formula(name, old)
        style = _attribute(old[2], "s") if old else ""
        is_moment = isinstance(value, MOMENTS)
        if change.like is not None and (is_moment or style in ("", "0")):
            if change.like not in self._models:
                self._models[change.like] = self._cells(change.like)
            if model := self._models[change.like].get(column):
                style = _attribute(model[2], "s")
        if self._highlights:
            style = self._highlights.of(int(style or 0))
        return cell_xml(name, value, style, x, self._epoch)


def _asking_to_recalculate(book: str) -> str:
    """Have a spreadsheet work the formulas out again when it opens the file."""
    book = re.sub(r"\sfullCalcOnLoad=.\w+.", "", book)
    if "calcPr" not in book:
        # The format fixes the order of the elements: it comes after the last of these.
        earlier = r"(?s).*</((?:\w+:)?)(sheets|functionGroups|externalReferences|definedNames)>"
        book = re.sub(rf"{earlier}(\s*<\1definedNames\s*/>)?", r"\g<0><\1calcPr/>", book, count=1)
    return re.sub(r"<(\w+:)?calcPr\b", r'\g<0> fullCalcOnLoad="1"', book)


def _check_formula(name: str, cell: re.Match[str]) -> None:
    """Refuse to replace a formula that has no result."""
    x, content = cell[1], cell[4] or ""
    has_result = _attribute(cell[2], "t") == "str" or re.search(rf"<{x}v>[^<]", content)
    if f"<{x}f" in content and not has_result:
        raise FillinError(
            f"The formula in {name} was never worked out, so it looks like a gap. Open and save "
            "the workbook in a spreadsheet, or name that column in ",
            Argument("ignore"),
            ".",
        )


def _attribute(attributes: str, name: str) -> str:
    found = re.search(rf"\s{name}=[\"']([^\"']*)", attributes)
    return found[1] if found else ""
