"""Each user's history in order of time."""

from functools import cached_property

import numpy as np

from fillin.core.arrays import Floats
from fillin.data.ratings.matrix import Ratings

_TIE_BREAKS = 4093


class Events(Ratings):
    """Ratings whose rows run from the earliest entry to the latest, and may repeat an item."""

    @classmethod
    def of(cls, ratings: Ratings) -> "Events":
        """Put each row in order. Entries of one moment are shuffled, the same way each time."""
        times = np.zeros(len(ratings.items)) if ratings.times is None else ratings.times
        moments, keys = np.unique(times, return_inverse=True)
        keys += ratings.users.astype(np.int64) * len(moments)
        keys *= _TIE_BREAKS
        keys += (ratings.items * (times.astype(np.int64) % 1009 + 1531)) % _TIE_BREAKS
        rows = cls(ratings.starts, ratings.items, ratings.values, ratings.n_items, ratings.times)
        return rows._taking(np.argsort(keys, kind="stable"), ratings.starts)

    @cached_property
    def ages(self) -> Floats:
        """(count,) float32, how many of the user's events came later. Ties share their mean."""
        count = len(self.items)
        is_first = np.ones(count, bool)
        is_first[1:] = self.users[1:] != self.users[:-1]
        if self.times is not None:
            is_first[1:] |= self.times[1:] != self.times[:-1]
        firsts = np.flatnonzero(is_first)
        lengths = np.diff(firsts, append=count)
        ages = self.starts[1:][self.users[firsts]] - firsts - (lengths + 1) / 2
        return ages.astype(np.float32).repeat(lengths)

    @cached_property
    def has_clock(self) -> bool:
        """Whether users share one clock, or each has positions of their own from 0 or 1."""
        if self.times is None or not len(self.times) or not np.ptp(self.times):
            return False
        firsts = self.times[self.starts[:-1][self.user_counts > 0]]
        return bool(np.median(firsts) > 1 or firsts.min() < 0)
