"""Refuse rules that no row can obey together."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fillin.core.errors import FillinError
from fillin.data.tables.schema import Encoded
from fillin.rules.base import Rule
from fillin.rules.equalities import Equality
from fillin.rules.possible_values import PossibleValues
from fillin.rules.propagation import Propagator, linked
from fillin.rules.ruleset import RuleSet
from fillin.rules.store import Store, Variable

_Bounds = Mapping[Hashable, tuple[float, float]]

_TRIES = 64


def check_together(given: Sequence[Rule], rows: Encoded) -> None:
    """Raise an error that names as few rules as contradict each other, if any do.

    Rules that clash only in some rows, or across rows, get a warning from the last check instead.
    """
    if not (given := [rule for rule in given if not (rule.spans_rows or rule.leaves_gaps)]):
        return
    rules = RuleSet.learnt(given, rows)
    bounds = {column.name: column.bounds for column in rows.schema.columns}
    obeyed = partial(_can_be_obeyed, rules.store(rows), bounds)

    def clash(some: list[Rule]) -> bool:
        return not (obeyed(some, blank=False) or obeyed(some, blank=True))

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


@np.errstate(all="ignore")
def _can_be_obeyed(known: Store, bounds: _Bounds, rules: list[Rule], blank: bool) -> bool:
    """Fill the table's first rows, or `blank` ones, at random, and try to make one obey."""
    rng, trial = np.random.default_rng(0), Store()
    stepped = {
        rule.column for rule in rules if isinstance(rule, PossibleValues) and rule.support.step
    }
    for name in dict.fromkeys(name for rule in rules for name in rule.columns):
        domain = known[name].domain
        domain = domain if domain.categories or name in stepped else replace(domain, step=0.0)
        values = np.full(_TRIES, np.nan) if blank else known[name].values[:_TRIES]
        gaps = np.isnan(values)
        guesses = np.where(gaps, rng.choice(domain.candidates, len(gaps)), values)
        variable = Variable.of(domain, values, gaps, bounds[name])
        trial.variables[name] = replace(variable, values=guesses)
    # In a chain's own order, each column would move the limits of all the later ones.
    Propagator([rules[at] for at in rng.permutation(len(rules))], trial).settle()
    obeying = np.isfinite([cell.values for cell in trial.variables.values()]).all(axis=0)
    for rule in rules:
        lenient = replace(rule, rounded=True) if isinstance(rule, Equality) else rule
        obeying &= ~lenient.broken(trial)
    return bool(obeying.any())
