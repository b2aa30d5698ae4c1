"""Found rules are put to the test, and the fills get one last check."""

import numpy as np
import pandas as pd
import pytest

import fillin

pytestmark = pytest.mark.filterwarnings("ignore::fillin.FillinWarning")

N = 300


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fill(holed, **settings):
    return fillin.impute(holed, effort="fast", **settings)


def found(frame):
    return set(map(str, fillin.find_rules(frame)))


def test_a_faulty_reading_is_not_copied_through_an_order(rng):
    speed = rng.gamma(6, 2, N).round(1)
    frame = pd.DataFrame({"speed": speed, "gust": (speed + rng.exponential(2, N)).round(1)})
    frame.loc[::5, "gust"] = np.nan
    assert any(rule.startswith("gust >") for rule in found(frame))
    frame.loc[10, "speed"] = 1048
    assert not any(rule.startswith("gust >") for rule in found(frame))
    assert fill(frame).gust[10] < 100
    assert fill(frame, rules="gust >= speed").gust[10] >= 1048


def test_a_gate_that_a_formula_contradicts_is_dropped(rng):
    frame = pd.DataFrame({"sold": rng.integers(0, 100, N) * 1.0, "y": rng.random(N)})
    frame["copy"], late = frame.sold, frame.index >= 250
    frame["y"] = frame.y.where((frame.sold >= 50) | late)
    filled = fill(frame.assign(sold=frame.sold.mask(late)))
    assert filled.sold.equals(frame.sold)


def test_a_key_that_makes_held_out_cells_worse_is_dropped(rng):
    """Each model has a list price, but one sale in 60 has extras."""
    model, extras = rng.integers(40, size=6000), 1.0 * (rng.random(6000) < 1 / 60)
    price = (rng.uniform(20, 22, 40)[model] + (5 + rng.normal(0, 0.2, 6000)) * extras).round(2)
    holed = pd.DataFrame({"model": model, "extras": extras, "price": price})
    holed.loc[rng.random(6000) < 0.2, "price"] = np.nan
    rules = [rule for rule in found(holed) if "model determines" in rule]
    assert rules == ["model determines price"]
    assert (fill(holed).price - price).abs().max() < 2
    assert (fill(holed, rules=rules).price - price).abs().max() > 4


@pytest.mark.parametrize(("lowest", "how"), [(1, "sum"), (0, "sum"), (1, "mean")])
def test_a_score_of_the_known_items_does_not_fix_the_others(rng, lowest, how):
    latent = rng.normal(size=(N, 1)) + rng.normal(size=(N, 4))
    items = pd.DataFrame((2.5 + latent).round().clip(0, 5) + lowest, columns=[*"abcd"])
    holed = items.mask(gaps := rng.random(items.shape) < 0.1)
    holed["score"] = holed.agg(how, axis=1)
    with pytest.warns(fillin.FillinWarning, match="Left out 'score'"):
        filled = fill(holed)
    assert filled.score.equals(holed.score)
    for copy in (filled, fillin.impute_many(holed, 2, sweeps=3)[0]):
        fills = copy[[*"abcd"]].to_numpy()[gaps]
        assert set(fills) <= set(range(lowest, lowest + 6))
        assert abs(fills.mean() - items.to_numpy()[gaps].mean()) < 0.4


def test_a_key_outranks_a_formula(rng):
    patient = np.arange(240) // 4
    truth = pd.DataFrame({"p": patient, "h": rng.normal(1.7, 0.1, 60).round(2)[patient]})
    truth["w"] = rng.normal(75, 12, 240).round(1)
    truth["bmi"] = (truth.w / truth.h**2).round(1)
    holed = truth.mask((rng.random(truth.shape) < 0.5) & (truth.columns != "p"))
    rules = ["p determines h", "bmi = w / h**2"]
    for filled in (fill(holed), fillin.impute_many(holed, 2, rules=rules, sweeps=2)[0]):
        assert filled.groupby("p").h.nunique().max() == 1


def test_a_count_with_one_revision_lies_between_its_neighbours(rng):
    days = pd.date_range("2021", periods=N)
    steps = np.where(np.arange(N) == 100, -30, rng.poisson(50, N) * (rng.random(N) < 0.6))
    truth = pd.DataFrame({"day": days, "doses": steps.cumsum() * 1.0, "y": rng.random(N)})
    doses = truth.doses.mask(np.isin(np.arange(N) % 7, [4, 5]))
    filled = fill(truth.assign(doses=doses)).doses
    assert np.flatnonzero(filled.diff() < 0).tolist() == [100]


def test_a_sum_is_found_in_eight_rows(rng):
    parts = pd.DataFrame(rng.integers(1, 10, (12, 3)), columns=["north", "south", "west"])
    filled = fill(parts.assign(total=parts.sum(axis=1)[:8]))
    assert filled.total.tolist() == parts.sum(axis=1).tolist()


