"""Read a long text's columns of plain numbers together, by one Arrow cast for a block of rows.

This takes a fraction of the time of reading them one by one, and gives the same result.
"""

from collections.abc import Mapping
from itertools import accumulate, compress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fillin.core.arrays import Bools, Floats, Ints
from fillin.core.runtime import Run, blocks
from fillin.core.threads import threads_allowed
from fillin.data.frames.cells import LONG
from fillin.data.notation import MARKS
from fillin.files.formats.splitting import LONG_TEXT, TextGrid
from fillin.files.texts import Texts
from fillin.files.values.dates import digit_styles
from fillin.files.values.numbers import Numbers
from fillin.files.values.parsing import PLENTY, Parsed, example_rows

_BLOCK_CELLS = 50_000
_PLAIN = r"^(NA|-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?)?$"


def read_plain(grid: TextGrid, rows: Ints, positions: Mapping[str, int]) -> dict[str, Parsed]:
    """Return the columns that hold only numbers such as -12.5, empty cells and NA."""
    if len(grid.content) < LONG_TEXT or not positions:
        return {}
    places = np.fromiter(positions.values(), np.int64)
    likely = _are_plain(grid, grid.spans(places, rows[:PLENTY, None]))
    names, places = list(compress(positions, likely)), places[likely]
    if not names:
        return {}
    values = np.empty((len(names), len(rows)))
    # Any block may clear a column's place in the first, and set it in the second.
    plain, has_na = np.ones(len(names), bool), np.zeros(len(names), bool)

    def read(block: slice) -> None:
        values[:, block] = _cast(grid, grid.spans(places, rows[block, None]), plain, has_na).T

    Run(threads=threads_allowed()).map(read, blocks(len(rows), 1 + _BLOCK_CELLS // len(names)))
    present = values == values
    chosen = [rows[example_rows(column)] for column in present]
    counts = list(map(len, chosen))
    texts = grid.pieces(grid.spans(np.repeat(places, counts), np.concatenate(chosen)))
    ends, columns = list(accumulate(counts)), {}
    for at in np.flatnonzero(plain):
        examples = texts[ends[at] - counts[at] : ends[at]]
        if len(examples) < PLENTY or any(digit_styles(names[at], examples)):
            continue
        if (array := _as_arrow(values[at], present[at], examples)) is not None:
            marks = {"NA"} if has_na[at] else set()
            columns[names[at]] = Parsed(array, Numbers(examples), MARKS, marks)
    return columns


def _are_plain(grid: TextGrid, spans: Ints) -> Bools:
    """Tell which columns of a block are plain. This is too slow to do for every block."""
    found = pc.match_substring_regex(grid.pieces(spans.reshape(-1, 2)), _PLAIN)
    return np.logical_and.reduce(np.reshape(found, spans.shape[:2]))


def _cast(grid: TextGrid, spans: Ints, plain: Bools, has_na: Bools) -> Floats:
    """Return a block's numbers, with NaN for a gap, and note what its columns hold."""
    starts, ends = spans.reshape(-1, 2).T
    # Arrow would also read 007, +4915112345678, inf and nan, so look at how each cell begins.
    first, present = grid.bytes.take(starts, mode="clip"), ends > starts
    doubtful = np.flatnonzero(present & ((first < ord("1")) | (first > ord("9"))))
    starts, columns = starts[doubtful], doubtful % len(plain)
    first, second = first[doubtful], grid.bytes.take(starts + 1, mode="clip")
    lengths = ends[doubtful] - starts
    is_na = (first == ord("N")) & (second == ord("A")) & (lengths == 2)
    is_small = (first == ord("0")) & ((lengths == 1) | (second == ord(".")))
    is_signed = ((first == ord("-")) | (first == ord("."))) & (lengths > 1) & (second <= ord("9"))
    present[doubtful[is_na]], has_na[columns[is_na]] = False, True
    plain[columns[~(is_na | is_small | is_signed)]] = False
    present = present.reshape(-1, len(plain))
    try:
        numbers = grid.in_place(spans, present & plain).cast(pa.float64())
    except pa.ArrowInvalid:
        plain[~_are_plain(grid, spans)] = False
        numbers = grid.in_place(spans, present & plain).cast(pa.float64())
    floats = np.frombuffer(numbers.buffers()[1])[: spans.size : 2].reshape(present.shape)
    return np.where(present, floats, np.nan)


def _as_arrow(values: Floats, present: Bools, examples: Texts) -> Any:
    """Return the column, of integers if all are whole, or None if it may have lost digits."""
    kind = pa.float64()
    if not any((part > np.floor(part)).any() for part in (values[:100], values)):
        if np.fmax.reduce(np.abs(values)) >= LONG or "e" in examples[0].as_py().lower():
            return None
        kind = pa.int64()
        with np.errstate(invalid="ignore"):
            values.view(np.int64)[:] = values.astype(np.int64)
    buffers = [pa.py_buffer(np.packbits(present, bitorder="little")), pa.py_buffer(values)]
    return pa.Array.from_buffers(kind, len(values), buffers)
