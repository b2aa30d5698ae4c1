"""A mixture as its kernels want it.

A row has the same gaps under every component, so a group of sixteen components is computed at
once, one in each lane of a SIMD vector. The loops are short, so each also serves a batch of `ROWS`
rows that have equally many gaps. Of the q features, a are numbers, padded to an even width w.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from fillin.core.arrays import Array, Floats, Ints
from fillin.numerics.simd import WIDTH, aligned_zeros

ROWS = 4
BATCH = ROWS * WIDTH


class Components(NamedTuple):
    """What a `Mixture` holds, as (groups, ..., 16).

    Attributes:
        slots: (q,), each feature's place among the `numbers`, or -1.
        offsets, means, precisions, shares, log_shares: of lengths 1, w, w * w, q and q.
    """

    numbers: Ints
    categories: Ints
    slots: Ints
    offsets: Floats
    means: Floats
    precisions: Floats
    shares: Floats
    log_shares: Floats

    @classmethod
    def zeros(cls, numbers: Ints, categories: Ints, n_features: int, size: int) -> Self:
        """Make room for `size` components."""
        slots, width = np.full(n_features, -1), len(numbers) + len(numbers) % 2
        slots[numbers] = np.arange(len(numbers))
        arrays = _carve(size // WIDTH, (1, width, width**2, n_features, n_features), WIDTH)
        return cls(numbers.astype(np.intp), categories.astype(np.intp), slots, *arrays)

    def unpadded(self) -> tuple[Floats, Floats, Floats]:
        """Return views of the offsets, means and precisions."""
        (groups, width, _), count = self.means.shape, len(self.numbers)
        precisions = self.precisions.reshape(groups, width, width, WIDTH)
        return self.offsets[:, 0], self.means[:, :count], precisions[:, :count, :count]


class Statistics(NamedTuple):
    """Sums over rows, about each component's mean, as (groups, ..., 16); and the priors.

    Attributes:
        counts, sums, scatter, tallies: of lengths 1, w, a packed lower triangle, and q.
        overall, common: (a, a), the covariance of all rows, and room for that within components.
        prior: (q,), the count that each indicator starts from.
        ends: (c, 2), the range of each categorical column's features.
        borrowed: how many rows of the common covariance each component takes.
    """

    counts: Floats
    sums: Floats
    scatter: Floats
    tallies: Floats
    overall: Floats
    common: Floats
    prior: Floats
    ends: Ints
    borrowed: float

    @classmethod
    def zeros(cls, size: int, overall: Floats, prior: Floats, ends: Ints, borrowed: float) -> Self:
        """Start the sums for `size` components."""
        count = len(overall)
        lengths = 1, count + count % 2, count * (count + 1) // 2, len(prior)
        counts, sums, scatter, tallies = _carve(size // WIDTH, lengths, WIDTH)
        common = np.empty_like(overall)
        return cls(counts, sums, scatter, tallies, overall, common, prior, ends, borrowed)


class Batch(NamedTuple):
    """The rows in hand: lists of (ROWS, ...), and numbers of (groups, ..., ROWS * 16).

    The spare places of a batch that is not full keep what an earlier one left, and get no weight.

    Attributes:
        gaps, hits, lacking: each row's missing numbers, indicators that are set, and missing
            features. The last two end in -1.
        scores, weights: each component's log odds, and its probability.
        centred, gradients: the numbers less the means, and the known ones times the precision.
        blocks, factors: what `sweep` leaves of the precision over the gaps.
        moved: with one more number hidden, each gap's slope on it, its gradient, and its error.
    """

    rows: Ints
    gaps: Ints
    hits: Ints
    lacking: Ints
    scores: Floats
    weights: Floats
    centred: Floats
    gradients: Floats
    blocks: Floats
    factors: Floats
    moved: Floats

    @classmethod
    def zeros(cls, model: Components, size: int) -> Self:
        """Make room to work on `size` of a model's components."""
        width, room = model.means.shape[1], (len(model.numbers) + 1) ** 2
        longest = max(len(model.slots), len(model.numbers), len(model.categories))
        lists = np.zeros((3, ROWS, longest + 1), np.intp)
        arrays = _carve(size // WIDTH, (1, 1, width, width, room, room, width + 2), BATCH)
        return cls(np.zeros(ROWS, np.intp), *lists, *arrays)


def grouped(array: Array) -> Floats:
    """Turn (..., k) into (k / 16, ..., 16)."""
    *shape, size = array.shape
    split = array.reshape(*shape, size // WIDTH, WIDTH)
    return split.transpose(len(shape), *range(len(shape)), -1)


def ungrouped(array: Floats) -> Floats:
    """Undo `grouped`, in a copy."""
    groups, *shape, _ = array.shape
    joined = array.transpose(*range(1, array.ndim - 1), 0, -1).copy()
    return joined.reshape(*shape, groups * WIDTH)


def _carve(groups: int, lengths: Sequence[int], lanes: int) -> list[Floats]:
    """Return aligned zeros of (groups, length, lanes) for each length."""
    buffer, first, arrays = aligned_zeros(groups * sum(lengths), lanes), 0, []
    for length in lengths:
        arrays.append(buffer[first : first + groups * length].reshape(groups, length, lanes))
        first += groups * length
    return arrays
