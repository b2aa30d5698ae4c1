"""One thing is never less than another: a discharge comes after the admission."""

from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import Literal

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.rules.base import Rule
from fillin.rules.evidence import EXCEPTIONS, ColumnStatistics, binomial_evidence
from fillin.rules.expressions import Expression, Reference, Sum
from fillin.rules.store import Store

_SHUFFLED_ROWS, _ROWS_FOR_SHAPE = 2000, 400
_MANY = 7


class Order(Rule):
    """One formula is greater or less than another."""

    left: Expression
    sign: Literal["<", "<=", ">", ">="]
    right: Expression

    @cached_property
    def margin(self) -> Sum:
        """By how much it holds."""
        return Sum((self.left, self.right), (1, -1) if ">" in self.sign else (-1, 1))

    @property
    def columns(self) -> tuple[Hashable, ...]:
        return self.margin.names

    def broken(self, store: Store) -> Bools:
        values = store.values(self.columns)
        margin, noise = self.margin.at(values), 1e-14 * np.abs(self.left.at(values))
        return margin < -noise if "=" in self.sign else margin <= noise

    def narrow(self, store: Store) -> None:
        least = 0.0
        if "=" not in self.sign:
            centre = {name: np.float64(store[name].domain.mean) for name in self.columns}
            nudges = [
                store[column].domain.nudge * abs(by) for column, by in self.margin.slopes(centre)
            ]
            least = min((nudge for nudge in nudges if nudge > 0), default=0.0)
        self.margin.confine(store, least, np.inf)

    def reconcile(self, store: Store) -> None:
        if len(self.columns) > 1:
            store.clip_draws(self.columns, self.broken(store))
            if isinstance(self.left, Reference) and isinstance(self.right, Reference):
                store.meet(*self.columns[:: 1 if ">" in self.sign else -1])

    def adjust(self, store: Store, name: Hashable) -> None:
        # A draw is reflected in its limit, since draws that are cut off would pile up there.
        if store.rng is not None and len(self.columns) > 1:
            store[name].reflect(store[name].low, store[name].high)

    def __str__(self) -> str:
        return f"{self.left} {self.sign} {self.right}"


def find_orders(stats: ColumnStatistics) -> Iterator[Order]:
    """Find the pairs that keep their order, although their values would often cross by chance.

    Numbers must also come close. A boy's centimetres exceed his kilograms, but do not limit them.
    """
    numeric = np.flatnonzero(stats.numeric & (stats.distinct > 2))
    kinds = np.array([stats.columns[at].kind for at in numeric])
    low, high = np.array([stats.tallies[at][0][[0, -1]] for at in numeric]).reshape(-1, 2).T
    can_cross = (kinds[:, None] == kinds) & (low[:, None] < high) & ~np.eye(len(low), dtype=bool)
    rows = np.random.default_rng(0).permutation(len(stats.values))
    values = np.ascontiguousarray(stats.values[rows][:, numeric].T)
    upper, lower = _survivors(values, *np.nonzero(can_cross))
    steps = stats.steps[numeric]
    found, close = np.zeros((2, *can_cross.shape), bool)
    for part in np.array_split(np.arange(len(upper)), 1 + len(upper) * len(rows) // 200_000):
        pairs = upper[part], lower[part]
        # A few dates in the wrong order are typing errors. A few numbers may be a tail.
        allowed = np.where(kinds[pairs[0]] == "number", 0, EXCEPTIONS / 2)
        found[pairs] = _hold(values[pairs[0]], values[pairs[1]], allowed, stats.bonferroni())
        pairs = pairs[0][found[pairs]], pairs[1][found[pairs]]
        above, below = (values[side, :_ROWS_FOR_SHAPE] for side in pairs)
        close[pairs] = _come_close(above, below, steps[pairs[0]])
    close |= found & (kinds != "number")
    found &= ~found.T
    # Columns that each keep an order with many others are a trend, as successive years are.
    trending = (found | found.T).sum(axis=1) > _MANY
    found &= ~np.outer(trending, trending)
    limits = (found & close).astype(np.float32)
    # Of a >= b, b >= c and a >= c, the last says nothing new.
    new = limits @ limits == 0
    # Nor does it if many columns nearly always lie between the two, as other years do.
    nearly = np.zeros_like(limits)
    nearly[upper, lower] = 1
    nearly *= nearly.T == 0
    new &= nearly @ nearly <= _MANY
    for first, second in np.argwhere(new & (limits > 0)):
        if not stats.is_explained(numeric[first], numeric[second]):
            left, right = stats.reference(numeric[first]), stats.reference(numeric[second])
            yield Order(left, ">=" if (values[first] == values[second]).any() else ">", right)


def _survivors(values: Floats, upper: Ints, lower: Ints) -> tuple[Ints, Ints]:
    """Drop most pairs after a look at a few rows."""
    for count in (12, 100):
        crossings = np.count_nonzero(values[upper, :count] < values[lower, :count], axis=1)
        kept = crossings <= 1 + EXCEPTIONS * count
        upper, lower = upper[kept], lower[kept]
    return upper, lower


def _hold(above: Floats, below: Floats, allowed: Floats, threshold: float) -> Bools:
    """Tell which pairs of columns cross in no more than the `allowed` share of their rows."""
    crossings = np.count_nonzero(above < below, axis=1)
    rows = crossings + np.count_nonzero(above >= below, axis=1)
    crossed = kept = np.zeros(len(above))
    for shift in range(1, min(2 + _SHUFFLED_ROWS // above.shape[1], above.shape[1], 6)):
        one, other = above[:, shift:_SHUFFLED_ROWS], below[:, :_SHUFFLED_ROWS][:, :-shift]
        crossed = crossed + np.count_nonzero(one < other, axis=1)
        kept = kept + np.count_nonzero(one >= other, axis=1)
    evidence = binomial_evidence(crossings, rows, crossed / np.maximum(crossed + kept, 1))
    return (evidence > threshold) & (crossings <= allowed * rows)


def _come_close(above: Floats, below: Floats, steps: Floats) -> Bools:
    """Tell the pairs whose margins reach down to 0, as they do where one limits the other.

    Rows in which both are 0 show nothing, and a margin of one step may be the least possible.
    """
    margins = above - below
    least = np.fmin.reduce(margins, axis=1, initial=np.inf).clip(0, steps)
    shares = np.sort(np.fmin((margins - least[:, None]) / (np.abs(above) + np.abs(below)), np.inf))
    places = np.count_nonzero(shares < np.inf, axis=1)[:, None] // [20, 2]
    twentieth, half = np.take_along_axis(shares, places, axis=1).T
    return (twentieth <= half / 4) & (half < np.inf)
