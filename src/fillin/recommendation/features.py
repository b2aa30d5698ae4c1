"""What the next-item model learns from a log: its sources of candidates, and its features."""

from dataclasses import replace
from functools import cached_property
from typing import Annotated

import numpy as np

from fillin.core.arrays import Array, Bools, Floats, Ints
from fillin.core.records import Record
from fillin.core.runtime import Run
from fillin.data.ratings.attributes import Tokens
from fillin.data.ratings.events import Events
from fillin.data.ratings.matrix import Ratings
from fillin.data.ratings.products import times_dense
from fillin.recommendation import candidates
from fillin.recommendation.collaborative import (
    Interactions,
    ease_weights,
    head_of,
    svd_factors,
    within,
)
from fillin.recommendation.content import Content, fit_segments
from fillin.recommendation.histories import Histories
from fillin.recommendation.life_cycle import item_eras, item_traits, recent_factors
from fillin.recommendation.pair_features import PairFeatures
from fillin.recommendation.transitions import Transitions, unit_rows
from fillin.recommendation.trends import Trends, elapsed

_MOST_EASE, _EASE_PENALTY, _RANK = 2048, 400.0, 32
# Scores well under this are noise, which a logarithm must not magnify.
_LEAST_SCORE = 2e-4
# The candidates that each source adds for a list of ordinary length.
_BY_TRANSITIONS, _BY_EASE, _BY_CONTENT, _POPULAR, _REPEATS = 80, 50, 25, 25, 60
# Candidates by content are like this many of the user's last items.
_CONTENT_HISTORY = 5
# In the penalty for dislikes, one weighs this many times a like of the same strength.
_DISLIKE_WEIGHT = 3.0


