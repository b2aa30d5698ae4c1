"""A small learnt scorer: a linear model plus one hidden layer, fitted by Adam."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.records import Record
from fillin.core.runtime import blocks
from fillin.numerics.adam import Adam

_HIDDEN, _BATCH = 32, 1024
_POSITIVES_A_STEP, _LEAST_STEPS, _MOST_STEPS, _RATE = 8, 150, 1500, 0.02
# The L2 penalty on leaving the starting weights, in positives.
_PENALTY = 6.0


class Network(Record):
    """Log odds from float32 features.

    Attributes:
        inner, biases: (1 + hidden, features) and (1 + hidden,); the first row is the linear part.
        outer: (1 + hidden,), each row's weight in the result.
    """

    inner: Annotated[Floats, "(rows, _)"]
    biases: Annotated[Floats, "(rows)"]
    outer: Annotated[Floats, "(rows)"]

    @classmethod
    def linear(cls, slopes: Floats, intercept: float) -> "Network":
        """Return a network with no hidden layer."""
        one = np.ones(1, np.float32)
        return cls(slopes[None].astype(np.float32), np.float32(intercept) * one, one)

    @classmethod
    def fit(
        cls,
        features: Floats,
        positives: Floats,
        negatives: Floats,
        prior: Floats,
        rng: np.random.Generator,
    ) -> "Network":
        """Fit to (n, features) rows, which are overwritten, by weighted logistic loss.

        Args:
            positives, negatives: (n,), each row's weight as either kind of example.
            prior: the slopes to start from, and to fall back on where there are few positives.
        """
        centre = features.mean(axis=0, dtype=np.float64).astype(np.float32)
        features -= centre
        scale = np.sqrt(np.einsum("ij,ij->j", features, features) / len(features)) + 0.05
        features /= scale
        slopes = (prior * scale).astype(np.float32)
        level = np.log(
            positives.sum() / (negatives @ np.exp((features @ slopes).clip(max=30)) + 1e-9)
        )
        # One array holds the slopes, then the biases, then the outer weights.
        start = np.zeros((1 + _HIDDEN, len(slopes) + 2), np.float32)
        start[0] = [*slopes, level, 1]
        weights = start.copy()
        weights[1:, :-1] = rng.normal(0, len(slopes) ** -0.5, (_HIDDEN, len(slopes) + 1))
        steps = int(
            np.clip(np.count_nonzero(positives) // _POSITIVES_A_STEP, _LEAST_STEPS, _MOST_STEPS)
        )
        adam = Adam((0.9, 0.99))
        # The rows are drawn again once the network knows roughly which negatives are hard.
        stages = {0: steps // 6, steps // 6: steps - steps // 6}
        for step in range(steps):
            if step in stages:
                batches = _batches(weights, features, positives, negatives, stages[step], rng)
            rows, row_weights = next(batches)
            gradient = _gradient(weights, features.take(rows, axis=0), *row_weights)
            gradient += _PENALTY * (weights - start)
            gradient[0, -1] = 0
            weights -= _RATE * (1 - step / steps) * adam.direction(gradient)
        inner = weights[:, :-2] / scale
        return cls(inner, weights[:, -2] - inner @ centre, weights[:, -1].copy())

    def chances(self, features: Floats) -> Floats:
        """Return (n,) chances for (features, n) columns."""
        return _logistic(self.outer @ _layer(self.inner, self.biases, features))


def _batches(
    weights: Floats,
    features: Floats,
    positives: Floats,
    negatives: Floats,
    count: int,
    rng: np.random.Generator,
) -> Iterator[tuple[Ints, Floats]]:
    """Yield rows drawn by how much they have to teach, and (2, rows) weights that undo the bias."""
    network = Network(weights[:, :-2], weights[:, -2], weights[:, -1])
    parts = (network.chances(features[rows].T) for rows in blocks(len(features), 8 * _BATCH))
    chances = np.concatenate(list(parts))
    odds = positives + negatives * (chances + 0.1 * chances.mean(dtype=np.float64))
    odds /= odds.sum()
    size = min(_BATCH, len(odds))
    drawn = rng.permutation(np.arange(len(odds)).repeat(rng.multinomial(count * size, odds)))
    for rows in drawn.reshape(count, size):
        yield (
            rows,
            (np.array([positives[rows], negatives[rows]]) / (size * odds[rows])).astype(np.float32),
        )


def _layer(inner: Floats, biases: Floats, features: Floats) -> Floats:
    layer = inner @ features
    layer += biases[:, None]
    np.maximum(layer[1:], 0, out=layer[1:])
    return layer


def _logistic(odds: Floats) -> Floats:
    return 1 / (1 + np.exp(-odds.clip(-40, 12)))


def _gradient(weights: Floats, features: Floats, positives: Floats, negatives: Floats) -> Floats:
    layer = _layer(weights[:, :-2], weights[:, -2], features.T)
    errors = (positives + negatives) * _logistic(weights[:, -1] @ layer) - positives
    active = (layer != 0) * errors
    inner = np.column_stack([active @ features, active.sum(axis=1)]) * weights[:, -1:]
    return np.column_stack([inner, layer @ errors])
