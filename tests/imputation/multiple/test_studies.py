"""Studies whose truth is known. Samples are large, so that a bias stands out from chance."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import fillin
from fillin import FillinError, FillinWarning, impute_many

pytestmark = pytest.mark.filterwarnings("error::fillin.FillinWarning", "ignore:Mostly gaps")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def hide(frame, names, logit, rng):
    frame.loc[rng.random(len(frame)) < expit(np.asarray(logit)), names] = np.nan
    return frame


def slopes(draws, outcome, *terms, weights=None):
    """Return the mean least-squares slopes over the copies."""
    found = []
    for copy in draws:
        root = np.ones(len(copy)) if weights is None else copy[weights].to_numpy() ** 0.5
        design = np.array([root, *(root * copy.eval(term) for term in terms)], float).T
        found.append(np.linalg.lstsq(design, root * copy[outcome])[0][1:])
    return np.mean(found, axis=0)


def tied(rng, n=1500):
    x, shared = rng.normal(size=(2, n))
    frame = pd.DataFrame((x + shared)[:, None] + 0.2 * rng.normal(size=(n, 4))).add_prefix("y")
    return hide(frame.assign(x=x), list(frame), x - 0.5, rng)


def schools(rng, count=150, size=12, slope=0.0):
    school = rng.permutation(np.arange(count).repeat(size))
    x, (z, level, own) = rng.normal(size=len(school)), rng.normal(size=(3, count))[:, school]
    y = (0.5 + slope * own) * x + z + level + rng.normal(size=len(school))
    return pd.DataFrame({"school": school, "x": x, "z": z, "y": y})


def trial(rng, n=1200, jitter=0.0):
    """Patients leave after a high score. The arms' slopes are 0 and -0.25."""
    arm, time = np.arange(n) % 2, np.arange(5) + rng.uniform(-jitter, jitter, (n, 5))
    slope = 0.25 * (rng.normal(size=n) - arm)
    y = rng.normal(size=(n, 1)) + slope[:, None] * time + 0.5 * rng.normal(size=(n, 5))
    for k in range(1, 5):
        y[np.isnan(y[:, k - 1]) | (rng.random(n) < expit(1.2 * y[:, k - 1] - 2)), k] = np.nan
    id_ = np.arange(n).repeat(5)
    frame = pd.DataFrame({"id": id_, "arm": arm[id_], "t": time.ravel(), "y": y.ravel()})
    return frame.sample(frac=1, random_state=0)


def test_tied_columns_mix_by_default_and_are_warned_of_otherwise(rng):
    frame = tied(rng)
    assert slopes(impute_many(frame, 5), "y0", "x") == pytest.approx([1], abs=0.08)
    with pytest.warns(FillinWarning, match="not mixed in 'y0'.*method='auto', or sweeps=50"):
        stuck = impute_many(frame, 5, "pmm")
    assert "had not mixed" in stuck.describe()
    assert "have not mixed" in repr(stuck)


def test_healthy_chains_raise_no_alarm(rng):
    for seed in range(20):
        values = rng.normal(size=(80, 5)) + rng.normal(size=(80, 1))
        values[rng.random(values.shape) < 0.2] = np.nan
        assert not impute_many(values, 5, "pmm", random_state=seed).unmixed


@pytest.mark.filterwarnings("ignore:The chains have not mixed")
def test_slow_chains_get_more_sweeps(rng):
    x, y = rng.normal(size=(2, 1000))
    frame = pd.DataFrame({"x": x, "y": 3 * x + y})
    frame.loc[:479, "x"] = frame.loc[520:, "y"] = np.nan
    slow, quick = (
        np.mean([impute_many(table, 5, random_state=seed).sweeps for seed in range(6)])
        for table in (frame, tied(rng))
    )
    assert slow > quick
    assert impute_many(tied(rng), 2, sweeps=3).sweeps == 3