class Signals(Record):
    """The first-stage models and the statistics of items, from which features are made.

    Attributes:
        embedding, preceding: (n_items, r) vectors of each item, and of the items just before it.
        head, ease: the commonest items, and the (head, head) weights of EASE.
        counts: (n_items,), each item's number of users. A cold item has none.
        repeats: (n_items,), an item's events for each of its users; None if repeats are rare.
        segments: user tokens by items, the excess popularity among such users.
        into, out_of: (n_items, r) factors of the SVD.
        lately: as `out_of`, fitted to recent events only; None without dates.
        eras: (n_items,), when each item was popular, where there are positions but no dates.
        traits: (_, n_items), as `item_traits` gives them.
    """

    transitions: Transitions
    embedding: Annotated[Floats, "f4 (items, width)"]
    preceding: Annotated[Floats, "f4 (items, width)"]
    head: Annotated[Ints, "(head) below items"]
    ease: Annotated[Floats, "f4 (head, head)"]
    trends: Trends
    counts: Annotated[Ints, "(items) below 1000000000"]
    repeats: Annotated[Floats | None, "(items)"]
    content: Content | None
    segments: Annotated[Ratings | None, "users=_"]
    into: Annotated[Floats, "f4 (items, rank)"]
    out_of: Annotated[Floats, "f4 (items, rank)"]
    lately: Annotated[Floats | None, "f4 (items, rank)"]
    eras: Annotated[Floats | None, "(items)"]
    traits: Annotated[Floats, "(_, items)"]

    def is_sound(self) -> bool:
        timed = self.lately is None or len(self.trends.edges) > 0
        return timed and (not self.content or self.content.embedding.shape == self.embedding.shape)

    @classmethod
    def fit(
        cls,
        events: Events,
        clock: bool,
        repeats: bool,
        items: Tokens | None,
        users: Tokens | None,
        run: Run,
        earlier: "Signals | None" = None,
    ) -> "Signals":
        """Learn from events, keeping the embedding, EASE and the SVD of `earlier` if given.

        `clock` tells whether the times are dates, and `repeats` whether to model repeated events.
        """
        pairs = events.totals()
        pairs = pairs.where(pairs.values > 0)
        transitions = Transitions.fit(events, run, earlier.transitions if earlier else None)
        trends = Trends.fit(events, clock)
        ages = None
        if clock and events.times is not None:
            ages = elapsed(events.times, trends.edges)
        if earlier is None:
            embedding = transitions.embedding(run)
            interactions = Interactions(
                replace(pairs, values=np.log2(1 + pairs.values, dtype="f4"))
            )
            head = head_of(interactions.strengths, _MOST_EASE)
            ease = ease_weights(interactions, head, _EASE_PENALTY, run)
            into, across = svd_factors(interactions, _RANK, run)
            out_of = across.T.copy()
            eras = None if clock or events.times is None else item_eras(events)
        else:
            embedding = transitions.extended(earlier.embedding, run)
            head, ease = earlier.head, earlier.ease
            added = (0, events.n_items - len(earlier.into)), (0, 0)
            into, out_of = np.pad(earlier.into, added), np.pad(earlier.out_of, added)
            eras = earlier.eras
            if eras is not None:
                eras = np.pad(eras, added[0], "maximum")
        counts = pairs.item_counts
        return cls(
            transitions,
            embedding,
            transitions.preceding(embedding, earlier.preceding if earlier else None, run),
            head,
            ease,
            trends,
            counts,
            ((events.item_counts + 1) / (counts + 1)).astype(np.float32) if repeats else None,
            items and Content.fit(items, embedding, counts, run),
            users and fit_segments(users.weights, pairs),
            into,
            out_of,
            None if ages is None else recent_factors(events, ages, into, run),
            eras,
            item_traits(events, pairs, ages),
        )

    def blank(self) -> PairFeatures:
        """Return the features of one item for a user of whom nothing is known."""
        nothing = np.empty(0, np.float32)
        nobody = Histories(
            Events(np.zeros(2, np.int64), np.empty(0, np.int32), nothing, len(self.counts))
        )
        return self.features(nobody, self.ease_scores(nobody), np.zeros((1, 1), np.int32))

    def ease_scores(self, histories: Histories) -> Floats:
        """Return (2, users, head + 1) scores from the whole history, and from its latest part.

        The last column is 0, and stands for every item beyond the head.
        """
        events = histories.events
        scores = np.zeros((2, events.n_users, len(self.head) + 1), np.float32)
        latest, weights = histories.latest
        parts = replace(events, values=histories.even), replace(latest, values=weights[:, 1])
        for out, rows in zip(scores, parts, strict=True):
            out[:, :-1] = times_dense(within(rows, self.head), self.ease, Run())
        return scores

    def generate(
        self,
        histories: Histories,
        ease_scores: Floats,
        allowed: Bools,
        banned: Ratings,
        depth: int = 1,
    ) -> Ints:
        """Return each user's candidates: `depth` times as many as usual."""
        latest, weights = histories.latest
        n_users, n_items = latest.n_users, latest.n_items
        recent = replace(latest, values=weights[:, 0] + weights[:, 1] + weights[:, 2])
        everyone = np.arange(n_users + 1)
        own = Ratings(everyone, everyone[:-1].astype(np.int32), np.ones(n_users), n_users)
        head = np.tile(self.head.astype(np.int32), n_users)
        trending = ease_scores[0, :, :-1] * (self.trends.current / self.trends.shares[0])[self.head]
        dense = Ratings(everyone * len(self.head), head, trending.ravel(), n_items)
        sources = [(recent, self.transitions.links, _BY_TRANSITIONS), (own, dense, _BY_EASE)]
        if self.repeats is not None:
            had = replace(histories.events, values=histories.weights[:, 2] + 1e-3)
            sources.insert(0, (own, had, _REPEATS))
        if content := self.content:
            last = recent.where(
                np.arange(len(weights)) >= recent.starts[1:][recent.users] - _CONTENT_HISTORY
            )
            tokens = content.tokens.of_users(last.items)
            values = tokens.values * last.values[tokens.users]
            profile = Ratings(tokens.starts[last.starts], tokens.items, values, tokens.n_items)
            sources += [
                (profile, side, _BY_CONTENT)
                for side in (content.known, content.new)
                if len(side.items)
            ]
        if self.segments and histories.tokens:
            sources.append((histories.tokens, self.segments, _POPULAR))
        enough = (
            depth * (sum(source[2] for source in sources) + _POPULAR) + banned.user_counts.max()
        )
        popular = self._by_popularity[: enough + len(allowed) - np.count_nonzero(allowed)]
        popular = popular[allowed[popular]][:enough]
        row = Ratings(np.array([0, len(popular)]), popular, self.trends.current[popular], n_items)
        sources.append((replace(own, items=np.zeros(n_users, np.int32)), row, _POPULAR))
        deep = ((left, right, depth * count) for left, right, count in sources)
        return candidates.generate(deep, allowed, banned)

    def features(self, histories: Histories, ease_scores: Floats, items: Ints) -> PairFeatures:
        """Describe each pair of a user and one of their (users, k) candidates."""
        features = PairFeatures(items.shape)
        events, (latest, weights) = histories.events, histories.latest
        if content := self.content:
            alike = content.overlaps(latest, weights, items)
            features.add_logs(alike, 0.03, prior=0.5 / len(alike), of_content=True)
            features.add(
                4 * candidates.projected(latest, weights, self.embedding, content.embedding, items),
                of_content=True,
            )
            features.add(content.popularity[items], of_content=True)
        features.add_logs(events.user_counts[:, None], 1, of_content=True)
        links = candidates.linked(
            latest, weights, self.transitions.links, items, self.transitions.channels
        )
        features.add_logs(links, 0.002, prior=0.12)
        for side, prior in ((self.embedding, 0.05), (self.preceding, 0.0)):
            features.add(
                4 * candidates.projected(latest, weights, self.embedding, side, items), prior
            )
        rows = np.arange(len(items))[:, None]
        by_svd = candidates.projected(
            events, histories.even[:, None], self.into, self.out_of, items
        )
        features.add_logs(by_svd, _LEAST_SCORE, prior=0.1)
        features.add_logs(ease_scores[:, rows, self._places[items]], _LEAST_SCORE, prior=0.1)
        features.add(self._of_items[:, items], prior=0.5 / len(self._of_items))
        if self.lately is not None:
            own = unit_rows(times_dense(replace(events, values=histories.even), self.into, Run()))
            features.add_logs((self.lately[items] @ own[:, :, None])[..., 0], _LEAST_SCORE)
            self._add_periods(features, histories, items)
        if self.eras is not None:
            era = _sums(latest, weights[:, 0] * self.eras[latest.items])
            features.add(np.array([self.eras[items], abs(self.eras[items] - era)]))
            features.add(era)
        if self.segments:
            features.add(np.log(self.lift(histories, items)), prior=0.5)
        if self.repeats is not None:
            counted = np.column_stack([events.values.clip(0), histories.weights]).astype(np.float32)
            had = candidates.looked_up(events, counted, items)
            features.is_repeat = had[0] > 0
            features.add_logs(had[0], 0.5, prior=1)
            features.add_logs(had[1:], 0.002)
        return features

    def _add_periods(self, features: PairFeatures, histories: Histories, items: Ints) -> None:
        """Add items' popularity when the user was active, and how far the user followed it."""
        events, edges, even = histories.events, self.trends.edges[:-1], histories.even
        last = edges.searchsorted(histories.lasts)[:, None]
        features.add_logs(self.trends.periods[last, items], 1e-9)
        features.add_logs(len(edges) + 1 - last, 0)
        times = np.empty(0) if events.times is None else events.times
        periods = edges.searchsorted(times)
        visited = replace(events, items=periods.astype(np.int32))
        each = np.eye(len(edges) + 1, dtype=np.float32)
        passed = candidates.projected(visited, even[:, None], each, self._by_period, items)
        features.add_logs(passed, 1e-6)
        then = np.log(self.trends.periods[periods, events.items])
        at_once = times == histories.lasts[events.users]
        for values in (then, then - self._of_items[0, events.items]):
            features.add(_sums(events, even * values))
        features.add_logs(_sums(events, at_once), 1)

    def long_term(self, ease_scores: Floats, items: Ints) -> Floats:
        """Return (users, k) scores of long-term preference: EASE on the whole history."""
        liked = np.take_along_axis(ease_scores[0], self._places[items], axis=1).clip(0)
        return liked + 0.1 * self.trends.shares[0][items]

    def lift(self, histories: Histories, items: Ints) -> Floats:
        """Return (users, k): how many times more popular items are in the users' segments."""
        if not (self.segments and (tokens := histories.tokens)):
            return np.ones(items.shape, np.float32)
        weights = tokens.values[:, None] ** 2
        excess = candidates.linked(tokens, weights, self.segments, items)
        return 1 + excess[0, 0] / self.trends.shares[0][items]

    def dislike_penalty(self, histories: Histories, items: Ints) -> Floats:
        """Return (users, k) factors: near 0 for items that lie nearer dislikes than likes."""
        events, links = histories.latest[0], self.transitions.links
        sides = np.column_stack([events.values.clip(0), _DISLIKE_WEIGHT * (-events.values).clip(0)])
        liked, disliked = candidates.linked(events, sides, links, items)[:, 0]
        if content := self.content:
            alike = content.overlaps(events, sides, items).mean(axis=0)
            # An item with no events has no links, so its attributes stand in.
            liked, disliked = np.where(self.counts[items] > 0, (liked, disliked), alike)
        return 1 / (1 + (disliked / (liked + 0.02)) ** 4)

    @cached_property
    def _of_items(self) -> Floats:
        repeats = [] if self.repeats is None else [self.repeats]
        return np.log(
            np.vstack([self.trends.shares, self.trends.spans + 0.003, self.traits, *repeats])
        )

    @cached_property
    def _by_period(self) -> Floats:
        return self.trends.periods.T.astype(np.float32, order="C")

    @cached_property
    def _by_popularity(self) -> Ints:
        return np.argsort(-self.trends.current, kind="stable").astype(np.int32)

    @cached_property
    def _places(self) -> Ints:
        places = np.full(len(self.counts), len(self.head))
        places[self.head] = np.arange(len(self.head))
        return places


def _sums(events: Events, values: Array) -> Floats:
    """Return (users, 1), the sum of each user's values."""
    return np.bincount(events.users, values, events.n_users)[:, None].astype(np.float32)
