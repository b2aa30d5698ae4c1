"""Collaborative filtering that is linear in a history: EASE, an SVD and item neighbours."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.runtime import Run, blocks
from fillin.data.ratings.matrix import Ratings
from fillin.data.ratings.products import lower_gram, times_dense
from fillin.numerics.svd import subspace_iteration
from fillin.recommendation.candidates import top_products

# The head of a catalogue is its commonest items: all of a small one, else those that make up
# this share of the entries, up to a number whose square and cube stay cheap.
_HEAD_SHARE, _LEAST_HEAD, MOST_HEAD = 0.93, 1024, 4096
# An item seen c times has the ridge penalty `strength * c ** _PENALTY_POWER`.
_PENALTY_POWER = 0.3
# Each item of the tail has this many neighbours, with weights shrunk by this many users.
_NEIGHBOURS, _SHRINKAGE = 32, 6
# A longer history says little about any one pair, and costs its square.
_LONGEST_HISTORY = 1000


@dataclass(frozen=True)
class Interactions:
    """A matrix of users by items, normalised so that long histories count for less."""

    strengths: Ratings

    @cached_property
    def weighted(self) -> Ratings:
        """The entries, scaled so that a user's pairs weigh one over the root of their count."""
        weights = np.maximum(self.strengths.user_counts, 1) ** -0.5
        weights *= len(self.strengths.items) / max(float(weights @ self.strengths.user_counts), 1)
        roots = np.sqrt(weights).astype(np.float32).repeat(self.strengths.user_counts)
        return replace(self.strengths, values=self.strengths.values * roots)

    @cached_property
    def by_item(self) -> Ratings:
        return self.weighted.transposed()

    @cached_property
    def counts(self) -> Floats:
        """(n_items,), the number of users of each item, and at least 1."""
        return np.maximum(self.strengths.item_counts, 1.0)


def head_of(ratings: Ratings, most: int) -> Ints:
    """Return at most so many of the commonest items, ascending."""
    order = np.argsort(-ratings.item_counts, kind="stable")
    covering = np.searchsorted(
        ratings.item_counts[order].cumsum(), _HEAD_SHARE * len(ratings.items)
    )
    return np.sort(order[: min(max(covering, _LEAST_HEAD), most, MOST_HEAD)])


def within(ratings: Ratings, head: Ints) -> Ratings:
    """Keep the columns of the head, numbered by their place in it."""
    if len(head) == ratings.n_items:
        return ratings
    places = np.full(ratings.n_items, -1, np.int32)
    places[head] = np.arange(len(head))
    kept = replace(ratings, times=None).where(places[ratings.items] >= 0)
    return Ratings(kept.starts, places[kept.items], kept.values, len(head))


def ease_weights(interactions: Interactions, head: Ints, strength: float, run: Run) -> Floats:
    """Regress each item of the head on the others, at a strength of penalty.

    This is EASE: Steck, "Embarrassingly shallow autoencoders for sparse data", 2019.
    """
    from scipy.linalg import lapack

    gram = lower_gram(within(interactions.weighted, head), run)
    penalty = strength * interactions.counts[head] ** _PENALTY_POWER
    # The second term keeps twin items apart in single precision, however common they are.
    np.fill_diagonal(gram, gram.diagonal() + penalty + 1e-3 * gram.diagonal())
    # LAPACK works in place on the transpose, whose upper triangle is this lower one.
    root, failed = lapack.spotrf(gram.T, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("The Gram matrix of the items is not positive definite.")
    gram = lapack.spotri(root, overwrite_c=True)[0].T
    weights = gram + gram.T
    weights /= -gram.diagonal()
    np.fill_diagonal(weights, 0)
    return weights


def svd_factors(interactions: Interactions, rank: int, run: Run) -> tuple[Floats, Floats]:
    """Return (n_items, r) and (r, n_items) factors of PureSVD, the strongest first."""
    unit = (interactions.counts[:, None] ** -0.1).astype(np.float32)
    rank = min(rank, interactions.strengths.n_users, interactions.strengths.n_items)
    axes = run.rng().standard_normal((interactions.strengths.n_items, rank), np.float32)

    def gram_times(vectors: Floats) -> Floats:
        users = times_dense(interactions.weighted, unit * vectors, run)
        return unit * times_dense(interactions.by_item, users, run)

    axes = subspace_iteration(gram_times, axes, 4)
    return unit * axes, np.ascontiguousarray((axes / unit).T)


def tail_neighbours(interactions: Interactions, head: Ints, run: Run) -> Ratings:
    """Return items by items: the weights between each item beyond the head and its neighbours.

    Neighbours are the nearest by cosine. Row i holds the share of i's users who have each one too.
    """
    from scipy.sparse import coo_array

    weighted, counts = interactions.weighted, interactions.counts
    n_items, inverse_norms = weighted.n_items, ((counts + 10) ** -0.5).astype(np.float32)
    in_head = np.isin(np.arange(n_items), head)
    tail = np.flatnonzero(~in_head).astype(np.int32)
    scaled = replace(weighted, values=weighted.values * inverse_norms[weighted.items])

    def nearest(part: slice) -> tuple[Ints, Floats]:
        users = interactions.by_item.of_users(tail[part])
        users = users.where(weighted.user_counts[users.items] <= _LONGEST_HISTORY)
        return top_products(users, scaled, _NEIGHBOURS, tail[part, None])

    parts = run.map(nearest, blocks(len(tail), 1024) or [slice(0, 0)])
    closest, scores = map(np.vstack, zip(*parts, strict=True))
    found = closest >= 0
    rare, other = tail.repeat(found.sum(axis=1)), closest[found]
    shared, back = scores[found] / inverse_norms[other], in_head[other]
    sources, targets = np.append(other, rare[back]), np.append(rare, other[back])
    # EASE scores the head already, so weights that lead there count for half.
    shares = np.append(shared, shared[back] / 2) / (counts[sources] + _SHRINKAGE)
    weights = coo_array((shares.astype(np.float32), (sources, targets)), (n_items, n_items))
    return Ratings.from_sparse(weights.tocsr())
