"""A recommender without ids or frames: arrays of positions in, arrays out."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Annotated

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.cluster import spread
from fillin.core.errors import FillinError
from fillin.core.records import Record
from fillin.core.runtime import Run, blocks
from fillin.data.ratings.attributes import Attributes
from fillin.data.ratings.entries import Entries
from fillin.data.ratings.events import Events
from fillin.data.ratings.matrix import Ratings
from fillin.methods.base import Method
from fillin.methods.rating_model import RatingModel, fit_after_imputing, user_blocks
from fillin.methods.updated_model import UpdatedModel
from fillin.recommendation.baskets import fit_baskets
from fillin.recommendation.histories import Histories
from fillin.recommendation.lists import Lists, Query
from fillin.recommendation.next_item import NextItemModel
from fillin.recommendation.ranker import Ranker
from fillin.recommendation.similar_items import ItemSimilarity

# What makes the lists of a block of users, or of items.
Rank = Callable[[Ints, Query, Run], Lists]

_TWO_STAGE_USERS = 128
# Pruning pays with this many candidates for each place in a list. Blocks then grow by this factor.
_ITEMS_A_PLACE, _PRUNED_GROWTH = 30, 4


class Engine(Record, fields_saved_as={"ranker": "appeal"}):
    """A rating model, and the ranker that turns its predictions into top-N lists.

    Position -1 stands for a user or an item that was not there at fit, and gets a baseline.

    Attributes:
        ratings: what each user has had already.
        model: None for implicit feedback, which has no ratings to predict.
        scale: the least and greatest rating at fit.
        ranker: the model behind the default order, once `with_ranker` has built it.
        repeats: the log, if `ratings` has summed events of several times, or after an update.
        orders: orders by items, if the data named its orders.
    """

    ratings: Ratings
    model: RatingModel | None
    scale: tuple[float, float]
    ranker: Ranker | None = None
    repeats: Events | None = None
    item_attributes: Annotated[Attributes | None, "users=items"] = None
    user_attributes: Attributes | None = None
    orders: Annotated[Ratings | None, "users=_"] = None

    @classmethod
    def fit(
        cls,
        ratings: Ratings,
        method: Method,
        run: Run,
        impute_with: Method | None = None,
        implicit: bool = False,
        *,
        repeats: Events | None = None,
        items: Attributes | None = None,
        users: Attributes | None = None,
    ) -> "Engine":
        """Learn to predict ratings. The default order costs nothing until it is asked for."""
        if not (ratings.values > 0).any() if implicit else not len(ratings.items):
            raise FillinError("There are no ratings to learn from.")
        engine = cls(ratings, None, ratings.scale, None, repeats, items, users)
        if implicit:
            return engine
        user_traits, item_traits = (side and side.tokens.traits() for side in (users, items))
        described = replace(ratings, user_traits=user_traits, item_traits=item_traits)
        if impute_with is None:
            return replace(engine, model=method.fit_ratings(described, run))
        model = fit_after_imputing(method.fit_ratings, impute_with.fit_ratings, described, run)
        return replace(engine, model=model)

    def with_ranker(self, run: Run) -> "Engine":
        """Return an engine that can rank by appeal. Keep it, to build that only once."""
        if self.ranker is not None:
            return self
        tokens = (side and side.tokens for side in (self.item_attributes, self.user_attributes))
        ranker = Ranker.fit(self.ratings, self.model is None, run.child(2), self.repeats, *tokens)
        return replace(self, ranker=ranker)

    @property
    def next_item(self) -> NextItemModel | None:
        """The ranker's scorer, if it is one that heeds times and attributes."""
        scorer = self.ranker and self.ranker.scorer
        return scorer if isinstance(scorer, NextItemModel) else None

    def at(self, moment: float | None) -> "Engine":
        """Return the engine with its trends as they stood at a moment."""
        if moment is None or not (self.ranker and self.next_item):
            return self
        events = self.ranker.strengths(self.repeats or self.ratings)
        return replace(self, ranker=replace(self.ranker, scorer=self.next_item.at(moment, events)))

    def of_basket(self, items: Ints) -> "Engine":
        """Return an engine that completes baskets, and whose one user has these items."""
        ends, items = np.array([0, len(items)]), np.sort(items).astype(np.int32)
        basket = Ratings(ends, items, np.ones(len(items)), self.ratings.n_items)
        return Engine(basket, None, (1, 1), self._basket_ranker, None, self.item_attributes)

    @cached_property
    def _basket_ranker(self) -> Ranker:
        log = self.repeats or Events.of(self.ratings)
        if self.model and not log.is_yes_no:
            log = replace(log, values=np.ones(len(log.items)))
        return Ranker(fit_baskets(log, self.orders, Run()), implicit=True, typical=1, deviation=1)

    def histories(self, users: Ints) -> Histories:
        """Return some users as the ranker's scorer takes them."""
        assert self.ranker is not None
        tokens = self.user_attributes and self.user_attributes.tokens.weights
        return self.ranker.histories(users, self.ratings, self.repeats, tokens)

    def predict(self, users: Ints, items: Ints, run: Run, times: Floats | None = None) -> Floats:
        """Return one rating a pair, or the chance of an interaction for implicit feedback."""
        if self.model is None:
            return self._chances(users, items, run)
        return self._model_for(users, items).predict(users, items, run, times).clip(*self.scale)

    def deviations(self, users: Ints, items: Ints, run: Run) -> Floats:
        """Return each prediction's standard deviation, or NaN where the model has none."""
        model = self.model and self._model_for(users, items)
        found = model.deviations(users, items, run) if model else None
        return np.full(len(users), np.nan) if found is None else found

    def lists(self, users: Ints, query: Query, run: Run) -> Lists:
        """Return each user's best items."""
        if self.model is None and (query.rank_by == "rating" or query.threshold is not None):
            raise FillinError("This data has no ratings to rank by or to hold to a threshold.")
        engine = (self.with_ranker(run) if query.rank_by == "appeal" else self).at(query.at)
        rank = engine._by_appeal if query.rank_by == "appeal" else engine._by_rating
        if query.rank_by == "appeal" and engine.next_item and query.n is not None:
            return engine._listed(rank, users, query, blocks(len(users), _TWO_STAGE_USERS), run)
        # Pruned rows are passed over so few times that the steps of Python count for more.
        width = self.ratings.n_items
        width //= _PRUNED_GROWTH if self.model is None or self._prunes(query, width) else 1
        return engine._listed(rank, users, query, user_blocks(len(users), width), run)

    def similar(self, items: Ints, query: Query, run: Run) -> Lists:
        """Return the items most like each of `items`. Unrelated ones are never listed."""
        parts = user_blocks(len(items), self.ratings.n_items)
        return self._listed(self._by_likeness, items, query, parts, run)

    def _chances(self, users: Ints, items: Ints, run: Run) -> Floats:
        """Look each pair up in lists of the items that are asked for. An unknown item has none."""
        distinct, rows = np.unique(users, return_inverse=True)
        shape = len(distinct), self.ratings.n_items
        asked = Entries(rows, items, np.ones(len(items)), shape).merged(False)[0]
        query = Query(int(asked.user_counts.max(initial=0)), include_seen=True, among=asked)
        lists = self.lists(distinct, query, run)
        chances = Entries(lists.rows, lists.items, lists.scores, shape).merged(False)[0].to_sparse()
        return np.where(items < 0, 0.0, chances[rows, items]) if len(items) else np.empty(0)

    def _prunes(self, query: Query, width: int) -> bool:
        """Tell whether to predict ratings for only the likeliest of `width` candidates."""
        is_short = query.n is not None and 0 < _ITEMS_A_PLACE * query.n <= width
        model = self.model.fitted if isinstance(self.model, UpdatedModel) else self.model
        cheap = model is not None and model.has_cheap_pairs
        return query.rank_by == "appeal" and query.threshold is None and is_short and cheap

    def _listed(self, rank: Rank, whose: Ints, query: Query, parts: list[slice], run: Run) -> Lists:
        """Make lists a block at a time, on the threads or the cluster."""
        rows = [np.arange(part.start, part.stop) for part in parts]
        jobs = [(whose[block], query.of_rows(block)) for block in rows]

        def listed(job: tuple[Ints, Query], run: Run) -> Lists:
            return self._block_lists(rank, *job, job[1].n, run).check_room(len(job[0]) / len(whose))

        return Lists.joined(spread(listed, jobs, run, "Ranking" if len(rows) > 100 else None), rows)

    def _block_lists(
        self, rank: Rank, users: Ints, query: Query, length: int | None, run: Run
    ) -> Lists:
        """List from the best `length` items, and look further where filters cut a list short."""
        lists = rank(users, replace(query, n=length), run)
        if query.caps:
            lists = lists.capped(query.caps)
        is_two_stage = query.rank_by == "appeal" and self.next_item
        may_be_cut = query.caps or (is_two_stage and query.threshold is not None)
        if query.n is None or not may_be_cut:
            return lists
        lists = lists.where(lists.ranks <= query.n)
        is_short = np.bincount(lists.rows, minlength=len(users)) < query.n
        if length is None or length >= self.ratings.n_items or not is_short.any():
            return lists
        short = np.flatnonzero(is_short)
        longer = self._block_lists(rank, users[short], query.of_rows(short), 5 * length, run)
        return Lists.joined(
            [lists.where(~is_short[lists.rows]), longer], [np.arange(len(users)), short]
        )

    def _by_likeness(self, items: Ints, query: Query, run: Run) -> Lists:
        scores = self.similarity.scores(items, run)
        scores[np.arange(len(items)), items] = 0
        query.mask(scores)
        return Lists.best_of(scores, query.n, floor=0.0)

    def _by_rating(self, users: Ints, query: Query, run: Run) -> Lists:
        predicted = self._model_for(users).rows(users, run)
        scores = np.array(predicted, np.float64)  # Unclipped, which breaks ties at the top.
        query.without_seen(self.ratings.of_users(users)).mask(scores)
        lists = self._best(scores, predicted, query)
        return replace(lists, scores=lists.predicted)

    def _by_appeal(self, users: Ints, query: Query, run: Run) -> Lists:
        """Rank the scorer's candidates by their chances and their predicted ratings."""
        assert self.ranker is not None
        histories = self.histories(users)
        unseen = query.without_seen(histories.events)
        items, chances = self.ranker.scorer.scored(histories, unseen, run)

        def chosen(columns: Ints) -> Ints:
            return np.where(columns < 0, -1, np.take_along_axis(items, columns, axis=1))

        def predict(columns: Ints) -> Floats:
            return self._predicted(users, chosen(columns), run)

        if query.n and self._prunes(query, items.shape[1]):
            columns, chances = self.ranker.contenders(chances, predict, query.n)
            items = chosen(columns)
        predicted = self._predicted(users, items, run) if self.model else None
        if predicted is not None:
            self.ranker.appeal(chances, predicted)
        lists = self._best(chances, predicted, query)
        return replace(lists, items=items[lists.rows, lists.items])

    def _predicted(self, users: Ints, items: Ints, run: Run) -> Floats:
        """Return the ratings of (users, k) items."""
        if items.shape[1] >= self.ratings.n_items:
            return np.take_along_axis(self._model_for(users).rows(users, run), items, axis=1)
        real, predicted = items >= 0, np.zeros(items.shape)
        users = users.repeat(real.sum(axis=1))
        predicted[real] = self._model_for(users).predict(users, items[real], run)
        return predicted

    def _best(self, scores: Floats, predicted: Floats | None, query: Query) -> Lists:
        """List each row's best columns, of those whose rating reaches any threshold."""
        if predicted is None:
            return Lists.best_of(scores, query.n)
        if query.threshold is not None:
            # A mean of fours may come out a hair under 4.
            least = query.threshold - 1e-12 * (self.scale[1] - self.scale[0])
            scores[predicted.astype(np.float64).clip(*self.scale) < least] = -np.inf
        lists = Lists.best_of(scores, query.n)
        low = self.scale[0] if query.threshold is None else max(self.scale[0], query.threshold)
        ratings = predicted[lists.rows, lists.items].astype(np.float64).clip(low, self.scale[1])
        return replace(lists, predicted=ratings)

    def _model_for(self, *positions: Ints) -> RatingModel:
        """Return the rating model, with a baseline if there is no position or one is unknown."""
        assert self.model is not None
        known = all(len(some) and some.min() >= 0 for some in positions)
        return self.model if known else self._with_baseline

    @cached_property
    def _with_baseline(self) -> UpdatedModel:
        assert self.model is not None
        return UpdatedModel.of(self.model, self.ratings, self.ratings, np.arange(0), Run())

    @cached_property
    def similarity(self) -> ItemSimilarity:
        """What `similar` consults, built on first use."""
        return ItemSimilarity.of(self.ratings, self.model is None, self.item_attributes)
