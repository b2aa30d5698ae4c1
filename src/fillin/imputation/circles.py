"""Decide which columns lie on circles: those that a rule names, and those that fill better so."""

import re
from dataclasses import replace

import numpy as np

from fillin.core.runtime import Run
from fillin.data.tables.columns import Column
from fillin.data.tables.dates import DAY
from fillin.data.tables.support import find_support
from fillin.imputation.prepared import Prepared
from fillin.methods.base import Method
from fillin.methods.circles import Circle, fill_on_circles
from fillin.methods.held_out import hide_by_column
from fillin.rules.along_time import Angle

# What a name may stand for, and the units that it comes in.
_PERIODS = {
    r"dir|direction|bearing|heading|azimuth|wd|wdir": (2 * np.pi, 8, 16, 36, 360),
    r"lon|long|lng|longitude|angle|aspect|phase": (360,),
    r"hour|clock|bedtime|waketime|time of day": (24, 24 * 60, DAY),
}
_TRIAL_ROWS, _HIDDEN = 2000, 0.3


def with_circles(
    prepared: Prepared, method: Method, run: Run, keep_model: bool
) -> tuple[Prepared, tuple[Circle, ...]]:
    """Choose the circles. A rule leaves its fills to a method that sees the order it runs in."""
    table, schema, rules = prepared.for_method, prepared.schema, list(prepared.rules.rules)
    rounds = method.infers_rules and getattr(method, "estimate", None) != "mean"

    def circle(at: int, period: float, span: tuple[float, float]) -> Circle:
        return Circle(at, period, span, find_support(table.observed(at)) if rounds else None)

    ruled = {}
    for place, rule in enumerate(rules):
        if isinstance(rule, Angle):
            at = schema.positions[rule.column]
            ruled[at] = circle(at, rule.high - rule.low, (rule.low, rule.high))
            if method.uses_time and (rule.time, rule.groups) == (schema.time, schema.keys):
                rules[place] = replace(rule, interpolates=False)
    if ruled:
        prepared = replace(prepared, rules=replace(prepared.rules, rules=tuple(rules)))
    for_new_rows = keep_model and not table.in_order
    candidates = tuple(
        circle(at, period, column.span)
        for at, column in enumerate(schema.modelled if method.infers_rules else ())
        if at not in ruled and column.name not in (schema.time, schema.clock, *schema.keys)
        if (period := _period(column)) and (for_new_rows or table.wanted[:, at].any())
    )
    if not candidates:
        return prepared, tuple(ruled.values())
    stride = 1 + table.n_rows // _TRIAL_ROWS if table.time is None else 1
    trial = table.rows(slice(0, stride * _TRIAL_ROWS, stride))
    columns, hidden = [each.column for each in candidates], np.zeros_like(trial.gaps)
    hidden[:, columns] = hide_by_column(trial.gaps[:, columns], _HIDDEN, run.rng())
    periods, errors = np.array([each.period for each in candidates]), []
    for tried in ((), candidates):
        guesses = fill_on_circles(tried, method, trial.hiding(hidden), run).values
        misses = (guesses - trial.values)[:, columns] % periods
        errors.append(np.minimum(misses, periods - misses).sum(axis=0, where=hidden[:, columns]))
    better = (each for each, line, ring in zip(candidates, *errors, strict=True) if ring < line)
    return prepared, (*ruled.values(), *better)


def _period(column: Column) -> float | None:
    """Return what a column may repeat after, if some of its values would then be nearer."""
    low, high = column.span
    periods: tuple[float, ...] = (DAY,) if column.kind == "duration" and low >= 0 else ()
    if column.kind == "number":
        words = " ".join(re.findall("[A-Z]?[a-z]+|[A-Z]+", str(column.name)))
        named = (own for name, own in _PERIODS.items() if re.search(rf"(?i)\b({name})\b", words))
        periods = next(named, ())
    # Rounding may take a value a little past the end, as 3.142 is past pi.
    return next((each for each in periods if each / 2 < high - low <= 1.01 * each), None)
