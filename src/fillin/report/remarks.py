"""What the terminal and the pages both say of a fill: its rules, grades, cautions and gaps."""

from collections.abc import Callable, Hashable, Mapping

import numpy as np

from fillin.core.errors import listed
from fillin.core.messages import Argument, Message
from fillin.imputation import cautions
from fillin.imputation.file import Tally


def on_fills(tally: Tally, worded: Callable[[str], str] = str) -> list[str]:
    """List the rules, the gaps that are left and the cautions. `worded` rewrites a rule."""
    rules = cautions.rules_in_brief(tally.rules, +tally.fills)
    remarks = [f"The fills obey these rules: {worded(rules)}."] if rules else []
    left = tally.gaps - tally.fills
    remarks += left_alone(left, tally.reasons, worded)
    if tally.fillable:
        fill_all = Argument("fill_all", [*tally.fillable])
        remarks.append(Message("To fill them anyway, add ", fill_all, "."))
    if {"id", "free text"} & {*map(tally.reasons.get, left)}:
        named = "To fill ids or text anyway, name their column in "
        remarks.append(Message(named, Argument("columns"), "."))
    broken = {worded(text): np.concatenate(parts) for text, parts in tally.broken.items()}
    return [
        *remarks,
        *cautions.on_broken(broken, first=1),
        *cautions.on_mostly_fills(tally.mostly_fills),
        *cautions.on_rows_without_clues(np.concatenate(tally.without_clues), first=1),
    ]


def left_alone(
    gaps: Mapping[Hashable, int], reasons: Mapping[Hashable, str], worded: Callable[[str], str]
) -> list[str]:
    """Name the columns in which so many gaps stay, with the reasons."""
    by_reason: dict[str, list[str]] = {}
    for name, count in gaps.items():
        by_reason.setdefault(reasons.get(name, "not modelled"), []).append(f"{name} ({count:,})")
    return [f"Left as gaps ({worded(why)}): {listed(by_reason[why], 100)}." for why in by_reason]


def ungraded(tally: Tally) -> dict[Hashable, str]:
    """Say why the held-out error does not describe some columns' fills."""
    fixed = {name: "by rule" for name in +tally.fills if name not in tally.guessed}
    # The error would rest on a minority of rows, which may be unlike the rest.
    return fixed | dict.fromkeys(tally.mostly_fills, "mostly gaps")
