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
from fillin.rules.draft import Draft
from fillin.rules.evidence import Survey, surprise
from fillin.rules.keys import joined
from fillin.rules.spelling import name_text, names_text, value_text

_MOST_GROUPINGS, _FEWEST_VALUES = 3, 8
_MOST_ROWS = 200_000


class _AlongTime(Rule, saved=False):
    """A rule on one column, in the order of `time` and apart for each value of `group`.

    Where either is None, the table's own counts, as an index or several columns give it.
    """

    spans_rows = mends_all = True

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

    def _timeline(self, draft: Draft, by: Hashable) -> Timeline:
        time = draft.time if by is None else draft[by].fixed
        if time is None:  # None was sought, since the rows are in order.
            time = np.arange(len(draft[self.column].values), dtype=np.float64)
        if self.group is None:
            return _timeline(time, None if draft.group is None else draft.group * 1.0)
        parts = [np.where(draft[it].known, draft[it].values, np.nan) for it in self.groups]
        return _timeline(time, joined(parts))

    def _ends(self, draft: Draft, values: Floats, by: Hashable) -> tuple[Floats, Floats]:
        """Return the (2, n) values before and after each row, and their weights on a line."""
        near = self._timeline(draft, by).neighbours(~np.isnan(values))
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

    def broken(self, draft: Draft) -> Bools:
        values = draft[self.column].values
        against = self.direction * (values - self._ends(draft, values, self.time)[0][0]) < 0
        return against & (not self.resets)

    def narrow(self, draft: Draft) -> None:
        # A reading lies between those before and after it, and its time between theirs.
        for name, by in ((self.column, self.time), (self.time, self.column)):
            if name is None:
                continue
            cell = draft[name]
            if (cell.low < cell.high).any() and (name == self.column or not self._is_reset(draft)):
                low, high = self._ends(draft, cell.fixed, by)[0][:: self.direction]
                reset, nudge = low > high, cell.domain.nudge * (name == self.time)
                cell.restrict(
                    np.where(reset, np.nan, low + nudge), np.where(reset, np.nan, high - nudge)
                )

    def _is_reset(self, draft: Draft) -> bool:
        values = draft[self.column].fixed
        return bool(
            (self.direction * (values - self._ends(draft, values, self.time)[0][0]) < 0).any()
        )

    def adjust(self, draft: Draft, name: Hashable) -> None:
        if name != self.column:
            return
        cell, timeline = draft[name], self._timeline(draft, self.time)
        ends, weights = self._ends(draft, cell.fixed, self.time)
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
    """A column starts again at `low` where it would reach `high`."""

    low: float = 0.0
    high: float = 360.0

    def broken(self, draft: Draft) -> Bools:
        values, slack = draft[self.column].values, 1e-3 * (self.high - self.low)
        return (values < self.low - slack) | (values > self.high + slack)

    def narrow(self, draft: Draft) -> None:
        draft[self.column].restrict(self.low, self.high)

    def adjust(self, draft: Draft, name: Hashable) -> None:
        """Interpolate along the shorter arc."""
        if name != self.column:
            return
        cell, period = draft[name], self.high - self.low
        (before, after), weights = self._ends(draft, cell.fixed, self.time)
        turn = (after - before + period / 2) % period - period / 2
        guesses = np.where(np.isnan(turn), np.fmax(before, after), before + weights[1] * turn)
        if draft.rng is not None and len(misses := (guesses - cell.fixed)[cell.known]):
            guesses += np.nan_to_num(draft.rng.choice(misses, len(guesses)))
        guesses = self.low + (cell.domain.rounded(guesses) - self.low) % period
        np.copyto(cell.values, guesses, where=cell.open & ~np.isnan(guesses))

    def __str__(self) -> str:
        ends = f"from {value_text(self.high)} to {value_text(self.low)}"
        return f"{name_text(self.column)} wraps {ends}{self._along}"


def _timeline(time: Floats, group: Floats | None) -> Timeline:
    codes = None if group is None else group_codes([group])
    time = time if group is None else np.where(np.isnan(group), np.nan, time)
    return Timeline(replace(Table.of(time[:, None]), time=time, group=codes))


