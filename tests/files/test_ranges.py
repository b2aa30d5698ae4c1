"""Cells that are ranges: read from a file or declared, filled once, and drawn in each copy."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fillin
from fillin import FillinError, FillinWarning
from fillin.numerics.truncated import truncated_quantiles


def read(frame, **settings):
    content = io.BytesIO(frame.to_csv(index=False).encode())
    return fillin.read(content, **{"fill_censored": True} | settings)


def concentrations(seed, n=300):
    """log(y) = 0.6 z + noise, with two fifths of y below a limit of 0.8."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=n).round(3)
    y = np.exp(0.6 * z + 0.8 * rng.normal(size=n))
    return pd.DataFrame({"z": z, "y": np.where(y < 0.8, "<0.8", y.round(3).astype(str))}), y


@pytest.fixture
def ages():
    rng = np.random.default_rng(0)
    age = rng.integers(20, 70, 200)
    banded = np.arange(200) % 4 == 0
    cells = np.where(banded, [f"{a // 10}0-{a // 10}9" for a in age], age.astype(str))
    worked = (age - 22 + rng.normal(0, 1, 200)).round(1)
    return pd.DataFrame({"age": cells, "worked": worked}), age, banded


@pytest.mark.parametrize("limits", [(-1, 2), (40, np.inf), (-np.inf, -40), (3, 3.5)])
def test_quantiles_between_limits_are_scipys(limits):
    shares = np.array([0.01, 0.5, 0.9])
    found = truncated_quantiles(np.full(3, 1.0), 2.0, 1 + 2 * np.c_[[*limits]], shares)
    assert found == pytest.approx(stats.truncnorm.ppf(shares, *limits, loc=1, scale=2))


@pytest.mark.parametrize(
    ("formula", "slope", "settings"),
    [
        ("log(y) ~ z", 0.6, {}),
        ("log(y) ~ z", 0.6, {"method": "emb"}),
        ("z ~ log(y)", 0.6, {"formula": "z ~ log(y)"}),  # log(y) has a variance of 1, too.
    ],
)
def test_pooled_intervals_cover_the_true_slope(formula, slope, settings):
    copies = (fillin.impute_many(read(concentrations(s)[0]), 10, **settings) for s in range(40))
    pooled = pd.DataFrame([draws.fit(formula).iloc[1] for draws in copies])
    assert ((pooled["low"] < slope) & (slope < pooled["high"])).mean() >= 0.85
    assert pooled["estimate"].mean() == pytest.approx(slope, abs=0.025)
    assert (pooled["fmi"] > 0).all()


