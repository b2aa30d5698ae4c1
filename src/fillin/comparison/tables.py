"""Trials on a table: hide cells, fill them, and score the fill."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from fillin.comparison.candidates import Candidate
from fillin.comparison.design import Case, Defaults, MaskDesign
from fillin.core.arrays import Bools, Floats, Ints
from fillin.core.errors import FillinError, listed
from fillin.core.messages import Argument
from fillin.core.runtime import Run
from fillin.data.frames.frame import Frame
from fillin.data.tables.columns import Column
from fillin.data.tables.schema import TableOptions
from fillin.data.tables.table import Table
from fillin.imputation.amputation import copy_patterns, hidden_rows, hide, mechanism_named, share_of
from fillin.imputation.metrics import FEW_CELLS, FillScorer, discrete_columns, relative_errors
from fillin.imputation.past_only import check_past_only
from fillin.imputation.pipeline import Outcome, fill_frame, fill_prepared
from fillin.imputation.preparation import prepare
from fillin.methods.averages import Mean
from fillin.methods.base import Method
from fillin.methods.held_out import hide_like
from fillin.methods.interpolate import Timeline
from fillin.rules.ruleset import RuleSet

SCORES = (
    *("error", "number_error", "label_error", "nrmse", "wrong_labels"),
    *("energy", "relative_energy"),
)

# A default sample is as large as lets every method answer within half a minute all told.
_MOST_CELLS, _MOST_ROWS, _MOST_COLUMNS = 25_000, 2000, 120
# A smaller sample makes a noisier score, but also a quicker one, so it gets more masks.
_FEWEST_MASKS, _MOST_MASKS = 5, 10
# The share of rows that get another's gaps. More would starve a column that is mostly gaps.
_ROWS_PATTERNED = 0.3


class TableDataset:
    """A table, complete or with gaps of its own."""

    def __init__(self, data: Any, options: TableOptions) -> None:
        self._prepared = prepared = prepare(data, options)
        self._table_options, self.table, schema = options, prepared.table, prepared.schema
        self.library, self.named = prepared.frame.library, prepared.frame.named
        if self.table.group is not None and self.table.time is None:
            raise FillinError(Argument("group"), " has no effect without ", Argument("time"), ".")
        if options.past_only:
            check_past_only(prepared)
        self._data = nw.from_native(data if self.named else pd.DataFrame(data), eager_only=True)
        columns = schema.modelled
        # These put the rows in order, so they are in every sample and are never hidden.
        self._spared = {schema.time, schema.clock, *schema.keys}
        self._open = np.array(
            [each.fill and each.name not in self._spared for each in columns], bool
        )
        varied = self._open & np.array([np.ptp(each.span) > 0 for each in columns], bool)
        self._discrete = discrete_columns(self.table)
        if not varied.any():
            raise FillinError("No column that can be filled varies, so there is nothing to score.")
        # The gaps to copy, in the order of time: those of columns where a fill could be scored.
        self._order = Timeline(self.table).order
        self._gaps = (self.table.wanted & varied & (self.table.counts >= 5))[self._order]

    @property
    def content(self) -> Any:
        prepared = self._prepared
        types = repr((prepared.schema, prepared.rules, self._data.schema))
        texts = [(text.cells.numbers, text.cells.categories) for text in self.table.texts]
        return self.table.values, self.table.time, self.table.group, types, texts

    def plan(self, name: str, design: MaskDesign, run: Run) -> tuple[list[Case], list[str]]:
        design = replace(design, mechanisms=[mechanism_named(each) for each in design.mechanisms])
        shape = self.table.n_rows, self.table.n_columns
        columns = min(shape[1], _MOST_COLUMNS) if self._open.all() else shape[1]
        if design.bootstrap and self.table.time is not None:
            order = Argument("bootstrap", True), " would break up the series. Drop it, or use "
            raise FillinError(*order, Argument("time", False), ".")
        notes = [*self._prepared.notes]
        if self.table.past_only:
            notes.append("Only the methods that use the time kept to the past.")
        if passed := self._prepared.unfillable:
            notes.append(f"Not scored, as they are not filled: {listed(passed)}.")
        if left := self._prepared.obeyed:
            notes.append(f"Gaps that do not apply are left alone: {listed(left, 6)}.")
        gapped = self._gaps.any(axis=0)
        reach = self.table.counts[gapped].sum() / self.table.counts[self._open].sum()
        copying = not design.samples and 0 < reach >= 1.5 * max(design.rates, default=0)
        if "pattern" in design.mechanisms and not reach:
            mcar = Argument("mechanism", "mcar")
            raise FillinError(f"{name} has no gaps whose patterns could be copied. Use ", mcar, ".")
        if reach and not copying and not design.mechanisms:
            notes.append("Its own patterns of gaps cannot be stretched to these rates.")
        mechanisms = design.mechanisms or ["pattern" if copying else "mcar"]
        # Categories cost about double, and copied patterns leave only some columns to fill.
        filled = gapped.mean() if mechanisms == ["pattern"] else 1.0
        width = columns * (1 + np.mean(self.table.levels > 0)) * max(filled, 0.5)
        rows = min(_MOST_ROWS, max(200, int(round(_MOST_CELLS / width, -2))))
        rows = rows if shape[0] > 1.1 * rows else shape[0]
        repeats = int(
            np.clip(_FEWEST_MASKS * _MOST_CELLS / (rows * width), _FEWEST_MASKS, _MOST_MASKS)
        )
        rate = 0.2
        if "pattern" in mechanisms:
            some = ~self.table.gaps[Run().rng().choice(shape[0], rows, replace=False)]
            # A trial shows how many known cells a row loses, when it loses any.
            reachable = some[:, gapped].any(axis=1).sum()
            lost = hide_like(self._gaps, some, reachable, Run().rng())
            cells = _ROWS_PATTERNED * reachable * lost.sum() / max(1, lost.any(axis=1).sum())
            rate = float(f"{max(cells, 2) / some[:, self._open].sum():.2g}")
        usual = Defaults(rows, columns, mechanisms[0], rate, repeats)
        return list(design.cases(name, shape, usual, run)), notes + design.cuts(shape, usual)

    def split(self, case: Case, run: Run) -> "TableSplit | None":
        rng = run.rng()
        rows, columns = case.sample((self.table.n_rows, self.table.n_columns), rng)
        if self.table.time is not None:
            rows = self._stretch(case.rows, rng)
        truth = self.table.rows(rows).columns(columns)
        hidden = self._hidden(truth, columns, case, rng)
        described = [self._prepared.schema.modelled[column] for column in columns]
        sample, options = self._sample(rows, described)
        gaps = hidden_rows(described, hidden)
        # Where the masks mimic the user's gaps, a column counts by how many of those it has.
        weights = self.table.wanted.sum(axis=0)[columns] if case.mechanism == "pattern" else None
        scorer = partial(FillScorer, weights=weights, discrete=self._discrete[columns])
        split = TableSplit(sample.with_gaps(gaps), options, described, truth, hidden, scorer)
        return split if split.hidden else None

    def _sample(self, rows: Ints, columns: list[Column]) -> tuple[Frame, TableOptions]:
        """Cut out part of the data, with arguments that keep the whole's kinds and time."""
        frame, schema, given = self._prepared.frame, self._prepared.schema, self._table_options
        names = self._spared | {column.name for column in columns}
        names |= {column.name for column in schema.columns if column.has_words}
        # An id that one of the user's rules names must not be ignored.
        names |= {name for rule in self._prepared.given for name in rule.columns} - {
            *schema.positions
        }
        kept = {
            each.name: each for each in schema.columns if each.name in names or not each.modelled
        }

        def among_kept(argument: str) -> list[Any]:
            return [name for name in given.names(argument, frame) if name in kept]

        bounds = given.bounds
        if isinstance(bounds, Mapping):
            bounds = {name: bounds[name] for name in among_kept("bounds")}
        time = False if schema.time is None else schema.time
        options = replace(
            given,
            columns=None if given.columns is None else among_kept("columns"),
            ignore=[name for name, each in kept.items() if not each.modelled and name not in names],
            categorical=[column.name for column in columns if column.categories],
            bounds=bounds,
            time=given.time if schema.time_level is not None else time,
            group=[*schema.keys] or (given.group if schema.group_levels else False),
            fill_all=given.fill_all is True or among_kept("fill_all"),
            rules=RuleSet(
                tuple(rule for rule in self._prepared.given if names.issuperset(rule.columns))
            ),
        )
        positions = [position for position, name in enumerate(frame.names) if name in kept]
        return Frame(self._data[rows, positions].to_native()), options

    def _stretch(self, count: int, rng: np.random.Generator) -> Ints:
        """Draw consecutive rows of the series: scattered ones would have lost their neighbours."""
        first = rng.integers(self.table.n_rows - count, endpoint=True)
        return np.sort(self._order[first : first + count])

    def _hidden(self, truth: Table, columns: Ints, case: Case, rng: np.random.Generator) -> Bools:
        """Choose the cells to hide in a sample of the rows and `columns`."""
        if case.mechanism != "pattern":
            return hide(truth.values, case.rate, case.mechanism, rng, self._open[columns])
        line, known = Timeline(truth), ~truth.gaps & self._open[columns]
        gaps, count = self._gaps[:, columns], share_of(known.sum(), case.rate)
        longest = 1 if truth.time is None else 1 + truth.n_rows // 4
        return copy_patterns(gaps, known[line.order], count, rng, longest)[line.place]


