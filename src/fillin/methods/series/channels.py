"""A table's series, each as its known values on a grid of whole ticks."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.records import Record
from fillin.data.tables.spacing import Successive
from fillin.data.tables.table import Table

CROWD = 16  # The least number of series whose mean is worth a channel.
_FINE = 8  # Ticks a step, where the times are uneven.
_APART = 2**40  # Ticks between series that are laid end to end.


class Grid(Record):
    """An even grid that times are rounded to. Its points are called ticks.

    Attributes:
        tick: the time between them. 0 counts rows instead, where many share one time.
        fineness: the ticks in the usual step from one row to the next.
    """

    origin: float
    tick: float
    fineness: int = 1

    @classmethod
    def of(cls, table: Table) -> "Grid":
        """Measure a table whose rows all have a time."""
        assert table.time is not None
        earlier, later = Successive.of(table.time, table.group)
        if len(later) <= 0.8 * (table.n_rows - np.count_nonzero(np.bincount(groups_of(table)))):
            return cls(0.0, 0.0)
        steps = table.time[later] - table.time[earlier]
        origin, step = float(table.time.min()), float(np.quantile(steps, 0.25, method="lower"))
        step = float(steps[np.abs(steps - step) < step / 10].mean())
        uneven = np.mean(np.abs(steps / step - np.rint(steps / step)) > 0.15) > 0.1
        return cls(origin, step / _FINE, _FINE) if uneven else cls(origin, step)

    def ticks(self, table: Table) -> Ints:
        """Return each row's tick."""
        assert table.time is not None
        if self.tick:
            ticks = np.rint((table.time - self.origin) / self.tick)
            return ticks.clip(-_APART // 4, _APART // 4, out=ticks).astype(np.int64)
        group = groups_of(table)
        order = np.lexsort((table.time, group))
        return order.argsort() - group[order].searchsorted(group)

    def is_sound(self) -> bool:
        return self.fineness in (1, _FINE) and self.tick >= 0


@dataclass(frozen=True)
class Channels:
    """The known values of some series, in compressed rows. A channel is one column of one slot.

    A slot is one group of rows or, where the groups share their parameters, all of them laid end
    to end, too far apart to inform each other.

    Attributes:
        row_slots, row_ticks: (n,), for each row of the table. A slot of -1 leaves the row out.
        starts: (channels + 1,), into `rows`, `ticks` and `values`.
    """

    table: Table
    slots: int
    row_slots: Ints
    row_ticks: Ints
    starts: Ints
    rows: Ints
    ticks: Ints
    values: Floats

    @classmethod
    def of(cls, table: Table, grid: Grid, columns: Ints, names: tuple[str, ...]) -> "Channels":
        """Give a slot to each group that is named or, if none is, one to them all."""
        assert table.time is not None
        ticks, group, slots = grid.ticks(table), groups_of(table), max(len(names), 1)
        if names:
            places = {name: place for place, name in enumerate(names)}
            slots_by_group = [places.get(name, -1) for name in table.group_names or ("",)]
            row_slots = np.array(slots_by_group, np.int32)[group]
        else:
            row_slots = np.zeros(table.n_rows, np.int32)
            ticks += group * _APART
        order = np.lexsort((table.time, row_slots if names else group)).astype(np.int32)
        order = order[row_slots[order] >= 0]
        known = [order[~table.gaps[order, column]] for column in columns]
        counts = [np.bincount(row_slots[rows], minlength=slots) for rows in known]
        starts, rows = np.append(0, np.cumsum(counts)), np.concatenate(known)
        del order, known  # Here is the peak of a large table's memory.
        values = np.empty(len(rows))
        for column, (first, last) in zip(columns, pairwise(starts[::slots]), strict=True):
            values[first:last] = table.values[:, column][rows[first:last]]
        return cls(table, slots, row_slots, ticks, starts, rows, ticks[rows], values)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, channel: int | np.integer) -> tuple[Ints, Floats]:
        own = slice(self.starts[channel], self.starts[channel + 1])
        return self.ticks[own], self.values[own]

    def with_crowds(self, means: Floats, scales: Floats) -> "Channels":
        """Add a channel for each column: the mean of its standardised series, where most are known.

        It shows what all have in common far more clearly than a few noisy partners do.
        """
        ticks, values = [self.ticks], [self.values]
        for first in range(0, len(self), self.slots):
            own = range(first, first + self.slots)
            moments = np.unique(np.concatenate([self[at][0] for at in own[:: 1 + len(own) // 64]]))
            sums, counts = np.zeros((2, len(moments) + 1))
            for channel in own:
                at = moments.searchsorted(self[channel][0])
                at[np.append(moments, 0)[at] != self[channel][0]] = -1
                sums[at] += ((self[channel][1] - means[channel]) / scales[channel]).clip(-5, 5)
                counts[at] += 1
            enough = np.flatnonzero(counts[:-1] >= max(CROWD, self.slots / 4))
            ticks.append(moments[enough])
            values.append(sums[enough] / counts[enough])
        ends = np.cumsum([len(part) for part in ticks])[1:]
        starts = np.append(self.starts, ends)
        return replace(self, starts=starts, ticks=np.hstack(ticks), values=np.hstack(values))

    @cached_property
    def row_ranks(self) -> Ints:
        """(n,), each row's place in time. Rows of one time keep their order."""
        assert self.table.time is not None
        return self.table.time.argsort(kind="stable").argsort()

    @cached_property
    def ranks(self) -> Ints:
        """The same for each known value."""
        return self.row_ranks[self.rows]


def own_ticks(ticks: Ints) -> Ints:
    """Undo the laying of series end to end."""
    return ((ticks + _APART // 2) & (_APART - 1)) - _APART // 2


def groups_of(table: Table) -> Ints:
    """Return each row's group, which is 0 where there are none."""
    return np.zeros(table.n_rows, np.int64) if table.group is None else table.group
