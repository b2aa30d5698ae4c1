from itertools import groupby

import numpy as np
import pytest

from fillin.methods.held_out import hide_by_column, hide_in_rows, hide_like


def run_lengths(cells):
    return [len(list(run)) for is_gap, run in groupby(cells) if is_gap]


@pytest.fixture
def gaps():
    """Outages of 12 rows in two columns at once, scattered gaps in a third, five in a fourth."""
    rng = np.random.default_rng(0)
    outage = np.arange(6000) % 200 < 12
    return np.column_stack([outage, outage, rng.random(6000) < 0.1, np.arange(6000) % 1200 == 50])


def test_runs_are_hidden_as_runs_and_scattered_gaps_one_by_one(gaps):
    hidden = hide_like(gaps, np.ones_like(gaps), 900, np.random.default_rng(1), longest=50)
    assert hidden.sum() == 900
    assert np.median(run_lengths(hidden[:, 0])) == 12
    assert np.median(run_lengths(hidden[:, 2])) == 1
    assert (hidden[:, 0] != hidden[:, 1]).sum() <= 1  # The count may end within a row.


def test_each_column_gets_its_share_of_the_real_gaps(gaps):
    hidden = hide_like(gaps, ~gaps, 3000, np.random.default_rng(1))
    assert not (hidden & gaps).any()
    np.testing.assert_allclose(hidden.sum(axis=0) / 3000, gaps.sum(axis=0) / gaps.sum(), atol=0.03)


@pytest.mark.parametrize("longest", [1, 50])
def test_asking_for_too_much_gives_every_cell_of_the_columns_with_gaps(gaps, longest):
    gaps = gaps[:300] & [True, True, True, False]
    hidden = hide_like(gaps, ~gaps, 10**6, np.random.default_rng(1), longest)
    assert (hidden == ~gaps & [True, True, True, False]).all()


def test_each_column_alone_loses_its_share_even_if_it_is_complete(gaps):
    gaps[:, 3] = False
    hidden = hide_by_column(gaps, 0.1, np.random.default_rng(1), longest=50)
    np.testing.assert_allclose(hidden.sum(axis=0), 0.1 * (~gaps).sum(axis=0), atol=1)
    assert [np.median(run_lengths(cells)) for cells in hidden.T] == [12, 12, 1, 1]


def test_a_column_with_few_gaps_is_scored_too(gaps):
    hidden, scored = hide_in_rows(gaps, ~gaps, 1200, np.random.default_rng(1), longest=50)
    assert hidden.any(axis=1).sum() <= 1200
    assert not (scored & ~hidden).any()
    assert scored.sum(axis=0).min() > 150
