"""The one loop behind every chained method (van Buuren and Groothuis-Oudshoorn, 2011).

A method supplies a `Conditional` for each column, which fills it from the state of the others:

    chain = Chain(table, run)
    visits = [Visit(Forest(column), chain.gap_rows[column]) for column in order]
    for _ in range(10):
        chain.sweep(visits)
"""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Self

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.records import Record
from fillin.core.runtime import Run
from fillin.data.tables.table import Table
from fillin.methods.chained.binning import BinnedTable
from fillin.methods.chained.design import DesignMatrix
from fillin.methods.chained.terms import Passive, with_followers
from fillin.methods.resampling import pick
from fillin.methods.table_model import Model

SWEEP, KEEP = 1, 2  # Keys of the random streams.


class Chain:
    """A table on its way to being filled.

    Attributes:
        table: the rows that models learn from. New rows follow these, and are only filled.
        completed: (p, n), a column to a row, with each gap at its latest fill.
        gaps: (p, n).
        gap_rows, seen_rows: for each column, the rows without a value, and `table`'s with one
            or with a range, whose draws models learn from.
        ranges, ranged: those of all the rows, as (2, n, p) and (p, n).
        design: the features that regressions use. Like `bins`, it follows the fills.
        sweeps: how many it has made.
    """

    def __init__(
        self,
        table: Table,
        run: Run,
        clusters: Ints | None = None,
        passive: Sequence[Passive] = (),
        new_rows: int = 0,
    ) -> None:
        """Start with each gap at its column's mean or commonest category."""
        self.completed, self.gaps = table.values.T.copy(), table.gaps.T.copy()
        self.ranged = table.ranged.T
        self.ranges = np.zeros((2, 0, 0)) if table.ranges is None else table.ranges
        table = table.rows(slice(-new_rows)) if new_rows else table
        self.table, self.passive, self.run, self.rng = table, passive, run, run.rng()
        self.gap_rows = [gaps.nonzero()[0] for gaps in self.gaps]
        self.seen_rows = [seen.nonzero()[0] for seen in (~table.gaps | table.ranged).T]
        for values, rows, centre in zip(self.completed, self.gap_rows, table.centres, strict=True):
            values[rows] = centre
        if self.ranges.size:
            self.completed[self.ranged] = _starts(self.ranges, table, self.rng).T[self.ranged]
        self.design, self.sweeps = DesignMatrix(self.completed, clusters, table.n_rows), 0

    @cached_property
    def bins(self) -> BinnedTable:
        """The columns as trees see them."""
        return BinnedTable(self.table, self.completed)

    def restarted(self, run: Run, fills: Sequence[Floats] | None = None) -> Self:
        """Return another chain, with each column's `fills` or else random ones of its values."""
        chain = copy(self)
        chain.completed, chain.design = self.completed.copy(), self.design.copy()
        chain.run, chain.rng = run, run.rng()
        vars(chain).pop("bins", None)
        for column, (gaps, seen) in enumerate(zip(self.gap_rows, self.seen_rows, strict=True)):
            if len(gaps) and len(seen):
                values = chain.completed[column]
                start = fills[column] if fills else values.take(pick(seen, len(gaps), chain.rng))
                if self.ranges.size:
                    low, high = self.ranges[:, gaps, column]
                    start = np.where((start < low) | (start > high), values.take(gaps), start)
                chain.update(column, gaps, start)
        return chain

    def sweep(self, visits: Iterable["Visit"]) -> None:
        """Fill each visit's gaps in turn."""
        for visit in visits:
            self.update(visit.model.column, visit.rows, visit.fills(self))
        self.sweeps += 1

    def update(self, column: int, rows: Ints, fills: Floats) -> None:
        """Write fills, and bring all that is computed from them up to date."""
        self.completed[column][rows] = fills
        changed = with_followers([column], self.passive)
        for follower in self.passive:
            if follower.column in changed:
                values, gaps = (
                    self.completed[follower.column],
                    rows[self.gaps[follower.column, rows]],
                )
                computed = follower.compute(*(self.completed[at, gaps] for at in follower.sources))
                values[gaps] = np.where(np.isfinite(computed), computed, values[gaps])
        self.design.refresh(self.completed, changed, rows)
        if "bins" in vars(self):
            self.bins.refresh(changed, rows)

    def fills(self) -> list[Floats]:
        """Return the latest fills of each column."""
        return [
            values.take(rows) for values, rows in zip(self.completed, self.gap_rows, strict=True)
        ]


