"""What the known rows say about the form of a column's model."""

from collections.abc import Iterator

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.imputation.multiple.chains.arrangement import firsts
from fillin.methods.chained.terms import BoxCox

_FEW_VALUES = 10
_HEAP = 0.15  # A value that this share of the rows hold is no point of a smooth distribution.
_NOT_NORMAL = 22.5  # Chi-square on six degrees of freedom, at 0.1%.
_POWERS, _CLEAR_GAIN = (0.5, 0.25, 0), 8
_ORIGINS = (0.01, 0.03, 0.1)  # Below the least value, as shares of the range.
_RELATED, _TIED = 0.05, 0.8  # Squared correlations.
_MOST_SLOPES, _CLEAR_SLOPE = 3, 2.0


def is_discrete(counts: Ints) -> bool:
    """Tell from the counts of a column's values whether only those values are plausible."""
    few = len(counts) <= max(2, min(_FEW_VALUES, counts.sum() / 3))
    return bool(few or counts.max() >= max(5, _HEAP * counts.sum()))


def is_normal(residuals: Floats, predicted: Floats) -> bool:
    """Test for skew and heavy tails, and for a curve or a changing spread along the prediction."""
    if not residuals.std() > 0:
        return True
    z, n = (residuals - residuals.mean()) / residuals.std(), len(residuals)
    statistic = n * (np.mean(z**3) ** 2 / 6 + (np.mean(z**4) - 3) ** 2 / 24)
    if predicted.std() > 1e-9:
        standard = (predicted - predicted.mean()) / predicted.std()
        basis, _ = np.linalg.qr(np.vander(standard, 4, increasing=True))
        statistic += np.square(z @ basis[:, 2:]).sum() + np.square(z**2 @ basis[:, 1:3]).sum() / 2
    return bool(statistic < _NOT_NORMAL)


def best_form(column: int, values: Floats, designs: list[Floats]) -> tuple[BoxCox | None, int]:
    """Choose a regression's scale, and one set of (p, r) features, by the leave-one-out log score.

    The column as it is, on the first set, stands unless it is clearly beaten.
    """
    low = values.min()
    origins = [0.0] if low > 0 else [low - share * np.ptp(values) for share in _ORIGINS]
    # Later draws within a range may lie below the origin.
    scales = [
        BoxCox(column, power, at, at + (low - at) / 1e3) for at in origins for power in _POWERS
    ]
    scaled = [values]
    for scale in scales:
        # Divided by the geometric mean of their slopes, all scales' residuals are comparable.
        slope = np.exp((scale.power - 1) * np.log(values - scale.origin).mean())
        scaled.append(scale.forward(values) / (slope * (scale.power or 1)))
    targets, scores = np.array(scaled) / np.ptp(values), []
    for basis in map(_orthonormal, designs):
        # A row that alone has some feature is fitted exactly, and says nothing.
        held_out = (targets - targets @ basis.T @ basis) / (1 - (basis**2).sum(axis=0)).clip(0.01)
        scores += [*(-len(values) / 2 * np.log(np.square(held_out).sum(axis=1) + 1e-12))]
    scores[0] += _CLEAR_GAIN
    design, at = divmod(int(np.argmax(scores)), len(targets))
    return [None, *scales][at], design


def varying_slopes(design: Floats, target: Floats, clusters: Ints, allowed: Bools) -> Ints:
    """Return those of (p, r) features whose slope differs between clusters, by a score test."""
    starts = firsts(clusters)
    sizes, both = np.diff(starts, append=len(clusters)), np.vstack([design, target])
    within = both - (np.add.reduceat(both, starts, axis=1) / sizes).repeat(sizes, axis=1)
    basis = _orthonormal(within[:-1])
    scores = within[:-1][allowed] * (within[-1] - basis @ within[-1] @ basis)
    powers = scores, scores**2, np.square(scores**2)
    first, second, fourth = (np.add.reduceat(power, starts, axis=1) for power in powers)
    # Centring ties a cluster's rows together, which gives their products a positive mean.
    excess = first**2 - second * (1 + 1 / np.maximum(sizes - 1, 1))
    z_scores = excess.sum(axis=1) / np.sqrt(2 * (second**2 - fourth).sum(axis=1).clip(0) + 1e-12)
    best = np.argsort(-z_scores)[:_MOST_SLOPES]
    return np.flatnonzero(allowed)[best[z_scores[best] > _CLEAR_SLOPE]]


def tied_blocks(values: Floats, gaps: Bools) -> Iterator[list[int]]:
    """Group (p, n) columns that are related and go missing together, or pairs that are tied."""
    centred = values - values.mean(axis=1, keepdims=True)
    centred /= abs(centred).max(axis=1, keepdims=True) + 1e-300
    centred /= np.linalg.norm(centred, axis=1, keepdims=True) + 1e-300
    ties, left = (centred @ centred.T) ** 2, np.argsort(gaps.sum(axis=1), kind="stable").tolist()
    while left:
        block = [left.pop(0)]
        while left:
            shared = gaps[np.ix_(left, gaps[block].all(axis=0))].mean(axis=1)
            tie = ties[np.ix_(left, block)].max(axis=1)
            together = (shared >= (0.8 if len(block) > 1 else 0.5)) & (tie > _RELATED)
            paired = tie * (shared > 0) * (len(block) == 1)
            if not together.any() and paired.max() < _TIED:
                break
            block.append(left.pop(int(together.argmax() if together.any() else paired.argmax())))
        yield block


def _orthonormal(features: Floats) -> Floats:
    """Return a basis of (p, r) features, without the directions that are aliased."""
    sizes, axes = np.linalg.eigh(features @ features.T)
    spanned = sizes > 1e-10 * sizes[-1]
    return (axes[:, spanned] / np.sqrt(sizes[spanned])).T @ features