def test_each_column_gets_a_model_that_suits_it(rng):
    x = rng.normal(size=500)
    columns = {
        "normal": x + rng.normal(size=500),
        "skewed": np.exp(x + rng.normal(size=500)),
        "zeros": np.maximum(x + rng.normal(size=500), 0),
        "stars": (x + rng.normal(size=500)).round().clip(-2, 2) + 3,
    }
    expected = ["Bayesian linear", "local residual", "mean matching", "adjacent-categories"]
    for (name, values), words in zip(columns.items(), expected, strict=True):
        draws = impute_many(hide(pd.DataFrame({"x": x, name: values}), name, 0 * x - 1, rng), 2)
        assert words in draws.models[name]
        assert words in draws.describe()
        assert draws[0][name].min() >= 0 or name == "normal"
    assert set(draws[0]["stars"]) == {1, 2, 3, 4, 5}


def test_a_relation_that_bends_back_needs_no_formula(rng):
    x = rng.gamma(8, size=3000) / 8**0.5 - 8**0.5
    full = pd.DataFrame({"x": x, "y": x**2 + rng.normal(size=3000)})
    draws = impute_many(hide(full.copy(), "x", np.zeros(3000), rng), 3)
    assert slopes(draws, "y", "x", "x * x") == pytest.approx([0, 1], abs=0.15)


def test_a_skewed_column_is_drawn_on_its_own_scale(rng):
    z = rng.normal(size=1000)
    frame = pd.DataFrame({"z": z, "x": np.exp(z + 0.3 * rng.normal(size=1000))})
    draws = impute_many(hide(frame, "x", 1.5 * z - 1, rng), 3)
    assert "log scale" in draws.models["x"]
    assert slopes(draws, "z", "log(x)") == pytest.approx([1 / 1.09], abs=0.04)


def test_a_typing_error_in_a_predictor_gives_no_wild_draw(rng):
    a = rng.normal(size=200)
    frame = pd.DataFrame({"a": a, "b": (a + rng.normal(size=200))})
    frame.loc[0] = 999_999, np.nan
    assert all(abs(copy["b"][0]) < 10 for copy in impute_many(frame, 3))


def test_skewed_covariates_do_not_feed_each_others_tails(rng):
    level = rng.normal(size=(400, 1))
    frame = pd.DataFrame(np.exp(level + 0.5 * rng.normal(size=(400, 3))), columns=[*"abc"])
    frame = hide(frame.assign(y=rng.random(400) < expit(level[:, 0])), [*"abc"], [-1] * 400, rng)
    copies = pd.concat(impute_many(frame, 10, formula="y ~ log(a) + bs(b, df=4)"))
    assert (copies[[*"abc"]].max() <= 2 * frame[[*"abc"]].max()).all()


def test_the_outcome_is_drawn_although_a_flag_explains_its_gaps(rng):
    x = rng.normal(size=300)
    frame = hide(pd.DataFrame({"x": x, "y": x + rng.normal(size=300)}), "y", 0 * x, rng)
    frame["status"] = np.where(frame["y"].isna(), "withdrew", "completed")
    with pytest.warns(FillinWarning, match="Gaps were left in 'y'"):
        impute_many(frame, 2)
    draws = impute_many(frame, 5, formula="y ~ x")
    assert slopes(draws, "y", "x") == pytest.approx([1], abs=0.25)


def test_rhat_is_shown_only_for_long_chains_and_backs_the_verdict(rng):
    frame = tied(rng, 300)
    assert impute_many(frame, 5, sweeps=5).summary()["rhat"].isna().all()
    assert (impute_many(frame, 5, sweeps=20).summary()["rhat"] < 1.2).all()
    with pytest.warns(FillinWarning, match="not mixed"):
        stuck = impute_many(frame, 5, "norm", sweeps=20)
    assert (stuck.summary()["rhat"] > 1.2).all()


@pytest.mark.parametrize("method", ["auto", "pmm"])
def test_clusters_keep_their_variance_and_their_own_columns(rng, method):
    full = schools(rng).assign(kind=lambda it: np.where(it["z"] > 0, "public", "private"))
    frame = hide(full.drop(columns="z"), "y", full["x"], rng)
    frame.loc[(frame["school"] % 5 == 0) | (frame.index < 100), "kind"] = None
    for copy in impute_many(frame, 2, method, group="school"):
        assert (copy.groupby("school")["kind"].nunique() == 1).all()
        assert (copy["kind"] == full["kind"])[full["school"] % 5 == 0].mean() > 0.55
        within = copy.groupby("school")["y"].var().mean()
        assert within == pytest.approx(1.25, rel=0.12)


