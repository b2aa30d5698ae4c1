"""The scorer for data with times or attributes: candidate generation, then a learnt re-ranker."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.records import Record
from fillin.core.runtime import Run, blocks
from fillin.data.ratings.attributes import Tokens
from fillin.data.ratings.events import Events
from fillin.data.ratings.matrix import Ratings
from fillin.numerics.network import Network
from fillin.recommendation.candidates import given
from fillin.recommendation.features import Signals
from fillin.recommendation.histories import Histories
from fillin.recommendation.holdout import cuts, shuffled
from fillin.recommendation.lists import Query
from fillin.recommendation.training import examples, fit_networks
from fillin.recommendation.visits import Visits

# Repeats are modelled if they make up this share of the events.
LEAST_REPEATS = 0.01
# A cold item, which has no events, gets this share of the chance that its attributes suggest.
_COLD_SHARE = 0.1
# A few periods cannot show the networks how far a rise carries on, so some of it is taken as given.
_MOMENTUM = 0.15
# The greatest weight of long-term preference beside the next step, and the history that halves it.
_LONG_TERM_WEIGHT, _SHORT_HISTORY = 0.2, 40
# At depth 1 there are at least this many candidates. Up to the second number, all items are.
_SURE, _FEW_ITEMS = 25, 500
_BLOCK_PAIRS = 25_000
# Only this many of a user's items are tried as reasons: the nearest to the listed ones.
_MOST_REASONS = 48


class NextItemModel(Record, fields_saved_as={"repeat": "had", "cold": "new"}):
    """The chance that an item is the next that a user interacts with.

    Attributes:
        step, later: the networks for the user's next event, and for a visit after the log ends.
        repeat, cold: those for items that the user has had, and for items with no events.
        visits: what gives `step` its weight in a geometric mean with `later`.
    """

    # As in `LinearModel`, but less, since the networks have learnt part of liking already.
    steepness: ClassVar[float] = 0.6

    signals: Signals
    step: Network
    later: Network | None
    repeat: Network
    cold: Network
    visits: Visits | None

    def is_sound(self) -> bool:
        blank = self.signals.blank()
        warm = self.step, self.later or self.step, self.repeat
        widths = {network.inner.shape[1] for network in warm}
        return widths == {len(blank.priors)} and self.cold.inner.shape[1] == sum(blank.of_content)

    @classmethod
    def fit(
        cls, events: Events, items: Tokens | None, users: Tokens | None, run: Run
    ) -> "NextItemModel":
        """Learn the weights with the latest events held out, and then the signals from all."""
        clock = events.has_clock
        repeats = len(events.totals().items) < (1 - LEAST_REPEATS) * len(events.items)
        if events.times is None:
            events = shuffled(events, run.rng(0))

        def signals(seen: Events) -> Signals:
            return Signals.fit(seen, clock, repeats, items, users, run.child(2))

        steps, returns = [], []
        for cut, (seen, stepping, returning) in enumerate(cuts(events, run.rng(1))):
            earlier = signals(seen)
            steps += examples(earlier, stepping, users, run.child(3, cut, 0))
            returns += examples(earlier, returning, users, run.child(3, cut, 1))
        step, later, repeat, cold = fit_networks(steps, returns, earlier, run.child(4))
        visits = Visits.fit(events, run.rng(2)) if returns else None
        del earlier, seen, steps, returns
        return cls(signals(events), step, later if visits else None, repeat, cold, visits)

    def updated(
        self, events: Events, items: Tokens | None, users: Tokens | None, run: Run
    ) -> "NextItemModel":
        """Bring the counts up to date. The networks and the slow signals stay as they are."""
        old = self.signals
        clock, repeats = bool(len(old.trends.edges)), old.repeats is not None
        return replace(self, signals=Signals.fit(events, clock, repeats, items, users, run, old))

    def at(self, moment: float, events: Ratings) -> "NextItemModel":
        """Return the model with its trends as they stood at a moment."""
        trends = self.signals.trends.at(moment, events)
        return replace(self, signals=replace(self.signals, trends=trends))

    def scored(self, histories: Histories, query: Query, run: Run) -> tuple[Ints, Floats]:
        """Return (users, k) candidates and their chances.

        The chance is minus infinity for padding, and for an item that the query rules out.
        """
        n_users, n_items = histories.events.n_users, histories.events.n_items
        allowed = np.ones(n_items, bool) if query.allowed is None else query.allowed
        excluded = query.exclude or histories.events.of_users(np.full(n_users, -1))
        depth = n_items if query.n is None else max(1, -(-query.n // _SURE))
        ease_scores = self.signals.ease_scores(histories)
        if query.among is None and np.count_nonzero(allowed) > depth * _FEW_ITEMS:
            items = self.signals.generate(histories, ease_scores, allowed, excluded, depth)
        else:
            items = given(query.among, allowed, excluded)
        chances = np.zeros(items.shape, np.float32)
        for rows in blocks(n_users, 1 + _BLOCK_PAIRS // items.shape[1]) if items.size else ():
            own = histories.of_users(np.arange(n_users)[rows]) if n_users > 1 else histories
            chances[rows] = self._chances(own, ease_scores[:, rows], items[rows])
        return items, np.where(items < 0, -np.inf, chances)

    def effects(self, history: Histories, items: Ints, run: Run) -> tuple[Ints, Floats]:
        """Return items that one user liked, and (items, liked): the share lost without each."""
        events = history.events
        latest_first = dict.fromkeys(events.items[events.values > 0][::-1])
        liked, vectors = np.array(list(latest_first), np.int32), self.signals.embedding
        nearness = (vectors[items] @ vectors[liked].T + 0.2) / np.arange(1, len(liked) + 1) ** 0.5
        places = np.argsort(-nearness).argsort().min(axis=0, initial=len(liked))
        liked = liked[np.sort(np.argsort(places, kind="stable")[:_MOST_REASONS])]
        copies = history.of_users(np.zeros(len(liked) + 1, np.int64))
        # An event that counts for nothing keeps its place, so that the others keep their ages.
        kept = copies.events.items != np.append(liked, -1)[copies.events.users]
        copies = replace(copies, events=replace(copies.events, values=copies.events.values * kept))
        asked = np.isin(np.arange(events.n_items), items)
        chances = self.scored(copies, Query(None, allowed=asked), run)[1]
        chances = chances[:, asked.cumsum()[items] - 1]
        return liked, (1 - chances[:-1] / chances[-1]).T.astype(np.float64)

    def _chances(self, histories: Histories, ease_scores: Floats, items: Ints) -> Floats:
        """Score each pair with the network for its kind. Then allow for what none could learn."""
        signals, events = self.signals, histories.events
        features = signals.features(histories, ease_scores, items)
        matrix = features.matrix()
        chances = self.step.chances(matrix).reshape(items.shape)
        if self.later and self.visits:
            later = self.later.chances(matrix).reshape(items.shape)
            later *= signals.trends.momentum(items) ** _MOMENTUM
            share = self.visits.step_shares(events, signals.trends, histories.lasts)[:, None]
            lengths = events.user_counts[:, None].astype(np.float32)
            weight = _LONG_TERM_WEIGHT * share * lengths / (lengths + _SHORT_HISTORY)
            chances = (chances**share * later ** (1 - share)) ** (1 - weight)
            chances = (chances * signals.long_term(ease_scores, items) ** weight).clip(max=1)
        if features.is_repeat.any():
            chances[features.is_repeat] = self.repeat.chances(matrix[:, features.is_repeat.ravel()])
        if signals.content and (is_cold := signals.counts[items] == 0).any():
            of_content = matrix[np.ix_(features.of_content, is_cold.ravel())]
            chances[is_cold] = _COLD_SHARE * self.cold.chances(of_content)
        if signals.trends.then is not None:
            # The networks know only the end of a log. A cold item was unknown earlier.
            change = signals.trends.change()
            change[signals.counts == 0] = change.min()
            chances = (chances * change[items]).clip(max=1)
        if (no_likes := np.bincount(events.users, events.values > 0, len(items)) == 0).any():
            popular = signals.trends.current[items] * signals.lift(histories, items)
            chances[no_likes] = popular.clip(max=1)[no_likes]
        if (events.values < 0).any():
            chances *= signals.dislike_penalty(histories, items)
        return chances
