"""Weighted logistic regression for two or more categories, ordered or not."""

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.numerics.kernels import inner_kernel, kernel

_MEMORY = 6
_MOST_STEPS = 40
# Stop once a step promises this little log-likelihood a coefficient. Chance moves each by 0.5.
_TOLERANCE = 0.002


@kernel
def fit_logit(
    design: Floats, classes: Ints, weights: Floats, ranks: Floats, penalty: float, fitted: Floats
) -> None:
    """Improve (k, q) coefficients in place, by L-BFGS.

    Args:
        design: (q, n) uncorrelated float32 features of mean square 1; the first is constant.
        classes: (n,), from 0 to k - 1, each of which occurs.
        weights: (n,), positive.
        ranks: empty, or (k,) standardised ranks. Each class's slopes are then its rank times
            common slopes, which is the adjacent-categories model for ordered categories.
        penalty: the precision of a normal prior on the slopes.
        fitted: the coefficients, which start where they are.
    """
    size, width = fitted.size, fitted.shape[1]
    point, totals = fitted.reshape(size), np.zeros(len(fitted))
    for row in range(len(classes)):
        totals[classes[row]] += weights[row]
    moves, turns = np.zeros((_MEMORY + 1, size)), np.zeros((_MEMORY + 1, size))
    curvatures, shares = np.zeros(_MEMORY + 1), np.zeros(_MEMORY + 1)
    gradient, scores = np.zeros(size), np.empty((len(fitted), len(classes)), np.float32)
    single = np.empty(fitted.shape, np.float32)  # The two large products need no more precision.

    best, promise, stretch, kept = np.inf, 0.0, 1.0, -1
    for _ in range(_MOST_STEPS):
        for category in range(len(fitted)):
            for term in range(width):
                single[category, term] = fitted[category, term]
        np.dot(single, design, scores)
        loss = _to_residuals(scores, classes, weights)
        np.dot(scores, design.T, single)
        loss += _add_prior(fitted, penalty, single, gradient)
        move, turn = moves[kept % len(moves)], turns[kept % len(moves)]
        if not loss <= best - 1e-4 * promise:
            for i in range(size):
                point[i] -= 0.75 * move[i]
                move[i] *= 0.25
            promise *= 0.25
            continue
        best = loss
        if kept >= 0:
            curvature = length = 0.0
            for i in range(size):
                turn[i] += gradient[i]
                curvature += move[i] * turn[i]
                length += turn[i] * turn[i] / totals[i // width]
            curvatures[kept % len(moves)] = curvature + 1e-300
            stretch = curvature / (length + 1e-300)
        kept += 1

        move, turn = moves[kept % len(moves)], turns[kept % len(moves)]
        for i in range(size):
            move[i] = turn[i] = -gradient[i]
        oldest = kept - _MEMORY if kept > _MEMORY else 0
        for step in range(kept - 1, oldest - 1, -1):
            slot = step % len(moves)
            shares[slot] = np.dot(moves[slot], move) / curvatures[slot]
            _add(move, -shares[slot], turns[slot])
        _precondition(move.reshape(fitted.shape), totals, ranks, stretch)
        for step in range(oldest, kept):
            slot = step % len(moves)
            _add(move, shares[slot] - np.dot(turns[slot], move) / curvatures[slot], moves[slot])
        promise = -np.dot(move, gradient)
        if promise < _TOLERANCE * (width + len(ranks) if len(ranks) else size - width):
            return
        _add(point, 1.0, move)
    _add(point, -1.0, moves[kept % len(moves)])  # The last move was never tried.


@inner_kernel
def _add_prior(fitted: Floats, penalty: float, of_data: Floats, gradient: Floats) -> float:
    """Write the data's (k, q) gradient plus the prior's to flat `gradient`; return its loss."""
    loss, width = 0.0, fitted.shape[1]
    for category in range(len(fitted)):
        for term in range(width):
            pull = penalty * fitted[category, term] * (term > 0)
            gradient[category * width + term] = of_data[category, term] + pull
            loss += pull * fitted[category, term] / 2
    return loss


@inner_kernel
def _to_residuals(scores: Floats, classes: Ints, weights: Floats) -> float:
    """Overwrite (k, n) log odds with weighted chances less outcomes; return the log loss.

    Every inner loop runs along the rows, so that it vectorises.
    """
    count, loss = len(classes), 0.0
    tops, totals = np.empty(count, np.float32), np.empty(count, np.float32)
    for row in range(count):
        tops[row], totals[row] = scores[classes[row], row], 0
        loss -= weights[row] * tops[row]
    for category in range(len(scores)):
        for row in range(count):
            tops[row] = scores[category, row] if scores[category, row] > tops[row] else tops[row]
    for category in range(len(scores)):
        for row in range(count):
            scores[category, row] = _exp(scores[category, row] - tops[row])
            totals[row] += scores[category, row]
    for row in range(count):
        loss += weights[row] * (np.float64(np.log(totals[row])) + tops[row])
        totals[row] = weights[row] / totals[row]
    for category in range(len(scores)):
        for row in range(count):
            scores[category, row] *= totals[row]
    for row in range(count):
        scores[classes[row], row] -= weights[row]
    return loss


@inner_kernel
def _exp(x: float) -> float:
    """Return exp(x) for x <= 0, to 1e-7, as exp(x / 64) ** 64. `np.exp` does not vectorise."""
    x = (x if x > -30.0 else -30.0) / 64
    return (1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x / 120))))) ** 64


@inner_kernel
def _precondition(move: Floats, totals: Floats, ranks: Floats, stretch: float) -> None:
    """Divide by the curvature that the loss would have if no feature mattered."""
    for term in range(move.shape[1]):
        if term and len(ranks):
            common = spread = 0.0
            for category in range(len(move)):
                common += ranks[category] * move[category, term]
                spread += ranks[category] * ranks[category] * totals[category]
            for category in range(len(move)):
                move[category, term] = stretch * ranks[category] * common / spread
        else:
            for category in range(len(move)):
                move[category, term] *= stretch / totals[category]


@inner_kernel
def _add(target: Floats, factor: float, source: Floats) -> None:
    for i in range(len(target)):
        target[i] += factor * source[i]
