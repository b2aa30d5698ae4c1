"""JSON Lines, or one JSON array of objects: read, and written again with only the gaps changed."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fillin.core.arrays import Bools
from fillin.core.errors import FillinError
from fillin.files.catalogue import JSON, JSON_LINES, Format
from fillin.files.document import Edits, StyledDocument
from fillin.files.formats.dialect import to_utf8
from fillin.files.limits import check_cells
from fillin.files.settings import ReadSettings
from fillin.files.texts import Texts, plain_text, python_values, spliced
from fillin.files.values.columns import TextColumns, parse_columns
from fillin.files.values.text import Text
from fillin.files.writing import TableWriter

_BETWEEN_RECORDS = re.compile(r"[\s,\[\]\ufeff]*")
_LITERAL = re.compile(r"true|false|-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_STRING = r'"[^"\\]*+(?:\\.[^"\\]*+)*+"'
# A key, and its value unless that is a list or an object.
_MEMBER = re.compile(rf"[\s,]*+({_STRING})[\s:]*+({_STRING}|[^\s,{{}}[]*)")
_NESTED = {list, dict}
# A value that is not a string is kept as the bytes that spell it.
_DECODER = json.JSONDecoder(parse_float=str.encode, parse_int=str.encode, parse_constant=str.encode)


class JsonRecords(StyledDocument):
    """One object a row. An absent key and null are gaps."""

    def __init__(self, content: bytes, settings: ReadSettings) -> None:
        text, self._encoding = to_utf8(content, settings.encoding or "utf-8")
        self._text = text.decode()
        self._nested: set[str] = set()
        self._spans, self._records = self._scan()
        names = list(dict.fromkeys(chain.from_iterable(self._records)))
        if not names:
            raise FillinError("The file holds no table: it is empty.")
        self._is_array = "[" in self._text[: self._spans[0][0]]
        if self._is_array and "]" not in self._text[self._spans[-1][1] :]:
            raise FillinError("Cannot read the JSON array: it ends too soon.")
        advice = "Save one object a row, with the same keys, as pandas' orient='records' does."
        n_values = sum(map(len, self._records))
        check_cells(len(self._records), len(names), advice, n_values)
        if len(self._records) == 1 and len(self._nested) == len(names):
            raise FillinError(f"The file is one object of lists or objects. {advice}")
        if re.search("[\ud800-\udfff]", "".join(names)):
            raise FillinError("A key holds half of a Unicode character.")
        source = TextColumns(names, len(self._records), self._cells, self._place)
        parsed, notes = parse_columns(source, settings, ".")
        if self._nested:
            notes.append("Lists and objects inside a record are read as text, and never filled.")
        super().__init__(parsed, notes)
        self.unfillable = tuple(name for name in names if name in self._nested)

    def keeps_form(self, form: Format | None) -> bool:
        return form in (None, JSON) or (form is JSON_LINES and not self._is_array)

    def rewrite(self, stream: IO[bytes], edits: Edits) -> None:
        patches = self._changes(edits) if edits.dropped is None else self._cuts(edits.dropped)
        stream.write(spliced(self._text, patches).encode(self._encoding))

    def _changes(self, edits: Edits) -> Iterator[tuple[int, int, str]]:
        changes: dict[int, dict[str, str]] = defaultdict(dict)
        for name, (rows, _) in edits.fills.items():
            for row, value in zip(rows.tolist(), self._as_json(name, edits), strict=True):
                changes[row][name] = value
        for name, rows in edits.blanks.items():
            for row in rows.tolist():
                changes[row][name] = "null"
        for name, flags in edits.marks(list(self.parsed), len(self._records)).items():
            for row, flag in enumerate(flags.tolist()):
                changes[row][name] = str(flag)
        return chain.from_iterable(self._patches(row, changes[row]) for row in sorted(changes))

    def _cuts(self, dropped: Bools) -> Iterator[tuple[int, int, str]]:
        """Remove records with the comma after them or, at the end, with the one before."""
        last = max(np.flatnonzero(~dropped), default=-1)
        for row in np.flatnonzero(dropped):
            start, end = self._spans[row]
            if row < last:
                yield start, self._spans[row + 1][0], ""
            else:
                yield self._spans[row - 1][1] if row else start, end, ""

    def _scan(self) -> tuple[list[tuple[int, int]], list[dict[str, Any]]]:
        spans, records, end = [], [], 0
        while (start := _next_record(self._text, end)) < len(self._text):
            try:
                record, end = _DECODER.raw_decode(self._text, start)
            except json.JSONDecodeError:
                record = None
            except RecursionError:
                raise FillinError(
                    f"The JSON at {self._line(start)} is nested too deeply."
                ) from None
            if not isinstance(record, dict):
                raise FillinError(f"The JSON at {self._line(start)} is not a whole object.")
            if not _NESTED.isdisjoint(map(type, record.values())):
                nested = [name for name, value in record.items() if type(value) in _NESTED]
                self._nested.update(nested)
                spelled = {
                    name: self._text[at:to].encode() for name, at, to in self._members(start)
                }
                record |= {name: spelled[name] for name in nested}
            spans.append((start, end))
            records.append(record)
        return spans, records

    def _cells(self, name: str, rows: slice) -> Texts:
        values = [record.get(name) for record in self._records[rows]]
        texts = [*map(_as_text, values)] if bool in set(map(type, values)) else values
        try:
            return pa.array(texts, pa.large_string()).fill_null("")
        except UnicodeError:
            raise FillinError(f"Key {name!r} holds half of a Unicode character.") from None

    def _place(self, row: int) -> str:
        return self._line(self._spans[row][0])

    def _line(self, position: int) -> str:
        return f"line {self._text.count(chr(10), 0, position) + 1}"

    def _as_json(self, name: str, edits: Edits) -> list[str]:
        """Write fills as strings or bare, as the column's own values are."""
        texts = self.spelled(name, edits).to_pylist()
        observed = np.flatnonzero(np.asarray(self.columns[name].is_valid()))
        values = (self._records[row][name] for row in observed[:1000])
        quoted = {_as_text(value): type(value) is str for value in values}
        fills = edits.fills[name][1]
        if quoted:
            usual = isinstance(self.parsed[name].style, Text) or all(quoted.values())
        else:
            usual = fills.dtype.kind in "Mm" or isinstance(fills[0], str)
        escaped = self._text.isascii() or not self._encoding.startswith("utf")
        return [
            text
            if _LITERAL.fullmatch(text) and not quoted.get(text, usual)
            else json.dumps(text, ensure_ascii=escaped)
            for text in texts
        ]

    def _members(self, start: int) -> Iterator[tuple[str, int, int]]:
        """Yield each key of a record, and where its value starts and ends."""
        end = start + 1
        while found := _MEMBER.match(self._text, end):
            key, (at, end) = found[1], found.span(2)
            if at == end:
                _, end = _DECODER.raw_decode(self._text, at)
            yield json.loads(key) if "\\" in key else key[1:-1], at, end

    def _patches(self, row: int, values: dict[str, str]) -> Iterator[tuple[int, int, str]]:
        """Replace the values of a record's keys, and add the keys that it lacks."""
        start, closing = self._spans[row]
        end = start + 1
        for name, at, end in self._members(start):
            if name in values:
                yield at, end, values[name]
        space = " " if '": ' in self._text[start:closing] else ""
        comma = f",{space}" if self._records[row] else ""
        for name, value in values.items():
            if name not in self._records[row]:
                yield end, end, f"{comma}{json.dumps(name, ensure_ascii=False)}:{space}{value}"
                comma = f",{space}"


