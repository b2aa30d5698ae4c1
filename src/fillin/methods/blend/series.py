"""What a row's neighbours in time, and its place in the day and the year, add to a blend."""

import numpy as np

from fillin.arrays import Bools, Floats
from fillin.data.table import Table
from fillin.methods.interpolate import Neighbours, Timeline

_DAY = 86_400.0
_PERIODS = (_DAY / 2, _DAY, 7 * _DAY, 365.2425 * _DAY)
# How many steps it takes for a series to forget a value.
_MEMORIES = (3.0, 30.0, 1000.0)


def find_periods(table: Table, step: float) -> tuple[float, ...]:
    """Return the calendar cycles that the rows sample finely enough and cover more than once."""
    if table.time is None or not table.dated:
        return ()
    span = np.nanmax(table.time) - np.nanmin(table.time)
    return tuple(period for period in _PERIODS if 3 * step <= period <= span / 2)


def with_phases(table: Table, periods: tuple[float, ...]) -> Table:
    """Add the sine and cosine of each row's place in each cycle."""
    if table.time is None or not periods:
        return table
    angles = 2 * np.pi * (table.time[:, None] / periods % 1)
    return table.extended(np.hstack([np.sin(angles), np.cos(angles)]))


def rehearsed_neighbours(timeline: Timeline, seen: Bools, rng: np.random.Generator) -> Neighbours:
    """Find neighbours, keeping those of a seen row as far off as they are for a random gap.

    Otherwise the blend would learn from adjacent rows, and trust them in the middle of a long run.
    """
    gaps = np.flatnonzero(~seen)
    skips = np.ones((2, len(seen)), np.intp)
    if len(gaps):
        skips[:, seen] = timeline.neighbours(seen).steps[
            :, rng.choice(gaps, np.count_nonzero(seen))
        ]
    return timeline.neighbours(seen, skips)


def guess_from_neighbours(
    neighbours: Neighbours, step: float, truth: Floats, base: Floats
) -> tuple[Floats, Floats]:
    """Carry the neighbours' (n, k) values over, and also their departures from a base guess.

    Returns (m, n, k) guesses, and (n, 2) measures of how near the neighbours are.
    """
    values = np.nan_to_num(truth[neighbours.rows])
    departures = values - base[neighbours.rows]
    line = neighbours.line()
    guesses = [np.where(line.any(axis=0)[:, None], np.einsum("sn,snk->nk", line, values), base)]
    for memory in _MEMORIES:
        # The best linear weights for a first-order autoregression, given both ends.
        kept = np.exp(-(neighbours.distances / step + 1e-3) / memory)
        weights = kept * (1 - kept[::-1] ** 2) / (1 - kept.prod(axis=0) ** 2)
        rest = 1 - weights.sum(axis=0)[:, None]
        guesses.append(np.einsum("sn,snk->nk", weights, values) + rest * base)
        guesses.append(np.einsum("sn,snk->nk", weights, departures) + base)
    return np.array(guesses), 1 / np.sqrt(1 + np.sort(neighbours.distances, axis=0).T / step)
