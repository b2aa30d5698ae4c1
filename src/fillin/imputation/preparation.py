"""Decide a table's kinds, time and rules, before a method sees it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fillin.core.errors import (
    FillinError,
    listed,
)
from fillin.core.messages import Argument
from fillin.data.tables.columns import Column
from fillin.data.tables.ranges import Ranges
from fillin.data.tables.schema import Encoded, TableOptions, to_table
from fillin.imputation.cautions import (
    on_assumed,
)
from fillin.imputation.prepared import Prepared
from fillin.rules.base import Rule
from fillin.rules.competition import refuted
from fillin.rules.contradictions import check_together
from fillin.rules.equalities import Equality
from fillin.rules.finding import find_all
from fillin.rules.parsing import needs_time, parse_rules
from fillin.rules.possible_values import PossibleValues
from fillin.rules.ruleset import RuleSet


def prepare(
    data: Any,
    options: TableOptions,
    ranges: Ranges | None = None,
    *,
    find_time: bool = True,
    leave_gaps: bool = True,
    infer: bool = False,
    means: bool = False,
    clip: bool = True,
) -> Prepared:
    """Decide the columns' kinds and spellings, the time, and the rules.

    Args:
        data: a frame, or one that is `Encoded` already.
        ranges: the frame's. Without them, stand-ins pass for values.
        find_time: whether the caller can use a time that the user did not name.
        leave_gaps: if not, the rules that leave gaps are kept, but not applied.
        infer: whether to seek the rules that values obey, besides the gaps that are answers.
        means: whether fills are to be means, which need not be values that can occur.
    """
    timed = find_time or needs_time(options.rules)
    rows = data if isinstance(data, Encoded) else to_table(data, options, timed)
    ranges = ranges or Ranges()
    rows = ranges.applied(rows)
    schema, given = rows.schema, tuple(parse_rules(options.rules, rows))
    if not isinstance(options.rules, RuleSet):
        check_together(given, rows)
    rules = _rules(rows, options, given, infer, means)
    found = rules.rules[len(given) :] if infer else ()
    lost, notes = list(refuted(rules, found, rows)), list[str](on_assumed(schema, options))
    # A total that skipped the gaps would teach the method that they are 0, even without its rule.
    totals = {rule.columns[0] for rule in lost if isinstance(rule, Equality)}
    totals -= {name for rule in given for name in rule.columns}
    if totals := {name for name in totals if leave_gaps or not rows.frame.cells(name).gaps.any()}:
        columns = {column.name: column for column in schema.columns}
        columns |= {name: Column(name, "ignored") for name in totals}
        schema = replace(schema, columns=tuple(columns.values()))
        table = replace(schema.encode(rows.frame), in_order=rows.table.in_order)
        rows = ranges.applied(Encoded(rows.frame, schema, table))
        lost += [rule for rule in rules if totals.intersection(rule.columns)]
        notes.append(
            f"Left out {listed(sorted(map(repr, totals)))}, which was computed from the known "
            "items only. Compute it again, or give its formula as a rule if a blank item means 0.",
        )
    rules = replace(rules.without(lost), leaving=leave_gaps)
    prepared, untested = Prepared.under(rules, rows, clip), RuleSet(found).without(lost).rules
    prepared = replace(prepared, given=given, untested=untested, ranges=ranges)
    return replace(prepared, searched=infer, notes=tuple(notes))


def _rules(
    rows: Encoded, options: TableOptions, given: tuple[Rule, ...], infer: bool, means: bool
) -> RuleSet:
    """Join the user's rules and those that are found."""
    filled = [] if options.fill_all is True else options.names("fill_all", rows.frame)
    for rule in given:
        if rule.leaves_gaps and rule.columns[0] in filled:
            clash = Argument("fill_all", [rule.columns[0]])
            raise FillinError(f"The rule {str(rule)!r} contradicts ", clash, ".")
    found = []
    if options.infer_rules and not options.past_only:  # Later rows would help to find them.
        gaps = options.fill_all is not True and options.columns is None
        find = partial(find_all, values=infer, timed=options.time is not False, means=means)
        found = find(rows, given, gaps=gaps and rows.table.ranges is None)
        if rows.table.ranges is not None:
            found = _beside_ranges(found, rows, partial(find, given=given, gaps=gaps))
    spared = [*filled, rows.schema.time, *rows.schema.keys]
    found = [rule for rule in found if not (rule.leaves_gaps and rule.columns[0] in spared)]
    return RuleSet.learnt([*given, *found], rows)


def _beside_ranges(found: list[Rule], rows: Encoded, find: Callable[[Encoded], Any]) -> list[Rule]:
    """Add the rules on gaps, for which a range is a value. Drop those that ranges put in doubt."""
    _, schema, table = rows
    assert table.ranges is not None
    values = np.where(table.ranged, table.centres.clip(*table.ranges), table.values)
    shown = replace(table, values=values, wanted=table.wanted & ~table.ranged, ranges=None)
    ranged = {
        name: own for name, at in schema.positions.items() if (own := table.ranged[:, at]).any()
    }

    def is_sound(rule: Rule) -> bool:
        if rule.leaves_gaps:  # A rate that is blank wherever its count is censored does apply.
            gaps = rows.frame.cells(rule.columns[0]).gaps
            return not any(gaps[ranged[name]].all() for name in ranged.keys() & rule.columns)
        return not (isinstance(rule, PossibleValues) and rule.column in ranged)

    leaving = (rule for rule in find(rows._replace(table=shown)) if rule.leaves_gaps)
    return list(filter(is_sound, [*leaving, *found]))
