"""Histograms, alone or with the fills beside the observed values."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fillin.core.wording import counted
from fillin.profiling.histograms import Histogram
from fillin.report.axes import value_ticks
from fillin.report.charts import Axes, Chart, Panel, worst
from fillin.report.style import GAP, MUTED, OBSERVED, Mark
from fillin.report.wording import all_shortened, compact, percent


def histograms_chart(title: str, caption: str, histograms: Sequence[Histogram]) -> Chart:
    """Draw one small panel a column."""
    panels = [Panel(partial(_draw_histogram, each), each.name) for each in histograms]
    if any(each.clipped for each in histograms):
        caption += " An arrow marks a chart whose end bars also hold far values."
    return Chart("histograms", title, caption, panels, "small", 1.35)


def fills_chart(columns: Sequence[tuple[Histogram, int]], word: str) -> Chart:
    """Draw each column's observed values and fills, given with the number of its gaps."""
    shown, which = worst(columns, lambda pair: -pair[1], "most gaps")
    caption = (
        "Each on a scale of its own. They need not match: the rows with gaps may differ from "
        f"the rest. Look for fills that make no sense.{which}"
    )
    chart = histograms_chart(f"Observed beside {word}", caption, [each for each, _ in shown])
    notes = (counted(gaps, "gap") for _, gaps in shown)
    panels = [replace(panel, note=note) for panel, note in zip(chart.panels, notes, strict=True)]
    legend = {"observed": Mark(OBSERVED), word: Mark(GAP)}
    return replace(chart, name="distributions", panels=panels, legend=legend)


def _draw_histogram(histogram: Histogram, axes: Axes) -> None:
    """Draw the observed values upwards, and any fills downwards."""
    if histogram.categories:
        _draw_categories(histogram, axes)
        return
    edges, (observed, *fills) = histogram.edges, histogram.shares
    # One outline of all the bars, parted by slits, draws far quicker than one shape a bar.
    slit = 0.05 * (edges[1] - edges[0])
    sides = np.column_stack([edges[:-1] + slit, edges[1:] - slit]).ravel()
    # Each side has its own scale: a few fills would otherwise dwarf the observed values.
    depth = 0.7 * observed.max() if fills else 0.0
    series = [(observed, OBSERVED), *((-depth * part / part.max(), GAP) for part in fills)]
    for shares, colour in series:
        heights = np.column_stack([shares, np.zeros(len(shares))]).ravel()
        axes.fill_between(sides, heights, step="post", color=colour, linewidth=0)
    axes.set(xlim=(edges[0] - slit, edges[-1] + slit), ylim=(-1.1 * depth, 1.05 * observed.max()))
    axes.set_yticks([])
    middles = (edges[:-1] + edges[1:]) / 2
    names = [compact(middle) for middle in middles]
    if histogram.kind == "number" and sum(len(name) + 1 for name in names) <= 20:
        axes.set_xticks(middles, names)
    else:
        value_ticks(axes.xaxis, histogram.kind)
    if histogram.clipped:
        axes.text(1, 1, "↔", color=MUTED, ha="right", va="top", transform=axes.transAxes)


def _draw_categories(histogram: Histogram, axes: Axes) -> None:
    """Write each category on its bar, where a long one has room."""
    observed, *fills = histogram.shares
    rows = np.arange(len(observed))
    axes.barh(rows, observed, 0.66 if fills else 0.8, color=OBSERVED, alpha=0.7)
    shares = [percent(share) for share in observed]
    for filled in fills:
        axes.barh(rows + 0.4, filled, 0.16, color=GAP)
        shares = [f"{share} → {percent(fill)}" for share, fill in zip(shares, filled, strict=True)]
    names = all_shortened(histogram.categories, 14 if fills else 21)
    for row, (name, share) in enumerate(zip(names, shares, strict=True)):
        axes.text(0.015, row, name, va="center_baseline")
        axes.text(0.99, row, share, va="center_baseline", ha="right")
    axes.set(xlim=(0, 1), ylim=(max(len(rows), 5) - 0.45, -0.5), xticks=[], yticks=[])
    axes.spines["bottom"].set_visible(False)
