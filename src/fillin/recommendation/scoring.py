"""Score lists of recommendations against what users went on to have."""

from dataclasses import replace
from typing import Any

import numpy as np

from fillin.core.errors import FillinError, check_count
from fillin.core.messages import Argument
from fillin.data.frames.frame import Frame
from fillin.data.ratings.feedback import Feedback, to_feedback
from fillin.data.ratings.matrix import Ratings
from fillin.data.ratings.roles import ColumnRoles
from fillin.data.ratings.selections import selected_ids
from fillin.data.ratings.vocabulary import Vocabulary, as_ids
from fillin.recommendation.metrics import hit_scores


def score_lists(
    lists: Any,
    test: Any,
    n: int | None = None,
    *,
    threshold: float | None = None,
    catalogue: Any = None,
    **columns: Any,
) -> dict[str, float]:
    """Return the NDCG, recall, hit rate and coverage of lists.

    The first three are means over the users with a relevant item. `users_without_list` of those
    score 0, and `unlistable` relevant items were theirs, or were not in the catalogue.

    Args:
        lists: a frame of users and items, best first or with a `rank`, as `recommend` gives.
        test: later events or ratings, in any form that `Recommender.fit` takes.
        n: the length to cut lists to; by default that of the longest.
        threshold: the least rating that is relevant; by default all are, but for a 0 among 1s.
        catalogue: the ids that coverage is a share of; by default those in `lists` or `test`.
        **columns: the names of `test`'s columns, as in `Recommender.fit`.

    Example:
        >>> score_lists([("ann", "Alien")], [("ann", "Alien"), ("bob", "Up")])["ndcg"]
        0.5
    """
    later = to_feedback(test, ColumnRoles.of(columns))
    return scores_of(lists, only_relevant(later, threshold), n, catalogue)


def only_relevant(test: Feedback, threshold: float | None) -> Feedback:
    """Keep the pairs that a list should hold."""
    if test.implicit and threshold is not None:
        raise FillinError("The test has no ratings to hold to ", Argument("threshold"), ".")
    least = 0.0 if test.implicit else -np.inf if threshold is None else threshold
    least = 1 if threshold is None and test.ratings.is_yes_no else least
    return replace(test, ratings=test.ratings.where(test.ratings.values >= least))


def lies_among(test: Ratings, known: Ratings) -> bool:
    """Tell whether a test was held out at random: much of it came before its users' last events."""
    if test.times is None or known.times is None:
        return False
    lasts = np.full(known.n_users, -np.inf)
    np.maximum.at(lasts, known.users, known.times)
    earlier = np.count_nonzero(test.times < lasts[test.users])
    return bool(4 * earlier > np.count_nonzero(known.user_counts[test.users]))


def scores_of(lists: Any, later: Feedback, n: int | None, catalogue: Any) -> dict[str, float]:
    """Score lists against the relevant pairs, as `score_lists` documents it."""
    if n is not None:
        check_count("n must be", n)
    whose, which = selected_ids(lists, later.id_columns, later.users, later.items, "lists")
    if whose is None and len(as_ids(which)):
        raise FillinError("The lists need a column of users, as well as one of items.")
    whose = [] if whose is None else whose
    (own_users, rows), (own_items, entries) = Vocabulary.of(whose), Vocabulary.of(which)
    if (rows < 0).any() or (entries < 0).any():
        raise FillinError("A user or an item in the lists is a gap.")
    users, of_rows = later.users.extended(own_users)
    items, of_entries = later.items.extended(own_items)
    rows, entries = of_rows[rows], of_entries[entries]
    ranked = hasattr(lists, "columns") and "rank" in Frame(lists).names
    order = np.lexsort(
        (Frame(lists).cells("rank").numbers if ranked else np.arange(len(rows)), rows)
    )
    rows, entries = rows[order], entries[order]
    places = np.arange(len(rows)) - rows.searchsorted(rows)
    longest = int(places.max(initial=0)) + 1
    length = min(int(n or longest), max(longest, len(items)))
    # An item that a list repeats is a hit only once.
    firsts = np.unique(rows * np.int64(len(items)) + entries, return_index=True)[1]
    kept = firsts[places[firsts] < length]
    relevant = later.ratings.grown((len(users), len(items)))
    scores = hit_scores(relevant, rows[kept], entries[kept], places[kept], length)
    offered = np.arange(len(items)) if catalogue is None else items.find_each(catalogue).positions
    if catalogue is not None and not len(offered):
        raise FillinError(Argument("catalogue"), " holds no item.")
    has_list = np.isin(relevant.users, rows)
    return scores | {
        "coverage": float(np.isin(offered, entries[kept]).mean()),
        "users_without_list": len(np.unique(relevant.users[~has_list])),
        "unlistable": int(np.sum(~has_list | ~np.isin(relevant.items, offered))),
    }
