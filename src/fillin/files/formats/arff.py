"""Weka's ARFF: declared columns above comma-separated rows, written back as any text is."""

import re
from dataclasses import replace
from typing import IO

import numpy as np
import pyarrow.compute as pc

from fillin.core.arrays import Bools, Ints
from fillin.core.errors import FillinError
from fillin.data.notation import MARKS
from fillin.files.catalogue import ARFF, Format
from fillin.files.document import Edits
from fillin.files.formats.delimited import Delimited
from fillin.files.formats.dialect import Dialect, to_utf8
from fillin.files.formats.splitting import TextGrid
from fillin.files.layout.region import Region
from fillin.files.limits import check_text_size
from fillin.files.settings import ReadSettings, split_names
from fillin.files.texts import Texts, each_distinct, raw_bytes
from fillin.files.values.columns import distinct_names, parse_columns
from fillin.files.values.gaps import codes_by_column

_QUOTED = r"""'(?<![^\s,{]')(?:\\.|[^'\\\r\n])*'|"(?<![^\s,{]")(?:\\.|[^"\\\r\n])*["]"""
_QUOTED_OR_COMMENT = re.compile(rf"{_QUOTED}|%[^\r\n]*".encode())
# The name, the type, and a date's format.
_ATTRIBUTE = re.compile(
    rf"(?im)^[ \t]*@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{|\w+)[ \t]*({_QUOTED}|[^\s%]*)"
)
_DATA = re.compile(rb"(?im)^[ \t]*@data\b")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
# The fields of Java's date formats, and of Python's.
_DAY_FIELDS = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM?": "%m", "dd?": "%d"}
_TIME_FIELDS = {"HH?": "%H", "hh?": "%I", "mm?": "%M", "ss?": "%S", "S+": "%f", "a": "%p"}


class ArffGrid(TextGrid):
    """Cells in either kind of quotes, with escapes, and comments at the end of any line."""

    def __init__(self, content: bytes, dialect: Dialect, first_line: int = 1) -> None:
        def masked(found: re.Match[bytes]) -> bytes:
            if found[0].startswith(b"%"):
                return b"\t" * len(found[0])  # Spaces would be room for a fill.
            return (b"_" * (len(found[0]) - 2)).center(len(found[0]), dialect.quote.encode())

        # The cells are found in a plainer text of the same length, and read from the true one.
        super().__init__(_QUOTED_OR_COMMENT.sub(masked, content), dialect, first_line=first_line)
        self.content = content

    def _texts(self, spans: Ints) -> Texts:
        texts = self.pieces(spans)
        if b"\\" not in bytes(raw_bytes(texts)):
            return texts
        return pc.if_else(self.quoted(spans), each_distinct(texts, _unescaped), texts)


class Arff(Delimited):
    """The grid begins at the line `@data`. What stands above it is kept as text."""

    gap = "?"

    def __init__(self, content: bytes, settings: ReadSettings) -> None:
        check_text_size(content)
        text, encoding = to_utf8(content, settings.encoding)
        start = found.start() if (found := _DATA.search(text)) else len(text)
        self._head, body = text[:start].decode(), text[start:]
        declared = _ATTRIBUTE.findall(self._head)
        names, notes = distinct_names([_unquoted(name) for name, _, _ in declared])
        quote = '"' if body.count(b'"') > body.count(b"'") else "'"
        grid = ArffGrid(body, Dialect(",", quote, "\\"), self._head.count("\n") + 1)
        region = Region({name: at for at, name in enumerate(names)}, _records(grid, len(names)))
        codes = codes_by_column(settings, names)
        kept = {name: codes[name].values for name in names}
        textual, formats = split_names(settings.text, names) or [], {}
        for name, (_, kind, java_format) in zip(names, declared, strict=True):
            if kind.lower() in ("{", "string"):  # Whatever it looks like, only ? is a gap here.
                textual.append(name)
                kept[name] |= MARKS
            elif kind.lower() == "date" and (pattern := _date_format(_unquoted(java_format))):
                formats[name] = pattern

        def cells(name: str, rows: slice) -> Texts:
            """Empty the gaps of a column of text, in which '?' in quotes is a value."""
            position, lines = region.positions[name], region.rows[rows]
            texts = grid.column(position, lines)
            if "?" not in kept[name] - codes[name].values:
                return texts
            bare = ~grid.quoted(grid.spans(position, lines))
            return pc.if_else(pc.and_(pc.equal(texts, "?"), bare), "", texts)

        source = replace(region.columns(grid), cells=cells, date_formats=formats)
        settings = replace(settings, text=textual, not_missing=kept, decimal=".")
        parsed, assumptions = parse_columns(source, settings, ".")
        super().__init__(grid, region, parsed, encoding, notes + assumptions)
        self.has_header = True

    def keeps_form(self, form: Format | None) -> bool:
        return form in (None, ARFF)

    def rewrite(self, stream: IO[bytes], edits: Edits) -> None:
        names = edits.marks(list(self.parsed), len(self.frame))
        marks = "".join(f"@attribute {_quoted(name)} {{0,1}}\n" for name in names)
        stream.write((self._head + marks).encode(self.encoding))
        super().rewrite(stream, edits)

    def _quote(self, texts: Texts, wanted: Bools) -> Texts:
        special = pc.match_substring_regex(texts, r"""[\s,%{}"'\\]|^\?$""")
        wanted, quote = wanted | np.asarray(special), self.grid.dialect.quote
        quoted = each_distinct(texts.filter(wanted), lambda text: _quoted(text, quote))
        return pc.replace_with_mask(texts, wanted, quoted)


def _quoted(text: str, quote: str = "'") -> str:
    escapes = {sign: f"\\{letter}" for letter, sign in _ESCAPES.items()}
    table = str.maketrans(escapes | {"\\": "\\\\", quote: f"\\{quote}"})
    return f"{quote}{text.translate(table)}{quote}"


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), text)


def _unquoted(text: str) -> str:
    return _unescaped(text[1:-1]) if text.startswith(("'", '"')) else text


def _date_format(java: str) -> str | None:
    """Translate a date's format, unless it has other fields or is a slip such as yyyy-mm-dd."""

    def translated(found: re.Match[str]) -> str:
        known = (_DAY_FIELDS | _TIME_FIELDS).items()
        fields = (new for old, new in known if re.fullmatch(old, found[0]))
        return next(fields, "%?") if found[2] else found[1]

    pattern = re.sub(r"'([^']*)'|([A-Za-z%])\2*", translated, java)
    fields = re.findall("%(.)", pattern)
    is_slip = "?" in fields or ("M" in fields and not {"H", "I"} & set(fields))
    return None if is_slip or len(set(fields)) < len(fields) else pattern


def _records(grid: TextGrid, width: int) -> Ints:
    rows = np.flatnonzero(grid.filled)[1:]
    if not len(rows) or not width:
        raise FillinError("The ARFF file holds no table: it lacks attributes, or rows after @data.")
    if grid.content.startswith(b"{", grid.starts[rows[0]]):
        raise FillinError("The ARFF file is sparse. Save it in full, as SparseToNonSparse does.")
    if len(odd := rows[grid.widths[rows] != width]):
        raise FillinError(
            f"The ARFF file has {width} attributes, but {grid.place(odd[0])} has "
            f"{grid.widths[odd[0]]} cells. Give each row one cell an attribute, parted by commas."
        )
    return rows
