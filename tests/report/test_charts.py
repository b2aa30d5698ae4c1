import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fillin
from fillin.methods.registry import CLASS_NAMES
from fillin.report.frontier import unbeaten
from fillin.report.style import method_marks


def test_the_frontier_holds_those_that_nothing_beats_on_both():
    costs, seconds = np.array([[1, 9], [5, 1], [5, 2], [3, 3], [4, 4], [3, 3]]).T
    assert unbeaten(costs, seconds).tolist() == [True, True, False, True, False, True]


def test_a_method_has_its_own_mark_whatever_its_company():
    marks = method_marks([*CLASS_NAMES, "theirs", "others"])
    assert len({(mark.colour, mark.marker) for mark in marks.values()}) == len(marks)
    assert method_marks(["theirs", "knn"])["knn"] == marks["knn"]
    arms = ["mean", "user-knn", "pmm + user-knn", "mean + user-knn", "recommend everything"]
    assert len({mark.colour for mark in method_marks(arms).values()}) == len(arms)


def test_the_frontier_names_every_method_that_it_draws(comparison, awkward_names):
    (legend,) = comparison.figure("frontier").legends
    assert {text.get_text() for text in legend.texts} == {awkward_names[0], "median", "mean"}


def test_the_map_shows_a_single_gap_where_it_is():
    values = np.ones((1000, 1))
    values[600] = np.nan
    shown = fillin.profile(values).figure("map").axes[0].images[0].get_array()
    assert np.flatnonzero(shown.filled(0)).tolist() == [600 * shown.size // 1000]


def test_a_grid_draws_the_leading_score_against_the_share_hidden():
    result = fillin.compare(
        fillin.datasets.poisson(), "bias", task="ratings",
        rates=[0.2, 0.6], sizes=[30, 60], repeats=2, resume=False,
    )  # fmt: skip
    expected = result.runs.query("method == 'bias'").groupby("rate")["error"].mean()
    drawn = result.figure("error").axes[0].lines[0].get_xydata()
    assert drawn == pytest.approx(expected.reset_index().to_numpy())


def test_the_scripts_of_the_studies_can_draw_their_figures():
    draw = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "study_figures.py"))
    rng = np.random.default_rng(0)
    scores = ["list_length", "recall", "precision", "seconds", "nrmse"]
    runs = pd.DataFrame(rng.random((200, 5)), columns=scores).assign(
        method="a", package="b", domain="c", rows=[30, 30, 600, 600] * 50, columns=5
    )
    runs["rate"] = [0.2, 0.6] * 100
    means = runs.query("rows == 30").groupby("rate")
    expected = 2 / (1 / means["precision"].mean() + 1 / means["recall"].mean())
    drawn = draw["against_rate"](runs, "f1").axes[0].lines[0].get_ydata()
    assert drawn == pytest.approx(expected.to_numpy())
    assert draw["exploration"](fillin.datasets.poisson(50)).axes
    assert draw["boxes"](runs, "nrmse", "method").axes
    assert draw["sparsity"](runs).axes
    assert draw["against_size"](runs).axes


def test_several_tables_are_broken_down_by_data_set_and_domain():
    rng = np.random.default_rng(0)
    tables = {name: pd.DataFrame(rng.normal(size=(80, 4)).cumsum(axis=1)) for name in "abc"}
    domains = {"a": "sales", "b": "sales", "c": "sports"}
    result = fillin.compare(tables, "sample", samples=4, domains=domains, resume=False)
    for section, key in zip(result.page().sections[1:], ("data", "domain"), strict=True):
        errors = result.runs.pivot_table("error", key, "method")
        assert {row[0].text: (row[1].text, row[2].text) for row in section.listing.rows} == {
            name: (f"{row[result.best]:.3f}", row.idxmin()) for name, row in errors.iterrows()
        }
