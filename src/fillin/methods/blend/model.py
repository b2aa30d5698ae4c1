"""A whole table's blend: screen the rows, consult the joint models, and blend each column."""

from dataclasses import dataclass, replace

import numpy as np

from fillin.arrays import Bools, Floats, Ints
from fillin.data.indicators import Indicators
from fillin.data.table import Table
from fillin.methods.base import Fill, Model, relative_error
from fillin.methods.blend.column import ColumnBlend, Evidence, Verdict, learn_column
from fillin.methods.blend.committee import Member, fit_committee
from fillin.methods.blend.effort import Plan
from fillin.methods.blend.outliers import Screen, fit_screen
from fillin.methods.blend.series import find_periods, rehearsed_neighbours, with_phases
from fillin.methods.interpolate import Timeline
from fillin.runtime import Run, blocks

_BLOCK_ROWS = 8192
_COMMON_LABEL = 0.01


class Blend(Model):
    """Everything that `auto` learnt from a table.

    Attributes:
        centres: (p,), the fill of a column that has no blend.
        inputs: the features that forests split on; rare labels are left out.
        timed: (p,), the columns that consult their neighbours in time.
        step, periods: the usual time between rows, and the calendar cycles that were added.
    """

    screen: Screen
    indicators: Indicators
    members: tuple[Member, ...]
    centres: Floats
    inputs: Ints
    timed: Bools
    step: float
    periods: tuple[float, ...]
    columns: tuple[ColumnBlend | None, ...] = ()

    def fill(self, table: Table, run: Run) -> Floats:
        return self._judge(table, run)[0]

    def assess(self, table: Table, run: Run) -> Fill:
        return Fill(self.fill(table, run), doubt=_LazyDoubt(self, table, run))

    def _judge(
        self, table: Table, run: Run, only: int | None = None
    ) -> tuple[Floats, list[Verdict]]:
        """Fill the wanted cells; with `only`, just one column's, and return its verdicts too."""
        values = np.tile(self.centres[: table.n_columns], (table.n_rows, 1))
        columns = range(table.n_columns) if only is None else [only]
        rows = np.flatnonzero(table.wanted[:, columns].any(axis=1))
        # A series stays whole, and there the threads share the columns instead of the rows.
        batches = (
            [np.arange(table.n_rows)]
            if self.timed.any()
            else [rows[block] for block in blocks(len(rows), _BLOCK_ROWS)]
        )

        def judge_rows(batch: Ints) -> list[Verdict]:
            part = self.screen.apply(with_phases(table.rows(batch), self.periods))
            features = self.indicators.expand(part.values)
            completed = self.complete(features)
            timeline = Timeline(part) if self.timed.any() else None

            def judge_column(column: int) -> list[Verdict]:
                blend, wanted = self.columns[column], np.flatnonzero(part.wanted[:, column])
                if blend is None or not len(wanted):
                    return []
                if timeline and self.timed[column]:
                    hidden = self.complete(
                        np.where(self.indicators.column == column, np.nan, features)
                    )
                    neighbours = timeline.neighbours(~part.gaps[:, column])
                    evidence = replace(
                        self.evidence(column, hidden, features), neighbours=neighbours
                    )
                    verdict = blend.apply(evidence, run).rows(wanted)
                else:
                    verdict = blend.apply(
                        self.evidence(column, completed[:, wanted], features[wanted]), run
                    )
                values[batch[wanted], column] = self.decide(column, verdict.guess)
                return [] if only is None else [verdict]

            found = (run if len(batch) > 100 else Run()).map(judge_column, columns)
            return [verdict for verdicts in found for verdict in verdicts]

        return values, [
            verdict for part in run.map(judge_rows, batches, "Rows") for verdict in part
        ]

    def complete(self, features: Floats) -> Floats:
        """Return (m, n, q): each member's completion."""
        return np.array([member.complete(features) for member in self.members])

    def evidence(self, column: int, completed: Floats, features: Floats) -> Evidence:
        """Gather what a column's blend needs from (m, r, q) completions made without it."""
        own = self.indicators.of(column)
        consensus = self.members[1].scale.forward(completed[-3:].mean(axis=0))
        others = consensus[:, self.inputs[self.indicators.column[self.inputs] != column]]
        return Evidence(completed[:, :, own].copy(), others, features[:, own], step=self.step)

    def decide(self, column: int, guess: Floats) -> Floats:
        """Turn a column's (r, k) features into (r,) values."""
        own = self.indicators.of(column)
        if self.indicators.code[own][0] >= 0:
            return self.indicators.code[own][guess.argmax(axis=1)].astype(np.float64)
        return guess[:, 0] * self.indicators.scale[own] + self.indicators.centre[own]


@dataclass(frozen=True)
class _LazyDoubt:
    """Works a column out again when asked, so that a plain fill holds on to nothing."""

    blend: Blend
    table: Table
    run: Run

    def intervals(self, column: int, rows: Ints, level: float) -> tuple[Floats, Floats]:
        _, verdicts = self.blend._judge(self.table, self.run, only=column)
        if not verdicts:
            return (np.full(len(rows), self.blend.centres[column]),) * 2
        ends = np.hstack([verdict.guess[:, 0] + verdict.margins(level) for verdict in verdicts])
        return self.blend.decide(column, ends[0][:, None]), self.blend.decide(
            column, ends[1][:, None]
        )

    def chances(self, column: int, rows: Ints) -> Floats:
        _, verdicts = self.blend._judge(self.table, self.run, only=column)
        return np.concatenate([verdict.chances() for verdict in verdicts] or [np.ones(len(rows))])


