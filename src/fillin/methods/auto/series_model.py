"""Kriging without a stack: for very many series, and for fills that may use only the past."""

from dataclasses import replace
from typing import Annotated

import numpy as np

from fillin.core.arrays import Floats
from fillin.core.runtime import Run
from fillin.data.tables.support import Support, find_support
from fillin.data.tables.table import Table
from fillin.methods.auto.calibration import error_at_ends, residual_quantiles
from fillin.methods.auto.estimates import Estimate
from fillin.methods.auto.outliers import without_spikes
from fillin.methods.base import relative_error
from fillin.methods.interpolate import Timeline, interpolated
from fillin.methods.series.channels import Grid, groups_of
from fillin.methods.series.process import LONG, Predictor, Process, fit_process, varying_columns
from fillin.methods.table_model import Fill, Model

_STACKED_CELLS = 4_000_000
_HELD_OUT, _HELD_OUT_IN_ALL = 2000, 100_000
_SUPPORT_VALUES = 100_000
_PILED_VALUES = 500


class SeriesModel(Model):
    """Numbers that change in time are kriged, and any other column is interpolated.

    Attributes:
        centres: for a series without a usable value; NaN if the column had none.
        chances: (2, p), how often a category is the one before it, and the commonest.
        trust: (p,), the weight of kriging, against that of seasonal linear interpolation.
        residuals: by kriged column, probabilities and the quantiles of error over deviation.
    """

    centres: Annotated[Floats, "(p)"]
    chances: Annotated[Floats, "(2, p)"]
    process: Process | None
    trust: Annotated[Floats, "(p)"]
    residuals: dict[int, Annotated[Floats, "(2, _+1)"]]
    supports: dict[int, Support]
    estimate: Estimate = None

    def assess(self, table: Table, run: Run) -> Fill:
        known = table if table.past_only else without_spikes(table)
        if (labels := table.levels > 2).any():  # A switch's third category is new since the fit.
            known = replace(
                table, values=np.where(labels & (table.values > 1), np.nan, known.values)
            )
        predictor = self.process and Predictor(self.process, known)
        kriged = predictor.predict_gaps(run) if predictor else {}
        return self.finish(table, kriged)

    def finish(self, table: Table, kriged: dict[int, Floats]) -> Fill:
        """Fill a table, given `Predictor`'s answers for the wanted cells of the kriged columns."""
        values, spreads = np.zeros(table.values.shape), {}
        for column in np.flatnonzero(table.wanted.any(axis=0)).tolist():
            rows = np.flatnonzero(table.wanted[:, column])
            if column in kriged:
                line, _, guesses, spreads[column] = kriged[column][:4]
                guesses = line + self.trust[column] * (guesses - line)
                if self.estimate == "median":
                    guesses = guesses + spreads[column] * np.interp(0.5, *self.residuals[column])
            else:
                guesses = interpolated(table, Timeline(table), column)[rows]
                usable = ~np.isnan(guesses) & (self.chances[0, column] >= self.chances[1, column])
                spreads[column] = self.chances[np.where(usable, 0, 1), column]
                guesses = np.where(usable, guesses, self.centres[column])
            support = self.supports.get(column)
            values[rows, column] = (
                _possible(guesses, support, table, column) if support else guesses
            )

        def uncertainty(column: int, level: float) -> Floats:
            """`spreads` has a number's deviations, or a category's chances."""
            ends, rows = np.tile([[-np.inf], [np.inf]], table.n_rows), table.wanted[:, column]
            if table.levels[column]:
                ends[:, rows] = spreads[column]
            elif column in self.residuals:
                quantiles = np.interp([(1 - level) / 2, (1 + level) / 2], *self.residuals[column])
                ends[:, rows] = values[rows, column] + np.outer(quantiles, spreads[column])
            return ends

        return Fill(values, uncertainty=uncertainty)


def _possible(guesses: Floats, support: Support, table: Table, column: int) -> Floats:
    """Round guesses to the values seen at fit, or to a newer one that lies next to the gap."""
    found, known = support.nearest(guesses), np.unique(table.observed(column))
    if (support.nearest(known) == known).all():
        return found
    near = Timeline(table).neighbours(~table.gaps[:, column])
    rows = table.wanted[:, column]
    for side in range(2):
        beside = table.values[near.rows[side, rows], column]
        is_new = np.isfinite(near.distances[side, rows]) & (support.nearest(beside) != beside)
        found = np.where(is_new & (abs(beside - guesses) < abs(found - guesses)), beside, found)
    return found


