import io
from dataclasses import replace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from rich.console import Console

import fillin
from fillin.comparison.result import Usage
from fillin.core.runtime import Run
from fillin.data.tables.schema import TableOptions
from fillin.imputation.pipeline import fill_frame
from fillin.imputation.trust import held_out_errors
from fillin.methods.registry import resolve
from fillin.report.filling import filling_page
from fillin.report.wording import all_shortened, duration, named, percent, value_of


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize("name", ["map", "histograms"])
def test_a_figure_saves_with_names_as_text(pages, awkward_names, name):
    figure, drawing = pages["table"].figure(name), io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(drawing, format="svg")
    assert f">{awkward_names[1]}</text>" in drawing.getvalue()


def test_a_figure_shows_itself_and_leaves_matplotlib_as_it_was(comparison):
    before = matplotlib.rcParams.copy()
    assert comparison.figure()._repr_png_().startswith(b"\x89PNG")
    assert matplotlib.rcParams.copy() == before
    with pytest.raises(fillin.FillinError, match="Did you mean 'frontier'"):
        comparison.figure("frontiers")


def test_the_terminal_shows_names_as_text(pages, awkward_names):
    console = Console(file=io.StringIO(), width=200)
    replace(pages["fill"], remarks=["\x1b[2J"]).show(console)
    shown = console.file.getvalue()
    assert all(name in shown for name in awkward_names)
    assert "\x1b" not in shown
    assert r"\x1b[2J" in shown


def test_a_notebook_gets_the_top_of_the_report_and_no_script(comparison):
    fragment = comparison._repr_html_()
    assert "<table" in fragment
    assert fragment.count("<figure") == 1
    assert "<script" not in fragment
    assert "mathjax_ignore" in fragment


def used_by(comparison, *usage):
    return replace(comparison, usages={comparison.best: Usage(*usage)})


def test_the_next_step_suits_the_caller(comparison):
    assert repr(used_by(comparison, "a_call()")).endswith("Next: a_call()")
    assert repr(used_by(comparison, "a_call()", (), "a command")).endswith("Next: a command")


def test_a_long_command_stays_on_one_line(comparison):
    console = Console(file=io.StringIO(), width=60)
    used_by(comparison, "word " * 30 + "end").show(console)
    assert console.file.getvalue().endswith("Next: " + "word " * 30 + "end\n")


def test_a_failed_method_is_listed_last_with_its_reason(awkward_table):
    class Broken:
        def fit_transform(self, data):
            raise RuntimeError("no licence")

        fit = transform = fit_transform

    result = fillin.compare(awkward_table, {"broken": Broken()}, repeats=2, resume=False)
    assert "broken failed" in repr(result)
    assert "broken did not finish: RuntimeError: no licence" in result.to_html()


def test_a_report_does_not_replace_a_data_file(comparison, tmp_path):
    (path := tmp_path / "data.csv").write_text("a,b")
    with pytest.raises(fillin.FillinError, match=r"should end in \.html"):
        comparison.to_html(path)
    assert path.read_text() == "a,b"


@pytest.mark.parametrize(
    ("method", "verdict"),
    [
        (
            "gaussian",
            "Filled 15 gaps in 2 columns. The grade is “good” for 1 column and "
            "“a guess” for 1 column.",
        ),
        ("listwise", "Dropped 15 of 200 rows for their gaps, and filled none."),
    ],
)
def test_the_verdict_of_a_fill(method, verdict):
    x, noise = np.random.default_rng(0).normal(size=(2, 200))
    frame = pd.DataFrame({"x": x, "y": x + 0.1 * noise, "z": noise[::-1], "void": np.nan})
    frame.loc[:9, "y"] = frame.loc[10:14, "z"] = np.nan
    outcome = fill_frame(
        frame.assign(pool=np.nan), resolve(method), TableOptions(ignore="pool"), Run()
    )
    page = filling_page(outcome, held_out_errors(outcome, Run()))
    assert page.verdict == verdict
    if method != "listwise":
        left = ["Left as gaps (empty): void (200).", "Left as gaps (ignored): pool (200)."]
        assert page.remarks[:2] == left


def test_a_fill_shows_a_bounded_number_of_rows_in_order_with_the_widest_interval():
    x, noise = np.random.default_rng(0).normal(size=(2, 400))
    frame = pd.DataFrame({"x": x, "y": x + noise * np.exp(x) / 3, "secret": "hidden"})
    frame.loc[::4, "y"] = np.nan
    outcome = fill_frame(
        frame, resolve("auto"), TableOptions(ignore="secret"), Run(), keep_model=True
    )
    page = filling_page(outcome, np.full(2, 0.5), level=0.8)
    rows = page.sections[2].listing.rows
    intervals = fillin.intervals(frame, level=0.8, ignore="secret")
    widest = intervals.loc[(intervals["high"] - intervals["low"]).idxmax()]
    shown = {int(row[0].text): [cell.text + cell.note for cell in row[1:]] for row in rows}
    assert [*shown] == sorted(shown)
    assert shown[widest.row + 1] == [
        f"y: {widest.value:.15g}({widest.low:.4g} to {widest.high:.4g})",
        f"x: {x[widest.row]:.15g}",
    ]
    assert "--mark" in page.sections[2].paragraphs[0]
    assert len(rows) == 60
    assert "holds rows of your data" in page.remarks[-1]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "columns",
    [
        {"one": [1.0]},
        {"empty": [np.nan, np.nan]},
        {"constant": [7, 7, None], "nested": [[1], None, [2]]},
        {"day": pd.to_datetime(["2020-01-01", None]), "span": pd.to_timedelta([1, 5], unit="h")},
    ],
)
def test_degenerate_tables_have_a_report(columns):
    assert "missing" in fillin.profile(pd.DataFrame(columns)).to_html()


def test_wording():
    shares = [0, 1e-6, 0.052, 0.5, 0.996, 0.99999, 1]
    assert list(map(percent, shares)) == ["0%", "<0.1%", "5.2%", "50%", "99.6%", ">99.9%", "100%"]
    assert list(map(duration, [0.0123, 0.09999, 0.9999, 600])) == [
        "12 ms",
        "100 ms",
        "1 s",
        "10 min",
    ]
    names = ["temperature_max", "temperature_min", "precipitation"]
    assert all_shortened(names, 8) == ["te…_max", "te…_min", "precipi…"]


def test_names_stay_apart():
    names = [f"Blood pressure at the {visit} visit (mmHg, seated)" for visit in ("first", "final")]
    names += [f"{'a' * 20}{one}{'b' * 20}{two}{'c' * 20}" for one in "12" for two in "12"]
    short = all_shortened(names, 18)
    assert "first" in short[0]
    assert "final" in short[1]
    assert len(set(short)) == 6
    assert max(map(len, short)) <= 18
    assert named(["Paris, France", "Oslo"]) == "“Paris, France”, “Oslo”"


def test_a_date_past_the_year_9999():
    assert value_of("date", 253_402_300_800) == "10000-01-01"
