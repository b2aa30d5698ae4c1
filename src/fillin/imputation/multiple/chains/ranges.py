"""Draw the cells that lie in a range, by data augmentation (Tanner and Wong, 1987).

A regression on the known values alone would never learn how far beyond a limit the others lie.
So it learns from their latest draws too.
"""

from dataclasses import replace
from itertools import product

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.methods.chained.driver import Chain
from fillin.methods.chained.linear import NormalNoise, regress
from fillin.methods.chained.regression import Equation
from fillin.methods.chained.terms import BoxCox
from fillin.numerics.truncated import log_chances, truncated_quantiles

_TRIAL_DRAWS = 12  # Under each form. The later half is scored.
_CLEAR_GAIN = 4  # In log likelihood. The column's own scale stands unless it is beaten by this.


class Truncated(NormalNoise):
    """A linear prediction plus normal noise, within each cell's own limits."""

    @property
    def name(self) -> str:  # type: ignore[override]
        return f"linear regression{self.on_scale} truncated to each cell's range"

    def draw(self, chain: Chain, rows: Ints) -> Floats:
        scores, deviations = self.regression.scores(chain, rows), self.regression.deviations(rows)
        limits, shares = chain.ranges[:, rows, self.column], chain.rng.random(len(rows))
        values = self.values_of(truncated_quantiles(scores, deviations, self._ends(limits), shares))
        return (values.round() if self.whole else values).clip(*limits)

    def trial(self, chain: Chain, rows: Ints) -> float:
        """Draw the ranges in `rows` for a while; return the log likelihood of all that is known."""
        regression, fits = self.regression, []
        known = regression.rows[~chain.gaps[self.column, regression.rows]]
        slopes = chain.completed[self.column, known] - self.scale.origin if self.scale else 1
        ends = self._ends(chain.ranges[:, rows, self.column])
        for _ in range(_TRIAL_DRAWS):
            self.fit(chain)
            chain.update(self.column, rows, self.draw(chain, rows))
            widths = regression.deviations(known) * self.unit * slopes
            exact = -np.square(regression.residuals(chain, known)) / 2 - np.log(widths)
            scores = (ends - regression.scores(chain, rows)) / regression.deviations(rows)
            fits.append(exact.sum() + log_chances(scores).sum())
        return float(np.mean(fits[_TRIAL_DRAWS // 2 :]))

    def _ends(self, limits: Floats) -> Floats:
        """Turn (2, r) limits into the regression's standardised outcomes."""
        ends = limits + np.array([[-0.5], [0.5]]) * self.whole
        ends = self.scale.forward(ends.clip(self.scale.origin)) if self.scale else ends
        return (ends - self.centre) / self.unit


@np.errstate(all="ignore")
def truncated(chain: Chain, column: int, rows: Ints, equation: Equation, logged: Ints) -> Truncated:
    """Choose the likeliest of a linear and a log scale, on plain or `logged` features."""
    known, limits = chain.table.observed(column), chain.ranges[:, rows, column]
    whole = all((part == part.round()).all() for part in (known, limits))
    scales: list[BoxCox | None] = [None]
    if (least := known.min(initial=limits.min())) >= 0:
        origin = 0.0 if least > 0 else -1.0 if whole else -chain.table.moments[1][column] / 100
        scales.append(BoxCox(column, 0, origin, least))
    models = []
    for scale, features in product(scales, np.unique([equation.features, logged], axis=0)):
        form = replace(equation, features=features, time=None)
        models.append(Truncated(chain, column, regress(chain, column, form, scale), scale))
        models[-1].whole = whole
    models[0].trial(chain, rows)  # Or the later forms would gain from a better start.
    best = max(models, key=lambda model: model.trial(chain, rows) - _CLEAR_GAIN * bool(model.scale))
    best.trial(chain, rows)  # The chains start from its draws.
    return best
