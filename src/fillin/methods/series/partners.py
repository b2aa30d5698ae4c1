"""The few series that say most about each series, and how they are correlated with it."""

from itertools import combinations

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.core.runtime import blocks
from fillin.methods.series.channels import Channels
from fillin.methods.series.variogram import BANDS, REACH
from fillin.numerics.kernels import kernel

_PARTNERS = 6
_CELLS = 4_000_000
_BLOCK = 2000  # Partners are sought among this many series, so that the cost stays linear.
_BAND_COUNT = int(BANDS.max()) + 1
_MOST_PAIRS = 1500
_PRIOR = 20.0  # In pairs of values: how firmly the bands are held to one correlation.


def choose_partners(channels: Channels) -> tuple[Ints, Bools]:
    """Return (channels, m): each series itself, and then those that move most like it.

    Tell also whether each of those is usually unknown too where the series has a gap.
    """
    count = min(len(channels), 1 + _PARTNERS)
    # A group's own columns come together, so that they share a block.
    by_slot = np.arange(len(channels)).reshape(-1, channels.slots).T.ravel()
    chosen = np.empty((len(channels), count), np.int64)
    together = np.empty(chosen.shape, bool)
    for block in np.array_split(by_slot, len(blocks(len(channels), _BLOCK))):
        anomalies = _anomalies(channels, block)
        known = (anomalies != 0).astype(np.float32)
        pairs = known @ known.T
        likeness = (np.abs(anomalies @ anomalies.T) - 2 * np.sqrt(pairs)) / (pairs + 10)
        np.fill_diagonal(likeness, np.inf)
        best = np.argsort(-likeness, axis=1, kind="stable")[:, :count]
        own, both = known.sum(axis=1)[:, None], np.take_along_axis(pairs, best, axis=1)
        in_gaps = (own[best, 0] - both) / (known.shape[1] - own).clip(1)
        chosen[block], together[block] = block[best], in_gaps < both / own.clip(1) / 2
    return chosen, together


def _anomalies(channels: Channels, block: Ints) -> Floats:
    """Return (series, ticks) standardised departures from a moving mean; 0 where unknown."""
    ticks = np.unique(channels.row_ticks[channels.row_slots >= 0])
    ticks = ticks[np.linspace(0, len(ticks) - 1, min(len(ticks), _CELLS // len(block))).astype(int)]
    anomalies = np.zeros((len(block), len(ticks)), np.float32)
    for row, channel in zip(anomalies, block, strict=True):
        own, values = channels[channel]
        if len(own) > 2:
            sums, places = np.append(0, np.cumsum(values - values[0])), np.arange(len(own))
            low, high = (places - 24).clip(0), (places + 25).clip(max=len(own))
            anomaly = values - values[0] - (sums[high] - sums[low]) / (high - low)
            at = own.searchsorted(ticks).clip(max=len(own) - 1)
            row[:] = np.where(own[at] == ticks, anomaly[at] / (anomaly.std() or 1), 0).clip(-4, 4)
    return anomalies


def fit_correlations(channels: Channels, partners: Ints, loadings: Floats, table: Floats) -> Floats:
    """Return (channels, bands, m, m): a linear model of coregionalisation for each series."""
    size = partners.shape[1]
    found: dict[tuple[int, ...], Floats] = {}
    matrices = np.tile(np.eye(size), (len(partners), _BAND_COUNT, 1, 1))
    alike = _PRIOR * (np.eye(_BAND_COUNT) - 1 / _BAND_COUNT) + 3 * np.eye(_BAND_COUNT) / _BAND_COUNT
    for matrix, members in zip(matrices, partners.tolist(), strict=True):
        for i, j in combinations(range(size), 2):
            a, b = pair = tuple(sorted((members[i], members[j])))
            if pair not in found:
                series = *channels[a], *channels[b], loadings[a], loadings[b]
                gram, moments, scatter = _cross_sums(*series, table, BANDS)
                found[pair] = np.linalg.solve(scatter * gram + alike, scatter * moments)
            matrix[:, i, j] = matrix[:, j, i] = found[pair].clip(-1, 1)
    sizes, axes = np.linalg.eigh(matrices)
    # Estimates that contradict each other show how little any small eigenvalue can be trusted.
    sizes = np.maximum(sizes, 0.002 - 0.5 * sizes[..., :1].clip(max=0))
    matrices = (axes * sizes[..., None, :]) @ axes.swapaxes(-1, -2)
    scales = np.sqrt(np.diagonal(matrices, axis1=-2, axis2=-1))
    return matrices / scales[..., None] / scales[..., None, :]


@kernel
def _cross_sums(
    ticks: Ints,
    values: Floats,
    other_ticks: Ints,
    others: Floats,
    loadings: Floats,
    other_loadings: Floats,
    table: Floats,
    bands: Ints,
) -> tuple[Floats, Floats, float]:
    """Regress products of two series' differences on what each band would give them.

    Returns the normal equations, and the weight that a pair deserves.
    """
    shared = np.empty((min(len(ticks), len(other_ticks)), 2), np.int64)
    count = other = 0
    for own in range(len(ticks)):
        while other < len(other_ticks) and other_ticks[other] < ticks[own]:
            other += 1
        if other < len(other_ticks) and other_ticks[other] == ticks[own]:
            shared[count, 0], shared[count, 1] = own, other
            count, other = count + 1, other + 1
    gram, moments = np.zeros((_BAND_COUNT, _BAND_COUNT)), np.zeros(_BAND_COUNT)
    design, pairs, weight = np.zeros(_BAND_COUNT), 0, 0.0
    last_lag, scale, other_scale = -1, 1.0, 1.0
    for apart in (1, 2, 4, 8, 12, 24, 60, 168):
        for first in range(0, count - apart, 1 + 2 * (count // (2 * _MOST_PAIRS))):
            a, b = shared[first, 0], shared[first + apart, 0]
            lag = ticks[b] - ticks[a]
            if not 0 < lag <= REACH:
                continue
            if lag != last_lag:
                last_lag, scale, other_scale = lag, 1e-300, 1e-300
                design[:] = 0
                for shape in range(len(bands)):
                    rise = 2 * (table[0, shape] - table[lag, shape])
                    scale += rise * loadings[shape] ** 2
                    other_scale += rise * other_loadings[shape] ** 2
                    design[bands[shape]] += rise * loadings[shape] * other_loadings[shape]
                scale, other_scale = np.sqrt(scale), np.sqrt(other_scale)
                design /= scale * other_scale
            x = (values[b] - values[a]) / scale
            y = (others[shared[first + apart, 1]] - others[shared[first, 1]]) / other_scale
            # Dividing by the squares makes this a correlation, however wild the sample is.
            square = (x * x + y * y) / 2
            tamed = 1 / (1 + square / 25)
            pairs, weight = pairs + 1, weight + tamed * square
            for i in range(_BAND_COUNT):
                moments[i] += tamed * design[i] * x * y
                for j in range(_BAND_COUNT):
                    gram[i, j] += tamed * square * design[i] * design[j]
    return gram, moments, 0.5 * pairs / max(weight, 1e-12)


def by_slot(channels: Channels, rows: Ints) -> list[tuple[int, Ints]]:
    """Return each slot with the places of its rows among `rows`."""
    slots = channels.row_slots[rows]
    order = slots.argsort(kind="stable")
    ends = slots[order].searchsorted(np.arange(channels.slots + 1))
    return [(at, order[ends[at] : ends[at + 1]]) for at in np.flatnonzero(np.diff(ends)).tolist()]
