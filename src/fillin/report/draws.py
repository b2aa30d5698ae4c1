"""Each column's draws against its main predictor, with those that are out of range."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from fillin.core.arrays import Bools, Floats
from fillin.data.frames.frame import Frame
from fillin.data.tables.columns import Column
from fillin.imputation.multiple.imputations import Imputations
from fillin.profiling.histograms import commonest
from fillin.profiling.predictors import main_predictors
from fillin.report.axes import value_ticks
from fillin.report.charts import Axes, Chart, Panel, worst
from fillin.report.style import GAP, INK, OBSERVED, Mark
from fillin.report.wording import all_shortened, percent, value_of
from fillin.rules.spelling import name_text, value_text

_MOST_CELLS, _MOST_POINTS = 20_000_000, 250
# A value is far out if it passes the known ones by this share of their range.
_FAR = 0.25
_KNOWN, _DRAWN, _OUT = Mark(OBSERVED, "o", "●"), Mark(GAP, "o", "●"), Mark(INK, "x", "✕")


@dataclass(frozen=True)
class Drawn:
    """One column's known values and its draws, each as (2, k): the predictor's, then its own."""

    column: Column
    predictor: Column
    known: Floats
    draws: Floats

    @cached_property
    def out_of_range(self) -> Bools:
        """Tell the draws that are unlike any known row.

        A number is so if it is far out, or negative where no known one is. A category is so at a
        value of the predictor that is far from its own rows, and nearer to another category's.
        """
        (beside, own), (known_beside, known) = self.draws, self.known
        if not self.column.categories:
            low, high = self.column.span
            negative = (own < 0) & (low >= 0) & (self.column.kind == "number")
            # A few known values span less than the column can.
            far = max(_FAR, 3 / np.sqrt(len(known))) * (high - low)
            return negative | (_beyond(own, low, high) > far)
        seen = ~np.isnan(known_beside)
        if self.predictor.categories or not seen.any():
            return np.zeros(len(own), bool)
        nearest, distances = np.full(len(own), np.inf), np.zeros(len(own))
        codes, counts = np.unique(known[seen], return_counts=True)
        for code in codes[counts >= 5]:
            values = known_beside[seen & (known == code)]
            away = _beyond(beside, values.min(), values.max())
            nearest, distances = np.minimum(nearest, away), np.where(own == code, away, distances)
        return distances > np.maximum(nearest, _FAR * np.ptp(known_beside[seen]))

    @property
    def bounds(self) -> tuple[float | None, float | None]:
        """The ends of the known range that draws of a number pass."""
        (low, high), out = self.column.span, self.draws[1, self.out_of_range]
        return low if (out < low).any() else None, high if (out > high).any() else None

    @property
    def rules(self) -> list[str]:
        """Rules that hold draws of a category to the last known one, beyond the known rows."""
        if not self.column.categories or self.predictor.kind != "number":
            return []
        beside, codes = self.known[:, ~np.isnan(self.known[0])]
        codes, out = codes[beside.argsort()].astype(np.intp), self.draws[0, self.out_of_range]
        ends = (
            ("<", np.less, beside.min(), codes[:10]),
            (">", np.greater, beside.max(), codes[-10:]),
        )
        name, predictor = name_text(self.column.name), name_text(self.predictor.name)
        return [
            f"{name} == {value_text(self.column.categories[np.bincount(last).argmax()])} "
            f"if {predictor} {side} {value_text(float(end))}"
            for side, passes, end, last in ends
            if passes(out, end).any()
        ]

    def finding(self) -> str:
        """Name the worst of the draws that are out of range."""
        column, (beside, own) = self.column, self.draws[:, self.out_of_range]
        share = f"{column.name}: {percent(self.out_of_range.mean())} of the draws"
        if not column.categories:
            furthest = value_of(column.kind, own[_beyond(own, *column.span).argmax()])
            low, high = (value_of(column.kind, end) for end in column.span)
            return f"{share}, such as {furthest}, where known values run from {low} to {high}."
        code = np.bincount(own.astype(np.intp)).argmax()
        usual, drawn = self.known[0, self.known[1] == code], beside[own == code]
        ends = np.nanmin(usual), np.nanmax(usual)
        furthest, low, high = (
            value_of(self.predictor.kind, value)
            for value in (drawn[_beyond(drawn, *ends).argmax()], *ends)
        )
        return (
            f"{share}, such as {column.categories[code]} where {self.predictor.name} is "
            f"{furthest}. In known rows that goes with {low} to {high}."
        )


def drawn_columns(result: Imputations) -> list[Drawn]:
    """Read the draws back from the copies: from all, or from as many as a large table allows."""
    table, described = result.table, result.schema.modelled
    filled = np.flatnonzero(table.wanted.any(axis=0) & (table.counts > 0)).tolist()
    # A column on its own is drawn against itself.
    orders = zip(filled, main_predictors(table, filled), strict=True)
    pairs = {column: [[*order, column][0], column] for column, order in orders}
    draws: dict[int, list[Floats]] = {column: [] for column in filled}
    for index in range(min(len(result), max(2, _MOST_CELLS // max(table.values.size, 1)))):
        values = result.schema.encode(Frame(result[index])).values
        for column, pair in pairs.items():
            cells = values[:, pair][table.wanted[:, column]]
            draws[column].append(cells[~np.isnan(cells[:, 1])])
    return [
        Drawn(
            described[column],
            described[pair[0]],
            table.values[:, pair][~table.gaps[:, column]].T,
            np.vstack(draws[column]).T,
        )
        for column, pair in pairs.items()
        if any(map(len, draws[column]))
    ]


def draws_chart(found: list[Drawn]) -> Chart:
    """Describe a panel for each column."""
    caption = (
        f"Up to {_MOST_POINTS} known rows and as many draws, against the column that tells most. "
        "Draws should continue the pattern of the known rows. Categories are spread out a little."
    )
    shown, which = worst(found, lambda each: -each.out_of_range.sum(), "most draws out of range", 2)
    panels = [Panel(partial(_draw, each), str(each.column.name)) for each in shown]
    legend = {"known": _KNOWN, "drawn": _DRAWN}
    if any(each.out_of_range.any() for each in shown):
        legend["out of range"] = _OUT
    title = "Draws against their main predictor"
    return Chart("predictors", title, caption + which, panels, "half", 2.3, legend)


def _beyond(values: Floats, low: float, high: float) -> Floats:
    return np.nan_to_num(np.maximum(low - values, values - high).clip(0))


def _draw(drawn: Drawn, axes: Axes) -> None:
    rng, out = np.random.default_rng(0), drawn.out_of_range
    # A few faults are all shown. Many are thinned out like the rest, to keep their share.
    step = max(1, drawn.draws.shape[1] / _MOST_POINTS)
    counts = _MOST_POINTS, int((~out).sum() / step) + 1, max(20, int(out.sum() / step))
    groups = drawn.known, drawn.draws[:, ~out], drawn.draws[:, out]
    samples = [
        rng.permutation(group, axis=1)[:, :n] for group, n in zip(groups, counts, strict=True)
    ]
    points = np.hstack(samples)
    sides = (axes.xaxis, drawn.predictor), (axes.yaxis, drawn.column)
    for values, (axis, column) in zip(points, sides, strict=True):
        if column.categories:
            values[:] = _places(values, column, axis) + rng.uniform(-0.3, 0.3, len(values))
    ends = np.cumsum([sample.shape[1] for sample in samples])[:-1]
    for part, mark in zip(np.split(points, ends, axis=1), (_KNOWN, _DRAWN, _OUT), strict=True):
        style = mark.line(markersize=3.4, markeredgewidth=0.9 * (mark is _OUT))
        axes.plot(*part, alpha=0.6 if mark is _DRAWN else 0.9, **style)
    for axis, column in sides:
        if not column.categories:
            value_ticks(axis, column.kind, 5)
    axes.set_xlabel(all_shortened([drawn.predictor.name], 40)[0], labelpad=2)
    axes.grid(axis="y")


def _places(codes: Floats, column: Column, axis: Any) -> Floats:
    """Name the commonest categories on an axis, and return where each code stands on it."""
    counts = np.bincount(codes[~np.isnan(codes)].astype(np.intp), minlength=len(column.categories))
    places, names = commonest(counts, column.categories)
    letters = 14 if axis.axis_name == "y" else 42 // len(names)
    axis.set_ticks(range(len(names)), all_shortened(names, letters))
    return np.where(np.isnan(codes), np.nan, places[np.nan_to_num(codes).astype(np.intp)])
