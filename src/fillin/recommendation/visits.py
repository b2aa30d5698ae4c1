"""Whether a user's list should continue their last visit, or look ahead to another."""

import numpy as np

from fillin.core.arrays import Floats
from fillin.core.records import Record
from fillin.data.ratings.events import Events
from fillin.numerics.network import Network
from fillin.recommendation.holdout import LATEST_SHARE
from fillin.recommendation.trends import Trends, elapsed

# A later visit's weight over the next step's is this many times the odds that a user comes back.
_LOOK_AHEAD = 6.0
# Those odds are everyone's, times a power of what the user's own visits suggest.
_OWN_POWER = 0.35
# The next step's weight for someone who is still active.
_ACTIVE = 0.8
# A user's events and visits are each counted at these half-lives, as shares of all events.
_HALF_LIVES = (0.02, 0.1, 10.0)
_COUNTS = 2 * len(_HALF_LIVES)
# A visit ends with a pause in which this share of all events goes by.
_PAUSE = 0.002
_MOST_USERS = 20_000


class Visits(Record):
    """A model of who comes back, which sets the weight of the next step against a later visit.

    Attributes:
        returning: the chance of a return from a user's activity, as if half of all users returned.
        odds: the odds that any user returns.
        sequential: below 1 where events come in baskets, so that most steps are within one.
    """

    returning: Network
    odds: float
    sequential: float

    def is_sound(self) -> bool:
        return self.returning.inner.shape[1] == _COUNTS

    @classmethod
    def fit(cls, events: Events, rng: np.random.Generator) -> "Visits":
        """Learn from who came back in the latest period."""
        assert events.times is not None
        early = events.times <= np.quantile(events.times, 1 - LATEST_SHARE)
        edges = np.quantile(events.times[early], np.linspace(0, 1, 51)[1:])
        seen = events.where(early)
        users = rng.permutation(np.flatnonzero(seen.user_counts))[:_MOST_USERS]
        returned = (events.user_counts > seen.user_counts)[users].astype(np.float32)
        activity = _activity(seen.of_users(users), edges).T.copy()
        returning = Network.linear(np.zeros(_COUNTS), 0.0)
        if 0 < (share := returned.mean()) < 1:
            others = (1 - returned) * share / (1 - share)
            returning = Network.fit(activity, returned, others, returning.inner[0], rng)
        moments = np.mean(np.diff(events.ages, prepend=-1) != 0)
        odds = float((returned.sum() + 1) / (len(users) - returned.sum() + 1))
        return cls(returning, odds, min(1.0, 2.5 * float(moments)))

    def step_shares(self, events: Events, trends: Trends, lasts: Floats) -> Floats:
        """Return (users,) float32 weights of the next step. `lasts` are their last times."""
        back = self.returning.chances(_activity(events, trends.edges))
        odds = self.odds * (back / (1 - back)) ** _OWN_POWER
        shares = self.sequential / (1 + _LOOK_AHEAD * odds)
        return np.where(lasts > trends.lately, _ACTIVE, shares).astype(np.float32)


def _activity(events: Events, edges: Floats) -> Floats:
    """Return (counts, users) logs of decayed counts. `edges` part all events evenly."""
    assert events.times is not None
    ages = elapsed(events.times, edges)
    # A hundred ratings at one sitting are no sign of a regular, as ten visits are.
    arrivals = (np.diff(ages, prepend=2) < -_PAUSE) | (np.diff(events.users, prepend=-1) != 0)
    counts = [
        np.bincount(events.users, counted * 0.5 ** (ages / life), events.n_users)
        for counted in (1, arrivals)
        for life in _HALF_LIVES
    ]
    return np.log(np.array(counts, np.float32) + 0.01)
