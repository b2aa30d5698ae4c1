"""Expectation-maximisation with bootstrapping (Honaker and King, 2010)."""

from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from fillin.arrays import Floats, Ints
from fillin.data.indicators import Indicators
from fillin.data.table import Table
from fillin.methods.base import Method, Model
from fillin.methods.normal import Normal, fit_normal, usual_shrinkage
from fillin.methods.resampling import bootstrap_rows, pick_by_share
from fillin.runtime import Run

_REDRAWS = 100
# With fewer rows than this for each feature, maximum likelihood chases chance correlations.
_ENOUGH_ROWS = 5
_RESAMPLE, _DRAW = range(2)  # Keys of the random streams.


class NormalDraws(Model):
    """A normal distribution over numbers and label indicators, to draw gaps from.

    Attributes:
        labels: as in `EMB`.
    """

    indicators: Indicators
    normal: Normal
    labels: str = "posterior"

    def fill(self, table: Table, run: Run) -> Floats:
        rng = run.rng(_DRAW)
        values = self._draw(table.values, rng, run)
        if not np.isfinite(table.bounds).any():
            return values
        rows, (low, high) = np.arange(table.n_rows), table.bounds
        for _ in range(_REDRAWS):
            outside = (values[rows] < low) | (values[rows] > high)
            rows = rows[(outside & table.gaps[rows]).any(axis=1)]
            if not len(rows):
                break
            values[rows] = self._draw(table.values[rows], rng, run)
        return values.clip(low, high)

    def _draw(self, values: Floats, rng: np.random.Generator, run: Run) -> Floats:
        """Draw all features, turn indicators into labels, and redraw the numbers given those."""
        known = self.indicators
        features = known.expand(values)
        drawn = self.normal.draw(features, rng, run)
        picked = []
        for column in np.unique(known.column[known.code >= 0]):
            rows, own = np.flatnonzero(np.isnan(values[:, column])), known.of(column)
            if self.labels == "amelia":
                codes, shares = known.shares(drawn[rows].clip(0, 1), column)
            else:
                codes, shares = self._posterior(drawn[rows], column)
            labels = codes[pick_by_share(shares.clip(0).T, rng)]
            drawn[rows, own] = features[rows, own] = labels[:, None] == known.code[own]
            picked.append((rows, column, labels))
        if picked and self.labels != "amelia":
            rows = np.unique(np.concatenate([rows for rows, _, _ in picked]))
            drawn[rows] = self.normal.draw(features[rows], rng, run)
        values = known.collapse(drawn)
        for rows, column, labels in picked:
            values[rows, column] = labels
        return values

    def _posterior(self, features: Floats, column: int) -> tuple[Ints, Floats]:
        """Return a column's labels and their odds given all else, as in discriminant analysis."""
        normal, own = self.normal, self.indicators.of(column)
        codes, prior = self.indicators.shares(normal.mean[None], column)
        corners = (codes[:, None] == self.indicators.code[own]) - normal.mean[own]
        others = features - normal.mean
        others[:, own] = 0
        separation = normal.precision[own, own] - np.linalg.inv(normal.covariance[own, own])
        scores = np.log(prior.clip(1e-300)) - others @ (normal.precision[:, own] @ corners.T)
        scores -= np.einsum("ki,ki->k", corners @ separation, corners) / 2
        return codes, np.exp(scores - scores.max(axis=1, keepdims=True))


class EMB(Method):
    """Random draws from a normal distribution fitted to a bootstrap sample, as in Amelia.

    Attributes:
        ridge: the weight, in rows, of a prior that pulls correlations to zero (Amelia's
            `empri`). Left unset, there is a prior only where rows are scarce.
        labels: "posterior" weighs labels by Bayes' rule. "amelia" takes drawn indicators as
            chances, which favours rare labels and weakens their ties to other columns.
        tolerance: EM stops once no standardised mean or covariance moves further. Left unset,
            it is far below their standard errors.
        iterations: the cap on EM.
    """

    name = "emb"
    family = "Gaussian"

    ridge: float | None = None
    labels: Literal["posterior", "amelia"] = "posterior"
    tolerance: float | None = None
    iterations: int = 200

    @property
    def draws(self) -> bool:
        return True

    def fit(self, table: Table, run: Run) -> NormalDraws:
        return Bootstraps(self, table).fit(run)


class Bootstraps:
    """Fits to resamples of one table."""

    def __init__(self, method: EMB, table: Table) -> None:
        self._method, self._table = method, table
        self._indicators = Indicators.fit(table, drop_first=True)
        if method.labels == "amelia":
            self._indicators = _first_seen_as_baseline(self._indicators, table)
        self._features = self._indicators.expand(table.values)
        rows_a_pair = table.n_rows * (table.counts.mean() / max(table.n_rows, 1)) ** 2
        self._scarce = min(rows_a_pair, table.counts.min()) < _ENOUGH_ROWS * self._features.shape[1]
        shrunk = self._scarce and method.ridge is None
        tolerance = 0.005 if shrunk else max(1e-4, 0.01 / np.sqrt(table.n_rows + 1))
        self._fit_normal = partial(
            fit_normal,
            ridge=method.ridge or 0.0,
            shrinkage=usual_shrinkage(self._features) if shrunk else 0.0,
            tolerance=tolerance if method.tolerance is None else method.tolerance,
            iterations=method.iterations,
        )

    def fit_whole(self, run: Run) -> Normal:
        """Fit the table itself, which gives many resamples a close start."""
        return self._fit_normal(self._features, run)

    def fit(self, run: Run, start: Normal | None = None) -> NormalDraws:
        """Resample the rows, or if they are scarce reweigh them at random, and fit them."""
        rng, table = run.rng(_RESAMPLE), self._table
        if self._scarce:
            # Leaving rows out could leave a column no spread, and its other rows far off the fit.
            features, weights = self._features, rng.standard_exponential(table.n_rows)
        else:
            counts = np.bincount(bootstrap_rows(table, rng))
            rows = np.flatnonzero(counts)
            features, weights = self._features.take(rows, axis=0), counts[rows].astype(np.float64)
        normal = self._fit_normal(features, run, weights=weights, start=start)
        return NormalDraws(self._indicators, normal, self._method.labels)


def _first_seen_as_baseline(indicators: Indicators, table: Table) -> Indicators:
    code, baseline = indicators.code.copy(), indicators.baseline.copy()
    for column in np.flatnonzero((baseline >= 0) & (table.counts > 0)):
        own, first = code[indicators.of(column)], int(table.observed(column)[0])
        if first in own:
            own[own == first], baseline[column] = baseline[column], first
    return replace(indicators, code=code, baseline=baseline)
