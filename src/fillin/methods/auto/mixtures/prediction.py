"""Predict a completed batch of rows, as it is or with each column hidden in turn."""

from fillin.core.arrays import Floats
from fillin.methods.auto.held_out import HeldOut
from fillin.methods.auto.mixtures.expectation import normalise
from fillin.methods.auto.mixtures.lanes import BATCH, Batch, Components
from fillin.numerics.kernels import inner_kernel
from fillin.numerics.simd import WIDTH, larger, load, logarithm, spread, store, total


@inner_kernel
def predict(
    features: Floats, filled: int, size: int, model: Components, batch: Batch, found: HeldOut
) -> None:
    """Add to `found`. If that names no column, just the gaps are predicted, into its `own`."""
    starts, lacking = found.starts, batch.lacking
    for r in range(filled):
        count = 0
        for feature in range(features.shape[1]):
            lacking[r, count], cell = feature, features[batch.rows[r], feature]
            count += cell != cell
        lacking[r, count] = -1
    for turn in range(max(len(starts) - 1, 1)):
        first, last = starts[turn], starts[min(turn + 1, len(starts) - 1)]
        number = model.slots[first] if first < last else -1
        for group in range(len(model.means)):
            if number >= 0:
                _hide_number(number, group, filled, size, model.precisions, batch)
            else:
                _hide_indicators(first, last, group, filled, model.log_shares, batch)
        normalise(batch.weights, batch.weights, filled)
        for r in range(filled):
            row, place, gap = batch.rows[r], 0, 0
            cell = features[row, first]
            if first < last and cell != cell:
                continue
            for feature in range(first, last):
                mean = _mean(feature, r, -1, number >= 0, model, batch)
                found.own[row, feature] += cell - mean if number >= 0 else mean
            while (first == last or found.others.size) and lacking[r, place] >= 0:
                feature = lacking[r, place]
                mean = _mean(feature, r, gap, number >= 0, model, batch)
                if first == last:
                    found.own[row, feature] += mean
                else:
                    found.others[turn, found.firsts[row] + place] += mean
                place, gap = place + 1, gap + (model.slots[feature] >= 0)


@inner_kernel
def _hide_number(
    number: int, group: int, filled: int, size: int, precisions: Floats, batch: Batch
) -> None:
    """Sweep a number's line of the precision, as if it had been among the gaps."""
    moved, factors, width = batch.moved, batch.factors, batch.centred.shape[1]
    own = group * width + number
    for r in range(filled):
        lane = r * WIDTH
        out, kept = group * (width + 2) * BATCH + lane, group * factors.shape[1] * BATCH + lane
        for i in range(size):
            store(
                moved, out + i * BATCH, load(precisions, (own * width + batch.gaps[r, i]) * WIDTH)
            )
        store(moved, out + size * BATCH, load(batch.gradients, own * BATCH + lane))
        precision = load(precisions, (own * width + number) * WIDTH)
        for k in range(size):
            target = load(moved, out + k * BATCH)
            scaled = target * load(factors, kept + k * BATCH)
            for at in range(out, out + (size + 1) * BATCH, BATCH):
                store(moved, at, load(moved, at) - target * load(factors, kept))
                kept += BATCH
            store(moved, out + k * BATCH, scaled)
            precision -= target * scaled
        gradient, precision = load(moved, out + size * BATCH), larger(precision, spread(1e-4))
        error = gradient / precision
        store(moved, out + (width + 1) * BATCH, error)
        gain = (gradient * error - logarithm(precision)) * spread(0.5)
        store(batch.weights, group * BATCH + lane, load(batch.scores, group * BATCH + lane) + gain)


@inner_kernel
def _hide_indicators(
    first: int, last: int, group: int, filled: int, log_shares: Floats, batch: Batch
) -> None:
    for r in range(filled):
        score, hit = load(batch.scores, group * BATCH + r * WIDTH), 0
        while batch.hits[r, hit] >= 0:
            feature = batch.hits[r, hit]
            if first <= feature < last:
                score -= load(log_shares, (group * log_shares.shape[1] + feature) * WIDTH)
            hit += 1
        store(batch.weights, group * BATCH + r * WIDTH, score)


@inner_kernel
def _mean(
    feature: int, r: int, gap: int, has_moved: bool, model: Components, batch: Batch
) -> float:
    """Average a feature over the components: an indicator, or a row's `gap`-th missing number.

    For a `gap` of -1, average the error of the number that was hidden.
    """
    slot, width, mean = model.slots[feature], model.means.shape[1], spread(0)
    for group in range(len(model.means)):
        out, at = group * (width + 2) * BATCH + r * WIDTH, group * width + slot
        value = load(batch.moved, out + (width + 1) * BATCH) if has_moved else spread(0)
        if slot < 0:
            value = load(model.shares, (group * len(model.slots) + feature) * WIDTH)
        elif gap >= 0:
            value *= load(batch.moved, out + gap * BATCH)
            value += load(model.means, at * WIDTH) + load(batch.centred, at * BATCH + r * WIDTH)
        mean += load(batch.weights, group * BATCH + r * WIDTH) * value
    return float(total(mean))
