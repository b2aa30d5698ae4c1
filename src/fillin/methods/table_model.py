"""What a method learns from a table, and its answer for one."""

from collections.abc import Callable
from dataclasses import dataclass

from fillin.core.arrays import Floats
from fillin.core.records import Record
from fillin.core.runtime import Run
from fillin.data.tables.table import Table

# Given a column and a level, it returns (2, n) figures, of which those of the wanted cells count:
# the ends of a number's interval or, in the first row, the chance that a category is right.
Uncertainty = Callable[[int, float], Floats]


@dataclass(frozen=True)
class Fill:
    """A method's answer for one table.

    Attributes:
        values: (n, p). Only the table's wanted cells are read; each is finite, and a valid code
            in a categorical column.
        model: what fills further rows, if it was asked for.
        errors: (p,), held-out error over that of the mean or mode; NaN where not measured.
        uncertainty: what intervals are made from, for the methods that give them.
        held_out: (n, p), guesses of known cells that were hidden like the gaps; else NaN.
        end_errors: (p,), the `errors` of runs before a series' first value or after its last.
    """

    values: Floats
    model: "Model | None" = None
    errors: Floats | None = None
    uncertainty: Uncertainty | None = None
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
