"""Files larger than memory: a random sample of the whole, and then one batch at a time."""

import codecs
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from typing import IO, Any

import numpy as np
import pyarrow as pa
from numpy.random import Generator

from fillin.core.arrays import Floats, Ints
from fillin.core.errors import FillinError, warn
from fillin.core.memory import sample_size, usable_memory
from fillin.core.messages import Argument, DataLoss
from fillin.files.catalogue import CSV, PARQUET
from fillin.files.document import Document, Edits, Origin, Rewriter
from fillin.files.formats.delimited import Delimited, check_rows_are_whole, parse_table
from fillin.files.formats.dialect import find_dialect, find_encoding, wrong_encoding
from fillin.files.formats.splitting import TextGrid
from fillin.files.layout.body import Body
from fillin.files.layout.finding import TableBounds, find_layout
from fillin.files.layout.region import Region
from fillin.files.limits import memory_for_text
from fillin.files.reading import opened
from fillin.files.settings import ReadSettings
from fillin.files.streams import Target, place_of, unpacked
from fillin.files.texts import raw_bytes
from fillin.files.values.columns import on_unread, parse_like
from fillin.files.writing import BATCH_CELLS

# Fixed sizes, rather than the machine's memory, so that one seed gives one result anywhere.
LARGE_TEXT_BYTES = 300_000_000
LARGE_CELLS = 40_000_000
BATCH_BYTES = 2**24
# Where memory is short, batches begin sooner and are smaller. These estimate a fill's bytes for
# each cell, its memory over that of reading, and a batch's bytes for each byte of its text.
_MEMORY_A_CELL, _FILL_TO_READ, _MEMORY_A_BYTE = 100, 3, 500


class LargeFile(ABC):
    """A table that is never held whole.

    Attributes:
        sample: `size` rows drawn at random from all of it, in the file's order.
    """

    def __init__(self, origin: Origin, settings: ReadSettings, size: int, rng: Generator) -> None:
        self._origin, self._settings = origin, settings
        self._draw(size, lambda rows: rng.random(len(rows)))

    def resample(self, rows: Ints) -> None:
        """Make some ascending rows the sample."""
        self._draw(len(rows), lambda some: 1.0 - np.isin(some, rows))

    def batches(self) -> Iterator[Document]:
        """Read the file again, a part at a time. Its codes for gaps are those of the sample."""
        codes = [*(self._settings.missing or ()), *self.sample.found_codes, "none"]
        return self._batches(replace(self._settings, missing=codes))

    @contextmanager
    def writer(self, target: Target) -> Iterator[Rewriter]:
        """Open the output. Each batch is written on a thread while the next one is filled."""
        self.sample.check_target(target)
        with self.sample.writer(target) as write, ThreadPoolExecutor(1) as pool:
            pending: Future[None] = pool.submit(lambda: None)

            def submit(batch: Document, edits: Edits) -> None:
                nonlocal pending
                pending.result()
                pending = pool.submit(write, batch, edits)

            yield submit
            pending.result()

    def _draw(self, size: int, keys_of: Callable[[Ints], Floats]) -> None:
        """Sample in one pass: give each row a key, and keep the rows with the lowest under 1."""
        self.n_rows = self.n_batches = 0
        keys, held, worst = np.zeros(0), list[Any](), 1.0
        for table in self._tables():
            fresh = keys_of(self.n_rows + np.arange(len(table)))
            self.n_rows, self.n_batches = self.n_rows + len(table), self.n_batches + 1
            keys = np.append(keys, fresh[fresh < worst])
            held.append(table.filter(fresh < worst))
            if len(keys) > size:
                worst = np.partition(keys, size)[size]
                held = [pa.concat_tables(held).filter(keys < worst).combine_chunks()]
                keys = keys[keys < worst]
        self.sample = self._document(pa.concat_tables(held).combine_chunks(), self._settings)
        self.sample.origin = self._origin

    @abstractmethod
    def _tables(self) -> Iterator[Any]:
        """Yield each batch's rows, as they are stored, in an Arrow table."""

    @abstractmethod
    def _document(self, table: Any, settings: ReadSettings) -> Document:
        """Read some of those rows."""

    def _batches(self, settings: ReadSettings) -> Iterator[Document]:
        return (self._document(table, settings) for table in self._tables())


def open_large(
    source: str, settings: ReadSettings, sample_rows: int | None, rng: Generator
) -> LargeFile | None:
    """Sample a file if it is large or `sample_rows` is given. Otherwise return None."""
    path = place_of(source)
    if path and (path.is_file() or path.is_dir()):
        with opened(source, settings) as (stream, origin):
            if stream and origin.form is CSV and (sample_rows or _is_large(stream)):
                return _LargeText(origin, settings, sample_rows, rng)
        if origin.form is PARQUET and not origin.packing.extension:
            files = PARQUET.call("parquet_files:ParquetFiles", path)
            most_cells = min(LARGE_CELLS, usable_memory() / _MEMORY_A_CELL)
            if sample_rows or files.n_rows * len(files.schema) > most_cells:
                size = sample_rows or sample_size(len(files.schema))
                return _LargeParquet(files, origin, settings, size, rng)
    if sample_rows and (path is None or os.path.exists(source)):
        raise FillinError(
            Argument("sample_rows"), " reads twice, so it needs a CSV or Parquet file."
        )
    return None


