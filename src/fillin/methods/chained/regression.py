"""Bayesian regressions on a chain's design matrix, with or without random effects.

A chain works on a shallow copy of each, so a fit replaces its arrays and never writes to them.
"""

from copy import copy
from dataclasses import dataclass
from functools import cached_property
from math import sqrt
from typing import Self

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.methods.chained.driver import Chain, Conditional
from fillin.numerics.mixed import LEAST_FREEDOM, bridge, draw_mixed, solve_transposed

_ROUNDS = 3  # Of the Gibbs sampler for the random effects, at each fit.
_CORRELATIONS = 20
TINY = 1e-12


@dataclass(frozen=True)
class Equation:
    """What a regression is fitted on.

    Attributes:
        features: of the design matrix, the intercept first.
        rows: those to learn from, ascending.
        rest: all other rows, if the fit may be made by leaving those out of the whole table's.
        random: how many of the first features have a random coefficient in each of the `clusters`.
        strata: (n,), classes of rows that each have their own residual variance.
        time: (n,), along which the residuals of a cluster are serially correlated.
    """

    features: Ints
    rows: Ints
    rest: Ints | None = None
    random: int = 0
    clusters: Ints | None = None
    strata: Ints | None = None
    time: Floats | None = None

    def clusters_of(self, rows: Ints) -> Ints:
        """Return the cluster of each row, in a model with random effects."""
        assert self.clusters is not None
        return self.clusters.take(rows)


class Regression:
    """What all families share.

    Attributes:
        rows: those to learn from; at first, the equation's.
        coefficients, effects: (p,) fixed and (g, random) random ones, as last drawn.
        mode: the most likely of both, in a model that looks for it.
        precision: (random, random), of the effects, in units of the residual `deviation`.
    """

    def __init__(self, equation: Equation) -> None:
        self.equation, self.rows, random = equation, equation.rows, equation.random
        count = int(equation.clusters[-1]) + 1 if equation.clusters is not None and random else 0
        self.coefficients: Floats = np.zeros(len(equation.features))
        self.effects = np.zeros((count, random))
        self.mode: tuple[Floats, Floats] = self.coefficients, self.effects
        self.precision, self.deviation = 3 * np.eye(random), 1.0

    def fit(self, chain: Chain) -> None:
        """Draw the parameters from their posterior."""
        raise NotImplementedError

    def log_likelihood(self, chain: Chain, scores: Floats, rows: Ints) -> Floats:
        """Return, up to a constant, that of the outcome in `rows` under (k, r) scores."""
        raise NotImplementedError

    def scores(self, chain: Chain, rows: Ints, at: tuple[Floats, Floats] | None = None) -> Floats:
        """Return the linear predictor, under the last draw or `at` other parameters."""
        equation, (coefficients, effects) = self.equation, at or (self.coefficients, self.effects)
        scores = chain.design.predict(equation.features, coefficients, rows)
        if equation.random:
            own = effects.take(equation.clusters_of(rows), axis=0)
            scores += np.einsum(
                "qr,rq->r", chain.design.gather(equation.features[: equation.random], rows), own
            )
        return scores

    def _draw(
        self, weighted: Floats, count: int, chain: Chain, prior: Floats | float = 0
    ) -> Floats:
        """Draw from (p + 1, r) weighted features and outcome by `draw_mixed`; return its roots."""
        random, shape, gram = self.equation.random, self.effects.shape, np.dot(weighted, weighted.T)
        gram[1:-1, 1:-1] += prior
        cross = np.zeros((*shape, len(weighted)))
        if random:
            clusters = self.equation.clusters_of(self.rows)
            starts = np.append(True, clusters[1:] != clusters[:-1]).nonzero()[0]
            sums = np.add.reduceat(weighted[:, None] * weighted[:random], starts, axis=2)
            cross[clusters.take(starts)] = sums.T
        coefficients, effects = np.empty((2, len(gram) - 1)), np.empty((2, *shape))
        roots, self.precision = np.zeros((*shape, random)), self.precision.copy()
        rounds = _ROUNDS if random else 1
        self.deviation = draw_mixed(
            gram, cross, count, rounds, chain.rng, self.precision, coefficients, effects, roots
        )
        if not count:  # Only then does `draw_mixed` find the mode.
            self.mode = coefficients[0], effects[0]
        self.coefficients, self.effects = coefficients[1], effects[1]
        return roots


