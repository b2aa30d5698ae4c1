"""Turn rows of input, which may repeat, into ratings and a log of events."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.core.errors import FillinError
from fillin.data.ratings.events import Events
from fillin.data.ratings.matrix import Ratings


@dataclass(frozen=True)
class Entries:
    """One entry a row of the input, with -1 for an absent id and NaN for an absent value.

    Attributes:
        shape: the numbers of users and of items.
    """

    users: Ints
    items: Ints
    values: Floats
    shape: tuple[int, int]
    times: Floats | None = None
    orders: Ints | None = None

    def where(self, kept: Bools | Ints) -> "Entries":
        """Return some of the entries."""
        more: Any = (None if part is None else part[kept] for part in (self.times, self.orders))
        return Entries(self.users[kept], self.items[kept], self.values[kept], self.shape, *more)

    def by_order(self) -> Ratings | None:
        """Return a row for each user's each order, if the entries name their orders."""
        if self.orders is None:
            return None
        keys, rows = np.unique(
            self.orders * np.int64(self.shape[0] + 1) + self.users, return_inverse=True
        )
        rows[(self.orders < 0) | ~(self.values > 0)] = -1
        return Entries(rows, self.items, self.values, (len(keys), self.shape[1])).merged(True)[0]

    def after(self, earlier: Ratings, replacing: bool) -> "Entries":
        """Put `earlier` entries first, less those that these repeat.

        With times, a repeat is of a pair at one moment. Without, it is of a pair if `replacing`.
        """
        old = Entries(earlier.users, earlier.items, earlier.values, self.shape, earlier.times)
        if old.times is not None and self.times is not None:
            late = np.flatnonzero(old.times >= self.times.min(initial=np.inf))
            keys = old._pairs()[late] + 1j * old.times[late]
            repeated = late[np.isin(keys, self._pairs() + 1j * self.times)]
            old = old.where(np.delete(np.arange(len(old.users)), repeated))
        elif replacing:
            old = old.where(~np.isin(old._pairs(), self._pairs()))
        times = (
            None if old.times is None or self.times is None else np.append(old.times, self.times)
        )
        users, items = np.append(old.users, self.users), np.append(old.items, self.items)
        return Entries(users, items, np.append(old.values, self.values), self.shape, times)

    def merged(self, implicit: bool) -> tuple[Ratings, Events | None]:
        """Leave one entry a pair: the sum of its counts, or else its last rating.

        Where counts of a pair come at several times, return the log of events too.
        """
        if np.isinf(self.values).any():
            raise FillinError("A rating is infinite. Make it a gap or a number.")
        pairs = self._pairs()
        rows = np.flatnonzero((self.users >= 0) & (self.items >= 0) & ~np.isnan(self.values))
        rows = rows[np.argsort(pairs[rows])]
        pairs = pairs[rows]
        last = _ends(pairs)
        # Only repeats need a slower sort, which breaks ties by time and then by row.
        again = np.flatnonzero(~last | np.roll(~last, 1))
        times = () if self.times is None else (self.times[rows[again]],)
        rows[again] = rows[again][np.lexsort((rows[again], *times, pairs[again]))]
        if not implicit:
            return self.where(rows[last])._compressed(), None
        entries = self.where(rows)
        totals = entries._summed(last)
        ratings = totals.where(totals.values != 0)._compressed()
        if entries.times is None or (moments := last | _ends(entries.times)).sum() == last.sum():
            return ratings, None
        events = entries._summed(moments)
        # A return undoes a purchase: a pair's total is shared among the events of its sign.
        pair = (last.cumsum() - last)[moments]
        values = (events.values * np.sign(totals.values)[pair]).clip(0)
        values *= (totals.values / np.bincount(pair, values).clip(1e-300))[pair]
        return ratings, Events.of(replace(events, values=values).where(values != 0)._compressed())

    def _pairs(self) -> Ints:
        return self.users.astype(np.int64) * self.shape[1] + self.items

    def _summed(self, ends: Bools) -> "Entries":
        sums = np.bincount(ends.cumsum() - ends, self.values).astype(np.float64)
        return replace(self.where(ends), values=sums)

    def _compressed(self) -> Ratings:
        starts = np.append(0, np.bincount(self.users, minlength=self.shape[0]).cumsum())
        items = self.items.astype(np.int32, copy=False)
        return Ratings(starts, items, self.values, self.shape[1], self.times)


def _ends(keys: Ints | Floats) -> Bools:
    """Mark the last of each run of equal keys."""
    return np.append(keys[1:] != keys[:-1], True)[: len(keys)]
