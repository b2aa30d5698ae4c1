"""How popular each item is: overall, now, and in each earlier period."""

from dataclasses import replace
from typing import Annotated

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.records import Record
from fillin.data.ratings.matrix import Ratings

# Half-lives, as shares of all events. Time is measured in events, so any unit will do.
_HALF_LIVES = (0.005, 0.03, 0.15)
# All events are cut into periods of equal size, and each period into ticks.
_PERIODS, _TICKS = 50, 40
_YEAR = 365.25 * 86_400


class Trends(Record):
    """Each item's share of the events.

    Attributes:
        shares: (1, n_items) float32 over all time; with a clock, also a row for each half-life.
        spans: (2, n_items), the shares of all events since an item's first and since its last.
        edges: the moments that part all events into periods of equal size.
        periods: (periods, n_items), the shares in and just after each period.
        lately: a user with an event since this moment is still active.
        then: (n_items,), what was popular at another moment that lists are asked for.
    """

    shares: Annotated[Floats, "(_, items)"]
    spans: Annotated[Floats, "(_, items)"]
    edges: Annotated[Floats, "(periods)"]
    periods: Annotated[Floats, "(periods, items)"]
    lately: float = np.inf
    then: Annotated[Floats | None, "(items)"] = None

    @classmethod
    def fit(cls, events: Ratings, clock: bool, now: float | None = None) -> "Trends":
        """Count the events that are not dislikes, as of `now` or else the last of them."""
        kept, n_items = events.values > 0, events.n_items
        items = events.items[kept]
        counts = np.bincount(items, minlength=n_items) + 0.1
        overall, nothing = counts / counts.sum(), np.empty((0, n_items), np.float32)
        if events.times is None or not clock:
            return cls(overall[None].astype(np.float32), nothing, np.empty(0), nothing)
        users, times = events.users[kept], events.times[kept]
        quantiles = np.sort(events.times)[
            np.linspace(0, len(kept) - 1, _TICKS * _PERIODS + 1).astype(int)
        ]
        ticks = quantiles[1:].searchsorted(times)
        cells = np.bincount(ticks // _TICKS * n_items + items, minlength=_PERIODS * n_items)
        periods = cells.reshape(_PERIODS, n_items).astype(np.float32)
        for period in range(_PERIODS - 2, -1, -1):
            periods[period] += 0.5 * periods[period + 1]
        if now is not None and (past := times <= now).any():
            users, items, ticks = users[past], items[past], ticks[past]
        ages = ((ticks.max(initial=0) - ticks) / len(quantiles)).astype(np.float32)
        recent = [
            np.bincount(items, damped(users, np.exp2(-ages / life)), n_items)
            for life in _HALF_LIVES
        ]
        first, last = np.zeros(n_items, np.float32), np.ones(n_items, np.float32)
        np.maximum.at(first, items, ages)
        np.minimum.at(last, items, ages)
        shares = np.vstack([overall, _smoothed(np.array(recent), overall)], dtype=np.float32)
        lately = quantiles[-2] + (0 if now is None else now - quantiles[-1])
        spans = np.array([first, last], np.float32)
        return cls(
            shares, spans, quantiles[_TICKS::_TICKS], _smoothed(periods, overall), float(lately)
        )

    def at(self, moment: float, events: Ratings) -> "Trends":
        """Return the trends for a moment. Beyond the last event, they give way to the season.

        That is the same date in the log's last year, or no trend if the log lacks that date.
        """
        assert events.times is not None
        ahead = max(moment - self.edges[-1], 0)
        date = moment - np.ceil(ahead / _YEAR) * _YEAR
        then = Trends.fit(events, True, date)
        season = self.shares[0] if ahead and date < events.times.min() else then.current
        latest_tenth = self.edges[-1] - self.edges[-1 - _PERIODS // 10]
        kept = 0.5 ** (ahead / (latest_tenth or 1)) if ahead else 0
        shares = (kept * self.current + (1 - kept) * season).astype(np.float32)
        return replace(self, then=shares, lately=then.lately + float(moment - date))

    @property
    def current(self) -> Floats:
        """(n_items,), the shares that count as popular now."""
        return self.shares[len(self.shares) // 2] if self.then is None else self.then

    def change(self) -> Floats:
        """Return (n_items,): how many times more popular each item was `then` than at the end."""
        return self.current / self.shares[len(self.shares) // 2]

    def momentum(self, items: Ints) -> Floats:
        """Return the items' shares at the two short half-lives, over that at the long one."""
        _, shortest, short, long = self.shares[:, items]
        return shortest * short / long**2


def elapsed(times: Floats, edges: Floats) -> Floats:
    """Return the share of all events since each time. `edges` part all events evenly."""
    return np.interp(times, edges, np.arange(len(edges))[::-1] / len(edges)).astype(np.float32)


def damped(users: Ints, weights: Floats) -> Floats:
    """Scale the weights of events, so that a user's total is about the root of their sum."""
    return weights * ((1 + np.bincount(users, weights)) ** -0.5).astype(np.float32)[users]


def _smoothed(counts: Floats, overall: Floats) -> Floats:
    """Turn rows of counts into shares, mixed with a twentieth of the shares over all time."""
    shares = counts / (counts.sum(axis=1, keepdims=True) + 1e-9)
    return (0.95 * shares + 0.05 * overall).astype(np.float32)
