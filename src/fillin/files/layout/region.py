"""From a grid of cells to named columns: the part that text files and workbooks share."""

from dataclasses import dataclass

import pyarrow.compute as pc

from fillin.core.arrays import Ints
from fillin.core.errors import FillinError
from fillin.core.messages import Argument
from fillin.core.wording import counted
from fillin.files.layout.finding import TableBounds
from fillin.files.layout.pattern import CellGrid
from fillin.files.values.columns import TextColumns, distinct_names


@dataclass(frozen=True)
class Region:
    """The cells of a grid that are the table.

    Attributes:
        positions: each column's place in a row, by name.
        rows: the grid's rows of data.
        header: the row of the names, if there is one.
    """

    positions: dict[str, int]
    rows: Ints
    header: int | None = None

    @classmethod
    def of(cls, grid: CellGrid, layout: TableBounds) -> tuple["Region", list[str]]:
        """Name the columns, leave out those that are padding, and say what was done."""
        if not len(layout.rows):
            raise FillinError(
                "The file has a header but no rows. If that is data, add ",
                Argument("header", False),
                ".",
            )
        used = [
            position
            for position, name in enumerate(layout.names)
            if name or pc.any(pc.not_equal(grid.column(position, layout.rows), "")).as_py()
        ]
        if not used:
            raise FillinError("The file holds no table: its rows are empty.")
        if layout.header is None:
            used = list(range(used[0], used[-1] + 1))
            names = [f"column{number + 1}" for number in range(len(used))]
        else:
            names = [layout.names[position] or f"Unnamed: {position}" for position in used]
        names, notes = distinct_names(names)
        if padding := len(layout.names) - len(used):
            notes.append(f"Skipped {counted(padding, 'column')} with no name and no values.")
        widths = grid.widths[layout.rows]
        if len(short := layout.rows[(widths <= used[-1]) & (widths > 0)]):
            notes.append(
                f"Gave {counted(len(short), 'short row')} gaps in the last columns, from "
                f"{grid.place(short[0])}."
            )
        return cls(dict(zip(names, used, strict=True)), layout.rows, layout.header), notes

    def columns(self, grid: CellGrid) -> TextColumns:
        """Return the table's cells, column by column."""
        return TextColumns(
            list(self.positions),
            len(self.rows),
            lambda name, rows: grid.column(self.positions[name], self.rows[rows]),
            lambda position: grid.place(self.rows[position]),
        )