class TableSplit:
    """A frame with hidden cells, which each candidate fills just as `fillin.impute` would."""

    def __init__(
        self,
        holed: Any,
        options: TableOptions,
        columns: list[Column],
        truth: Table,
        hidden: Bools,
        scorer: Callable[[Table, Bools, Floats], FillScorer],
    ) -> None:
        self._holed, self._options = holed, options
        self._timed = self._untimed = prepare(holed, options)
        if self._timed.table.time is not None:
            self._untimed = prepare(
                holed, replace(options, time=False, group=None, past_only=False)
            )
        self._columns, self._truth = columns, truth
        self._plain = plain = self._filled(self._impute(Mean(), Run()))
        # What even the mean leaves, such as a column with no value left, no method is asked for.
        self._scored = hidden & ~np.isnan(plain)
        self._scorer = scorer(truth, self._scored, plain)
        self.hidden = int(hidden.sum()) if self._scored.any() else 0

    def predict(self, candidate: Candidate, run: Run) -> Outcome:
        assert candidate.method is not None
        if candidate.method.drops_rows:
            raise FillinError("It drops rows, and so leaves no fill to score.")
        return self._impute(candidate.method, run)

    def score(self, candidate: Candidate, answer: Outcome, run: Run) -> dict[str, Any]:
        filled, truth = self._filled(answer), self._truth
        # A rule leaves the follow-up of an answer that was filled wrongly. That earns no credit.
        filled = np.where(np.isnan(filled), self._plain, filled)
        losses = self._scorer.losses(filled), self._scorer.plain_losses
        tallies = np.column_stack(
            [self._scorer.squared, self._scored.sum(axis=0), *losses]
        ).tolist()
        return self._scorer(filled) | {"by_column": dict(zip(truth.names, tallies, strict=True))}

    def _impute(self, method: Method, run: Run) -> Outcome:
        if method.infers_rules:
            return fill_frame(self._holed, method, self._options, run)
        prepared = self._timed if method.uses_time else self._untimed
        # A fresh table, or the first method would pay for what it caches for all.
        return fill_prepared(
            replace(prepared, for_method=replace(prepared.for_method)), method, run
        )

    def _filled(self, outcome: Outcome) -> Floats:
        """Read the values that the user would get back, in the truth's codes."""
        frame = Frame(outcome.data)
        return np.column_stack([each.encode(frame.cells(each.name)) for each in self._columns])


def column_errors(trials: list[dict[str, Any]]) -> pd.DataFrame:
    """Return each method's error in each column, over all masks, where enough cells were hidden."""
    keys = ["data", "column", "method"]
    rows = [
        (trial["data"], column, trial["method"], *tally)
        for trial in trials
        for column, tally in trial.get("by_column", {}).items()
    ]
    tallies = pd.DataFrame(rows, columns=[*keys, "squared", "cells", "loss", "plain"])
    sums = tallies.groupby(keys, sort=False).sum().astype(float)
    sums["error"] = relative_errors(sums["loss"], sums["plain"], sums["squared"] > 0)
    return sums.loc[sums["cells"] >= FEW_CELLS, "error"].dropna().reset_index()
