"""What `auto` promises beyond the contract. Each table is built so that the answer is known."""

import numpy as np
import pandas as pd
import pytest

import fillin


def hide(truth, rate=0.15, seed=1):
    return truth.mask(np.random.default_rng(seed).random(truth.shape) < rate)


def error(filled, truth, holed, column):
    """RMSE over a column's gaps, in standard deviations."""
    gaps = holed[column].isna()
    return np.sqrt(np.mean((filled[column] - truth[column])[gaps] ** 2)) / truth[column].std()


def related(rows, columns=4, noise=0.5, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.normal(size=(rows, 1)) + noise * rng.normal(size=(rows, columns)))


@pytest.fixture
def rng():
    return np.random.default_rng(2)


@pytest.mark.parametrize("effort", ["fast", "normal"])
@pytest.mark.parametrize("rows", [25, 600])
def test_a_total_and_its_parts_are_recovered(rng, rows, effort):
    truth = pd.DataFrame(rng.gamma(2, 10, (rows, 3)), columns=["a", "b", "c"])
    truth["total"] = truth.sum(axis=1)
    holed = hide(truth, 0.1)
    one_gap = holed.isna().sum(axis=1) == 1
    filled = fillin.impute(holed, effort=effort)
    np.testing.assert_allclose(filled[one_gap], truth[one_gap], atol=0.02)


def test_a_product_is_recovered(rng):
    truth = pd.DataFrame(
        {"price": rng.lognormal(2, 0.5, 300), "amount": rng.lognormal(1, 0.5, 300)}
    )
    truth["cost"] = truth.price * truth.amount
    holed = hide(truth)
    one_gap = holed.isna().sum(axis=1) == 1
    np.testing.assert_allclose(fillin.impute(holed)[one_gap], truth[one_gap], rtol=0.01)


def test_an_exact_relation_reaches_beyond_the_training_range(rng):
    train = pd.DataFrame(rng.random((200, 2)), columns=["a", "b"]).eval("total = a + b")
    new = pd.DataFrame({"a": [5.0], "b": [7.0], "total": [np.nan]})
    assert fillin.Imputer().fit(hide(train)).transform(new).total[0] == pytest.approx(12, abs=0.01)


@pytest.mark.parametrize("effort", ["fast", "normal", "best"])
def test_curves_are_found(rng, effort):
    x = rng.uniform(-3, 3, 400)
    truth = pd.DataFrame({"x": x, "y": np.sin(2 * x) + 0.05 * rng.normal(size=400)})
    holed = truth.assign(y=hide(truth).y)
    assert (
        error(fillin.impute(holed, effort=effort), truth, holed, "y") < 0.11
    )  # The noise is 0.07.


def test_an_outlier_drags_nothing_with_it():
    truth = related(200)
    holed = hide(truth)
    clean = fillin.impute(holed)
    row = holed.index[holed[0].notna() & holed[1].isna()][0]
    holed.loc[row, 0] = 1e6
    filled = fillin.impute(holed)
    assert filled.loc[row, 0] == 1e6
    assert filled.where(holed.isna()).abs().max().max() < 4
    assert error(filled, truth, holed, 1) < 1.1 * error(clean, truth, holed, 1)


def test_a_vast_value_that_its_group_repeats_is_believed(rng):
    country = rng.permutation(np.arange(60).repeat(10))
    people = np.append(1400, rng.uniform(1, 300, 59))[country] * rng.uniform(0.95, 1.05, 600)
    holed = pd.DataFrame({"country": country.astype(str), "people": people})
    rows = np.flatnonzero(country == 0)[:2]
    holed.loc[[*rows, *range(0, 600, 17)], "people"] = np.nan
    filled = fillin.impute(holed, categorical="country")
    np.testing.assert_allclose(filled.people[rows], 1400, rtol=0.2)


def test_one_reading_after_an_outage_is_no_trend(rng):
    used = 12 + rng.normal(size=120)
    used[24], used[20:24] = used[20:25].sum(), np.nan
    holed = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=120), "used": used})
    filled = fillin.impute(holed, time="day").used
    np.testing.assert_allclose(filled[20:24], 12, atol=2)
    assert filled[24] == used[24]


def test_an_outlier_in_a_new_row_is_not_believed():
    imputer = fillin.Imputer().fit(related(200))
    filled = imputer.transform(pd.DataFrame([[1e6, np.nan, 1.0, 1.0]]))
    assert 0.4 < filled.loc[0, 1] < 1.4


def test_nor_is_one_in_a_column_of_few_values():
    x = np.arange(7.0)
    imputer = fillin.Imputer().fit(
        pd.DataFrame({"x": x, "y": 2 * x + [0.1, -0.1, 0, 0, 0, 0.1, 0]})
    )
    assert 0 < imputer.transform(pd.DataFrame({"x": [1e9], "y": [np.nan]})).y[0] < 12


def test_columns_that_nothing_predicts_get_their_centres(rng):
    noise = {name: rng.normal(size=500) for name in "abcdef"}
    holed = hide(related(500).assign(**noise, coin=rng.choice(["h", "h", "h", "t"], 500)))
    imputer = fillin.Imputer()
    filled = imputer.fit_transform(holed)
    strays = (filled[list(noise)] - holed[list(noise)].mean()).where(holed.isna()).abs().mean()
    assert strays.median() < 1e-9
    assert strays.max() < 0.15  # One may be correlated with the others by chance.
    assert set(filled.coin[holed.coin.isna()]) == {"h"}
    assert imputer.errors_["a"] == pytest.approx(1, abs=0.02)


