"""Weighted logistic regression for two or more labels, ordered or not."""

import numpy as np

from fillin.arrays import Floats, Ints
from fillin.kernels import inner_kernel, kernel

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
        design: (q, n) uncorrelated features with a mean square of 1; the first is constant.
        classes: (n,), from 0 to k - 1, each of which occurs.
        weights: (n,), positive.
        ranks: empty, or (k,) standardised ranks. Each class's slopes are then its rank times
            common slopes, which is the adjacent-categories model for ordered labels.
        penalty: the precision of a normal prior on the slopes.
        fitted: the coefficients, which start where they are.
    """
    size, width = fitted.size, fitted.shape[1]
    point, totals = fitted.reshape(size), np.zeros(len(fitted))
    for row in range(len(classes)):
        totals[classes[row]] += weights[row]
    moves, turns = np.zeros((_MEMORY + 1, size)), np.zeros((_MEMORY + 1, size))
    curvatures, shares = np.zeros(_MEMORY + 1), np.zeros(_MEMORY + 1)
    gradient, scores = np.zeros(size), np.zeros((len(fitted), len(classes)))
    slope = gradient.reshape(fitted.shape)

    best, promise, stretch, kept = np.inf, 0.0, 1.0, -1
    for _ in range(_MOST_STEPS):
        loss = _loss(design, classes, weights, penalty, fitted, scores, slope)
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
            shares[slot] = _dot(moves[slot], move) / curvatures[slot]
            _add(move, -shares[slot], turns[slot])
        _precondition(move.reshape(fitted.shape), totals, ranks, stretch)
        for step in range(oldest, kept):
            slot = step % len(moves)
            _add(move, shares[slot] - _dot(turns[slot], move) / curvatures[slot], moves[slot])
        promise = -_dot(move, gradient)
        if promise < _TOLERANCE * (width + len(ranks) if len(ranks) else size - width):
            return
        _add(point, 1.0, move)
    _add(point, -1.0, moves[kept % len(moves)])  # The last move was never tried.


@inner_kernel
def _loss(
    design: Floats,
    classes: Ints,
    weights: Floats,
    penalty: float,
    fitted: Floats,
    scores: Floats,
    gradient: Floats,
) -> float:
    """Return the negative log posterior, and write its gradient."""
    np.dot(fitted, design, scores)
    loss = 0.0
    for row in range(len(classes)):
        top, total = scores[0, row], 0.0
        for label in range(len(scores)):
            top = scores[label, row] if scores[label, row] > top else top
        own = scores[classes[row], row] - top
        for label in range(len(scores)):
            scores[label, row] = np.exp(scores[label, row] - top)
            total += scores[label, row]
        for label in range(len(scores)):
            scores[label, row] *= weights[row] / total
        scores[classes[row], row] -= weights[row]
        loss += weights[row] * (np.log(total) - own)
    np.dot(scores, design.T, gradient)
    for label in range(len(fitted)):
        for term in range(1, fitted.shape[1]):
            gradient[label, term] += penalty * fitted[label, term]
            loss += penalty * fitted[label, term] * fitted[label, term] / 2
    return loss


@inner_kernel
def _precondition(move: Floats, totals: Floats, ranks: Floats, stretch: float) -> None:
    """Divide by the curvature that the loss would have if no feature mattered."""
    for term in range(move.shape[1]):
        if term and len(ranks):
            common = spread = 0.0
            for label in range(len(move)):
                common += ranks[label] * move[label, term]
                spread += ranks[label] * ranks[label] * totals[label]
            for label in range(len(move)):
                move[label, term] = stretch * ranks[label] * common / spread
        else:
            for label in range(len(move)):
                move[label, term] *= stretch / totals[label]


@inner_kernel
def _dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@inner_kernel
def _add(target: Floats, factor: float, source: Floats) -> None:
    for i in range(len(target)):
        target[i] += factor * source[i]
