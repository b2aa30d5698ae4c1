"""A table as methods see it: numbers only, with NaN for a gap."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints, count_by_column
from fillin.core.runtime import blocks
from fillin.data.text import Text

_CACHED_CELLS = 40_000


@dataclass(frozen=True)
class Table:
    """Values, column kinds and the cells to fill. Nothing may write to these arrays.

    Attributes:
        values: (n, p) float64 in row order. Labels are codes from 0; dates are numbers.
        wanted: (n, p), the gaps that the caller will read. Other gaps need no fill.
        levels: (p,), the number of categories in each column, or 0 for numbers.
        ordered: (p,), whether the order of a column's codes means something.
        bounds: (2, p), the user's lower and upper limits, infinite where there are none.
        names: the columns' names, for settings that refer to them.
        time: (n,), each row's moment (NaN if unknown), or None.
        group: (n,), the series that each row belongs to, or None.
        dated: whether `time` counts seconds since 1970, so that days and years can be told.
        helpers: how many of the last columns a method has added, only to predict from.
        group_names: the name behind each code in `group`, which is the same in any batch.
        past_only: whether a fill must not depend on a later row.
        texts: the columns of names or free text, which only predict.
        in_order: whether the model is for these rows alone, so that it may learn from their order.
        medians: the names of columns that are better filled by a median than by a mean.
        ranges: (2, n, p), the limits of the gaps that are known to lie in a range, else NaN.
    """

    values: Floats
    wanted: Bools
    levels: Ints
    ordered: Bools
    bounds: Floats
    names: tuple[str, ...]
    time: Floats | None = None
    group: Ints | None = None
    dated: bool = False
    helpers: int = 0
    group_names: tuple[str, ...] = ()
    past_only: bool = False
    texts: tuple[Text, ...] = ()
    in_order: bool = False
    medians: tuple[str, ...] = ()
    ranges: Floats | None = None

    @classmethod
    def of(cls, values: Floats, levels: Ints | None = None) -> "Table":
        """Wrap a bare matrix, with every gap wanted."""
        values = np.ascontiguousarray(values, dtype=np.float64)
        width = values.shape[1]
        return cls(
            values=values,
            wanted=np.isnan(values),
            levels=np.zeros(width, np.int64) if levels is None else np.asarray(levels, np.int64),
            ordered=np.zeros(width, bool),
            bounds=np.array([[-np.inf], [np.inf]]).repeat(width, axis=1),
            names=tuple(map(str, range(width))),
        )

    @property
    def n_rows(self) -> int:
        return self.values.shape[0]

    @property
    def n_columns(self) -> int:
        return self.values.shape[1]

    @cached_property
    def gaps(self) -> Bools:
        """(n, p), the cells that have no value."""
        return np.isnan(self.values)

    @cached_property
    def ranged(self) -> Bools:
        """(n, p), the gaps that have `ranges`."""
        return self.gaps & (self.ranges is not None and ~np.isnan(self.ranges[0]))

    @cached_property
    def counts(self) -> Ints:
        """(p,), the number of observed cells in each column."""
        return self.n_rows - count_by_column(self.gaps)

    @cached_property
    def moments(self) -> tuple[Floats, Floats]:
        """Each column's observed mean and standard deviation (divisor n).

        An empty column has mean 0. An empty or constant one has deviation 1, so that dividing
        by it is safe.
        """
        if not self.n_rows:
            return np.zeros(self.n_columns), np.ones(self.n_columns)
        # Measuring from an observed value keeps constants exact and large offsets harmless.
        origin = np.nan_to_num(self.values[self.gaps.argmin(axis=0), np.arange(self.n_columns)])
        counts, (shift, squares) = np.maximum(self.counts, 1), np.zeros((2, self.n_columns))
        for rows in self.blocks():
            centred = self.values[rows] - origin
            centred.put(np.flatnonzero(self.gaps[rows]), 0.0)
            shift += np.einsum("ij->j", centred) / counts
            squares += np.einsum("ij,ij->j", centred, centred)
        unit = np.ones(self.n_columns)
        # Beyond these sizes, squares leave the range of a float.
        if (extreme := (squares < 1e-250) | (squares > 1e250)).any():
            centred = np.where(
                self.gaps[:, extreme], 0.0, self.values[:, extreme] - origin[extreme]
            )
            reach = np.abs(centred).max(axis=0)
            unit[extreme] = np.where(reach > 0, reach, 1.0)
            squares[extreme] = np.square(centred / unit[extreme]).sum(axis=0)
        variance = squares / counts - (shift / unit) ** 2
        return origin + shift, np.where(variance > 0, unit * np.sqrt(np.abs(variance)), 1.0)

    @cached_property
    def centres(self) -> Floats:
        """(p,), each column's mean, or its commonest category (the lowest code on a tie)."""
        centres = self.moments[0].copy()
        for column in np.flatnonzero(self.levels):
            centres[column] = self.category_counts(column).argmax()
        return centres

    def blocks(self) -> list[slice]:
        """Cut the rows into parts that stay in the cache."""
        return blocks(self.n_rows, max(16, _CACHED_CELLS // max(self.n_columns, 1)))

    def observed(self, column: int | np.integer) -> Floats:
        """Return a column's values without its gaps."""
        return self.values[:, column][~self.gaps[:, column]]

    def category_counts(self, column: int | np.integer) -> Ints:
        """Count each category of a column."""
        return np.bincount(self.observed(column).astype(np.intp), minlength=self.levels[column])

    def rows(self, index: Ints | Bools | slice) -> "Table":
        """Return a table of some rows."""
        return replace(
            self,
            values=np.ascontiguousarray(self.values[index]),
            wanted=np.ascontiguousarray(self.wanted[index]),
            time=None if self.time is None else self.time[index],
            group=None if self.group is None else self.group[index],
            texts=tuple(text.rows(index) for text in self.texts),
            ranges=None if self.ranges is None else self.ranges[:, index],
        )

    def columns(self, index: Ints) -> "Table":
        """Return a table of the columns at some positions."""
        return replace(
            self,
            values=self.values.take(index, axis=1),
            wanted=self.wanted.take(index, axis=1),
            levels=self.levels[index],
            ordered=self.ordered[index],
            bounds=self.bounds.take(index, axis=1),
            names=tuple(self.names[position] for position in index),
            ranges=None if self.ranges is None else self.ranges[..., index],
        )

    def extended(self, numbers: Floats) -> "Table":
        """Return the table with (n, k) further numeric columns, which need no filling."""
        more = Table.of(numbers)
        return replace(
            self,
            values=np.hstack([self.values, more.values]),
            wanted=np.hstack([self.wanted, np.zeros_like(more.wanted)]),
            levels=np.append(self.levels, more.levels),
            ordered=np.append(self.ordered, more.ordered),
            bounds=np.hstack([self.bounds, more.bounds]),
            names=self.names + more.names,
            helpers=self.helpers + more.n_columns,
        )

    def hiding(self, cells: Bools) -> "Table":
        """Return the table with `cells` turned into gaps, and only those wanted."""
        return replace(self, values=np.where(cells, np.nan, self.values), wanted=cells)
