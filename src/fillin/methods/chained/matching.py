"""Find donors whose predicted values are close to a recipient's."""

import numpy as np

from fillin.core.arrays import Array, Floats, Ints
from fillin.numerics.kernels import lean_kernel, random_below


def ranked(scores: Floats) -> Floats:
    """Sort scores in place, with each one's position hidden in its lowest bits.

    Sorting plain numbers is three times as fast as `argsort`, and breaks ties alike everywhere.
    """
    bits = scores.view(np.int64)
    bits &= ~_position_mask(scores)
    bits |= np.arange(len(bits))
    scores.sort()
    return scores


def match(donors: Floats, scores: Floats, closest: int, rng: np.random.Generator) -> Ints:
    """Return the position of a random one of the `closest` of the `ranked` donors to each score."""
    closest, chances = min(closest, len(donors)), rng.random(len(scores) + 1)
    found, bits = np.zeros(len(scores), np.int64), donors.view(np.int64)
    _search(donors, scores, found)
    _choose(donors, scores, closest, chances, found)
    state = np.empty(1, np.uint64)
    _break_ties(bits, _position_mask(donors), closest, chances, chances[-1], state, found)
    return found


def _position_mask(scores: Floats) -> int:
    return (1 << max(len(scores) - 1, 1).bit_length()) - 1


@lean_kernel
def _search(donors: Floats, scores: Floats, found: Ints) -> None:
    """Move `found` from 0 to the last donor at or below each score.

    All binary searches advance together, so that none waits for its own last step.
    """
    span = len(donors)
    while span > 1:
        half = span // 2
        for i in range(len(scores)):
            found[i] += half * (donors[np.uint64(found[i] + half)] <= scores[i])
        span -= half


@lean_kernel
def _choose(donors: Floats, scores: Floats, closest: int, chances: Floats, found: Ints) -> None:
    """Move `found` outwards, to one of the `closest` donors."""
    for i in range(len(scores)):
        score, rank = scores[i], chances[i] * closest
        below, above, chosen = found[i], found[i] + 1, found[i]
        for step in range(closest):
            lower = score - donors[np.uint64(below)] if below >= 0 else np.inf
            upper = donors[np.uint64(above)] - score if above < len(donors) else np.inf
            down = lower <= upper
            chosen = (below if down else above) if step <= rank else chosen
            below, above = below - down, above + 1 - down
        found[i] = chosen


@lean_kernel
def _break_ties(
    bits: Ints, mask: int, closest: int, chances: Floats, resample: float, state: Array, found: Ints
) -> None:
    """Turn `found` from ranks into positions, making donors with equal scores equally likely."""
    for i in range(len(found)):
        chosen = first = last = found[i]
        tie, stride = bits[chosen] | mask, 1
        while stride:
            back = first - stride >= 0 and bits[first - stride] | mask == tie
            ahead = last + stride < len(bits) and bits[last + stride] | mask == tie
            first, last = first - stride * back, last + stride * ahead
            stride = stride * 2 if back or ahead else stride // 2
        if last > first:
            # All recipients draw from one resample of the tie, which carries its uncertainty.
            size, rank = last - first + 1, chances[i] * closest
            slot = first + np.int64((rank - np.int64(rank)) * size)
            state[0] = np.uint64(resample * 2.0**53) + np.uint64(slot)
            chosen = first + random_below(state, size)
        found[i] = bits[chosen] & mask
