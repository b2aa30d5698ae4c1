"""Bayesian matrix factorisation, for ratings and for tables."""

import numpy as np

from fillin.arrays import Floats
from fillin.data.indicators import Indicators
from fillin.data.ratings import Ratings
from fillin.data.table import Table
from fillin.methods.base import Method, Model
from fillin.methods.factors.fitting import fit_factors
from fillin.methods.factors.model import FactorModel
from fillin.methods.rating_model import RatingModel
from fillin.runtime import Run

# With the bias and the rating, this many factors fill two sets of lanes.
USUAL_RANK = 30


class FactorTable(Model):
    """A factor model whose items are a table's features, and whose users are its rows."""

    indicators: Indicators
    factors: FactorModel

    def fill(self, table: Table, run: Run) -> Floats:
        placed = self.factors.fold_in(_cells(self.indicators, table), run)
        return self.indicators.collapse(placed.rows(np.arange(table.n_rows), run))


class BayesMF(Method):
    """Bayesian matrix factorisation, averaged over Gibbs draws.

    Attributes:
        rank: the number of factors. Unneeded ones shrink away, so too many cost only time.
        sweeps: the length of the chain. The first sixth is left out of the average.
    """

    name = "bayes-mf"
    family = "Low rank"

    rank: int | None = None
    sweeps: int = 60

    def fit(self, table: Table, run: Run) -> Model:
        indicators = Indicators.fit(table)
        cells = _cells(indicators, table)
        factors = fit_factors(cells, self._rank(cells), self.sweeps, run, table=True)
        nobody = cells.of_users(np.arange(0))
        return FactorTable(indicators, factors.fold_in(nobody, run))

    def fit_ratings(self, ratings: Ratings, run: Run) -> RatingModel:
        return fit_factors(ratings, self._rank(ratings), self.sweeps, run)

    def _rank(self, ratings: Ratings) -> int:
        return min(self.rank or USUAL_RANK, ratings.n_users, ratings.n_items)


def _cells(indicators: Indicators, table: Table) -> Ratings:
    return Ratings.from_dense(indicators.expand(table.values))
