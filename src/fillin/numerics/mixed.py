"""Posterior draws of a linear model with random effects, from its sums of products alone."""

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.numerics.kernels import inner_kernel, kernel, lean_kernel

# A feature is dropped from a fit if earlier ones explain all but this share of it.
_ALIASED = 1e-11
# With fewer degrees of freedom, draws have such heavy tails that a chain can run away.
LEAST_FREEDOM = 5


@lean_kernel
def cholesky(products: Floats, sizes: Floats, factor: Floats) -> None:
    """Write the lower factor. A term with next to none of its `sizes` left gets a zero column."""
    for i in range(len(products)):
        for j in range(i + 1):
            rest = products[i, j]
            for k in range(j):
                rest -= factor[i, k] * factor[j, k]
            if j < i:
                factor[i, j] = rest / factor[j, j] if factor[j, j] > 0 else 0.0
            else:
                factor[i, i] = np.sqrt(rest) if rest > _ALIASED * sizes[i] else 0.0


@lean_kernel
def solve_transposed(factor: Floats, vector: Floats) -> None:
    """Solve `factor.T @ x = vector` in place, on the leading terms; aliased ones get zero."""
    for i in range(len(vector) - 1, -1, -1):
        rest = vector[i]
        for j in range(i + 1, len(vector)):
            rest -= factor[j, i] * vector[j]
        vector[i] = rest / factor[i, i] if factor[i, i] > 0 else 0.0


@kernel
def draw_mixed(
    gram: Floats,
    cross: Floats,
    count: int,
    rounds: int,
    rng: np.random.Generator,
    precision: Floats,
    weights: Floats,
    effects: Floats,
    roots: Floats,
) -> float:
    """Run a blocked Gibbs sampler, and return its last draw of the residual deviation.

    Args:
        gram: (p + 1, p + 1), the sums of products of the features and, last, the target.
        cross: (g, q, p + 1), its first q rows within each cluster. Those features have random
            coefficients. With no clusters, one round is an exact draw.
        count: the number of rows, or 0 if the residual variance is known to be 1.
        precision: (q, q), of the random effects, in units of the residuals. It is updated.
        weights, effects: (2, p) and (2, g, q), for the last round's mode, which is found
            only if `count` is 0, and for its draw.
        roots: (g, q, q), for the Cholesky factor of each cluster's posterior precision.
    """
    (n_clusters, q, size), deviation = cross.shape, 1.0
    white, removed = np.empty((size, n_clusters * q)), np.zeros((size, size))
    factor, sizes = np.zeros((size, size)), np.empty(size)
    for i in range(size):
        sizes[i] = gram[i, i]
    for left in range(rounds - 1, -1, -1):
        if n_clusters:
            _whiten_clusters(cross, precision, roots, white)
            np.dot(white, white.T, removed)
        for i in range(size):
            for j in range(i + 1):
                factor[i, j] = gram[i, j] - removed[i, j]
        cholesky(factor, sizes, factor)
        if count:
            freedom = count
            for i in range(size - 1):
                freedom -= factor[i, i] > 0
            freedom = freedom if freedom > 1 else 1
            tail = freedom if freedom > LEAST_FREEDOM else LEAST_FREEDOM
            deviation = factor[-1, -1] / np.sqrt(freedom * rng.chisquare(tail) / tail)
        for drawn in range(1 if left or count else 0, 2):
            for i in range(size - 1):
                weights[drawn, i] = factor[-1, i] + (
                    deviation * rng.standard_normal() if drawn else 0.0
                )
            solve_transposed(factor, weights[drawn])
            for position in range(n_clusters * q):
                rest = white[-1, position] + (deviation * rng.standard_normal() if drawn else 0.0)
                for i in range(size - 1):
                    rest -= white[i, position] * weights[drawn, i]
                effects[drawn, position // q, position % q] = rest
            for cluster in range(n_clusters):
                solve_transposed(roots[cluster], effects[drawn, cluster])
        if n_clusters and deviation > 0:
            _draw_precision(cross, effects[1], deviation, 1.0 if count else 2.5, rng, precision)
    return deviation


@inner_kernel
def _whiten_clusters(cross: Floats, precision: Floats, roots: Floats, white: Floats) -> None:
    """Factor each cluster's posterior precision, and solve its sums against that factor."""
    q = len(precision)
    for cluster in range(len(cross)):
        for i in range(q):
            for j in range(i + 1):
                rest = cross[cluster, i, j] + precision[i, j]
                for k in range(j):
                    rest -= roots[cluster, i, k] * roots[cluster, j, k]
                roots[cluster, i, j] = rest / roots[cluster, j, j] if j < i else np.sqrt(abs(rest))
            scale = 1 / roots[cluster, i, i]
            for term in range(len(white)):
                rest = cross[cluster, i, term]
                for k in range(i):
                    rest -= roots[cluster, i, k] * white[term, cluster * q + k]
                white[term, cluster * q + i] = rest * scale


@inner_kernel
def _draw_precision(
    cross: Floats,
    effects: Floats,
    deviation: float,
    scale: float,
    rng: np.random.Generator,
    precision: Floats,
) -> None:
    """Draw under Huang and Wand's (2013) prior: half-t deviations and uniform correlations.

    Its `scale` is in residual deviations, or on the scale of a link.
    """
    q = len(precision)
    scatter, freedom = np.zeros((q, q)), q + 1
    for i in range(q):
        scatter[i, i] = 2 * rng.chisquare(q + 2) / (2 * precision[i, i] + scale**-2)
    for cluster in range(len(cross)):
        if cross[cluster, 0, 0] > 0:
            freedom += 1
            for i in range(q):
                for j in range(i + 1):
                    scatter[i, j] += effects[cluster, i] * effects[cluster, j] / deviation**2
    cholesky(scatter, np.zeros(q), scatter)
    bartlett = np.zeros((q, q))
    for i in range(q):
        bartlett[i, i] = np.sqrt(rng.chisquare(freedom - i))
        for j in range(i + 1, q):
            bartlett[i, j] = rng.standard_normal()
        solve_transposed(scatter, bartlett[i])
    np.dot(bartlett.T, bartlett, precision)


@lean_kernel
def bridge(residuals: Floats, gaps: Ints, before: Floats, after: Floats, ahead: Ints) -> None:
    """Turn independent noise at `gaps` into a first-order autoregression through the other rows.

    For each gap, `before` is its correlation with the row above, and `after` with the row `ahead`,
    the next one that is known.
    """
    for i in range(len(gaps)):
        row, a, b = gaps[i], before[i], after[i]
        pull = a * (1 - b * b) * residuals[row - 1] + b * (1 - a * a) * residuals[ahead[i]]
        rest = 1 - a * a * b * b
        residuals[row] = pull / rest + residuals[row] * np.sqrt((1 - a * a) * (1 - b * b) / rest)
