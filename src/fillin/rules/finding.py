"""Look for every kind of rule in a table, the more telling kinds first."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fillin.core.arrays import Floats
from fillin.data.tables.columns import Column
from fillin.data.tables.schema import Encoded
from fillin.rules.along_time import find_along_time
from fillin.rules.base import Rule
from fillin.rules.blanks import find_headings, find_ids, find_nones, find_tick_boxes
from fillin.rules.cuts import find_cuts
from fillin.rules.equalities import Equality
from fillin.rules.evidence import ColumnStatistics
from fillin.rules.expressions import Reference, Sum
from fillin.rules.formulas import find_equalities
from fillin.rules.gates import find_gates
from fillin.rules.implied import find_implied
from fillin.rules.key_search import find_keys
from fillin.rules.one_hot import find_one_hot
from fillin.rules.order import find_orders
from fillin.rules.possible_values import find_possible_values

# A wider table is searched in overlapping blocks. Each has the first columns, where keys stand.
_BLOCK, _OVERLAP, _FIRST = 160, 32, 8
_FEWEST_ROWS = 5


def find_all(
    rows: Encoded,
    given: Sequence[Rule] = (),
    *,
    gaps: bool = True,
    values: bool = True,
    timed: bool = True,
    means: bool = False,
) -> list[Rule]:
    """Find the rules that the known cells show, beyond those that are given.

    Args:
        gaps: whether to look for gaps that are no unknown values.
        values: whether to look for the rules that values obey.
        timed: whether the rows may be put in order.
        means: whether fills are to be means, which need not be values that can occur.
    """
    gaps = gaps and bool(rows.schema.with_gaps)
    found: list[Rule] = [*find_headings(rows)] if gaps else []
    if (gaps or values) and rows.table.n_rows >= _FEWEST_ROWS and rows.table.n_columns:
        with np.errstate(all="ignore"):
            for stats in _blocks(rows, with_ids=values):
                own = [*_value_rules(stats, given, timed, means)] if values else []
                found += [
                    *(_gap_rules(stats, len(rows.schema.columns) == 1) if gaps else ()),
                    *own,
                ]
                found += find_ids(stats, own, tested=values) if gaps else ()
    known = {(type(rule), frozenset(rule.columns)) for rule in given}
    decided = {rule.columns[0] for rule in given if rule.leaves_gaps}
    return [
        rule
        for rule in {str(rule): rule for rule in found}.values()
        if (type(rule), frozenset(rule.columns)) not in known
        and not (rule.leaves_gaps and rule.columns[0] in decided)
    ]


def _gap_rules(stats: ColumnStatistics, alone: bool) -> list[Rule]:
    ticks = list(find_tick_boxes(stats, alone))
    rules: list[Rule] = [*ticks, *find_gates(stats, {rule.column for rule in ticks})]
    return [*rules, *find_nones(stats, rules)]


def _value_rules(
    stats: ColumnStatistics, given: Sequence[Rule], timed: bool, means: bool
) -> Iterator[Rule]:
    for rule in given:
        stats.explain(rule.columns if len(rule.columns) == 2 else ())
    sets: list[Rule] = [*find_one_hot(stats)]
    members = {name for rule in sets for name in rule.columns}
    equalities = find_equalities(
        stats, np.array([column.name in members for column in stats.columns])
    )
    pairs: list[Rule] = [
        *find_cuts(stats),
        *(rule for rule in equalities if len(rule.columns) == 2),
    ]
    for rule in (*sets, *pairs):
        stats.explain(rule.columns)
    for total, part in (pair for rule in equalities for pair in _totals(rule)):
        stats.explain([total, part])
    keys = list(find_keys(stats))
    yield from keys
    for series in (
        find_along_time(stats, [key.keys for key in keys if key.further_keys]) if timed else ()
    ):
        stats.explain(series.columns)
        yield series
    yield from (*equalities, *sets, *(side for side in pairs if side not in equalities))
    yield from find_orders(stats)
    for key in keys:
        for dependent in key.dependents:
            stats.explain([key.key, dependent] if not key.further_keys else ())
    yield from find_implied(stats)
    # A total can be whatever its parts add up to, also beyond the totals that happen to be known.
    totals = {total for rule in equalities for total, _ in _totals(rule)}
    owners = {name: key.keys for key in keys[::-1] for name in key.dependents}
    yield from (
        rule for rule in find_possible_values(stats, means, owners) if rule.column not in totals
    )


def _totals(rule: Equality) -> list[tuple[object, object]]:
    """Pair a total with each of its parts."""
    match rule:
        case Equality(Reference(total), Sum(terms, signs)) if min(signs) > 0:
            return [(total, term.name) for term in terms if isinstance(term, Reference)]
    return []


def _moments(rows: Encoded) -> Floats | None:
    """Return the table's time. Where none was sought, an index of rising dates shows the order."""
    if rows.table.time is None:
        for cells in rows.frame.index_cells[:1]:
            if cells.form == "date" and (np.diff(cells.numbers) > 0).all():
                return cells.numbers
    return rows.table.time


def _blocks(rows: Encoded, with_ids: bool) -> Iterator[ColumnStatistics]:
    frame, schema, table = rows
    columns: list[Column] = []
    numbers: list[Floats] = []
    for column in schema.columns:
        if column.modelled:
            columns.append(column)
            numbers.append(table.values[:, schema.positions[column.name]])
        elif with_ids and column.kind in ("id", "free text"):
            cells = frame.cells(column.name).as_categories()
            if len(cells.categories) < np.count_nonzero(~cells.gaps):
                columns.append(replace(column, span=(0.0, len(cells.categories) - 1.0)))
                numbers.append(cells.numbers)
    places = {column.name: at for at, column in enumerate(columns)}
    time, group = (name if name in places else None for name in (schema.time, schema.group))
    moments = _moments(rows) if with_ids else table.time
    always = {
        *range(min(_FIRST, len(columns))),
        *(places[name] for name in (time, group) if name is not None),
    }
    zones = {
        column.name: frame.cells(column.name).zone for column in columns if column.kind == "date"
    }
    for start in range(0, max(len(columns) - _OVERLAP, 1), _BLOCK - _OVERLAP):
        block = sorted(always.union(range(start, min(start + _BLOCK, len(columns)))))
        as_it_is = len(block) == len(columns) == table.n_columns
        whole = table.values if as_it_is else np.column_stack([numbers[at] for at in block])
        some = [columns[at] for at in block]
        along = moments, table.group, schema.clock
        yield ColumnStatistics(some, whole, len(columns), time, group, *along, zones)
