"""A fitted stack, and how it fills new rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Annotated

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.runtime import Run, blocks
from fillin.data.tables.table import Table
from fillin.methods.auto.base_learners import BaseLearners
from fillin.methods.auto.categories import Vote
from fillin.methods.auto.column import ColumnStack, Prediction
from fillin.methods.auto.estimates import NumberModel, NumberPrediction
from fillin.methods.auto.learners.base import MetaFeatures
from fillin.methods.auto.matching import DonorPool
from fillin.methods.auto.outliers import Screen
from fillin.methods.auto.series import DEPTH, Seasonality, find_neighbours
from fillin.methods.interpolate import Timeline
from fillin.methods.series.process import Predictor, Process
from fillin.methods.table_model import Fill, Model

_BLOCK_ROWS = 4096
_CONSTANT = 0.95  # How likely a column must be to repeat its one value, to count as fixed.

# Each item is a column, some of its wanted rows, a prediction, and those rows' places in it.
_Job = Iterator[tuple[int, Ints, Prediction, Ints | slice]]


class Stack(Model, saved_as="Blend", fields_saved_as={"base": "panel", "seasonality": "rhythm"}):
    """Everything that `auto` learnt from a table.

    Attributes:
        centres: (p,), the fill of a column that has no stack of its own.
        seasonality: None unless the rows are in time order.
        numbers: by column, what turns a stack's prediction of a number into a fill.
        pool: the training rows, if a column takes donors from them.
        counts: (p,), how many cells of each column were known.
        votes: by categorical column, the coefficients that weigh its donors.
        process: what kriges the columns of numbers that change in time.
    """

    screen: Annotated[Screen, "p=wide"]
    base: Annotated[BaseLearners, "p=wide"]
    centres: Annotated[Floats, "(p)"]
    seasonality: Seasonality | None
    columns: Annotated[tuple[ColumnStack | None, ...], "(p)"]
    numbers: dict[int, NumberModel] | None = None
    pool: Annotated[DonorPool, "p=wide"] | None = None
    counts: Annotated[Ints, "(p) below 1000000000"] | None = None
    votes: dict[int, Annotated[Floats, "f4 (_)"]] | None = None
    process: Process | None = None

    def assess(self, table: Table, run: Run) -> Fill:
        values = np.tile(self.centres, (table.n_rows, 1))

        def write(job: _Job) -> None:
            for column, rows, stacked, places in job:
                if stacked.meta.is_categorical:
                    likeliest = stacked.mean[places].argmax(axis=1)
                    values[rows, column] = self.base.codes(column)[likeliest]
                else:
                    values[rows, column] = self.number(column, stacked).values(places)

        run.map(write, self.jobs(table, range(table.n_columns)), "Filling")
        return Fill(values, uncertainty=partial(self.uncertainty, table))

    def uncertainty(self, table: Table, column: int, level: float) -> Floats:
        """Predict a column again, so that a plain fill holds on to nothing."""
        # A column with no stack has no scale, and repeats its value by Laplace's rule.
        count = np.inf if self.counts is None else self.counts[column]
        chance = 1 - 1 / (count + 2) if count > 2 else 0.5
        reach = 0 if chance >= max(level, _CONSTANT) else np.inf
        ends = self.centres[column] + np.tile([[-reach], [reach]], table.n_rows)
        if is_categorical := table.levels[column]:
            ends[:] = chance
        for _, rows, found, places in chain(*self.jobs(table, [column])):
            if is_categorical:
                ends[:, rows] = found.probability()[places]
            else:
                ends[:, rows] = self.number(column, found).interval(places, level)
        return ends

    def number(self, column: int, stacked: Prediction) -> NumberPrediction:
        """Go on from a stack's prediction of a number."""
        model = (self.numbers or {}).get(column, NumberModel())
        return NumberPrediction(model, stacked, self.pool, column)

    def jobs(self, table: Table, columns: Sequence[int]) -> list[_Job]:
        """Cut the work on some columns' wanted cells into lazy, independent pieces."""
        stacks = {
            column: stack
            for column in columns
            if (stack := self.columns[column]) and table.wanted[:, column].any()
        }
        jobs = []
        if season := self.seasonality:
            table = season.with_phases(table)
            screened, timeline = self.screen.apply(table), Timeline(table, season.step)
            predictor = Predictor(self.process, screened) if self.process else None
            for column in [column for column in stacks if season.follows[column]]:
                stack = stacks.pop(column)
                jobs.append(self._along_time(screened, timeline, predictor, column, stack))
        rows = np.flatnonzero(table.wanted[:, list(stacks)].any(axis=1))
        batches = [rows[block] for block in blocks(len(rows), _BLOCK_ROWS)]
        return jobs + [self._row_by_row(table, batch, stacks) for batch in batches]

    def _row_by_row(self, table: Table, rows: Ints, stacks: dict[int, ColumnStack]) -> _Job:
        """Complete each row once, for all of its gaps."""
        batch = self.screen.apply(table.rows(rows))
        features = self.base.indicators.expand(batch.values)
        completed, gaps = self.base.complete(features), np.isnan(features)
        for column, stack in stacks.items():
            if len(wanted := np.flatnonzero(batch.wanted[:, column])):
                known = batch.values[wanted], completed[:, wanted], gaps[wanted]
                meta = self.base.meta_features(column, *known)
                meta = replace(meta, texts=[text.rows(wanted) for text in batch.texts])
                yield column, rows[wanted], self._predict(column, stack, meta), slice(None)

    def _along_time(
        self,
        table: Table,
        times: Timeline,
        predictor: Predictor | None,
        column: int,
        stack: ColumnStack,
    ) -> _Job:
        """Predict a column's gaps, and their neighbours too, whose residuals carry over."""
        wanted, seen = np.flatnonzero(table.wanted[:, column]), ~table.gaps[:, column]
        known, reach = np.flatnonzero(seen[times.order]), np.arange(-DEPTH, DEPTH)[:, None]
        for block in blocks(len(wanted), _BLOCK_ROWS):
            rows = wanted[block]
            ranks = np.unique(known.searchsorted(times.place[rows]) + reach)
            nearby = known[ranks[(ranks >= 0) & (ranks < len(known))]]
            involved = np.union1d(rows, times.order[nearby])
            values, line = table.values[involved], Timeline(table.rows(involved), times.unit)
            features = self.base.indicators.expand(values)
            features[:, self.base.indicators.of(column)] = np.nan
            completed = self.base.complete(features)
            meta = self.base.meta_features(column, values, completed, np.isnan(features))
            meta = replace(meta, texts=[text.rows(involved) for text in table.texts])
            meta = replace(meta, neighbours=find_neighbours(line, seen[involved]))
            places = involved.searchsorted(rows)
            if predictor and column in predictor.process.columns:
                kriged = np.zeros((6, len(involved)))
                kriged[:, places] = predictor.predict(column, rows, Run())
                meta = replace(meta, kriged=kriged)
            yield column, rows, self._predict(column, stack, meta), places

    def known_sizes(self) -> dict[str, int]:
        season = self.seasonality
        phases = 2 * len(season.periods) + season.adds_time if season else 0
        return {"wide": len(self.centres) + phases}

    def _predict(self, column: int, stack: ColumnStack, meta: MetaFeatures) -> Prediction:
        stacked = stack.predict(meta)
        if not (self.pool and self.votes and column in self.votes):
            return stacked
        return Vote(stacked, self.pool, column, self.base.codes(column)).predict(self.votes[column])

    def is_sound(self) -> bool:
        """Fill one empty row: only that shows whether the learners' shapes fit together."""
        row = replace(Table.of(np.full((1, len(self.centres)), np.nan)), time=np.zeros(1))
        for job in self.jobs(row, range(row.n_columns)):
            for column, _, prediction, places in job:
                if not prediction.meta.is_categorical:
                    self.number(column, prediction).interval(places, 0.5)
        return True
