"""A comparison's scores over many samples: by method, R package, domain, sparsity and size."""

from functools import partial
from typing import Any

import numpy as np

from fillin.comparison.result import Comparison
from fillin.core.arrays import Floats
from fillin.methods.registry import all_methods
from fillin.report.axes import LEAST_SECONDS, height_for, log_ticks, name_rows, share_ticks
from fillin.report.charts import Axes, Chart, Panel
from fillin.report.scores import TITLES
from fillin.report.style import INK, OBSERVED, Mark, method_marks
from fillin.report.wording import compact, duration

_BOXES = "A box holds half of the trials, its dot is the median, and its whiskers hold 90%."
_OURS = "These are fillin's methods, grouped by the R package that is known for them."
_FLOORS = {"seconds": LEAST_SECONDS, "nrmse": 1e-3}


def sample_charts(result: Comparison, finished: Any, marks: dict[str, Mark]) -> list[Chart]:
    """Describe the figures that the trials of tables allow: none if all were alike."""
    trials = finished.assign(cells=finished["rows"] * finished["columns"])
    if result.task != "table" or len(trials[["data", "cells", "rate"]].drop_duplicates()) < 2:
        return []
    # All scales are logarithmic, as these scores span many powers of ten.
    trials = trials.assign(**{name: trials[name].clip(lower=at) for name, at in _FLOORS.items()})
    package_of = {each.name: each.r_package for each in all_methods() if each.r_package}
    package_of["auto"] = "auto"
    trials["package"] = trials["method"].map(package_of)
    packages: dict[str, Mark] = {}
    for method, mark in method_marks(package_of).items():
        if package_of[method] in set(trials["package"]):
            packages.setdefault(package_of[method], mark)  # That of its first method.
    by, series, note = ("package", packages, _OURS) if len(packages) > 1 else ("method", marks, "")
    charts = [_boxes(trials, score, "method", marks) for score in ("nrmse", "seconds")]
    if by == "package":
        charts += [_boxes(trials, score, by, series, note) for score in ("nrmse", "seconds")]
    if trials["domain"].nunique() > 1:
        charts.append(_boxes(trials, "seconds", "domain", {}))
    if trials["rate"].nunique() > 1:
        charts.append(_sparsity(trials.dropna(subset=["nrmse", by]), by, series))
    if trials["cells"].nunique() > 1:
        panels = [
            Panel(partial(_draw_sizes, trials, score, by, series), title)
            for score, title in (("nrmse", "Median NRMSE"), ("seconds", "Median time"))
            if trials[score].notna().any()
        ]
        charts.append(Chart("size", "Against the table's size", note, panels, legend=series))
    return charts


def fitted_band(x: Floats, y: Floats, at: Floats) -> tuple[Floats, Floats]:
    """Return a least-squares line at some points, and half the width of its 95% band."""
    from scipy.special import stdtrit

    centred = x - x.mean()
    slope = centred @ y / (centred @ centred)
    residuals = y - y.mean() - slope * centred
    leverage = 1 / len(x) + (at - x.mean()) ** 2 / (centred @ centred)
    errors = np.sqrt(residuals @ residuals / (len(x) - 2) * leverage)
    return y.mean() + slope * (at - x.mean()), stdtrit(len(x) - 2, 0.975) * errors


def _boxes(trials: Any, score: str, by: str, marks: dict[str, Mark], note: str = "") -> Chart:
    groups = trials.dropna(subset=score).groupby(by)[score]
    quantiles = groups.quantile(np.array([0.05, 0.25, 0.5, 0.75, 0.95])).unstack()
    panels = [Panel(partial(_draw_boxes, quantiles, score, marks))] if len(quantiles) else []
    title = f"{TITLES[score]} by {by}"
    name = title.lower().replace(" ", "-")
    return Chart(name, title, note or _BOXES, panels, height=height_for(len(quantiles), 0.9))


def _sparsity(trials: Any, by: str, marks: dict[str, Mark]) -> Chart:
    key = "domain" if trials["domain"].nunique() > 1 else "data"
    parts = trials.groupby(key)
    panels = [
        Panel(partial(_draw_fits, part, by, marks), str(name) if len(parts) > 1 else "")
        for name, part in parts
    ]
    caption = "A straight line through the logarithm of each trial's NRMSE, with its 95% band."
    return Chart("sparsity", "NRMSE against sparsity", caption, panels, height=2.6, legend=marks)


def _draw_boxes(quantiles: Any, score: str, marks: dict[str, Mark], axes: Axes) -> None:
    quantiles = quantiles.sort_values(0.5)
    colours = [marks.get(name, Mark(OBSERVED)).colour for name in quantiles.index]
    rows = np.arange(len(quantiles))
    least, low, median, high, most = quantiles.to_numpy().T
    axes.hlines(rows, least, most, colours, linewidth=1)
    axes.barh(rows, high - low, 0.62, low, color=colours)
    axes.plot(median, rows, "o", color="white", markeredgecolor=INK, markersize=4)
    axes.set(xscale="log", xlim=(least.min() / 1.5, most.max() * 1.5))
    name_rows(axes, quantiles.index)
    log_ticks(axes.xaxis, duration if score == "seconds" else compact)
    axes.grid(axis="x")


def _draw_fits(trials: Any, by: str, marks: dict[str, Mark], axes: Axes) -> None:
    for name, part in trials.groupby(by):
        rates, errors, mark = part["rate"].to_numpy(), part["nrmse"].to_numpy(), marks[name]
        if len(rates) < 3 or not np.ptp(rates):
            axes.plot(rates, errors, **mark.line(linestyle="none"))
            continue
        at = np.linspace(rates.min(), rates.max(), 21)
        line, margin = fitted_band(rates, np.log(errors), at)
        low, high = np.exp(line - margin), np.exp(line + margin)
        axes.fill_between(at, low, high, color=mark.colour, alpha=0.09, linewidth=0)
        axes.plot(at, np.exp(line), markevery=20, **mark.line())
    axes.set(yscale="log", xlabel="Hidden", ylabel="NRMSE")
    share_ticks(axes.xaxis)
    log_ticks(axes.yaxis)
    axes.grid(axis="y")


def _draw_sizes(trials: Any, score: str, by: str, marks: dict[str, Mark], axes: Axes) -> None:
    sizes = np.log(trials["cells"])
    bins = sizes if sizes.nunique() <= 8 else np.digitize(sizes, sizes.quantile(np.arange(6) / 6))
    medians = trials.assign(bin=bins).groupby([by, "bin"])[["cells", score]].median()
    for name, line in medians.groupby(by):
        axes.plot(line["cells"], line[score], markersize=4, **marks[name].line())
    axes.set(xscale="log", yscale="log", xlabel="Rows \N{MULTIPLICATION SIGN} columns")
    log_ticks(axes.xaxis)
    log_ticks(axes.yaxis, duration if score == "seconds" else compact)
    axes.grid(axis="y")
