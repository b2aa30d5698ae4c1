"""Sum batches of completed rows, and fit the components to the sums."""

from fillin.core.arrays import Floats
from fillin.methods.auto.mixtures.expectation import normalise, sweep
from fillin.methods.auto.mixtures.lanes import BATCH, Batch, Components, Statistics
from fillin.numerics.kernels import inner_kernel
from fillin.numerics.simd import WIDTH, load, logarithm, smaller, spread, store, total

_LEAST_VARIANCE = 1e-4  # Keeps float32 sweeps accurate, and components off single values.


@inner_kernel
def accumulate(filled: int, size: int, batch: Batch, statistics: Statistics) -> None:
    """Add a batch to the statistics."""
    counts, sums, scatter = statistics.counts, statistics.sums, statistics.scatter
    weights, centred, gaps, tallies = batch.weights, batch.centred, batch.gaps, statistics.tallies
    normalise(batch.scores, weights, filled)
    for group in range(len(weights)):
        w0, w1, w2, w3 = _of_rows(weights, group * BATCH)
        _add(counts, group * WIDTH, w0 + w1 + w2 + w3)
        line, start = group * centred.shape[1], group * scatter.shape[1] * WIDTH
        at = start
        for i in range(line, line + len(statistics.overall)):
            c0, c1, c2, c3 = _of_rows(centred, i * BATCH)
            a0, a1, a2, a3 = w0 * c0, w1 * c1, w2 * c2, w3 * c3
            _add(sums, i * WIDTH, a0 + a1 + a2 + a3)
            for j in range(line, i + 1):
                c0, c1, c2, c3 = _of_rows(centred, j * BATCH)
                _add(scatter, at, a0 * c0 + a1 * c1 + a2 * c2 + a3 * c3)
                at += WIDTH
        for r in range(filled):
            weight, hit = load(weights, group * BATCH + r * WIDTH), 0
            block = group * batch.blocks.shape[1] * BATCH + r * WIDTH
            for i in range(size):
                own = start + gaps[r, i] * (gaps[r, i] + 1) // 2 * WIDTH
                for j in range(i + 1):
                    covariance = spread(0) - load(batch.blocks, block)
                    _add(scatter, own + gaps[r, j] * WIDTH, weight * covariance)
                    block += BATCH
            while batch.hits[r, hit] >= 0:
                _add(tallies, (group * tallies.shape[1] + batch.hits[r, hit]) * WIDTH, weight)
                hit += 1


@inner_kernel
def maximise(model: Components, statistics: Statistics, blocks: Floats, factors: Floats) -> None:
    """The M-step, which empties the statistics."""
    rows = _move_means(model.means, statistics)
    precisions, count, width = model.precisions, len(model.numbers), model.means.shape[1]
    for group in range(len(precisions)):
        base, weight = group * width * width * WIDTH, load(statistics.counts, group * WIDTH)
        corner = _covariance(group, rows, precisions, width, statistics, blocks)
        sweep(blocks, factors, 0, count, 1)
        for i in range(count):
            for j in range(i + 1):
                precision = spread(0) - load(blocks, (i * (i + 1) // 2 + j) * BATCH)
                store(precisions, base + (i * width + j) * WIDTH, precision)
                store(precisions, base + (j * width + i) * WIDTH, precision)
        offset = logarithm(weight + spread(0.1)) - load(blocks, corner) * spread(0.5)
        store(model.offsets, group * WIDTH, offset)
        store(statistics.counts, group * WIDTH, spread(0))
        _fit_shares(group, model.shares, model.log_shares, statistics)


@inner_kernel
def _move_means(means: Floats, statistics: Statistics) -> float:
    """Take the scatter about the new means, note its sum, and return the number of rows."""
    sums, scatter, common = statistics.sums, statistics.scatter, statistics.common
    at, rows = 0, 1e-9
    for group in range(len(means)):
        weight, base = load(statistics.counts, group * WIDTH), group * means.shape[1] * WIDTH
        for i in range(len(common)):
            shift = load(sums, base + i * WIDTH) / (weight + spread(1e-3))
            _add(means, base + i * WIDTH, shift)
            for j in range(i + 1):
                about = load(scatter, at) - shift * load(sums, base + j * WIDTH)
                store(scatter, at, about)
                common[i, j] = total(about) + (common[i, j] if group else 0)
                at += WIDTH
        rows += total(weight)
    return rows


@inner_kernel
def _covariance(
    group: int, rows: float, precisions: Floats, width: int, statistics: Statistics, blocks: Floats
) -> int:
    """Write a group's covariances as the first row of a batch, and return the place of its corner.

    Small components borrow the common shape, and each is shrunk as in `fit_normal`.
    """
    scatter, overall, borrowed = statistics.scatter, statistics.overall, statistics.borrowed
    count, pair = len(overall), 0
    scale = spread(1) / (load(statistics.counts, group * WIDTH) + spread(borrowed))
    shrinkage = smaller(scale * spread(count / 2), spread(0.15))
    for i in range(count):
        for j in range(i + 1):
            at = (group * scatter.shape[1] + pair) * WIDTH
            prior = spread(borrowed * (statistics.common[i, j] / rows + 0.02 * overall[i, j]))
            store(blocks, pair * BATCH, (load(scatter, at) + prior) * scale)
            store(scatter, at, spread(0))
            pair += 1
        at, own = (pair - 1) * BATCH, group * width + i
        variance = load(blocks, at) + shrinkage / load(precisions, (own * width + i) * WIDTH)
        store(blocks, at, variance * spread(1 + _LEAST_VARIANCE / 10) + spread(_LEAST_VARIANCE))
        store(statistics.sums, own * WIDTH, spread(0))
    for i in range(count + 1):
        store(blocks, (pair + i) * BATCH, spread(0))
    return (pair + count) * BATCH


@inner_kernel
def _fit_shares(group: int, shares: Floats, log_shares: Floats, statistics: Statistics) -> None:
    tallies, prior, ends = statistics.tallies, statistics.prior, statistics.ends
    base = group * shares.shape[1] * WIDTH
    for column in range(len(ends)):
        mass = spread(0)
        for feature in range(ends[column, 0], ends[column, 1]):
            mass += load(tallies, base + feature * WIDTH) + spread(prior[feature])
        for feature in range(ends[column, 0], ends[column, 1]):
            at = base + feature * WIDTH
            share = (load(tallies, at) + spread(prior[feature])) / mass
            store(shares, at, share)
            store(log_shares, at, logarithm(share))
            store(tallies, at, spread(0))


@inner_kernel
def _of_rows(array: Floats, at: int) -> tuple[Floats, Floats, Floats, Floats]:
    return (
        load(array, at),
        load(array, at + WIDTH),
        load(array, at + 2 * WIDTH),
        load(array, at + 3 * WIDTH),
    )


@inner_kernel
def _add(array: Floats, at: int, lanes: Floats) -> None:
    store(array, at, load(array, at) + lanes)
