"""Fit a stack to a table, filling the table on the way."""

from dataclasses import replace
from functools import partial

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.core.runtime import Run
from fillin.data.tables.indicators import Indicators
from fillin.data.tables.support import find_support
from fillin.data.tables.table import Table
from fillin.methods.auto.base_learners import COMMON_CATEGORY, BaseLearners
from fillin.methods.auto.calibration import error_at_ends, error_in_gaps, reliability
from fillin.methods.auto.categories import Vote
from fillin.methods.auto.column import ColumnStack, Prediction, fit_column
from fillin.methods.auto.effort import Budget
from fillin.methods.auto.estimates import (
    Estimate,
    NumberModel,
    NumberPrediction,
    fit_donors,
    repeats_values,
)
from fillin.methods.auto.joint_models import fit_joint_models
from fillin.methods.auto.learners.base import Fitting, MetaFeatures
from fillin.methods.auto.matching import DonorPool
from fillin.methods.auto.model import Stack
from fillin.methods.auto.out_of_fold import HeldOutBlock, TrainingRows
from fillin.methods.auto.outliers import fit_screen
from fillin.methods.auto.series import Seasonality, find_neighbours, find_order, find_seasonality
from fillin.methods.base import relative_error
from fillin.methods.held_out import blocks_like
from fillin.methods.interpolate import Timeline
from fillin.methods.series.process import Predictor, fit_process
from fillin.methods.table_model import Fill
from fillin.numerics.normal import MOST_INDICATORS

_SAMPLE, _JOINT, _HIDING, _FORESTS, _DONORS = range(5)  # Keys of the random streams.
_STRETCH = 1000
_SPARED = 300
_MOSTLY_RUNS = 0.75  # The share of gaps that follow another.
# Trees see rows on both sides of a held-out block, which flatters them past a series' ends.
_BEYOND_ENDS = 1.25
_FEW_CELLS = 4000  # With fewer, threads lose more in waiting for Python than they gain.


def fill_by_stacking(
    table: Table, budget: Budget, estimate: Estimate, run: Run, keep_model: bool
) -> Fill:
    """Fit a stack, to a sample of the rows if they are many, and fill the table."""
    if table.values.size < _FEW_CELLS:
        run = replace(run, threads=1)
    columns = np.logical_or(table.wanted.any(axis=0), keep_model and not table.in_order)
    if order := find_order(table) if table.in_order and table.time is None else None:
        table = replace(table, time=np.arange(table.n_rows, dtype=np.float64))
    if table.n_rows <= budget.rows(table):
        return _Trainer(table, order, budget, estimate, run).fit(columns, keep_model)
    rows = _sample_rows(table, budget.rows(table), run.rng(_SAMPLE))
    learnt = _Trainer(table.rows(rows), order, budget, estimate, run).fit(columns, keep=True)
    assert learnt.model
    model, held_out = learnt.model if keep_model else None, np.full(table.values.shape, np.nan)
    held_out[rows], fill = learnt.held_out, learnt.model.assess(table, run)
    return replace(
        learnt, values=fill.values, model=model, uncertainty=fill.uncertainty, held_out=held_out
    )


