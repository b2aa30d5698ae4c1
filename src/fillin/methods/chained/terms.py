"""The terms of a regression: columns, their transforms and products, and their cluster means."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from fillin.core.arrays import Floats, Ints

# Gives a column's values in the rows at hand.
Reader = Callable[[int], Floats]


class Factor(Protocol):
    """A function of some columns, with one feature or several."""

    @property
    def sources(self) -> frozenset[int]: ...

    def __call__(self, read: Reader, rows: Ints) -> Floats:
        """Return (k, r) features."""


@dataclass(frozen=True)
class Plain:
    """A number as it is, or the indicators of some `codes`."""

    column: int
    codes: tuple[int, ...] = ()

    @property
    def sources(self) -> frozenset[int]:
        return frozenset([self.column])

    def __call__(self, read: Reader, rows: Ints) -> Floats:
        values = read(self.column)[None]
        return 1.0 * (values == np.array(self.codes)[:, None]) if self.codes else values


@dataclass(frozen=True, eq=False)
class Fixed:
    """(k, n) features that no fill changes."""

    features: Floats
    sources: frozenset[int] = frozenset()

    def __call__(self, read: Reader, rows: Ints) -> Floats:
        return self.features.take(rows, axis=1)


@dataclass(frozen=True)
class BoxCox:
    """A power of a column's distance from an origin or, for a power of 0, its logarithm.

    As a feature, it takes any value below `floor` for that.
    """

    column: int
    power: float
    origin: float = 0
    floor: float = -np.inf

    @property
    def sources(self) -> frozenset[int]:
        return frozenset([self.column])

    def __call__(self, read: Reader, rows: Ints) -> Floats:
        return self.forward(np.maximum(read(self.column), self.floor))[None]

    def forward(self, values: Floats) -> Floats:
        """Transform values that lie above the origin."""
        return (values - self.origin) ** self.power if self.power else np.log(values - self.origin)

    def inverse(self, values: Floats) -> Floats:
        """Undo the transformation; NaN where it cannot have given the value."""
        if not self.power:
            return self.origin + np.exp(values)
        return self.origin + np.where(values > 0, values, np.nan) ** (1 / self.power)

    def __str__(self) -> str:
        return f"a Box-Cox scale (power {self.power:g})" if self.power else "a log scale"


@dataclass(frozen=True)
class Term:
    """The products of some factors' features or, if `averaged`, their mean in each cluster."""

    factors: tuple[Factor, ...]
    averaged: bool = False

    @cached_property
    def sources(self) -> frozenset[int]:
        return frozenset().union(*(factor.sources for factor in self.factors))

    def __call__(self, read: Reader, rows: Ints) -> Floats:
        products = self.factors[0](read, rows)
        for factor in self.factors[1:]:
            products = (products[:, None] * factor(read, rows)).reshape(-1, len(rows))
        return products


@dataclass(frozen=True)
class Passive:
    """A column that is not drawn but computed from others, which `compute` takes in order."""

    column: int
    sources: tuple[int, ...]
    compute: Callable[..., Floats]


def with_followers(columns: Iterable[int], passive: Sequence[Passive]) -> list[int]:
    """Add those of the `passive` columns, which come after their sources, that change with them."""
    changed = list(columns)
    for follower in passive:
        if any(source in changed for source in follower.sources):
            changed.append(follower.column)
    return changed
