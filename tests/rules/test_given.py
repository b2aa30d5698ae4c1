"""Rules that the user gives as text."""

import contextlib
import cProfile
import io

import numpy as np
import pandas as pd
import pytest

import fillin
from fillin import FillinError, FillinWarning
from fillin.cli.app import run

pytestmark = pytest.mark.filterwarnings("ignore::fillin.FillinWarning")

NAN = np.nan
ODD_NAMES = ["my age", "class", "2020", "a`b", "it's", "x if y", "µg", "a\nb", "", "unless", "e=1"]


@pytest.fixture
def frame():
    days = pd.to_datetime(["2024-01-01", "2024-01-20", None, "2024-01-04", "2024-01-05"])
    return pd.DataFrame(
        {
            "a": [1.5, 2.5, NAN, 4.5, NAN],
            "b": [2.0, NAN, 6.0, 1.0, NAN],
            "c": [3.5, 9.0, 7.0, NAN, 3.0],
            "g": ["x", "y", "x", None, "y"],
            "start": days,
            "end": pd.to_datetime(["2024-01-03", None, "2024-01-02", "2024-01-06", None]),
            "step": range(5),
        }
    )


def as_read(frame, text):
    found = fillin.profile(frame, rules=text, infer_rules=False).rules
    return [str(rule) for rule in found]


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("c = a + b", lambda t: np.isclose(t.c, t.a + t.b)),
        ("a + b == c", lambda t: np.isclose(t.c, t.a + t.b)),
        ("c = a * b^2 - 2.5", lambda t: np.isclose(t.c, t.a * t.b**2 - 2.5)),
        ("b = -log(a) + sqrt(c)", lambda t: np.isclose(t.b, t.c**0.5 - np.log(t.a))[1:]),
        ("a < b <= 6", lambda t: ((t.a < t.b) & (t.b <= 6)).drop(3)),
        ("a + b <= c", lambda t: t.a + t.b <= t.c + 1e-9),
        ("end >= start + 2", lambda t: t.end - t.start >= pd.Timedelta(days=2)),
        ("start <= '2024-01-02'", lambda t: t.start[2:3] <= "2024-01-02"),
        ("b in [1, 2, 6]", lambda t: t.b.isin([1, 2, 6])),
        ("b % 2 == 0 and b >= 4", lambda t: t.b[[1, 4]] == 4),
        ("b == 7 if g == 'y'", lambda t: t.b[t.g == "y"] == 7),
        ("g != 'x'", lambda t: t.g[3:] == "y"),
        ("b if g == 'x'", lambda t: t.b.isna() == (t.g == "y")),
        ("a unless step > 2", lambda t: t.a.isna() == (t.step == 4)),
        ("g determines a", lambda t: t.a[[2, 4]] == [1.5, 2.5]),
        ("a never falls along step", lambda t: t.a.diff()[1:] >= 0),
        ("g = cut(step, [2], ['x', 'y'])", lambda t: t.g[3:] == "y"),
    ],
)
def test_a_rule_holds_and_reads_back(frame, text, holds):
    assert np.all(holds(fillin.impute(frame, "mean", rules=text)))
    texts = as_read(frame, text)
    assert as_read(frame, texts) == texts


@pytest.mark.parametrize("name", ODD_NAMES)
def test_any_name_reads_back(name):
    parts = np.random.default_rng(0).normal(size=(30, 2)).round(2)
    frame = pd.DataFrame({name: parts[:, 0], "b": parts[:, 1], "sum": parts.sum(axis=1)})
    (rule,) = fillin.find_rules(frame)
    assert as_read(frame, str(rule)) == [str(rule)]
    filled = fillin.impute(frame.mask(np.eye(30, 3, dtype=bool)), "mean", rules=[rule])
    pd.testing.assert_frame_equal(filled, frame)


