"""Learn from out-of-fold errors how far to trust a column's stack (split conformal prediction)."""

import math
from dataclasses import replace

import numpy as np

from fillin.core.arrays import Bools, Floats
from fillin.data.tables.table import Table
from fillin.methods.auto.learners.base import Fitting, MetaFeatures
from fillin.methods.auto.learners.forests import FEWEST_TREES, StackedForest, grow
from fillin.methods.base import relative_error
from fillin.numerics.trees.forest import Trees

_PROBABILITIES = np.concatenate(
    [[0, 0.001, 0.002], np.linspace(0, 1, 201)[1:-1], [0.998, 0.999, 1]]
)
# The stack's weights were fitted to the same rows, which flatters it as if by this many of them.
_OPTIMISM = 2.5
_SHAPE_ROWS = 15  # With this many errors, their own shape counts as much as the logistic one.
_FEWEST_AT_ENDS = 5


def fit_error_scale(
    meta: MetaFeatures, mean: Floats, fitting: Fitting
) -> tuple[Trees | None, Floats]:
    """Grow a forest for the size of a number's error; return it, and the (r,) sizes."""
    errors = np.abs(meta.truth - mean)[:, 0]
    floor = 0.05 * errors[meta.seen].mean() + 1e-12
    inputs, leaf = StackedForest.problem(meta)[0], 4 * max(3, fitting.least_leaf)
    grown = grow(meta, replace(fitting, trees=FEWEST_TREES), inputs, errors + floor, 0, leaf)
    return grown.trees, np.nan_to_num(grown.means[:, 0], nan=20 * floor)


def residual_quantiles(errors: Floats, scale: Floats) -> Floats:
    """Return (2, c) probabilities and the quantiles of standardised errors over their scale.

    A few errors say little about the shape, and nothing about the tails beyond them. There a
    logistic distribution with their variance takes over.
    """
    count, ratios, inner = len(errors), errors / scale, _PROBABILITIES.clip(2e-4, 1 - 2e-4)
    overfit = _chance_of_overfit(count)
    variance = (1 - overfit) * np.mean(ratios**2) + overfit / np.mean(scale**2)
    logistic = np.log(inner / (1 - inner)) * np.sqrt(3 * variance) / np.pi
    reached = np.interp([1 / (count + 1), count / (count + 1)], inner, logistic)
    own = np.quantile(ratios, _PROBABILITIES, method="weibull") + logistic - logistic.clip(*reached)
    # Rare large errors inflate the variance, which is why the logistic's share falls quickly.
    share = 1 / (1 + (count / _SHAPE_ROWS) ** 2)
    quantiles = (share * logistic + (1 - share) * own) * (1 + 1.5 * _OPTIMISM / count)
    return np.array([_PROBABILITIES, quantiles + 1e-9 * (inner - 0.5)])


def reliability(meta: MetaFeatures, shares: Floats) -> Floats:
    """Return (2, c): the likeliest category's probability, and how often it is then right."""
    seen, kinds = meta.seen, max(2, int(np.count_nonzero(meta.centre)))
    claimed, right = shares[seen].max(axis=1), meta.truth[seen, shares[seen].argmax(axis=1)]
    bands = np.array_split(claimed.argsort(), np.clip(len(seen) // 40, 1, 12))
    sizes, hits = np.array([(len(band), right[band].sum()) for band in bands]).T
    # Choosing the commonest category, and the weights, turned some of the misses into hits.
    hits -= np.minimum(1 / len(bands), (sizes - hits) / 2)
    hits = np.maximum((hits + 2 / kinds) / (sizes + 2), 1 / (kinds + 1))
    hits += _chance_of_overfit(0.8 * len(seen)) * (1 / kinds - hits)
    rising = (np.maximum.accumulate(hits) + np.minimum.accumulate(hits[::-1])[::-1]) / 2
    return np.array([[claimed[band].mean() for band in bands], rising])


def error_in_gaps(error: float, others: Floats, seen: Bools, gaps: Bools) -> float:
    """Turn the relative error on a column's `seen` rows into that to expect in its `gaps`.

    Few rows flatter a stack. And where a column is nearly all gaps, the known rows speak only for
    the gaps that are like them in the `others`; elsewhere, nothing says that it beats the mean.
    """
    if not error < 1:
        return error
    count, lacking = np.count_nonzero(seen), np.count_nonzero(gaps)
    squared = min(1, error**2 * (1 + 2 * _OPTIMISM / count))
    squared += _chance_of_overfit(int(count)) * (1 - squared)
    extrapolation = np.clip((lacking / (count + lacking) - 0.5) / 0.3, 0, 1)
    if extrapolation and (width := others.shape[1]):
        apart = others[seen].mean(axis=0) - others[gaps].mean(axis=0)
        within = np.vstack([others[rows] - others[rows].mean(axis=0) for rows in (seen, gaps)])
        covariance = within.T @ within / len(within) + 1e-3 * np.eye(width)
        noise = (width + 2 * math.sqrt(2 * width)) * (1 / count + 1 / lacking)
        distance = math.sqrt(max(0, apart @ np.linalg.solve(covariance, apart) - noise))
        # The share of two normals, so far apart, that does not overlap.
        squared += extrapolation * math.erf(distance / math.sqrt(8)) * (1 - squared)
    return math.sqrt(squared)


def error_at_ends(
    table: Table, column: int, truth: Floats, guesses: Floats, gaps: Bools, held_out: Bools
) -> float:
    """Return the relative error beyond a series' ends, or NaN if no run of gaps lies there.

    `gaps` marks the wanted cells that do, and `held_out` the guesses that were made like them.
    """
    if min(np.count_nonzero(gaps), np.count_nonzero(held_out)) < _FEWEST_AT_ENDS:
        return np.nan
    centre, is_categorical = table.centres[column], bool(table.levels[column])
    return relative_error(truth[held_out], guesses[held_out], centre, is_categorical)


def _chance_of_overfit(count: float) -> float:
    """Return the chance that a stack fits so few rows by accident, and knows nothing."""
    return 1 / (1 + (count / 7) ** 4)
