"""Methods that look at one column at a time."""

from typing import TYPE_CHECKING, Annotated

import numpy as np

from fillin.core.arrays import Floats
from fillin.core.runtime import Run
from fillin.data.ratings.matrix import Ratings
from fillin.data.tables.table import Table
from fillin.methods.base import Method
from fillin.methods.resampling import pick
from fillin.methods.table_model import Model

if TYPE_CHECKING:
    from fillin.methods.rating_model import RatingModel


class Constants(Model):
    """One value a column."""

    values: Annotated[Floats, "(p)"]

    def fill(self, table: Table, run: Run) -> Floats:
        return np.broadcast_to(self.values, table.values.shape)


class Mean(Method):
    """The column's mean, or its commonest category."""

    name = "mean"
    family = "Averages"

    def fit(self, table: Table, run: Run) -> Model:
        return Constants(table.centres)

    def fit_ratings(self, ratings: Ratings, run: Run) -> "RatingModel":
        from fillin.methods.baselines import item_means

        return item_means(ratings)


class Median(Method):
    """The column's median, or its commonest category."""

    name = "median"
    family = "Averages"

    def fit(self, table: Table, run: Run) -> Model:
        medians = table.centres.copy()
        for column in np.flatnonzero(table.counts):
            if not table.levels[column]:
                medians[column] = np.median(table.observed(column))
            elif table.ordered[column]:
                running = table.category_counts(column).cumsum()
                medians[column] = np.searchsorted(running, running[-1] / 2)
        return Constants(medians)


class Pools(Model):
    """Each column's observed values, to draw from."""

    pools: Annotated[tuple[Annotated[Floats, "(_)"], ...], "(p)"]

    @classmethod
    def of(cls, table: Table) -> "Pools":
        """Gather a table's observed values."""
        return cls(tuple(table.observed(column) for column in range(table.n_columns)))

    def fill(self, table: Table, run: Run) -> Floats:
        values, rng = np.zeros(table.values.shape), run.rng()
        for column, pool in enumerate(self.pools):
            if len(pool):
                rows = np.flatnonzero(table.gaps[:, column])
                values[rows, column] = pick(pool, len(rows), rng)
        return values


class Sample(Method):
    """A random one of the column's observed values."""

    name = "sample"
    family = "Averages"

    @property
    def draws(self) -> bool:
        return True

    def fit(self, table: Table, run: Run) -> Model:
        return Pools.of(table)
