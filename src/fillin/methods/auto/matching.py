"""Weigh the forests' donors by the cells in which they agree exactly with a row.

Rows often repeat each other in part: houses of one town, visits of one patient, runs of one
design. To trees and normals, equal is hardly better than close. So, as in record linkage
(Fellegi and Sunter, 1969), a donor's log odds add up a term for each column that agrees, larger
for a rare value, and one for each that differs. They are fitted by maximum likelihood.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from fillin.core.arrays import Array, Floats, Ints
from fillin.core.records import Record
from fillin.numerics.adam import Adam
from fillin.numerics.kernels import inner_kernel, lean_kernel
from fillin.numerics.simd import WIDTH, if_at_most, load, padded, spread, store, total

LEAST_ROWS = 30
_STEPS, _TRIAL_STEPS, _BATCH = 30, 12, 100
_PENALTY = 1.0
_LEAST_GAIN = 0.02  # In log likelihood a cell. Less is not worth the time that it would take.
# A donor stands for its own value, and with this share for those within about so many scales.
NEAR_SHARE, _NEAR = 0.3, 0.05
_WEIGHT, _DISTANCE, _SLOPE = range(3)  # What the kernels note of each donor.


class DonorPool(Record):
    """The (n, p) training rows."""

    rows: Annotated[Floats, "f8 (_, p)"]

    def encode(self, values: Floats) -> Floats:
        """Turn (r, p) values into padded float32, in which equal values stay equal."""
        cells = np.full((len(values), padded(values.shape[1])), np.nan, np.float32)
        cells[:, : values.shape[1]] = ((values - self._units[0]) / self._units[1]).clip(-1e9, 1e9)
        return cells

    @cached_property
    def encoded(self) -> tuple[Floats, Floats]:
        """The rows as `encode` gives them, and how rare each cell's value is in its column."""
        cells = self.encode(self.rows)
        rarity = np.zeros_like(cells)
        for column, values in enumerate(self.rows.T):
            _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
            rarity[:, column] = np.log(len(values) / counts)[places] / 4
        return cells, rarity

    @cached_property
    def _units(self) -> tuple[Floats, Floats]:
        low, high = np.fmin.reduce(self.rows), np.fmax.reduce(self.rows)
        return low, np.where(high > low, high - low, 1)


