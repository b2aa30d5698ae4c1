"""Files larger than memory: a random sample of the whole, and then one batch at a time."""

import codecs
import os
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, Protocol

import numpy as np
import pyarrow as pa

from fillin.core.arrays import Floats, Ints
from fillin.core.errors import FillinError, warn
from fillin.core.memory import sample_size, usable_memory
from fillin.core.messages import Argument, DataLoss
from fillin.files.catalogue import CSV, PARQUET
from fillin.files.document import Document, Edits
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


class LargeFile(Protocol):
    """A table that is never held whole.

    Attributes:
        sample: rows drawn at random from all of it, in the file's order.
    """

    sample: Document
    settings: ReadSettings
    n_rows: int
    n_batches: int

    def batches(self) -> Iterator[Document]:
        """Read the file again, a part at a time."""

    def resample(self, rows: Ints) -> None:
        """Make some ascending rows the sample."""


def open_large(
    source: str, settings: ReadSettings, sample_rows: int | None, rng: np.random.Generator
) -> LargeFile | None:
    """Sample a file if it is large or `sample_rows` is given. Otherwise return None."""
    path = place_of(source)
    large: LargeFile | None = None
    if path and (path.is_file() or path.is_dir()):
        with opened(source, settings) as (stream, origin):
            if stream and origin.form is CSV and (sample_rows or _is_large(stream)):
                large = _LargeText(path, settings, sample_rows, rng)
        if origin.form is PARQUET and not origin.packing.extension:
            files = PARQUET.call("parquet_files:ParquetFiles", path)
            most_cells = min(LARGE_CELLS, usable_memory() / _MEMORY_A_CELL)
            if sample_rows or files.n_rows * len(files.schema) > most_cells:
                large = _LargeParquet(files, settings, sample_rows, rng)
    if large:
        large.sample.origin = origin
        if codes := large.sample.found_codes:
            large.settings = replace(settings, missing=[*settings.missing, *codes])
    elif sample_rows and (path is None or os.path.exists(source)):
        raise FillinError(
            Argument("sample_rows"), " reads twice, so it needs a CSV or Parquet file."
        )
    return large


@contextmanager
def batch_writer(large: LargeFile, target: Target) -> Iterator[Callable[[Document, Edits], None]]:
    """Open the output. Each batch is written on a thread while the next one is filled."""
    large.sample.check_target(target)
    with large.sample.writer(target) as write, ThreadPoolExecutor(1) as writer:
        pending: list[Future[None]] = []

        def submit(batch: Document, edits: Edits) -> None:
            if pending:
                pending.pop().result()
            pending.append(writer.submit(write, batch, edits))

        yield submit
        if pending:
            pending.pop().result()


def _is_large(text: IO[bytes]) -> bool:
    """Tell whether text needs batches. It is read, since a compressed file hides its size."""
    room = usable_memory()
    while room > 0 and text.tell() <= LARGE_TEXT_BYTES:
        if not (piece := text.read(2**24)):
            return False
        room -= _FILL_TO_READ * memory_for_text(piece)
    return True


class _LargeParquet:
    def __init__(
        self,
        files: Any,
        settings: ReadSettings,
        asked: int | None,
        rng: np.random.Generator,
    ) -> None:
        self._files, self.settings, self.n_rows = files, settings, files.n_rows
        size = min(self.n_rows, asked or sample_size(len(files.schema)))
        self.sample = self._take(np.sort(rng.choice(self.n_rows, size, replace=False)))

    def resample(self, rows: Ints) -> None:
        origin, self.sample = self.sample.origin, self._take(rows)
        self.sample.origin = origin

    def _take(self, chosen: Ints) -> Document:
        files, parts, first = self._files, [], 0
        for table in files.tables(BATCH_CELLS):
            start, end = np.searchsorted(chosen, [first, first + len(table)])
            parts.append(table.take(chosen[start:end] - first))
            first += len(table)
        self.n_batches = len(parts)
        return self._document(pa.concat_tables(parts).combine_chunks(), check=True)

    def batches(self) -> Iterator[Document]:
        for table in self._files.tables(BATCH_CELLS):
            yield self._document(table, check=False)

    def _document(self, table: Any, check: bool) -> Document:
        return PARQUET.call("parquet:Parquet", table, self._files, self.settings, check)


