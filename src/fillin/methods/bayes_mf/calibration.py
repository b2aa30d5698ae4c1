"""The curve by which models saved in formats 1 and 2 correct their predictions.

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

    def terms(self, statistics: Floats) -> Floats:
        """Return (powers, n) float32 coefficients of the polynomial."""
        features = np.insert(statistics.clip(*self.limits) - self.centre, 0, 1, axis=1)
        return (features @ self.coefficients).T.astype(np.float32)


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
