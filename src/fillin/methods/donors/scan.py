"""The kernel of the search: measure a block of donors, and merge it into a running top k.

Donors are stored sixteen to a tile, a column at a time, so that a row is measured against a whole
tile in each vector instruction.
"""

from typing import Any, NamedTuple

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.methods.donors.metric import RIDGE
from fillin.numerics.kernels import inner_kernel, lean_kernel
from fillin.numerics.simd import (
    WIDTH,
    if_at_most,
    load,
    smaller,
    spread,
    square_root,
    store,
)

DONORS_A_BLOCK = 4096
_RUN = 32
# Distances are compared by their bits, which for floats of 0 or more are in the same order.
_INFINITE = int(np.float32(np.inf).view(np.int32))


class KernelMetric(NamedTuple):
    """A `Metric` as the kernels read it. Numbers count by their caps, or by a covariance."""

    caps: Floats
    covariance: Floats
    group: int
    n_numbers: int
    averaged: bool
    penalty: float
    min_shared: int


class Scratch(NamedTuple):
    """Room for one row's work. `keys` are the bits of `distances`; `best` has keys above donors."""

    seen: Ints
    gaps: Ints
    factor: Floats
    distances: Floats
    keys: Ints
    shortlist: Ints
    best: Ints


@lean_kernel
def scan(
    points: Floats,
    wanted: Bools,
    own: Ints,
    tiles: Floats,
    observed: Bools,
    form: KernelMetric,
    per_column: bool,
    scratch: Scratch,
    found: Ints,
) -> None:
    """Write each wanted cell's nearest donors into `found`, as `Search.nearest` describes."""
    seen, gaps, best = scratch.seen, scratch.gaps, scratch.best
    cell, k, n_donors = 0, found.shape[1], observed.shape[1]
    for row in range(len(points)):
        n_gaps = n_seen = n_numbers = 0
        for column in range(points.shape[1]):
            gaps[n_gaps] = seen[n_seen] = column
            known = points[row, column] == points[row, column]
            n_gaps += wanted[row, column]
            n_seen += known
            n_numbers += known & (column < form.n_numbers)
        lists = best[: n_gaps if per_column else 1]
        for gap in range(len(lists)):
            for rank in range(k):
                lists[gap, rank] = _INFINITE << 32
        for first in range(0, n_donors if n_gaps and n_seen else 0, DONORS_A_BLOCK):
            size = min(DONORS_A_BLOCK, n_donors - first)
            block = tiles[first // WIDTH : (first + DONORS_A_BLOCK) // WIDTH]
            _measure(points[row], seen[:n_seen], n_numbers, block, form, scratch)
            if first <= own[row] < first + size:
                scratch.keys[own[row] - first] = _INFINITE
            _select(scratch.keys[:size], first, observed, per_column, scratch, lists)
        for gap in range(n_gaps):
            kept = 0
            for entry in lists[gap if per_column else 0]:
                if entry < _INFINITE << 32 and observed[gaps[gap], entry & 0xFFFFFFFF]:
                    found[cell + gap, kept] = entry & 0xFFFFFFFF
                    kept += 1
        cell += n_gaps


@inner_kernel
def _measure(
    point: Floats, seen: Ints, n_numbers: int, tiles: Floats, form: KernelMetric, scratch: Scratch
) -> None:
    """Store the distances to some tiles, over the columns that the point observes."""
    one, infinity, penalty = spread(1), spread(np.inf), spread(form.penalty)
    min_shared = spread(form.min_shared)
    for tile in range(len(tiles)):
        start = tile * len(point) * WIDTH
        total = shared = spread(0)
        for position in range(len(seen)):
            column = np.uint32(seen[position])
            theirs, cap = load(tiles, start + column * WIDTH), spread(form.caps[column])
            difference = theirs - spread(point[column])
            cost = smaller(difference * difference, cap)
            total = if_at_most(theirs, infinity, total + cost, total)
            shared = if_at_most(theirs, infinity, shared + one, shared)
        for first in range(0, n_numbers if len(form.covariance) else 0, max(form.group, 1)):
            group = seen[first : min(first + form.group, n_numbers)]
            total += _mahalanobis(point, group, tiles[tile], form.covariance, scratch.factor)
        distances = (total + penalty) / (shared if form.averaged else one)
        store(scratch.distances, tile * WIDTH, if_at_most(min_shared, shared, distances, infinity))


@inner_kernel
def _mahalanobis(
    point: Floats, seen: Ints, tile: Floats, covariance: Floats, factor: Floats
) -> Any:
    """Return e' S^-1 e over each donor's shared columns, by one Cholesky factor L a lane.

    A column of L is zeroed where the donor lacks it, which strikes it out of S. The differences
    e ride along as one more row, and come out as L^-1 e.
    """
    size, zero, least = len(seen), spread(0), spread(RIDGE)
    stride, total = (size | 1) * WIDTH, zero  # An odd stride spreads the rows over the cache.
    for j in range(size):
        column, at = seen[j], j * WIDTH
        theirs = load(tile, column * WIDTH)
        for i in range(j, size):
            store(factor, i * stride + at, spread(covariance[column, np.uint64(seen[i])]))
        difference = theirs - spread(point[column])
        store(factor, size * stride + at, if_at_most(theirs, spread(np.inf), difference, zero))
        scale = zero
        # Four rows at once hide the latency of each sum. Those past the last are never used.
        for i in range(j, size + 1, 4):
            top = i * stride
            a, b = load(factor, top + at), load(factor, top + stride + at)
            c, d = load(factor, top + 2 * stride + at), load(factor, top + 3 * stride + at)
            for step in range(0, at, WIDTH):
                pivot_row = load(factor, j * stride + step)
                a -= pivot_row * load(factor, top + step)
                b -= pivot_row * load(factor, top + stride + step)
                c -= pivot_row * load(factor, top + 2 * stride + step)
                d -= pivot_row * load(factor, top + 3 * stride + step)
            if i == j:
                scale = spread(1) / square_root(if_at_most(least, a, a, least))
                scale = if_at_most(theirs, spread(np.inf), scale, zero)
            store(factor, top + at, a * scale)
            if i + 1 <= size:
                store(factor, top + stride + at, b * scale)
            if i + 2 <= size:
                store(factor, top + 2 * stride + at, c * scale)
            if i + 3 <= size:
                store(factor, top + 3 * stride + at, d * scale)
        whitened = load(factor, size * stride + at)
        total += whitened * whitened
    return total


@inner_kernel
def _select(
    keys: Ints, first: int, observed: Bools, per_column: bool, scratch: Scratch, best: Ints
) -> None:
    """Merge a block of donors into the lists. Few are nearer than the furthest on any list."""
    k, shortlist = best.shape[1], scratch.shortlist
    for start in range(0, len(keys), _RUN):
        bound, count = 0, 0
        for gap in range(len(best)):
            bound = max(bound, best[gap, k - 1] >> 32)
        for donor in range(np.uint64(start), np.uint64(min(start + _RUN, len(keys)))):
            shortlist[np.uint64(count)] = np.int64(keys[donor]) << 32 | first + np.int64(donor)
            count += keys[donor] < bound
        for gap in range(len(best) if count else 0):
            usable, entries = observed[scratch.gaps[gap]], best[gap]
            nearer = 0
            for entry in shortlist[:count]:
                shortlist[np.uint64(_RUN + nearer)] = entry
                nearer += (entry < entries[k - 1]) & (usable[np.uint32(entry)] | (not per_column))
            for entry in shortlist[_RUN : _RUN + nearer]:
                for rank in range(k - 1, 0, -1):  # An insertion with no branch to mispredict.
                    entries[rank] = min(entries[rank], max(entries[rank - 1], entry))
                entries[0] = min(entries[0], entry)
