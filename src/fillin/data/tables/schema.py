"""The one conversion from a user's frame to a `Table`, and back."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fillin.core.arguments import copied
from fillin.core.arrays import Array, Floats, Ints
from fillin.core.errors import FillinError, check_flags, listed, unknown
from fillin.core.messages import Argument
from fillin.core.records import Record
from fillin.data.frames.frame import Frame
from fillin.data.tables.columns import Column, greatest_usable, within
from fillin.data.tables.kinds import describe
from fillin.data.tables.table import Table
from fillin.data.tables.time_order import (
    find_clock,
    find_keys,
    find_levels,
    find_time,
    level_named,
    number_series,
)
from fillin.data.text import Text

# For each column, some ascending rows and their new values.
Changes = dict[Hashable, tuple[Ints, Array]]
_RESTARTS = 0.25


@dataclass(frozen=True)
class TableOptions:
    """The user's say over columns, as `fillin.impute` documents it."""

    columns: Any = None
    ignore: Any = None
    categorical: Any = None
    bounds: Mapping[Any, Any] | tuple[Any, Any] | None = None
    time: Any = None
    group: Any = None
    fill_all: Any = None
    rules: Any = None
    infer_rules: bool = True
    past_only: bool = False

    def __post_init__(self) -> None:
        check_flags(infer_rules=self.infer_rules, past_only=self.past_only)
        for name, given in vars(self).items():
            object.__setattr__(self, name, copied(given))

    @property
    def time_named(self) -> bool:
        """Whether `time` is a column, rather than None (find one) or False (use none)."""
        return self.time is not None and self.time is not False

    def names(self, argument: str, frame: Frame) -> list[Hashable]:
        """Return the columns that an argument names."""
        given = getattr(self, argument)
        if argument in ("time", "group") and level_named(frame, given) is not None:
            return []
        return [] if given is False else named_columns(given, frame)