def _sample_rows(table: Table, count: int, rng: np.random.Generator) -> Ints:
    """Sample in stretches where time matters, and spare the few values of nearly empty columns."""
    lots = rng.random(table.n_rows)
    if table.time is not None:
        lots = lots[Timeline(table).place // _STRETCH]
    for column in np.flatnonzero(table.counts * count < _SPARED * table.n_rows):
        lots[np.flatnonzero(~table.gaps[:, column])[:_SPARED]] = -1
    return np.sort(np.argsort(lots, kind="stable")[:count])


class _Trainer:
    """A table with its outliers screened and its joint models fitted.

    `order` is given where the time only counts the rows, which is not worth kriging.
    """

    def __init__(
        self, given: Table, order: Seasonality | None, budget: Budget, estimate: Estimate, run: Run
    ) -> None:
        self.given, self.budget, self.estimate, self.run = given, budget, estimate, run
        self.season = order or (None if given.time is None else find_seasonality(given))
        self.timeline = Timeline(given, self.season.step if self.season else 1.0)
        phased = self.season.with_phases(given) if self.season else given
        self.screen = fit_screen(phased)
        self.table = self.screen.apply(phased)
        own = self.table.columns(np.arange(given.n_columns)) if self.season and not order else None
        self.process = fit_process(own) if own else None
        self.predictor = self.process and Predictor(self.process, self.table)
        most, least = budget.categories, max(2, COMMON_CATEGORY * given.n_rows)
        indicators = Indicators.fit(self.table, most=most, in_all=MOST_INDICATORS, least=least)
        features = indicators.expand(self.table.values)
        # All columns share the folds, and blocks would cost the scattered gaps too much.
        gaps = given.gaps[self.timeline.order]
        in_runs = np.count_nonzero(gaps[1:] & gaps[:-1]) > _MOSTLY_RUNS * np.count_nonzero(gaps)
        blocks = self._blocks(given.gaps & in_runs, np.ones(given.n_rows, bool), run.rng(_HIDING))
        members = fit_joint_models(features, indicators, blocks, budget, run.child(_JOINT))
        self.base = BaseLearners.of([member.ensemble for member in members], self.table, indicators)
        self.pool = DonorPool(self.table.values)
        run.map(lambda text: text.weighted, given.texts)  # Once, not by each column's thread.
        self.rows = TrainingRows(self.table, self.base, members, run)

    def fit(self, columns: Bools, keep: bool) -> Fill:
        """Fit a stack to each of the chosen columns."""
        given, table = self.given, self.table
        centres = table.centres[: given.n_columns]
        values = np.tile(centres, (given.n_rows, 1))
        errors, end_errors = np.full((2, given.n_columns), np.nan)
        held_out = np.full(values.shape, np.nan)
        stacks: list[ColumnStack | None] = [None] * given.n_columns
        numbers: dict[int, NumberModel] = {}
        votes: dict[int, Floats] = {}

        def fit_one(held: list[HeldOutBlock], column: int) -> None:
            truth, is_categorical = table.observed(column), bool(table.levels[column])
            if not columns[column] or len(truth) < 3 or truth.min() == truth.max():
                return
            seen, gaps = ~table.gaps[:, column], np.flatnonzero(given.gaps[:, column])
            meta = replace(self._meta_features(held, column), texts=given.texts)
            if is_categorical:
                agreement, stacked = self._fit_category(column, meta, keep)
                votes.update({} if agreement is None else {column: agreement})
                values[:, column] = best = self.base.codes(column)[stacked.mean.argmax(axis=1)]
            else:
                number = self._fit_number(column, meta, keep)
                stacked, numbers[column], best = number.stacked, number.model, number.mean
                values[gaps, column] = number.values(gaps)
            held_out[seen, column] = best[seen]
            error = relative_error(truth, best[seen], centres[column], is_categorical)
            wanted = given.wanted[:, column]
            errors[column] = error_in_gaps(error, stacked.meta.others, seen, wanted)
            if meta.neighbours:
                ends = (meta.neighbours[0].at_ends[rows] for rows in (wanted, seen))
                error = error_at_ends(table, column, truth, best[seen], *ends)
                end_errors[column] = _BEYOND_ENDS * error
            stacks[column] = stacked.stack

        for part in self.rows.column_blocks(columns[: given.n_columns - given.helpers]):
            held = self.rows.hold_out(part, np.arange(table.n_rows), self.rows.gaps)
            # Many categories take longest, and would hold up the end.
            order = part.start + np.argsort(-table.levels[part], kind="stable")
            self.run.map(partial(fit_one, held), order.tolist(), "Columns")
        fill = Fill(values, errors=errors, held_out=held_out, end_errors=end_errors)
        if not keep:
            return fill
        numbers, votes = dict(sorted(numbers.items())), dict(sorted(votes.items()))
        matched = votes or any(model.agreement is not None for model in numbers.values())
        pool = replace(self.pool) if matched else None  # Without what it has cached.
        learnt = tuple(stacks), numbers, pool, given.counts
        stack = Stack(self.screen, self.base, centres, self.season, *learnt, votes, self.process)
        return replace(fill, model=stack, uncertainty=partial(stack.uncertainty, given))

    def _fit_category(
        self, column: int, meta: MetaFeatures, keep: bool
    ) -> tuple[Floats | None, Prediction]:
        stacked = self._fit_stack(column, meta, keep, with_scale=False)
        vote = Vote(stacked, self.pool, column, self.base.codes(column))
        agreement, voted = vote.fit(self.run.rng(_DONORS, column))
        stack = replace(voted.stack, calibration=reliability(voted.meta, voted.mean))
        return agreement, replace(voted, stack=stack)

    def _fit_number(self, column: int, meta: MetaFeatures, keep: bool) -> NumberPrediction:
        support = find_support(self.given.observed(column))
        repeats = repeats_values(self.table.observed(column))
        discrete = repeats or bool(support and len(support.atoms))
        by_median = self.given.names[column] in self.given.medians
        estimate = self.estimate or ("median" if by_median else None)
        stacked = self._fit_stack(column, meta, keep, keep or discrete or estimate == "median")
        model = NumberModel(estimate, support, beyond_ends=_BEYOND_ENDS)
        number = NumberPrediction(model, stacked, self.pool, column)
        if repeats:
            fit_donors(number, self.run.rng(_DONORS, column))
        return number

    def _fit_stack(
        self, column: int, meta: MetaFeatures, keep: bool, with_scale: bool
    ) -> Prediction:
        sizes = self.budget.trees, self.budget.least_leaf(self.table)
        fitting = Fitting(*sizes, keep, with_scale, self.run.child(_FORESTS, column))
        return fit_column(meta, fitting)

    def _blocks(self, gaps: Bools, rows: Bools, rng: np.random.Generator) -> Ints:
        """Return (n,): the first of the `rows` that are held out with each, like (n, c) gaps."""
        order, blocks = self.timeline.order, np.arange(len(rows))
        firsts = blocks_like(gaps[order], np.flatnonzero(rows[order]), rng)
        blocks[order[rows[order]]] = order[firsts]
        return blocks

    def _meta_features(self, held: list[HeldOutBlock], column: int) -> MetaFeatures:
        """Predict a column's gaps with the full models, and its values out of fold."""
        table, run = self.table, self.run.child(_HIDING, column)
        seen, meta = ~table.gaps[:, column], self.rows.meta_features(column, held, run)
        meta = replace(meta, blocks=self._blocks(~seen[:, None], seen, run.rng(2)))
        if self.season and self.season.follows[column]:
            meta = replace(
                meta, neighbours=(found := find_neighbours(self.timeline, seen, run.rng(0)))
            )
            if self.predictor and column in self.predictor.process.columns:
                kriged = np.empty((6, table.n_rows))
                windows = found[0].distances[:, seen] * self.season.step
                for rows, hidden in ((seen, windows), (~seen, None)):
                    at = np.flatnonzero(rows)
                    kriged[:, at] = self.predictor.predict(column, at, self.run, hidden)
                meta = replace(meta, kriged=kriged)
        return meta
