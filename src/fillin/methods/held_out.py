"""Choose known cells to hide, in the shape of a table's real gaps.

A score on held-out cells only speaks for the real gaps if those cells are as hard to fill. So
cells that go missing together are hidden together, and runs of gaps are hidden as runs: a single
hidden row has known neighbours, which the middle of an outage has not.

All arrays have their rows in order, by series and time where there is one.
"""

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints

_FEWEST_BLOCKS = 8


def hide_like(
    gaps: Bools, known: Bools, count: int, rng: np.random.Generator, longest: int = 1
) -> Bools:
    """Choose `count` of the (n, p) `known` cells, by copying rows of (k, p) `gaps` onto them.

    Runs are copied in pieces of up to `longest` rows. Fewer cells come back only if the columns
    with gaps have no more.
    """
    hidden = np.zeros_like(known)
    while count and (usable := gaps & (known & ~hidden).any(axis=0)).any():
        starts, lengths = _runs(usable, longest)
        rows, sources, _ = _deal(starts, lengths, len(known), rng)
        covered = usable[sources] & (known & ~hidden)[rows]
        # Two patterns on one row would make a third, so untouched rows go first.
        alone = covered & ~hidden[rows].any(axis=1, keepdims=True)
        places, columns = (each[:count] for each in np.nonzero(alone if alone.any() else covered))
        hidden[rows[places], columns] = True
        count -= len(places)
    return hidden


def hide_by_column(gaps: Bools, share: float, rng: np.random.Generator, longest: int = 1) -> Bools:
    """Hide a share of each column's known cells like its own gaps; one by one if it has none."""
    hidden = np.zeros_like(gaps)
    for column, own in enumerate(gaps.T[:, :, None]):
        count = int(share * np.count_nonzero(~own))
        hidden[:, [column]] = hide_like(own if own.any() else ~own[:1], ~own, count, rng, longest)
    return hidden


def hide_in_rows(
    gaps: Bools, known: Bools, n_rows: int, rng: np.random.Generator, longest: int = 1
) -> tuple[Bools, Bools]:
    """Copy gaps onto `n_rows` rows, so that a column with few gaps gets as many as the others.

    Return the cells to hide, and those of them to score: a fair sample of each column's gaps.
    """
    starts, lengths = _runs(gaps, longest)
    columns_of_run = np.logical_or.reduceat(gaps, starts)
    weights = columns_of_run @ (1 / (lengths @ columns_of_run).clip(1))
    rows, sources, runs = (
        each[:n_rows] for each in _deal(starts, lengths, len(known), rng, weights)
    )
    hidden, scored = np.zeros((2, *known.shape), bool)
    hidden[rows] = gaps[sources] & known[rows]
    # The weights favour rows with many gaps, which are the hardest. Rejection sampling undoes that.
    least = np.where(hidden[rows], weights[runs, None], np.inf).min(axis=0)
    scored[rows] = (rng.random(len(rows)) * weights[runs])[:, None] <= least
    return hidden, hidden & scored


def blocks_like(gaps: Bools, rows: Ints, rng: np.random.Generator) -> Ints:
    """Cut some `rows` into blocks as long as the runs of (n, p) `gaps`, to hold out in turn.

    Return the first row of each one's block. Scattered gaps make each row a block of its own.
    """
    starts, lengths = _runs(gaps, 1 + len(rows) // _FEWEST_BLOCKS)
    if lengths.max(initial=1) == 1:
        return rows
    sources, runs = _lay(starts, lengths, len(rows), rng)
    return rows[np.arange(len(rows)) - (sources - starts[runs])]


def _runs(gaps: Bools, longest: int) -> tuple[Ints, Ints]:
    """Cut the incomplete rows into runs of up to `longest`. Return their starts and lengths.

    Only a column with clearly fewer runs than chance would give joins rows together.
    """
    continued, counts = gaps[1:] & gaps[:-1], gaps.sum(axis=0)
    expected = counts * (1 - counts / len(gaps))
    in_runs = counts - continued.sum(axis=0) < expected - 2 * np.sqrt(expected)
    joined, numbers = np.append(False, (continued & in_runs).any(axis=1)), np.arange(len(gaps))
    steps = numbers - np.maximum.accumulate(np.where(joined, 0, numbers))
    incomplete = np.flatnonzero(gaps.any(axis=1))
    firsts = np.flatnonzero(steps[incomplete] % longest == 0)
    return incomplete[firsts], np.diff(firsts, append=len(incomplete))


def _deal(
    starts: Ints,
    lengths: Ints,
    n_rows: int,
    rng: np.random.Generator,
    weights: Floats | None = None,
) -> tuple[Ints, Ints, Ints]:
    """Cover `n_rows` rows with random runs, end to end, and list the runs in random order.

    Return each row, the row that it copies, and that row's run.
    """
    sources, runs = _lay(starts, lengths, n_rows, rng, weights)
    turns = np.cumsum(sources == starts[runs]) - 1
    order = np.argsort(rng.permutation(n_rows)[turns], kind="stable")
    return (order + rng.integers(n_rows)) % n_rows, sources[order], runs[order]


def _lay(
    starts: Ints,
    lengths: Ints,
    n_rows: int,
    rng: np.random.Generator,
    weights: Floats | None = None,
) -> tuple[Ints, Ints]:
    """Lay random runs end to end. Return the row that each of `n_rows` copies, and its run."""
    drawn = rng.choice(len(starts), n_rows, p=None if weights is None else weights / weights.sum())
    turns = np.searchsorted(lengths[drawn].cumsum(), np.arange(n_rows), "right")
    return starts[drawn[turns]] + np.arange(n_rows) - np.searchsorted(turns, turns), drawn[turns]
