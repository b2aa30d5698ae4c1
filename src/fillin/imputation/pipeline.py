"""The one way from a frame to its fills, behind every face.

frame -> schema (kinds, spellings, time) -> `Table` -> rules found -> method -> rules obeyed ->
the frame's own types
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Annotated, Any

import numpy as np

from fillin.core.arrays import Floats
from fillin.core.errors import FillinError
from fillin.core.memory import check_room
from fillin.core.messages import Argument, Message
from fillin.core.records import Record
from fillin.core.runtime import Run
from fillin.data.frames.frame import Frame
from fillin.data.tables.ranges import Ranges
from fillin.data.tables.schema import Changes, Encoded, Schema, TableOptions, to_table
from fillin.data.tables.table import Table
from fillin.imputation.absent_rows import Extended, on_absent_rows, with_absent_rows
from fillin.imputation.along_time import without_long_runs
from fillin.imputation.circles import with_circles
from fillin.imputation.drift import UsualRows
from fillin.imputation.opening_times import with_closed_days
from fillin.imputation.past_only import fill_from_past, without_grids
from fillin.imputation.preparation import prepare
from fillin.imputation.prepared import Prepared
from fillin.imputation.ranges import fill_with_ranges
from fillin.imputation.whole_numbers import rounded_fairly
from fillin.methods.base import Method
from fillin.methods.circles import fill_on_circles
from fillin.methods.table_model import Fill, Model
from fillin.rules.base import Rule
from fillin.rules.domain import Domain
from fillin.rules.parsing import needs_time
from fillin.rules.ruleset import RuleSet

# The key of the random stream that makes draws obey the rules. No method uses it.
_OBEYING = 1_000_003


@dataclass(frozen=True)
class SeriesOptions:
    """The user's say over a series' absent rows and long runs, as `fillin.impute` documents it."""

    frequency: Any = None
    max_gap: Any = None
    absent: Any = None

    def __post_init__(self) -> None:
        if self.absent is not None and self.frequency is None:
            raise FillinError(Argument("absent"), " needs ", Argument("frequency", "auto"), ".")

    def rows(
        self, data: Any, method: Method, encode: Callable[[Any], Encoded], below_limit: Any = None
    ) -> tuple[Encoded, Extended | None, Ranges]:
        """Encode a frame, with the rows that `frequency` adds to it, and find its ranges."""
        check_uses_time(method, **{name: given is not None for name, given in vars(self).items()})
        rows = encode(data)
        ranges = Ranges.of(rows.frame, below_limit)
        if method.drops_rows or rows.schema.past_only:
            other = Argument("method", method.name) if method.drops_rows else Argument("past_only")
            ranges = ranges.refuse_filling(other)
        if self.frequency is None:
            return rows, None, ranges
        extended = with_absent_rows(rows, self.frequency, self.absent)
        return encode(extended.data), extended, ranges.extended(extended.sources, extended.added)


_AS_THEY_ARE = SeriesOptions()


class SourceFile(Record, saved_as="FileRules"):
    """How the file that a model learnt from was read, so that a few further rows are read alike.

    Attributes:
        missing: the user's codes for gaps.
        decimals: the digits after the decimal mark, by column.
    """

    missing: tuple[str, ...] = ()
    decimals: dict[str, int] | None = None


class Filler(Record):
    """All that is needed to fill further frames like the first.

    Attributes:
        model: None if it was not kept, or if no column could be modelled.
        errors: each modelled column's held-out error over that of the mean, where measured.
        rules, domains: those of a `RuleSet`.
        usual: what the rows at fit were like, for the methods that give intervals.
        constants: for `Imputer`, the fills of the columns of ids and free text, by position.
        given: how many of the first rules are the user's own.
    """

    schema: Schema
    method: Method
    model: Model | None
    clip: bool = True
    errors: Annotated[Floats | None, "(p)"] = None
    rules: tuple[Rule, ...] = ()
    source: SourceFile = SourceFile()
    domains: tuple[Domain, ...] = ()
    usual: UsualRows | None = None
    constants: dict[int, Any] | None = None
    given: int = 0

    @property
    def errors_by_name(self) -> dict[Hashable, float]:
        """The held-out errors that were measured."""
        errors = () if self.errors is None else zip(self.schema.modelled, self.errors, strict=True)
        return {column.name: float(error) for column, error in errors if np.isfinite(error)}

    def encode(self, data: Any) -> Encoded:
        """Convert new rows as those at fit were."""
        frame = Frame.of(data)
        return Encoded(frame, self.schema, self.schema.encode(frame))

    def fill(
        self, data: Any, run: Run, leave_gaps: bool = True, series: SeriesOptions = _AS_THEY_ARE
    ) -> "Outcome":
        """Fill new rows. Without `leave_gaps`, fill also those that the rules would leave."""
        rows, extended, ranges = series.rows(data, self.method, self.encode)
        rows = ranges.applied(rows)
        prepared = Prepared.under(RuleSet(self.rules, self.domains, leave_gaps), rows, self.clip)
        prepared = replace(prepared, given=self.rules[: self.given], ranges=ranges)
        if series.max_gap is not None:
            prepared = without_long_runs(prepared, series.max_gap)
        table = prepared.for_method

        def assess(table: Table) -> Fill:
            needed = self.model is not None and table.wanted.any()
            return self.model.assess(table, run) if self.model and needed else Fill(table.values)

        fill = fill_with_ranges(prepared, assess, assess, self.method.draws, run)
        if self.usual and (note := self.usual.note(table)):
            prepared = replace(prepared, notes=(note,))
        return replace(Outcome.obeying(prepared, self, fill, run, is_new=True), extended=extended)

    def changes(self, frame: Frame, table: Table, values: Floats) -> Changes:
        """Turn a method's numbers into valid values for each column's wanted rows."""
        return self.schema.decode(frame, table, values, self.limits)

    @cached_property
    def limits(self) -> Floats:
        """(p, 2), the limits that the data implies, beyond the user's own bounds."""
        limits = np.tile([-np.inf, np.inf], (len(self.schema.modelled), 1))
        # The rules keep their own columns from being negative, unless a formula says otherwise.
        ruled = {
            name
            for rule in self.rules
            if self.domains and not rule.leaves_gaps
            for name in rule.on_grid
        }
        for limit, column in zip(limits, self.schema.modelled, strict=True):
            low, high = column.span
            if column.name in ruled:
                continue
            if low == high and not self.method.mixes_columns:
                limit[:] = low
            elif self.clip and not self.method.draws:
                limit[0] = min(column.floor, 0)
        return limits

    def known_sizes(self) -> dict[str, int]:
        most = max((len(column.categories) for column in self.schema.columns), default=0)
        return {"p": len(self.schema.modelled), "codes": most}