def test_matching_in_clusters_keeps_the_slope(rng):
    # Donors that are ranked by shrunken random effects would flatten it.
    full = schools(rng, count=1000, size=5)
    frame = hide(full.copy(), "y", full["x"], rng)
    found = slopes(impute_many(frame, 10, "pmm", group="school"), "y", "x", "z")
    assert found == pytest.approx(slopes([full], "y", "x", "z"), abs=0.05)


def test_random_slopes_only_where_they_vary(rng):
    for slope in (0.0, 0.6):
        frame = hide(schools(rng, slope=slope), "y", np.full(1800, -0.5), rng)
        assert ("random slopes" in impute_many(frame, 1, group="school").models["y"]) == (slope > 0)


def test_categories_keep_their_clusters(rng):
    school = np.arange(100).repeat(12)
    odds = 2 * rng.normal(size=(100, 3))[school] + rng.gumbel(size=(1200, 3))
    full = pd.DataFrame({"school": school, "track": np.array(list("abc"))[odds.argmax(axis=1)]})
    copy = impute_many(hide(full.copy(), "track", np.zeros(1200), rng), 1, group="school")[0]
    top = [pd.crosstab(it["school"], it["track"]).max(axis=1).mean() for it in (copy, full)]
    assert top[0] == pytest.approx(top[1], rel=0.07)


def test_an_unnamed_cluster_key_is_warned_of_but_an_age_is_not(rng):
    frame = hide(schools(rng), "y", np.full(1800, -1), rng)
    with pytest.warns(FillinWarning, match="group='school'"):
        impute_many(frame, 1)
    impute_many(frame.assign(school=(50 + 10 * frame["z"] + 10 * frame["x"]).round()), 1)


@pytest.mark.parametrize("jitter", [0, 0.4])
def test_dropouts_are_followed_beyond_the_donors(rng, jitter):
    draws = impute_many(trial(rng, jitter=jitter), 3, group="id", time="t")
    assert slopes(draws, "y", "t", "arm", "t * arm")[::2] == pytest.approx([0, -0.25], abs=0.045)


def test_a_series_keeps_its_serial_correlation(rng):
    y = rng.normal(size=1000)
    for day in range(1, 1000):
        y[day] += 0.8 * y[day - 1]
    frame = hide(pd.DataFrame({"day": np.arange(1000), "y": y}), "y", np.zeros(1000), rng)
    assert impute_many(frame, 1, time="day")[0]["y"].autocorr() == pytest.approx(0.8, abs=0.06)


@pytest.mark.parametrize(("written", "term"), [("x:z", "x * z"), ("I(x**2)", "x * x")])
def test_draws_are_compatible_with_products_and_powers(rng, written, term):
    frame = pd.DataFrame({"x": rng.normal(size=2000), "z": 1.0 * rng.integers(2, size=2000)})
    frame["y"] = frame.eval(f"x + z + {term}") + rng.normal(size=2000)
    frame = hide(hide(frame, "x", frame["y"] / 2 - 1.3, rng), "z", np.full(2000, -2), rng)
    draws = impute_many(frame, 2, formula=f"y ~ x + z + {written}")
    assert slopes(draws, "y", "x", "z", term) == pytest.approx([1, 1, 1], abs=0.12)


@pytest.mark.parametrize("family", ["binomial", "poisson", "cox"])
def test_draws_are_compatible_with_other_families(rng, family):
    x, z = rng.normal(size=3000), rng.integers(2, size=3000)
    score, frame = 0.5 * x + 0.5 * x * z, pd.DataFrame({"x": x, "z": np.array(["a", "b"])[z]})
    if family == "cox":
        frame = frame.assign(t=(rng.exponential(np.exp(-score)) ** 0.5).round(2), y=1)
        told = {"formula": "Surv(t, y) ~ x * z"}
    else:
        counts = rng.poisson(np.exp(score))
        frame["y"] = 1.0 * (counts if family == "poisson" else rng.random(3000) < expit(score))
        frame = hide(frame, "y", np.full(3000, -2), rng)
        told = {"formula": "y ~ x * z", "family": family}
    found = impute_many(hide(frame, "x", 0 * x, rng), 2, **told).fit().set_index("term")
    estimates = found.loc[["x", "x:z[T.b]"], "estimate"].to_numpy()
    assert estimates == pytest.approx([0.5, 0.5], abs=0.17 if family == "binomial" else 0.09)


