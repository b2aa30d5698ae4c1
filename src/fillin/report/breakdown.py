"""Each method's error by column, data set and domain."""

from functools import partial
from typing import Any

import numpy as np

from fillin.comparison.result import Comparison
from fillin.report.axes import MOST_NAMES, name_rows, paint, write_cell
from fillin.report.charts import Axes, Chart, Panel
from fillin.report.style import DIVERGING, INK
from fillin.report.wording import all_shortened

_MOST_DATA_SETS = 3
_KEY = "Blue beats the mean, white equals it, and orange is worse. Each row's best is marked."
_SCALE = dict(zip(("0", "0.5", "1", "1.5", "2 or more"), DIVERGING, strict=True))


def breakdown_charts(result: Comparison, finished: Any) -> list[Chart]:
    """Describe the heat maps that the trials allow. Of many tables, columns are not shown."""
    methods = list(result.standings["method"])
    charts = []
    if 1 < finished["domain"].nunique() < finished["data"].nunique():
        charts += _errors_by("domains", "Error by domain", finished, "domain", methods)
    if (count := finished["data"].nunique()) > 1:
        charts += _errors_by("data-sets", "Error by data set", finished, "data", methods)
    if count <= _MOST_DATA_SETS:
        for data, errors in result.column_errors.groupby("data", sort=False):
            name, of = ("columns", "") if count == 1 else (f"columns of {data}", f" of {data}")
            charts += _errors_by(name, f"Error by column{of}", errors, "column", methods)
    return charts


def _errors_by(name: str, title: str, errors: Any, by: str, methods: list[str]) -> list[Chart]:
    errors = errors.dropna(subset="error").astype({by: str})
    if errors.empty:
        return []
    table = errors.groupby([by, "method"])["error"].mean().unstack()
    table = table[[method for method in methods if method in table]]
    table = table.iloc[table.min(axis=1).argsort(kind="stable")]
    caption = f"The easiest come first. {_KEY}"
    if len(table) > MOST_NAMES:
        caption += f" These are {MOST_NAMES} of {len(table):,}, evenly spaced from easy to hard."
        table = table.iloc[np.linspace(0, len(table) - 1, MOST_NAMES).round().astype(int)]
    height = 0.35 + 0.06 * min(24, max(map(len, table.columns))) + 0.22 * len(table)
    return [Chart(name, title, caption, [Panel(partial(_draw, table))], "wide", height, _SCALE)]


def _draw(table: Any, axes: Axes) -> None:
    errors = table.to_numpy(float)
    rows, columns = errors.shape
    paint(axes, errors, _SCALE, vmin=0, vmax=2)
    axes.hlines(np.arange(rows - 1) + 0.5, -0.5, columns - 0.5, "white", linewidth=1.2)
    axes.vlines(np.arange(columns - 1) + 0.5, -0.5, rows - 0.5, "white", linewidth=1.2)
    name_rows(axes, table.index, 18 if axes.bbox.width > 5 * axes.figure.dpi else 13)
    names = all_shortened(table.columns, 24)
    cell_inches = (axes.bbox.width / axes.figure.dpi - 1.4) / columns
    axes.set_xticks(range(columns), names, color=INK)
    axes.xaxis.tick_top()
    if cell_inches < 0.078 * max(map(len, names)):
        for label in axes.get_xticklabels():
            angle = 45 if cell_inches > 0.2 else 90
            label.set(rotation=angle, ha="left", va="center", rotation_mode="anchor")
    best = np.nanargmin(errors, axis=1)
    if cell_inches < 0.34:
        axes.plot(best, range(rows), "o", color=INK, markersize=3.5)
        return
    for place, error in np.ndenumerate(errors):
        if not np.isnan(error):
            text = f"{error:.2f}" if error < 9.995 else ">10"
            weight = "bold" if place[1] == best[place[0]] else "normal"
            write_cell(axes, place, text, abs(error - 1), weight=weight)
