"""Many small Bayesian ridge regressions at once: the inner step of the factor model."""

import numpy as np

from fillin.arrays import Array, Floats, Ints
from fillin.kernels import inner_kernel, kernel

# One small Cholesky factorisation vectorises badly, so this many advance in step, one a lane.
LANES = 64
# Entries are gathered this many at a time, to stay in the first-level cache.
CHUNK = 192


def regress(
    starts: Ints,
    columns: Ints,
    values: Floats,
    design: Floats,
    trust: Floats,
    weight: Floats,
    prior: Floats,
    noise: Floats,
) -> tuple[Floats, Floats, Floats]:
    """Regress each sparse row's values on the design rows of its columns, in float32.

    Row u has coefficients b ~ N(prior[u], I). Its value v in column i has the error
    `design[i] @ (b, 1) - trust[i] * v`, of precision `weight[u]`.

    Args:
        starts, columns, values: n compressed rows.
        design: (m, d + 1), each column's d predictors and its offset, all times its trust.
        trust: (m,), the square root of each column's precision.
        weight: (n,), each row's precision.
        prior, noise: (n, d), the prior means and standard normal numbers.

    Returns:
        The (n, d) posterior means, (n, d) posterior draws, and each row's (n,) least penalised
        sum of squares.
    """
    count, width = len(weight), design.shape[1]
    mean, draw = np.empty_like(prior), np.empty_like(prior)
    misfit = np.empty(count, np.float32)
    system = np.zeros((width, width, LANES), np.float32)
    solution = np.zeros((2, width, LANES), np.float32)
    gathered = np.empty((CHUNK, width), np.float32)
    gram = np.empty((width, width), np.float32)
    _regress(
        starts, columns, values, design, trust, weight, prior, noise,
        gathered, gram, system, solution, mean, draw, misfit,
    )  # fmt: skip
    return mean, draw, misfit


@kernel
def _regress(
    starts: Array, columns: Array, values: Array, design: Array, trust: Array, weight: Array,
    prior: Array, noise: Array, gathered: Array, gram: Array, system: Array, solution: Array,
    mean: Array, draw: Array, misfit: Array,
) -> None:  # fmt: skip
    last = prior.shape[1]
    for first in range(0, len(weight), LANES):
        lanes = min(LANES, len(weight) - first)
        for lane in range(lanes):
            row = first + lane
            for a in range(last + 1):
                for b in range(a + 1):
                    system[a, b, lane] = 0
            for begin in range(starts[row], starts[row + 1], CHUNK):
                size = min(CHUNK, starts[row + 1] - begin)
                for entry in range(size):
                    column = np.uint32(columns[begin + entry])
                    for a in range(last + 1):
                        gathered[entry, a] = design[column, a]
                    gathered[entry, last] = (
                        trust[column] * values[begin + entry] - design[column, last]
                    )
                np.dot(gathered[:size].T, gathered[:size], gram)
                for a in range(last + 1):
                    for b in range(a + 1):
                        system[a, b, lane] += weight[row] * gram[a, b]
            for a in range(last):
                system[a, a, lane] += np.float32(1)
                system[last, a, lane] += prior[row, a]
                system[last, last, lane] += prior[row, a] * prior[row, a]
        _factorise(system, lanes)
        for lane in range(lanes):
            misfit[first + lane] = system[last, last, lane]
            for a in range(last):
                solution[0, a, lane] = system[last, a, lane]
                solution[1, a, lane] = system[last, a, lane] + noise[first + lane, a]
        _substitute(system, solution, lanes)
        for lane in range(lanes):
            for a in range(last):
                mean[first + lane, a] = solution[0, a, lane]
                draw[first + lane, a] = solution[1, a, lane]


@inner_kernel
def _factorise(system: Array, lanes: int) -> None:
    """Overwrite each lane with its Cholesky factor, keeping the diagonal's reciprocals.

    The last row, the right-hand side, comes out forward-substituted, and ends in the misfit.
    """
    width = len(system)
    for b in range(width):
        for a in range(b, width):
            for c in range(b):
                for lane in range(lanes):
                    system[a, b, lane] -= system[a, c, lane] * system[b, c, lane]
        if b < width - 1:
            for lane in range(lanes):
                # The unit prior keeps a pivot at 1 or more, but for rounding.
                pivot = max(system[b, b, lane], np.float32(1))
                system[b, b, lane] = np.float32(1) / np.sqrt(pivot)
            for a in range(b + 1, width):
                for lane in range(lanes):
                    system[a, b, lane] *= system[b, b, lane]


@inner_kernel
def _substitute(system: Array, solution: Array, lanes: int) -> None:
    last = len(system) - 1
    for side in range(2):
        for a in range(last - 1, -1, -1):
            for lane in range(lanes):
                solution[side, a, lane] *= system[a, a, lane]
            for b in range(a):
                for lane in range(lanes):
                    solution[side, b, lane] -= system[a, b, lane] * solution[side, a, lane]
