"""The report of overimputation: do the redraws of known cells hold their true values?"""

from functools import partial

import numpy as np

from fillin.core.errors import listed
from fillin.core.wording import counted
from fillin.imputation.multiple.diagnostics import Overimputation, Overimputations
from fillin.report.axes import value_ticks
from fillin.report.charts import Axes, Chart, Panel, worst
from fillin.report.page import Page
from fillin.report.parts import Cell, Heading, Listing, Section
from fillin.report.style import ACCENT, GAP, INK, Mark
from fillin.report.wording import percent

_MOST_CELLS = 120
_HELD, _MISSED = Mark(ACCENT, "o", "●"), Mark(GAP, "D", "◆")


def overimputations_page(result: Overimputations) -> Page:
    """Give each column's coverage, and draw its intervals against the truth."""
    checks = result.columns
    counts = [len(check.truth) for check in checks]
    coverage = float(np.average([check.coverage for check in checks], weights=counts))
    short = [check.column for check in checks if _falls_short(check)]
    rows = [
        [
            Cell(str(check.column), "too narrow" if check.column in short else ""),
            Cell(f"{len(check.truth):,}"),
            Cell(percent(check.coverage), bar=check.coverage),
        ]
        for check in checks
    ]
    headings = [Heading("Column"), Heading("Cells", True), Heading("Coverage", True)]
    remark = f"The intervals are too narrow for {listed(short, 8)}. Try another method."
    return Page(
        "Overimputation",
        "",
        f"The {percent(result.level)} intervals of {result.method} hold {percent(coverage)} of "
        f"{counted(sum(counts), 'known value')}.",
        [remark] if short else [],
        sections=[Section("Coverage", (), Listing(headings, rows), [_chart(checks)])],
    )


def _falls_short(check: Overimputation) -> bool:
    """Tell a shortfall that is both beyond chance and large enough to matter."""
    error = np.sqrt(check.level * (1 - check.level) / len(check.truth))
    return bool(check.level - check.coverage > max(3 * error, 0.03))


def _chart(checks: list[Overimputation]) -> Chart:
    caption = (
        f"Up to {_MOST_CELLS} known cells a column, each hidden and drawn again. "
        "An interval that crosses the diagonal holds the true value."
    )
    shown, which = worst(checks, lambda check: check.coverage, "the least coverage")
    panels = [
        Panel(partial(_draw, check), str(check.column), f"{percent(check.coverage)} held")
        for check in shown
    ]
    legend = {"held": _HELD, "missed": _MISSED}
    title = "Redrawn against true"
    return Chart("overimputation", title, caption + which, panels, "small", 2.1, legend)


def _draw(check: Overimputation, axes: Axes) -> None:
    shown = np.random.default_rng(0).permutation(len(check.truth))[:_MOST_CELLS]
    redraws = np.array([check.truth, check.estimate, check.low, check.high])
    truth, mean, low, high = redraws[:, shown]
    held = (low <= truth) & (truth <= high)
    for cells, mark in ((held, _HELD), (~held, _MISSED)):
        axes.vlines(truth[cells], low[cells], high[cells], mark.colour, linewidth=0.7, alpha=0.4)
        axes.plot(truth[cells], mean[cells], markersize=2.6, markeredgewidth=0, **mark.line())
    ends = [truth.min(), truth.max()]
    axes.plot(ends, ends, color=INK, linewidth=0.8)
    axes.set_xlabel("True", labelpad=1)
    axes.set_ylabel("Redrawn", labelpad=1)
    value_ticks(axes.xaxis, check.kind)
    value_ticks(axes.yaxis, check.kind)
