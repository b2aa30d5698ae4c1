"""The columns that formulas are sought in, and how far rounding may have moved a term of them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.rules.equalities import rounding
from fillin.rules.evidence import ColumnStatistics
from fillin.rules.expressions import Expression

# The most error that rounding may give, as a share of a term's standard deviation.
COARSEST = 0.2
_MOST_ROWS = 4000


class Numbers:
    """Some columns of numbers, dates or durations, in up to a few thousand rows.

    Attributes:
        table: (n, p), in the units that formulas count in.
        cells, steps, deviations: by name, in the columns' own units.
    """

    def __init__(self, stats: ColumnStatistics, columns: Ints) -> None:
        self.stats, self.references = stats, [stats.reference(at) for at in columns]
        values = stats.values[:: -(-len(stats.values) // _MOST_ROWS), columns]
        names = [reference.name for reference in self.references]
        self.table = values / np.array([reference.unit for reference in self.references])
        self.dated = np.array([stats.columns[at].kind == "date" for at in columns])
        self.places = {name: place for place, name in enumerate(names)}
        self.cells = dict(zip(names, values.T.copy(), strict=True))
        self.steps = dict(zip(names, stats.steps[columns], strict=True))
        self.deviations = dict(zip(names, _moments(values)[1], strict=True))
        sizes = np.abs(values) * ~self.dated  # A date is never cut to six digits.
        noise = rounding(sizes, stats.steps[columns], _moments(values)[1], False)
        self.noise = dict(zip(names, noise.T, strict=True))

    def of_terms(self, terms: Sequence[Expression], rows: Any, logged: bool) -> Floats:
        """Return (2, rows, terms): their values or logarithms, and what rounding may have added."""
        cells = {name: self.cells[name][rows] for term in terms for name in term.names}
        values = np.array([term.at(cells) for term in terms]).T
        noise = np.array(
            [
                sum(np.abs(slope) * self.noise[name][rows] for name, slope in term.slopes(cells))
                for term in terms
            ]
        ).T
        return np.array(
            [np.log(np.abs(values)), noise / np.abs(values)] if logged else [values, noise]
        )


def standardised(values: Floats) -> Floats:
    """Give each column a mean of 0 and a standard deviation of 1. A constant one becomes NaN."""
    means, deviations = _moments(values)
    return (values - means) / deviations


def _moments(values: Floats) -> tuple[Floats, Floats]:
    if (known := ~np.isnan(values)).all():
        return values.mean(axis=0), values.std(axis=0)
    means = values.sum(axis=0, where=known) / known.sum(axis=0)
    return means, np.sqrt(np.square(values - means).sum(axis=0, where=known) / known.sum(axis=0))
