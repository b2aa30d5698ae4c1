"""Logistic, Poisson and Cox regressions, with or without random effects."""

import numpy as np
from scipy.special import expit

from fillin.core.arrays import Array, Floats, Ints
from fillin.methods.chained.driver import Chain
from fillin.methods.chained.regression import TINY, Equation, Regression

_MOST_STEPS = 20
_LONGEST_STEP = 2.0  # On the scale of the link.
# The prior's precision for each direction of the features: just enough against separation.
_RIDGE = 0.15


class Generalised(Regression):
    """Draws around the mode, which iteratively reweighted least squares finds.

    The mean is averaged over each cluster's uncertain effects, as in Gaussian variational
    approximation (Ormerod and Wand, 2012). Without that, small clusters would bias the fit.

    Attributes:
        outcome: (n,).
    """

    _roots: Floats | None = None

    def __init__(self, equation: Equation, outcome: Floats) -> None:
        super().__init__(equation)
        self.outcome = outcome

    def moments(self, scores: Floats, variance: Floats | float) -> tuple[Floats, Floats]:
        """Return the mean of the fit's rows and its slope, where scores have some variance."""
        raise NotImplementedError

    def fit(self, chain: Chain) -> None:
        rows, (coefficients, effects) = self.rows, self.mode
        design, outcome = chain.design.gather(self.equation.features, rows), self.outcome.take(rows)
        centred = design[1:] - design[1:].mean(axis=1, keepdims=True)
        prior = _RIDGE / len(rows) * (centred @ centred.T)
        scores = self.scores(chain, rows, self.mode)
        for _ in range(_MOST_STEPS):
            mean, slope = self.moments(scores, self._variance(design))
            slope = np.maximum(slope, TINY)
            working = np.vstack([design, scores + (outcome - mean) / slope]) * np.sqrt(slope)
            self._roots = self._draw(working, 0, chain, prior)
            # Where clusters separate the outcome, their variance would grow without end.
            self.precision += np.eye(self.equation.random) / 100
            step = self.scores(chain, rows, self.mode) - scores
            share = _LONGEST_STEP / max(abs(step).max(), _LONGEST_STEP)
            scores += share * step
            coefficients = coefficients + share * (self.mode[0] - coefficients)
            effects = effects + share * (self.mode[1] - effects)
            if share == 1 and slope @ step**2 < 0.05 * slope.sum():
                break
        self.mode = coefficients, effects

    def _variance(self, design: Floats) -> Floats | float:
        """Return the posterior variance that the random effects give each row's score."""
        if self._roots is None or not (random := self.equation.random):
            return 0.0
        inverses = 1 / self._roots if random == 1 else np.linalg.inv(self._roots)
        own = inverses.take(self.equation.clusters_of(self.rows), axis=0)
        return np.square(np.einsum("rij,jr->ri", own, design[:random])).sum(axis=1)


class Logistic(Generalised):
    """An outcome of 0 and 1."""

    def moments(self, scores: Floats, variance: Floats | float) -> tuple[Floats, Floats]:
        flattening = np.sqrt(1 + 0.346 * variance)  # Zeger, Liang and Albert (1988).
        mean = expit(scores / flattening)
        return mean, mean * (1 - mean) / flattening

    def log_likelihood(self, chain: Chain, scores: Floats, rows: Ints) -> Floats:
        return self.outcome.take(rows) * scores - np.logaddexp(0, scores)


class Poisson(Generalised):
    """An outcome of counts, each over an (n,) `exposure` if there is one."""

    exposure: Floats | None = None

    def moments(self, scores: Floats, variance: Floats | float) -> tuple[Floats, Floats]:
        mean = self.rates(scores + variance / 2, self.rows)
        return mean, mean

    def log_likelihood(self, chain: Chain, scores: Floats, rows: Ints) -> Floats:
        return self.outcome.take(rows) * scores - self.rates(scores, rows)

    def rates(self, scores: Floats, rows: Ints) -> Floats:
        """Return the expected counts."""
        rates = np.exp(np.minimum(scores, 40))
        return rates if self.exposure is None else rates * self.exposure.take(rows)


class Cox(Poisson):
    """Proportional hazards: events are Poisson, given a draw of the cumulative baseline hazard.

    Attributes:
        ranks: (n,), the position of each row's time among the distinct times of all strata.
        spans: (2, times), the first position of each one's stratum, and that after its last.
    """

    def __init__(
        self, equation: Equation, events: Floats, time: Floats, strata: list[Array]
    ) -> None:
        super().__init__(equation, events)
        codes = [np.unique(values, return_inverse=True)[1] for values in strata]
        distinct, self.ranks = np.unique(
            np.column_stack([*codes, time]), axis=0, return_inverse=True
        )
        own = np.append(0, np.diff(distinct[:, :-1], axis=0).any(axis=1).cumsum())
        self.spans = np.array([own.searchsorted(own), own.searchsorted(own, "right")])

    def fit(self, chain: Chain) -> None:
        ranks, count = self.ranks.take(self.rows), self.spans.shape[1]
        events = np.bincount(ranks, self.outcome.take(self.rows), count)
        for _ in range(2):  # The hazard and the coefficients hold each other back a little.
            risks = np.bincount(ranks, np.exp(np.minimum(self.scores(chain, self.rows), 40)), count)
            self.exposure = self._cumulative_hazard(chain.rng.standard_gamma(events), risks)
            super().fit(chain)

    def _cumulative_hazard(self, events: Floats, risks: Array) -> Floats:
        """Return Breslow's estimate for each row, from the events and risks at each time."""
        later = np.append(risks[::-1].cumsum()[::-1], 0)
        at_risk = np.maximum(later[:-1] - later.take(self.spans[1]), risks + (events == 0))
        hazard = np.append(0, (events / at_risk).cumsum())
        return (hazard[1:] - hazard.take(self.spans[0])).take(self.ranks)
