"""Each kernel of the chained regressions, beside a plain reference."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax

from fillin.core.runtime import Run
from fillin.data.tables.table import Table
from fillin.methods.chained.design import whiten
from fillin.methods.chained.driver import Chain
from fillin.methods.chained.linear import NormNoB
from fillin.methods.chained.matching import match, ranked
from fillin.numerics.logit import fit_logit


def chain_and_models(values, levels=None):
    """Return a chain at a random start, and each column's least-squares or logistic model."""
    origin = Chain(Table.of(values, levels), Run())
    models, chain = NormNoB()._conditionals(origin, every_column=True), origin.restarted(Run())
    for model in models:
        model.fit(chain)
    return chain, models


def mixed_values(rate):
    rng = np.random.default_rng(1)
    values = rng.normal(size=(700, 5)) @ rng.normal(size=(5, 5))
    values[:, 4] = rng.integers(4, size=700)
    return np.where(rng.random(values.shape) < rate, np.nan, values)


@pytest.mark.parametrize("rate", [0.1, 0.8])
def test_fit_after_updates_is_least_squares(rate):
    chain, (model, *_) = chain_and_models(mixed_values(rate), [0, 0, 0, 0, 4])
    for column in (1, 4):
        rows = chain.gap_rows[column]
        chain.update(column, rows, 1.0 * np.random.default_rng(column).integers(4, size=len(rows)))
    model.fit(chain)

    plain = np.column_stack([chain.completed[1:4].T, np.eye(4)[chain.completed[4].astype(int)]])
    seen = chain.seen_rows[0]
    weights, (squares,), *_ = np.linalg.lstsq(plain[seen], chain.completed[0, seen])
    found = model.values_of(model.regression.scores(chain, np.arange(700)))
    np.testing.assert_allclose(found, plain @ weights, atol=1e-9)
    assert model.keep(chain).deviation == pytest.approx(np.sqrt(squares / (len(seen) - 7)))


def test_a_repeated_predictor_gets_no_weight():
    values = mixed_values(0)[:, :4]
    values[:, 3] = 2 * values[:, 1] - values[:, 2]
    values[:50, 0] = np.nan
    weights = chain_and_models(values)[1][0].regression.coefficients
    assert weights[3] == 0
    assert weights[1:3].all()


def test_whitened_features_are_orthonormal():
    chain, models = chain_and_models(mixed_values(0.2), [0, 0, 0, 0, 4])
    kept, rows = models[4].keep(chain), chain.completed.T[chain.seen_rows[4]]
    white = whiten(kept.terms.read(rows).T, kept.factor)
    np.testing.assert_allclose(white @ white.T / len(rows), np.eye(5), atol=1e-10)


def test_few_rows_keep_the_predictors_that_matter():
    values = np.random.default_rng(0).normal(size=(30, 90))
    values[:, 0] = values[:, 41] + values[:, 59]
    values[:6, 0] = np.nan
    chain, models = chain_and_models(values)
    predictors = models[0].keep(chain).terms.column
    assert len(predictors) == 24 // 5
    assert {41, 59} <= set(predictors)


@pytest.mark.parametrize("ordered", [False, True])
def test_logit_reaches_the_optimum(ordered):
    rng = np.random.default_rng(0)
    design = np.vstack([np.ones(400), rng.normal(size=(3, 400))]).astype(np.float32)
    classes = np.digitize(2 * design[1] - design[2] + rng.logistic(size=400), [-2, 0, 3])
    weights, ranks = rng.exponential(size=400), (np.arange(4) - classes.mean()) / classes.std()

    def loss(fitted):
        chances = log_softmax(fitted @ design, axis=0)[classes, np.arange(400)]
        return 0.1 * (fitted[:, 1:] ** 2).sum() / 2 - weights @ chances

    def unpack(free):
        return (
            np.column_stack([free[:4], np.outer(ranks, free[4:])])
            if ordered
            else free.reshape(4, 4)
        )

    best = minimize(lambda free: loss(unpack(free)), np.zeros(7 if ordered else 16)).fun
    fitted = np.zeros((4, 4))
    fit_logit(design, classes, weights, ranks if ordered else ranks[:0], 0.1, fitted)
    assert best - 1e-6 < loss(fitted) < best + 0.2


@pytest.mark.parametrize("count", [1, 3, 64, 1000, 40_000])
def test_matches_are_uniform_over_the_five_closest(count):
    rng = np.random.default_rng(0)
    donors, scores = rng.normal(size=count), 2 * rng.normal(size=5000)
    found = match(ranked(donors.copy()), scores, 5, rng)

    places = [
        np.count_nonzero(abs(donors - score) < abs(donors[donor] - score))
        for score, donor in zip(scores, found, strict=True)
    ]
    np.testing.assert_allclose(np.bincount(places) / 5000, 1 / min(count, 5), atol=0.03)


def test_tied_donors_are_resampled_evenly():
    rng = np.random.default_rng(0)
    donors = ranked(np.tile([-1.0, 0.0, 2.0], 40))
    matches = [match(donors, np.full(500, -0.9), 5, rng) for _ in range(300)]

    shares = np.bincount(np.concatenate(matches), minlength=120) / (500 * 300)
    np.testing.assert_allclose(shares, np.tile([1 / 40, 0, 0], 40), rtol=0.3)
    # A bootstrap sample holds 63% of its source.
    assert np.mean([len(set(found)) for found in matches]) == pytest.approx(0.637 * 40, abs=1)
