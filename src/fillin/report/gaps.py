"""The map of a table's gaps, and the patterns that they fall in."""

import math
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from fillin.core.arrays import Floats
from fillin.core.wording import counted
from fillin.profiling.patterns import GapCounts, in_bands
from fillin.report.axes import number_ticks
from fillin.report.charts import Axes, Chart, Panel
from fillin.report.parts import Cell, Heading, Listing, Section
from fillin.report.style import BLANK, GAP, INK, Mark
from fillin.report.wording import all_shortened, named, percent, value_of

_MOST_COLUMNS, _MOST_NAMES, _BANDS_AN_INCH = 200, 45, 52
_SCALE = {"a few": Mark("#f8d5b9"), "half": Mark("#e69a5c"), "all": Mark(GAP)}


def gap_map(found: GapCounts, names: list[str], times: tuple[Floats, bool] | None) -> Chart:
    """Describe the map of a table that has gaps. `times` are as in `TableProfile`."""
    gapped = np.count_nonzero(found.by_column)
    shown = np.sort(np.argsort(-found.by_column, kind="stable")[: min(gapped, _MOST_COLUMNS)])
    labels, rows = [names[column] for column in shown], found.n_rows
    which = "Columns with gaps" if gapped == len(shown) else f"The {len(shown)} emptiest columns"
    return Chart(
        "map",
        "Map of the gaps",
        f"{which}, from the first row to the last. Each stripe is a run of rows.",
        [Panel(partial(_draw_map, found.bands[:, shown], labels, rows, times))],
        "wide",
        0.6 + 0.19 * min(max(len(shown), 4), _MOST_NAMES),
        {"no gaps": Mark(BLANK)} | _SCALE,
    )


def patterns(found: GapCounts, names: list[str]) -> Section:
    """Tabulate the commonest sets of columns that are missing together."""
    shares = found.pattern_rows / found.n_rows
    rows = [
        [
            Cell(named(compress(names, pattern), 20) or "Nothing"),
            Cell(f"{count:,}"),
            Cell(percent(share), bar=share),
        ]
        for pattern, count, share in zip(found.patterns, found.pattern_rows, shares, strict=True)
    ]
    headings = [Heading("Missing"), Heading("Rows", True), Heading("Share", True)]
    patterns = counted(found.n_patterns, "pattern")
    caption = f"Of {patterns}, these cover {percent(shares.sum())} of the rows."
    return Section("What is missing together", (), Listing(headings, rows, caption))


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
    step = math.ceil(len(names) / _MOST_NAMES)
    axes.set_yticks(range(0, len(names), step), all_shortened(names, 20)[::step], color=INK)
    number_ticks(axes.xaxis, whole=True)
    axes.set(xlabel="Row", xlim=extent[:2], ylim=extent[2:])
    if times and times[1] and (np.diff(times[0]) >= 0).all():
        places = np.linspace(0.1 * rows, 0.9 * rows, 3 if room < 200 else 6).astype(int)
        labels = [value_of("date", time).replace(" ", "\n") for time in times[0][places]]
        axes.set(xlabel="", xticks=places + 1, xticklabels=labels)
