"""Averages over users, items or everything: the baselines that other methods must beat."""

from dataclasses import replace
from typing import Annotated

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.runtime import Run
from fillin.data.ratings.matrix import Ratings
from fillin.data.tables.table import Table
from fillin.methods.base import Method
from fillin.methods.rating_model import RatingModel
from fillin.methods.rows_as_users import RowsAsUsers
from fillin.methods.table_model import Fill

_SWEEPS = 8


class Offsets(RatingModel):
    """A rating is the overall mean, plus the user's offset, plus the item's.

    Attributes:
        user_shrinkage: how many ratings of zero offset each user is presumed to have beforehand.
            Infinity leaves users with no offset.
        noise: the standard deviation of what the offsets leave unexplained.
    """

    has_cheap_pairs = True

    centre: float
    user_offsets: Annotated[Floats, "(users)"]
    item_offsets: Annotated[Floats, "(items)"]
    user_shrinkage: float
    noise: float = 0.0

    @classmethod
    def fit(cls, ratings: Ratings, shrinkage: float | None = None) -> "Offsets":
        """Fit both offsets in turn. Unless given, each side's shrinkage follows from its spread."""
        centre = _exact_mean(ratings.values)
        centred = ratings.values - centre
        squares = float(centred @ centred)
        pattern = ratings.to_sparse(np.ones(len(centred)))
        sums = [ratings.to_sparse(centred).sum(axis=axis) for axis in (1, 0)]
        counts = ratings.user_counts, ratings.item_counts
        offsets: list[Floats] = [np.zeros(ratings.n_users), np.zeros(ratings.n_items)]
        for side in (1, 0) * _SWEEPS:
            other = offsets[1 - side]
            # What the other side's offsets leave of each sum, and of the sum of squares.
            left = sums[side] - (pattern.T if side else pattern) @ other
            rest = squares + other @ (counts[1 - side] * other - 2 * sums[1 - side])
            prior = _noise_over_spread(left, counts[side], rest) if shrinkage is None else shrinkage
            offsets[side] = _shrunk(left, counts[side], prior)
        users, items = offsets
        noise = np.sqrt(max(rest + users @ (counts[0] * users - 2 * left), 0) / len(centred))
        return cls(centre, users, items, prior, float(noise))

    def predict(self, users: Ints, items: Ints, run: Run, times: Floats | None = None) -> Floats:
        return self.centre + self.user_offsets[users] + self.item_offsets[items]

    def rows(self, users: Ints, run: Run) -> Floats:
        return (self.centre + self.user_offsets[users])[:, None] + self.item_offsets

    def fold_in(self, newcomers: Ratings, run: Run) -> "Offsets":
        left = newcomers.values - self.centre - self.item_offsets[newcomers.items]
        sums = newcomers.to_sparse(left).sum(axis=1)
        return replace(self, user_offsets=_shrunk(sums, newcomers.user_counts, self.user_shrinkage))

    def deviations(self, users: Ints, items: Ints, run: Run) -> Floats | None:
        return np.full(len(users), self.noise) if self.noise else None

    def residuals(self, ratings: Ratings, run: Run) -> Ratings:
        """Return what the offsets leave of their own users' ratings."""
        explained = self.predict(ratings.users, ratings.items, run)
        return replace(ratings, values=ratings.values - explained)


def item_means(ratings: Ratings) -> Offsets:
    """Predict each item's mean rating, and the overall mean for an item with none."""
    centre = _exact_mean(ratings.values)
    offsets = _shrunk(
        ratings.to_sparse(ratings.values - centre).sum(axis=0), ratings.item_counts, 0
    )
    return Offsets(centre, np.zeros(ratings.n_users), offsets, np.inf)


def constant(ratings: Ratings, value: float) -> Offsets:
    """Predict one value for everything."""
    return Offsets(value, np.zeros(ratings.n_users), np.zeros(ratings.n_items), np.inf)


class _MeanAcrossColumns(Method):
    family = "Averages"
    mixes_columns = True

    def fill(self, table: Table, run: Run, keep_model: bool = False) -> Fill:
        return RowsAsUsers.fill_own(self, table, run, standardise=False)


class GlobalMean(_MeanAcrossColumns):
    """The mean of every number in the table."""

    name = "global-mean"

    def fit_ratings(self, ratings: Ratings, run: Run) -> RatingModel:
        return constant(ratings, _exact_mean(ratings.values))


class UserMean(_MeanAcrossColumns):
    """The mean of the row's numbers, or of all numbers where the row has none."""

    name = "user-mean"

    def fit_ratings(self, ratings: Ratings, run: Run) -> Offsets:
        overall = constant(ratings, _exact_mean(ratings.values))
        return replace(overall, user_shrinkage=0.0).fold_in(ratings, run)


class Bias(Method):
    """The overall mean, plus an offset for the row and one for the column.

    Attributes:
        shrinkage: an offset seen in n cells is scaled by n / (n + shrinkage). Left unset, it is
            estimated for rows and columns apart.
    """

    name = "bias"
    suits_items = float("inf")
    family = "Averages"

    shrinkage: float | None = None

    def fill(self, table: Table, run: Run, keep_model: bool = False) -> Fill:
        return RowsAsUsers.fill_own(self, table, run, standardise=True)

    def fit_ratings(self, ratings: Ratings, run: Run) -> RatingModel:
        return Offsets.fit(ratings, self.shrinkage)


def _exact_mean(values: Floats) -> float:
    """Measuring from one of the values keeps the mean of equal values exact."""
    return float(values[0] + (values - values[0]).mean())


def _shrunk(sums: Floats, counts: Ints, shrinkage: float) -> Floats:
    """Return each group's mean, drawn towards zero."""
    return sums / np.where(counts > 0, counts + shrinkage, 1.0)


def _noise_over_spread(sums: Floats, counts: Ints, total_squares: float) -> float:
    """Estimate the variance within groups over that between them, by analysis of variance."""
    n_groups, n_values = np.count_nonzero(counts), counts.sum()
    between = (sums**2 / np.maximum(counts, 1)).sum()
    if n_values == n_groups:  # With one value a group, the two cannot be told apart.
        return 4.0
    noise = max(total_squares - between, 0.0) / (n_values - n_groups)
    spread = (between - n_groups * noise) / n_values
    # A small sample may show no spread by chance; never take that as proof of none.
    return float(noise / max(spread, noise / (4 * n_groups))) if noise else 0.0
