"""Nearest neighbours by Mahalanobis's distance over shared columns (Díaz Romo, 2018)."""

from dataclasses import replace
from math import ceil
from typing import Literal

import numpy as np

from fillin.arrays import Floats
from fillin.data.table import Table
from fillin.methods.base import Fill, Method
from fillin.methods.donors.hotdeck import HotDeck
from fillin.methods.donors.metric import RIDGE, Metric
from fillin.methods.donors.neighbours import Donor, Neighbours, donor_pool, positions_in
from fillin.methods.donors.search import Search
from fillin.runtime import Run

_DOUBT = 1.0


class Mahalanobis(Method):
    """A value from one of the k nearest rows, allowing for correlated columns."""

    name = "mahalanobis"
    family = "Donors"

    k: int = 3
    donor: Donor = "random"
    distance: Literal["corrected", "published"] = "corrected"
    min_overlap: float = 0.0
    per_column: bool = True
    clusters: int | None = None
    max_donors: int | None = None

    @property
    def draws(self) -> bool:
        return self.donor == "random"

    def fill(self, table: Table, run: Run, keep_model: bool = False) -> Fill:
        model = self.fit(table, run)
        pool = donor_pool(table.gaps, self.max_donors, run.child(1))
        return Fill(model.fill(table, run, positions_in(pool, table.n_rows)), model)

    def fit(self, table: Table, run: Run) -> Neighbours:
        pool = table.rows(donor_pool(table.gaps, self.max_donors, run.child(1)))
        hotdeck = HotDeck(self.clusters).fit(pool, run.child(2))
        completed = hotdeck.fill(replace(pool, wanted=pool.gaps), run.child(3))
        if not self.draws:
            hotdeck = HotDeck(self.clusters, self.donor).fit(pool, run.child(2))
        overlap = self.min_overlap * (table.n_columns if self.min_overlap < 1 else 1)
        corrected = self.distance == "corrected"
        metric = Metric.euclidean(table)
        metric = replace(
            metric,
            covariance=_covariance(metric.place(completed)[:, : metric.n_numbers]),
            averaged=corrected,
            doubt=_DOUBT if corrected else 0.0,
            min_shared=max(1, ceil(overlap - 1e-9)),
        )
        return Neighbours(Search(pool.values, metric, self.per_column), self.k, self.donor, hotdeck)


def _covariance(points: Floats) -> Floats:
    centred = points - points.mean(axis=0, dtype=np.float64)
    return centred.T @ centred / max(len(points) - 1, 1) + RIDGE * np.eye(points.shape[1])
