"""Weigh the rows nearby by how near they are, and by how alike in the other columns.

In a table sorted by patient, the row before may be the same patient's or a stranger's, and only
the other columns tell which. So each neighbour's log odds are linear in its distance and in those
differences, as in a kernel regression whose bandwidths are learnt.
"""

from typing import Annotated, Self

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.runtime import blocks
from fillin.methods.auto.learners.base import Fitting, Learner, MetaFeatures
from fillin.numerics.adam import Adam

_STEPS, _BATCH = 12, 128
_PENALTY = 3.0
_RIDGE_ROWS = 5
_BLOCK_ROWS = 512


class Attention(Learner):
    """Predicts from the neighbours' values, from their residuals, and from their differences.

    Attributes:
        coefficients: of the log odds' terms, for values and for residuals.
        slopes: how a number's difference from its neighbours follows those of the other columns.
    """

    name = "attention"

    coefficients: Annotated[Floats, "f4 (2, _)"]
    slopes: Annotated[Floats, "(_, 1)"] | None

    @classmethod
    def fit(cls, meta: MetaFeatures, fitting: Fitting) -> tuple[Self, Floats] | None:
        if not meta.neighbours:
            return None
        pairs = _Pairs(meta)
        coefficients = pairs.fit(fitting.run.rng())
        found, differences = pairs.predict(coefficients, np.arange(len(meta.base)))
        if meta.is_categorical:
            return cls(coefficients, None), found
        design, misses = differences[meta.seen], (meta.target - found[0])[meta.seen]
        gram = design.T @ design
        inverse = np.linalg.inv(gram + np.diag(gram.diagonal() * _RIDGE_ROWS / len(design) + 1e-6))
        slopes = inverse @ (design.T @ misses)
        shifts, leverage = differences @ slopes, ((design @ inverse) * design).sum(axis=1)
        shifts[meta.seen] = misses - (misses - shifts[meta.seen]) / (1 - leverage[:, None])
        return cls(coefficients, slopes), np.array([*found, found[0] + shifts])

    def predict(self, meta: MetaFeatures) -> Floats:
        found, differences = _Pairs(meta).predict(self.coefficients, meta.gaps)
        if self.slopes is None:
            return found
        return np.array([*found, found[0] + differences @ self.slopes])


class _Pairs:
    """Each of r rows with each of its w neighbours."""

    def __init__(self, meta: MetaFeatures) -> None:
        assert meta.neighbours
        self.meta = meta
        self.rows = np.vstack([pair.rows for pair in meta.neighbours]).T
        self.distances = np.vstack([pair.distances for pair in meta.neighbours]).T
        self.sides = np.tile(np.array([[-1], [1]], np.int8), (len(meta.neighbours), 1))
        self.base = meta.base.astype(np.float32)
        self.target = np.nan_to_num(meta.target).astype(np.float32)
        # The likeliest category stands for all, which may be hundreds.
        self.features = np.column_stack([meta.others, self.base.max(axis=1)]).astype(np.float32)

    def compare(self, at: Ints) -> tuple[Floats, Floats, Floats]:
        """Set some rows against their neighbours.

        Return the (r, w, t) terms of the log odds, of which the last is 1 where there is a
        neighbour; the features' (r, w, f) differences; and (2, r, w, k) shifts, by which a
        neighbour's value, or its residual, would move the earlier prediction.
        """
        rows, exists = self.rows[at], np.isfinite(self.distances[at, :, None])
        distance = np.log(0.5 + np.where(exists, self.distances[at, :, None], 1))
        nearest = np.broadcast_to(np.arange(rows.shape[1])[:, None] < 2, exists.shape)
        own, theirs = self.meta.cells[at, None], self.meta.cells.take(rows, axis=0)
        above, below = (theirs > own).view(np.int8), (theirs < own).view(np.int8)
        # A count or a year that falls along the rows shows where another group begins.
        differs, rises = above + below - (own == theirs), (above - below) * self.sides
        differences = self.features[at, None] - self.features.take(rows, axis=0)
        parts = distance, nearest, differs, rises, np.sqrt(np.abs(differences)), exists
        values, bases = self.target.take(rows, axis=0), self.base.take(rows, axis=0)
        shifts = np.array([values - self.base[at, None], values - bases])
        return np.concatenate(parts, axis=2, dtype=np.float32), differences, shifts

    def predict(self, coefficients: Floats, asked: Ints) -> tuple[Floats, Floats]:
        """Return (2, r, k) predictions, and the (r, f) features' differences from neighbours'."""
        found, apart = np.array([self.meta.base] * 2), np.zeros(self.features.shape)
        for block in blocks(len(asked), _BLOCK_ROWS):
            terms, differences, shifts = self.compare(at := asked[block])
            weights = _weights(coefficients, terms)[:, :, None]
            found[:, at] += (weights @ shifts)[:, :, 0]
            apart[at] = (weights[0] @ differences)[:, 0]
        return found, apart

    def fit(self, rng: np.random.Generator) -> Floats:
        """Return (2, t) coefficients that leave small errors, by Adam."""
        rows = rng.permutation(self.meta.seen)[: _STEPS * _BATCH]
        (terms, _, shifts), errors = self.compare(rows), self.target[rows] - self.base[rows]
        # Each term is measured from its mean, so that it does not trade off against the intercept.
        centring = np.eye(width := terms.shape[2])
        centring[:-1, -1] = -terms[:_BATCH].mean(axis=(0, 1))[:-1]
        start = np.zeros((2, width))
        start[:, [0, -1]] = -1, -1.5
        fitted, adam = start.copy(), Adam(decays=(0.7, 0.95))
        # Rows of one block repeat each other, in part.
        count = np.sqrt(len(self.meta.seen) * len(np.unique(self.meta.blocks[self.meta.seen])))
        for step in range(_STEPS):
            at = (np.arange(min(_BATCH, len(rows))) + step * _BATCH) % len(rows)
            weights = _weights((fitted @ centring).astype(np.float32), batch := terms[at])
            moved = weights[:, :, None] @ shifts[:, at]
            misses = errors[at, None] - moved
            squares = np.square(misses).sum(axis=3)
            # The gradient of a loss with heavy tails, so that no few rows decide.
            scores = weights * ((shifts[:, at] - moved) * misses).sum(axis=3)
            scores /= squares.mean(axis=1, keepdims=True) + squares / 2 + 1e-12
            slope = scores.reshape(2, -1) @ batch.reshape(-1, width) @ centring.T
            slope[:, :-1] -= _PENALTY * len(at) / count * (fitted - start)[:, :-1]
            fitted += 0.6 * (1 - step / (1.2 * _STEPS)) * adam.direction(slope)
        return (fitted @ centring).astype(np.float32)


def _weights(coefficients: Floats, terms: Floats) -> Floats:
    """Return the neighbours' (2, r, w) weights. The earlier prediction gets what they leave."""
    scores = (coefficients @ terms.reshape(-1, terms.shape[2]).T).reshape(2, len(terms), -1)
    odds = np.exp(scores.clip(-30, 30)) * terms[..., -1]
    return odds / (1 + odds.sum(axis=2, keepdims=True))
