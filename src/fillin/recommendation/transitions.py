"""What follows what: the items that come near each other in users' histories."""

from dataclasses import replace
from typing import Annotated, Any

import numpy as np

from fillin.core.arrays import CSR, Array, Floats, Ints
from fillin.core.records import Record
from fillin.core.runtime import Run, blocks
from fillin.data.ratings.events import Events
from fillin.data.ratings.matrix import Ratings
from fillin.data.ratings.products import times_dense
from fillin.numerics.kernels import kernel
from fillin.numerics.svd import subspace_iteration
from fillin.numerics.top_k import replace_root

# Events this many steps apart still count as near, and each item keeps this many others.
_WINDOW, _KEPT = 20, 150
# With each step between two events, their weight falls to these shares.
_NEAR, _FAR = 0.4, 0.8
# Longer histories than the window stretch it, up to this many times, if that costs few links.
_MOST_STRETCH, _MOST_LINKS = 3.0, 1_500_000
# An item's counts are divided by the root of its events plus this many.
_PRIOR = 15.0
# An update counts an item's links again once its events have changed by this share.
_STALE = 0.03
_RANK = 256


class Transitions(Record):
    """For each item, the others that occur near it most often, relative to their popularity.

    Attributes:
        links: items by items, with the sum of the channels.
        channels: (links, 4) float32 counts of coming just after, after, just before, and before.
        counted: (n_items,), the weight of each item's events when its links were counted.
    """

    links: Annotated[Ratings, "users=items"]
    channels: Annotated[Floats, "f4 (_, 4)"]
    counted: Annotated[Floats, "(items)"]

    def is_sound(self) -> bool:
        return len(self.channels) == len(self.links.items)

    @classmethod
    def fit(cls, events: Events, run: Run, earlier: "Transitions | None" = None) -> "Transitions":
        """Count the pairs of events with positive values.

        An item keeps its `earlier` links until its events have changed enough to matter.
        """
        n_items, values = events.n_items, events.values.astype(np.float32, copy=False)
        mass = np.bincount(events.items, values.clip(0), n_items).astype(np.float32)
        counted = np.zeros(n_items, np.float32)
        if earlier:
            counted[: len(earlier.counted)] = earlier.counted
        is_stale = abs(mass - counted) >= _STALE * counted
        stale = np.flatnonzero(is_stale)
        entries: Array = np.arange(len(values))
        by_item: Any = replace(events, values=entries, times=None)
        by_item = (by_item.where(is_stale[events.items]) if earlier else by_item).transposed()
        scales = ((events.item_counts + _PRIOR) ** -0.5).astype(np.float32)
        length = len(values) / max(int(np.count_nonzero(events.user_counts)), 1)
        stretch = np.clip(min(length / _WINDOW, _MOST_LINKS / _KEPT / n_items), 1, _MOST_STRETCH)
        window, kept = int(stretch * _WINDOW), int(stretch * _KEPT)
        rates = np.array([_NEAR, _FAR ** (stretch**-1.5)])
        decays = (rates ** np.arange(8 * window)[:, None]).astype(np.float32)
        log = events.csr(), events.ages, by_item.csr(np.int64)

        def count(rows: slice) -> tuple[Ints, Ints, Floats]:
            others = np.full((rows.stop - rows.start, kept), -1, np.int32)
            channels = np.zeros((*others.shape, 4), np.float32)
            _count(*log, stale[rows], window, scales, decays, others, channels)
            return (others >= 0).sum(axis=1), others[others >= 0], channels[others >= 0]

        parts = run.map(count, blocks(len(stale), 512) or [slice(0, 0)])
        lengths, others, channels = map(np.concatenate, zip(*parts, strict=True))
        if earlier:
            old = earlier.links.grown((n_items, n_items))
            sizes, firsts = old.user_counts.copy(), old.starts[:-1].copy()
            sizes[stale], firsts[stale] = lengths, len(old.items) + lengths.cumsum() - lengths
            places = np.repeat(firsts + sizes - sizes.cumsum(), sizes) + np.arange(sizes.sum())
            lengths, others = sizes, np.append(old.items, others)[places]
            channels = np.vstack([earlier.channels, channels]).take(places, axis=0)
        totals = channels @ np.ones(4, np.float32)
        links = Ratings(np.append(0, lengths.cumsum()), others, totals, n_items)
        return cls(links, channels, np.where(is_stale, mass, counted))

    def embedding(self, run: Run) -> Floats:
        """Return (n_items, r) unit vectors, which are close for items that have like neighbours."""
        links, n_items = self.links, self.links.n_items
        rank = int(np.clip(n_items // 16, min(8, n_items), _RANK))
        axes = run.rng().standard_normal((n_items, rank), np.float32)
        axes = subspace_iteration(
            lambda v: times_dense(links, times_dense(links, v, run), run), axes, 3
        )
        return unit_rows(axes)

    def extended(self, embedding: Floats, run: Run) -> Floats:
        """Add the items that an earlier embedding lacks, each among its neighbours."""
        embedding = np.pad(embedding, ((0, self.links.n_items - len(embedding)), (0, 0)))
        return _completed(embedding, self.links, embedding, run)

    def preceding(self, embedding: Floats, earlier: Floats | None, run: Run) -> Floats:
        """Return (n_items, r) unit vectors: where the items that come before each one lie."""
        before = replace(self.links, values=self.channels[:, 2] + self.channels[:, 3])
        vectors = np.zeros_like(embedding)
        if earlier is not None:
            vectors[: len(earlier)] = earlier
        return _completed(vectors, before, embedding, run)


def _completed(vectors: Floats, links: Ratings, embedding: Floats, run: Run) -> Floats:
    """Turn each row of zeros, in place, towards the items that it has links to."""
    new = np.flatnonzero(~vectors.any(axis=1))
    vectors[new] = unit_rows(times_dense(links.of_users(new), embedding, run))
    return vectors


def unit_rows(vectors: Floats) -> Floats:
    """Scale rows to length 1, or leave them at 0."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    return np.ascontiguousarray(vectors / (lengths[:, None] + 1e-12), np.float32)


@kernel
def _count(
    events: CSR,
    ages: Floats,
    by_item: tuple[Ints, Ints, Array],
    asked: Ints,
    window: int,
    scales: Floats,
    decays: Floats,
    others: Ints,
    channels: Floats,
) -> None:
    (starts, items, values), (item_starts, users, entries) = events, by_item
    sums, touched = np.zeros((len(scales), 4), np.float32), np.zeros(len(scales) + 1, np.int32)
    best = np.zeros(others.shape[1])
    for row in range(len(others)):
        item, count = asked[row], 0
        for at in range(item_starts[item], item_starts[item + 1]):
            entry, user = entries[at], users[at]
            begin = max(starts[user], entry - window)
            for near in range(begin, min(starts[user + 1], entry + window + 1)):
                other, lead = np.uint32(items[near]), ages[entry] - ages[near]
                if other == item or values[entry] <= 0 or values[near] <= 0:
                    continue
                # Events of one moment have no order, so each is half before and half after.
                after = 0.5 if lead == 0 else 1.0 if lead > 0 else 0.0
                steps = min(int(max(abs(lead), abs(near - entry))) - 1, len(decays) - 1)
                weight = min(values[entry], values[near])
                touched[count] = other
                count += sums[other, 1] + sums[other, 3] == 0
                for rate in range(2):
                    sums[other, rate] += after * weight * decays[steps, rate]
                    sums[other, 2 + rate] += (1 - after) * weight * decays[steps, rate]
        best[:] = 0
        for place in range(count):
            found = np.int64(touched[place])
            weight = sums[found, 0] + sums[found, 1] + sums[found, 2] + sums[found, 3]
            total = weight * np.float64(scales[found])
            if total > best[0]:
                replace_root(others[row], best, len(best), found, total)
        for place in range(len(best)):
            for channel in range(4):
                found = np.int64(others[row, place])
                channels[row, place, channel] = sums[found, channel] * scales[found] * scales[item]
        for place in range(count):
            for channel in range(4):
                sums[touched[place], channel] = 0
