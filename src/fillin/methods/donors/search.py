"""The exact nearest-neighbour search behind every donor method.

Donors are stored in tiles, a column at a time, so that one row is measured against a whole tile
in vector instructions. Only a running list of the k best is kept for each gap.
"""

from functools import cached_property

import numpy as np

from fillin.arrays import Bools, Floats, Ints
from fillin.kernels import inner_kernel, kernel
from fillin.methods.donors.metric import Metric
from fillin.records import Record

# Mahalanobis's distance holds a Cholesky factor for each donor of a tile, which must stay in cache.
_EUCLIDEAN_TILE = 256
_MAHALANOBIS_TILE = 64


class Search(Record):
    """Rows that can donate, and the distance to them.

    Attributes:
        donors: (n, p) values, with NaN for a gap.
        per_column: whether each gap has its own k nearest among the rows that observe its
            column. Otherwise a row's gaps share one set of k, of which some lack the column.
    """

    donors: Floats
    metric: Metric
    per_column: bool = True

    @cached_property
    def tiles(self) -> Floats:
        """(tiles, p, donors a tile) float32. Padding has no value, and so is never near."""
        size = _EUCLIDEAN_TILE if self.metric.covariance is None else _MAHALANOBIS_TILE
        count, width = self.donors.shape
        padded = np.full((count + -count % size, width), np.nan, np.float32)
        padded[:count] = self.metric.place(self.donors)
        return np.ascontiguousarray(padded.reshape(-1, size, width).transpose(0, 2, 1))

    @cached_property
    def observed(self) -> Bools:
        """(p, n), which donors observe each column."""
        return np.ascontiguousarray(~np.isnan(self.donors).T)

    def nearest(self, values: Floats, wanted: Bools, k: int, own: Ints | None = None) -> Ints:
        """Return (wanted cells, k) donors that observe the cell's column, padded with -1.

        Cells come in row order, and donors nearest first, with ties to the earlier one. `own`
        gives each row's position among the donors, so that it is not its own neighbour.
        """
        metric = self.metric
        found = np.full((np.count_nonzero(wanted), k), -1, np.int32)
        _search(
            metric.place(values),
            np.array(wanted, order="C"),
            np.full(len(values), -1) if own is None else own,
            self.tiles,
            self.observed,
            metric.caps.astype(np.float32),
            np.empty((0, 0)) if metric.covariance is None else np.array(metric.covariance),
            (np.float32(metric.doubt), np.float32(metric.min_shared), metric.averaged),
            self.per_column,
            found,
        )
        return found


