"""What a method learns from a table, and its answer for one."""

from dataclasses import dataclass
from typing import Protocol

from fillin.core.arrays import Floats, Ints
from fillin.core.records import Record
from fillin.core.runtime import Run
from fillin.data.tables.table import Table


class Uncertainty(Protocol):
    """How far each fill of one table can be trusted."""

    def intervals(self, column: int, rows: Ints, level: float) -> tuple[Floats, Floats]:
        """Return the lower and upper ends for some gaps of a numeric column."""

    def chances(self, column: int, rows: Ints) -> Floats:
        """Return the probability that the fill is right, for some gaps of a categorical column."""


@dataclass(frozen=True)
class Fill:
    """A method's answer for one table.

    Attributes:
        values: (n, p). Only the table's wanted cells are read; each is finite, and a valid code
            in a categorical column.
        model: what fills further rows, if it was asked for.
        errors: (p,), held-out error over that of the mean or mode; NaN where not measured.
        uncertainty: what intervals are made from, for the methods that give them.
        means: (n, p), the mean of each wanted number, where `values` may hold another estimate.
        held_out: (n, p), guesses of known cells that were hidden like the gaps; else NaN.
        end_errors: (p,), the `errors` of runs before a series' first value or after its last.
    """

    values: Floats
    model: "Model | None" = None
    errors: Floats | None = None
    uncertainty: "Uncertainty | None" = None
    means: Floats | None = None
    held_out: Floats | None = None
    end_errors: Floats | None = None


class Model(Record):
    """What a method learnt from a table. A subclass overrides either `fill` or `assess`."""

    def fill(self, table: Table, run: Run) -> Floats:
        """Return (n, p) values for new rows. A best guess depends on its own row alone."""
        return self.assess(table, run).values

    def assess(self, table: Table, run: Run) -> Fill:
        """Fill new rows, saying how far to trust each fill if the method can."""
        return Fill(self.fill(table, run))
