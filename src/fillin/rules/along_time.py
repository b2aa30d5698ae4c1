"""Rules of a series: a counter never falls, and an angle wraps around."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.data.tables.grouping import candidate_groupings, group_codes
from fillin.data.tables.table import Table
from fillin.methods.interpolate import Timeline
from fillin.rules.base import Rule
from fillin.rules.evidence import EXCEPTIONS, ColumnStatistics, binomial_evidence
from fillin.rules.keys import joined
from fillin.rules.spelling import name_text, names_text, value_text
from fillin.rules.store import Store

_MOST_GROUPINGS, _FEWEST_VALUES = 3, 8
_MOST_ROWS = 200_000


class _AlongTime(Rule, saved=False):
    """A rule on one column, in the order of `time` and apart for each value of `group`.

    Where either is None, the table's own counts, as an index or several columns give it.
    """

    spans_rows = settles_all = True

    column: Any
    time: Any
    group: Any
    further_groups: tuple[Any, ...] = ()

    @property
    def groups(self) -> tuple[Hashable, ...]:
        return () if self.group is None else (self.group, *self.further_groups)

    @property
    def columns(self) -> tuple[Hashable, ...]:
        return self.column, *([] if self.time is None else [self.time]), *self.groups

    @property
    def followers(self) -> tuple[Hashable, ...]:
        return (self.column,)

    def _timeline(self, store: Store, by: Hashable) -> Timeline:
        time = store.time if by is None else store[by].fixed
        if time is None:  # None was sought, since the rows are in order.
            time = np.arange(len(store[self.column].values), dtype=np.float64)
        if self.group is None:
            return _timeline(time, None if store.group is None else store.group * 1.0)
        return _timeline(time, joined([store[column].fixed for column in self.groups]))

    def _ends(self, store: Store, values: Floats, by: Hashable) -> tuple[Floats, Floats]:
        """Return the (2, n) values before and after each row, and their weights on a line."""
        near = self._timeline(store, by).neighbours(~np.isnan(values))
        return np.where(np.isfinite(near.distances), values[near.rows], np.nan), near.line()

    @property
    def _along(self) -> str:
        along = "" if self.time is None else f" along {name_text(self.time)}"
        return f"{along} within {names_text(self.groups)}" if self.groups else along


class Monotone(_AlongTime):
    """A column never falls or, with a `direction` of -1, never rises.

    Attributes:
        resets: whether it was found to start again now and then, which then breaks nothing.
    """

    direction: int = 1
    resets: bool = False

    def broken(self, store: Store) -> Bools:
        return self._goes_back(store, store[self.column].values) & (not self.resets)

    def narrow(self, store: Store) -> None:
        # A reading lies between those before and after it, and its time between theirs.
        pairs = [(self.column, self.time)]
        undated = self.time is not None and store[self.time].open.any()
        if undated and not self._goes_back(store, store[self.column].fixed).any():
            pairs.append((self.time, self.column))
        for name, by in pairs:
            if ((cell := store[name]).low < cell.high).any():
                low, high = self._ends(store, cell.fixed, by)[0][:: self.direction]
                reset, nudge = low > high, cell.domain.nudge * (name == self.time)
                cell.restrict(
                    np.where(reset, np.nan, low + nudge), np.where(reset, np.nan, high - nudge)
                )

    def _goes_back(self, store: Store, values: Floats) -> Bools:
        return self.direction * (values - self._ends(store, values, self.time)[0][0]) < 0

    def adjust(self, store: Store, name: Hashable) -> None:
        if name != self.column:
            return
        cell, timeline = store[name], self._timeline(store, self.time)
        ends, weights = self._ends(store, cell.fixed, self.time)
        line = (ends * weights).sum(axis=0)
        astray = ((cell.values < cell.low) | (cell.values > cell.high)) & ~np.isnan(line)
        cell.values[:] = np.where(astray, line, cell.values).clip(cell.low, cell.high)
        # Within each run of gaps, the guesses are put in order, unless the run holds a reset.
        rows = timeline.order[~np.isnan(cell.values[timeline.order])]
        free = cell.low[rows] < cell.high[rows]
        runs = np.cumsum(~free | (np.diff(timeline.series[rows], prepend=np.nan) != 0))[free]
        rows = rows[free]
        guesses, steady = cell.values[rows], ~(self.direction * (ends[1] - ends[0])[rows] < 0)
        cell.values[rows] = guesses[np.lexsort((self.direction * guesses * steady, runs))]

    def __str__(self) -> str:
        verb = "falls" if self.direction > 0 else "rises"
        return f"{name_text(self.column)} never {verb}{self._along}"


class Angle(_AlongTime):
    """A column starts again at `low` where it would reach `high`.

    Attributes:
        interpolates: whether it replaces the method's guesses, as it must if they know no order.
        unit: the seconds in a unit of its text, for a column of durations.
    """

    low: float = 0.0
    high: float = 360.0
    interpolates: bool = True
    unit: float = 1.0

    def broken(self, store: Store) -> Bools:
        values, slack = store[self.column].values, 1e-3 * (self.high - self.low)
        return (values < self.low - slack) | (values > self.high + slack)

    def narrow(self, store: Store) -> None:
        store[self.column].restrict(self.low, self.high)

    def adjust(self, store: Store, name: Hashable) -> None:
        """Interpolate along the shorter arc."""
        if name != self.column or not self.interpolates:
            return
        cell, period = store[name], self.high - self.low
        (before, after), weights = self._ends(store, cell.fixed, self.time)
        turn = (after - before + period / 2) % period - period / 2
        guesses = np.where(np.isnan(turn), np.fmax(before, after), before + weights[1] * turn)
        if store.rng is not None and len(misses := (guesses - cell.fixed)[cell.known]):
            guesses += np.nan_to_num(store.rng.choice(misses, len(guesses)))
        guesses = self.low + (cell.domain.rounded(guesses) - self.low) % period
        np.copyto(cell.values, guesses, where=cell.open & ~np.isnan(guesses))

    def __str__(self) -> str:
        ends = f"from {value_text(self.high / self.unit)} to {value_text(self.low / self.unit)}"
        return f"{name_text(self.column)} wraps {ends}{self._along}"


def _timeline(time: Floats, group: Floats | None) -> Timeline:
    codes = None if group is None else group_codes([group])
    time = time if group is None else np.where(np.isnan(group), np.nan, time)
    return Timeline(replace(Table.of(time[:, None]), time=time, group=codes))


def find_along_time(
    stats: ColumnStatistics, pairs: Sequence[Sequence[Hashable]]
) -> Iterator[Monotone | Angle]:
    """Find the counters and the angles, in each order that the rows can be put in.

    `pairs` are keys of two columns, which may tell series apart as a single column does.
    """
    values, names = stats.whole[:_MOST_ROWS], [column.name for column in stats.columns]
    remaining = set(np.flatnonzero(stats.numeric & (stats.distinct >= _FEWEST_VALUES)).tolist())
    remaining -= {at for at, name in enumerate(names) if name == stats.clock}
    for time, group in _orderings(stats, values, pairs):
        times = stats.moments if time is None else values[:, time]
        assert times is not None
        timeline = _timeline(times[:_MOST_ROWS], _series(stats, values, group))
        where = None if time is None else names[time], names[group[0]] if group else None
        further = tuple(names[at] for at in group[1:])
        for at in sorted(remaining - {time, *group}):
            rows = timeline.order[~np.isnan(values[timeline.order, at])]
            steps = np.diff(values[rows, at])[np.diff(timeline.series[rows]) == 0]
            if direction := _direction(steps, stats.bonferroni(100)):
                resets = bool((direction * steps < 0).any())
                yield Monotone(names[at], *where, further, direction, resets)
            elif ends := _circle(steps, stats.columns[at].span, stats.bonferroni(columns=1)):
                yield Angle(names[at], *where, further, *ends)
            else:
                continue
            remaining.remove(at)


def _orderings(
    stats: ColumnStatistics, values: Floats, pairs: Sequence[Sequence[Hashable]]
) -> Iterator[tuple[int | None, list[int]]]:
    """Yield a time and what tells series apart. Unless named, a time is what runs in order."""
    places, full = stats.places, stats.counts >= 0.7 * len(stats.values)
    groups = [[] if stats.group is None else [places[stats.group]]]
    if stats.series is None:
        columns = ((name, stats.values[:, at]) for name, at in places.items() if full[at])
        keys = sorted(places[found.names[0]] for found in candidate_groupings(columns, 3))
        groups += [[at] for at in keys[:_MOST_GROUPINGS]]
        groups += [[places[name] for name in pair] for pair in pairs]
    if stats.moments is not None and stats.time is None:
        yield from ((None, group) for group in groups)
        return
    times = np.flatnonzero(full & stats.numeric) if stats.time is None else [places[stats.time]]
    for group in groups:
        series = _series(stats, values, group)
        rows = series.argsort(kind="stable")[:2000]
        steps = np.diff(values[rows[:, None], times], axis=0)[np.diff(series[rows]) == 0]
        rising, falling, level = (
            np.count_nonzero(kind, 0) for kind in (steps > 0, steps < 0, steps == 0)
        )
        in_order = (np.minimum(rising, falling) == 0) | (stats.time is not None)
        usable: Ints = np.compress(in_order & (rising + falling > 20 * level), times)
        # A date or a count of steps is a likelier time than a reading that happens to rise.
        # The number of a visit, if it is always known, puts even the dates in order.
        others = (stats.counts < len(stats.values)) | (stats.distinct >= _FEWEST_VALUES)
        ranks = [
            (others[at], stats.columns[at].kind != "date", stats.steps[at] < 1, at) for at in usable
        ]
        if ranks:
            yield int(min(ranks)[-1]), group


def _series(stats: ColumnStatistics, values: Floats, group: list[int]) -> Floats:
    """Tell the rows' series apart: by a column, or as the table does."""
    if group:
        return joined([values[:, at] for at in group])
    return np.zeros(len(values)) if stats.series is None else stats.series[: len(values)] * 1.0


