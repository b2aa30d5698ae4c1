"""Pooling beside mice, as recorded by recorded/record_pooling.R."""

import json
import warnings
from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

from fillin import FillinError, FillinWarning, pool
from fillin.imputation.multiple.pooling import joint_test

RECORDED = Path(__file__).parent / "recorded"
MICE = json.loads((RECORDED / "pooling.json").read_text())
TABLES = [table for _, table in pd.read_csv(RECORDED / "pooling_tables.csv").groupby(".imp")]
VARIANCES = [0.3, 0.25, 0.4, 0.33]


@pytest.fixture(scope="module")
def fits():
    return [smf.ols("y ~ group + x", table).fit() for table in TABLES]


def assert_as_in_mice(found, name, tolerance=1e-10):
    for key, expected in MICE[name].items():
        np.testing.assert_allclose(found[key], expected, rtol=tolerance, atol=1e-14, err_msg=key)


def test_linear_regressions(fits):
    assert list(pool(fits)["term"]) == ["Intercept", "group[T.b]", "group[T.c]", "x"]
    assert_as_in_mice(pool(fits), "linear")
    assert_as_in_mice(pool(fits, df=np.inf), "infinite")


def test_logistic_regressions():
    fits = [smf.logit("I(1 * (y > 0)) ~ x", table).fit(disp=False) for table in TABLES]
    assert_as_in_mice(pool(fits), "logistic", tolerance=1e-6)  # The two optimisers stop apart.


@pytest.mark.parametrize(
    ("name", "estimates", "df"),
    [
        ("scalar", [1.2, 0.7, 1.9, 1.1], 17),
        ("scalar_unknown", [1.2, 0.7, 1.9, 1.1], None),
        ("scalar_equal", [1.5] * 4, 17),
    ],
)
def test_plain_numbers(name, estimates, df):
    pooled = pool(estimates, VARIANCES, df=df)
    assert_as_in_mice(pooled.assign(variance=pooled["std_error"] ** 2), name)


def test_equal_estimates_with_infinite_freedom_give_a_normal_interval():
    pooled = pool([2.0, 2.0], [1.0, 1.0]).iloc[0]
    assert (pooled["df"], pooled["fmi"]) == (np.inf, 0)
    assert pooled["high"] == pytest.approx(2 + 1.959964)


def test_every_plain_form_is_read_by_its_terms(fits):
    estimates, variances = [fit.params for fit in fits], [fit.bse**2 for fit in fits]
    forms = [
        (np.array(estimates), np.array(variances)),
        (estimates, [fit.cov_params().iloc[::-1, ::-1] for fit in fits]),
        ([dict(estimates[0]), *(each[::-1] for each in estimates[1:])], variances),
        (pl.from_pandas(pd.DataFrame(estimates)), pd.DataFrame(variances).iloc[:, ::-1]),
    ]
    for form in forms:
        assert_as_in_mice(pool(*form, df=36), "linear")
    assert isinstance(pool(*forms[-1]), pl.DataFrame)


def test_models_on_arrays_and_with_several_outcomes():
    arrays = [
        sm.OLS(table["y"].to_numpy(), sm.add_constant(table["x"].to_numpy())).fit()
        for table in TABLES
    ]
    assert list(pool(arrays)["term"]) == ["const", "x1"]

    fit = sm.MNLogit(TABLES[0]["group"], sm.add_constant(TABLES[0]["x"])).fit(disp=False)
    row = pool([fit, fit]).set_index("term").loc["c: const"]
    assert row["estimate"] == fit.params.loc["const", 1]
    assert row["std_error"] == pytest.approx(fit.bse.loc["const", 1])


def test_joint_test(fits):
    assert_as_in_mice(asdict(joint_test(fits, "group")), "joint")
    both = ["group[T.b]", "group[T.c]"]
    assert_as_in_mice(asdict(joint_test(fits, both, df=np.inf)), "joint_infinite")
    plain = [fit.params for fit in fits[:3]], "group", [fit.cov_params() for fit in fits[:3]]
    assert_as_in_mice(asdict(joint_test(*plain)), "joint_of_three")


def test_joint_test_without_gaps_is_the_usual_one(fits):
    found = joint_test([fits[0]] * 5, "group", df=np.inf)
    usual = fits[0].wald_test("group[T.b] = 0, group[T.c] = 0", use_f=False, scalar=True)
    assert found.p_value == pytest.approx(usual.pvalue)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fits: pool(fits[0]), "two imputations or more"),
        (lambda fits: pool(TABLES), "Expected fitted statsmodels results"),
        (lambda fits: pool([1, 2, 3], [1, 1]), "one variance for each term"),
        (lambda fits: pool([[1, 2], [2, 3]], [1, 1]), "one variance for each term"),
        (lambda fits: pool([1, 2], [1, -1]), "negative"),
        (lambda fits: pool(fits, level=95), "between 0 and 1"),
        (lambda fits: pool(fits, df=0), "above 0"),
        (lambda fits: pool([fits[0], smf.ols("y ~ group", TABLES[1]).fit()]), "their terms: x"),
        (lambda fits: joint_test(fits, "gruop"), "no term 'gruop'"),
        (lambda fits: joint_test([1, 2], "0", [1, 1]), "covariance matrix"),
    ],
)
def test_mistakes_are_named(fits, call, message):
    with pytest.raises(FillinError, match=message):
        call(fits)


def clustered():
    rng = np.random.default_rng(0)
    group, x = np.arange(20).repeat(10), rng.normal(size=200)
    y = x + rng.normal(size=20)[group] + 2 * rng.normal(size=200)
    return pd.DataFrame({"group": group, "x": x, "y": y})


def test_a_mixed_models_variance_is_in_the_outcomes_units():
    formulas = "y ~ x", "I(10 * y) ~ x"
    fit, larger = (smf.mixedlm(each, clustered(), groups="group").fit() for each in formulas)
    found, scaled = pool([fit, fit]).iloc[-1], pool([larger, larger]).iloc[-1]
    assert found["estimate"] == pytest.approx(fit.cov_re.iloc[0, 0])
    assert scaled["std_error"] == pytest.approx(100 * found["std_error"], rel=1e-3)


def test_a_term_without_a_standard_error_is_named():
    fit = SimpleNamespace(params=pd.Series({"a": 1, "b": 2}), cov_params=lambda: np.diag([4, -1]))
    with pytest.raises(FillinError, match="negative variance, for b"):
        pool([fit, fit])


def test_a_fit_that_did_not_converge_is_not_pooled():
    with warnings.catch_warnings(action="ignore"):
        fit = smf.logit("I(1 * (y > 0)) ~ x", clustered()).fit(maxiter=1, disp=False)
    with pytest.raises(FillinError, match="did not converge"):
        pool([fit, fit])


def test_rows_that_the_fits_dropped_are_counted():
    fit = smf.ols("y ~ x", clustered().assign(y=lambda table: table["y"][7:])).fit()
    with pytest.warns(FillinWarning, match="left out 7 rows.*fill_all"):
        pool([fit, fit])


def test_a_cox_models_degrees_of_freedom_come_from_its_events():
    table = clustered().assign(time=np.arange(200) + 1, event=1 * (np.arange(200) % 10 == 0))
    fit = smf.phreg("time ~ x", table, status="event").fit()
    assert pool([fit, fit])["df"][0] == pytest.approx(19 * 20 / 22)