def suits_kriging(table: Table, wide: bool) -> bool:
    """Tell whether a table is series of numbers for which a stack would be no better.

    With one value a row, its forests have only the time to go on, and learn each run of known
    values by heart. They do help where values pile up, as rain does at 0. And where the series
    are very many, a stack would take too long.
    """
    if table.time is None or np.isnan(table.time).any():
        return False
    series, columns = int(groups_of(table).max(initial=0)) + 1, varying_columns(table)
    others = np.delete(table.wanted.any(axis=0), columns)
    if not len(columns) or table.levels[columns].any() or others.any():
        return False
    if series == len(columns) == 1:
        support = find_support(known := table.observed(columns[0]))
        suits = len(known) < _PILED_VALUES or not (support and len(support.atoms))
    else:
        large = table.values.size > _STACKED_CELLS and (series > 1 or wide)
        suits = (large or len(columns) == 1) and table.counts[columns].min() >= LONG * series
    return bool(suits and Grid.of(table).tick)


def fill_by_kriging(table: Table, estimate: Estimate, run: Run) -> Fill:
    """Fit to a table and fill it."""
    model, kriged, errors = _fit(table, estimate, run)
    return replace(model.finish(table, kriged), model=model, errors=errors[0], end_errors=errors[1])


def _fit(
    table: Table, estimate: Estimate, run: Run
) -> tuple[SeriesModel, dict[int, Floats], Floats]:
    """Return the model, the kriged gaps, and (2, p) held-out errors: in all, and at the ends."""
    trust, centres = np.zeros(table.n_columns), np.where(table.counts > 0, table.centres, np.nan)
    process, errors = fit_process(table, switches=True), np.full((2, table.n_columns), np.nan)
    kriged: dict[int, Floats] = {}
    residuals: dict[int, Floats] = {}
    if process:
        predictor, timeline = Predictor(process, table), Timeline(table)
        kriged = predictor.predict_gaps(run)
        unknown = np.cumsum(table.counts == 0).tolist()  # Empty columns must not move the seeds.
        count = min(_HELD_OUT, 50 + _HELD_OUT_IN_ALL // len(process.columns))

        def hold_out(column: int) -> None:
            """Predict known cells from as far off as the gaps are predicted."""
            rng, known = run.rng(column - unknown[column]), np.flatnonzero(~table.gaps[:, column])
            rows = known[np.sort(rng.choice(len(known), min(count, len(known)), replace=False))]
            windows, drawn = None, rows[:0]
            if column in kriged:
                drawn = rng.integers(kriged[column].shape[1], size=len(rows))
                windows = kriged[column][4:, drawn]
            line, _, guesses, spreads, *_ = predictor.predict(column, rows, run, windows)
            truth, unit = table.values[rows, column], table.moments[1][column]
            trust[column] = _trust(truth - line, guesses - line, spreads)
            guesses = line + trust[column] * (guesses - line)
            residuals[column] = residual_quantiles((truth - guesses) / unit, spreads / unit + 1e-9)
            errors[0, column] = relative_error(truth, guesses, table.centres[column], False)
            if len(drawn) and not table.past_only:
                seen, wanted = ~table.gaps[:, column], table.wanted[:, column]
                ends = timeline.neighbours(seen, of=wanted).at_ends
                errors[1, column] = error_at_ends(table, column, truth, guesses, ends, ends[drawn])

        run.map(hold_out, predictor.numbers)
    numbers = [] if estimate == "mean" else sorted(residuals)
    found = {column: find_support(table.observed(column)[-_SUPPORT_VALUES:]) for column in numbers}
    model = SeriesModel(
        centres,
        _chances(table),
        process,
        trust,
        dict(sorted(residuals.items())),
        {column: support for column, support in found.items() if support},
        estimate,
    )
    return model, kriged, errors


def _trust(misses: Floats, corrections: Floats, spreads: Floats) -> float:
    """Return the share of the corrections that leaves the least absolute error, in deviations."""
    shares, units = np.linspace(0, 1, 11), spreads + 1e-3 * spreads.mean() + 1e-300
    errors = np.abs(misses - shares[:, None] * corrections) / units
    return float(shares[errors.sum(axis=1).argmin()])


def _chances(table: Table) -> Floats:
    chances = np.zeros((2, table.n_columns))
    recent = table.rows(slice(-_SUPPORT_VALUES, None))
    for column in np.flatnonzero(table.levels):
        seen = ~recent.gaps[:, column]
        before = interpolated(recent, Timeline(replace(recent, past_only=True)), column)[seen]
        truth = recent.observed(column)[~np.isnan(before)]
        hits = truth == before[~np.isnan(before)], truth == table.centres[column]
        chances[:, column] = (np.count_nonzero(hits, axis=1) + 1) / (len(truth) + 2)
    return chances
