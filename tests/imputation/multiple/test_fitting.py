"""Each model of `fit`, against what R gave on the same copies."""

import json
import warnings
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import fillin
from fillin import FillinError
from fillin.cli.app import run
from fillin.imputation.multiple.fitting import Analyser
from fillin.imputation.multiple.formula import Formula

RECORDED = Path(__file__).parent / "recorded"
IN_R = json.loads((RECORDED / "models.json").read_text(encoding="utf-8"))
STACKED = pd.read_csv(RECORDED / "study_copies.csv")
ORIGINAL, *COPIES = (table.drop(columns=".imp") for _, table in STACKED.groupby(".imp"))
MODELS = {
    "powers": ("y ~ age + I(age**2) + x + g", {}),
    "natural": ("y ~ sqrt(t) + ns(age, 3) + ns(x, df=2)", {}),
    "ordinal": ("grade ~ x + age + g", {"family": "ordinal"}),
    "clustered_ordinal": ("grade ~ x + arm", {"family": "ordinal", "group": "site"}),
    "multinomial": ("g ~ x + y", {"family": "multinomial"}),
    "weighted_cox": ("Surv(days, died) ~ x + g + strata(arm) + offset(t / 9)", {"weights": "w"}),
    "large": ("y ~ x + gdp + I(gdp**2)", {}),
    "large_logistic": ("ill ~ x + gdp + I(gdp**2)", {}),
    "rates": ("visits ~ x + offset(log(t + 1))", {"family": "poisson"}),
    "spline": ("Surv(days, died) ~ bs(x, df=4)", {}),
    "rare": ("Surv(days, died) ~ rare + x + strata(arm)", {}),
    "weighted": ("y ~ x + g", {"weights": "w"}),
    "weighted_logistic": ("ill ~ x", {"weights": "w"}),
    "clustered": ("y ~ x + arm", {"group": "site"}),
    "clustered_cox": ("Surv(days, died) ~ x + arm", {"group": "site"}),
}


def fits(formula, copies=COPIES, family=None, group=None, weights=None, **more):
    return Analyser(Formula.parse(formula, family, ORIGINAL), group, weights, **more).fits(copies)


def assert_as_in_r(found, name):
    for key, expected in IN_R[name].items():
        np.testing.assert_allclose(found[key], expected, rtol=1e-4, err_msg=key)


@pytest.fixture(scope="module")
def draws():
    with warnings.catch_warnings(action="ignore"):  # Three sweeps need not mix.
        return fillin.impute_many(
            ORIGINAL, 2, group="site", fill_all=True, infer_rules=False, sweeps=3
        )


@pytest.mark.parametrize("name", MODELS)
def test_models_are_as_in_r(name):
    formula, told = MODELS[name]
    assert_as_in_r(fillin.pool(fits(formula, **told)), name)


@pytest.mark.parametrize(
    "retyped",
    [
        lambda copy: copy.astype({"age": "int8"}),
        lambda copy: copy.astype({"age": "UInt8", "g": "string"}),
        lambda copy: copy.convert_dtypes(dtype_backend="pyarrow"),
        lambda copy: copy.assign(age=[Decimal(age) for age in copy["age"].tolist()]),
        lambda copy: copy.assign(g=pd.Categorical(copy["g"], ["none", "a", "b", "c"])),
        lambda copy: pl.from_pandas(copy[::-1]).cast({"g": pl.Categorical, "age": pl.Int8}),
    ],
)
def test_a_columns_type_changes_nothing(retyped):
    assert_as_in_r(fillin.pool(fits(MODELS["powers"][0], map(retyped, COPIES))), "powers")


def test_the_fits_are_statsmodels_results_in_the_users_units():
    for ours, own in (
        (fits("y ~ age + g")[0], smf.ols("y ~ age + g", COPIES[0]).fit()),
        (
            fits("died ~ age")[0],
            smf.glm("died ~ age", COPIES[0], family=sm.families.Binomial()).fit(),
        ),
    ):
        np.testing.assert_allclose(ours.bse[own.bse.index], own.bse, rtol=1e-4)
        np.testing.assert_allclose(ours.fittedvalues, own.fittedvalues)
        assert ours.aic == pytest.approx(own.aic)
        assert "age" in str(ours.summary())


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x + age + I(age - x)", r"cannot estimate I\(age - x\)"),
        ("y ~ C(site) + arm", "cannot estimate arm"),
        ("Surv(days, died) ~ x + arm + strata(site)", "cannot estimate arm"),
        ("died ~ x + rare", "not converge: rare"),
        ("I(age > 50) ~ x + age", "not converge: age"),
        ("Surv(days, died) ~ x + I(1 - died)", r"not converge: I\(1 - died\)"),
        ("y ~ log(t) + x", r"log\(t\), which is constant, infinite"),
        ("log(t) ~ y", r"log\(t\) is not a number"),
        ("y ~ C(site) * C(t)", "150 terms"),
    ],
)
@pytest.mark.filterwarnings("ignore:divide by zero")
def test_a_model_without_an_answer_is_refused(formula, message):
    with pytest.raises(FillinError, match=message):
        fits(formula)


