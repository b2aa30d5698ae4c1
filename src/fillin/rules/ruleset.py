"""A table's rules together: what they fix before a method runs, and how they correct its fills."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.core.errors import BrokenRuleWarning, warn
from fillin.core.wording import counted
from fillin.data.tables.columns import Column
from fillin.data.tables.schema import Encoded
from fillin.rules.base import Rule
from fillin.rules.domain import Domain
from fillin.rules.equalities import Equality
from fillin.rules.expressions import Constant, Reference
from fillin.rules.one_hot import OneHot
from fillin.rules.propagation import Propagator, linked
from fillin.rules.store import Store, Variable


class Derived(NamedTuple):
    """A column that is computed from others, in the numbers of a `Table`."""

    name: Hashable
    sources: tuple[Hashable, ...]
    compute: Callable[[Mapping[Hashable, Floats]], Floats]


class Projection(NamedTuple):
    """(n, p) fills that obey the rules, the cells that get them, and any rules that they break."""

    values: Floats
    wanted: Bools
    broken: Sequence[Rule] = ()


@dataclass(frozen=True)
class RuleSet:
    """Rules in the order in which they win a conflict, and the columns that they speak of.

    Without `domains`, as in a model from 0.1.0, they only leave gaps. Unless they are `leaving`,
    those that would leave gaps are passed over.
    """

    rules: tuple[Rule, ...] = ()
    domains: tuple[Domain, ...] = ()
    leaving: bool = True

    @classmethod
    def learnt(cls, rules: Iterable[Rule], rows: Encoded) -> Self:
        """Complete rules from the rows that they were found in, or given for."""
        rules, columns = tuple(rules), {column.name: column for column in rows.schema.columns}
        names = dict.fromkeys(name for rule in rules for name in rule.columns)
        domains = tuple(domain_of(columns[name], rows) for name in names)
        store = cls(rules, domains).store(rows)
        with np.errstate(all="ignore"):
            return cls(tuple(rule.learn(store) for rule in rules), domains)

    def __iter__(self) -> Iterator[Rule]:
        """Yield the rules in force."""
        return iter(self._in_force)

    def __bool__(self) -> bool:
        return bool(self._in_force)

    @property
    def derived(self) -> list[Derived]:
        """The columns that follow their sources, and so must not predict them."""
        return [
            Derived(rule.left.name, rule.right.names, _computation(rule, rule.left.unit))
            for rule in self
            if isinstance(rule, Equality) and rule.derived and isinstance(rule.left, Reference)
        ]

    @property
    def rivals(self) -> list[tuple[Hashable, ...]]:
        """The sets of columns that add up to a constant, and so must not predict each other."""
        return [
            rule.columns
            for rule in self
            if isinstance(rule, OneHot)
            or (isinstance(rule, Equality) and isinstance(rule.right, Constant))
        ]

    def leaving_gaps_in(self, name: Hashable) -> list[Rule]:
        """List the rules that leave gaps in a column."""
        return [rule for rule in self._by_first_column[name] if rule.leaves_gaps]

    def store(self, rows: Encoded, clip: bool = True) -> Store:
        """Lay out the known cells. With `clip`, a column that was never negative stays so."""
        frame, schema, table = rows
        names, columns = schema.align(frame), {column.name: column for column in schema.columns}
        domains = {domain.name: domain for domain in self.domains}
        floored = {name for rule in self for name in rule.on_grid} - {
            column.name for column in self.derived
        }
        variables = {}
        for name in dict.fromkeys(name for rule in self._in_force for name in rule.columns):
            column, at, cells = columns[name], schema.positions.get(name), frame.cells(names[name])
            domain = domains.get(name) or domain_of(column, rows)
            if at is None:
                values = Column(name, "categorical", domain.categories).encode(cells)
            else:
                values = table.values[:, at].copy()
            wanted = np.zeros(len(values), bool) if at is None else table.wanted[:, at].copy()
            if domain.categories and (new := np.isnan(values) & ~cells.gaps & ~wanted).any():
                values[new] = len(domain.categories) + cells.as_categories().numbers[new]
            low, high = np.clip(column.bounds, *cells.capacity)
            if clip and name in floored and column.kind != "date" and 0 <= column.span[0] <= high:
                low = max(low, 0.0)
            if at is not None and table.ranges is not None:
                low, high = np.where(table.ranged[:, at], table.ranges[..., at], [[low], [high]])
            variables[name] = Variable.of(
                domain.for_cells(cells, values), values, wanted, (low, high)
            )
        return Store(variables, time=table.time, group=table.group)

    def deduce(self, rows: Encoded, clip: bool = True) -> Store:
        """Narrow each gap to what the known cells allow. Some then stay, and some have a value."""
        return self.narrow(self.store(rows, clip))

    @np.errstate(all="ignore")
    def narrow(self, store: Store) -> Store:
        """Do that in a store, and return it."""
        for rules in self._linked:
            Propagator(rules, store).deduce()
        return store

    def without(self, dropped: Iterable[Rule]) -> Self:
        """Return the other rules."""
        gone = set(map(id, dropped))
        return replace(self, rules=tuple(rule for rule in self.rules if id(rule) not in gone))

    def obey(
        self,
        rows: Encoded,
        guesses: Floats,
        clip: bool = True,
        rng: np.random.Generator | None = None,
        errors: Floats | None = None,
        is_given: Callable[[Rule], bool] = bool,
    ) -> Projection:
        """Correct a method's (n, p) guesses at the wanted cells. `rng` says that they are draws.

        `errors` is each column's, in standard deviations. A surer guess moves less.
        There is a warning for each rule that `is_given`, if the fills cannot obey it.
        """
        table, positions = rows.table, rows.schema.positions
        if not (self and self.domains and table.wanted.any()):
            return Projection(guesses, table.wanted)
        store = self.settle(rows, guesses, clip, rng, errors)
        values, wanted = guesses.copy(), table.wanted.copy()
        for name, cell in store.variables.items():
            if (at := positions.get(name)) is not None:
                wanted[:, at] &= ~cell.absent
                # Where no value fits, as in 1 = x * 0, the guess stays and is what gets checked.
                unsolved = wanted[:, at] & ~is_valid(cell, cell.values)
                cell.values[unsolved] = cell.domain.rounded(guesses[unsolved, at])
                np.copyto(values[:, at], cell.values, where=wanted[:, at])
        broken = [rule for rule in self if rule.broken_by_fills(store).any()]
        for rule in filter(is_given, broken):
            _warn_of_broken(rule, rows, store)
        return Projection(values, wanted, broken)

    def settle(
        self,
        rows: Encoded,
        guesses: Floats,
        clip: bool = True,
        rng: np.random.Generator | None = None,
        errors: Floats | None = None,
    ) -> Store:
        """Do the work of `obey`, and return the store that holds the fills."""
        store = replace(self.store(rows, clip), rng=rng)
        for name, cell in store.variables.items():
            if not cell.open.any():
                continue
            own = guesses[:, at := rows.schema.positions[name]]
            if rng is None:
                floor = rows.schema.modelled[at].floor if clip else -np.inf
                own = own.clip(min=min(floor, cell.domain.step)).clip(cell.low, cell.high)
            np.copyto(cell.values, own, where=cell.open)
            if errors is not None and np.isfinite(errors[at]):
                cell.error = max(float(errors[at]), 1e-3)
        with np.errstate(all="ignore"):
            for rules in self._linked:
                Propagator(rules, store).enforce()
        return store

    def broken(self, rows: Encoded, rules: Iterable[Rule]) -> dict[str, Ints]:
        """Map the text of each of some rules that known cells break to the rows."""
        some = replace(self, rules=tuple(rules))
        store = some.store(rows)
        with np.errstate(all="ignore"):
            found = [(rule, np.flatnonzero(rule.broken(store))) for rule in some]
        return {str(rule): places for rule, places in found if len(places)}

    @cached_property
    def _in_force(self) -> list[Rule]:
        return [rule for rule in self.rules if self.leaving or not rule.leaves_gaps]

    @cached_property
    def _by_first_column(self) -> defaultdict[Hashable, list[Rule]]:
        rules = defaultdict(list)
        for rule in self:
            rules[rule.columns[0]].append(rule)
        return rules

    @cached_property
    def _linked(self) -> list[list[Rule]]:
        return linked(self._in_force)


def _warn_of_broken(rule: Rule, rows: Encoded, store: Store) -> None:
    """Say that fills break a rule, and name the cause if that is a column's type."""
    broken, names = rule.broken_by_fills(store), rows.schema.align(rows.frame)
    cause = "The known cells and the other rules leave no room for"
    for name in rule.columns:
        fills = store[name].values[broken & ~store[name].known]
        if np.isin(fills, rows.frame.cells(names[name]).capacity).any():
            cause = f"The type of column {name!r} cannot hold"
    asked = f"the values that {str(rule)!r} asks for in {counted(broken.sum(), 'row')}"
    warn(f"{cause} {asked}, so the fills there break it.", kind=BrokenRuleWarning)


def is_valid(cell: Variable, values: Floats) -> Bools:
    """Tell the numbers that can be written: finite, and no code of a category that is new."""
    count = len(cell.domain.categories)
    return (values >= 0) & (values < count) if count else np.isfinite(values)


def domain_of(column: Column, rows: Encoded) -> Domain:
    """Describe a column of these rows. One that is not modelled is taken as categories."""
    if (at := rows.schema.positions.get(column.name)) is not None:
        return Domain.of(column, rows.table.values[:, at])
    cells = rows.frame.cells(rows.schema.align(rows.frame)[column.name]).as_categories()
    return Domain.of(column, cells.numbers, cells.categories)


def _computation(rule: Equality, unit: float) -> Callable[[Mapping[Hashable, Floats]], Floats]:
    return lambda values: unit * rule.right.at(values)
