"""Fills that depend on no later row, by an expanding window.

The rows are cut into stretches along the time. All that is learnt for a stretch, from the columns'
kinds and spellings to the rules' details and the model, is learnt from a frame that ends with the
stretch's first row. So nothing that learns has to know of `past_only`. A model only has to predict
from earlier rows, which `Table.past_only` asks of it.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from fillin.core.arrays import Array, Bools, Floats, Ints
from fillin.core.errors import FillinError
from fillin.core.messages import Argument
from fillin.core.runtime import Run
from fillin.data.frames.cells import Cells, spelling
from fillin.data.frames.frame import Frame
from fillin.data.tables.columns import Column
from fillin.data.tables.kinds import describe
from fillin.data.tables.schema import Changes, Encoded, Schema
from fillin.data.tables.table import Table
from fillin.imputation.along_time import time_for, without_long_runs
from fillin.imputation.prepared import Prepared
from fillin.imputation.whole_numbers import rounded_fairly
from fillin.methods.base import Method
from fillin.methods.interpolate import Timeline, interpolated
from fillin.methods.splice import Piece, splice
from fillin.methods.table_model import Fill
from fillin.rules.ruleset import RuleSet

_FIRST_CUTS, _GROWTH = (0, 1, 2, 4, 8, 16), 1.5


class PastFill(NamedTuple):
    """The stretches' fills, joined. `changes` has them as the values that each stretch knew."""

    prepared: Prepared
    fill: Fill
    guesses: Floats
    changes: Changes


def check_past_only(prepared: Prepared) -> None:
    """Refuse rows without a time, and rules that look ahead."""
    if np.isnan(time_for("past_only", prepared.table)).any():
        raise FillinError(Argument("past_only"), " needs a time in every row.")
    for rule in prepared.given:
        if rule.spans_rows:
            clash = Argument("past_only", True)
            raise FillinError(f"The rule {str(rule)!r} looks ahead. Drop it, or ", clash, ".")


def without_grids(rules: RuleSet) -> RuleSet:
    """Keep rules from rounding to the decimals of a batch, which its later rows would set."""
    domains = (each if each.categories else replace(each, step=0.0) for each in rules.domains)
    return replace(rules, domains=tuple(domains))


def rounded_as_so_far(prepared: Prepared, changes: Changes) -> Changes:
    """Round each fill to the most decimals that its column has had so far, as a file would.

    A column that a rule speaks of is not rounded, so that the rule still holds.
    """
    order, rounded = time_for("past_only", prepared.table).argsort(kind="stable"), dict(changes)
    names = prepared.schema.align(prepared.frame)
    ruled = {name for rule in prepared.rules for name in rule.columns}
    for column, known in zip(prepared.schema.modelled, prepared.table.values.T, strict=True):
        if column.kind == "number" and column.name not in ruled and names[column.name] in changes:
            rows, values = changes[names[column.name]]
            fills = values
            for decimals in range(np.finfo(float).precision, -1, -1):
                suffice = _always_so_far(np.isnan(known) | (known.round(decimals) == known), order)
                fills = np.where(suffice[rows], values.round(decimals), fills)
            rounded[names[column.name]] = rows, fills.clip(*column.bounds)
    return rounded


def fill_from_past(prepared: Prepared, method: Method, run: Run, max_gap: Any) -> PastFill:
    """Fill each stretch that has gaps, and join the results."""
    check_past_only(prepared)
    history, table = _History(prepared), prepared.table
    stretches = [
        history.fill(begin, end, method, run.child(begin), max_gap)
        for begin, end in history.stretches()
    ]
    fill, guesses = (
        splice(table, [stretch.piece(prepared.schema, final) for stretch in stretches])
        for final in (True, False)
    )
    if not prepared.rules.leaving and (rest := table.wanted & np.isnan(fill.values)).any():
        # An `Imputer` leaves no gap. One that has no past gets the centre of all rows.
        rows = prepared.rows._replace(table=replace(table, values=fill.values, wanted=rest))
        centres = Fill(np.where(rest, table.centres, fill.values))
        stretches.append(
            _Stretch.of(Prepared.under(prepared.rules, rows), centres, np.arange(table.n_rows))
        )
        fill = splice(table, [stretch.piece(prepared.schema, True) for stretch in stretches])
    filled, guessed = (table.wanted & ~np.isnan(each.values) for each in (fill, guesses))
    left = {name: why for stretch in stretches for name, why in stretch.prepared.left.items()}
    prepared = replace(
        prepared,
        rows=prepared.rows._replace(table=replace(table, wanted=filled)),
        for_method=replace(prepared.for_method, wanted=guessed),
        left=prepared.left | left,
    )
    return PastFill(
        prepared, replace(guesses, values=fill.values), guesses.values, _changes(stretches)
    )


