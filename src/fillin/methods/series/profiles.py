"""The part of a cycle that never changes, as a few harmonics. All cycles inform it."""

from functools import cache

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.methods.series.channels import own_ticks

HARMONICS = 12
_PHASES = 3360  # Hours, quarters of an hour, days of the week and months all fall on one.
_MOST_VALUES = 4000
_LEAST_CYCLES = 4
_RIDGE = 0.3
_CLEAR = 3  # By chance, some harmonic stands out so far in one series of twenty.


def fit_profiles(ticks: Ints, values: Floats, periods: tuple[float, ...]) -> Floats:
    """Return (periods, 2 * HARMONICS) coefficients, shrunken as far as the cycles disagree."""
    profiles = np.zeros((len(periods), 2 * HARMONICS))
    ticks, values = ticks[-_MOST_VALUES:], values[-_MOST_VALUES:]
    for profile, period in zip(profiles, periods, strict=True):
        cycles = np.flatnonzero(np.diff(ticks // period, prepend=-np.inf))
        count = 2 * min(HARMONICS, int(period / 2 + 0.01), len(ticks) // 8)
        if len(cycles) <= _LEAST_CYCLES or not count:
            continue
        waves = _waves()[_phases(ticks, period), :count]
        both = np.column_stack([waves, values - values[0]])
        # Taking the same moving mean from both sides removes the trend and biases nothing.
        low, high = (ticks.searchsorted(ticks + side * period / 2) for side in (-1, 1))
        sums = np.vstack([np.zeros(count + 1), both.cumsum(axis=0)])
        both -= (sums[high] - sums[low]) / (high - low)[:, None]
        design, target = both[:, :-1], both[:, -1]
        # In a part of the cycle, such as opening hours, harmonics cancel unless made orthogonal.
        basis = np.linalg.inv(np.linalg.cholesky(design.T @ design + _RIDGE * np.eye(count))).T
        design = design @ basis
        found = design.T @ target
        scores = np.add.reduceat(design * (target - design @ found)[:, None], cycles)
        noise = np.square(scores).sum(axis=0) * len(cycles) / (len(cycles) - _LEAST_CYCLES)
        noise, power = (each.reshape(-1, 2).sum(axis=1) for each in (noise, found**2))
        if not (power > (_CLEAR + np.log(len(power))) * noise).any():
            continue
        profile[:count] = basis @ (found * (1 - 2 * noise / (power + 1e-300)).clip(0).repeat(2))
        values = values - waves @ profile[:count]
    return profiles


def profile_at(ticks: Ints, profiles: Floats, periods: tuple[float, ...]) -> Floats:
    """Return the sum of a series' profiles at some ticks."""
    total = np.zeros(len(ticks))
    for profile, period in zip(profiles, periods, strict=True):
        if profile.any():
            total += (_waves() @ profile)[_phases(ticks, period)]
    return total


def _phases(ticks: Ints, period: float) -> Ints:
    return np.rint(own_ticks(ticks) * (_PHASES / period)).astype(np.int64) % _PHASES


@cache
def _waves() -> Floats:
    angles = 2 * np.pi * np.outer(np.arange(_PHASES) / _PHASES, np.arange(1, HARMONICS + 1))
    return np.stack([np.cos(angles), np.sin(angles)], axis=2).reshape(_PHASES, -1)