@kernel
def _search(
    points: Floats,
    wanted: Bools,
    own: Ints,
    tiles: Floats,
    observed: Bools,
    caps: Floats,
    covariance: Floats,
    form: tuple[np.float32, np.float32, bool],
    per_column: bool,
    found: Ints,
) -> None:
    width, size, k = tiles.shape[1], tiles.shape[2], found.shape[1]
    distances, shared = np.empty(size, np.float32), np.empty(size, np.float32)
    factors = np.empty(((len(covariance) + 1) * (len(covariance) + 2) // 2, size), np.float64)
    scratch = np.empty((1, size), np.float64)
    best = np.empty((width, k), np.float32)
    gaps, seen = np.empty(width, np.int64), np.empty(width, np.int64)
    candidates = np.empty(size, np.int64)
    cell = 0
    for row in range(len(points)):
        n_gaps = n_seen = 0
        for column in range(width):
            gaps[n_gaps] = seen[n_seen] = column
            n_gaps += wanted[row, column]
            n_seen += column < len(covariance) and not np.isnan(points[row, column])
        if not n_gaps:
            continue
        n_lists = n_gaps if per_column else 1
        for gap in range(n_lists):
            for rank in range(k):
                best[gap, rank] = np.inf
        bound = np.float32(np.inf)
        for tile in range(len(tiles)):
            _sum_squares(points[row], tiles[tile], caps, len(covariance), distances, shared)
            if n_seen:
                _add_mahalanobis(
                    points[row], tiles[tile], covariance, seen[:n_seen], factors, scratch, distances
                )
            n_candidates = _shortlist(distances, shared, form, bound, candidates)
            if not n_candidates:
                continue
            bound = np.float32(0)
            for gap in range(n_lists):
                for position in range(n_candidates):
                    lane = candidates[position]
                    donor, distance = tile * size + lane, distances[lane]
                    usable = observed[gaps[gap], donor] if per_column else donor != own[row]
                    if usable & (distance < best[gap, k - 1]):
                        rank = k - 1
                        while rank and distance < best[gap, rank - 1]:
                            best[gap, rank] = best[gap, rank - 1]
                            found[cell + gap, rank] = found[cell + gap, rank - 1]
                            rank -= 1
                        best[gap, rank], found[cell + gap, rank] = distance, donor
                bound = max(bound, best[gap, k - 1])
        if not per_column:
            _share_out(found[cell : cell + n_gaps], gaps, observed)
        cell += n_gaps


@inner_kernel
def _sum_squares(
    point: Floats, tile: Floats, caps: Floats, first: int, sums: Floats, shared: Floats
) -> None:
    """Count the columns shared with each donor, and sum squares from column `first` on."""
    for lane in range(len(sums)):
        sums[lane] = shared[lane] = 0
    for column in range(len(point)):
        value = point[column]
        if np.isnan(value):
            continue
        cap = caps[column] if column >= first else np.float32(0)
        for lane in range(len(sums)):
            difference = tile[column, lane] - value
            square = difference * difference
            known = square == square
            sums[lane] += (square if square < cap else cap) if known else np.float32(0)
            shared[lane] += np.float32(known)


@inner_kernel
def _add_mahalanobis(
    point: Floats,
    tile: Floats,
    covariance: Floats,
    seen: Ints,
    factors: Floats,
    scratch: Floats,
    sums: Floats,
) -> None:
    """Add e' S^-1 e over each donor's shared columns, by one Cholesky factor a lane.

    Rows of the factor are packed end to end, with reciprocals on the diagonal. A reciprocal of 0
    strikes out a column that the donor lacks. One more row, for e, comes out as L^-1 e.
    """
    size, last = len(sums), len(seen)
    for i in range(last + 1):
        row_i = i * (i + 1) // 2
        for j in range(min(i + 1, last)):
            row_j, column = j * (j + 1) // 2, seen[j]
            if i < last:
                entry = covariance[seen[i], column]
                for lane in range(size):
                    scratch[0, lane] = entry
            else:
                for lane in range(size):
                    difference = tile[column, lane] - point[column]
                    scratch[0, lane] = difference if difference == difference else 0
            for step in range(0, j - 3, 4):
                a, b = row_i + step, row_j + step
                for lane in range(size):
                    scratch[0, lane] -= (
                        factors[a, lane] * factors[b, lane]
                        + factors[a + 1, lane] * factors[b + 1, lane]
                        + factors[a + 2, lane] * factors[b + 2, lane]
                        + factors[a + 3, lane] * factors[b + 3, lane]
                    )
            for step in range(j - j % 4, j):
                for lane in range(size):
                    scratch[0, lane] -= factors[row_i + step, lane] * factors[row_j + step, lane]
            if i == j:
                for lane in range(size):
                    known = tile[column, lane] == tile[column, lane]
                    factors[row_i + j, lane] = known / np.sqrt(scratch[0, lane])
            else:
                for lane in range(size):
                    scratch[0, lane] *= factors[row_j + j, lane]
                for lane in range(size):
                    factors[row_i + j, lane] = scratch[0, lane]
            if i == last:
                for lane in range(size):
                    sums[lane] += scratch[0, lane] * scratch[0, lane]


@inner_kernel
def _shortlist(
    sums: Floats,
    shared: Floats,
    form: tuple[np.float32, np.float32, bool],
    bound: np.float32,
    candidates: Ints,
) -> int:
    """Turn sums into distances, list the lanes under `bound`, and return how many there are."""
    doubt, min_shared, averaged = form
    any_near = False
    for lane in range(len(sums)):
        distance = (sums[lane] + doubt) / (shared[lane] if averaged else np.float32(1))
        sums[lane] = distance if shared[lane] >= min_shared else np.float32(np.inf)
        any_near |= sums[lane] < bound
    count = 0
    if any_near:
        for lane in range(len(sums)):
            candidates[count] = lane
            count += sums[lane] < bound
    return count


@inner_kernel
def _share_out(found: Ints, gaps: Ints, observed: Bools) -> None:
    """Give each gap those of the first list's donors that observe its column."""
    for gap in range(len(found) - 1, -1, -1):
        kept = 0
        for rank in range(found.shape[1]):
            donor = found[0, rank]
            found[gap, rank] = -1
            if donor >= 0 and observed[gaps[gap], donor]:
                found[gap, kept] = donor
                kept += 1
