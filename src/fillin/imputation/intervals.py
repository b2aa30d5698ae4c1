"""Lay out how far each fill can be trusted, as a frame with a row for each filled cell."""

from typing import Any

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.errors import FillinError, check_level
from fillin.core.messages import Argument
from fillin.data.tables.columns import within
from fillin.imputation.pipeline import Outcome
from fillin.methods.base import Method


def interval_frame(outcome: Outcome, level: float) -> Any:
    """Build the frame that `fillin.intervals` describes."""
    check_level(level)
    check_intervals(outcome.filler.method)
    level = float(level)
    frame, filler, prepared = outcome.frame, outcome.filler, outcome.prepared
    rows, columns = np.nonzero(outcome.table.wanted)
    names, ranges = filler.schema.align(frame), prepared.rules.deduce(prepared.rows, filler.clip)
    fills, guessed = outcome.fill.values[rows, columns], prepared.for_method.wanted[rows, columns]
    value, low, high, probability = np.full((4, len(rows)), np.nan)
    labels, changes = np.full(len(rows), None, object), outcome.changes
    usual = filler.usual if outcome.is_new else None
    strangeness = usual.strangeness(prepared.for_method) if usual else np.zeros(0)
    for position in np.unique(columns).tolist():
        column, own = filler.schema.modelled[position], np.flatnonzero(columns == position)
        free = own[guessed[own]]  # A rule fixes the others.
        if column.kind == "categorical":
            labels[own], probability[own] = list(map(str, changes[names[column.name]][1])), 1.0
            if len(free):
                probability[free] = _chances(outcome, position, rows[free])
            continue
        value[own] = within(within(fills[own], filler.limits[position]), column.bounds)
        low[own] = high[own] = value[own]
        if len(free):
            ends = _ends(outcome, position, rows[free], level)
            if usual:
                ends = usual.widened(ends, value[free], position, strangeness[rows[free]], level)
            ends = _around(value[free], ends, filler.limits[position]).clip(*column.bounds)
            if cell := ranges.variables.get(column.name):
                ends = _narrowed(value[free], ends, cell.low[rows[free]], cell.high[rows[free]])
            low[free], high[free] = ends
        if column.is_whole(cells := frame.cells(names[column.name])):
            value[own] = column.fills(value[own], cells)
            low[own] = np.minimum(np.ceil(low[own]), value[own])
            high[own] = np.maximum(np.floor(high[own]), value[own])
    titles = [str(column.name) for column in filler.schema.modelled]
    return frame.like(
        {
            "row": rows,
            "column": [titles[position] for position in columns],
            "value": value,
            "low": low,
            "high": high,
            "label": labels.tolist(),
            "probability": probability,
        }
    )


def _chances(outcome: Outcome, position: int, rows: Ints) -> Floats:
    """Return the chance that each fill is right, or its upper bound if a rule replaced it."""
    assert outcome.fill.uncertainty is not None
    chances = outcome.fill.uncertainty(position, 0.5)[0, rows]
    moved = outcome.fill.values[rows, position] != outcome.guesses[rows, position]
    count = outcome.table.levels[position]
    most = 1.0 if count == 2 else 0.5
    # The likeliest of k categories has a chance of 1 / k at least.
    return np.where(moved, np.minimum(1 - chances, most), chances.clip(1 / max(count, 2)))


def _ends(outcome: Outcome, position: int, rows: Ints, level: float) -> Floats:
    """Return (2, r) ends of intervals. One that a rule moved its fill out of is shifted alike."""
    assert outcome.fill.uncertainty is not None
    ends = outcome.fill.uncertainty(position, level)[:, rows]
    fills, guesses = outcome.fill.values[rows, position], outcome.guesses[rows, position]
    return ends + np.where((fills < ends[0]) | (fills > ends[1]), fills - guesses, 0)


def _narrowed(values: Floats, ends: Floats, low: Floats, high: Floats) -> Floats:
    """Cut (2, r) ends to the range that the rules allow, unless that leaves a point."""
    inside = ends.clip(np.fmin(low, values), np.fmax(high, values))
    return np.where(inside[0] < inside[1], inside, ends)


def _around(values: Floats, ends: Floats, limits: Floats) -> Floats:
    """Make (2, r) ends hold their values and keep to the limits, but never shrink to a point."""
    ends = np.array([np.minimum(ends[0], values), np.maximum(ends[1], values)])
    if limits[0] == limits[1]:  # The known cells are all alike; the method says how sure that is.
        return ends
    inside = ends.clip(*limits)
    moved = values + np.outer([-0.5, 0.5], ends[1] - ends[0])
    return np.where(inside[0] == inside[1], moved.clip(*limits), inside)


def check_intervals(method: Method) -> None:
    """Refuse a method that does not say how far to trust its fills."""
    if not method.gives_intervals:
        raise FillinError(
            f"{method.name} gives no intervals. Use ", Argument("method", "auto"), "."
        )
