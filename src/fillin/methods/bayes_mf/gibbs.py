"""Blocked Gibbs sampling of a biased factor model (Salakhutdinov and Mnih, 2008).

A standardised rating is the product of the user's and the item's factors, plus a bias for each.
Its precision is a common one, times a weight for the user and one for the item. Each side's
(factors, bias) are normal about a linear function of its traits, under a Wishart prior.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.runtime import Run
from fillin.data.ratings.matrix import Ratings
from fillin.numerics.linear import triangular_inverse
from fillin.numerics.ridge import Regressors, regress
from fillin.numerics.simd import padded

# Each draw's correlation with the last. This does the work of four times the sweeps.
_CARRY = -0.8
# The prior scale of a trait's squared slopes: most traits say little.
_SLOPE_SIZE = 0.002
# A floor under the noise variance, which exact relations would drive to zero.
_LEAST_NOISE = 1e-5
# Fresh normal numbers would take a quarter of a sweep, so one stock is dealt from a random place.
_SHIFTS = 20_000
# The weight of the Wishart prior, in rows.
PRIOR_ROWS = 10


@dataclass(frozen=True)
class Hyperprior:
    """What is assumed of one side.

    Attributes:
        scatter: the Wishart prior's scale, which keeps weak factors from dying out.
        noise_prior: the weight, in ratings, of the prior that all rows are equally noisy.
        first_size: the standard deviation of the factors that a chain starts from.
    """

    scatter: float
    noise_prior: float
    first_size: float = 0.2


class Side:
    """The state of the users, or of the items.

    Args:
        ratings: standardised, with this side as rows.
        traits: (n, t) float32 predictors of the prior means.

    Attributes:
        draw, mean: (n, rank + 1) factors then bias, and their mean given the other side.
        weights: (n,), each row's precision over the common one.
        slopes, root: the prior has mean `traits @ slopes` and covariance `root @ root.T`.
    """

    def __init__(
        self, ratings: Ratings, traits: Floats, rank: int, hyperprior: Hyperprior, run: Run
    ):
        self.observe(ratings)
        self.traits = np.ascontiguousarray(traits, np.float32)
        self.hyperprior, self.run, self.rng = hyperprior, run, run.rng()
        self.draw = _first_draw(ratings, traits, rank, hyperprior.first_size, self.rng)
        self.mean = np.zeros_like(self.draw)
        self.weights = np.ones(len(traits), np.float32)
        self.slopes = np.zeros((traits.shape[1], rank + 1))
        self.root: Floats = np.eye(rank + 1)
        self._whiten, self._below = self.root, np.tri(rank + 1, k=-1)
        self._shrinkage = np.full(traits.shape[1], 10.0)
        precise = traits.astype(np.float64)
        self._trait_gram = precise.T @ precise
        self._blocks = _even_blocks(self.counts)
        self._moments = np.sum([self._moments_of(rows) for rows in self._blocks], axis=0)
        self._normals = self.rng.standard_normal(
            len(traits) * padded(rank + 1) + _SHIFTS, np.float32
        )

    def observe(self, ratings: Ratings) -> None:
        """Take these as the ratings that later draws explain."""
        self.starts, self.columns, self.counts = ratings.starts, ratings.items, ratings.user_counts
        self.values = ratings.values.astype(np.float32, copy=False)

    def draw_prior(self, settled: bool) -> None:
        """Draw the covariance and the slopes given the rows, then each trait's shrinkage."""
        count, width = self.draw.shape
        inverse = _roots(self._trait_gram + np.diag(self._shrinkage))[1]
        explained = inverse @ self._moments[width:]
        scatter = self._moments[:width] - explained.T @ explained
        scatter += self.hyperprior.scatter * np.eye(width)
        freedom = count + width + PRIOR_ROWS
        bartlett = self.rng.standard_normal((width, width)) * self._below
        np.fill_diagonal(bartlett, np.sqrt(self.rng.chisquare(freedom - np.arange(width))))
        root, inverse_root = _roots(scatter)
        self._whiten, self.root = inverse_root.T @ bartlett, root @ triangular_inverse(bartlett).T
        mean = inverse.T @ explained
        noise = inverse.T @ self.rng.standard_normal(mean.shape) @ self.root.T
        carry = _CARRY * settled
        self.slopes = mean + carry * (self.slopes - mean) + np.sqrt(1 - carry**2) * noise
        sizes = ((self.slopes @ self._whiten) ** 2).sum(axis=1)
        self._shrinkage = self.rng.chisquare(width + 2, len(sizes)) / (_SLOPE_SIZE + sizes)

    def draw_rows(self, other: "Side", precision: float, settled: bool) -> float:
        """Draw every row and its weight. Return the weighted sum of squared errors."""
        root, whiten = self.root.T.astype(np.float32), self._whiten.astype(np.float32)
        slopes = (self.slopes @ self._whiten).astype(np.float32)
        predictors = other.draw[:, :-1] @ root.T[:-1] + root.T[-1]
        design = Regressors(predictors, other.draw[:, -1], other.weights * precision)
        normals = self._normals[self.rng.integers(_SHIFTS) :][: len(self._normals) - _SHIFTS]
        normals = normals.reshape(len(self.draw), -1)

        def draw_block(rows: slice) -> tuple[Floats, Floats]:
            found = regress(
                (self.starts[rows.start : rows.stop + 1], self.columns, self.values),
                design,
                self.weights[rows],
                self.traits[rows] @ slopes,
                normals[rows],
                self.draw[rows] @ whiten,
                _CARRY * settled,
            )
            self.mean[rows], self.draw[rows] = found.mean @ root, found.draw @ root
            return self._moments_of(rows), found.squares

        moments, parts = zip(*self.run.map(draw_block, self._blocks), strict=True)
        self._moments = np.sum(moments, axis=0)
        squares = np.concatenate(parts) / self.weights + _LEAST_NOISE * precision * self.counts
        if settled:
            prior = self.hyperprior.noise_prior
            self.weights[:] = self.rng.chisquare(prior + self.counts) / (prior + squares)
        return float(squares @ self.weights) / precision

    def _moments_of(self, rows: slice) -> Floats:
        """Return the draws' products with themselves, then with the traits."""
        draw = self.draw[rows]
        return np.vstack([draw.T @ draw, self.traits[rows].T @ draw], dtype=np.float64)