@dataclass(frozen=True)
class Donors:
    """The donors of r cells of one column.

    Attributes:
        cells: (r, p), the rows, with a gap in that column.
        donors: (r, d) rows of the pool, or -1.
        centre, scale: (r,), the stack's prediction and the expected size of its error.
    """

    pool: DonorPool
    column: int
    cells: Floats
    donors: Ints
    centre: Floats
    scale: Floats

    def weigh(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """Return the donors' (r, d) weights, and the (r,) shift that they give the mean."""
        assert len(coefficients) == 3 * self._arrays[0].shape[1] + 2
        weights, shifts = np.zeros(self.donors.shape, np.float32), np.empty(len(self.cells))
        _weigh_rows(self._arrays, coefficients, weights, shifts)
        return weights, shifts

    def fit(self, rows: Ints, truth: Floats, widths: Floats, masses: Floats) -> Floats | None:
        """Fit the coefficients to some shuffled rows by Adam, or return None if they do not help.

        Each of (r,) `truth` stands for an interval of `widths`, to which the stack alone gives
        the probability `masses`.
        """
        if len(rows) < LEAST_ROWS:
            return None
        width = self._arrays[0].shape[1]
        known = np.array([truth, widths, masses])

        def gradient(coefficients: Floats, batch: Ints, likelihood: bool) -> tuple[float, Floats]:
            sums = np.zeros(len(coefficients), np.float32)
            at = coefficients.astype(np.float32)
            gain = _gradient(self._arrays, at, batch, known, likelihood, sums)
            return gain / len(batch), sums

        # Each kind of term has a part that all columns share, which few rows can already tell.
        shared = np.repeat(np.eye(4, 3), [width] * 3 + [2], axis=0) * [0.1, 0.25, 1]
        own = np.diag(np.repeat([1, 1, 0, 1], [width] * 3 + [2]))
        design = np.hstack([shared, own])
        # Centre each term on its mean, so that it does not trade off against the intercept.
        mean_terms = gradient(np.zeros(len(design)), rows[:_BATCH], likelihood=False)[1]
        design[-1, :-1] -= mean_terms[:-1] @ design[:-1, :-1] / max(mean_terms[-1], 1e-9)
        parameters, adam = np.zeros(design.shape[1]), Adam(decays=(0.7, 0.95))
        parameters[-1], gains, needed = -1, [], _LEAST_GAIN + 5 / len(rows)
        for step in range(1, _STEPS + 1):
            batch = rows.take(np.arange(min(_BATCH, len(rows))) + step * _BATCH, mode="wrap")
            gain, sums = gradient(design @ parameters, batch, likelihood=True)
            slope = sums @ design * (len(rows) / len(batch))
            slope[:-1] -= _PENALTY * parameters[:-1]
            parameters += 0.4 * (1 - step / (1.2 * _STEPS)) * adam.direction(slope)
            gains.append(gain)
            if step == _TRIAL_STEPS and np.mean(gains[-5:]) < needed / 3:
                return None
        helps = np.mean(gains[-10:]) > needed
        return (design @ parameters).astype(np.float32) if helps else None

    @cached_property
    def values(self) -> Floats:
        """(n,), the pool's values in the column."""
        return np.ascontiguousarray(self.pool.rows[:, self.column])

    @cached_property
    def _arrays(self) -> tuple[Array, ...]:
        rows = self.pool.encode(self.cells), *self.pool.encoded
        room = self.donors.shape[1] + 1
        scratch = np.empty((2, room), np.uint32), np.empty((3, room), np.float32)
        return (*rows, self.donors, self.values, self.centre, self.scale, *scratch)


@inner_kernel
def _weigh(arrays: tuple[Array, ...], coefficients: Floats, row: int) -> int:
    """List a row's donors with their weights, values and distances, and return how many it has.

    The coefficients are those of agreeing, differing and rarity for each column, then that of the
    donor's distance from the centre, and the intercept.
    """
    cells, pool, rarity, donors, values, centre, scales, listed, found = arrays
    width, zero, count, mass = cells.shape[1], spread(0), 0, np.float32(0)
    for tree in range(donors.shape[1]):
        listed[0, count], listed[1, count] = tree, donors[row, tree]
        count += (donors[row, tree] >= 0) & (donors[row, tree] < len(pool))
    scale = 1 / scales[row]
    for place in range(count):
        donor, terms = listed[1, place], zero
        for lane in range(0, width, WIDTH):
            apart = load(cells, row * width + lane) - load(pool, donor * width + lane)
            rare = load(coefficients, 2 * width + lane) * load(rarity, donor * width + lane)
            terms += if_at_most(apart * apart, zero, load(coefficients, lane) + rare, zero)
            terms += if_at_most(
                spread(1e-30), apart * apart, load(coefficients, width + lane), zero
            )
        found[_DISTANCE, place] = distance = min(abs(values[donor] - centre[row]) * scale, 8) / 2
        odds = total(terms) + coefficients[3 * width] * distance + coefficients[3 * width + 1]
        found[_WEIGHT, place] = min(max(odds, -40), 20)
    for place in range(count):
        found[_WEIGHT, place] = np.exp(found[_WEIGHT, place])
        mass += found[_WEIGHT, place]
    for place in range(count):
        found[_WEIGHT, place] /= mass + np.float32(count)
    return count


@lean_kernel
def _weigh_rows(
    arrays: tuple[Array, ...], coefficients: Floats, weights: Floats, shifts: Floats
) -> None:
    _, _, _, _, values, centre, _, listed, found = arrays
    for row in range(len(weights)):
        shift = 0.0
        for place in range(_weigh(arrays, coefficients, row)):
            weights[row, listed[0, place]] = found[_WEIGHT, place]
            shift += found[_WEIGHT, place] * (values[listed[1, place]] - centre[row])
        shifts[row] = shift


@lean_kernel
def _gradient(
    arrays: tuple[Array, ...],
    coefficients: Floats,
    rows: Ints,
    known: Floats,
    likelihood: bool,
    sums: Floats,
) -> float:
    """Add the log likelihood's gradient to `sums`, and return its gain over the stack alone.

    Without `likelihood`, add up the weighted terms themselves.
    """
    cells, pool, rarity, _, values, _, scales, listed, found = arrays
    width, zero, gain = cells.shape[1], spread(0), 0.0
    for row in rows:
        count, rest, ratio = _weigh(arrays, coefficients, row), 1.0, 0.0
        scale, inverse = _NEAR * scales[row], 1 / known[2, row]
        for place in range(count):
            miss = abs(values[listed[1, place]] - known[0, row])
            near = min(1, known[1, row] / (2 * scale) * (scale / (scale + miss)) ** 2)
            mass = (1 - NEAR_SHARE) * (miss == 0) + NEAR_SHARE * near
            found[_SLOPE, place] = found[_WEIGHT, place] * mass * inverse
            ratio += found[_SLOPE, place]
            rest -= found[_WEIGHT, place]
        ratio += max(rest, 1e-7)
        gain += np.log(ratio)
        by_distance = in_all = 0.0
        for place in range(count):
            weight = found[_WEIGHT, place]
            found[_SLOPE, place] = found[_SLOPE, place] / ratio - weight if likelihood else weight
            by_distance += found[_SLOPE, place] * found[_DISTANCE, place]
            in_all += found[_SLOPE, place]
        sums[3 * width] += by_distance
        sums[3 * width + 1] += in_all
        for lane in range(0, width, WIDTH):
            agreeing, differing = load(sums, lane), load(sums, width + lane)
            rare, own = load(sums, 2 * width + lane), load(cells, row * width + lane)
            for place in range(count):
                at, slope = listed[1, place] * width + lane, spread(found[_SLOPE, place])
                apart = (own - load(pool, at)) * (own - load(pool, at))
                agreeing += if_at_most(apart, zero, slope, zero)
                differing += if_at_most(spread(1e-30), apart, slope, zero)
                rare += if_at_most(apart, zero, slope, zero) * load(rarity, at)
            store(sums, lane, agreeing)
            store(sums, width + lane, differing)
            store(sums, 2 * width + lane, rare)
    return gain
