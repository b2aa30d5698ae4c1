"""Rows from another time than those that a stack has learnt from.

A stack may learn a series' course by heart, from the time itself or from any column that drifts.
That helps between its own rows and misleads beyond them, which no held-out cell among them shows.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated

import numpy as np

from fillin.core.arrays import Bools, Floats
from fillin.core.runtime import Run
from fillin.data.tables.table import Table
from fillin.methods.auto.estimates import Estimate
from fillin.methods.auto.series_model import fill_by_kriging
from fillin.methods.held_out import hide_by_column
from fillin.methods.interpolate import Interpolation, Timeline
from fillin.methods.series.process import varying_columns
from fillin.methods.splice import Piece, splice
from fillin.methods.table_model import Fill, Model

_EARLY, _LATE = 0.6, 0.7  # Quantiles of the time.
_FEWEST_ROWS, _MOST_ROWS = 40, 4000
_HIDDEN = 0.15
_MARGIN = 1.05  # In a near tie, kriging is the safer for rows that are later still.


class ByColumn(Model):
    """A stack, and kriging for the columns in which that did better on later rows."""

    stack: Model
    series: Annotated[Model, "q=_"]
    kriged: Annotated[Bools, "(p)"]

    def assess(self, table: Table, run: Run) -> Fill:
        pieces = []
        for model, columns in ((self.stack, ~self.kriged), (self.series, self.kriged)):
            wanted = table.wanted & columns
            pieces.append(Piece(model.assess(replace(table, wanted=wanted), run), wanted))
        return splice(table, pieces)


def for_later_rows(
    table: Table, fill: Fill, stack: Callable[[Table], Fill], estimate: Estimate, run: Run
) -> Fill:
    """Fit a stack and kriging to early rows, and give each what it fills better in late ones."""
    if table.in_order or table.time is None or fill.model is None or np.isnan(table.time).all():
        return fill
    order, (end, start) = Timeline(table).order, np.nanquantile(table.time, [_EARLY, _LATE])
    early, late = (
        table.rows(order[chosen][:_MOST_ROWS])
        for chosen in (table.time[order] <= end, table.time[order] > start)
    )
    if late.n_rows < _FEWEST_ROWS:
        return fill
    holed = late.hiding(hide_by_column(late.gaps, _HIDDEN, run.rng(), 1 + late.n_rows // 50))
    lines = Interpolation(holed.centres).fill(holed, run)
    centres, plain = _errors(late, holed, early.centres), _errors(late, holed, lines)
    # The others have no course to learn.
    follows = (plain < centres) & np.isin(np.arange(table.n_columns), varying_columns(table))
    if not follows.any():
        return fill
    holed = late.hiding(holed.wanted & follows)
    models = stack(early).model, fill_by_kriging(early, estimate, run).model
    stacked, along = (_errors(late, holed, model.fill(holed, run)) for model in models if model)
    if not (kriged := follows & (along < _MARGIN * stacked)).any():
        return fill
    series = fill_by_kriging(table, estimate, run).model
    assert series
    return replace(fill, model=ByColumn(fill.model, series, kriged))


def _errors(truth: Table, holed: Table, guesses: Floats) -> Floats:
    misses = np.where(truth.levels > 0, truth.values != guesses, np.abs(truth.values - guesses))
    return np.where(holed.wanted, misses, 0).sum(axis=0)
