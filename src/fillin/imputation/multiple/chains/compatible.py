"""Draw covariates so that they are compatible with the analysis model (Bartlett et al., 2015).

A covariate's own model offers candidates, and the likelihood of the outcome chooses among them.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.methods.chained.driver import Chain, Conditional, Visit
from fillin.methods.chained.linear import NormalNoise
from fillin.methods.chained.regression import Regression
from fillin.methods.chained.terms import with_followers
from fillin.methods.resampling import pick_by_share

_CANDIDATES, _NEAR_CANDIDATES = 20, 8


@dataclass(frozen=True)
class StudyVisit(Visit):
    """A visit that may draw one value for a whole cluster, or be weighed by the analysis model.

    Attributes:
        units: one row for each value to draw. `unit_of` has the position there of each of `rows`.
        analysis: the analysis model, if the column is one of its covariates.
        has_outcome: (n,), the rows in which that model's outcome is known.
    """

    units: Ints
    unit_of: Ints
    analysis: Regression | None
    has_outcome: Bools

    def fills(self, chain: Chain) -> Floats:
        self.model.fit(chain)
        if self.analysis is None:
            return self.model.draw(chain, self.units).take(self.unit_of)
        for candidates, log_prior in _proposals(chain, self.model, self.units):
            fills = self._choose(chain, self.analysis, candidates, log_prior).take(self.unit_of)
            chain.update(self.model.column, self.rows, fills)
        return self.model.settled(fills) if isinstance(self.model, NormalNoise) else fills

    def _choose(
        self, chain: Chain, analysis: Regression, candidates: Floats, log_prior: Floats | float
    ) -> Floats:
        """Draw one of each unit's (k, units) candidates, in proportion to its posterior."""
        rows, units = self.rows, np.arange(len(self.units))
        change = self._change(chain, analysis, candidates.take(self.unit_of, axis=1))
        likelihood = analysis.log_likelihood(chain, analysis.scores(chain, rows) + change, rows)
        # NaN marks a candidate outside a term's domain, whether or not the outcome is known.
        likelihood = np.where(self.has_outcome.take(rows) | np.isnan(likelihood), likelihood, 0.0)
        posterior = log_prior + self._sum_by_unit(likelihood)
        posterior[np.isnan(posterior)] = -np.inf
        best = posterior.max(axis=0)
        chosen = pick_by_share(np.exp(posterior - best), chain.rng)
        current = chain.completed[self.model.column].take(self.units)
        return np.where(best > -np.inf, candidates[chosen, units], current)

    def _change(self, chain: Chain, analysis: Regression, candidates: Floats) -> Floats:
        """Return how far each of (k, r) candidates would move the analysis model's scores."""
        design, equation, rows = (
            chain.design,
            analysis.equation,
            np.tile(self.rows, len(candidates)),
        )
        tried = {self.model.column: candidates.ravel()}

        def read(column: int) -> Floats:
            return tried[column] if column in tried else chain.completed[column].take(rows)

        changed = with_followers(tried, chain.passive)
        for follower in (each for each in chain.passive if each.column in changed):
            computed = follower.compute(*map(read, follower.sources))
            gaps = chain.gaps[follower.column].take(rows)
            tried[follower.column] = np.where(gaps, computed, read(follower.column))
        change = np.zeros(candidates.shape)
        for term in dict.fromkeys(term for column in changed for term in design.terms_of[column]):
            span, features = design.spans[term], equation.features.tolist()
            used = [(at, feature) for at, feature in enumerate(features) if feature in span]
            if used:
                raw = term(read, rows).reshape(-1, *candidates.shape)
            for at, feature in used:
                slope = analysis.coefficients[at]
                if at < equation.random:
                    slope += analysis.effects[equation.clusters_of(self.rows), at]
                now = (
                    design.centre[feature]
                    + design.scale[feature] * design.matrix[self.rows, feature]
                )
                change += slope / design.scale[feature] * (raw[feature - span.start] - now)
        return change

    def _sum_by_unit(self, values: Floats) -> Floats:
        if len(self.units) == len(self.rows):
            return values
        return np.add.reduceat(values, self.rows.searchsorted(self.units), axis=1)


def _proposals(
    chain: Chain, model: Conditional, rows: Ints
) -> Iterator[tuple[Floats, Floats | float]]:
    """Yield sets of (k, r) candidates, the current values among them, with their log priors.

    Draws from a normal prior would seldom reach a tail that the outcome points to. So it gets a
    coarse lattice through each current value, and after the choice from that a fine one.
    """
    if type(model) is not NormalNoise:
        drawn = model.draw(chain, np.tile(rows, _CANDIDATES - 1))
        yield np.append(chain.completed[model.column].take(rows), drawn).reshape(-1, len(rows)), 0.0
        return
    regression = model.regression
    scores, deviations = regression.scores(chain, rows), regression.deviations(rows)
    for count, spacing in ((_CANDIDATES, 0.45), (_NEAR_CANDIDATES, 0.1)):
        current = regression.residuals(chain, rows, scores)
        step = spacing * chain.rng.uniform(0.8, 1.3, len(rows))
        if count == _CANDIDATES:
            below = (np.floor(current / step) + count // 2).clip(0, count - 1)
        else:
            below = np.floor(count * chain.rng.random(len(rows)))
        lattice = current + step * (np.arange(count)[:, None] - below)
        candidates = model.values_of(scores + deviations * lattice)
        yield candidates, np.where(model.allows(candidates), -0.5 * lattice**2, -np.inf)
