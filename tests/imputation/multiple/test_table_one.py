"""Table 1, against what R gave on the same copies."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import binomtest

from fillin import FillinError, impute_many
from fillin.cli.app import run
from fillin.data.frames.frame import Frame
from fillin.imputation.multiple.study import Study
from fillin.imputation.multiple.table_one import table_one

RECORDED = Path(__file__).parent / "recorded"
IN_R = json.loads((RECORDED / "models.json").read_text(encoding="utf-8"))
STACKED = pd.read_csv(RECORDED / "study_copies.csv")
ORIGINAL, *COPIES = (table.reset_index(drop=True) for _, table in STACKED.groupby(".imp"))
SMALL = ORIGINAL[["arm", "age", "x", "g", "rare"]]


def summary(name, **study):
    rows, _ = table_one(Frame.of(ORIGINAL), COPIES, [name], Study(**study), None, 0.95)
    return pd.DataFrame(rows).set_index(["value", "group"])


def test_numbers_are_as_in_r():
    found = summary("x", by="arm").loc[""]
    treated = found.loc["arm = 1"].to_dict()
    treated |= {"estimate": treated["mean"], "variance": treated["sd"] ** 2}
    expected = IN_R["mean_in_arm"] | IN_R["spread_in_arm"]
    for key in ("estimate", "low", "high", "variance", "q1", "median", "q3"):
        assert treated[key] == pytest.approx(expected[key][0], rel=1e-6), key
    assert treated["imputed"] == ORIGINAL["x"][ORIGINAL["arm"] == 1].isna().mean()
    arms = found[1:]
    assert treated["smd"] == pytest.approx(np.ptp(arms["mean"]) / (arms["sd"] ** 2).mean() ** 0.5)


def test_a_share_honours_weights_and_clusters():
    found, expected = (
        summary("g", weights="w", group="site").loc["b", "all"],
        IN_R["weighted_share"],
    )
    assert found["mean"] == pytest.approx(expected["estimate"][0])
    assert found["high"] - found["low"] == pytest.approx(4.1 * expected["std_error"][0], rel=0.05)


def test_a_rare_share_has_wilsons_interval():
    found = summary("rare", by="t").loc["1"]
    for group, count, rows in ("all", 6, 150), ("t = 1", 0, 30):
        expected = binomtest(count, rows).proportion_ci(method="wilson")
        assert found.loc[group, ["low", "high"]].tolist() == pytest.approx(expected, rel=0.1)


def test_the_text_of_groups_that_were_imputed_themselves():
    table = impute_many(pl.from_pandas(SMALL), 2).table_one("g", where="age >= 30")
    assert table.columns == [
        "column",
        "statistic",
        "all",
        *(f"g = {g}" for g in "abc"),
        "smd",
        "imputed",
    ]
    ages = SMALL["age"][SMALL["age"] >= 30]
    assert table["all"][0] == str(len(ages))
    line = table.filter(column="age", statistic="mean (SD)")
    assert line["all"][0] == f"{ages.mean():.1f} ({ages.std():.1f})"


@pytest.mark.parametrize(
    ("told", "message"),
    [
        ({"by": "x"}, "two rows or more"),
        ({"by": "ag"}, "no column"),
        ({"where": "age < 0"}, "has 0"),
    ],
)
def test_mistakes_are_named(told, message):
    with pytest.raises(FillinError, match=message):
        impute_many(SMALL, 2).table_one(**told)


def test_the_command_line_prints_it(tmp_path, capsys):
    SMALL.to_csv(tmp_path / "study.csv", index=False)
    words = ["impute", str(tmp_path / "study.csv"), "-m", "2", "-o", str(tmp_path / "long.csv")]
    assert run([*words, "--table-one", "--table-by", "arm"]) == 0
    said = capsys.readouterr().err
    assert all(cell in said for cell in impute_many(SMALL, 2).table_one("arm")["arm = 1"])