def fill_by_blend(table: Table, plan: Plan, run: Run, keep_model: bool) -> Fill:
    """Learn a blend, from a sample of the rows if they are many, and fill the table."""
    if table.n_rows <= plan.rows(table):
        return _learn(table, plan, run, keep_model, table.wanted.any(axis=0))
    sample = table.rows(_sample_rows(table, plan.rows(table), run.rng(0)))
    learnt = _learn(sample, plan, run, True, table.wanted.any(axis=0) | keep_model, every=False)
    assert learnt.model
    return replace(
        learnt.model.assess(table, run),
        model=learnt.model if keep_model else None,
        errors=learnt.errors,
    )


def _sample_rows(table: Table, count: int, rng: np.random.Generator) -> Ints:
    """Sample in stretches where time matters, and spare the few values of nearly empty columns."""
    lots = rng.random(table.n_rows)
    if table.time is not None:
        lots = lots[Timeline(table).place // 1000]
    for column in np.flatnonzero(table.counts * count < 300 * table.n_rows):
        lots[np.flatnonzero(~table.gaps[:, column])[:300]] = -1
    return np.sort(np.argsort(lots, kind="stable")[:count])


def _learn(
    given: Table, plan: Plan, run: Run, keep: bool, needed: Bools, every: bool = True
) -> Fill:
    timeline = None if given.time is None else Timeline(given)
    step = timeline.usual_step if timeline else 1.0
    periods = find_periods(given, step)
    phased = with_phases(given, periods)
    screen = fit_screen(phased, run.child(1))
    table = screen.apply(phased)
    indicators = Indicators.fit(table)
    features = indicators.expand(table.values)
    rehearsals = fit_committee(features, indicators, plan, run.child(2))
    common = np.nansum(features, axis=0) >= _COMMON_LABEL * table.counts[indicators.column]
    blend = Blend(
        screen,
        indicators,
        tuple(rehearsal.member for rehearsal in rehearsals),
        table.centres,
        np.flatnonzero(common | (indicators.code < 0)),
        np.array(
            [
                timeline is not None and not np.array_equal(column, given.time, equal_nan=True)
                for column in given.values.T
            ]
        ),
        step,
        periods,
    )
    completed = np.array(run.map(lambda member: member.complete(features), blend.members))
    values, errors = np.tile(table.centres, (table.n_rows, 1)), np.full(given.n_columns, np.nan)

    def learn(column: int) -> ColumnBlend | None:
        seen, rng = np.flatnonzero(~table.gaps[:, column]), run.rng(3, column)
        truth, is_label = table.values[seen, column], bool(table.levels[column])
        if not (needed[column] or (keep and every)) or len(seen) < 3 or truth.min() == truth.max():
            return None
        hidden = _rehearsed_gaps(table, column, rng)[:, indicators.column]
        guesses = completed.copy()
        guesses[:, seen] = [rehearsal.complete(seen, hidden) for rehearsal in rehearsals]
        evidence = blend.evidence(column, guesses, features)
        del guesses
        if timeline and blend.timed[column]:
            evidence = replace(
                evidence, neighbours=rehearsed_neighbours(timeline, ~table.gaps[:, column], rng)
            )
        verdict = learn_column(
            evidence, is_label, plan.trees, plan.least_leaf(table), keep, run.child(4, column)
        )
        values[:, column] = blend.decide(column, verdict.guess)
        errors[column] = relative_error(
            truth, values[seen, column], table.centres[column], is_label
        )
        return verdict.blend

    columns = run.map(learn, range(given.n_columns - given.helpers), "Columns")
    if not keep:
        return Fill(values[:, : given.n_columns], errors=errors)
    blend = replace(blend, columns=(*columns, *[None] * given.helpers))
    return Fill(values[:, : given.n_columns], blend, errors, _LazyDoubt(blend, given, run))


def _rehearsed_gaps(table: Table, column: int, rng: np.random.Generator) -> Bools:
    """For each row that has a column, choose the cells to hide while guessing it.

    Columns that tend to go missing along with it are hidden as they are in a random row that
    lacks it. Otherwise the blend would lean on them, and its errors would look too small.
    """
    lacking, having = table.gaps[table.gaps[:, column]], table.gaps[~table.gaps[:, column]]
    hidden = np.zeros(having.shape, bool)
    if len(lacking):
        there, here, overall = lacking.mean(axis=0), having.mean(axis=0), table.gaps.mean(axis=0)
        noise = np.sqrt(overall * (1 - overall) * (1 / len(lacking) + 1 / len(having)))
        linked = there - here > 4 * noise
        chance = np.where(linked, (there - here) / np.maximum(there * (1 - here), 1e-9), 0)
        hidden = lacking[rng.integers(len(lacking), size=len(having))] & (
            rng.random((len(having), 1)) < chance
        )
    hidden[:, column] = True
    return hidden
