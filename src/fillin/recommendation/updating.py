"""Take in later events with no refit: for one request, or for good."""

from dataclasses import replace

import numpy as np

from fillin.core.arrays import Ints
from fillin.core.runtime import Run
from fillin.data.ratings.attributes import Attributes
from fillin.data.ratings.entries import Entries
from fillin.data.ratings.events import Events
from fillin.data.ratings.matrix import Ratings
from fillin.methods.updated_model import UpdatedModel
from fillin.recommendation.engine import Engine
from fillin.recommendation.linear_model import LinearModel
from fillin.recommendation.lists import Lists, Query
from fillin.recommendation.ranker import positive_strengths

# Rows that come with no time follow the latest event by this many seconds each.
_TICK = 1e-5


def lists_after(engine: Engine, users: Ints, added: Entries, query: Query, run: Run) -> Lists:
    """Return the best items of users who have each given a row of `added`.

    Those entries join what a user had at fit, and replace what they repeat.
    """
    ratings, repeats, changed = _merged(engine, users, added, replacing=True)
    same = np.setdiff1d(np.arange(len(users)), changed)
    parts = [engine.lists(users[same], query.of_rows(same), run)] if len(same) else []
    if len(changed):
        rows = ratings.of_users(changed)
        newcomers = replace(
            engine,
            ratings=rows,
            repeats=repeats and repeats.of_users(changed),
            model=engine.model and engine.model.fold_in(rows, run),
            user_attributes=None,
        )
        parts.append(newcomers.lists(np.arange(len(changed)), query.of_rows(changed), run))
    return Lists.joined(parts, [some for some in (same, changed) if len(some)])


def updated(
    engine: Engine,
    users: Ints,
    added: Entries,
    n_users: int,
    attributes: tuple[Attributes | None, Attributes | None],
    run: Run,
) -> Engine:
    """Return an engine that holds `added`, whose rows are of `users`, among `n_users` in all.

    Args:
        attributes: those of all items and of all users, the new ones included.
    """
    shape = n_users, added.shape[1]
    grown = replace(
        engine,
        ratings=engine.ratings.grown(shape),
        repeats=engine.repeats and engine.repeats.grown(shape),
    )
    rows, repeats, changed = _merged(grown, users, added, replacing=False)
    ratings = grown.ratings.with_rows(users, rows)
    if ratings.times is not None:  # Keep the log, so that no later update need sort it.
        repeats = (grown.repeats or Events.of(grown.ratings)).with_rows(
            users, repeats or Events.of(rows)
        )
    model, ranker = engine.model, engine.ranker
    if model and (len(changed) or shape != (engine.ratings.n_users, engine.ratings.n_items)):
        model = UpdatedModel.of(model, engine.ratings, ratings, users[changed], run)
    if ranker and isinstance(scorer := ranker.scorer, LinearModel):
        strengths = positive_strengths(ratings, ranker.implicit, ranker.typical)
        ranker = replace(ranker, scorer=scorer.updated(strengths, run))
    elif ranker and engine.next_item:
        log = ranker.strengths(repeats or Events.of(ratings))
        of_items, of_users = (side and side.tokens for side in attributes)
        ranker = replace(ranker, scorer=engine.next_item.updated(log, of_items, of_users, run))
    orders = engine.orders and replace(engine.orders, n_items=shape[1])
    if orders and (later := added.by_order()):
        orders = orders.above(later)
    return Engine(ratings, model, engine.scale, ranker, repeats, *attributes, orders)


def _merged(
    engine: Engine, users: Ints, added: Entries, replacing: bool
) -> tuple[Ratings, Events | None, Ints]:
    """Return the rows of `users` with the `added` entries, and which rows those change."""
    earlier = engine.ratings.of_users(users)
    if engine.ratings.times is None:
        added = replace(added, times=None)
    elif added.times is None:
        added = replace(
            added, times=engine.ratings.latest + _TICK * np.arange(1, len(added.users) + 1)
        )
    log = engine.repeats.of_users(users) if engine.repeats else earlier
    ratings, repeats = added.after(log, replacing).merged(implicit=engine.model is None)
    differs = ratings.user_counts != earlier.user_counts
    if len(alike := np.flatnonzero(~differs & (ratings.user_counts > 0))):
        old, new = earlier.of_users(alike), ratings.of_users(alike)
        moved = (old.items != new.items) | ~np.isclose(old.values, new.values, 1e-12, 0)
        differs[alike[new.users[moved | (old.times != new.times)]]] = True
    return ratings, repeats, np.flatnonzero(differs)