def test_a_cluster_level_covariate_in_a_product(rng):
    full = schools(rng).assign(y=lambda it: it["y"] + it["x"] * it["z"])
    frame = full.assign(z=full["z"].mask(full["school"] % 5 < 2))
    draws = impute_many(frame, 2, group="school", formula="y ~ x * z")
    assert (draws[0].groupby("school")["z"].nunique() == 1).all()
    assert slopes(draws, "y", "x", "z", "x * z")[2] == pytest.approx(1, abs=0.08)


@pytest.mark.parametrize(
    "formula",
    ["log(y) ~ bs(x, df=4) + C(k)", "y ~ poly(x, 2) * g + np.log(x)", "y ~ .", "I(k > 1) ~ x:g"],
)
def test_formulaics_transforms_work(rng, formula):
    frame = pd.DataFrame(rng.lognormal(size=(120, 2)), columns=["x", "y"])
    frame = frame.assign(k=rng.integers(4, size=120), g=rng.choice(list("ab"), 120))
    frame[["x", "y", "g"]] = frame[["x", "y", "g"]].mask(rng.random((120, 3)) < 0.15)
    draws = impute_many(frame, 2, formula=formula, sweeps=3)
    assert np.isfinite(draws.fit()["std_error"]).all()


@pytest.mark.parametrize("told", [{"weights": "w"}, {"by": "w"}])
def test_strata_keep_their_own_slopes(rng, told):
    heavy, x = np.arange(3000) % 2, rng.normal(size=3000)
    y = np.where(heavy, 1, -0.2) * x + rng.normal(size=3000)
    frame = hide(pd.DataFrame({"w": 1.0 + 8 * heavy, "x": x, "y": y}), "y", x - 0.7, rng)
    found = slopes(impute_many(frame, 3, **told), "y", "x", weights="w")
    assert found == pytest.approx([0.88], abs=0.08)


@pytest.mark.parametrize("sites", [["A", "B"], [0, 1], ["A", "B", "C", "B"]])
def test_a_site_that_never_measured_a_column(rng, sites):
    site, blind = np.resize(sites, 600), np.arange(600) % 2 == 1
    x = rng.normal(size=600) + blind
    y = np.where(blind, np.nan, x + rng.normal(0, 0.3, 600))
    frame = pd.DataFrame({"site": site, "x": x, "y": y, "again": y + rng.normal(0, 0.1, 600)})
    copies = [fillin.impute(frame, method, fill_all=True) for method in ("gaussian", "emb")]
    copies += [impute_many(frame, 1, method, fill_all=True)[0] for method in ("auto", "emb")]
    for copy in copies:
        assert copy["y"][blind].mean() == pytest.approx(x[blind].mean(), abs=0.12)


def test_emb_draws_a_stage_that_was_only_known_in_older_children(rng):
    age = rng.uniform(0, 20, 800) ** 2 / 20
    stage = np.array(list("abcd"))[np.searchsorted([10, 13, 16], age + rng.normal(size=800))]
    frame = hide(pd.DataFrame({"age": age, "stage": stage}), "stage", 9 * (age < 8), rng)
    for copy in impute_many(frame, 2, "emb", fill_all=True):
        assert (copy["stage"][frame["stage"].isna() & (age > 18)] == "d").mean() > 0.8


@pytest.mark.parametrize("method", ["auto", "pmm"])
def test_an_order_that_the_data_contradicts_is_dropped(rng, method):
    code = rng.integers(3, size=3000)
    arm = pd.Categorical.from_codes(code, list("abc"), ordered=True)
    frame = pd.DataFrame({"arm": arm, "y": (code == 1) + rng.normal(size=3000)})
    draws = impute_many(hide(frame, "arm", np.zeros(3000), rng), 3, method)
    assert slopes(draws, "y", "arm == 'b'", "arm == 'c'") == pytest.approx([1, 0], abs=0.12)