@dataclass(frozen=True)
class Outcome:
    """A frame, its fills, and what was learnt on the way.

    Attributes:
        fill: the method's answer, with `values` that obey the rules.
        guesses: (n, p), the values as the method gave them.
        is_new: whether the rows are others than those at fit.
        extended: the rows that `frequency` added, if it was given.
        decoded: the `changes`, where they did not all come from the `filler`.
    """

    prepared: Prepared
    filler: Filler
    fill: Fill
    guesses: Floats
    is_new: bool = False
    extended: Extended | None = None
    decoded: Changes | None = None

    @classmethod
    def obeying(
        cls, prepared: Prepared, filler: Filler, fill: Fill, run: Run, is_new: bool = False
    ) -> "Outcome":
        """Make a method's answer obey the rules."""
        guesses, floors = fill.values, np.array([column.floor for column in filler.schema.modelled])
        if filler.clip and not filler.method.draws and (floors > 0).any():
            guesses = np.where((guesses <= 0) & (floors > 0), floors, guesses)
        if filler.method.infers_rules and not filler.schema.past_only:
            guesses = with_closed_days(prepared.rows, guesses)
        if getattr(filler.method, "estimate", None) == "mean":
            guesses = rounded_fairly(prepared, guesses, by_row=is_new)
        if prepared.rules and not filler.method.drops_rows:
            rng = run.child(_OBEYING).rng() if filler.method.draws else None
            guesses, wanted, broken = prepared.obey(guesses, rng, filler.errors)
            # A found rule that the fills break is not listed.
            lost = (rule for rule in broken if not (rule.leaves_gaps or prepared.is_given(rule)))
            prepared = replace(prepared, rules=prepared.rules.without(lost)).leaving(wanted)
        if prepared.ranges.limits:
            table = replace(prepared.table, wanted=prepared.table.wanted & ~prepared.staying)
            prepared = replace(prepared, rows=prepared.rows._replace(table=table))
        return cls(prepared, filler, replace(fill, values=guesses), fill.values, is_new)

    @property
    def frame(self) -> Frame:
        return self.prepared.frame

    @property
    def table(self) -> Table:
        return self.prepared.table

    @property
    def on_absent_rows(self) -> list[Message]:
        """Say how many rows a whole series lacks, unless they were added."""
        return [] if self.extended else on_absent_rows(self.prepared.rows)

    @property
    def changes(self) -> Changes:
        """The filled rows and their values, by the frame's column names."""
        if self.decoded is not None:
            return self.decoded
        return self.filler.changes(self.frame, self.table, self.fill.values)

    @property
    def data(self) -> Any:
        """The filled copy of the user's data."""
        if self.filler.method.drops_rows:
            return self.frame.with_rows(np.asarray(~self.table.wanted.any(axis=1)))
        return self.frame.with_values(self.changes)


