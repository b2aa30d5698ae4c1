"""Random choices of values, rows and categories."""

import numpy as np

from fillin.core.arrays import Array, Floats, Ints
from fillin.data.tables.table import Table


def pick(pool: Array, count: int, rng: np.random.Generator) -> Array:
    """Choose uniformly, with replacement. On small pools `rng.choice` takes five times as long."""
    return pool.take((rng.random(count) * len(pool)).astype(np.intp))


def pick_by_share(shares: Floats, rng: np.random.Generator) -> Ints:
    """Choose a position in each column of (k, r) shares, which need not sum to 1."""
    running = shares.cumsum(axis=0)
    return (running[:-1] <= rng.random(shares.shape[1]) * running[-1]).sum(axis=0)


def bootstrap_rows(table: Table, rng: np.random.Generator) -> Ints:
    """Resample the rows, adding one for each column that would be left without a value."""
    rows = rng.integers(table.n_rows, size=table.n_rows)
    lost = np.flatnonzero(table.gaps.take(rows, axis=0).all(axis=0) & (table.counts > 0))
    rescued = [pick(np.flatnonzero(~table.gaps[:, column]), 1, rng) for column in lost]
    return np.concatenate([rows, *rescued])
