"""Predict from the users who rate most alike."""

from dataclasses import replace
from functools import cached_property
from typing import Annotated, Self

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.runtime import Run
from fillin.data.ratings.matrix import Ratings
from fillin.methods.neighbourhood.averaging import (
    NeighbourhoodMethod,
    NeighbourMean,
    trust_by_overlap,
    weighted_sums,
)
from fillin.methods.neighbourhood.similarity import SimilaritySearch, SimilarRows


class SimilarUsers(NeighbourMean):
    """Each user's neighbours in a pool, which holds ratings or, if adjusted, their residuals."""

    pool: Annotated[Ratings, "users=pool"]
    neighbours: Annotated[SimilarRows, "items=pool"]
    k: Annotated[int, "from 1"]

    def sums(self, users: Ints) -> Floats:
        weights = self.neighbours.as_matrix(users, self.pool.n_users)
        return weighted_sums(weights, self.pool, left_weighs=True)

    def fold_in(self, newcomers: Ratings, run: Run) -> Self:
        folded = replace(self, baseline=self.baseline.fold_in(newcomers, run))
        neighbours = self.search.nearest(folded.averaged(newcomers, run), self.k, run)
        return replace(folded, neighbours=neighbours)

    @cached_property
    def search(self) -> SimilaritySearch:
        """The pool, prepared once for all newcomers."""
        if self.damping is None:
            two_or_more = (np.arange(self.pool.n_items + 1) >= 2).astype(np.float64)
            return SimilaritySearch(self.pool, pearson=True, by_overlap=two_or_more)
        return SimilaritySearch(
            self.pool, pearson=False, by_overlap=trust_by_overlap(self.pool.n_items)
        )


class UserKNN(NeighbourhoodMethod):
    """The weighted mean of the users, or rows, that correlate best.

    The published form is that of Díaz Romo (2018), whose settings are `k=5, fallback="minimum"`.

    Attributes:
        max_donors: look for neighbours among this many random users at most. With no limit, time
            grows with the square of their number.
    """

    name = "user-knn"
    usual_fallback = "bias"

    max_donors: int | None = None

    def model(self, ratings: Ratings, k: int, mean: NeighbourMean, run: Run) -> NeighbourMean:
        lent = replace(mean.averaged(ratings, run), times=None)
        pool, selves = lent, np.arange(lent.n_users)
        if self.max_donors is not None and self.max_donors < lent.n_users:
            members = np.sort(run.rng(1).choice(lent.n_users, self.max_donors, replace=False))
            pool, selves = lent.of_users(members), np.full(lent.n_users, -1)
            selves[members] = np.arange(self.max_donors)
        nobody = SimilarRows(np.empty((0, k), np.int32), np.empty((0, k)))
        model = SimilarUsers(mean.baseline, mean.damping, mean.scale, pool, nobody, k)
        return replace(model, neighbours=model.search.nearest(lent, k, run, selves))
