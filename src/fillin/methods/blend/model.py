"""A fitted blend, and how it fills new rows."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fillin.arrays import Bools, Floats, Ints
from fillin.data.table import Table
from fillin.methods.base import Fill, Model
from fillin.methods.blend.column import ColumnBlend, Verdict
from fillin.methods.blend.evidence import Panel
from fillin.methods.blend.outliers import Screen
from fillin.methods.blend.series import Rhythm, find_neighbours
from fillin.methods.interpolate import Timeline
from fillin.runtime import Run, blocks

_BLOCK_ROWS = 4096


class Blend(Model):
    """Everything that `auto` learnt from a table.

    Attributes:
        centres: (p,), the fill of a column that has no blend of its own.
        rhythm: None unless the rows are in time order.
    """

    screen: Screen
    panel: Panel
    centres: Floats
    rhythm: Rhythm | None
    columns: tuple[ColumnBlend | None, ...]

    def fill(self, table: Table, run: Run) -> Floats:
        values = np.tile(self.centres, (table.n_rows, 1))

        def fill_rows(rows: Ints) -> None:
            batch = _Batch(self, table.rows(rows))

            def fill_column(column: int) -> None:
                if verdict := batch.verdict(column):
                    wanted = rows[batch.table.wanted[:, column]]
                    values[wanted, column] = self.panel.decide(column, verdict.guess)

            (run if len(rows) > 100 else Run()).map(fill_column, range(table.n_columns))

        run.map(fill_rows, self.batches(table, table.wanted.any(axis=1)), "Rows")
        return values

    def assess(self, table: Table, run: Run) -> Fill:
        return Fill(self.fill(table, run), doubt=BlendDoubt(self, table))

    def batches(self, table: Table, wanted: Bools) -> list[Ints]:
        """Cut the wanted rows into batches. A series stays whole, since rows need neighbours."""
        if self.rhythm:
            return [np.arange(table.n_rows)]
        rows = np.flatnonzero(wanted)
        return [rows[block] for block in blocks(len(rows), _BLOCK_ROWS)]


class _Batch:
    """Some new rows, and the joint models' guesses for them."""

    def __init__(self, blend: Blend, table: Table) -> None:
        self.blend = blend
        self.table = blend.screen.apply(blend.rhythm.with_phases(table) if blend.rhythm else table)
        self.features = blend.panel.indicators.expand(self.table.values)
        self.completed = blend.panel.complete(self.features)
        self.timeline = Timeline(self.table) if blend.rhythm else None

    def verdict(self, column: int) -> Verdict | None:
        """Guess a column's wanted cells; None if it has none, or no blend."""
        blend, panel, rhythm = self.blend.columns[column], self.blend.panel, self.blend.rhythm
        wanted = np.flatnonzero(self.table.wanted[:, column])
        if blend is None or not len(wanted):
            return None
        if not (rhythm and self.timeline and rhythm.follows[column]):
            completed, gaps = self.completed[:, wanted], np.isnan(self.features[wanted])
            return blend.apply(panel.evidence(column, self.table.values[wanted], completed, gaps))
        hidden = np.where(panel.indicators.column == column, np.nan, self.features)
        evidence = panel.evidence(
            column, self.table.values, panel.complete(hidden), np.isnan(hidden)
        )
        neighbours = find_neighbours(self.timeline, ~self.table.gaps[:, column])
        return blend.apply(replace(evidence, neighbours=neighbours, step=rhythm.step)).rows(wanted)


@dataclass(frozen=True)
class BlendDoubt:
    """Works a column out again when asked, so that a plain fill holds on to nothing."""

    blend: Blend
    table: Table

    def intervals(self, column: int, rows: Ints, level: float) -> tuple[Floats, Floats]:
        verdicts = self._verdicts(column)
        if not verdicts:
            return (np.full(len(rows), self.blend.centres[column]),) * 2
        low, high = np.hstack(
            [verdict.guess[:, 0] + verdict.margins(level) for verdict in verdicts]
        )
        decide = partial(self.blend.panel.decide, column)
        return decide(low[:, None]), decide(high[:, None])

    def chances(self, column: int, rows: Ints) -> Floats:
        chances = [verdict.chances() for verdict in self._verdicts(column)]
        return np.concatenate(chances) if chances else np.ones(len(rows))

    def _verdicts(self, column: int) -> list[Verdict]:
        batches = self.blend.batches(self.table, self.table.wanted[:, column])
        verdicts = (_Batch(self.blend, self.table.rows(rows)).verdict(column) for rows in batches)
        return [verdict for verdict in verdicts if verdict]
