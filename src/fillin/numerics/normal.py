"""The multivariate normal with gaps: conditional means, draws, and EM (Dempster et al., 1977)."""

from functools import cached_property
from typing import Annotated

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.records import Record
from fillin.core.runtime import Run, blocks
from fillin.numerics.kernels import inner_kernel, lean_kernel
from fillin.numerics.linear import triangular_inverse
from fillin.numerics.simd import (
    WIDTH,
    aligned_zeros,
    load,
    padded,
    spread_double,
    store,
)

MOST_INDICATORS = 300  # EM is cubic in the features, so rarer categories beyond this are pooled.
# Added to every variance, so that collinear and constant features stay invertible.
_LEAST_VARIANCE = 1e-10


class Normal(Record):
    """A mean (q,) and a covariance (q, q), for features of about unit scale."""

    mean: Annotated[Floats, "(q)"]
    covariance: Annotated[Floats, "(q, q)"]

    @cached_property
    def root(self) -> Floats:
        """The lower Cholesky factor of the covariance."""
        return np.linalg.cholesky(self.covariance)

    @cached_property
    def precision(self) -> Floats:
        """The inverse of the covariance."""
        inverse_root = triangular_inverse(self.root)
        return np.ascontiguousarray(inverse_root.T @ inverse_root)

    def complete(self, features: Floats, run: Run) -> Floats:
        """Return (n, q) features with each NaN replaced by its conditional mean."""
        completed = np.empty(features.shape)

        def complete_block(rows: slice) -> None:
            means = self.mean + self._condition(features[rows], np.empty(0))[0]
            completed[rows] = np.where(np.isnan(features[rows]), means, features[rows])

        run.map(complete_block, _row_blocks(features))
        return completed

    def draw(self, features: Floats, rng: np.random.Generator, run: Run) -> Floats:
        """Return (n, q) features with each row's NaNs drawn from their conditional distribution."""
        # Matheron's rule: an unconditional draw, moved so that it meets the observed cells.
        noise = rng.standard_normal(features.shape) @ self.root.T
        return np.where(np.isnan(features), self.complete(features - noise, run) + noise, features)

    def expected_moments(
        self, features: Floats, weights: Floats, run: Run
    ) -> tuple[Floats, Floats]:
        """The E-step: return the mean (q,) of weighted rows with gaps, and their scatter (q, q)."""

        def sum_block(rows: slice) -> tuple[Floats, Floats]:
            centred, scatter = self._condition(features[rows], weights[rows])
            return weights[rows] @ centred, scatter + (centred.T * weights[rows]) @ centred

        _ = self.precision  # Computed once here, not by each thread.
        totals, scatters = zip(*run.map(sum_block, _row_blocks(features)), strict=True)
        shift, scatter = np.sum(totals, axis=0) / weights.sum(), np.sum(scatters, axis=0)
        return self.mean + shift, (scatter + scatter.T) / 2 - weights.sum() * np.outer(shift, shift)

    def _condition(self, features: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """Return rows, completed and centred, and a weighted sum of conditional covariances."""
        width, covariance = len(self.mean), np.ascontiguousarray(self.covariance)
        centred, inverses = np.empty(features.shape), np.zeros((2, width, width))
        model = self.mean, self.precision, covariance
        scratch = np.empty(width + 1, np.uint32), elimination_room(width, width + 1)
        features = np.ascontiguousarray(features, np.float64)
        if sparse := _condition_rows(features, weights, *model, centred, inverses, *scratch):
            inverses[0] += sparse * covariance - covariance @ inverses[1] @ covariance
        return centred, inverses[0]


def fit_normal(
    features: Floats,
    run: Run,
    *,
    weights: Floats | None = None,
    start: Normal | None = None,
    ridge: float = 0.0,
    shrinkage: float = 0.0,
    tolerance: float = 1e-4,
    iterations: int = 500,
) -> Normal:
    """Fit by EM to (n, q) features of about unit scale, with NaN for a gap.

    Args:
        weights: (n,), how many times each row counts, as in a bootstrap.
        ridge: Amelia's prior, in rows: pulls the covariance towards the identity.
        shrinkage: in rows, adds to each variance the part that the other features leave
            unexplained. Unlike a ridge, it spares exact relations.
        tolerance: stop once no mean or covariance moves further. With shrinkage, unexplained
            deviations must settle too, relative to their size.
    """
    width = features.shape[1]
    known = ~np.isnan(features)
    # Rows with nothing observed carry no information, and would only slow EM down.
    weights = (1.0 if weights is None else weights) * (known @ np.ones(width) > 0).astype(float)
    normal = start or Normal(np.zeros(width), np.eye(width))
    if not (count := weights.sum()):
        return normal
    features = np.ascontiguousarray(features, np.float64)
    # Shrinkage beyond a feature's own count would let its variance grow without end.
    prior_rows = np.minimum(shrinkage, 0.4 * (weights @ known))
    for _ in range(iterations):
        mean, scatter = normal.expected_moments(features, weights, run)
        unexplained = 1 / normal.precision.diagonal()
        prior = np.diag(ridge + prior_rows * unexplained + _LEAST_VARIANCE * count)
        rows = count + (ridge + width + 2 if ridge else 0)
        before, normal = normal, _positive_definite(mean, (scatter + prior) / rows)
        move = max(abs(mean - before.mean).max(), abs(normal.covariance - before.covariance).max())
        if shrinkage:
            changes = abs(np.log(unexplained * normal.precision.diagonal())) / 10
            move = changes.max(initial=move)
        if move <= tolerance:
            break
    return normal


def usual_shrinkage(features: Floats) -> float:
    """Return one row a feature, but never so much that the prior would outweigh the data."""
    width = features.shape[1]
    return min(width, 0.4 * np.count_nonzero(~np.isnan(features)) / width)


def _positive_definite(mean: Floats, covariance: Floats) -> Normal:
    normal = Normal(mean, covariance)
    try:
        _ = normal.root
    except np.linalg.LinAlgError:  # Rounding, where features are all but collinear.
        least = np.linalg.eigvalsh(covariance)[0]
        return Normal(mean, covariance + (2 * abs(least) + _LEAST_VARIANCE) * np.eye(len(mean)))
    return normal


def _row_blocks(features: Floats) -> list[slice]:
    """Cut rows into blocks that stay in the cache, but outweigh the (q, q) work on each."""
    return blocks(len(features), max(128, 32_768 // features.shape[1]))


@lean_kernel
def _condition_rows(
    features: Floats,
    weights: Floats,
    mean: Floats,
    precision: Floats,
    covariance: Floats,
    centred: Floats,
    inverses: Floats,
    chosen: Ints,
    block: Floats,
) -> float:
    """Write the completed rows into `centred`, and return the weight of the sparse ones.

    A row inverts the precision over its gaps or, if it is sparse, the covariance over its values,
    which is then the smaller block. Given weights, `inverses` sums each of the two kinds.
    """
    width, sparse_weight = len(mean), 0.0
    for row in range(len(features)):
        line, n_gaps, size = centred[row], 0, 0
        for feature in range(width):
            difference = features[row, feature] - mean[feature]
            line[feature] = difference if difference == difference else 0.0
            n_gaps += difference != difference
        sparse = n_gaps > max(width // 2, WIDTH)
        for feature in range(width):
            chosen[size] = feature
            size += np.isnan(features[row, feature]) != sparse
        for i in range(size):
            entries, target = (covariance if sparse else precision)[chosen[i]], 0.0
            for j in range(size):
                block[i, j] = entries[chosen[j]]
            for feature in range(0 if sparse else width):
                target -= entries[feature] * line[feature]
            block[i, size] = line[chosen[i]] if sparse else target
        gauss_jordan(block, size, size + 1, len(weights) > 0)
        if sparse:
            line[:] = 0
            sparse_weight += weights[row] if len(weights) else 0
        for i in range(size):
            line[chosen[i]] += 0 if sparse else block[i, size]
            for feature in range(width if sparse else 0):
                line[feature] += block[i, size] * covariance[chosen[i], feature]
            for j in range(size if len(weights) else 0):
                inverses[int(sparse), chosen[i], chosen[j]] += weights[row] * block[i, j]
    return sparse_weight


def elimination_room(size: int, length: int) -> Floats:
    """Return an array in which `gauss_jordan` can work on `size` lines of `length` numbers."""
    # Lines whose length is a power of two would all compete for the same few slots of the cache.
    return aligned_zeros(size + 1, padded(length) + WIDTH // 2, dtype=np.float64)


@inner_kernel
def gauss_jordan(block: Floats, size: int, length: int, invert: bool) -> None:
    """Turn [A, B] into [inv(A), inv(A) @ B], where A is positive definite and `size` square.

    Without `invert`, only the second part is right, at half the cost.
    """
    factors, stride = block[len(block) - 1], block.shape[1]
    for k in range(size):
        for i in range(size):
            factors[i], block[i, k] = block[i, k], i == k
        for lane in range(0 if invert else k - k % WIDTH, length, WIDTH):
            line = load(block, k * stride + lane) * spread_double(1 / factors[k])
            for i in range(size):
                at = i * stride + lane
                store(block, at, load(block, at) - spread_double(factors[i]) * line)
            store(block, k * stride + lane, line)