@pytest.mark.parametrize(
    "settings",
    [
        *({"method": name} for name in ("auto", "pmm", "norm", "cart", "emb", "knn")),
        {"by": "arm"},
        {"group": "subject"},
        {"group": "subject", "time": "visit"},
    ],
)
def test_each_copy_draws_a_range_anew(settings):
    cells, _ = concentrations(0)
    row = np.arange(len(cells))
    cells = cells.assign(arm=row // 150, subject=row // 3, visit=row % 3)
    cells.loc[::11, "y"], cells.loc[::13, "z"] = "", np.nan
    frame, below = read(cells), cells["y"] == "<0.8"
    draws = fillin.impute_many(frame, 3, **settings)
    copies = np.array([copy["y"] for copy in draws])
    assert ((copies[:, below] > 0) & (copies[:, below] < 0.8)).all()
    assert (np.ptp(copies[:, below], axis=0) > 0).all()
    assert (copies == frame["y"].to_numpy())[:, ~below & (cells["y"] != "")].all()
    assert not draws[0].isna().any(axis=None)
    assert draws.long()["y"][: len(cells)][below].isna().all()
    assert f"{below.sum()} were censored" in draws.describe()
    if "group" not in settings:
        assert not draws.transform(frame[:20])[0].isna().any(axis=None)


@pytest.mark.parametrize("method", ["auto", "mean", "knn", "gaussian", "pmm", "missforest"])
def test_any_method_fills_within_the_range(ages, method):
    cells, age, banded = ages
    filled = fillin.impute(read(cells), method)["age"]
    assert (filled // 10 == age // 10).all()
    assert (filled == age)[~banded].all()
    if method != "mean":  # The middle of each band would be off by 2.5.
        assert (filled - age)[banded].abs().mean() < 1.5


def test_a_range_stays_and_informs_its_row(ages, file, impute):
    cells, age, _ = ages
    file(cells.assign(worked=cells["worked"].mask(np.arange(200) % 8 == 0)).to_csv(index=False))
    assert "Filled 25 gaps" in impute("table.csv -o out.csv --method auto")
    after = pd.read_csv("out.csv", dtype={"age": str})
    assert after["age"].tolist() == cells["age"].tolist()
    assert (after["worked"] - (age - 22)).abs().max() < 8
    impute("table.csv -o copies.csv -m 2 --fill-censored --method auto")
    copies = pd.read_csv("copies.csv")["age"][200:]
    assert (copies // 10 == np.tile(age // 10, 2)).all()


def test_intervals_lie_within_the_range_and_hold_the_truth():
    cells, y = concentrations(1, 600)
    found = fillin.intervals(read(cells), 0.8)
    assert found["row"].tolist() == np.flatnonzero(y < 0.8).tolist()
    assert ((found["low"] > 0) & (found["low"] < found["high"]) & (found["high"] < 0.8)).all()
    assert 0.7 < ((found["low"] < y[y < 0.8]) & (y[y < 0.8] < found["high"])).mean() < 0.95


def test_limits_follow_their_rows_or_are_given_up(ages):
    cells, age, _ = ages
    frame = read(cells).sample(frac=0.8, random_state=0)
    filled = fillin.impute(frame, "gaussian")
    assert (filled["age"] // 10 == age[frame.index] // 10).all()
    assert (filled["age"] != frame["age"]).any()
    assert not filled.attrs.keys() - {"notes"}
    for changed in (frame.reset_index(drop=True), frame.assign(age=frame["age"] * 12)):
        with pytest.warns(FillinWarning, match="taken as exact"):
            assert fillin.impute(changed, "gaussian").equals(changed)


def test_a_month_or_a_year_among_dates_is_a_range_of_days(file, impute):
    rng = np.random.default_rng(0)
    start = pd.Timestamp("2022-01-01") + pd.to_timedelta(rng.integers(0, 700, 120), "D")
    end = start + pd.to_timedelta(rng.integers(1, 9, 120), "D")
    cells = [str(day)[: {0: 7, 5: 4}.get(row % 10, 10)] for row, day in enumerate(start)]
    text = pd.DataFrame({"start": cells, "end": end}).to_csv(index=False)
    file(text)
    impute("table.csv -o out.csv")
    assert Path("out.csv").read_text() == text
    impute("table.csv -o out.csv --fill-censored --method auto")
    after = pd.read_csv("out.csv")["start"]
    assert all(map(str.startswith, after, cells))
    assert (pd.to_datetime(after) < end).all()
    assert (pd.to_datetime(after) - start).abs().max().days < 12


@pytest.mark.parametrize("word", ["Suppressed", "*", "<10"])
def test_a_declared_word_is_a_range_of_counts_but_not_of_rates(file, impute, word):
    rng = np.random.default_rng(0)
    people = rng.integers(10_000, 150_000, 150)
    deaths = rng.poisson(people / 4000).clip(1)
    table = pd.DataFrame(
        {"deaths": deaths, "people": people, "rate": (1e5 * deaths / people).round(1)}
    )
    hidden = deaths < 10
    table = table.astype(str)
    table.loc[hidden, "deaths"], table.loc[hidden, "rate"] = word, word if word[0] != "<" else ""
    file(table.to_csv(index=False))
    impute(f"table.csv -o out.csv --ranges {word}=1:9")
    assert pd.read_csv("out.csv", dtype=str)["deaths"].equals(table["deaths"])
    impute(f"table.csv -o out.csv --ranges {word}=1:9 --fill-censored --method auto")
    after = pd.read_csv("out.csv")[hidden]
    assert after["deaths"].isin(range(1, 10)).all()
    assert after["rate"].to_numpy() == pytest.approx(
        1e5 * after["deaths"] / after["people"], abs=0.06
    )


def test_a_word_may_be_a_range_of_fractions_or_of_one_column():
    cells = pd.DataFrame({"a": [1.5, 2.5, 3.5, "low"], "b": [10.5, 20.5, 30.5, "low"]})
    assert read(cells, ranges={"low": (0, 1)}).iloc[3].tolist() == [0.5, 0.5]
    assert read(cells, ranges={"a=low": (0, 1), "b=low": (0, 10)}).iloc[3].tolist() == [0.5, 5]


@pytest.mark.parametrize("ranges", [{"x": (9, 1)}, {"x": 3}, {"x": (None, None)}, "x", {"x": "ab"}])
def test_bad_ranges_are_refused(ages, ranges):
    with pytest.raises(FillinError, match="lower and an upper limit"):
        read(ages[0], ranges=ranges)


def test_scores_and_codes_are_no_ranges():
    for odd in (["3-1", "2-0", "1-4"], ["10-19"] * 3):
        few = 4 if odd[0] == "10-19" else 12
        cells = [*map(str, range(few)), *odd]
        assert read(pd.DataFrame({"x": cells, "y": 1}))["x"].tolist() == cells


@pytest.fixture
def proteins():
    """Log intensities in two groups. Those below 20 are blank; 15 are off in the second."""
    rng = np.random.default_rng(0)
    truth = rng.normal(25, 2, (300, 1)) + rng.normal(0, 0.3, (300, 8))
    truth[:15, :4], truth[:15, 4:] = truth[:15, :4].clip(24), rng.normal(18, 0.5, (15, 4))
    return pd.DataFrame(np.where(truth < 20, np.nan, truth.round(2)), columns=[*"abcdefgh"])


def test_absent_proteins_fall_below_the_limit(proteins, file, impute):
    file(proteins.to_csv(index=False))
    impute("table.csv -o out.csv --below-limit --method auto")
    copy = fillin.impute_many(proteins, 2, below_limit=True, sweeps=5)[0]
    for filled in (fillin.impute(proteins, below_limit=True), pd.read_csv("out.csv"), copy):
        assert ((filled <= proteins.min()) | (filled == proteins)).all(axis=None)
        assert (filled.iloc[:15, :4].mean(axis=1) - filled.iloc[:15, 4:].mean(axis=1) > 4).all()
    some = fillin.impute(proteins, "gaussian", below_limit="e")
    assert (some["e"][:15] <= proteins["e"].min()).all()


@pytest.mark.parametrize("known", [[5.0], [5.0, 5.0], [0.0, 2.0], [-3.0, 1.0, 4.0]])
def test_a_column_with_hardly_any_values_is_filled_below_them(known):
    frame = pd.DataFrame({"x": [*known, *[np.nan] * 5], "y": np.arange(len(known) + 5.0)})
    for filled in (
        fillin.impute(frame, below_limit=True),
        fillin.impute_many(frame, 2, below_limit=True, sweeps=1)[0],
    ):
        assert filled["x"][len(known) :].between(-100 if known[0] < 0 else 0, known[0]).all()


def test_below_limit_works_or_is_refused(proteins, file, impute):
    labelled = proteins.assign(kind=["a", "b"] * 150)
    for settings in ({"below_limit": "kind"}, {"below_limit": True, "method": "listwise"}):
        with pytest.raises(FillinError, match="below_limit"):
            fillin.impute(labelled, **settings)
    with pytest.raises(FillinError, match="below_limit"):
        fillin.impute_many(proteins, 2, below_limit=True, sweeps=1).transform(proteins)
    file(proteins.to_csv(index=False))
    for option in ("--save-model m.fillin", "--sample-rows 50"):
        assert "--below-limit" in impute(f"table.csv --below-limit {option}", status=1)


def test_ranges_are_no_gaps_in_a_series(file, impute):
    values = np.exp(np.sin(np.arange(120) / 5)).round(2)
    cells = np.where(values < 1.5, "<1.5", values.astype(str))
    cells[24::31] = ""
    table = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=120), "x": cells})
    file(table.drop([8, 22]).to_csv(index=False))
    said = impute("table.csv -o out.csv --method auto --frequency auto --max-gap 1 --fill-censored")
    after = pd.read_csv("out.csv")["x"]
    assert "Mostly gaps" not in said
    assert after.notna().all()
    assert (after.drop([8, 22])[table["x"] == "<1.5"] < 1.5).all()
    assert after[8] > 1.5
