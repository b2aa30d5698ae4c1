"""CSV and its kin: read the table, and write the file again with only some cells changed."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import IO, Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fillin.core.arrays import Bools, Ints
from fillin.core.errors import FillinError
from fillin.core.messages import Argument, Message
from fillin.files.catalogue import CSV, TSV, Format
from fillin.files.document import Edits, StyledDocument
from fillin.files.formats.dialect import find_dialect, to_utf8
from fillin.files.formats.splitting import TextGrid
from fillin.files.layout.finding import TableBounds, find_layout
from fillin.files.layout.region import Region
from fillin.files.limits import check_text_size
from fillin.files.settings import ReadSettings, assumed
from fillin.files.texts import Texts, in_quotes, joined, needs_quotes, raw_bytes
from fillin.files.values.columns import parse_columns
from fillin.files.values.parsing import Parsed

# Byte ranges of the text, and what takes the place of each.
Patch = tuple[Ints, Texts]


class Delimited(StyledDocument):
    """A text file, or a piece of one.

    Attributes:
        original: its bytes, if encoding the text again would not give them. Shift JIS has two
            codes for some characters.
        gap: what stands for a new gap, in a file that has none to copy.
    """

    original: bytes | None = None
    gap = ""

    def __init__(
        self,
        grid: TextGrid,
        region: Region,
        parsed: Mapping[str, Parsed],
        encoding: str,
        notes: list[str],
    ) -> None:
        super().__init__(parsed, notes, region.header is not None)
        self.grid, self.region, self.encoding = grid, region, encoding

    def keeps_form(self, form: Format | None) -> bool:
        return form in (None, TSV if self.grid.dialect.separator == "\t" else CSV)

    def repeating(self, sources: Ints, added: Ints) -> Self:
        longer = super().repeating(sources, added)
        longer.is_new = self.original is not None
        rows, starts = self.region.rows, self.grid.starts
        copied, before = rows[sources[added]], rows[added - np.arange(len(added))]
        lines = np.insert(np.arange(len(starts) - 1), before, copied)
        content = self.grid.content
        pieces = [content[starts[line] : starts[line + 1]] for line in lines.tolist()]
        longer.grid = type(self.grid)(b"".join([content[: starts[0]], *pieces]), self.grid.dialect)
        moved = rows + before.searchsorted(rows, "right")
        places = np.insert(moved, added - np.arange(len(added)), before + np.arange(len(before)))
        longer.region = replace(self.region, rows=places)
        return longer

    def rewrite(self, stream: IO[bytes], edits: Edits) -> None:
        patches = list(self._patches(edits))
        spans = np.concatenate([np.zeros((0, 2), np.int64), *(spans for spans, _ in patches)])
        texts = pa.concat_arrays([_repeated("", 0), *(texts for _, texts in patches)])
        order = np.argsort(spans[:, 0], kind="stable")
        edges = np.concatenate([[0], spans.take(order, axis=0).ravel(), [self.grid.end]])
        texts = pa.concat_arrays([texts.take(order), _repeated("", 1)])
        try:
            stream.write(self._spliced(edges, texts))
        except UnicodeEncodeError as error:
            raise FillinError(
                f"A fill holds {error.object[error.start]!r}, which {self.encoding} lacks. "
                "Save the file as UTF-8."
            ) from None

    def _spliced(self, edges: Ints, texts: Texts) -> bytes | memoryview:
        """Join the stretches between each pair of edges, each followed by its new text."""
        if self.original is None:
            content = raw_bytes(joined([self.grid.pieces(edges.reshape(-1, 2)), texts]))
            return (
                content if self.encoding == "utf-8" else str(content, "utf-8").encode(self.encoding)
            )
        stretches = self.grid.pieces(np.c_[edges[:-1], edges[1:]]).to_pylist()
        places = np.cumsum([0, *(len(text.encode(self.encoding)) for text in stretches)])
        return b"".join(
            self.original[start:end] + text.encode(self.encoding)
            for (start, end), text in zip(places.reshape(-1, 2), texts.to_pylist(), strict=True)
        )

    def _patches(self, edits: Edits) -> Iterator[Patch]:
        """Yield the changes. Those at one place come in the order in which they are to stand."""
        rows, positions = self.region.rows, self.region.positions
        if edits.dropped is not None:
            gone = rows[edits.dropped]
            yield (
                np.c_[self.grid.starts[gone], self.grid.starts[gone + 1]],
                _repeated("", len(gone)),
            )
            return
        names = {position: name for name, position in positions.items()}
        last = max(names)
        # A row that ends early first gets the separators that lead up to its last change.
        widths = np.maximum(self.grid.widths[rows], 1)
        short = np.flatnonzero(widths <= last)
        reach = np.full(len(short), last if edits.marked else 0)
        for name, (filled, _) in edits.fills.items():
            reach = np.maximum(reach, positions[name] * np.isin(short, filled))
        for position in range(last + 1):
            if len(lacking := rows[short[(widths[short] <= position) & (position <= reach)]]):
                separators = _repeated(self.grid.dialect.separator, len(lacking))
                yield self.grid.spans(position, lacking), separators
            name = names.get(position, "")
            if name in edits.fills:
                yield self._cell_patch(name, edits.fills[name][0], self.spelled(name, edits))
            if name in edits.blanks:
                yield self._blank_patch(name, edits.blanks[name])
        if edits.marked:
            yield from self._mark_patches(edits, last)

    def _cell_patch(self, name: str, rows: Ints, texts: Texts) -> Patch:
        position = self.region.positions[name]
        spans, quoted = self._outer_spans(position, self.region.rows[rows])
        observed = np.flatnonzero(np.asarray(self.columns[name][:5000].is_valid()))[:200]
        if len(observed):
            others, others_quoted = self._outer_spans(position, self.region.rows[observed])
            quoted = np.full(len(rows), others_quoted.all())
            if self.grid.dialect.separator != " " and not self.grid.padded(others).any():
                # SPSS writes a gap as one space.
                spans[:, 0] -= self.grid.padded(spans) & (spans[:, 0] == spans[:, 1])
        return self._aligned(name, spans, self._quote(texts, quoted))

    def _aligned(self, name: str, spans: Ints, texts: Texts) -> Patch:
        """In a column that blanks line up, take or give blanks so that it stays in line."""
        rows, position = self.region.rows[:200], self.region.positions[name]
        others, _ = self._outer_spans(position, rows)
        for side, step in ((1, -1), (0, 1)):  # Flush right, or else flush left.
            edges = others[:, side] - self.grid.starts[rows]
            room = self.grid.blanks_beside(others, step)
            if np.bincount(edges).max() > 0.7 * len(rows) > 1 and (room > 1).any():
                spare = self.grid.blanks_beside(spans, step) - (self.grid.dialect.separator == " ")
                excess = np.asarray(pc.utf8_length(texts)) - (spans[:, 1] - spans[:, 0])
                spans[:, 1 - side] += step * np.minimum(excess, spare).clip(0)
                padding = pc.binary_repeat(_repeated(" ", len(texts)), (-excess).clip(0))
                return spans, joined([texts, padding][::step])
        return spans, texts

    def _blank_patch(self, name: str, rows: Ints) -> Patch:
        spans, _ = self._outer_spans(self.region.positions[name], self.region.rows[rows])
        marks = Counter(mark for parsed in self.parsed.values() for mark in sorted(parsed.marks))
        usable = [mark for mark, _ in marks.most_common() if mark in self.parsed[name].gaps]
        # An empty cell would vanish between blanks, and a row of them would pass for padding.
        visible = self.grid.dialect.separator == " " or len(self.parsed) == 1
        mark = usable[0] if usable else self.gap or ("NA" if visible else "")
        return self._aligned(name, spans, _repeated(mark, len(rows)))

    def _mark_patches(self, edits: Edits, last: int) -> Iterator[Patch]:
        separator = self.grid.dialect.separator
        marks = edits.marks(list(self.parsed), len(self.region.rows))
        flags = [pa.array(column).cast(pa.large_string()) for column in marks.values()]
        ends = self._outer_spans(last, self.region.rows)[0][:, [1, 1]]
        yield ends, joined([_repeated("", len(ends)), *flags], separator)
        if self.region.header is not None:
            spans, quoted = self._outer_spans(last, np.array([self.region.header]))
            titles = self._quote(pa.array(marks, pa.large_string()), quoted.repeat(len(marks)))
            yield spans[:, [1, 1]], _repeated(separator.join(["", *titles.to_pylist()]), 1)

    def _outer_spans(self, position: int, rows: Ints) -> tuple[Ints, Bools]:
        """Return cells' ranges with their quotes, and which have quotes."""
        spans = self.grid.spans(position, rows)
        quoted = self.grid.quoted(spans)
        return spans + np.outer(quoted, [-1, 1]), quoted

    def _quote(self, texts: Texts, wanted: Bools) -> Texts:
        dialect = self.grid.dialect
        wanted = wanted | needs_quotes(texts, dialect.separator, dialect.quote)
        if not wanted.any():
            return texts
        return pc.if_else(wanted, in_quotes(texts, dialect.quote, dialect.escape), texts)


