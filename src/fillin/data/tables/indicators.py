"""Standardised numbers and one indicator a category, for methods that need plain arithmetic."""

from functools import cached_property
from typing import Annotated

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.records import Record
from fillin.data.tables.table import Table

MANY_CATEGORIES = 12  # A column with more may group rows, as a shop or a patient does.


class Indicators(Record):
    """A map from a table's p columns to q features, and back.

    A number becomes one standardised feature. A category becomes one 0/1 feature for each of its
    commonest values. Rarer values read as all zeros, so that a column of postcodes stays cheap.

    Attributes:
        column: (q,), the table column behind each feature, ascending.
        code: (q,), the category that a feature stands for, or -1 for a number.
        baseline: (p,), the category that has no feature and takes the remaining share, or -1.
        centre, scale: (q,), what is taken off and divided by; 0 and 1 for indicators.
    """

    column: Annotated[Ints, "(q) below p"]
    code: Annotated[Ints, "(q) from -1 below codes"]
    baseline: Annotated[Ints, "(p) from -1 below codes"]
    centre: Annotated[Floats, "(q)"]
    scale: Annotated[Floats, "(q)"]

    @classmethod
    def fit(
        cls,
        table: Table,
        *,
        drop_first: bool = False,
        most: int = 48,
        in_all: float = np.inf,
        least: float = 0,
    ) -> "Indicators":
        """Choose the features. `drop_first` leaves out each column's commonest category.

        A column gets at most `most` indicators, and fewer if the table's would exceed `in_all`.
        Among many categories, only those with at least `least` rows get one.
        """
        while most > 2 and np.minimum(table.levels, most).sum() > in_all:
            most -= 1
        codes = [np.array([-1])] * table.n_columns
        baseline = np.full(table.n_columns, -1)
        for position in np.flatnonzero(table.levels):
            counts = table.category_counts(position)
            frequent = np.count_nonzero(counts >= least * (len(counts) > MANY_CATEGORIES))
            commonest = np.argsort(-counts, kind="stable")[: min(most, max(frequent, 2))]
            if drop_first and len(commonest) > 1:
                baseline[position], commonest = commonest[0], commonest[1:]
            codes[position] = np.sort(commonest)
        column = np.repeat(np.arange(table.n_columns), [len(part) for part in codes])
        code = np.concatenate(codes)
        mean, deviation = table.moments
        centre, scale = (
            np.where(code < 0, mean[column], 0),
            np.where(code < 0, deviation[column], 1),
        )
        return cls(column, code, baseline, centre, scale)

    @cached_property
    def starts(self) -> Ints:
        """(p + 1,): column j has the features from `starts[j]` up to `starts[j + 1]`."""
        return np.searchsorted(self.column, np.arange(len(self.baseline) + 1))

    def of(self, column: int | np.integer) -> slice:
        """Return the features of one column."""
        return slice(self.starts[column], self.starts[column + 1])

    def expand(self, values: Floats) -> Floats:
        """Turn (n, p) values into (n, q) features. A gap is NaN in all of its features."""
        categories = self.code >= 0
        if not categories.any():
            features = values - self.centre
            features /= self.scale
            return features
        cells = values.take(self.column, axis=1)
        numbers = (cells - self.centre) / self.scale
        return np.where(categories & ~np.isnan(cells), cells == self.code, numbers)

    def collapse(self, features: Floats) -> Floats:
        """Turn (n, q) features back into (n, p) values, choosing each likeliest category."""
        first = self.starts[:-1]
        leading = features if len(first) == len(self.column) else features.take(first, axis=1)
        values = leading * self.scale[first]
        values += self.centre[first]
        for column in np.flatnonzero(self.code[first] >= 0):
            codes, shares = self.shares(features, column)
            values[:, column] = codes[shares.argmax(axis=1)]
        return values

    def shares(self, features: Floats, column: int | np.integer) -> tuple[Ints, Floats]:
        """Return a categorical column's k codes and their (n, k) shares, which may leave [0, 1]."""
        codes, shares = self.code[self.of(column)], features[:, self.of(column)]
        if self.baseline[column] < 0:
            return codes, shares
        remainder = 1 - shares.sum(axis=1)
        return np.append(codes, self.baseline[column]), np.column_stack([shares, remainder])

    def is_sound(self) -> bool:
        return np.array_equal(np.unique(self.column), np.arange(len(self.baseline)))
