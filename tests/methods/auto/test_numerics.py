"""The numerical parts of `auto`, against SciPy."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from fillin.core.runtime import Run
from fillin.data.tables.indicators import Indicators
from fillin.data.tables.table import Table
from fillin.methods.auto.effort import budget_for
from fillin.methods.auto.joint_models import Ensemble, OutOfFold, fit_joint_models
from fillin.methods.auto.mixtures.fitter import MixtureFitter
from fillin.methods.auto.mixtures.model import Mixture, complete


def test_a_mixtures_conditional_means():
    rng = np.random.default_rng(0)
    size, width = 32, 5
    weights, means = rng.dirichlet(np.ones(size)), rng.normal(size=(size, width))
    roots = rng.normal(size=(size, width, width)) / 2
    covariances = roots @ roots.transpose(0, 2, 1) + 0.2 * np.eye(width)
    shares = rng.dirichlet(np.ones(3), size)
    rows = np.hstack([rng.normal(size=(30, width)), np.eye(3)[rng.integers(3, size=30)]])
    rows[:, 1:width][rng.random((30, width - 1)) < 0.4] = np.nan
    rows[::2, width:] = np.nan

    expected = rows.copy()
    for row in expected:
        numbers, label = row[:width], row[width:]
        seen = ~np.isnan(numbers)
        odds = weights * (1 if np.isnan(label[0]) else shares @ label)
        guesses = np.empty((size, width))
        for part, (mean, covariance) in enumerate(zip(means, covariances, strict=True)):
            block = covariance[np.ix_(seen, seen)]
            odds[part] *= multivariate_normal(mean[seen], block).pdf(numbers[seen])
            guesses[part] = mean + covariance[:, seen] @ np.linalg.solve(
                block, (numbers - mean)[seen]
            )
        row[:] = np.where(np.isnan(row), odds @ np.hstack([guesses, shares]) / odds.sum(), row)

    offsets = np.log(weights) - np.linalg.slogdet(covariances)[1] / 2
    parts = offsets, means.T, np.linalg.inv(covariances).transpose(1, 2, 0), shares.T
    mixture = Mixture(
        np.arange(width),
        width + np.arange(3),
        *(np.ascontiguousarray(part, np.float32) for part in parts),
    )
    np.testing.assert_allclose(complete([mixture], rows), expected, atol=0.02)


def test_a_mixture_learns_opposite_slopes_in_two_clusters():
    rng = np.random.default_rng(0)
    side, x = rng.choice([-1.0, 1.0], 2000), rng.normal(size=2000)
    truth = np.column_stack(
        [side + 0.1 * rng.normal(size=2000), x, side * x + 0.1 * rng.normal(size=2000)]
    )
    holed = truth.copy()
    holed[:400, 2] = np.nan
    fitter = MixtureFitter(holed, np.nan_to_num(holed), Indicators.fit(Table.of(holed)))
    mixture = fitter.fit(np.arange(2000), 16, 13, rng)
    assert np.std(complete([mixture], holed)[:400, 2] - truth[:400, 2]) < 0.13


@pytest.mark.parametrize(("width", "share"), [(5, 0.3), (60, 0.8)])
def test_holding_out_all_columns_at_once_is_as_hiding_each(width, share):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(400, 2)) @ rng.normal(size=(2, width)) + rng.normal(size=(400, width))
    levels = np.where(np.arange(width) % 2, 0, 3) * (np.arange(width) < 4)
    values = np.where(levels, np.digitize(values, [-1, 1]), values)
    values[200:][rng.random((200, width)) < share] = np.nan
    table = replace(Table.of(values), levels=levels)
    indicators = Indicators.fit(table)
    features = indicators.expand(values)
    budget = replace(budget_for(table, "fast", width), mixtures=(("plain", 32),) * (width < 10))
    rows, gaps = np.arange(170, 400), np.isnan(features[170:])
    for member in fit_joint_models(features, indicators, np.arange(400), budget, Run()):
        ensemble = Ensemble(member.ensemble.scale, member.ensemble.models[:1])
        alone = OutOfFold(ensemble, features, [(ensemble.models[0], np.ones(400, bool))])
        found = alone.hold_out(rows, gaps, indicators.starts, with_others=True)
        for column in range(5):
            own, holed = indicators.of(column), features[rows]
            having = ~gaps[:, own.start]
            holed[:, own] = np.nan
            expected, others = ensemble.complete(holed), np.zeros(gaps.shape)
            others[gaps], changed = found.others[column], gaps & having[:, None]
            np.testing.assert_allclose(found.own[having, own], expected[having, own], atol=0.01)
            np.testing.assert_allclose(others[changed], expected[changed], atol=0.01)
