"""A few series in rows, turned into columns so that a stack can learn how they are related."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from fillin.core.arrays import Ints
from fillin.core.runtime import Run
from fillin.data.tables.table import Table
from fillin.methods.series.process import varying_columns
from fillin.methods.splice import Piece, splice
from fillin.methods.table_model import Fill, Model

_MOST_SERIES, _MOST_ROWS = 32, 1_000_000


class Pivoted(Model):
    """A model of one column's series side by side, and one for all that does not fit into that.

    Attributes:
        groups: the names of the series.
        others: for new series, repeated times, and gaps in the other columns.
    """

    column: Annotated[int, "below p"]
    groups: Annotated[tuple[str, ...], "(series)"]
    wide: Annotated[Model, "p=series q=_"]
    others: Model

    def assess(self, table: Table, run: Run) -> Fill:
        pivot = Pivot.of(table, self.column, self.groups)
        wanted = table.wanted.copy()
        wanted[pivot.rows[pivot.rows >= 0], self.column] = False
        rest = Piece(self.others.assess(replace(table, wanted=wanted), run), wanted)
        return splice(table, [rest, pivot.piece(self.wide.assess(pivot.table, run))])


@dataclass(frozen=True)
class Pivot:
    """One column of a long table, as a `table` with a row for each time and a column a series.

    Attributes:
        rows: (times, series), the long table's row for each cell, or -1.
    """

    table: Table
    column: int
    groups: tuple[str, ...]
    rows: Ints

    @classmethod
    def of(cls, table: Table, column: int, groups: tuple[str, ...]) -> "Pivot":
        """Take the named series. Of the rows that share a series and a time, take the first."""
        assert table.time is not None
        assert table.group is not None
        places = {name: place for place, name in enumerate(groups)}
        series = np.array([places.get(name, -1) for name in table.group_names], int)[table.group]
        taken = np.flatnonzero((series >= 0) & ~np.isnan(table.time))
        times, moments = np.unique(table.time[taken], return_inverse=True)
        cells, first = np.unique(moments * len(groups) + series[taken], return_index=True)
        rows = np.full((len(times), len(groups)), -1)
        rows.put(cells, taken[first])
        values = np.where(rows >= 0, table.values[rows, column], np.nan)
        wanted = (rows >= 0) & table.wanted[rows, column]
        wide = replace(Table.of(values), wanted=wanted, time=times, dated=table.dated)
        return cls(wide, column, groups, rows)

    def piece(self, fill: Fill) -> Piece:
        """Say where a fill of the wide table belongs in the long one."""
        return Piece(fill, self.table.wanted, np.full(len(self.groups), self.column), self.rows)


def find_pivot(table: Table) -> Pivot | None:
    """Pivot a table in which one column varies, in a few series that share most of their times."""
    is_few = 1 < len(table.group_names) <= _MOST_SERIES and table.n_rows <= _MOST_ROWS
    if not is_few or len(varying := varying_columns(table)) != 1:
        return None
    pivot = Pivot.of(table, int(varying[0]), tuple(sorted(table.group_names)))
    return pivot if pivot.rows.size <= 2 * table.n_rows else None
