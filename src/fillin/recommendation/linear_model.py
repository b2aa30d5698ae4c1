"""The scorer for data with no order: EASE, a truncated SVD, item neighbours and popularity."""

from dataclasses import replace
from typing import Annotated, ClassVar

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.records import Record
from fillin.core.runtime import Run
from fillin.data.ratings.matrix import Ratings
from fillin.data.ratings.products import times_dense, times_sparse
from fillin.methods.rating_model import user_blocks
from fillin.recommendation.collaborative import (
    Interactions,
    ease_weights,
    head_of,
    svd_factors,
    tail_neighbours,
    within,
)
from fillin.recommendation.histories import Histories
from fillin.recommendation.lists import Query

# The greatest weights beside 1 for EASE. Weights fitted to held-out entries rank much the same.
_NEIGHBOUR_WEIGHT, _POPULARITY_WEIGHT = 0.24, 0.2
# As histories grow, weight moves from the neighbours to the SVD: half of it at this mean length.
_LONG_HISTORY = 100
_RANK = 48
# The mean shortfalls from 1 at which a history's dislikes begin to count, and count in full.
_MOSTLY_DISLIKES = (0.35, 0.7)
# With many more likes than this, low ratings are those of a harsh judge.
_FEW_LIKES = 5


class LinearModel(
    Record,
    saved_as="Uptake",
    fields_saved_as={"ease": "ridge", "neighbours": "links", "personal_share": "trust"},
):
    """A linear map from a user's history to the chance that each item is their next.

    Attributes:
        popularity: (n_items,), each item's share of all interactions.
        base: (n_items,), the intercepts.
        into, out_of: (n_items, r) and (r, n_items), the weighted factors of the SVD.
        head, ease: the commonest items, and the (head, head) weights of EASE.
        neighbours: items by items, sparse weights for the long tail.
        personal_share: the weight of all these against popularity; below 1, so no chance is 0.
    """

    # The log odds of liking an item rise by this much for each standard deviation of the ratings.
    steepness: ClassVar[float] = 1.35

    popularity: Annotated[Floats, "(items)"]
    base: Annotated[Floats, "(items)"]
    into: Annotated[Floats, "f4 (items, rank)"]
    out_of: Annotated[Floats, "(rank, items)"]
    head: Annotated[Ints, "(head) below items"]
    ease: Annotated[Floats, "f4 (head, head)"]
    neighbours: Annotated[Ratings, "users=items"]
    personal_share: float = 0.99

    @classmethod
    def fit(cls, strengths: Ratings, run: Run) -> "LinearModel":
        """Learn from a matrix of positive strengths of interaction."""
        interactions, popularity = Interactions(strengths), _popularity(strengths)
        # EASE costs the cube of the head. Keep that in step with the cost of everyone's lists.
        cost = strengths.n_users * strengths.n_items + 130 * len(strengths.items)
        head = head_of(strengths, int(3 * cost ** (1 / 3)))
        # Long histories bring more pairs that are there by chance, and show broad tastes better.
        length = len(strengths.items) / strengths.n_users
        ease = ease_weights(interactions, head, 50 + min(length, 200) / 2, run)
        svd_weight = max(length - 1, 0) / (length + _LONG_HISTORY)
        into, out_of = svd_factors(interactions, _RANK, run.child(1))
        out_of *= svd_weight * (1 - np.linspace(0, 1, len(out_of), endpoint=False)[:, None] ** 2)
        neighbours = tail_neighbours(interactions, head, run)
        # On little data the penalty flattens EASE. Scale it up until its chances add up to 1.
        ease /= min(float(popularity[head] @ ease.clip(0).sum(axis=1)), 1) or 1
        return cls(
            popularity,
            _POPULARITY_WEIGHT * svd_weight * popularity,
            into,
            out_of,
            head,
            ease,
            replace(neighbours, values=_NEIGHBOUR_WEIGHT * (1 - svd_weight) * neighbours.values),
        )

    def updated(self, strengths: Ratings, run: Run) -> "LinearModel":
        """Count popularity afresh, and find the neighbours of each new item."""
        known, popularity = len(self.popularity), _popularity(strengths)
        added = (0, strengths.n_items - known)
        neighbours = self.neighbours.grown((strengths.n_items, strengths.n_items))
        if added[1]:
            new = tail_neighbours(Interactions(strengths), np.arange(known), run)
            # A weight is the chance of ever having the item. It is next once in a history's length.
            mean_length = len(strengths.items) / strengths.n_users
            neighbours = neighbours.beside(replace(new, values=new.values / mean_length))
        return replace(
            self,
            popularity=popularity,
            base=np.pad(self.base / self.popularity, added, "median") * popularity,
            into=np.pad(self.into, (added, (0, 0))),
            out_of=np.pad(self.out_of, ((0, 0), added)),
            neighbours=neighbours,
        )

    def scored(self, histories: Histories, query: Query, run: Run) -> tuple[Ints, Floats]:
        """Score every item for every user, in the form of `NextItemModel.scored`."""
        events = histories.events
        chances = self._chances(_signed(histories), run)
        if (counts := histories.counts) is not None:
            # What someone keeps coming back to is likely to come again.
            seen, totals = (events.users, events.items), np.bincount(events.users, abs(counts))
            chances[seen] += (1 - chances[seen]) * (counts - 1).clip(0) / totals[events.users]
        query.mask(chances)
        return np.broadcast_to(np.arange(events.n_items, dtype=np.int32), chances.shape), chances

    def effects(self, history: Histories, items: Ints, run: Run) -> tuple[Ints, Floats]:
        """Return one user's liked items, and (items, liked): their shares of each chance."""
        row = _signed(history)
        liked = row.where(row.values > 0)
        apart = replace(_normalised(liked), starts=np.arange(len(liked.items) + 1))
        parts = (
            self._product(apart.of_users(np.arange(rows.start, rows.stop)), run)[:, items]
            for rows in user_blocks(apart.n_users, apart.n_items)
        )
        effects = np.vstack([np.empty((0, len(items))), *parts]) / self._chances(row, run)[:, items]
        return liked.items, np.where(liked.items == items[:, None], 0, effects.T)

    def _chances(self, rows: Ratings, run: Run) -> Floats:
        chances = self._product(_normalised(rows), run)
        chances += self.base
        np.clip(chances, 0, self.personal_share, out=chances)
        chances += np.float32(1 - self.personal_share) * self.popularity
        chances[rows.user_counts == 0] = self.popularity
        return chances

    def _product(self, rows: Ratings, run: Run) -> Floats:
        sums = times_dense(rows, self.into, run) @ self.out_of
        sums[:, self.head] += times_dense(within(rows, self.head), self.ease, run)
        return times_sparse(rows, self.neighbours, run, onto=sums)


def _signed(histories: Histories) -> Ratings:
    """Let low ratings count against their like only in a history that is mostly dislikes.

    Among many likes, a poor rating still shows what kind of item the user goes for.
    """
    rows = histories.events
    if histories.counts is not None:
        return rows
    shortfalls = np.bincount(rows.users, 1 - rows.values, rows.n_users).astype(np.float64)
    likes = np.bincount(rows.users, rows.values >= 1, rows.n_users)
    shortfalls /= (rows.user_counts + likes**2 / _FEW_LIKES).clip(1)
    weights = np.interp(shortfalls, _MOSTLY_DISLIKES, (0, 1))[rows.users]
    return replace(rows, values=(1 - weights * (1 - rows.values)).astype(np.float32))


def _popularity(strengths: Ratings) -> Floats:
    counts = strengths.item_counts + 0.5
    return (counts / counts.sum()).astype(np.float32)


def _normalised(rows: Ratings) -> Ratings:
    totals = np.bincount(rows.users, abs(rows.values), rows.n_users).clip(1e-9)
    return replace(rows, values=rows.values / totals[rows.users])
