"""A series' covariance as a sum of fixed shapes, fitted to its variogram (Cressie, 1985).

A shape is a correlation function, such as a Matern of one range. Only their variances are fitted.
"""

from functools import lru_cache

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.data.tables.dates import DAY, MONTH
from fillin.methods.series.channels import Channels, Grid
from fillin.numerics.kernels import kernel

REACH = 2**14  # In ticks: values further from a gap say nothing of it.
_ROUGH = (1.5, 6.0, 30.0, 200.0, 3000.0)
_SMOOTH = (1.0, 3.0, 10.0, 50.0, 500.0)
# For each cycle: how sharp its profile is, and how many cycles that lasts.
_CYCLES = ((0.3, 1.5), (0.3, 50.0), (3.0, 2.0), (3.0, 50.0), (30.0, 4.0), (30.0, 200.0))
MOST_PERIODS = 2
# Series are correlated in four ways: in their noise, quick changes, slow changes and cycles.
BANDS = np.array([0, 2, 1, 1, 2, 2, 2, 1, 1, 2, 2, 2] + [3] * len(_CYCLES) * MOST_PERIODS)
LEVEL = 1  # The shape that is constant.
_MOST_PAIRS = 6000
_LONGEST_FOUND = 400


@lru_cache(maxsize=2)
def shapes(fineness: int, periods: tuple[float, ...]) -> Floats:
    """Return (lags, shapes) correlations: noise, a level, Matern's 1/2 and 5/2, and cycles."""
    lags = np.arange(2 * REACH + 1)[:, None]
    steps = lags / fineness
    smooth = steps / _SMOOTH
    parts = [lags == 0, lags >= 0, np.exp(-steps / _ROUGH)]
    parts.append((1 + smooth + smooth**2 / 3) * np.exp(-smooth))
    sharpness, memory = np.array(_CYCLES).T
    floor = np.exp(-sharpness) * np.i0(sharpness)
    for period in periods:
        profile = np.exp(sharpness * (np.cos(2 * np.pi * lags / period) - 1))
        parts.append((profile - floor) / (1 - floor) * np.exp(-lags / (period * memory)))
    table = np.hstack(parts)
    table[np.abs(table) < 1e-30] = 0  # Subnormal numbers are slow.
    return np.pad(table, ((0, 0), (0, len(BANDS) - table.shape[1])))


def find_periods(channels: Channels, grid: Grid, span: int) -> tuple[float, ...]:
    """Return the cycles to allow for, in ticks: the calendar's, and one that the values show."""
    calendar = (DAY, 7 * DAY, 12 * MONTH) if channels.table.dated and grid.tick else ()
    shortest, longest = 2.5 * grid.fineness, min(span / 2, REACH / 4)
    periods = [cycle / grid.tick for cycle in calendar if shortest < cycle / grid.tick <= longest]
    if found := _deepest_dip(channels, grid.fineness, span):
        ratios = found / np.array(periods)
        if (np.abs(ratios - np.rint(ratios).clip(1)) > 0.1).all():
            periods.insert(0, found)
        elif (np.abs(ratios - 1) >= 0.1).all():  # A multiple of a cycle comes after the calendar's.
            periods.append(found)
    return tuple(sorted(periods[:MOST_PERIODS]))