def test_a_matrix_has_its_positions_for_names():
    filled = fillin.impute(np.array([[1, 2, 3], [4, NAN, 9.0]]), "mean", rules="`2` = `0` + `1`")
    assert filled[1, 1] == 5


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        ("aa >= b", "no column 'aa'. Did you mean 'a'"),
        ("1 < 2", "names no column"),
        ("a + b", "compares nothing"),
        ("", "cannot be read"),
        ("my a > b", "backticks"),
        ("a > g", "one column with values|no arithmetic|is expected"),
        ("a if g == 'z'", "no category of 'g' called 'z'"),
        ("a if g == x", "in quotes"),
        ("a if g == 'x' or b > 1", "one column with values"),
        ("a if a > 1", "another column"),
        ("a = __import__('os').getpid()", "nothing else"),
        ("a = b ** c", "power must be a number"),
        ("a = 9 ** 9 ** 9 * b", "power must be a number"),
        ("a = " + "(" * 500 + "b" + ")" * 500, "cannot be read"),
        ("start > 'soon'", "no date"),
        ("a never falls", "along COLUMN"),
        ("g = cut(a, [2, 1], ['x', 'y'])", "rising edges"),
        ([3], "takes texts"),
        ("a > a", "contradicts itself"),
        (["a > b", "c >= 0", "b > a"], "'a > b' and 'b > a' contradict each other"),
        (["a >= b", "b >= c", "c >= a + 1"], "contradict each other"),
        (["c = a + b", "c = a + b + 1"], "contradict each other"),
        (["a >= 5", "a in [1, 2]"], "contradict each other"),
    ],
)
def test_a_bad_rule_is_a_clear_error(frame, rules, words):
    with pytest.raises(FillinError, match=words):
        fillin.impute(frame, "mean", rules=rules)


@pytest.mark.parametrize(
    "rules",
    [
        ["a if g == 'x'", "a if g == 'y'"],
        ["a == 1 if g == 'x'", "a == 2 if g == 'x'"],
        ["a never falls along step", "a never rises along step"],
    ],
)
def test_rules_that_clash_in_some_rows_or_across_rows_are_named(frame, rules):
    with pytest.warns(fillin.BrokenRuleWarning, match=rules[1]):
        fillin.impute(frame, "mean", rules=rules)


def test_rules_that_no_known_row_obeys_need_not_contradict(frame):
    filled = fillin.impute(
        frame, "mean", rules=["a >= b + 10", "b >= c + 10", "c = 1.5 * step - 3"]
    )
    assert filled.loc[4, ["a", "b"]].tolist() == [23, 13]


def test_known_cells_that_break_a_rule_are_reported_and_kept(frame, tmp_path, capsys):
    with pytest.warns(FillinWarning, match=r"break a <= b in row 3\."):
        filled = fillin.impute(frame, "mean", rules="a <= b")
    assert filled.loc[3, ["a", "b"]].tolist() == [4.5, 1]
    frame.to_csv(tmp_path / "in.csv", index=False)
    assert run(["impute", str(tmp_path / "in.csv"), "--method=mean", "--rules", "a <= b"]) == 0
    out, err = capsys.readouterr()
    assert "break a <= b in row 4." in " ".join(err.split())
    assert pd.read_csv(io.StringIO(out)).eval("a <= b").sum() == 4


def test_compare_obeys_the_rules():
    parts = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 2)), columns=["a", "b"])
    frame = parts.assign(c=parts.a + parts.b)
    plain, ruled = (
        fillin.compare(frame, "median", repeats=2, rules=rules).runs.query("method == 'median'")
        for rules in (None, "c = a + b")
    )
    assert ruled.energy.mean() < 0.8 * plain.energy.mean()


def test_a_formula_may_give_a_column_its_first_negative_value():
    frame = pd.DataFrame({"sales": [9, 8, 2.0], "costs": [4, 5, 6.0], "profit": [5, 3, NAN]})
    assert fillin.impute(frame, "mean", rules="profit = sales - costs").profit[2] == -4


def test_a_long_table_is_filled_as_its_pieces_are():
    rng = np.random.default_rng(0)
    truth = pd.DataFrame(rng.gamma(4, 9, (2400, 2)).round(2), columns=["a", "b"]).eval("c = a + b")
    truth["share"] = (100 * truth.a / truth.c).round(1)
    holed = truth.mask(rng.random(truth.shape) < 0.15)
    imputer = fillin.Imputer("mean", rules=["c = a + b", "share = 100 * a / c"]).fit(holed)
    pieces = pd.concat(imputer.transform(holed[at : at + 600]) for at in range(0, 2400, 600))
    pd.testing.assert_frame_equal(imputer.transform(holed), pieces)
    assert np.allclose(pieces.c, pieces.a + pieces.b)