def _is_large(text: IO[bytes]) -> bool:
    """Tell whether text needs batches. It is read, since a compressed file hides its size."""
    room = usable_memory()
    while room > 0 and text.tell() <= LARGE_TEXT_BYTES:
        if not (piece := text.read(2**24)):
            return False
        room -= _FILL_TO_READ * memory_for_text(piece)
    return True


class _LargeParquet(LargeFile):
    def __init__(self, files: Any, *sampling: Any) -> None:
        self._files = files
        super().__init__(*sampling)

    def _tables(self) -> Iterator[Any]:
        return self._files.tables(BATCH_CELLS)

    def _document(self, table: Any, settings: ReadSettings) -> Document:
        return PARQUET.call("parquet:Parquet", table, self._files, settings)


class _LargeText(LargeFile):
    sample: Delimited

    def __init__(self, origin: Origin, settings: ReadSettings, asked: int | None, rng: Generator):
        self._origin, self._settings = origin, settings
        self._size = int(min(BATCH_BYTES, usable_memory() / _MEMORY_A_BYTE))
        with unpacked(origin.path, settings.sheet) as (stream, _):
            # ASCII shows nothing of the encoding, so look on for the first other character.
            pieces = iter(lambda: stream.read(2**20) + stream.readline(2**20), b"")
            start = next((piece for piece in pieces if not piece.isascii() or 0 in piece), b"")
            # Wide encodings put zero bytes after the line feed's own.
            start += stream.read(-len(start) % 4) if 0 in start else b""
        self._encoding = find_encoding(start, settings.encoding)
        self._dialect = find_dialect(next(self._texts())[0], settings.separator)
        if not (first := next(self._pieces(), None)):
            raise FillinError("The file holds no table: it is empty.")
        self._layout = first[1]
        super().__init__(origin, settings, asked or sample_size(len(self._layout.names)), rng)

    def _tables(self) -> Iterator[Any]:
        notes, losses = self._layout.notes, list[str]()
        for grid, layout in self._pieces():
            notes, rows = layout.notes, layout.rows
            losses += [note for note in notes if isinstance(note, DataLoss)]
            texts = grid.pieces(np.c_[grid.starts[rows], grid.starts[rows + 1]])
            yield pa.table({"line": rows + grid.first_line, "text": texts})
        self._notes = list(dict.fromkeys(self._layout.notes + losses + notes))

    def _document(self, table: Any, settings: ReadSettings) -> Document:
        grid = _SampleGrid(bytes(raw_bytes(table["text"].combine_chunks())), self._dialect)
        grid.lines = table["line"].to_numpy()
        layout = replace(self._layout, rows=np.arange(len(grid.widths)), notes=self._notes)
        return parse_table(grid, layout, self._encoding, settings)

    def _batches(self, settings: ReadSettings) -> Iterator[Document]:
        unread: dict[str, dict[int, str]] = {}
        for grid, layout in self._pieces():
            region = Region(self.sample.region.positions, layout.rows, layout.header)
            check_rows_are_whole(grid, region)
            parsed = parse_like(region.columns(grid), self.sample.parsed, settings)
            for name, column in parsed.items():
                lines = grid.first_line + layout.rows[[*(cells := column.unread)]]
                unread.setdefault(name, {}).update(zip(lines, cells.values(), strict=True))
            yield Delimited(grid, region, parsed, self._encoding, [])
        # The sample's note counted only its own.
        noted = sum(len(column.unread) for column in self.sample.parsed.values())
        if sum(map(len, unread.values())) > noted:
            warn(*on_unread(unread, "line {}".format))

    def _pieces(self) -> Iterator[tuple[TextGrid, TableBounds]]:
        rest, line, first = b"", 1, None
        for text, more in self._texts():
            grid = TextGrid(rest + text, self._dialect, more, line)
            rest = grid.content[grid.end :]
            if len(rest) > 2 * max(self._size, 2**20):
                raise FillinError(
                    f"The row at {grid.place(len(grid.widths))} never ends. Is a quote left open?"
                )
            if not grid.end:
                continue
            line += grid.lines_before(len(grid.widths))
            if first is None:
                yield grid, (first := find_layout(grid, self._settings, more))
            else:
                rows, notes = Body(grid, first.names, first.pattern).records(
                    0, self._settings, more
                )
                yield grid, replace(first, header=None, rows=rows, notes=notes)

    def _texts(self) -> Iterator[tuple[bytes, bool]]:
        """Yield UTF-8 pieces, and whether more follow. The last is long enough for a footer."""
        decoder = codecs.getincrementaldecoder(self._encoding)()
        with unpacked(self._origin.path, self._settings.sheet) as (stream, _):
            piece, more = stream.read(self._size), True
            while more:
                following = stream.read(self._size)
                more = len(following) == self._size
                try:
                    text = decoder.decode(piece if more else piece + following, not more).encode()
                except UnicodeError:
                    raise wrong_encoding(self._encoding) from None
                yield text, more
                piece = following


class _SampleGrid(TextGrid):
    """Rows from all over a file, which remember where they stood."""

    lines: Ints

    def place(self, row: int) -> str:
        return f"line {self.lines[row]}"