class Schema(Record):
    """The kind of each of a frame's columns, in order.

    Attributes:
        with_gaps: the positions of the columns that had gaps.
        clock: the column of times of day that is added to the dates in `time`.
        time_level, group_levels: the levels of a pandas index that stand for `time` and `group`.
        group_columns: in place of `group`, several columns that tell the series apart together.
    """

    columns: tuple[Column, ...]
    named: bool = True
    time: Any = None
    group: Any = None
    with_gaps: tuple[int, ...] = ()
    clock: Any = None
    time_level: int | None = None
    group_levels: tuple[int, ...] = ()
    past_only: bool = False
    group_columns: tuple[Any, ...] = ()

    @classmethod
    def infer(cls, frame: Frame, options: TableOptions, timed: bool = False) -> "Schema":
        """Work out the columns' kinds. If `timed`, seek the time and the group, unless told."""
        asked, ignored, categorical, time, group = (
            options.names(option, frame)
            for option in ("columns", "ignore", "categorical", "time", "group")
        )
        if both := [name for name in [*asked, *time, *group] if name in ignored]:
            raise FillinError(f"{listed(both)} cannot be both used and ignored.")
        if len(time) > 1:
            raise FillinError(Argument("time"), " takes one column. Join several into one.")
        columns = {}
        for name in frame.names:
            if name in ignored:
                columns[name] = Column(name, "ignored")
                continue
            column = describe(name, frame.cells(name), name in categorical, name in asked + time)
            fill = options.columns is None or name in asked
            columns[name] = replace(column, fill=fill, declared=name in categorical + asked + time)
        for name, limits in _bounds_by_name(options.bounds, columns, frame).items():
            columns[name] = _bounded(columns[name], limits)
        if time and columns[time[0]].kind not in ("number", "date", "duration"):
            raise FillinError(
                Argument("time", time[0]), " must hold dates or numbers. Convert it first."
            )
        if time and max(map(abs, columns[time[0]].span)) > greatest_usable(0):
            raise FillinError(Argument("time", time[0]), " is too large. Change its unit.")
        with_gaps = tuple(
            position
            for position, name in enumerate(frame.names)
            if name not in ignored and np.count_nonzero(frame.cells(name).gaps)
        )
        described = tuple(columns.values())
        time_level, group_levels = find_levels(
            frame, options.time if timed else options.time or False, options.group
        )
        schema = cls(
            described,
            frame.named,
            with_gaps=with_gaps,
            time_level=time_level,
            group_levels=group_levels,
            past_only=bool(options.past_only),
        )._grouped_by(group)
        others = [column for column in described if column.name not in (*time, *group)]
        seeks_time = timed and options.time is None and time_level is None
        found = find_time(frame, others) if seeks_time else next(iter(time), None)
        schema = schema._timed_by(found, frame)
        if not timed or options.group is False:
            return schema
        stacked = schema
        if seeks_time and found is None:  # One series may follow another.
            stacked = schema._timed_by(find_time(frame, others, _RESTARTS), frame)
        if group or group_levels:
            return stacked
        times = stacked._times(frame)[0]
        keys = () if times is None else find_keys(frame, others, times)
        return stacked._grouped_by(keys) if keys else schema

    def _timed_by(self, name: Hashable | None, frame: Frame) -> "Schema":
        if name is None:
            return self
        clock = find_clock(frame, self.columns, self.modelled[self.positions[name]])
        return replace(self, time=name, clock=clock)

    def _grouped_by(self, names: Sequence[Hashable]) -> "Schema":
        if len(names) == 1:
            return replace(self, group=names[0])
        return replace(self, group_columns=tuple(names))

    @property
    def keys(self) -> tuple[Hashable, ...]:
        """The columns that tell the series apart."""
        return self.group_columns if self.group is None else (self.group,)

    @cached_property
    def modelled(self) -> tuple[Column, ...]:
        """The columns that a `Table` holds, in its order."""
        return tuple(column for column in self.columns if column.modelled)

    @cached_property
    def positions(self) -> dict[Hashable, int]:
        """Where each modelled column is in a `Table`."""
        return {column.name: position for position, column in enumerate(self.modelled)}

    def align(self, frame: Frame) -> dict[Hashable, Hashable]:
        """Map our column names to the frame's: by name if both have names, else by position."""
        ours = [column.name for column in self.columns]
        if not (self.named and frame.named):
            if len(ours) != len(frame.names):
                raise FillinError(f"Expected {len(ours)} columns, but got {len(frame.names)}.")
            return dict(zip(ours, frame.names, strict=True))
        known, given = set(ours), set(frame.names)
        if absent := [name for name in ours if name not in given]:
            raise FillinError(f"These columns were there at fit and are absent: {listed(absent)}.")
        if extra := [name for name in frame.names if name not in known]:
            raise FillinError(f"These columns were not there at fit: {listed(extra)}.")
        return dict(zip(ours, ours, strict=True))

    def encode(self, frame: Frame) -> Table:
        """Convert a frame whose columns are those that the schema came from."""
        names = self.align(frame)
        values = np.empty((len(self.modelled), frame.n_rows))
        wanted = np.zeros(values.shape, bool)
        for position, column in enumerate(self.modelled):
            cells = frame.cells(names[column.name])
            values[position] = column.encode(cells)
            if column.fill:
                wanted[position] = cells.gaps
        keys = [frame.cells(names[name]) for name in self.keys]
        if self.time_level is not None or self.group_levels:
            levels = frame.index_cells
            if len(levels) <= max(self.time_level or 0, *self.group_levels, 0):
                raise FillinError(
                    "At fit, the index held the time or the series, and these rows have none "
                    "like it. Give them one, or fit with ",
                    Argument("time", False),
                    ".",
                )
            keys += [levels[at] for at in self.group_levels]
        time, dated = self._times(frame)
        if self.clock is not None:
            values[self.positions[self.time]] = time
        group, titles = number_series(keys) if keys else (None, ())
        texts = (frame.cells(names[column.name]) for column in self.columns if column.has_words)
        return Table(
            values=np.ascontiguousarray(values.T),
            wanted=np.ascontiguousarray(wanted.T),
            levels=np.array([len(column.categories) for column in self.modelled], np.int64),
            ordered=np.array([column.ordered for column in self.modelled], bool),
            bounds=np.array([column.bounds for column in self.modelled]).reshape(-1, 2).T.copy(),
            names=tuple(str(column.name) for column in self.modelled),
            time=time,
            dated=dated,
            group=group,
            group_names=titles,
            past_only=self.past_only,
            texts=tuple(Text(cells.as_categories()) for cells in texts),
        )

    def _times(self, frame: Frame) -> tuple[Floats | None, bool]:
        """Return each row's time, and whether that is a date."""
        if self.time_level is not None:
            cells = frame.index_cells[self.time_level]
            return cells.numbers.copy(), cells.form == "date"
        if self.time is None:
            return None, False
        names, column = self.align(frame), self.modelled[self.positions[self.time]]
        time = column.encode(frame.cells(names[self.time])).copy()
        if self.clock is not None:
            time += np.nan_to_num(frame.cells(names[self.clock]).numbers)
        return time, column.kind == "date"

    def decode(
        self, frame: Frame, table: Table, filled: Floats, limits: Floats | None = None
    ) -> Changes:
        """Return the rows and values of each column's wanted cells, for `Frame.with_values`.

        `limits` is (p, 2); the user's bounds have the last word over it.
        """
        names = self.align(frame)
        wanted = np.ascontiguousarray(table.wanted.T)
        changes = {}
        for position, column in enumerate(self.modelled):
            if len(rows := wanted[position].nonzero()[0]):
                name = names[column.name]
                numbers = filled[:, position][rows]
                numbers = numbers if limits is None else within(numbers, limits[position])
                if table.ranges is not None:
                    low, high = table.ranges[:, rows, position]
                    numbers = np.fmin(np.fmax(numbers, low), high)
                changes[name] = rows, column.fills(numbers, frame.cells(name))
        return changes


