"""Blocked Gibbs sampling of a biased factor model."""

import numpy as np
from scipy import sparse

from fillin.arrays import Floats
from fillin.methods.factors.ridge import regress
from fillin.runtime import Run

F = np.float32


def design_of(vectors: Floats, root: Floats, trust: Floats) -> Floats:
    """Turn (factors, bias) rows into what `regress` needs for the other side."""
    design = np.column_stack([vectors[:, :-1] @ root[:-1] + root[-1], vectors[:, -1]])
    design *= trust[:, None]
    return design


class Side:
    """The state of the users, or of the items."""

    def __init__(self, matrix: sparse.csr_array, traits: Floats, rank: int, run: Run) -> None:
        self.starts = matrix.indptr.astype(np.int64)
        self.columns = matrix.indices.astype(np.int32, copy=False)
        self.values = matrix.data
        self.counts = np.diff(self.starts)
        self.traits, self.run, self.rng = traits, run, run.rng()
        self.trait_gram = (traits.T @ traits).astype(np.float64)
        count = len(traits)
        self.draw = 0.1 * self.rng.standard_normal((count, rank + 1), F)
        self.mean = self.draw.copy()
        self.weight = np.ones(count, F)
        self.squares = np.zeros(count, F)
        self.shrinkage = np.full(traits.shape[1], 10.0)
        self.steadiness = 10.0
        cost = np.cumsum(self.counts + 60)
        parts = int(np.clip(cost[-1] // 200_000, 1, 16)) * 2
        edges = np.unique(
            [0, *np.searchsorted(cost, np.arange(1, parts) * cost[-1] / parts), count]
        )
        self.blocks = [(slice(a, b), run.rng(a)) for a, b in zip(edges[:-1], edges[1:])]

    def draw_prior(self) -> None:
        count, width = self.draw.shape
        cross = (self.traits.T @ self.draw).astype(np.float64)
        factor = np.linalg.inv(np.linalg.cholesky(self.trait_gram + np.diag(self.shrinkage)))
        half = factor @ cross
        scatter = self.draw.T @ self.draw - half.T @ half + np.eye(width)
        bartlett = np.tril(self.rng.standard_normal((width, width)), -1)
        bartlett += np.diag(np.sqrt(self.rng.chisquare(count + width - np.arange(width))))
        root = np.linalg.cholesky(scatter) @ np.linalg.inv(bartlett).T
        slopes = factor.T @ (half @ np.linalg.inv(root).T + self.rng.standard_normal(half.shape))
        self.shrinkage = self.rng.gamma(1 + width / 2, 1 / (0.01 + (slopes**2).sum(axis=1) / 2))
        self.root, self.slopes = root.astype(F), slopes.astype(F)

    def draw_rows(self, other: "Side", precision: float) -> None:
        trust = np.sqrt(other.weight * F(precision))
        design = design_of(other.draw, self.root, trust)

        def draw_block(block: tuple[slice, np.random.Generator]) -> None:
            rows, rng = block
            prior = self.traits[rows] @ self.slopes
            noise = rng.standard_normal(prior.shape, F)
            starts, weight = self.starts[rows.start : rows.stop + 1], self.weight[rows]
            mean, draw, misfit = regress(
                starts, self.columns, self.values, design, trust, weight, prior, noise
            )
            self.mean[rows], self.draw[rows] = mean @ self.root.T, draw @ self.root.T
            draw -= prior
            misfit += np.einsum("ij,ij->i", noise, noise) - np.einsum("ij,ij->i", draw, draw)
            self.squares[rows] = np.maximum(misfit, 0) / weight

        self.run.map(draw_block, self.blocks)

    def draw_weights(self) -> None:
        shape = (self.steadiness + self.counts) / 2
        self.weight = (self.rng.gamma(shape) * 2 / (self.steadiness + self.squares)).astype(F)
