"""Multiple imputation: fill a frame m times, so that an analysis can feel what is not known."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fillin.core.errors import UnreliableWarning, check_count, listed, warn
from fillin.core.memory import check_room, check_width
from fillin.core.runtime import Run, start
from fillin.data.frames.frame import Frame
from fillin.data.tables.ranges import Ranges
from fillin.data.tables.schema import TableOptions, to_table
from fillin.imputation.multiple.arguments import drawing_method
from fillin.imputation.multiple.cluster_keys import warn_of_cluster_key
from fillin.imputation.multiple.imputations import Imputations
from fillin.imputation.multiple.mixing import unmixed
from fillin.imputation.multiple.reference import Reference
from fillin.imputation.multiple.sampling import DrawPlan
from fillin.imputation.multiple.study import Study
from fillin.imputation.multiple.visits import (
    has_named_visits,
    warn_of_missed_visits,
    with_missed_visits,
)
from fillin.imputation.preparation import prepare
from fillin.methods.base import Method
from fillin.methods.chained.linear import PMM

_LEFT = 1_000_003  # The key of a random stream. Each chain has its own number as a key.


def impute_many(
    data: Any,
    m: int = 20,
    method: str | Method | Mapping[Any, str | Method] = "auto",
    *,
    formula: str | None = None,
    family: str | None = None,
    weights: Any = None,
    by: Any = None,
    reference: Any = None,
    after: str | None = None,
    predictors: Mapping[Any, Any] | None = None,
    columns: Any = None,
    ignore: Any = None,
    categorical: Any = None,
    bounds: Mapping[Any, Any] | tuple[Any, Any] | None = None,
    time: Any = None,
    group: Any = None,
    frequency: Any = None,
    below_limit: Any = None,
    fill_all: Any = None,
    rules: Any = None,
    infer_rules: bool = True,
    random_state: Any = 0,
    n_jobs: int | None = None,
    **settings: Any,
) -> Imputations:
    """Return `m` copies of `data`, each with its gaps filled by other plausible values.

    Analyse each copy, then combine the results with `fillin.pool`; `Imputations.fit` does both.

    Args:
        data: a pandas, polars or Arrow frame, or a 2D array. The copies have the same type.
        m: the number of copies.
        method: "auto" chooses a model for each column, and sweeps until the chains have mixed.
            Or another that draws at random: "pmm", "norm", "cart", "emb", or a donor method.
            Or `{column: method}` with chained methods; the columns left out get "pmm".
        formula: the analysis that you plan, such as "y ~ x * z" or "Surv(days, died) ~ x".
        family: its outcome's, "gaussian", "binomial", "poisson", "ordinal" or "multinomial".
            By default the first or, for an outcome with two values, the second.
        group: the column that names each row's cluster or subject.
        time: the column of a subject's visits: numbers, dates or labels.
        frequency: "auto" adds a row for each visit that a subject missed, and draws it.
        weights: the column of sampling weights.
        by: a column within each of whose values the rows are imputed apart.
        reference: in a trial, the value of `by` whose course patients take once they have left.
        after: how they take it: "jump" (the default), "copy" or "increments".
        predictors: `{column: [columns]}`, for chained methods. By default all others predict.
        columns, ignore, categorical, bounds, below_limit, fill_all, rules, infer_rules: as in
            `fillin.impute`. Every copy obeys the rules, whatever the method.
        random_state: the seed. One seed gives one result, whatever `n_jobs` is.
        n_jobs: threads to use; all cores by default.
        **settings: the method's own, such as `sweeps=20`.

    Example:
        >>> draws = impute_many(np.array([[1.0, 2], [2, np.nan], [3, 6], [4, 8]]), m=5)
        >>> len(draws), draws[0].shape
        (5, (4, 2))
    """
    options = TableOptions(
        columns, ignore, categorical, bounds, time, group, fill_all, rules, infer_rules
    )
    design = {"formula": formula, "family": family, "weights": weights, "by": by}
    design |= {"frequency": frequency, "reference": reference, "after": after}
    design["below_limit"] = below_limit
    with start(random_state, n_jobs) as run:
        draws = draw_frame(data, m, method, options, run, predictors, settings, **design)
    draws.prepared.warn()
    return draws


def draw_frame(
    data: Any,
    m: int,
    method: Any,
    options: TableOptions,
    run: Run,
    predictors: Any,
    settings: dict[str, Any],
    frequency: Any = None,
    reference: Any = None,
    after: Any = None,
    below_limit: Any = None,
    **design: Any,
) -> Imputations:
    """Draw the copies, for `impute_many` and the command line. `design` is for `Study.of`."""
    check_count("m must be", m)
    frame = Frame.of(data)
    leading = PMM() if isinstance(method, Mapping) else drawing_method(method, settings)
    check_width(leading, len(options.names("ignore", frame)), frame.n_rows, len(frame.names))
    ranges = replace(Ranges.of(frame, below_limit), filled=True)
    frame = frame.snapshot()  # The copies are built from it later, when they are read.
    study = Study.of(frame, options, **design)
    if study.formula:
        declared = {part.category for part in study.formula.expressions} - {None, study.time}
        named = [*options.names("categorical", frame), *declared]
        options = replace(options, categorical=named)
    if has_named_visits(frame, study):
        options = replace(options, time=False)
    if frequency is not None:
        longer = with_missed_visits(to_table(frame, options), study, frequency)
        frame, ranges = Frame(longer.data), ranges.extended(longer.sources, longer.added)
    prepared = prepare(frame, options, ranges, find_time=False, infer=True, clip=False)
    outcomes = study.formula.outcome if study.formula else ()
    if left := [
        name for part in outcomes for name in part.columns.values() if name in prepared.fillable
    ]:
        # A flag such as "withdrew" explains these gaps, but the analysis asks for the values.
        options = replace(options, fill_all=[*options.names("fill_all", frame), *left])
        prepared = prepare(frame, options, ranges, find_time=False, infer=True, clip=False)
    warn_of_missed_visits(prepared.rows, study)
    plan, table = DrawPlan.of(prepared, study, method, predictors, settings), prepared.for_method
    plan = replace(plan, reference=Reference.of(prepared, study, reference, after))
    check_room(plan.methods[0], table.n_rows, table.n_columns)
    if study.group is None:
        warn_of_cluster_key(prepared, study)
    drawn, models = plan.draw(table, m, run)
    not_mixed = [prepared.schema.modelled[at].name for at in np.flatnonzero(unmixed(drawn, table))]
    if assumed := plan.reference:
        drawn = [
            assumed.applied(draw, table, run.child(_LEFT, at)) for at, draw in enumerate(drawn)
        ]
    draws = Imputations(prepared, plan, drawn, models, not_mixed, run.seed[0], range(m))
    if not_mixed:
        warn(
            f"The chains have not mixed in {listed(map(repr, not_mixed), 8)}, so estimates may be "
            "biased and intervals too short. Use ",
            plan.remedy(draws.sweeps),
            ".",
            kind=UnreliableWarning,
        )
    return draws
