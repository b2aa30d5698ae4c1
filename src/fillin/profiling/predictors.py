"""Which columns tell most about the values of another."""

import numpy as np
from scipy.special import entr

from fillin.core.arrays import Ints
from fillin.data.tables.table import Table
from fillin.imputation.drift import even_sample
from fillin.profiling.links import binned


def main_predictors(table: Table, columns: list[int]) -> list[Ints]:
    """For each of some columns, list the others from the most telling to the least.

    A predictor counts by the information that its bins share with the column's, times the share
    of the column's gaps beside which it is known.
    """
    sample = even_sample(table)
    bins, seen = [binned(sample, at)[0] for at in range(table.n_columns)], ~sample.gaps.T
    orders = []
    for column in columns:
        shared = [
            _mutual_information(bins[column][rows], own[rows])
            for own, rows in zip(bins, seen & seen[column], strict=True)
        ]
        present = 1 - table.gaps[table.wanted[:, column]].mean(axis=0)
        order = np.argsort(-present * np.array(shared), kind="stable")
        orders.append(order[order != column])
    return orders


def _mutual_information(first: Ints, second: Ints) -> float:
    """Return that of two sets of codes, less what chance would give (Miller and Madow)."""
    pairs = first.astype(np.intp) * (int(second.max(initial=0)) + 1) + second
    counts = [np.bincount(codes) for codes in (first, second, pairs)]
    entropies = [entr(each / max(len(pairs), 1)).sum() for each in counts]
    freedom = (np.count_nonzero(counts[0]) - 1) * (np.count_nonzero(counts[1]) - 1)
    return max(0.0, entropies[0] + entropies[1] - entropies[2] - freedom / max(2 * len(pairs), 1))
