"""Ratings as methods see them: a sparse matrix of users by items."""

from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np

from fillin.core.arrays import CSR, Bools, Floats, Ints
from fillin.core.records import Record


class Ratings(Record):
    """Compressed rows, one a user, with items ascending within a row. Zero is a rating.

    Attributes:
        starts: (n_users + 1,) int64; user u's entries run from `starts[u]` to `starts[u + 1]`.
        items: (count,) int32.
        values: (count,) float64, in all that methods are given.
        n_items: the number of columns. Some users and items may have no entry.
        times: (count,) float64 seconds or positions, or None.
        user_traits, item_traits: centred float32 attributes, for a method that can use them.
    """

    starts: Annotated[Ints, "i8 (users+1)"]
    items: Annotated[Ints, "i4 (n) below items"]
    values: Annotated[Floats, "(n)"]
    n_items: Annotated[int, "(items)"]
    times: Annotated[Floats | None, "(n)"] = None
    user_traits: Annotated[Floats | None, "(users, _)"] = None
    item_traits: Annotated[Floats | None, "(items, _)"] = None

    @classmethod
    def from_dense(cls, matrix: Floats) -> "Ratings":
        """Build from a matrix with NaN for a gap."""
        users, items = np.nonzero(~np.isnan(matrix))
        starts = np.searchsorted(users, np.arange(len(matrix) + 1))
        values = matrix[users, items].astype(np.float64, copy=False)
        return cls(starts, items.astype(np.int32), values, matrix.shape[1])

    @classmethod
    def from_sparse(cls, matrix: Any) -> "Ratings":
        """Build from a SciPy matrix of compressed rows, keeping the type of its values."""
        items = matrix.indices.astype(np.int32, copy=False)
        return cls(matrix.indptr.astype(np.int64), items, matrix.data, matrix.shape[1])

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

    @cached_property
    def user_counts(self) -> Ints:
        """(n_users,), the number of entries of each user."""
        return np.diff(self.starts)

    @cached_property
    def item_counts(self) -> Ints:
        """(n_items,), the number of entries of each item."""
        return np.bincount(self.items, minlength=self.n_items)

    @cached_property
    def scale(self) -> tuple[float, float]:
        """The least and greatest value."""
        return float(self.values.min()), float(self.values.max())

    @property
    def is_yes_no(self) -> bool:
        """Whether the values are 0 and 1, so that a 0 was shown and refused."""
        return len(self.values) > 0 and self.scale == (0, 1) and not (self.values % 1).any()

    @cached_property
    def latest(self) -> float:
        """The greatest time."""
        assert self.times is not None
        return float(self.times.max())

    def has(self, users: Ints, items: Ints) -> Bools:
        """Tell which pairs have an entry. Positions out of range have none."""
        own = self.users * np.int64(self.n_items) + self.items
        found = np.isin(users * np.int64(self.n_items) + items, own)
        return found & (items >= 0) & (items < self.n_items)

    def of_users(self, users: Ints) -> Self:
        """Return the rows of some users. Position -1 gives an empty row."""
        return self.spans(self.starts[users], np.where(users < 0, 0, self.user_counts[users]))

    def spans(self, firsts: Ints, counts: Ints) -> Self:
        """Return a row for each run of entries, given where it begins and its length."""
        starts = np.append(0, counts.cumsum())
        return self._taking(np.repeat(firsts - starts[:-1], counts) + np.arange(starts[-1]), starts)

    def where(self, kept: Bools) -> Self:
        """Return the same users and items, with only some of the entries."""
        before = np.zeros(len(kept) + 1, np.int32 if len(kept) < 2**31 else np.int64)
        np.cumsum(kept, out=before[1:])
        rows = self._taking(kept, before[self.starts].astype(np.int64))
        if self.user_traits is None and self.item_traits is None:
            return rows
        return replace(rows, user_traits=self.user_traits, item_traits=self.item_traits)

    def grown(self, shape: tuple[int, int]) -> Self:
        """Return the same entries, with empty users and items added up to `shape`."""
        starts = np.pad(self.starts, (0, shape[0] - self.n_users), "edge")
        return replace(self, starts=starts, n_items=shape[1])

    def with_rows(self, users: Ints, rows: "Ratings") -> Self:
        """Return the matrix with `rows` in place of those of `users`."""
        order = np.arange(self.n_users)
        order[users] = self.n_users + np.arange(len(users))
        return self.above(rows).of_users(order)

    def beside(self, other: "Ratings") -> "Ratings":
        """Return each user's entries followed by their entries in `other`, with no times."""
        order = np.arange(2 * self.n_users).reshape(2, -1).T.ravel()
        both = replace(self, times=None).above(other).of_users(order)
        return replace(both, starts=both.starts[::2].copy())

    def totals(self) -> "Ratings":
        """Return the sum of the values of each pair of user and item."""
        summed = self.to_sparse().copy()
        summed.sum_duplicates()
        return Ratings.from_sparse(summed)

    def transposed(self) -> "Ratings":
        """Return the matrix with items as rows, and no times."""
        return Ratings.from_sparse(self.to_sparse().tocsc().T)

    def to_sparse(self, values: Floats | None = None) -> Any:
        """Return a SciPy CSR array of these entries, or of other `values` in their places."""
        from scipy.sparse import csr_array

        # With both index arrays of one type, SciPy copies neither.
        starts = self.starts.astype(np.int32) if len(self.items) < 2**31 else self.starts
        data = self.values if values is None else values
        return csr_array((data, self.items, starts), shape=(self.n_users, self.n_items))

    def csr(self, dtype: type = np.float32) -> CSR:
        """Return the arrays for a kernel."""
        return self.starts, self.items, np.ascontiguousarray(self.values, dtype)

    def above(self, other: "Ratings") -> Self:
        """Return these rows followed by the other's."""
        starts = np.append(self.starts, self.starts[-1] + other.starts[1:])
        items, values = np.append(self.items, other.items), np.append(self.values, other.values)
        times = (
            None
            if self.times is None or other.times is None
            else np.append(self.times, other.times)
        )
        return type(self)(starts, items, values, self.n_items, times)

    def _taking(self, entries: Ints | Bools, starts: Ints) -> Self:
        times = None if self.times is None else self.times[entries]
        return type(self)(starts, self.items[entries], self.values[entries], self.n_items, times)

    def is_sound(self) -> bool:
        edges = np.diff(self.starts, prepend=0, append=len(self.items))
        return bool(edges[0] == edges[-1] == 0 and (edges >= 0).all())
