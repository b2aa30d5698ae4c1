"""What softImpute and FAMD share: refill until settled, and choose a setting on held-out cells."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, TypeVar

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.records import Record
from fillin.core.runtime import Run
from fillin.data.tables.indicators import Indicators
from fillin.data.tables.table import Table
from fillin.methods.lowrank.completion import Completion, Projection
from fillin.methods.lowrank.spectrum import Spectrum

Choice = TypeVar("Choice")

HELD_OUT = 0.1
_STEPS_A_STOP = 4
_LEAST_GAIN = 0.003
_PATIENCE = 3
# The choice is made on a sample of rows, with about this many observed cells.
_SAMPLE_CELLS = 20_000
_FEWEST_ROWS = 1_000
_FEWEST_STEPS = 20


class Refiller(Record):
    """A fixed projection, which fills rows by being applied to them a fixed number of times.

    Stopping where the fit stopped keeps a row with few values as tame as it was in the fit, and
    no row's result depends on another's.

    Attributes:
        start: (q,), the first guess at each feature.
    """

    projection: Projection
    start: Annotated[Floats, "(q)"]
    steps: int
    accelerated: bool

    def complete(self, features: Floats, run: Run) -> Floats:
        """Return (n, q) features without gaps."""
        completion = Completion(features, self.start, run, self.accelerated)
        for _ in range(self.steps):
            completion.refill(self.projection)
        return completion.result()


class Solver:
    """A fit in progress, which depends on one setting: a rank or a shrinkage."""

    def __init__(self, completion: Completion, spectrum: Spectrum) -> None:
        self.completion, self.spectrum = completion, spectrum

    def step(self, setting: float) -> Projection:
        """Decompose the completed matrix, refill it, and return the projection used."""
        raise NotImplementedError

    def settled(self, tolerance: float) -> bool:
        """Tell whether the last step met the method's stopping rule."""
        raise NotImplementedError

    def result(self) -> Floats:
        """Return the completed features."""
        return self.completion.result()


@dataclass(frozen=True)
class Problem:
    """Features to complete.

    Attributes:
        features: (n, q), with NaN for a gap.
        start: (q,), the first guess at each feature.
        column: (q,), the table column behind each feature.
        solver: starts a fit.
        exact: whether a fit with a given setting takes the same steps as the R package.
        tolerance, iterations: when a fit stops.
    """

    features: Floats
    start: Floats
    column: Ints
    solver: Callable[[Completion, Spectrum], Solver]
    exact: bool
    tolerance: float
    iterations: int

    def solve(self, setting: float, run: Run) -> tuple[Floats, Refiller]:
        """Return the completed features, and what completes others."""
        solver = self._begin(self.features, self.start, run, self.exact)
        projection = self._iterate(solver, setting, run)
        steps = max(solver.completion.steps, _FEWEST_STEPS)
        return solver.result(), Refiller(projection, self.start, steps, not self.exact)

    def solve_along(self, path: Sequence[float], run: Run) -> tuple[Floats, Refiller]:
        """Like `solve`, with the setting on `path`, simplest first, that predicts best."""
        setting, trial = self._choose(path, run)
        solver = self._begin(self.features, trial.complete(self.features, run), run)
        projection = self._iterate(solver, setting, run)
        # Rows with more gaps than these need more steps, but in a sparse table more would overfit.
        observed = 1 - len(solver.completion.gaps) / self.features.size
        steps = max(trial.steps, solver.completion.steps, round(_FEWEST_STEPS * observed))
        return solver.result(), Refiller(projection, self.start, steps, True)

    def _iterate(self, solver: Solver, setting: float, run: Run) -> Projection:
        for _ in run.track(range(self.iterations), "Refilling"):
            projection = solver.step(setting)
            if solver.settled(self.tolerance):
                break
        return projection

    def _begin(self, features: Floats, start: Floats, run: Run, exact: bool = False) -> Solver:
        completion = Completion(features, start, run, accelerated=not exact)
        return self.solver(completion, Spectrum(completion, run, exact))

    def _choose(self, path: Sequence[float], run: Run) -> tuple[float, Refiller]:
        rng, count, width = run.rng(1), len(self.features), self.column[-1] + 1
        seen = width * (1 - np.count_nonzero(np.isnan(self.features)) / self.features.size)
        size = max(_FEWEST_ROWS, int(_SAMPLE_CELLS / max(seen, 1)))
        sample = self.features[rng.choice(count, size, False)] if size < count else self.features
        hidden = (rng.random((len(sample), width)) < HELD_OUT)[:, self.column] & ~np.isnan(sample)
        solver = self._begin(np.where(hidden, np.nan, sample), self.start, run)
        completion = solver.completion
        held = np.flatnonzero(hidden.take(completion.gaps))
        truth, columns = sample.take(completion.gaps[held]), self.column[completion.columns[held]]

        def errors() -> Floats:
            return np.sqrt(np.bincount(columns, (completion.guesses[held] - truth) ** 2, width))

        # Each column counts alike, by its error over that of the first guess.
        plain = errors()
        weights = (plain > 1e-9) / np.maximum(plain, 1e-9)

        def visit(setting: float) -> tuple[float, tuple[float, Refiller]]:
            for _ in range(_STEPS_A_STOP):
                projection = solver.step(setting)
            refiller = Refiller(projection, self.start, completion.steps, True)
            return float(errors() @ weights), (setting, refiller)

        return best_along(path, visit, run)


def stopping(
    tolerance: float | None, iterations: int | None, usual: tuple[float, int], few: int | None
) -> tuple[float, int]:
    """Complete a tolerance and a cap on steps. With neither, take `few` steps if that is given.

    A setting chosen on held-out cells was scored after a few steps, and may overfit with more.
    """
    if few and tolerance is None and iterations is None:
        return 0.0, few
    return usual[0] if tolerance is None else tolerance, iterations or usual[1]


def best_along(
    path: Sequence[float], visit: Callable[[float], tuple[float, Choice]], run: Run
) -> Choice:
    """Visit settings in turn, each giving an error and a choice, until they stop improving."""
    least, best = visit(path[0])
    misses = 0
    for setting in run.track(path[1:], "Choosing"):
        error, choice = visit(setting)
        if error < least * (1 - _LEAST_GAIN):
            least, best, misses = error, choice, 0
        elif (misses := misses + 1) == _PATIENCE:
            break
    return best


def category_shares(table: Table, indicators: Indicators) -> Floats:
    """Return (q,) the observed share of each indicator's category, and 0 for a number."""
    shares = np.zeros(len(indicators.column))
    for column in np.flatnonzero(table.levels):
        block = indicators.of(column)
        counts = table.category_counts(column)[indicators.code[block]]
        shares[block] = counts / max(table.counts[column], 1)
    return shares