@pytest.mark.parametrize(
    "name", ["determines", "determine", "along", "within", "x along y", "_quoted_0_", "cut", 7]
)
def test_a_name_may_be_a_word_of_the_rules_own_language(name):
    frame = pd.DataFrame({name: [1.0, 2, NAN, 4], "b c": [1.0, 2, 3, 4]})
    frame.index = pd.date_range("2024", periods=4)
    forms = ["X = `b c` + 1", "`b c` = X + 1", "X never falls", "`b c` never falls along X"]
    forms += ["X determines `b c`", "`b c` determines X", "`b c` if X > 0", "X in [1, 2, 4]"]
    for form in forms:
        text = form.replace("X", f"`{name}`")
        (rule,) = fillin.Imputer("mean", rules=text, infer_rules=False).fit(frame).filler_.rules
        again = fillin.Imputer("mean", rules=str(rule), infer_rules=False).fit(frame).filler_.rules
        assert [(str(each), each.columns) for each in again] == [(str(rule), rule.columns)]
        assert name in rule.columns


def test_two_columns_that_are_spelt_alike_are_not_confused():
    frame = pd.DataFrame({7: [1, NAN, 3], "7": [4, 5, 6.0]})
    with pytest.raises(FillinError, match="Several columns are spelt '7'"):
        fillin.impute(frame, "mean", rules="`7` >= 2")


@pytest.fixture
def arrivals():
    hours = pd.date_range("2024-03-01", periods=200, freq="3h", tz="America/New_York")
    return pd.DataFrame({"came": hours, "era": ["old", "new"] * 100, "y": np.sin(range(200))})


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("came >= '2024-04-05'", "2024-04-05 04:00Z"),
        ("came - 1 >= '2024-04-04'", "2024-04-05 04:00Z"),
        ("came == '2024-01-05'", "2024-01-05 05:00Z"),
        ("came >= '2024-04-05' if era == 'new'", "2024-04-05 04:00Z"),
        ("era = cut(came, ['2024-04-05'], ['old', 'new'])", "2024-04-05 04:00Z"),
        ("came >= '2024-04-05 00:00+02:00'", "2024-04-04 22:00Z"),
    ],
)
def test_a_date_is_in_its_columns_zone(arrivals, text, moment):
    holed = arrivals.assign(came=arrivals.came.mask(arrivals.index == 1))
    (written,) = as_read(holed, text)
    assert written == text or "+02:00" in text
    for rule in (text, written):
        assert fillin.impute(holed, "mean", rules=rule).came[1] == pd.Timestamp(moment)


def test_a_found_date_reads_back_in_its_columns_zone(arrivals):
    holed = arrivals.assign(y=arrivals.y[100:]).sample(frac=1, random_state=0)
    assert "y if came >= '2024-03-13T13:00'" in map(str, fillin.find_rules(holed, time=False))


@pytest.mark.parametrize(("kind", "rule"), [("Int8", "c = a + b"), ("UInt8", "c = b - a")])
def test_a_type_that_is_too_narrow_for_a_formula_is_named(kind, rule):
    frame = pd.DataFrame({"a": [0, 0, 120], "b": [3, 5, 100], "c": [3, 5, None]}, dtype=kind)
    with pytest.warns(FillinWarning, match="type of column 'c' cannot hold .* in 1 row,"):
        fillin.impute(frame, "mean", rules=rule)


@pytest.mark.parametrize(
    ("form", "clashing"),
    [
        ("1 <= q{0} <= 5", []),
        ("q0 >= -{0}", []),
        ("q0 >= -{0}", ["q2 < 0", "q2 >= q0", "q0 > 0"]),
        ("q{0} <= q{1} + 4", []),
        ("q0 > -{0} if q1 == {0}", []),
        ("q{1} if q0 > 1", []),
    ],
)
def test_the_work_grows_in_line_with_the_number_of_rules(form, clashing):
    def calls(count):
        rng = np.random.default_rng(0)
        frame = pd.DataFrame(rng.integers(1, 6, (20, count + 1))).add_prefix("q")
        rules = [*(form.format(number, number + 1) for number in range(count)), *clashing]
        with cProfile.Profile() as profile, contextlib.suppress(FillinError):
            fillin.impute(frame.mask(np.eye(20, count + 1) > 0), "mean", rules=rules)
        return sum(entry.callcount for entry in profile.getstats())

    calls(2)
    assert calls(120) < 12 * calls(15)
