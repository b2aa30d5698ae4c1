"""Predict from the user's own ratings of the items that are rated most alike."""

from dataclasses import replace
from typing import Annotated, Literal, Self

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.errors import FillinError
from fillin.core.messages import Setting
from fillin.core.runtime import Run
from fillin.data.ratings.matrix import Ratings
from fillin.methods.baselines import UserMean
from fillin.methods.neighbourhood.averaging import (
    NeighbourhoodMethod,
    NeighbourMean,
    trust_by_overlap,
    weighted_sums,
)
from fillin.methods.neighbourhood.similarity import SimilaritySearch


class SimilarItems(NeighbourMean):
    """Users' ratings, and the items that each rating speaks for.

    Attributes:
        own: the users' ratings or, if adjusted, their residuals.
        followers: items by items: row l holds the weight of l among each item's neighbours.
        places: unused, and held only by models of formats 1 and 2.
    """

    own: Ratings
    followers: Annotated[Ratings, "users=items"]
    places: Annotated[Ints | None, "(_)"] = None

    quorum = 3

    def sums(self, users: Ints) -> Floats:
        return weighted_sums(self.own.of_users(users), self.followers, left_weighs=False)

    def fold_in(self, newcomers: Ratings, run: Run) -> Self:
        folded = replace(self, baseline=self.baseline.fold_in(newcomers, run))
        return replace(folded, own=folded.averaged(newcomers, run))


class ItemKNN(NeighbourhoodMethod):
    """The weighted mean of the row's own values in the most similar columns.

    The published form is rrecsys's IBKNN, whose settings are `k=10, form="published"`.

    Attributes:
        similarity: left unset, the cosine of the values that are averaged.
        overlap_step: in the published form, a similarity is multiplied by the number of times
            that this (2 by default) goes into the number of shared rows, and by at least 1.
    """

    name = "item-knn"
    usual_fallback = "mean"

    similarity: Literal["cosine", "adjusted-cosine", "pearson"] | None = None
    overlap_step: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.overlap_step and self.adjusted:
            published = Setting("form", "published")
            raise FillinError("Only the published form takes an overlap_step. Use ", published, ".")

    def model(self, ratings: Ratings, k: int, mean: NeighbourMean, run: Run) -> NeighbourMean:
        own = replace(mean.averaged(ratings, run), times=None)
        compared = own if self.similarity is None else ratings
        if self.similarity == "adjusted-cosine":
            compared = UserMean().fit_ratings(ratings, run).residuals(ratings, run)
        columns, pearson = compared.transposed(), self.similarity == "pearson"
        if mean.damping is None:
            steps = np.maximum(np.arange(ratings.n_users + 1) // (self.overlap_step or 2), 1.0)
            search = SimilaritySearch(columns, pearson, steps, floor=-np.inf)
        else:
            search = SimilaritySearch(columns, pearson, trust_by_overlap(ratings.n_users))
        neighbours = search.nearest(columns, k, run, selves=np.arange(ratings.n_items))
        weights = neighbours.as_matrix(slice(None), ratings.n_items)
        return SimilarItems(mean.baseline, mean.damping, mean.scale, own, weights.transposed())
