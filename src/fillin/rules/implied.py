"""A value that follows from another: those who do not drink have 0 grams a week."""

from collections import defaultdict
from collections.abc import Hashable, Iterator

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.rules.base import Rule
from fillin.rules.conditions import Condition
from fillin.rules.evidence import EXCEPTIONS, FEW_VALUES, ColumnStatistics, binomial_evidence
from fillin.rules.store import Store


class Implied(Rule):
    """One condition holds wherever another does, or everywhere."""

    then: Condition
    when: Condition | None = None

    @property
    def columns(self) -> tuple[Hashable, ...]:
        return (self.then.column, self.when.column) if self.when else (self.then.column,)

    @property
    def followers(self) -> tuple[Hashable, ...]:
        return (self.then.column,)

    def broken(self, store: Store) -> Bools:
        return self.then.opposite.holds(store) & (self.when.holds(store) if self.when else True)

    def narrow(self, store: Store) -> None:
        for condition, rows in self._demands(store):
            condition.impose(store, rows)

    def allows(self, store: Store, name: Hashable, rows: Ints, values: Floats) -> Bools | bool:
        allowed: Bools | bool = True
        for condition, imposed in self._demands(store):
            if condition.column == name:
                allowed = allowed & condition.allows(store, imposed, rows, values)
        return allowed

    def _demands(self, store: Store) -> list[tuple[Condition, Bools]]:
        """List what must hold in which rows, reading the rule forwards and backwards."""
        if self.when is None:
            return [(self.then, store[self.then.column].open)]
        backwards = self.when.opposite, self.then.opposite.certain(store)
        return [(self.then, self.when.certain(store)), backwards]

    def __str__(self) -> str:
        return f"{self.then} if {self.when}" if self.when else str(self.then)


def find_implied(stats: ColumnStatistics) -> Iterator[Implied]:
    """Find the values that always come with another, which is far from usual elsewhere.

    A number is implied only at its least value, or where its values pile up.
    """
    marks, column, value = stats.levels
    least = np.array([distinct[0] if len(distinct) else 0 for distinct, _ in stats.tallies])
    is_pile = stats.numeric[column] & (stats.distinct[column] > FEW_VALUES)
    sizes, known = marks.sum(axis=0), stats.known.astype(np.float32)
    thens = np.flatnonzero(
        (~stats.numeric[column] | is_pile | (value == least[column])) & (sizes > 7)
    )
    whens = np.flatnonzero(sizes > 7)
    hits = (marks[:, whens].T @ marks[:, thens]).astype(np.float64)
    trials = (marks[:, whens].T @ known)[:, column[thens]]
    near = (hits >= (1 - EXCEPTIONS) * trials) & (column[whens, None] != column[thens])
    rows, places = np.nonzero(near & (hits > 7))
    when, then, hits, trials = whens[rows], thens[places], hits[rows, places], trials[rows, places]
    total = (known.T @ known)[column[when], column[then]].astype(np.float64)
    having = (known.T @ marks[:, thens])[column[when], places]
    elsewhere = (having - hits) / np.maximum(total - trials, 1)
    evidence = binomial_evidence(trials - hits, trials, 1 - having / total)
    pile = is_pile[then] | is_pile[when]
    convincing = evidence > stats.bonferroni(1e4) * np.where(pile | (elsewhere < 0.2), 1, 2)
    convincing &= (hits == trials) | (is_pile[then] & (elsewhere < 0.2))
    grouped = defaultdict(list)
    for first, second in zip(when[convincing], then[convincing], strict=True):
        if not stats.is_explained(column[first], column[second]):
            grouped[second, column[first]].append(value[first])
    for (second, at), values in grouped.items():
        implied = stats.condition(column[second], "in", [value[second]])
        yield Implied(implied, stats.condition(at, "in", sorted(values)))
