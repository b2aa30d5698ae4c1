"""The known cells that rules are sought in, and the tests that tell a rule from chance."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints, count_by_column
from fillin.data.tables.columns import Column
from fillin.data.tables.dates import DAY
from fillin.data.tables.support import last_decimal
from fillin.rules.conditions import Condition, Test
from fillin.rules.expressions import Reference

# The chance that one kind of rule is found in a table of unrelated columns.
FALSE_ALARMS = 2e-4
# The share of rows that may break a rule, as typing errors do.
EXCEPTIONS = 0.02
# A column with no more values than this may be a set of codes or classes.
FEW_VALUES = 12
_MOST_ROWS, _MOST_CELLS = 20_000, 400_000
_MOST_LEVELS = 40


class Levels(NamedTuple):
    """The values that recur in each column: `rows` is (n, k) of 0 and 1, and the others (k,)."""

    rows: Floats
    column: Ints
    value: Floats


@dataclass
class ColumnStatistics:
    """Some of a table's columns, with what several kinds of rule want to know of them.

    Attributes:
        whole: (all rows, p), their numbers.
        width: the number of columns in the whole table, all of which are tried somewhere.
        time, group: the names of those columns, if the table has them.
        moments, series: (all rows,), the table's own time and group, wherever they come from.
        clock: the name of the times of day that are part of the time.
        zones: by name, the time zone of each column of dates, or None.
        explained: by name, the columns whose relation to it a rule already states.
    """

    columns: list[Column]
    whole: Floats
    width: int
    time: Hashable | None = None
    group: Hashable | None = None
    moments: Floats | None = None
    series: Ints | None = None
    clock: Hashable | None = None
    zones: dict[Hashable, Any] = field(default_factory=dict)
    explained: dict[Hashable, set[Hashable]] = field(default_factory=dict)

    @cached_property
    def values(self) -> Floats:
        """(n, p), all rows, or a random sample of them in their order."""
        most = min(_MOST_ROWS, _MOST_CELLS // len(self.columns))
        if len(self.whole) <= most:
            return self.whole
        return self.whole[np.sort(np.random.default_rng(0).choice(len(self.whole), most, False))]

    @cached_property
    def known(self) -> Bools:
        return ~np.isnan(self.values)

    @cached_property
    def counts(self) -> Ints:
        return count_by_column(self.known)

    @cached_property
    def order(self) -> Ints:
        """(p, n), the rows by each column's value, with its gaps last."""
        # NumPy's vectorised sorts give way to slow ones at the first NaN.
        return np.fmin(self.values.T, np.inf, order="C").argsort(axis=1)

    @cached_property
    def places(self) -> dict[Hashable, int]:
        return {column.name: at for at, column in enumerate(self.columns)}

    @cached_property
    def tallies(self) -> list[tuple[Floats, Ints]]:
        """Each column's distinct values, and how often each occurs."""
        columns = zip(self.values.T, self.known.T, strict=True)
        return [np.unique(values[known], return_counts=True) for values, known in columns]

    @cached_property
    def distinct(self) -> Ints:
        return np.array([len(values) for values, _ in self.tallies])

    @cached_property
    def numeric(self) -> Bools:
        """(p,), the numbers, dates and durations that vary."""
        kinds = ("number", "date", "duration")
        return np.array([column.kind in kinds for column in self.columns]) & (self.distinct > 1)

    @cached_property
    def steps(self) -> Floats:
        """(p,), the grid that each column lies on, or 0."""
        cells = zip(self.columns, self.values.T, self.known.T, strict=True)
        return np.array(
            [column.step or last_decimal(values[known]) for column, values, known in cells]
        )

    @cached_property
    def levels(self) -> Levels:
        """The common values of categories and codes, and the one at which a number piles up."""
        columns, values = [], []
        varied = np.array([column.modelled for column in self.columns]) & (self.distinct > 1)
        for at in np.flatnonzero(
            varied & (~self.numeric | (self.counts > self.distinct + 1))
        ).tolist():
            distinct, counts = self.tallies[at]
            if self.numeric[at] and counts.max() < 3:
                continue
            common = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
            if self.numeric[at] and len(distinct) > FEW_VALUES:
                piled, zero = (
                    counts[common[0]] >= 3 * counts[common[1]],
                    (distinct == 0).nonzero()[0],
                )
                common = common[:1] if piled else zero[:0]
                if len(zero) and not piled and counts[zero[0]] > 3 * np.median(counts):
                    common = zero
            columns += [at] * len(common)
            values += distinct[common].tolist()
        column, value = np.array(columns, np.intp), np.array(values)
        return Levels(np.equal(self.values[:, column], value).astype(np.float32), column, value)

    def reference(self, at: int | np.integer) -> Reference:
        """Return a column as a formula has it."""
        return reference_to(self.columns[at])

    def condition(self, at: int | np.integer, test: Test, numbers: Any) -> Condition:
        """Return a test of a column against some of its numbers."""
        return Condition.on(self.columns[at], test, numbers, self.zones.get(self.columns[at].name))

    def explain(self, names: Iterable[Hashable]) -> None:
        """Note that a rule ties these columns, so that no weaker one says it again."""
        for name in (tied := set(names)):
            self.explained.setdefault(name, set()).update(tied)

    def is_explained(self, first: int | np.integer, second: int | np.integer) -> bool:
        return self.columns[second].name in self.explained.get(self.columns[first].name, ())

    def bonferroni(self, choices: float = 1.0, columns: int = 2) -> float:
        """Return the -log p that a rule on so many columns needs, if each set has `choices`."""
        return math.log(choices / FALSE_ALARMS) + columns * math.log(self.width)


def reference_to(column: Column) -> Reference:
    """Return a column as a formula has it."""
    return Reference(column.name, DAY if column.kind in ("date", "duration") else 1.0)


def binomial_evidence(misses: Any, trials: Any, chance: Any) -> Any:
    """Return minus the log of the chance of so few misses, by Chernoff's bound on a binomial."""
    chance = np.clip(chance, 1e-12, 1 - 1e-12)
    share = np.clip(misses / np.maximum(trials, 1), 1e-300, chance)
    return trials * (
        share * np.log(share / chance) + (1 - share) * np.log((1 - share) / (1 - chance))
    )


def contrast_evidence(hits: int, size: int, other_hits: int, other_size: int) -> float:
    """Return minus the log of the hypergeometric chance that two groups share their hits so."""

    def ways(count: int, chosen: int) -> float:
        return math.lgamma(count + 1) - math.lgamma(chosen + 1) - math.lgamma(count - chosen + 1)

    return (
        ways(size + other_size, hits + other_hits) - ways(size, hits) - ways(other_size, other_hits)
    )


def significant(number: float, digits: int) -> float:
    """Round to some significant digits."""
    return float(f"{number:.{digits}g}")


def roundest(low: float, high: float) -> float:
    """Return the number with the fewest digits that is above `low` and at most `high`."""
    middles = (significant((low + high) / 2, digits) for digits in range(1, 16))
    tops = (significant(high, digits) for digits in range(1, 16))
    choices = [0.0, *(choice for pair in zip(tops, middles, strict=True) for choice in pair)]
    return next((choice for choice in choices if low < choice <= high), high)
