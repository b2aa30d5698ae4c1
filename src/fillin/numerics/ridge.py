"""Many small Bayesian ridge regressions at once: the inner step of the factor model.

One small Cholesky factorisation vectorises badly, so sixteen rows advance in step, one a lane.
Each row's system is its Gram matrix plus the prior, with the right-hand side as one more row.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fillin.core.arrays import CSR, Array, Floats
from fillin.numerics.kernels import inner_kernel, lean_kernel
from fillin.numerics.simd import (
    WIDTH,
    aligned_zeros,
    if_at_most,
    load,
    padded,
    spread,
    square_root,
    store,
)

# Entries are gathered this many at a time, to stay in the first-level cache.
_CHUNK = 96
# The Gram matrix's diagonal grows by this share, which outweighs float32 rounding: a system stays
# positive definite even where the data is exactly collinear.
_JITTER = 1e-5
Arrays = tuple[Array, ...]


class Regressors:
    """What rows are regressed on: each column's predictors, offset and precision.

    Args:
        predictors: (m, d).
        offsets, precisions: (m,).
    """

    def __init__(self, predictors: Floats, offsets: Floats, precisions: Floats) -> None:
        count, size = predictors.shape
        self.size = size
        self.root_precisions = np.sqrt(precisions, dtype=np.float32)
        self.matrix = aligned_zeros(count, padded(size + 1))
        np.multiply(predictors, self.root_precisions[:, None], out=self.matrix[:, :size])
        self.matrix[:, size] = offsets * self.root_precisions
        self.value_lane = (np.arange(padded(size + 1)) == size).astype(np.float32)


class Posterior(NamedTuple):
    """What `regress` finds for n rows.

    Attributes:
        mean, draw: (n, d) coefficients.
        misfit: (n,), the least sum of squares, with the prior's penalty.
        squares: (n,), the draw's sum of squared errors, each times its precision.
    """

    mean: Floats
    draw: Floats
    misfit: Floats
    squares: Floats


def regress(
    rows: CSR,
    design: Regressors,
    weights: Floats,
    prior: Floats,
    noise: Floats,
    previous: Floats,
    carry: float = 0.0,
) -> Posterior:
    """Regress each sparse row's values on the design of its columns, all in float32.

    Row u has coefficients b ~ N(prior[u], I). Its value in column i is `predictors[i] @ b` plus
    `offsets[i]`, with an error of precision `weights[u] * precisions[i]`.

    Args:
        rows: the int64 starts, int32 columns and values of n compressed rows.
        weights: (n,).
        prior, noise, previous: (n, d) prior means, standard normal numbers, and the last draws.
            Further columns of the noise are ignored.
        carry: the new draw's correlation with the last. Below 0 it lands across the mean, which
            moves a chain much faster than a random walk (over-relaxation: Adler, 1981).
    """
    size, width = design.size, design.matrix.shape[1]
    found = Posterior(*map(np.empty_like, (prior, prior, weights, weights)))
    terms = design.matrix, design.root_precisions, design.value_lane
    cells = (size + 1) * (size + 2) // 2
    shapes = (_CHUNK, width), (width, width), (cells, WIDTH), (5, size + 1, WIDTH)
    scratch = tuple(aligned_zeros(*shape) for shape in shapes)
    _regress(rows, terms, (weights, prior, noise, previous), carry, found, scratch)
    return found


@lean_kernel
def _regress(
    rows: CSR, regressors: Arrays, given: Arrays, carry: float, found: Posterior, scratch: Arrays
) -> None:
    (starts, columns, values), (design, root_precisions, value_lane) = rows, regressors
    (weights, prior, noise, previous), (mean, draw, misfit, squares) = given, found
    gathered, gram, system, vectors = scratch
    width, size = design.shape[1], prior.shape[1]
    for first in range(0, len(weights), WIDTH):
        lanes = min(WIDTH, len(weights) - first)
        for lane in range(lanes):
            row = first + lane
            for offset in range(0, width * width, WIDTH):
                store(gram, offset, spread(0))
            for begin in range(starts[row], starts[row + 1], _CHUNK):
                count = min(_CHUNK, starts[row + 1] - begin)
                for offset in range(0, width, WIDTH):
                    # The offset's lane turns into the value's distance from it.
                    is_value = load(value_lane, offset)
                    sign = spread(1) - is_value - is_value
                    for entry in range(count):
                        column = np.uint32(columns[np.uint64(begin + entry)])
                        target = spread(root_precisions[column] * values[np.uint64(begin + entry)])
                        terms = load(design, column * width + offset)
                        store(gathered, entry * width + offset, terms * sign + target * is_value)
                _add_gram(gathered, count, size, gram)
            position = np.uint64(0)
            for a in range(size + 1):
                for b in range(a + 1):
                    system[position, lane] = gram[a, b]
                    position += np.uint64(1)
            for a in range(size):
                vectors[0, a, lane] = prior[row, a]
                vectors[1, a, lane] = noise[row, a]
                vectors[2, a, lane] = previous[row, a]
            vectors[0, size, lane] = weights[row]
        _factorise(system, vectors[0], size)
        _solve(system, vectors, size, carry)
        for lane in range(lanes):
            row = first + lane
            for a in range(size):
                mean[row, a] = vectors[3, a, lane]
                draw[row, a] = vectors[3, a, lane] + vectors[4, a, lane]
            misfit[row] = max(vectors[3, size, lane], 0)
            squares[row] = max(vectors[4, size, lane], 0)


@inner_kernel
def _add_gram(gathered: Array, count: int, last: int, gram: Array) -> None:
    """Add the Gram matrix's lower triangle, in tiles of eight rows that stay in registers."""
    width = len(gram)
    for left in range(0, width, WIDTH):
        for top in range(left, last + 1, 8):
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = spread(0)
            for entry in range(count):
                terms, factors = load(gathered, entry * width + left), gathered[entry, top:]
                s0 += terms * spread(factors[0])
                s1 += terms * spread(factors[1])
                s2 += terms * spread(factors[2])
                s3 += terms * spread(factors[3])
                s4 += terms * spread(factors[4])
                s5 += terms * spread(factors[5])
                s6 += terms * spread(factors[6])
                s7 += terms * spread(factors[7])
            offset = top * width + left
            for sums in (s0, s1, s2, s3, s4, s5, s6, s7):
                store(gram, offset, load(gram, offset) + sums)
                offset += width


