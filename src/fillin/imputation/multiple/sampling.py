"""Turn any method that draws into a source of proper multiple imputations."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import ceil
from typing import Any, Self

import numpy as np

from fillin.core.arrays import Bools, Floats
from fillin.core.cluster import spread
from fillin.core.errors import FillinError, listed
from fillin.core.messages import Argument, Message, Setting
from fillin.core.runtime import Run
from fillin.data.tables.table import Table
from fillin.imputation.multiple.arguments import AUTO, drawing_methods, predictor_matrix
from fillin.imputation.multiple.chains.analysis_terms import AnalysisTerms
from fillin.imputation.multiple.chains.choice import AutoDraws, Specification
from fillin.imputation.multiple.chains.sampler import draw_chains, model_names
from fillin.imputation.multiple.chains.strata import strata_of
from fillin.imputation.multiple.mixing import Draw, by_column
from fillin.imputation.multiple.reference import Reference
from fillin.imputation.multiple.study import Study
from fillin.imputation.prepared import Prepared
from fillin.methods.base import Method
from fillin.methods.chained.linear import PMM, Norm
from fillin.methods.chained.method import ChainedMethod
from fillin.methods.chained.terms import Passive
from fillin.methods.gaussian.emb import EMB, Bootstraps
from fillin.methods.registry import settings_of
from fillin.methods.resampling import bootstrap_rows
from fillin.methods.table_model import Model
from fillin.methods.wide import MOST_COLUMNS

# Below this many cells, threads lose more time waiting for each other than they gain.
_WORTH_THREADS = 12_000
# Overimputation hides one part in `_FOLDS` at a time, until each column has had enough cells.
_FOLDS, _ENOUGH_CELLS = 10, 200
_REDRAW_SWEEPS = 3


@dataclass(frozen=True)
class DrawPlan:
    """How to draw a table's gaps.

    Attributes:
        methods: one for the whole table, or a chained one for each of its columns.
        uses: (p, p), as in `Specification`, if the user chose predictors.
        reference: what `draw_frame` assumes of those who left a trial.
    """

    prepared: Prepared
    study: Study
    methods: tuple[Method, ...]
    uses: Bools | None
    analysis: AnalysisTerms | None
    reference: Reference | None = None

    @classmethod
    def of(
        cls,
        prepared: Prepared,
        study: Study,
        method: Any,
        predictors: Any,
        settings: dict[str, Any],
    ) -> Self:
        """Check the arguments of `impute_many`."""
        schema = prepared.schema
        methods = drawing_methods(schema, method, predictors, settings)
        for each in methods if study.arguments else ():
            if not _follows_designs(each):
                fault = f"As set, {each.name} takes no notice of "
                raise FillinError(fault, study.arguments[0], ". Use ", AUTO, ".")
        uses = None if predictors is None else predictor_matrix(schema, predictors)
        formula, table = study.formula, prepared.for_method
        analysis = AnalysisTerms.of(formula, schema, table, study.group) if formula else None
        return cls(prepared, study, methods, uses, analysis)

    def draw(
        self, table: Table, count: int, run: Run, new_rows: int = 0
    ) -> tuple[list[Draw], dict[Hashable, str]]:
        """Make `count` independent draws, on threads or on the cluster, and name their models.

        Nothing is learnt from the last `new_rows` rows.
        """
        if not table.wanted.any():
            return [Draw(np.zeros(np.count_nonzero(table.gaps)))] * count, self._named({})
        if table.values.size < _WORTH_THREADS:
            run = replace(run, threads=1)
        names, method = [column.name for column in self.prepared.schema.modelled], self.methods[0]
        if isinstance(method, AutoDraws | ChainedMethod):
            draws, models = self._draw_by_chains(table, count, names, run, new_rows)
        elif table.ranges is not None:
            known = draw_ranges(self.prepared, table, count, None, run.child(count), new_rows)
            draws = spread(
                partial(_draw_beside, method, table, new_rows),
                list(enumerate(known)),
                run,
                "Imputations",
            )
            models = dict.fromkeys(names, f"{_in_words(method)}, after ranges were drawn by chains")
        else:
            draw = _sampler(method, table.rows(slice(table.n_rows - new_rows)), table, run)
            draws = spread(lambda at, run: draw(run.child(at)), range(count), run, "Imputations")
            models = dict.fromkeys(names, _in_words(method))
        drawn = [names[at] for at in np.flatnonzero(table.wanted.any(axis=0))]
        return draws, self._named({name: models[name] for name in drawn})

    def draw_new(self, new: Table, count: int, run: Run) -> list[Draw]:
        """Draw the gaps of new rows, by chains that run beside those of the first rows."""
        for name in ("group", "time", "weights", "reference"):
            if (vars(self.study) | vars(self))[name] is not None:
                raise FillinError("New rows cannot be drawn under ", Argument(name), ".")
        first = self.prepared.for_method
        values = np.vstack([first.values, new.values])
        wanted = np.vstack([np.zeros_like(first.wanted), new.wanted])
        both = replace(first, values=values, wanted=wanted, time=None, group=None, texts=())
        if first.ranges is not None:
            more = [(0, 0), (0, new.n_rows), (0, 0)]
            both = replace(both, ranges=np.pad(first.ranges, more, constant_values=np.nan))
        is_new = both.gaps.T.nonzero()[1] >= first.n_rows
        return [Draw(draw.fills[is_new]) for draw in self.draw(both, count, run, new.n_rows)[0]]

    @property
    def fixed(self) -> list[int]:
        """The columns that cannot be drawn, since they describe the study or follow others."""
        study, positions, analysis = self.study, self.prepared.schema.positions, self.analysis
        design = (study.group, study.time, study.weights, study.by)
        named = [positions[name] for name in design if name in positions]
        named += [follower.column for follower in self._passive]
        return [*named, *(analysis.sources if analysis and analysis.column is None else ())]

    def remedy(self, sweeps: int) -> Message:
        """Return what to change if the chains have not mixed after some sweeps."""
        more = Setting("sweeps", 10 * sweeps)
        if isinstance(self.methods[0], AutoDraws):
            return Message(more)
        return Message(AUTO, ", or ", more)

    def _named(self, models: dict[Hashable, str]) -> dict[Hashable, str]:
        """Add the columns that rules fill."""
        prepared = self.prepared
        derived = {
            rule.name: f"computing it from {listed(rule.sources)}"
            for rule in prepared.rules.derived
        }
        filled = np.flatnonzero(prepared.table.wanted.any(axis=0))
        names = (prepared.schema.modelled[at].name for at in filled)
        return {name: (models | derived).get(name, "deduction from other cells") for name in names}

    @cached_property
    def _passive(self) -> tuple[Passive, ...]:
        """The columns that are computed from others, each after its sources."""
        positions, derived = self.prepared.schema.positions, self.prepared.rules.derived
        ranged = self.prepared.for_method.ranged
        waiting = {
            rule.name: rule
            for rule in derived
            if {rule.name, *rule.sources} <= {*positions}
            and not ranged[:, positions[rule.name]].any()
        }
        passive = []
        while ready := [
            name for name in waiting if waiting.keys().isdisjoint(waiting[name].sources)
        ]:
            for name, sources, compute in map(waiting.pop, ready):
                columns = tuple(positions[source] for source in sources)
                passive.append(
                    Passive(positions[name], columns, partial(_by_name, compute, sources))
                )
        return tuple(passive)

    @cached_property
    def _uses(self) -> Bools:
        """Bar the predictors that would tell a column exactly, and so hold its fills in place."""
        schema = self.prepared.schema
        uses = ~np.eye(len(schema.modelled), dtype=bool) if self.uses is None else self.uses.copy()
        for follower in self._passive:
            uses[list(follower.sources), follower.column] = False
        for names in self.prepared.rules.rivals:
            rivals = [schema.positions[name] for name in names if name in schema.positions]
            uses[np.ix_(rivals, rivals)] = False
        return uses

    def _draw_by_chains(
        self, table: Table, count: int, names: list[Hashable], run: Run, new_rows: int
    ) -> tuple[list[Draw], dict[Hashable, str]]:
        methods: list[Any] = [*self.methods] * (table.n_columns // len(self.methods))
        time = self.prepared.schema.positions.get(self.study.time)
        as_in_mice = not (isinstance(methods[0], AutoDraws) or self.study.arguments)
        asked = Specification(methods, self._uses, self.analysis, time, as_in_mice)
        rows = self.prepared.rows._replace(table=table)
        # As in mice, a computed column is drawn like any other. The rules then correct it.
        passive = () if as_in_mice else self._passive
        strata = strata_of(rows, self.study, passive, asked, run.child(), new_rows)
        sweeps = max(method.sweeps or 0 for method in methods) or None
        return draw_chains(table, strata, sweeps, count, run), model_names(strata, names)

    def redraw(
        self, table: Table, columns: list[int], count: int, run: Run
    ) -> dict[int, tuple[Floats, Floats]]:
        """Hide known cells of some columns. Return each's truth, (k,), and draws, (count, k)."""
        rng, folds = run.rng(), np.full(table.values.shape, -1, np.int8)
        for column in columns:
            rows = rng.permutation(np.flatnonzero(~table.gaps[:, column]))
            folds[rows, column] = (np.arange(len(rows)) + rng.integers(_FOLDS)) % _FOLDS
        rounds = min(_FOLDS, ceil(_FOLDS * _ENOUGH_CELLS / table.counts[columns].min()))
        truths: dict[int, list[Floats]] = {column: [] for column in columns}
        redraws: dict[int, list[Floats]] = {column: [] for column in columns}
        plan = self
        if isinstance(self.methods[0], AutoDraws):
            # From its joint start, single cells need few sweeps, however many an analysis does.
            plan = replace(self, methods=(replace(self.methods[0], sweeps=_REDRAW_SWEEPS),))
        for fold in range(rounds):
            amputed = table.hiding(folds == fold)
            fills = by_column(plan.draw(amputed, count, run.child(fold))[0], amputed)
            for column in columns:
                hidden = amputed.wanted[:, column]
                truths[column].append(table.values[hidden, column])
                redraws[column].append(fills[column][:, hidden[amputed.gaps[:, column]]])
        return {
            column: (np.hstack(truths[column]), np.hstack(redraws[column])) for column in columns
        }


