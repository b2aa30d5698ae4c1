"""A class that is cut from a number, as "overweight" is from the body mass index."""

from collections.abc import Hashable, Iterator
from typing import Annotated, Any

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.rules.base import Rule
from fillin.rules.evidence import FEW_VALUES, ColumnStatistics, roundest
from fillin.rules.spelling import name_text, values_text
from fillin.rules.store import Store

_FIRST_LOOK = 100


class Cut(Rule):
    """A column holds the class of `source`. Each class but the first begins at an edge.

    Attributes:
        written: the edges' texts, if they were given. Those of dates are not their numbers.
    """

    settles_all = True

    column: Any
    source: Any
    edges: Annotated[tuple[float, ...], "(k)"]
    classes: Annotated[tuple[Any, ...], "(k+1)"]
    written: tuple[str, ...] = ()

    @property
    def columns(self) -> tuple[Hashable, ...]:
        return self.column, self.source

    @property
    def followers(self) -> tuple[Hashable, ...]:
        return (self.column,)

    def broken(self, store: Store) -> Bools:
        # A number that was rounded up to an edge may be in the class below.
        own, source = store[self.column].values, store[self.source].values
        above, below = (self._class(store, source, side) for side in ("right", "left"))
        return (np.abs(own - above) > 0) & (own != below)

    def narrow(self, store: Store) -> None:
        own, source = store[self.column], store[self.source]
        lowest, highest = (self._class(store, end, "right") for end in (source.low, source.high))
        certain = np.where(lowest == highest, lowest, np.nan)
        own.restrict(certain, certain)
        is_class = own.fixed[:, None] == self._codes(store)
        place = np.where(is_class.any(axis=1), is_class.argmax(axis=1), -1)
        starts = np.array([np.nan, *self.edges, np.nan])
        ends = np.array([*self.edges, np.nan, np.nan]) - source.domain.nudge
        source.restrict(starts[place], ends[place])

    def _codes(self, store: Store) -> Floats:
        return np.array(
            [store[self.column].domain.code(label) for label in self.classes], np.float64
        )

    def _class(self, store: Store, numbers: Floats, side: Any) -> Floats:
        codes = self._codes(store)[np.searchsorted(self.edges, numbers, side)]
        return np.where(np.isnan(numbers), np.nan, codes)

    def __str__(self) -> str:
        edges = f"[{', '.join(self.written)}]" if self.written else values_text(self.edges)
        lists = f"{edges}, {values_text(self.classes)}"
        return f"{name_text(self.column)} = cut({name_text(self.source)}, {lists})"


def find_cuts(stats: ColumnStatistics) -> Iterator[Cut]:
    """Find the classes whose ranges in some number do not overlap, and all but touch."""
    is_number = np.array([column.kind == "number" for column in stats.columns])
    sources = np.flatnonzero(is_number & (stats.distinct > 3))
    # A series may keep to a range, but its name does not follow from its values.
    may_be_class = [column.modelled and column.name != stats.group for column in stats.columns]
    classes = np.flatnonzero((stats.distinct > 1) & (stats.distinct <= FEW_VALUES) & may_be_class)
    for source in sources.tolist() if len(classes) else ():
        rows = stats.order[source, : stats.counts[source]]
        some = stats.values[rows[:: 1 + len(rows) // _FIRST_LOOK, None], classes]
        changes = np.count_nonzero(np.abs(np.diff(some, axis=0)) > 0, axis=0)
        candidates = (changes <= 2 * stats.distinct[classes]) & (classes != source)
        for at in classes[candidates & (2 * stats.distinct[classes] <= stats.distinct[source])]:
            if rule := _cut(stats, rows[stats.known[rows, at]], at, source):
                yield rule


def _cut(stats: ColumnStatistics, rows: Ints, at: int, source: int) -> Cut | None:
    numbers, codes = stats.values[rows, source], stats.values[rows, at]
    distinct, first, counts = np.unique(codes, return_index=True, return_counts=True)
    if len(distinct) < max(stats.distinct[at], 2):
        return None
    last = len(codes) - 1 - np.unique(codes[::-1], return_index=True)[1]
    order = np.lexsort((numbers[last], numbers[first]))
    low, high, counts = numbers[first[order]], numbers[last[order]], counts[order]
    gaps = low[1:] - high[:-1]
    on_edge = np.isin(numbers, low[1:][gaps == 0])
    # Classes with room between them are clusters, and the number's meaning does not part them.
    spacing = (high[1:] - low[:-1]) / (counts[1:] + counts[:-1])
    touching = (gaps <= np.maximum(4 * spacing, 1.001 * stats.steps[source])).any()
    if (gaps < 0).any() or not touching or on_edge.mean() > 0.05:
        return None
    if -(counts * np.log(counts / len(codes))).sum() < stats.bonferroni(100) + 4 * len(counts):
        return None
    column = stats.columns[at]
    classes = [
        column.categories[int(code)] if column.categories else code
        for code in distinct[order].tolist()
    ]
    edges = tuple(map(roundest, high[:-1].tolist(), low[1:].tolist()))
    return Cut(column.name, stats.columns[source].name, edges, tuple(classes))
