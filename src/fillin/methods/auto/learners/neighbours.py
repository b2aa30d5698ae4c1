"""Carry over the values of a row's neighbours in time, and their residuals."""

from typing import Self

import numpy as np

from fillin.core.arrays import Floats
from fillin.methods.auto.learners.base import Fitting, Learner, MetaFeatures

# How many steps it takes for a series to forget a value.
_MEMORIES = (3.0, 30.0, 1000.0)


class TimeNeighbours(Learner):
    """Linear and cubic interpolation, and first-order autoregressions. It has no parameters."""

    name = "neighbours"

    @classmethod
    def fit(cls, meta: MetaFeatures, fitting: Fitting) -> tuple[Self, Floats] | None:
        return (cls(), cls().predict(meta)) if meta.neighbours else None

    def predict(self, meta: MetaFeatures) -> Floats:
        assert meta.neighbours
        (near, far), base = meta.neighbours[:2], meta.base
        values = np.nan_to_num(meta.target[near.rows])
        residuals = values - base[near.rows]
        line = np.einsum("sn,snk->nk", near.line(), values)
        line = np.where(np.isfinite(near.distances.min(axis=0))[:, None], line, base)
        wider = np.einsum("sn,snk->nk", far.line(), np.nan_to_num(meta.target[far.rows]))
        # On an even grid, this is the cubic through all four neighbours.
        bend = np.isfinite(far.distances.max(axis=0))[:, None] * (line - wider) / 3
        predictions = [line, line + bend]
        for memory in _MEMORIES:
            # The best linear weights for a first-order autoregression, given both ends.
            kept = np.exp(-(near.distances + 1e-3) / memory)
            weights = kept * (1 - kept[::-1] ** 2) / (1 - kept.prod(axis=0) ** 2)
            rest = 1 - weights.sum(axis=0)[:, None]
            predictions.append(np.einsum("sn,snk->nk", weights, values) + rest * base)
            predictions.append(np.einsum("sn,snk->nk", weights, residuals) + base)
        return np.array(predictions)
