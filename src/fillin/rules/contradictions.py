"""Refuse rules that no row can obey together."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fillin.core.errors import FillinError
from fillin.data.tables.schema import Encoded
from fillin.rules.along_time import Monotone
from fillin.rules.base import Rule
from fillin.rules.conditions import Condition
from fillin.rules.domain import Domain
from fillin.rules.equalities import Equality
from fillin.rules.implied import Implied
from fillin.rules.not_applicable import NotApplicable
from fillin.rules.possible_values import PossibleValues
from fillin.rules.propagation import Propagator, linked
from fillin.rules.ruleset import RuleSet
from fillin.rules.store import Store, Variable

_Bounds = Mapping[Hashable, tuple[float, float]]

_TRIES = 64
# The name of a column that says which case a trial row is for.
_CASE = object()


def check_together(given: Sequence[Rule], rows: Encoded) -> None:
    """Raise an error that names as few rules as contradict each other, if any do."""
    if not given:
        return
    rules = RuleSet.learnt(given, rows)
    bounds = {column.name: column.bounds for column in rows.schema.columns}
    clash = partial(_are_infeasible, known=rules.store(rows), bounds=bounds)
    for part in filter(clash, linked(rules)):
        size = len(part)
        while size > 1:  # Drop halves, then quarters and so on, while the rest still clash.
            size = (size + 1) // 2
            for start in reversed(range(0, len(part), size)):
                rest = part[:start] + part[start + size :]
                part = rest if rest and clash(rest) else part
        texts = " and ".join(repr(str(rule)) for rule in part)
        if len(part) == 1:
            raise FillinError(f"The rule {texts} contradicts itself, or its column's bounds.")
        raise FillinError(f"The rules {texts} contradict each other: no row can obey them all.")


def _are_infeasible(rules: list[Rule], known: Store, bounds: _Bounds) -> bool:
    """Try to obey the rules: as they are, and in a row that meets each of their conditions."""
    counters = {rule for rule in rules if isinstance(rule, Monotone)}
    if any(replace(rule, direction=-rule.direction) in counters for rule in counters):
        return True
    gates = defaultdict(list)
    for rule in rules:
        if isinstance(rule, NotApplicable):
            gates[rule.column].append(rule.gate)
    whens = [[rule.when] for rule in rules if isinstance(rule, Implied) and rule.when]
    cases = [[test for test in case if test.values] for case in ([], *whens, *gates.values())]
    names = dict.fromkeys(name for rule in rules for name in rule.columns)
    known = Store({name: known[name] for name in names})
    plain = [rule for rule in rules if not (rule.spans_rows or rule.leaves_gaps)]
    unmet = partial(_unmet, plain, known, bounds)
    with np.errstate(all="ignore"):
        # The table's own rows settle most cases, and one blank row for each nearly all others.
        cases = unmet(cases, blank_rows=0)
        cases = cases and unmet(cases, blank_rows=1)
        return any(unmet([case], blank_rows=_TRIES) for case in cases)


def _unmet(
    rules: list[Rule], known: Store, bounds: _Bounds, cases: list[list[Condition]], blank_rows: int
) -> list[list[Condition]]:
    """Fill rows at random, make them obey the rules, and return the cases that none then meets.

    Each case is imposed on so many `blank_rows`. With none, the rows are the table's first.
    """
    rng, trial, imposed = np.random.default_rng(0), Store(), list[Rule]()
    stepped = {
        rule.column for rule in rules if isinstance(rule, PossibleValues) and rule.support.step
    }
    for name, cell in known.variables.items():
        on_grid = cell.domain.categories or name in stepped
        domain = cell.domain if on_grid else replace(cell.domain, step=0.0)
        values = np.full(blank_rows * len(cases), np.nan) if blank_rows else cell.values[:_TRIES]
        gaps = np.isnan(values)
        guesses = np.where(gaps, rng.choice(domain.candidates, len(gaps)), values)
        blank = Variable.of(domain, values, gaps, bounds[name])
        trial.variables[name] = replace(blank, values=guesses)
    if blank_rows:
        numbers = np.arange(len(cases), dtype=np.float64).repeat(blank_rows)
        domain = Domain(_CASE, numbers, numbers)
        trial.variables[_CASE] = Variable.of(domain, numbers, numbers < 0, (0, 0))
        for number, case in enumerate(cases):
            imposed += [Implied(test, Condition(_CASE, "in", (number,))) for test in case]
    if rules or imposed:
        Propagator([*imposed, *rules], trial).settle()
    obeying = np.isfinite([cell.values for cell in trial.variables.values()]).all(axis=0)
    for rule in rules:
        lenient = replace(rule, rounded=True) if isinstance(rule, Equality) else rule
        obeying &= ~lenient.broken(trial)
    return [
        case
        for case in cases
        if not np.all([obeying, *(test.holds(trial) for test in case)], axis=0).any()
    ]
