"""What the calendar shows of a series: the days and hours that have no rows, or only zeros."""

from dataclasses import replace

import numpy as np

from fillin.core.arrays import Array, Bools, Floats
from fillin.data.frames.cells import Cells
from fillin.data.tables.dates import DAY, on_the_clock
from fillin.data.tables.schema import Encoded

_BY_CHANCE = 0.01


def are_open(rows: Encoded, absent: Array, step: float) -> Bools:
    """Refuse the `absent` times on a weekday or at a time of day that no row has, beyond chance."""
    is_open, zone = np.ones(len(absent), bool), time_cells(rows).zone
    if rows.table.time is None or not rows.table.dated:
        return is_open
    known = np.unique(rows.table.time[~np.isnan(rows.table.time)])
    share = 1 - len(known) / len(np.union1d(known, absent))
    known, absent = on_the_clock(known, zone), on_the_clock(absent, zone)
    for cycle, slot in (7 * DAY, DAY), (DAY, step):
        if step <= slot < cycle and share ** (np.ptp(known) // cycle) * cycle / slot < _BY_CHANCE:
            is_open &= np.isin(absent % cycle // slot, known % cycle // slot)
    return is_open


def with_closed_days(rows: Encoded, guesses: Floats) -> Floats:
    """Put 0 on a weekday that has always had it, in all series or in the row's own."""
    table = rows.table
    if table.time is None or not table.dated:
        return guesses
    zeros, guesses = (table.values == 0) & (table.levels == 0), guesses.copy()
    days = np.nan_to_num(on_the_clock(table.time, time_cells(rows).zone) // DAY % 7, nan=7)
    for series in (0,) if table.group is None else (0, table.group):
        slots = 8 * series + days.astype(np.intp)
        for column in np.flatnonzero(zeros.any(axis=0) & table.wanted.any(axis=0)):
            nil, known = (
                np.bincount(slots, cells, 8 * (np.max(series) + 1)).reshape(-1, 8)
                for cells in (zeros[:, column], ~table.gaps[:, column])
            )
            others = (nil.sum(axis=1)[:, None] - nil + 1) / (known.sum(axis=1)[:, None] - known + 2)
            closed = (nil == known) & (7 * others**known < _BY_CHANCE)
            guesses[closed.ravel()[slots] & table.wanted[:, column], column] = 0
    return guesses


def time_cells(rows: Encoded) -> Cells:
    """Return the time as it came; dates that came as text count as dates."""
    frame, schema, table = rows
    is_column = schema.time_level is None
    name = schema.align(frame)[schema.time] if is_column else None
    cells = frame.cells(name) if is_column else frame.index_cells[schema.time_level or 0]
    return replace(cells, form="date") if table.dated else cells
