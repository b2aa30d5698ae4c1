"""Which of a user's own items lead to a recommendation."""

from dataclasses import replace

import numpy as np

from fillin.core.arrays import Ints
from fillin.core.runtime import Run
from fillin.recommendation.engine import Engine
from fillin.recommendation.lists import Lists

# A smaller share than this is noise.
_LEAST_SHARE = 0.01


def reasons(engine: Engine, user: int, items: Ints, n: int | None, run: Run) -> Lists:
    """List for each of `items` the user's `n` items that most raise its chance, with their shares.

    An item that none of them raises has the one reason -1.
    """
    assert engine.ranker is not None
    had, effects = engine.ranker.scorer.effects(engine.histories(np.array([user])), items, run)
    effects = np.where(
        effects > _LEAST_SHARE * effects.max(axis=1, keepdims=True, initial=0), effects, 0.0
    )
    effects *= effects.sum(axis=1, keepdims=True) > _LEAST_SHARE
    effects = np.column_stack([effects, ~effects.any(axis=1)])
    lists = Lists.best_of(effects, n, floor=0.0)
    shares = lists.scores / np.bincount(lists.rows, lists.scores)[lists.rows]
    return replace(lists, items=np.append(had, -1)[lists.items], scores=shares)
