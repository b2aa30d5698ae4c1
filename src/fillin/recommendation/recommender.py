"""The public face of recommending: ids and frames in, ids and frames out."""

import os
import threading
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, Self
from weakref import WeakKeyDictionary

from fillin.core.arrays import Floats
from fillin.core.errors import FillinError, check_count
from fillin.core.runtime import Run, as_seed, start
from fillin.data.ratings.feedback import to_feedback
from fillin.data.ratings.newcomers import later_roles, read_new_events
from fillin.data.ratings.roles import ARGUMENTS, ColumnRoles
from fillin.data.ratings.vocabulary import paired
from fillin.methods.base import Method
from fillin.methods.registry import resolve
from fillin.recommendation.fitted import FittedRecommender
from fillin.recommendation.lists import Query
from fillin.recommendation.reasons import explained
from fillin.recommendation.scoring import only_relevant
from fillin.recommendation.updating import lists_after

# Each recommender's lock, by process. Kept here, it is neither pickled nor inherited while held.
_LOCKS: WeakKeyDictionary[object, dict[int, threading.Lock]] = WeakKeyDictionary()


class Recommender:
    """Predict ratings and recommend items.

    Args:
        method: a name from `fillin methods`, or an object from `fillin.methods`.
        impute_with: a method that completes the matrix before `method` learns from it.
        random_state: the seed. One seed gives one result, whatever `n_jobs` is.
        n_jobs: threads to use; all cores by default.
        **settings: the method's own, such as `k=5`.

    Example:
        >>> ratings = [("ann", "Alien", 5), ("bob", "Alien", 4), ("bob", "Heat", 2)]
        >>> Recommender("mean").fit(ratings).predict("ann", "Heat")
        array([2.])
    """

    def __init__(
        self,
        method: str | Method = "auto",
        *,
        impute_with: str | Method | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        **settings: Any,
    ) -> None:
        if misplaced := [name for name in settings if name in (*ARGUMENTS, "items", "users")]:
            raise FillinError(f"{misplaced[0]}= describes the data, so give it to fit.")
        self.method = resolve(method, **settings)
        self.impute_with = None if impute_with is None else resolve(impute_with)
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.updated_users_: list[Any] = []
        self._state: FittedRecommender | None = None

    def __repr__(self) -> str:
        first = "" if self.impute_with is None else f", impute_with={self.impute_with!r}"
        return f"Recommender({self.method!r}{first})"

    def fit(
        self,
        ratings: Any,
        *,
        user: Any = None,
        item: Any = None,
        rating: Any = None,
        time: Any = None,
        weight: Any = None,
        order: Any = None,
        layout: str | None = None,
        event: Any = None,
        event_weights: Mapping[Any, float] | None = None,
        items: Any = None,
        users: Any = None,
    ) -> Self:
        """Learn from ratings, or from purchases, views or plays.

        Args:
            ratings: a frame with a row for each rating; a frame or array of users by items, with
                gaps; or a SciPy sparse matrix, whose stored entries are the ratings.
            user, item, rating, time: column names, where they are not recognised. `rating=False`
                makes the data implicit feedback, and `time=False` ignores its dates or positions.
            weight: for implicit feedback, the column that says how much each row counts.
            order: the column that says which rows were bought together, for `complete_basket`.
            layout: "long" or "wide", where a small frame could be either.
            event: for implicit feedback, the column that says view, purchase, return and so on.
            event_weights: `{kind: weight}`, for kinds that should not have their usual weight.
            items, users: frames of attributes, with the id first. They may hold further ids.
        """
        roles = ColumnRoles(user, item, rating, time, weight, layout, event, event_weights, order)
        seed = as_seed(self.random_state)
        with start(seed, self.n_jobs) as run:
            self._state = FittedRecommender.fit(
                ratings, roles, (items, users), self.method, self.impute_with, seed, run
            )
        return self

    def update(
        self, events: Any = None, *, items: Any = None, users: Any = None, **columns: Any
    ) -> Self:
        """Take in later events, and new users and items, in a fraction of the time of a fit.

        The arguments, and the names of `columns`, are as in `fit`. Afterwards, `updated_users_`
        holds the users of `events`.
        """
        self._ready()  # Or the ranker would learn from these events only if no list came first.
        with self._lock(), self._run() as run:
            self._state, self.updated_users_ = self._fitted.updated(
                events, items, users, columns, run
            )
        return self

    @property
    def users_(self) -> list[Any]:
        """The ids of the users seen at fit."""
        return list(self._fitted.users.as_list)

    @property
    def items_(self) -> list[Any]:
        """The ids of the items seen at fit."""
        return list(self._fitted.items.as_list)

    @property
    def n_ratings_(self) -> int:
        """The number of distinct pairs of user and item."""
        return len(self._fitted.engine.ratings.items)

    @property
    def n_repeats_(self) -> int:
        """The number of rows that repeated an earlier pair."""
        return self._fitted.repeats

    @property
    def scale_(self) -> tuple[float, float] | None:
        """The least and greatest rating, or None for implicit feedback."""
        return self._fitted.scale

    @property
    def has_times_(self) -> bool:
        """Whether the data said when each row happened, or in what order."""
        return self._fitted.engine.ratings.times is not None

    @property
    def rates_in_time_(self) -> bool:
        """Whether predicted ratings can depend on a date, as those of `auto` alone do."""
        return self._fitted.rates_in_time

    def predict(self, users: Any, items: Any, at: Any = None) -> Floats:
        """Return a rating for each pair, or the chance of an interaction for implicit feedback.

        One of `users` may stand against many `items`, or the reverse. An unknown id gets a baseline
        and a warning. `at` gives timestamps, which sharpen `auto`'s predictions.
        """
        state = self._ready(with_ranker=self.scale_ is None)
        users, items = paired(state.users.find(users), state.items.find(items))
        users.warn_of_unknown("users", "They get a baseline.")
        items.warn_of_unknown("items", "They get a baseline.")
        with self._run() as run:
            return state.predict(users, items, at, run)

    def estimate(self, users: Any, items: Any, at: Any = None) -> Any:
        """Predict as in `predict`, but return a frame: user, item, predicted_rating, std, known.

        `std` is the prediction's standard deviation, or NaN where the model has none. `known`
        is False where an id was not there at fit.
        """
        state = self._ready(with_ranker=self.scale_ is None)
        with self._run() as run:
            return state.estimates(users, items, at, run)

    def recommend(
        self,
        users: Any = None,
        n: int | None = 10,
        *,
        threshold: float | None = None,
        rank_by: str = "appeal",
        exclude: Any = None,
        among: Any = None,
        include_seen: bool = False,
        at: Any = None,
        max_per: Mapping[Any, int] | None = None,
    ) -> Any:
        """Return each user's best items as a frame: user, item, rank, score, predicted_rating.

        Args:
            users: one id or several; everyone by default. An unknown one gets what is popular
                now and liked, and a warning.
            n: the longest list, or None for no limit.
            threshold: list only items predicted at this rating or more.
            rank_by: "appeal", the chance that the user chooses the item and likes it; or
                "rating", the predicted rating.
            exclude, among: items never to list, and the only items to list, as ids or as a frame
                with a column of items. For each user's own, give `{user: items}` or a frame that
                has a column of users too.
            include_seen: list items that the user has had already, too.
            at: the date whose trends count, or for a later one last year's season.
            max_per: `{attribute: count}`, the most items with one value that a list may hold.
        """
        query, state = Query(n, threshold, rank_by, include_seen), self._ready(rank_by == "appeal")
        found = state.users.find_each(users)
        found.warn_of_unknown("users", "They get what is popular and liked.")
        query = replace(query, at=state.moment(at, rank_by))
        query = state.filtered(query, found, state.users, exclude, among, max_per)
        with self._run() as run:
            return state.frame(state.engine.lists(found.positions, query, run), found)

    def recommend_new(
        self,
        ratings: Mapping[Any, float] | Any,
        n: int | None = 10,
        *,
        threshold: float | None = None,
        rank_by: str = "appeal",
        exclude: Any = None,
        among: Any = None,
        include_seen: bool = False,
        returning: bool = False,
        max_per: Mapping[Any, int] | None = None,
        **columns: Any,
    ) -> Any:
        """Recommend to people whom the model has not seen, with no refit.

        `ratings` is `{item: rating}` for one person (or a list of items, for implicit feedback),
        earliest first; or the ratings of many in any form that `fit` takes. With `returning`, a
        user whose id the model knows keeps their earlier ratings too. `columns` are named as in
        `fit`, and the rest is as in `recommend`.
        """
        query, state = Query(n, threshold, rank_by, include_seen), self._ready(rank_by == "appeal")
        added = read_new_events(ratings, state.items, state.columns, columns, self.scale_)
        whose, known = added.users.find_each(None), state.users if returning else added.users
        query = state.filtered(query, whose, known, exclude, among, max_per)
        users = known.positions(added.users) if returning else 0 * whose.positions - 1
        with self._run() as run:
            return state.frame(lists_after(state.engine, users, added.entries, query, run), whose)

    def complete_basket(
        self,
        items: Any,
        n: int | None = 10,
        *,
        exclude: Any = None,
        among: Any = None,
        max_per: Mapping[Any, int] | None = None,
    ) -> Any:
        """Return what goes with a set of `items`, as a frame: item, rank, score.

        It is learnt from rows that share a user, and an order or else a time. The other arguments
        are as in `recommend`.
        """
        state = self._of_basket(items)
        whose = state.users.find_each(None)
        query = state.filtered(Query(n), whose, state.users, exclude, among, max_per)
        with self._run() as run:
            return state.frame(state.engine.lists(whose.positions, query, run), whose, None)

    def score(
        self, test: Any, n: int = 10, *, threshold: float | None = None, **columns: Any
    ) -> dict[str, float]:
        """Score lists for every user of a test, with arguments and a result as in `score_lists`.

        The result also says whether they rank by `lasting_taste`, as they do if the test lies
        among the training events in time; and whether they `include_seen`, as for repeats.
        """
        state = self._fitted
        later = to_feedback(test, later_roles(test, state.columns, columns, self.scale_ is None))
        state = state.timeless_for(later) or self._ready()
        with self._run() as run:
            return state.score(only_relevant(later, threshold), n, run)

    def explain(
        self, user: Any = None, items: Any = None, n: int | None = 3, *, basket: Any = None
    ) -> Any:
        """Say why a user is offered some items, as a frame: item, because, share.

        `because` is one of the `n` items of the user's that most raise the item's score, and
        `share` its part among them. Where none does, it is a gap. `items` is by default the user's
        list. Give a `basket` in place of the user, to explain `complete_basket`.
        """
        check_count("n must be", 1 if n is None else n)
        if (user is None) == (basket is None):
            raise FillinError("Give either a user or a basket.")
        state = self._ready() if basket is None else self._of_basket(basket)
        with self._run() as run:
            return explained(state, user, items, n, run)

    def similar_items(
        self,
        items: Any = None,
        n: int | None = 10,
        *,
        exclude: Any = None,
        among: Any = None,
        max_per: Mapping[Any, int] | None = None,
    ) -> Any:
        """Return the items most like each of `items` as a frame: similar_to, item, rank, score.

        Items are alike when the same users have them, and agree about them. The score is at
        most 1. `items` is one id or several, and all by default. The rest is as in `recommend`.
        """
        state = self._fitted
        found = state.known_items(items)
        query = state.filtered(Query(n), found, state.items, exclude, among, max_per)
        with self._lock():
            _ = state.engine.similarity
        with self._run() as run:
            lists = state.engine.similar(found.positions, query, run)
        return state.frame(lists, found, "similar_to")

    def to_record(self) -> FittedRecommender:
        """Return all that was learnt, the default order included, for `fillin.save`."""
        return self._ready()

    @classmethod
    def from_record(cls, state: FittedRecommender) -> Self:
        """Rebuild a fitted recommender, for `fillin.load`."""
        recommender = cls(state.method, impute_with=state.impute_with, random_state=state.seed)
        recommender._state = state
        return recommender

    @property
    def _fitted(self) -> FittedRecommender:
        if self._state is None:
            raise FillinError("This Recommender has learnt nothing yet. Call fit first.")
        return self._state

    def _ready(self, with_ranker: bool = True) -> FittedRecommender:
        """Return what was learnt, building the default order the first time that it is needed."""
        if with_ranker and self._fitted.engine.ranker is None:
            with self._lock(), self._run() as run:
                self._state = replace(self._fitted, engine=self._fitted.engine.with_ranker(run))
        return self._fitted

    def _of_basket(self, items: Any) -> FittedRecommender:
        with self._lock(), self._run():
            return self._fitted.of_basket(() if items is None else items)

    def _lock(self) -> threading.Lock:
        return _LOCKS.setdefault(self, {}).setdefault(os.getpid(), threading.Lock())

    def _run(self) -> AbstractContextManager[Run]:
        return start(self._fitted.seed, self.n_jobs)
