"""Split a log in time, to give the re-ranker histories and the events that followed them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fillin.core.arrays import Bools, Ints
from fillin.data.ratings.events import Events

LATEST_SHARE = 0.1
# A network would overfit one period, so there are several cuts, as far as this many events go.
_MOST_CUTS, _MOST_EVENTS = 3, 6_000_000
# The most queries of each kind, over all cuts, and the most of one user's steps at a cut.
_STEPS, _RETURNS, _STEPS_A_USER = 24_000, 9_000, 10


@dataclass(frozen=True)
class HeldOut:
    """A row for each query: its user, their history, and the target events that followed."""

    users: Ints
    past: Events
    targets: Events

    def of_rows(self, rows: slice) -> "HeldOut":
        """Return some of the queries."""
        some = np.arange(rows.start, rows.stop)
        return HeldOut(self.users[rows], self.past.of_users(some), self.targets.of_users(some))


def shuffled(events: Events, rng: np.random.Generator) -> Events:
    """With no order to go by, any event may be held out as the last."""
    order = np.argsort(events.users + rng.random(len(events.items)))
    return replace(events, items=events.items[order], values=events.values[order])


def cuts(events: Events, rng: np.random.Generator) -> Iterator[tuple[Events, HeldOut, HeldOut]]:
    """Yield splits, ever earlier: the training events, and queries for steps and later visits.

    A split holds out the latest period, if there are dates, and the last events of other users.
    """
    clock = events.has_clock
    count = int(np.clip(_MOST_EVENTS // len(events.items), 1, _MOST_CUTS)) if clock else 1
    for _ in range(count):
        later = np.zeros(len(events.items), bool)
        if clock and events.times is not None:
            later = events.times > np.quantile(events.times, 1 - LATEST_SHARE)
        targets = events.where(later)
        steps, stepped = _last_steps(events, targets.user_counts == 0, _STEPS // count, rng)
        events = events.where(~later & ~stepped)
        users = np.flatnonzero((events.user_counts > 0) & (targets.user_counts > 0))
        users = rng.permutation(users)[: _RETURNS // count]
        yield events, steps, HeldOut(users, events.of_users(users), targets.of_users(users))


def _last_steps(
    events: Events, eligible: Bools, most: int, rng: np.random.Generator
) -> tuple[HeldOut, Bools]:
    """Make a query for each of some users' last few events. Also return a mask of those."""
    stepping = rng.permutation(np.flatnonzero(eligible & (events.user_counts > 1)))[:most]
    each = np.clip(most // max(len(stepping), 1), 1, _STEPS_A_USER)
    steps = (events.user_counts[stepping] // 5).clip(1, each)
    users = stepping.repeat(steps)
    nexts = events.starts[users + 1] + np.arange(len(users)) - steps.cumsum().repeat(steps)
    targets = Events(
        np.arange(len(users) + 1), events.items[nexts], events.values[nexts], events.n_items
    )
    stepped = np.zeros(len(events.items), bool)
    stepped[nexts] = True
    past = events.spans(events.starts[users], nexts - events.starts[users])
    return HeldOut(users, past, targets), stepped
