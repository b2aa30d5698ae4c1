"""Nearest-neighbour imputation (Troyanskaya et al., 2001)."""

from dataclasses import replace
from typing import Literal

import numpy as np

from fillin.data.table import Table
from fillin.methods.base import Fill, Method
from fillin.methods.donors.decks import last_resort
from fillin.methods.donors.metric import Metric
from fillin.methods.donors.neighbours import Donor, Neighbours, donor_pool, positions_in
from fillin.methods.donors.search import Search
from fillin.runtime import Run

_DOUBT = 1.0


class KNN(Method):
    """The mean of the k most similar rows, or a value copied from one of them."""

    name = "knn"
    family = "Donors"

    k: int = 10
    donor: Donor = "mean"
    distance: Literal["corrected", "shared", "prefilled"] = "corrected"
    scale: bool = True
    per_column: bool = True
    max_missing: float = 1.0
    max_donors: int | None = None

    @property
    def draws(self) -> bool:
        return self.donor == "random"

    def fill(self, table: Table, run: Run, keep_model: bool = False) -> Fill:
        pool = donor_pool(table.gaps, self.max_donors, run.child(1))
        metric = replace(
            Metric.euclidean(table, self.scale),
            prefill=self.distance == "prefilled",
            doubt=_DOUBT * (self.distance == "corrected"),
        )
        search = Search(table.values[pool], metric, self.per_column)
        model = Neighbours(search, self.k, self.donor, last_resort(table, self.donor))
        return Fill(model.fill(table, run, positions_in(pool, table.n_rows)), model)
