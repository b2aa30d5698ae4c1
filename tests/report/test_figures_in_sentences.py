"""Each figure in a profile's sentences, read back from the text and counted again in pandas."""

import re

import numpy as np
import pandas as pd
import pytest

import fillin
from fillin.profiling import tables

LINK = re.compile(
    r"(.+)% \((\d+) of (\d+)\) of rows where (\w+) is (above|at most|one of|) ?(.+); "
    r"(.+)% \((\d+) of (\d+)\) of the rest"
)


@pytest.fixture(scope="module")
def passengers():
    """Gaps that hang on a class, on a number and on towns; the last two have gaps themselves."""
    rng, rows = np.random.default_rng(0), 900
    deck, fare = rng.integers(1, 4, rows), rng.lognormal(3, 1, rows)
    town = rng.choice(["Cork, Ireland", "Oslo", "Paris, France", "York"], rows)
    age, bags, meals = rng.normal(size=(3, rows))
    columns = {
        "age": (age, np.where(deck == 3, 0.4, 0.05)),
        "fare": (fare, 0.2),
        "town": (town, 0.3),
        "bags": (bags, np.where(fare > 40, 0.7, 0.1)),
        "meals": (meals, np.where(np.char.count(town, ","), 0.6, 0.05)),
    }
    holed = {
        name: pd.Series(v).mask(rng.random(rows) < rate) for name, (v, rate) in columns.items()
    }
    return pd.DataFrame(holed).assign(deck=deck)


def sentences(frame):
    page = fillin.profile(frame).page()
    rows = page.sections[1].listing.rows
    return page, {row[0].text: row[1].text for row in rows}


def check_link(frame, column, sentence):
    found = LINK.fullmatch(re.sub(r"(?<=\d),(?=\d)", "", sentence))
    predictor, side, value = found.group(4, 5, 6)
    values = frame[predictor]
    if side in ("above", "at most"):
        inside = values > float(value) if side == "above" else values <= float(value)
    elif side:
        inside = values.isin(re.findall("“(.+?)”", value) or value.split(", "))
    else:
        inside = values == float(value)
    for rows, (share, gaps, count) in ((inside, (1, 2, 3)), (~inside, (7, 8, 9))):
        missing = frame[column][rows].isna()
        assert (int(found[gaps]), int(found[count])) == (missing.sum(), rows.sum())
        assert float(found[share]) == pytest.approx(100 * missing.mean(), abs=0.5)
    return predictor


@pytest.mark.parametrize("visits", [10**9, 5000])
def test_links_count_every_row(passengers, visits, monkeypatch):
    monkeypatch.setattr(tables, "_LINK_VISITS", visits)
    named = {
        name: check_link(passengers, name, it) for name, it in sentences(passengers)[1].items()
    }
    assert named == {"age": "deck", "bags": "fare", "meals": "town"}


def test_titanics_ages_are_traced_to_third_class(shared_data):
    frame = fillin.read(shared_data / "wild" / "titanic3.xls")
    assert check_link(frame, "age", sentences(frame)[1]["age"]) == "pclass"


def test_the_other_figures(passengers):
    page, gaps = sentences(passengers)[0], passengers.isna()
    complete = passengers.dropna()
    lost = 1 - complete.size / passengers.count().sum()
    assert page.verdict.startswith(f"{gaps.mean(axis=None):.0%} of the cells are missing")
    assert page.facts["gaps"] == f"{gaps.sum(axis=None):,}"
    assert page.facts["of rows complete"] == f"{len(complete) / 900:.0%}"
    assert f"leave {len(complete)} of 900, and throw away {lost:.0%} of" in page.remarks[1]
    name, *means = re.search(
        r"mean of (\w+) would move from (.+) to (.+)\.", page.remarks[1]
    ).groups()
    expected = [passengers[name].mean(), complete[name].mean()]
    assert [*map(float, means)] == pytest.approx(expected, rel=1e-3)
    patterns = gaps.value_counts(normalize=True)
    cover = f"Of {len(patterns)} patterns, these cover {patterns.iloc[:10].sum():.0%} of the rows."
    assert cover in page.sections[2].listing.caption


def test_gaps_that_impute_leaves_are_not_offered_for_filling():
    area, depth = np.random.default_rng(0).normal(size=(2, 200))
    frame = pd.DataFrame({"pool": area.clip(0), "depth": np.where(area > 0, depth, np.nan)})
    page = fillin.profile(frame).page()
    assert (page.command, page.headline[1]) == ("", "By default none of them is filled.")
    assert "can bias" not in " ".join(page.sections[1].paragraphs)
    frame["age"] = np.where(np.arange(200) % 10, depth + area, np.nan)
    with pytest.warns(UserWarning, match="left"):
        left = fillin.impute(frame).isna().sum(axis=None)
    assert (
        f"20 of the {left + 20} gaps are filled, and {left} are left" in sentences(frame)[0].verdict
    )
