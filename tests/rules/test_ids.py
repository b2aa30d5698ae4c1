"""A column that looks like an id is filled if held-out cells show that it can be predicted."""

import numpy as np
import pandas as pd
import pytest

import fillin

pytestmark = pytest.mark.filterwarnings("ignore::fillin.FillinWarning")


def filled_and_true(frame, name, gaps):
    filled = fillin.impute(frame.assign(**{name: frame[name].mask(gaps)}), effort="fast")
    return filled[name][gaps], frame[name][gaps]


@pytest.mark.parametrize("name", ["zip", "StoreID"])
def test_a_code_that_follows_from_the_place_is_filled(name):
    rng = np.random.default_rng(0)
    area = rng.integers(36, size=800)
    frame = pd.DataFrame(np.c_[area // 6, area % 6] + rng.normal(0, 0.1, (800, 2)), columns=[*"xy"])
    frame[name] = [f"z{95800 + code}" for code in rng.permutation(36)[area]]
    filled, true = filled_and_true(frame, name, rng.random(800) < 0.2)
    assert (filled == true).mean() > 0.9


def test_an_age_that_determines_its_band_is_no_id():
    rng = np.random.default_rng(0)
    age = rng.integers(20, 60, 600)
    frame = pd.DataFrame({"age": age, "band": np.array([*"dbca"])[age // 10 - 2]})
    filled, true = filled_and_true(frame, "age", rng.random(600) < 0.2)
    assert (filled // 10 == true // 10).all()


def test_a_year_is_a_number_whatever_follows_in_its_name():
    frame = pd.DataFrame({"yearID": np.arange(1900, 2000).repeat(3)})
    frame["pay"] = frame.yearID + np.random.default_rng(0).normal(0, 3, 300)
    filled, true = filled_and_true(
        frame.sample(frac=1, random_state=0), "yearID", np.arange(300) < 40
    )
    assert (filled - true).abs().mean() < 4


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("lines", [1, 3, 12])
def test_guests_get_no_customer_number(lines, shuffled):
    rng = np.random.default_rng(lines)
    order = np.arange(150).repeat(lines)
    frame = pd.DataFrame({"minute": order * 7.0, "price": rng.gamma(2, 3, len(order))})
    frame["customer_id"] = 12_000 + rng.integers(20, size=150)[order]
    rows = rng.permutation(len(order)) if shuffled else np.arange(len(order))
    guests = (rng.random(150) < 0.25)[order]
    filled, _ = filled_and_true(frame.iloc[rows], "customer_id", guests[rows])
    assert filled.isna().all()
