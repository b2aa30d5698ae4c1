"""Train the re-ranker's networks on held-out events, with sampled negatives."""

from typing import NamedTuple

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.core.runtime import Run, blocks
from fillin.data.ratings.attributes import Tokens
from fillin.data.ratings.events import Events
from fillin.data.ratings.matrix import Ratings
from fillin.numerics.network import Network
from fillin.recommendation.features import Signals
from fillin.recommendation.histories import Histories
from fillin.recommendation.holdout import HeldOut

# A query's examples: negatives from its candidates and from all items, and its most positives.
_CANDIDATES, _DRAWN, _MOST_POSITIVES = 40, 8, 40
# Where queries are few, they take more of their candidates, up to this many in all.
_ENOUGH_CANDIDATES = 100_000
# The weight of pairs beyond the candidates. Most targets lie there, where order hardly matters.
_BEYOND_WEIGHT = 0.07


class Examples(NamedTuple):
    """Pairs of a query and an item.

    Attributes:
        matrix: (pairs, features).
        positives, negatives: each pair's weight as a positive and as a negative example.
        listed, is_repeat, is_cold: whether the item is a candidate, is the user's, has no events.
    """

    matrix: Floats
    positives: Floats
    negatives: Floats
    listed: Bools
    is_repeat: Bools
    is_cold: Bools


def examples(signals: Signals, held_out: HeldOut, users: Tokens | None, run: Run) -> list[Examples]:
    """Describe each query's targets, and a sample of other items, in blocks."""
    anything = np.ones(len(signals.counts), bool)
    odds = np.sqrt(signals.counts + 1.0)
    odds /= odds.sum()
    sampled = max(_CANDIDATES, _ENOUGH_CANDIDATES // max(len(held_out.users), 1))

    def of_block(block: slice) -> Examples:
        some = held_out.of_rows(block)
        past = some.past
        histories = Histories(past, users and users.weights.of_users(some.users))
        ease_scores = signals.ease_scores(histories)
        banned = past if signals.repeats is None else past.where(np.zeros(len(past.items), bool))
        listed_items = signals.generate(histories, ease_scores, anything, banned)
        rng = run.rng(block.start)
        items, positives, negatives, listed = _sample(
            some.targets, listed_items, sampled, banned, odds, rng
        )
        features = signals.features(histories, ease_scores, items)
        is_cold = (signals.counts[items] == 0) & (signals.content is not None)
        kept = positives + negatives > 0
        matrix = features.matrix().T[kept.ravel()]
        return Examples(
            matrix,
            positives[kept],
            negatives[kept],
            listed[kept],
            features.is_repeat[kept],
            is_cold[kept],
        )

    return run.map(of_block, blocks(len(held_out.users), 256))


def fit_networks(
    steps: list[Examples], returns: list[Examples], signals: Signals, run: Run
) -> list[Network]:
    """Fit one network each for next steps, later visits, repeats and cold items."""
    blank, level = signals.blank(), -np.log(len(signals.counts) + 1)
    priors, of_content = np.array(blank.priors), np.array(blank.of_content)
    everything = np.ones(len(priors), bool)
    again = returns if any(part.positives[part.is_repeat].any() for part in returns) else steps
    tasks = [
        ([(part, ~part.is_repeat & ~part.is_cold) for part in steps], everything, _BEYOND_WEIGHT),
        ([(part, ~part.is_repeat & ~part.is_cold) for part in returns], everything, _BEYOND_WEIGHT),
        ([(part, part.is_repeat) for part in again], everything, _BEYOND_WEIGHT),
        ([(part, ~part.is_repeat) for part in steps + returns if signals.content], of_content, 1.0),
    ]

    def fit(number: int) -> Network:
        parts, columns, beyond = tasks[number]
        slopes = priors[columns]
        if not any(part.positives[rows].any() for part, rows in parts):
            return Network.linear(slopes, level - slopes @ blank.matrix()[columns, 0])
        matrix = np.concatenate([part.matrix[rows].compress(columns, 1) for part, rows in parts])
        positives = np.concatenate([part.positives[rows] for part, rows in parts])
        negatives = np.concatenate([part.negatives[rows] for part, rows in parts])
        listed = np.concatenate([part.listed[rows] for part, rows in parts])
        weight = np.where(listed, 1, beyond).astype(np.float32)
        return Network.fit(matrix, weight * positives, weight * negatives, slopes, run.rng(number))

    return run.map(fit, range(len(tasks)))


def _sample(
    targets: Events,
    listed: Ints,
    sampled: int,
    banned: Ratings,
    odds: Floats,
    rng: np.random.Generator,
) -> tuple[Ints, Floats, Floats, Bools]:
    """Return (held_out, k) distinct items, their two weights, and which are listed."""
    starts, stops = targets.starts[:-1, None], targets.starts[1:, None]
    count, n_items = len(starts), targets.n_items
    width = min(_MOST_POSITIVES, int((stops - starts).max()))
    spaced = (np.arange(width) + rng.random((count, 1))) * np.maximum((stops - starts) / width, 1)
    entries = np.minimum(starts + spaced.astype(np.int64), stops - 1)
    positives = (
        (spaced < stops - starts)
        * targets.values[entries].clip(0, 2)
        / np.minimum(stops - starts, width)
    )
    picked = rng.permuted(listed, axis=1)[:, :sampled]
    drawn = rng.choice(n_items, (count, _DRAWN), p=odds)
    offsets = np.arange(count)[:, None] * (n_items + 1) + 1
    elsewhere = ~np.isin(drawn + offsets, listed + offsets)
    keys = np.hstack([targets.items[entries], picked, drawn]) + offsets
    negatives = np.hstack(
        [
            0 * positives,
            (picked >= 0) * listed.shape[1] / picked.shape[1],
            elsewhere / (_DRAWN * odds[drawn]),
        ]
    )
    positives = np.pad(positives, ((0, 0), (0, keys.shape[1] - width)))
    # An item that comes up twice keeps its first place, with the weights of both.
    distinct, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    free = ~np.isin(distinct, offsets[banned.users, 0] + banned.items)
    items, weights = np.full(keys.shape, -1, np.int32), np.zeros((2, *keys.shape), np.float32)
    items.flat[firsts] = distinct % (n_items + 1) - 1
    for merged, own in zip(weights, (positives, negatives), strict=True):
        merged.flat[firsts] = free * np.bincount(groups.ravel(), own.ravel())
    return items, weights[0], weights[1], np.isin(items + offsets, listed + offsets)
