"""Where items are few and users many: predict each item from the others by a full covariance."""

from dataclasses import replace
from typing import Annotated

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.core.runtime import Run
from fillin.data.ratings.matrix import Ratings
from fillin.methods.rating_model import RatingModel
from fillin.numerics.normal import Normal, fit_normal, usual_shrinkage


class FewItemsModel(RatingModel):
    """Predictions of standardised ratings, each made without the rating itself.

    Attributes:
        centre, slopes: a regression of errors on `_features`, in models of formats 1 and 2.
        values: (n_users, n_items) float32.
    """

    normal: Annotated[Normal, "q=items"]
    centre: Annotated[Floats | None, "(k)"]
    slopes: Annotated[Floats | None, "(k, items)"]
    values: Annotated[Floats, "(users, items)"]

    @classmethod
    def fit(cls, ratings: Ratings, run: Run, start: Normal | None = None) -> "FewItemsModel":
        """Fit to standardised ratings. A `start` from similar data saves most of the time."""
        matrix = ratings.to_dense()
        shrinkage = usual_shrinkage(matrix)
        normal = fit_normal(
            matrix, run, start=start, shrinkage=shrinkage, tolerance=0.005, iterations=30
        )
        return cls(normal, None, None, np.empty((0, ratings.n_items))).fold_in(ratings, run)

    def predict(self, users: Ints, items: Ints, run: Run, times: Floats | None = None) -> Floats:
        return self.values[users, items]

    def rows(self, users: Ints, run: Run) -> Floats:
        return self.values[users]

    def fold_in(self, newcomers: Ratings, run: Run) -> "FewItemsModel":
        normal, matrix = self.normal, newcomers.to_dense()
        mean, seen = normal.mean.astype(np.float32), ~np.isnan(matrix)
        centred = normal.complete(matrix, run).astype(np.float32) - mean
        # Each rating's error when it is left out.
        errors = (
            centred @ (normal.precision / normal.precision.diagonal()).astype(np.float32) * seen
        )
        values = centred - errors + mean
        if self.slopes is not None and self.centre is not None:
            values += (_features(centred, errors, seen) - self.centre) @ self.slopes
        return replace(self, values=values)


def _features(centred: Floats, errors: Floats, seen: Bools) -> Floats:
    """Return (n, 6 n_items): six numbers about each rating, at scales that suit one ridge."""
    rated = seen.astype(np.float32)
    counts, level = rated.sum(axis=1, keepdims=True), centred.mean(axis=1, keepdims=True)
    noise = ((errors**2).sum(axis=1, keepdims=True) + 2) / (counts + 3)
    opinions = (centred - level) * rated
    return np.hstack(
        [
            abs(opinions) - 0.6 * rated,
            abs(errors) - 0.6 * rated,
            opinions * level,
            opinions * np.log(noise / 0.6) / 2,
            opinions * (counts / seen.shape[1] - 0.5),
            rated / 2,
        ]
    )
