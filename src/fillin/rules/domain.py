"""The values that one column takes, as far as enforcing rules needs them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, Self

import numpy as np

from fillin.core.arrays import Floats
from fillin.core.records import Record
from fillin.data.frames.cells import Cells, spelling
from fillin.data.tables.columns import Column
from fillin.data.tables.support import last_decimal

# The share of a step that is put down to floating-point error.
_NOISE = 1e-6
_MOST_CANDIDATES = 200


class Domain(Record):
    """What was seen of a column.

    Attributes:
        candidates: the values to try in place of a guess that a rule refuses.
        shares: how common each of them is.
        categories: the value behind each code, if the column holds categories or ids.
        step, origin: the grid that its values lie on; a step of 0 for none.
        mean, deviation: those of its values.
    """

    name: Any
    candidates: Annotated[Floats, "(k)"]
    shares: Annotated[Floats, "(k)"]
    categories: tuple[Any, ...] = ()
    step: float = 0.0
    origin: float = 0.0
    mean: float = 0.0
    deviation: float = 1.0

    @classmethod
    def of(cls, column: Column, values: Floats, categories: tuple[Any, ...] = ()) -> Self:
        """Describe a column from its numbers. An id's `categories` are not in its `Column`."""
        known = values[~np.isnan(values)]
        known = known if len(known) else np.zeros(1)
        distinct, counts = np.unique(known, return_counts=True)
        if categories := column.categories or categories:
            return cls(column.name, distinct, counts / len(known), categories, 1.0)
        step, origin = (column.step, column.span[0]) if column.step else (last_decimal(known), 0.0)
        if len(distinct) > _MOST_CANDIDATES:
            chosen = np.linspace(0, len(distinct) - 1, _MOST_CANDIDATES).astype(np.intp)
            distinct, counts = distinct[chosen], counts[chosen]
        with np.errstate(over="ignore"):
            mean, deviation = float(known.mean()), float(known.std())
        return cls(
            column.name, distinct, counts / counts.sum(), (), step, origin, mean, deviation or 1.0
        )

    def for_cells(self, cells: Cells, values: Floats) -> Self:
        """Take the grid of further rows, if their type or their decimals ask for another."""
        if self.categories or cells.form not in ("float", "integer"):
            return self
        if cells.form == "integer":
            return self if self.step == 1 else replace(self, step=1.0)
        if not (self.step and (np.abs(self.rounded(values) - values) > 1e-7 * abs(values)).any()):
            return self
        return replace(self, step=min(self.step, last_decimal(values[~np.isnan(values)])))

    def code(self, value: Any) -> float:
        """Return the number that stands for a value; -1 for a category that is not here."""
        if not self.categories:
            return float(value)
        if value in self.categories:
            return self.categories.index(value)
        spelt = [spelling(category) for category in self.categories]
        return spelt.index(spelling(value)) if spelling(value) in spelt else -1

    def rounded(self, values: Floats, by: Callable[[Floats], Floats] = np.rint) -> Floats:
        """Move numbers onto the grid."""
        if not self.step:
            return values
        if self.step < 1:  # 3 / 10 is the float that "0.3" is read as, and 3 * 0.1 is not.
            per_unit = round(1 / self.step)
            return self.origin + by((values - self.origin) * per_unit) / per_unit
        return self.origin + by((values - self.origin) / self.step) * self.step

    def inside(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """Shrink ranges to the grid. One that holds no point of it becomes the nearest point."""
        if not self.step:
            return low, high
        first = self.rounded(low, lambda steps: np.ceil(steps - _NOISE))
        last = self.rounded(high, lambda steps: np.floor(steps + _NOISE))
        if (between := first > last).any():
            first[between] = last[between] = self.rounded((low[between] + high[between]) / 2)
        return first, last

    @property
    def span(self) -> tuple[float, float]:
        """The least and the greatest value that was seen."""
        return self.candidates[0], self.candidates[-1]

    @property
    def nudge(self) -> float:
        """What turns a limit that may be reached into one that may not."""
        return self.step / 2 or 1e-9 * max(self.deviation, abs(self.mean))
