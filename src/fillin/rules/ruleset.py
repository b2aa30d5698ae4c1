"""A table's rules together: what they fix before a method runs, and how they correct its fills."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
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
from fillin.rules.possible_values import PossibleValues
from fillin.rules.propagation import Propagator, linked
from fillin.rules.store import Store, Variable


class Derived(NamedTuple):
    """A column that is computed from others, in the numbers of a `Table`."""

    name: Hashable
    sources: tuple[Hashable, ...]
    compute: Callable[[Mapping[Hashable, Floats]], Floats]


class Mended(NamedTuple):
    """(n, p) fills that obey the rules, and the cells that get them."""

    values: Floats
    wanted: Bools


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

    @property
    def summed_scales(self) -> list[Hashable]:
        """The scales that are parts of a sum. Their means add up, unlike their likeliest values."""
        parts = {
            name for rule in self if isinstance(rule, Equality | OneHot) for name in rule.columns
        }
        short = (
            rule.column
            for rule in self
            if isinstance(rule, PossibleValues) and rule.support.is_list
        )
        return [name for name in short if name in parts]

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
            if domain.categories and (new := np.isnan(values) & ~cells.gaps).any():
                values[new] = len(domain.categories) + cells.as_categories().numbers[new]
            low, high = np.clip(column.bounds, *cells.capacity)
            if clip and name in floored and column.kind != "date" and 0 <= column.span[0] <= high:
                low = max(low, 0.0)
            wanted = np.zeros(len(values), bool) if at is None else table.wanted[:, at].copy()
            variables[name] = Variable.of(
                domain.for_cells(cells, values), values, wanted, (low, high)
            )
        return Store(variables, time=table.time, group=table.group)

    def deduce(self, rows: Encoded, clip: bool = True) -> Store:
        """Narrow each gap to what the known cells allow. Some then stay, and some have a value."""
        store = self.store(rows, clip)
        with np.errstate(all="ignore"):
            for rules in self._linked:
                Propagator(rules, store).deduce()
        return store

    def obey(
        self,
        rows: Encoded,
        guesses: Floats,
        clip: bool = True,
        rng: np.random.Generator | None = None,
        errors: Floats | None = None,
    ) -> Mended:
        """Correct a method's (n, p) guesses at the wanted cells. `rng` says that they are draws.

        `errors` is each column's, in standard deviations. A surer guess moves less.
        """
        table, positions = rows.table, rows.schema.positions
        if not (self and self.domains and table.wanted.any()):
            return Mended(guesses, table.wanted)
        store = replace(self.store(rows, clip), rng=rng)
        cells = {
            positions[name]: variable
            for name, variable in store.variables.items()
            if variable.open.any()
        }
        for at, cell in cells.items():
            own = guesses[:, at] if rng is not None else guesses[:, at].clip(cell.low, cell.high)
            np.copyto(cell.values, own, where=cell.open)
            if errors is not None and np.isfinite(errors[at]):
                cell.error = max(float(errors[at]), 1e-3)
        with np.errstate(all="ignore"):
            for rules in self._linked:
                Propagator(rules, store).enforce()
            self._warn_of_overflow(rows, store)
        values, wanted = guesses.copy(), table.wanted.copy()
        for at, cell in cells.items():
            wanted[:, at] &= ~cell.absent
            np.copyto(values[:, at], cell.values, where=wanted[:, at] & is_valid(cell, cell.values))
        return Mended(values, wanted)

    def _warn_of_overflow(self, rows: Encoded, store: Store) -> None:
        """Name each column whose type stops a fill short of the value that a rule asks for."""
        names = rows.schema.align(rows.frame)
        stopped = {
            name: ~cell.known & np.isin(cell.values, rows.frame.cells(names[name]).capacity)
            for name, cell in store.variables.items()
        }
        for rule in self:
            for name in (name for name in rule.columns if stopped[name].any()):
                if count := np.count_nonzero(stopped[name] & rule.broken(store)):
                    warn(
                        f"The type of column {name!r} cannot hold the values that {str(rule)!r} "
                        f"asks for in {counted(count, 'row')}, so the fills there are the nearest "
                        "that it can. Convert the column to a wider type.",
                        kind=BrokenRuleWarning,
                    )

    def around(self, store: Store, name: Hashable, rows: Ints) -> tuple[Floats, Floats]:
        """Return the ends for some cells that rules fix. They differ by what rounding hides."""
        cell, plays = store[name], []
        for rule in self:
            if isinstance(rule, Equality) and name in rule.columns:
                with np.errstate(all="ignore"):
                    values = {column: store[column].fixed[rows] for column in rule.columns}
                    plays.append(rule.play(store, values, name))
        play = np.nan_to_num(np.fmin.reduce(plays), posinf=0) if plays else 0.0
        return cell.domain.inside(cell.low[rows] - play, cell.high[rows] + play)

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
