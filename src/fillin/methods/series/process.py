"""The Gaussian process of a table's numeric series: how it is fitted, and what it predicts."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.core.records import Record
from fillin.core.runtime import Run, blocks
from fillin.data.tables.table import Table
from fillin.methods.series.channels import CROWD, Channels, Grid, groups_of
from fillin.methods.series.kriging import krige
from fillin.methods.series.partners import by_slot, choose_partners, fit_correlations
from fillin.methods.series.profiles import HARMONICS, fit_profiles, profile_at
from fillin.methods.series.variogram import BANDS, LEVEL, REACH, find_periods, fit_variances, shapes
from fillin.numerics.fences import fences_of

LONG = 48  # A group with this many values in each column gets parameters of its own.
_LEAST_VALUES = 8
_POOLED_ROWS = 200_000
_BLOCK_ROWS = 4096


class Covariances(Record):
    """The parameters of c channels, each with m - 1 partners.

    Attributes:
        groups: the series that have parameters of their own. If there are none, all share them.
        means, scales: each channel's mean and standard deviation. The crowds, which are the means
            of a column's series, come last if there are any.
        profiles: the fixed part of each cycle, which is taken out before all the rest.
        loadings: the standard deviation of each component of the covariance, in each channel.
        together: whether a partner's gaps come with the channel's own.
    """

    groups: tuple[str, ...]
    means: Annotated[Floats, "f8 (c)"]
    scales: Annotated[Floats, "f8 (c)"]
    profiles: Annotated[Floats, "f8 (c, _, 24)"]
    loadings: Annotated[Floats, "f8 (c, 24)"]
    partners: Annotated[Ints, "(c, m+1) below c"]
    correlations: Annotated[Floats, "f8 (c, 4, m+1, m+1)"]
    together: Annotated[Bools, "(c, m+1)"]


class Process(Record):
    """A Gaussian process on some columns. `layouts` has pooled parameters, then those by group."""

    columns: Annotated[Ints, "(_+1) below p"]
    grid: Grid
    periods: tuple[float, ...]
    layouts: Annotated[tuple[Covariances, ...], "(_+1)"]

    def is_sound(self) -> bool:
        width = len(self.columns)
        crowds = (len(each.means) / width - max(len(each.groups), 1) for each in self.layouts)
        periods_fit = len(self.periods) <= 2 and all(1 < each <= REACH for each in self.periods)
        return periods_fit and all(count in (0, 1) for count in crowds)


@dataclass
class Predictor:
    """A process, and a table whose cells it predicts."""

    process: Process
    table: Table

    def predict(self, column: int, rows: Ints, run: Run, windows: Floats | None = None) -> Floats:
        """Return the (6, r) answers of `krige` for some rows.

        `windows` (2, r) says how far back and ahead in time the nearest values to be used are.
        """
        process, found = self.process, np.empty((6, len(rows)))
        place, grid = int(process.columns.searchsorted(column)), process.grid
        table = shapes(grid.fineness, process.periods)

        def predict_part(job: tuple[Covariances, Channels, int, Ints]) -> None:
            fitted, channels, channel, part = job
            members, past = fitted.partners[channel], self.table.past_only
            targets = np.ones((len(part), 4), np.int64)
            targets[:, 0] = channels.row_ticks[rows[part]]
            targets[:, 1] = channels.row_ranks[rows[part]] if past else 0
            if windows is not None and grid.tick:
                targets[:, 2:] = np.rint(windows[:, part].T / grid.tick).clip(1, 2 * REACH)
            loadings = fitted.loadings[members]
            correlations = fitted.correlations[channel][BANDS].transpose(1, 2, 0)
            cyclic = np.square(loadings[0, BANDS == 3]).reshape(2, -1).sum(axis=1)
            matters = cyclic > 0.01 * np.square(loadings[0, BANDS < 2]).sum()
            found[:, part] = krige(
                (channels.ticks, channels.values, channels.ranks if past else channels.ticks[:0]),
                np.column_stack([channels.starts[members], channels.starts[members + 1]]),
                fitted.means[members],
                np.ascontiguousarray(correlations * loadings * loadings[:, None]),
                table,
                np.array(process.periods, float)[matters[: len(process.periods)]],
                fitted.together[channel] & (windows is not None) | (members == channel),
                targets,
            )
            cycles = profile_at(targets[:, 0], fitted.profiles[channel], process.periods)
            found[:3, part] += cycles

        jobs, left = [], np.arange(len(rows))
        for fitted in process.layouts[::-1]:
            if len(left):
                channels = self._by_group if fitted.groups else self._pooled
                for slot, own in by_slot(channels, rows[left]):
                    for block in blocks(len(own), _BLOCK_ROWS):
                        channel = place * channels.slots + slot
                        jobs.append((fitted, channels, channel, left[own[block]]))
                left = left[channels.row_slots[rows[left]] < 0]
        run.map(predict_part, jobs)
        found[4:] *= grid.tick or 1
        return found

    @property
    def numbers(self) -> list[int]:
        """The columns that can be predicted."""
        return [column for column in self.process.columns.tolist() if not self.table.levels[column]]

    def predict_gaps(self, run: Run) -> dict[int, Floats]:
        """Predict the wanted cells of each column that has some."""
        wanted = self.table.wanted
        columns = [column for column in self.numbers if wanted[:, column].any()]
        found = run.map(lambda at: self.predict(at, np.flatnonzero(wanted[:, at]), run), columns)
        return dict(zip(columns, found, strict=True))

    @cached_property
    def _pooled(self) -> Channels:
        return self._channels(self.process.layouts[0])

    @cached_property
    def _by_group(self) -> Channels:
        return self._channels(self.process.layouts[-1])

    def _channels(self, fitted: Covariances) -> Channels:
        process = self.process
        channels = Channels.of(_timed(self.table), process.grid, process.columns, fitted.groups)
        for channel in np.flatnonzero(np.diff(channels.starts)):
            ticks, values = channels[channel]
            values -= profile_at(ticks, fitted.profiles[channel], process.periods)
        crowded = len(fitted.means) > len(channels)
        assert not (crowded and self.table.past_only)
        return channels.with_crowds(fitted.means, fitted.scales) if crowded else channels


def varying_columns(table: Table) -> Ints:
    """Return the columns that change within a series, other than the time."""
    order, columns = groups_of(table).argsort(kind="stable")[:_POOLED_ROWS], []
    for column in range(table.n_columns):
        rows = order[~table.gaps[order, column]]
        values, same = table.values[rows, column], np.diff(groups_of(table)[rows]) == 0
        is_time = table.time is not None and np.array_equal(values, table.time[rows])
        if not is_time and np.diff(values)[same].any():
            columns.append(column)
    return np.array(columns, np.int64)


def fit_process(table: Table, switches: bool = False) -> Process | None:
    """Fit the series of a table that has a time, if it holds any.

    With `switches`, columns of two categories, such as holidays or promotions, can be partners.
    """
    assert table.time is not None
    table = table.rows(~np.isnan(table.time)) if np.isnan(table.time).any() else table
    columns, moderate = varying_columns(table), np.abs(np.log10(table.moments[1])) < 50
    usable = (table.levels <= 2 * switches) & (table.counts >= _LEAST_VALUES) & moderate
    if table.levels[columns := columns[usable[columns]]].all():
        return None
    sample, group = table, groups_of(table)
    sizes = np.bincount(group)
    if (stride := min(table.n_rows // _POOLED_ROWS, len(sizes))) > 1:
        sample = table.rows((group - group[0]) % stride == 0)
    grid = Grid.of(sample)
    pooled = Channels.of(sample, grid, columns, ())
    ticks = np.sort(pooled.row_ticks)
    breaks = np.flatnonzero(np.diff(ticks) > REACH)
    span = int((ticks[np.append(breaks, -1)] - ticks[np.append(0, breaks + 1)]).max())
    periods = find_periods(pooled, grid, span)
    layouts = [_fit_covariances(pooled, columns, (), grid, periods, span)]
    if len(sizes) > 1 and table.group_names:
        counts = np.array([np.bincount(group, ~table.gaps[:, column]) for column in columns])
        long = np.flatnonzero(counts.min(axis=0) >= LONG)
        if names := tuple(sorted(table.group_names[code] for code in long)):
            channels = Channels.of(table, grid, columns, names)
            layouts.append(_fit_covariances(channels, columns, names, grid, periods, span))
    return Process(columns, grid, periods, tuple(layouts))


def _fit_covariances(
    channels: Channels,
    columns: Ints,
    names: tuple[str, ...],
    grid: Grid,
    periods: tuple[float, ...],
    span: int,
) -> Covariances:
    means, spreads = np.zeros((2, len(channels)))
    profiles = np.zeros((len(channels), len(periods), 2 * HARMONICS))
    for channel in np.flatnonzero(np.diff(channels.starts)):
        ticks, values = channels[channel]
        values.clip(*fences_of(values), out=values)  # One wild value would pass for noise in all.
        profiles[channel] = fit_profiles(ticks, values, periods)
        values -= profile_at(ticks, profiles[channel], periods)
        means[channel], spreads[channel] = values.mean(), values.var()
    partners, together = choose_partners(channels)
    scales = np.where(spreads > 0, np.sqrt(spreads), 1.0)
    if len(names) >= 2 * CROWD and not channels.table.past_only:
        partners[:, -1] = len(channels) + np.arange(len(channels)) // channels.slots
        channels = channels.with_crowds(means, scales)
        more = (0, len(columns))
        means, scales, spreads = (np.pad(each, more) for each in (means, scales, spreads))
        partners, together = np.pad(partners, (more, (0, 0))), np.pad(together, (more, (0, 0)))
        profiles = np.pad(profiles, (more, (0, 0), (0, 0)))
    variances = fit_variances(channels, grid, periods, span)
    # What the variogram does not reach lies between the groups. And no mean is known exactly.
    variances[:, LEVEL] = np.maximum(spreads - variances.sum(axis=1), spreads / 10)
    loadings = np.sqrt(variances)
    correlations = fit_correlations(channels, partners, loadings, shapes(grid.fineness, periods))
    return Covariances(names, means, scales, profiles, loadings, partners, correlations, together)


def _timed(table: Table) -> Table:
    """Put each row that has no time far from all others, so that only its own cells count."""
    assert table.time is not None
    if not (lost := np.isnan(table.time)).any():
        return table
    names = len(table.group_names) or 1
    group = np.where(lost, names + np.cumsum(lost) - 1, groups_of(table))
    titles = (table.group_names or ("",)) + ("\0",) * np.count_nonzero(lost)
    return replace(table, time=np.nan_to_num(table.time), group=group, group_names=titles)
