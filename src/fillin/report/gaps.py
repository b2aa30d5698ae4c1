"""Charts of where a table's gaps are."""

from functools import partial
from typing import Any

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.wording import counted
from fillin.profiling.patterns import GapCounts, in_bands
from fillin.report.axes import height_for, name_rows, number_ticks
from fillin.report.charts import Axes, Chart, Panel
from fillin.report.style import BLANK, GAP, RULE, Mark
from fillin.report.wording import percent, value_of

_MOST_COLUMNS = 200
_BANDS_AN_INCH = 52
_SCALE = {"a few": Mark("#f8d5b9"), "half": Mark("#e69a5c"), "all": Mark(GAP)}


def gap_charts(
    found: GapCounts, names: list[str], times: tuple[Floats, bool] | None = None
) -> list[Chart]:
    """Describe the charts of a table that has gaps. `times` are as in `TableProfile`."""
    rows = int(found.by_row.sum())
    gapped = np.count_nonzero(found.by_column)
    emptiest = np.argsort(-found.by_column, kind="stable")[: min(gapped, _MOST_COLUMNS)]
    shown = np.sort(emptiest)
    labels = [names[column] for column in shown]
    height = height_for(len(shown))
    which = "Columns with gaps" if gapped == len(shown) else f"The {len(shown)} emptiest columns"
    return [
        Chart(
            "map",
            "Map of the gaps",
            f"{which}, from the first row to the last. Each stripe is a run of rows.",
            [Panel(partial(_draw_map, found.bands[:, shown], labels, rows, times))],
            "wide",
            height,
            {"no gaps": Mark(BLANK)} | _SCALE,
        ),
        Chart(
            "patterns",
            "Commonest patterns",
            f"Each stack of dots is a set of columns that go missing together. Of "
            f"{counted(found.n_patterns, 'pattern')}, these cover "
            f"{percent(found.pattern_rows.sum() / rows)} of the rows.",
            [Panel(partial(_draw_patterns, found, shown, labels))],
            height=max(height, 2.2),
        ),
    ]


def _draw_map(bands: Floats, names: list[str], rows: int, times: Any, axes: Axes) -> None:
    from matplotlib.colors import LinearSegmentedColormap

    extent = (0.5, rows + 0.5, len(names) - 0.5, -0.5)
    # A band that was narrower than a pixel would vanish, and its gaps with it.
    room = int((axes.bbox.width / axes.figure.dpi - 1.6) * _BANDS_AN_INCH)
    bands = in_bands(bands, room)
    # A run of rows with no gap at all stands apart from one with very few.
    shares = np.where(bands > 0, bands, np.nan).T
    colours = LinearSegmentedColormap.from_list("", [mark.colour for mark in _SCALE.values()])
    axes.imshow(shares, colours.with_extremes(bad=BLANK), aspect="auto", clim=(0, 1), extent=extent)
    axes.tick_params(length=0, pad=5)
    axes.spines["bottom"].set_visible(False)
    axes.hlines(np.arange(len(names) - 1) + 0.5, *extent[:2], "white", lw=min(2, 50 / len(names)))
    name_rows(axes, names)
    number_ticks(axes.xaxis, whole=True)
    axes.set(xlabel="Row", xlim=extent[:2])
    if times and times[1] and (np.diff(times[0]) >= 0).all():
        places = np.linspace(0.1 * rows, 0.9 * rows, 3 if room < 200 else 6).astype(int)
        labels = [value_of("date", time).replace(" ", "\n") for time in times[0][places]]
        axes.set(xlabel="", xticks=places + 1, xticklabels=labels)


def _draw_patterns(found: GapCounts, shown: Ints, names: list[str], axes: Axes) -> None:
    patterns = found.patterns[:, shown]
    size = min(8, 55 * height_for(len(names), 0) / len(names))
    for position, pattern in enumerate(patterns):
        if len(missing := np.flatnonzero(pattern)):
            axes.plot([position] * 2, missing[[0, -1]], color=GAP, linewidth=1, zorder=3)
    for cells, colour in ((~patterns, RULE), (patterns, GAP)):
        axes.plot(*np.nonzero(cells), "o", color=colour, markersize=size, markeredgewidth=0)
    labels = [percent(rows / found.by_row.sum()).removesuffix("%") for rows in found.pattern_rows]
    axes.set_xticks(range(len(patterns)), labels)
    axes.xaxis.tick_top()
    axes.xaxis.set_label_position("top")
    axes.tick_params(length=0)
    axes.spines["bottom"].set_visible(False)
    axes.set(xlabel="% of rows", xlim=(-0.5, max(len(patterns), 5) - 0.5))
    name_rows(axes, names, 18)
