"""Split text into cells, keeping where each one is, so that it alone can be rewritten."""

import codecs
from itertools import pairwise
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fillin.core.arrays import Array, Bools, Ints
from fillin.core.runtime import Run
from fillin.core.threads import threads_allowed
from fillin.files.formats.dialect import Dialect
from fillin.files.texts import Texts
from fillin.numerics.kernels import lean_kernel

_TAB, _LINE_FEED, _RETURN, _SPACE = 9, 10, 13, 32
# A shorter text is read sooner without loading the compiled splitter.
LONG_TEXT = 30_000
_LEAST_BLOCK, _MOST_BLOCK = 2**17, 2**21


class TextGrid:
    """The cells of UTF-8 text.

    With `more`, the text is a piece of a longer one: it ends with the last whole row, at `end`.
    """

    def __init__(
        self, content: bytes, dialect: Dialect, more: bool = False, first_line: int = 1
    ) -> None:
        self.content, self.dialect, self.first_line = content, dialect, first_line
        self.bytes = np.frombuffer(content, np.uint8)
        begin = len(codecs.BOM_UTF8) if content.startswith(codecs.BOM_UTF8) else 0
        # Blocks are cut at line ends. If one of those proves to be in quotes, there is one block.
        size = min(max(len(content) // 16, _LEAST_BLOCK), _MOST_BLOCK)
        cuts = {content.find(b"\n", at, at + size) + 1 for at in range(size, len(content), size)}
        rows = self._split([begin, *sorted(cuts - {0, len(content)}), len(content)], more)
        rows = self._split([begin, len(content)], more) if rows is None else rows
        assert rows is not None
        self.starts: Ints = rows[0]
        self._firsts, self._counts, self.filled = rows[1:, :-1]
        self.widths: Ints = self._counts.copy()
        self.end = int(self.starts[-1])
        bare = np.flatnonzero((self.widths == 1) & (self.filled == 0))
        self.widths[bare[~self.quoted(self.spans(0, bare))]] = 0

    def _split(self, cuts: list[int], more: bool) -> Ints | None:
        """Record the cells. Return each row's start, first cell, cells, and cells that hold text.

        One further entry marks the end. Returns None if a row runs over a cut.
        """
        text, dialect, run = self.bytes, self.dialect, Run(threads=threads_allowed())
        separator = np.frombuffer(dialect.separator.encode(), np.uint8)
        marks = separator, ord(dialect.quote), ord(dialect.escape)
        parts = [*pairwise(cuts)]

        def count(part: tuple[int, int]) -> Ints:
            """Bound a block's rows and separators from above."""
            pieces = (text[at : min(at + 2**18, part[1])] for at in range(*part, 2**18))
            counts = (
                [np.count_nonzero(piece <= _RETURN), np.count_nonzero(piece == separator[0])]
                for piece in pieces
            )
            return np.array([[3, 3], *counts]).sum(axis=0)

        breaks, separators = np.array(run.map(count, parts)).T
        firsts = np.cumsum([0, *(breaks + separators)]).tolist()
        offset: Any = np.int32 if len(text) < 2**31 - 2 else np.int64
        self._spans: Ints = np.empty((firsts[-1], 2), offset)

        def split(block: int) -> Ints:
            (start, end), rows = parts[block], np.empty((4, breaks[block]), np.int64)
            rows[:2, 0] = start, firsts[block]
            # One more byte shows that the block's last line has ended.
            given = text[: end + 1], *marks, more or end < len(text), self._spans, rows
            done = (_split if len(text) > LONG_TEXT else cast(Any, _split).py_func)(*given)
            return rows[:, : done + 1]

        found = run.map(split, range(len(parts)))
        if [rows[0, -1] for rows in found[:-1]] != cuts[1:-1]:
            return None
        return np.concatenate([*(rows[:, :-1] for rows in found), found[-1][:, -1:]], axis=1)

    def row(self, row: int) -> list[str]:
        first, content = self._firsts[row], self.content
        spans = self._spans[first : first + self.widths[row]]
        quoted = content.find(ord(self.dialect.quote), *self.starts[row : row + 2]) >= 0
        if quoted or len(spans) > 200:  # Python is quicker for a short, plain row.
            return self._texts(spans.astype(np.int64)).to_pylist()
        return [content[start:end].decode() for start, end in spans.tolist()]

    def column(self, position: int, rows: Ints) -> Texts:
        return self._texts(self.spans(position, rows))

    def place(self, row: int) -> str:
        return f"line {self.first_line + self.lines_before(row)}"

    def lines_before(self, row: int) -> int:
        """Count the line ends above a row."""
        end = self.starts[row]
        return self.content.count(b"\n", 0, end) or self.content.count(b"\r", 0, end)

    def spans(self, position: int | Ints, rows: Ints) -> Ints:
        """Return each cell's start and end, inside any quotes and padding. The arguments broadcast.

        A cell that a short row lacks is an empty range after the row's last cell.
        """
        lasts = self._counts[rows] - 1
        if (lasts >= np.max(position)).all():
            return self._spans.take(self._firsts[rows] + position, axis=0).astype(np.int64)
        spans = self._spans.take(self._firsts[rows] + np.minimum(position, lasts), axis=0)
        absent = position > lasts
        spans[absent] = (spans[absent, 1] + self.quoted(spans[absent]))[:, None]
        return spans.astype(np.int64)

    def quoted(self, spans: Ints) -> Bools:
        """Tell which cells stand in quotes."""
        starts, ends = spans.T
        inside = (starts > 0) & (ends < len(self.bytes))
        quote = ord(self.dialect.quote)
        opened = self.bytes.take(starts - 1, mode="clip") == quote
        return inside & opened & (self.bytes.take(ends, mode="clip") == quote)

    def padded(self, spans: Ints) -> Bools:
        """Tell which cells have a space before them."""
        return (spans[:, 0] > 0) & (self.bytes.take(spans[:, 0] - 1, mode="clip") == _SPACE)

    def blanks_beside(self, spans: Ints, step: int) -> Ints:
        """Count the spaces before each cell if `step` is -1, or after it if that is 1."""
        at = spans[:, 1] if step > 0 else spans[:, 0] - 1
        count, going = np.zeros(len(at), np.int64), np.arange(len(at))
        while len(going):
            places = at[going] + step * count[going]
            inside = (places >= 0) & (places < len(self.bytes))
            going = going[inside & (self.bytes.take(places, mode="clip") == _SPACE)]
            count[going] += 1
        return count

    def pieces(self, spans: Ints) -> Texts:
        """Copy out byte ranges."""
        if not len(spans):
            return pa.array([], pa.large_string())
        # A view of the ranges, each followed by the stretch up to the next.
        edges = np.ascontiguousarray(spans).ravel()
        if edges[-1] < edges[0]:  # Arrow checks no more than that.
            edges = np.append(edges, len(self.content))
        buffers = map(pa.py_buffer, (edges, self.content))
        view = pa.LargeStringArray.from_buffers(len(edges) - 1, *buffers)
        taken = pc.take(view, np.arange(0, spans.size, 2), boundscheck=False)
        # Arrow has reserved room for half of the content. A copy gives that back.
        return pa.concat_arrays([taken])

    def _texts(self, spans: Ints) -> Texts:
        texts = self.pieces(spans)
        quote, escape = self.dialect.quote, self.dialect.escape
        if not len(texts) or ord(quote) not in np.frombuffer(texts.buffers()[2], np.uint8):
            return texts
        plain = pc.replace_substring(texts, escape + quote, quote)
        return pc.if_else(self.quoted(spans), plain, texts)


@lean_kernel
def _split(
    text: Array,
    separator: Array,
    quote: int,
    escape: int,
    more: bool,
    spans: Ints,
    rows: Ints,
) -> int:
    """Record each cell's range in `spans`, and each row's entries in `rows`, from its first start.

    A quote opens a cell only if its partner closes it, so a stray one swallows nothing.
    Returns the number of rows; one further entry of `rows` marks the end.
    """
    size, lead, length = len(text), separator[0], len(separator)
    blanks_part = length == 1 and lead == _SPACE
    tab = _SPACE if lead == _TAB else _TAB
    at, cell, row = rows[0, 0], rows[1, 0], 0
    while True:
        rows[0, row], rows[1, row] = at, cell
        if at >= size:
            return row
        filled = 0
        row_ended = False
        while not row_ended:
            while at < size and (text[at] == _SPACE or text[at] == tab):
                at += 1
            start, end = at, -1
            if at < size and text[at] == quote:
                close = at + 1
                while close < size:
                    if text[close] == escape and close + 1 < size and text[close + 1] == quote:
                        close += 1
                    elif text[close] == quote:
                        break
                    close += 1
                if close >= size and more:
                    return row
                after = close + 1
                while after < size and text[after] in (_SPACE, tab) and not blanks_part:
                    after += 1
                follower = text[after] if after < size else _LINE_FEED
                if close < size and (follower in (_LINE_FEED, _RETURN) or follower == lead):
                    start, end, at = at + 1, close, after
            while at < size and text[np.uint64(at)] > _RETURN and text[np.uint64(at)] != lead:
                at += 1
            parted = False
            while at < size and not parted:
                byte = text[at]
                if byte == lead:
                    parted = at + length <= size
                    for offset in range(1, length):
                        parted = parted and text[at + offset] == separator[offset]
                elif byte <= _RETURN:
                    if byte in (_LINE_FEED, _RETURN):
                        break
                    parted = blanks_part and byte == _TAB
                if not parted:
                    at += 1
            if end < 0:
                end = at
                while end > start and (text[end - 1] == _SPACE or text[end - 1] == tab):
                    end -= 1
            if not (blanks_part and start == at and cell > rows[1, row]):
                spans[cell, 0], spans[cell, 1] = start, end
                cell += 1
                filled += end > start
            if parted:
                at += length
            elif more and at + 1 >= size:
                return row
            else:
                row_ended = True
                both = at + 1 < size and text[at] == _RETURN and text[at + 1] == _LINE_FEED
                at = min(size, at + 1 + both)
        rows[2, row], rows[3, row] = cell - rows[1, row], filled
        row += 1
