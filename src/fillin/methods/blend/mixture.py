"""A mixture of normals with gaps (Ghahramani and Jordan, 1994), for clustered or curved data.

Labels are independent within a component. A row has the same gaps under every component, so the
kernel works on sixteen components at once, one to a lane.
"""

import numpy as np

from fillin.arrays import Floats, Ints
from fillin.data.indicators import Indicators
from fillin.kernels import inner_kernel, lean_kernel
from fillin.methods.lanes import WIDTH, if_at_most, largest, load, logarithm, spread, store, total
from fillin.records import Record

_LEAST_VARIANCE = 1e-4  # Keeps float32 sweeps accurate, and components off single values.
_LABEL_PRIOR = 2.0


class Mixture(Record):
    """k components over a numbers and b label indicators, as float32 with components last.

    Attributes:
        numbers, labels: where the numbers (a,) and the indicators (b,) stand among the features.
        offsets: (k,), the log of each weight, plus half the log determinant of its precision.
        means: (a, k). precisions: (a, a, k). shares: (b, k), the chance of each indicator.
    """

    numbers: Ints
    labels: Ints
    offsets: Floats
    means: Floats
    precisions: Floats
    shares: Floats

    def complete(self, features: Floats) -> Floats:
        """Return (n, q) features with each NaN replaced by its conditional mean."""
        completed = features.astype(np.float32)
        self._expect(completed, learn=False)
        return completed

    def _expect(self, features: Floats, learn: bool) -> tuple[Floats, Floats, Floats, Floats]:
        """Fill `features` in place or, with `learn`, return sums over their completed rows."""
        width, size = self.means.shape
        shapes = (size,), self.means.shape, self.precisions.shape, self.shares.shape
        counts, sums, scatter, hits = (np.zeros(shape, np.float32) for shape in shapes)
        _expect_rows(
            features,
            self.numbers,
            self.labels,
            self.offsets,
            self.means,
            self.precisions,
            self.shares,
            np.log(self.shares),
            learn,
            counts,
            sums,
            scatter,
            hits,
            np.empty((2, width + 1), np.int64),
            np.empty(size, np.float32),
            np.empty((width, size), np.float32),
            np.empty((width + 2, width, size), np.float32),
        )
        return counts, sums, scatter, hits


def fit_mixture(
    features: Floats,
    completed: Floats,
    indicators: Indicators,
    size: int,
    iterations: int,
    rng: np.random.Generator,
) -> Mixture:
    """Fit `size` components (a multiple of 16) by EM, starting from a rough completion."""
    numbers, labels = np.flatnonzero(indicators.code < 0), np.flatnonzero(indicators.code >= 0)
    features, completed = features.astype(np.float32), completed.astype(np.float32)
    start = completed[:, numbers].astype(np.float64)
    overall = (
        np.atleast_2d(np.cov(start, rowvar=False, bias=True)) if len(numbers) else np.zeros((0, 0))
    )
    overall_shares = completed[:, labels].mean(axis=0).clip(1e-4)[:, None]
    same_column = indicators.column[labels][:, None] == indicators.column[labels]

    members = _partition(completed, size, rng)
    counts = members.sum(axis=0)
    means = (start.T @ members + start.mean(axis=0)[:, None] * 1e-3) / (counts + 1e-3)
    within = start - members @ means.T
    covariances = np.broadcast_to(
        within.T @ within / len(start) + 0.1 * overall, (size, *overall.shape)
    )
    hits = completed[:, labels].clip(0).T @ members
    for iteration in range(iterations + 1):
        shares = hits + _LABEL_PRIOR * overall_shares
        covariances = covariances + _LEAST_VARIANCE * np.eye(len(numbers)) * (1 + covariances / 10)
        precisions = np.linalg.inv(covariances)
        parts = (
            np.log(counts + 0.1) - np.linalg.slogdet(covariances)[1] / 2,
            means,
            precisions.transpose(1, 2, 0),
            shares / (same_column @ shares),
        )
        mixture = Mixture(
            numbers, labels, *(np.ascontiguousarray(part, np.float32) for part in parts)
        )
        if iteration == iterations:
            break
        counts, sums, lower, hits = mixture._expect(features, learn=True)
        shifts = (sums / (counts + 1e-3)).astype(np.float64)
        scatter = lower.transpose(2, 0, 1).astype(np.float64)
        scatter += np.tril(scatter, -1).transpose(0, 2, 1) - shifts.T[:, :, None] * sums.T[:, None]
        means = means + shifts
        pooled = scatter.sum(axis=0) / len(start)
        # A small component borrows its shape from the others, and shrinks as `fit_normal` does.
        borrowed = len(numbers) / 2 + 1
        covariances = scatter + borrowed * (pooled + 0.02 * overall)
        shrinkage = np.minimum(len(numbers), 0.3 * (counts[:, None] + borrowed)) / 2
        np.einsum("kii->ki", covariances)[:] += shrinkage / precisions.diagonal(axis1=1, axis2=2)
        covariances /= (counts + borrowed)[:, None, None]
    return mixture