def find_along_time(
    survey: Survey, pairs: Sequence[Sequence[Hashable]]
) -> Iterator[Monotone | Angle]:
    """Find the counters and the angles, in each order that the rows can be put in.

    `pairs` are keys of two columns, which may tell series apart as a single column does.
    """
    values, names = survey.whole[:_MOST_ROWS], [column.name for column in survey.columns]
    remaining = set(np.flatnonzero(survey.numeric & (survey.distinct >= _FEWEST_VALUES)).tolist())
    remaining -= {at for at, name in enumerate(names) if name == survey.clock}
    for time, group in _orderings(survey, values, pairs):
        times = survey.moments if time is None else values[:, time]
        assert times is not None
        timeline = _timeline(times[:_MOST_ROWS], _series(survey, values, group))
        where = None if time is None else names[time], names[group[0]] if group else None
        further = tuple(names[at] for at in group[1:])
        for at in sorted(remaining - {time, *group}):
            rows = timeline.order[~np.isnan(values[timeline.order, at])]
            steps = np.diff(values[rows, at])[np.diff(timeline.series[rows]) == 0]
            if direction := _direction(steps, survey.enough(100)):
                resets = bool((direction * steps < 0).any())
                yield Monotone(names[at], *where, further, direction, resets)
            elif ends := _circle(steps, survey.columns[at].span, survey.enough(columns=1)):
                yield Angle(names[at], *where, further, *ends)
            else:
                continue
            remaining.remove(at)


def _orderings(
    survey: Survey, values: Floats, pairs: Sequence[Sequence[Hashable]]
) -> Iterator[tuple[int | None, list[int]]]:
    """Yield a time and what tells series apart. Unless named, a time is what runs in order."""
    places, full = survey.places, survey.counts >= 0.7 * len(survey.values)
    groups = [[] if survey.group is None else [places[survey.group]]]
    if survey.series is None:
        columns = ((name, survey.values[:, at]) for name, at in places.items() if full[at])
        keys = sorted(places[found.names[0]] for found in candidate_groupings(columns, 3))
        groups += [[at] for at in keys[:_MOST_GROUPINGS]]
        groups += [[places[name] for name in pair] for pair in pairs]
    if survey.moments is not None and survey.time is None:
        yield from ((None, it) for it in groups)
        return
    times = np.flatnonzero(full & survey.numeric) if survey.time is None else [places[survey.time]]
    for group in groups:
        series = _series(survey, values, group)
        rows = series.argsort(kind="stable")[:2000]
        steps = np.diff(values[rows[:, None], times], axis=0)[np.diff(series[rows]) == 0]
        rising, falling, level = (
            np.count_nonzero(it, 0) for it in (steps > 0, steps < 0, steps == 0)
        )
        in_order = (np.minimum(rising, falling) == 0) | (survey.time is not None)
        usable: Ints = np.compress(in_order & (rising + falling > 20 * level), times)
        # A date or a count of steps is a likelier time than a reading that happens to rise.
        # The number of a visit, if it is always known, puts even the dates in order.
        others = (survey.counts < len(survey.values)) | (survey.distinct >= _FEWEST_VALUES)
        ranks = [
            (others[at], survey.columns[at].kind != "date", survey.steps[at] < 1, at)
            for at in usable
        ]
        if ranks:
            yield int(min(ranks)[-1]), group


def _series(survey: Survey, values: Floats, group: list[int]) -> Floats:
    """Tell the rows' series apart: by a column, or as the table does."""
    if group:
        return joined([values[:, at] for at in group])
    return np.zeros(len(values)) if survey.series is None else survey.series[: len(values)] * 1.0


def _direction(steps: Floats, enough: float) -> int:
    """Return 1 or -1 if a series moves one way only, but for leaps such as a meter's reset."""
    direction = 1 if np.count_nonzero(steps > 0) > np.count_nonzero(steps < 0) else -1
    along, against = steps[steps * direction > 0], steps[steps * direction < 0]
    moves = len(along) + len(against)
    if len(against) > moves / 10 or surprise(len(against), moves, 0.5) < enough:
        return 0
    leaps = not len(against) or np.abs(against).min() > np.quantile(np.abs(along), 0.95)
    return direction if leaps else 0


def _circle(steps: Floats, span: tuple[float, float], enough: float) -> tuple[float, float] | None:
    """Return an angle's ends, if its large steps lead from one of them to the other."""
    for low, high in ((0.0, 360.0), (-180.0, 180.0), (0.0, 2 * np.pi), (-np.pi, np.pi)):
        period = high - low
        within = span[0] >= low - 1e-3 * period and span[1] <= high + 1e-3 * period
        if within and span[1] - span[0] > 0.87 * period:
            across = np.count_nonzero(np.abs(steps) > 0.75 * period)
            large = np.count_nonzero(np.abs(steps) > 0.25 * period)
            # Between values that are spread evenly, one large step in nine is that long.
            if surprise(large - across, large, 8 / 9) > enough / 2:
                return low, high
    return None