def _deepest_dip(channels: Channels, fineness: int, span: int) -> float:
    """Return the lag at which values are clearly more alike than at shorter ones, or 0."""
    lags = fineness * np.arange(1, min(span // (3 * fineness), _LONGEST_FOUND) + 3)
    total, pairs = np.zeros((2, len(lags) - 1))
    for channel in range(0, len(channels), 1 + len(channels) // 8):
        count, squares, sums, _ = lag_sums(*channels[channel], lags, np.zeros((0, 0)))
        # A trend would hide the dips, so the differences are taken about their mean.
        scatter = squares - sums**2 / count.clip(1)
        if scatter.sum() > 0:
            total, pairs = total + scatter * count.sum() / scatter.sum(), pairs + count
    if np.count_nonzero(usable := pairs >= 8) < 4:
        return 0.0
    lags, pairs = lags[:-1][usable], pairs[usable]
    heights = np.log(total[usable] / pairs + 1e-4)
    before = np.array([heights[at // 3 : max(at, 1)].max() for at in range(len(lags))])
    depths = before - heights - 5 / np.sqrt(pairs)
    depths[:-1][heights[1:] < heights[:-1]] = depths[-1] = -1
    if depths.max() < 0.1:
        return 0.0
    first = int(np.argmax(depths > 0.6 * depths.max()))
    near = np.flatnonzero(np.abs(lags - lags[first]) <= lags[first] / 4)
    return float(lags[near[heights[near].argmin()]])


def fit_variances(channels: Channels, grid: Grid, periods: tuple[float, ...], span: int) -> Floats:
    """Return (channels, shapes): the variance that each shape has in each series."""
    table = shapes(grid.fineness, periods)
    lags = _lags(grid.fineness, periods, span)
    found = [lag_sums(*channels[channel], lags, table) for channel in range(len(channels))]
    counts, squares, _, designs = (np.array(part) for part in zip(*found, strict=True))
    heights, designs = squares / (2 * counts.clip(1)), designs / counts.clip(1)[..., None]
    unit = squares.sum(axis=1, keepdims=True) / (2 * counts.sum(axis=1, keepdims=True).clip(1))
    heights /= np.where(unit > 0, unit, 1)
    # Gaps are filled from near values, and long lags repeat each other's evidence.
    weights = counts / (lags[:-1] / grid.fineness).clip(1)
    used = (table[0] > 0) & (np.arange(len(BANDS)) != LEVEL)
    variances = np.tile(0.1 * used, (len(channels), 1))
    # Multiplicative steps, stopped early, spread the variance over like shapes. Series can only
    # be correlated in the shapes that they share.
    for _ in range(300):
        fitted = (designs @ variances[..., None])[..., 0] + 1e-12
        pulls = np.stack([weights * heights / fitted**2, weights / fitted], axis=1) @ designs
        variances *= (pulls[:, 0] + 1e-12) / (pulls[:, 1] + 1e-12)
    return variances.clip(1e-9 * used, 1e3) * unit


def _lags(fineness: int, periods: tuple[float, ...], span: int) -> Ints:
    """Return the edges of the bins: close at short lags and around each cycle's multiples."""
    longest = min(max(span // 3, 4 * fineness), REACH)
    lags = [np.geomspace(1, longest + 1, 40)]
    for period in periods:
        lags.append(period * np.linspace(0, 1, 13)[1:])
        around = fineness * np.array([-1.0, 0, 1, 2]) - (fineness - 1) / 2
        lags += [period * multiple + around for multiple in (1, 2, 3, 5, 8)]
    edges = np.unique(np.rint(np.concatenate(lags))).astype(np.int64)
    return edges[(edges >= 1) & (edges <= max(longest, *periods, 0) + 2 * fineness)]


@kernel
def lag_sums(
    ticks: Ints, values: Floats, lags: Ints, table: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """For each bin of lags, sum over pairs: 1, squared and plain differences, and 1 - shapes."""
    bins, size = len(lags) - 1, len(ticks)
    counts, squares, sums = np.zeros(bins), np.zeros(bins), np.zeros(bins)
    designs = np.zeros((bins, table.shape[1]))
    stride = 1 + size // _MOST_PAIRS
    for at in range(bins):
        later = 0
        for start in range(0, size, 97 * stride):  # In stretches, which no cycle keeps time with.
            for first in range(start, min(start + 97, size)):
                while later < size and ticks[later] < ticks[first] + lags[at]:
                    later += 1
                if later < size and ticks[later] < ticks[first] + lags[at + 1]:
                    difference, lag = values[later] - values[first], ticks[later] - ticks[first]
                    counts[at] += 1
                    squares[at] += difference**2
                    sums[at] += difference
                    for shape in range(table.shape[1]):
                        designs[at, shape] += table[0, shape] - table[lag, shape]
    return counts, squares, sums, designs
