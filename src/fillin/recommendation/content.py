"""Content-based signals: similar items by their attributes, and popularity by user segment."""

from dataclasses import replace
from typing import Annotated

import numpy as np

from fillin.core.arrays import CSR, Bools, Floats, Ints
from fillin.core.records import Record
from fillin.core.runtime import Run
from fillin.data.ratings.attributes import Tokens
from fillin.data.ratings.matrix import Ratings
from fillin.data.ratings.products import times_dense
from fillin.numerics.kernels import kernel
from fillin.recommendation.transitions import unit_rows

# Each attribute has signals of its own, so that a useless one can be ignored; up to this many.
_MOST_GROUPS = 8
_ITEMS_A_TOKEN, _ITEMS_A_SEGMENT = 200, 2000
# A token's mean is pulled towards everyone's by this many items; a segment's, this many events.
_TOKEN_PRIOR, _SEGMENT_PRIOR = 2.0, 100.0


class Content(Record):
    """The items' tokens (categories, tags, words), and what they predict for a cold item.

    Attributes:
        tokens, groups: items by tokens, and each token's group.
        embedding, popularity: (n_items, r) and (n_items,), predicted from the tokens alone.
        known, new: tokens by their best items, among warm items and among cold ones.
    """

    groups: Annotated[Ints, f"(tokens) below {_MOST_GROUPS}"]
    tokens: Annotated[Ratings, "users=items items=tokens"]
    embedding: Annotated[Floats, "f4 (items, _)"]
    popularity: Annotated[Floats, "(items)"]
    known: Annotated[Ratings, "users=tokens"]
    new: Annotated[Ratings, "users=tokens"]
    n_groups: int

    def is_sound(self) -> bool:
        return bool(self.groups.max(initial=0) < self.n_groups)

    @classmethod
    def fit(cls, tokens: Tokens, embedding: Floats, counts: Ints, run: Run) -> "Content":
        """Learn from the embedding and the number of events of each item that has some."""
        weights, known = tokens.weights, counts > 0
        described = np.column_stack([embedding, np.log1p(counts)]).astype(np.float32)
        described = (described - described.sum(axis=0) / max(known.sum(), 1)) * known[:, None]
        guessed = _from_other_items(weights, described.astype(np.float32), known, run)
        popularity, by_token = guessed[:, -1].copy(), weights.transposed()
        worth = np.where(known, (counts + 1) ** 0.25, np.exp(popularity / 4)).astype(np.float32)
        by_token = replace(by_token, values=by_token.values * worth[by_token.items])
        known_items, new_items = (
            _best(by_token.where(side[by_token.items]), _ITEMS_A_TOKEN) for side in (known, ~known)
        )
        groups, n_groups = tokens.columns % _MOST_GROUPS, min(tokens.n_columns, _MOST_GROUPS)
        vectors = unit_rows(guessed[:, :-1])
        return cls(groups, weights, vectors, popularity, known_items, new_items, n_groups)

    def overlaps(self, left: Ratings, weights: Floats, items: Ints) -> Floats:
        """Return (groups, a, users, k): `left @ tokens @ tokens.T`, for (count, a) weights."""
        sums = np.zeros((self.n_groups, weights.shape[1], *items.shape), np.float32)
        rows = left.starts, left.items, weights
        _add_overlaps(rows, self.tokens.csr(), self.groups, items, sums)
        return sums


def fit_segments(tokens: Ratings, pairs: Ratings) -> Ratings:
    """Return user tokens by items: how far an item's share among those users exceeds everyone's."""
    members = replace(tokens, values=np.ones(len(tokens.items))).transposed()
    counts = Ratings.from_sparse(members.to_sparse() @ pairs.to_sparse(np.ones(len(pairs.items))))
    totals = np.bincount(counts.users, counts.values, counts.n_users)[counts.users]
    expected = totals * pairs.item_counts[counts.items] / max(len(pairs.items), 1)
    excess = (counts.values - expected - np.sqrt(expected)) / (totals + _SEGMENT_PRIOR)
    segments = replace(counts, values=excess.astype(np.float32))
    return _best(segments.where(excess > 0), _ITEMS_A_SEGMENT)


def _from_other_items(weights: Ratings, described: Floats, known: Bools, run: Run) -> Floats:
    """Sum, over an item's tokens, the mean description of the other items that have them."""
    members = replace(weights, values=known[weights.users].astype(np.float32)).transposed()
    sizes = np.bincount(weights.items, known[weights.users], weights.n_items)
    shares = weights.values / (sizes[weights.items] - known[weights.users] + _TOKEN_PRIOR)
    sums = times_dense(replace(weights, values=shares), times_dense(members, described, run), run)
    sums -= np.bincount(weights.users, shares, weights.n_users)[:, None] * described
    return sums


def _best(matrix: Ratings, count: int) -> Ratings:
    """Keep each row's greatest entries."""
    places = np.empty(len(matrix.items), np.int64)
    places[np.lexsort((-matrix.values, matrix.users))] = np.arange(len(places))
    return matrix.where(places < matrix.starts[matrix.users] + count)


@kernel
def _add_overlaps(left: CSR, right: CSR, groups: Ints, items: Ints, sums: Floats) -> None:
    (starts, links, weights), (token_starts, tokens, values) = left, right
    profile = np.zeros((len(groups), weights.shape[1]), np.float32)
    for row in range(len(items)):
        for entry in range(starts[row], starts[row + 1]):
            for at in range(token_starts[links[entry]], token_starts[links[entry] + 1]):
                for a in range(weights.shape[1]):
                    profile[tokens[at], a] += weights[entry, a] * values[at]
        for place in range(items.shape[1]):
            item = max(items[row, place], 0)
            for at in range(token_starts[item], token_starts[item + 1]):
                for a in range(weights.shape[1]):
                    sums[groups[tokens[at]], a, row, place] += profile[tokens[at], a] * values[at]
        for entry in range(starts[row], starts[row + 1]):
            for at in range(token_starts[links[entry]], token_starts[links[entry] + 1]):
                for a in range(weights.shape[1]):
                    profile[tokens[at], a] = 0
