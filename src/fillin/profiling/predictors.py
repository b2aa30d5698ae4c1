"""Which columns tell most about the values of another."""

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.data.tables.table import Table
from fillin.imputation.drift import even_sample
from fillin.numerics.ranks import mid_ranks
from fillin.profiling.histograms import commonest
from fillin.profiling.links import binned


def main_predictors(table: Table, columns: list[int]) -> list[Ints]:
    """For each of some columns, list the others from the most telling to the least.

    A predictor counts by the share of the column's variation that its bins explain, times the
    share of the column's gaps beside which it is known.
    """
    sample = even_sample(table)
    bins = [binned(sample, position)[0] for position in range(table.n_columns)]
    orders = []
    for column in columns:
        known = np.flatnonzero(~sample.gaps[:, column])
        outcomes, seen = _as_numbers(sample, column), ~sample.gaps[known].T
        explained = [
            _explained(outcomes[rows], own[known[rows]])
            for own, rows in zip(bins, seen, strict=True)
        ]
        present = 1 - table.gaps[table.wanted[:, column]].mean(axis=0)
        order = np.argsort(-present * np.array(explained), kind="stable")
        orders.append(order[order != column])
    return orders


def _as_numbers(table: Table, column: int) -> Floats:
    """Return (known, k): the ranks of numbers, or indicators of the commonest categories."""
    observed = table.observed(column)[:, None]
    if not table.levels[column]:
        return mid_ranks(observed)
    bins, names = commonest(table.category_counts(column), range(table.levels[column]))
    return (bins[observed.astype(np.intp)] == np.arange(len(names))).astype(float)


def _explained(outcomes: Floats, bins: Ints) -> float:
    """Return the adjusted R² of the bins' means."""
    sizes = np.bincount(bins)
    if (spare := len(bins) - np.count_nonzero(sizes)) < 2:
        return 0.0
    centred = outcomes - outcomes.mean(axis=0)
    between = sum((np.bincount(bins, each) ** 2 / sizes.clip(1)).sum() for each in centred.T)
    total = np.square(centred).sum()
    return max(0.0, 1 - (1 - between / total) * (len(bins) - 1) / spare) if total else 0.0
