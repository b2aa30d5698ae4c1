"""A chain's columns as small integers, on which trees can search every threshold quickly."""

from typing import Annotated

import numpy as np

from fillin.core.arrays import Array, Floats, Ints
from fillin.core.records import Record
from fillin.data.tables.table import Table
from fillin.numerics.simd import padded
from fillin.numerics.trees.forest import TreeGrower
from fillin.numerics.trees.splitters import BINS

# Trees tell this many categories apart. Rarer ones share one more slot.
MOST_CATEGORIES = 128


class Binning(Record):
    """How rows become bins for one target.

    Attributes:
        edges: for each column, the values between bins, ascending; empty for unordered categories.
        ranks: by column, each unordered category's bin. They are sorted by the target, so that one
            threshold can set apart any group of categories that are alike.
    """

    edges: Annotated[tuple[Annotated[Floats, "(_)"], ...], "(p)"]
    ranks: dict[Annotated[int, "below p"], Annotated[Ints, "(_+1)"]]

    def apply(self, rows: Floats) -> Array:
        """Turn (r, p) completed rows into (r, p) uint8."""
        bins = np.empty(rows.shape, np.uint8)
        for column, edges in enumerate(self.edges):
            bins[:, column] = edges.searchsorted(rows[:, column])
        for column, ranks in self.ranks.items():
            bins[:, column] = ranks[rows[:, column].astype(np.intp)]
        return bins


class BinnedTable:
    """The bins of a table's (p, n) `completed` values, which change in place."""

    def __init__(self, table: Table, completed: Floats) -> None:
        self.table, self.completed, self.edges = table, completed, _find_edges(table)
        unordered = np.flatnonzero(_is_unordered(table))
        self._unordered = unordered[table.levels[unordered].argsort(kind="stable")]
        # All their categories are numbered in one run, so that one look-up bins them.
        self._firsts = np.append(0, table.levels[self._unordered].cumsum())
        self._codes = completed[self._unordered].astype(np.intp) + self._firsts[:-1, None]
        self._places = {column: place for place, column in enumerate(self._unordered.tolist())}
        self._orders: dict[int, tuple[Array, Binning]] = {}
        self.bins = np.zeros((completed.shape[1], padded(table.n_columns)), np.uint8)
        self.bins[:, : table.n_columns] = Binning(self.edges, {}).apply(completed.T)

    def refresh(self, columns: list[int], rows: Ints) -> None:
        """Bin the new fills of some columns."""
        for column in columns:
            fills = self.completed[column].take(rows)
            if (place := self._places.get(column)) is None:
                self.bins[:, column][rows] = self.edges[column].searchsorted(fills)
            else:
                self._codes[place][rows] = self._firsts[place] + fills

    def learner(
        self, column: int, predictors: Ints, training: Ints, asked: Ints, rerank: bool = True
    ) -> tuple[TreeGrower, Binning, Ints]:
        """Prepare to learn a column from some others in the `training` rows, for the `asked` rows.

        Returns the learner, the binning that it sees, and the category behind each of its slots.
        A numeric target is standardised by `table.moments`. Without `rerank`, the others'
        categories keep this order whenever the column is learnt again.
        """
        table, values = self.table, self.completed[column]
        if table.levels[column]:
            categories, target = _slots(table, column, values.astype(np.intp))
        else:
            mean, deviation = table.moments
            categories, target = np.zeros(0, np.intp), (values - mean[column]) / deviation[column]
        ranks, binning = self._orders.get(column) or self._order(
            predictors, training, target, len(categories)
        )
        if not rerank:
            self._orders[column] = ranks, binning
        self.bins[:, self._unordered] = ranks.take(self._codes).T
        n_slots = len(categories) + (table.levels[column] > MOST_CATEGORIES)
        learner = TreeGrower(self.bins, target, n_slots, training, asked, predictors)
        return learner, binning, categories

    def _order(
        self, predictors: Ints, training: Ints, target: Array, n_categories: int
    ) -> tuple[Array, Binning]:
        """Rank the other columns' categories for a target: in one run, and as a binning."""
        firsts, known = self._firsts, target[training]
        ranks, levels = np.zeros(firsts[-1], np.uint8), np.diff(firsts)
        used = [self._places[column] for column in predictors.tolist() if column in self._places]
        # Columns with equally many categories are ranked together, to save calls on wide tables.
        for count in set(levels[used].tolist()):
            first, end = levels.searchsorted((count, count + 1))
            codes = self._codes[first:end].take(training, axis=1) - firsts[first]
            ranks[firsts[first] : firsts[end]] = _rank(codes, count, known, n_categories).ravel()
        own = {int(self._unordered[at]): ranks[firsts[at] : firsts[at + 1]] for at in used}
        return ranks, Binning(self.edges, own)


def _find_edges(table: Table) -> tuple[Floats, ...]:
    """Cut each column between its distinct values, or at quantiles where they are too many."""
    edges = []
    for ascending, count, unordered in zip(
        np.sort(table.values.T, axis=1), table.counts, _is_unordered(table), strict=True
    ):
        values = ascending[: 0 if unordered else count]
        steps = np.flatnonzero(values[1:] > values[:-1])
        if len(steps) >= BINS:
            # Half by rank and half by distance: plain quantiles would blur the tails, where
            # errors are largest. The cap keeps an outlier from claiming many bins.
            distances = values[steps + 1] - values[steps]
            distances = np.minimum(distances, (values[steps[-3]] - values[steps[2]]) / 16)
            progress = np.arange(len(steps)) / len(steps) + distances.cumsum() / distances.sum()
            marks = np.linspace(progress[0], progress[-1], BINS + 1)[1:-1]
            steps = np.unique(steps[progress.searchsorted(marks)])
        # Off centre, so that rounding never decides the side of a fill halfway between values.
        edges.append(values[steps] + 0.49713 * (values[steps + 1] - values[steps]))
    return tuple(edges)


def _is_unordered(table: Table) -> Array:
    return (table.levels > 2) & ~table.ordered


def _slots(table: Table, column: int, codes: Ints) -> tuple[Ints, Ints]:
    categories = np.sort(
        np.argsort(-table.category_counts(column), kind="stable")[:MOST_CATEGORIES]
    )
    slot_of = np.full(table.levels[column], len(categories))
    slot_of[categories] = np.arange(len(categories))
    return categories, slot_of[codes]


def _rank(codes: Ints, levels: int, target: Array, n_categories: int) -> Array:
    """Sort categories by the target's mean, or along the main axis of its category shares.

    `codes` is (columns, n), and column c's count from `c * levels`. Returns (columns, levels) bins.
    """
    size = len(codes) * levels
    counts = np.bincount(codes.ravel(), minlength=size).reshape(-1, levels, 1) + 1e-9
    if n_categories:
        width = int(target.max()) + 1
        joint = np.bincount((codes * width + target).ravel(), minlength=size * width)
        joint = joint.reshape(-1, levels, width)
        excess = joint / counts - np.bincount(target) / len(target)
        scores = excess @ np.linalg.eigh((excess * counts).mT @ excess)[1][..., -1:]
    else:
        sums = np.bincount(codes.ravel(), np.tile(target, len(codes)), size)
        scores = sums.reshape(counts.shape) / counts
    ranks = scores[..., 0].round(9).argsort(kind="stable").argsort()
    return (ranks * BINS // max(levels, BINS)).astype(np.uint8)
