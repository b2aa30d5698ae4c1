"""Choose predictors where a table has too many, much as mice's `quickpred` does."""

import numpy as np

from fillin.arrays import Bools, Floats, Ints
from fillin.data.indicators import Indicators
from fillin.data.table import Table


def affordable(width: int) -> int:
    """Return how many of `width` predictors a fit may use: up to 300 all, and then ever fewer."""
    return max(40, 90_000 // width)


def evidence(table: Table, indicators: Indicators) -> Floats:
    """Return (p, q): how surely each feature goes with each column, where both are seen."""
    features = indicators.expand(table.values)
    seen = ~np.isnan(features)
    counts = np.maximum(seen.sum(axis=0), 1)
    features = np.where(seen, features - np.nansum(features, axis=0) / counts, 0.0)
    features /= np.sqrt((features**2).sum(axis=0) / counts + 1e-300)
    present = seen.astype(np.float32)
    scores = (features.T @ features) ** 2 / np.maximum(present.T @ present, 1)
    # Rounded, so that a change of units cannot reorder equal scores.
    return np.maximum.reduceat(scores, indicators.starts[:-1]).astype(np.float32)


def strongest(candidates: Bools, scores: Floats, room: Ints | int) -> Bools:
    """Keep in each row of `candidates` the `room` of highest score."""
    order = np.argsort(np.where(candidates, -scores, np.inf), axis=1, kind="stable")
    kept = np.empty_like(candidates)
    np.put_along_axis(kept, order, np.arange(order.shape[1]) < np.reshape(room, (-1, 1)), axis=1)
    return candidates & kept
