"""Expectation-maximisation with bootstrapping (Honaker and King, 2010)."""

import numpy as np

from fillin.arrays import Floats
from fillin.data.indicators import Indicators
from fillin.data.table import Table
from fillin.methods.base import Method, Model
from fillin.methods.normal import Normal, fit_normal
from fillin.methods.resampling import bootstrap_rows, pick_by_share
from fillin.runtime import Run

_REDRAWS = 100
_RESAMPLE, _DRAW = range(2)  # Keys of the random streams.


class NormalDraws(Model):
    """A normal distribution over numbers and label indicators, to draw gaps from."""

    indicators: Indicators
    normal: Normal

    def fill(self, table: Table, run: Run) -> Floats:
        rng = run.rng(_DRAW)
        features = self.indicators.expand(table.values)
        values = self._draw(features, table, rng, run)
        if not np.isfinite(table.bounds).any():
            return values
        rows, (low, high) = np.arange(table.n_rows), table.bounds
        for _ in range(_REDRAWS):  # What is still out of bounds after these gets clipped.
            outside = (values[rows] < low) | (values[rows] > high)
            rows = rows[(outside & table.gaps[rows]).any(axis=1)]
            if not len(rows):
                break
            values[rows] = self._draw(features[rows], table, rng, run)
        return values

    def _draw(self, features: Floats, table: Table, rng: np.random.Generator, run: Run) -> Floats:
        drawn = self.normal.draw(features, rng, run)
        values = self.indicators.collapse(drawn)
        for column in np.flatnonzero(table.levels):
            rows = np.flatnonzero(np.isnan(features[:, self.indicators.starts[column]]))
            codes, shares = self.indicators.shares(drawn[rows], column)
            values[rows, column] = codes[pick_by_share(shares.clip(0, 1).T, rng)]
        return values


class EMB(Method):
    """Random draws from a normal distribution fitted to a bootstrap sample, as in Amelia.

    Attributes:
        ridge: the weight, in rows, of a prior that pulls correlations to zero (Amelia's
            `empri`). Left unset, a prior is used only where rows are scarce.
        tolerance: EM stops once no standardised mean or covariance moves further.
        iterations: the cap on EM.
    """

    name = "emb"
    family = "Gaussian"

    ridge: float | None = None
    tolerance: float = 1e-3
    iterations: int = 200

    @property
    def draws(self) -> bool:
        return True

    def fit(self, table: Table, run: Run) -> NormalDraws:
        return Bootstraps(self, table).fit(run)


class Bootstraps:
    """Fits to resamples of one table."""

    def __init__(self, method: EMB, table: Table) -> None:
        self.method, self.table = method, table
        self.indicators = Indicators.fit(table, drop_first=True)
        self.features = self.indicators.expand(table.values)

    def fit(self, run: Run) -> NormalDraws:
        """Resample the rows and fit them."""
        counts = np.bincount(bootstrap_rows(self.table, run.rng(_RESAMPLE)))
        rows = np.flatnonzero(counts)
        normal = fit_normal(
            self.features.take(rows, axis=0),
            run,
            weights=counts[rows].astype(np.float64),
            ridge=self.method.ridge or 0.0,
            tolerance=self.method.tolerance,
            iterations=self.method.iterations,
        )
        return NormalDraws(self.indicators, normal)
