from dataclasses import replace

import numpy as np
import pytest

from fillin.data.ratings.matrix import Ratings
from fillin.methods.bayes_mf.blend import fit_auto
from fillin.methods.bayes_mf.calibration import shrunken_fit
from fillin.methods.bayes_mf.method import BayesMF
from fillin.methods.bayes_mf.temporal import ErrorHistory

DAY = 86_400


@pytest.fixture
def sittings(tastes, split):
    """Each user rates on four days, in a different mood each day."""
    rng = np.random.default_rng(2)
    days = rng.integers(4, size=(300, 200))
    moods = np.take_along_axis(0.5 * rng.normal(size=(300, 4)), days, axis=1)
    times = 1e9 + 50 * DAY * days + rng.uniform(0, 3600, days.shape)
    return split(tastes(300, 200, noise=0.3) + moods, 0.4, times)


@pytest.fixture
def few_items(split):
    """Each item resembles its neighbours, which no small number of factors can express."""
    steps = np.random.default_rng(3).normal(size=(1500, 41))
    return split((steps[:, 1:] + steps[:, :-1]) / np.sqrt(2), 0.7)


def test_timestamps_recover_the_mood(sittings, run):
    model = fit_auto(sittings.ratings, run)
    assert sittings.error(model, run) > 0.5
    assert sittings.error(model, run, sittings.times[sittings.pairs]) < 0.4


def test_a_page_of_equal_marks_is_expected_to_go_on(split, run):
    """On half of the pages of ten, every item gets one mark. On the others, marks are noise."""
    rng = np.random.default_rng(0)
    pages = rng.permuted(np.tile(np.arange(100) // 10, (300, 1)), axis=1)
    marks, is_even = (np.take_along_axis(rng.normal(size=(300, 10)), pages, 1) for _ in range(2))
    matrix = np.where(is_even > 0, marks, rng.normal(size=pages.shape))
    task = split(matrix, 0.8, 1e9 + DAY * pages)
    # The best error is 0.71. A page's mean, trusted alike on all pages, gives 0.89.
    assert task.error(fit_auto(task.ratings, run), run, task.times[task.pairs]) < 0.82


def test_timestamps_change_nothing_unless_asked_for(sittings, run):
    users, ratings = np.arange(300), sittings.ratings
    timed, timeless = fit_auto(ratings, run), fit_auto(replace(ratings, times=None), run)
    np.testing.assert_array_equal(timed.rows(users, run), timeless.rows(users, run))
    later = np.full(300, 2e9)
    np.testing.assert_array_equal(
        timed.predict(users, users % 200, run, later), timed.predict(users, users % 200, run)
    )


def test_timeline_matches_a_plain_search():
    rng = np.random.default_rng(0)
    owners, times, errors = rng.integers(5, size=300), rng.random(300) * 1000, rng.normal(size=300)
    asked, moments = rng.integers(6, size=50), rng.uniform(-3000, 4000, 50)
    reaches = (30, 500, 10_000)
    history = ErrorHistory.of(owners, times, errors)
    found = history.means(history.spans(asked, moments, reaches), prior=2).T
    for column, reach in enumerate(reaches):
        near = (asked[:, None] == owners) & (abs(moments[:, None] - times) < reach)
        expected = near @ errors / (near.sum(axis=1) + 2)
        np.testing.assert_allclose(found[:, column], expected, atol=1e-5)


def test_few_items_near_the_best_possible_error(few_items, run):
    covariance = np.eye(40) + (np.eye(40, k=1) + np.eye(40, k=-1)) / 2
    variances = [
        np.linalg.inv(np.linalg.inv(covariance)[np.ix_(gaps, gaps)]).diagonal()
        for gaps in ~few_items.seen
    ]
    best = np.sqrt(np.concatenate(variances).mean())
    assert few_items.error(fit_auto(few_items.ratings, run), run) < 1.04 * best


def test_a_ceiling_on_the_scale_is_learnt(tastes, split, run):
    task = split(tastes(600, 200, noise=0.2).clip(max=3.3), 0.15)
    plain = task.error(BayesMF().fit_ratings(task.ratings, run), run)
    assert task.error(fit_auto(task.ratings, run), run) < 0.98 * plain


@pytest.mark.parametrize(("rank", "noise", "effort"), [(20, 0.5, "normal"), (10, 0.3, "fast")])
def test_many_clear_factors_are_found_whatever_a_young_chain_suggests(
    rank, noise, effort, split, run
):
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(500, rank)) @ rng.normal(size=(rank, 400)) / np.sqrt(rank)
    task = split(truth + noise * rng.normal(size=truth.shape), 0.22)
    # Least squares adds about the share of ratings that its parameters use up.
    used = 900 * rank / task.seen.sum()
    assert task.error(fit_auto(task.ratings, run, effort), run) < 1.05 * noise / np.sqrt(1 - used)


@pytest.mark.parametrize("effort", ["fast", "normal", "best"])
def test_rows_agree_with_pairs(few_items, effort, run):
    model = fit_auto(few_items.ratings.of_users(np.arange(500)), run, effort)
    newcomers = few_items.ratings.of_users(np.array([600, -1, 601]))
    users, items = np.indices((3, 40)).reshape(2, -1)
    for fitted in (model, model.fold_in(newcomers, run)):
        rows = fitted.rows(np.arange(3), run)
        assert np.isfinite(rows).all()
        np.testing.assert_allclose(rows.ravel(), fitted.predict(users, items, run), atol=1e-5)


def test_the_scale_changes_only_the_scale(few_items, run):
    ratings, users = few_items.ratings, np.arange(50)
    moved = fit_auto(replace(ratings, values=1e9 + 1e4 * ratings.values), run).rows(users, run)
    expected = fit_auto(ratings, run).rows(users, run)
    np.testing.assert_allclose((moved - 1e9) / 1e4, expected, atol=1e-3)


@pytest.mark.parametrize("shape", [(6000, 1), (1, 6000), (3000, 2), (100, 80)])
@pytest.mark.parametrize("exceptions", [0, 1])
def test_equal_ratings_are_predicted(shape, exceptions, run):
    matrix = np.full(shape, 3.7)
    matrix[0, :exceptions] = 5
    ratings = Ratings.from_dense(matrix)
    model = fit_auto(replace(ratings, times=np.zeros(matrix.size)), run)
    predicted = model.predict(ratings.users, ratings.items, run, np.zeros(matrix.size))
    assert np.isfinite(predicted).all()
    assert np.median(abs(predicted - 3.7)) <= 0.01 * exceptions


def test_shrinkage_keeps_signal_and_drops_noise():
    rng = np.random.default_rng(0)
    features, noise = rng.normal(size=(2000, 20)), rng.normal(size=2000)
    slopes = rng.normal(size=20)
    np.testing.assert_allclose(shrunken_fit(features, features @ slopes + noise), slopes, atol=0.1)
    unshrunk = np.linalg.lstsq(features, noise)[0]
    assert np.linalg.norm(shrunken_fit(features, noise)) < np.linalg.norm(unshrunk) / 2
