"""Calibration of a predictor, learnt from ratings that it did not see.

Everything here is in standard deviations from the mean rating.
"""

from dataclasses import replace
from typing import Annotated

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.records import Record
from fillin.data.ratings.matrix import Ratings

# Each user's and item's statistics are pulled towards everyone's by this many ratings.
_PRIOR_RATINGS = 3
_POWERS = 3


def shrunken_fit(features: Floats, errors: Floats) -> Floats:
    """Regress errors on (n, k) features, with the ridge that the data makes most likely.

    Features that explain nothing therefore get coefficients near 0.
    """
    gram = features.T @ features
    # The floor keeps a feature that is nearly always 0 from earning a huge coefficient.
    sizes = np.sqrt(gram.diagonal() + 0.01 * len(errors))
    strengths, axes = np.linalg.eigh(gram / np.outer(sizes, sizes))
    moments = axes.T @ (features.T @ errors / sizes)
    ridges = np.geomspace(1e-4, 1e3, 36)[:, None]
    misfits = np.maximum(errors @ errors - (moments**2 / (strengths + ridges)).sum(axis=1), 1e-12)
    deviance = len(errors) * np.log(misfits) + np.log1p(strengths / ridges).sum(axis=1)
    return axes @ (moments / (strengths + ridges[deviance.argmin()])) / sizes


class RatingStatistics(Record, saved_as="Habits"):
    """A measure of how a user uses the scale, or of how an item is received.

    Attributes:
        scale: the least and greatest rating.
        usual: everyone's mean square, mean cube, and shares of least and greatest ratings.
    """

    scale: tuple[float, float]
    usual: Annotated[Floats, "(4)"]

    def of(self, owners: Ints, values: Floats, count: int) -> Floats:
        """Return (count, 6): mean, deviation, skew, shares of both extremes, and log count."""
        low, high = self.scale
        terms = values, values**2, values**3, values <= low, values >= high
        sums = np.column_stack([np.bincount(owners, term, count) for term in terms])
        counts = np.bincount(owners, minlength=count)
        pulled = sums + _PRIOR_RATINGS * np.append(0, self.usual)
        mean, square, cube, least, greatest = pulled.T / (counts + _PRIOR_RATINGS)
        deviation = np.sqrt(square - mean**2)
        skew = (cube - 3 * mean * square + 2 * mean**3) / deviation**3
        return np.column_stack([mean, deviation, skew, least, greatest, np.log1p(counts)])


class CalibrationTerms(Record, saved_as="Bend"):
    """A map from one side's statistics to its part of a `Calibration`.

    Attributes:
        limits: (2, 6), the statistics met while learning, beyond which nothing is extrapolated.
        coefficients: (7, powers), for a constant and for each statistic less its `centre`.
    """

    limits: Annotated[Floats, "(2, 6)"]
    centre: Annotated[Floats, "(6)"]
    coefficients: Annotated[Floats, "(7, 3)"]

    @classmethod
    def flat(cls, statistics: Floats) -> "CalibrationTerms":
        limits = np.array([statistics.min(axis=0), statistics.max(axis=0)])
        return cls(limits, statistics.mean(axis=0), np.zeros((statistics.shape[1] + 1, _POWERS)))

    def features(self, statistics: Floats) -> Floats:
        return np.insert(statistics.clip(*self.limits) - self.centre, 0, 1, axis=1)

    def terms(self, statistics: Floats) -> Floats:
        """Return (powers, n) float32 coefficients of the polynomial."""
        return (self.features(statistics) @ self.coefficients).T.astype(np.float32)


class Calibration(
    Record,
    saved_as="Curve",
    fields_saved_as={"statistics": "habits", "user_map": "user_bend", "item_map": "item_bend"},
):
    """A quadratic in the prediction's distance from the user's mean, shaped by statistics.

    A factor model is linear and a rating scale is not: someone who mostly gives top marks has
    far to fall and no room to rise.

    Attributes:
        reach: the distances met while learning. The curve is level beyond them.
        levels: (n_users,), each user's mean.
        user_terms, item_terms: (powers, n); a pair's coefficients are their sum.
    """

    statistics: RatingStatistics
    user_map: CalibrationTerms
    item_map: CalibrationTerms
    reach: tuple[float, float]
    levels: Annotated[Floats, "(users)"]
    user_terms: Annotated[Floats, "(3, users)"]
    item_terms: Annotated[Floats, "(3, items)"]

    @classmethod
    def fit(cls, seen: Ratings, held: Ratings, predicted: Floats) -> "Calibration":
        """Learn from the predictions for `held` of a model of `seen`, and return its curve."""
        values, (low, high) = seen.values, seen.scale
        squares = values * values
        usual = [part.mean() for part in (squares, squares * values, values <= low, values >= high)]
        statistics = RatingStatistics(seen.scale, np.array(usual))
        all_users = statistics.of(seen.users, values, seen.n_users)
        all_items = statistics.of(seen.items, values, seen.n_items)
        of_users, of_items = all_users[held.users], all_items[held.items]
        users, items = CalibrationTerms.flat(of_users), CalibrationTerms.flat(of_items)
        distances = predicted - of_users[:, 0]
        low, high = np.quantile(distances, [0.001, 0.999]).tolist()
        distances = distances.clip(low, high)
        features = np.empty((_POWERS, 2, 1 + of_users.shape[1], len(distances)))
        features[0] = users.features(of_users).T, items.features(of_items).T
        for power in range(1, _POWERS):
            np.multiply(features[power - 1], distances, out=features[power])
        slopes = shrunken_fit(features.reshape(-1, len(distances)).T, held.values - predicted)
        coefficients = np.moveaxis(slopes.reshape(features.shape[:-1]), 0, -1).copy()
        users = replace(users, coefficients=coefficients[0])
        items = replace(items, coefficients=coefficients[1])
        levels = all_users[:, 0].astype(np.float32)
        terms = users.terms(all_users), items.terms(all_items)
        return cls(statistics, users, items, (low, high), levels, *terms)

    def for_users(self, ratings: Ratings) -> "Calibration":
        """Return the curve for the users of `ratings`."""
        statistics = self.statistics.of(ratings.users, ratings.values, ratings.n_users)
        levels = statistics[:, 0].astype(np.float32)
        return replace(self, levels=levels, user_terms=self.user_map.terms(statistics))

    def apply(self, predicted: Floats, users: Ints, items: Ints | slice) -> Floats:
        """Correct predictions. The positions broadcast against them."""
        distances = (predicted - self.levels[users]).clip(*self.reach)
        shift = np.zeros_like(distances)
        for of_users, of_items in zip(self.user_terms[::-1], self.item_terms[::-1], strict=True):
            shift *= distances
            shift += of_users[users]
            shift += of_items[items]
        shift += predicted
        return shift
