"""Fill gaps from the rows that a search finds."""

from typing import Annotated, Literal

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.core.errors import FillinError
from fillin.core.messages import Setting
from fillin.core.runtime import Run, blocks
from fillin.data.tables.table import Table
from fillin.methods.averages import Constants, Pools
from fillin.methods.base import Method
from fillin.methods.donors.search import Search
from fillin.methods.table_model import Fill, Model

Donor = Literal["mean", "nearest", "random"]

_BLOCK_ROWS = 256  # Enough to outweigh the cost of a call, and few enough to share among threads.


class Neighbours(Model):
    """A search, and what to take from the k rows that it finds.

    Attributes:
        fallback: fills the gaps that have no donor.
        padding: (p,), if given, stands in for each of the k donors that cannot be found, so that
            a mean does not rest on one or two rows.
    """

    search: Search
    k: Annotated[int, "from 1"]
    donor: Donor
    fallback: Annotated[Model, "q=_"]
    padding: Annotated[Floats | None, "(p)"] = None

    def fill(self, table: Table, run: Run, own: Ints | None = None) -> Floats:
        """Fill rows. `own` gives each one's position among the donors, or -1."""
        if not len(self.search.donors):
            return self.fallback.fill(table, run)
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
            filled[rows][wanted] = self._combine(found, wanted, table.levels > 0)

        _ = self.search.tiled  # Laid out once here, not by each thread.
        run.map(fill_block, blocks(table.n_rows, _BLOCK_ROWS), "Finding neighbours")
        stranded = np.flatnonzero((table.wanted & np.isnan(filled)).any(axis=1))
        if len(stranded):
            spare = self.fallback.fill(table.rows(stranded), run.child(0))
            filled[stranded] = np.where(np.isnan(filled[stranded]), spare, filled[stranded])
        return filled

    def _combine(self, found: Ints, wanted: Bools, categorical: Bools) -> Floats:
        """Return each wanted cell's mean donor value or commonest category; NaN if it has none."""
        columns = np.flatnonzero(wanted) % len(categorical)
        padding = np.nan if self.padding is None else self.padding[columns]
        donated = self.search.donors.take(found.T * np.intp(len(categorical)) + columns)
        np.copyto(donated, padding, where=found.T < 0)
        given = ~np.isnan(donated)
        answers = donated.sum(axis=0, where=given) / np.where(given[0], given.sum(axis=0), np.nan)
        if len(voting := np.flatnonzero(categorical[columns])):
            codes = donated[:, voting]
            votes = sum(codes == donor for donor in codes)
            # A tie goes to the category of the nearer donor.
            answers[voting] = donated[np.argmax(votes, axis=0), voting]
        return answers


class NeighbourMethod(Method):
    """A method whose model is `Neighbours`, and whose own rows must not donate to themselves."""

    family = "Donors"

    k: int = 10
    donor: Donor = "mean"

    def __post_init__(self) -> None:
        super().__post_init__()
        one_donor = self.donor == "nearest" and getattr(self, "per_column", True)
        if one_donor and self.k not in (1, type(self).k):
            random = Setting("donor", "random")
            raise FillinError("The nearest donor takes no k. Leave it out, or use ", random, ".")

    @property
    def draws(self) -> bool:
        return self.donor == "random"

    def fit(self, table: Table, run: Run) -> Neighbours:
        return self._fit(table, run)[0]

    def fill(self, table: Table, run: Run, keep_model: bool = False) -> Fill:
        model, pool = self._fit(table, run)
        own = np.full(table.n_rows, -1)
        own[pool] = np.arange(len(pool))
        return Fill(model.fill(table, run, own), model)

    def _fit(self, table: Table, run: Run) -> tuple[Neighbours, Ints]:
        """Return the model, and the rows that are its donors."""
        raise NotImplementedError


def last_resort(table: Table, donor: Donor) -> Model:
    """Fill from the whole column, with observed values only where donors are copied."""
    if donor == "random":
        return Pools.of(table)
    if donor == "mean":
        return Constants(table.centres)
    closest = np.where(table.gaps, np.inf, abs(table.values - table.centres)).argmin(axis=0)
    return Constants(np.nan_to_num(table.values[closest, np.arange(table.n_columns)]))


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
