import numpy as np
import pandas as pd
import pytest

from fillin.core.runtime import Run
from fillin.data.tables.schema import TableOptions
from fillin.imputation.pipeline import fill_frame
from fillin.imputation.trust import held_out_errors, on_ends
from fillin.methods import KNN, Auto, Gaussian


@pytest.fixture
def frame():
    """Given x, y keeps 0.6 of its deviation; nothing tells of z."""
    x, noise, z = np.random.default_rng(0).normal(size=(3, 3000))
    return pd.DataFrame({"x": x, "y": 0.8 * x + 0.6 * noise, "z": z})


def errors_of(frame):
    return held_out_errors(fill_frame(frame, Gaussian(), TableOptions(), Run()), Run())


def test_errors_match_the_theory(frame):
    frame.loc[:5, "y"] = frame.loc[100:900, "z"] = np.nan
    np.testing.assert_allclose(errors_of(frame), [np.nan, 0.6, 1], atol=0.05)


def test_a_column_gets_no_credit_for_a_predictor_that_is_missing_with_it(frame):
    frame.loc[:300, ["x", "y"]] = np.nan
    np.testing.assert_allclose(errors_of(frame)[:2], 1, atol=0.05)


def test_a_few_empty_rows_do_not_speak_for_all_of_a_columns_gaps(frame):
    frame.loc[:600, "y"] = frame.loc[:2] = np.nan
    np.testing.assert_allclose(errors_of(frame), [1, 0.6, 1], atol=0.06)


def test_a_fitted_model_is_judged_as_it_is(frame):
    filler = fill_frame(frame, Gaussian(), TableOptions(), Run(), keep_model=True).filler
    mirrored = frame.assign(y=-frame["y"])
    mirrored.loc[:50, "y"] = np.nan
    errors = held_out_errors(filler.fill(mirrored, Run()), Run())
    assert errors[1] == pytest.approx(np.hypot(1.6, 0.6), abs=0.1)


def test_auto_has_one_grade_which_knows_what_goes_missing_together(frame):
    frame.loc[:900, ["x", "y"]] = np.nan
    outcome = fill_frame(frame, Auto(effort="fast"), TableOptions(), Run())
    errors = held_out_errors(outcome, Run())
    np.testing.assert_allclose(errors[:2], 1, atol=0.05)
    assert outcome.filler.errors_by_name == {"x": errors[0], "y": errors[1]}


@pytest.mark.parametrize("time", [None, "step"])
def test_a_run_past_the_last_value_is_named_and_graded_apart(time):
    walk = pd.Series(np.random.default_rng(0).normal(size=3000).cumsum())
    frame = pd.DataFrame({"step": walk.index, "walk": walk.mask(walk.index % 300 // 20 == 7)})
    assert not on_ends(fill_frame(frame, Auto(), TableOptions(time=time), Run()))
    frame.loc[2960:, "walk"] = np.nan
    outcome = fill_frame(frame, Auto(), TableOptions(time=time), Run())
    # By the variance of a random walk and of its bridge, it is about twice as large.
    assert outcome.fill.end_errors[1] > 1.3 * outcome.fill.errors[1]
    assert f"{outcome.fill.end_errors[1]:.2f} in walk" in on_ends(outcome)[0]


def test_a_cell_that_a_rule_fixes_has_no_error(frame):
    frame["z"] = frame["x"] * frame["y"]
    frame.loc[:300, "z"] = np.nan
    outcome = fill_frame(frame, Gaussian(), TableOptions(rules="z = x * y"), Run())
    assert held_out_errors(outcome, Run())[2] == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("run_length", [1, 12])
def test_the_error_is_that_in_the_real_gaps_also_where_they_come_in_runs(run_length):
    rng = np.random.default_rng(0)
    level = np.convolve(rng.normal(size=3600), np.ones(30), "same")
    missing = rng.random(3600 // run_length).repeat(run_length) < 0.15
    frame = pd.DataFrame({"place": np.arange(3600.0), "level": np.where(missing, np.nan, level)})
    outcome = fill_frame(frame, KNN(k=2), TableOptions(), Run())
    misses = (outcome.data["level"] - level)[missing]
    real = np.sqrt(np.mean(misses**2)) / level[missing].std()
    assert held_out_errors(outcome, Run())[1] == pytest.approx(real, rel=0.3)
    assert (real > 0.35) == (run_length > 1)


def test_too_few_values_give_no_figure(frame):
    frame.loc[8:, "y"] = np.nan
    assert np.isnan(errors_of(frame)).all()
