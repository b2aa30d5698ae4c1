"""Chained random forests (Stekhoven and Bühlmann, 2012)."""

from dataclasses import replace
from functools import partial
from math import isqrt
from typing import Annotated, Literal

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.runtime import Run
from fillin.data.tables.table import Table
from fillin.methods.base import Method, relative_error
from fillin.methods.chained.binning import Binning
from fillin.methods.chained.driver import (
    KEEP,
    SWEEP,
    Chain,
    ColumnModel,
    Conditional,
    SweepingModel,
    Visit,
    keep_models,
)
from fillin.methods.table_model import Fill
from fillin.methods.wide import MOST_COLUMNS, fill_in_groups
from fillin.numerics.trees.forest import Trees, TreeSettings

# Early sweeps mostly move the other columns closer, which a few trees do as well as many.
_GROWING_SHARES = np.array([0.16, 0.2, 0.24, 0.4])
# What a tree's vote is worth one sweep later, in a column that is known exactly and in pure noise.
_CARRIED = 0.35, 0.85
_TREES, _MORE_TREES, _FEW_ROWS = 60, 100, 1000
_PRESUMED_ERROR, _MOST_WIDENING = 0.8, 9
_SLOW_ROWS = 5000  # With more to learn from, fills go on improving for another sweep.
_MANY_ROWS = 20_000
_LEAVES_KEPT = 4_000_000


class MissForest(Method):
    """A random forest for each column, in turn; finds curves and interactions.

    Attributes:
        trees: how many for each column: 60 over four sweeps, and 100 below 1,000 rows. On the
            original schedule, 100 in each sweep. The forests for new rows have 60, or 100.
        schedule: "growing" sweeps with ever larger forests, which vote together and are rescaled
            by their out-of-bag fit. "original" starts afresh in each sweep, and stops once the
            fills no longer settle.
        sweeps: how many; 4, or 5 above 5,000 rows, or at most 10 on the original schedule.
        tries: how many columns each split looks at; by default the root of their number, which
            the growing schedule makes even.
        leaf: the fewest rows in a leaf. By default 1 for categories and 2 for numbers, and up to 9
            more in a column that is hard to predict; on the original schedule, 1 and 5.
    """

    name = "missforest"
    family = "Chained equations"
    bytes_a_column_pair = 24

    trees: int | None = None
    schedule: Literal["growing", "original"] = "growing"
    sweeps: int | None = None
    tries: int | None = None
    leaf: int | None = None

    def fill(self, table: Table, run: Run, keep_model: bool = False) -> Fill:
        if table.n_columns > MOST_COLUMNS and self.schedule == "growing":
            return fill_in_groups(table, partial(self.fill, keep_model=keep_model), run)
        chain = Chain(table, run)
        original = self.schedule == "original"
        usual = 10 if original else len(_GROWING_SHARES) + (table.n_rows > _SLOW_ROWS)
        sweeps = self.sweeps or usual
        trees = self.trees or (_MORE_TREES if original or table.n_rows < _FEW_ROWS else _TREES)
        sizes = [trees] * sweeps if original else _growing(trees, sweeps)
        forests = [_Forest(table, column, self, sizes) for column in range(table.n_columns)]
        order = np.argsort(-table.counts, kind="stable")
        visits = [
            Visit(forests[column], chain.gap_rows[column])
            for column in order
            if 0 < table.counts[column] < table.n_rows
        ]
        errors, changes = np.full(table.n_columns, np.nan), np.full(2, np.inf)
        for sweep in run.track(range(sweeps), "Sweeps"):
            before = chain.fills()
            chain.sweep(visits)
            if original:
                # It stops once neither kind of column changes less, and takes that sweep back.
                earlier, changes = changes, _changes(table, before, chain.fills())
                if not (changes < earlier).any() and sweep + 1 < sweeps:
                    chain = chain.restarted(run, before)
                    break
            errors = np.array([forest.error for forest in forests])
        model = None
        if keep_model:
            model = SweepingModel(table.centres, order, keep_models(chain, forests), sweeps=4)
        return Fill(chain.completed.T, model, errors)


def _changes(table: Table, before: list[Floats], after: list[Floats]) -> Floats:
    """Return how far the numbers have moved, in standard deviations, and how many categories."""
    units = table.moments[1]
    moves = [(new - old) / unit for old, new, unit in zip(before, after, units, strict=True)]
    sizes = np.array([(np.square(move).sum(), np.count_nonzero(move)) for move in moves])
    kinds = np.column_stack([table.levels == 0, table.levels > 0])
    return np.where(kinds.any(axis=0), (sizes * kinds).sum(axis=0), np.nan)


def _growing(trees: int, sweeps: int) -> list[int]:
    """Return the size of each sweep's forests. Sweeps beyond the usual are like the first."""
    shares = np.pad(_GROWING_SHARES, (sweeps, 0), "edge")[-sweeps:]
    return [max(1, round(trees * share)) for share in shares / min(shares.sum(), 1)]


