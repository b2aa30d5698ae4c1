"""Constraint propagation: make guesses obey several rules at once, a column at a time.

After each column, the rules narrow the ranges of the cells that are still open, so that these
keep a value that fits. This is sequential imputation under edit rules (de Waal and others, 2011).
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.rules.base import Rule
from fillin.rules.equalities import Equality, project
from fillin.rules.store import Store

# Ranges that shrink without end, as around a circle of rules, are narrow enough by then.
_MOST_VISITS = 30
_MOST_CELLS = 1_000_000
# In standard deviations, how far a rule that is in doubt may take a fill.
FURTHEST = 3


def linked(rules: Iterable[Rule]) -> list[list[Rule]]:
    """Part rules into sets that share no column, each in the order given."""
    rules, leaders = list(rules), dict[Hashable, Hashable]()

    def leader(name: Hashable) -> Hashable:
        while (above := leaders.setdefault(name, name)) != name:
            leaders[name] = name = leaders[above]
        return name

    for rule in rules:
        for name in rule.columns:
            leaders[leader(name)] = leader(rule.columns[0])
    sets = defaultdict(list)
    for rule in rules:
        sets[leader(rule.columns[0])].append(rule)
    return list(sets.values())


class Propagator:
    """Some rules that share columns, and the store that is to obey them."""

    def __init__(self, rules: Sequence[Rule], store: Store) -> None:
        self.rules, self.by_column = rules, defaultdict[Hashable, list[Rule]](list)
        self.places = defaultdict[Hashable, list[int]](list)
        for place, rule in enumerate(rules):
            for name in rule.columns:
                self.by_column[name].append(rule)
                self.places[name].append(place)
        self.on_grid = {name for rule in rules for name in rule.on_grid}
        # The columns in which a row depends on others, as by a key.
        self.tied = {name for rule in rules if rule.spans_rows for name in rule.columns}
        self.store = replace(store, variables={name: store[name] for name in self.by_column})

    def deduce(self) -> None:
        """Narrow each open cell to what the known ones allow."""
        for cell in self.store.variables.values():
            cell.changed = True
        self._propagate(self.by_column)

    def enforce(self) -> None:
        """Settle the open cells, in the rows whose guesses cannot stay as they are."""
        if not any(cell.open.any() for cell in self.store.variables.values()):
            return
        if self.tied:
            self.settle()
        elif len(rows := np.flatnonzero(self._rows_to_settle())):
            part = Propagator(self.rules, self.store.among(rows))
            part.settle()
            for name, cell in part.store.variables.items():
                self.store[name].values[rows] = cell.values
                self.store[name].absent[rows] = cell.absent

    def _rows_to_settle(self) -> Bools:
        cells = self.store.variables.values()
        guesses = [cell.values for cell in cells]
        need = np.zeros(len(guesses[0]), bool)
        for rule in self.rules:
            if rule.settles_all:
                need |= np.any([self.store[name].open for name in rule.columns], axis=0)
        # A rule must hold in the file too, where numbers are rounded.
        for values in ([cell.domain.rounded(cell.values) for cell in cells], guesses):
            for cell, own in zip(cells, values, strict=True):
                cell.values = own
            for rule in self.rules:
                if not rule.settles_all and (values is guesses or len(rule.columns) > 1):
                    need |= rule.broken(self.store)
        return need & np.any([cell.open for cell in cells], axis=0)

    def settle(self) -> None:
        """Give every open cell a value that the rules allow, near to its guess."""
        self.deduce()
        start = self.store.among(np.arange(len(self.store[self.rules[0].columns[0]].open)))
        for rule in self.rules:
            rule.reconcile(self.store)
        self._propagate(self.by_column)
        systems = linked(rule for rule in self.rules if isinstance(rule, Equality))
        system_of = {name: system for system in systems for rule in system for name in rule.columns}
        for name in self._order():
            cell = self.store[name]
            if cell.open.any():
                if name in system_of:
                    project(self.store, system_of[name], name)  # type: ignore[arg-type]
                for rule in sorted(self.by_column[name], key=lambda rule: len(rule.columns) > 1):
                    rule.adjust(self.store, name)
            self._settle_column(name)
            self._propagate([name])
        self._undo_runaways(start)

    def _undo_runaways(self, start: Store) -> None:
        """Rules that clash in a row can drive its cells far off. Its guesses are better then."""
        cells = {name: cell for name, cell in self.store.variables.items() if name not in self.tied}
        far = [
            np.abs(cell.values - start[name].values) > FURTHEST * cell.domain.deviation
            for name, cell in cells.items()
            if not cell.domain.categories
        ]
        if np.any(far):
            rows = np.any(far, 0) & np.any([rule.broken(self.store) for rule in self.rules], 0)
            for name, cell in cells.items():
                guess, span = start[name], cell.domain.span
                values = cell.domain.rounded(guess.values).clip(guess.low, guess.high).clip(*span)
                np.copyto(cell.values, values, where=rows & guess.open & ~cell.absent)

    def _order(self) -> list[Hashable]:
        """Put sources before what follows them, and tied or coarse columns before the others."""
        after = {
            (first, then): rule.leaves_gaps
            for rule in sorted(self.rules, key=lambda rule: rule.leaves_gaps)
            for then in rule.followers
            for first in rule.columns
            if first not in rule.followers and self.store[first].open.any()
        }

        def coarseness(name: Hashable) -> float:
            domain = self.store[name].domain
            return (
                np.inf if domain.categories or name in self.tied else domain.step / domain.deviation
            )

        names = sorted(self.by_column, key=coarseness, reverse=True)
        earlier = defaultdict(list)
        # Of two columns that follow each other, a gate decides whether the other has a value.
        for (first, then), is_gate in after.items():
            if is_gate or (then, first) not in after:
                earlier[then].append(first)
        order: list[Hashable] = []
        while names:
            waiting = set(names)
            ready = [column for column in names if waiting.isdisjoint(earlier[column])] or names[:1]
            order += ready
            waiting.difference_update(ready)
            names = [column for column in names if column in waiting]
        return order

    def _settle_column(self, name: Hashable) -> None:
        cell = self.store[name]
        rows = np.flatnonzero(cell.open)
        low, high = cell.low[rows], cell.high[rows]
        values = cell.values[rows]
        # A range says little about codes, so one outside it is not moved to the nearest.
        if not cell.domain.categories:
            values = (cell.domain.rounded(values) if name in self.on_grid else values).clip(
                low, high
            )
        values = np.where(low == high, low, values)
        free = np.flatnonzero(low < high)
        refused = free[~self._allowed(name, rows[free], values[free, None])[:, 0]]
        parts = 1 + len(refused) * len(cell.domain.candidates) // _MOST_CELLS
        for part in np.array_split(refused, parts) if len(refused) else ():
            values[part] = self._best_allowed(name, rows[part], values[part])
        cell.values[rows] = cell.low[rows] = cell.high[rows] = values
        cell.open[rows] = False
        cell.changed |= len(free) > 0

    def _best_allowed(self, name: Hashable, rows: Ints, guesses: Floats) -> Floats:
        """Choose the nearest number, or the commonest category, that all rules allow."""
        domain = self.store[name].domain
        allowed = self._allowed(name, rows, domain.candidates[None])
        if not domain.categories:
            merit = -np.abs(domain.candidates - guesses[:, None])
        elif self.store.rng is None:
            merit = domain.shares
        else:
            merit = domain.shares / self.store.rng.exponential(size=allowed.shape)
        best = np.where(allowed, merit, -np.inf).argmax(axis=1)
        return np.where(allowed.any(axis=1), domain.candidates[best], guesses)

    def _allowed(self, name: Hashable, rows: Ints, values: Floats) -> Bools:
        cell = self.store[name]
        allowed = (cell.low[rows, None] <= values) & (values <= cell.high[rows, None])
        for rule in self.by_column[name] if len(rows) else ():
            allowed &= rule.allows(self.store, name, rows, values)
        return allowed

    def _propagate(self, names: Iterable[Hashable]) -> None:
        """Let the rules of those columns that have changed narrow, until none has more to add."""
        visits = Counter[int]()
        while changed := [name for name in dict.fromkeys(names) if self.store[name].changed]:
            for name in changed:
                self.store[name].changed = False
            stale = {place for name in changed for place in self.places[name]}
            rules = {at: self.rules[at] for at in sorted(stale) if visits[at] < _MOST_VISITS}
            visits.update(rules.keys())
            for rule in rules.values():
                rule.narrow(self.store)
            names = [name for rule in rules.values() for name in rule.columns]
