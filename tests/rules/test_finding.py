"""Each kind of rule is found in its other usual forms, and none is found by chance."""

import numpy as np
import pandas as pd
import pytest

import fillin
from fillin.rules.possible_values import PossibleValues

pytestmark = pytest.mark.filterwarnings("ignore::fillin.FillinWarning")

N = 300


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def hide(truth, rate=0.15, spared=()):
    hidden = np.random.default_rng(1).random(truth.shape) < rate
    return truth.mask(hidden & ~truth.columns.isin(spared))


def found(frame):
    return {str(rule) for rule in fillin.find_rules(frame) if not isinstance(rule, PossibleValues)}


def fill(holed):
    return fillin.impute(holed, effort="fast")


def test_counts_their_total_and_their_shares_hold_together(rng):
    counts = np.exp(rng.normal(10, 1, (N, 1)) + rng.normal([0, -3, -5], 0.8, (N, 3))).round()
    truth = pd.DataFrame(counts, columns=[*"abc"]).eval("total = a + b + c")
    truth[["pa", "pb", "pc"]] = (100 * counts / counts.sum(axis=1, keepdims=True)).round(4)
    assert found(hide(truth)) >= {
        "total = a + b + c",
        *(f"p{x} = 100 * {x} / total" for x in "abc"),
    }
    filled = fill(hide(truth, 0.25))
    assert filled.eval("total == a + b + c").all()
    assert np.allclose(filled.pb, 100 * filled.b / filled.total, atol=0.02)


@pytest.mark.parametrize(
    ("formula", "decimals"),
    [
        ("1.8 * a + 32", 1),
        ("(a + b + c) / 3", 2),
        ("0.3 * a + 0.55 * b + 0.15 * c", 1),
        ("a * n", 1),
        ("a / 3", 3),
        ("a * b / 7", 2),
        ("100 * a / b", 1),
    ],
)
def test_a_formula_is_found_in_spite_of_rounding_and_typing_errors(rng, formula, decimals):
    truth = pd.DataFrame(rng.normal(60, 10, (N, 5)).round(1), columns=[*"abcde"])
    truth["n"] = rng.integers(1, 9, N)
    truth["y"] = truth.eval(formula).round(decimals)
    truth.loc[[3, 4], "y"] *= 10
    assert {rule for rule in found(hide(truth, 0.1)) if " = " in rule} == {f"y = {formula}"}


def test_a_long_sum_is_found_in_the_few_complete_rows(rng):
    items = pd.DataFrame(rng.integers(1, 6, (N, 30))).add_prefix("q")
    holed = hide(items.assign(total=items.iloc[:, :14].sum(axis=1)))
    assert found(holed) == {f"total = {' + '.join(items.columns[:14])}"}


def test_a_stay_is_the_days_between_two_dates(rng):
    came = pd.Timestamp("2020") + pd.to_timedelta(rng.integers(900, size=N), "D")
    days = rng.poisson(4, N)
    truth = pd.DataFrame({"came": came, "went": came + pd.to_timedelta(days, "D"), "days": days})
    filled = fill(hide(truth, 0.3))
    assert ((filled.went - filled.came).dt.days == filled.days).all()
    assert filled.days.min() >= 0


def test_low_open_close_and_high_keep_their_order(rng):
    prices = rng.normal(100, 10, (N, 1)) + rng.normal(size=(N, 2))
    truth = pd.DataFrame(prices, columns=["open", "close"])
    truth["high"] = prices.max(axis=1) + rng.exponential(0.3, N)
    truth["low"] = prices.min(axis=1) - rng.exponential(0.3, N)
    filled = fill(hide(truth.round(2), 0.3)).round(2)
    assert filled.eval("low <= open <= high and low <= close <= high").all()


def test_a_city_gives_its_state_and_a_state_limits_the_city(rng):
    city = rng.integers(20, size=N)
    truth = pd.DataFrame(
        {"city": [chr(97 + it) for it in city], "state": city % 4, "y": rng.random(N)}
    )
    filled = fill(hide(truth, 0.3))
    assert filled.state.equals((filled.city.map(ord) - 97.0) % 4)


