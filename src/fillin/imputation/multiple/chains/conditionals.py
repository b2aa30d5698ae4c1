"""The conditional models that only `auto`, or a study with clusters, calls for."""

from copy import copy
from typing import Self

import numpy as np
from scipy.special import ndtri

from fillin.core.arrays import Floats, Ints
from fillin.imputation.multiple.chains.generalised import Logistic
from fillin.methods.chained.categories import Categories
from fillin.methods.chained.driver import Chain
from fillin.methods.chained.linear import NormalNoise
from fillin.methods.chained.matching import match, ranked
from fillin.methods.chained.regression import TINY, Equation, Linear, RegressionConditional
from fillin.methods.chained.terms import BoxCox
from fillin.methods.resampling import pick
from fillin.numerics.ranks import mid_ranks

_REACH, _CLOSE = 25, 0.5  # In donors to either side, and in residual deviations.


class LocalResiduals(NormalNoise):
    """A linear prediction plus the residual of a row that is alike in three predictions.

    Besides the value, regressions predict the size of the residual, and how far out in its column
    the value lies. The last keeps relations that bend back: those who work few hours are young or
    old, and seldom in between.
    """

    def __init__(self, chain: Chain, column: int, regression: Linear, scale: BoxCox | None) -> None:
        super().__init__(chain, column, regression, scale)
        rows = regression.rows
        extremeness = ndtri(mid_ranks(chain.completed[column][rows, None])[:, 0]) ** 2
        targets = np.array([extremeness, abs(regression.residuals(chain, rows))])
        targets /= targets.std(axis=1, keepdims=True) + TINY
        design = chain.design.gather(regression.equation.features, rows)
        self._weights = np.linalg.lstsq(design @ design.T, design @ targets.T, 1e-10)[0].T.copy()

    @property
    def name(self) -> str:  # type: ignore[override]
        return f"linear regression{self.on_scale} with local residual draws"

    def noise(self, chain: Chain, rows: Ints, scores: Floats) -> Floats:
        regression, rng = self.regression, chain.rng
        pool = pick(regression.rows, len(regression.rows), rng)  # It carries their uncertainty.
        own = regression.scores(chain, pool)
        order, reach = own.argsort(kind="stable"), min(_REACH, (len(pool) + 1) // 2)
        pool, own = pool.take(order), own.take(order)
        # The nearest of every fifth row is much like any one of the nearest five.
        places = match(ranked(own.copy()), scores, 1, rng)
        tried = rng.integers(-reach, reach + 1, (-(-2 * reach // self.donors), len(rows)))
        tried = (tried + places).clip(0, len(pool) - 1)
        distances, both = np.square(own.take(tried) - scores), np.append(pool, rows)
        for weights in self._weights:
            predicted = chain.design.predict(regression.equation.features, weights, both)
            distances += np.square(predicted.take(tried) - predicted[len(pool) :])
        found = tried[distances.argmin(axis=0), np.arange(len(rows))]
        # A donor that is close enough gives its very value, which keeps the column's shape.
        apart = (scores - own.take(found)) / regression.deviations(rows)
        residuals = regression.residuals(chain, pool.take(found), own.take(found))
        return residuals - apart.clip(-_CLOSE, _CLOSE)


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