def test_the_result_says_what_it_is(draws):
    about = draws.fit("ill ~ x", weights="w").iloc[0, -4:].tolist()
    assert about == ["weighted logistic", "clustered by site", 149, "ill = yes"]
    assert draws.fit("y ~ x", group=False).iloc[0, -3:].tolist() == ["linear", "model-based", 150]
    assert draws.fit("Surv(days, died) ~ x")["event"][0] == "died = 1"
    assert "C(t)[T.1]" in set(draws.fit("y ~ C(t)")["term"])


def test_a_level_that_one_copy_lacks_is_refused():
    lacking = COPIES[0].replace({"g": {"c": "b"}})
    for copies, message in ([lacking, *COPIES], "'c'"), ([*COPIES, lacking], r"g\[T.c\]"):
        with pytest.raises(FillinError, match=message):
            fits("y ~ g", copies)


def test_a_shift_raises_the_odds_that_a_fit_models():
    frame = ORIGINAL[["x"]].assign(ill=pd.Categorical(ORIGINAL["ill"], ["yes", "no"]))
    draws = fillin.impute_many(frame, 2)
    moved = draws.shift({"ill": 50})
    assert draws.fit("ill ~ x")["estimate"][1] < 0
    assert set(moved[0]["ill"][frame["ill"].isna()]) == {"no"}
    assert "by 50 in the log odds of no" in moved.describe()


def test_d3_of_like_copies_is_the_plain_ratio():
    gaussian = [smf.glm(each, COPIES[0]).fit() for each in ("y ~ x + age", "y ~ x")]
    cox = [fits(f"Surv(days, died) ~ {terms}")[0] for terms in ("x + age", "x")]
    for large, small in gaussian, cox:
        test = fillin.likelihood_ratio_test([large] * 3, [small] * 3)
        assert test.statistic == pytest.approx(2 * (large.llf - small.llf))


@pytest.mark.filterwarnings("ignore:The InversePower")
def test_a_falling_link_keeps_an_interval_in_order():
    fit = smf.glm("days ~ arm", COPIES[0], family=sm.families.Gamma()).fit()
    found = fillin.pool_predictions([fit] * 2, COPIES[0][:1]).iloc[0]
    own = fit.get_prediction(COPIES[0][:1]).conf_int()[0]
    assert [found["low"], found["high"]] == pytest.approx(sorted(own), rel=0.01)


def test_the_paragraph_tells_what_was_imputed_and_what_was_left():
    frame = ORIGINAL[["age", "x", "y"]].assign(x=lambda table: (table["x"] * 5).round() / 5)
    text = fillin.impute_many(frame, 2, columns=["x"]).describe()
    gaps = frame.isna().sum()
    assert f"Missing values in {gaps['x']} of 150 rows" in text
    assert f"left missing in y (n = {gaps['y']})" in text
    assert "Rubin's rules" in text
    assert "==" not in text


def test_each_copy_has_its_own_rows_under_a_condition():
    analyser = Analyser(Formula.parse("y ~ x + g", None, ORIGINAL), None, None)
    assert_as_in_r(fillin.pool(analyser.fits(COPIES, "x > 0")), "some_rows")
    assert analyser.fits([ORIGINAL], ORIGINAL.notna().all(axis=1))[0].nobs == len(ORIGINAL.dropna())
    with pytest.raises(FillinError, match="No row meets"):
        analyser.fits(COPIES, "x > 99")


def test_the_command_line_fits_some_rows(tmp_path, capsys):
    ORIGINAL[["x", "y", "arm"]].to_csv(tmp_path / "study.csv", index=False)
    words = ["impute", str(tmp_path / "study.csv"), "-m", "2", "-o", str(tmp_path / "long.csv")]
    assert run([*words, "--formula", "y ~ x", "--fit", "--fit-where", "arm == 1"]) == 0
    assert "rows: 75" in capsys.readouterr().err


