"""A row's neighbours in time or in the file, and its place in the day and the year."""

from typing import Annotated

import numpy as np

from fillin.core.arrays import Bools
from fillin.core.records import Record
from fillin.data.tables.dates import DAY, MONTH
from fillin.data.tables.table import Table
from fillin.methods.interpolate import AdjacentRows, Timeline

_PERIODS = (DAY / 2, DAY, 7 * DAY, 12 * MONTH)
DEPTH = 6  # How many neighbours a row consults on each side.
_TESTED_VALUES = 20_000
_SURELY_ORDERED, _LIKELY_ORDERED = 4.0, 2.7  # For the best of a table's columns, and for the rest.


class Seasonality(Record, saved_as="Rhythm"):
    """How a table's rows run through time.

    Attributes:
        step: the usual time from one row to the next.
        periods: the calendar cycles that the rows sample finely enough and cover twice or more.
        follows: (p,), the columns that can consult their neighbours: all but the time itself.
        adds_time: whether the time is in no column, as when it came from an index.
    """

    step: float
    periods: tuple[float, ...]
    follows: Annotated[Bools, "(p)"]
    adds_time: bool = False

    def with_phases(self, table: Table) -> Table:
        """Add the sine and cosine of each row's place in each cycle, and the time if need be."""
        if table.time is None or not (self.periods or self.adds_time):
            return table
        time = table.time[:, None]
        angles = 2 * np.pi * (time / np.array(self.periods) % 1)
        phases = np.hstack([np.sin(angles), np.cos(angles)])
        return table.extended(np.hstack([phases, time]) if self.adds_time else phases)


def find_seasonality(table: Table) -> Seasonality:
    """Measure a table that has a time."""
    timeline = Timeline(table)
    time, steps = timeline.time, np.diff(timeline.time[timeline.order])
    step = float(np.median(steps[steps > 0])) if (steps > 0).any() else 1.0
    span = np.nanmax(time) - np.nanmin(time) if table.dated else 0
    periods = tuple(period for period in _PERIODS if 3 * step <= period <= span / 2)
    follows = [not np.array_equal(values, time, equal_nan=True) for values in table.values.T]
    return Seasonality(step, periods, np.array(follows), all(follows))


def find_order(table: Table) -> Seasonality | None:
    """Let the rows' own order stand for a time, unless the columns with gaps look shuffled."""
    scores = np.array([_serial_dependence(table, column) for column in range(table.n_columns)])
    follows = scores > _LIKELY_ORDERED
    if scores.max() < _SURELY_ORDERED or not table.wanted[:, follows].any():
        return None
    return Seasonality(1.0, (), follows, adds_time=True)


def _serial_dependence(table: Table, column: int) -> float:
    """Return a z-score for how much more alike nearby values are, or less, than shuffled ones."""
    known = table.observed(column)[:_TESTED_VALUES]
    _, codes, counts = np.unique(known, return_inverse=True, return_counts=True)
    if len(known) <= 2 * DEPTH or len(counts) < 2:
        return 0.0
    shares, lags = counts / len(known), np.arange(1, DEPTH + 1)
    if table.levels[column] > 2:
        chance = shares @ shares
        sums = [np.sum(codes[lag:] == codes[:-lag]) - chance * len(codes[lag:]) for lag in lags]
        deviation = np.sqrt(chance + chance**2 - 2 * shares @ shares**2)
    else:
        ranks = (shares.cumsum() - shares / 2 - 0.5)[codes]
        sums, deviation = [ranks[lag:] @ ranks[:-lag] for lag in lags], ranks.var()
    scores = np.array(sums) / np.sqrt(len(known) - lags) / deviation
    return float(max(np.abs(scores).max(), scores.sum() / np.sqrt(DEPTH)))


def find_neighbours(
    timeline: Timeline, seen: Bools, rng: np.random.Generator | None = None
) -> tuple[AdjacentRows, ...]:
    """Find each row's nearest neighbours, the next beyond them, and so on.

    For training, with an `rng`, a seen row's are kept as far off as those of a random gap.
    Otherwise the stack would learn from adjacent rows, and trust them in the middle of a long run.
    """
    near, gaps = timeline.neighbours(seen), np.flatnonzero(~seen)
    if rng and len(gaps):
        skips = np.ones_like(near.steps)
        skips[:, seen] = near.steps[:, rng.choice(gaps, np.count_nonzero(seen))]
        near = timeline.neighbours(seen, skips)
    found = [near]
    while len(found) < DEPTH:
        found.append(timeline.neighbours(seen, found[-1].steps + 1))
    return tuple(found)
