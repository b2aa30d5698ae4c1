"""Each row's most similar rows, judged over the columns that both have, a tile at a time."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated

import numpy as np

from fillin.core.arrays import CSR, Floats, Ints
from fillin.core.records import Record
from fillin.core.runtime import Run, blocks
from fillin.data.ratings.matrix import Ratings
from fillin.numerics.kernels import inner_kernel, kernel
from fillin.numerics.top_k import top_columns

_TILE_ROWS, _TILE_CELLS = 96, 2_400_000
# Rounding to this grid makes equal similarities tie, whatever order their sums came in.
_GRID = 2.0**40


class SimilarRows(Record):
    """For each of n rows, (n, k) positions and similarities, best first; -1 pads a short list."""

    positions: Annotated[Ints, "i4 (users, k) from -1 below items"]
    weights: Annotated[Floats, "(users, k)"]

    def as_matrix(self, rows: Ints | slice, width: int) -> Ratings:
        """Return some rows' weights as a sparse matrix, each row in order of similarity."""
        positions, weights = self.positions[rows], self.weights[rows]
        found = positions >= 0
        starts = np.append(0, found.sum(axis=1).cumsum())
        return Ratings(starts, positions[found], weights[found], width)


@dataclass(frozen=True)
class SimilaritySearch:
    """A pool of rows, ready to be searched.

    Attributes:
        pearson: whether to take off the means over the shared columns; otherwise, the cosine.
        by_overlap: (columns + 1,), what a similarity over that many columns is multiplied by.
        floor: what a neighbour's similarity must exceed.
    """

    pool: Ratings
    pearson: bool
    by_overlap: Floats
    floor: float = 0.0

    def nearest(
        self, queries: Ratings, k: int, run: Run, selves: Ints | None = None
    ) -> SimilarRows:
        """Find k neighbours a query. `selves` is where each stands in the pool, or -1."""
        width = min(k, self.pool.n_users)
        shape = (queries.n_users, width)
        positions, weights = np.empty(shape, np.int32), np.empty(shape)
        pool = self._by_column

        def search(tile: slice) -> None:
            rows = queries.of_users(np.arange(tile.start, tile.stop))
            ours = rows.starts, rows.items, rows.values - self._level
            scores = np.empty((rows.n_users, self.pool.n_users))
            _walk(ours, pool, self.pearson, self.by_overlap, scores)
            if selves is not None:
                members = np.flatnonzero(selves[tile] >= 0)
                scores[members, selves[tile][members]] = -np.inf
            positions[tile], weights[tile] = top_columns(scores, width, self.floor)

        height = int(np.clip(_TILE_CELLS // max(self.pool.n_users, 1), 1, _TILE_ROWS))
        tiles = blocks(queries.n_users, height)
        run.map(search, tiles, "Finding neighbours" if len(tiles) > 20 else None)
        return SimilarRows(positions, weights)

    @cached_property
    def _level(self) -> float:
        """Pearson's sums cancel least around one of the values, and whole numbers stay whole."""
        return float(self.pool.values[0]) if self.pearson and len(self.pool.values) else 0.0

    @cached_property
    def _by_column(self) -> CSR:
        pool = replace(self.pool, values=self.pool.values - self._level)
        return pool.transposed().csr(np.float64)


@inner_kernel
def _similarity(
    n: float, x: float, xx: float, y: float, xy: float, yy: float, pearson: bool
) -> float:
    """Combine the sums over n shared columns of x, x², y, xy and y²."""
    if pearson:
        cross, ours, theirs = n * xy - x * y, n * xx - x * x, n * yy - y * y
        varies = (ours > 1e-13 * n * xx) & (theirs > 1e-13 * n * yy)
    else:
        cross, ours, theirs = xy, xx, yy
        varies = (ours > 0) & (theirs > 0)
    value = np.rint(cross / np.sqrt(ours * theirs) * _GRID) / _GRID
    if pearson & (n == 2):  # Two points lie on a line, however their sums were rounded.
        value = np.rint(value)
    return value if varies else 0.0


@kernel
def _walk(queries: CSR, pool: CSR, pearson: bool, by_overlap: Floats, scores: Floats) -> None:
    """Go from each query through its columns to every row of the pool that shares one."""
    (starts, columns, values), (column_starts, members, member_values) = queries, pool
    size = scores.shape[1]
    sums = np.empty((size, 6))
    for row in range(len(scores)):
        sums[:] = 0.0
        for entry in range(starts[row], starts[row + 1]):
            x, column = values[entry], columns[entry]
            span = slice(column_starts[column], column_starts[column + 1])
            others, theirs = members[span], member_values[span]
            for position in range(len(others)):
                # Unsigned positions spare each sum a check for a negative index.
                own, y = sums[np.uint32(others[position])], theirs[position]
                for place, term in enumerate((1.0, x, x * x, y, x * y, y * y)):
                    own[place] += term
        for j in range(size):
            n, x, xx, y, xy, yy = sums[j]
            scores[row, j] = _similarity(n, x, xx, y, xy, yy, pearson) * by_overlap[np.uint32(n)]
