"""Columns that are named for years, months or days: each row is a series of its own."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Annotated

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.core.runtime import Run
from fillin.data.tables.table import Table
from fillin.methods.auto.estimates import Estimate
from fillin.methods.auto.series_model import fill_by_kriging
from fillin.methods.interpolate import Timeline, interpolated
from fillin.methods.table_model import Fill, Model, Uncertainty

# Such as 1990, X1990, gdp_1990, 1990 [YR1990], 1990/91, 1990Q1, 1990-01 and 1990-01-31.
_YEAR = re.compile(r"(.*?)(?<!\d)(?<!\d\.)(1[6-9]\d\d|2[01]\d\d)(\D.*)?")
_FEWEST_YEARS = 8
_FEWEST_KNOWN = 3  # A row with fewer years is filled from the other rows.
_FEWEST_VALUES = 13  # Any fewer are codes or a scale.


class YearColumns(Model):
    """Kriging along the rows, and a model for all other cells.

    Attributes:
        common: each year's level, as the rows' median steps add up to it.
        smooths: whether the other model's guesses are first smoothed along each row.
    """

    columns: Annotated[Ints, "(years) below p"]
    years: Annotated[Floats, "(years)"]
    common: Annotated[Floats, "(years)"]
    along: Annotated[Model, "p=1 q=_"]
    others: Model
    smooths: bool = False

    def assess(self, table: Table, run: Run) -> Fill:
        rows = _YearRows.of(table, self.columns, self.years, self.common)
        others = self.others.assess(table, run)
        if self.smooths:
            rows.smooth(others.values, self.years)
        return rows.join(others, self.along.assess(rows.long, run))


@dataclass(frozen=True)
class _YearRows:
    """The rows that have enough years, each in logarithms if it can be and in its own usual step.

    Attributes:
        long: their scores, a row of the table after another.
        origins, units: (r, years) and (r, 1), which turn scores back.
    """

    table: Table
    columns: Ints
    rows: Ints
    common: Floats
    long: Table
    logged: Bools
    origins: Floats
    units: Floats

    @classmethod
    def of(cls, table: Table, columns: Ints, years: Floats, common: Floats | None) -> "_YearRows":
        values = table.values[:, columns]
        rows = np.flatnonzero(np.count_nonzero(~np.isnan(values), axis=1) >= _FEWEST_KNOWN)
        values = values[rows]
        known, logged = ~np.isnan(values), np.nanmin(values, axis=1, keepdims=True) > 0
        values = np.where(logged, np.log(np.where(logged, values, 1)), values)
        latest = np.maximum.accumulate(np.where(known, np.arange(len(years)), 0), axis=1)[:, :-1]
        rises = values[:, 1:] - np.take_along_axis(values, latest, axis=1)
        rates = rises / (years[1:] - years[latest])
        units = np.nanmean(np.abs(rates), axis=1, keepdims=True)
        scales = np.where(units > 0, units, 1)
        if common is None:
            steps = (year[~np.isnan(year)] for year in (np.diff(values) / scales).T)
            common = np.cumsum([0.0, *(np.median(year) if len(year) else 0.0 for year in steps)])
        origins = np.nanmean(values - units * common, axis=1, keepdims=True) + units * common
        long = _in_rows((values - origins) / scales, years)
        long = replace(long, wanted=table.wanted[rows][:, columns].reshape(-1, 1))
        return cls(table, columns, rows, common, long, logged, origins, units)

    def restored(self, scores: Floats) -> Floats:
        """Turn the long table's scores into (r, years) values."""
        values = self.origins + self.units * scores.reshape(self.origins.shape)
        return np.where(self.logged, np.exp(values.clip(max=700)), values)

    @cached_property
    def distances(self) -> Floats:
        """(r, years), how many columns away the nearest known year is."""
        near = Timeline(self.long).neighbours(~self.long.gaps[:, 0])
        steps = np.where(np.isfinite(near.distances), near.steps, np.inf)
        return steps.min(axis=0).reshape(self.origins.shape)

    def smooth(self, guesses: Floats, years: Floats) -> None:
        """Put each row's guesses on a curve through its known years, since they zigzag.

        The curve is a parabola plus a multiple of the common course, fitted to the filled row.
        """
        known, wanted = self.table.values[:, self.columns], self.table.wanted[:, self.columns]
        course = np.where(wanted, guesses[:, self.columns], known)
        logged = ~(course <= 0).any(axis=1, keepdims=True)
        course = np.where(logged, np.log(np.where(logged, course, 1)), course)
        basis = np.column_stack([np.vander(years - years.mean(), 3), self.common])
        curves = course @ (basis @ np.linalg.pinv(basis))
        misses = _in_rows(np.where(wanted, np.nan, course - curves), years)
        curves += np.nan_to_num(interpolated(misses, Timeline(misses), 0)).reshape(curves.shape)
        curves = np.where(logged, np.exp(curves.clip(max=700)), curves)
        guesses[:, self.columns] = np.where(np.isnan(curves), guesses[:, self.columns], curves)

    def join(self, others: Fill, along: Fill) -> Fill:
        """Take the series' fills. Far from any known year, the other rows count for up to half."""
        cells, own = np.ix_(self.rows, self.columns), self.restored(along.values)
        reach = self.restored(along.values + self.distances.reshape(-1, 1)) - own
        pull = np.nan_to_num(others.values[cells] - own).clip(-reach, reach)
        others.values[cells] = own + pull * (1 - 1 / self.distances) / 2
        if not (others.uncertainty and along.uncertainty):
            return others
        parts = others.uncertainty, along.uncertainty
        return replace(others, uncertainty=partial(self._uncertainty, *parts))

    def _uncertainty(
        self, others: Uncertainty, along: Uncertainty, column: int, level: float
    ) -> Floats:
        """Take the series' intervals. Far from any known year, widen them to hold the others'."""
        ends = others(column, level)
        if column in self.columns and self.long.wanted.any():
            year, scores = self.columns.tolist().index(column), along(0, level).clip(-1e6, 1e6)
            own = np.array([self.restored(end)[:, year] for end in scores])
            theirs = ends[:, self.rows]
            either = np.minimum(own[0], theirs[0]), np.maximum(own[1], theirs[1])
            ends[:, self.rows] = np.where(self.distances[:, year] > 2, either, own)
        return ends