def read_delimited(content: bytes, settings: ReadSettings) -> Delimited:
    """Read a whole text file."""
    check_text_size(content)
    text, encoding = to_utf8(content, settings.encoding)
    grid = TextGrid(text, find_dialect(text, settings.separator))
    document = parse_table(grid, find_layout(grid, settings), encoding, settings)
    if len(document.parsed) == 1 and document.has_header and not settings.separator:
        _check_is_one_column(grid, document.region)
    if encoding != "utf-8" and text.decode().encode(encoding) != content:
        document.original = content
    return document


def parse_table(
    grid: TextGrid, layout: TableBounds, encoding: str, settings: ReadSettings
) -> Delimited:
    """Read the columns of the table in a text's cells."""
    region, remarks = Region.of(grid, layout)
    check_rows_are_whole(grid, region)
    separator = grid.dialect.separator
    implied = "." if separator in (",", " ", "::") else None
    # Between commas, only a cell in quotes can hold one.
    quoted = grid.content.find(ord(grid.dialect.quote), grid.starts[region.rows[0]]) >= 0
    if separator == "," and not quoted:
        settings = replace(settings, decimal=settings.decimal or ".")
    parsed, assumptions = parse_columns(region.columns(grid), settings, implied)
    notes: list[str] = []
    if encoding != "utf-8" and not settings.encoding:
        notes.append(assumed(f"Read the text as {encoding}", "encoding"))
    if separator != "," and len(parsed) > 1 and not settings.separator:
        name = {"\t": "tabs", " ": "spaces"}.get(separator, repr(separator))
        notes.append(assumed(f"Split the cells at {name}", "separator"))
    return Delimited(grid, region, parsed, encoding, notes + layout.notes + remarks + assumptions)


