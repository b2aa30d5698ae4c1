"""Sixteen float32 numbers as one value, for kernels whose loops are too short to auto-vectorise.

Lanes take `+ - * /` with each other. In a kernel, each function here becomes the instructions that
`intrinsics.py` gives it, which check no bounds; these bodies run under `NUMBA_DISABLE_JIT`.
Lanes that are loaded from float64 keep that precision, for arithmetic and `store`.
"""

import math
from typing import Any

import numpy as np

from fillin.core.arrays import Array, Floats

WIDTH = 16


class Lanes(np.ndarray[Any, Any]):
    """An array that acts as a number does: `+=` makes a new one."""

    def _not_in_place(self, _: Any, /) -> Any:
        return NotImplemented

    __iadd__ = __isub__ = __imul__ = __itruediv__ = _not_in_place


def load(array: Array, offset: Any) -> Any:
    """Read lanes from a contiguous float or uint8 array, `offset` elements from its start."""
    return _cells(array, offset).astype(np.result_type(array, np.float32)).view(Lanes)


def store(array: Floats, offset: Any, lanes: Any) -> None:
    """Write lanes into a contiguous array of their precision."""
    _cells(array, offset)[:] = lanes


def _cells(array: Array, offset: Any) -> Array:
    """Return sixteen cells, which may reach into the room that `aligned_zeros` leaves."""
    return np.lib.stride_tricks.as_strided(array.reshape(-1)[offset:], (WIDTH,))


def spread(number: Any) -> Any:
    """Put one number in every lane."""
    return np.full(WIDTH, number, np.float32).view(Lanes)


def spread_double(number: Any) -> Any:
    """Put one number in every lane, as a float64."""
    return np.full(WIDTH, number, np.float64).view(Lanes)


def if_at_most(left: Any, right: Any, yes: Any, no: Any) -> Any:
    """Take `yes` in the lanes where `left <= right`, and `no` in the others."""
    return np.where(left <= right, yes, no).view(Lanes)


def smaller(left: Any, right: Any) -> Any:
    """Take the smaller number in each lane."""
    return np.where(left < right, left, right).view(Lanes)


def larger(left: Any, right: Any) -> Any:
    """Take the larger number in each lane."""
    return np.where(left > right, left, right).view(Lanes)


def total(lanes: Any) -> Any:
    """Add the lanes up."""
    return np.asarray(lanes).sum()


def largest(lanes: Any) -> Any:
    """Return the greatest lane. None may be NaN."""
    return np.asarray(lanes).max()


def square_root(lanes: Any) -> Any:
    """Take the root of each lane."""
    return np.sqrt(lanes)


def logarithm(lanes: Any) -> Any:
    """Take the natural logarithm of positive lanes, to within 0.006."""
    return np.log(np.maximum(lanes, np.finfo(np.float32).tiny))


def padded(count: int) -> int:
    """Round up to a whole number of lanes."""
    return -(-count // WIDTH) * WIDTH


def aligned_zeros(*shape: int, dtype: type = np.float32) -> Floats:
    """Return zeros that start on a cache line, so that no lanes straddle two.

    Lanes may be read from any cell, since more zeros follow the last.
    """
    buffer: Floats = np.zeros(math.prod(shape) + 2 * WIDTH, dtype)
    skip = -buffer.ctypes.data % 64 // buffer.itemsize
    return buffer[skip : skip + math.prod(shape)].reshape(shape)
