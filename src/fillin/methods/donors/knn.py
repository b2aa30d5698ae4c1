"""Nearest-neighbour imputation (Troyanskaya et al., 2001)."""

from dataclasses import replace
from math import floor
from typing import Literal

import numpy as np

from fillin.core.arrays import Ints
from fillin.core.errors import FillinError
from fillin.core.messages import Setting
from fillin.core.runtime import Run
from fillin.data.tables.table import Table
from fillin.methods.donors.metric import Metric
from fillin.methods.donors.neighbours import NeighbourMethod, Neighbours, donor_pool, last_resort
from fillin.methods.donors.search import Search


class KNN(NeighbourMethod):
    """The mean of the k most similar rows, or a value copied from one of them.

    Attributes:
        k: the number of neighbours.
        donor: their `mean` (commonest category), the `nearest` one's value, or a `random` one's.
        distance: `shared` is the mean squared difference over the columns that both rows observe.
            `corrected` also distrusts rows that share few. `prefilled` puts means in the gaps.
        scale: whether numbers are standardised, or weigh in by their units.
        per_column: whether each gap has its own k nearest among the rows that observe its column,
            or a row has one set for all its gaps.
        max_missing: a row with a greater share of gaps neither gives nor takes: it gets means.
        max_donors: search only a sample of this many rows, so that time grows in step with the
            rows and not with their square.
    """

    name = "knn"

    distance: Literal["corrected", "shared", "prefilled"] = "corrected"
    scale: bool = True
    per_column: bool = True
    max_missing: float = 1.0
    max_donors: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.max_missing > 1:
            raise FillinError("max_missing is a share, such as ", Setting("max_missing", 0.5), ".")

    def _fit(self, table: Table, run: Run) -> tuple[Neighbours, Ints]:
        most_gaps = floor(self.max_missing * table.n_columns + 1e-9)
        rows, donors = np.arange(table.n_rows), table
        if most_gaps < table.n_columns:
            rows = np.flatnonzero(table.gaps.sum(axis=1) <= most_gaps)
            donors = table.rows(rows)
            if (donors.counts < np.minimum(table.counts, 1)).any():
                raise FillinError("A column is left with no donor. Raise max_missing.")
        pool = rows[donor_pool(donors.gaps, self.max_donors, run.child(1))]
        corrected = self.distance == "corrected"
        metric = Metric.euclidean(table, self.scale)
        metric = replace(
            metric, prefill=self.distance == "prefilled", penalty=metric.penalty * corrected
        )
        search = Search(table.values[pool], metric, self.per_column, most_gaps)
        padding = donors.centres if corrected and self.donor == "mean" else None
        fallback = last_resort(donors, self.donor)
        return Neighbours(search, self.k, self.donor, fallback, padding), pool
