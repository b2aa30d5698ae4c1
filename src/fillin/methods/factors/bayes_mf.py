"""Bayesian matrix factorisation."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from fillin.arrays import Floats, Ints
from fillin.data.indicators import Indicators
from fillin.data.ratings import Ratings
from fillin.data.table import Table
from fillin.methods.base import Method, Model
from fillin.methods.factors.gibbs import F, Side, design_of
from fillin.methods.factors.pattern import Traits, leading_loadings
from fillin.methods.factors.ridge import regress
from fillin.methods.rating_model import RatingModel
from fillin.runtime import Run


def _matrix(ratings: Ratings, values: Floats) -> sparse.csr_array:
    shape = (ratings.n_users, ratings.n_items)
    return sparse.csr_array((values.astype(F), ratings.items, ratings.starts), shape)


class FactorModel(RatingModel):
    centre: float
    scale: float
    users: Floats
    items: Floats
    trust: Floats
    root: Floats
    slopes: Floats
    traits: Traits

    def predict(self, users: Ints, items: Ints, run: Run, times: Floats | None = None) -> Floats:
        p, q = self.users[users], self.items[items]
        dots = np.einsum("ij,ij->i", p[:, :-1], q[:, :-1]) + p[:, -1] + q[:, -1]
        return self.centre + self.scale * dots.astype(float)

    def rows(self, users: Ints, run: Run) -> Floats:
        p, q = self.users[users], self.items
        return self.centre + self.scale * (p[:, :-1] @ q[:, :-1].T + p[:, -1:] + q[:, -1]).astype(
            float
        )

    def fold_in(self, newcomers: Ratings, run: Run) -> "FactorModel":
        values = ((newcomers.values - self.centre) / (self.scale or 1)).astype(F)
        prior = self.traits.of(_matrix(newcomers, np.ones(len(values)))) @ self.slopes
        design = design_of(self.items, self.root, self.trust)
        ones = np.ones(len(prior), F)
        mean = regress(
            newcomers.starts, newcomers.items, values, design, self.trust, ones, prior, prior
        )[0]
        return replace(self, users=mean @ self.root.T)

    def deviations(self, users: Ints, items: Ints, run: Run) -> Floats:
        return self.scale / self.trust[items].astype(float)


class FactorTable(Model):
    indicators: Indicators
    factors: RatingModel

    def fill(self, table: Table, run: Run) -> Floats:
        rows = self.factors.fold_in(Ratings.from_dense(self.indicators.expand(table.values)), run)
        return self.indicators.collapse(rows.rows(np.arange(table.n_rows), run))


class BayesMF(Method):
    """Bayesian matrix factorisation, averaged over Gibbs draws."""

    name = "bayes-mf"
    family = "Low rank"

    rank: int | None = None
    sweeps: int | None = None

    def fit(self, table: Table, run: Run) -> Model:
        indicators = Indicators.fit(table)
        ratings = Ratings.from_dense(indicators.expand(table.values))
        return FactorTable(indicators, self.fit_ratings(ratings, run))

    def fit_ratings(self, ratings: Ratings, run: Run) -> RatingModel:
        rank, sweeps = self.rank or 30, self.sweeps or 60
        centre, scale = float(ratings.values.mean()), float(ratings.values.std())
        matrix = _matrix(ratings, (ratings.values - centre) / (scale or 1))
        pattern = _matrix(ratings, np.ones(len(ratings.values)))
        patterns = pattern, pattern.T.tocsr()
        traits = list(map(Traits.fit, patterns, leading_loadings(*patterns, 48, run.rng(0))))
        users = Side(matrix, traits[0].of(patterns[0]), rank, run.child(1))
        items = Side(matrix.T.tocsr(), traits[1].of(patterns[1]), rank, run.child(2))
        precision, p, q, kept = 1.5, 0.0, 0.0, sweeps - sweeps // 4
        for sweep in run.track(range(sweeps), "Sampling"):
            for side, other in ((items, users), (users, items)):
                side.draw_prior()
                side.draw_rows(other, precision)
                squares = side.squares @ side.weight / precision
                side.draw_weights()
            precision = (1 + matrix.nnz) / (1 + squares)
            if sweep >= sweeps - kept:
                p, q = p + users.mean / kept, q + items.mean / kept
        trust = np.sqrt(items.weight * F(precision))
        return FactorModel(centre, scale, p, q, trust, users.root, users.slopes, traits[0])
