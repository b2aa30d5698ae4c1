"""A column takes only some values: whole numbers, a scale or codes, or none beyond a pile."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.data.tables.support import Support, find_support
from fillin.rules.base import Rule
from fillin.rules.evidence import ColumnStatistics
from fillin.rules.keys import commonest, joined
from fillin.rules.spelling import name_text, value_text, values_text
from fillin.rules.store import Store

_FEW_STATES = 3


class PossibleValues(Rule):
    """The support is `Support.of` a list, or `Support.between` limits with a step."""

    column: Any
    support: Support

    @property
    def columns(self) -> tuple[Hashable, ...]:
        return (self.column,)

    @property
    def on_grid(self) -> tuple[Hashable, ...]:
        return ()

    @property
    def is_plain(self) -> bool:
        """Whether it says no more than that the values are whole numbers."""
        return self.support.step == 1 and not len(self.support.atoms)

    def broken(self, store: Store) -> Bools:
        values = store[self.column].values
        return ~np.isnan(values) & ~self._holds(values)

    def narrow(self, store: Store) -> None:
        store[self.column].restrict(*self.support.limits)

    def adjust(self, store: Store, name: Hashable) -> None:
        variable = store[self.column]
        rows = variable.open & ~np.isnan(variable.values)
        if store.rng is not None:
            variable.values[rows] = self.support.draw(variable.values[rows], store.rng)
        else:
            variable.values[rows] = self.support.nearest(variable.values[rows])

    def allows(self, store: Store, name: Hashable, rows: Ints, values: Floats) -> Bools | bool:
        return self._holds(values)

    def __str__(self) -> str:
        name, support = name_text(self.column), self.support
        if support.is_list:
            return f"{name} in {values_text(support.atoms.tolist())}"
        low, high = (
            value_text(float(limit)) if np.isfinite(limit) else "" for limit in support.limits
        )
        parts = [f"{name} % {value_text(support.step)} == 0"] if support.step else []
        if low and high:
            parts.append(f"{low} <= {name} <= {high}")
        elif low or high:
            parts.append(f"{name} >= {low}" if low else f"{name} <= {high}")
        return " and ".join(parts)

    def _holds(self, values: Floats) -> Bools:
        return np.abs(self.support.nearest(values) - values) <= 1e-9 + 1e-12 * np.abs(values)


def find_possible_values(
    stats: ColumnStatistics, means: bool, keys: Mapping[Hashable, Sequence[Hashable]]
) -> Iterator[PossibleValues]:
    """Find a rule for each column of numbers that is not smooth. Means keep only to its limits.

    A column that has one of the `keys` counts once for each key, or any age would seem a code.
    """
    for column, values in zip(stats.columns, stats.whole.T, strict=True):
        if column.kind != "number":
            continue
        if column.name in keys:
            key = joined([stats.whole[:, stats.places[name]] for name in keys[column.name]])
            values = commonest(key, values)[1]
        support = find_support(values[~np.isnan(values)])
        if support is None:
            continue
        step = 0.0 if means else support.step
        if support.is_list and _moves_on(stats, stats.whole[:, stats.places[column.name]]):
            if step:
                yield PossibleValues(column.name, Support.between(step=step))
        elif support.is_list and not means:
            yield PossibleValues(column.name, Support.of(support.atoms))
        elif step or np.isfinite(support.limits).any():
            # That no value is known just beside a pile does not make one impossible.
            yield PossibleValues(column.name, Support.between(*support.limits, step))


def _moves_on(stats: ColumnStatistics, values: Floats) -> bool:
    """Tell whether a series keeps each value for a while and seldom returns, as a price does.

    Its values then recur, but the next may well be new.
    """
    if stats.moments is None:
        return False
    series = () if stats.series is None else (stats.series,)
    known = (ordered := values[np.lexsort((stats.moments, *series))])[~np.isnan(ordered)]
    runs, distinct = 1 + np.count_nonzero(np.diff(known)), len(np.unique(known))
    return bool(distinct > _FEW_STATES and runs < 2 * distinct)