@contextmanager
def lines_writer(stream: IO[bytes], array: bool = False, **_: Any) -> Iterator[TableWriter]:
    """Write an object a row, each on a line of its own, and perhaps within one array."""
    before, after = ("[\n", "") if array else ("", "\n")

    def write(table: Any) -> None:
        nonlocal before
        for record in _encoded(table):
            stream.write(f"{before}{record}{after}".encode())
            before = ",\n" if array else ""

    yield write
    if array:
        stream.write(b"[]\n" if "[" in before else b"\n]\n")


array_writer = partial(lines_writer, array=True)


def _next_record(text: str, position: int) -> int:
    found = _BETWEEN_RECORDS.match(text, position)
    return found.end() if found else position


def _as_text(value: str | bytes | bool | None) -> str:
    if isinstance(value, bytes):
        return value.decode()
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)


def _encoded(table: Any) -> Iterator[str]:
    names, columns = table.column_names, []
    for column in table.columns:
        if pa.types.is_temporal(column.type):
            column = plain_text(column)
        elif pa.types.is_floating(column.type):
            column = pc.if_else(pc.is_nan(column), None, column)
        columns.append(python_values(column))
    encode = json.JSONEncoder(ensure_ascii=False, default=str).encode
    for row in zip(*columns, strict=True):
        yield encode(dict(zip(names, row, strict=True)))
