"""One column's stack: layers of learners on the joint models' predictions (Wolpert, 1992)."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from fillin.core.arrays import Bools, Floats
from fillin.core.records import Record
from fillin.core.runtime import Run
from fillin.methods.auto.calibration import fit_error_scale, residual_quantiles
from fillin.methods.auto.learners.attention import Attention
from fillin.methods.auto.learners.base import Fitting, Learner, MetaFeatures
from fillin.methods.auto.learners.discriminant import Discriminant
from fillin.methods.auto.learners.forests import Forest, StackedForest
from fillin.methods.auto.learners.groups import GroupMeans
from fillin.methods.auto.learners.kriging import Kriging
from fillin.methods.auto.learners.neighbours import TimeNeighbours
from fillin.methods.auto.learners.words import Words
from fillin.methods.auto.stacking import fit_weights, next_layer
from fillin.numerics.screening import strongest_predictors
from fillin.numerics.trees.forest import Trees

LAYERS: tuple[tuple[type[Learner], ...], ...] = (
    (Discriminant,),
    (TimeNeighbours, Kriging, Attention, Words),
    (Forest, StackedForest, GroupMeans),
)
_MOST_INPUTS = 40


class Layer(Record):
    """Learners, and (situations, m) weights for their predictions and all earlier ones."""

    learners: tuple[Learner, ...]
    weights: Annotated[Floats, "(_+1, _+1)"]


class ColumnStack(
    Record, saved_as="ColumnBlend", fields_saved_as={"limits": "reach", "scale": "spread"}
):
    """What was learnt about one column.

    Attributes:
        centre: (k,), the mean of the column's features.
        selected: (f,), which of the other features the forests see.
        limits: (2,), the least and the greatest prediction.
        scale: a forest for the size of a number's error.
        calibration: (2, c). For numbers, probabilities and the quantiles of error over scale.
            For categories, the probability that is claimed and the share that is then right.
    """

    centre: Annotated[Floats, "(k)"]
    selected: Annotated[Bools, "(_)"]
    layers: Annotated[tuple[Layer, ...], "(_+1) p=32768 q=k"]
    limits: Annotated[Floats, "(2)"]
    scale: Annotated[Trees | None, "p=32768"]
    calibration: Annotated[Floats, "(2, _+1)"]

    def predict(self, meta: MetaFeatures) -> "Prediction":
        """Predict the column in new rows."""
        meta = _first_layer(meta, self.centre, self.selected)
        for layer in self.layers:
            for learner in layer.learners:
                meta.by_name[learner.name] = learner.predict(meta)
            last, meta = meta, next_layer(meta, layer.weights)
        return Prediction(self, _clipped(meta, self.limits), last)


@dataclass(frozen=True)
class Prediction:
    """A stack's (r, k) mean, and what its last layer read."""

    stack: ColumnStack
    mean: Floats
    meta: MetaFeatures
    out_of_bag_scale: Floats | None = None

    def scale(self) -> Floats:
        """Return (r,): the expected size of a number's error."""
        if self.out_of_bag_scale is not None:
            return self.out_of_bag_scale
        assert self.stack.scale
        return self.stack.scale.predict(StackedForest.problem(self.meta)[0], Run())[:, 0]

    def probability(self) -> Floats:
        """Return (r,): the probability that the likeliest category is right."""
        return np.interp(self.mean.max(axis=1), *self.stack.calibration)


def fit_column(meta: MetaFeatures, fitting: Fitting) -> Prediction:
    """Fit a stack. Its prediction for a row that has a value is out of fold."""
    truth = meta.truth[meta.seen]
    centre = truth.mean(axis=0)
    selected = np.zeros(meta.others.shape[1], bool)
    selected[strongest_predictors(meta.others[meta.seen], truth - centre, _MOST_INPUTS)] = True
    meta, layers = _first_layer(meta, centre, selected), list[Layer]()
    for kinds in LAYERS:
        learners = []
        for kind in kinds:
            if fitted := kind.fit(meta, fitting):
                learner, meta.by_name[kind.name] = fitted
                learners.append(learner)
        if learners or not layers:
            layers.append(Layer(tuple(learners), fit_weights(meta)))
            last, meta = meta, next_layer(meta, layers[-1].weights)
    limits = np.array([0.0, 1.0]) if meta.is_categorical else _limits(meta)
    mean = _clipped(meta, limits)
    forest = scale = None
    calibration: Floats = np.zeros((2, 1))
    if fitting.with_scale:
        forest, scale = fit_error_scale(last, mean, fitting)
        calibration = residual_quantiles((meta.truth - mean)[meta.seen, 0], scale[meta.seen])
    stack = ColumnStack(centre, selected, tuple(layers), limits, forest, calibration)
    return Prediction(stack, mean, last, scale)


def _first_layer(meta: MetaFeatures, centre: Floats, selected: Bools) -> MetaFeatures:
    joint = meta.earlier.clip(0, 1) if meta.is_categorical else meta.earlier
    others = meta.others[:, selected]
    if meta.neighbours:
        nearness = 1 / np.sqrt(1 + np.sort(meta.neighbours[0].distances, axis=0).T)
        others = np.hstack([others, nearness])
    if meta.kriged is not None:
        others = np.column_stack([others, meta.kriged[3] / meta.units[1]])
    return replace(
        meta, earlier=joint - centre, others=others, centre=centre, by_name={}, donors=[]
    )


def _limits(meta: MetaFeatures) -> Floats:
    """Let predictions leave the observed range only as far as their accuracy has earned."""
    truth = meta.truth[meta.seen]
    unexplained = np.square(meta.target - meta.base)[meta.seen].mean() / truth.var()
    margin = np.ptp(truth) / (16 * unexplained + 1e-6)
    return np.array([truth.min() - margin, truth.max() + margin])


def _clipped(meta: MetaFeatures, limits: Floats) -> Floats:
    mean = meta.centre + meta.base
    return np.where(meta.determined[:, None], mean, mean.clip(*limits))