def draw_ranges(
    prepared: Prepared, table: Table, count: int, sweeps: int | None, run: Run, new_rows: int = 0
) -> list[Table]:
    """Return tables in which each range is a drawn value, for a method that knows no ranges."""
    plan = DrawPlan(prepared, Study(), (AutoDraws(sweeps),), None, None)
    draws = plan.draw(replace(table, wanted=table.ranged, time=None), count, run, new_rows)[0]
    rest = replace(table, wanted=table.wanted & ~table.ranged, ranges=None)
    values = (np.where(table.ranged, draw.completed(table), table.values) for draw in draws)
    return [replace(rest, values=own) for own in values]


def _draw_beside(
    method: Method, table: Table, new_rows: int, job: tuple[int, Table], run: Run
) -> Draw:
    """Draw the other gaps of one of those tables."""
    (number, known), training = job, slice(table.n_rows - new_rows)
    draw = _sampler(method, known.rows(training), known, run)(run.child(number))
    return Draw.of(draw.completed(known), table)


def _follows_designs(method: Method) -> bool:
    """Tell whether a method's models can have random effects, and be weighed by an analysis."""
    if isinstance(method, PMM):
        return method.matching == PMM.matching
    return isinstance(method, AutoDraws) or (isinstance(method, Norm) and method.bayesian)


