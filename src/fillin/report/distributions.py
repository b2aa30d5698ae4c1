"""Histograms, alone or with the fills laid over the observed values."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from fillin.evaluation.histograms import Histogram
from fillin.report.axes import name_rows, share_ticks, value_ticks
from fillin.report.charts import Chart, Panel
from fillin.report.style import GAP, MUTED, OBSERVED, Mark

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def histograms_chart(
    name: str,
    title: str,
    caption: str,
    histograms: Sequence[Histogram],
    notes: Sequence[str] = (),
    fills: str = "",
) -> Chart:
    """Draw one small panel a column. `fills` names the samples after the first."""
    panels = [
        Panel(partial(draw_histogram, histogram), histogram.name, note)
        for histogram, note in zip(histograms, notes or [""] * len(histograms), strict=True)
    ]
    if any(histogram.clipped for histogram in histograms):
        caption += " An arrow marks a chart whose end bars also hold far values."
    legend = {"observed": Mark(OBSERVED), fills: Mark(GAP)} if fills else {}
    return Chart(name, title, caption, panels, "small", 1.35, legend)


def overall_chart(histogram: Histogram, caption: str) -> Chart:
    """Draw the one histogram of all values."""

    def draw(axes: "Axes") -> None:
        draw_histogram(histogram, axes)
        value_ticks(axes.xaxis, histogram.kind, 8)
        share_ticks(axes.yaxis, 4)
        axes.grid(axis="y")

    return Chart("values", histogram.name, caption, [Panel(draw)], height=2.4)


def draw_histogram(histogram: Histogram, axes: "Axes") -> None:
    """Draw the first sample as bars, and each further one as an outline."""
    if histogram.labels:
        _draw_labels(histogram, axes)
        return
    edges, (observed, *fills) = histogram.edges, histogram.shares
    # One outline of all the bars, parted by slits, draws far quicker than one shape a bar.
    slit = 0.05 * (edges[1] - edges[0])
    sides = np.column_stack([edges[:-1] + slit, edges[1:] - slit]).ravel()
    heights = np.column_stack([observed, np.zeros(len(observed))]).ravel()[:-1]
    axes.fill_between(sides, np.append(heights, 0), step="post", color=OBSERVED, linewidth=0)
    for shares in fills:
        style = {"linewidth": 1.5} if len(fills) == 1 else {"linewidth": 0.9, "alpha": 0.55}
        axes.plot(edges.repeat(2), np.pad(shares.repeat(2), 1), color=GAP, **style)  # type: ignore[arg-type]
    axes.set(xlim=(edges[0] - slit, edges[-1] + slit), ylim=(0, 1.05 * histogram.shares.max()))
    axes.set_yticks([])
    value_ticks(axes.xaxis, histogram.kind)
    if histogram.clipped:
        axes.text(1, 1, "↔", color=MUTED, ha="right", va="top", transform=axes.transAxes)


def _draw_labels(histogram: Histogram, axes: "Axes") -> None:
    observed, fills = histogram.shares[0], histogram.shares[1:]
    rows = np.arange(len(observed))
    series = [(rows, observed, OBSERVED, 0.7)]
    if len(fills):
        series = [(rows - 0.19, observed, OBSERVED, 0.38), (rows + 0.19, fills.mean(0), GAP, 0.38)]
    for positions, shares, colour, thickness in series:
        axes.barh(positions, shares, thickness, color=colour)
    name_rows(axes, histogram.labels, 13)
    spare = max(0, 4 - len(rows)) / 2  # Two labels should not make two slabs.
    axes.set_ylim(len(rows) - 0.5 + spare, -0.5 - spare)
    share_ticks(axes.xaxis, 2)
