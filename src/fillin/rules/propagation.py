"""Constraint propagation: make guesses obey several rules at once, a column at a time.

After each column, the rules narrow the ranges of the cells that are still open, so that these
keep a value that fits. This is sequential imputation under edit rules (de Waal and others, 2011).
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.rules.base import Rule
from fillin.rules.equalities import Equality, project
from fillin.rules.store import Store

# Ranges that shrink without end, as around a circle of rules, are narrow enough by then.
# Equalities need fewer turns, since the guesses are also moved onto them.
_MOST_VISITS, _VISITS_TO_EQUALITIES = 30, 5
_MOST_CELLS, _FEW_ROWS = 1_000_000, 1000
# In standard deviations, how far a guess may move for rules that then do not hold.
_FURTHEST = 3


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
        self.store = replace(store, variables={name: store[name] for name in self.by_column})
        for rule in rules:
            for name in rule.columns if isinstance(rule, Equality) and not rule.rounded else ():
                store[name].exact = True

    def deduce(self) -> None:
        """Narrow each open cell to what the known ones allow."""
        self._propagate({name: ~cell.known for name, cell in self.store.variables.items()})
        for name, cell in self.store.variables.items():
            rows = np.flatnonzero(cell.low < cell.high)
            if cell.domain.categories and 0 < len(rows) * len(cell.domain.candidates) < _MOST_CELLS:
                allowed = self._allowed(name, rows, cell.domain.candidates[None])
                only = np.full(len(cell.open), np.nan)
                single = allowed.sum(axis=1) == 1
                only[rows[single]] = cell.domain.candidates[allowed[single].argmax(axis=1)]
                cell.restrict(only, only)
                self._propagate(self._changes([name]))

    def enforce(self) -> None:
        """Settle the open cells, in the rows whose guesses cannot stay as they are."""
        if not any(cell.open.any() for cell in self.store.variables.values()):
            return
        if any(rule.spans_rows for rule in self.rules):
            if self.store.rng is None or not self._are_drawn_alike():
                self.settle()
        elif len(rows := np.flatnonzero(self._rows_to_settle())):
            part = Propagator(self.rules, self.store.among(rows))
            part.settle()
            for name, cell in part.store.variables.items():
                self.store[name].values[rows] = cell.values
                self.store[name].absent[rows] = cell.absent

    def _are_drawn_alike(self) -> bool:
        """Tell whether only followers are open, and a sampler has already made them obey."""
        unsettled = {name for name, cell in self.store.variables.items() if cell.open.any()}
        return not any(
            rule.settles_all or not own.issubset(rule.followers) or rule.broken(self.store).any()
            for rule in self.rules
            if (own := unsettled.intersection(rule.columns))
        )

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
        self._propagate(self._changes(self.by_column))
        systems = linked(rule for rule in self.rules if isinstance(rule, Equality))
        system_of = {name: system for system in systems for rule in system for name in rule.columns}
        for name in self._order():
            cell = self.store[name]
            if (cell.low < cell.high).any():
                if name in system_of:
                    project(self.store, system_of[name], name)  # type: ignore[arg-type]
                for rule in sorted(self.by_column[name], key=lambda rule: len(rule.columns) > 1):
                    rule.adjust(self.store, name)
            self._settle_column(name)
            self._propagate(self._changes([name]))
        self._undo_runaways(start)

    def _undo_runaways(self, start: Store) -> None:
        """Rules that clash in a row can drive its cells far off. Its guesses are better then.

        They still obey what they can without the rounded formulas, which clash most easily.
        """
        cells = self.store.variables
        far = [
            np.abs(cell.values - start[name].values) > _FURTHEST * cell.domain.deviation
            for name, cell in cells.items()
            if not cell.domain.categories
        ]
        if not np.any(far):
            return
        broken = np.any([rule.broken(self.store) for rule in self.rules], axis=0)
        rows = np.flatnonzero(np.any(far, axis=0) & broken)
        part = start.among(rows)
        plain = [rule for rule in self.rules if not (isinstance(rule, Equality) and rule.rounded)]
        if len(rows) and len(plain) < len(self.rules):
            for rules in linked(rule for rule in plain if not rule.spans_rows):
                Propagator(rules, part).settle()
        for name, cell in cells.items():
            cell.values[rows], cell.absent[rows] = part[name].values, part[name].absent

    def _order(self) -> list[Hashable]:
        """Put sources before what follows them, and coarse columns before fine ones."""
        after = {
            (first, then)
            for rule in self.rules
            for then in rule.followers
            for first in rule.columns
            if first not in rule.followers
        }

        def coarseness(name: Hashable) -> float:
            domain = self.store[name].domain
            return np.inf if domain.categories else domain.step / domain.deviation

        names = sorted(self.by_column, key=coarseness, reverse=True)
        earlier = defaultdict(list)
        for first, then in after:
            if (then, first) not in after:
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
        cell.changed[rows[free]] = True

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

    def _changes(self, names: Iterable[Hashable]) -> dict[Hashable, Bools]:
        """Collect the rows in which some columns' ranges have changed since the last call."""
        changes = {}
        for name in names:
            if (cell := self.store[name]).changed.any():
                changes[name], cell.changed = cell.changed, np.zeros_like(cell.changed)
        return changes

    def _propagate(self, changes: dict[Hashable, Bools]) -> None:
        """Let the rules of changed columns narrow, in rounds, until none has anything to add.

        A formula that leaves some play pins its last free cell only then.
        """
        visits, unpinned = Counter[int](), dict[int, Bools]()
        while changes or unpinned:
            stale: dict[int, Bools] = {}
            for name, rows in changes.items():
                for place in self.places[name]:
                    if visits[place] < _MOST_VISITS:
                        stale[place] = rows | stale.get(place, False)
            for place, rows in sorted(stale.items()):
                rule = self.rules[place]
                is_formula = isinstance(rule, Equality)
                visits[place] += _MOST_VISITS // _VISITS_TO_EQUALITIES if is_formula else 1
                self._apply(rule, rule.narrow, rows)
                if isinstance(rule, Equality) and rule.as_written:
                    unpinned[place] = rows | unpinned.get(place, False)
            if unpinned and not stale:
                rule = self.rules[place := next(iter(unpinned))]
                stale[place] = unpinned.pop(place)
                self._apply(rule, rule.pin, stale[place])  # type: ignore[attr-defined]
            changes = self._changes(name for place in stale for name in self.rules[place].columns)

    def _apply(self, rule: Rule, step: Callable[[Store], None], among: Bools) -> None:
        """Take a rule's step in some rows. A few that are slow to settle then cost little."""
        if rule.spans_rows or len(among) < _FEW_ROWS or among.mean() > 0.5:
            step(self.store)
            return
        rows = np.flatnonzero(among)
        part = Store({name: self.store[name].among(rows) for name in rule.columns})
        step(part)
        for name, cell in part.variables.items():
            self.store[name].put(rows, cell)
