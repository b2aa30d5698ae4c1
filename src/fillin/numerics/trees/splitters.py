"""Two ways to choose a node's split, each of which weighs sixteen candidates at a time.

Each training row adds a value to one slot: its number to slot 0, or 1 to the slot of its class.
A split maximises the variance explained over all slots, which for classes is the Gini gain.
"""

from typing import Any

import numpy as np

from fillin.core.arrays import Array, Floats, Ints
from fillin.numerics.kernels import inner_kernel, random_below
from fillin.numerics.simd import (
    WIDTH,
    aligned_zeros,
    if_at_most,
    larger,
    largest,
    load,
    smaller,
    spread,
    store,
)

BINS = 64
_COUNTING = np.arange(BINS, dtype=np.float32)  # Quicker to read than a bin is to convert.
_RETRIES = 4

# A node's rows, in runs of one slot; each row's weight and weighted value; each run's total and
# end; and room for the runs' sums to the left of the thresholds.
Node = tuple[Ints, Floats, Floats, Ints, Floats]
# A node's weight, the least weight of a leaf, and the least gain.
Limits = tuple[np.float32, np.float32, np.float32]


def search_space(usable: Ints, tries: int, width: int) -> tuple[Array, ...]:
    """Return the arrays that `best_split` works in.

    They hold the usable features, the swaps that draw from them, each feature's lowest bin and
    span in the node, and each grid's feature, thresholds and weights to their left.
    """
    tries = min(tries, len(usable))
    grids = tries * BINS // WIDTH + 1
    return (
        usable.astype(np.uint32),
        np.empty(tries, np.uint32),
        np.empty((2, width), np.float32),
        np.empty(grids, np.uint32),
        aligned_zeros(grids * WIDTH),
        aligned_zeros(grids * WIDTH),
    )


@inner_kernel
def best_split(
    bins: Array, node: Node, limits: Limits, state: Array, search: tuple[Array, ...]
) -> tuple[int, float]:
    """Try grids of thresholds on some binned features, two grids in each pass over the rows."""
    members, mass, _, ends, lefts = node
    tried, grids, left_weights = search[3], search[4], search[5]
    n_grids = _lay_grids(bins, members, state, search)
    best_gains = best_places = zero = spread(0)
    for grid in range(0, n_grids, 2):
        one, two = tried[grid], tried[grid + 1]
        cuts_one, cuts_two = load(grids, grid * WIDTH), load(grids, (grid + 1) * WIDTH)
        weight_one = weight_two = zero
        start = 0
        for run in range(len(ends)):
            left_one = left_two = zero
            for row in members[start : ends[run]]:
                weight, value = spread(mass[row, 0]), spread(mass[row, 1])
                cell = spread(_COUNTING[bins[row, one]])
                weight_one = if_at_most(cell, cuts_one, weight_one + weight, weight_one)
                left_one = if_at_most(cell, cuts_one, left_one + value, left_one)
                cell = spread(_COUNTING[bins[row, two]])
                weight_two = if_at_most(cell, cuts_two, weight_two + weight, weight_two)
                left_two = if_at_most(cell, cuts_two, left_two + value, left_two)
            store(lefts, run * WIDTH, left_one)
            store(lefts, (len(ends) + run) * WIDTH, left_two)
            start = ends[run]
        for each, weights in ((0, weight_one), (1, weight_two)):
            gains, place = _gains(node, limits, each * len(ends), weights), (grid + each) * WIDTH
            store(left_weights, place, weights)
            places = spread(place) + load(_COUNTING, 0)
            best_places = if_at_most(gains, best_gains, best_places, places)
            best_gains = larger(gains, best_gains)
    gain = largest(best_gains)
    if gain <= limits[2]:
        return -1, 0.0
    best = np.uint32(largest(if_at_most(spread(gain), best_gains, best_places, zero)))
    # Of the thresholds that part the rows as the best does, take the middle.
    grid = int(best) // WIDTH
    cuts, weights = load(grids, grid * WIDTH), load(left_weights, grid * WIDTH)
    chosen = spread(left_weights[best])
    last = largest(if_at_most(weights, chosen, cuts, zero))
    first = BINS - largest(if_at_most(chosen, weights, spread(BINS) - cuts, zero))
    return int(np.int64(tried[grid])), (first + last) / 2


