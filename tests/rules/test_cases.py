"""Generated tables whose rows obey rules, through Python and the command line.

Each check says what a person who knows the table would expect of any filled copy of it.
"""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fillin
from fillin import FillinWarning
from fillin.cli.app import run

pytestmark = pytest.mark.filterwarnings("ignore::fillin.FillinWarning")

CASES = Path(__file__).parent / "cases"
CHECKS = {}


def case(*names):
    return lambda check: CHECKS.update(dict.fromkeys(names, check))


def read(name, text=None):
    source = CASES / name if text is None else io.StringIO(text)
    return pd.read_csv(source, sep="\t" if name.endswith("tsv") else ",")


@case("plus_ticks.tsv", "select_all.csv", "guest_customer_id.csv")
def unchanged(holed, filled):
    pd.testing.assert_frame_equal(filled, holed)


@case("skip_three_way.csv")
def three_way(holed, filled):
    assert filled.cigs_per_day.notna().equals(filled.smoking == "current")
    assert filled.years_since_quit.notna().equals(filled.smoking == "former")
    assert filled.sbp.notna().all()


@case("skip_coded_1_2.csv")
def coded(holed, filled):
    assert filled.cigs_per_day.notna().equals(filled.SMQ020 == 1)


@case("skip_gate_missing.csv")
def gate_missing(holed, filled):
    assert set(filled.moved) == {"Yes", "No"}
    assert filled.age_at_move.notna().equals(filled.moved == "Yes")
    assert not (filled.age_at_move > filled.age).any()


@case("after_death.csv")
def after_death(holed, filled):
    assert filled.died_before_wave.isna().equals(holed.died_before_wave.isna())
    for wave in (2, 3, 4):
        assert filled[f"score_w{wave}"].isna().equals(filled.died_before_wave <= wave)


@case("intervals_with_skips.csv")
def pools(holed, filled):
    assert filled.pool_quality.notna().equals(filled.pool_area > 0)


@case("subject_integer.csv", "mi_patient_constants.csv")
def constants(holed, filled):
    people = filled.groupby(filled.columns[0])[["sex", "birth_year", "height", "smoker"]]
    assert (people.nunique() == 1).all(axis=None)
    assert filled.notna().all(axis=None)


@case("redcap_events.csv")
def events(holed, filled):
    assert (filled.groupby("record_id")[["dob", "sex", "height"]].nunique() == 1).all(axis=None)


@case("stay_dates.csv")
def stays(holed, filled):
    assert (pd.to_datetime(filled.discharged) >= pd.to_datetime(filled.admitted)).all()


@case("one_hot.csv")
def regions(holed, filled):
    dummies = filled.filter(like="region")
    assert dummies.isin([0, 1]).all(axis=None)
    assert (dummies.sum(axis=1) == 1).all()


@case("composition.csv")
def soils(holed, filled):
    parts = filled[["sand", "silt", "clay"]]
    assert np.allclose(parts.round(1).sum(axis=1), 100)
    assert (parts >= 0).all(axis=None)


@case("scale_total.csv")
def totals(holed, filled):
    items = filled.filter(like="q")
    assert items.isin(range(1, 6)).all(axis=None)
    assert (items.sum(axis=1) == filled.total).all()


@case("bmi.csv")
def body_mass(holed, filled):
    assert ((filled.bmi - 1e4 * filled.weight_kg / filled.height_cm**2).abs() < 0.0501).all()
    names = ["under", "normal", "over", "obese"]
    assert (pd.cut(filled.bmi, [0, 18.5, 25, 30, 99], False, names) == filled.bmi_class).all()


@case("zero_inflated.csv")
def zeros(holed, filled):
    assert (filled.grams_week == 0).equals(filled.drinks == "no")
    assert (filled.claims[holed.claims.isna()] == 0).mean() > 0.6


@case("coded_scales.csv", "pandas_whole_numbers.csv")
def scales(holed, filled):
    for name in holed.columns[holed.isna().any()]:
        assert set(filled[name]) == set(holed[name].dropna())


@case("percent_ceiling.csv")
def ceilings(holed, filled):
    assert (filled[["humidity_pct", "spo2"]] <= 100).all(axis=None)


@case("meter_counter.csv")
def meter(holed, filled):
    assert filled.meter_kwh.is_monotonic_increasing


@case("wind_direction.csv")
def wind(holed, filled):
    known, gaps = holed.wind_dir_deg.dropna(), holed.wind_dir_deg.isna()
    line = np.interp(holed.index, known.index, np.unwrap(known, period=360))
    assert filled.wind_dir_deg.between(0, 360).all()
    assert np.abs((filled.wind_dir_deg - line + 180) % 360 - 180)[gaps].mean() < 15


def test_every_file_has_a_check():
    assert {path.name for path in CASES.iterdir()} == set(CHECKS)


@pytest.mark.parametrize("name", CHECKS)
def test_python_and_the_command_line(name, capsys):
    holed = read(name)
    assert run(["impute", str(CASES / name), "--effort", "fast"]) == 0
    for filled in (fillin.impute(holed, effort="fast"), read(name, capsys.readouterr().out)):
        CHECKS[name](holed, filled)
        assert (filled.eq(holed) | holed.isna()).all(axis=None)


@pytest.mark.parametrize("name", CHECKS)
def test_found_rules_read_back_from_their_text(name):
    texts = [str(rule) for rule in fillin.find_rules(read(name))]
    again = fillin.Imputer("mean", rules=texts, infer_rules=False).fit(read(name)).filler_.rules
    assert [str(rule) for rule in again] == texts != []


