"""Methods that look at one column at a time."""

import numpy as np

from fillin.arrays import Floats
from fillin.data.table import Table
from fillin.methods.base import Method, Model
from fillin.runtime import Run


class Constants(Model):
    """One value a column."""

    values: Floats

    def fill(self, table: Table, run: Run) -> Floats:
        return np.broadcast_to(self.values, table.values.shape)


class Mean(Method):
    """The column's mean, or its commonest label."""

    name = "mean"
    family = "Averages"

    def fit(self, table: Table, run: Run) -> Model:
        return Constants(table.centres)
