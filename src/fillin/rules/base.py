"""What a rule is."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.core.records import Record
from fillin.rules.store import Store


class Rule(Record):
    """Something that the rows of a table obey. `str(rule)` is the text that declares it.

    A rule knows columns by their names in the schema. Fills are settled a column at a time: all
    rules `narrow` the open cells' ranges, the column's rules `adjust` its guesses, and each guess
    moves to the nearest value in its range that every rule `allows`.
    """

    # Whether a row's fill depends on other rows.
    spans_rows: ClassVar[bool] = False
    # Whether every fill in its columns is settled, rather than only those that break it.
    settles_all: ClassVar[bool] = False
    # Whether it says that gaps are no unknown values.
    leaves_gaps: ClassVar[bool] = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.__repr__ = lambda self: f"<rule: {self}>"  # type: ignore[method-assign]

    @property
    def columns(self) -> tuple[Hashable, ...]:
        """The columns that it speaks of."""
        raise NotImplementedError

    @property
    def followers(self) -> tuple[Hashable, ...]:
        """Those of its columns that are settled after the others."""
        return ()

    @property
    def on_grid(self) -> tuple[Hashable, ...]:
        """The columns whose fills are rounded as a file would, so that it holds there too."""
        return self.columns

    @property
    def reason(self) -> str:
        """Why it leaves gaps, as what is said of its first column."""
        raise NotImplementedError

    def learn(self, store: Store) -> Self:
        """Add what the known rows tell and its text does not, for use on further rows."""
        return self

    def broken(self, store: Store) -> Bools:
        """Tell the rows whose `values` break it. A gap breaks nothing."""
        raise NotImplementedError

    @np.errstate(all="ignore")
    def broken_by_fills(self, store: Store) -> Bools:
        """Tell the rows that break it, although their known cells do not."""
        if not (broken := self.broken(store)).any():
            return broken
        cells = {name: store[name] for name in self.columns}
        for name, cell in cells.items():
            known = np.where(cell.known, cell.values, np.nan)
            cells[name] = replace(cell, values=known, low=known, high=known)
        return broken & ~self.broken(replace(store, variables=cells))

    def narrow(self, store: Store) -> None:
        """Restrict the open cells' ranges, given those of the other cells."""

    def reconcile(self, store: Store) -> None:
        """Change the guesses of several columns together, before any is settled."""

    def adjust(self, store: Store, name: Hashable) -> None:
        """Change the `values` of a column's open cells, just before they are settled."""

    def allows(self, store: Store, name: Hashable, rows: Ints, values: Floats) -> Bools | bool:
        """Tell which of (len(rows), k) values a column may take, where a range cannot say it."""
        return True
