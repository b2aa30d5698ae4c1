"""What a time asks of the pipeline: samples that keep their neighbours, and `max_gap=`."""

from typing import Any

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.errors import FillinError
from fillin.core.messages import Argument
from fillin.data.frames.frame import Frame
from fillin.data.tables.schema import Schema, TableOptions
from fillin.data.tables.spacing import Successive, TimeStep, as_number
from fillin.data.tables.table import Table
from fillin.imputation.opening_times import time_cells
from fillin.imputation.prepared import Prepared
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
    time = time_for("max_gap", table)
    step = _usual_step(table, time)
    is_plain = time_cells(prepared.rows).form in ("float", "integer")
    in_seconds = np.isnan(as_number(max_gap)) and not is_plain
    limit = TimeStep.parse("max_gap", max_gap, in_seconds).length * (1 if in_seconds else step)
    timeline, left = Timeline(table), np.zeros_like(table.wanted)
    # A run at either end of its series reaches one step beyond the last row.
    series = np.unique(timeline.series, return_inverse=True)[1]
    ends = np.full((2, series.max(initial=0) + 1), np.nan)
    np.fmin.at(ends[0], series, time)
    np.fmax.at(ends[1], series, time)
    edges = np.abs(ends[:, series] - time) + step
    for column in np.flatnonzero(table.wanted.any(axis=0)):
        known = ~table.gaps[:, column] | table.ranged[:, column]
        back, ahead = np.minimum(timeline.neighbours(known).distances, edges)
        # Without the future, all that is known of a run is how long it has lasted so far.
        left[:, column] = (back if table.past_only else back + ahead - step) > limit + step / 4
    return prepared.without(left & ~table.ranged, "in long runs")


def time_for(argument: str, table: Table) -> Floats:
    """Return the time that an argument needs, or refuse the argument."""
    if table.time is None:
        raise FillinError(Argument(argument), " needs ", Argument("time"), ".")
    return table.time


def _usual_step(table: Table, time: Floats) -> Floats | float:
    """Return the usual step; from the past only, its median up to each row, or NaN before any."""
    earlier, later = Successive.of(time, table.group)
    if not table.past_only:
        return TimeStep.usual(time[earlier], time[later], table.dated).length if len(later) else 1.0
    import pandas as pd

    steps, order = np.full(len(time), np.nan), time.argsort(kind="stable")
    steps[later] = time[later] - time[earlier]
    steps[order] = pd.Series(steps[order]).expanding().median()
    return steps
