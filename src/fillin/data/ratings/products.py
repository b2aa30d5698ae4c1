"""Single-precision products with a sparse left side, several times quicker than SciPy's."""

from dataclasses import replace
from typing import Any

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.runtime import Run, blocks
from fillin.data.ratings.matrix import Ratings
from fillin.numerics.kernels import lean_kernel
from fillin.numerics.simd import WIDTH, load, spread, store

_STEPS_A_JOB, _MOST_JOBS, _LEAST_ROWS = 200_000, 256, 128


def times_dense(left: Ratings, right: Floats, run: Run) -> Floats:
    """Return `left @ right` for a float32 matrix on the right."""
    if right.shape[1] < WIDTH:
        wider = np.pad(right, ((0, 0), (0, WIDTH - right.shape[1]))).astype(np.float32)
        return times_dense(left, wider, run)[:, : right.shape[1]].copy()
    product = np.empty((left.n_users, right.shape[1]), np.float32)
    entries = (left.items, _single(left), np.ascontiguousarray(right))
    run.map(
        lambda rows: _dense_rows(left.starts[rows.start :], *entries, product[rows]),
        _row_blocks(left, 4 * -(-right.shape[1] // (4 * WIDTH))),
    )
    return product


def times_sparse(left: Ratings, right: Ratings, run: Run, onto: Floats | None = None) -> Floats:
    """Return `left @ right`, dense; or add it `onto` a float32 matrix."""
    product = np.zeros((left.n_users, right.n_items), np.float32) if onto is None else onto
    return _add_sparse(left, right, right.starts[1:][left.items], product, run)


def product_at(left: Floats, right: Floats, rows: Ints, columns: Ints) -> Floats:
    """Return `(left @ right.T)[rows, columns]` for dense matrices."""
    products = np.empty(len(rows), np.float32)
    factors = (np.ascontiguousarray(side, np.float32) for side in (left, right))
    _dot_rows(*factors, rows.astype(np.uint32), columns.astype(np.uint32), products)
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
    entries = (left.items, _single(left), ends, right.starts, right.items, _single(right))
    run.map(
        lambda rows: _add_sparse_rows(left.starts[rows.start :], *entries, product[rows]),
        _row_blocks(left, len(right.items) / max(right.n_users, 1)),
    )
    return product


@lean_kernel
def add_to_columns(matrix: Floats, columns: Ints, values: Floats) -> None:
    """Do `matrix[:, columns] += values`."""
    for row in range(len(matrix)):
        for place in range(len(columns)):
            matrix[row, np.uint64(columns[place])] += values[row, place]


def _row_blocks(left: Ratings, steps_an_entry: float) -> list[slice]:
    """Cut the rows into jobs that are each worth waking a thread for."""
    jobs = min(1 + int(len(left.items) * steps_an_entry / _STEPS_A_JOB), _MOST_JOBS)
    return blocks(left.n_users, max(-(-left.n_users // jobs), _LEAST_ROWS))


def _single(matrix: Ratings) -> Floats:
    return np.ascontiguousarray(matrix.values, np.float32)


@lean_kernel
def _dense_rows(starts: Ints, links: Ints, weights: Floats, right: Floats, out: Floats) -> None:
    """Sum four sets of lanes at a time, in registers. The last sets may overlap."""
    width = right.shape[1]
    last = width - WIDTH
    for a in range(0, width, 4 * WIDTH):
        a, b, c, d = (
            min(a, last),
            min(a + WIDTH, last),
            min(a + 2 * WIDTH, last),
            min(a + 3 * WIDTH, last),
        )
        for row in range(len(out)):
            p = q = r = s = spread(0)
            for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                weight, line = spread(weights[entry]), links[entry] * width
                p += weight * load(right, line + a)
                q += weight * load(right, line + b)
                r += weight * load(right, line + c)
                s += weight * load(right, line + d)
            store(out, row * width + a, p)
            store(out, row * width + b, q)
            store(out, row * width + c, r)
            store(out, row * width + d, s)


@lean_kernel
def _add_sparse_rows(
    starts: Ints,
    links: Ints,
    weights: Floats,
    ends: Ints,
    link_starts: Ints,
    columns: Ints,
    values: Floats,
    out: Floats,
) -> None:
    for row in range(len(out)):
        line = out[row]
        for entry in range(starts[row], starts[row + 1]):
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
