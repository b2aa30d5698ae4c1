import numpy as np
import pandas as pd
import pytest

from fillin import FillinError, impute_many
from fillin.cli.app import run

WEEKS = ["week2", "week4", "week12"]


def trial(n=6000):
    """The drug gains 2, 4 and 6, and visits correlate by 0.5. Two in five leave after the first."""
    rng = np.random.default_rng(0)
    arm, age = np.arange(n) % 2, rng.normal(size=n)
    noise = rng.multivariate_normal(np.zeros(3), (1 + np.eye(3)) / 2, n)
    frame = pd.DataFrame(np.outer(arm, [2, 4, 6]) + age[:, None] + noise, columns=WEEKS)
    frame.loc[np.arange(n) // 2 % 5 < 2, WEEKS[1:]] = np.nan
    return frame.assign(arm=arm, age=np.where(rng.random(n) < 0.1, np.nan, age))


def lead(last):
    return last.iloc[1::2].mean() - last.iloc[::2].mean()


@pytest.mark.parametrize("layout", ["columns", "rows"])
@pytest.mark.parametrize(("after", "kept"), [(None, 0), ("copy", 1), ("increments", 2)])
def test_those_who_leave_keep_the_lead_that_is_assumed(layout, after, kept):
    frame, told = trial(), {"by": "arm", "reference": 0, "after": after}
    gone = frame["week12"].isna()
    if layout == "columns":
        copies = impute_many(frame[sorted(frame)], 5, **told)
        last = sum(copy["week12"] for copy in copies) / 5
    else:
        long = frame.reset_index(names="patient").melt(["patient", "arm", "age"], WEEKS, "week")
        long["week"] = long["week"].str[4:].astype(int)
        copies = impute_many(long, 5, group="patient", time="week", **told)
        last = sum(copy["value"][copy["week"] == 12] for copy in copies) / 5
    assert lead((last.reset_index(drop=True) - copies[0]["age"][:6000])[gone]) == pytest.approx(
        kept, abs=0.15
    )


def test_only_the_other_arms_visits_after_leaving_change():
    frame = trial(300)
    frame.loc[5, "week4"] = np.nan
    plain, jumped = (impute_many(frame, 2, by="arm", reference=arm) for arm in (None, 0))
    changed = plain[1] != jumped[1]
    gone = frame["week12"].isna() & (frame["arm"] == 1)
    assert changed.any(axis=1).equals(gone)
    assert list(changed.columns[changed.any()]) == WEEKS[1:]
    assert "jump to reference" in jumped.describe()


def test_a_flag_for_leaving_is_no_covariate():
    frame = trial()
    frame["left"] = gone = frame["week12"].isna()
    (copy,) = impute_many(frame, 1, formula="week12 ~ arm", by="arm", reference=0, fill_all=True)
    assert lead((copy["week12"] - copy["age"])[gone]) == pytest.approx(0, abs=0.2)


def test_the_antidepressant_trial_agrees_with_rbmi(shared_data):
    frame = pd.read_csv(shared_data / "studies" / "antidepressant.csv")
    draws = impute_many(frame, 200, by="arm", reference="placebo")
    effect = draws.fit("week6 ~ arm + baseline").iloc[1]
    assert abs(effect["estimate"]) == pytest.approx(2.13, abs=0.1)
    assert effect["std_error"] == pytest.approx(1.12, abs=0.03)


def test_the_command_line_gives_the_same_copies(tmp_path):
    source, target = tmp_path / "trial.csv", tmp_path / "long.csv"
    trial(200).to_csv(source, index=False)
    words = ["--by", "arm", "--reference", "0", "--after", "copy"]
    assert run(["impute", str(source), "-m", "2", "-o", str(target), *words]) == 0
    expected = impute_many(trial(200), 2, by="arm", reference=0, after="copy")
    np.testing.assert_allclose(pd.read_csv(target), expected.long())


@pytest.mark.parametrize(
    ("rows", "names", "told", "message"),
    [
        (200, {}, {"by": "arm", "after": "copy"}, "needs reference"),
        (200, {}, {"reference": 0}, "needs by"),
        (200, {}, {"by": "arm", "reference": 2}, "no arm 2"),
        (200, {}, {"by": "arm", "reference": 0, "after": "jum"}, "Did you mean 'jump'"),
        (20, {}, {"by": "arm", "reference": 0}, "12 patients"),
        (200, {"week4": "mid", "week12": "end"}, {"by": "arm", "reference": 0}, "one outcome"),
    ],
)
def test_mistakes_are_named(rows, names, told, message):
    with pytest.raises(FillinError, match=message):
        impute_many(trial(rows).rename(columns=names), 2, **told)