def _in_rows(values: Floats, years: Floats) -> Table:
    """Make a series of each row of (r, years) values."""
    time, group = np.tile(years, len(values)), np.arange(len(values)).repeat(len(years))
    return replace(Table.of(values.reshape(-1, 1)), time=time, group=group)


def with_years(table: Table, fill: Fill, estimate: Estimate, run: Run) -> Fill:
    """Improve a fill in the columns that are one quantity in successive years, if there are any."""
    for columns, years in _quantities(table):
        if not _is_series(table.values[:, columns]):
            continue
        rows = _YearRows.of(table, columns, years, None)
        along = fill_by_kriging(rows.long, "median" if estimate == "median" else "mean", run)
        assert along.model
        model = fill.model and YearColumns(
            columns, years, rows.common, along.model, fill.model, True
        )
        rows.smooth(fill.values, years)
        fill = replace(rows.join(fill, along), model=model)
    return fill


def _quantities(table: Table) -> Iterator[tuple[Ints, Floats]]:
    """Yield the columns whose names differ only in a date, and their times, both in order."""
    found: dict[tuple[str, str], dict[tuple[int, ...], int]] = {}
    for column, name in enumerate(table.names):
        if (match := _YEAR.fullmatch(name)) and not table.levels[column]:
            rest = match[3] or ""
            date = tuple(map(int, [match[2], *re.findall(r"\d{1,4}", rest), 1, 1][:3]))
            found.setdefault((match[1], re.sub(r"\d", "", rest)), {})[date] = column
    for columns_by_date in found.values():
        if len(dates := sorted(columns_by_date)) < _FEWEST_YEARS:
            continue
        columns = np.array([columns_by_date[date] for date in dates])
        years, parts, days = np.array(dates).T
        # Numbers that run on to before the earliest year only count the columns of a wide matrix.
        if table.names[columns[0]].replace(str(years[0]), str(years[0] - 1)) in table.names:
            continue
        months = (12 * (years - 1970) + parts - 1).astype("M8[M]")
        for times in (
            years,
            years * parts.max() + parts,
            months.astype("M8[D]").astype(int) + days,
        ):
            if (np.diff(times) > 0).all():
                yield columns, 1.0 * times
                break


def _is_series(values: Floats) -> bool:
    """Tell whether successive years are clearly more alike than those further apart."""
    values = values[np.count_nonzero(~np.isnan(values), axis=1) >= _FEWEST_KNOWN]
    near, far = np.abs(values[:, 4:] - values[:, 3:-1]), np.abs(values[:, 4:] - values[:, :-4])
    varied = len(np.unique(values[~np.isnan(values)])) >= _FEWEST_VALUES
    return bool(varied and np.count_nonzero(near < far) > 10 + 2 * np.count_nonzero(near > far))