def _starts(ranges: Floats, table: Table, rng: np.random.Generator) -> Floats:
    """Return (n, p) values within ranges, at most two deviations from the column's nearest side."""
    centres, deviations = table.moments
    nearest = centres.clip(*ranges)
    low, high = ranges.clip(nearest - 2 * deviations, nearest + 2 * deviations)
    return low + (high - low) * rng.random(low.shape)


class ColumnModel(Record):
    """What fills one column of new rows from their other columns."""

    def fill(self, rows: Floats, run: Run) -> Floats:
        """Return (r,) values for (r, p) completed rows, whose own column is to be ignored."""
        raise NotImplementedError


class ConstantColumn(ColumnModel):
    """The one value for a column that had none to learn from."""

    value: float

    def fill(self, rows: Floats, run: Run) -> Floats:
        return np.full(len(rows), self.value)


class Conditional:
    """A model of one column given the others, as each of mice's methods is.

    Attributes:
        name: what a methods section would call it.
    """

    name: str

    def __init__(self, column: int) -> None:
        self.column = column

    def fit(self, chain: Chain) -> None:
        """Draw the parameters, given the chain as it stands."""

    def draw(self, chain: Chain, rows: Ints) -> Floats:
        """Draw the column in `rows`, under the latest parameters."""
        raise NotImplementedError

    def keep(self, chain: Chain) -> ColumnModel:
        """Return what fills the column in new rows, under the latest parameters."""
        raise NotImplementedError

    def copy(self) -> Self:
        """Return a model that goes on from here, for another chain."""
        return copy(self)


class OnlyValue(Conditional):
    """For a column that has one value, or none."""

    name = "its only value"

    def draw(self, chain: Chain, rows: Ints) -> Floats:
        return np.full(len(rows), chain.table.centres[self.column])

    def keep(self, chain: Chain) -> ColumnModel:
        return ConstantColumn(float(chain.table.centres[self.column]))


@dataclass(frozen=True)
class Visit:
    """One step of a sweep: some gaps of a column, and the model that fills them."""

    model: Conditional
    rows: Ints

    def fills(self, chain: Chain) -> Floats:
        """Refit the model, and draw a value for each of the rows."""
        self.model.fit(chain)
        return self.model.draw(chain, self.rows)


def keep_models(chain: Chain, models: Sequence[Conditional]) -> tuple[ColumnModel, ...]:
    """Fit a model of every column once more, since new rows may have gaps in any."""
    helpers = chain.table.helpers  # These never have gaps.
    kept = []
    for model in chain.run.track(models[: len(models) - helpers], "Models for new rows"):
        model.fit(chain)
        kept.append(model.keep(chain))
    return (*kept, *[ConstantColumn(0.0)] * helpers)


class SweepingModel(Model):
    """Column models that fill new rows by a fixed number of sweeps, with no further learning.

    Attributes:
        centres: (p,), where each gap starts.
        order: every column, in the order of visiting.
        columns: a model for each column, by position.
    """

    centres: Annotated[Floats, "(p)"]
    order: Annotated[Ints, "(p) below p"]
    columns: Annotated[tuple[ColumnModel, ...], "(p)"]
    sweeps: int

    def fill(self, table: Table, run: Run) -> Floats:
        return self.refine(table, self.centres, run)

    def refine(self, table: Table, start: Floats, run: Run) -> Floats:
        """Sweep from other starting values, (p,) or (n, p)."""
        completed = np.where(table.gaps, start, table.values)
        gap_rows = [np.flatnonzero(gaps) for gaps in table.gaps.T]
        for sweep in range(self.sweeps):
            for column in self.order.tolist():
                if len(rows := gap_rows[column]):
                    visit = run.child(SWEEP, sweep, column)
                    fills = self.columns[column].fill(completed.take(rows, axis=0), visit)
                    completed[rows, column] = fills
        return completed
