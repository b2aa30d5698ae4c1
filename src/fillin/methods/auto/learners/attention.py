"""Weigh the rows nearby by how near they are, and by how alike in the other columns.

In a table sorted by patient, the row before may be the same patient's or a stranger's, and only
the other columns tell which. So each neighbour's log odds are linear in its distance and in those
differences, as in a kernel regression whose bandwidths are learnt.
"""

from functools import cached_property
from typing import Annotated, Self

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.methods.auto.learners.base import Fitting, Learner, MetaFeatures
from fillin.numerics.adam import Adam

_STEPS, _BATCH = 12, 128
_PENALTY = 3.0
_RIDGE_ROWS = 5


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
        found, differences = pairs.predict(coefficients)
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
        found, differences = _Pairs(meta).predict(self.coefficients)
        if self.slopes is None:
            return found
        return np.array([*found, found[0] + differences @ self.slopes])


class _Pairs:
    """Each of r rows with each of its w neighbours."""

    def __init__(self, meta: MetaFeatures) -> None:
        assert meta.neighbours
        self.meta = meta
        self.rows = np.vstack([side.rows for side in meta.neighbours]).T
        self.distances = np.vstack([side.distances for side in meta.neighbours]).T
        self.exists = np.isfinite(self.distances)
        self.base = meta.base.astype(np.float32)
        self.target = np.nan_to_num(meta.target).astype(np.float32)
        # The likeliest category stands for all, which may be hundreds.
        features = np.column_stack([meta.others, self.base.max(axis=1)]).astype(np.float32)
        self.differences = features[:, None] - features.take(self.rows, axis=0)

    @cached_property
    def terms(self) -> Floats:
        """(r, w, t): the log of the distance, being the nearest, how the cells compare, and 1."""
        distance = np.log(0.5 + np.where(self.exists, self.distances, 1))
        nearest = np.broadcast_to(np.arange(self.rows.shape[1]) < 2, self.rows.shape)
        own, theirs = self.meta.cells[:, None], self.meta.cells.take(self.rows, axis=0)
        above, below = (theirs > own).view(np.int8), (theirs < own).view(np.int8)
        # A count or a year that falls along the rows shows where another group begins.
        rises = (above - below) * np.resize(np.int8([-1, 1]), (self.rows.shape[1], 1))
        compared = above + below - (own == theirs), rises, np.sqrt(np.abs(self.differences))
        parts = distance[..., None], nearest[..., None], *compared, self.exists[..., None]
        return np.concatenate(parts, axis=2, dtype=np.float32)

    def weights(self, coefficients: Floats, at: Ints | slice) -> Floats:
        """Return (2, r, w) weights. The earlier prediction gets what they leave."""
        terms = self.terms[at]
        scores = (coefficients @ terms.reshape(-1, terms.shape[2]).T).reshape(2, len(terms), -1)
        odds = np.exp(scores.clip(-30, 30)) * self.exists[at]
        return odds / (1 + odds.sum(axis=2, keepdims=True))

    def shifts(self, at: Ints | slice) -> Floats:
        """Return (2, r, w, k): how a neighbour's value, or its residual, would move a guess."""
        values, bases = (each.take(self.rows[at], axis=0) for each in (self.target, self.base))
        return np.array([values - self.base[at, None], values - bases])

    def predict(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """Return (2, r, k) predictions, and the (r, f) features' differences from neighbours'."""
        weights = self.weights(coefficients, slice(None))[:, :, None]
        found = self.meta.base + (weights @ self.shifts(slice(None)))[:, :, 0]
        return found, (weights[0] @ self.differences)[:, 0].astype(np.float64)

    def fit(self, rng: np.random.Generator) -> Floats:
        """Return (2, t) coefficients that leave small errors, by Adam."""
        order, width = rng.permutation(self.meta.seen), self.terms.shape[2]
        # Each term is measured from its mean, so that it does not trade off against the intercept.
        centring = np.eye(width)
        centring[:-1, -1] = -self.terms[order[:_BATCH]].mean(axis=(0, 1))[:-1]
        start = np.zeros((2, width))
        start[:, [0, -1]] = -1, -1.5
        fitted, adam = start.copy(), Adam(decays=(0.7, 0.95))
        # Rows of one block repeat each other, in part.
        count = np.sqrt(len(order) * len(np.unique(self.meta.blocks[order])))
        for step in range(_STEPS):
            at = order.take(np.arange(min(_BATCH, len(order))) + step * _BATCH, mode="wrap")
            weights = self.weights((fitted @ centring).astype(np.float32), at)
            shifts = self.shifts(at)
            moved = weights[:, :, None] @ shifts
            misses = (self.target[at] - self.base[at])[:, None] - moved
            squares = np.square(misses).sum(axis=3)
            # The gradient of a loss with heavy tails, so that no few rows decide.
            scores = weights * ((shifts - moved) * misses).sum(axis=3)
            scores /= squares.mean(axis=1, keepdims=True) + squares / 2 + 1e-12
            slope = scores.reshape(2, -1) @ self.terms[at].reshape(-1, width) @ centring.T
            slope[:, :-1] -= _PENALTY * len(at) / count * (fitted - start)[:, :-1]
            fitted += 0.6 * (1 - step / (1.2 * _STEPS)) * adam.direction(slope)
        return (fitted @ centring).astype(np.float32)
