"""A column's name stays text, and the copies owe nothing to what is edited later."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fillin
from fillin import FillinError, impute_many

CODE = "open('ran', 'w').write('')"
NAMES = ["a b", "a^b", "a|b", "it's", 'q"q', "a`b", "a\\b", "a\nb", "a~b", "x)", "{z}", "%", "."]
NAMES += ["1", "0", "Intercept", "lambda", "np", "C", "log", "_column2_", "factor(z)", "offset(z)"]
NAMES += [CODE, f"offset(z + {CODE})", f"strata({CODE})", f"z` + {CODE} + `z", f"z')+{CODE}+Q('z"]


def values():
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, 60))
    return np.array([x, z, np.where(rng.random(60) < 0.2, np.nan, x - z + rng.normal(size=60))])


def study(name="x"):
    return pd.DataFrame(dict(zip([name, "z", "y"], values(), strict=True)))


@pytest.mark.parametrize("name", NAMES)
def test_any_name_is_an_ordinary_term(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    draws = impute_many(study(name), 2, formula="y ~ .", sweeps=1)
    expected = np.mean(
        [np.linalg.lstsq(np.c_[np.ones(60), copy.iloc[:, :2]], copy["y"])[0] for copy in draws], 0
    )
    quoted = f"Q({name!r})" if "`" in name else f"`{name}`"
    for formula in (f"y ~ I(np.sin(0) + {quoted}) + z", f"y ~ {quoted} + z", None):
        pooled = draws.fit(formula)
        np.testing.assert_allclose(pooled["estimate"], expected)
    assert list(pooled["term"]) == ["Intercept", quoted if name == "Intercept" else name, "z"]
    assert not list(tmp_path.iterdir())


def test_terms_and_messages_show_the_users_names():
    frame = study("the x").assign(**{"arm.2": ["a", "b"] * 30, "df": np.arange(60.0)})
    draws = impute_many(frame, 2, sweeps=1)
    formula = "y ~ `the x` : arm.2 + I(`the x`^2) + z.clip(0, 1) + bs(df, df=3)"
    terms = set(draws.fit(formula)["term"])
    assert {"the x:arm.2[a]", "I(`the x` ** 2)", "z.clip(0, 1)", "bs(df, df=3)[1]"} <= terms
    with pytest.raises(FillinError, match=r"nothing\(`the x`\)"):
        draws.fit("y ~ nothing(`the x`)")


def test_a_level_with_no_rows_is_not_the_reference():
    frame = study().assign(arm=pd.Categorical(["b", "c"] * 30, list("abc")))
    assert list(impute_many(frame, 2).fit("y ~ arm")["term"]) == ["Intercept", "arm[T.c]"]


def test_durations_are_survival_times():
    frame = study().assign(days=np.random.default_rng(1).permutation(60), died=True)
    draws = impute_many(frame.assign(stay=pd.to_timedelta(frame["days"], "D")), 2)
    pd.testing.assert_frame_equal(*(draws.fit(f"Surv({t}, died) ~ y") for t in ("days", "stay")))


@pytest.mark.parametrize(
    ("told", "message"),
    [
        ({"weights": "none"}, "0 in every row"),
        ({"formula": "none ~ y", "family": "poisson"}, "only zeros"),
        ({"formula": "Surv(x, z > 0) ~ y"}, "numbers of 0 or more"),
        ({"formula": "Surv(arm, z > 0) ~ y"}, "numbers of 0 or more"),
    ],
)
def test_an_analysis_without_meaning_is_refused(told, message):
    with pytest.raises(FillinError, match=message):
        impute_many(study().assign(none=0, arm=["a", "b"] * 30), 2, **told)


@pytest.mark.parametrize(
    "borrow",
    [
        np.transpose,
        lambda columns: pd.DataFrame(columns.T, copy=False),
        lambda columns: pl.DataFrame(dict(zip("xzy", columns, strict=True))),
        lambda columns: pa.table(dict(zip("xzy", columns, strict=True))),
    ],
)
def test_later_edits_of_a_buffer_change_no_copy(borrow):
    expected, columns = np.array(impute_many(borrow(values()), 2)[1]), values()
    draws = impute_many(borrow(columns), 2)
    columns[:] = 0
    np.testing.assert_array_equal(draws[1], expected)


def test_later_edits_of_the_arguments_or_of_a_copy_change_nothing():
    def arguments():
        frame = study().assign(arm=["a", "b"] * 30)
        return frame, {"y": [-1, 1]}, {"y": ["x"]}, ["y <= 9"], np.arange(60) < 30

    def drawn(frame, bounds, predictors, rules, where):
        draws = impute_many(frame, 2, bounds=bounds, predictors=predictors, rules=rules)
        return draws.shift({"y": -0.2}, where)

    frame, bounds, predictors, rules, where = given = arguments()
    draws, expected = drawn(*given), drawn(*arguments())
    bounds["y"][0], where[:] = 0.5, False
    predictors["y"].clear()
    rules.clear()
    for table in (frame, draws[0]):
        table.iloc[0] = 9.0, 9.0, 9.0, "c"
        table.index.name = table.columns.name = "edited"
        table.iloc[:] = table.iloc[::-1].to_numpy()
        table["y"] = 0
    pd.testing.assert_frame_equal(draws[0], expected[0])
    pd.testing.assert_frame_equal(draws.summary(), expected.summary())
    assert draws.describe() == expected.describe()
    assert draws.overimpute(0.5, 3).coverage == expected.overimpute(0.5, 3).coverage


def test_a_pooled_table_keeps_no_part_of_its_input():
    estimates, variances = np.array([[1.0], [3.0]]), np.ones((2, 1))
    pooled = fillin.pool(estimates, variances)
    estimates[:] = variances[:] = 0
    assert pooled.loc[0, ["estimate", "std_error"]].tolist() == [2, 2]
