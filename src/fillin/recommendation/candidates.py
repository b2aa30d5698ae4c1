"""Candidate generation, and products that are worked out for the candidates alone.

Candidates are (users, k) int32 items, padded with -1. No cost here grows with users times items.
"""

from collections.abc import Iterable

import numpy as np

from fillin.core.arrays import CSR, Bools, Floats, Ints
from fillin.core.runtime import Run
from fillin.data.ratings.matrix import Ratings
from fillin.data.ratings.products import product_at, times_dense
from fillin.numerics.kernels import kernel
from fillin.numerics.top_k import replace_root

# Users by anything, anything by items, and how many candidates their product may add.
Source = tuple[Ratings, Ratings, int]


def generate(sources: Iterable[Source], allowed: Bools, banned: Ratings) -> Ints:
    """Let each source add its best items that are `allowed`, not `banned`, and not there yet."""
    chosen = _padded(banned)
    n_banned = chosen.shape[1]
    for left, right, count in sources:
        chosen = np.hstack([chosen, top_products(left, right, count, chosen, allowed)[0]])
    return chosen[:, n_banned:].copy()


def top_products(
    left: Ratings, right: Ratings, count: int, skipped: Ints, allowed: Bools | None = None
) -> tuple[Ints, Floats]:
    """Return the columns and values of each row's greatest entries of `left @ right`, unsorted.

    Only positive terms count, and no row gets a column that its row of `skipped` holds.
    """
    allowed = np.ones(right.n_items, bool) if allowed is None else allowed
    columns, values = np.full((len(skipped), count), -1, np.int32), np.zeros((len(skipped), count))
    _keep_greatest(left.csr(), right.csr(), allowed, skipped.copy(), columns, values)
    return columns, values


def given(among: Ratings | None, allowed: Bools, banned: Ratings) -> Ints:
    """Return each user's row of `among`, or else all items, if `allowed` and not `banned`."""
    everything = np.flatnonzero(allowed).astype(np.int32)
    items = _padded(among) if among else np.tile(everything, (banned.n_users, 1))
    is_banned = looked_up(banned, np.ones((len(banned.items), 1), np.float32), items)[0] > 0
    items[is_banned | ~allowed[items]] = -1
    return items


def _padded(rows: Ratings) -> Ints:
    """Return each row's items as candidates."""
    items = np.full((rows.n_users, rows.user_counts.max(initial=0)), -1, np.int32)
    items[np.arange(items.shape[1]) < rows.user_counts[:, None]] = rows.items
    return items


def linked(
    left: Ratings, weights: Floats, right: Ratings, items: Ints, values: Floats | None = None
) -> Floats:
    """Return (a, b, users, k): `left @ right` with (count, a) weights and any (count, b) values."""
    values = right.values[:, None] if values is None else values
    sums = np.zeros((*items.shape, weights.shape[1], values.shape[1]), np.float32)
    sides = (left.starts, left.items, weights), (right.starts, right.items, values)
    _add_links(*sides, items, np.full(right.n_items + 1, -1, np.int32), sums)
    return sums.transpose(2, 3, 0, 1)


def looked_up(rows: Ratings, weights: Floats, items: Ints) -> Floats:
    """Return (a, users, k): the sums of the (count, a) weights of each row's entries at `items`."""
    own = Ratings(np.arange(len(rows.items) + 1), rows.items, rows.values, rows.n_items)
    entries = Ratings(rows.starts, np.arange(len(rows.items), dtype=np.int32), rows.values, 0)
    return linked(entries, np.ones((len(weights), 1), np.float32), own, items, weights)[0]


def projected(left: Ratings, weights: Floats, into: Floats, out_of: Floats, items: Ints) -> Floats:
    """Return (a, users, k): `left @ into @ out_of.T`, for (n_items, r) float32 factors."""
    starts = np.append(0, np.tile(left.user_counts, count := weights.shape[1]).cumsum())
    stacked = Ratings(starts, np.tile(left.items, count), weights.T.ravel(), left.n_items)
    factors = times_dense(stacked, into, Run())
    # Each item meets all of a user's rows in turn, while it is still in the cache.
    rows = np.arange(len(factors)).reshape(count, -1).T.repeat(items.shape[1], axis=0)
    sums = product_at(factors, out_of, rows.ravel(), items.clip(0).repeat(count))
    return sums.reshape(*items.shape, count).transpose(2, 0, 1)


@kernel
def _keep_greatest(
    left: CSR, right: CSR, allowed: Bools, skipped: Ints, kept: Ints, greatest: Floats
) -> None:
    (starts, links, weights), (link_starts, columns, values) = left, right
    sums, touched = np.zeros(len(allowed), np.float32), np.zeros(len(allowed) + 1, np.int32)
    for row in range(len(kept)):
        count, best = 0, greatest[row]
        for entry in range(starts[row], starts[row + 1]):
            weight, link = weights[entry], links[entry]
            for at in range(np.uint64(link_starts[link]), np.uint64(link_starts[link + 1])):
                item, share = np.uint32(columns[at]), weight * values[at]
                if share > 0:
                    touched[count] = item
                    count += sums[item] == 0
                    sums[item] += share
        for earlier in skipped[row]:
            if earlier >= 0:
                sums[earlier] = 0
        for place in range(count):
            found = np.int64(touched[place])
            if sums[found] > best[0] and allowed[found]:
                replace_root(kept[row], best, len(best), found, np.float64(sums[found]))
            sums[found] = 0


@kernel
def _add_links(left: CSR, right: CSR, items: Ints, places: Ints, sums: Floats) -> None:
    (starts, links, weights), (link_starts, columns, values) = left, right
    for row in range(len(items)):
        for place in range(items.shape[1]):
            places[items[row, place]] = place
        for entry in range(starts[row], starts[row + 1]):
            link = links[entry]
            for at in range(np.uint64(link_starts[link]), np.uint64(link_starts[link + 1])):
                place = places[np.uint32(columns[at])]
                if place >= 0:
                    for a in range(weights.shape[1]):
                        weight = weights[entry, a]
                        for b in range(values.shape[1]):
                            sums[row, np.uint32(place), a, b] += weight * values[at, b]
        for place in range(items.shape[1]):
            places[items[row, place]] = -1
