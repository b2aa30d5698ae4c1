"""What is asked of a recommender, and the ranked lists that answer it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from numbers import Real

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.core.errors import FillinError, check_count, unknown
from fillin.core.memory import usable_memory
from fillin.core.messages import Argument
from fillin.data.ratings.matrix import Ratings
from fillin.numerics.kernels import kernel
from fillin.numerics.top_k import top_columns

ORDERS = ("appeal", "rating")
# The peak memory for each listed item, as blocks are joined and become a frame.
_BYTES_AN_ENTRY = 150


@dataclass(frozen=True)
class Query:
    """What lists to make, as `Recommender.recommend` documents it.

    Attributes:
        allowed: (n_items,), the items that may be listed, or None for all.
        exclude, among: a row for each list, of the items that it may not hold or must keep to.
        caps: items by groups, and the most items of one group that a list may hold.
        at: the moment that the lists are for.
    """

    n: int | None = 10
    threshold: float | None = None
    rank_by: str = "appeal"
    include_seen: bool = False
    allowed: Bools | None = None
    exclude: Ratings | None = None
    among: Ratings | None = None
    caps: tuple[tuple[Ratings, int], ...] = ()
    at: float | None = None

    def __post_init__(self) -> None:
        if self.n is not None:
            check_count("n must be", self.n, least=0)
        if not isinstance(least := self.threshold or 0, Real) or np.isnan(least):
            raise FillinError(f"The threshold must be a rating, not {self.threshold!r}.")
        if self.rank_by not in ORDERS:
            raise unknown("order", self.rank_by, ORDERS)

    def of_rows(self, rows: Ints) -> "Query":
        """Return the query for some of the lists."""
        if not (self.exclude or self.among):
            return self
        exclude, among = (pairs and pairs.of_users(rows) for pairs in (self.exclude, self.among))
        return replace(self, exclude=exclude, among=among)

    def without_seen(self, had: Ratings) -> "Query":
        """Exclude what each user has had, unless the query includes that."""
        return self if self.include_seen else self.without(had)

    def without(self, rows: Ratings) -> "Query":
        """Exclude a further row of items from each list."""
        return replace(self, exclude=self.exclude.beside(rows) if self.exclude else rows)

    def mask(self, scores: Floats) -> None:
        """Give the items that are ruled out a score of minus infinity, in (lists, n_items)."""
        if self.among:
            kept = self.among.users, self.among.items
            values, scores[:] = scores[kept], -np.inf
            scores[kept] = values
        if self.allowed is not None:
            scores[:, ~self.allowed] = -np.inf
        if self.exclude:
            scores[self.exclude.users, self.exclude.items] = -np.inf


@dataclass(frozen=True)
class Lists:
    """Ranked lists, one after another, with an entry for each listed item.

    Attributes:
        rows: whose list the entry is in, as a position among those that were asked for.
        predicted: the predicted rating, or NaN where there is none.
    """

    rows: Ints
    items: Ints
    scores: Floats
    predicted: Floats

    @classmethod
    def best_of(cls, scores: Floats, n: int | None, floor: float = -np.inf) -> "Lists":
        """List each row's best columns above `floor`."""
        best, values = top_columns(scores, scores.shape[1] if n is None else int(n), floor)
        listed = rows, _ = np.nonzero(best >= 0)
        return cls(rows, best[listed], values[listed], np.full(len(rows), np.nan))

    @classmethod
    def joined(cls, parts: "list[Lists]", rows: Sequence[Ints]) -> "Lists":
        """Join lists, given the rows of the whole that each part's rows stand for."""
        nothing = cls.best_of(np.empty((0, 0)), 0)
        moved = [replace(part, rows=own[part.rows]) for part, own in zip(parts, rows, strict=True)]
        columns = ([getattr(part, f.name) for part in (nothing, *moved)] for f in fields(cls))
        whole = cls(*map(np.concatenate, columns))
        return whole.where(np.argsort(whole.rows, kind="stable"))

    @property
    def ranks(self) -> Ints:
        """Each entry's place in its list, from 1."""
        return np.arange(1, len(self.rows) + 1) - self.rows.searchsorted(self.rows)

    def check_room(self, share: float) -> "Lists":
        """Return these lists, a `share` of all, or refuse if all would not fit in memory."""
        count = len(self.rows) / share
        if share < 1 and count * _BYTES_AN_ENTRY > usable_memory():
            raise FillinError(
                f"These lists would hold about {count:,.0f} items, which is too many for the "
                "memory. Ask for fewer lists at once, or for shorter ones with ",
                Argument("n"),
                ".",
            )
        return self

    def where(self, kept: Bools | Ints) -> "Lists":
        """Return some of the entries."""
        return Lists(self.rows[kept], self.items[kept], self.scores[kept], self.predicted[kept])

    def capped(self, caps: Sequence[tuple[Ratings, int]]) -> "Lists":
        """Go down each list, and pass over an item if one of its groups is full."""
        from scipy.sparse import hstack

        groups = Ratings.from_sparse(
            hstack([own.of_users(self.items).to_sparse() for own, _ in caps], format="csr")
        )
        room = np.repeat(
            [min(most, len(self.rows)) for _, most in caps], [own.n_items for own, _ in caps]
        )
        kept = np.ones(len(self.rows), bool)
        _cap(np.ascontiguousarray(self.rows), groups.starts, groups.items, room, kept)
        return self.where(kept)


@kernel
def _cap(rows: Ints, starts: Ints, groups: Ints, room: Ints, kept: Bools) -> None:
    used, owners = np.zeros(len(room), np.int64), np.zeros(len(room), np.int64)
    for entry in range(len(rows)):
        for group in groups[starts[entry] : starts[entry + 1]]:
            if owners[group] != rows[entry]:
                owners[group], used[group] = rows[entry], 0
            kept[entry] &= used[group] < room[group]
        for group in groups[starts[entry] : starts[entry + 1]]:
            used[group] += kept[entry]
