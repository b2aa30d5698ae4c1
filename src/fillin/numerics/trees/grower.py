"""The kernels that grow trees and walk them.

Nodes are stored in preorder, in three arrays. A branch holds its feature, its threshold and its
right child. A leaf is a run of (mark, mean, slot) entries, the last of them marked `_LAST`. In a
randomised tree, the first slot also holds a row of the leaf, its donor, times the number of slots.
"""

import numpy as np

from fillin.core.arrays import Array, Floats, Ints
from fillin.numerics.kernels import inner_kernel, lean_kernel, random_below
from fillin.numerics.trees.splitters import best_split, random_split

DEEPEST = 96
_LAST, _MORE = -1, -2


@lean_kernel
def grow_trees(
    data: tuple[Array, ...],
    states: Array,
    size: Floats,
    out_of_bag: bool,
    results: tuple[Array, ...],
    nodes: tuple[Array, ...],
    scratch: tuple[Array, ...],
    search: tuple[Array, ...] | None,
    uniforms: Floats | None,
) -> int:
    """Grow a tree for each state, and return the number of nodes stored.

    The `asked` rows are queries: they pass down each tree as it grows, and add their leaf to
    `sums`. Unless `roots` has room to store the trees, nodes that no query reaches are never
    grown. Which of `search` and `uniforms` is given selects the splitter.
    """
    features, slots, values, training, asked, leaders = data
    sums, votes, donors = results
    roots, splits, thresholds, links = nodes
    mass, rows, queries, stack, totals, ends, lefts = scratch
    sample, least_leaf, least_split, least_gain = size[0], size[1], size[2], size[3]
    keep, n_slots = len(roots) > 0, sums.shape[1]
    stored = 0
    for tree in range(len(states)):
        state = states[tree : tree + 1]
        n_rows = _bag(training, leaders, values, sample, state, mass, rows[0])
        n_queries = len(asked)
        for position in range(n_queries):
            queries[0, position] = asked[position]
        if out_of_bag:
            for row in training:
                queries[0, n_queries] = row
                n_queries += mass[row, 0] == 0
        for position in range(n_queries):
            votes[queries[0, position]] += 1
        if keep:
            roots[tree] = stored
        tree_state = state[0]
        pending = _push(stack, 0, 0, n_rows, 0, n_queries, -1, 0)
        while pending:
            pending -= 1
            first, last, parent = stack[pending, 0], stack[pending, 1], stack[pending, 4]
            first_query, last_query, depth = stack[pending, 2], stack[pending, 3], stack[pending, 5]
            if first_query == last_query and not keep:
                continue
            if keep and parent >= 0:
                links[parent] = stored
            # Seeded by its place, a node grows the same whichever others are skipped.
            state[0] = (
                tree_state + np.uint64(first) * np.uint64(0x2545F4914F6CDD1D) + np.uint64(last)
            )
            # Rows pass from one buffer to the other at each level.
            here, there = depth & 1, ~depth & 1
            members, arrived = rows[here, first:last], queries[here, first_query:last_query]
            weight, n_present, pure = _tally(members, slots, values, mass, totals, ends)
            feature, threshold = -1, 0.0
            if weight >= least_split and not pure and pending < DEEPEST:
                limits = (np.float32(weight), np.float32(least_leaf), np.float32(least_gain))
                node = (members, mass, totals, ends[:n_present], lefts)
                if search is not None:
                    feature, threshold = best_split(features, node, limits, state, search)
                if uniforms is not None:
                    feature, threshold = random_split(features, node, limits, state, uniforms)
            if feature >= 0:
                cut = (features, feature, threshold)
                middle = first + _partition(members, rows[there, first:], cut)
                middle_query = first_query + _partition(arrived, queries[there, first_query:], cut)
                depth += 1
                pending = _push(
                    stack, pending, middle, last, middle_query, last_query, stored, depth
                )
                pending = _push(stack, pending, first, middle, first_query, middle_query, -1, depth)
                if keep:
                    splits[stored], thresholds[stored] = feature, threshold
                    stored += 1
            else:
                for run in range(n_present):
                    slot, mean = slots[members[ends[run] - 1]], totals[run] / weight
                    for query in arrived:
                        sums[query, slot] += mean
                    if keep:
                        splits[stored], thresholds[stored], links[stored] = _MORE, mean, slot
                        stored += 1
                if keep:
                    splits[stored - 1] = _LAST
                if len(donors) and search is not None:
                    for query in arrived:
                        donors[tree, query] = members[random_below(state, len(members))]
                elif len(donors):
                    donor = members[random_below(state, len(members))]
                    for query in arrived:
                        donors[tree, query] = donor
                    if keep:
                        links[stored - n_present] += donor * n_slots
    return stored


