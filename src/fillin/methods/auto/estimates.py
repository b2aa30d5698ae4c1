"""From a stack's prediction of a number to its predictive distribution, estimate and interval."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Literal

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.records import Record
from fillin.data.tables.support import Support
from fillin.methods.auto.column import Prediction
from fillin.methods.auto.distribution import PredictiveDistribution
from fillin.methods.auto.matching import LEAST_ROWS, DonorPool, Donors
from fillin.methods.auto.stacking import credibility

Estimate = Literal["mean", "median"] | None

_PLAUSIBLE = 0.5  # The share of the greatest probability that a value of a list needs.


class NumberModel(Record, fields_saved_as={"shrinkage": "pull"}):
    """What a column of numbers needs beside its stack. The default leaves the stack's mean.

    Attributes:
        agreement: the coefficients that weigh donors, where they help.
        shrinkage: how far the mean moves from the stack's towards the donors', from 0 to 1.
        tails: in models of format 2, the probability that an interval leaves on each side, for
            evenly spaced shares of cells that it may miss.
        beyond_ends: how much larger errors are past a series' ends than held-out cells show.
    """

    estimate: Estimate = "mean"
    support: Support | None = None
    agreement: Annotated[Floats, "f4 (_)"] | None = None
    shrinkage: float = 0.0
    tails: Annotated[Floats, "(201)"] | None = None
    beyond_ends: float = 1.0


@dataclass
class NumberPrediction:
    """Some cells of one column, in its own units. Each part is worked out when it is needed."""

    model: NumberModel
    stacked: Prediction
    pool: DonorPool | None
    column: int

    @property
    def mean(self) -> Floats:
        """(r,), the best prediction under squared error."""
        shifts = 0 if self.model.agreement is None else self._matches[1]
        return self._centre + self.model.shrinkage * shifts

    def values(self, rows: Ints | slice) -> Floats:
        """Return the model's estimate for some rows."""
        support, mean = self.model.support, self.mean[rows]
        if self.model.estimate == "median":
            exact = self.stacked.meta.determined[rows]
            median = np.where(exact, mean, self.distribution(rows).quantile(0.5))
            return support.nearest(median) if support else median
        if self.model.estimate == "mean" or not support:
            return mean
        if not len(support.atoms):
            return support.nearest(mean)
        edges = np.column_stack([support.below, support.above]) + support.atoms[:, None]
        cdf = self.distribution(rows).cdf(edges.ravel() / 2)
        chances = cdf[:, 1::2] - cdf[:, ::2]
        top, likeliest = chances.max(axis=1), support.atoms[chances.argmax(axis=1)]
        nearest = support.nearest(mean)
        if support.is_list:
            # The mean of two codes may be a third that is most unlikely.
            plausible = chances >= _PLAUSIBLE * top[:, None]
            misses = np.where(plausible, np.abs(support.atoms - mean[:, None]), np.inf)
            nearest = support.atoms[misses.argmin(axis=1)]
        return np.where(top >= 0.5, likeliest, nearest)

    def interval(self, rows: Ints | slice, level: float) -> tuple[Floats, Floats]:
        """Return the ends of intervals that hold the estimate, and more than one possible value."""
        distribution, values, tail = self.distribution(rows), self.values(rows), (1 - level) / 2
        if neighbours := self.stacked.meta.neighbours:
            stretch = np.where(neighbours[0].at_ends[rows], self.model.beyond_ends, 1)
            distribution = replace(distribution, scale=distribution.scale * stretch)
        if self.model.tails is not None:
            tail = float(np.interp(1 - level, np.linspace(0, 1, 201), self.model.tails))
        low, high = distribution.quantile(tail), distribution.quantile(1 - tail)
        if support := self.model.support:
            low, high = support.nearest(low), support.nearest(high)
        low, high = np.minimum(low, values), np.maximum(high, values)
        # Donors that agree make a value very likely, but not certain.
        if (single := low == high).any():
            at = values[single]
            nudge = np.maximum(distribution.scale[single] / 20, np.abs(np.spacing(at)))
            below, above = at - nudge, at + nudge
            if support:
                below, above = support.bracket(below)[0], support.bracket(above)[1]
                upwards = (below == at) | ((above > at) & (self.mean[rows][single] >= at))
                below, above = np.where(upwards, at, below), np.where(upwards, above, at)
            low[single], high[single] = below, above
        return low, high

    def distribution(self, rows: Ints | slice) -> PredictiveDistribution:
        """Return the predictive distribution of some rows."""
        centre = self._centre[rows]
        values: Floats = np.zeros((len(centre), 0))
        weights = values
        if self.model.agreement is not None:
            weights, donors = self._matches[0][rows], self.candidates.donors[rows]
            values = np.nan_to_num(self.candidates.values).take(donors, mode="clip")
        return PredictiveDistribution(
            centre, self._scale[rows], self.stacked.stack.calibration, values, weights
        )

    @cached_property
    def candidates(self) -> Donors:
        """The forests' donors. A cell that an exact relation fixes has none."""
        assert self.pool
        meta = self.stacked.meta
        donors = meta.donors_by_row()
        donors[meta.determined] = -1
        return Donors(self.pool, self.column, meta.cells, donors, self._centre, self._scale)

    @cached_property
    def _matches(self) -> tuple[Floats, Floats]:
        assert self.model.agreement is not None
        return self.candidates.weigh(self.model.agreement)

    @cached_property
    def _centre(self) -> Floats:
        origin, unit = self.stacked.meta.units
        return self.stacked.mean[:, 0] * unit + origin

    @cached_property
    def _scale(self) -> Floats:
        return self.stacked.scale() * np.float64(self.stacked.meta.units[1])


def repeats_values(observed: Floats) -> bool:
    """Tell whether a column's values recur often enough for donors to be worth weighing."""
    return len(observed) >= LEAST_ROWS and len(np.unique(observed)) <= 0.9 * len(observed)


def fit_donors(fitted: NumberPrediction, rng: np.random.Generator) -> None:
    """Learn from out-of-fold predictions how to weigh donors, and add that to their model."""
    assert fitted.pool
    truth, rows = fitted.pool.rows[:, fitted.column], rng.permutation(fitted.stacked.meta.seen)
    # A value stands for all that are nearer to it than to any other.
    values, alone = np.unique(truth[rows]), fitted.distribution(slice(None))
    edges = np.concatenate([[-np.inf], (values[1:] + values[:-1]) / 2, [np.inf]])
    places = values.searchsorted(truth).clip(max=len(values) - 1)
    ends = np.column_stack([edges[places], edges[places + 1]])
    widths = np.minimum(np.diff(ends)[:, 0], 3 * alone.scale)
    masses = np.diff(alone.cdf(ends))[:, 0] + 0.005 * widths / alone.scale + 1e-12
    if (agreement := fitted.candidates.fit(rows, truth, widths, masses)) is None:
        return
    fitted.model = replace(fitted.model, agreement=agreement, shrinkage=1.0)
    unit = fitted.stacked.meta.units[1]
    shifts, errors = ((values - alone.centre)[rows, None] / unit for values in (fitted.mean, truth))
    shrinkage = float(np.clip(np.vdot(shifts, errors) / (np.vdot(shifts, shifts) + 1e-30), 0, 1))
    fitted.model = replace(
        fitted.model, shrinkage=shrinkage * credibility(shrinkage * shifts, errors)
    )
