"""How near a fill is to the truth."""

from functools import cached_property

import numpy as np

from fillin.core.arrays import Array, Bools, Floats
from fillin.data.tables.support import find_support
from fillin.data.tables.table import Table

# A ratio of errors over fewer cells than this is mostly luck.
FEW_CELLS = 10
# The energy distance costs rows squared, and is steady well before this many.
_ENERGY_ROWS = 1000


def nrmse(truth: Floats, guess: Floats) -> float:
    """Return sqrt(mean squared error / sample variance of the truth), or NaN with no variance."""
    if len(truth) < 2 or not np.ptp(truth):
        return np.nan
    return float(np.sqrt(np.mean((guess - truth) ** 2) / np.var(truth, ddof=1)))


def energy_distance(first: Floats, second: Floats) -> float:
    """Return 2 E|x - y| - E|x - x'| - E|y - y'| for two samples of rows.

    It is 0 only where the two distributions are the same (Szekely and Rizzo's statistic).
    """
    centre = first.mean(axis=0)
    first, second = first - centre, second - centre
    within = _mean_distance(first, first) + _mean_distance(second, second)
    return max(0.0, 2 * _mean_distance(first, second) - within)


def _mean_distance(first: Floats, second: Floats) -> float:
    squares = first @ (-2 * second.T)
    squares += (first**2).sum(axis=1)[:, None]
    squares += (second**2).sum(axis=1)
    return float(np.sqrt(np.abs(squares, out=squares), out=squares).mean())


def ratio(score: float, baseline: float) -> float:
    """Divide by a baseline's score. Where that is perfect there is nothing to compare: NaN."""
    return score / baseline if baseline > 1e-12 else np.nan


def relative_errors(losses: Floats, plain_losses: Floats, squared: Bools) -> Floats:
    """Divide sums of losses by the baseline's, and take the root of those that are squares."""
    ratios = losses / np.where(plain_losses > 1e-20, plain_losses, np.nan)
    return np.where(squared, np.sqrt(ratios), ratios)


def discrete_columns(table: Table) -> Bools:
    """Tell the columns of numbers that are scales or codes, or that pile up at some value."""
    supports = (find_support(table.observed(column)) for column in range(table.n_columns))
    return np.array([bool(each and len(each.atoms)) for each in supports], bool) & (
        table.levels == 0
    )


class FillScorer:
    """Scores fills of one table's hidden cells. The table may have gaps of its own.

    Args:
        plain: the (n, p) fill that scores are relative to; the mean or the mode by default.
        weights: (p,), how much each column counts; its hidden cells by default.
        discrete: (p,), the columns of numbers that are scored by absolute error. A squared error
            would favour a mean that lies between two possible values.
    """

    def __init__(
        self,
        truth: Table,
        hidden: Bools,
        plain: Floats | None = None,
        weights: Array | None = None,
        discrete: Bools | None = None,
    ) -> None:
        self._truth, self._hidden, self._counts = truth, hidden, hidden.sum(axis=0)
        self._weights = self._counts if weights is None else weights
        self._categorical = truth.levels > 0
        self.squared = ~(self._categorical if discrete is None else self._categorical | discrete)
        plain = truth.hiding(hidden).centres if plain is None else plain
        self._plain = np.broadcast_to(plain, hidden.shape)

    def __call__(self, filled: Floats) -> dict[str, float]:
        """Return every score of an (n, p) fill. One that does not apply is NaN."""
        errors, weights = self.column_errors(filled), self._weights
        numbers, categorical = (
            self._hidden & ~self._categorical,
            self._hidden & self._categorical,
        )
        truth = self._truth.values
        energy = self.energy(filled)
        return {
            "error": _mean(errors, weights),
            "number_error": _mean(errors, weights * ~self._categorical),
            "label_error": _mean(errors, weights * self._categorical),
            "nrmse": nrmse(truth[numbers], filled[numbers]),
            "wrong_labels": ratio(
                np.sum(truth[categorical] != filled[categorical]), categorical.sum()
            ),
            "energy": energy,
            "relative_energy": ratio(energy, self._plain_energy),
        }

    def column_errors(self, filled: Floats) -> Floats:
        """Return (p,): each column's error over that of the mean or mode."""
        losses, plain = self._pooled(self.losses(filled)), self._pooled(self.plain_losses)
        return relative_errors(losses, plain, self.squared)

    def energy(self, filled: Floats) -> float:
        """Return the energy distance between the filled rows and the true ones."""
        return energy_distance(self._true_points, self._points(filled))

    def losses(self, filled: Floats) -> Floats:
        """Return (p,) sums of squared or absolute standardised errors, or of wrong categories."""
        misses = np.where(self._hidden, filled - self._truth.values, 0.0)
        sizes = np.abs(misses / self._truth.moments[1])
        losses = np.where(self._categorical, misses != 0, np.where(self.squared, sizes**2, sizes))
        return losses.sum(axis=0)

    @cached_property
    def _true_points(self) -> Floats:
        return self._points(self._truth.values)

    @cached_property
    def plain_losses(self) -> Floats:
        """The `losses` of the mean or the mode."""
        return self.losses(self._plain)

    @cached_property
    def _plain_energy(self) -> float:
        return self.energy(self._plain)

    def _pooled(self, losses: Floats) -> Floats:
        """Add up the losses of columns with few hidden cells, within each way of scoring.

        If that is still too few, they take the sum of all columns that are scored like them: the
        ratio of two errors on one cell can be anything.
        """
        pooled, counts = losses.copy(), self._counts
        for kind in (self._categorical, self.squared, ~self._categorical & ~self.squared):
            thin = kind & (counts > 0) & (counts < FEW_CELLS)
            pooled[thin] = losses[thin if counts[thin].sum() >= FEW_CELLS else kind].sum()
        return pooled

    def _points(self, filled: Floats) -> Floats:
        """Return the rows with a hidden cell, with numbers standardised and categories one-hot."""
        rows = np.flatnonzero(self._hidden.any(axis=1))
        rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), _ENERGY_ROWS)).astype(np.intp)]
        values = np.where(self._hidden[rows], filled[rows], self._truth.values[rows])
        means, deviations = self._truth.moments
        parts = [np.nan_to_num((values - means) / deviations)[:, ~self._categorical]]
        for column in np.flatnonzero(self._categorical):
            parts.append(values[:, [column]] == np.arange(self._truth.levels[column]))
        return np.hstack(parts)


def _mean(errors: Floats, weights: Array) -> float:
    known = ~np.isnan(errors)
    return ratio(float((errors * weights)[known].sum()), float(weights[known].sum()))
