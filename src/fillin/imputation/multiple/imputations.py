"""The completed copies of a frame, and what can be done with them."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, overload

import narwhals.stable.v2 as nw
import numpy as np

from fillin.core.arrays import Floats
from fillin.core.errors import FillinError, check_count, check_flags, check_level, listed
from fillin.core.messages import Argument
from fillin.core.reportable import Reportable
from fillin.core.runtime import Run, start
from fillin.data.frames.frame import Frame
from fillin.data.tables.columns import Column
from fillin.data.tables.schema import Changes, Encoded, Schema, named_columns
from fillin.data.tables.table import Table
from fillin.imputation.multiple.description import describe
from fillin.imputation.multiple.diagnostics import (
    Distribution,
    Overimputation,
    Overimputations,
    Trace,
    summarise,
)
from fillin.imputation.multiple.fitting import Analyser, as_analysed, as_pandas
from fillin.imputation.multiple.mixing import Draw
from fillin.imputation.multiple.pooling import pool
from fillin.imputation.multiple.sampling import DrawPlan
from fillin.imputation.multiple.sensitivity import Shift, TippingPoint, find_tipping_point, shifted
from fillin.imputation.multiple.table_one import as_text, table_one
from fillin.imputation.prepared import Prepared
from fillin.rules.ruleset import Projection

_RULES = 1  # The key of a random stream.


@dataclass(frozen=True, repr=False, eq=False)
class Imputations(Reportable, Sequence[Any]):
    """A sequence of completed frames. Only the fills are stored; a frame is built when read.

    Attributes:
        models: how each filled column was drawn.
        unmixed: the columns whose chains have clearly not mixed.
        numbers: each copy's position among those that were drawn.
    """

    drawn_by = "imputations:imputations_page"

    prepared: Prepared
    plan: DrawPlan
    draws: list[Draw]
    models: dict[Hashable, str]
    unmixed: list[Hashable]
    seed: int
    numbers: range
    shifts: tuple[Shift, ...] = ()

    @property
    def frame(self) -> Frame:
        return self.prepared.frame

    @property
    def schema(self) -> Schema:
        return self.prepared.schema

    @property
    def table(self) -> Table:
        return self.prepared.table

    @property
    def method(self) -> str:
        """The name of the method, or the names of several."""
        return listed(dict.fromkeys(method.name for method in self.plan.methods))

    @property
    def sweeps(self) -> int:
        """How many times each column was redrawn; 0 for a method without sweeps."""
        trace = self.draws[0].trace if self.draws else None
        return 0 if trace is None else trace.shape[1]

    def __len__(self) -> int:
        return len(self.draws)

    @overload
    def __getitem__(self, index: int) -> Any: ...
    @overload
    def __getitem__(self, index: slice) -> "Imputations": ...
    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return replace(self, draws=self.draws[index], numbers=self.numbers[index])
        return self.frame.with_values(self.changes(index))

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def changes(self, index: int) -> Changes:
        """Return the filled rows and their values in one copy, by column name."""
        values, wanted, _ = self._under_rules(index)
        spans = np.array([column.span for column in self.schema.modelled]).reshape(-1, 2)
        limits = np.where(spans[:, :1] == spans[:, 1:], spans, [-np.inf, np.inf])  # Constants stay.
        limits[self.table.ranged.any(axis=0)] = -np.inf, np.inf
        return self.schema.decode(self.frame, replace(self.table, wanted=wanted), values, limits)

    def transform(
        self, data: Any, *, random_state: Any = 0, n_jobs: int | None = None
    ) -> list[Any]:
        """Return as many filled copies of new rows, which teach the models nothing.

        Args:
            data: rows with the columns of the first table. Any of them may have gaps.
            random_state, n_jobs: as in `impute_many`.
        """
        if self.shifts:
            raise FillinError("A shift does not carry over to new rows. Use the unshifted copies.")
        if self.prepared.ranges.below_limit is not None:
            raise FillinError("New rows cannot be drawn under ", Argument("below_limit"), ".")
        frame = Frame.of(data)
        rows = Encoded(frame, self.schema, self.schema.encode(frame))
        new = Prepared.under(self.prepared.rules, rows, clip=False)
        new = replace(new, given=self.prepared.given)
        with start(random_state, n_jobs) as run:
            draws = self.plan.draw_new(new.for_method, len(self), run)
        return list(replace(self, prepared=new, draws=draws, seed=run.seed[0]))

    def long(self) -> Any:
        """Stack the original and the copies, in the layout that mice's `as.mids` reads.

        `.imp` is 0 for the original, and `.id` counts the rows from 1.
        """
        if taken := [name for name in (".imp", ".id") if name in self.frame.names]:
            raise FillinError(f"The long layout needs the name {taken[0]!r}. Rename that column.")
        parts = [self.frame.with_gaps(self.prepared.ranges.rows), *self]
        if not self.frame.named:
            parts = [self.frame.like(dict(enumerate(np.asarray(part).T))) for part in parts]  # type: ignore[arg-type]
        stacked = nw.maybe_reset_index(nw.concat([nw.from_native(part) for part in parts]))
        copy, row = np.divmod(np.arange(len(stacked)), max(self.frame.n_rows, 1))
        keys = nw.from_native(self.frame.like({".imp": copy, ".id": row + 1}))
        return nw.concat([keys, stacked], how="horizontal").to_native()

    def write(self, path: Any) -> None:
        """Write the original and the copies: as SPSS (.sav) or Stata (.dta) does, or as `long`."""
        from fillin.files.copies import write_copies

        write_copies(self, path)

    def table_one(
        self,
        by: Any = None,
        *,
        columns: Any = None,
        where: Any = None,
        group: Any = None,
        weights: Any = None,
        level: float = 0.95,
        numbers: bool = False,
    ) -> Any:
        """Describe the rows, as a paper's Table 1 does, pooled over the copies.

        Args:
            by: the column whose values make the groups.
            columns: those to describe. By default, all numbers and categories.
            where: the rows to describe, as in `shift`.
            group, weights, level: as in `fit`.
            numbers: return a row of numbers for each column, value and group, in place of text.
        """
        check_flags(numbers=numbers)
        if len(keys := named_columns(by, self.frame)) > 1:
            raise FillinError(Argument("by"), " takes one column. Join several into one.")
        study = as_analysed(self.frame, self.plan.study, group, weights)
        study = replace(study, by=next(iter(keys), None))
        kinds = {column.name: column.kind for column in self.schema.columns}
        usual = [name for name in kinds if kinds[name] in ("number", "categorical")]
        roles = (study.by, study.group, study.weights)
        names = named_columns(columns, self.frame) or [name for name in usual if name not in roles]
        if others := [name for name in names if name not in usual]:
            raise FillinError(f"Table 1 holds numbers and categories, but not {listed(others)}.")
        categories = {name: "category" for name in names if kinds[name] == "categorical"}
        copies = [as_pandas(copy).astype(categories) for copy in self]
        rows, sizes = table_one(self.frame, copies, list(names), study, where, level)
        return self.frame.like(as_pandas(rows).to_dict("list") if numbers else as_text(rows, sizes))

    def analyse(
        self,
        formula: str | None = None,
        family: str | None = None,
        *,
        group: Any = None,
        weights: Any = None,
        where: Any = None,
    ) -> list[Any]:
        """Fit a regression to each copy with statsmodels, and return the results.

        Args:
            formula, family: as in `impute_many`; by default, those that it was given.
            group, weights: the columns of clusters and of sampling weights, which give robust
                standard errors. By default, those that `impute_many` was given; False for none.
            where: the rows to analyse, as in `shift`. Each copy meets a condition by its own fills.
        """
        analyser = Analyser.of(self.frame, self.plan.study, formula, family, group, weights)
        return analyser.fits(self, where)

    def fit(
        self,
        formula: str | None = None,
        family: str | None = None,
        *,
        group: Any = None,
        weights: Any = None,
        where: Any = None,
        level: float = 0.95,
        exponentiate: bool = False,
    ) -> Any:
        """Fit a regression to each copy, as in `analyse`, and pool, as in `fillin.pool`.

        Further columns name the `model`, its kind of `errors`, the `rows` used and any `event`.
        """
        fits = self.analyse(formula, family, group=group, weights=weights, where=where)
        table = pool(fits, level=level, exponentiate=exponentiate)
        return self.frame.like(table.assign(**fits[0].about).to_dict("list"))

    def shift(self, shifts: Mapping[Any, float], where: Any = None) -> "Imputations":
        """Return new copies with the fills of some columns moved, and all known cells as they are.

        Args:
            shifts: `{column: delta}`. A column with two values moves in its log odds.
            where: the rows to move, as booleans or a condition such as "arm == 1"; by default all.
        """
        asked = Shift.each(shifts, where, self.prepared)
        draws = self.draws
        for shift in asked:
            draws = shifted(
                shift, draws, shift.chosen(self, self.prepared), self.prepared, Run((self.seed,))
            )
        return replace(self, draws=draws, shifts=(*self.shifts, *asked))

    def tipping_point(
        self,
        formula: str | None = None,
        *,
        term: str,
        column: Any,
        where: Any = None,
        family: str | None = None,
        shifts: Sequence[float] | None = None,
        level: float = 0.95,
    ) -> TippingPoint:
        """Find the least shift of a column's fills at which `term` gains or loses significance.

        Args:
            formula, family, level: as in `fit`.
            column, where: as in `shift`.
            shifts: those to try. By default, a range that reaches past the tipping point.
        """
        (shift,) = Shift.each({column: 0}, where, self.prepared)
        chosen, run = shift.chosen(self, self.prepared), Run((self.seed,))

        def pooled(delta: float) -> Any:
            draws = shifted(replace(shift, delta=delta), self.draws, chosen, self.prepared, run)
            return pool(replace(self, draws=draws).analyse(formula, family), level=level)

        return find_tipping_point(pooled, term, shift, self.prepared, shifts, level)

    def describe(self) -> str:
        """Write a methods section's paragraph: what was imputed and how, and what was left."""
        return describe(self.plan, self.draws, self.models, self.seed, self.shifts, self.unmixed)

    @cached_property
    def traces(self) -> list[Trace]:
        """For each filled column, how its fills moved. Empty for a method without sweeps."""
        moments = np.array([draw.trace for draw in self.draws if draw.trace is not None])
        drawn = self.prepared.for_method
        incomplete = np.flatnonzero(drawn.gaps.any(axis=0))
        return [
            Trace(self.schema.modelled[column].name, *moments[..., position].swapaxes(0, 1))
            for position, column in enumerate(incomplete)
            if len(moments) and drawn.wanted[:, column].any()
        ]

    @cached_property
    def distributions(self) -> list[Distribution]:
        """For each filled column, its observed values and its fills."""
        wanted = self.table.wanted.T
        stacked = np.array([self._under_rules(at).values.T[wanted] for at in range(len(self))])
        fills = np.split(stacked, wanted.sum(axis=1).cumsum()[:-1], axis=1)
        return [
            Distribution(
                column.name,
                self.table.observed(position),
                self._as_written(fills[position], column),
                tuple(map(str, column.categories)),
                column.kind,
            )
            for position, column in enumerate(self.schema.modelled)
            if self.table.wanted[:, position].any()
        ]

    def summary(self) -> Any:
        """Return a frame with a row for each filled column. Only numbers have means."""
        return self.frame.like(summarise(self.distributions, self.traces, self.models))

    def overimpute(
        self,
        level: float = 0.9,
        draws: int = 39,
        *,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> Overimputations:
        """Hide known numbers, a tenth at a time, and see whether redraws of them hold the truth.

        The columns that were filled are checked; if there are no gaps, all are.

        Args:
            level: the share of true values that the intervals should hold.
            draws: how many times to redraw each hidden cell.
            random_state, n_jobs: as in `impute_many`.
        """
        check_level(level)
        fewest = int(np.ceil(1.999 / (1 - level))) - 1
        check_count(f"For a level of {level}, draws must be", draws, fewest)
        table = self.prepared.for_method
        filled = np.array(table.wanted.any(axis=0) | (not table.wanted.any()))
        filled[self.plan.fixed] = False
        checked = np.flatnonzero(filled & (table.levels == 0) & (table.counts > 1))
        if not len(checked):
            raise FillinError("Overimputation checks numbers, and no column of them was filled.")
        with start(random_state, n_jobs) as run:
            redrawn = self.plan.redraw(table, checked.tolist(), draws, run)
        checks = []
        for position, (truth, fills) in redrawn.items():
            column = self.schema.modelled[position]
            fills = self._as_written(fills, column)
            checks.append(Overimputation.of(column, truth, fills, level))
        return Overimputations(checks, level, self.method)

    def _under_rules(self, index: int) -> Projection:
        values = self.draws[index].completed(self.prepared.for_method)
        return self.prepared.obey(values, Run((self.seed,)).rng(_RULES, self.numbers[index]))

    def _as_written(self, fills: Floats, column: Column) -> Floats:
        """Bound and round numbers as they are in the copies."""
        if column.kind != "number":
            return fills.clip(*column.bounds)
        cells = self.frame.cells(column.name)
        return column.decode(fills.clip(*cells.capacity), whole=cells.form == "integer")
