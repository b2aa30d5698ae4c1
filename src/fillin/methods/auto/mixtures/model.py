"""A fitted mixture, and its predictions. Categorical columns are independent within a component."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.core.records import Record
from fillin.methods.auto.held_out import HeldOut
from fillin.methods.auto.mixtures.lanes import Batch, Components, Statistics, grouped
from fillin.methods.auto.mixtures.steps import run_steps
from fillin.numerics.simd import WIDTH

NO_PREDICTIONS = HeldOut.zeros(np.zeros((0, 0), bool), np.zeros(1, np.intp), np.float32, True)
_NO_STATISTICS = Statistics.zeros(0, np.zeros((0, 0)), np.zeros(0), np.zeros((0, 2), np.intp), 0.0)


class Mixture(Record, fields_saved_as={"categories": "labels"}):
    """k components over a numbers and b indicators, as float32 with components last.

    Attributes:
        numbers, categories: the places of the numbers (a,) and indicators (b,) among the features.
        offsets: (k,), the log of each weight, plus half the log determinant of its precision.
        means: (a, k). precisions: (a, a, k). shares: (b, k), the chance of each indicator.
    """

    numbers: Annotated[Ints, "(a) below q"]
    categories: Annotated[Ints, "(b) below q"]
    offsets: Annotated[Floats, "f4 (k)"]
    means: Annotated[Floats, "f4 (a, k)"]
    precisions: Annotated[Floats, "f4 (a, a, k)"]
    shares: Annotated[Floats, "f4 (b, k)"]

    def is_sound(self) -> bool:
        return len(self.offsets) > 0 and len(self.offsets) % WIDTH == 0


def complete(mixtures: Sequence[Mixture], features: Floats) -> Floats:
    """Return (n, q) features with each NaN replaced by its conditional mean, on average."""
    gaps = np.isnan(features)
    found = NO_PREDICTIONS._replace(own=np.zeros(gaps.shape, np.float32))
    if (rows := np.logical_or.reduce(gaps, axis=1)).any():
        hold_out([(mixture, rows) for mixture in mixtures], features, found)
    return np.where(gaps, found.own / len(mixtures), features)


def hold_out(folds: Sequence[tuple[Mixture, Bools]], features: Floats, found: HeldOut) -> None:
    """Add each mixture's predictions for its rows of (n, q) features to `found`.

    The mixtures are alike in their features and size.
    """
    features, first = features.astype(np.float32, "C"), folds[0][0]
    order = count_gaps(features, first.numbers).argsort(kind="stable")
    size, count = len(first.offsets), len(folds)
    # Side by side they take one call, which for a few rows costs more than the work itself.
    model = Components.zeros(first.numbers, first.categories, features.shape[1], size * count)
    parts = ((each.offsets, each.means, each.precisions, each.shares) for each, _ in folds)
    *numbers, shares = (grouped(np.concatenate(part, axis=-1)) for part in zip(*parts, strict=True))
    for room, part in zip(model.unpadded(), numbers, strict=True):
        room[:] = part
    model.shares[:, model.categories], model.log_shares[:, model.categories] = (
        shares,
        np.log(shares),
    )
    owners, places = np.array([chosen[order] for _, chosen in folds]).nonzero()
    steps = owners.searchsorted(np.arange(count)[:, None] + [0, 1])
    run_steps(
        features, order[places], steps, model, Batch.zeros(model, size), _NO_STATISTICS, found
    )


def count_gaps(features: Floats, numbers: Ints) -> Ints:
    """Return how many of its numbers each row lacks."""
    return np.isnan(features.take(numbers, axis=1)).sum(axis=1, dtype=np.int16)
