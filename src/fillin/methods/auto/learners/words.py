"""Ridge regression on the words of a row's names and free text."""

from typing import Annotated, Any, Self

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.records import Record
from fillin.methods.auto.learners.base import Fitting, Learner, MetaFeatures

_FOLDS, _MOST_STEPS = 5, 30
# For a category, and for a number's three targets, so that the stack has some to choose from.
_PENALTY, _PENALTIES = 0.5, (2.0, 0.25, 0.5)
_MOST_ROWS, _MOST_CATEGORIES = 30_000, 50
_FLIPS, _LEAST_Z = 16, 4.0
_SCORES = np.linspace(-7, 7, 57)  # Logits of the ranks at which a number's quantiles are kept.


class WordWeights(Record):
    """What the hashed features of one of a table's texts add to each target."""

    text: Annotated[int, "from 0"]
    features: Annotated[Ints, "(f) below 1048576"]
    weights: Annotated[Floats, "(f, _+1)"]


class Words(Learner):
    """Predicts a column's commonest categories, or a number, its rank and its residual.

    Attributes:
        categories: which of the column's k features the targets are. Empty for a number.
        quantiles: a number's values at `_SCORES`. Ranks suit skewed numbers, such as prices.
    """

    name = "words"

    parts: tuple[WordWeights, ...]
    categories: Annotated[Ints, "(_) below q"]
    quantiles: Annotated[Floats, "(57)"]

    @classmethod
    def fit(cls, meta: MetaFeatures, fitting: Fitting) -> tuple[Self, Floats] | None:
        if not meta.texts:
            return None
        from scipy import sparse, special, stats

        rng = fitting.run.rng()
        rows = rng.permutation(meta.seen)[:_MOST_ROWS]
        commonest = np.argsort(-meta.centre, kind="stable")[:_MOST_CATEGORIES]
        targets, residuals = (
            each[rows][:, commonest] for each in (meta.target, meta.target - meta.base)
        )
        found = {at: text.weighted for at, text in enumerate(meta.texts)}
        found = {at: own for at, own in found.items() if _tells(own[0][rows], residuals, rng)}
        if not found:
            return None
        quantiles = np.quantile(targets[:, 0], special.expit(_SCORES))
        if not meta.is_categorical:
            ranks = special.logit(stats.rankdata(targets, axis=0) / (len(rows) + 1))
            targets, commonest = np.hstack([targets, ranks, residuals]), commonest[:0]
        penalty = np.array(_PENALTY if meta.is_categorical else _PENALTIES, np.float32)
        matrix = sparse.hstack([own[0] for own in found.values()], "csr")
        folds = rng.permutation(len(meta.truth))[meta.blocks[rows]] % _FOLDS
        weights, held_out = _ridge_by_folds(matrix[rows], targets, folds, penalty)
        scores = matrix @ weights
        scores[rows] = held_out
        parts = []
        for at, (_, features, idf) in found.items():
            own, weights = np.split(weights, [len(features)])
            parts.append(WordWeights(at, features, (idf[:, None] * own).astype(np.float32)))
        learner = cls(tuple(parts), commonest, quantiles)
        return learner, learner._read(meta, scores)

    def predict(self, meta: MetaFeatures) -> Floats:
        scores = np.zeros((len(meta.base), len(self.categories) or 3))
        for part in self.parts if meta.texts else ():
            scores += meta.texts[part.text].marks()[:, part.features] @ part.weights
        return self._read(meta, scores)

    def is_sound(self) -> bool:
        return all(part.weights.shape[1] == (len(self.categories) or 3) for part in self.parts)

    def _read(self, meta: MetaFeatures, scores: Floats) -> Floats:
        if meta.is_categorical:
            shares = meta.base.copy()
            shares[:, self.categories] = scores
            return (shares + meta.centre).clip(0, 1)[None] - meta.centre
        plain, rank, residual = scores.T[:, :, None]
        return np.array([plain, np.interp(rank, _SCORES, self.quantiles), meta.base + residual])


def _tells(matrix: Any, residuals: Floats, rng: np.random.Generator) -> bool:
    """Test whether all features, or any one, explain more than in residuals of random sign."""
    residuals = (residuals - residuals.mean(axis=0)).astype(np.float32)
    signs = rng.choice(np.array([-1, 1], np.float32), (_FLIPS, len(residuals), 1))
    variances = matrix.power(2).T @ np.square(residuals) + 1e-12
    squares = (np.square(matrix.T @ each) for each in (residuals, *signs * residuals))
    own, *flipped = ((each.sum(), (each / variances).max(initial=0)) for each in squares)
    return bool((own > np.mean(flipped, axis=0) + _LEAST_Z * np.std(flipped, axis=0)).any())


def _ridge_by_folds(
    matrix: Any, targets: Floats, folds: Ints, penalty: Any
) -> tuple[Floats, Floats]:
    """Return the folds' mean (f, t) weights, and each row's (t,) prediction without its fold."""
    from scipy.sparse.linalg import LinearOperator, cg

    used = (folds[:, None] != np.arange(_FOLDS))[:, :, None]
    wanted = (targets[:, None] * used).astype(np.float32)

    def weights(duals: Floats) -> Any:
        return matrix.T @ duals.reshape(len(folds), -1)

    def kernel(duals: Floats) -> Any:
        fitted = (matrix @ weights(duals)).reshape(wanted.shape)
        return (fitted * used + penalty * duals.reshape(wanted.shape)).ravel()

    # One system for all folds and targets reads the matrix once in each step.
    system = LinearOperator((wanted.size, wanted.size), kernel, dtype=np.float32)
    found = weights(cg(system, wanted.ravel(), rtol=0.02, maxiter=_MOST_STEPS)[0])
    held_out = (matrix @ found).reshape(wanted.shape)[np.arange(len(folds)), folds]
    return found.reshape(len(found), _FOLDS, -1).mean(axis=1), held_out
