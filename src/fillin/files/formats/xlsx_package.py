"""The parts of an .xlsx file, and what they say of a sheet beyond its values."""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from typing import IO
from xml.etree import ElementTree

from fillin.files.limits import check_cells, check_unpacked_size
from fillin.files.streams import as_damage

BOOK = "xl/workbook.xml"


class Package:
    """A workbook that is a zip."""

    def __init__(self, content: bytes) -> None:
        self._archive = zipfile.ZipFile(io.BytesIO(content))
        self.parts = self._archive.namelist()
        check_unpacked_size(sum(part.file_size for part in self._archive.infolist()))

    @cached_property
    def sheets(self) -> dict[str, str]:
        """Each sheet's part, by its name."""
        links = self._links(BOOK)
        return {
            sheet.attrib["name"]: links[value]
            for sheet in self._tree(BOOK).iterfind(".//{*}sheet")
            for attribute, value in sheet.items()
            if attribute.endswith("}id")
        }

    def text(self, part: str) -> str:
        """Return a part's XML."""
        with as_damage(f"the workbook's part {part}"):
            return self._read(part).decode()

    def check_extent(self, sheet: str) -> None:
        """Refuse a stray cell in a far corner, before calamine makes room for all up to it."""
        content = self._read(self.sheets[sheet])
        if rows := re.findall(rb"c r=.[A-Z]+(\d+)[^>/]*>", content):
            letters = set(re.findall(rb"c r=.([A-Z]+)\d[^>/]*>", content))
            width = max(column_of(each.decode()) for each in letters) + 1
            check_span(sheet, max(map(int, rows)), width, len(rows))

    def totals_rows(self, sheet: str) -> Iterator[int]:
        """Yield the rows, counted from 0, in which a sheet's tables show their totals."""
        for part in self._links(self.sheets[sheet]).values():
            if part.startswith("xl/tables/") and part in self.parts:
                table = self._tree(part)
                end = int(re.findall(r"\d+", table.attrib["ref"])[-1])
                yield from range(end - int(table.get("totalsRowCount", 0)), end)

    def write(self, stream: IO[bytes], changed: Mapping[str, str | None]) -> None:
        """Write the zip again with new texts for some parts. None leaves a part out."""
        with zipfile.ZipFile(stream, "w") as written:
            for part in self.parts:
                if (content := changed[part] if part in changed else self._read(part)) is not None:
                    written.writestr(zipfile.ZipInfo(part), content, zipfile.ZIP_DEFLATED, 3)

    def _read(self, part: str) -> bytes:
        with as_damage(f"the workbook's part {part}"):
            return self._archive.read(part)

    def _tree(self, part: str) -> ElementTree.Element:
        return ElementTree.fromstring(self._read(part))

    def _links(self, part: str) -> dict[str, str]:
        """Return the parts that a part refers to, by their ids."""
        folder, name = posixpath.split(part)
        listing = f"{folder}/_rels/{name}.rels"
        return {
            link.attrib["Id"]: posixpath.normpath(
                posixpath.join(f"/{folder}", link.attrib["Target"])
            )[1:]
            for link in (self._tree(listing) if listing in self.parts else ())
        }


def check_span(sheet: str, rows: int, columns: int, values: int | None = None) -> None:
    """Refuse a sheet whose cells are too many, or too far apart."""
    advice = f"Delete any stray cell far from the table in sheet {sheet!r}, or save it as CSV."
    check_cells(rows, columns, advice, values)


@cache
def column_of(letters: str) -> int:
    """Turn A into 0 and AA into 26. Importing openpyxl for this would slow every read."""
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(letters[::-1])) - 1
