"""Error against time, with the methods that nothing beats on both."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from fillin.arrays import Bools, Floats
from fillin.errors import listed
from fillin.evaluation.result import Comparison
from fillin.report.axes import log_ticks, number_ticks
from fillin.report.charts import Chart, Panel
from fillin.report.labelling import label_points
from fillin.report.scores import TITLES
from fillin.report.style import Mark
from fillin.report.wording import duration, shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LEAST_SECONDS = 1e-5


def unbeaten(costs: Floats, seconds: Floats) -> Bools:
    """Tell which entries no other matches on both counts and beats on one."""
    no_worse = (costs[:, None] >= costs) & (seconds[:, None] >= seconds)
    better = (costs[:, None] > costs) | (seconds[:, None] > seconds)
    return ~(no_worse & better).any(axis=1)


def frontier_chart(result: Comparison, marks: dict[str, Mark]) -> Chart:
    """Describe the chart. It has no panel if no method finished."""
    score = result.score
    scored = result.standings.dropna(subset=[score, "seconds"])
    costs = scored[score].to_numpy(float) * (-1 if score == "ndcg" else 1)
    scored = scored.assign(unbeaten=unbeaten(costs, scored["seconds"].to_numpy(float)))
    leaders = listed(scored[scored["unbeaten"]].sort_values("seconds")["method"])
    return Chart(
        "frontier",
        f"{TITLES[score]} against time",
        f"The line joins the methods that nothing beats on both: {leaders}.",
        [Panel(partial(_draw, scored, score, marks))] if len(scored) else [],
        "wide",
        height=3.3 if len(scored) <= 12 else 4.8,
    )


def _draw(scored: Any, score: str, marks: dict[str, Mark], axes: "Axes") -> None:
    scored = scored.sort_values("unbeaten", ascending=False, kind="stable")
    values = scored[score].to_numpy(float)
    seconds = scored["seconds"].to_numpy(float).clip(_LEAST_SECONDS)
    # One wild method must not flatten the rest: it is pinned to the top, with its value.
    near = values[values <= max(1.6, 1.6 * values.min())]
    spread = np.ptp(near) or 0.1
    heights = values.clip(max=near.max() + 0.15 * spread)
    axes.set(xscale="log", xlim=(seconds.min() / 2, seconds.max() * 2.5))
    axes.set_ylim(heights.min() - 0.14 * spread, heights.max() + 0.12 * spread)

    steps = np.flatnonzero(scored["unbeaten"])
    steps = steps[seconds[steps].argsort()]
    xs, ys = np.append(seconds[steps], axes.get_xlim()[1]), heights[[*steps, steps[-1]]]
    axes.step(xs, ys, where="post", color="#c3d9e8", linewidth=2.5, zorder=1)
    names = []
    for entry, x, y, value in zip(scored.itertuples(), seconds, heights, values, strict=True):
        mark = marks[entry.method]
        if y == value:
            axes.plot([x, x], [entry.low, entry.high], color=mark.colour, linewidth=1, alpha=0.6)
        axes.plot(x, y, markersize=8, markeredgecolor="white", markeredgewidth=0.6, **mark.line)
        names.append(shortened(entry.method, 26) + ("" if y == value else f" ↑{value:,.1f}"))
    label_points(axes, np.column_stack([seconds, heights]), names, list(scored["unbeaten"]))
    better = "higher" if score == "ndcg" else "lower"
    axes.set_ylabel(f"{TITLES[score]} ({better} is better)")
    axes.set_xlabel("Time")
    log_ticks(axes.xaxis, duration)
    number_ticks(axes.yaxis, 6)
    axes.grid(axis="y")
