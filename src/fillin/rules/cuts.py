"""A class that is cut from a number, as "overweight" is from the body mass index."""

from collections.abc import Hashable, Iterator
from typing import Annotated, Any

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.rules.base import Rule
from fillin.rules.draft import Draft
from fillin.rules.evidence import FEW_VALUES, Survey, roundest
from fillin.rules.spelling import name_text, values_text

_FIRST_LOOK = 100


class Cut(Rule):
    """A column holds the class of `source`. Each class but the first begins at an edge.

    Attributes:
        written: the edges' texts, if they were given. Those of dates are not their numbers.
    """

    mends_all = True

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

    def broken(self, draft: Draft) -> Bools:
        # A number that was rounded up to an edge may be in the class below.
        own, source = draft[self.column].values, draft[self.source].values
        above, below = (self._class(draft, source, side) for side in ("right", "left"))
        return (np.abs(own - above) > 0) & (own != below)

    def narrow(self, draft: Draft) -> None:
        own, source = draft[self.column], draft[self.source]
        lowest, highest = (self._class(draft, it, "right") for it in (source.low, source.high))
        certain = np.where(lowest == highest, lowest, np.nan)
        own.restrict(certain, certain)
        is_class = own.fixed[:, None] == self._codes(draft)
        place = np.where(is_class.any(axis=1), is_class.argmax(axis=1), -1)
        starts = np.array([np.nan, *self.edges, np.nan])
        ends = np.array([*self.edges, np.nan, np.nan]) - source.domain.nudge
        source.restrict(starts[place], ends[place])

    def _codes(self, draft: Draft) -> Floats:
        return np.array([draft[self.column].domain.code(it) for it in self.classes], np.float64)

    def _class(self, draft: Draft, numbers: Floats, side: Any) -> Floats:
        codes = self._codes(draft)[np.searchsorted(self.edges, numbers, side)]
        return np.where(np.isnan(numbers), np.nan, codes)

    def __str__(self) -> str:
        edges = f"[{', '.join(self.written)}]" if self.written else values_text(self.edges)
        lists = f"{edges}, {values_text(self.classes)}"
        return f"{name_text(self.column)} = cut({name_text(self.source)}, {lists})"


def find_cuts(survey: Survey) -> Iterator[Cut]:
    """Find the classes whose ranges in some number do not overlap, and all but touch."""
    is_number = np.array([column.kind == "number" for column in survey.columns])
    sources = np.flatnonzero(is_number & (survey.distinct > 3))
    classes = np.flatnonzero((survey.distinct > 1) & (survey.distinct <= FEW_VALUES))
    classes = np.array([at for at in classes if survey.columns[at].modelled], np.intp)
    for source in sources.tolist() if len(classes) else ():
        rows = survey.order[source, : survey.counts[source]]
        some = survey.values[rows[:: 1 + len(rows) // _FIRST_LOOK, None], classes]
        changes = np.count_nonzero(np.abs(np.diff(some, axis=0)) > 0, axis=0)
        hopeful = (changes <= 2 * survey.distinct[classes]) & (classes != source)
        for at in classes[hopeful & (2 * survey.distinct[classes] <= survey.distinct[source])]:
            if rule := _cut(survey, rows[survey.known[rows, at]], at, source):
                yield rule


def _cut(survey: Survey, rows: Ints, at: int, source: int) -> Cut | None:
    numbers, codes = survey.values[rows, source], survey.values[rows, at]
    distinct, first, counts = np.unique(codes, return_index=True, return_counts=True)
    if len(distinct) < max(survey.distinct[at], 2):
        return None
    last = len(codes) - 1 - np.unique(codes[::-1], return_index=True)[1]
    order = np.lexsort((numbers[last], numbers[first]))
    low, high, counts = numbers[first[order]], numbers[last[order]], counts[order]
    gaps = low[1:] - high[:-1]
    on_edge = np.isin(numbers, low[1:][gaps == 0])
    # Classes with room between them are clusters, and the number's meaning does not part them.
    spacing = (high[1:] - low[:-1]) / (counts[1:] + counts[:-1])
    touching = (gaps <= np.maximum(4 * spacing, 1.001 * survey.steps[source])).any()
    if (gaps < 0).any() or not touching or on_edge.mean() > 0.05:
        return None
    if -(counts * np.log(counts / len(codes))).sum() < survey.enough(100) + 4 * len(counts):
        return None
    column = survey.columns[at]
    classes = [
        column.categories[int(it)] if column.categories else it for it in distinct[order].tolist()
    ]
    edges = tuple(map(roundest, high[:-1].tolist(), low[1:].tolist()))
    return Cut(column.name, survey.columns[source].name, edges, tuple(classes))
