"""Random intercepts: rows with one key may share their value outright, or their residual."""

from typing import Annotated, Self

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.methods.auto.learners.base import Fitting, Learner, MetaFeatures
from fillin.methods.auto.learners.forests import StackedForest


class GroupMeans(Learner):
    """For each key, (groups + 1, k + 1) shrunken means and the share of each that is left.

    The last group is empty. It is that of a gap, and of any code beyond those seen.
    """

    name = "groups"

    values: Annotated[tuple[Annotated[Floats, "(_+1, q+1)"], ...], "(keys)"]
    residuals: Annotated[tuple[Annotated[Floats, "(_+1, q+1)"], ...], "(keys)"]

    @classmethod
    def fit(cls, meta: MetaFeatures, fitting: Fitting) -> tuple[Self, Floats] | None:
        if not meta.keys:
            return None
        forest = meta.by_name[StackedForest.name][0]
        (values, own_values), (residuals, own_residuals) = (
            zip(*(_shrunken_means(key, target, meta) for key in meta.keys), strict=True)
            for target in (meta.target, meta.target - forest)
        )
        return cls(values, residuals), _predict(meta, np.array([own_values, own_residuals]))

    def predict(self, meta: MetaFeatures) -> Floats:
        found = [
            [means[key.clip(max=len(means) - 1)] for key, means in zip(meta.keys, by, strict=True)]
            for by in (self.values, self.residuals)
        ]
        return _predict(meta, np.array(found))


def _predict(meta: MetaFeatures, found: Floats) -> Floats:
    """Turn each row's (2, keys, r, k + 1) group means into (2 * keys, r, k) predictions."""
    by_value = found[0, ..., :-1] + (1 - found[0, ..., -1:]) * meta.base
    by_residual = found[1, ..., :-1] + meta.by_name[StackedForest.name]
    return np.concatenate(np.stack([by_value, by_residual], axis=1))


def _shrunken_means(key: Ints, target: Floats, meta: MetaFeatures) -> tuple[Floats, Floats]:
    """Return the groups' means, and for each row that of its group without the row's block."""
    rows = meta.seen[key[meta.seen] >= 0]
    own = np.zeros((len(key), target.shape[1] + 1))
    own[rows, :-1], own[rows, -1] = target[rows], 1
    sums = np.zeros((key.max() + 2, own.shape[1]))
    np.add.at(sums, key[rows], own[rows])
    counts, squares = sums[:, -1:], np.square(own[:, :-1]).sum()
    pairs = max((counts * (counts - 1)).sum(), 1)
    within = squares - (np.square(sums[:, :-1]) / counts.clip(1)).sum()
    within /= max(len(rows) - np.count_nonzero(counts), 1)
    between = (np.square(sums[:, :-1]).sum() - squares) / pairs
    prior = max(within, 1e-12) / max(between, 1e-12)
    part = np.unique(meta.blocks * len(sums) + key, return_inverse=True)[1]
    hidden = np.zeros_like(own)
    np.add.at(hidden, part, own)
    others = sums[key] - hidden[part]
    return (sums / (counts + prior)).astype(np.float32), others / (others[:, -1:] + prior)
