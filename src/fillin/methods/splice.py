"""One fill from the fills of several tables that were cut out of, or rearranged from, another."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.data.tables.table import Table
from fillin.methods.table_model import Fill, Uncertainty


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
    is_assessed = all(piece.fill.uncertainty for piece in pieces)
    uncertainty = _SplicedUncertainty(table.n_rows, pieces) if is_assessed else None
    return Fill(values, uncertainty=uncertainty)


@dataclass(frozen=True)
class _SplicedUncertainty:
    n_rows: int
    pieces: Sequence[Piece]

    def intervals(self, column: int, rows: Ints, level: float) -> tuple[Floats, Floats]:
        ends = np.full((2, self.n_rows), np.nan)
        for uncertainty, own, own_rows, moved in self._sources(column):
            ends[:, moved] = uncertainty.intervals(own, own_rows, level)
        low, high = np.where(np.isnan(ends[:, rows]), [[-np.inf], [np.inf]], ends[:, rows])
        return low, high

    def chances(self, column: int, rows: Ints) -> Floats:
        chances = np.zeros(self.n_rows)
        for uncertainty, own, own_rows, moved in self._sources(column):
            chances[moved] = uncertainty.chances(own, own_rows)
        return chances[rows]

    def _sources(self, column: int) -> Iterator[tuple[Uncertainty, int, Ints, Ints]]:
        for piece in self.pieces:
            assert piece.fill.uncertainty
            for own, rows, _, moved in piece.places(column):
                yield piece.fill.uncertainty, own, rows, moved
