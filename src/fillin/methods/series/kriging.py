"""Predict a value from a few dozen near it: cokriging in a moving neighbourhood."""

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.methods.series.variogram import REACH
from fillin.numerics.kernels import inner_kernel, kernel

_MOST = 96
_NEAREST = 4  # On each side, in the series itself.
_CYCLES_SOUGHT = 24
_FURTHEST = 2**39  # Any value further off belongs to another series.


@kernel
def krige(
    known: tuple[Ints, Floats, Ints],
    spans: Ints,
    means: Floats,
    covariances: Floats,
    table: Floats,
    periods: Floats,
    hidden: Bools,
    targets: Ints,
) -> Floats:
    """Predict a series from itself alone, and with its m - 1 partners.

    Returns (6, r): the line between the nearest values, both predictions, the last one's
    deviation, and the ticks back and ahead to those values.

    Args:
        known: the ticks, values and ranks of all series. With ranks, only the past counts.
        spans: (m, 2), where the series and its partners are among those.
        covariances: (m, m, shapes), to be weighed by `table`, which is (lags, shapes).
        hidden: (m,), the series in which a target's window is not to be seen.
        targets: (r, 4): a tick, a rank, and how far back and ahead the nearest usable values are.
    """
    ticks, values, ranks = known
    found = np.empty((6, len(targets)))
    chosen, ends = np.empty((2, _MOST), np.int64), np.empty((len(spans), 4), np.int64)
    root, weights, scores = np.empty((_MOST, _MOST)), np.empty(_MOST), np.empty(_MOST)
    for row in range(len(targets)):
        tick = targets[row, 0]
        for member in range(len(spans)):
            low, high = spans[member, 0], spans[member, 1]
            if len(ranks):  # They ascend within a series, and several may be laid end to end.
                low = _first_from(ticks, low, high, tick - _FURTHEST)
                high = _first_from(ticks, low, high, tick + 1)
                high = _first_from(ranks, low, high, targets[row, 1] + 1)
            back, ahead = (targets[row, 2], targets[row, 3]) if hidden[member] else (0, 1)
            ends[member, 0], ends[member, 3] = low, high
            ends[member, 1] = _first_from(ticks, low, high, tick - back + 1)
            ends[member, 2] = _first_from(ticks, ends[member, 1], high, tick + ahead)
        count = _choose(ticks, ends, periods, tick, chosen)
        # A Cholesky factor, grown by one value at a time. One that adds nothing is passed over.
        size, alone, guess = 0, means[0], means[0]
        variance = _covariance(covariances, table, 0, 0, 0)
        for candidate in range(count):
            at, member = chosen[0, candidate], chosen[1, candidate]
            rest = whole = _covariance(covariances, table, member, member, 0)
            weight = _covariance(covariances, table, member, 0, abs(ticks[at] - tick))
            score = values[at] - means[member]
            for i in range(size):
                lag = abs(ticks[at] - ticks[chosen[0, i]])
                entry = _covariance(covariances, table, member, chosen[1, i], lag)
                for j in range(np.uint64(i)):
                    entry -= root[size, j] * root[i, j]
                root[size, i] = entry = entry * root[i, i]
                rest -= entry * entry
                weight -= entry * weights[i]
                score -= entry * scores[i]
            if rest > 1e-11 * whole:
                root[size, size] = scale = 1 / np.sqrt(rest)
                weights[size], scores[size] = weight * scale, score * scale
                guess += weights[size] * scores[size]
                variance -= weights[size] ** 2
                alone = alone if member else guess
                chosen[0, size], chosen[1, size] = at, member
                size += 1
        found[1, row], found[2, row], found[3, row] = alone, guess, np.sqrt(max(variance, 0.0))
        total, nearness = 0.0, 0.0
        for side, at in enumerate((ends[0, 1] - 1, ends[0, 2])):
            found[4 + side, row] = np.inf
            if ends[0, 0] <= at < ends[0, 3] and abs(ticks[at] - tick) <= _FURTHEST:
                found[4 + side, row] = distance = abs(ticks[at] - tick)
                total, nearness = total + values[at] / distance, nearness + 1 / distance
        found[0, row] = total / nearness if nearness else guess
    return found


@inner_kernel
def _choose(ticks: Ints, ends: Ints, periods: Floats, tick: int, chosen: Ints) -> int:
    """List the values to predict from, with their series; return how many they are.

    They are the nearest ones, and then the values in other cycles and in the partners, both at
    the gap and at its two ends: it is the change from the ends that carries over.
    """
    low, left, right, high = ends[0, 0], ends[0, 1], ends[0, 2], ends[0, 3]
    count, sides = 0, 1 if right == high or left == low else 2
    for step in range(2 * _NEAREST // sides):
        count = _add(ticks, ends, 0, left - 1 - step, tick, chosen, count)
        count = _add(ticks, ends, 0, right + step, tick, chosen, count)
    before = ticks[left - 1] if left > low else tick
    after = ticks[right] if right < high else tick
    for place in range(len(periods)):
        period = periods[place]
        slack = int(period / 24) if after - before > period / 4 else int(period / 100)
        for anchor, wanted in ((tick, 5), (before, 2), (after, 2)):
            for direction in (-1, 1):
                goal = count + (wanted // (1 + place)) * (2 // sides)
                for cycle in range(1, _CYCLES_SOUGHT + 1):
                    moment = anchor + direction * int(cycle * period + 0.5)
                    at = _nearest(ticks, low, high, moment)
                    if at >= 0 and abs(ticks[at] - moment) <= slack:
                        count = _add(ticks, ends, 0, at, tick, chosen, count)
                    if count >= goal or at <= low or at == high - 1:
                        break
    for member in range(1, len(ends)):
        left, right = ends[member, 1], ends[member, 2]
        for at in (left - 1, right):
            count = _add(ticks, ends, member, at, tick, chosen, count)
        if left > ends[member, 0] and ticks[left - 1] == tick:
            count = _add(ticks, ends, member, left - 2, tick, chosen, count)
        for anchor in (before, after):
            at = _nearest(ticks, ends[member, 0], ends[member, 3], anchor)
            count = _add(ticks, ends, member, at, tick, chosen, count)
    return count


@inner_kernel
def _add(ticks: Ints, ends: Ints, member: int, at: int, tick: int, chosen: Ints, count: int) -> int:
    usable = ends[member, 0] <= at < ends[member, 1] or ends[member, 2] <= at < ends[member, 3]
    if not usable or count == _MOST or abs(ticks[at] - tick) > REACH:
        return count
    for earlier in range(count):
        if chosen[0, earlier] == at:
            return count
    chosen[0, count], chosen[1, count] = at, member
    return count + 1


@inner_kernel
def _covariance(covariances: Floats, table: Floats, first: int, second: int, lag: int) -> float:
    total = 0.0
    for shape in range(np.uint64(table.shape[1])):
        total += covariances[first, second, shape] * table[lag, shape]
    return total


@inner_kernel
def _first_from(ascending: Ints, low: int, high: int, least: int) -> int:
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ascending[middle] < least else (low, middle)
    return low


@inner_kernel
def _nearest(ticks: Ints, low: int, high: int, tick: int) -> int:
    if low == high:
        return -1
    at = _first_from(ticks, low, high - 1, tick)
    return at - 1 if at > low and tick - ticks[at - 1] <= ticks[at] - tick else at
