"""One small result of each kind, on columns whose names would do harm if taken for markup."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fillin
from fillin.core.runtime import Run
from fillin.data.tables.schema import TableOptions
from fillin.imputation.pipeline import fill_frame
from fillin.imputation.trust import held_out_errors
from fillin.report.filling import filling_page


@pytest.fixture(scope="session")
def awkward_names():
    return ["<script>x()</script>", r"$x_1$ $\bad{$", "[red]名前[/b]"]


@pytest.fixture(scope="session")
def awkward_table(awkward_names):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(120, 1)) + 0.3 * rng.normal(size=(120, 3))
    frame = pd.DataFrame(values, columns=awkward_names)
    frame[awkward_names[2]] = np.where(values[:, 2] > 0, "<img src=x>", "\x1b[2J$a$")
    return frame.mask(rng.random(frame.shape) < 0.15)


@pytest.fixture(scope="session")
def comparison(awkward_table, awkward_names):
    """The accurate method is made out to be slow, so that the weights decide."""
    methods = {awkward_names[0]: "gaussian", "median": "median"}
    result = fillin.compare(awkward_table, methods, rates=[0.1, 0.3], repeats=2, resume=False)
    measures = {awkward_names[0]: (0.75, 0.4), "median": (0.4, 0.9), "mean": (0.5, 0.8)}
    standings = result.standings.copy()
    standings[["accuracy_measure", "time_measure"]] = [measures[m] for m in standings["method"]]
    judge = replace(result.judge, means=standings.set_index("method"))
    return replace(result, standings=standings, judge=judge)


@pytest.fixture(scope="session")
def pages(awkward_table, awkward_names, comparison):
    draws = fillin.impute_many(awkward_table, m=3, method="norm")
    ratings = pd.DataFrame({"user": np.arange(36) // 3, "item": awkward_names * 12})
    ratings["rating"] = np.random.default_rng(0).integers(1, 6, 36)
    outcome = fill_frame(awkward_table, fillin.methods.Gaussian(), TableOptions(), Run())
    return {
        "table": fillin.profile(awkward_table).page(),
        "ratings": replace(fillin.profile(ratings), source=awkward_names[0]).page(),
        "comparison": comparison.page(),
        "fill": filling_page(outcome, held_out_errors(outcome, Run())),
        "imputations": draws.page(),
        "overimputations": draws.overimpute(0.5, 3).page(),
    }


@pytest.fixture(scope="session")
def documents(pages):
    return {name: page.html() for name, page in pages.items()}


@pytest.fixture(scope="session")
def faults_script():
    return Path(__file__).with_name("faults.js").read_text()


@pytest.fixture(params=["table", "ratings", "comparison", "fill", "imputations", "overimputations"])
def document(documents, request):
    return documents[request.param]
