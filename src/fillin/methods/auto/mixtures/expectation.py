"""Score a batch of rows under each component, and complete it."""

from fillin.core.arrays import Floats, Ints
from fillin.methods.auto.mixtures.lanes import BATCH, ROWS, Batch, Components
from fillin.numerics.kernels import inner_kernel
from fillin.numerics.simd import (
    WIDTH,
    if_at_most,
    larger,
    largest,
    load,
    logarithm,
    spread,
    store,
    total,
)


@inner_kernel
def take_batch(
    features: Floats, rows: Ints, first: int, last: int, model: Components, batch: Batch
) -> tuple[int, int]:
    """Centre the next rows and score their categories; return how many they are, and their gaps."""
    numbers, means, gaps, hits = model.numbers, model.means, batch.gaps, batch.hits
    width, size = means.shape[1], 0
    for r in range(min(ROWS, last - first)):
        row, n_gaps, n_hits = rows[first + r], 0, 0
        for number in range(len(numbers)):
            gaps[r, n_gaps], cell = number, features[row, numbers[number]]
            n_gaps += cell != cell
            for at in range(number, len(means) * width, width):
                cells = spread(cell) - load(means, at * WIDTH)
                cells = if_at_most(cells, cells, cells, spread(0))
                store(batch.centred, at * BATCH + r * WIDTH, cells)
        if r and n_gaps != size:
            return r, size
        for feature in model.categories:
            hits[r, n_hits] = feature
            n_hits += features[row, feature] > 0
        batch.rows[r], hits[r, n_hits], size = row, -1, n_gaps
        for group in range(len(means)):
            score = load(model.offsets, group * WIDTH)
            for hit in range(n_hits):
                score += load(model.log_shares, (group * len(model.slots) + hits[r, hit]) * WIDTH)
            store(batch.scores, group * BATCH + r * WIDTH, score)
    return min(ROWS, last - first), size


@inner_kernel
def condition(filled: int, size: int, precisions: Floats, batch: Batch) -> None:
    """Complete a batch, and add the log density of its known numbers to the scores.

    Its blocks are left with minus the gaps' conditional covariance.
    """
    gaps, centred, gradients, blocks = batch.gaps, batch.centred, batch.gradients, batch.blocks
    width, triangle = centred.shape[1], size * (size + 1) // 2 * BATCH
    for group in range(len(centred)):
        base, start = group * width * BATCH, group * blocks.shape[1] * BATCH
        _multiply(precisions, group, centred, gradients)
        for r in range(filled):
            distance, own, at = spread(0), base + r * WIDTH, start + r * WIDTH
            for cell in range(own, own + width * BATCH, BATCH):
                distance += load(centred, cell) * load(gradients, cell)
            border = at + triangle
            store(blocks, border + size * BATCH, distance)
            for i in range(size):
                line = (group * width + gaps[r, i]) * width
                for j in range(i + 1):
                    store(blocks, at, load(precisions, (line + gaps[r, j]) * WIDTH))
                    at += BATCH
                store(blocks, border + i * BATCH, load(gradients, own + gaps[r, i] * BATCH))
        sweep(blocks, batch.factors, start, size, filled)
        for r in range(filled):
            border, at = start + triangle + r * WIDTH, group * BATCH + r * WIDTH
            for i in range(size):
                mean = spread(0) - load(blocks, border + i * BATCH)
                store(centred, base + gaps[r, i] * BATCH + r * WIDTH, mean)
            distance = load(blocks, border + size * BATCH)
            store(batch.scores, at, load(batch.scores, at) - distance * spread(0.5))


@inner_kernel
def _multiply(precisions: Floats, group: int, centred: Floats, gradients: Floats) -> None:
    """Multiply a batch by a group's precisions, two lines at a time, which fills the registers."""
    width = centred.shape[1]
    base, at = group * width * BATCH, group * width * width * WIDTH
    for out in range(base, base + width * BATCH, 2 * BATCH):
        a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = spread(0)
        for cell in range(base, base + width * BATCH, BATCH):
            a, b = load(precisions, at), load(precisions, at + width * WIDTH)
            c0, c1 = load(centred, cell), load(centred, cell + WIDTH)
            c2, c3 = load(centred, cell + 2 * WIDTH), load(centred, cell + 3 * WIDTH)
            a0, a1, a2, a3 = a0 + a * c0, a1 + a * c1, a2 + a * c2, a3 + a * c3
            b0, b1, b2, b3 = b0 + b * c0, b1 + b * c1, b2 + b * c2, b3 + b * c3
            at += WIDTH
        at += width * WIDTH
        sums = a0, a1, a2, a3, b0, b1, b2, b3
        for place in range(2 * ROWS):
            store(gradients, out + place * WIDTH, sums[place])


@inner_kernel
def sweep(blocks: Floats, factors: Floats, start: int, size: int, filled: int) -> None:
    """Sweep a batch of packed lower triangles on `size` pivots (Goodnight, 1979).

    They have one more line, whose corner also gains the log determinant. Line k of `factors` gets
    column k over its pivot, and in the pivot's own place its inverse.
    """
    corner, column = start + size * (size + 3) // 2 * BATCH, blocks.size - (size + 1) * BATCH
    for lane in range(filled * WIDTH, BATCH, WIDTH):
        for at in range(start + lane, corner + BATCH, BATCH):
            store(blocks, at, spread(0))
    for k in range(size):
        own, kept = start + k * (k + 1) // 2 * BATCH, start + k * (size + 1) * BATCH
        for lane in range(0, BATCH, WIDTH):
            pivot = larger(load(blocks, own + k * BATCH + lane), spread(1e-6))
            store(blocks, corner + lane, load(blocks, corner + lane) + logarithm(pivot))
            scale, at = spread(1) / pivot, own + lane
            for j in range(size + 1):
                entry = load(blocks, at)
                store(factors, column + j * BATCH + lane, entry)
                store(factors, kept + j * BATCH + lane, entry * scale)
                store(blocks, at, entry * scale)
                at += BATCH if j < k else (j + 1) * BATCH
            # With nothing to take off, the pivot's line and column stay as they now are.
            store(factors, column + k * BATCH + lane, spread(0))
            store(factors, kept + k * BATCH + lane, scale)
            store(blocks, own + k * BATCH + lane, spread(0) - scale)
        at = start
        for i in range(size + 1):
            for j in range(0 if i == k else i + 1):
                for lane in range(0, BATCH, WIDTH):
                    step, cell = load(factors, kept + i * BATCH + lane), at + j * BATCH + lane
                    step *= load(factors, column + j * BATCH + lane)
                    store(blocks, cell, load(blocks, cell) - step)
            at += (i + 1) * BATCH


@inner_kernel
def normalise(scores: Floats, weights: Floats, filled: int) -> None:
    """Turn a batch's log odds into probabilities."""
    for lane in range(0, BATCH, WIDTH):
        top, mass = spread(-1e30), spread(0)
        for at in range(lane, scores.size, BATCH):
            top = larger(load(scores, at), top)
        top = spread(largest(top) if lane < filled * WIDTH else 1e30)
        for at in range(lane, scores.size, BATCH):
            # (1 + x / 256) ** 256 for exp(x), cut off where it would sink into slow subnormals.
            weight = spread(1) + (load(scores, at) - top) * spread(1 / 256)
            weight = if_at_most(spread(0.94), weight, weight, spread(0))
            for _ in range(8):
                weight *= weight
            store(weights, at, weight)
            mass += weight
        scale = spread(1 / max(total(mass), 1e-30))
        for at in range(lane, scores.size, BATCH):
            store(weights, at, load(weights, at) * scale)