class ForestColumn(ColumnModel, fields_saved_as={"categories": "labels"}):
    """A forest that fills a column with `centre + scale * mean`, or with one of `categories`."""

    binning: Binning
    trees: Trees | None
    categories: Annotated[Ints, "(_) below codes"]
    centre: float
    scale: float

    def fill(self, rows: Floats, run: Run) -> Floats:
        if self.trees is None:
            return np.full(len(rows), self.centre)
        return self.decide(self.trees.predict(self.binning.apply(rows), run))

    def decide(self, means: Floats) -> Floats:
        """Turn (r, slots) forest means into (r,) values."""
        if len(self.categories):
            return self.categories[means[:, : len(self.categories)].argmax(axis=1)].astype(
                np.float64
            )
        return self.centre + self.scale * means[:, 0].astype(np.float64)


class _Forest(Conditional):
    """One column's forests, which are grown anew at each sweep.

    Attributes:
        error: out of bag, relative to that of the mean or the commonest category.
    """

    def __init__(self, table: Table, column: int, settings: MissForest, sizes: list[int]) -> None:
        super().__init__(column)
        self._table, self._settings, self._sizes = table, settings, sizes
        self._growing = settings.schedule == "growing"
        self._predictors = np.delete(np.arange(table.n_columns), column)
        self._centre, self._scale = float(table.centres[column]), float(table.moments[1][column])
        self.error, self._slope = np.nan, 1.0
        self._tally: tuple[Floats, Floats] | None = None

    def draw(self, chain: Chain, rows: Ints) -> Floats:
        column, trees, seen = self.column, self._sizes[chain.sweeps], chain.seen_rows[self.column]
        learner, binning, categories = chain.bins.learner(
            column, self._predictors, seen, rows, rerank=not self._growing
        )
        run = chain.run.child(SWEEP, chain.sweeps, column)
        means = learner.grow(self._rule(trees), run, out_of_bag=True).means
        if self._growing:
            means = self._with_earlier(means, trees)
        judged = seen[~np.isnan(means[:, 0])[seen]]
        truth, guesses = chain.completed[column][judged], means.take(judged, axis=0)
        if self._growing and not len(categories):
            # Regress the truth on out-of-bag guesses: forests play down signal and chase noise.
            standard, guess = (truth - self._centre) / self._scale, guesses[:, 0].astype(np.float64)
            self._slope = float(min(max((guess @ standard + 1) / (guess @ guess + 1), 0), 1.25))
        forest = ForestColumn(binning, None, categories, self._centre, self._scale * self._slope)
        self.error = relative_error(
            truth, forest.decide(guesses), self._centre, len(categories) > 0
        )
        return forest.decide(means.take(rows, axis=0))

    def keep(self, chain: Chain) -> ForestColumn:
        column, seen = self.column, chain.seen_rows[self.column]
        learner, binning, categories = chain.bins.learner(column, self._predictors, seen, seen[:0])
        trees = self._settings.trees or (_TREES if self._growing else _MORE_TREES)
        # Leaves widen on large tables, which keeps the model to a size that can be saved.
        rule = self._rule(trees, least_leaf=trees * self._table.values.size // (2 * _LEAVES_KEPT))
        run = chain.run.child(KEEP, column)
        kept = learner.grow(rule, run, keep=True).trees if len(seen) else None
        return ForestColumn(binning, kept, categories, self._centre, self._scale * self._slope)

    def _rule(self, trees: int, least_leaf: int = 1) -> TreeSettings:
        table, count = self._table, self._table.counts[self.column]
        tries, is_number = isqrt(table.n_columns), not table.levels[self.column]
        if self._growing:
            tries += tries % 2  # Columns are searched in pairs.
            # Where there is little but noise to learn, wide leaves are quicker and guess better.
            error = _PRESUMED_ERROR if np.isnan(self.error) else self.error
            leaf = 1 + is_number + int(_MOST_WIDENING * min(error, 1) ** 6)
        else:
            leaf = 5 if is_number else 1
        leaf = self._settings.leaf or max(leaf, least_leaf)
        rule = TreeSettings(trees, self._settings.tries or tries, leaf)
        if not self._growing or count <= _MANY_ROWS:
            return rule
        # A bootstrap holds 63% of the rows. A share that falls keeps the time linear in them.
        return replace(rule, sample=0.632 * (_MANY_ROWS / count) ** 0.5)

    def _with_earlier(self, means: Floats, trees: int) -> Floats:
        """Average a forest's means with those of the earlier sweeps, whose weight fades."""
        unseen = np.isnan(means[:, :1])
        sums, votes = np.where(unseen, 0, means * trees), ~unseen * np.float32(trees)
        if self._tally:
            carried = float(np.interp(np.fmax(self.error, 0), (0, 1), _CARRIED))
            sums += carried * self._tally[0]
            votes += carried * self._tally[1]
        self._tally = sums, votes
        return sums / np.where(votes > 0, votes, np.nan)
