"""The report of a fill: what was filled, and how far to trust it."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fillin.core.arrays import Floats
from fillin.core.messages import Argument, Message
from fillin.core.wording import counted
from fillin.data.frames.frame import Frame
from fillin.data.tables.columns import Column
from fillin.imputation.file import Tally, edits_for
from fillin.imputation.intervals import interval_frame
from fillin.imputation.pipeline import Outcome
from fillin.imputation.trust import on_ends
from fillin.profiling.histograms import Histogram, histogram
from fillin.profiling.outages import Outage, longest_outages
from fillin.report.distributions import fills_chart
from fillin.report.filled_rows import filled_rows
from fillin.report.page import Page
from fillin.report.parts import Cell, Heading, Listing, Section
from fillin.report.remarks import on_fills, ungraded
from fillin.report.series import series_charts
from fillin.report.style import ACCENT, GAP, MUTED, Mark
from fillin.report.wording import ABSENT, in_plain_words, percent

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
_BEST_GUESSES = Message(
    "Fills are best guesses, and vary less than real values. For standard errors and p-values, "
    "draw several copies with ",
    Argument("m", 20),
    ".",
)


class _Grade(NamedTuple):
    word: str
    mark: Mark
    error: Cell


def filling_page(
    outcome: Outcome,
    errors: Floats,
    source: str = "",
    level: float = 0.9,
    document: Any = None,
    tally: Tally | None = None,
) -> Page:
    """Report on a fill, given its (p,) `held_out_errors`. `level` is that of its intervals.

    If the fills went to a file, they are shown as its `document` spells them, and counted as its
    `tally` has them: of a large file, the outcome is only a sample.
    """
    if tally is None:
        (tally := Tally()).add(outcome.prepared, edits_for(outcome))
    method, table, described = outcome.filler.method, outcome.table, outcome.filler.schema.modelled
    if tally.dropped:
        rows = counted(tally.rows, "row")
        verdict = f"Dropped {tally.dropped:,} of {rows} for their gaps, and filled none."
        return Page("Fill", source, verdict)
    remarks = [*on_fills(tally, in_plain_words), *outcome.prepared.notes]
    if not (fills := +tally.fills):
        return Page("Fill", source, "No gap was filled.", remarks)
    if tally.rows > table.n_rows:
        remarks.append(f"The charts and rows below are of a sample of {table.n_rows:,} rows.")
    else:
        remarks += [*on_ends(outcome), *outcome.on_absent_rows]
    remarks.append(
        f"{method.name} draws at random to keep each column's spread, so its error on one cell is "
        "larger than a best guess's, and may pass 1."
        if method.draws
        else _BEST_GUESSES
    )
    remarks.append("This page holds rows of your data. Share it only as you would share those.")
    facts = {
        "cells filled": f"{fills.total():,}",
        "of all cells": percent(fills.total() / tally.rows / len(outcome.frame.names)),
        "gaps left": f"{(tally.gaps - fills).total():,}",
        "method": method.name,
    }
    measured, notes = replace(outcome.filler, errors=errors).errors_by_name, ungraded(tally)
    grades = {name: _grade(measured.get(name, np.nan), notes.get(name)) for name in fills}
    # Reading the result back gives the values as the user gets them: rounded and within bounds.
    values = outcome.filler.schema.encode(Frame(outcome.data)).values
    layers = _with_intervals(outcome, values, level)
    grade_of = partial(_outage_grade, outcome, grades)
    charts = series_charts(table, longest_outages(table), layers[:3], grade_of)
    # A column that is drawn along time needs no histogram.
    drawn = {panel.title for panel in charts[-1].panels}
    if histograms := [
        _histogram(column, table.observed(at), values[table.wanted[:, at], at])
        for at, column in enumerate(described)
        if table.wanted[:, at].any() and table.names[at] not in drawn
    ]:
        charts.append(fills_chart(histograms, "filled"))
    return Page(
        "Fill",
        source,
        f"Filled {counted(fills.total(), 'gap')} in {counted(len(fills), 'column')}. "
        + _summed_up([grade.word for grade in grades.values()]),
        remarks,
        facts=facts,
        sections=[
            Section("How far to trust each column", (), _listing(tally, grades)),
            Section("What the fills look like", charts=charts),
            filled_rows(outcome, layers, level, document),
        ],
    )


def _grade(error: float, note: str | None = None) -> _Grade:
    """Put an error in a word. The `note` is why there is no error, as `ungraded` has it."""
    if note:
        return _Grade(*_GRADES[0 if note == "by rule" else -1][1:], Cell(note))
    for most, word, mark in _GRADES:
        if round(error, 2) <= most:
            return _Grade(word, mark, Cell(f"{error:.2f}", "", min(error, 1), mark))
    return _Grade("not measured", Mark(MUTED, glyph=ABSENT), Cell(ABSENT))


def _outage_grade(outcome: Outcome, grades: dict[Hashable, _Grade], outage: Outage) -> str:
    """Grade a run of gaps as its column, or by its own error if it lies at an end.

    No error speaks for a column that is mostly gaps.
    """
    grade = grades.get(outcome.filler.schema.modelled[outage.column].name, _grade(np.nan))
    ends = outcome.fill.end_errors
    at_an_end = outage.run.start == 0 or outage.run.stop == len(outage.series)
    if at_an_end and ends is not None and np.isfinite(ends[outage.column]) and grade.error.bar:
        return _grade(ends[outage.column]).word
    return grade.word


def _histogram(column: Column, observed: Floats, fills: Floats) -> tuple[Histogram, int]:
    samples = [observed if len(observed) else fills, fills]
    return histogram(column.name, column.kind, samples, column.categories), len(fills)


def _with_intervals(outcome: Outcome, values: Floats, level: float) -> Floats:
    """Return (4, n, p): the values and, where there are any, the ends of intervals and chances."""
    layers = np.stack([values, *np.full((3, *values.shape), np.nan)])
    if outcome.fill.uncertainty is not None:
        intervals = Frame(interval_frame(outcome, level))
        for layer, name in zip(layers[1:], ("low", "high", "probability"), strict=True):
            layer[outcome.table.wanted] = intervals.cells(name).numbers
    return layers


def _summed_up(words: list[str]) -> str:
    if set(words) == {"not measured"}:
        return "Too few values are known to tell how well."
    counts = {word: words.count(word) for word in (*(each[1] for each in _GRADES), "not measured")}
    parts = [f"“{word}” for {counted(count, 'column')}" for word, count in counts.items() if count]
    return f"The grade is {' and '.join(filter(None, [', '.join(parts[:-1]), parts[-1]]))}."


def _listing(tally: Tally, grades: dict[Hashable, _Grade]) -> Listing:
    rows = [
        [
            Cell(str(name)),
            Cell(f"{count:,}", f"({percent(count / tally.rows)})"),
            grades[name].error,
            Cell(grades[name].word, mark=grades[name].mark),
        ]
        for name, count in (+tally.fills).most_common()
    ]
    headings = Heading("Column"), Heading("Filled", True), Heading("Error", True), Heading("Grade")
    return Listing(headings, rows, _ERROR)