def test_a_studys_copies_do_not_depend_on_the_threads(rng):
    frame = hide(schools(rng), ["x", "y"], np.full(1800, -1), rng)
    one, three = (impute_many(frame, 2, group="school", n_jobs=count) for count in (1, 3))
    assert one.long().equals(three.long())
    assert one.overimpute(0.8, 9).coverage["y"] == pytest.approx(0.8, abs=0.08)


@pytest.mark.parametrize(
    ("told", "message"),
    [
        ({"group": "school", "method": "cart"}, "cart takes no notice of group="),
        ({"group": "y"}, "gaps, but every row needs"),
        ({"weights": "x"}, "numbers of 0 or more"),
        ({"by": ["school", "z"]}, "one column"),
        ({"by": "z"}, "no value of 'y' to learn from"),
        ({"family": "poisson"}, "needs formula="),
        ({"formula": "y ~ x + (1 | school)"}, "group="),
        ({"formula": "x + z"}, "cannot be read"),
        ({"formula": "y ~ ex"}, "no column 'ex'"),
        ({"formula": "y ~ np.log(x)"}, "not a number in every row"),
        ({"formula": "y ~ nothing(x)"}, "cannot be computed"),
        ({"formula": "y ~ x", "ignore": "x"}, "neither filled nor a predictor"),
        ({"formula": "y ~ x", "family": "poisson"}, "negative values"),
        ({"formula": "Surv(x, school) ~ y"}, "true or false"),
        ({"formula": "Surv(y, x > 0) ~ z"}, "gaps that cannot be drawn"),
    ],
)
def test_mistakes_are_named(rng, told, message):
    frame = schools(rng, 6, 5)
    frame.loc[frame["school"] == 0, "y"] = np.nan
    with pytest.raises(FillinError, match=message):
        impute_many(frame, 2, fill_all=True, **told)


@pytest.mark.parametrize("told", [{}, {"method": "norm"}, {"formula": "y ~ bmi"}])
def test_a_derived_column_follows_its_sources_and_does_not_hold_them(rng, told):
    height, bmi = rng.normal(1.72, 0.09, 1500), rng.normal(26, 4, 1500)
    y = 0.1 * bmi + rng.normal(0, 0.5, 1500)
    frame = pd.DataFrame({"height": height, "weight": bmi * height**2, "y": y})
    frame = hide(hide(frame, "height", 0 * y - 1.7, rng), "weight", 2 * y - 6.4, rng)
    draws = impute_many(frame.eval("bmi = weight / height**2"), 2, **told)
    np.testing.assert_allclose(draws[0]["bmi"], draws[0].eval("weight / height**2"))
    assert slopes(draws, "y", "bmi") == pytest.approx([0.1], abs=0.008)
    assert draws[1:][0].equals(draws[1])
    with pytest.raises(FillinError, match="follows from weight, height"):
        draws.shift({"bmi": 1})


def test_gaps_that_grow_steeply_with_another_column_are_all_drawn():
    rng = np.random.default_rng(40)  # By chance, its gaps seem to have a sharp edge.
    x, z = rng.normal(size=500), 1.0 * rng.integers(2, size=500)
    y = x + z + x * z + rng.normal(size=500)
    frame = hide(
        pd.DataFrame({"x": x, "z": z, "y": y}), "x", 0.8 * ((y - y.mean()) / y.std() - 1), rng
    )
    assert impute_many(frame, 1)[0].notna().all(axis=None)


def test_a_total_may_pass_those_that_are_known(rng):
    items = pd.DataFrame(3 + rng.normal(size=(400, 1)) + rng.normal(0, 0.8, (400, 6)))
    items = items.round().clip(1, 5).add_prefix("q")
    items = hide(items, "q0", items.sum(axis=1) - 21, rng)
    frame = items.assign(score=items.sum(axis=1, skipna=False))
    copy = impute_many(frame, 1, fill_all=True)[0]
    assert copy["q0"][items.sum(axis=1) >= 23].mean() > 3.5
    assert copy["score"].max() > frame["score"].max()


