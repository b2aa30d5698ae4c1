"""Grow a forest on the thread pool, and keep it as plain arrays."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Annotated, NamedTuple

import numpy as np

from fillin.core.arrays import Array, Floats, Ints
from fillin.core.records import Record
from fillin.core.runtime import Run, blocks
from fillin.numerics.simd import WIDTH, aligned_zeros
from fillin.numerics.trees.grower import DEEPEST, grow_trees, walk_trees
from fillin.numerics.trees.splitters import search_space

# A fixed table, from which each split reads at a random place.
_UNIFORMS = np.random.default_rng(0).random(2048, np.float32)
# Trees times rows. Less than the first is not worth handing to a thread, and beyond a pair of
# batches, each must repay its call from Python.
_LEAST_SHARED, _PAIR_ROWS = 5000, 40_000
_MOST_PAIRS = 8


@dataclass(frozen=True)
class TreeSettings:
    """How trees grow.

    Attributes:
        trees: how many.
        tries: for binned (uint8) features, how many are searched at each node.
            Float32 features each get one random threshold instead.
        least_leaf: the fewest rows in a leaf.
        least_split: the fewest rows in a node that is split.
        sample: the share of rows that a tree sees; 0 for a bootstrap, with binned features.
        least_gain: the sum of squares that a split must explain.
    """

    trees: int
    tries: int = 0
    least_leaf: int = 1
    least_split: int = 2
    sample: float = 0.0
    least_gain: float = 0.0


class Trees(Record):
    """Stored trees, laid out as `grower` describes."""

    roots: Annotated[Ints, "u4 (_+1) below nodes"]
    splits: Annotated[Ints, "i2 (nodes) from -2 below p"]
    thresholds: Annotated[Floats, "f4 (nodes)"]
    links: Annotated[Ints, "u4 (nodes)"]
    n_slots: Annotated[int, "from 1"]
    n_donors: int = 1

    def predict(self, features: Array, run: Run) -> Floats:
        """Return (n, slots): each row's mean number, or its share of each class."""
        parts = run.map(lambda rows: self._walk(features[rows])[0], blocks(len(features), 4096))
        return np.concatenate(parts) / len(self.roots)

    def leaves(self, features: Array) -> Ints:
        """Return (n,): the leaf of the last tree that each row reaches."""
        return self._walk(features)[1][0]

    @cached_property
    def _last_feature(self) -> int:
        return int(self.splits.max(initial=-1))

    def with_donors(self, features: Array) -> "Grown":
        """Predict with randomised trees, and name each tree's donor."""
        sums, leaves = self._walk(features, len(self.roots))
        donors = (self.links[leaves] // self.n_slots).astype(np.int32)
        return Grown(sums / len(self.roots), self, donors)

    def _walk(self, features: Array, noted: int = 1) -> tuple[Floats, Ints]:
        assert self._last_feature < features.shape[1]
        sums = np.zeros((len(features), self.n_slots), np.float32)
        leaves = np.empty((noted, len(features)), np.uint32)
        walk_trees(features, self.roots, self.splits, self.thresholds, self.links, sums, leaves)
        return sums, leaves

    def known_sizes(self) -> dict[str, int]:
        return {"nodes": len(self.splits)}

    def is_sound(self) -> bool:
        # Every walk must move forwards and end in a leaf, and every leaf name a donor.
        nodes, is_branch = np.arange(len(self.links)), self.splits >= 0
        forwards = (nodes < self.links) & (self.links < len(nodes))
        goes_on = (self.splits[:-1] == -2) & is_branch[1:]
        sound = np.where(is_branch, forwards, self.links // self.n_slots < self.n_donors)
        return bool(sound.all() and self.splits[-1] == -1 and not goes_on.any())


class Grown(NamedTuple):
    """What a forest says of n rows.

    Attributes:
        means: (n, slots), NaN where no tree gave a prediction.
        trees: the forest, if it was kept.
        donors: for randomised trees, (trees, n): a training row from each leaf that
            was reached, or -1. They sample a quantile regression forest (Meinshausen, 2006).
    """

    means: Floats
    trees: Trees | None
    donors: Ints


class TreeGrower:
    """One target and its features, ready to grow trees on.

    Args:
        features: (n, p) in row order, with p a multiple of `simd.WIDTH`: uint8 bins below `BINS`,
            or float32 of about unit scale.
        target: (n,) numbers of about unit scale, or class codes; read at the training rows.
        n_classes: the number of codes, or 0 for numbers.
        training: the rows to learn from; at least one.
        asked: the rows to predict.
        usable: the binned features that may split; all by default.
        leaders: (n,), for each training row, the one with which it is in or out of every bag.
    """

    def __init__(
        self,
        features: Array,
        target: Array,
        n_classes: int,
        training: Ints,
        asked: Ints,
        usable: Ints | None = None,
        leaders: Ints | None = None,
    ) -> None:
        self.features, self.n_slots = features, max(n_classes, 1)
        self.training, self.asked = training.astype(np.uint32), asked.astype(np.uint32)
        self.usable = np.arange(features.shape[1]) if usable is None else usable
        self.leaders = (np.arange(len(features)) if leaders is None else leaders).astype(np.uint32)
        self.slots = np.zeros(len(features), np.uint32)
        self.values = np.ones(len(features), np.float32)
        (self.slots if n_classes else self.values)[training] = target[training]
        if n_classes:  # The splitters sum each class's rows in one run.
            classes = self.slots[training].astype(np.uint16)
            self.training = self.training[classes.argsort(kind="stable")]

    def grow(
        self, shape: TreeSettings, run: Run, *, keep: bool = False, out_of_bag: bool = False
    ) -> Grown:
        """Grow a forest. Its predictions do not depend on `keep` or `out_of_bag`."""
        states = run.rng().bit_generator.random_raw(shape.trees)
        work = shape.trees * len(self.training)
        count = 2 * min(1 + work // _PAIR_ROWS, _MOST_PAIRS) if work > _LEAST_SHARED else 1
        count = min(count, shape.trees)
        # The first is the larger of an uneven pair, since the other's thread has yet to wake.
        ends = [-(-shape.trees * batch // count) for batch in range(count + 1)]
        batches = [slice(*pair) for pair in pairwise(ends)]
        noted = self.features.dtype != np.uint8
        donors = np.full((shape.trees * noted, len(self.features)), -1, np.int32)
        parts = run.map(
            lambda at: self._grow(shape, states[at], keep, out_of_bag, donors[at]), batches
        )
        sums, votes, _ = parts[0]
        for more_sums, more_votes, _ in parts[1:]:
            sums += more_sums
            votes += more_votes
        votes[votes == 0] = np.nan
        trees = _join([part[2] for part in parts]) if keep else None
        return Grown(sums / votes[:, None], trees, donors)

    def draw_donors(self, shape: TreeSettings, state: Array) -> Ints:
        """Grow one tree from a (1,) state; for each asked row, pick a training row of its leaf."""
        donors = np.empty((1, len(self.features)), np.int32)
        self._grow(shape, state, keep=False, out_of_bag=False, donors=donors)
        return donors[0, self.asked]

    def _grow(
        self, shape: TreeSettings, states: Array, keep: bool, out_of_bag: bool, donors: Ints
    ) -> tuple[Floats, Floats, Trees]:
        n_rows, n_slots, binned = len(self.features), self.n_slots, self.features.dtype == np.uint8
        sums, votes = np.zeros((n_rows, n_slots), np.float32), np.zeros(n_rows, np.float32)
        room = 2 * len(self.training) * len(states) if keep else 0
        roots = np.empty(len(states) if keep else 0, np.uint32)
        nodes = np.empty(room, np.int16), np.empty(room, np.float32), np.empty(room, np.uint32)
        least_split = max(shape.least_split, 2 * shape.least_leaf)
        numbers = (shape.sample, shape.least_leaf, least_split, shape.least_gain)
        scratch = (
            np.empty((n_rows, 2), np.float32),
            np.empty((2, len(self.training) + 1), np.uint32),
            np.empty((2, len(self.asked) + len(self.training) + 1), np.uint32),
            np.empty((DEEPEST + 2, 6), np.int64),
            np.empty(n_slots, np.float32),
            np.empty(n_slots, np.uint32),
            aligned_zeros(2 * (n_slots + 1) * WIDTH),
        )
        stored = grow_trees(
            (self.features, self.slots, self.values, self.training, self.asked, self.leaders),
            states,
            np.array(numbers, np.float64),
            out_of_bag,
            (sums, votes, donors),
            (roots, *nodes),
            scratch,
            search_space(self.usable, shape.tries, self.features.shape[1]) if binned else None,
            None if binned else _UNIFORMS,
        )
        used = nodes[0][:stored], nodes[1][:stored], nodes[2][:stored]
        trees = Trees(roots, *used, n_slots, 1 if binned else n_rows)
        return sums, votes, trees


def _join(parts: list[Trees]) -> Trees:
    offsets = np.cumsum([0] + [len(part.splits) for part in parts[:-1]], dtype=np.uint32)
    shifted = list(zip(parts, offsets, strict=True))
    return Trees(
        np.concatenate([part.roots + offset for part, offset in shifted]),
        np.concatenate([part.splits for part in parts]),
        np.concatenate([part.thresholds for part in parts]),
        np.concatenate([part.links + offset * (part.splits >= 0) for part, offset in shifted]),
        parts[0].n_slots,
        parts[0].n_donors,
    )
