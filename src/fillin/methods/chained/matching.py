"""Find donors whose predicted values are close to a recipient's."""

import numpy as np

from fillin.arrays import Array, Floats, Ints
from fillin.kernels import kernel, random_below


def ranked(scores: Floats) -> Floats:
    """Sort donors' scores in place, with each one's position hidden in its lowest bits.

    Sorting plain numbers is three times as fast as `argsort`, and breaks ties alike everywhere.
    """
    _hide_positions(scores.view(np.int64))
    scores.sort()
    return scores


def match(donors: Floats, scores: Floats, closest: int, rng: np.random.Generator) -> Ints:
    """Return the position of a random one of the `closest` of the `ranked` donors to each score."""
    return _match(donors, scores, min(closest, len(donors)), rng.random(len(scores) + 1))


@kernel
def _hide_positions(bits: Ints) -> None:
    mask = 1
    while mask < len(bits):
        mask += mask + 1
    for position in range(len(bits)):
        bits[position] = bits[position] & ~mask | position


@kernel
def _match(donors: Floats, scores: Floats, closest: int, chances: Floats) -> Ints:
    count, bits, mask = len(donors), donors.view(np.int64), 1
    while mask < count:
        mask += mask + 1

    # All binary searches advance together, so that none waits for its own last step.
    found: Array = np.empty(len(scores), np.int64)
    for i in range(len(scores)):
        found[i] = 0
    span = count
    while span > 1:
        half = span // 2
        for i in range(len(scores)):
            found[i] += half * (donors[np.uint64(found[i] + half)] <= scores[i])
        span -= half

    state = np.empty(1, np.uint64)
    for i in range(len(scores)):
        score, rank = scores[i], chances[i] * closest
        below, above, chosen = found[i], found[i] + 1, found[i]
        for step in range(closest):
            lower = score - donors[np.uint64(below)] if below >= 0 else np.inf
            upper = donors[np.uint64(above)] - score if above < count else np.inf
            down = lower <= upper
            chosen = (below if down else above) if step <= rank else chosen
            below, above = below - down, above + 1 - down

        # Donors with equal scores stand in order of position, and must be equally likely.
        tie, first, last = bits[chosen] | mask, chosen, chosen
        stride = 1
        while stride:
            back = first - stride >= 0 and bits[first - stride] | mask == tie
            ahead = last + stride < count and bits[last + stride] | mask == tie
            first, last = first - stride * back, last + stride * ahead
            stride = stride * 2 if back or ahead else stride // 2
        if last > first:
            # All recipients draw from one resample of the tie, which carries its uncertainty.
            size = last - first + 1
            slot = first + np.int64((rank - np.int64(rank)) * size)
            state[0] = np.uint64(chances[-1] * 2.0**53) + np.uint64(slot)
            chosen = first + random_below(state, size)
        found[i] = bits[chosen] & mask
    return found
