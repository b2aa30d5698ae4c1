"""The default order, appeal: the chance of an interaction, times the chance of liking the item."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.records import Record
from fillin.core.runtime import Run
from fillin.data.ratings.attributes import Tokens
from fillin.data.ratings.events import Events
from fillin.data.ratings.matrix import Ratings
from fillin.numerics.top_k import lower_bounds, reaching
from fillin.recommendation.histories import Histories
from fillin.recommendation.linear_model import LinearModel
from fillin.recommendation.next_item import NextItemModel

Rows = TypeVar("Rows", bound=Ratings)

# The strength of the lowest rating, or of a return, beside 1 for a typical event.
_DISLIKE = -0.5


class Ranker(
    Record, saved_as="Appeal", fields_saved_as={"scorer": "uptake", "deviation": "spread"}
):
    """A scorer of interactions, and the scale on which it reads ratings or counts.

    Attributes:
        scorer: a next-item model where there are times or attributes, and otherwise a linear one.
        implicit: whether the data holds counts, or yes and no, rather than ratings.
        typical: the mean rating, above which an item is liked; or the median count.
        deviation: the standard deviation of the ratings.
        worst: the rating that stands for dislike, if any does.
    """

    scorer: LinearModel | NextItemModel
    implicit: bool
    typical: float
    deviation: float
    worst: float | None = None

    @classmethod
    def fit(
        cls,
        ratings: Ratings,
        implicit: bool,
        run: Run,
        events: Events | None = None,
        items: Tokens | None = None,
        users: Tokens | None = None,
    ) -> "Ranker":
        """Learn from the ratings alone, so that the result serves any rating model.

        Args:
            events: the ratings in order, with their repeats.
            items, users: their attributes.
        """
        values, (low, high) = (events or ratings).values, ratings.scale
        implicit = implicit or ratings.is_yes_no
        typical = float(np.median(abs(values[values != 0])) if implicit else values.mean())
        # Where even the lowest rating is in the upper half of the scale, nobody disliked anything.
        worst = None if implicit or low == high or 2 * low > high else low
        scorer: LinearModel | NextItemModel
        if ratings.times is None and items is None and users is None:
            scorer = LinearModel.fit(positive_strengths(ratings, implicit, typical), run)
        else:
            log = _strengths(events or Events.of(ratings), implicit, typical, worst)
            scorer = NextItemModel.fit(log, items, users, run)
        return cls(scorer, implicit, typical, float(values.std()) if low < high else 1.0, worst)

    def strengths(self, rows: Rows) -> Rows:
        """Turn ratings or counts into strengths: about 1 for a like, and below 0 for a dislike."""
        return _strengths(rows, self.implicit, self.typical, self.worst)

    def histories(
        self, users: Ints, ratings: Ratings, events: Events | None, tokens: Ratings | None
    ) -> Histories:
        """Return some users' rows of the data, as the scorer takes them."""
        if isinstance(self.scorer, LinearModel):  # It needs no order, so spare it the sort.
            rows = ratings.of_users(users)
            log = Events(rows.starts, rows.items, rows.values, rows.n_items)
        else:
            log = events.of_users(users) if events else Events.of(ratings.of_users(users))
        counts = log.values / self.typical if self.implicit else None
        return Histories(self.strengths(log), tokens and tokens.of_users(users), counts)

    def appeal(self, chances: Floats, predicted: Floats) -> Floats:
        """Multiply chances of an interaction, in place, by a logistic curve of the rating."""
        slope = self.scorer.steepness / self.deviation
        odds_against = ((self.typical - predicted) * slope).astype(np.float32)
        np.exp(odds_against.clip(-30, 30, out=odds_against), out=odds_against)
        odds_against += 1
        chances /= odds_against
        return chances

    def contenders(
        self, chances: Floats, predict: Callable[[Ints], Floats], n: int
    ) -> tuple[Ints, Floats]:
        """Return the columns that could be among each row's n of most appeal, and their chances.

        No appeal exceeds its chance, so the appeal of the likeliest few rules most others out.
        `predict` gives the ratings in some columns.
        """
        columns, best = reaching(chances, lower_bounds(chances, 2 * n).clip(0))
        if best.shape[1] < n:
            return columns, best
        appeals = self.appeal(best, predict(columns))
        return reaching(chances, np.float32(0.9999) * np.partition(appeals, -n)[:, -n].clip(0))


def _strengths(rows: Rows, implicit: bool, typical: float, worst: float | None) -> Rows:
    """Count a fair rating as 1. A hundred plays count for more than one, but not a hundredfold."""
    values = np.ones(len(rows.values), np.float32)
    if implicit:
        np.log2(1 + abs(rows.values) / typical, out=values)
        values[rows.values < 0] = _DISLIKE
    elif worst is not None:
        values -= (1 - _DISLIKE) * ((typical - rows.values) / (typical - worst)).clip(0, 1) ** 2
    return replace(rows, values=values)


def positive_strengths(ratings: Ratings, implicit: bool, typical: float) -> Ratings:
    """Return the strengths of the positive counts, or 1 for every rating."""
    strengths = _strengths(ratings, implicit, typical, None)
    return strengths.where(strengths.values > 0)
