import numpy as np
import pandas as pd
import pytest

import fillin
from fillin.core.runtime import Run
from fillin.data.tables.table import Table
from fillin.methods.chained.driver import Chain, Conditional, Visit
from fillin.methods.chained.terms import Passive

DRAWING = ["pmm", "norm", "norm-nob", "cart", "emb"]


def related(rows, rate=0.2, seed=0):
    """Return a table whose columns all follow one hidden number, complete and with gaps."""
    rng = np.random.default_rng(seed)
    hidden = rng.normal(size=rows)
    truth = pd.DataFrame({name: hidden + 0.2 * rng.normal(size=rows) for name in "abc"})
    truth["third"] = np.array(["low", "middle", "high"])[np.digitize(hidden, [-0.5, 0.5])]
    return truth, truth.mask(rng.random(truth.shape) < rate)


def error(truth, holed, filled):
    return np.sqrt(((filled["a"] - truth["a"])[holed["a"].isna()] ** 2).mean())


def test_a_sweep_visits_in_order_and_recomputes_passive_columns():
    visited = []

    class Counting(Conditional):
        def draw(self, chain, rows):
            visited.append((chain.sweeps, self.column))
            return np.full(len(rows), 10.0 * len(visited))

    table = Table.of(np.array([[np.nan, np.nan, 2], [np.nan, 3, np.nan], [4, 5, 6]]))
    chain = Chain(table, Run(), passive=[Passive(1, (0, 2), np.add)])
    for _ in range(2):
        chain.sweep([Visit(Counting(column), chain.gap_rows[column]) for column in (2, 0)])
    assert visited == [(0, 2), (0, 0), (1, 2), (1, 0)]
    assert chain.completed.T.tolist() == [[40, 42, 2], [40, 3, 30], [4, 5, 6]]


def test_norm_draws_from_the_t_predictive_distribution():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(13, 2))
    values[0] = 2.5, np.nan
    copies = fillin.impute_many(values, 3000, "norm", sweeps=1)
    fills = copies.distributions[0].imputed

    design, new = np.column_stack([np.ones(12), values[1:, 0]]), np.array([1, 2.5])
    weights, (squares,), *_ = np.linalg.lstsq(design, values[1:, 1])
    variance = squares / (10 - 2) * (1 + new @ np.linalg.inv(design.T @ design) @ new)
    assert fills.mean() == pytest.approx(new @ weights, abs=4 * np.sqrt(variance / 3000))
    assert fills.var() == pytest.approx(variance, rel=0.12)


@pytest.mark.parametrize("method", ["norm", "emb"])
@pytest.mark.parametrize("labels", [2, 3])
def test_label_shares_carry_the_uncertainty_of_their_estimate(method, labels):
    values = np.random.default_rng(0).normal(size=(460, 2))
    values[:, 1] = np.r_[np.arange(60) % labels, np.full(400, np.nan)]
    copies = fillin.impute_many(values, 200, method, categorical=[1])
    shares = (copies.distributions[0].imputed == 0).mean(axis=1)
    expected = np.sqrt((1 / labels) * (1 - 1 / labels) * (1 / 60 + 1 / 400))
    assert shares.std() == pytest.approx(expected, rel=0.2)


@pytest.mark.parametrize("method", ["pmm", "cart", "sample"])
def test_donor_methods_give_only_observed_values(method):
    _, holed = related(200)
    assert fillin.impute(holed, method)["a"].isin(holed["a"].dropna()).all()


@pytest.mark.parametrize("method", DRAWING)
def test_new_rows_are_drawn_as_well_as_the_fitted_ones(method):
    truth, holed = related(3000)
    imputer = fillin.Imputer(method).fit(related(3000, rate=0, seed=1)[0])
    own, new = fillin.impute(holed, method), imputer.transform(holed)
    assert error(truth, holed, new) == pytest.approx(error(truth, holed, own), rel=0.2)
    assert (new["third"] == truth["third"])[holed["third"].isna()].mean() > 0.75


@pytest.mark.parametrize("method", ["pmm", "cart"])
def test_averaging_draws_lowers_the_error(method):
    truth, holed = related(2000)
    single, averaged = (fillin.impute(holed, method, average=count) for count in (1, 10))
    # One draw has twice the squared error of the best guess, and the mean of ten 1.1 times.
    ratio = error(truth, holed, averaged) / error(truth, holed, single)
    assert ratio == pytest.approx(np.sqrt(1.1 / 2), abs=0.1)