def fill_frame(
    data: Any,
    method: Method,
    options: TableOptions,
    run: Run,
    series: SeriesOptions = _AS_THEY_ARE,
    below_limit: Any = None,
    *,
    clip: bool = True,
    keep_model: bool = False,
    with_intervals: bool = False,
    leave_gaps: bool = True,
) -> Outcome:
    """Learn from a frame and fill it. A model that is kept for other rows ignores their order."""
    check_uses_time(method, time=options.time_named, past_only=options.past_only)
    encode = partial(to_table, options=options, timed=method.uses_time or needs_time(options.rules))
    rows, extended, ranges = series.rows(data, method, encode, below_limit)
    in_order = not keep_model and options.time is not False
    rows = rows._replace(table=replace(rows.table, in_order=in_order))
    check_room(method, *rows.table.values.shape)
    means = getattr(method, "estimate", None) == "mean"
    prepared = prepare(
        rows,
        options,
        ranges,
        leave_gaps=leave_gaps,
        infer=method.infers_rules,
        means=means,
        clip=clip,
    )
    outcome = fill_prepared(prepared, method, run, keep_model or with_intervals, series.max_gap)
    return replace(outcome, extended=extended)


def check_uses_time(method: Method, **given: bool) -> None:
    """Refuse those of the arguments on series that were given, if they would have no effect."""
    for name in (name for name, is_given in given.items() if is_given and not method.uses_time):
        raise FillinError(
            f"{method.name} takes no notice of the order of the rows. Leave out ",
            Argument(name),
            ", or use ",
            Argument("method", "auto"),
            ".",
        )


def fill_prepared(
    prepared: Prepared, method: Method, run: Run, keep_model: bool = False, max_gap: Any = None
) -> Outcome:
    """Do the part of `fill_frame` that follows the search for rules."""
    table = prepared.for_method
    if table.group is not None and table.time is None:
        series = Argument("group"), " tells series apart, so it needs "
        raise FillinError(*series, Argument("time"), " to put each in order.")
    if table.past_only:
        prepared, fill, guesses, changes = fill_from_past(prepared, method, run, max_gap)
        model = method.fit(table, run) if keep_model and table.n_columns else None
        fill, rules = replace(fill, model=model), without_grids(prepared.rules)
        filler = _filler(replace(prepared, rules=rules), method, fill)
        return Outcome(prepared, filler, fill, guesses, decoded=changes)
    if max_gap is not None:
        prepared = without_long_runs(prepared, max_gap)
    prepared = prepared.in_doubt()
    table = prepared.for_method
    fill = Fill(table.values)
    if table.n_columns and (keep_model or table.wanted.any()):
        prepared, circles = with_circles(prepared, method, run, keep_model)
        learn = partial(fill_on_circles, circles, method, run=run, keep_model=False)
        first = partial(learn, keep_model=keep_model)
        fill = fill_with_ranges(prepared, first, learn, method.draws, run)
    prepared = prepared.tested(fill)
    return Outcome.obeying(prepared, _filler(prepared, method, fill), fill, run)


def _filler(prepared: Prepared, method: Method, fill: Fill) -> Filler:
    schema, rules = prepared.schema, prepared.rules
    has_intervals = fill.model and method.gives_intervals
    usual = UsualRows.of(prepared.for_method, schema) if has_intervals else None
    learnt = fill.model, prepared.clip, fill.errors, rules.rules
    return Filler(
        schema, method, *learnt, domains=rules.domains, usual=usual, given=len(prepared.given)
    )