def visits_with_dropout(rng, n=600):
    """Scores with a mean of 0 at each visit. Those who score high leave."""
    scores = rng.normal(size=(n, 1)) + 0.4 * rng.normal(size=(n, 3))
    leaving = rng.random((n, 2)) < expit(2 * scores[:, :2] - 1)
    left = np.column_stack([np.zeros(n, bool), np.logical_or.accumulate(leaving, axis=1)])
    who = np.arange(n).repeat(3)
    visit = np.tile(["start", "month 6", "end"], n)
    whole = pd.DataFrame({"who": who, "arm": who % 2, "visit": visit, "y": scores.ravel()})
    return whole, left.ravel()


def test_visits_may_have_names_and_lack_their_rows(rng):
    whole, left = visits_with_dropout(rng)
    stayed = whole[~left].reset_index(drop=True)
    with pytest.warns(FillinWarning, match=f"{left.sum()} of 1,800 visits have no row"):
        impute_many(stayed, 2, group="who", time="visit")
    draws = impute_many(stayed, 5, group="who", time="visit", frequency="auto")
    assert draws[0].drop(columns="y").equals(whole.drop(columns="y"))
    assert stayed.query("visit == 'end'")["y"].mean() < -0.5
    errors = [(copy["y"] - whole["y"])[2::3].mean() for copy in draws]
    assert np.mean(errors) == pytest.approx(0, abs=0.1)


def test_a_covariate_far_beyond_the_known_ones_does_not_bend_its_curve(rng):
    x = np.append(np.exp(0.5 * rng.normal(size=500)), 7)
    frame = pd.DataFrame({"x": x, "y": x + 0.5 * x**2 + rng.normal(size=501)})
    frame["x"] = frame["x"].mask((rng.random(501) < 0.3) | (frame["y"] > 7))
    draws = impute_many(frame, 10, formula="y ~ x + I(x^2)")
    pooled, truth = draws.fit(), [0, 1, 0.5]
    assert ((pooled["low"] < truth) & (truth < pooled["high"])).all()


def test_an_offset_makes_a_model_of_rates(rng):
    x, years = rng.normal(size=1500), rng.lognormal(0, 1, 1500)
    frame = pd.DataFrame({"x": x, "years": years, "n": rng.poisson(years * np.exp(0.5 * x + 1))})
    formula = "n ~ x + offset(log(years))"
    draws = impute_many(hide(frame, "x", np.log(years), rng), 3, formula=formula, family="poisson")
    assert draws.fit()["estimate"].tolist() == pytest.approx([1, 0.5], abs=0.06)
    rows = pd.DataFrame({"x": 0.0, "years": [1, 10]})
    predicted = fillin.pool_predictions(draws.analyse(), rows)["estimate"]
    assert predicted.tolist() == pytest.approx([np.e, 10 * np.e], rel=0.06)


def test_each_stratum_of_a_cox_model_has_its_own_hazard(rng):
    x, site = rng.normal(size=3000), np.arange(3000) % 2
    days = (rng.exponential(size=3000) / np.exp(x)) ** np.where(site, 0.2, 3)
    frame = pd.DataFrame({"x": x, "site": site, "days": days, "died": rng.random(3000) < 0.99})
    formula = "Surv(days, died) ~ x + strata(site)"
    draws = impute_many(hide(frame, "x", 0, rng), 3, formula=formula)
    assert draws.fit()["estimate"].tolist() == pytest.approx([1], abs=0.13)


@pytest.mark.parametrize(
    ("formula", "complaint"),
    [
        ("y ~ x^2", r"I\(x\*\*2\)"),
        ("y ~ I(x**2) + (1 | school)", "random effects"),
        ("y ~ x + strata(school)", "Cox"),
    ],
)
def test_a_formula_that_would_mean_something_else_is_refused(rng, formula, complaint):
    with pytest.raises(FillinError, match=complaint):
        impute_many(schools(rng, 10), 2, formula=formula)


def test_a_total_is_not_mostly_gaps_for_lacking_one_of_many_parts(rng, recwarn):
    parts = pd.DataFrame(rng.normal(size=(300, 6)).round(1)).add_prefix("q")
    parts = parts.mask(rng.random(parts.shape) < 0.15)
    impute_many(parts.assign(total=parts.sum(axis=1, skipna=False)), 2)
    assert not recwarn.list
