"""Fit mixtures by EM."""

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.data.tables.indicators import Indicators
from fillin.methods.auto.mixtures.lanes import Batch, Components, Statistics, grouped, ungrouped
from fillin.methods.auto.mixtures.model import NO_PREDICTIONS, Mixture, count_gaps
from fillin.methods.auto.mixtures.steps import run_steps
from fillin.numerics.simd import WIDTH

_CATEGORY_PRIOR = 2.0
_STEADY_ROWS = 800


class MixtureFitter:
    """Fits mixtures to some of the rows of (n, q) features, starting from a rough completion."""

    def __init__(self, features: Floats, completed: Floats, indicators: Indicators) -> None:
        self.features, self.completed = features.astype(np.float32), completed.astype(np.float32)
        self.numbers = np.flatnonzero(indicators.code < 0)
        self.categories = np.flatnonzero(indicators.code >= 0)
        self.n_gaps = count_gaps(features, self.numbers)
        rough = completed.take(self.numbers, axis=1)
        centred = rough - rough.mean(axis=0)
        self.overall, self.lower = (
            centred.T @ centred / len(rough),
            np.tri(len(self.numbers), dtype=bool),
        )
        self.prior = _CATEGORY_PRIOR * completed.mean(axis=0).clip(1e-4)
        ends = np.column_stack([indicators.starts[:-1], indicators.starts[1:]])
        self.ends = ends[indicators.code[ends[:, 0]] >= 0]

    def fit(self, rows: Ints, size: int, passes: int, rng: np.random.Generator) -> Mixture:
        """Fit `size` components, a multiple of 16, to some rows by EM.

        Until the last pass, a step sees half of the rows. That is twice as many steps, and their
        noise shakes components out of poor optima.
        """
        model = Components.zeros(self.numbers, self.categories, self.features.shape[1], size)
        # Many components are there for detail, so they borrow less where the rows allow it.
        share = min(max(_STEADY_ROWS / len(rows), 0.3), 1) if size > WIDTH else 1
        borrowed = share * (len(self.numbers) / 2 + 1)
        statistics = Statistics.zeros(size, self.overall, self.prior, self.ends, borrowed)
        self._start(model, statistics, self.completed.take(rows, axis=0), rng)
        rows = rng.permutation(rows)
        rows = rows[self.n_gaps[rows].argsort(kind="stable")]
        rows, half, count = np.concatenate([rows[1::2], rows[::2]]), len(rows) // 2, len(rows)
        steps = np.array([(0, 0), *[(0, half), (half, count)] * (passes - 1), (0, count)])
        batch = Batch.zeros(model, size)
        run_steps(self.features, rows, steps, model, batch, statistics, NO_PREDICTIONS)
        parts = *model.unpadded(), model.shares[:, self.categories]
        return Mixture(self.numbers, self.categories, *map(ungrouped, parts))

    def _start(
        self, model: Components, statistics: Statistics, rows: Floats, rng: np.random.Generator
    ) -> None:
        """Part the rows by the nearest of some random ones, under random weights."""
        size = model.offsets.size
        seeds = rows[rng.integers(len(rows), size=size)]
        weighted = seeds * rng.standard_exponential(rows.shape[1], np.float32)
        nearest = (rows @ weighted.T - (seeds * weighted).sum(axis=1) / 2).argmax(axis=1)
        sums = rows.T @ np.eye(size, dtype=np.float32).take(nearest, axis=0)
        counts = np.bincount(nearest, minlength=size)
        means = sums[self.numbers] / counts.clip(1)
        within = (rows.take(self.numbers, axis=1) - means.T.take(nearest, axis=0)).astype(
            np.float32
        )
        common = within.T @ within / len(rows) + 0.03 * self.overall
        model.means[:, : len(means)] = grouped(means)
        model.unpadded()[2][:] = 1e9  # So that the first step shrinks nothing.
        statistics.counts[:, 0], statistics.tallies[:] = grouped(counts), grouped(sums.clip(0))
        statistics.scatter[:] = common[self.lower][:, None] * statistics.counts