def test_a_natural_spline_guides_the_draws_and_is_straight_beyond_the_data():
    draws = fillin.impute_many(ORIGINAL[["x", "y"]], 2, formula="y ~ ns(x, df=3)")
    far = fillin.pool_predictions(draws.analyse(), pd.DataFrame({"x": [10, 11, 12]}))["estimate"]
    assert far[2] - far[1] == pytest.approx(far[1] - far[0])
    with pytest.raises(FillinError, match="knots of ns"):
        fits("y ~ ns(rare, df=3)")


@pytest.mark.parametrize(
    ("name", "formula", "subject"),
    [
        ("intercepts", "y ~ arm + t + x + (1 | site)", "site"),
        ("slopes", "y ~ arm * t + x + (1 + t | site)", "site"),
        ("no_variance", "age ~ (1 | t) + x", "t"),
    ],
)
def test_mixed_models_are_as_in_lme4(name, formula, subject):
    found, expected = fillin.pool(fits(formula, group=subject)), IN_R[name]
    fixed, variances = np.split(np.arange(len(found)), [-len(expected["variances"])])
    for key, values in expected["fixed"].items():
        np.testing.assert_allclose(found[key][fixed], values, rtol=1e-4)
    np.testing.assert_allclose(found["estimate"][variances], expected["variances"], 1e-3, 1e-6)
    assert (found["low"][found["term"].str.endswith("Var")] >= 0).all()
    assert found.notna().all(axis=None)


def test_a_balanced_mixed_model_has_the_errors_of_the_analysis_of_variance():
    fit = fits("y ~ arm + t + (1 | site)", COPIES[:1], group="site")[0]
    assert fit.df_resid.tolist() == [28, 28, 119, 28, 119]
    between, within = fit.params["site Var"], fit.params["Residual Var"]
    squared = 2 / 25 * ((within + 5 * between) ** 2 / 28 + within**2 / 119), 2 * within**2 / 119
    assert fit.cov_params().diagonal()[-2:] == pytest.approx(squared, rel=0.08)


def test_a_mixed_model_through_the_draws(draws):
    found = draws.fit("y ~ arm * t + (1 + t | site)", exponentiate=True).set_index("term")
    assert list(found.index[4:]) == ["site Var", "site x t Cov", "site: t Var", "Residual Var"]
    assert (found["df"][:4] < 28).all()
    assert found["estimate"]["site: t Var"] < 1 < found["estimate"]["arm"]
    for formula, told, message in (
        ("ill ~ x + (1 | site)", {}, "linear models"),
        ("y ~ x + (1 | site)", {"weights": "w"}, "without weights"),
        ("y ~ x + (1 | site)", {"group": "arm"}, "Leave out group"),
        ("y ~ (1 | site) + (1 | t)", {}, "one term"),
        ("y ~ (1 + t || site)", {}, "one term"),
        ("I(site / 3) ~ x + (1 | site)", {}, "vary within site"),
    ):
        with pytest.raises(FillinError, match=message):
            draws.fit(formula, **told)


def test_outcomes_with_several_levels_through_the_draws(draws):
    planned = fillin.impute_many(ORIGINAL[["grade", "x"]], 2, formula="grade ~ x", family="ordinal")
    assert list(planned.fit()["term"]) == ["x", "1|2", "2|3", "3|4"]
    found = draws.fit("g ~ x", "multinomial")
    assert list(found["term"]) == ["b: Intercept", "b: x", "c: Intercept", "c: x"]
    for call, message in (
        (lambda: draws.fit("g ~ x"), "family='multinomial'"),
        (lambda: draws.fit("g ~ x", "ordinal"), "an order"),
        (lambda: draws.fit("y ~ x", "ordinal"), "2 to 30"),
        (lambda: draws.fit("g ~ x", "multinomial", weights="w"), "neither weights"),
        (lambda: draws.fit("grade ~ x + I(grade > 3)", "ordinal"), "not converge"),
        (lambda: draws.fit("t ~ x + rare", "multinomial"), "not converge.*rare"),
        (lambda: fillin.impute_many(ORIGINAL, formula="grade ~ x * t", family="ordinal"), "plain"),
    ):
        with pytest.raises(FillinError, match=message):
            call()