@pytest.mark.parametrize(
    "name", ["bmi.csv", "composition.csv", "skip_gate_missing.csv", "subject_integer.csv"]
)
def test_new_rows_through_a_saved_model(name, tmp_path, capsys):
    holed, model = read(name), str(tmp_path / "model")
    for part, rows in (("old", holed[:160]), ("new", holed[160:])):
        rows.to_csv(tmp_path / f"{part}.csv", index=False)
    assert run(["impute", str(tmp_path / "old.csv"), "--effort=fast", "--save-model", model]) == 0
    capsys.readouterr()
    assert run(["impute", str(tmp_path / "new.csv"), "--model", model]) == 0
    CHECKS[name](holed[160:].reset_index(drop=True), read(name, capsys.readouterr().out))


def test_the_gaps_that_are_left_get_one_warning_whose_advice_fills_them():
    holed = read("skip_three_way.csv")
    with pytest.warns(FillinWarning) as caught:
        fillin.impute(holed, "median")
    (warning,) = caught
    assert "fill_all=['cigs_per_day', 'years_since_quit']" in str(warning.message)
    filled = fillin.impute(holed, "median", fill_all=["cigs_per_day", "years_since_quit"])
    assert filled.notna().all(axis=None)


def test_with_nothing_left_to_fill_the_table_comes_back(tmp_path, capsys):
    holed = read("skip_three_way.csv").drop(columns="sbp")
    said = {"expected_warning": fillin.GapsLeftWarning, "match": r"nothing to fill.*fill_all="}
    with pytest.warns(**said):
        pd.testing.assert_frame_equal(fillin.impute(holed), holed)
    with pytest.warns(**said):
        assert fillin.intervals(holed).empty
    with pytest.warns(**said):
        pd.testing.assert_frame_equal(fillin.impute_many(holed, 2)[1], holed)
    holed.to_csv(source := tmp_path / "in.csv", index=False)
    command = ["impute", str(source), "-o", str(tmp_path / "out.csv")]
    report = ["--report", str(tmp_path / "report.html")]
    for more in (["-m", "2"], ["--intervals", str(tmp_path / "cells.csv"), "--mark"]):
        assert run([*command, *report, *more]) == 0
        assert "--fill-all cigs_per_day" in " ".join(capsys.readouterr().err.split())
    assert (tmp_path / "out.csv").read_bytes() == source.read_bytes()


def test_an_imputer_gives_each_person_their_own_value():
    filled = fillin.Imputer(fillin.methods.Auto(effort="fast")).fit_transform(
        read("redcap_events.csv")
    )
    assert filled.notna().all(axis=None)
    CHECKS["redcap_events.csv"](None, filled)


def test_each_fill_has_an_interval_which_is_a_point_only_where_a_rule_fixes_it():
    holed = read("composition.csv")
    found = fillin.intervals(holed, effort="fast")
    assert len(found) == holed.isna().sum(axis=None).sum()
    alone = holed.isna().sum(axis=1).to_numpy()[found.row] == 1
    assert ((found.low == found.high) == alone).all()
    assert ((found.low <= found.value) & (found.value <= found.high)).all()
    assert len(fillin.intervals(read("intervals_with_skips.csv"), effort="fast")) == 2


def test_a_named_method_stays_as_published_but_for_given_rules():
    holed = read("scale_total.csv")
    pd.testing.assert_frame_equal(fillin.impute(holed, "mean"), holed.fillna(holed.mean()))
    filled = fillin.impute(holed, "mean", rules="total = q1 + q2 + q3 + q4 + q5 + q6")
    CHECKS["scale_total.csv"](holed, filled)


def test_summary_profile_and_report_list_the_rules(tmp_path, capsys):
    rule, source = "sand + silt + clay = 100", str(CASES / "composition.csv")
    assert run(["impute", source, "--effort=fast", "--report", str(tmp_path / "r.html")]) == 0
    assert rule in " ".join(capsys.readouterr().err.split())
    assert rule in (tmp_path / "r.html").read_text()
    assert run(["profile", source]) == 0
    assert rule in " ".join(capsys.readouterr().out.split())
    assert run(["profile", source, "--no-infer-rules"]) == 0
    assert rule not in " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize("name", CHECKS)
def test_each_copy_of_a_multiple_imputation(name):
    holed = read(name)
    for copy in fillin.impute_many(holed, 2, sweeps=2):
        CHECKS[name](holed, copy)


def test_a_follow_up_that_its_filled_question_leaves_has_no_interval():
    holed = read("skip_gate_missing.csv")
    found = fillin.intervals(holed, effort="fast").query("column == 'age_at_move'")
    fills = fillin.impute(holed, effort="fast").age_at_move[holed.age_at_move.isna()].dropna()
    assert found.row.tolist() == fills.index.tolist()
    assert found.value.tolist() == fills.tolist()


def test_series_of_unlike_size_are_no_classes_of_their_values():
    """The town's last count happens to lie just under the county's first."""
    days, rng = np.arange(80), np.random.default_rng(0)
    lines = {"town": (100, 5), "county": (510, 20), "country": (4_000, 200)}
    truth = pd.concat(
        [
            pd.DataFrame({"place": place, "day": days, "doses": first + slope * days})
            for place, (first, slope) in lines.items()
        ],
        ignore_index=True,
    )
    truth["doses"] += rng.integers(0, 4, len(truth))
    holed = truth.assign(doses=truth.doses.mask((truth.place == "country") & (truth.day < 12)))
    rules = fillin.find_rules(holed, time="day", group="place")
    assert not [rule for rule in rules if "cut(" in str(rule)]
    assert any("never falls" in str(rule) for rule in rules)
