"""What `fillin impute` says when it is done."""

from collections.abc import Hashable, Mapping

from fillin.cli.console import print_table, say
from fillin.core.wording import counted
from fillin.imputation.file import Tally
from fillin.report.remarks import on_fills, ungraded

_MOST_ROWS = 40


def summarise(tally: Tally, method: str, errors: Mapping[Hashable, float]) -> None:
    """Print each column's fills and held-out error, and name every gap that is left."""
    if tally.dropped:
        say(f"Dropped {tally.dropped:,} of {counted(tally.rows, 'row')}, for their gaps.")
        return
    if tally.gaps.total():
        fills = +tally.fills
        where = f"{counted(len(fills), 'column')} of {counted(tally.rows, 'row')}"
        say(f"Filled {counted(fills.total(), 'gap')} in {where} with {method}.", style="bold")
        if fills:
            _print_columns(tally, errors)
    else:
        say(f"There are no gaps in these {counted(tally.rows, 'row')}.")
    for remark in on_fills(tally):
        say(remark, style="yellow")


def _print_columns(tally: Tally, errors: Mapping[Hashable, float]) -> None:
    shown = dict((+tally.fills).most_common(_MOST_ROWS))
    measured = any(name in errors for name in shown)
    grades = {name: f"{error:.2f}" for name, error in errors.items()} | ungraded(tally)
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
