"""Iterative PCA and factor analysis of mixed data (Josse and Husson, 2016)."""

from functools import partial

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.runtime import Run
from fillin.data.tables.indicators import Indicators
from fillin.data.tables.table import Table
from fillin.methods.base import Method
from fillin.methods.lowrank.completion import Completion, Projection
from fillin.methods.lowrank.solver import Problem, Refiller, Solver, category_shares, stopping
from fillin.methods.lowrank.spectrum import Spectrum
from fillin.methods.table_model import Fill, Model

_RANKS = (0, 1, 2, 3, 4, 5, 6, 8, 10, 13, 16, 20, 25, 32, 40, 50)
_FEWEST_FITS = 5


class Components(Model):
    """A table's leading components, over its standardised numbers and category indicators."""

    indicators: Indicators
    refiller: Refiller

    def fill(self, table: Table, run: Run) -> Floats:
        features = self.indicators.expand(table.values)
        return self.indicators.collapse(self.refiller.complete(features, run))


class _IterativePCA(Method):
    """The settings that both forms have.

    Attributes:
        rank: the number of components. Left unset, it is chosen on held-out cells.
        scale: whether numbers are standardised, or weigh in by their units.
        tolerance, iterations: stop once the misfit changes by less than this share (1e-6), or
            after this many steps (1,000). With neither, a chosen rank gets four steps.
    """

    family = "Low rank"
    at_least = {"rank": 0}  # noqa: RUF012

    rank: int | None = None
    scale: bool = True
    tolerance: float | None = None
    iterations: int | None = None

    def fill(self, table: Table, run: Run, keep_model: bool = False) -> Fill:
        indicators = Indicators.fit(table)
        features = indicators.expand(table.values)
        start = category_shares(table, indicators)
        factors = _factors_by_size(table, indicators)
        units = None if self.scale else indicators.scale
        solver = partial(
            _PCASolver, factors=factors, units=units, ridge=getattr(self, "ridge", 0.0)
        )
        few = 4 if self.rank is None else None
        stop = stopping(self.tolerance, self.iterations, (1e-6, 1000), few)
        problem = Problem(features, start, indicators.column, solver, True, *stop)
        if self.rank is None:
            dimensions = features.shape[1] - np.count_nonzero(table.levels)
            ranks = [rank for rank in _RANKS if rank < dimensions or not rank]
            completed, refiller = problem.solve_along(ranks, run)
        else:
            completed, refiller = problem.solve(self.rank, run)
        return Fill(indicators.collapse(completed), Components(indicators, refiller))


class FAMD(_IterativePCA):
    """A few principal components of numbers and categories, shrunk by the noise left over.

    Attributes:
        ridge: multiplies the estimate of the noise.
    """

    name = "famd"

    ridge: float = 1.0


class FAMDEM(_IterativePCA):
    """A few principal components of numbers and categories, not shrunk."""

    name = "famd-em"


def _factors_by_size(table: Table, indicators: Indicators) -> list[Ints]:
    """For each size k, list the (m, k) features of the categorical columns that have so many."""
    firsts, sizes = indicators.starts[:-1], np.diff(indicators.starts) * (table.levels > 0)
    return [firsts[sizes == size, None] + np.arange(size) for size in np.unique(sizes[sizes > 0])]


class _PCASolver(Solver):
    """Each step standardises the completed table afresh, and refills it from its components."""

    def __init__(
        self,
        completion: Completion,
        spectrum: Spectrum,
        factors: list[Ints],
        units: Floats | None,
        ridge: float,
    ) -> None:
        super().__init__(completion, spectrum)
        self._factors, self._units, self._ridge = factors, units, ridge
        self._misfits: list[float] = []

    def step(self, setting: float) -> Projection:
        completion, count = self.completion, self.completion.count
        means, variances = self.spectrum.moments()
        weights = self._weights(means, variances)
        total = variances @ weights**2
        varying_factors = sum(weights[sets].any(axis=1).sum() for sets in self._factors)
        dimensions = np.count_nonzero(weights) - varying_factors
        rank = max(0, min(int(setting), count - 2, int(dimensions) - 1))
        squares, directions = self.spectrum.leading(rank + 1, means, weights)
        squares, following = squares[:rank] / count, squares[rank] / count
        left_over = max(total - squares.sum(), 0.0)
        kept = np.ones(rank)
        if rank:
            freedom = (count - 1 - rank) * (dimensions - rank) * min(dimensions, count - 1)
            kept -= min(following, self._ridge * count * dimensions * left_over / freedom) / squares
        left = directions[:, :rank] * weights[:, None]
        right = (directions[:, :rank] * kept).T / np.where(weights > 0, weights, np.inf)
        projection = Projection(left, right, means - means @ left @ right)
        completion.refill(projection)
        moves = completion.moves * weights.take(completion.columns)
        self._misfits.append(left_over + squares @ (1 - kept) ** 2 - moves @ moves / count)
        return projection

    def settled(self, tolerance: float) -> bool:
        if len(self._misfits) < _FEWEST_FITS:
            return False
        before, misfit = self._misfits[-2:]
        return misfit < tolerance or abs(before - misfit) < tolerance * before

    def result(self) -> Floats:
        if not (self._factors or self.completion.accelerated):
            # imputePCA returns the table that entered its last fit.
            self.completion.guesses -= self.completion.moves
        return super().result()

    def _weights(self, means: Floats, variances: Floats) -> Floats:
        """Return what each centred feature is multiplied by; 0 for one that does not vary."""
        varies = variances > 1e-12
        weights = np.maximum(variances, 1e-12) ** -0.5 if self._units is None else self._units
        weights = weights * varies
        for sets in self._factors:
            shares = means[sets]
            # Unclipped indicators can take a rare category's share below zero.
            own = varies[sets] / np.sqrt(np.maximum(shares, 0.5 / self.completion.count))
            covariance = self.spectrum.grams_of(sets) / self.completion.count
            covariance -= shares[:, :, None] * shares[:, None]
            greatest = np.linalg.eigvalsh(covariance * own[:, :, None] * own[:, None])[:, -1:]
            weights[sets] = own / np.sqrt(np.maximum(greatest, 1e-12))
        return weights
