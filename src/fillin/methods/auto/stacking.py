"""Weigh predictions by their out-of-fold errors: stacked regressions (Breiman, 1996)."""

from dataclasses import replace

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.methods.auto.learners.base import MetaFeatures
from fillin.numerics.linear import nonnegative_least_squares

_PRIOR_ROWS = 15
_HUBER_LIMIT = 3.0
_STACKED_CELLS = 50_000  # Plenty for a dozen weights.
# Situations that call for different weights: a cell may be fixed by an exact relation, or have
# neighbours in time a step or two away, or a few more.
_SITUATIONS = _ORDINARY, _DETERMINED, _BESIDE_VALUES, _NEAR_VALUES = range(4)


def fit_weights(meta: MetaFeatures) -> Floats:
    """Return (situations, m) weights for a layer's predictions and all earlier ones."""
    predictions = np.concatenate([meta.earlier, *meta.by_name.values()])

    def fit(rows: Ints) -> Floats:
        rows = rows[:: 1 + len(rows) * len(meta.centre) // _STACKED_CELLS]
        held_out, truth = predictions.take(rows, axis=1), meta.target.take(rows, axis=0)
        weights = _stack(held_out, truth)
        return weights * credibility(_weighted(weights, held_out), truth)

    weights = fit(meta.seen)[None].repeat(len(_SITUATIONS), axis=0)
    if (situations := _situations(meta)) is not None:
        for situation in _SITUATIONS:
            rows = meta.seen[situations[meta.seen] == situation]
            if (5 if situation == _DETERMINED else 100) <= len(rows) < len(meta.seen):
                weights[situation] = fit(rows)
    return weights


def next_layer(meta: MetaFeatures, weights: Floats) -> MetaFeatures:
    """Stack a layer's predictions, and hand them on."""
    predictions, situations = (
        np.concatenate([meta.earlier, *meta.by_name.values()]),
        _situations(meta),
    )
    by_row = weights[_ORDINARY if situations is None else situations]
    base = np.einsum("...m,m...k->...k", by_row, predictions)
    return replace(meta, earlier=predictions, base=base, by_name={})


def _weighted(weights: Floats, predictions: Floats) -> Floats:
    return (weights @ predictions.reshape(len(weights), -1)).reshape(predictions.shape[1:])


def _situations(meta: MetaFeatures) -> Ints | None:
    """Return each row's situation, or None if all are ordinary."""
    # The first layer has no base yet, and no predictions from the neighbours.
    if not (meta.base.ndim > 1 and meta.neighbours):
        return np.where(meta.determined, _DETERMINED, _ORDINARY) if meta.determined.any() else None
    span = meta.neighbours[0].distances.sum(axis=0)
    cases = [meta.determined, span < 3.5, span < 12.5]
    return np.select(cases, [_DETERMINED, _BESIDE_VALUES, _NEAR_VALUES], _ORDINARY)


def _stack(predictions: Floats, truth: Floats) -> Floats:
    """Return (m,) weights, none negative, for (m, n, k) predictions of (n, k) values.

    Both are measured from the column's centre, which gets whatever weight is left over.
    """
    design, target = predictions.reshape(len(predictions), -1), truth.ravel()
    if truth.shape[1] == 1:
        robust = _huber_weights(np.abs(design - target).max(axis=0))
        design, target = design * robust, target * robust
    gram, moments = design @ design.T, design @ target
    errors = np.maximum(gram.diagonal() - 2 * moments + target @ target, 1e-20) / len(truth)
    # Few rows cannot tell close learners apart, so lean towards an average of the best.
    prior = (errors.min() / errors) ** 4
    strength = min(_PRIOR_ROWS, len(truth) / 4) * errors.min() + 1e-13 * gram.trace()
    ridged = gram + strength * np.eye(len(gram))
    return nonnegative_least_squares(ridged, moments + strength * prior / prior.sum())


def credibility(prediction: Floats, truth: Floats) -> float:
    """Return a shrinkage factor for a prediction: 0 unless it clearly beats predicting 0."""
    plain, errors = (np.einsum("nk,nk->n", miss, miss) for miss in (truth, truth - prediction))
    robust = _huber_weights(np.sqrt(np.maximum(plain, errors))) ** 2
    # A likelihood ratio. The weights were fitted to these very rows, so luck alone gives a few.
    evidence = len(truth) * np.log((robust @ plain + 1e-30) / (robust @ errors + 1e-30))
    return float(min(max((evidence - 6) / 8, 0), 1))


def _huber_weights(sizes: Floats) -> Floats:
    """Return row weights that keep a few wild rows from deciding alone."""
    return np.minimum(1, _HUBER_LIMIT * np.sqrt(sizes @ sizes / len(sizes)) / (sizes + 1e-30))
