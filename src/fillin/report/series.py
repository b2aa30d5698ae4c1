"""Known and filled values along time."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.wording import counted
from fillin.data.tables.table import Table
from fillin.profiling.outages import Outage
from fillin.report.axes import value_ticks
from fillin.report.charts import Axes, Chart, Panel
from fillin.report.style import ACCENT, GAP, Mark
from fillin.report.wording import value_of

_MOST_SERIES, _MOST_CLOSE_VIEWS, _MOST_POINTS = 14, 4, 240
_STEPS = {60: "minute", 3600: "hour", 86_400: "day", 604_800: "week"}
_LEGEND = {"known": Mark(ACCENT), "filled": Mark(GAP)}


def outage_in_words(outage: Outage, dated: bool) -> str:
    """Say how long a run of gaps is, and when it was."""
    first, last = (value_of("date", time) if dated else f"{time:.12g}" for time in outage.times)
    step = np.ptp(outage.times) / max(len(outage) - 1, 1) if dated else 0
    length = counted(len(outage), _STEPS.get(step, "row"))
    return f"{length}, {first} to {last}" if first != last else f"{length}, {first}"


def series_charts(
    table: Table, outages: Sequence[Outage], layers: Floats, grade: Callable[[Outage], str]
) -> list[Chart]:
    """Draw columns of numbers whole, and their longest outages closely.

    `layers` are (3, n, p): the values with their fills, and the ends of the fills' intervals.
    """
    outages = [each for each in outages if not table.levels[each.column]][:_MOST_SERIES]

    def panel(outage: Outage, rows: Ints, note: str) -> Panel:
        draw = partial(_draw, table, rows, outage.column, layers)
        return Panel(draw, table.names[outage.column], note)

    close: dict[tuple[float, float], Panel] = {}
    for outage in outages:
        # Columns that were out together would all show the same days.
        if len(outage) > 1 and len(close) < _MOST_CLOSE_VIEWS and outage.times not in close:
            around = max(len(outage), 10)
            rows = outage.series[max(0, outage.run.start - around) : outage.run.stop + around]
            note = f"{outage_in_words(outage, table.dated)}. Grade: {grade(outage)}"
            close[outage.times] = panel(outage, rows, note)
    whole = [panel(each, each.series, "") for each in outages]
    caption = "A band is the fills' interval, where the method gives one. Long series are averaged."
    if table.group is not None:
        caption += " Each column shows the series that has its longest run of gaps."
    return [
        Chart("outages", "The longest outages", "", [*close.values()], height=1.9, legend=_LEGEND),
        Chart("series", "From start to end", caption, whole, height=1.5, legend=_LEGEND),
    ]


def _draw(table: Table, rows: Ints, column: int, layers: Floats, axes: Axes) -> None:
    assert table.time is not None
    bins = np.arange(len(rows)) * min(len(rows), _MOST_POINTS) // len(rows)

    def means(values: Floats) -> Floats:
        seen = np.isfinite(values)
        with np.errstate(invalid="ignore"):
            return np.bincount(bins, np.where(seen, values, 0)) / np.bincount(bins, seen)

    times = means(table.time[rows])
    fills, low, high = np.where(table.wanted[rows, column], layers[:, rows, column], np.nan)
    axes.fill_between(times, means(low), means(high), color=GAP, alpha=0.2, linewidth=0.8)
    for values, colour in ((table.values[rows, column], ACCENT), (fills, GAP)):
        line = means(values)
        # A value between two gaps has no line to show it.
        alone = np.isnan(np.append(line[1:], np.nan)) & np.isnan(np.append(np.nan, line[:-1]))
        axes.plot(times, line, ".-", color=colour, linewidth=1, markersize=3, markevery=alone)
    value_ticks(axes.xaxis, "date" if table.dated else "number")
    value_ticks(axes.yaxis, "number")
    axes.grid(axis="y")
