"""What `max_gap=` and `past_only=` ask of a table: the gaps that they leave, and safe limits."""

from dataclasses import replace
from typing import Any

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.core.errors import FillinError
from fillin.core.messages import Argument
from fillin.data.frames.frame import Frame
from fillin.data.tables.schema import Schema, TableOptions
from fillin.data.tables.spacing import Successive, TimeStep, as_number
from fillin.data.tables.table import Table
from fillin.imputation.preparation import Prepared
from fillin.methods.base import Method
from fillin.methods.interpolate import Timeline

_STRETCHES = 8


def is_series(sample: Any, options: TableOptions, method: Method) -> bool:
    """Tell from scattered rows whether a table will be filled along a time."""
    if not method.uses_time:
        return False
    schema = Schema.infer(Frame.of(sample), options, timed=True)
    return schema.time is not None or schema.time_level is not None


def stretches(n_rows: int, size: int) -> Ints:
    """Sample rows that keep their neighbours, from a table's first to its last."""
    places = np.arange(size)
    return places + places * _STRETCHES // size * (n_rows - size) // (_STRETCHES - 1)


def without_long_runs(prepared: Prepared, max_gap: Any) -> Prepared:
    """Leave the runs of gaps that last longer than `max_gap`: a time, or a number of steps."""
    table = prepared.table
    time = _time_for("max_gap", table)
    earlier, later = (time[rows] for rows in Successive.of(time, table.group))
    step = TimeStep.usual(earlier, later, table.dated).length if len(later) else 1.0
    in_seconds = np.isnan(as_number(max_gap)) and prepared.schema.counts_seconds(prepared.frame)
    limit = TimeStep.parse("max_gap", max_gap, in_seconds).length * (1 if in_seconds else step)
    timeline, left = Timeline(table), np.zeros_like(table.wanted)
    # A run at either end of its series reaches one step beyond the last row.
    series = np.unique(timeline.series, return_inverse=True)[1]
    ends = np.full((2, series.max(initial=0) + 1), np.nan)
    np.fmin.at(ends[0], series, time)
    np.fmax.at(ends[1], series, time)
    edges = np.abs(ends[:, series] - time) + step
    for column in np.flatnonzero(table.wanted.any(axis=0)):
        back, ahead = np.minimum(timeline.neighbours(~table.gaps[:, column]).distances, edges)
        # Without the future, all that is known of a run is how long it has lasted so far.
        left[:, column] = (back if table.past_only else back + ahead - step) > limit + step / 4
    return _leaving(prepared, left, "in long runs")


def without_first_gaps(prepared: Prepared, leave: bool) -> Prepared:
    """For `past_only`, check the time and the rules, and `leave` the gaps with no value before."""
    table = prepared.table
    time = _time_for("past_only", table)
    if np.isnan(time).any():
        raise FillinError(Argument("past_only"), " needs a time in every row.")
    for rule in prepared.given:
        if rule.spans_rows:
            clash = Argument("past_only", True)
            raise FillinError(f"The rule {str(rule)!r} looks ahead. Drop it, or ", clash, ".")
    if not leave:
        return prepared
    order, left = time.argsort(kind="stable"), np.empty_like(table.wanted)
    left[order] = np.logical_and.accumulate(table.gaps[order])
    return _leaving(prepared, left, "before the first value")


def not_negative_so_far(table: Table, values: Floats) -> Floats:
    """Keep fills at 0 or more for as long as their column has been."""
    assert table.time is not None
    order, floored = table.time.argsort(kind="stable"), np.empty_like(table.wanted)
    floored[order] = np.logical_and.accumulate(~(table.values[order] < 0))
    return np.where(floored, np.maximum(values, 0), values)


def _time_for(argument: str, table: Table) -> Floats:
    if table.time is None:
        raise FillinError(Argument(argument), " needs ", Argument("time"), ".")
    return table.time


def _leaving(prepared: Prepared, left: Bools, reason: str) -> Prepared:
    """Leave some cells, unless a rule fixes them."""
    table, for_method = prepared.table, prepared.for_method
    left = left & for_method.wanted
    names = (prepared.schema.modelled[at].name for at in np.flatnonzero(left.any(axis=0)))
    return replace(
        prepared,
        table=replace(table, wanted=table.wanted & ~left),
        for_method=replace(for_method, wanted=for_method.wanted & ~left),
        left=prepared.left | dict.fromkeys(names, reason),
    )
