"""How good predicted ratings and lists of recommendations are."""

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.data.ratings.matrix import Ratings


def rating_errors(truth: Floats, predicted: Floats) -> dict[str, float]:
    """Return the root mean square error and the mean absolute one."""
    misses = np.abs(predicted - truth)
    return {"rmse": float(np.sqrt(np.mean(misses**2))), "mae": float(misses.mean())}


def threshold_scores(hidden: Ratings, recommended: Bools, threshold: float) -> dict[str, float]:
    """Score the hidden cells that were recommended, for each user, and average over users.

    An item is relevant if its rating reaches the threshold. A user's precision is 1 if nothing
    is recommended, and their recall is 1 if nothing is relevant.
    """
    relevant = hidden.values >= threshold
    offered, wanted, hits = (
        np.bincount(hidden.users[cells], minlength=hidden.n_users)
        for cells in (recommended, relevant, recommended & relevant)
    )
    precision, recall = (
        float(np.where(count > 0, hits / np.maximum(count, 1), 1).mean())
        for count in (offered, wanted)
    )
    return {
        "list_length": float(offered.mean()),
        "precision": precision,
        "recall": recall,
        "f1": f1(precision, recall),
    }


def f1(precision: float, recall: float) -> float:
    """Return the harmonic mean."""
    return 2 * precision * recall / ((precision + recall) or 1.0)


def list_scores(hidden: Ratings, lists: Ints, threshold: float) -> dict[str, float]:
    """Score (n_users, N) items, best first and padded with -1.

    NDCG is averaged over the users with a relevant hidden item. Coverage is the share of the
    catalogue that is on some list.
    """
    rows, places = np.nonzero(lists >= 0)
    relevant, items = hidden.where(hidden.values >= threshold), lists[rows, places]
    return {
        "ndcg": hit_scores(relevant, rows, items, places, lists.shape[1])["ndcg"],
        "coverage": np.count_nonzero(np.bincount(items)) / hidden.n_items,
    }


def hit_scores(
    relevant: Ratings, users: Ints, items: Ints, places: Ints, length: int
) -> dict[str, float]:
    """Score listed items, at places from 0, over the users who have a relevant one."""
    hits = relevant.has(users, items)
    discounts, counts = 1 / np.log2(np.arange(length) + 2), relevant.user_counts
    found, gains = (
        np.bincount(users[hits], weights, relevant.n_users)[counts > 0]
        for weights in (None, discounts[places[hits]])
    )
    ideals = discounts.cumsum()[counts[counts > 0].clip(max=length) - 1]
    each = {"ndcg": gains / ideals, "recall": found / counts[counts > 0], "hit_rate": found > 0}
    return {name: float(part.mean()) if len(part) else np.nan for name, part in each.items()}