class _LargeText:
    def __init__(
        self, path: Path, settings: ReadSettings, asked: int | None, rng: np.random.Generator
    ) -> None:
        self._path, self.settings = path, settings
        self._size = int(min(BATCH_BYTES, usable_memory() / _MEMORY_A_BYTE))
        with unpacked(path, settings.sheet) as (stream, _):
            start = stream.read(2**20)
            start += stream.readline(2**20)
            # Wide encodings put zero bytes after the line feed's own.
            start += stream.read(-len(start) % 4) if b"\0" in start else b""
            # ASCII shows nothing of the encoding, so look on for the first other character.
            while start.isascii() and b"\0" not in start and not settings.encoding:
                if not (piece := stream.read(2**20) + stream.readline(2**20)):
                    break
                start = piece
        self._encoding = find_encoding(start, settings.encoding)
        text, _ = next(self._texts())
        self._dialect = find_dialect(text, settings.separator)
        self._sample = self._draw(asked, lambda rows: rng.random(len(rows)))
        self.sample: Document = self._sample

    def resample(self, rows: Ints) -> None:
        self._sample = self._draw(len(rows), lambda some: 1.0 - np.isin(some, rows))
        self._sample.origin, self.sample = self.sample.origin, self._sample

    def batches(self) -> Iterator[Document]:
        unread: dict[str, dict[int, str]] = {}
        for grid, layout in self._pieces():
            region = Region(self._sample.region.positions, layout.rows, layout.header)
            check_rows_are_whole(grid, region)
            parsed = parse_like(region.columns(grid), self._sample.parsed, self.settings)
            batch = Delimited(grid, region, parsed, self._encoding, [])
            for name, column in parsed.items():
                lines = grid.first_line + layout.rows[[*(cells := column.unread)]]
                unread.setdefault(name, {}).update(zip(lines, cells.values(), strict=True))
            yield batch
        # The sample's note counted only its own.
        noted = sum(len(column.unread) for column in self._sample.parsed.values())
        if sum(map(len, unread.values())) > noted:
            warn(*on_unread(unread, "line {}".format))

    def _draw(self, asked: int | None, keys_of: Callable[[Ints], Floats]) -> Delimited:
        """Sample in one pass: give each row a key, and keep the rows with the lowest under 1."""
        self.n_rows = self.n_batches = 0
        keys, lines, texts = np.zeros(0), np.zeros(0, np.int64), pa.array([], pa.large_string())
        layouts, losses, worst = [], [], 1.0
        for grid, layout in self._pieces():
            layouts.append(layout)
            del layouts[1:-1]
            losses += [note for note in layout.notes if isinstance(note, DataLoss)]
            fresh = keys_of(self.n_rows + np.arange(len(layout.rows)))
            self.n_rows, self.n_batches = self.n_rows + len(layout.rows), self.n_batches + 1
            rows = layout.rows[fresh < worst]
            keys, lines = (
                np.append(keys, fresh[fresh < worst]),
                np.append(lines, rows + grid.first_line),
            )
            texts = pa.concat_arrays(
                [texts, grid.pieces(np.c_[grid.starts[rows], grid.starts[rows + 1]])]
            )
            if len(keys) > (size := asked or sample_size(len(layout.names))):
                worst = np.partition(keys, size)[size]
                kept = keys < worst
                keys, lines, texts = keys[kept], lines[kept], texts.filter(kept)
        if not layouts:
            raise FillinError("The file holds no table: it is empty.")
        grid = _SampleGrid(bytes(raw_bytes(texts)), self._dialect)
        grid.lines = lines
        notes = list(dict.fromkeys(layouts[0].notes + losses + layouts[-1].notes))
        layout = replace(layouts[0], rows=np.arange(len(grid.widths)), notes=notes)
        return parse_table(grid, layout, self._encoding, self.settings)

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
                yield grid, (first := find_layout(grid, self.settings, more))
            else:
                rows, notes = Body(grid, first.names, first.pattern).records(0, self.settings, more)
                yield grid, replace(first, header=None, rows=rows, notes=notes)

    def _texts(self) -> Iterator[tuple[bytes, bool]]:
        """Yield UTF-8 pieces, and whether more follow. The last is long enough for a footer."""
        decoder = codecs.getincrementaldecoder(self._encoding)()
        with unpacked(self._path, self.settings.sheet) as (stream, _):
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
