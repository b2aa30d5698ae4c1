"""The runs of gaps in a table that has a time."""

from dataclasses import dataclass

import numpy as np

from fillin.core.arrays import Ints
from fillin.data.tables.table import Table
from fillin.methods.interpolate import Timeline


@dataclass(frozen=True)
class Outage:
    """A column's longest run of gaps.

    Attributes:
        column: its position in the table.
        series: the rows of the series in which it lies, in order of time.
        run: its places among those rows.
        times: its first and last.
    """

    column: int
    series: Ints
    run: slice
    times: tuple[float, float]

    def __len__(self) -> int:
        return self.run.stop - self.run.start


def longest_outages(table: Table) -> list[Outage]:
    """Find one for each column that has gaps to fill, the longest first; none without a time."""
    if table.time is None:
        return []
    line, found = Timeline(table), []
    rows = line.order[~np.isnan(table.time[line.order])]
    series, wanted = line.series[rows], table.wanted[rows]
    for column in np.flatnonzero(wanted.any(axis=0)).tolist():
        gaps = np.flatnonzero(wanted[:, column])
        # The series come one after another, so this key moves on only where a run ends.
        keys = gaps - np.arange(len(gaps)) + series[gaps]
        run = gaps[keys == np.bincount(keys).argmax()]
        own = np.flatnonzero(series == series[run[0]])
        places = slice(int(run[0] - own[0]), int(run[-1] - own[0]) + 1)
        times = table.time[rows[run[0]]], table.time[rows[run[-1]]]
        found.append(Outage(column, rows[own], places, times))
    return sorted(found, key=len, reverse=True)
