"""Fill a gap from the rows just before and after it in time."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.core.runtime import Run
from fillin.data.tables.table import Table
from fillin.methods.base import Method
from fillin.methods.table_model import Model


@dataclass(frozen=True)
class AdjacentRows:
    """For each row, the nearest rows before and after it that have a value.

    Attributes:
        rows: (2, n), the earlier and the later one; any row where there is none.
        distances: (2, n), how far in time; infinite where there is none.
        steps: (2, n), how many places along the series.
    """

    rows: Ints
    distances: Floats
    steps: Ints

    @property
    def at_ends(self) -> Bools:
        """(n,), the rows before their series' first value, or after its last."""
        return np.asarray(np.isinf(self.distances).any(axis=0))

    def line(self) -> Floats:
        """Return (2, n) weights for a straight line between the two, or for the only one."""
        nearness = 1 / np.maximum(self.distances, 1e-300)
        return nearness / np.maximum(nearness.sum(axis=0), 1e-300)


class Timeline:
    """A table's rows, sorted by series and time. With no time, the rows' own order counts."""

    def __init__(self, table: Table, unit: float = 1.0) -> None:
        self.unit = unit  # Of the distances between neighbours.
        self.looks_ahead = not table.past_only
        self.time = np.arange(table.n_rows, dtype=np.float64) if table.time is None else table.time
        group = np.zeros(table.n_rows, np.intp) if table.group is None else table.group
        self.order = np.lexsort((self.time, group))
        self.place = np.argsort(self.order)
        # A row without a time is a series of its own.
        self.series = np.where(np.isnan(self.time), -1 - self.place, group)

    def neighbours(
        self, seen: Bools, skips: Ints | None = None, of: Bools | slice = slice(None)
    ) -> AdjacentRows:
        """Find the `seen` neighbours `of` some rows, at least `skips` (2, n) places away."""
        own, places = self.place[of], np.flatnonzero(seen[self.order])
        back, ahead = (1, 1) if skips is None else skips
        earlier = places.searchsorted(own - back, side="right")
        later = places.searchsorted(own + ahead) + 1
        found = np.concatenate([[-1], places, [-1]])[[earlier, later],]
        rows = self.order[found]
        exists = (found >= 0) & (self.series[rows] == self.series[of])
        exists[1] &= self.looks_ahead
        distances = np.where(exists, np.abs(self.time[rows] - self.time[of]) / self.unit, np.inf)
        steps = np.where(exists, np.abs(found - own), len(seen))
        return AdjacentRows(rows, distances, steps)


def interpolated(table: Table, timeline: Timeline, column: int | np.integer) -> Floats:
    """Predict each row from the others of its series; NaN where none of them can be used."""
    neighbours = timeline.neighbours(~table.gaps[:, column])
    weights, ends = neighbours.line(), np.nan_to_num(table.values[neighbours.rows, column])
    if table.levels[column]:
        guesses = np.where(weights[0] >= weights[1], *ends)
    else:
        guesses = (weights * ends).sum(axis=0)
    return np.where(weights.any(axis=0), guesses, np.nan)


class Interpolation(Model):
    """Each column's centre, for the gaps whose series has no value at all."""

    centres: Annotated[Floats, "(p)"]

    def fill(self, table: Table, run: Run) -> Floats:
        timeline, filled = Timeline(table), table.values.copy()
        for column in np.flatnonzero(table.wanted.any(axis=0)):
            guesses = interpolated(table, timeline, column)
            filled[:, column] = np.where(np.isnan(guesses), self.centres[column], guesses)
        return filled


class Interpolate(Method):
    """A straight line between the neighbours in time, or the nearer one's category."""

    name = "interpolate"
    family = "Along time"
    uses_time = needs_order = True

    def fit(self, table: Table, run: Run) -> Model:
        return Interpolation(table.centres)
