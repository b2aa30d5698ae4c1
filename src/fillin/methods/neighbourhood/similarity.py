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

# From this share of cells on, matrix products beat walking the entries.
_DENSE = 0.25
_TILE_ROWS, _TILE_COLUMNS, _TILE_CELLS = 96, 256, 2_400_000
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
        pool = self._prepared

        def search(tile: slice) -> None:
            rows = np.arange(tile.start, tile.stop)
            if isinstance(pool, Ratings):
                scores = self._by_entries(queries.of_users(rows), pool)
            else:
                scores = self._by_products(_powers(queries.of_users(rows), self._level), pool)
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
    def _prepared(self) -> Ratings | Floats:
        """A sparse pool by column, or a dense one's powers."""
        pool = self.pool
        if len(pool.values) < _DENSE * pool.n_users * pool.n_items:
            return replace(pool, values=pool.values - self._level).transposed()
        return _powers(pool, self._level)

    def _by_entries(self, queries: Ratings, columns: Ratings) -> Floats:
        scores = np.empty((queries.n_users, self.pool.n_users))
        ours = queries.starts, queries.items, queries.values - self._level
        _walk(ours, columns.csr(np.float64), self.pearson, self.by_overlap, scores)
        return scores

    def _by_products(self, ours: Floats, theirs: Floats) -> Floats:
        height = ours.shape[1]
        stacked = ours.reshape(3 * height, -1)
        scores = np.empty((height, theirs.shape[1]))
        for part in blocks(theirs.shape[1], _TILE_COLUMNS):
            # Their power j meets our powers up to 2 - j.
            sums = [stacked[: (3 - j) * height] @ theirs[j, part].T for j in range(3)]
            _finish(tuple(sums), self.pearson, self.by_overlap, scores, part.start)
        return scores


def _powers(ratings: Ratings, level: float) -> Floats:
    """Return (3, rows, columns): each entry to the powers 0, 1 and 2, and zero for a gap."""
    powers = np.zeros((3, ratings.n_users, ratings.n_items))
    powers[0, ratings.users, ratings.items] = 1
    powers[1, ratings.users, ratings.items] = ratings.values - level
    np.square(powers[1], out=powers[2])
    return powers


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
def _finish(
    sums: tuple[Floats, ...], pearson: bool, by_overlap: Floats, scores: Floats, offset: int
) -> None:
    (by_mask, by_value, by_square), height = sums, len(scores)
    for row in range(height):
        n, x, xx = by_mask[row], by_mask[height + row], by_mask[2 * height + row]
        y, xy, yy = by_value[row], by_value[height + row], by_square[row]
        line = scores[row, offset:]
        for j in range(len(n)):
            line[j] = _similarity(n[j], x[j], xx[j], y[j], xy[j], yy[j], pearson)
        for j in range(len(n)):
            line[j] *= by_overlap[np.uint32(n[j])]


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