def _direction(steps: Floats, threshold: float) -> int:
    """Return 1 or -1 if a series moves one way, but for a meter's resets and a rare revision."""
    direction = 1 if np.count_nonzero(steps > 0) > np.count_nonzero(steps < 0) else -1
    along, against = steps[steps * direction > 0], steps[steps * direction < 0]
    moves = len(along) + len(against)
    if len(against) > moves / 10 or binomial_evidence(len(against), moves, 0.5) < threshold:
        return 0
    revisions = np.count_nonzero(np.abs(against) <= np.quantile(np.abs(along), 0.95))
    return direction if revisions <= EXCEPTIONS * moves else 0


def _circle(
    steps: Floats, span: tuple[float, float], threshold: float
) -> tuple[float, float] | None:
    """Return an angle's ends, if its large steps lead from one of them to the other."""
    for low, high in ((0.0, 360.0), (-180.0, 180.0), (0.0, 2 * np.pi), (-np.pi, np.pi)):
        period = high - low
        within = span[0] >= low - 1e-3 * period and span[1] <= high + 1e-3 * period
        if within and span[1] - span[0] > 0.87 * period:
            across = np.count_nonzero(np.abs(steps) > 0.75 * period)
            large = np.count_nonzero(np.abs(steps) > 0.25 * period)
            # Between values that are spread evenly, one large step in nine is that long.
            if binomial_evidence(large - across, large, 8 / 9) > threshold / 2:
                return low, high
    return None
