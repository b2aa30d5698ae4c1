"""Awkward but ordinary tables, each with one trait, through the whole command."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fillin.cli.app import run
from fillin.methods.registry import CLASS_NAMES

CASES = Path(__file__).parents[1] / "cases" / "tables"
NAMES = sorted(path.stem for path in CASES.glob("*.csv") if "truth" not in path.name)
MAY_STAY = {"empty_column": "empty", "text_column": "note", "big_integer_ids": "id"}
METHODS = [name for name in CLASS_NAMES if name != "listwise"]


def cells(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False, skip_blank_lines=False)


@pytest.fixture
def fill(tmp_path):
    def call(source, method="auto"):
        source = CASES / f"{source}.csv" if isinstance(source, str) else source
        assert run(["impute", str(source), "-o", str(tmp_path / "o.csv"), "--method", method]) == 0
        return cells(source), cells(tmp_path / "o.csv")

    return call


@pytest.fixture
def fills(fill):
    def call(name, column):
        before, after = fill(name)
        return after[column][before[column] == ""]

    return call


@pytest.mark.parametrize("method", METHODS)
def test_every_method_fills_every_table(fill, capsys, method):
    for name in NAMES:
        before, after = fill(name, method)
        assert after.where(before != "", "").equals(before), name
        left = [column for column in after if (after[column] == "").any()]
        assert left in ([], [MAY_STAY.get(name)]), name
        assert all(f"{column} (" in capsys.readouterr().err for column in left), name
        assert not after.isin(["nan", "inf", "-inf"]).any(axis=None), name


@pytest.mark.parametrize("name", ["near_duplicate_column", "tiny_units", "huge_units"])
def test_strong_relations_are_recovered(fill, name):
    before, after = fill(name)
    truth = pd.read_csv(CASES / f"{name}.truth.csv")
    errors = ((after.astype(float) - truth)[before == ""] ** 2).mean() ** 0.5 / truth.std()
    assert errors.max() < 0.05
    original, again = fill(f"{name}.truth")
    assert again.equals(original)


def test_units_do_not_matter(fill):
    tiny, huge = (fill(name)[1].astype(float) for name in ("tiny_units", "huge_units"))
    np.testing.assert_allclose(tiny * [1, 1, 1e21], huge, rtol=1e-6)


def test_an_empty_column_changes_nothing(fill, tmp_path):
    before, after = fill("empty_column")
    before.drop(columns="empty").to_csv(tmp_path / "without.csv", index=False)
    assert fill(tmp_path / "without.csv")[1].equals(after.drop(columns="empty"))


def test_names_change_nothing(fill, tmp_path):
    before, after = fill("odd_column_names")
    before.to_csv(tmp_path / "plain.csv", index=False, header=list("abcdefgh"))
    assert (fill(tmp_path / "plain.csv")[1].to_numpy() == after.to_numpy()).all()


def test_an_empty_row_gets_central_values(fill):
    before, after = fill("empty_row")
    known = before.replace("", np.nan).astype(float)
    assert ((after.astype(float).iloc[29] - known.mean()).abs() < 0.5 * known.std()).all()


def test_labels_that_go_together(fill):
    before, after = fill("all_categorical")
    teams = [{"red", "round", "small"}, {"green", "square", "medium"}, {"blue", "flat", "large"}]
    pairs = [
        (set(old) - {""}, set(new)) for old, new in zip(before.values, after.values, strict=True)
    ]
    checks = [new == team for old, new in pairs for team in teams if len(old) == 2 and old < team]
    assert checks == [True] * 25


@pytest.mark.parametrize(
    ("name", "column", "pattern"),
    [
        ("constant_column", "constant", r"7\.50*"),
        ("one_observed_value", "rare", r"3\.250*"),
        ("integer_counts", "count", r"\d+"),
        ("booleans", "flag", "TRUE|FALSE"),
        ("dates", "date", r"20(19|20)-(0[1-9]|1[0-2])-\d\d"),
        ("leading_zero_codes", "code", "007|010|042|00501"),
        ("None_is_a_category", "damage", "None|Minor|Major"),
        ("big_integer_ids", "id", ""),
    ],
)
def test_fills_are_of_their_columns_kind(fills, name, column, pattern):
    found = fills(name, column)
    assert len(found) > 0
    assert all(re.fullmatch(pattern, text) for text in found)


def test_fills_stay_in_range(fill, fills):
    single = fills("single_column", "a").astype(float)
    assert (list(single.index + 1), single.nunique()) == ([4, 12, 13, 21], 1)
    assert 9.7 < single.iloc[0] < 10.1
    assert fills("one_extreme_outlier", "a").astype(float).between(0, 20).all()
    before, after = fill("ninety_percent_missing")
    assert after.astype(float)[before == ""].stack().dropna().between(5, 15).sum() == 648
