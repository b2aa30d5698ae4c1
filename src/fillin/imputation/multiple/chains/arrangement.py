"""Arrange a study's rows for the chains: by cluster, or with a column for each visit."""

from dataclasses import dataclass, replace

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.data.tables.table import Table
from fillin.methods.chained.predictors import ROWS_A_FEATURE
from fillin.methods.chained.terms import Passive


@dataclass(frozen=True)
class Arrangement:
    """The table that chains work on.

    Attributes:
        origin: (p,), the user's column behind each of the table's.
        cells: for each of the user's columns and rows, its flat position in (p, n) values.
        clusters: (n,), ascending from 0. Within each, `time` ascends.
        by_cluster: (p,), the columns that have one value in each cluster.
        visits: their number, if each has columns of its own (the wide layout), or else 0.
        new_rows: how many of the last rows are only filled, and teach the models nothing.
    """

    table: Table
    origin: Ints
    cells: Ints
    passive: tuple[Passive, ...]
    weights: Floats | None
    by_cluster: Bools
    clusters: Ints | None = None
    time: Floats | None = None
    visits: int = 0
    new_rows: int = 0


def by_cluster(
    table: Table,
    clusters: Ints | None,
    time: Floats | None,
    weights: Floats | None,
    passive: tuple[Passive, ...],
) -> Arrangement:
    """Sort the rows, and copy a cluster-level column's value to the rest of its cluster."""
    n, columns = table.n_rows, np.arange(table.n_columns)
    alone = clusters is not None and len(np.unique(clusters)) == n
    if alone or (clusters is None and time is None):
        cells = columns[:, None] * n + np.arange(n)
        return Arrangement(table, columns, cells, passive, weights, np.zeros(len(columns), bool))
    clusters = np.unique(np.zeros(n) if clusters is None else clusters, return_inverse=True)[1]
    order = np.lexsort((np.zeros(n) if time is None else time, clusters))
    table, clusters = table.rows(order), clusters[order]
    low, high = (end.reduceat(table.values, firsts(clusters)) for end in (np.fmin, np.fmax))
    constant = (np.count_nonzero(low < high, axis=0) == 0) & ~table.ranged.any(axis=0)
    return Arrangement(
        replace(table, values=np.where(constant, low[clusters], table.values)),
        columns,
        columns[:, None] * n + order.argsort(),
        passive,
        None if weights is None else weights[order],
        constant,
        clusters,
        None if time is None else time[order],
    )


def by_visit(long: Arrangement, time_column: int) -> Arrangement | None:
    """Give each subject one row, if the visits are regular and there are enough subjects.

    Each visit then has its own mean, variance and slopes, as in a mixed model for repeated
    measures with an unstructured covariance.
    """
    table, subjects, weights = long.table, long.clusters, long.weights
    if subjects is None or long.time is None:
        return None
    times, visit = np.unique(long.time, return_inverse=True)
    first = firsts(subjects)
    repeated = ~long.by_cluster & (np.arange(table.n_columns) != time_column)
    widths = np.where(repeated, len(times), 1)
    if (
        ROWS_A_FEATURE * widths.sum() > len(first)
        or ((np.diff(subjects) == 0) & (np.diff(visit) == 0)).any()
        or (weights is not None and (weights != weights[first][subjects]).any())
        or any(time_column in follower.sources for follower in long.passive)
    ):
        return None
    starts, origin = widths.cumsum() - widths, np.arange(table.n_columns).repeat(widths)
    cells = (starts[:, None] + repeated[:, None] * visit) * len(first) + subjects
    values, wanted = (
        np.full((len(origin), len(first)), np.nan),
        np.zeros((len(origin), len(first)), bool),
    )
    values.put(cells, table.values.T)
    wanted.put(cells[table.wanted.T], True)
    values[starts[time_column]] = 0
    wide = table.rows(first).columns(origin)
    wide = replace(wide, values=values.T.copy(), wanted=(wanted & np.isnan(values)).T.copy())
    if table.ranges is not None:
        ranges = np.full((2, values.size), np.nan)
        ranges[:, cells] = table.ranges.swapaxes(1, 2)
        wide = replace(wide, ranges=ranges.reshape(2, *values.shape).swapaxes(1, 2))
    features = np.maximum(wide.levels - 1, 1).sum()
    if (wide.counts[wanted.any(axis=1) & repeated[origin]] < ROWS_A_FEATURE * features).any():
        return None
    passive = tuple(
        Passive(
            int(starts[follower.column] + at),
            tuple(int(starts[source] + at * repeated[source]) for source in follower.sources),
            follower.compute,
        )
        for follower in long.passive
        for at in range(widths[follower.column])
    )
    weights = None if weights is None else weights[first]
    flat = np.zeros(len(origin), bool)
    return Arrangement(
        wide, origin, cells.take(long.cells), passive, weights, flat, visits=len(times)
    )


def firsts(clusters: Ints) -> Ints:
    """Return the position at which each run of equal numbers starts."""
    return np.flatnonzero(np.diff(clusters, prepend=-1))
