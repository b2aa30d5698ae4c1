"""A test of one column, as in `smoker == 'yes'` or `age >= 18`."""

from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.core.records import Record
from fillin.data.tables.columns import Column
from fillin.rules.spelling import measure_text, name_text
from fillin.rules.store import Store

Test = Literal["in", "not in", "<", "<=", ">", ">=", "is blank", "is known"]

_PAIRS: list[tuple[Test, Test]] = [
    ("in", "not in"),
    ("<", ">="),
    (">", "<="),
    ("is blank", "is known"),
]
_OPPOSITES = dict(_PAIRS) | {second: first for first, second in _PAIRS}
_COMPARISONS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}


class Condition(Record):
    """A column, a test, and the categories or numbers that it is tested against.

    Attributes:
        kind: the column's. The values of dates and durations are seconds.
        written: the values' texts, where a time zone has a part in them.
    """

    column: Any
    test: Test
    values: tuple[Any, ...] = ()
    kind: str = "number"
    written: tuple[str, ...] = ()

    @classmethod
    def on(cls, column: Column, test: Test, numbers: Any = (), zone: Any = None) -> Self:
        """Build it from the numbers of a `Table`."""
        values = [
            column.categories[int(number)] if column.categories else float(number)
            for number in numbers
        ]
        return cls(column.name, test, tuple(values), column.kind).in_zone(zone)

    def in_zone(self, zone: Any) -> Self:
        """Write its dates as the clocks of a time zone show them."""
        texts = (measure_text(value, self.kind, zone) for value in self.values)
        return self if zone is None else replace(self, written=tuple(texts))

    @property
    def opposite(self) -> "Condition":
        return replace(self, test=_OPPOSITES[self.test])

    def holds(self, store: Store, values: Floats | None = None) -> Bools:
        """Test the column's values, or others in their place. A gap fails any comparison."""
        variable = store[self.column]
        if not self.values:
            return variable.known == (self.test == "is known")
        values = variable.values if values is None else values
        codes = [variable.domain.code(value) for value in self.values]
        if self.test in _COMPARISONS:
            return _COMPARISONS[self.test](values, codes[0])
        among = values == codes[0] if len(codes) == 1 else np.isin(values, codes)
        return among if self.test == "in" else ~(among | np.isnan(values))

    def certain(self, store: Store) -> Bools:
        """Tell the rows in which it holds, whatever the open cells become."""
        variable = store[self.column]
        if not self.values:
            return self.holds(store)
        if self.test in _COMPARISONS:
            return self.holds(store, variable.low) & self.holds(store, variable.high)
        return self.holds(store, variable.fixed)

    def impose(self, store: Store, rows: Bools) -> None:
        """Make it hold in some rows, as far as a range can say it."""
        variable = store[self.column]
        codes = [variable.domain.code(value) for value in self.values]
        if self.test == "not in" or not codes or not rows.any():
            return
        nudge = variable.domain.nudge * (self.test in ("<", ">"))
        low = np.nan if "<" in self.test else min(codes) + nudge
        high = np.nan if ">" in self.test else max(codes) - nudge
        variable.restrict(np.where(rows, low, np.nan), np.where(rows, high, np.nan))

    def allows(self, store: Store, imposed: Bools, rows: Ints, values: Floats) -> Bools | bool:
        """Tell which values its column may take in `rows`, if it must hold in those `imposed`."""
        return not self.values or self.holds(store, values) | ~imposed[rows, None]

    def __str__(self) -> str:
        name = name_text(self.column)
        texts = self.written or [measure_text(value, self.kind) for value in self.values]
        if len(texts) > 1:
            return f"{name} {self.test} [{', '.join(texts)}]"
        return " ".join([name, {"in": "==", "not in": "!="}.get(self.test, self.test), *texts])
