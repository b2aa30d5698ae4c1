"""Find the cells that would drag fills with them, so that models can treat them as unknown."""

from dataclasses import replace
from typing import Annotated

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.records import Record
from fillin.core.runtime import Run
from fillin.data.tables.indicators import Indicators
from fillin.data.tables.table import Table
from fillin.methods.auto.scales import Scale
from fillin.numerics.fences import fences_of
from fillin.numerics.normal import Normal


class Screen(Record):
    """Limits for single values.

    Attributes:
        fences: (2, p). A value outside them is an outlier.
        numbers, indicators, scales, normals, limits: models of formats 1 and 2 also drop the
            worst of a row's numbers if its distance from each scale's normal exceeds the limit.
    """

    fences: Annotated[Floats, "(2, p)"]
    numbers: Annotated[Ints, "(numbers) below p"]
    indicators: Annotated[Indicators | None, "p=numbers"] = None
    scales: Annotated[tuple[Scale, ...], "(scales)"] = ()
    normals: Annotated[tuple[Normal, ...], "(scales)"] = ()
    limits: Annotated[tuple[float, ...], "(scales)"] = ()

    def apply(self, table: Table) -> Table:
        """Return the table with its outliers turned into gaps that nobody wants."""
        low, high = self.fences
        values = np.where((table.values < low) | (table.values > high), np.nan, table.values)
        if self.indicators is None:
            return replace(table, values=values)
        features = self.indicators.expand(values.take(self.numbers, axis=1))
        # Suspect on every scale: a sum looks wrong in logarithms, and a product without them.
        rows = np.arange(table.n_rows)
        for scale, normal, limit in zip(self.scales, self.normals, self.limits, strict=True):
            distances, culprits = _distances(scale.forward(features[rows]), normal)
            rows, culprits = rows[distances > limit], culprits[distances > limit]
        values[rows, self.numbers[culprits]] = np.nan
        return replace(table, values=values)


def fit_screen(table: Table) -> Screen:
    """Learn what is outlying in a table."""
    numbers = np.flatnonzero(table.levels == 0)
    fences = np.array([[-np.inf], [np.inf]]).repeat(table.n_columns, axis=1)
    for column in numbers:
        fences[:, column] = fences_of(table.observed(column))
    return Screen(fences, numbers)


def _distances(features: Floats, normal: Normal) -> tuple[Floats, Ints]:
    """Return how badly each row's numbers fit together, and the one that fits worst.

    That is the squared Mahalanobis distance, discounted for rows that are merely large.
    """
    centred = normal.complete(features, Run()) - normal.mean
    gradients = centred @ normal.precision
    size = np.maximum(1, np.square(centred).max(axis=1) / 4)
    culprits = (np.square(gradients) / normal.precision.diagonal()).argmax(axis=1)
    return np.einsum("ij,ij->i", centred, gradients) / size, culprits
