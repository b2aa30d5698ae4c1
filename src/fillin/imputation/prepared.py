"""All that is decided about a table before a method sees it, and what the user is told of that."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.core.errors import (
    AssumptionWarning,
    BrokenRuleWarning,
    GapsLeftWarning,
    UnreliableWarning,
    listed,
    warn,
)
from fillin.core.messages import Argument
from fillin.data.frames.frame import Frame
from fillin.data.tables.ranges import Ranges
from fillin.data.tables.schema import Encoded, Schema
from fillin.data.tables.table import Table
from fillin.imputation.cautions import (
    are_by_chance,
    on_broken,
    on_mostly_fills,
    on_rows_without_clues,
    rows_without_clues,
    unfillable,
    warn_of_columns,
    why_left,
)
from fillin.methods.table_model import Fill
from fillin.rules.base import Rule
from fillin.rules.competition import outscored
from fillin.rules.possible_values import PossibleValues
from fillin.rules.ruleset import Projection, RuleSet, is_valid

# In a table with fewer rows, the user sees for themselves what the fills rest on.
_FEW_ROWS = 20


@dataclass(frozen=True)
class Prepared:
    """A frame as methods take it.

    Attributes:
        rows: the frame, its schema, and a table that wants only the gaps that are to be filled.
        for_method: that table, with the cells that the rules fix filled in.
        clip: whether a column that was never negative stays so.
        left: for each column in which gaps are left, the rule that leaves them or where they are.
        notes: what was assumed.
        given: those of the rules that the user gave.
        untested: those that were found, and have yet to be tried on held-out cells.
        searched: whether the rules on values were sought, and not only those on gaps.
        ranges: those that the table's gaps include.
    """

    rows: Encoded
    for_method: Table
    rules: RuleSet
    clip: bool = True
    left: dict[Hashable, Rule | str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    given: tuple[Rule, ...] = ()
    untested: tuple[Rule, ...] = ()
    searched: bool = True
    ranges: Ranges = field(default_factory=Ranges)

    @classmethod
    def under(cls, rules: RuleSet, rows: Encoded, clip: bool = True) -> Self:
        """Apply rules to rows, which need not be those that they were found in."""
        _, schema, table = rows
        if not (rules and table.wanted.any()):
            return cls(rows, table, rules, clip)
        wanted, values = table.wanted.copy(), table.values
        unknown = wanted.copy()
        for name, cell in rules.deduce(rows, clip).variables.items():
            if (at := schema.positions.get(name)) is None:
                continue
            fixed = cell.open & is_valid(cell, cell.fixed) & bool(rules.domains)
            wanted[:, at], unknown[:, at] = cell.open, cell.open & ~fixed
            if fixed.any():
                values = values.copy() if values is table.values else values
                values[fixed, at] = cell.low[fixed]
        return cls(rows, replace(table, values=values, wanted=unknown), rules, clip).leaving(wanted)

    @property
    def frame(self) -> Frame:
        return self.rows.frame

    @property
    def schema(self) -> Schema:
        return self.rows.schema

    @property
    def table(self) -> Table:
        return self.rows.table

    @cached_property
    def staying(self) -> Bools:
        """(n, p), the ranges that are guessed for their rows' sake, but keep their stand-ins."""
        cells, names = np.zeros_like(self.table.wanted), self.schema.align(self.frame)
        rows = {} if self.ranges.filled else self.ranges.rows
        for name, at in self.schema.positions.items():
            cells[rows.get(names[name], []), at] = True
        return cells & self.table.ranged

    @property
    def obeyed(self) -> dict[Hashable, Rule]:
        """For each column in which a rule leaves gaps, that rule."""
        return {name: why for name, why in self.left.items() if isinstance(why, Rule)}

    def leaving(self, wanted: Bools, reason: str = "") -> Self:
        """Fill only the (n, p) `wanted` cells. Without a `reason`, the rules leave the others."""
        if wanted is self.table.wanted:
            return self
        places = np.flatnonzero((self.table.wanted & ~wanted).any(axis=0))
        leavers = {rule.columns[0]: rule for rule in [*self.rules][::-1] if rule.leaves_gaps}
        names = (self.schema.modelled[at].name for at in places)
        left = {name: reason or leavers[name] for name in names}
        rows = self.rows._replace(table=replace(self.table, wanted=wanted))
        return replace(self, rows=rows, left=self.left | left | self.obeyed)

    def without(self, cells: Bools, reason: str) -> Self:
        """Leave the gaps among some (n, p) cells, unless a rule fixes them."""
        left = cells & self.for_method.wanted
        for_method = replace(self.for_method, wanted=self.for_method.wanted & ~left)
        return replace(self, for_method=for_method).leaving(self.table.wanted & ~left, reason)

    def in_doubt(self) -> Self:
        """Let the method guess the cells that found rules with exceptions fix, to compete."""
        exceptions = (rule for rule in self.untested if str(rule) in self.broken)
        if not (doubted := [rule for rule in exceptions if not rule.leaves_gaps]):
            return self
        table = self.under(self.rules.without(doubted), self.rows, self.clip).for_method
        return replace(self, for_method=replace(table, wanted=table.gaps & self.table.wanted))

    def tested(self, fill: Fill) -> Self:
        """Drop the found rules that make a method's held-out guesses worse."""
        if fill.held_out is None:
            return self
        values = np.where(self.for_method.wanted, fill.values, self.for_method.values)
        lost = outscored(self.rules, self.untested, self.rows, replace(fill, values=values))
        return replace(self, rules=self.rules.without(lost))

    def obey(
        self, values: Floats, rng: np.random.Generator | None = None, errors: Floats | None = None
    ) -> Projection:
        """Make a method's fills of `for_method` obey the rules. `rng` says that they are draws."""
        if self.for_method.values is not self.table.values:
            values = np.where(self.for_method.wanted, values, self.for_method.values)
        return self.rules.obey(self.rows, values, self.clip, rng, errors, self.is_given)

    @cached_property
    def broken(self) -> dict[str, Ints]:
        """The rows that break each rule which was given, or which bears on a gap."""
        columns = self.schema.columns
        holed = {columns[at].name for at in self.schema.with_gaps}
        filled = np.flatnonzero(self.table.wanted.any(axis=0))
        holed.update(self.schema.modelled[at].name for at in filled)
        telling = [
            rule
            for rule in self.rules
            # A value that no row had at fit is new, not wrong.
            if (holed.intersection(rule.columns) and not isinstance(rule, PossibleValues))
            or (self.given and self.is_given(rule))
        ]
        return self.rules.broken(self.rows, telling) if telling else {}

    @property
    def mostly_fills(self) -> list[Hashable]:
        """The columns that get more guesses than they have values, and follow from no others."""
        guessed = self.for_method.wanted & self.table.wanted & ~self.table.ranged
        thin = guessed.sum(axis=0) > self.for_method.counts + self.table.ranged.sum(axis=0)
        names = (self.schema.modelled[at].name for at in np.flatnonzero(thin))
        derived = {column.name for column in self.rules.derived}
        return [name for name in names if name not in derived]

    @cached_property
    def without_clues(self) -> Ints:
        """The rows that are filled although nothing is known of them."""
        return rows_without_clues(self.for_method, self.schema)

    def cautions(self, first: int) -> list[str]:
        """Name the broken rules, and the fills that rest on little. Rows count from `first`."""
        return [
            *on_broken(self.broken, first),
            *on_mostly_fills(self.mostly_fills),
            *on_rows_without_clues(self.without_clues, first),
        ]

    def warn_of_left(self) -> None:
        """Say in which columns found rules leave gaps, and how to fill them."""
        if self.fillable:
            left = listed(f"{name!r} (it {self._why_left(name)})" for name in self.obeyed)
            start = "" if self.table.wanted.any() else "There is nothing to fill. "
            advice = "To fill them, add ", Argument("fill_all", self.fillable), "."
            warn(f"{start}Gaps were left in {left}. ", *advice, kind=GapsLeftWarning)

    @property
    def fillable(self) -> list[Hashable]:
        """The columns whose gaps are left by a rule that the user did not give."""
        return [name for name, rule in self.obeyed.items() if not self.is_given(rule)]

    def _why_left(self, name: Hashable) -> str:
        return why_left(self.rules.leaving_gaps_in(name) or [self.obeyed[name]])

    def is_given(self, rule: Rule) -> bool:
        return str(rule) in self._given_texts

    @cached_property
    def _given_texts(self) -> set[str]:
        return set(map(str, self.given))

    @property
    def unfillable(self) -> dict[Hashable, str]:
        """The columns that pass through unasked, each with its kind."""
        return unfillable(self.schema)

    @property
    def reasons(self) -> dict[Hashable, str]:
        """For each column whose gaps may stay, why they do."""
        unasked = {
            column.name: "ignored" if column.kind == "ignored" else "not asked for"
            for column in self.schema.columns
            if column.kind == "ignored" or not column.fill
        }
        left = {
            name: why if isinstance(why, str) else self._why_left(name)
            for name, why in self.left.items()
        }
        return unasked | left | self.unfillable

    def warn(self, constants: bool = False) -> None:
        """Give a warning for each thing that was assumed, misread, left, or filled from little."""
        for note in self.notes:
            warn(note, kind=AssumptionWarning)
        warn_of_columns(self.schema, constants)
        self.warn_of_left()
        for note in on_broken(self.broken, first=0):
            warn(note, kind=BrokenRuleWarning)
        if self.searched and self.table.n_rows >= _FEW_ROWS:
            doubts: list[str] = []
            # Where every column is mostly gaps, as ratings are, that is no news.
            if 2 * len(thin := self.mostly_fills) <= self.table.n_columns:
                doubts += on_mostly_fills(thin)
            if not are_by_chance(self.without_clues, self.for_method):
                doubts += on_rows_without_clues(self.without_clues, first=0)
            for note in doubts:
                warn(note, kind=UnreliableWarning)
