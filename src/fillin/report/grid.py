"""The result figures of Díaz Romo's thesis: each score against the share hidden."""

from functools import partial
from typing import Any

import numpy as np

from fillin.comparison.result import Comparison
from fillin.profiling.histograms import MOST_PANELS
from fillin.recommendation.metrics import f1
from fillin.report.axes import LEAST_SECONDS, log_ticks, number_ticks, share_ticks
from fillin.report.charts import Axes, Chart, Panel
from fillin.report.scores import MEANINGS, TITLES
from fillin.report.style import PALETTE, Mark
from fillin.report.wording import duration

_SCORES = {
    "table": ("error", "nrmse", "seconds"),
    "ratings": ("f1", "precision", "recall", "list_length", "rmse", "seconds"),
}
_PANEL = ["data", "mechanism", "rows"]
_OTHERS = Mark("#d3dae1", "none", "■", "solid")


def is_grid(trials: Any) -> bool:
    """Tell a grid, which tries every rate on each size, from random samples."""
    rates = trials.groupby(_PANEL)["rate"].nunique()
    return bool(len(rates) and (rates > 1).mean() >= 0.5)


def grid_means(finished: Any, scores: list[str]) -> Any:
    """Average the repeats. F1 is taken of the mean precision and recall, as in the thesis."""
    means = finished.groupby([*_PANEL, "method", "rate"], sort=False)[scores].mean().reset_index()
    if "f1" in scores:
        means["f1"] = list(map(f1, means["precision"], means["recall"]))
    return means.sort_values("rate", kind="stable")


def grid_charts(result: Comparison, finished: Any, marks: dict[str, Mark]) -> list[Chart]:
    """Describe one chart a score, with a line for each method and a panel for each size."""
    if not is_grid(finished):
        return []
    scores = list(dict.fromkeys([*_SCORES[result.task], result.score]))
    if result.task == "ratings" and result.score == "error":
        scores.remove("error")  # RMSE draws the same picture.
    means = grid_means(finished, scores)
    keys = _PANEL
    if len(means[keys].drop_duplicates()) > MOST_PANELS:
        keys = ["data"]
        means = means.groupby(["data", "method", "rate"])[scores].mean().reset_index()
    # A baseline that predicts no rating takes no time, and would squeeze the other lines.
    idle = finished.groupby("method")["error"].count().loc[lambda count: count == 0].index
    means.loc[means["method"].isin(idle), "seconds"] = np.nan
    coloured = _coloured(result.standings, marks)
    return [
        _chart(means.dropna(subset=score), score, keys, coloured)
        for score in scores
        if means[score].notna().any()
    ]


def _coloured(standings: Any, marks: dict[str, Mark]) -> dict[str, Mark]:
    """Choose whom to tell apart: all, or else the leaders and the baselines."""
    if len(marks) <= len(PALETTE):
        return marks
    leaders = standings[(np.arange(len(standings)) < 5) | standings["baseline"]]
    return {method: marks[method] for method in leaders["method"]}


def _chart(means: Any, score: str, keys: list[str], coloured: dict[str, Mark]) -> Chart:
    present = set(means["method"])
    legend = {method: mark for method, mark in coloured.items() if method in present}
    noun = "users" if "f1" in means else "rows"
    several = means["data"].nunique() > 1
    panels = []
    for (data, *rest), lines in means.groupby(keys):
        # Sizes of one data set share their scale, so that they can be compared.
        alike = means[(means["data"] == data) & means["method"].isin(legend)][score]
        draw = partial(_draw, lines, score, legend, _limits(alike, score))
        mechanism = f", {rest[0]}" if rest and means["mechanism"].nunique() > 1 else ""
        size = f"{rest[1]:,} {noun}{mechanism}" if rest else ""
        panels.append(Panel(draw, str(data), size) if several else Panel(draw, size))
    others = {"others": _OTHERS} if len(legend) < len(present) else {}
    small = len(panels) > 2
    return Chart(
        "time" if score == "seconds" else score.replace("_", "-"),
        TITLES[score],
        MEANINGS[score],
        panels,
        "small" if small else "half",
        1.9 if small else 2.8,
        legend | others,
    )


def _limits(values: Any, score: str) -> tuple[float, float]:
    """Span the values, but let a wild error leave the chart rather than flatten the rest."""
    unbounded = score in ("error", "nrmse", "relative_energy")
    ceiling = max(1.6, 2 * values.median()) if unbounded else np.inf
    return values.min(), min(values.max(), ceiling)


def _draw(
    lines: Any, score: str, marks: dict[str, Mark], limits: tuple[float, float], axes: Axes
) -> None:
    for method, line in lines.groupby("method"):
        style = marks.get(method, _OTHERS).line(zorder=3 if method in marks else 2)
        axes.plot(line["rate"], line[score], markersize=3.2, linewidth=1.2, **style)
    low, high = np.nan_to_num(limits)
    if score == "seconds":
        axes.set(yscale="log", ylim=np.maximum([low, high], LEAST_SECONDS) * [1 / 1.6, 1.6])
        log_ticks(axes.yaxis, duration)
    else:
        margin = 0.07 * (high - low) or 0.05
        axes.set_ylim(low - margin, high + margin)
        number_ticks(axes.yaxis, 5)
    share_ticks(axes.xaxis, 4)
    axes.set_xlabel("Hidden", labelpad=2)
    axes.grid(axis="y")
