"""The store of constraint propagation: each cell's guess, and the range that rules allow it."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.rules.domain import Domain

_ARRAYS = ("values", "known", "open", "absent", "low", "high")


@dataclass
class Variable:
    """One column of a store, in the numbers of a `Table`. Each array is (n,).

    Attributes:
        values: the known values and the guesses; NaN where there is neither.
        known: the cells that came with a value.
        open: the cells that may still move.
        absent: the gaps that are no unknown values, and stay.
        low, high: each cell's range: its value unless it is open, and NaN if it has none.
        changed: whether a range has changed since the rules last looked.
        error: how far off a guess usually is, in the column's standard deviations.
    """

    domain: Domain
    values: Floats
    known: Bools
    open: Bools
    absent: Bools
    low: Floats
    high: Floats
    changed: bool = False
    error: float = 1.0

    @classmethod
    def of(cls, domain: Domain, values: Floats, wanted: Bools, limits: Any) -> Self:
        """Start from a column's known values, with its wanted cells anywhere within limits."""
        low, high = (np.where(wanted, limit, values) for limit in limits)
        return cls(domain, values, ~np.isnan(values), wanted, np.zeros_like(wanted), low, high)

    @property
    def fixed(self) -> Floats:
        """The value of each cell that can have only one; NaN for the others."""
        return np.where(self.low == self.high, self.low, np.nan)

    @property
    def standard_error(self) -> float:
        """A guess's likely error."""
        return self.error * self.domain.deviation

    def restrict(self, low: Any, high: Any) -> None:
        """Narrow the open cells' ranges. NaN sets no limit; an earlier limit wins a conflict."""
        rows = np.flatnonzero(self.open)
        if not len(rows):
            return
        low, high = (
            limit[rows] if np.ndim(limit) else np.full(len(rows), limit) for limit in (low, high)
        )
        low, high = self.domain.inside(low, high)
        was = self.low[rows], self.high[rows]
        low = np.minimum(np.fmax(low, was[0]), was[1])
        high = np.maximum(np.fmin(high, was[1]), low)
        self.changed |= bool(((low != was[0]) | (high != was[1])).any())
        self.low[rows], self.high[rows] = low, high

    def reflect(self, low: Floats, high: Floats) -> None:
        """Mirror the guesses that lie beyond limits, but not out of the range that was seen."""
        edges = np.fmin(np.fmax(self.values, low), high)
        least, most = self.domain.span
        mirrored = (2 * edges - self.values).clip(edges.clip(max=least), edges.clip(min=most))
        np.copyto(self.values, mirrored, where=self.open & ~np.isnan(mirrored))

    def leave(self, rows: Bools) -> None:
        """Make the gaps in some rows stay."""
        rows = rows & ~self.known & ~self.absent
        self.changed |= bool(rows.any())
        self.absent |= rows
        self.open &= ~rows
        self.values[rows] = self.low[rows] = self.high[rows] = np.nan

    def among(self, rows: Ints) -> Self:
        """Return a copy of some rows."""
        return replace(self, **{name: getattr(self, name)[rows] for name in _ARRAYS})


@dataclass
class Store:
    """The columns that some rules speak of.

    Attributes:
        rng: where the fills are random draws, the source of any further ones.
        time, group: (n,), those of the table, which an index or several columns may give.
    """

    variables: dict[Hashable, Variable] = field(default_factory=dict)
    rng: np.random.Generator | None = None
    time: Floats | None = None
    group: Ints | None = None

    def __getitem__(self, name: Hashable) -> Variable:
        return self.variables[name]

    def values(self, names: Iterable[Hashable]) -> dict[Hashable, Floats]:
        """Return some columns' known values and guesses."""
        return {name: self[name].values for name in names}

    def clip_draws(self, names: Iterable[Hashable], rows: Bools) -> None:
        """Bring some rows' draws into the range that was seen, lest one drag the others along."""
        for cell in (self[name] for name in names if self.rng is not None):
            np.copyto(cell.values, cell.values.clip(*cell.domain.span), where=rows & cell.open)

    def meet(self, upper: Hashable, lower: Hashable) -> None:
        """Bring together two best guesses that are in the wrong order. The surer one moves less."""
        above, below = self[upper], self[lower]
        rows = above.open & below.open & (above.values < below.values)
        if self.rng is None and rows.any():
            share = 1 / (1 + np.square(below.standard_error / above.standard_error))
            point = above.values[rows] + share * (below.values[rows] - above.values[rows])
            for cell in above, below:
                cell.values[rows] = point.clip(cell.low[rows], cell.high[rows])

    def among(self, rows: Ints) -> Self:
        """Return a copy of some rows, for rules that look at one row at a time."""
        variables = {name: variable.among(rows) for name, variable in self.variables.items()}
        return replace(self, variables=variables, time=None, group=None)
