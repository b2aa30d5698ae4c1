"""What the terminal and the pages both say of a fill: its rules, grades, cautions and gaps."""

from collections.abc import Callable, Hashable

import numpy as np

from fillin.core.errors import listed
from fillin.core.messages import Argument, Message
from fillin.imputation import cautions
from fillin.imputation.file import Tally


def on_fills(tally: Tally, worded: Callable[[str], str] = str) -> list[str]:
    """List the rules, the gaps that are left and the cautions. `worded` rewrites a rule."""
    rules = cautions.rules_in_brief(tally.rules, +tally.fills)
    remarks = [f"The fills obey these rules: {worded(rules)}."] if rules else []
    left: dict[str, list[str]] = {}
    for name, count in (tally.gaps - tally.fills).items():
        left.setdefault(tally.reasons.get(name, "not modelled"), []).append(f"{name} ({count:,})")
    remarks += [f"Left as gaps ({worded(why)}): {listed(left[why], 100)}." for why in left]
    if tally.fillable:
        fill_all = Argument("fill_all", [*tally.fillable])
        remarks.append(Message("To fill them anyway, add ", fill_all, "."))
    if {"id", "free text"} & left.keys():
        named = "To fill ids or text anyway, name their column in "
        remarks.append(Message(named, Argument("columns"), "."))
    # "boat if survived == 1" is how the rule is declared, but it is no sentence.
    gates = {
        str(rule): f"{rule.columns[0]} {rule.reason}" for rule in tally.rules if rule.leaves_gaps
    }
    broken = {
        worded(gates.get(text, text)): np.concatenate(rows) for text, rows in tally.broken.items()
    }
    return [
        *remarks,
        *cautions.on_broken(broken, first=1),
        *cautions.on_mostly_fills(tally.mostly_fills),
        *cautions.on_rows_without_clues(np.concatenate(tally.without_clues), first=1),
    ]


def ungraded(tally: Tally) -> dict[Hashable, str]:
    """Say why the held-out error does not describe some columns' fills."""
    fixed = {name: "by rule" for name in +tally.fills if name not in tally.guessed}
    # The error would rest on a minority of rows, which may be unlike the rest.
    return fixed | dict.fromkeys(tally.mostly_fills, "mostly gaps")
