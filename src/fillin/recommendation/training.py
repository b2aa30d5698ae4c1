"""Learn how much each signal says about events that were held out."""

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
from fillin.recommendation.holdout import Queries

# Of the items that a query did not lead to, it learns from some shortlisted and some of all.
_SHORTLISTED, _DRAWN = 40, 8
# Where queries are few, they take more of their shortlists, up to this many items in all.
_ENOUGH_SHORTLISTED = 100_000
_MOST_HITS = 40
# Most hits lie beyond the shortlist, where their order hardly matters. They count this much.
_UNLISTED = 0.07


class Examples(NamedTuple):
    """Pairs of a query and an item.

    Attributes:
        matrix: (pairs, signals).
        hits, misses: each pair's weight as an answer and as none.
        listed, had, is_new: whether the item was shortlisted, is the user's, and has no events.
    """

    matrix: Floats
    hits: Floats
    misses: Floats
    listed: Bools
    had: Bools
    is_new: Bools


def examples(signals: Signals, queries: Queries, users: Tokens | None, run: Run) -> list[Examples]:
    """Describe each query's answers, and a sample of other items, in blocks."""
    anything = np.ones(len(signals.counts), bool)
    odds = np.sqrt(signals.counts + 1.0)
    odds /= odds.sum()
    sampled = max(_SHORTLISTED, _ENOUGH_SHORTLISTED // max(len(queries.users), 1))

    def of_block(block: slice) -> Examples:
        some = queries.of_rows(block)
        past = some.past
        histories = Histories(past, users and users.weights.of_users(some.users))
        ease_scores = signals.ease_scores(histories)
        banned = past if signals.repeats is None else past.where(np.zeros(len(past.items), bool))
        shortlist = signals.generate(histories, ease_scores, anything, banned)
        rng = run.rng(block.start)
        items, hits, misses, listed = _sample(some.answers, shortlist, sampled, banned, odds, rng)
        found = signals.features(histories, ease_scores, items)
        is_new = (signals.counts[items] == 0) & (signals.content is not None)
        kept = hits + misses > 0
        matrix = found.matrix().T[kept.ravel()]
        return Examples(
            matrix, hits[kept], misses[kept], listed[kept], found.is_repeat[kept], is_new[kept]
        )

    return run.map(of_block, blocks(len(queries.users), 256))


def fit_networks(
    steps: list[Examples], returns: list[Examples], signals: Signals, run: Run
) -> list[Network]:
    """Fit a network each to steps, later visits, items that were had, and attributes alone."""
    blank, level = signals.blank(), -np.log(len(signals.counts) + 1)
    priors, of_content = np.array(blank.priors), np.array(blank.of_content)
    everything = np.ones(len(priors), bool)
    again = returns if any(part.hits[part.had].any() for part in returns) else steps
    tasks = [
        ([(part, ~part.had & ~part.is_new) for part in steps], everything, _UNLISTED),
        ([(part, ~part.had & ~part.is_new) for part in returns], everything, _UNLISTED),
        ([(part, part.had) for part in again], everything, _UNLISTED),
        ([(part, ~part.had) for part in steps + returns if signals.content], of_content, 1.0),
    ]

    def fit(number: int) -> Network:
        parts, columns, unlisted = tasks[number]
        slopes = priors[columns]
        if not any(part.hits[rows].any() for part, rows in parts):
            return Network.linear(slopes, level - slopes @ blank.matrix()[columns, 0])
        matrix = np.concatenate([part.matrix[rows].compress(columns, 1) for part, rows in parts])
        hits = np.concatenate([part.hits[rows] for part, rows in parts])
        misses = np.concatenate([part.misses[rows] for part, rows in parts])
        listed = np.concatenate([part.listed[rows] for part, rows in parts])
        weight = np.where(listed, 1, unlisted).astype(np.float32)
        return Network.fit(matrix, weight * hits, weight * misses, slopes, run.rng(number))

    return run.map(fit, range(len(tasks)))


def _sample(
    answers: Events,
    listed: Ints,
    sampled: int,
    banned: Ratings,
    odds: Floats,
    rng: np.random.Generator,
) -> tuple[Ints, Floats, Floats, Bools]:
    """Return (queries, k) distinct items, their weights as hits and misses, and the listed."""
    starts, stops = answers.starts[:-1, None], answers.starts[1:, None]
    count, n_items = len(starts), answers.n_items
    width = min(_MOST_HITS, int((stops - starts).max()))
    spaced = (np.arange(width) + rng.random((count, 1))) * np.maximum((stops - starts) / width, 1)
    entries = np.minimum(starts + spaced.astype(np.int64), stops - 1)
    hits = (
        (spaced < stops - starts)
        * answers.values[entries].clip(0, 2)
        / np.minimum(stops - starts, width)
    )
    picked = rng.permuted(listed, axis=1)[:, :sampled]
    drawn = rng.choice(n_items, (count, _DRAWN), p=odds)
    offsets = np.arange(count)[:, None] * (n_items + 1) + 1
    elsewhere = ~np.isin(drawn + offsets, listed + offsets)
    keys = np.hstack([answers.items[entries], picked, drawn]) + offsets
    misses = np.hstack(
        [
            0 * hits,
            (picked >= 0) * listed.shape[1] / picked.shape[1],
            elsewhere / (_DRAWN * odds[drawn]),
        ]
    )
    hits = np.pad(hits, ((0, 0), (0, keys.shape[1] - width)))
    # An item that comes up twice keeps its first place, with the weights of both.
    distinct, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    free = ~np.isin(distinct, offsets[banned.users, 0] + banned.items)
    items, weights = np.full(keys.shape, -1, np.int32), np.zeros((2, *keys.shape), np.float32)
    items.flat[firsts] = distinct % (n_items + 1) - 1
    for merged, own in zip(weights, (hits, misses), strict=True):
        merged.flat[firsts] = free * np.bincount(groups.ravel(), own.ravel())
    return items, weights[0], weights[1], np.isin(items + offsets, listed + offsets)