def _partition(rows: Floats, size: int, rng: np.random.Generator) -> Floats:
    """Return (n, size) memberships of the nearest of some random rows, under random weights."""
    weighted = rows * rng.exponential(size=rows.shape[1]).astype(np.float32) ** 0.5
    seeds = weighted[rng.integers(len(rows), size=size)]
    nearest = (weighted @ seeds.T - np.square(seeds).sum(axis=1) / 2).argmax(axis=1)
    return np.eye(size)[nearest]


@lean_kernel
def _expect_rows(
    features: Floats,
    numbers: Ints,
    labels: Ints,
    offsets: Floats,
    means: Floats,
    precisions: Floats,
    shares: Floats,
    log_shares: Floats,
    learn: bool,
    counts: Floats,
    sums: Floats,
    scatter: Floats,
    hits: Floats,
    places: Ints,
    weights: Floats,
    centred: Floats,
    blocks: Floats,
) -> None:
    """The E-step. Sums are about each component's mean; `scatter` gets its lower triangle."""
    width, size = means.shape
    for row in features:
        n_gaps = n_seen = 0
        for number in range(width):
            is_gap = row[numbers[number]] != row[numbers[number]]
            places[0, n_gaps] = places[1, n_seen] = number
            n_gaps += is_gap
            n_seen += not is_gap
        gaps, seen = places[0, :n_gaps], places[1, :n_seen]
        top = spread(-1e30)
        for lane in range(0, size, WIDTH):
            for number in seen:
                at = number * size + lane
                store(centred, at, spread(row[numbers[number]]) - load(means, at))
            score = load(offsets, lane) + _condition(precisions, gaps, seen, lane, centred, blocks)
            for label in range(len(labels)):
                if row[labels[label]] > 0:
                    score += load(log_shares, label * size + lane)
            store(weights, lane, score)
            top = if_at_most(top, score, score, top)
        top, mass = spread(largest(top)), spread(0)
        for lane in range(0, size, WIDTH):
            # (1 + x / 256) ** 256 for exp(x), cut off where it would sink into slow subnormals.
            weight = spread(1) + (load(weights, lane) - top) * spread(1 / 256)
            weight = if_at_most(spread(0.94), weight, weight, spread(0))
            for _ in range(8):
                weight *= weight
            store(weights, lane, weight)
            mass += weight
        scale = spread(1 / max(total(mass), 1e-30))
        for lane in range(0, size, WIDTH):
            store(weights, lane, load(weights, lane) * scale)
        if learn:
            _accumulate(row, labels, gaps, weights, centred, blocks, counts, sums, scatter, hits)
            continue
        for number in gaps:
            mean = spread(0)
            for lane in range(0, size, WIDTH):
                at = number * size + lane
                mean += load(weights, lane) * (load(centred, at) + load(means, at))
            row[numbers[number]] = total(mean)
        for label in range(len(labels)):
            if row[labels[label]] != row[labels[label]]:
                mean = spread(0)
                for lane in range(0, size, WIDTH):
                    mean += load(weights, lane) * load(shares, label * size + lane)
                row[labels[label]] = total(mean)


