"""Expectation-maximisation with bootstrapping (Honaker and King, 2010)."""

from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from fillin.core.arrays import Floats
from fillin.core.runtime import Run
from fillin.data.tables.indicators import Indicators
from fillin.data.tables.table import Table
from fillin.methods.base import Method
from fillin.methods.gaussian.draws import NormalDraws, pooled_categories
from fillin.methods.gaussian.unseen import without_unseen_effects
from fillin.methods.resampling import bootstrap_rows
from fillin.methods.table_model import Fill
from fillin.methods.wide import MOST_COLUMNS, fill_in_groups
from fillin.numerics.normal import MOST_INDICATORS, Normal, fit_normal, usual_shrinkage

# With fewer rows than this for each feature, maximum likelihood chases chance correlations.
_ENOUGH_ROWS = 5


class EMB(Method):
    """Random draws from a normal distribution fitted to a bootstrap sample, as in Amelia.

    Attributes:
        ridge: the weight, in rows, of a prior that pulls correlations to zero (Amelia's
            `empri`). Left unset, there is a prior only where rows are scarce.
        labels: "posterior" weighs categories by Bayes' rule. "amelia" takes drawn indicators as
            chances, which favours rare categories and weakens their ties to other columns.
        tolerance: EM stops once no standardised mean or covariance moves further. Left unset,
            it is far below their standard errors.
        iterations: the cap on EM.
    """

    name = "emb"
    family = "Gaussian"
    bytes_a_column_pair = 24

    ridge: float | None = None
    labels: Literal["posterior", "amelia"] = "posterior"
    tolerance: float | None = None
    iterations: int = 200

    @property
    def draws(self) -> bool:
        return True

    def fill(self, table: Table, run: Run, keep_model: bool = False) -> Fill:
        if table.n_columns > MOST_COLUMNS:
            return fill_in_groups(table, self.fill, run)
        model = Bootstraps(self, table).fit(run)
        return Fill(model.fill(table, run), model)


class Bootstraps:
    """Fits to resamples of one table."""

    def __init__(self, method: EMB, table: Table) -> None:
        self._method, self._table = method, table
        self._indicators = Indicators.fit(table, drop_first=True, in_all=MOST_INDICATORS)
        if method.labels == "amelia":
            self._indicators = _first_seen_as_baseline(self._indicators, table)
        self._features = self._indicators.expand(table.values)
        self._pooled = pooled_categories(table, self._indicators)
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
        rng, table = run.rng(0), self._table
        if self._scarce:
            # Leaving rows out could leave a column no spread, and its other rows far off the fit.
            weights = rng.standard_exponential(table.n_rows)
        else:
            weights = np.bincount(bootstrap_rows(table, rng), minlength=table.n_rows).astype(float)
        rows = np.flatnonzero(weights)
        features = self._features.take(rows, axis=0)
        normal = self._fit_normal(features, run, weights=weights[rows], start=start)
        return self.model(normal, run, weights)

    def model(self, normal: Normal, run: Run, weights: Floats | None = None) -> NormalDraws:
        """Return what draws from a normal that was fitted to the rows with these weights."""
        weights = np.ones(self._table.n_rows) if weights is None else weights
        normal = without_unseen_effects(normal, self._indicators, self._features[weights > 0])
        draws = NormalDraws(self._indicators, normal, self._method.labels, self._pooled)
        return draws.calibrated(self._table.values, weights, run)


def _first_seen_as_baseline(indicators: Indicators, table: Table) -> Indicators:
    code, baseline = indicators.code.copy(), indicators.baseline.copy()
    for column in np.flatnonzero((baseline >= 0) & (table.counts > 0)):
        own, first = code[indicators.of(column)], int(table.observed(column)[0])
        if first in own:
            own[own == first], baseline[column] = baseline[column], first
    return replace(indicators, code=code, baseline=baseline)