def check_rows_are_whole(grid: TextGrid, region: Region) -> None:
    """Refuse short rows between blanks, where nothing shows which cell is the absent one."""
    widths = grid.widths[region.rows]
    short = region.rows[(widths > 0) & (widths <= max(region.positions.values()))]
    if grid.dialect.separator == " " and len(short):
        raise FillinError(
            f"Spaces separate the cells, and {grid.place(short[0])} has too few, so its gaps "
            "cannot be placed. Write NA in each gap, or name another ",
            Argument("separator"),
            ".",
        )


def _check_is_one_column(grid: TextGrid, region: Region) -> None:
    """Refuse a table that has not been split: by a rare separator, or as Excel saves one."""
    rows = [row for row in (region.header, *region.rows[:60]) if row is not None]
    lines = ["".join(grid.row(row)) for row in rows if grid.filled[row]]
    for mark in dict.fromkeys(re.findall(r"""[^\w .()\[\]"'/%&+-]""", lines[0])):
        if len({line.count(mark) for line in lines}) == 1:
            cell, remedy = "cell", Message("Add ", Argument("separator", mark))
            if mark in ",;":
                cell, remedy = "quoted cell", Message("Split it into columns and save it again")
            raise FillinError(
                f"Each line is one {cell}, such as {lines[0][:60]!r}. ",
                *(remedy, ", or add ", Argument("separator", "tab"), " if it is one column."),
            )


def _repeated(text: str, count: int) -> Any:
    return pa.repeat(pa.scalar(text, pa.large_string()), count)
