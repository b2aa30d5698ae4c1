"""Fill a frame: convert it, call a method, and hand back what came in without its gaps."""

from collections.abc import Mapping
from typing import Any, TypeVar, cast

import narwhals.stable.v2 as nw

from fillin.core.errors import AbsentRowsWarning, check_flags, check_level, warn
from fillin.core.runtime import start
from fillin.data.frames.frame import Frame
from fillin.data.tables.schema import TableOptions
from fillin.imputation.dask import check_whole, fill_lazily, is_dask, sample_of
from fillin.imputation.intervals import check_intervals, interval_frame
from fillin.imputation.pipeline import SeriesOptions, fill_frame
from fillin.imputation.preparation import prepare
from fillin.methods.base import Method
from fillin.methods.registry import resolve
from fillin.rules.base import Rule

Data = TypeVar("Data")


def impute(
    data: Data,
    method: str | Method = "auto",
    *,
    columns: Any = None,
    ignore: Any = None,
    categorical: Any = None,
    bounds: Mapping[Any, Any] | tuple[Any, Any] | None = None,
    time: Any = None,
    group: Any = None,
    frequency: Any = None,
    absent: Any = None,
    max_gap: Any = None,
    past_only: bool = False,
    below_limit: Any = None,
    fill_all: Any = None,
    rules: Any = None,
    infer_rules: bool = True,
    clip: bool = True,
    random_state: Any = 0,
    n_jobs: int | None = None,
    **settings: Any,
) -> Data:
    """Return a copy of `data` with its gaps filled.

    Args:
        data: a pandas, polars, Arrow or Dask frame, a series or a 2D array. The same type
            comes back.
        method: a name from `fillin methods`, or an object from `fillin.methods`.
        columns: fill only these; the others still predict.
        ignore: neither fill these nor predict from them.
        categorical: treat these as categories, though they hold numbers or many distinct texts.
        bounds: `{column: (low, high)}`, or one pair for all numbers. None leaves a side open.
        time: a column of dates or numbers that puts the rows in order. By default an index of
            dates or a sorted column of them, for the methods that use one. Failing that, `auto`
            learns from the rows' own order. False takes neither.
        group: with `time`, the column or columns that tell the series apart. By default the other
            levels of an index that holds the time, or columns within whose values no time
            repeats; False takes none.
        frequency: add and fill the rows that are absent at this step, such as "1D" or "auto".
        absent: the number in those rows, such as 0 for no sales, or `{column: number}`.
        max_gap: leave runs of gaps that are longer than this time, or than this many steps.
        past_only: let no fill depend on a later row.
        below_limit: columns (or True, for all numbers) whose gaps are values too low to detect.
            Each is filled below its column's least value.
        fill_all: columns (or True, for all) whose gaps are all unknown values, even those that
            seem to mean "does not apply".
        rules: what the fills must obey, as texts such as "total = a + b" or "end >= start".
        infer_rules: whether to obey also the rules that `find_rules` finds. A method other than
            `auto` takes from those only which gaps to leave.
        clip: keep best guesses at 0 or more in columns that are never negative.
        random_state: the seed. One seed gives one result, whatever `n_jobs` is.
        n_jobs: threads to use; all cores by default.
        **settings: the method's own, such as `k=5`, or `auto`'s `estimate="mean"` or `"median"`.

    Example:
        >>> impute(np.array([[1.0], [np.nan], [3.0]]), "mean").ravel()
        array([1., 2., 3.])
    """
    options = TableOptions(
        columns, ignore, categorical, bounds, time, group, fill_all, rules, infer_rules, past_only
    )
    check_flags(clip=clip)
    chosen, lazy = resolve(method, **settings), is_dask(data)
    series = SeriesOptions(frequency, max_gap, absent)
    if lazy:
        check_whole(**vars(series), past_only=past_only or None, below_limit=below_limit or None)
    keep_model = lazy and not chosen.drops_rows
    is_series = nw.dependencies.is_pandas_series(data) or nw.dependencies.is_polars_series(data)
    table = cast(Any, data).to_frame() if is_series else data
    sample = sample_of(table, random_state, options, chosen)
    if options.time_named and not (frame := Frame(sample)).n_rows:
        # A shuffle leaves some partitions empty, and no rows show what kind their time is.
        return data if lazy or is_series else frame.with_values({})
    with start(random_state, n_jobs) as run:
        outcome = fill_frame(
            sample, chosen, options, run, series, below_limit, clip=clip, keep_model=keep_model
        )
    outcome.prepared.warn()
    if lazy:
        return fill_lazily(data, outcome.filler, random_state)
    for note in outcome.on_absent_rows:
        warn(note, kind=AbsentRowsWarning)
    return _as_series(outcome.data, data) if is_series else outcome.data


def intervals(
    data: Any,
    level: float = 0.9,
    *,
    method: str | Method = "auto",
    frequency: Any = None,
    absent: Any = None,
    max_gap: Any = None,
    below_limit: Any = None,
    clip: bool = True,
    random_state: Any = 0,
    n_jobs: int | None = None,
    **keywords: Any,
) -> Any:
    """Say how far each cell that `impute` fills can be trusted.

    The arguments but `level`, and the other `keywords`, are those of `impute`.

    Returns:
        A frame with a row for each filled cell: its `row` (by position) and `column`; for a
        number, its `value` and an interval from `low` to `high` that should hold the truth with
        probability `level` (dates and durations count seconds); for a label, the `label` and
        the `probability` that it is right.
    """
    check_level(level)
    check_flags(clip=clip)
    options = TableOptions(
        **{name: keywords.pop(name) for name in TableOptions.__annotations__ & keywords.keys()}
    )
    chosen, series = resolve(method, **keywords), SeriesOptions(frequency, max_gap, absent)
    check_intervals(chosen)
    with start(random_state, n_jobs) as run:
        outcome = fill_frame(
            data, chosen, options, run, series, below_limit, clip=clip, with_intervals=True
        )
    outcome.prepared.warn_of_left()
    return interval_frame(outcome, level)


def find_rules(
    data: Any, *, ignore: Any = None, categorical: Any = None, time: Any = None, group: Any = None
) -> list[Rule]:
    """List the rules that a table's known cells show, and that `impute` obeys.

    `str(rule)` is the text that declares it in `rules=`. The arguments are those of `impute`.

    Example:
        >>> import pandas as pd
        >>> parts = np.random.default_rng(0).normal(size=(50, 2)).round(1)
        >>> find_rules(pd.DataFrame(parts, columns=["a", "b"]).eval("total = a + b"))
        [<rule: total = a + b>]
    """
    options = TableOptions(ignore=ignore, categorical=categorical, time=time, group=group)
    with start():
        sample = sample_of(data, 0, options, resolve("auto"))
        return list(prepare(sample, options, infer=True).rules)


def _as_series(frame: Any, like: Any) -> Any:
    if nw.dependencies.is_polars_series(like):
        return frame.to_series()
    series = frame.iloc[:, 0]
    series.name = like.name
    return series
