"""How far a fill can be trusted, column by column."""

import numpy as np

from fillin.core.arrays import Bools, Floats
from fillin.core.errors import listed
from fillin.core.runtime import Run
from fillin.data.frames.frame import Frame
from fillin.data.tables.schema import Encoded
from fillin.imputation.amputation import hidden_rows
from fillin.imputation.metrics import FEW_CELLS, FillScorer, discrete_columns
from fillin.imputation.pipeline import Outcome, fill_prepared
from fillin.imputation.prepared import Prepared
from fillin.methods.held_out import hide_in_rows
from fillin.methods.interpolate import Timeline

_MOST_ROWS, _ENOUGH_ROWS, _MOST_ROUNDS = 20_000, 1500, 10


def held_out_errors(outcome: Outcome, run: Run) -> Floats:
    """Return (p,) errors on known cells over those of the mean or mode; NaN where not measured.

    A method that grades itself keeps that grade. For any other, each round hides cells like the
    real gaps in a fifth of the rows, and fills the table again under the same rules.
    """
    filler, frame, table, rng = outcome.filler, outcome.frame, outcome.table, run.rng()
    if filler.errors is not None:
        return np.where(outcome.prepared.for_method.wanted.any(axis=0), filler.errors, 0)
    if table.n_rows > _MOST_ROWS:
        # A series must keep its neighbours in time.
        order = rng.permutation(table.n_rows) if table.time is None else table.time.argsort()
        kept = np.isin(np.arange(table.n_rows), order[:_MOST_ROWS])
        frame, table = Frame(frame.with_rows(kept)), table.rows(kept)
    if filler.method.drops_rows or not table.wanted.any():
        return np.full(table.n_columns, np.nan)
    line, fifth = Timeline(table), -(-table.n_rows // 5)
    gaps, known = table.wanted[line.order], ~table.gaps[line.order]
    # The rounds are scored as one table, below a copy that gives the scorer its means and modes.
    rows, scored, filled = [np.arange(table.n_rows)], [np.zeros_like(known)], [table.values]
    ever_scored = np.zeros_like(known)
    for _ in range(min(_MOST_ROUNDS, -(-_ENOUGH_ROWS // fifth))):
        cells = hide_in_rows(gaps, known, fifth, rng, longest=1 + table.n_rows // 50)
        hidden, fair = (each[line.place] for each in cells)
        hidden[:, table.counts - hidden.sum(axis=0) < FEW_CELLS] = False
        if hidden.any():
            trial = _filled_again(outcome, frame, hidden, run)
            fair &= hidden & trial.table.wanted  # A rule may leave a hidden cell.
            rows.append(np.flatnonzero(hidden.any(axis=1)))
            scored.append(fair[rows[-1]])
            filled.append(trial.fill.values[rows[-1]])
            ever_scored |= fair
    truth = table.rows(np.concatenate(rows))
    scorer = FillScorer(truth, np.vstack(scored), discrete=discrete_columns(table))
    errors, counts = scorer.column_errors(np.vstack(filled)), ever_scored.sum(axis=0)
    return np.where(counts >= FEW_CELLS, errors, np.nan)


def on_ends(outcome: Outcome) -> list[str]:
    """Name the columns with runs of fills beyond their known values, and give their error."""
    errors = () if outcome.fill.end_errors is None else outcome.fill.end_errors
    pairs = zip(outcome.table.names, errors, strict=False)
    graded = [f"{error:.2f} in {name}" for name, error in pairs if np.isfinite(error)]
    where = "before a series' first value or after its last"
    if outcome.table.time is None:
        where = "in the table's first or last rows, with known values on one side only"
    return [f"Some fills lie {where}. Their error is {listed(graded, 8)}."] if graded else []


def _filled_again(outcome: Outcome, frame: Frame, hidden: Bools, run: Run) -> Outcome:
    """Fill with more cells hidden. A saved model is judged as it is, and a method learns again."""
    filler = outcome.filler
    holed = Frame(frame.with_gaps(hidden_rows([*filler.schema.modelled], hidden)))
    if outcome.is_new:
        return filler.fill(holed, run)
    rows = Encoded(holed, filler.schema, filler.schema.encode(holed))
    prepared = Prepared.under(outcome.prepared.rules, rows, filler.clip)
    return fill_prepared(prepared, filler.method, run)
