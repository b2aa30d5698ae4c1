"""Fill once where some cells are ranges: they inform their rows, and get a value within."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fillin.core.arrays import Floats
from fillin.core.runtime import Run
from fillin.data.tables.table import Table
from fillin.imputation.prepared import Prepared
from fillin.methods.table_model import Fill

_DRAWS, _SWEEPS = 8, 4
_RANGES = 1_000_033  # The key of a random stream. No method uses it.
Filling = Callable[[Table], Fill]


def fill_with_ranges(
    prepared: Prepared, fill: Filling, refill: Filling, draws: bool, run: Run
) -> Fill:
    """Call a method's `fill`, which knows only values and gaps.

    It sees each range as a value: the mean of some draws, or one draw if the method `draws`. For
    a best guess, it then `refill`s half the ranges at a time, and its normal error is cut to each.
    """
    table = prepared.for_method
    if table.ranges is None or not table.ranged.any():
        return fill(table)
    from fillin.imputation.multiple.sampling import draw_ranges
    from fillin.numerics.truncated import truncated_quantiles

    run, ranged, limits = run.child(_RANGES), table.ranged, table.ranges
    drawn = draw_ranges(prepared, table, 1 if draws else _DRAWS, _SWEEPS, run)
    values = np.mean([each.values for each in drawn], axis=0)
    known = replace(drawn[0], values=values)
    result = fill(known)
    asked = ranged & table.wanted & ~prepared.staying & (not draws)
    guesses, first = values.copy(), run.rng().random(values.shape) < 0.5
    for half in filter(np.any, (asked & first, asked & ~first)):
        guesses[half] = refill(known.hiding(half)).values[half]
    squares = np.where(asked, guesses - drawn[0].values, 0) ** 2
    errors = np.sqrt(squares.sum(axis=0) / asked.sum(axis=0).clip(1))

    def quantiles(at: int, share: float) -> Floats:
        return truncated_quantiles(guesses[:, at], errors[at], limits[..., at], share)

    def uncertainty(at: int, level: float) -> Floats:
        ends = np.array([quantiles(at, (1 - level) / 2), quantiles(at, (1 + level) / 2)])
        if result.uncertainty is None or not known.wanted[:, at].any():
            return ends
        return np.where(asked[:, at], ends, result.uncertainty(at, level))

    filled = np.where(ranged, values, result.values)
    for at in np.flatnonzero(errors).tolist():
        np.copyto(filled[:, at], quantiles(at, 0.5), where=asked[:, at])
    held_out = None if result.held_out is None else np.where(ranged, np.nan, result.held_out)
    return replace(result, values=filled, uncertainty=uncertainty, held_out=held_out)
