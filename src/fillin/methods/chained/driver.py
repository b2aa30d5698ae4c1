"""The one loop behind every chained method (van Buuren and Groothuis-Oudshoorn, 2011).

A method supplies a `Step`, which fills one column from the current state of the others:

    chain = Chain(table, start_at_centres(table))
    steps = [ForestStep(chain)] * table.n_columns
    run_sweeps(chain, steps, fewest_gaps_first(table), 10, run)
    model = SweepingModel(table.centres, order, keep_models(steps, run), sweeps=3)
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

import numpy as np

from fillin.arrays import Bools, Floats, Ints
from fillin.data.table import Table
from fillin.methods.base import Model
from fillin.records import Record
from fillin.runtime import Run

_START, _SWEEP, _KEEP = range(3)  # Keys of the random streams.


class Chain:
    """A table on its way to being filled.

    Attributes:
        completed: (p, n), a column to a row, with each gap at its latest fill.
        gap_rows: for each column, the rows where it has no value, ascending.
        uses: (p, p); `uses[j, k]` says that column k may predict column j.
    """

    def __init__(self, table: Table, completed: Floats, uses: Bools | None = None) -> None:
        self.table = table
        self.completed = completed
        self._gaps = np.ascontiguousarray(table.gaps.T)
        self.gap_rows = [np.flatnonzero(gaps) for gaps in self._gaps]
        self.uses = ~np.eye(table.n_columns, dtype=bool) if uses is None else uses

    @cached_property
    def seen_rows(self) -> list[Ints]:
        """For each column, the rows where it has a value, ascending."""
        return [np.flatnonzero(~gaps) for gaps in self._gaps]

    def fills(self, column: int) -> Floats:
        """Return the latest fills of a column's gaps."""
        return self.completed[column].take(self.gap_rows[column])


class ColumnModel(Record):
    """What fills one column of new rows from their other columns."""

    def fill(self, rows: Floats, run: Run) -> Floats:
        """Return (r,) values for (r, p) completed rows, whose own column is to be ignored."""
        raise NotImplementedError


class Step:
    """A way to fill one column of a chain. It may keep its own encoding of the table."""

    def __init__(self, chain: Chain) -> None:
        self.chain = chain

    def fill(self, column: int, sweep: int, run: Run) -> Floats:
        """Learn from the rows that have the column; return values for its `gap_rows`.

        Sweeps count from 0. `run` is this visit's own, and has the threads.
        """
        raise NotImplementedError

    def refresh(self, column: int) -> None:
        """Take note that the fills of a column have changed."""

    def model(self, column: int, run: Run) -> ColumnModel:
        """Learn, from the chain as it stands, what fills this column in new rows."""
        raise NotImplementedError


def left_to_right(table: Table) -> Ints:
    """Order the columns that have both gaps and values, as mice does."""
    return np.flatnonzero((table.counts > 0) & (table.counts < table.n_rows))


def fewest_gaps_first(table: Table) -> Ints:
    """Order the columns that have both gaps and values, as missForest does."""
    columns = left_to_right(table)
    return columns[np.argsort(-table.counts[columns], kind="stable")]


def start_at_centres(table: Table, centres: Floats | None = None) -> Floats:
    """Return (p, n) values with each gap at its column's mean or commonest label."""
    centres = table.centres if centres is None else centres
    return np.ascontiguousarray(np.where(table.gaps, centres, table.values).T)


def start_at_random(table: Table, run: Run) -> Floats:
    """Return (p, n) values with each gap at a random value of its own column."""
    completed, rng = table.values.T.copy(), run.rng(_START)
    for values in completed:
        gaps = np.isnan(values)
        rows, pool = np.flatnonzero(gaps), values.take(np.flatnonzero(~gaps))
        values[rows] = pool.take(rng.integers(len(pool), size=len(rows))) if len(pool) else 0.0
    return completed


def run_sweeps(
    chain: Chain,
    steps: Sequence[Step],
    order: Iterable[int | np.integer],
    sweeps: int,
    run: Run,
    stop: Callable[[int], bool | None] | None = None,
) -> None:
    """Visit the columns in `order`, `sweeps` times over, updating `chain.completed`.

    Args:
        chain: the state to advance.
        steps: one for each of the table's columns; the same step may serve many.
        order: the columns to fill.
        sweeps: the most sweeps to make.
        run: the seed and the threads.
        stop: called after each sweep with its number; a true answer ends the loop.
    """
    columns, distinct = [int(column) for column in order], list(dict.fromkeys(steps))
    for sweep in run.track(range(sweeps), "Sweeps"):
        for column in columns:
            fills = steps[column].fill(column, sweep, run.child(_SWEEP, sweep, column))
            chain.completed[column][chain.gap_rows[column]] = fills
            for step in distinct:
                step.refresh(column)
        if stop and stop(sweep):
            break


def keep_models(steps: Sequence[Step], run: Run) -> tuple[ColumnModel, ...]:
    """Learn a model of every column, since new rows may have gaps in any."""
    columns = run.track(range(len(steps)), "Models for new rows")
    return tuple(steps[column].model(column, run.child(_KEEP, column)) for column in columns)


class SweepingModel(Model):
    """Column models that fill new rows by a fixed number of sweeps, with no further learning.

    Attributes:
        centres: (p,), where each gap starts.
        order: every column, in the order of visiting.
        columns: a model for each column, by position.
    """

    centres: Floats
    order: Ints
    columns: tuple[ColumnModel, ...]
    sweeps: int

    def fill(self, table: Table, run: Run) -> Floats:
        completed = np.where(table.gaps, self.centres, table.values)
        gap_rows = [np.flatnonzero(gaps) for gaps in table.gaps.T]
        for sweep in range(self.sweeps):
            for column in self.order.tolist():
                if len(rows := gap_rows[column]):
                    visit = run.child(_SWEEP, sweep, column)
                    fills = self.columns[column].fill(completed.take(rows, axis=0), visit)
                    completed[rows, column] = fills
        return completed
