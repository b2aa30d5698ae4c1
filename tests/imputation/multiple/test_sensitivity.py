import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

from fillin import FillinError, impute_many
from fillin.cli.app import run


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    arm = np.arange(600) % 2
    columns = {
        "y": 0.4 * arm + rng.normal(size=600),
        "score": pd.array(rng.integers(50, size=600), "Int64"),
        "cured": rng.choice(["no", "yes"], 600),
        "site": rng.choice(list("abc"), 600),
    }
    return pd.DataFrame(columns).mask(rng.random((600, 4)) < 0.3).assign(arm=arm)


@pytest.fixture(scope="module")
def draws(frame):
    return impute_many(frame, 4, formula="y ~ arm")


def test_a_shift_moves_the_chosen_fills_and_nothing_else(frame, draws):
    chosen = frame["y"].isna() & (frame["arm"] == 1)
    for where in ("arm == 1", frame["arm"] == 1):
        moved = draws.shift({"y": -0.5}, where=where)
        for before, after in zip(draws, moved, strict=True):
            pd.testing.assert_frame_equal(after, before.assign(y=before["y"] - 0.5 * chosen))
    assert "shifted by -0.5" in moved.describe()


def test_whole_numbers_shift_by_a_fraction_on_average(frame, draws):
    moved = draws.shift({"score": 0.3}).long()["score"] - draws.long()["score"]
    assert moved.sum() / (4 * frame["score"].isna().sum()) == pytest.approx(0.3, abs=0.05)


def test_two_values_shift_in_their_log_odds(frame, draws):
    before, after = (
        logit(np.mean([copy["cured"][frame["cured"].isna()] == "yes" for copy in each]))
        for each in (draws, draws.shift({"cured": -1}))
    )
    assert after - before == pytest.approx(-1, abs=0.2)


def test_the_interval_touches_zero_at_the_tipping_point(draws):
    found = draws.tipping_point("y ~ arm", term="arm", column="y", where="arm == 1")
    there = draws.shift({"y": found.shift}, where="arm == 1").fit().iloc[1]
    assert there["p_value"] == pytest.approx(0.05, abs=0.002)
    assert found.table["shift"].min() < found.shift < 0
    assert "excludes zero until" in repr(found)
    assert found.figure().axes[0].get_xlabel() == "Shift of the fills of y where arm == 1"
    assert draws.tipping_point(term="arm", column="y", shifts=[0, 0.01]).shift is None


@pytest.mark.parametrize(
    ("shifts", "where", "message"),
    [
        ({"y": "much"}, None, "maps a column to a number"),
        ({"site": 1}, None, "two values"),
        ({"arm": 1}, None, "no fill of 'arm'"),
        ({"y": 1}, "armm == 1", "cannot be computed"),
        ({"y": 1}, "arm + 1", "true or false"),
    ],
)
def test_mistakes_are_named(draws, shifts, where, message):
    with pytest.raises(FillinError, match=message):
        draws.shift(shifts, where)


def test_the_command_line_gives_pythons_results(frame, tmp_path, capsys):
    source, target, report = (tmp_path / it for it in ("trial.csv", "long.csv", "report.html"))
    frame[["y", "arm"]].to_csv(source, index=False)
    words = ["impute", str(source), "-m", "3", "-o", str(target), "--formula", "y ~ arm", "--fit"]
    words += ["--by", "arm", "--shift", "y=-0.1", "--where", "arm == 1", "--report", str(report)]
    assert run([*words, "--tipping-point", "y", "--term", "arm"]) == 0
    expected = impute_many(frame[["y", "arm"]], 3, formula="y ~ arm", by="arm")
    expected = expected.shift({"y": -0.1}, "arm == 1")
    np.testing.assert_allclose(pd.read_csv(target), expected.long())
    said = capsys.readouterr().err
    assert expected.describe() in said
    assert "model: linear; errors: model-based; rows: 600" in said
    assert f"{expected.fit()['estimate'][1]:.4g}" in said
    assert "excludes zero until" in report.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--weights", "w"], "--weights is for multiple imputation"),
        (["-m", "2", "--fit"], "--fit needs --formula"),
        (["-m", "2", "--where", "a > 1"], "--where needs --shift"),
    ],
)
def test_an_option_without_effect_is_refused(words, message, capsys):
    assert run(["impute", "trial.csv", *words]) == 1
    assert message in capsys.readouterr().err
