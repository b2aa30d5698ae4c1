"""Fitting and pooling, against what mice gave on the same copies."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from scipy.special import logit

import fillin
from fillin import FillinError
from fillin.imputation.multiple.fitting import Analyser
from fillin.imputation.multiple.formula import Formula

RECORDED = Path(__file__).parent / "recorded"
IN_R = json.loads((RECORDED / "inference.json").read_text())
STACKED = pd.read_csv(RECORDED / "pooling_tables.csv").rename(columns={".id": "id"})
TABLES = [table for _, table in STACKED.groupby(".imp")]
NEW_ROW = pd.DataFrame({"group": ["b"], "x": [1.5]})


def fits(formula):
    analyser = Analyser(Formula.parse(formula, None, STACKED), None, None)
    return analyser.fits(TABLES)


def assert_as_in_r(found, name):
    for key, expected in IN_R[name].items():
        np.testing.assert_allclose(found[key], expected, rtol=2e-4, err_msg=key)


def test_odds_and_hazard_ratios():
    assert_as_in_r(fillin.pool(fits("I(y > 0) ~ x"), exponentiate=True), "odds_ratios")
    cox = fits("Surv(np.round(exp(-y / 2), 1), id % 4 > 0) ~ x + group")
    assert_as_in_r(fillin.pool(cox, exponentiate=True), "hazard_ratios")


def test_contrasts():
    contrast = {"c - b": {"group[T.c]": 1, "group[T.b]": -1}}
    found = fillin.pool_contrasts(fits("y ~ group + x"), contrast)
    assert list(found["term"]) == ["c - b"]
    assert_as_in_r(found, "contrast")


def test_r_squared():
    linear = fits("y ~ group + x")
    assert_as_in_r(fillin.pool_r_squared(linear), "r_squared")
    assert_as_in_r(fillin.pool_r_squared(linear, adjusted=True), "adjusted_r_squared")


def test_predictions_of_our_fits_and_of_the_users_own():
    for linear in fits("y ~ group + x"), [smf.ols("y ~ group + x", it).fit() for it in TABLES]:
        assert_as_in_r(fillin.pool_predictions(linear, NEW_ROW), "prediction")
    own = [smf.logit("high ~ x", it.assign(high=1 * (it.y > 0))).fit(disp=0) for it in TABLES]
    for logistic in fits("I(y > 0) ~ x"), own:
        found = fillin.pool_predictions(logistic, NEW_ROW)
        assert 0 < found["low"][0] < found["estimate"][0] < found["high"][0] < 1
        assert_as_in_r(found.assign(estimate=logit(found["estimate"])), "logistic_prediction")


@pytest.mark.parametrize(("outcome", "name"), [("y", "linear"), ("I(y > 0)", "logistic")])
def test_likelihood_ratios(outcome, name):
    test = fillin.likelihood_ratio_test(fits(f"{outcome} ~ x + group"), fits(f"{outcome} ~ x"))
    assert test.terms == ("group[T.b]", "group[T.c]")
    assert_as_in_r(asdict(test), f"ratio_{name}")


@pytest.fixture(scope="module")
def survey():
    rng = np.random.default_rng(0)
    x, town = rng.normal(size=200), np.arange(200) // 5
    y = np.where(rng.random(200) < 0.3, np.nan, x + rng.normal(size=200))
    return pd.DataFrame({"town": town, "w": rng.uniform(1, 3, 200), "the x": x, "y": y})


def test_a_fit_has_the_studys_clusters_and_weights(survey):
    draws = fillin.impute_many(survey, 3, group="town", weights="w", formula="y ~ `the x`")
    robust = {"cov_type": "cluster", "cov_kwds": {"groups": survey["town"]}}
    own = [smf.wls("y ~ Q('the x')", it, weights=it["w"]).fit(**robust) for it in draws]
    plain = [smf.ols("y ~ Q('the x')", it).fit() for it in draws]
    for found, expected in (draws.fit(), own), (draws.fit(group=False, weights=False), plain):
        np.testing.assert_allclose(found.iloc[:, 1:9], fillin.pool(expected).iloc[:, 1:])
    with pytest.raises(FillinError, match="need joint_test"):
        fillin.likelihood_ratio_test(draws.analyse(), draws.analyse("y ~ 1"))


def test_a_fit_of_a_polars_frame_with_a_worded_outcome(survey):
    frame = survey.assign(
        y=(survey["y"] > 0).map({True: "yes", False: "no"}).where(survey["y"].notna())
    )
    found = fillin.impute_many(pl.from_pandas(frame), 3).fit("y ~ `the x`", exponentiate=True)
    assert isinstance(found, pl.DataFrame)
    assert found["low"][1] > 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda draws: draws.fit(), "Name the analysis"),
        (lambda draws: draws.fit("y ~ ww"), "no column 'ww'"),
        (lambda draws: draws.fit("y ~ w", "binomial"), "two values"),
        (lambda draws: draws.fit("y ~ w", "normal"), "no family"),
        (lambda draws: fillin.pool_contrasts(draws.analyse("y ~ w"), {"a": {"v": 1}}), "no term"),
        (lambda draws: fillin.pool_r_squared(draws.analyse("I(y > 0) ~ w")), "linear"),
        (lambda draws: fillin.pool_predictions(draws.analyse("y ~ w"), NEW_ROW), "computed"),
        (
            lambda draws: fillin.likelihood_ratio_test(*map(draws.analyse, ["y ~ 1", "y ~ w"])),
            "larger",
        ),
    ],
)
def test_mistakes_are_named(survey, call, message):
    with pytest.raises(FillinError, match=message):
        call(fillin.impute_many(survey, 2))
