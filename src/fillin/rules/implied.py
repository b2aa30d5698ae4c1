"""A value that follows from another: those who do not drink have 0 grams a week."""

from collections import defaultdict
from collections.abc import Hashable, Iterator

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.rules.base import Rule
from fillin.rules.conditions import Condition
from fillin.rules.draft import Draft
from fillin.rules.evidence import EXCEPTIONS, FEW_VALUES, Survey, surprise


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

    def broken(self, draft: Draft) -> Bools:
        return self.then.opposite.holds(draft) & (self.when.holds(draft) if self.when else True)

    def narrow(self, draft: Draft) -> None:
        for condition, rows in self._demands(draft):
            condition.impose(draft, rows)

    def allows(self, draft: Draft, name: Hashable, rows: Ints, values: Floats) -> Bools | bool:
        allowed: Bools | bool = True
        for condition, imposed in self._demands(draft):
            if condition.column == name:
                allowed = allowed & condition.allows(draft, imposed, rows, values)
        return allowed

    def _demands(self, draft: Draft) -> list[tuple[Condition, Bools]]:
        """List what must hold in which rows, reading the rule forwards and backwards."""
        if self.when is None:
            return [(self.then, draft[self.then.column].open)]
        backwards = self.when.opposite, self.then.opposite.certain(draft)
        return [(self.then, self.when.certain(draft)), backwards]

    def __str__(self) -> str:
        return f"{self.then} if {self.when}" if self.when else str(self.then)


def find_implied(survey: Survey) -> Iterator[Implied]:
    """Find the values that always come with another, which is far from usual elsewhere.

    A number is implied only at its least value, or where its values pile up.
    """
    marks, column, value = survey.levels
    least = np.array([distinct[0] if len(distinct) else 0 for distinct, _ in survey.tallies])
    is_pile = survey.numeric[column] & (survey.distinct[column] > FEW_VALUES)
    sizes, known = marks.sum(axis=0), survey.known.astype(np.float32)
    thens = np.flatnonzero(
        (~survey.numeric[column] | is_pile | (value == least[column])) & (sizes > 7)
    )
    whens = np.flatnonzero(sizes > 7)
    hits = (marks[:, whens].T @ marks[:, thens]).astype(np.float64)
    trials = (marks[:, whens].T @ known)[:, column[thens]]
    near = (hits >= (1 - EXCEPTIONS) * trials) & (column[whens, None] != column[thens])
    # Where columns are merely related, some other level comes close to implying the value too.
    runner_up = np.zeros((len(survey.columns), len(thens)))
    np.maximum.at(runner_up, column[whens], np.where(near, 0, hits / (trials + 3)))
    rows, places = np.nonzero(near & (hits > 7) & (runner_up[column[whens]] < 0.75))
    when, then, hits, trials = whens[rows], thens[places], hits[rows, places], trials[rows, places]
    total = (known.T @ known)[column[when], column[then]].astype(np.float64)
    having = (known.T @ marks[:, thens])[column[when], places]
    elsewhere = (having - hits) / np.maximum(total - trials, 1)
    evidence = surprise(trials - hits, trials, 1 - having / total)
    pile = is_pile[then] | is_pile[when]
    convincing = evidence > survey.enough(1e4) * np.where(pile | (elsewhere < 0.2), 1, 2)
    convincing &= (hits == trials) | (is_pile[then] & (elsewhere < 0.2))
    grouped = defaultdict(list)
    for first, second in zip(when[convincing], then[convincing], strict=True):
        if not survey.is_explained(column[first], column[second]):
            grouped[second, column[first]].append(value[first])
    for (second, at), values in grouped.items():
        implied = survey.condition(column[second], "in", [value[second]])
        yield Implied(implied, survey.condition(at, "in", sorted(values)))
