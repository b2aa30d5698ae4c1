"""Error against time, with the methods that nothing beats on both."""

from functools import partial
from typing import Any

import numpy as np

from fillin.comparison.paired import HIGHER_IS_BETTER
from fillin.comparison.result import Comparison
from fillin.core.arrays import Bools, Floats
from fillin.core.errors import listed
from fillin.report.axes import number_ticks
from fillin.report.charts import Axes, Chart, Panel
from fillin.report.scores import TITLES, ceiling
from fillin.report.style import ACCENT, Mark
from fillin.report.wording import duration

# Times are drawn on a logarithmic scale, which cannot show 0.
_LEAST_SECONDS = 1e-5


def unbeaten(costs: Floats, seconds: Floats) -> Bools:
    """Tell which entries no other matches on both counts and beats on one."""
    no_worse = (costs[:, None] >= costs) & (seconds[:, None] >= seconds)
    better = (costs[:, None] > costs) | (seconds[:, None] > seconds)
    return np.logical_not((no_worse & better).any(axis=1))


def frontier_chart(result: Comparison, marks: dict[str, Mark]) -> Chart:
    """Describe the chart. It has no panel if no method finished."""
    score = result.score
    scored = result.standings.dropna(subset=[score, "seconds"])
    costs = scored[score].to_numpy(float) * (-1 if score in HIGHER_IS_BETTER else 1)
    scored = scored.assign(unbeaten=unbeaten(costs, scored["seconds"].to_numpy(float)))
    leaders = listed(scored[scored["unbeaten"]].sort_values("seconds")["method"])
    return Chart(
        "frontier",
        f"{TITLES[score]} against time",
        f"The line joins the methods that nothing beats on both: {leaders}.",
        [Panel(partial(_draw, scored, score, marks))] if len(scored) else [],
        "wide",
        legend={method: marks[method] for method in scored["method"]},
    )


def _draw(scored: Any, score: str, marks: dict[str, Mark], axes: Axes) -> None:
    from matplotlib.ticker import LogLocator

    values = scored[score].to_numpy(float)
    seconds = scored["seconds"].to_numpy(float).clip(_LEAST_SECONDS)
    # One wild method must not flatten the rest: it is pinned to the top, under an arrow.
    near = values[values <= ceiling(values)]
    spread = np.ptp(near) or 0.1
    heights = values.clip(max=near.max() + 0.15 * spread)
    axes.set(xscale="log", xlim=(seconds.min() / 3.2, seconds.max() * 3.2))
    axes.set_ylim(heights.min() - 0.14 * spread, heights.max() + 0.12 * spread)

    steps = np.flatnonzero(scored["unbeaten"])
    steps = steps[seconds[steps].argsort()]
    xs = np.append(seconds[steps].repeat(2), axes.get_xlim()[1])
    worst = axes.get_ylim()[score not in HIGHER_IS_BETTER]
    ys = np.append(worst, heights[steps].repeat(2))
    axes.fill_between(xs, ys, worst, color=ACCENT, alpha=0.05, linewidth=0)
    axes.plot(xs, ys, color="#9cc3dd", linewidth=1.5, zorder=1)
    for method, x, y in zip(scored["method"], seconds, heights, strict=True):
        axes.plot(
            x, y, markersize=8, markeredgecolor="white", markeredgewidth=0.6, **marks[method].line()
        )
    for x, y in np.column_stack([seconds, heights])[heights < values]:
        axes.annotate("↑", (x, y), (0, 6), textcoords="offset points", ha="center")
    better = "higher" if score in HIGHER_IS_BETTER else "lower"
    axes.set_ylabel(f"{TITLES[score]} ({better} is better)")
    axes.set_xlabel("Time")
    multiples = (1, 3) if seconds.max() < 30 * seconds.min() else (1,)
    axes.xaxis.set_major_locator(LogLocator(subs=multiples, numticks=8))
    axes.xaxis.set_major_formatter(lambda seconds, _: duration(seconds))
    axes.minorticks_off()
    number_ticks(axes.yaxis, 6)
    axes.grid(axis="y")
