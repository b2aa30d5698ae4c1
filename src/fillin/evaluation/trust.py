"""How far a fill can be trusted, column by column."""

import numpy as np

from fillin.arrays import Bools, Floats, Ints
from fillin.data.table import Table
from fillin.evaluation.scores import FillScorer
from fillin.filling import Outcome
from fillin.runtime import Run

_MOST_ROWS = 20_000
_FEW_ROWS = 5000
_FEWEST_CELLS = 10


def held_out_errors(outcome: Outcome, run: Run) -> Floats:
    """Return (p,) errors on known cells over those of the mean or mode; NaN where not measured.

    A method that measured its own is believed. Any other fills the table again, with some known
    cells hidden.
    """
    filler, table = outcome.filler, outcome.table
    if filler.errors is not None:
        return filler.errors
    if table.n_rows > _MOST_ROWS:
        # A series must keep its neighbours in time.
        order = run.rng(0).permutation(table.n_rows) if table.time is None else table.time.argsort()
        table = table.rows(np.sort(order[:_MOST_ROWS]))
    if not table.wanted.any():
        return np.full(table.n_columns, np.nan)
    fitted = filler.model if outcome.fill.model is None else None
    hidden, filled = np.zeros(table.gaps.shape, bool), table.values.copy()
    fifths = np.array_split(run.rng(1).permutation(table.n_rows), 5)
    for fold, rows in enumerate(fifths[: 3 if table.n_rows < _FEW_ROWS else 1]):
        if (cells := _like_the_gaps(table, rows, run.rng(2, fold))).any():
            trial = table.hiding(cells)
            values = fitted.fill(trial, run) if fitted else filler.method.fill(trial, run).values
            hidden |= cells
            filled[cells] = values[cells]
    errors = FillScorer(table, hidden).column_errors(filled)
    return np.where(hidden.sum(axis=0) >= _FEWEST_CELLS, errors, np.nan)


def _like_the_gaps(table: Table, rows: Ints, rng: np.random.Generator) -> Bools:
    """Give some rows the gaps of others, so that columns that go missing together still do.

    Each filled column lends its patterns equally often, however few gaps it has.
    """
    columns = np.flatnonzero(table.wanted.any(axis=0))
    cells = np.zeros(table.gaps.shape, bool)
    for column, share in zip(columns, np.array_split(rows, len(columns)), strict=True):
        lenders = rng.choice(np.flatnonzero(table.wanted[:, column]), len(share))
        cells[share] = table.gaps[lenders]
    cells &= ~table.gaps
    cells[:, table.counts - cells.sum(axis=0) < _FEWEST_CELLS] = False
    return cells
