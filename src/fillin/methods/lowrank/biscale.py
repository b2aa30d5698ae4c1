"""Centre and scale the rows and columns of a matrix with gaps (Hastie et al., 2015)."""

from dataclasses import replace
from typing import Annotated, Literal

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.records import Record
from fillin.data.ratings.matrix import Ratings

Sides = Literal["rows", "columns", "both"]

_MAX_CYCLES = 20
_TOLERANCE = 1e-9


class BiScale(Record):
    """A value is its row's offset, plus its column's, plus both their scales times a residual.

    Attributes:
        centres_rows, scales_rows: whether rows, new ones too, have offsets and scales.
        row_shrinkage: how many cells of zero offset each row is presumed to have beforehand.
    """

    row_offsets: Annotated[Floats, "(users)"]
    row_scales: Annotated[Floats, "(users)"]
    column_offsets: Annotated[Floats, "(items)"]
    column_scales: Annotated[Floats, "(items)"]
    centres_rows: bool = False
    scales_rows: bool = False
    row_shrinkage: float = 0.0

    @classmethod
    def fit(cls, cells: Ratings, centre: Sides | bool, scale: Sides | bool) -> "BiScale":
        """Cycle through the parts that are asked for. True stands for the columns."""
        rows, columns, width = cells.users, cells.items, cells.n_items
        start = np.zeros(cells.n_users), np.ones(cells.n_users), np.zeros(width), np.ones(width)
        fit = cls(*start, takes_rows(centre), takes_rows(scale))
        for _ in range(_MAX_CYCLES):
            before = fit
            if centre and centre != "rows":
                left = cells.values - fit.row_offsets[rows]
                offsets = _means(columns, left, 1 / fit.row_scales[rows], width)
                offsets[cells.item_counts == 0] = left.mean()
                fit = replace(fit, column_offsets=offsets)
            fit = fit._centre_rows(cells)
            if scale and scale != "rows":
                left = fit._centred(cells) / fit.row_scales[rows]
                fit = replace(fit, column_scales=_root_mean_squares(columns, left, width))
            fit = fit._scale_rows(cells)
            if np.sum((fit._parameters() - before._parameters()) ** 2) <= _TOLERANCE:
                break
        return fit

    def for_rows(self, cells: Ratings) -> "BiScale":
        """Keep the columns' parts, and fit those of new rows."""
        blank = replace(
            self, row_offsets=np.zeros(cells.n_users), row_scales=np.ones(cells.n_users)
        )
        return blank._centre_rows(cells)._scale_rows(cells)

    def residuals(self, cells: Ratings) -> Ratings:
        """Take the offsets and scales out of the fitted rows."""
        scales = self.row_scales[cells.users] * self.column_scales[cells.items]
        return replace(cells, values=self._centred(cells) / scales)

    def restore(self, residuals: Floats, rows: Ints, columns: Ints) -> Floats:
        """Put them back. The three arguments broadcast together."""
        scaled = residuals * self.row_scales[rows] * self.column_scales[columns]
        return scaled + self.row_offsets[rows] + self.column_offsets[columns]

    def _centred(self, cells: Ratings) -> Floats:
        return cells.values - self.row_offsets[cells.users] - self.column_offsets[cells.items]

    def _centre_rows(self, cells: Ratings) -> "BiScale":
        if not self.centres_rows:
            return self
        left = cells.values - self.column_offsets[cells.items]
        weights = 1 / self.column_scales[cells.items]
        offsets = _means(cells.users, left, weights, cells.n_users, self.row_shrinkage)
        return replace(self, row_offsets=offsets)

    def _scale_rows(self, cells: Ratings) -> "BiScale":
        if not self.scales_rows:
            return self
        left = self._centred(cells) / self.column_scales[cells.items]
        return replace(self, row_scales=_root_mean_squares(cells.users, left, cells.n_users))

    def _parameters(self) -> Floats:
        scales = np.log(np.append(self.row_scales, self.column_scales))
        return np.concatenate([self.row_offsets, self.column_offsets, scales])


def takes_rows(sides: Sides | bool) -> bool:
    """Tell whether a `centre` or `scale` setting covers the rows."""
    return sides in ("rows", "both")


def _means(
    groups: Ints, values: Floats, weights: Floats, count: int, shrinkage: float = 0.0
) -> Floats:
    """Return each group's weighted mean, or 0 if it is empty."""
    totals = np.bincount(groups, weights, count) + shrinkage
    return np.bincount(groups, weights * values, count) / np.where(totals > 0, totals, 1)


def _root_mean_squares(groups: Ints, values: Floats, count: int) -> Floats:
    """Return each group's root mean square, or 1 where it has no spread to divide by."""
    scales = np.sqrt(_means(groups, values**2, np.ones(len(values)), count))
    return np.where((np.bincount(groups, minlength=count) > 1) & (scales > 0), scales, 1.0)
