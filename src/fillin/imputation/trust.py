"""How far a fill can be trusted, column by column."""

from collections.abc import Callable

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.core.runtime import Run
from fillin.data.frames.frame import Frame
from fillin.data.tables.schema import Encoded
from fillin.data.tables.table import Table
from fillin.imputation.amputation import hidden_rows
from fillin.imputation.metrics import FillScorer, discrete_columns
from fillin.imputation.pipeline import Outcome, fill_prepared
from fillin.imputation.preparation import Prepared
from fillin.methods.resampling import copy_gaps

_MOST_ROWS = 20_000
_ENOUGH_ROWS = 1500
_MOST_ROUNDS = 10
_FEWEST_CELLS = 10
# Hiding as the real gaps fall overrules a first figure once it has this many cells and places.
_CELLS_TO_OVERRULE, _PLACES_TO_OVERRULE = 40, 8
# A method that measures its own errors is slow.
_CHECKING_ROUNDS = 2


def held_out_errors(outcome: Outcome, run: Run) -> Floats:
    """Return (p,) errors on known cells over those of the mean or mode; NaN where not measured.

    The table is filled again, with known cells hidden in the patterns of its real gaps, and under
    the same rules.
    """
    filler, frame, table = outcome.filler, outcome.frame, outcome.table
    if table.n_rows > _MOST_ROWS:
        # A series must keep its neighbours in time.
        order = run.rng(0).permutation(table.n_rows) if table.time is None else table.time.argsort()
        kept = np.isin(np.arange(table.n_rows), order[:_MOST_ROWS])
        frame, table = Frame(frame.with_rows(kept)), table.rows(kept)
    if filler.method.drops_rows or not table.wanted.any():
        return np.full(table.n_columns, np.nan)
    is_saved = filler.model is not None and outcome.fill.model is None

    def fill(hidden: Bools) -> Outcome:
        holed = Frame(frame.with_gaps(hidden_rows([*filler.schema.modelled], hidden)))
        if is_saved:
            return filler.fill(holed, run)
        rows = Encoded(holed, filler.schema, filler.schema.encode(holed))
        prepared = Prepared.under(outcome.prepared.rules, rows, filler.clip)
        return fill_prepared(prepared, filler.method, run)

    first, length = filler.errors, _block_length(table)
    if first is None:
        # Each column lends its rows equally often, or one with few gaps would go unmeasured.
        errors, cells, _ = _errors(table, fill, _MOST_ROUNDS, run.rng(1), evenly=True)
        first = np.where(cells >= _FEWEST_CELLS, errors, np.nan)
        if length == 1:
            return first
    rounds = _MOST_ROUNDS if filler.errors is None else _CHECKING_ROUNDS
    errors, cells, places = _errors(table, fill, rounds, run.rng(2), length=length)
    return np.where((cells >= _CELLS_TO_OVERRULE) & (places >= _PLACES_TO_OVERRULE), errors, first)


def _in_order(table: Table) -> Ints:
    keys = [key for key in (table.time, table.group) if key is not None]
    return np.lexsort(keys) if keys else np.arange(table.n_rows)


def _block_length(table: Table) -> int:
    """Return how many rows in a row must be hidden together: 1, unless gaps come in runs.

    A family or an outage has no known neighbour to copy from, so a hidden cell must have none.
    """
    gaps = table.wanted[_in_order(table)]
    counts, followed = gaps.sum(axis=0), (gaps[1:] & gaps[:-1]).sum(axis=0)
    by_chance = counts**2 / table.n_rows
    in_runs = followed > by_chance + 0.1 * counts + 2 * np.sqrt(by_chance) + 5
    if not in_runs.any():
        return 1
    usual = np.median((counts / (counts - followed).clip(1))[in_runs])
    return max(1, min(int(6 * usual), table.n_rows // 60))


def _errors(
    table: Table,
    fill: Callable[[Bools], Outcome],
    rounds: int,
    rng: np.random.Generator,
    *,
    length: int = 1,
    evenly: bool = False,
) -> tuple[Floats, Ints, Ints]:
    """Hide cells in a fifth of the blocks of rows, and again until enough rows have had a turn.

    Return each column's error, and the numbers of cells and of blocks behind it.
    """
    blocks = _in_order(table)[table.n_rows % length :].reshape(-1, length)
    lent = np.asarray(table.wanted[blocks].any(axis=1))
    weights = lent @ (1 / lent.sum(axis=0).clip(1)) if evenly else lent.any(axis=1).astype(float)
    # The rounds are scored as one table, below a copy that gives the scorer its means and modes.
    rows, scored, filled = [np.arange(table.n_rows)], [np.zeros_like(table.gaps)], [table.values]
    ever_scored = np.zeros_like(table.gaps)
    fifth = -(-len(blocks) // 5)
    for _ in range(min(rounds, -(-_ENOUGH_ROWS // (fifth * length))) * bool(weights.any())):
        chosen = rng.permutation(blocks)[:fifth]
        hidden, typical = _like_the_gaps(table, blocks, chosen, weights, rng)
        if hidden.any():
            trial = fill(hidden)
            typical &= trial.table.wanted  # A rule may leave a hidden cell.
            rows.append(chosen.ravel())
            scored.append(typical[rows[-1]])
            filled.append(trial.fill.values[rows[-1]])
            ever_scored |= typical
    truth = table.rows(np.concatenate(rows))
    scorer = FillScorer(truth, np.vstack(scored), discrete=discrete_columns(table))
    places = ever_scored[blocks].any(axis=1).sum(axis=0)
    return scorer.column_errors(np.vstack(filled)), ever_scored.sum(axis=0), places


def _like_the_gaps(
    table: Table, blocks: Ints, chosen: Ints, weights: Floats, rng: np.random.Generator
) -> tuple[Bools, Bools]:
    """Give some blocks of rows the gaps of others, so that cells that go missing together still do.

    A block lends its gaps as often as its weight says. Return the cells to hide, and those that
    are typical of their own column's gaps.
    """
    hidden, typical = np.zeros((2, *table.gaps.shape), bool)
    hidden[chosen], lenders = copy_gaps(table.wanted[blocks], ~table.gaps[chosen], rng, weights)
    hidden[:, table.counts - hidden.sum(axis=0) < _FEWEST_CELLS] = False
    # The weights may favour rows with many gaps, which are the hardest. Rejection undoes that.
    favour = weights[lenders, None]
    least = np.where(hidden[chosen].any(axis=1), favour, np.inf).min(axis=0, initial=np.inf)
    typical[chosen] = (rng.random(favour.shape) * favour <= least)[:, None]
    return hidden, hidden & typical
