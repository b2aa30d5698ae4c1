"""The report of a fill: what was filled, and how far to trust it."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fillin.core.arrays import Floats
from fillin.core.wording import counted
from fillin.data.frames.frame import Frame
from fillin.data.tables.columns import Column
from fillin.imputation.intervals import interval_frame
from fillin.imputation.pipeline import Outcome
from fillin.imputation.trust import on_ends
from fillin.profiling.histograms import Histogram, histogram
from fillin.profiling.outages import Outage, longest_outages
from fillin.report.distributions import fills_chart
from fillin.report.filled_rows import filled_rows
from fillin.report.page import Page
from fillin.report.parts import Cell, Heading, Listing, Section
from fillin.report.remarks import left_in, rules_obeyed
from fillin.report.series import series_charts
from fillin.report.style import ACCENT, GAP, MUTED, Mark
from fillin.report.wording import ABSENT, percent

# Each grade holds up to this error.
_GRADES = (
    (0.5, "good", Mark(ACCENT, glyph="●")),
    (0.8, "fair", Mark("#e69f00", glyph="◐")),
    (np.inf, "a guess", Mark(GAP, glyph="○")),
)
_ERROR = (
    "Known cells were hidden in the patterns of the real gaps, and then guessed. The error is over "
    "that of filling with the mean or the mode: 0 is perfect, and 1 is no better. Up to 0.5 is "
    "good, up to 0.8 fair."
)


@dataclass(frozen=True)
class _FilledColumn:
    column: Column
    observed: Floats
    fills: Floats
    error: float
    mostly_fills: bool

    @property
    def grade(self) -> tuple[str, Mark]:
        # The error then rests on a minority of rows, which may be unlike the rest.
        if self.mostly_fills:
            return _GRADES[-1][1:]
        fitting = ((word, mark) for most, word, mark in _GRADES if round(self.error, 2) <= most)
        return next(fitting, ("not measured", Mark(MUTED, glyph=ABSENT)))

    @property
    def histogram(self) -> Histogram:
        samples = [self.observed, self.fills] if len(self.observed) else [self.fills] * 2
        return histogram(self.column.name, self.column.kind, samples, self.column.categories)


def filling_page(
    outcome: Outcome, errors: Floats, source: str = "", level: float = 0.9, document: Any = None
) -> Page:
    """Report on a fill, given its (p,) `held_out_errors`. `level` is that of its intervals.

    The fills are shown as the `document` spells them, if they were written to one.
    """
    method, rows = outcome.filler.method, outcome.table.n_rows
    remarks = left_in(outcome.prepared)
    touched = int(outcome.table.wanted.any(axis=1).sum())
    if method.drops_rows:
        verdict = f"Dropped {touched:,} of {counted(rows, 'row')} for their gaps, and filled none."
        return Page("Fill", source, verdict, remarks)
    if not touched:
        return Page("Fill", source, "No gap was filled.", remarks)
    # Reading the result back gives the values as the user gets them: rounded and within bounds.
    values = outcome.filler.schema.encode(Frame(outcome.data)).values
    filled = _filled_columns(outcome, values, errors)
    cells = sum(len(column.fills) for column in filled)
    remarks += rules_obeyed(outcome.prepared.rules, {each.column.name for each in filled})
    remarks += [*on_ends(outcome), *outcome.prepared.cautions(first=1), *outcome.prepared.notes]
    remarks += outcome.on_absent_rows
    remarks.append(
        f"{method.name} draws at random to keep each column's spread, so its error on one cell is "
        "larger than a best guess's, and may pass 1."
        if method.draws
        else "Fills are best guesses, and vary less than real values. For standard errors and "
        "p-values, impute several times and pool."
    )
    remarks.append("This page holds rows of your data. Share it only as you would share those.")
    facts = {
        "cells filled": f"{cells:,}",
        "of all cells": percent(cells / rows / len(outcome.frame.names)),
        "of rows changed": percent(touched / rows),
        "method": method.name,
    }
    chart = fills_chart([(each.histogram, len(each.fills)) for each in filled], "filled")
    layers = _with_intervals(outcome, values, level)
    outages = longest_outages(outcome.table)
    in_time = series_charts(outcome.table, outages, layers[:3], partial(_grade_of, outcome, filled))
    return Page(
        "Fill",
        source,
        f"Filled {counted(cells, 'gap')} in {counted(len(filled), 'column')}. {_grades(filled)}",
        remarks,
        facts=facts,
        sections=[
            Section("How far to trust each column", (), _listing(filled, rows)),
            *([Section("In time", charts=in_time)] if in_time[-1].panels else []),
            filled_rows(outcome, layers, level, document),
            Section("What the fills look like", charts=[chart]),
        ],
    )


def _grade_of(outcome: Outcome, filled: list[_FilledColumn], outage: Outage) -> str:
    """Grade a run of gaps as its column, unless it lies at an end that was graded apart."""
    own = next(
        each for each in filled if each.column is outcome.filler.schema.modelled[outage.column]
    )
    ends = outcome.fill.end_errors
    at_an_end = outage.run.start == 0 or outage.run.stop == len(outage.series)
    if at_an_end and ends is not None and np.isfinite(ends[outage.column]):
        own = replace(own, error=ends[outage.column])
    return own.grade[0]


def _with_intervals(outcome: Outcome, values: Floats, level: float) -> Floats:
    """Return (4, n, p): the values and, where there are any, the ends of intervals and chances."""
    layers = np.stack([values, *np.full((3, *values.shape), np.nan)])
    if outcome.fill.uncertainty is not None:
        intervals = Frame(interval_frame(outcome, level))
        for layer, name in zip(layers[1:], ("low", "high", "probability"), strict=True):
            layer[outcome.table.wanted] = intervals.cells(name).numbers
    return layers


def _filled_columns(outcome: Outcome, values: Floats, errors: Floats) -> list[_FilledColumn]:
    """Gather each column that got a fill, the most filled first."""
    schema, table = outcome.filler.schema, outcome.table
    thin = outcome.prepared.mostly_fills
    filled = [
        _FilledColumn(
            column,
            table.observed(position),
            values[wanted, position],
            errors[position],
            column.name in thin,
        )
        for position, column in enumerate(schema.modelled)
        if (wanted := table.wanted[:, position]).any()
    ]
    return sorted(filled, key=lambda column: -len(column.fills))


def _grades(filled: list[_FilledColumn]) -> str:
    words = [column.grade[0] for column in filled]
    counts = [(word, words.count(word)) for _, word, _ in _GRADES if word in words]
    if not counts:
        return "Too few values are known to tell how well."
    if counts[0][1] == len(filled):
        return f"Each is rated “{counts[0][0]}”."
    rated = [f"“{word}” for {counted(count, 'column')}" for word, count in counts]
    unknown = len(filled) - sum(count for _, count in counts)
    rest = f" Of {unknown:,} more, too little is known to tell." if unknown else ""
    return f"They are rated {', '.join(rated)}.{rest}"


def _listing(filled: list[_FilledColumn], rows: int) -> Listing:
    headings = [
        Heading("Column"),
        Heading("Filled", numeric=True),
        Heading("Error", numeric=True),
        Heading("Trust"),
    ]
    lines = []
    for each in filled:
        word, mark = each.grade
        measured = not (np.isnan(each.error) or each.mostly_fills)
        lines.append(
            [
                Cell(str(each.column.name)),
                Cell(f"{len(each.fills):,}", f"({percent(len(each.fills) / rows)})"),
                Cell(f"{each.error:.2f}", "", min(each.error, 1), mark)
                if measured
                else Cell(ABSENT),
                Cell(word, "mostly gaps" if each.mostly_fills else "", mark=mark),
            ]
        )
    return Listing(headings, lines, _ERROR)
