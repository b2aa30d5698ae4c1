"""The leading score against the share hidden."""

from functools import partial
from typing import Any

import numpy as np

from fillin.comparison.result import Comparison
from fillin.report.axes import number_ticks, share_ticks
from fillin.report.charts import Axes, Chart, Panel
from fillin.report.scores import TITLES, ceiling
from fillin.report.style import PALETTE, Mark

_OTHERS = Mark("#d3dae1", "none", "■", "solid")


def grid_chart(result: Comparison, finished: Any, marks: dict[str, Mark]) -> Chart:
    """Describe a line for each method, and a panel for each data set that had a grid of rates."""
    score, standings = result.score, result.standings.dropna(subset=result.score)
    if len(standings) > len(PALETTE):  # Only the leaders and the baselines can be told apart.
        standings = standings[(np.arange(len(standings)) < 5) | standings["baseline"]]
    legend = {method: marks[method] for method in standings["method"]}
    panels = []
    for data, trials in finished.dropna(subset=score).groupby("data"):
        # A grid tries every rate on each size, and random samples do not.
        if trials.groupby(["mechanism", "rows", "columns"])["rate"].nunique().median() > 1:
            means = trials.pivot_table(score, "rate", "method")
            title = str(data) if finished["data"].nunique() > 1 else ""
            panels.append(Panel(partial(_draw, means, legend), title))
    others = {"others": _OTHERS} if len(legend) < result.standings[score].count() else {}
    title = f"{TITLES[score]} as more is hidden"
    caption = "Averaged over the sizes and repeats."
    return Chart(score.replace("_", "-"), title, caption, panels, legend=legend | others)


def _draw(means: Any, marks: dict[str, Mark], axes: Axes) -> None:
    for method, line in means.items():
        style = marks.get(method, _OTHERS).line(zorder=3 if method in marks else 2)
        axes.plot(line, markersize=3.2, linewidth=1.2, **style)
    low, top = means.min(axis=None), ceiling(means.min().to_numpy())
    if means.max(axis=None) > top:
        axes.set_ylim(low - 0.05 * (top - low), top)
    number_ticks(axes.yaxis)
    share_ticks(axes.xaxis)
    axes.set_xlabel("Hidden", labelpad=2)
    axes.grid(axis="y")