class Linear(Regression):
    """The regression of one feature, the `outcome`, with normal residuals.

    Attributes:
        bayesian: if false, a least-squares fit takes its estimates as known.
        ratios: each stratum's residual deviation over the common one.
        correlation: of residuals one unit of time apart.
    """

    ratios = np.ones(0)
    correlation = 0.0

    def __init__(self, equation: Equation, outcome: int, bayesian: bool = True) -> None:
        super().__init__(equation)
        self.outcome, self.bayesian = outcome, bayesian
        self._with_outcome = np.append(equation.features, outcome)

    def fit(self, chain: Chain) -> None:
        equation, rows = self.equation, self.rows
        if equation.strata is None and equation.time is None and not equation.random:
            self._fit_least_squares(chain)
            return
        white = chain.design.gather(self._with_outcome, rows)
        white /= self._ratios(rows)
        if self.correlation:
            white = _decorrelated(white, self.correlation**self._lags)
        self._draw(white, len(rows), chain)
        if equation.strata is None and equation.time is None:
            return
        residuals = self.residuals(chain, rows)
        if equation.time is not None:
            self._draw_correlation(residuals, chain.rng)
        if equation.strata is not None:
            # Two more rows of the common variance steady a small stratum.
            strata, count = equation.strata.take(rows), int(equation.strata.max()) + 1
            squares = np.bincount(strata, np.square(residuals * self._ratios(rows)), count) + 2
            freedom = np.bincount(strata, minlength=count) + 2
            self.ratios = np.sqrt(squares / chain.rng.chisquare(freedom))

    def log_likelihood(self, chain: Chain, scores: Floats, rows: Ints) -> Floats:
        return -0.5 * np.square(self.residuals(chain, rows, scores))

    def deviations(self, rows: Ints) -> Floats | float:
        """Return the residual deviation of each row."""
        return (self.deviation + TINY) * self._ratios(rows)

    def residuals(self, chain: Chain, rows: Ints, scores: Floats | None = None) -> Floats:
        """Return the standardised residuals, under the last draw or under other `scores`."""
        scores = self.scores(chain, rows) if scores is None else scores
        return (chain.design.matrix[rows, self.outcome] - scores) / self.deviations(rows)

    def noise(self, chain: Chain, gaps: Ints) -> Floats:
        """Draw standardised residuals. In a series, `gaps` must be all rows but the fit's."""
        noise = chain.rng.standard_normal(len(gaps))
        if not self.correlation:
            return noise
        residuals = np.zeros(chain.table.n_rows)
        residuals[self.rows], residuals[gaps] = self.residuals(chain, self.rows), noise
        ahead = self.rows.take(self.rows.searchsorted(gaps), mode="clip")
        before, after = (
            self.correlation ** self._between(*pair) for pair in ((gaps - 1, gaps), (gaps, ahead))
        )
        bridge(residuals, gaps, before, after, ahead)
        return residuals.take(gaps)

    def _fit_least_squares(self, chain: Chain) -> None:
        """Draw in closed form. The factor's last row holds the outcome's part of the fit."""
        factor = chain.design.factor(self._with_outcome, self.rows, self.equation.rest)
        freedom = max(len(self.rows) - int(np.count_nonzero(factor.diagonal()[:-1])), 1)
        self.coefficients = factor[-1, :-1].copy()
        self.deviation = float(factor[-1, -1]) / sqrt(freedom)
        self.mode = self.coefficients.copy(), self.effects
        solve_transposed(factor, self.mode[0])
        if self.bayesian:
            tail = max(freedom, LEAST_FREEDOM)
            self.deviation /= sqrt(chain.rng.chisquare(tail) / tail)
            self.coefficients += chain.rng.normal(0, self.deviation, len(self.coefficients))
        solve_transposed(factor, self.coefficients)

    def _ratios(self, rows: Ints) -> Floats | float:
        if self.equation.strata is None or not len(self.ratios):
            return 1.0
        return self.ratios.take(self.equation.strata.take(rows))

    def _between(self, earlier: Ints, later: Ints) -> Floats:
        """Return the time between pairs of rows; infinite unless they follow in one cluster."""
        time, clusters_of = self.equation.time, self.equation.clusters_of
        assert time is not None
        follows = (clusters_of(earlier) == clusters_of(later)) & (earlier < later) & (earlier >= 0)
        return np.where(follows, np.maximum(time[later] - time[earlier], 0.05), np.inf)

    @cached_property
    def _lags(self) -> Floats:
        return self._between(np.append(-1, self.rows[:-1]), self.rows)

    def _draw_correlation(self, residuals: Floats, rng: np.random.Generator) -> None:
        """Draw it from its posterior on a grid that is shifted at random."""
        grid = (np.arange(_CORRELATIONS) + rng.random()) * 0.99 / _CORRELATIONS
        before, links = np.append(0, residuals[:-1]), grid[:, None] ** self._lags
        squares = (np.square(residuals - links * before) / (1 - links**2)).sum(axis=1)
        fit = -len(residuals) * np.log(squares + TINY) - np.log1p(-(links**2)).sum(axis=1)
        self.correlation = float(grid[np.argmax(fit / 2 + rng.gumbel(size=len(grid)))])


class RegressionConditional(Conditional):
    """A model that draws from a regression, of which each chain has its own."""

    def __init__(self, column: int, regression: Regression) -> None:
        super().__init__(column)
        self.regression = regression

    def fit(self, chain: Chain) -> None:
        self.regression.fit(chain)

    def copy(self) -> Self:
        twin = copy(self)
        twin.regression = copy(self.regression)
        return twin


def _decorrelated(values: Floats, links: Floats) -> Floats:
    """Take from each row what the one before it explains."""
    scales = 1 / np.sqrt(1 - links**2)
    white = values * scales
    white[:, 1:] -= values[:, :-1] * (links * scales)[1:]
    return white