def test_a_key_that_is_not_modelled_carries_values_to_new_rows(rng):
    person = np.r_[np.arange(150), np.arange(60)]
    truth = pd.DataFrame(
        {"who": [f"x{it}z" for it in person], "height": rng.normal(170, 9, 150).round()[person]}
    )
    imputer = fillin.Imputer(fillin.methods.Auto(effort="fast")).fit(
        truth.assign(y=rng.random(210))
    )
    new = pd.DataFrame({"who": ["x7z", "new", "new"], "height": [np.nan, 201, np.nan], "y": 0.5})
    assert imputer.transform(new).height.tolist() == [truth.height[7], 201, 201]


def test_dummies_without_their_first_have_at_most_one_1(rng):
    dummies = pd.get_dummies(rng.choice([*"abcd"], N)).assign(y=rng.random(N))
    assert found(hide(dummies)) == {"a + b + c + d = 1"}
    assert found(hide(dummies.iloc[:, 1:])) == {"b + c + d <= 1"}


def test_each_meter_has_its_own_counter(rng):
    truth = pd.DataFrame({"meter": [*"abc"] * 100, "day": np.arange(N) // 3})
    truth["kwh"] = pd.Series(rng.exponential(5, N)).groupby(truth.meter).cumsum().round(1)
    assert (
        fill(hide(truth, 0.3, ["meter", "day"])).groupby("meter").kwh.is_monotonic_increasing.all()
    )


def test_skips_by_range_by_two_columns_and_nested(rng):
    truth = pd.DataFrame({"age": rng.integers(5, 80, 600), "sex": rng.choice([*"mf"], 600)})
    truth["births"] = pd.Series(rng.poisson(1.5, 600)).where(truth.eval("age >= 15 and sex == 'f'"))
    truth["works"] = pd.Series(rng.choice([*"yn"], 600)).where(truth.age.between(16, 65))
    truth["hours"] = pd.Series(rng.normal(35, 8, 600)).where(truth.works == "y")
    filled = fill(hide(truth, 0.05))
    assert filled.births.notna().equals(filled.eval("age >= 15 and sex == 'f'"))
    assert filled.works.notna().equals(filled.age.between(16, 65))
    assert filled.hours.notna().equals(filled.works == "y")


def test_a_constant_measurement_is_no_tick_box(rng):
    frame = pd.DataFrame({"y": rng.random(N), "dose": 7.5, "car": "x"})
    assert found(hide(frame, 0.6, ["y"])) == {"car is a tick box"}
    assert found(hide(frame, 0.3)) == set()


def test_an_outage_at_the_start_of_a_series_is_filled(rng):
    frame = pd.DataFrame({"day": pd.date_range("2020", periods=N), "y": rng.normal(size=N)})
    assert found(frame.assign(y=frame.y[60:])) == set()


def test_a_value_that_some_schools_lack_is_filled(rng):
    school = np.arange(N) // 20
    frame = pd.DataFrame(
        {"school": [chr(97 + it) for it in school], "size": rng.random(15)[school]}
    )
    assert (
        fillin.impute(frame.assign(size=frame["size"][school % 5 > 0]), "mean")
        .notna()
        .all(axis=None)
    )


@pytest.mark.parametrize("rows", [20, 100, 2000])
def test_gaps_at_random_in_related_columns_make_no_rule(rng, rows):
    for slope in (0, 1, 2, 3) * 3:
        latent = rng.normal(size=(rows, 1)) + rng.normal(size=(rows, 6))
        frame = pd.DataFrame(latent.round(2)).add_prefix("x")
        frame["x4"], frame["x5"] = (
            (frame.x4 + 3).round().clip(1, 5),
            np.where(frame.x5 > 0, "a", "b"),
        )
        hidden = rng.logistic(size=(rows, 6)) + slope * latent[:, :1] / np.sqrt(2) > 1
        assert found(frame.mask(hidden & (np.arange(6) > 0))) == set()


def test_a_run_of_schools_that_lack_a_value_is_no_skip(rng):
    school = np.arange(N) // 6
    frame = pd.DataFrame(
        {"school": school, "size": np.where(school < 15, np.nan, rng.random(50)[school])}
    )
    assert fillin.impute(frame, "mean").notna().all(axis=None)


def test_a_missing_time_lies_between_those_of_the_nearest_readings(rng):
    truth = pd.DataFrame(
        {"day": pd.date_range("2020", periods=N), "kwh": rng.gamma(3, 2, N).cumsum()}
    )
    filled = fill(hide(truth, 0.1))
    assert filled.sort_values(["day", "kwh"]).kwh.is_monotonic_increasing


def test_a_gauge_that_began_a_year_later_is_no_skip(rng):
    frame = pd.DataFrame({"year": 2000 + np.arange(96) // 12, "sun": rng.gamma(9, 9, 96)})
    assert found(frame.assign(sun=frame.sun[12:])) == set()


def test_collinear_readings_have_no_formula(rng):
    speed, wear = rng.integers(1, 10, 2000), rng.random(2000)
    readings = [
        (speed ** rng.uniform(0.5, 2) * (1 + wear * rng.normal(0, 0.01))) for _ in range(12)
    ]
    holed = hide(pd.DataFrame(np.round(readings, 2).T).add_prefix("x"))
    assert not [rule for rule in found(holed) if " + " in rule and rule.count("x") > 2]


def test_rules_that_clash_in_a_row_do_not_drive_its_fills_off():
    frame = pd.DataFrame({"a": [1, 2, 3, np.nan], "b": [1, 2, 3, np.nan], "c": [-1, -2, -3, 5.0]})
    filled = fillin.impute(frame, "mean", rules=["a >= 2 * b + c", "b >= a"])
    assert filled.abs().max(axis=None) < 10


def test_the_interval_of_a_cell_that_a_rounded_formula_fixes_holds_it(rng):
    truth = pd.DataFrame({"a": rng.normal(50, 9, N).round(2), "y": rng.random(N)})
    truth["b"] = (truth.a / 3).round(1)
    cells = fillin.intervals(truth.assign(a=truth.a[60:]), effort="fast")
    assert truth.a[:60].between(cells.low, cells.high).mean() > 0.9
    assert (cells.high - cells.low).max() < 0.5


def test_a_few_pools_among_many_houses_have_a_quality(rng):
    area = np.where(np.arange(N) % 40 == 7, rng.integers(300, 900, N), 0)
    frame = pd.DataFrame({"area": area, "quality": np.where(area, rng.choice([*"ab"], N), None)})
    assert "quality if area > 0" in found(frame)


@pytest.mark.parametrize(
    ("formula", "decimals"),
    [
        ("a * n - b", 2),
        ("a * n + c - b", 2),
        ("a * n * (1 - rate)", 2),
        ("n * (a + b)", 2),
        ("100 * a / (a + b)", 1),
        ("(a - b) / c", 4),
    ],
)
def test_a_formula_of_a_sum_and_a_product_is_found_and_obeyed(rng, formula, decimals):
    truth = pd.DataFrame(rng.gamma(5, 8, (N, 4)).round(2), columns=[*"dabc"])
    truth["n"], truth["rate"] = rng.integers(1, 9, N), rng.choice([0, 0.05, 0.1, 0.25], N)
    truth.insert(4, "y", truth.eval(formula).round(decimals))
    holed = hide(truth, 0.1)
    typed = holed.assign(y=holed.y * np.where(holed.index == 3, 10, 1))
    (rule,) = (rule for rule in found(typed) if " = " in rule)
    assert np.allclose(truth.eval(rule.removeprefix("y = ")), truth.eval(formula))
    filled = fillin.impute(holed, "mean", rules=rule)[holed.isna().sum(axis=1) == 1]
    assert np.allclose(filled.y, filled.eval(formula), atol=0.06)


def test_a_ratio_is_not_taken_for_a_longer_product_that_comes_near(rng):
    people = np.exp(rng.normal(10, 1.3, 1000)).astype(int)
    truth = pd.DataFrame({"pop": people, "men": rng.binomial(people, 0.49)})
    truth["women"], truth["area"] = people - truth.men, np.exp(rng.normal(6, 0.8, 1000)).round(1)
    truth["density"] = (people / truth.area).round(1)
    formulas = {rule for rule in found(hide(truth, 0.1)) if " = " in rule}
    assert formulas == {"pop = men + women", "density = pop / area"}


def test_of_two_rounded_formulas_the_finer_gives_the_value(rng):
    truth = pd.DataFrame(rng.gamma(5, 8, (N, 2)).round(2), columns=["price", "cost"])
    truth["markup"] = (truth.price / truth.cost).round(2)
    truth["gross"] = (1.19 * truth.price).round(2)
    rules = ["markup = price / cost", "gross = 1.19 * price"]
    filled = fillin.impute(hide(truth, 0.3, ["cost", "markup", "gross"]), "mean", rules=rules)
    assert np.allclose(filled.price, truth.price)


def test_a_site_and_a_number_there_name_a_patient(rng):
    person = np.arange(N) // 5
    truth = pd.DataFrame({"site": np.array([*"abcd"])[person // 15], "number": person % 15})
    truth["born"], truth["y"] = rng.integers(1940, 2000, 60)[person] * 1.0, rng.random(N)
    holed = hide(truth, 0.15, ["site", "number"])
    assert found(holed) == {"site, number determine born"}
    imputer = fillin.Imputer("mean", rules=[*found(holed)]).fit(holed)
    assert imputer.transform(truth[::-7].assign(born=np.nan)).equals(truth[::-7])


def test_the_visits_of_such_a_patient_stay_in_order(rng):
    person, visit = np.divmod(np.arange(N), 5)
    truth = pd.DataFrame({"site": person // 15, "number": person % 15, "visit": visit})
    truth["born"] = rng.integers(1940, 2000, 60)[person]
    truth["day"] = rng.integers(600, size=60)[person] + 90 * visit + rng.integers(80, size=N)
    holed = hide(truth, 0.15, ["site", "number", "visit"])
    rule = "day never falls along visit within site, number"
    assert rule in found(holed)
    filled = fillin.impute(holed, "mean", rules=rule)
    assert filled.groupby(person).day.is_monotonic_increasing.all()


def test_a_product_is_the_key_to_its_price(rng):
    item = rng.integers(70, size=N)
    truth = pd.DataFrame({"price": rng.gamma(3, 9, 70).round(2)[item], "y": rng.random(N)})
    truth["product"] = [chr(97 + it % 26) * (1 + it // 26) for it in item]
    assert "product determines price" in found(hide(truth, 0.1))


@pytest.fixture
def children(rng):
    size = rng.uniform(0, 1, N)
    sizes = {"cm": 10 + 175 * size**2, "kg": (3 + 100 * size**2.2) * rng.lognormal(0, 0.12, N)}
    return pd.DataFrame(sizes).round(1).assign(y=rng.random(N))


def test_an_order_with_room_to_spare_is_no_rule(children):
    assert found(hide(children, 0.2)) == set()


def test_a_mistyped_date_does_not_hide_an_order(rng):
    came = pd.Timestamp("2020") + pd.to_timedelta(rng.integers(900, size=N), "D")
    days = pd.to_timedelta(np.r_[-300, rng.poisson(4, N - 1)], "D")
    assert found(pd.DataFrame({"came": came, "went": came + days})) == {"went >= came"}


def test_a_trend_over_the_years_is_no_set_of_orders(rng):
    falls = rng.exponential(0.02, (N, 20)).cumsum(axis=1)
    assert found(hide(pd.DataFrame(rng.lognormal(3, 1, (N, 1)) * np.exp(-falls)))) == set()


def test_a_table_that_is_sorted_by_its_gate_still_has_it(rng):
    frame = pd.DataFrame({"age": np.sort(rng.integers(5, 40, N)), "pay": rng.random(N)})
    assert found(frame.assign(pay=frame.pay[frame.age >= 18])) == {"pay if age >= 18"}


def test_a_square_and_a_rare_part_are_found(rng):
    frame = pd.DataFrame(rng.integers(500, 2000, (N, 2)), columns=["first", "second"])
    frame["attic"] = np.where(np.arange(N) % 60 == 0, rng.integers(100, 400, N), 0)
    frame["area"], frame["years"] = frame.sum(axis=1), rng.poisson(1.5, N)
    formulas = {rule for rule in found(frame.eval("square = years**2")) if " = " in rule}
    assert formulas == {"area = first + second + attic", "square = years**2"}


def test_a_wild_draw_does_not_drag_another_column_along(rng):
    holed = pd.DataFrame({"small": rng.uniform(1, 1.5, N), "y": rng.random(N)})
    holed["large"] = (2 + 50 * rng.exponential(1, N) ** 2).round()
    holed.loc[:99, ["large", "small"]] = np.nan
    for copy in fillin.impute_many(holed, 2, method="norm", sweeps=2, rules="large >= small"):
        assert (copy.large >= copy.small).all()
        assert copy.small.min() > 0


@pytest.mark.parametrize("rules", [None, "sure >= vague"])
def test_a_vague_guess_gives_way_to_a_sure_one(rng, rules):
    """`vague` is known only where `x` is low, and its trend would carry it past `sure`."""
    x, z = rng.uniform(0, 10, (2, 1000))
    sure = (500 + 60 * z + rng.normal(0, 2, 1000)).round(1)
    vague = np.where(x < 3, np.minimum(50 + 250 * x + rng.normal(0, 60, 1000), sure - 40), np.nan)
    truth = pd.DataFrame({"x": x, "z": z, "sure": sure, "vague": vague.round()})
    holed = truth.assign(sure=truth.sure.mask(np.arange(1000) % 5 == 0))
    filled = fillin.impute(holed, rules=rules, fill_all=True)
    assert (filled.sure >= filled.vague).all()
    assert (filled.sure - sure).abs().max() < 25


def test_an_index_can_be_the_time_of_a_counter_and_an_angle(rng):
    hours = pd.date_range("2020", periods=N, freq="h")
    truth = pd.DataFrame({"kwh": rng.gamma(0.5, 2, N).cumsum()}, hours)
    truth["wind"] = rng.normal(15, 20, N).cumsum() % 360
    holed = hide(truth, 0.2).sample(frac=1, random_state=0)
    assert found(holed) == {"kwh never falls", "wind wraps from 360 to 0"}
    assert fillin.impute_many(holed.sort_index(), 2, sweeps=2)[0].kwh.is_monotonic_increasing
    both = pd.concat({"a": holed, "b": holed / 2}, names=["meter", "hour"])
    filled = fillin.impute(both, "mean", rules="kwh never falls").sort_index()
    assert filled.groupby("meter").kwh.is_monotonic_increasing.all()


def test_a_lone_series_of_ones_is_filled():
    assert (fillin.impute(pd.Series([1, np.nan, np.nan] * 20)) == 1).all()


def test_a_rare_label_is_left_only_in_a_table_whose_blanks_mean_none(rng):
    frame = pd.DataFrame({"cars": rng.integers(3, size=N), "y": rng.random(N)})
    frame["fence"] = np.where(rng.random(N) < 0.15, rng.choice(["wood", "wire"], N), None)
    assert found(frame) == set()
    frame["garage"] = np.where(frame.cars, rng.choice(["attached", "detached"], N), None)
    assert found(frame) == {"garage if cars > 0", "fence may be blank"}


@pytest.mark.filterwarnings("error")
def test_cells_that_break_a_found_rule_are_named_only_if_it_bears_on_a_gap(rng):
    frame = pd.DataFrame(rng.normal(size=(N, 3)).round(2), columns=[*"aby"]).eval("c = a + b")
    frame.loc[5, "c"] += 9
    fill(hide(frame, 0.1, [*"abc"]))
    with pytest.warns(fillin.FillinWarning, match=r"break c = a \+ b in row 5"):
        fill(frame.assign(a=frame.a[:-9]))


def test_one_school_at_the_end_of_a_range_is_no_skip(rng):
    school = np.arange(N) // 15
    size = np.where(school == 7, np.nan, rng.random(20)[school])
    frame = pd.DataFrame({"school": school, "size": size, "y": rng.random(N) + (school == 7)})
    assert fillin.impute(frame, "mean").notna().all(axis=None)
    shuffled = frame.sample(frac=1, random_state=0)
    assert not [rule for rule in fillin.find_rules(shuffled, group="school") if rule.leaves_gaps]


def test_a_threshold_is_as_round_as_the_rows_allow(rng):
    frame = pd.DataFrame({"score": rng.normal(50, 10, N), "y": rng.random(N)})
    assert found(frame.assign(y=frame.y[frame.score > 45])) == {"y if score >= 45"}


def test_ages_that_repeat_with_their_patients_are_no_list_of_codes(rng):
    person = np.arange(150) // 5
    frame = pd.DataFrame({"who": person, "age": rng.integers(20, 90, 30)[person]})
    assert "age % 1 == 0" in map(str, fillin.find_rules(hide(frame)))


def test_a_fare_and_its_minutes_follow_from_times_to_the_second(rng):
    start = pd.Timestamp("2023") + pd.to_timedelta(rng.integers(10**7, size=N), "s")
    seconds = rng.integers(100, 3000, N)
    truth = pd.DataFrame({"start": start, "end": start + pd.to_timedelta(seconds, "s")})
    truth["minutes"], truth["km"] = (seconds / 60).round(1), rng.gamma(2, 3, N).round(2)
    truth["fare"] = truth.eval("3 + 1.8 * km + 0.4 * minutes").round(2)
    assert found(hide(truth, 0.1)) >= {
        "minutes = 1440 * (end - start)",
        "fare = 0.4 * minutes + 1.8 * km + 3",
    }


@pytest.mark.filterwarnings("error")
def test_a_tank_that_is_topped_up_breaks_no_rule_and_keeps_its_teeth():
    level = 100.0 - np.arange(N) % 30 * 3
    holed = pd.DataFrame({"hour": np.arange(N), "level": level, "copy": level + np.sin(range(N))})
    holed.loc[[58, 59, 60, 61], "level"] = np.nan
    assert "level never rises along hour" in found(holed)
    assert np.allclose(fill(holed).level, level, atol=15)


def test_a_price_that_changes_now_and_then_may_take_new_values(rng):
    days = pd.date_range("2020", periods=N)
    prices = pd.DataFrame({"price": rng.uniform(10, 20, N // 30).round(2).repeat(30)}, days)
    assert fillin.find_rules(hide(prices)) == []
    (listed,) = fillin.find_rules(hide(prices.sample(frac=1, random_state=0).set_axis(days)))
    assert str(listed) == f"price in {sorted(set(prices.price))}"


def test_a_part_that_its_totals_rounding_hides_is_guessed_rather_than_solved(rng):
    truth = pd.DataFrame({"load": rng.normal(50, 15, N).round(2), "size": rng.normal(size=N)})
    truth["crate"] = rng.normal(2 + 0.3 * truth["size"], 0.03).round(2)
    truth["gross"] = (truth.load + truth.crate).round()
    holed = truth.assign(crate=truth.crate.mask(np.arange(N) % 5 == 0))
    assert found(holed) <= {"gross = load + crate"}
    filled = fillin.impute(holed, rules=["gross = load + crate"])
    # Solving would give errors that are uniform over a whole unit, 0.25 on average.
    assert (filled.crate - truth.crate)[holed.crate.isna()].abs().mean() < 0.08


def test_no_part_of_a_whole_is_drawn_below_0(rng):
    parts = pd.DataFrame(100 * rng.dirichlet([4, 1, 0.7], N), columns=[*"abc"])
    for copy in fillin.impute_many(hide(parts, 0.3), 2, method="norm", sweeps=2):
        assert copy.min(axis=None) >= 0
        assert np.allclose(copy.sum(axis=1), 100)


def test_a_formula_on_columns_far_apart_is_found(rng):
    frame = pd.DataFrame(rng.normal(50, 10, (N, 50)).round(1)).add_prefix("x")
    assert found(hide(frame.eval("total = x0 + x25"), 0.02)) == {"total = x0 + x25"}


def test_two_distant_years_of_a_noisy_trend_are_no_order(rng):
    falls = rng.exponential(0.02, (N, 20)).cumsum(axis=1)
    years = rng.lognormal(3, 1, (N, 1)) * np.exp(-falls * rng.exponential(1, (N, 1)))
    # A bad year in one country each leaves the first and the last as the only exact order.
    years[np.arange(1, 19), np.arange(1, 19)] *= 50
    years[np.arange(21, 39), np.arange(1, 19)] /= 50
    assert found(pd.DataFrame(years)) == set()
