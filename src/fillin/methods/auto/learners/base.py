"""What a learner reads, and the two things that it does."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.core.records import Record
from fillin.core.runtime import Run
from fillin.data.text import Text
from fillin.methods.interpolate import AdjacentRows


@dataclass(frozen=True)
class MetaFeatures:
    """What is known about one column's cells in r rows, each with its own cell hidden.

    The column is k features wide: one for a number, or one for each category. Predictions are
    measured from `centre`, the mean of those features.

    Attributes:
        earlier: (m, r, k), the predictions of the joint models and of the earlier layers.
        others: (r, f), the other columns, completed.
        keys: for each categorical column that groups rows, (r,) codes with -1 for a gap.
        truth: (r, k), NaN for a gap. Only fitting and neighbours in time read it.
        determined: (r,), whether an exact relation fixes the cell.
        cells: (r, p), the rows as they came, with NaN for all that is hidden.
        units: the origin and the unit of a number's feature.
        neighbours: the nearest rows in time and those beyond, with distances in usual steps.
        kriged: (6, r), the answers of `krige`, in the column's own units.
        texts: the rows' names and free text.
        blocks: (r,), in fitting: the first row of those that are held out with each row.
        base: (r, k), the earlier predictions, stacked.
        by_name: the predictions that this layer's learners have made so far.
        donors: (trees, r) from each forest so far.
    """

    earlier: Floats
    others: Floats
    keys: Sequence[Ints]
    truth: Floats
    determined: Bools
    is_categorical: bool
    cells: Floats
    units: tuple[float, float] = (0.0, 1.0)
    neighbours: tuple[AdjacentRows, ...] | None = None
    kriged: Floats | None = None
    texts: Sequence[Text] = ()
    blocks: Ints = field(default_factory=lambda: np.zeros(0, np.intp))
    centre: Floats = field(default_factory=lambda: np.zeros(1))
    base: Floats = field(default_factory=lambda: np.zeros(1))
    by_name: dict[str, Floats] = field(default_factory=dict)
    donors: list[Ints] = field(default_factory=list)

    def donors_by_row(self) -> Ints:
        """Return (r, d): the donors from all trees."""
        return np.vstack(self.donors).T.copy()

    @cached_property
    def seen(self) -> Ints:
        """The rows that have a value."""
        return np.flatnonzero(~np.isnan(self.truth[:, 0]))

    @cached_property
    def gaps(self) -> Ints:
        """The other rows. Beyond fitting, only they need a last prediction."""
        return np.flatnonzero(np.isnan(self.truth[:, 0]))

    @cached_property
    def target(self) -> Floats:
        """(r, k), the truth measured from the centre."""
        return self.truth - self.centre


@dataclass(frozen=True)
class Fitting:
    """The size of a column's forests, whether they are kept, and whether errors need a scale."""

    trees: int
    least_leaf: int
    keep: bool
    with_scale: bool
    run: Run


class Learner(Record):
    """A named member of a column's stack. It makes one or more predictions of each cell."""

    name: ClassVar[str]

    @classmethod
    def fit(cls, meta: MetaFeatures, fitting: Fitting) -> tuple[Self, Floats] | None:
        """Return the learner and its (m, r, k) out-of-fold predictions, or None if it is no use."""
        raise NotImplementedError

    def predict(self, meta: MetaFeatures) -> Floats:
        """Return (m, r, k) predictions for new rows."""
        raise NotImplementedError
