"""What `auto` learns from the order of rows, and how it grades gaps that come in runs."""

import numpy as np
import pandas as pd
import pytest

import fillin


def rmse(filled, truth, gaps):
    return np.sqrt(np.mean((filled - truth)[gaps] ** 2))


@pytest.fixture
def visits():
    """150 patients with four visits each, in turn. Only `visit` shows where a patient ends."""
    rng = np.random.default_rng(0)
    level, arm = rng.normal(size=150).repeat(4), rng.choice(list("abc"), 150).repeat(4)
    score = level + 0.1 * rng.normal(size=600)
    return pd.DataFrame({"visit": np.tile([1, 2, 3, 4], 150), "score": score, "arm": arm})


def holed(visits):
    gaps = np.random.default_rng(1).random((600, 2)) < 0.1
    return visits.assign(score=visits.score.mask(gaps[:, 0]), arm=visits.arm.mask(gaps[:, 1]))


def test_a_row_borrows_from_the_rows_of_its_own_group(visits):
    table = holed(visits)
    filled, gaps = fillin.impute(table, infer_rules=False), table.isna()
    # A line between the neighbours would cross to a stranger in half of the gaps, and err by 0.5.
    assert rmse(filled.score, visits.score, gaps.score) < 0.33
    assert (filled.arm == visits.arm)[gaps.arm].mean() > 0.9


def test_the_order_is_not_used_if_refused_or_by_an_imputer(visits):
    table = holed(visits)
    filled = fillin.impute(table, time=False)
    assert rmse(filled.score, visits.score, table.score.isna()) > 0.8
    pd.testing.assert_frame_equal(fillin.Imputer().fit_transform(table), filled)


def test_shuffled_rows_are_filled_as_without_an_order(visits):
    table = holed(visits).sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(fillin.impute(table), fillin.impute(table, time=False))


def test_intervals_are_those_of_the_fills(visits):
    table = holed(visits)
    cells = fillin.intervals(table).query("column == 'score'")
    np.testing.assert_allclose(cells.value, fillin.impute(table).score[cells.row], atol=1e-4)
    assert visits.score[cells.row].between(cells.low.values, cells.high.values).mean() > 0.8


@pytest.mark.parametrize("in_runs", [False, True])
def test_what_is_known_by_heart_earns_no_grade_where_whole_groups_are_missing(in_runs):
    rng = np.random.default_rng(0)
    size, level = rng.normal(size=(2, 60)).repeat(10, axis=1)
    gaps = rng.random(60).repeat(10) < 0.2 if in_runs else rng.random(600) < 0.2
    level = np.where(gaps, np.nan, level + 0.05 * rng.normal(size=600))
    error = fillin.Imputer().fit(pd.DataFrame({"size": size, "level": level})).errors_["level"]
    assert error > 0.7 if in_runs else error < 0.4