@inner_kernel
def _push(
    stack: Ints,
    top: int,
    first: int,
    last: int,
    first_query: int,
    last_query: int,
    parent: int,
    depth: int,
) -> int:
    stack[top, 0], stack[top, 1], stack[top, 4] = first, last, parent
    stack[top, 2], stack[top, 3], stack[top, 5] = first_query, last_query, depth
    return top + 1


@inner_kernel
def _bag(
    training: Ints,
    leaders: Ints,
    values: Floats,
    sample: float,
    state: Array,
    mass: Floats,
    rows: Ints,
) -> int:
    """Weigh the training rows, by a bootstrap if `sample` is 0, and list those in the bag."""
    cutoff = int(sample * 65_536)
    for row in training:
        mass[row, 0] = sample > 0 and random_below(state, 65_536) < cutoff
    for _ in range(1 if sample > 0 else len(training)):  # One draw keeps a bag from being empty.
        row = leaders[training[random_below(state, len(training))]]
        mass[row, 0] = 1 if sample > 0 else mass[row, 0] + 1
    count = 0
    for row in training:
        mass[row, 0] = mass[leaders[row], 0]
        mass[row, 1] = mass[row, 0] * values[row]
        rows[count] = row
        count += mass[row, 0] > 0
    return count


@inner_kernel
def _tally(
    members: Ints, slots: Ints, values: Floats, mass: Floats, totals: Floats, ends: Ints
) -> tuple[np.float32, int, bool]:
    """Find where each run of one slot `ends`, and its total.

    Returns the node's weight, the number of runs, and whether all rows agree.
    """
    weight = total = np.float32(0)
    if len(totals) == 1:
        differ = False
        for row in members:
            weight += mass[row, 0]
            total += mass[row, 1]
            differ |= values[row] != values[members[0]]
        totals[0], ends[0] = total, len(members)
        return weight, 1, not differ
    run, slot = np.uint64(0), slots[members[0]]
    for position in range(len(members)):
        row = members[position]
        run += np.uint64(slots[row] != slot)
        slot = slots[row]
        weight += mass[row, 0]
        totals[run], ends[run] = weight, position + 1
    last = int(np.int64(run))
    for later in range(last, 0, -1):
        totals[later] -= totals[later - 1]
    return weight, last + 1, last == 0


@inner_kernel
def _partition(members: Ints, parted: Ints, cut: tuple[Array, int, float]) -> int:
    """Copy the rows at or below a threshold to the front, and count them.

    The others go to the back in reverse, so the rows of a slot stay together.
    """
    features, column, limit = cut[0], np.uint64(cut[1]), cut[0].dtype.type(cut[2])
    count, back = np.uint64(0), np.uint64(len(members))
    for row in members:
        back -= np.uint64(1)
        parted[count] = parted[back + count] = row
        count += np.uint64(features[row, column] <= limit)
    return np.int64(count)  # type: ignore[return-value]


@lean_kernel
def walk_trees(
    features: Array,
    roots: Ints,
    splits: Ints,
    thresholds: Floats,
    links: Ints,
    sums: Floats,
    leaves: Ints,
) -> None:
    """Add each tree's leaf to each row's `sums`, and note it in (trees or 1, n) `leaves`."""
    n_slots = np.uint32(sums.shape[1])
    for tree in range(len(roots)):
        reached = leaves[min(tree, len(leaves) - 1)]
        for row in range(len(features)):
            node = np.uint32(roots[tree])
            while splits[node] >= 0:
                goes_left = features[row, np.uint16(splits[node])] <= thresholds[node]
                node = np.uint32(node + 1 if goes_left else links[node])
            reached[row] = node
            while splits[node] == _MORE:
                sums[row, links[node] % n_slots] += thresholds[node]
                node = np.uint32(node + 1)
            sums[row, links[node] % n_slots] += thresholds[node]
