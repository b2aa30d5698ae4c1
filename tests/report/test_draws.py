import html
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fillin
from fillin.cli.app import run
from fillin.data.tables.columns import Column
from fillin.report.draws import Drawn, drawn_columns


@pytest.fixture(scope="module")
def children():
    """Weight curves with age, so that a straight line makes infants weigh less than nothing."""
    rng = np.random.default_rng(0)
    age = rng.uniform(0, 18, 300)
    frame = pd.DataFrame({"noise": rng.normal(size=300), "age": age, "empty": np.nan})
    weight = (1 + age**2 / 15) * rng.lognormal(0, 0.1, 300)
    return frame.assign(weight=np.where(rng.random(300) < 0.3, np.nan, weight))


@pytest.mark.filterwarnings("ignore:These columns")
def test_the_share_out_of_range_is_that_of_the_copies(children):
    draws = fillin.impute_many(children, 4, "norm", random_state=7)
    weights = np.array([copy["weight"][children["weight"].isna()] for copy in draws])
    (drawn,) = drawn_columns(draws)
    assert drawn.predictor.name == "age"
    assert drawn.out_of_range.sum() == (weights < 0).sum() > 0
    page = draws.page()
    assert f"such as {weights.min():.4g}, where known values run from" in page.remarks[0]
    assert (page.facts["as the seed"], page.remarks[-1]) == (
        "7",
        "Left as gaps (empty): empty (300).",
    )


def test_a_category_is_out_of_range_far_from_its_own_rows():
    stage = Column("stage", "categorical", ("early", "late"))
    known = np.array([[8, 9, 10, 11, 12, 14, 15, 16, 17, 20], [0] * 5 + [1] * 5], float)
    draws = np.array([[1, 1, 13, 12, 19], [0, 1, 0, 1, 0]], float)
    drawn = Drawn(stage, Column("age", "number"), known, draws)
    assert drawn.out_of_range.tolist() == [False, True, False, False, True]
    assert drawn.rules == ["stage == 'early' if age < 8"]


def test_the_remedy_is_a_command_that_mends_the_draws(children, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    children.to_csv("my kids.csv", index=False, na_rep="gone")
    options = "-m 3 --method norm --set sweeps=3 --missing gone -o long.csv --report r.html"
    assert run(["impute", "my kids.csv", *options.split()]) == 0
    assert pd.read_csv("long.csv")["weight"].min() < 0
    report = html.unescape(Path("r.html").read_text(encoding="utf-8"))
    assert "<title>Multiple imputation: my kids.csv" in report
    assert "drawing again with --method auto." in report
    assert run(shlex.split(re.search("<code>fillin (.+)</code>", report)[1])) == 0
    assert pd.read_csv("long.csv")["weight"].min() >= 0