class Encoded(NamedTuple):
    """A user's frame, what its columns are, and the table that methods see."""

    frame: Frame
    schema: Schema
    table: Table


def to_table(data: Any, options: TableOptions | None = None, timed: bool = False) -> Encoded:
    """Convert a user's data in one step."""
    frame = Frame.of(data)
    schema = Schema.infer(frame, options or TableOptions(), timed)
    return Encoded(frame, schema, schema.encode(frame))


def named_columns(names: Any, frame: Frame) -> list[Hashable]:
    """Return the columns that an argument names, one or several."""
    if names is None:
        return []
    is_one = isinstance(names, str) or not np.iterable(names)
    wanted = [names] if is_one or (isinstance(names, tuple) and names in frame.names) else [*names]
    for name in wanted:
        if name not in frame.names:
            if name in frame.index_names:
                raise FillinError(f"{name!r} is in the index. Make it a column with reset_index().")
            raise unknown("column", name, frame.names)
    return wanted


def _bounds_by_name(bounds: Any, columns: dict[Hashable, Column], frame: Frame) -> dict[Any, Any]:
    if bounds is None:
        return {}
    if isinstance(bounds, Mapping):
        return {name: bounds[name] for name in named_columns(bounds, frame)}
    return {name: bounds for name, column in columns.items() if column.kind == "number"}


def _bounded(column: Column, limits: Any) -> Column:
    if column.kind == "categorical":
        raise FillinError(f"Column {column.name!r} holds categories, which take no bounds.")
    try:
        low, high = (
            default if limit is None else _as_number(limit, column)
            for limit, default in zip(limits, (-np.inf, np.inf), strict=True)
        )
    except (TypeError, ValueError, OverflowError):
        low = high = np.nan
    if not low <= high:
        raise FillinError(f"The bounds of {column.name!r} must be (low, high), not {limits!r}.")
    return replace(column, bounds=(low, high))


def _as_number(limit: Any, column: Column) -> float:
    if column.kind not in ("date", "duration"):
        return float(limit)
    import pandas as pd

    return (
        pd.Timestamp(limit).timestamp()
        if column.kind == "date"
        else pd.Timedelta(limit).total_seconds()
    )
