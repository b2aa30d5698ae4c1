"""A page says when a series was out, and shows its fills as the file has them."""

import html
import re

import numpy as np
import pandas as pd
import pytest

import fillin
from fillin.cli.app import run
from fillin.data.tables.schema import TableOptions, to_table
from fillin.profiling.outages import longest_outages
from fillin.report.wording import in_plain_words

OUTAGE = "30 hours, 2024-03-03 02:00 to 2024-03-04 07:00"


@pytest.fixture
def station():
    rng, hours = np.random.default_rng(0), np.arange(240)
    load = (40 + 9 * np.sin(hours / 3.82) + rng.normal(size=240)).round(1)
    latitude = (52.371 + load / 1e5 + rng.normal(0, 1e-5, 240)).round(6)
    frame = pd.DataFrame({"at": pd.date_range("2024-03-01", periods=240, freq="h")})
    frame = frame.assign(
        load=load, latitude=latitude, rare=np.where(hours < 40, rng.random(240), np.nan)
    )
    frame.loc[50:79, "load"] = frame.loc[[7, 100, 101], "latitude"] = np.nan
    return frame


def test_a_run_of_gaps_ends_with_its_series():
    frame = pd.DataFrame({"shop": [*"aaaabbbb"], "day": [1, 2, 3, 4] * 2})
    frame["sales"] = [1, 2, np.nan, np.nan, np.nan, np.nan, np.nan, 5]
    table = to_table(frame[::-1], TableOptions(time="day", group="shop"), timed=True).table
    (outage,) = longest_outages(table)
    assert (len(outage), outage.times) == (3, (1, 3))
    assert frame[::-1]["shop"].iloc[outage.series].tolist() == [*"bbbb"]


def test_a_profile_says_when_the_gaps_fall(station):
    profile = fillin.profile(station)
    assert OUTAGE in profile.to_html()
    labels = [label.get_text() for label in profile.figure("map").axes[0].get_xticklabels()]
    assert labels[0] == "2024-03-02"


def test_a_profile_takes_the_time_and_the_series_by_name(tmp_path, capsys):
    frame = pd.DataFrame({"shop": [*"abababab"], "week": [4, 4, 2, 2, 3, 3, 1, 1]})
    frame["sales"] = [1.5, np.nan, np.nan, 4, np.nan, 2, 7, 5]
    frame.to_csv(path := tmp_path / "sales.csv", index=False)
    assert run(["profile", str(path), "--time", "week", "--group", "shop"]) == 0
    assert "2 rows, 2 to 3" in capsys.readouterr().out


def test_a_profile_lists_only_the_rules_that_bear_on_a_gap():
    a, b, c, d = np.random.default_rng(0).normal(size=(4, 80)).round(2)
    frame = pd.DataFrame({"a": a, "b": b, "total": a + b, "c": c, "d": d, "net": c - d}).round(2)
    frame.loc[:5, "total"] = np.nan
    assert len(fillin.find_rules(frame)) == 2
    assert "The fills obey these rules: total = a + b." in fillin.profile(frame).page().remarks


def test_rules_are_put_in_words_but_names_are_not():
    assert in_plain_words("`a >= b` >= c if d == ' < '") == "`a >= b` is at least c if d is ' < '"


def test_a_method_that_is_worse_than_the_mean_is_never_recommended():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(200, 1)) + 0.3 * rng.normal(size=(200, 3))
    judge = fillin.compare(table, ["sample", "gaussian"], repeats=4, resume=False).judge
    judge.means["time_measure"] = np.where(judge.means.index == "sample", 0.99, 0.1)
    judge = type(judge)(judge.means, judge.trials, judge.score, judge.budget, judge.usable)
    rankings = [judge.ranking(percent / 100) for percent in range(101)]
    assert rankings[0].order[0] == "sample"
    assert "sample" not in {ranking.best for ranking in rankings}
    assert "sample ranks first, but is worse than the mean" in judge.words(rankings[0])


def test_the_page_of_a_fill_agrees_with_the_file_and_the_terminal(station, tmp_path, capsys):
    source, output, report = (tmp_path / name for name in ("in.csv", "out.csv", "page.html"))
    station.to_csv(source, index=False)
    assert run(["impute", str(source), "-o", str(output), "--report", str(report)]) == 0
    page, terminal = html.unescape(report.read_text("utf-8")), capsys.readouterr().err
    assert OUTAGE in page
    assert 'data-chart="series"' in page
    assert "200 hours, 2024-03-02 16:00 to 2024-03-10 23:00. Grade: a guess" in page
    written = pd.read_csv(output, dtype=str)
    cells = re.findall(r'>(\d+)</span> <small>([^<]*)</small>\s*</td><td[^>]*><span[^>]*>(\w+): ([^<]*)<', page)  # fmt: skip  # noqa: E501
    assert len(cells) == len({row for row, *_ in cells}) == 60
    for row, time, column, text in cells:
        assert written[column][int(row) - 1] == text
        assert pd.Timestamp(time) == station["at"][int(row) - 1]
    error = re.search(r"load +30 +12\.5% +(\d\.\d\d)", terminal)[1]
    assert f">{error}<" in page
    (caution,) = (line for line in terminal.splitlines() if "--ignore rare" in line)
    assert caution in page


def test_a_broken_rule_on_gaps_is_cited_as_a_sentence():
    survived = np.arange(40) % 2
    frame = pd.DataFrame(
        {"survived": survived, "boat": np.where(survived, np.arange(40.0) % 7, np.nan)}
    )
    frame.loc[2, "boat"] = 3
    remarks = fillin.profile(frame, rules="boat if survived == 1").page().remarks
    assert "break the rule “boat has a value only if survived is 1” in row 3." in " ".join(remarks)