@dataclass(frozen=True)
class _Stretch:
    """A method's `fill` of some `rows` of the whole, and its `values` once they obey the rules."""

    prepared: Prepared
    fill: Fill
    values: Floats
    rows: Ints

    @classmethod
    def of(cls, prepared: Prepared, fill: Fill, rows: Ints) -> "_Stretch":
        values, wanted, _ = prepared.obey(fill.values)
        return cls(prepared.leaving(wanted), fill, values, rows)

    def piece(self, whole: Schema, final: bool) -> Piece:
        """Give the guesses, or the `final` fills, in the whole's columns and codes."""
        table = self.prepared.table if final else self.prepared.for_method
        values = (self.values if final else self.fill.values).copy()
        wanted, columns = table.wanted.copy(), np.zeros(table.n_columns, np.intp)
        for place, column in enumerate(self.prepared.schema.modelled):
            if (target := whole.positions.get(column.name)) is None:
                wanted[:, place] = False
                continue
            columns[place], rows = target, wanted[:, place]
            if column.categories:
                cells = Cells("category", values[rows, place], column.categories)
                is_coded = bool(whole.modelled[target].categories)  # Or ids that became numbers.
                codes = (
                    whole.modelled[target].encode(cells)
                    if is_coded
                    else cells.by_category(column.categories)
                )
                values[rows, place] = codes
        fill = Fill(values, uncertainty=self.fill.uncertainty)
        return Piece(fill, wanted, columns, self.rows[:, None])


def _changes(stretches: list[_Stretch]) -> Changes:
    parts: dict[Hashable, list[tuple[Ints, Array]]] = {}
    for stretch in stretches:
        frame, schema, table = stretch.prepared.rows
        for name, (rows, values) in schema.decode(frame, table, stretch.values).items():
            parts.setdefault(name, []).append((stretch.rows[rows], values))
    changes = {}
    for name, own in parts.items():
        rows, values = map(np.concatenate, zip(*own, strict=True))
        changes[name] = np.sort(rows), values[rows.argsort()]
    return changes


