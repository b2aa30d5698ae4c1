"""What `fillin impute` says when it is done."""

from collections.abc import Hashable, Mapping

import numpy as np

from fillin.cli.console import print_table, say
from fillin.core.errors import listed
from fillin.core.messages import Argument, Message
from fillin.core.wording import counted
from fillin.imputation.cautions import (
    on_broken,
    on_mostly_fills,
    on_rows_without_clues,
    rules_in_brief,
)
from fillin.imputation.file import Tally

_MOST_ROWS = 40


def summarise(tally: Tally, method: str, errors: Mapping[Hashable, float]) -> None:
    """Print each column's fills and held-out error, and name every gap that is left."""
    if tally.dropped:
        say(f"Dropped {tally.dropped:,} of {counted(tally.rows, 'row')}, for their gaps.")
        return
    if not tally.gaps.total():
        say(f"There are no gaps in these {counted(tally.rows, 'row')}.")
        _say_cautions(tally)
        return
    fills = +tally.fills
    where = f"{counted(len(fills), 'column')} of {counted(tally.rows, 'row')}"
    say(f"Filled {counted(fills.total(), 'gap')} in {where} with {method}.", style="bold")
    if fills:
        _print_columns(tally, errors)
        if obeyed := rules_in_brief(tally.rules, fills):
            say(f"The fills obey these rules: {obeyed}.")
    left: dict[str, list[str]] = {}
    for name, count in (tally.gaps - fills).items():
        left.setdefault(tally.reasons.get(name, "not modelled"), []).append(f"{name} ({count:,})")
    for reason, names in left.items():
        say(f"Left as gaps ({reason}): {listed(names, 100)}.", style="yellow")
    if tally.fillable:
        say(
            Message("To fill them anyway, add ", Argument("fill_all", [*tally.fillable]), "."),
            "dim",
        )
    if {"id", "free text"} & left.keys():
        say("To fill ids or text anyway, name their column in --columns.", style="dim")
    _say_cautions(tally)


def _say_cautions(tally: Tally) -> None:
    broken = {text: np.concatenate(parts) for text, parts in tally.broken.items()}
    for caution in (
        *on_broken(broken, first=1),
        *on_mostly_fills(tally.mostly_fills),
        *on_rows_without_clues(np.concatenate(tally.without_clues), first=1),
    ):
        say(caution, style="yellow")


def _print_columns(tally: Tally, errors: Mapping[Hashable, float]) -> None:
    shown = dict((+tally.fills).most_common(_MOST_ROWS))
    measured = any(name in errors for name in shown)
    grades = {name: f"{error:.2f}" for name, error in errors.items()}
    grades |= {name: "by rule" for name in shown if name not in tally.guessed}
    grades |= dict.fromkeys(tally.mostly_fills, "mostly gaps")
    titles = ["column", "filled", "of rows", *(["error"] if measured else [])]
    rows = [
        [name, f"{shown[name]:,}", f"{shown[name] / tally.rows:.1%}", grades.get(name, "")]
        for name in tally.gaps
        if name in shown
    ]
    print_table(titles, [row[: len(titles)] for row in rows])
    if hidden := len(+tally.fills) - len(shown):
        say(f"  ... and {counted(hidden, 'column')} with fewer gaps.")
    if measured:
        say("The error is on held-out cells: 0 is perfect, 1 no better than the mean.", style="dim")
