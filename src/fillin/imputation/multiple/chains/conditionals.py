"""The conditional models that only `auto`, or a study with clusters, calls for."""

from copy import copy
from math import sqrt
from typing import Self

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.imputation.multiple.chains.generalised import Logistic
from fillin.methods.chained.categories import Categories
from fillin.methods.chained.driver import Chain
from fillin.methods.chained.linear import NormalNoise, nearest_rows
from fillin.methods.chained.regression import Equation, RegressionConditional


class LocalResiduals(NormalNoise):
    """A linear prediction plus the residual of a row with nearly the same prediction."""

    @property
    def name(self) -> str:  # type: ignore[override]
        return f"linear regression{self.on_scale} with local residual draws"

    def noise(self, chain: Chain, rows: Ints, scores: Floats) -> Floats:
        count = min(max(self.donors, int(1.5 * sqrt(len(self.regression.rows)))), 40)
        return self.regression.residuals(chain, nearest_rows(chain, self.regression, scores, count))


class Counts(RegressionConditional):
    """Draws from a Poisson regression."""

    name = "Poisson regression"

    def draw(self, chain: Chain, rows: Ints) -> Floats:
        scores = self.regression.scores(chain, rows)
        return chain.rng.poisson(np.exp(np.minimum(scores, 40))).astype(np.float64)


class Contrasts(RegressionConditional):
    """A logistic regression of each value against the commonest (Begg and Gray, 1984).

    Unlike `Categories`, these have random effects.
    """

    def __init__(self, categories: Categories, equation: Equation) -> None:
        super().__init__(categories.column, regression := Logistic(equation, np.zeros(0)))
        self._classes, self._base = categories.classes, int(categories.counts.argmax())
        self._regressions = {
            at: copy(regression) for at in range(len(categories.counts)) if at != self._base
        }
        self.name = f"{'multinomial ' if len(self._regressions) > 1 else ''}logistic regression"

    def fit(self, chain: Chain) -> None:
        values, rows, codes = (
            chain.completed[self.column],
            self.regression.rows,
            self._classes.codes,
        )
        known, outcome = values.take(rows), 1.0 * (values != codes[self._base])
        for at, regression in self._regressions.items():
            regression.rows = rows[(known == codes[at]) | (known == codes[self._base])]
            regression.outcome = outcome
            regression.fit(chain)

    def draw(self, chain: Chain, rows: Ints) -> Floats:
        scores = np.zeros((len(self._classes.codes), len(rows)))
        for at, regression in self._regressions.items():
            scores[at] = regression.scores(chain, rows)
        return self._classes.draw(scores, chain.rng)

    def copy(self) -> Self:
        twin = copy(self)
        twin._regressions = {at: copy(regression) for at, regression in self._regressions.items()}
        return twin
