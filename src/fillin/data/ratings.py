"""Ratings as methods see them: a sparse matrix of users by items."""

from functools import cached_property

import numpy as np

from fillin.arrays import Floats, Ints
from fillin.records import Record


class Ratings(Record):
    """Compressed rows, one a user, with items ascending within a row. Zero is a rating.

    Attributes:
        starts: (n_users + 1,) int64; user u's entries run from `starts[u]` to `starts[u + 1]`.
        items: (count,) int32.
        values: (count,) float64.
        n_items: the number of columns. Some users and items may have no entry.
        times: (count,) float64 seconds, or None.
    """

    starts: Ints
    items: Ints
    values: Floats
    n_items: int
    times: Floats | None = None

    @classmethod
    def from_triples(
        cls,
        users: Ints,
        items: Ints,
        values: Floats,
        shape: tuple[int, int],
        times: Floats | None = None,
    ) -> "Ratings":
        """Build from distinct (user, item) pairs in any order."""
        order = np.argsort(users.astype(np.int64) * shape[1] + items)
        starts = np.append(0, np.bincount(users, minlength=shape[0]).cumsum())
        return cls(
            starts,
            items[order].astype(np.int32, copy=False),
            values[order].astype(np.float64, copy=False),
            shape[1],
            None if times is None else times[order],
        )

    @classmethod
    def from_dense(cls, matrix: Floats) -> "Ratings":
        """Build from a matrix with NaN for a gap."""
        users, items = np.nonzero(~np.isnan(matrix))
        return cls.from_triples(users, items, matrix[users, items], (len(matrix), matrix.shape[1]))

    @property
    def n_users(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def users(self) -> Ints:
        """(count,) int32, the user of each entry."""
        return np.repeat(np.arange(self.n_users, dtype=np.int32), np.diff(self.starts))

    def to_dense(self) -> Floats:
        """Return the matrix, with NaN for a gap."""
        matrix = np.full((self.n_users, self.n_items), np.nan)
        matrix[self.users, self.items] = self.values
        return matrix
