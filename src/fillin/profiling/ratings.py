"""The profile of a set of ratings."""

from dataclasses import dataclass

from fillin.core.arrays import Ints
from fillin.core.errors import FillinError
from fillin.core.reportable import Reportable
from fillin.data.ratings.feedback import Feedback
from fillin.profiling.histograms import Histogram, histogram


@dataclass(frozen=True, repr=False, eq=False)
class RatingsProfile(Reportable):
    """How many ratings there are, on what scale, and how they spread over users and items.

    Attributes:
        per_user, per_item: the number of ratings that each has.
        scale: the least and greatest rating.
        implicit: whether the values are counts or weights rather than ratings.
        values: of all ratings.
        source, command: from the command line, the file's name and what to run next.
    """

    drawn_by = "ratings_profile:ratings_profile_page"

    per_user: Ints
    per_item: Ints
    scale: tuple[float, float]
    mean: float
    implicit: bool
    values: Histogram
    source: str = ""
    command: str = ""

    @property
    def n_ratings(self) -> int:
        return int(self.per_user.sum())

    @property
    def density(self) -> float:
        """The share of all pairs of a user and an item that have a rating."""
        return self.n_ratings / (len(self.per_user) * len(self.per_item))


def profile_ratings(feedback: Feedback) -> RatingsProfile:
    """Profile ratings that have been read."""
    ratings = feedback.ratings
    if not len(ratings.values):
        raise FillinError("There is nothing to profile: the data holds no ratings.")
    return RatingsProfile(
        per_user=ratings.user_counts,
        per_item=ratings.item_counts,
        scale=ratings.scale,
        mean=float(ratings.values.mean()),
        implicit=feedback.implicit,
        values=histogram("All ratings", "number", [ratings.values]),
    )