@inner_kernel
def _cell(row: int, column: int) -> int:
    """Return where a cell of the packed lower triangle begins."""
    return ((row * (row + 1) >> 1) + column) * WIDTH


@inner_kernel
def _factorise(system: Array, prior: Array, last: int) -> None:
    """Weigh the Gram matrices, add the prior, and overwrite them with their Cholesky factors.

    The diagonal holds reciprocals. The last row comes out forward-substituted, and ends in the
    misfit. `prior` holds the means, then the weight.
    """
    one, weight, length = spread(1), load(prior, last * WIDTH), spread(0)
    for offset in range(0, _cell(last + 1, 0), WIDTH):
        store(system, offset, load(system, offset) * weight)
    for a in range(last):
        centre = load(prior, a * WIDTH)
        length += centre * centre
        store(system, _cell(last, a), load(system, _cell(last, a)) + centre)
    store(system, _cell(last, last), load(system, _cell(last, last)) + length)
    for b in range(last):
        pivot = _remainder(system, b, b) + spread(_JITTER) * load(system, _cell(b, b))
        scale = one / square_root(one + if_at_most(pivot, spread(0), spread(0), pivot))
        store(system, _cell(b, b), scale)
        for a in range(b + 1, last + 1):
            store(system, _cell(a, b), _remainder(system, a, b) * scale)


@inner_kernel
def _remainder(system: Array, a: int, b: int) -> Any:
    """Return cell (a, b) less the product of rows a and b to its left."""
    upper, lower = _cell(b, 0), _cell(a, 0)
    rest = load(system, lower + b * WIDTH)
    for column in range(b):
        rest -= load(system, upper + column * WIDTH) * load(system, lower + column * WIDTH)
    return rest


@inner_kernel
def _solve(system: Array, vectors: Array, last: int, carry: float) -> None:
    """Substitute backwards, for the mean and the draw's step from it.

    Each is followed by its sum of squares, which the factor gives with no pass over the entries.
    """
    prior, noise, gap, mean, step = vectors[0], vectors[1], vectors[2], vectors[3], vectors[4]
    kept, fresh = spread(carry), spread(math.sqrt(1 - carry * carry))
    squares = _remainder(system, last, last)
    store(mean, last * WIDTH, squares)
    for a in range(last - 1, -1, -1):
        here, scale = a * WIDTH, load(system, _cell(a, a))
        mean_sum = gap_sum = step_sum = spread(0)
        for b in range(a + 1, last):
            factor = load(system, _cell(b, a))
            mean_sum += factor * load(mean, b * WIDTH)
            gap_sum += factor * load(gap, b * WIDTH)
            step_sum += factor * load(step, b * WIDTH)
        store(mean, here, (load(system, _cell(last, a)) - mean_sum) * scale)
        store(gap, here, load(gap, here) - load(mean, here))
        innovation = kept * (gap_sum + load(gap, here) / scale) + fresh * load(noise, here)
        store(step, here, (innovation - step_sum) * scale)
        penalised = load(mean, here) + load(step, here) - load(prior, here)
        squares += innovation * innovation - penalised * penalised
    store(step, last * WIDTH, squares)
