"""The leading singular values and right singular vectors of a matrix that keeps changing."""

import numpy as np
from scipy.linalg.lapack import dsyevd, dsyevr

from fillin.core.arrays import Floats, Ints
from fillin.core.runtime import Run
from fillin.methods.lowrank.completion import Completion

# A matrix with both sides longer than this is too costly to decompose afresh at every step.
_EXACT_SIDE = 300
# Up to this width, the whole Gram matrix costs no more than an alternation.
_NARROW = 32
_SPARE_DIRECTIONS = 4
_FIRST_ALTERNATIONS = 3


class Spectrum:
    """Follows a completion's components, exactly or by one alternation a step.

    An alternation fits the rows' factors to the last step's directions by least squares, and then
    the directions to those factors. Both ways lead to the same fixed point.
    """

    def __init__(self, completion: Completion, run: Run, exact: bool) -> None:
        self._completion = completion
        self._exact = exact and min(completion.count, completion.width) <= _EXACT_SIDE
        self._holds_gram = completion.width <= (completion.count if self._exact else 0)
        self._holds_gram |= completion.width <= _NARROW
        self._rng = run.rng(0)
        self._basis: Floats = np.empty((completion.width, 0))

    def moments(self) -> tuple[Floats, Floats]:
        """Return each column's mean and variance."""
        values, count = self._completion.values, self._completion.count
        means = np.ones(count) @ values / count
        if self._holds_gram:
            return means, self._completion.gram.diagonal() / count - means**2
        return means, np.einsum("ij,ij->j", values, values) / count - means**2

    def grams_of(self, sets: Ints) -> Floats:
        """Return (m, k, k), the Gram matrix of each of (m, k) sets of columns."""
        if self._holds_gram:
            return self._completion.gram[sets[:, :, None], sets[:, None]]
        values = self._completion.values.take(sets, axis=1).swapaxes(0, 1)
        return values.mT @ values

    def leading(
        self, rank: int, centre: Floats | None = None, weights: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """Return `rank` squared singular values, descending, and their (q, rank) directions.

        Given the column means as `centre`, decompose `(values - centre) * weights` instead.
        """
        completion = self._completion
        count, width = completion.count, completion.width
        if centre is None or weights is None:
            if self._holds_gram and not (self._exact and width > count):
                return _eigen(completion.gram, rank)
            centre, weights = np.zeros(width), np.ones(width)
        if self._exact and width > count:
            rows = (completion.values - centre) * weights
            squares, scores = _eigen(rows @ rows.T, rank)
            return squares, rows.T @ scores / np.sqrt(squares)
        if self._holds_gram or width <= 2 * (rank + _SPARE_DIRECTIONS):
            scatter = completion.gram - count * centre[:, None] * centre
            return _eigen(scatter * weights * weights[:, None], rank)
        fresh = rank + _SPARE_DIRECTIONS - self._basis.shape[1]
        alternations = 1 if self._basis.size else _FIRST_ALTERNATIONS
        if fresh > 0:
            self._basis = np.hstack([self._basis, self._rng.standard_normal((width, fresh))])
        for _ in range(alternations):
            squares, self._basis = self._alternate(centre, weights)
        return squares[:rank], self._basis[:, :rank]

    def _alternate(self, centre: Floats, weights: Floats) -> tuple[Floats, Floats]:
        completion, size = self._completion, self._basis.shape[1]
        weighted = self._basis * weights[:, None]
        product = completion.gram_times(weighted)
        product -= completion.count * centre[:, None] * (centre @ weighted)
        product *= weights[:, None]
        lengths, turn = _eigen(self._basis.T @ product, size)
        loadings = product @ (turn / np.sqrt(lengths))
        squares, turn = _eigen(loadings.T @ loadings, size)
        return squares, loadings @ (turn / np.sqrt(squares))


def _eigen(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    """Return the greatest eigenvalues, kept above zero, and their vectors."""
    size = len(matrix)
    if 8 * count < size:
        values, vectors, *_ = dsyevr(matrix, range="I", il=size - count + 1, iu=size)
        values = values[:count]
    else:
        values, vectors, _ = dsyevd(matrix)
    values, vectors = values[::-1][:count], vectors[:, ::-1][:, :count]
    return np.maximum(values, max(1e-15 * values[0], 1e-100)), vectors
