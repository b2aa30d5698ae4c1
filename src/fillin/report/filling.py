"""The report of a fill: what was filled, and how far to trust it."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from fillin.core.arrays import Floats
from fillin.core.wording import counted
from fillin.data.frames.frame import Frame
from fillin.data.tables.columns import Column
from fillin.imputation.cautions import rules_in_brief
from fillin.imputation.pipeline import Outcome
from fillin.imputation.preparation import Prepared
from fillin.imputation.trust import on_ends
from fillin.profiling.histograms import Histogram, histogram
from fillin.report.distributions import fills_chart
from fillin.report.filled_rows import filled_rows
from fillin.report.page import Page
from fillin.report.parts import Cell, Heading, Listing, Section
from fillin.report.style import ACCENT, GAP, MUTED, Mark
from fillin.report.wording import ABSENT, named, percent, value_of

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


def filling_page(outcome: Outcome, errors: Floats, source: str = "", level: float = 0.9) -> Page:
    """Report on a fill, given its (p,) `held_out_errors`. `level` is that of its intervals."""
    method, rows = outcome.filler.method, outcome.table.n_rows
    remarks = left_alone(outcome.prepared)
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
    if rules := rules_in_brief(outcome.prepared.rules, {each.column.name for each in filled}):
        remarks.append(f"The fills obey these rules: {rules}.")
    remarks += on_ends(outcome) + outcome.prepared.cautions(first=1)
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
    return Page(
        "Fill",
        source,
        f"Filled {counted(cells, 'gap')} in {counted(len(filled), 'column')}. {_grades(filled)}",
        remarks,
        facts=facts,
        sections=[
            Section("How far to trust each column", (), _listing(filled, rows)),
            filled_rows(outcome, values, errors, level),
            Section("What the fills look like", charts=[chart]),
        ],
    )


def left_alone(prepared: Prepared) -> list[str]:
    """Name the columns in which gaps stay, with the reasons."""
    by_reason: dict[str, list[Hashable]] = {}
    for name, reason in prepared.reasons.items():
        if prepared.frame.cells(name).gaps.any():
            by_reason.setdefault(reason, []).append(name)
    groups = [f"{named(names, 8)} ({reason})" for reason, names in by_reason.items()]
    return [f"Left as gaps: {'; '.join(groups)}."] if groups else []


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
        return f"The fills are {counts[0][0]}{'' if len(filled) == 1 else ' in each'}."
    *first, last = (f"{word} in {count:,}" for word, count in counts)
    unknown = len(filled) - sum(count for _, count in counts)
    rest = f" Of {unknown:,} more, too little is known to tell." if unknown else ""
    return f"The fills are {', '.join(first)}{' and ' if first else ''}{last}.{rest}"


def _listing(filled: list[_FilledColumn], rows: int) -> Listing:
    headings = [
        Heading("Column"),
        Heading("Filled", numeric=True),
        Heading("Typical value", optional=True),
        Heading("Typical fill", optional=True),
        Heading("Error", numeric=True),
        Heading("Trust"),
    ]
    lines = []
    for each in filled:
        word, mark = each.grade
        measured = not np.isnan(each.error)
        lines.append(
            [
                Cell(str(each.column.name)),
                Cell(f"{len(each.fills):,}", f"({percent(len(each.fills) / rows)})"),
                Cell(_typical(each.column, each.observed)),
                Cell(_typical(each.column, each.fills)),
                Cell(f"{each.error:.2f}", "", min(each.error, 1), mark)
                if measured
                else Cell(ABSENT),
                Cell(word, "mostly fills" if each.mostly_fills else "", mark=mark),
            ]
        )
    return Listing(headings, lines, _ERROR)


def _typical(column: Column, values: Floats) -> str:
    """Name the median, or the mode."""
    if not len(values):
        return ABSENT
    if column.categories:
        return str(column.categories[np.bincount(values.astype(np.intp)).argmax()])
    return value_of(column.kind, float(np.quantile(values, 0.5, method="nearest")))
