"""Features of where an item stands in its own life, and in its users' histories.

`ages` are, for each event, the share of all events that came later.
"""

from dataclasses import replace

import numpy as np

from fillin.core.arrays import Floats
from fillin.core.runtime import Run
from fillin.data.ratings.events import Events
from fillin.data.ratings.matrix import Ratings
from fillin.data.ratings.products import times_dense
from fillin.recommendation.transitions import unit_rows
from fillin.recommendation.trends import damped

# With each later event of its user, an event counts this much less as one of their last.
_STAGES = (0.4, 0.85)
# The half-life of a recent event, as a share of all events.
_LATELY = 0.04
_ERA_ROUNDS = 15


def recent_factors(events: Events, ages: Floats, into: Floats, run: Run) -> Floats:
    """Return (n_items, r) item factors: a regression of recent events on the users' factors."""
    factors = unit_rows(times_dense(replace(events, values=events.values.clip(0)), into, run))
    is_recent = ages < 8 * _LATELY
    recent = events.where(is_recent)
    weights = damped(recent.users, recent.values.clip(0) * np.exp2(-ages[is_recent] / _LATELY))
    gram = factors.T * np.bincount(recent.users, weights, events.n_users) @ factors
    gram += (0.01 * gram.diagonal().mean() + 1e-9) * np.eye(len(gram))
    sums = times_dense(replace(recent, values=weights).transposed(), factors, run)
    return sums @ np.linalg.inv(gram).astype(np.float32)


def item_traits(events: Events, pairs: Ratings, ages: Floats | None) -> Floats:
    """Return how late in histories items come, and the share of active users who lack each."""
    traits = []
    for decay in _STAGES:
        late = np.exp2(events.ages.clip(max=200) * np.float32(np.log2(decay)))
        usual = late.sum() / max(len(late), 1) + 1e-9
        sums = np.bincount(events.items, late, events.n_items)
        traits.append((sums + 3 * usual) / (events.item_counts + 3))
    if ages is not None:
        active = np.bincount(events.users, np.exp2(-ages / _LATELY), events.n_users) ** 0.5
        traits.append(
            1.02 - np.bincount(pairs.items, active[pairs.users], events.n_items) / active.sum()
        )
    return np.array(traits, np.float32)


def item_eras(events: Events) -> Floats:
    """Return (n_items,) standard scores: a shared clock, inferred from each user's own order.

    An event's time is its user's plus its place in their history. Users' and items' times are
    found in turn, each as the mean of the other's.
    """
    places = 0.5 - (events.ages + 0.5) / events.user_counts[events.users]
    leads = np.bincount(events.items, places, events.n_items)
    pairs, eras = events.to_sparse(np.ones(len(places))), np.zeros(events.n_items)
    for _ in range(_ERA_ROUNDS):
        users = pairs @ eras / (events.user_counts + 0.3)
        eras = (users @ pairs + leads) / (events.item_counts + 1)
    return ((eras - eras.mean()) / (eras.std() + 1e-3)).astype(np.float32)
