"""Notice new rows that are unlike those at fit, where what was learnt may no longer hold."""

from statistics import NormalDist
from typing import Annotated

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.core.errors import listed
from fillin.core.records import Record
from fillin.core.runtime import Run
from fillin.data.tables.schema import Schema
from fillin.data.tables.table import Table
from fillin.methods.interpolate import Timeline
from fillin.numerics.normal import Normal, fit_normal, usual_shrinkage

_LEAST_ROWS, _MOST_ROWS, _MOST_COLUMNS = 30, 3000, 64
_LEAST_BATCH = 10
_UNLIKE = 0.005  # The share of the rows at fit that count as unlike the others.
_SHIFT = 0.3  # In deviations: a mean that moves less is let be.


class UsualRows(Record):
    """A normal distribution of the numbers at fit, to measure new rows' distance from.

    Attributes:
        moments: (2, p), each column's mean and deviation.
        counts: the values that each of `columns` had.
        limit: the standardised distance beyond which a row is unlike the others.
    """

    columns: Annotated[Ints, "(used) below p"]
    moments: Annotated[Floats, "(2, p)"]
    counts: Annotated[Ints, "(used) from 1 below 1000000000"]
    normal: Annotated[Normal, "q=used"]
    limit: float = 0.0

    @classmethod
    def of(cls, table: Table, schema: Schema) -> "UsualRows | None":
        """Learn from the columns of numbers. Those that wander in time are expected to move."""
        varies = np.array(
            [each.kind == "number" and np.ptp(each.span) > 0 for each in schema.modelled]
        )
        columns = np.flatnonzero(varies & (table.counts >= _LEAST_ROWS))[:_MOST_COLUMNS]
        columns = columns[~_wander(table.rows(slice(_MOST_ROWS)), columns)]
        if not len(columns):
            return None
        moments, sample = np.array(table.moments), even_sample(table)
        scores = _scores(sample, columns, moments)
        normal = fit_normal(
            scores, Run(), shrinkage=usual_shrinkage(scores), ridge=1, iterations=15
        )
        distances, known = _distances(scores, normal)
        standardised = (distances - known) / np.sqrt(known.clip(1))
        # Rows lie nearer to a normal that was fitted to them than new rows will.
        limit = max(5.0, np.quantile(standardised, 1 - _UNLIKE)) * (
            1 + 3 * len(columns) / len(scores)
        )
        return cls(columns, moments, table.counts[columns], normal, float(limit))

    def note(self, table: Table) -> str | None:
        """Say so if a batch is unlike the rows at fit."""
        if table.n_rows < _LEAST_BATCH:
            return None
        scores = _scores(even_sample(table), self.columns, self.moments)
        shifts, unlike = self._shifts(scores), np.count_nonzero(self._excess(scores))
        if not np.isnan(shifts).all():
            moved = [at for at in np.argsort(-np.abs(shifts)) if not np.isnan(shifts[at])]
            names = (f"{table.names[self.columns[at]]!r} ({shifts[at]:+.1f})" for at in moved)
            how = f"The mean has moved, in standard deviations, in {listed(names, 5)}."
        elif unlike > 4 + 0.15 * len(scores):
            how = f"{unlike / len(scores):.0%} of them hold numbers that did not go together then."
        else:
            return None
        return (
            f"These rows are unlike those at fit. {how} Their fills are less sure, and their "
            "intervals are wider. If the change is real, fit again."
        )

    def strangeness(self, table: Table) -> Floats:
        """Return (n,): how many deviations each row, or its batch, lies beyond the usual."""
        scores = _scores(table, self.columns, self.moments)
        shifts = self._shifts(_scores(even_sample(table), self.columns, self.moments))
        return np.sqrt(np.maximum(self._excess(scores), _distances(shifts[None], self.normal)[0]))

    def widened(
        self, ends: Floats, values: Floats, column: int, strangeness: Floats, level: float
    ) -> Floats:
        """Widen the (2, r) ends of a column's intervals in proportion to each row's strangeness.

        No end moves further than it takes to cover the column's usual range.
        """
        mean, deviation = self.moments[:, column]
        normal = NormalDist().inv_cdf((1 + level) / 2)
        reach = np.minimum(
            normal * deviation * strangeness / 1.5, np.abs(values - mean) + normal * deviation
        )
        return ends + np.outer([-1, 1], reach)

    def _excess(self, scores: Floats) -> Floats:
        distances, known = _distances(scores, self.normal)
        return (distances - known - self.limit * np.sqrt(known)).clip(0)

    def _shifts(self, scores: Floats) -> Floats:
        """Return each column's mean where it has clearly moved, and else NaN."""
        known = np.count_nonzero(~np.isnan(scores), axis=0)
        means = np.nansum(scores.clip(-10, 10), axis=0) / known.clip(1)
        noise = np.sqrt(1 / known.clip(1) + 1 / self.counts)
        return np.where(
            (known >= _LEAST_BATCH) & (np.abs(means) > _SHIFT + 4 * noise), means, np.nan
        )


def even_sample(table: Table) -> Table:
    """Return a few thousand evenly spaced rows at most."""
    return table.rows(slice(None, None, 1 + table.n_rows // _MOST_ROWS))


def _scores(table: Table, columns: Ints, moments: Floats) -> Floats:
    mean, deviation = moments[:, columns]
    return ((table.values.take(columns, axis=1) - mean) / deviation).clip(-1e6, 1e6)


def squared_distances(scores: Floats, normal: Normal, run: Run) -> Floats:
    """Return each row's squared Mahalanobis distance over its known cells.

    Conditional means add nothing to that distance, so one precision matrix serves every pattern.
    """
    centred = normal.complete(scores, run) - normal.mean
    return np.einsum("ij,ij->i", centred @ normal.precision, centred).clip(0)


def _distances(scores: Floats, normal: Normal) -> tuple[Floats, Ints]:
    """Return each row's squared distance, and the number of its known cells."""
    known = np.count_nonzero(~np.isnan(scores), axis=1)
    return squared_distances(scores, normal, Run()) * (known > 0), known


def _wander(table: Table, columns: Ints) -> Bools:
    """Tell the autocorrelated columns, whose level is expected to move with time.

    Without a time the rows may just be sorted, so only a count or a clock, which never falls, does.
    """
    timeline, found = Timeline(table), list[bool | np.bool_]()
    scores = _scores(table, columns, np.array(table.moments))[timeline.order]
    for own in scores.T:
        steps = np.diff(own[~np.isnan(own)])
        if table.time is None:
            found.append(
                np.count_nonzero(steps > 0) > 20 * np.count_nonzero(steps < 0) + len(steps) / 2
            )
        else:
            found.append(len(steps) < 2 or np.mean(steps**2) < 1.4)
    return np.array(found, bool)
