"""The observed values of each column, dealt into groups of rows."""

import numpy as np

from fillin.arrays import Floats, Ints
from fillin.data.table import Table
from fillin.methods.averages import Constants
from fillin.methods.base import Model
from fillin.methods.donors.neighbours import Donor
from fillin.runtime import Run


class Decks(Model):
    """Observed values to draw from, by column and then by group.

    Attributes:
        cards: the values. A column with none holds one stand-in.
        starts: (p, groups + 1); `starts[j, g]` is where column j's values for group g begin.
    """

    cards: Floats
    starts: Ints

    @classmethod
    def deal(cls, table: Table, groups: Ints, n_groups: int) -> "Decks":
        """Sort a table's observed values into the groups of their rows."""
        order = np.argsort(groups.astype(np.min_scalar_type(n_groups)), kind="stable")
        values = np.ascontiguousarray(table.values[order].T)
        values[table.counts == 0, 0] = 0
        observed = ~np.isnan(values)
        edges = np.searchsorted(groups[order], np.arange(n_groups + 1))
        before = np.append(0, observed.cumsum())
        return cls(values[observed], before[np.arange(len(values))[:, None] * len(order) + edges])

    def fill(self, table: Table, run: Run, groups: Ints | None = None) -> Floats:
        """Draw each gap from its row's group, or from all groups if that has nothing."""
        rows, columns = np.nonzero(table.wanted)
        low, high = self.starts[columns, 0], self.starts[columns, -1]
        if groups is not None:
            first, last = self.starts[columns, groups[rows]], self.starts[columns, groups[rows] + 1]
            low, high = np.where(first < last, first, low), np.where(first < last, last, high)
        filled = table.values.copy()
        filled[rows, columns] = self.cards[run.rng().integers(low, high)]
        return filled


def last_resort(table: Table, donor: Donor) -> Model:
    """Fill from the whole column, with observed values only where donors are copied."""
    if donor == "random":
        return Decks.deal(table, np.zeros(table.n_rows, np.intp), 1)
    if donor == "mean":
        return Constants(table.centres)
    closest = np.where(table.gaps, np.inf, abs(table.values - table.centres)).argmin(axis=0)
    return Constants(np.nan_to_num(table.values[closest, np.arange(table.n_columns)]))