@dataclass
class FactorChain:
    """Both sides, and the common precision of a rating, which the first `settling` sweeps keep."""

    users: Side
    items: Side
    precision: float
    settling: int
    sweeps: int = 0

    @property
    def rank(self) -> int:
        return self.users.draw.shape[1] - 1

    def sweep(self) -> None:
        """Draw everything once."""
        # An arbitrary start says nothing about the noise, and over-relaxing from it would only
        # swing to an equally bad place.
        settled = self.sweeps >= self.settling
        for side, other in ((self.items, self.users), (self.users, self.items)):
            side.draw_prior(settled)
            squares = side.draw_rows(other, self.precision, settled)
        if settled:
            self.precision = self.users.rng.chisquare(1 + len(self.users.values)) / (1 + squares)
        self.sweeps += 1


def _roots(matrix: Floats) -> tuple[Floats, Floats]:
    """Return the Cholesky factor and its inverse."""
    root = np.linalg.cholesky(matrix)
    return root, triangular_inverse(root)


def _first_draw(
    ratings: Ratings, traits: Floats, rank: int, size: float, rng: np.random.Generator
) -> Floats:
    """Start near where chains end up: rows with few ratings are slow to forget their start."""
    draw = rng.standard_normal((len(traits), rank + 1), np.float32)
    draw[:, :-1] *= size
    leading = traits[:, 2 : rank + 2]  # Taste follows the pattern.
    draw[:, : leading.shape[1]] += 0.15 * leading
    evidence = ratings.user_counts + 3
    draw[:, -1] *= 0.45 * np.sqrt(3 / evidence)
    draw[:, -1] += ratings.to_sparse().sum(axis=1) / evidence
    return draw


def _even_blocks(counts: Ints) -> list[slice]:
    """Cut rows into an even number of blocks of about equal work, or one if there is little."""
    work = np.cumsum(counts + 80)
    parts = 2 * int(np.clip(work[-1] // 400_000, 1, 32)) if work[-1] > 40_000 else 1
    inner = np.searchsorted(work, np.arange(1, parts) * work[-1] / parts)
    return [slice(*edges) for edges in pairwise(sorted({0, *inner.tolist(), len(counts)}))]
