"""What goes with a set of items, learnt from what was bought together."""

from dataclasses import replace

import numpy as np

from fillin.core.runtime import Run
from fillin.data.ratings.events import Events
from fillin.data.ratings.matrix import Ratings
from fillin.recommendation.collaborative import (
    MOST_HEAD,
    Interactions,
    ease_weights,
    tail_neighbours,
)
from fillin.recommendation.linear_model import LinearModel
from fillin.recommendation.trends import Trends

# Baskets hold fewer chance pairs than histories do, so EASE needs less of a penalty.
_PENALTY = 14.0
# A whole history counts as a faint basket, which serves where little was bought together.
_HISTORY_STRENGTH = 0.3
# Chances rise with this power of an item's recent share of events over its usual one.
_TREND_POWER = 0.25


def fit_baskets(log: Events, orders: Ratings | None, run: Run) -> LinearModel:
    """Learn from `orders`, or else from the events that share a user and a moment."""
    log = log.where(log.values > 0)
    histories = log.totals()
    if orders is None and log.times is not None:
        begins = (np.diff(log.users, prepend=-1) != 0) | (np.diff(log.times, prepend=0) != 0)
        orders = replace(log, starts=np.append(np.flatnonzero(begins), len(begins)))
    rows = replace(histories, values=np.full(len(histories.items), _HISTORY_STRENGTH))
    if orders is not None:
        orders = orders.of_users(np.flatnonzero(orders.user_counts > 1))
        rows = rows.above(replace(orders, values=np.ones(len(orders.items))))
    interactions = Interactions(rows.totals())
    head = np.sort(np.argsort(-rows.item_counts, kind="stable")[:MOST_HEAD])
    trends = Trends.fit(log, log.has_clock)
    rise = (trends.current / trends.shares[0]) ** _TREND_POWER
    ease = ease_weights(interactions, head, _PENALTY, run) * rise[head]
    neighbours = tail_neighbours(interactions, head, run)
    no_factors = np.zeros((log.n_items, 1), np.float32)
    return LinearModel(trends.current, 0 * rise, no_factors, no_factors.T, head, ease, neighbours)