@pytest.mark.parametrize("rules", [None, "level % 1 == 0"])
def test_no_fill_is_0_where_every_known_value_is_positive(rules):
    frame = pd.DataFrame({"x": np.arange(40.0), "level": np.arange(40.0) - 9})
    holed = frame.assign(level=frame.level[10:])
    assert fillin.impute(holed, "gaussian", rules=rules).level.min() > 0


def test_a_rule_that_the_fills_break_is_named():
    frame = pd.DataFrame({"low": [1, 2, 9], "mid": [2, 3, np.nan], "high": [3, 4, 5]})
    with pytest.warns(fillin.FillinWarning, match="no room for .* 'mid <= high' asks for in 1 row"):
        fillin.impute(frame, "mean", rules=["low <= mid", "mid <= high"])


@pytest.mark.parametrize("others", [0.01, 0.2])
def test_a_gate_is_found_although_the_column_has_other_gaps(rng, others):
    age = rng.integers(18, 60, 600)
    asked = (age >= 20) & (rng.random(600) > others)
    frame = pd.DataFrame(
        {"age": age, "education": np.where(asked, rng.integers(1, 6, 600), np.nan)}
    )
    assert fill(frame).education.isna().tolist() == (age < 20).tolist()


def test_a_flag_for_dropping_out_is_no_gate(rng):
    scores = pd.DataFrame(rng.normal(20, 8, (N, 1)) + rng.normal(0, 3, (N, 3)), columns=[*"abc"])
    visits = rng.choice([1, 2, 3], N, p=[0.2, 0.2, 0.6])
    holed = scores.where(np.arange(3) < visits[:, None])
    holed["status"] = np.where(visits == 3, "completed", "withdrew")
    assert fill(holed).notna().all(axis=None)


@pytest.mark.parametrize("dtype", ["str", "category"])
def test_imputer_gives_what_does_not_apply_a_level(rng, dtype):
    area = np.where(rng.random(N) < 0.3, 0, rng.integers(200, 900, N))
    kind = pd.Series(rng.choice(["attached", "detached"], N), dtype=dtype).where(area > 0)
    houses = pd.DataFrame({"area": area, "garage": kind.mask(np.arange(N) % 40 == 0)})
    imputer = fillin.Imputer(effort="fast")
    for filled in (imputer.fit_transform(houses), imputer.transform(houses)):
        assert (filled.garage == "not applicable").tolist() == (area == 0).tolist()
        assert filled.garage.notna().all()


def test_a_formula_that_no_value_can_obey_is_named():
    frame = pd.DataFrame({"base": [2, 4, 0.0], "rate": [0.5, 0.25, np.nan], "now": [3, 5, 1.0]})
    with pytest.warns(fillin.BrokenRuleWarning, match="no room for .* in 1 row"):
        filled = fillin.impute(frame, "mean", rules="now = base * (1 + rate)")
    assert filled.rate[2] == 0.375


def test_a_counter_holds_in_rows_whose_series_is_itself_a_fill():
    frame = pd.DataFrame({"site": [*"aa", None, *"abb"], "day": [1, 2, 3, 4, 1, 2]})
    frame["count"] = [10, 20, 30, np.nan, 1, 2]
    filled = fillin.impute(frame, "mean", rules="count never falls along day within site")
    assert filled.site[2] == "a"
    assert filled["count"][3] == 30


def test_a_gate_is_settled_before_the_code_that_it_also_determines(rng):
    """Only charged engines have a code, so a guess at the code must not make an engine charged."""
    kind = pd.Series(rng.choice(["natural", "turbo", "super"], 900, p=[0.8, 0.1, 0.1]))
    code = kind.map({"turbo": "TC", "super": "SC"})
    holed = pd.DataFrame({"code": code, "kind": kind.mask(rng.random(900) < 0.15)})
    filled = fill(holed.assign(size=rng.normal(size=900)))
    assert filled.kind.tolist() == kind.tolist()


def test_a_blank_follow_up_does_not_overturn_a_sure_guess_at_its_gate(rng):
    """Only large firms file a report, and a few of them did not."""
    staff = rng.uniform(0, 1000, 600).round()
    report = np.where(staff >= 500, rng.normal(size=600), np.nan)
    holed = pd.DataFrame(
        {"staff": staff, "pay": staff * rng.normal(30, 0.5, 600), "report": report}
    )
    large = np.flatnonzero(staff > 800)[:3]
    holed.loc[large, ["staff", "report"]] = np.nan
    assert any(rule.startswith("report if staff") for rule in found(holed))
    assert fill(holed).staff[large].to_numpy() == pytest.approx(staff[large], rel=0.1)


def test_a_total_whose_part_does_not_apply_is_still_filled(rng):
    works, (wage, rent) = rng.random(N) < 0.6, rng.integers(100, 900, (2, N))
    truth = pd.DataFrame({"works": works, "wage": np.where(works, wage, np.nan), "rent": rent})
    truth["income"] = truth.wage.fillna(0) + truth.rent
    filled = fill(truth.assign(income=truth.income.mask(truth.index % 5 == 0)))
    assert filled.income.notna().all()
    assert filled.income[works].equals(truth.income[works])
