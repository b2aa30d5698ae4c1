"""Which of a user's own items lead to a recommendation."""

from typing import Any

import numpy as np

from fillin.core.errors import FillinError
from fillin.core.runtime import Run
from fillin.data.frames.frame import new_frame
from fillin.recommendation.fitted import FittedRecommender
from fillin.recommendation.lists import Lists, Query

# A smaller share than this is noise.
_LEAST_SHARE = 0.01


def explained(model: FittedRecommender, user: Any, items: Any, n: int | None, run: Run) -> Any:
    """Return the frame of `Recommender.explain`. The model of a basket has one user, and no id."""
    engine, who = model.engine, model.users.find_each(user)
    if len(who.positions) != 1:
        raise FillinError("Reasons are given for one user at a time.")
    who.warn_of_unknown("users", "They have had nothing that could be a reason.")
    if items is None:
        listed = engine.lists(who.positions, Query(), run).items
    else:
        found = model.items.find_each(items)
        found.warn_of_unknown("items", "They are left out.")
        listed = found.positions[found.positions >= 0]
    assert engine.ranker is not None
    had, effects = engine.ranker.scorer.effects(engine.histories(who.positions), listed, run)
    effects = np.where(
        effects > _LEAST_SHARE * effects.max(axis=1, keepdims=True, initial=0), effects, 0.0
    )
    effects *= effects.sum(axis=1, keepdims=True) > _LEAST_SHARE
    # An item that nothing raises has one reason, a gap.
    effects = np.column_stack([effects, ~effects.any(axis=1)])
    lists = Lists.best_of(effects, n, floor=0.0)
    columns = {
        "item": model.items.column(listed[lists.rows], model.library),
        "because": model.items.column_with_gaps(np.append(had, -1)[lists.items], model.library),
        "share": lists.scores / np.bincount(lists.rows, lists.scores)[lists.rows],
    }
    return new_frame(columns, model.library)
