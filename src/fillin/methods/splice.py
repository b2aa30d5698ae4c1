"""One fill from the fills of several tables that were cut out of, or rearranged from, another."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.data.tables.table import Table
from fillin.methods.table_model import Fill


@dataclass(frozen=True)
class Piece:
    """The fill of a table's (r, c) `wanted` cells, and where those lie in the whole.

    Attributes:
        columns: (c,), the whole's column for each. By default they are the same.
        rows: (r, c) or (r, 1), the whole's row for each cell. By default they are the same.
    """

    fill: Fill
    wanted: Bools
    columns: Ints | None = None
    rows: Ints | None = None

    def places(self, column: int | None = None) -> Iterator[tuple[int, Ints, int, Ints]]:
        """Yield each column with its wanted rows, then the same in the whole; or one `column`."""
        columns = np.arange(self.wanted.shape[1]) if self.columns is None else self.columns
        for own in range(len(columns)) if column is None else np.flatnonzero(columns == column):
            if len(rows := np.flatnonzero(self.wanted[:, own])):
                moved = rows if self.rows is None else self.rows[rows, own % self.rows.shape[1]]
                yield int(own), rows, int(columns[own]), moved


def splice(table: Table, pieces: Sequence[Piece]) -> Fill:
    """Join the values and uncertainty of pieces. Where they overlap, the last one counts."""
    values = table.values.copy()
    for piece in pieces:
        for own, rows, column, moved in piece.places():
            values[moved, column] = piece.fill.values[rows, own]

    def uncertainty(column: int, level: float) -> Floats:
        ends = np.tile([[-np.inf], [np.inf]], table.n_rows)
        for piece in pieces:
            assert piece.fill.uncertainty
            for own, rows, _, moved in piece.places(column):
                ends[:, moved] = piece.fill.uncertainty(own, level)[:, rows]
        return ends

    is_assessed = all(piece.fill.uncertainty for piece in pieces)
    return Fill(values, uncertainty=uncertainty if is_assessed else None)