class _History:
    """A frame's rows in the order of time. Rows that share a time keep their own order."""

    def __init__(self, whole: Prepared) -> None:
        self.whole, table = whole, whole.table
        self.order = time_for("past_only", table).argsort(kind="stable")
        self.ranks = self.order.argsort()
        self.group = table.group
        if self.group is not None:  # Numbered as they appear, so that later series change no code.
            firsts = np.unique(self.group[self.order], return_index=True)[1]
            self.group = firsts.argsort().argsort()[self.group]
        self._first_known: dict[Hashable, Column] = {}

    def stretches(self) -> Iterator[tuple[int, int]]:
        """Yield the first and the past-the-last rank of each stretch that has gaps."""
        frame, schema, table = self.whole.rows
        cuts = list(_FIRST_CUTS)
        while cuts[-1] < table.n_rows:
            cuts.append(int(cuts[-1] * _GROWTH))
        # The rules must learn at once of a first negative value, and of a category that they name.
        for rule in self.whole.given:
            for cells in map(frame.cells, rule.columns):
                text, numbers = str(rule).lower(), cells.numbers[self.order]
                names = (spelling(category).strip().lower() for category in cells.categories)
                events = [numbers == code for code, name in enumerate(names) if name in text]
                cuts += [int(rows.argmax()) for rows in (numbers < 0, *events)]
        gaps = np.zeros(table.n_rows, bool)
        for place in schema.with_gaps:
            gaps |= frame.cells(schema.columns[place].name).gaps
        gaps = gaps[self.order]
        return ((begin, end) for begin, end in pairwise(sorted({*cuts})) if gaps[begin:end].any())

    def fill(self, begin: int, end: int, method: Method, run: Run, max_gap: Any) -> _Stretch:
        """Learn from the rows up to the rank `begin`, and fill those from there to `end`."""
        whole, in_past, in_sight = self.whole, self.ranks <= begin, self.ranks < end
        past, so_far = (Frame(whole.frame.with_rows(kept)) for kept in (in_past, in_sight))
        columns = [self._described(column, past) for column in whole.schema.columns]
        known = self._encoded(past, columns, in_past)
        columns = [_with_new_categories(column, so_far) for column in columns]
        rows = self._encoded(so_far, columns, in_sight)
        is_new = self.ranks[in_sight, None] >= begin
        rows = rows._replace(table=replace(rows.table, wanted=rows.table.wanted & is_new))
        rules = self._rules(known)
        prepared = Prepared.under(replace(rules, leaving=whole.rules.leaving), rows, whole.clip)
        table, order = prepared.for_method, self.ranks[in_sight].argsort()
        prepared = prepared.without(_always_so_far(table.gaps, order), "before the first value")
        if max_gap is not None:
            prepared = without_long_runs(prepared, max_gap)
        table, learnt = prepared.for_method, Prepared.under(rules, known, whole.clip).for_method
        fill = method.fit(learnt, run).assess(table, run) if table.n_columns else Fill(table.values)
        for column in np.flatnonzero(table.wanted.any(axis=0) & (learnt.counts == 0)):
            fill.values[:, column] = _latest(table, column)
        if whole.clip:
            fill.values[_always_so_far(~(table.values < 0), order) & (fill.values < 0)] = 0
        if getattr(method, "estimate", None) == "mean":
            fill = replace(fill, values=rounded_fairly(prepared, fill.values, by_row=True))
        return _Stretch.of(prepared, fill, np.flatnonzero(in_sight))

    def _described(self, column: Column, past: Frame) -> Column:
        """Describe a column as the past shows it, with what the user said of it."""
        name, cells = column.name, self.whole.frame.cells(column.name)
        if column.kind in ("ignored", "empty", "nested"):
            return column
        declared = column.declared and column.kind == "categorical", column.declared
        found = describe(name, past.cells(name), *declared)
        if found.kind == "empty":
            # Nothing is guessed before a column's first value, so that may tell its kind.
            if name not in self._first_known:
                first = self.ranks == self.ranks[~cells.gaps].min()
                alone = Frame(self.whole.frame.with_rows(first)).cells(name)
                self._first_known[name] = describe(name, alone, *declared)
            found = self._first_known[name]
            found = replace(found, span=(0.0, 0.0), step=min(found.step, 1e-6), local=False)
        is_mixed = cells.form == "text" and found.kind not in ("categorical", column.kind)
        if is_mixed and found.modelled:  # Dates or numbers so far, in a column of text.
            found = describe(name, cells, asked=True)
        return replace(found, fill=column.fill, bounds=column.bounds)

    def _rules(self, known: Encoded) -> RuleSet:
        """Complete the user's rules, which spell each category as the whole table mostly does."""
        columns = []
        for column, whole in zip(known.schema.columns, self.whole.schema.columns, strict=True):
            usual = ((whole.spellings or {}).get(each, each) for each in column.categories)
            columns.append(replace(column, categories=tuple(usual)))
        schema = replace(known.schema, columns=tuple(columns))
        return without_grids(RuleSet.learnt(self.whole.given, known._replace(schema=schema)))

    def _encoded(self, frame: Frame, columns: list[Column], kept: Bools) -> Encoded:
        schema = replace(self.whole.schema, columns=tuple(columns))
        table = schema.encode(frame)
        if self.group is not None:
            names = tuple(map(str, range(self.group[kept].max() + 1)))
            table = replace(table, group=self.group[kept], group_names=names)
        return Encoded(frame, schema, table)


def _with_new_categories(column: Column, frame: Frame) -> Column:
    """Give further codes to the categories that came since, so that they can be carried on."""
    if not column.categories:
        return column
    known = {*column.categories, *(column.spellings or ())}
    seen = frame.cells(column.name).as_categories().categories
    new = (category for category in seen if category not in known)
    return replace(column, categories=(*column.categories, *new))


def _always_so_far(holds: Bools, order: Ints) -> Bools:
    """Tell for (n, p) cells whether something holds there and in all earlier rows."""
    always = np.empty_like(holds)
    always[order] = np.logical_and.accumulate(holds[order])
    return always


def _latest(table: Table, column: np.integer) -> Floats:
    """Return the last value of each row's series or, failing that, of any."""
    own, other = (
        interpolated(table, Timeline(each), column) for each in (table, replace(table, group=None))
    )
    return np.where(np.isnan(own), other, own)