def test_held_out_errors_are_those_of_the_best_possible_guess():
    # Given three others, the common cause has variance 1 / (1 + 3 / 0.25); the noise adds 0.25.
    expected = np.sqrt((1 / 13 + 0.25) / 1.25)
    errors = fillin.Imputer().fit(related(1500)).errors_
    np.testing.assert_allclose(list(errors.values()), expected, rtol=0.06)


def test_errors_allow_for_columns_that_go_missing_together(rng):
    truth = related(800, columns=2, noise=0.05)
    holed = truth.mask(np.repeat(rng.random((800, 1)) < 0.3, 2, axis=1))
    assert fillin.Imputer().fit(holed).errors_[0] > 0.95


@pytest.mark.filterwarnings("ignore:Nothing is known")
@pytest.mark.parametrize("together", [False, True])
def test_rows_that_know_nothing_get_the_mean(rng, together):
    truth = related(3000, columns=4 if together else 2, noise=0.3)
    gaps = rng.random((3000, 1 if together else 2)) < (0.15 if together else 0.4)
    holed = truth.mask(np.broadcast_to(gaps, truth.shape))
    filled = fillin.impute(np.exp(holed / 2), effort="fast")
    misses = filled[holed.isna().all(axis=1)] - np.exp(truth / 2).mean()
    assert misses.abs().to_numpy().max() < 0.15


def test_a_label_with_many_values_follows_its_key(rng):
    street = rng.integers(300, size=2400)
    truth = pd.DataFrame(
        {"street": street, "town": street * 7 % 100, "rent": rng.normal(size=300)[street]}
    )
    holed = truth.assign(**hide(truth[["town", "rent"]]))
    filled = fillin.impute(holed, categorical=["street", "town"])
    assert (filled.town == truth.town)[holed.town.isna()].mean() > 0.98
    assert error(filled, truth, holed, "rent") < 0.15


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_intervals_cover_and_widen_where_the_noise_does(rng, level):
    x = rng.random(3000)
    truth = pd.DataFrame({"x": x, "y": x + x * rng.normal(size=3000)})
    cells = fillin.intervals(truth.assign(y=hide(truth, 0.3).y), level)
    true, width = truth.y[cells.row].to_numpy(), cells.high - cells.low
    assert ((cells.low <= true) & (true <= cells.high)).mean() == pytest.approx(level, abs=0.04)
    assert width[x[cells.row] > 0.7].mean() > 3 * width[x[cells.row] < 0.3].mean()


def test_a_label_comes_with_its_probability(rng):
    x = rng.random(3000)
    train = pd.DataFrame({"x": x, "label": np.where(rng.random(3000) < x, "yes", "no")})
    cells = fillin.Imputer().fit(train).intervals(pd.DataFrame({"x": [0.05, 0.75], "label": None}))
    assert cells.label.tolist() == ["no", "yes"]
    np.testing.assert_allclose(cells.probability, [0.95, 0.75], atol=0.07)


def test_other_methods_say_that_they_give_no_intervals():
    with pytest.raises(fillin.FillinError, match="mean gives no intervals"):
        fillin.intervals(hide(related(20)), method="mean")


def test_time_and_groups_beat_both_interpolation_and_the_row_alone(rng):
    drift = rng.normal(size=(3, 300)).cumsum(axis=1).ravel() / 3
    shock = rng.normal(size=900)
    truth = pd.DataFrame(
        {
            "when": np.tile(pd.date_range("2024-01-01", periods=300, freq="h"), 3),
            "site": np.repeat(["a", "b", "c"], 300),
            "shock": shock,
            "level": drift + shock,
        }
    ).sample(frac=1, random_state=0)
    holed = truth.assign(level=hide(truth).level)
    order = {"time": "when", "group": "site"}
    imputer = fillin.Imputer(**order)
    ours = error(imputer.fit_transform(holed), truth, holed, "level")
    assert ours < 0.5 * error(fillin.impute(holed, "interpolate", **order), truth, holed, "level")
    assert ours < 0.5 * error(fillin.impute(holed[["shock", "level"]]), truth, holed, "level")
    assert error(imputer.transform(holed), truth, holed, "level") < 1.1 * ours


@pytest.mark.parametrize("method", ["auto", "gaussian"])
def test_a_wide_table_is_filled_in_groups(rng, method):
    truth = pd.DataFrame(rng.normal(size=(120, 3)) @ rng.normal(size=(3, 420)))
    holed = hide(truth + 0.1 * rng.normal(size=truth.shape), 0.1)
    holed.iloc[:, 40:] = holed.iloc[:, 40:].fillna(truth)
    filled = fillin.impute(holed, method, **({"effort": "fast"} if method == "auto" else {}))
    assert np.median([error(filled, truth, holed, column) for column in range(40)]) < 0.06


def test_rows_beyond_the_sample_are_filled_as_well(rng):
    truth = related(160_000, columns=2).assign(rare=np.nan)
    truth.loc[:49, "rare"] = truth.loc[:49, 0]
    holed = truth.copy()
    holed.loc[1000::10, 1] = np.nan
    filled = fillin.impute(holed, effort="fast")
    assert error(filled, truth, holed, 1) == pytest.approx(0.6, abs=0.02)
    assert filled.rare.corr(truth[0]) > 0.95


def test_holding_out_in_pieces_changes_no_fill(monkeypatch):
    holed = hide(related(300, columns=5))
    whole = fillin.impute(holed, effort="fast")
    monkeypatch.setattr("fillin.methods.auto.out_of_fold._BLOCK_ROWS", 128)
    monkeypatch.setattr("fillin.methods.auto.out_of_fold._MOST_PREDICTIONS", 1)
    pd.testing.assert_frame_equal(fillin.impute(holed, effort="fast"), whole)
