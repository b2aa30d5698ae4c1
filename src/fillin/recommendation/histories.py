"""Users' events, weighted by how recent they are."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.data.ratings.events import Events
from fillin.data.ratings.matrix import Ratings

# With each later event, an event's weight falls to these shares: the last, the latest, and many.
_DECAYS = np.array([0.25, 0.75, 0.97], np.float32)
_LATEST = 60


@dataclass(frozen=True)
class Histories:
    """The histories of a block of users, as a scorer takes them.

    Attributes:
        events: with strengths of about 1, and below 0 for a dislike.
        tokens: users by the tokens of their attributes.
        counts: for implicit feedback, each event's count over the median one.
    """

    events: Events
    tokens: Ratings | None = None
    counts: Floats | None = None

    @cached_property
    def weights(self) -> Floats:
        """(count, decays) float32: each event's share of its history, times its value."""
        events = self.events
        if not len(events.items):
            return np.empty((0, len(_DECAYS)), np.float32)
        lasts = events.starts[1:][events.users] - 1
        ages = np.minimum((events.ages - events.ages[lasts])[:, None] * np.log(_DECAYS), 0)
        weights = np.exp(ages.clip(-30))
        active = events.user_counts > 0
        totals = np.add.reduceat(weights, events.starts[:-1][active])
        weights /= totals.repeat(events.user_counts[active], axis=0)
        return weights * events.values.clip(0).astype(np.float32)[:, None]

    @cached_property
    def even(self) -> Floats:
        """(count,) float32: as `weights`, with no decay."""
        events = self.events
        return (events.values.clip(0) / events.user_counts[events.users]).astype(np.float32)

    @cached_property
    def lasts(self) -> Floats:
        """(users,), the time of each user's last event; infinity if they have none."""
        events = self.events
        if events.times is None:
            return np.full(events.n_users, np.inf)
        return np.append(events.times, np.inf)[
            np.where(events.user_counts, events.starts[1:] - 1, -1)
        ]

    def of_users(self, users: Ints) -> "Histories":
        """Return some of the users, without their `counts`."""
        return Histories(self.events.of_users(users), self.tokens and self.tokens.of_users(users))

    @cached_property
    def latest(self) -> tuple[Events, Floats]:
        """Each user's latest events, which alone are worth following, and their weights."""
        events = self.events
        is_recent = np.arange(len(events.items)) >= events.starts[1:][events.users] - _LATEST
        return events.where(is_recent), self.weights[is_recent]
