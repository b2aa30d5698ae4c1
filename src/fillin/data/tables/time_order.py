"""Find what puts a table's rows in order, and what tells its series apart."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.errors import FillinError
from fillin.core.messages import Argument
from fillin.data.frames.cells import Cells, spelling
from fillin.data.frames.frame import Frame
from fillin.data.tables.columns import Column
from fillin.data.tables.dates import DAY
from fillin.data.tables.grouping import candidate_groupings, group_codes
from fillin.data.tables.spellings import odd_spellings, respelled

_TIME_FORMS = ("date", "duration", "float", "integer")
_KEY_ROWS, _KEY_TIMES = 20_000, 12  # Keys are sought in a stretch of at least so many.
_ROWS_A_SERIES, _CLASHES_BY_CHANCE = 4, 8


def find_time(frame: Frame, columns: Iterable[Column], restarts: float = 0) -> Hashable | None:
    """Name the first column that holds dates in order, but for a share of `restarts`."""
    for column in columns:
        if column.kind == "date":
            dates = column.encode(frame.cells(column.name))
            steps = np.diff(known := dates[~np.isnan(dates)])
            in_order = min((steps < 0).sum(), (steps > 0).sum()) <= restarts * len(steps)
            if in_order and 2 * len(known) > len(dates) and np.count_nonzero(steps) > 1:
                return column.name
    return None


def find_keys(frame: Frame, columns: Iterable[Column], time: Floats) -> tuple[Hashable, ...]:
    """Name the fewest columns within whose values no time repeats, if that is no coincidence."""
    some = np.unique(time[:: 1 + len(time) // _KEY_ROWS])
    if not len(some := some[~np.isnan(some)]):
        return ()
    last = some[: max(_KEY_TIMES, len(some) * _KEY_ROWS // len(time))][-1]
    rows = np.flatnonzero(time <= last)
    moments = group_codes([time[rows]])
    if 1.5 * (moments.max() + 1) > len(rows):
        return ()
    names = (column.name for column in columns if column.kind in ("categorical", "id", "number"))
    cells = ((name, frame.cells(name).numbers[rows]) for name in names)
    complete = ((name, values) for name, values in cells if not np.isnan(values).any())
    for grouping in candidate_groupings(complete, _ROWS_A_SERIES, most_parts=3):
        by_chance = _clashes(moments) * _clashes(grouping.codes) / (len(rows) ** 2 / 2)
        found = _clashes(group_codes([moments, grouping.codes]))
        if by_chance >= max(_CLASHES_BY_CHANCE, 50 * found):
            return grouping.names
    return ()


def _clashes(codes: Ints) -> float:
    """Count the pairs of rows that share a code."""
    counts = np.bincount(codes)
    return float(counts @ (counts - 1.0) / 2)


def find_clock(frame: Frame, columns: Sequence[Column], time: Column) -> Hashable | None:
    """Name the column of times of day that goes with a column of whole days, if there is one."""
    if time.kind != "date" or time.step < DAY:
        return None
    days = time.encode(frame.cells(time.name))
    for place, column in enumerate(columns):
        if column.kind == "duration" and 0 <= column.span[0] <= column.span[1] < DAY:
            moments = days + frame.cells(column.name).numbers
            beside = abs(place - columns.index(time)) == 1 and "time" in str(column.name).lower()
            if not np.isnan(moments).any() and (beside or (np.diff(moments) >= 0).all()):
                return column.name
    return None


def find_levels(frame: Frame, time: Any, group: Any) -> tuple[int | None, tuple[int, ...]]:
    """Return the level of a pandas index that is the time, and those that tell series apart.

    They are those that `time` and `group` name. By default the time is a level of dates, and all
    other levels are the group.
    """
    time_level, group_level = level_named(frame, time), level_named(frame, group)
    if time is None:
        dated = (at for at, cells in enumerate(frame.index_cells) if cells.form == "date")
        time_level = next((at for at in dated if at != group_level), None)
    elif time_level is not None and frame.index_cells[time_level].form not in _TIME_FORMS:
        raise FillinError(Argument("time", time), " must hold dates or numbers. Convert it first.")
    if group_level is not None:
        return time_level, (group_level,)
    if time_level is None or group is not None:
        return time_level, ()
    return time_level, tuple(at for at in range(len(frame.index_cells)) if at != time_level)


def level_named(frame: Frame, name: Any) -> int | None:
    """Return the level of the index that has a name, unless a column has it too."""
    is_name = name is not None and name is not False and isinstance(name, str | int)
    is_level = is_name and name in frame.index_names and name not in frame.names
    return frame.native.index.names.index(name) if is_level else None


def number_series(keys: Sequence[Cells]) -> tuple[Ints, tuple[str, ...]]:
    """Number and name the series that some keys tell apart. A gap is a key like any other."""
    keys = [respelled(cells, odd_spellings(cells)).as_categories() for cells in keys]
    codes = group_codes([cells.numbers for cells in keys])
    examples = np.empty(codes.max(initial=-1) + 1, np.intp)
    examples[codes] = np.arange(len(codes))
    parts = []
    for cells in keys:
        titles = [f"/{spelling(category)}" for category in (*cells.categories, "")]
        places = np.nan_to_num(cells.numbers[examples], nan=-1).astype(int)
        parts.append([titles[place] for place in places.tolist()])
    return codes, tuple(map("".join, zip(*parts, strict=True)))
