"""The one top-N: the greatest scores of each row."""

from typing import Any

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.numerics.kernels import inner_kernel

# NumPy takes maxima quickly only over long runs.
_LEAST_BUCKETS = 256


@np.errstate(under="ignore")
def top_columns(scores: Floats, n: int, floor: float = -np.inf) -> tuple[Ints, Floats]:
    """Return the columns and values of each row's n greatest scores above `floor`.

    Both are (rows, min(n, columns)), best first, with ties to the lower column. A row with too
    few is padded with column -1 and the value `floor`.
    """
    shape = (len(scores), min(n, scores.shape[1]))
    columns, values = np.full(shape, -1, np.int32), np.full(shape, floor, np.float64)
    if columns.size:
        above = np.nextafter(floor, np.inf, dtype=scores.dtype)
        found, best = reaching(scores, lower_bounds(scores, shape[1]).clip(above))
        order = np.argsort(-best, kind="stable")[:, :n]
        columns[:, : order.shape[1]] = np.take_along_axis(found, order, axis=1)
        values[:, : order.shape[1]] = np.take_along_axis(best, order, axis=1).clip(floor)
    return columns, values


def lower_bounds(scores: Floats, n: int) -> Floats:
    """Return for each row a high score that n of its own reach, in one quick pass.

    The row is dealt into buckets, and the bound is the n-th greatest of their maxima.
    """
    buckets = min(max(4 * n, _LEAST_BUCKETS), scores.shape[1])
    dealt = scores[:, : scores.shape[1] // buckets * buckets].reshape(len(scores), -1, buckets)
    return np.partition(np.fmax.reduce(dealt, axis=1, initial=-np.inf), -n)[:, -n].copy()


def reaching(scores: Floats, bars: Floats) -> tuple[Ints, Floats]:
    """Return the columns and values that reach each row's bar, in rows padded with -1 and -inf."""
    cells = np.flatnonzero(scores >= bars[:, None])
    counts = np.diff(cells.searchsorted(np.arange(len(scores) + 1) * scores.shape[1]))
    real = np.arange(counts.max(initial=0)) < counts[:, None]
    columns, values = np.full(real.shape, -1, np.int32), np.full(real.shape, -np.inf, scores.dtype)
    columns[real], values[real] = cells % scores.shape[1], scores.take(cells)
    return columns, values


@inner_kernel
def replace_root(kept: Ints, best: Floats, size: int, column: Any, value: float) -> None:
    """Put a column in place of the worst in a heap of the best so far."""
    parent, child = 0, 1
    while child < size:
        right = child + 1
        if right < size and (
            best[right] < best[child] or (best[right] == best[child] and kept[right] > kept[child])
        ):
            child = right
        if value < best[child] or (value == best[child] and column > kept[child]):
            break
        kept[parent], best[parent] = kept[child], best[child]
        parent, child = child, 2 * child + 1
    kept[parent], best[parent] = column, value
