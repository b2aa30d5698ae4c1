"""A fitted factor model: predictions, their spread, and users who come later."""

from dataclasses import replace
from functools import cached_property
from typing import Annotated

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.records import Record
from fillin.core.runtime import Run, blocks
from fillin.data.ratings.matrix import Ratings
from fillin.data.ratings.products import product_at
from fillin.methods.bayes_mf.averaging import Factors
from fillin.methods.bayes_mf.pattern import PatternTraits
from fillin.methods.rating_model import RatingModel
from fillin.numerics.ridge import Posterior, Regressors, regress


class RatingScaler(Record, saved_as="Unit"):
    """The ratings' mean and standard deviation. The latter is 0 if they are all equal."""

    centre: float
    scale: float

    @classmethod
    def of(cls, ratings: Ratings) -> "RatingScaler":
        low, high = ratings.scale
        if low == high:
            return cls(low, 0.0)
        return cls(float(ratings.values.mean()), float(ratings.values.std()))

    def standardise(self, ratings: Ratings) -> Ratings:
        return replace(ratings, values=(ratings.values - self.centre) / (self.scale or 1))

    def restore(self, standard: Floats) -> Floats:
        values = np.multiply(standard, self.scale, dtype=np.float64)
        values += self.centre
        return values


class UserPrior(Record, fields_saved_as={"noise_prior": "steadiness"}):
    """What it takes to place a user, in coordinates where the prior's covariance is the identity.

    Attributes:
        slopes: (t, d), from traits to the prior mean.
        strengths: (d,), the precision that one typical rating adds along each axis.
        noise: the variance of a typical rating.
        noise_prior: the weight, in ratings, of the prior that all users are equally noisy.
    """

    traits: PatternTraits
    slopes: Annotated[Floats, "f4 (traits+1, q)"]
    strengths: Annotated[Floats, "(q)"]
    noise: float
    noise_prior: float

    def uncertainty(self, counts: Ints, user_noise: Floats) -> Floats:
        """Return the variance that comes of knowing only so many of each user's ratings."""
        evidence = (counts / user_noise).astype(np.float32)[:, None]
        return self.noise * (self.strengths / (1 + evidence * self.strengths)).sum(axis=1)

    def known_sizes(self) -> dict[str, int]:
        return {"traits": len(self.traits.centre)}


class FactorModel(
    RatingModel,
    fields_saved_as={"item_variance": "item_doubt", "user_variance": "user_doubt"},
):
    """Standardised ratings as `users @ items.T + offsets`, all float32.

    Attributes:
        user_noise, item_noise: their product is the variance of a rating about its true mean.
        user_variance, item_variance: their sum is the variance of that mean.
    """

    has_cheap_pairs = True

    unit: RatingScaler
    prior: Annotated[UserPrior, "q=rank"]
    items: Annotated[Floats, "f4 (items, rank)"]
    offsets: Annotated[Floats, "f4 (items)"]
    item_noise: Annotated[Floats, "f4 (items)"]
    item_variance: Annotated[Floats, "(items)"]
    users: Annotated[Floats, "(users, rank)"]
    user_noise: Annotated[Floats, "(users)"]
    user_variance: Annotated[Floats, "(users)"]

    @classmethod
    def of(
        cls,
        factors: Factors,
        item_variance: Floats,
        traits: PatternTraits,
        noise_prior: float,
        unit: RatingScaler,
        ratings: Ratings,
    ) -> "FactorModel":
        """Build from averaged draws, moving to the coordinates that `UserPrior` describes."""
        noise = float(np.average(factors.item_noise, weights=ratings.item_counts + 1e-9))
        root = np.linalg.cholesky(factors.covariance)
        items = factors.items @ root
        shares = ratings.item_counts / max(len(ratings.items), 1)
        strengths, axes = np.linalg.eigh(items.T * (shares / factors.item_noise) @ items)
        whiten = np.linalg.inv(root).T @ axes
        # Newcomers have only the pattern's traits. The attributes after those are centred on 0.
        slopes = _single(factors.slopes[: len(traits.centre) + 1] @ whiten)
        prior = UserPrior(traits, slopes, _single(strengths.clip(0)), noise, noise_prior)
        return cls(
            unit,
            prior,
            _single(items @ axes),
            factors.offsets,
            factors.item_noise,
            _single(item_variance),
            factors.users @ _single(whiten),
            factors.user_noise,
            prior.uncertainty(ratings.user_counts, factors.user_noise),
        )

    def predict(self, users: Ints, items: Ints, run: Run, times: Floats | None = None) -> Floats:
        return self.unit.restore(
            self.offsets[items] + product_at(self.users, self.items, users, items)
        )

    def rows(self, users: Ints, run: Run) -> Floats:
        return self.unit.restore(self.standard_rows(users))

    def standard_rows(self, users: Ints) -> Floats:
        """Return `rows` in standard deviations from the mean rating."""
        standard = self.users[users] @ self.items.T
        standard += self.offsets
        return standard

    def tastes(self, users: Ints, items: Ints) -> Floats:
        """Return the part of each prediction that is neither the user's level nor the item's."""
        left, right = (
            factors - np.bincount(own, minlength=len(factors)) @ factors / len(own)
            for factors, own in ((self.users, users), (self.items, items))
        )
        return self.unit.scale * product_at(left, right, users, items)

    def deviations(self, users: Ints, items: Ints, run: Run) -> Floats:
        noise = self.user_noise[users] * self.item_noise[items]
        variance = noise + self.user_variance[users] + self.item_variance[items]
        return self.unit.scale * np.sqrt(variance, dtype=np.float64)

    def fold_in(self, newcomers: Ratings, run: Run) -> "FactorModel":
        values = _single(self.unit.standardise(newcomers).values)
        counts = newcomers.user_counts
        priors = self.prior.traits.of(newcomers) @ self.prior.slopes
        users, noise = np.empty_like(priors), np.ones(len(priors), np.float32)
        design, noise_prior = self._design, self.prior.noise_prior

        def solve(rows: slice) -> Posterior:
            entries = newcomers.starts[rows.start : rows.stop + 1], newcomers.items, values
            prior = priors[rows]
            return regress(entries, design, 1 / noise[rows], prior, prior, prior)

        def place(rows: slice) -> None:
            # How badly the first fit misses tells how noisy the user is.
            noise[rows] = (noise_prior + solve(rows).misfit) / (noise_prior + counts[rows])
            users[rows] = solve(rows).mean

        run.map(place, blocks(len(priors), 1024))
        uncertainty = self.prior.uncertainty(counts, noise)
        return replace(self, users=users, user_noise=noise, user_variance=uncertainty)

    @cached_property
    def _design(self) -> Regressors:
        return Regressors(self.items, self.offsets, 1 / (self.item_noise + self.item_variance))


def _single(array: Floats) -> Floats:
    return np.ascontiguousarray(array, np.float32)
