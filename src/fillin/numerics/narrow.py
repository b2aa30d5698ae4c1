"""Products of tall float32 matrices, at chosen cells only."""

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.numerics.kernels import lean_kernel
from fillin.numerics.simd import WIDTH, aligned_zeros, load, padded, spread, total


def in_lanes(matrix: Floats) -> Floats:
    """Return a float32 copy, with columns of zeros up to a whole number of lanes."""
    wider = aligned_zeros(len(matrix), padded(max(matrix.shape[1], 1)))
    wider[:, : matrix.shape[1]] = matrix
    return wider


def product_at(left: Floats, right: Floats, rows: Ints, columns: Ints) -> Floats:
    """Return `(left @ right.T)[rows, columns]`, with both matrices in lanes."""
    products = np.empty(len(rows), np.float32)
    rows, columns = np.ascontiguousarray(rows, np.int32), np.ascontiguousarray(columns, np.int32)
    _pair(left, right, rows, columns, products)
    return products


@lean_kernel
def _pair(left: Floats, right: Floats, rows: Ints, columns: Ints, out: Floats) -> None:
    width = left.shape[1]
    for pair in range(len(out)):
        row, column, sums = rows[pair] * width, columns[pair] * width, spread(0)
        for offset in range(0, width, WIDTH):
            sums += load(left, row + offset) * load(right, column + offset)
        out[pair] = total(sums)
