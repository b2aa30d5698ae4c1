"""Single-precision products with a sparse left side, several times quicker than SciPy's."""

from dataclasses import replace
from typing import Any

import numpy as np

from fillin.core.arrays import CSR, Floats, Ints
from fillin.core.runtime import Run, blocks
from fillin.data.ratings.matrix import Ratings
from fillin.numerics.kernels import lean_kernel

_MOST_JOBS, _LEAST_ROWS = 32, 256


def times_dense(left: Ratings, right: Floats, run: Run) -> Floats:
    """Return `left @ right` for a float32 matrix on the right."""
    product = np.zeros((left.n_users, right.shape[1]), np.float32)
    sides = left.csr(), np.ascontiguousarray(right, np.float32)
    run.map(lambda rows: _add_dense_rows(*sides, rows.start, product[rows]), _row_blocks(left))
    return product


def times_sparse(left: Ratings, right: Ratings, run: Run, onto: Floats | None = None) -> Floats:
    """Return `left @ right`, dense; or add it `onto` a float32 matrix."""
    product = np.zeros((left.n_users, right.n_items), np.float32) if onto is None else onto
    return _add_sparse(left, right, right.starts[1:][left.items], product, run)


def product_at(left: Floats, right: Floats, rows: Ints, columns: Ints) -> Floats:
    """Return `(left @ right.T)[rows, columns]` for dense matrices."""
    products = np.empty(len(rows), np.float32)
    left, right = (np.ascontiguousarray(side, np.float32) for side in (left, right))
    _dot_rows(left, right, rows.astype(np.uint32), columns.astype(np.uint32), products)
    return products


def lower_gram(matrix: Ratings, run: Run) -> Floats:
    """Return the lower triangle of `matrix.T @ matrix`, with zeros above it."""
    places: Any = np.arange(len(matrix.items))
    columns = replace(matrix, values=places).transposed()
    places = columns.values
    columns = replace(columns, values=matrix.values[places])
    product = np.zeros((matrix.n_items, matrix.n_items), np.float32)
    return _add_sparse(columns, matrix, places + 1, product, run)


def _add_sparse(left: Ratings, right: Ratings, ends: Ints, product: Floats, run: Run) -> Floats:
    """Add the product, with each entry on the left meeting the right's only up to its end."""
    sides = left.csr(), right.csr(), ends
    run.map(lambda rows: _add_sparse_rows(*sides, rows.start, product[rows]), _row_blocks(left))
    return product


def _row_blocks(left: Ratings) -> list[slice]:
    return blocks(left.n_users, max(left.n_users // _MOST_JOBS, _LEAST_ROWS))


@lean_kernel
def _add_dense_rows(left: CSR, right: Floats, first: int, out: Floats) -> None:
    starts, links, weights = left
    for row in range(len(out)):
        for entry in range(starts[first + row], starts[first + row + 1]):
            weight, link = weights[entry], links[entry]
            for column in range(right.shape[1]):
                out[row, column] += weight * right[link, column]


@lean_kernel
def _add_sparse_rows(left: CSR, right: CSR, ends: Ints, first: int, out: Floats) -> None:
    (starts, links, weights), (link_starts, columns, values) = left, right
    for row in range(len(out)):
        line = out[row]
        for entry in range(starts[first + row], starts[first + row + 1]):
            weight, link = weights[entry], links[entry]
            # Unsigned positions spare each step a check for a negative index.
            for at in range(np.uint64(link_starts[link]), np.uint64(ends[entry])):
                line[np.uint32(columns[at])] += weight * values[at]


@lean_kernel
def _dot_rows(left: Floats, right: Floats, rows: Ints, columns: Ints, out: Floats) -> None:
    for pair in range(len(out)):
        row, column, total = rows[pair], columns[pair], np.float32(0)
        for j in range(left.shape[1]):
            total += left[row, j] * right[column, j]
        out[pair] = total
