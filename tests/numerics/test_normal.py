"""The Gaussian E-step and EM, against the textbook formulas applied row by row."""

import numpy as np
import pytest

import fillin
from fillin.core.runtime import Run
from fillin.numerics.normal import Normal, fit_normal


def example(width, rows=60):
    """Rows range from complete to empty, so that both ways to invert are used."""
    rng = np.random.default_rng(width)
    root = rng.normal(size=(width, width)) / np.sqrt(width)
    normal = Normal(rng.normal(size=width), root @ root.T + 0.1 * np.eye(width))
    features = rng.multivariate_normal(normal.mean, normal.covariance, rows)
    features[rng.random(features.shape) < np.linspace(0, 1, rows)[:, None]] = np.nan
    return normal, features


def conditional(normal, row):
    seen = ~np.isnan(row)
    slopes = normal.covariance[:, seen] @ np.linalg.inv(normal.covariance[np.ix_(seen, seen)])
    mean = normal.mean + slopes @ (row - normal.mean)[seen]
    return mean, normal.covariance - slopes @ normal.covariance[seen]


@pytest.mark.parametrize("width", [1, 4, 30])
def test_conditional_means(width):
    normal, features = example(width)
    expected = [conditional(normal, row)[0] for row in features]
    np.testing.assert_allclose(normal.complete(features, Run()), expected, atol=1e-10)


@pytest.mark.parametrize("width", [4, 30])
def test_weighted_moments(width):
    normal, features = example(width)
    features = features[~np.isnan(features).all(axis=1)]
    weights = np.arange(len(features)) % 3.0
    means, spreads = map(
        np.array, zip(*(conditional(normal, row) for row in features), strict=True)
    )
    centre = weights @ means / weights.sum()
    scatter = (means - centre).T * weights @ (means - centre) + np.tensordot(weights, spreads, 1)
    found = normal.expected_moments(features, weights, Run())
    np.testing.assert_allclose(found[0], centre, atol=1e-10)
    np.testing.assert_allclose(found[1], scatter, atol=1e-9)


def test_draws_have_the_conditional_distribution():
    normal, _ = example(4)
    row = np.array([0.5, np.nan, np.nan, -1])
    draws = normal.draw(np.tile(row, (40_000, 1)), np.random.default_rng(0), Run())
    mean, covariance = conditional(normal, row)
    np.testing.assert_allclose(draws.mean(axis=0), mean, atol=0.02)
    np.testing.assert_allclose(np.cov(draws.T), covariance, atol=0.02)


def test_em_finds_the_closed_form_for_a_monotone_pattern():
    # Anderson (1957): the margin of x from all rows, the regression of y from the complete ones.
    rng = np.random.default_rng(0)
    x = rng.normal(size=200)
    y = np.where(x > 0.5, np.nan, 0.8 * x + rng.normal(size=200))
    slope, intercept = np.polyfit(x[x <= 0.5], y[x <= 0.5], 1)
    normal = fit_normal(np.column_stack([x, y]), Run(), tolerance=1e-12)
    np.testing.assert_allclose(normal.mean, [x.mean(), intercept + slope * x.mean()], atol=1e-8)
    np.testing.assert_allclose(normal.covariance[0], [x.var(), slope * x.var()], atol=1e-8)
    filled = fillin.impute(
        np.column_stack([x, y]),
        "gaussian",
        shrinkage=0,
        tolerance=1e-10,
        iterations=999,
        fill_all=True,
    )
    np.testing.assert_allclose(filled[x > 0.5, 1], intercept + slope * x[x > 0.5], atol=1e-7)
