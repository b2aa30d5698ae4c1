"""The next-item model: signals, weighed by how well they foretold held-out events."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.records import Record
from fillin.core.runtime import Run, blocks
from fillin.data.ratings.attributes import Tokens
from fillin.data.ratings.events import Events
from fillin.data.ratings.matrix import Ratings
from fillin.numerics.network import Network
from fillin.recommendation.features import Signals
from fillin.recommendation.histories import Histories
from fillin.recommendation.lists import Query
from fillin.recommendation.queries import cuts, shuffled
from fillin.recommendation.shortlists import looked_up, padded
from fillin.recommendation.training import examples, fit_networks
from fillin.recommendation.trends import Trends
from fillin.recommendation.visits import Visits

# Repeats are modelled if they make up this share of the events.
_LEAST_REPEATS = 0.01
# An item with no events gets this share of the chance that its attributes suggest.
_NEW_ITEM_SHARE = 0.1
# A few periods cannot show the networks how far a rise carries on, so some of it is taken as given.
_MOMENTUM = 0.15
# The most say that lasting taste has beside the next step, and the history that halves it.
_TASTE_SAY, _SHORT_HISTORY = 0.2, 40
# A shortlist of depth 1 is sure to hold this many items. Up to the second, all are scored.
_SURE, _FEW_ITEMS = 25, 500
_BLOCK_PAIRS = 20_000


class NextItemModel(Record):
    """The chance that an item is the next that a user takes up.

    Attributes:
        step, later: the networks for the user's next step, and for a visit after the last event.
        had, new: those for the items that the user has had, and for those with attributes alone.
        visits: what gives `step` its weight in a geometric mean with `later`.
    """

    signals: Signals
    step: Network
    later: Network | None
    had: Network
    new: Network
    visits: Visits | None

    def is_sound(self) -> bool:
        blank = self.signals.blank()
        widths = {
            network.inner.shape[1] for network in (self.step, self.later or self.step, self.had)
        }
        return widths == {len(blank.priors)} and self.new.inner.shape[1] == sum(blank.of_content)

    @classmethod
    def fit(
        cls, events: Events, items: Tokens | None, users: Tokens | None, run: Run
    ) -> "NextItemModel":
        """Learn the weights with the latest events held out, and then the signals from all."""
        clock = events.has_clock
        repeats = len(events.totals().items) < (1 - _LEAST_REPEATS) * len(events.items)
        if events.times is None:
            events = shuffled(events, run.rng(0))

        def signals(seen: Events) -> Signals:
            return Signals.fit(seen, clock, repeats, items, users, run.child(2))

        steps, returns = [], []
        for cut, (seen, stepping, returning) in enumerate(cuts(events, run.rng(1))):
            earlier = signals(seen)
            steps += examples(earlier, stepping, users, run.child(3, cut, 0))
            returns += examples(earlier, returning, users, run.child(3, cut, 1))
        step, later, had, new = fit_networks(steps, returns, earlier, run.child(4))
        visits = Visits.fit(events, run.rng(2)) if returns else None
        del earlier, seen, steps, returns
        return cls(signals(events), step, later if visits else None, had, new, visits)

    def updated(
        self, events: Events, items: Tokens | None, users: Tokens | None, run: Run
    ) -> "NextItemModel":
        """Bring the counts up to date. The networks and the slow signals stay as they are."""
        old = self.signals
        clock, repeats = bool(len(old.trends.edges)), old.repeats is not None
        return replace(self, signals=Signals.fit(events, clock, repeats, items, users, run, old))

    def at(self, moment: float, events: Ratings) -> "NextItemModel":
        """Return the model with its trends as they stood at a moment."""
        then = Trends.fit(events, True, moment)
        trends = replace(self.signals.trends, then=then.current, lately=then.lately)
        return replace(self, signals=replace(self.signals, trends=trends))

    def scored(
        self, histories: Histories, query: Query, length: int | None
    ) -> Iterator[tuple[Ints, Ints, Floats]]:
        """Yield blocks of rows, their candidates for a list of `length`, and their chances."""
        n_users, n_items = histories.events.n_users, histories.events.n_items
        allowed = np.ones(n_items, bool) if query.allowed is None else query.allowed
        banned = query.exclude or histories.events.of_users(np.full(n_users, -1))
        depth = n_items if length is None else max(1, -(-length // _SURE))
        count = int(np.count_nonzero(allowed))
        nominates = query.among is None and count > depth * _FEW_ITEMS
        width = (
            query.among.user_counts.max(initial=0)
            if query.among
            else depth * 150
            if nominates
            else count
        )
        for block in blocks(n_users, max(1, _BLOCK_PAIRS // max(int(width), 1))):
            rows = np.arange(block.start, block.stop)
            own, barred = (
                (histories, banned)
                if len(rows) == n_users
                else (histories.of_users(rows), banned.of_users(rows))
            )
            regressed = self.signals.regressed(own)
            if nominates:
                items = self.signals.shortlist(own, regressed, allowed, barred, depth)
            else:
                if query.among:
                    items = padded(query.among.of_users(rows))
                else:
                    items = np.tile(np.flatnonzero(allowed).astype(np.int32), (len(rows), 1))
                is_barred = (
                    looked_up(barred, np.ones((len(barred.items), 1), np.float32), items)[0] > 0
                )
                items[is_barred | ~allowed[items]] = -1
            yield (
                rows,
                items,
                self._chances(own, regressed, items)
                if items.size
                else np.zeros(items.shape, np.float32),
            )

    def _chances(self, histories: Histories, regressed: Floats, items: Ints) -> Floats:
        signals = self.signals
        found = signals.features(histories, regressed, items)
        matrix = found.matrix()
        chances = self.step.chances(matrix).reshape(items.shape)
        if self.later and self.visits:
            share = self.visits.step_shares(histories.events, signals.trends, histories.lasts)[
                :, None
            ]
            later = self.later.chances(matrix).reshape(items.shape)
            later *= signals.trends.momentum(items) ** _MOMENTUM
            lengths = histories.events.user_counts[:, None].astype(np.float32)
            say = _TASTE_SAY * share * lengths / (lengths + _SHORT_HISTORY)
            chances = (chances**share * later ** (1 - share)) ** (1 - say)
            chances = (chances * signals.lasting(regressed, items) ** say).clip(max=1)
        if found.had.any():
            chances[found.had] = self.had.chances(matrix[:, found.had.ravel()])
        if signals.content and (new := signals.counts[items] == 0).any():
            of_new = matrix[np.ix_(found.of_content, new.ravel())]
            chances[new] = _NEW_ITEM_SHARE * self.new.chances(of_new)
        if signals.trends.then is not None:
            # The networks know only the end of a log. An item with no events was unknown earlier.
            change = signals.trends.change()
            change[signals.counts == 0] = change.min()
            chances = (chances * change[items]).clip(max=1)
        liked = np.bincount(histories.events.users, histories.events.values > 0, len(items)) > 0
        if not liked.all():
            popular = signals.trends.current[items] * signals.lift(histories, items)
            chances[~liked] = popular.clip(max=1)[~liked]
        if (histories.events.values < 0).any():
            chances *= signals.repulsion(histories, items)
        return chances
