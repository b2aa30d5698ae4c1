"""Tell whether independent chains have forgotten where they started.

R-hat needs a score of sweeps. Two other signs serve from the start: each cell's fill stays near
where its chain had it halfway, or the chains' means still drift together.
"""

from copy import copy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fillin.core.arrays import Bools, Floats
from fillin.data.tables.table import Table
from fillin.imputation.multiple.diagnostics import rhat

# Fills that are stuck within less than this share of a column's variance do no harm.
_HARMLESS = 0.05
HIGH_RHAT = 1.2


@dataclass(frozen=True)
class Draw:
    """One random fill of a table.

    Attributes:
        fills: a value for each gap, column after column.
        trace: (2, sweeps, columns with gaps), the mean and the standard deviation of each
            column's fills after each sweep. None for a method without sweeps.
        moved: (columns with gaps,), the mean squared change of the fills since halfway, in
            standard units.
    """

    fills: Floats
    trace: Floats | None = None
    moved: Floats | None = None

    @classmethod
    def of(cls, values: Floats, table: Table) -> "Draw":
        """Keep what (n, p) values hold at the table's gaps."""
        return cls(values.T[table.gaps.T])

    def completed(self, table: Table) -> Floats:
        """Return the table's (n, p) values with these fills."""
        values = table.values.T.copy()
        values[table.gaps.T] = self.fills
        return values.T


def by_column(draws: list[Draw], table: Table) -> list[Floats]:
    """Return each column's fills, (draws, gaps)."""
    ends = np.cumsum(table.n_rows - table.counts)[:-1]
    return np.split(np.array([draw.fills for draw in draws]), ends, axis=1)


class History:
    """Records a chain's trace over `total` sweeps, and its fills halfway."""

    def __init__(self, table: Table, total: int) -> None:
        incomplete = table.counts < table.n_rows
        self._counts = (table.n_rows - table.counts)[incomplete]
        self._firsts, self.size = self._counts.cumsum() - self._counts, int(self._counts.sum())
        self._units = np.where(table.levels > 0, 1, table.moments[1])[incomplete]
        self._total, self._trace = total, list[tuple[Floats, Floats]]()
        self._fills: Floats = np.zeros(self.size)
        self._halfway: Floats = self._fills

    @property
    def sweeps(self) -> int:
        return len(self._trace)

    def record(self, fills: Floats) -> None:
        """Take in the fills after a sweep."""
        means = np.add.reduceat(fills, self._firsts) / self._counts
        squares = self._squares(fills - means.repeat(self._counts))
        self._trace.append(
            (means, self._units * np.sqrt(squares / np.maximum(self._counts - 1, 1)))
        )
        self._fills = fills
        if self.sweeps == self._total // 2:
            self._halfway = fills

    def continued(self, total: int) -> "History":
        """Return a history that goes on to `total` sweeps, twice as many."""
        longer = copy(self)
        longer._total, longer._trace, longer._halfway = total, [*self._trace], self._fills
        return longer

    def draw(self) -> Draw:
        """Return the last fills, with their trace."""
        moved = self._squares(self._fills - self._halfway) / self._counts
        return Draw(self._fills, np.array(self._trace).swapaxes(0, 1), moved)

    def _squares(self, changes: Floats) -> Floats:
        return np.add.reduceat(np.square(changes / self._units.repeat(self._counts)), self._firsts)


class _Diagnostics(NamedTuple):
    """Convergence diagnostics, for each column with gaps.

    Attributes:
        autocorrelation: a lower bound on the correlation of a chain's fills halfway and at the end.
        drift: the p-value of a common change in the mean since halfway, Bonferroni-adjusted.
    """

    autocorrelation: Floats
    drift: Floats
    high_rhat: Bools


def unmixed(draws: list[Draw], table: Table) -> Bools:
    """Return (p,): the columns whose chains have clearly not mixed."""
    failed = np.zeros(table.n_columns, bool)
    if len(draws) > 1 and draws[0].trace is not None and draws[0].trace.shape[1] > 1:
        found = _diagnose(draws, table)
        stuck = (found.autocorrelation > 0.5) | found.high_rhat
        failed[table.gaps.any(axis=0)] = stuck | (found.drift < 0.005)
    return failed & table.wanted.any(axis=0)


def has_settled(draws: list[Draw], table: Table) -> bool:
    """Tell whether further sweeps would gain nothing. This asks more than `unmixed` does."""
    found, means = _diagnose(draws, table), _means(draws)
    sweeps = means.shape[1]
    late = means[:, sweeps // 2 - 1 :] - means[:, sweeps // 2 - 1 :].mean(axis=0)
    steps, variance = (np.square(part).mean(axis=(0, 1)) for part in (np.diff(late, axis=1), late))
    # The change in a sweep is 1 less the autocorrelation, known to within this factor.
    doubt = np.exp(np.sqrt(4 * np.log(len(steps)) / late[..., 0].size))
    slow = steps * doubt < 2 * variance * (1 - 0.05 ** (1 / sweeps))
    faults = (found.autocorrelation > 0.2) | (found.drift < 0.02) | found.high_rhat | slow
    return not (faults & table.wanted[:, table.counts < table.n_rows].any(axis=0)).any()


def _diagnose(draws: list[Draw], table: Table) -> _Diagnostics:
    from scipy.special import stdtr

    m, means, incomplete = len(draws), _means(draws), table.gaps.any(axis=0)
    scale = np.where(table.levels > 0, 1, table.moments[1])
    fills = by_column(draws, table)
    between = np.array(
        [(fills[at] / scale[at]).var(axis=0, ddof=1).mean() for at in np.flatnonzero(incomplete)]
    )
    within = np.mean([draw.moved for draw in draws if draw.moved is not None], axis=0) / 2
    cells = (table.n_rows - table.counts)[incomplete]
    autocorrelation = 1 - within / (between + 1e-300) - 3 / np.sqrt(cells * (m - 1))
    change = (means[:, -1] - means[:, means.shape[1] // 2 - 1]) / scale[incomplete]
    t = abs(change.mean(axis=0)) / (change.std(axis=0, ddof=1) + 1e-9) * np.sqrt(m)
    # With many chains, even a drift that is nothing beside their spread would be significant.
    notable = abs(change.mean(axis=0)) > (means[:, -1] / scale[incomplete]).std(axis=0) / 2
    drift = np.where(notable & (change.std(axis=0) > 1e-9), 2 * stdtr(m - 1, -t) * len(t), 1.0)
    matters = between - within > _HARMLESS
    high = np.array([rhat(means[..., at]) > HIGH_RHAT for at in range(len(t))])
    return _Diagnostics(np.where(matters, autocorrelation, 0.0), drift, high & matters)


def _means(draws: list[Draw]) -> Floats:
    """Return (chains, sweeps, columns with gaps)."""
    return np.array([draw.trace[0] for draw in draws if draw.trace is not None])
