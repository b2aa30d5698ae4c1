"""What a method learns from ratings."""

from typing import TYPE_CHECKING

from fillin.arrays import Floats, Ints
from fillin.data.ratings import Ratings
from fillin.records import Record
from fillin.runtime import Run

if TYPE_CHECKING:
    from fillin.methods.base import Method


class RatingModel(Record):
    """Predictions for the users and items of one `Ratings`, addressed by position.

    The caller clips to the rating scale, and deals with ids that the model has not seen.
    """

    def predict(self, users: Ints, items: Ints, run: Run, times: Floats | None = None) -> Floats:
        """Return one rating a pair. With no `times`, predict as of each user's latest rating."""
        raise NotImplementedError

    def rows(self, users: Ints, run: Run) -> Floats:
        """Return (len(users), n_items) ratings. The caller keeps blocks of users small."""
        raise NotImplementedError

    def fold_in(self, newcomers: Ratings, run: Run) -> "RatingModel":
        """Return a model whose users are the rows of `newcomers`, with no refit."""
        raise NotImplementedError

    def deviations(self, users: Ints, items: Ints, run: Run) -> Floats | None:
        """Return each pair's predictive standard deviation, or None if the model has none."""
        return None


def fit_as_table(method: "Method", ratings: Ratings, run: Run) -> RatingModel:
    """Serve a table method as a recommender."""
    raise NotImplementedError
