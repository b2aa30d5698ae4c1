"""Find the cells that would drag fills with them, so that models can treat them as unknown."""

from dataclasses import replace
from typing import Annotated

import numpy as np

from fillin.core.arrays import Bools, Floats
from fillin.core.records import Record
from fillin.data.tables.table import Table
from fillin.methods.interpolate import Timeline
from fillin.numerics.fences import fences_of

_FARTHEST = 20.0  # In ranges of the other values. Nothing vouches for a value beyond that.
_CHANCE = 0.05


class Screen(Record):
    """(2, p) fences. A value outside them is an outlier."""

    fences: Annotated[Floats, "(2, p)"]

    def apply(self, table: Table) -> Table:
        """Return the table with its outliers turned into gaps that nobody wants."""
        low, high = self.fences
        values = np.where((table.values < low) | (table.values > high), np.nan, table.values)
        return replace(table, values=values)


def fit_screen(table: Table) -> Screen:
    """Learn what is outlying in a table. Far values stay if their rows explain them."""
    fences = np.array([[-np.inf], [np.inf]]).repeat(table.n_columns, axis=1)
    for column in np.flatnonzero(table.levels == 0):
        fences[:, column] = fences_of(known := table.observed(column))
        if len(known) and (reach := _FARTHEST * np.ptp(known)):  # Also for few or piled values.
            fences[:, column] = fences[:, column].clip(known.min() - reach, known.max() + reach)
    screened = Screen(fences).apply(table)
    for column in np.flatnonzero(screened.counts < table.counts):
        known, far = table.observed(column), screened.gaps[:, column] & ~table.gaps[:, column]
        if np.ptp(known) / _FARTHEST < np.ptp(screened.observed(column)) and _stand_out(
            screened, far
        ):
            fences[:, column] = fences_of(known, apart=_FARTHEST)
    return Screen(fences)


def _stand_out(table: Table, rows: Bools) -> bool:
    """Test whether some rows are closer in any column, or nearer its end, than random ones.

    The rows of a vast country share its name, or lead in other sizes too. Typing errors do not.
    """
    chances = [1.0]
    for column in np.flatnonzero(~table.gaps[rows].all(axis=0)):
        known, own = table.observed(column), table.values[rows & ~table.gaps[:, column], column]
        above, below = known >= own.min(), known <= own.max()
        if not (table.levels[column] and np.ptp(own)):
            chances.append(len(own) * np.mean(above & below) ** (len(own) - 1))
        if not table.levels[column]:
            chances.append(2 * min(above.mean(), below.mean()) ** len(own))
    return min(chances) * table.n_columns < _CHANCE


def without_spikes(table: Table) -> Table:
    """Hide the lone spikes beside a series' gaps, such as a meter's reading after an outage."""
    order, values = Timeline(table).order, table.values
    for column in np.flatnonzero(table.wanted.any(axis=0) & (table.levels == 0)):
        places = np.flatnonzero(~table.gaps[order, column])
        rises, apart = np.diff(table.values[order[places], column]), np.diff(places) > 1
        heights = np.minimum(abs(rises[:-1]), abs(rises[1:])) * (
            (rises[:-1] > 0) != (rises[1:] > 0)
        )
        if (spikes := (heights > fences_of(heights)[1]) & (apart[:-1] | apart[1:])).any():
            values = values.copy()
            values[order[places[1:-1][spikes]], column] = np.nan
    return table if values is table.values else replace(table, values=values)
