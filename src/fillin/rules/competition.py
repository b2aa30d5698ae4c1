"""Put found rules to the test, since the search saw only the rows that have all their columns."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from fillin.core.arrays import Floats
from fillin.data.tables.schema import Encoded
from fillin.methods.held_out import hide_in_rows
from fillin.methods.table_model import Fill
from fillin.rules.base import Rule
from fillin.rules.cuts import Cut
from fillin.rules.equalities import Equality
from fillin.rules.evidence import EXCEPTIONS
from fillin.rules.implied import Implied
from fillin.rules.keys import Determined
from fillin.rules.not_applicable import NotApplicable
from fillin.rules.one_hot import OneHot
from fillin.rules.order import Order
from fillin.rules.possible_values import PossibleValues
from fillin.rules.propagation import FURTHEST
from fillin.rules.ruleset import RuleSet

# Fills that agree with each other are worth this factor of error.
_WORSE = 1.2


def refuted(rules: RuleSet, found: Sequence[Rule], rows: Encoded) -> Iterator[Rule]:
    """Yield the found rules that the incomplete rows contradict.

    A rule that only limits a value gives way where it asks for what the other rules forbid, or for
    a value far beyond all known ones, as it does beside a faulty reading.
    """
    for formula in (rule for rule in found if isinstance(rule, Equality)):
        gates = tuple(gate for name in formula.columns for gate in rules.leaving_gaps_in(name))
        store = RuleSet((formula, *gates), rules.domains).store(rows)
        if formula.skips_gaps(RuleSet(gates).narrow(store)):
            yield formula
    limits = [rule for rule in found if isinstance(rule, Order | Cut | Implied | NotApplicable)]
    firm = rules.without(limits)
    # Of two limits that contradict each other, only the later one breaks.
    for ordered in (limits, limits[::-1]) if limits else ():
        store = firm.narrow(rules.store(rows))
        for cell in store.variables.values():
            reach = FURTHEST * cell.domain.deviation
            cell.restrict(cell.domain.span[0] - reach, cell.domain.span[1] + reach)
        for cell in RuleSet((*firm, *ordered)).narrow(store).variables.values():
            cell.values = cell.fixed
        clashes = [(rule, n) for rule in limits if (n := rule.broken_by_fills(store).sum())]
        # A few answers behind a closed gate are usual, and no reason to fill all its other rows.
        strays = 1 + EXCEPTIONS * rows.table.n_rows / 2
        yield from (rule for rule, count in clashes if count > rule.leaves_gaps * strays)
        if not clashes:
            break


def outscored(rules: RuleSet, found: Sequence[Rule], rows: Encoded, fill: Fill) -> list[Rule]:
    """List the found rules that make a method's held-out guesses clearly worse.

    All are tried together, and then singly those of the columns that suffered.
    """
    table, positions, rng = rows.table, rows.schema.positions, np.random.default_rng(0)
    # A possible value is worth some error.
    found = [rule for rule in found if not isinstance(rule, PossibleValues | OneHot)]
    found = [rule for rule in found if not rule.leaves_gaps]
    if fill.held_out is None or not (found and table.wanted.any()):
        return []
    usable = ~(np.isnan(fill.held_out) | table.gaps)
    hidden, _ = hide_in_rows(table.wanted, usable, table.n_rows // 2, rng, 1 + table.n_rows // 50)
    trial = rows._replace(table=replace(table.hiding(hidden), wanted=hidden | table.wanted))
    guesses = np.where(hidden, fill.held_out, fill.values)

    def harms(some: Iterable[Rule]) -> Iterator[tuple[Hashable, Floats]]:
        """Yield, by column, the error that some rules add at each hidden cell."""
        # A key must not remember the hidden cells.
        some = (replace(rule, seen=None) if isinstance(rule, Determined) else rule for rule in some)
        store = RuleSet(tuple(some), rules.domains).settle(trial, guesses, errors=fill.errors)
        for name in positions.keys() & store.variables:
            domain, cells = store[name].domain, (hidden[:, positions[name]], positions[name])
            fills = domain.rounded(np.array([guesses[cells], store[name].values[cells[0]]]))
            errors = np.abs(fills - table.values[cells]) / domain.deviation
            plain, ruled = errors.clip(max=1) if domain.categories else errors
            yield name, ruled - _WORSE * plain

    harmed = {name for name, added in harms(found) if _is_positive(added)}
    suspects = (rule for rule in found if harmed.intersection(rule.columns))
    return [rule for rule in suspects if _is_positive(np.hstack([*dict(harms([rule])).values()]))]


def _is_positive(differences: Floats) -> bool:
    """Tell whether paired differences are above 0 by two standard errors. One typo is not."""
    return bool(differences.sum() > 2 * np.linalg.norm(differences))
