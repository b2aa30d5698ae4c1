"""Extremely randomised trees (Geurts et al., 2006). Out of bag serves as out of fold."""

from dataclasses import replace
from typing import Self

import numpy as np

from fillin.core.arrays import Bools, Floats
from fillin.methods.auto.learners.base import Fitting, Learner, MetaFeatures
from fillin.numerics.simd import padded
from fillin.numerics.trees.forest import Grown, TreeGrower, Trees, TreeSettings

FEWEST_TREES = 12
_SHOWN_CATEGORIES = 12  # How many categories' probabilities the trees see.


class Forest(Learner):
    """A forest on the other columns. `trees` is None where the model is not kept."""

    name = "forest"

    trees: Trees | None

    @staticmethod
    def problem(meta: MetaFeatures) -> tuple[Floats, Floats | float, int]:
        """Return the trees' inputs, the offset of a number's prediction, and the least leaf."""
        return _padded(meta.others), 0.0, 1

    @classmethod
    def fit(cls, meta: MetaFeatures, fitting: Fitting) -> tuple[Self, Floats]:
        inputs, offset, leaf = cls.problem(meta)
        if meta.is_categorical:
            # Categories too rare for a feature of their own share one more slot.
            width = len(meta.centre)
            codes = np.where(meta.truth.any(axis=1), meta.truth.argmax(axis=1), width)
            grown = grow(meta, fitting, inputs, codes, width + 1, leaf)
        else:
            grown = grow(meta, fitting, inputs, (meta.target - offset)[:, 0], 0, leaf)
        return cls(grown.trees), _read(grown, meta, offset)

    def predict(self, meta: MetaFeatures) -> Floats:
        assert self.trees
        inputs, offset, _ = self.problem(meta)
        found = self.trees.with_donors(inputs[meta.gaps])
        places = meta.gaps.searchsorted(np.arange(len(inputs))).clip(max=len(meta.gaps) - 1)
        return _read(Grown(found.means[places], None, found.donors[:, places]), meta, offset)


class StackedForest(Forest):
    """A forest that also sees the earlier predictions, and for a number learns their residual."""

    name = "stacked forest"

    @classmethod
    def fit(cls, meta: MetaFeatures, fitting: Fitting) -> tuple[Self, Floats]:
        # Its larger leaves make each tree steadier.
        trees = min(fitting.trees, max(FEWEST_TREES, fitting.trees * 3 // 5))
        return super().fit(meta, replace(fitting, trees=trees))

    @staticmethod
    def problem(meta: MetaFeatures) -> tuple[Floats, Floats | float, int]:
        if meta.is_categorical:
            commonest = np.argsort(-meta.centre, kind="stable")[:_SHOWN_CATEGORIES]
            return _padded(meta.others, meta.base[:, commonest]), 0.0, 5
        # Where the learners disagree, the trees can learn which to believe. Learners that know
        # nothing stay out: their folds differ only by the rows left out, which trees can read.
        disagreements = (meta.earlier[:, :, 0].T - meta.base) * (meta.base != 0)
        inputs = _padded(meta.others, meta.determined[:, None], meta.base, disagreements)
        return inputs, meta.base, 5


def grow(
    meta: MetaFeatures, fitting: Fitting, inputs: Floats, target: Floats, classes: int, leaf: int
) -> Grown:
    """Grow a forest on the seen rows; return its predictions, out of bag for those."""
    settings = TreeSettings(fitting.trees, least_leaf=max(leaf, fitting.least_leaf), sample=0.7)
    grower = TreeGrower(inputs, target, classes, meta.seen, meta.gaps, leaders=meta.blocks)
    return grower.grow(settings, fitting.run.child(leaf), keep=fitting.keep, out_of_bag=True)


def _read(grown: Grown, meta: MetaFeatures, offset: Floats | float) -> Floats:
    """Note a forest's donors, and return its (1, r, k) prediction."""
    meta.donors.append(grown.donors)
    means = grown.means[:, :-1] - meta.centre if meta.is_categorical else grown.means
    return offset + np.nan_to_num(means[None])


def _padded(*parts: Floats | Bools) -> Floats:
    width = sum(part.shape[1] for part in parts)
    inputs = np.zeros((len(parts[0]), padded(max(width, 1))), np.float32)
    inputs[:, :width] = np.hstack(parts)
    return inputs
