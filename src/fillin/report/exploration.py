"""Charts of correlations, principal components and clusters."""

import math
from functools import partial

import numpy as np

from fillin.profiling.exploration import Exploration
from fillin.report.axes import number_ticks, paint, share_ticks, write_cell
from fillin.report.charts import Axes, Chart, Panel, Size
from fillin.report.style import ACCENT, DIVERGING, INK, OBSERVED, Mark, mark_at
from fillin.report.wording import all_shortened, percent

_MOST_NAMED = 14
_LINE_INCHES = 0.15
_SCALE = dict(zip(("-1", "-0.5", "0", "0.5", "1"), DIVERGING[::-1], strict=True))


def exploration_charts(found: Exploration | None, rows: str, columns: str) -> list[Chart]:
    """Describe the three charts. `rows` and `columns` are what those are called."""
    if found is None:
        return []
    needed = int(np.searchsorted(found.explained.cumsum(), 0.9)) + 1
    sizes = np.bincount(found.clusters) / len(found.clusters)
    size: Size = "wide" if len(found.names) > _MOST_NAMED else "half"
    return [
        Chart(
            "correlations",
            f"Correlations between {columns}",
            f"Blue {columns} rise together; orange ones move apart. {_closest_pair(found)}",
            [Panel(partial(_draw_correlations, found))],
            size,
            height=float(np.clip(1.05 + _LINE_INCHES * len(found.names), 3.4, 7.5)),
            legend=_SCALE,
        ),
        Chart(
            "variance",
            "Explained variance",
            f"{needed} of {len(found.names)} principal components hold 90% of the variance. "
            f"The fewer, the better the {columns} can fill each other.",
            [Panel(partial(_draw_variance, found))],
            legend={"each": Mark(OBSERVED), "running total": Mark(ACCENT, "o", "●")},
        ),
        Chart(
            "clusters",
            f"{rows.capitalize()} on the first two components",
            f"{len(found.points):,} {rows}, coloured by k-means, which finds clusters "
            "even where there are none.",
            [Panel(partial(_draw_clusters, found))],
            legend={
                f"{slot + 1} ({percent(share)})": mark_at(slot) for slot, share in enumerate(sizes)
            },
        ),
    ]


def _closest_pair(found: Exploration) -> str:
    sizes = np.triu(np.nan_to_num(abs(found.correlations)), 1)
    if not sizes.any():
        return ""
    first, second = np.unravel_index(sizes.argmax(), sizes.shape)
    names = f"{found.names[first]} and {found.names[second]}"
    return f"The closest are {names} ({found.correlations[first, second]:.2f})."


def _draw_correlations(found: Exploration, axes: Axes) -> None:
    names = all_shortened(found.names, 16)
    count = len(names)
    paint(axes, found.correlations, _SCALE, vmin=-1, vmax=1)
    for axis, pixels in ((axes.xaxis, axes.bbox.width), (axes.yaxis, axes.bbox.height)):
        step = math.ceil(count * _LINE_INCHES / (pixels / axes.figure.dpi - 1))
        axis.set_ticks(range(0, count, step), names[::step], color=INK)
    if max(map(len, names)) > (3 if count <= _MOST_NAMED else 1):
        for label in axes.get_xticklabels():
            label.set(rotation=60, ha="right", va="center", rotation_mode="anchor")
    if count <= 7:
        for place, value in np.ndenumerate(found.correlations):
            if place[0] != place[1] and not np.isnan(value):
                write_cell(axes, place, f"{value:z.2f}", abs(float(value)))


def _draw_variance(found: Exploration, axes: Axes) -> None:
    components = np.arange(1, len(found.explained) + 1)
    axes.bar(components, found.explained, color=OBSERVED)
    axes.plot(components, found.explained.cumsum(), color=ACCENT, marker="o", markersize=3)
    axes.set(xlabel="Component", xlim=(0.4, len(components) + 0.6), ylim=(0, 1.04))
    number_ticks(axes.xaxis, 8, whole=True)
    share_ticks(axes.yaxis)
    axes.grid(axis="y")


def _draw_clusters(found: Exploration, axes: Axes) -> None:
    for cluster in range(found.clusters.max() + 1):
        style = mark_at(cluster).line(linestyle="none", markeredgewidth=0)
        size = 5 if len(found.points) < 400 else 3.6
        axes.plot(*found.points[found.clusters == cluster].T, markersize=size, alpha=0.7, **style)
    first, second = map(percent, found.explained[:2])
    axes.set(xlabel=f"First component ({first})", ylabel=f"Second component ({second})")
    number_ticks(axes.xaxis)
    number_ticks(axes.yaxis)
    axes.grid()
