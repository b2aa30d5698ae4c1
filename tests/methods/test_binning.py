import numpy as np

from fillin.data.tables.table import Table
from fillin.methods.chained.binning import BinnedTable, Binning


def test_bins_count_the_edges_below_a_value():
    rng = np.random.default_rng(0)
    edges = tuple(np.sort(rng.normal(size=count).round(1)) for count in (63, 0, 1, 17))
    rows = rng.normal(size=(200, 4)).round(1)
    expected = [own.searchsorted(values) for own, values in zip(edges, rows.T, strict=True)]
    np.testing.assert_array_equal(Binning(edges, {}).apply(rows).T, expected)


def test_unordered_labels_are_ranked_by_the_targets_mean():
    rng = np.random.default_rng(0)
    levels = np.array([0, 5, 3, 5])
    values = rng.integers(levels.clip(1), size=(300, 4)).astype(float)
    values[:, 0] = rng.normal(size=300)
    binned = BinnedTable(Table.of(values, levels), values.T.copy())
    binning = binned.learner(0, np.arange(1, 4), np.arange(300), np.arange(0))[1]
    for column in (1, 2, 3):
        means = [values[values[:, column] == label, 0].mean() for label in range(levels[column])]
        np.testing.assert_array_equal(binning.ranks[column].argsort(), np.argsort(means))
    np.testing.assert_array_equal(binning.apply(values)[:, 1:], binned.bins[:, 1:4])
