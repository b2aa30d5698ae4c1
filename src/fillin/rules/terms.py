"""The columns that formulas are sought in, and how far rounding may have moved a term of them."""

from collections.abc import Sequence

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.rules.equalities import rounding
from fillin.rules.evidence import ColumnStatistics
from fillin.rules.expressions import Expression, Reference

# The most error that rounding may give, as a share of a term's standard deviation.
COARSEST = 0.2
_MOST_ROWS = 4000


class Numbers:
    """Some columns of numbers, dates or durations, in up to a few thousand rows.

    Attributes:
        table: (n, p), in the units that formulas count in.
        cells, steps, deviations, noise: by name, in the columns' own units.
    """

    def __init__(self, stats: ColumnStatistics, columns: Ints) -> None:
        self.stats, self.references = stats, [stats.reference(at) for at in columns]
        values = stats.values[:: -(-len(stats.values) // _MOST_ROWS), columns]
        names = [reference.name for reference in self.references]
        units = np.array([reference.unit for reference in self.references])
        self.table = values / units
        self.dated = np.array([stats.columns[at].kind == "date" for at in columns])
        self.places = {name: place for place, name in enumerate(names)}
        self.cells = dict(zip(names, values.T.copy(), strict=True))
        self.steps = dict(zip(names, stats.steps[columns], strict=True))
        self.deviations = dict(zip(names, _moments(values)[1], strict=True))
        sizes = np.abs(values) * ~self.dated  # A date is never cut to six digits.
        noise = rounding(sizes, stats.steps[columns], _moments(values)[1], False)
        self._table_noise = noise / units
        self.noise = dict(zip(names, noise.T, strict=True))

    def of_terms(self, terms: Sequence[Expression], rows: Ints, logged: bool) -> Floats:
        """Return (2, rows, terms): their values or logarithms, and what rounding may have added.

        Only the first term may be a compound.
        """
        places = [self.places[term.names[0]] for term in terms]
        values, noise = self.table[rows[:, None], places], self._table_noise[rows[:, None], places]
        if not isinstance(compound := terms[0], Reference):
            cells = {name: self.cells[name][rows] for name in compound.names}
            slopes = compound.slopes(cells)
            values[:, 0] = compound.at(cells)
            noise[:, 0] = sum(np.abs(slope) * self.noise[name][rows] for name, slope in slopes)
        return np.array(
            [np.log(np.abs(values)), noise / np.abs(values)] if logged else [values, noise]
        )


def standardised(values: Floats) -> Floats:
    """Give each column a mean of 0 and a standard deviation of 1. A constant one becomes NaN."""
    means, deviations = _moments(values)
    return (values - means) / deviations


def _moments(values: Floats) -> tuple[Floats, Floats]:
    known = ~np.isnan(values)
    means = values.sum(axis=0, where=known) / known.sum(axis=0)
    return means, np.sqrt(np.square(values - means).sum(axis=0, where=known) / known.sum(axis=0))
