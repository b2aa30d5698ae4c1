"""Count a column's values in bins that suit it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fillin.core.arrays import Array, Floats, Ints

MOST_PANELS = 40
MOST_BINS = 30
_MOST_CATEGORIES = 6


@dataclass(frozen=True)
class Histogram:
    """The distributions of some samples of one column, over the same bins.

    Attributes:
        kind: "number", "date", "duration" or "categorical".
        shares: (samples, bins); each sample's sum to 1.
        edges: (bins + 1,), or empty for categories.
        categories: the name of each bin, for categories.
        clipped: whether far values were counted in the outermost bins.
    """

    name: str
    kind: str
    shares: Floats
    edges: Floats
    categories: tuple[str, ...] = ()
    clipped: bool = False


def histogram(
    name: object, kind: str, samples: Sequence[Floats], categories: Sequence[object] = ()
) -> Histogram:
    """Bin samples that have no gaps. With `categories`, their values are codes."""
    if not categories:
        edges = _edges(samples)
        counts = [np.histogram(sample.clip(edges[0], edges[-1]), edges)[0] for sample in samples]
        clipped = any(sample.min() < edges[0] or sample.max() > edges[-1] for sample in samples)
        return Histogram(str(name), kind, _as_shares(counts), edges, clipped=clipped)
    counts = [np.bincount(sample.astype(np.intp), minlength=len(categories)) for sample in samples]
    bins, names = commonest(_as_shares(counts).sum(axis=0), categories)
    shares = _as_shares([np.bincount(bins, own) for own in counts])
    return Histogram(str(name), "categorical", shares, np.empty(0), names)


def commonest(counts: Array, categories: Sequence[object]) -> tuple[Ints, tuple[str, ...]]:
    """Give each category a bin, with the rare ones sharing the last. Return the bins' names too."""
    if len(categories) <= _MOST_CATEGORIES:
        return np.arange(len(categories)), tuple(map(str, categories))
    order = np.argsort(-counts, kind="stable")
    common, rare = np.split(order, [_MOST_CATEGORIES - 1])
    names = *(str(categories[code]) for code in common), f"{len(rare):,} others"
    return order.argsort().clip(max=len(common)), names


def _edges(samples: Sequence[Floats]) -> Floats:
    """Cover the samples. The first, which is the observed one, decides the bins' width."""
    reaches = np.array([_reach(sample) for sample in samples])
    low, high = reaches.min(), reaches.max()
    distinct = np.unique(samples[0])
    step = np.diff(distinct).min() if len(distinct) > 1 else max(1, abs(low) / 100, high - low)
    bins = int(np.clip(2 * len(samples[0]) ** (1 / 3), 8, MOST_BINS))
    if high - low > 100 * MOST_BINS * step:
        return np.linspace(low, high, bins + 1)
    steps = (high - low) / step
    # Bins that held unequal numbers of a scale's steps would show a comb.
    width = step * (1 if steps <= MOST_BINS else np.ceil(steps / bins))
    first = distinct[0] + step * (np.floor((low - distinct[0]) / step + 0.5) - 0.5)
    return first + width * np.arange(int((high - first) / width) + 2)


def _reach(sample: Floats) -> tuple[float, float]:
    """Return the range, without the far values that would squeeze the rest into one bin."""
    low, high = np.quantile(sample, [0.02, 0.98], method="nearest")
    margin = 2 * (high - low) or np.inf
    near = sample[(sample >= low - margin) & (sample <= high + margin)]
    return near.min(), near.max()


def _as_shares(counts: Sequence[object]) -> Floats:
    stacked = np.array(counts, float)
    return stacked / stacked.sum(axis=1, keepdims=True)
