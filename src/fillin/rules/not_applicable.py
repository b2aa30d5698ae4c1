"""Gaps that follow another column's value: those who never smoked have no cigarettes a day."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, Self

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.rules.base import Rule
from fillin.rules.conditions import Condition
from fillin.rules.evidence import binomial_evidence
from fillin.rules.propagation import FURTHEST
from fillin.rules.spelling import name_text
from fillin.rules.store import Store

_TELLING = 0.85


class NotApplicable(Rule):
    """A column has a value only in the rows that pass a `gate`, a condition on another column.

    Attributes:
        unless: whether it applies too where the gate's column has no value, and is to have none.
        telling: the chance that a row fails the gate, if the column is blank and the gate unknown.
    """

    settles_all = leaves_gaps = True

    column: Any
    gate: Condition
    unless: bool = False
    telling: float = 0.0

    @property
    def columns(self) -> tuple[Hashable, ...]:
        return self.column, self.gate.column

    @property
    def followers(self) -> tuple[Hashable, ...]:
        return (self.column,)

    @property
    def on_grid(self) -> tuple[Hashable, ...]:
        return (self.gate.column,)

    @property
    def reason(self) -> str:
        return f"has a value only if {self.gate}" + (" or is blank" if self.unless else "")

    def learn(self, store: Store) -> Self:
        answered, asked = store[self.column].known, store[self.gate.column].known
        failing = self.gate.opposite.holds(store) & ~answered
        # Where the gate is skipped together with the column, a blank says nothing about it.
        usual = (answered & asked).sum() / max(asked.sum(), 1)
        skipped = binomial_evidence((answered & ~asked).sum(), (~asked).sum(), usual) > 3
        share = failing.sum() / max((asked & ~answered).sum(), 1)
        return replace(self, telling=0.0 if skipped or not self.gate.values else float(share))

    def broken(self, store: Store) -> Bools:
        return ~np.isnan(store[self.column].values) & self.gate.opposite.holds(store)

    def narrow(self, store: Store) -> None:
        unasked = store[self.gate.column].absent & bool(self.gate.values) & (not self.unless)
        store[self.column].leave(self.gate.opposite.certain(store) | unasked)
        self.gate.impose(store, store[self.column].known)

    def adjust(self, store: Store, name: Hashable) -> None:
        """Take a blank as a sign that the row fails the gate, which the method cannot see."""
        cell = store[name]
        if name != self.gate.column or self.telling < _TELLING:
            return
        failing = self.gate.opposite.holds(store, cell.domain.candidates)
        rows = cell.open & ~store[self.column].known & self.gate.holds(store)
        if store.rng is not None:
            rows &= store.rng.random(len(rows)) < self.telling
        if not failing.any():
            return
        value = cell.domain.candidates[(cell.domain.shares * failing).argmax()]
        rows &= (cell.low <= value) & (value <= cell.high)
        if not cell.domain.categories:  # One blank cannot outweigh a guess that is sure.
            rows &= np.abs(cell.values - value) <= FURTHEST * cell.standard_error
        cell.values[rows] = value

    def allows(self, store: Store, name: Hashable, rows: Ints, values: Floats) -> Bools | bool:
        if name != self.gate.column:
            return True
        return self.gate.allows(store, store[self.column].known, rows, values)

    def __str__(self) -> str:
        clause = f"unless {self.gate.opposite}" if self.unless else f"if {self.gate}"
        return f"{name_text(self.column)} {clause}"