@inner_kernel
def _condition(
    precisions: Floats, gaps: Ints, seen: Ints, lane: int, centred: Floats, blocks: Floats
) -> Floats:
    """Complete `centred` under sixteen components, and return the log density of what was seen.

    The lower triangle of `blocks` is left with minus the gaps' conditional covariance.
    """
    width, size = centred.shape
    stride = width * size
    pivots = width * stride + lane
    for i in range(len(gaps)):
        pull = spread(0)
        for number in seen:
            at = number * size + lane
            pull -= load(precisions, gaps[i] * stride + at) * load(centred, at)
        store(centred, gaps[i] * size + lane, pull)
        for j in range(i + 1):
            store(
                blocks,
                i * stride + j * size + lane,
                load(precisions, gaps[i] * stride + gaps[j] * size + lane),
            )
    distance = spread(0)
    for k in range(len(gaps)):
        for j in range(len(gaps)):
            store(
                blocks,
                pivots + j * size,
                load(blocks, max(j, k) * stride + min(j, k) * size + lane),
            )
        pivot, target = load(blocks, pivots + k * size), load(centred, gaps[k] * size + lane)
        scale = spread(1) / pivot
        distance += logarithm(pivot) - target * target * scale
        for i in range(len(gaps)):
            factor = load(blocks, pivots + i * size) * scale
            for j in range(i + 1):
                at = i * stride + j * size + lane
                store(blocks, at, load(blocks, at) - factor * load(blocks, pivots + j * size))
            at = gaps[i] * size + lane
            store(centred, at, load(centred, at) - factor * target)
        for j in range(len(gaps)):
            store(
                blocks,
                max(j, k) * stride + min(j, k) * size + lane,
                load(blocks, pivots + j * size) * scale,
            )
        store(blocks, k * stride + k * size + lane, spread(0) - scale)
        store(centred, gaps[k] * size + lane, target * scale)
    for i in range(len(seen)):
        own = seen[i] * size + lane
        pull = load(precisions, seen[i] * stride + own) * load(centred, own) * spread(0.5)
        for j in range(i):
            at = seen[j] * size + lane
            pull += load(precisions, seen[i] * stride + at) * load(centred, at)
        distance += (pull + pull) * load(centred, own)
    return distance * spread(-0.5)


@inner_kernel
def _accumulate(
    row: Floats,
    labels: Ints,
    gaps: Ints,
    weights: Floats,
    centred: Floats,
    blocks: Floats,
    counts: Floats,
    sums: Floats,
    scatter: Floats,
    hits: Floats,
) -> None:
    width, size = centred.shape
    stride = width * size
    for lane in range(0, size, WIDTH):
        weight = load(weights, lane)
        if largest(weight) < 1e-3:
            continue
        store(counts, lane, load(counts, lane) + weight)
        for i in range(width):
            weighted = weight * load(centred, i * size + lane)
            store(sums, i * size + lane, load(sums, i * size + lane) + weighted)
            for j in range(i + 1):
                at = i * stride + j * size + lane
                store(scatter, at, load(scatter, at) + weighted * load(centred, j * size + lane))
        for i in range(len(gaps)):
            for j in range(i + 1):
                at = gaps[i] * stride + gaps[j] * size + lane
                store(
                    scatter,
                    at,
                    load(scatter, at) - weight * load(blocks, i * stride + j * size + lane),
                )
        for label in range(len(labels)):
            if row[labels[label]] > 0:
                store(hits, label * size + lane, load(hits, label * size + lane) + weight)