@inner_kernel
def _lay_grids(bins: Array, members: Ints, state: Array, search: tuple[Array, ...]) -> int:
    """Draw the features to try, spread thresholds over their ranges, and count the grids.

    A tree that tries every feature gets every threshold. In a forest, one even grid over the
    node's range predicts as well.
    """
    order, swaps, ranges, tried, grids, _ = search
    width, between = bins.shape[1], load(_COUNTING, 0) + spread(0.5)
    for group in range(0, width, WIDTH):
        low, high = spread(BINS), spread(0)
        for row in members:
            cells = load(bins, row * width + group)
            low, high = smaller(cells, low), larger(cells, high)
        store(ranges, group, low)
        store(ranges, width + group, high - low)
    count, exhaustive = 0, len(swaps) == len(order)
    for attempt in range(len(swaps)):
        swaps[attempt] = other = attempt + random_below(state, len(order) - attempt)
        order[attempt], order[other] = order[other], order[attempt]
        feature = order[attempt]
        lowest, span = ranges[0, feature], ranges[1, feature]
        step = np.float32(1) if exhaustive else max(span / np.float32(WIDTH), np.float32(1))
        while True:
            tried[count] = feature
            store(grids, count * WIDTH, spread(lowest) + between * spread(step))
            count += span > 0
            lowest, span = lowest + step * np.float32(WIDTH), span - step * np.float32(WIDTH)
            if span <= 0:
                break
    # The order is put back, so that no node's draws depend on another's.
    for attempt in range(len(swaps) - 1, -1, -1):
        order[attempt], order[swaps[attempt]] = order[swaps[attempt]], order[attempt]
    tried[count] = 0  # An odd grid's partner splits nothing.
    store(grids, count * WIDTH, spread(BINS))
    return count


@inner_kernel
def random_split(
    features: Floats, node: Node, limits: Limits, state: Array, uniforms: Floats
) -> tuple[int, float]:
    """Try one random threshold on every feature.

    A threshold lies between two of the node's rows (Geurts et al., 2006, draw from its range).
    """
    members, mass, _, ends, lefts = node
    best_gain, best_feature, best_threshold = limits[2], -1, 0.0
    width, zero, one = features.shape[1], spread(0), spread(1)
    for _ in range(_RETRIES):
        for group in range(0, width, WIDTH):
            start = load(features, members[random_below(state, len(members))] * width + group)
            end = load(features, members[random_below(state, len(members))] * width + group)
            blend = load(uniforms, random_below(state, len(uniforms) - WIDTH))
            # The nudge lets a threshold fall on either side of a value that both rows share.
            cuts = start + (end - start) * blend + (blend - spread(0.5)) * spread(1e-5)
            weights, first = zero, 0
            for run in range(len(ends)):
                left = zero
                for row in members[first : ends[run]]:
                    cells = load(features, row * width + group)
                    weights = if_at_most(cells, cuts, weights + one, weights)
                    left = if_at_most(cells, cuts, left + spread(mass[row, 1]), left)
                store(lefts, run * WIDTH, left)
                first = ends[run]
            gains = _gains(node, limits, 0, weights)
            gain = largest(gains)
            store(lefts, 0, cuts)
            lane = np.uint32(largest(if_at_most(spread(gain), gains, load(_COUNTING, 0), zero)))
            if gain > best_gain:
                best_gain, best_feature, best_threshold = gain, group + int(lane), lefts[lane]
        if best_feature >= 0:
            break
    return best_feature, best_threshold


@inner_kernel
def _gains(node: Node, limits: Limits, first: int, left_weights: Any) -> Any:
    """Return the sum of squares that each lane's split explains, or 0 if a leaf is too small."""
    _, _, totals, ends, lefts = node
    weight, least_leaf, _ = limits
    excess = zero = spread(0)
    for run in range(len(ends)):
        surplus = load(lefts, (first + run) * WIDTH) - left_weights * spread(totals[run] / weight)
        excess += surplus * surplus
    right_weights = spread(weight) - left_weights
    gains = excess * spread(weight) / (left_weights * right_weights)
    gains = if_at_most(spread(least_leaf), left_weights, gains, zero)
    return if_at_most(spread(least_leaf), right_weights, gains, zero)