@pytest.mark.parametrize("method", DRAWING)
@pytest.mark.parametrize("rate", [0.01, 0.97])
def test_any_share_of_gaps_is_filled_with_sane_values(method, rate):
    filled = fillin.impute(related(600, rate)[1], method)
    assert filled.notna().all(axis=None)
    assert filled[list("abc")].abs().max(axis=None) < 15


@pytest.mark.parametrize("method", ["pmm", "emb"])
def test_rare_labels_beyond_the_modelled_ones_are_drawn_too(method):
    rng = np.random.default_rng(0)
    values = np.column_stack([rng.normal(size=3000), np.arange(3000) % 150])
    values[2100:, 1] = np.nan
    fills = fillin.impute(values, method, categorical=[1])[2100:, 1]
    assert len(set(fills)) > 130
    assert np.bincount(fills.astype(int)).max() < 45  # Each label's share is 6.


def test_emb_redraws_what_falls_out_of_bounds():
    values = np.random.default_rng(0).normal(size=(4000, 2))
    values[:2000, 0] = np.nan
    fills = fillin.impute(values, "emb", bounds={0: (0, None)})[:2000, 0]
    assert fills.min() > 0
    assert fills.mean() == pytest.approx(np.sqrt(2 / np.pi), abs=0.08)


def test_median_of_numbers_and_of_ordered_and_plain_labels():
    sizes = ["S", "S", "M", "L", "XL", None]
    frame = pd.DataFrame(
        {
            "number": [1, 2, 4, 100, None, None],
            "ordered": pd.Categorical(sizes, ["S", "M", "L", "XL"], ordered=True),
            "plain": sizes,
        }
    )
    assert fillin.impute(frame, "median").iloc[-1].tolist() == [3, "M", "S"]


@pytest.mark.parametrize("method", ["norm", "emb"])
def test_tiny_sparse_tables_do_not_run_away(method):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        values = rng.normal(size=(40, 10))
        values[2:, 0] = np.nan
        values[2:][rng.random((38, 10)) < 0.75] = np.nan
        assert fillin.impute(values, method, random_state=seed).std() < 10


def one_cause(rows, columns, rate, seed=0):
    """Return columns of a shared and an own standard normal part, complete and with gaps."""
    rng = np.random.default_rng(seed)
    truth = rng.normal(size=(rows, 1)) + rng.normal(size=(rows, columns))
    return truth, np.where(rng.random(truth.shape) < rate, np.nan, truth)


@pytest.mark.parametrize("method", ["pmm", "emb"])
def test_wide_tables_get_draws_that_follow_the_shared_part(method):
    truth, holed = one_cause(150, 300, 0.1)
    new_truth, new = one_cause(150, 300, 0.1, seed=1)
    imputer = fillin.Imputer(method)
    copies = [imputer.fit_transform(holed), *fillin.impute_many(holed, 2, method)]
    # A perfect draw misses by 1.41, and one that ignores the other columns by 2.
    for filled in copies:
        assert 1.3 < (filled - truth)[np.isnan(holed)].std() < 1.7
    assert 1.3 < (imputer.transform(new) - new_truth)[np.isnan(new)].std() < 1.7
    assert not np.array_equal(*copies[1:])


def test_draws_for_a_nearly_empty_table_keep_its_spread():
    imputer = fillin.Imputer("norm")
    filled = imputer.fit_transform(one_cause(2000, 40, 0.95)[1])
    assert filled.std() == pytest.approx(np.sqrt(2), rel=0.1)
    new = imputer.transform(one_cause(2000, 40, 0.95, seed=1)[1])
    assert new.std() == pytest.approx(np.sqrt(2), rel=0.1)


def test_the_groups_of_a_wide_table_draw_independently():
    values = np.random.default_rng(0).normal(size=(400, 288))
    drawn = fillin.Imputer("emb").fit(values).transform(np.full((400, 288), np.nan))
    assert abs(np.corrcoef(drawn.T) - np.eye(288)).max() < 0.5
