"""Fill gaps from the rows that a search finds."""

from typing import Literal

import numpy as np

from fillin.arrays import Bools, Floats, Ints
from fillin.data.table import Table
from fillin.kernels import kernel
from fillin.methods.base import Model
from fillin.methods.donors.search import Search
from fillin.runtime import Run, blocks

Donor = Literal["mean", "nearest", "random"]

_ROWS_A_BLOCK = 128


class Neighbours(Model):
    """A search, and what to take from the k rows that it finds.

    Attributes:
        fallback: fills the gaps that have no donor.
    """

    search: Search
    k: int
    donor: Donor
    fallback: Model

    def fill(self, table: Table, run: Run, own: Ints | None = None) -> Floats:
        """Fill rows. `own` gives each one's position among the donors, or -1."""
        filled = np.full(table.values.shape, np.nan)

        def fill_block(rows: slice) -> None:
            wanted = table.wanted[rows]
            found = self.search.nearest(
                table.values[rows], wanted, self.k, None if own is None else own[rows]
            )
            if self.donor == "nearest":
                found = found[:, :1]
            elif self.donor == "random":
                counts = np.maximum((found >= 0).sum(axis=1, keepdims=True), 1)
                found = np.take_along_axis(found, run.rng(rows.start).integers(counts), axis=1)
            filled[rows][wanted] = combine(self.search.donors, found, wanted, table.levels)

        _ = self.search.layout  # Laid out once here, not by each thread.
        run.map(fill_block, blocks(table.n_rows, _ROWS_A_BLOCK), "Finding neighbours")
        stranded = np.flatnonzero((table.wanted & np.isnan(filled)).any(axis=1))
        if len(stranded):
            spare = self.fallback.fill(table.rows(stranded), run.child(0))
            filled[stranded] = np.where(np.isnan(filled[stranded]), spare, filled[stranded])
        return filled


def combine(donors: Floats, found: Ints, wanted: Bools, levels: Ints) -> Floats:
    """Return each wanted cell's mean donor value or commonest label, or NaN if it has no donor."""
    answers = np.empty(len(found))
    columns = np.flatnonzero(wanted) % wanted.shape[1]
    _combine(donors, np.ascontiguousarray(found), columns, levels > 0, answers)
    return answers


@kernel
def _combine(donors: Floats, found: Ints, columns: Ints, labels: Bools, answers: Floats) -> None:
    gifts = np.empty(found.shape[1])
    for cell in range(len(found)):
        count, total = 0, 0.0
        while count < len(gifts) and found[cell, count] >= 0:
            gifts[count] = donors[found[cell, count], columns[cell]]
            total += gifts[count]
            count += 1
        answers[cell] = total / count
        if labels[columns[cell]]:
            most = 0
            for rank in range(count):
                votes = 0
                for other in range(count):
                    votes += gifts[other] == gifts[rank]
                if votes > most:  # A tie goes to the label of the nearer donor.
                    most, answers[cell] = votes, gifts[rank]


def donor_pool(gaps: Bools, most: int | None, run: Run) -> Ints:
    """Choose at most `most` rows at random, ascending, giving every column its turn.

    A plain sample could miss the few rows that observe a nearly empty column.
    """
    if most is None or len(gaps) <= most:
        return np.arange(len(gaps))
    shuffled = run.rng().permutation(len(gaps))
    turn = np.full(len(gaps), len(gaps))
    for missing in gaps.T:
        observers = shuffled[~missing[shuffled]]
        turn[observers] = np.minimum(turn[observers], np.arange(len(observers)))
    return np.sort(np.argpartition(turn, most)[:most])


def positions_in(pool: Ints, n_rows: int) -> Ints:
    """Return each row's position in the pool, or -1."""
    positions = np.full(n_rows, -1)
    positions[pool] = np.arange(len(pool))
    return positions
