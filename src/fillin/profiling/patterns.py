"""Where the gaps are, and what dropping their rows would cost."""

from dataclasses import dataclass

import numpy as np

from fillin.core.arrays import Array, Bools, Floats, Ints
from fillin.data.tables.table import Table

_COMMONEST = 10
_BANDS = 400


@dataclass(frozen=True)
class GapCounts:
    """Counts of the gaps in a table of n rows and p columns.

    Attributes:
        by_column: (p,), the gaps in each column.
        bands: (at most 400, p), the share of gaps in each run of rows.
        patterns: (at most 10, p), the commonest sets of gaps that a row has.
        pattern_rows: the rows that have each.
        n_patterns: the number of different sets.
    """

    by_column: Ints
    n_rows: int
    bands: Floats
    patterns: Bools
    pattern_rows: Ints
    n_patterns: int


@dataclass(frozen=True)
class ListwiseCost:
    """What is left after dropping each row that has a gap.

    Attributes:
        rows: the complete rows.
        values_lost: the observed cells in the other rows.
        shifted: the numeric column whose mean would move the most for its spread, or None.
        means: that column's mean over all rows, and over the complete ones.
        shift: their difference, in standard deviations.
    """

    rows: int
    values_lost: int
    shifted: str | None = None
    means: tuple[float, float] = (np.nan, np.nan)
    shift: float = 0.0


def group_rows(gaps: Bools) -> tuple[Ints, Ints, Ints]:
    """Group rows by their gaps. Return each group's first row, each row's group, and the sizes."""
    packed = np.ascontiguousarray(np.packbits(gaps, axis=1))
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    return np.unique(keys, return_index=True, return_inverse=True, return_counts=True)[1:]


def in_bands(rows: Array, most: int) -> Floats:
    """Average runs of rows. The longer runs are spread out, so that each keeps its place."""
    count = min(len(rows), most)
    runs = np.split(rows, np.arange(1, count) * len(rows) // count)
    return np.array([run.mean(axis=0) for run in runs])


def count_gaps(gaps: Bools) -> GapCounts:
    """Count (n, p) gaps by column, band and pattern."""
    first_rows, _, sizes = group_rows(gaps)
    commonest = np.argsort(-sizes, kind="stable")[:_COMMONEST]
    return GapCounts(
        by_column=gaps.sum(axis=0),
        n_rows=len(gaps),
        bands=in_bands(gaps, _BANDS),
        patterns=gaps[first_rows[commonest]],
        pattern_rows=sizes[commonest],
        n_patterns=len(sizes),
    )


def listwise_cost(gaps: Bools, numbers: Table) -> ListwiseCost:
    """Measure listwise deletion. `gaps` covers all columns, and `numbers` the numeric ones."""
    complete = ~gaps.any(axis=1)
    counts = int(complete.sum()), int(np.count_nonzero(~gaps[~complete]))
    if not (complete.any() and numbers.n_columns):
        return ListwiseCost(*counts)
    before, deviations = numbers.moments
    after = numbers.values[complete].mean(axis=0)
    shifts = (after - before) / deviations
    most = abs(shifts).argmax()
    return ListwiseCost(*counts, numbers.names[most], (before[most], after[most]), shifts[most])
