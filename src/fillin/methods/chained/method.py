"""Fully conditional specification, as in mice: independent chains from random starts."""

from functools import partial
from typing import Annotated

import numpy as np

from fillin.core.arrays import Floats
from fillin.core.runtime import Run
from fillin.data.tables.indicators import Indicators
from fillin.data.tables.table import Table
from fillin.methods.base import Method
from fillin.methods.chained.driver import (
    Chain,
    Conditional,
    OnlyValue,
    SweepingModel,
    Visit,
    keep_models,
)
from fillin.methods.chained.predictors import main_effects, room_for_features, screened
from fillin.methods.chained.regression import Equation
from fillin.methods.chained.terms import BoxCox
from fillin.methods.gaussian.draws import NormalDraws, pooled_categories
from fillin.methods.table_model import Fill, Model
from fillin.methods.wide import MOST_COLUMNS, fill_in_groups
from fillin.numerics.normal import MOST_INDICATORS, fit_normal, usual_shrinkage

# New rows start close to where they belong. Each further sweep only compounds the models' errors.
_SWEEPS_OF_NEW_ROWS = 2


class ChainedMethod(Method):
    """Settings common to the methods that draw each column from the others.

    Attributes:
        sweeps: how many times each column is redrawn.
        average: fill with the mean, or the commonest category, of this many independent draws.
    """

    family = "Chained equations"
    bytes_a_column_pair = 24

    sweeps: int = 5
    average: int = 1

    @property
    def draws(self) -> bool:
        return self.average == 1

    def conditional(
        self, chain: Chain, column: int, equation: Equation, scale: BoxCox | None = None
    ) -> Conditional:
        """Return the model of a column that varies, and that is linear on `scale` if given."""
        raise NotImplementedError

    def fill(self, table: Table, run: Run, keep_model: bool = False) -> Fill:
        if table.n_columns > MOST_COLUMNS:
            return fill_in_groups(table, partial(self.fill, keep_model=keep_model), run)
        origin = Chain(table, run)
        fill_once = partial(
            self._fill_once, origin, self._conditionals(origin, keep_model), keep_model
        )
        if self.average == 1:
            return fill_once(run.child(0))
        fills = run.map(fill_once, [run.child(chain) for chain in range(self.average)], "Chains")
        models = tuple(fill.model for fill in fills if fill.model)
        values = _average([fill.values for fill in fills], table)
        return Fill(values, AveragedDraws(models) if keep_model else None)

    def _conditionals(self, chain: Chain, every_column: bool) -> list[Conditional]:
        """Model each column that has gaps, or every one, on the main effects of the others."""
        table, terms = chain.table, main_effects(chain)
        features = chain.design.add(terms.values(), chain.completed)
        models: list[Conditional] = [OnlyValue(column) for column in range(table.n_columns)]
        for column in terms:
            rows, gaps = chain.seen_rows[column], chain.gap_rows[column]
            if every_column or len(gaps):
                own, room = (
                    chain.design.depends[column, features],
                    room_for_features(table, len(rows)),
                )
                chosen = screened(chain, features[~own], features[own], rows, room)
                equation = Equation(np.append(0, chosen), rows, gaps)
                models[column] = self.conditional(chain, column, equation)
        return models

    def _fill_once(self, origin: Chain, models: list[Conditional], keep: bool, run: Run) -> Fill:
        table, chain = origin.table, origin.restarted(run)
        models = [model.copy() for model in models]
        visits = [
            Visit(model, rows)
            for model, rows in zip(models, chain.gap_rows, strict=True)
            if len(rows)
        ]
        for _ in run.track(range(self.sweeps), "Sweeps"):
            chain.sweep(visits)
        values = chain.completed.T
        if not keep:
            return Fill(values)
        order, sweeps = np.arange(table.n_columns), min(self.sweeps, _SWEEPS_OF_NEW_ROWS)
        sweeping = SweepingModel(table.centres, order, keep_models(chain, models), sweeps)
        return Fill(values, ChainedDraws(_normal_like(table, values, run), sweeping))


class ChainedDraws(Model):
    """Draws for new rows: a start from a normal distribution, then sweeps of the column models.

    Models of closely tied columns move a row slowly, so it must start near the right place.
    """

    start: NormalDraws
    sweeping: SweepingModel

    def fill(self, table: Table, run: Run) -> Floats:
        return self.sweeping.refine(table, self.start.fill(table, run.child(0)), run)


class AveragedDraws(Model):
    """The mean, or the commonest category, of several models' draws."""

    models: Annotated[tuple[Annotated[Model, "q=_"], ...], "(_+1)"]

    def fill(self, table: Table, run: Run) -> Floats:
        members = enumerate(self.models)
        return _average(run.map(lambda job: job[1].fill(table, run.child(job[0])), members), table)


def _average(draws: list[Floats], table: Table) -> Floats:
    values = sum(draws[1:], draws[0]) / len(draws)
    for column in np.flatnonzero(table.levels):
        rows = np.flatnonzero(table.gaps[:, column])
        categories = np.array([draw[rows, column] for draw in draws])
        votes = np.array([(categories == voter).sum(axis=0) for voter in categories])
        values[rows, column] = categories[votes.argmax(axis=0), np.arange(len(rows))]
    return values


def _normal_like(table: Table, completed: Floats, run: Run) -> NormalDraws:
    indicators = Indicators.fit(table, drop_first=True, in_all=MOST_INDICATORS)
    features = indicators.expand(completed)
    normal = fit_normal(features, run, shrinkage=usual_shrinkage(features), iterations=10)
    return NormalDraws(indicators, normal, pooled=pooled_categories(table, indicators))
