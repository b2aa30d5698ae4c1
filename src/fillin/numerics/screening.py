"""Choose among too many predictors, much as mice's `quickpred` does."""

import numpy as np

from fillin.core.arrays import Floats, Ints


def strongest_predictors(features: Floats, targets: Floats, count: int) -> Ints:
    """Return, ascending, the `count` of (n, q) features that best explain (n, k) targets singly."""
    features = features - features.mean(axis=0)
    squares = np.einsum("nq,nq->q", features, features)
    explained = np.square(features.T @ targets).sum(axis=1) / (squares + 1e-9)
    # In single precision, so that a change of units cannot reorder equal scores.
    return np.sort(np.argsort(-explained.astype(np.float32), kind="stable")[: max(count, 0)])
