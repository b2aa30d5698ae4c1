"""Part ratings or events into those to learn from and those to predict."""

from dataclasses import replace

import numpy as np

from fillin.core.arrays import Bools, Ints
from fillin.core.errors import FillinError
from fillin.core.messages import Argument
from fillin.data.ratings.entries import Entries
from fillin.data.ratings.events import Events
from fillin.data.ratings.feedback import Feedback
from fillin.data.ratings.matrix import Ratings
from fillin.imputation.amputation import share_of

SPLITS = ("random", "per-user", "latest", "time", "last")
# These ask what comes next. "test" stands for the user's own rows.
IN_ORDER = ("latest", "time", "last", "test")


def held_out(ratings: Ratings, rate: float, split: str, rng: np.random.Generator) -> Bools:
    """Choose `rate` of all entries, that share of each user's (rounded), or each user's last.

    Split by user, anyone with two ratings or more has one on either side.
    """
    shuffled = rng.permutation(len(ratings.items))
    if split == "random":
        return shuffled < share_of(len(shuffled), rate)
    if split == "time":
        assert ratings.times is not None
        # Events of one moment stay together, on the side that the share suggests if they can.
        cut = np.quantile(ratings.times, 1 - rate, method="lower")
        return ratings.times > cut if cut < ratings.latest else ratings.times == cut
    moments = () if split == "per-user" or ratings.times is None else (-ratings.times,)
    place = np.empty_like(shuffled)
    place[np.lexsort((shuffled, *moments, ratings.users))] = np.arange(len(place))
    counts = ratings.user_counts
    quotas = 1 if split == "last" else np.maximum(np.rint(counts * rate), 1)
    return place < (ratings.starts[:-1] + np.minimum(quotas, counts - 1))[ratings.users]


def merged(log: Ratings) -> tuple[Ratings, Events | None]:
    """Sum the events of each pair, as `Recommender.fit` does, and keep them if any repeat."""
    if not isinstance(log, Events):
        return log, None
    return Entries(log.users, log.items, log.values, (log.n_users, log.n_items), log.times).merged(
        True
    )


def new_to_known_users(later: Ratings, known: Ratings) -> Ratings:
    """Keep what a list could hold: items that are new to a user who has a history."""
    return later.where((known.user_counts[later.users] > 0) & ~known.has(later.users, later.items))


def in_positions_of(train: Feedback, test: Feedback) -> Ratings:
    """Renumber a test by the training data's users, with new items after the known ones."""
    if train.implicit != test.implicit:
        raise FillinError(Argument("test"), " must have ratings if the data has, and only then.")
    users = train.users.positions(test.users)[test.ratings.users]
    catalogue, items = train.items.extended(test.items)
    rows, shape = test.ratings, (len(train.users), len(catalogue))
    return Entries(users, items[rows.items], rows.values, shape, rows.times).merged(False)[0]


def of_items(ratings: Ratings, items: Ints) -> Ratings:
    """Keep those of `items` that have a rating, and number them afresh."""
    kept = np.zeros(ratings.n_items, bool)
    kept[items] = ratings.item_counts[items] > 0
    ratings = ratings.where(kept[ratings.items])
    numbers = (kept.cumsum() - 1).astype(np.int32)
    return replace(ratings, items=numbers[ratings.items], n_items=int(kept.sum()))