def _sampler(method: Method, training: Table, table: Table, run: Run) -> Callable[[Run], Draw]:
    """Do the work that a method's draws can share, and return what makes one of `table`."""
    fit: Callable[[Run], Model] = partial(_fit_to_resample, method, training)
    if isinstance(method, EMB) and table.n_columns > MOST_COLUMNS:
        fit = partial(method.fit, training)
    elif isinstance(method, EMB):
        bootstraps = Bootstraps(method, training)
        fit = partial(bootstraps.fit, start=bootstraps.fit_whole(run))
    return lambda run: Draw.of(fit(run.child(0)).fill(table, run.child(1)), table)


def _fit_to_resample(method: Method, table: Table, run: Run) -> Model:
    """Donors taken from the table itself would vary too little between imputations."""
    return method.fit(table.rows(bootstrap_rows(table, run.rng())), run.child(0))


def _by_name(
    compute: Callable[..., Floats], names: tuple[Hashable, ...], *values: Floats
) -> Floats:
    return compute(dict(zip(names, values, strict=True)))


def _in_words(method: Method) -> str:
    shown = [f"{name}={value}" for name, value in settings_of(method).items() if value is not None]
    return (
        f"the method {method.name} ({', '.join(shown)})" if shown else f"the method {method.name}"
    )
