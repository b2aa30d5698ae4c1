"""The public face of recommending: ids and frames in, ids and frames out."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np

from fillin.arrays import Bools, Floats, Ints
from fillin.data.frames import Frame, new_frame
from fillin.data.newcomers import to_newcomers
from fillin.data.rating_input import as_seconds, to_feedback
from fillin.data.rating_layout import Layout
from fillin.data.vocabulary import Vocabulary, as_ids
from fillin.errors import FillinError, FillinWarning, listed
from fillin.methods.base import Method
from fillin.methods.registry import resolve
from fillin.ranking.engine import Engine, Lists, Query
from fillin.records import Record
from fillin.runtime import as_seed, start


class FittedRecommender(Record):
    """All that a `Recommender` has learnt.

    Attributes:
        repeats: the number of rows that repeated an earlier user and item.
        library: the frame library that results come in.
        columns: the column names given to `fit`, which frames of newcomers may share.
    """

    engine: Engine
    users: Vocabulary
    items: Vocabulary
    method: Method
    impute_with: Method | None
    seed: int
    repeats: int
    library: str
    columns: dict[str, Any]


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
        self.method = resolve(method, **settings)
        self.impute_with = None if impute_with is None else resolve(impute_with)
        self.random_state = random_state
        self.n_jobs = n_jobs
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
        layout: str | None = None,
    ) -> Self:
        """Learn from ratings, or from purchases, views or plays.

        Args:
            ratings: a frame with a row for each rating; a frame or array of users by items, with
                gaps; or a SciPy sparse matrix, whose stored entries are the ratings.
            user, item, rating, time: column names, where they are not recognised. `rating=False`
                makes the data implicit feedback, and `time=False` ignores its timestamps.
            weight: for implicit feedback, the column that says how much each row counts.
            layout: "long" or "wide", where a small frame could be either.
        """
        columns = {"user": user, "item": item, "rating": rating, "time": time, "weight": weight}
        feedback = to_feedback(ratings, Layout(**columns, shape=layout))
        feedback.warn_of_dropped_rows()
        if feedback.implicit and (self.method.name != "auto" or self.impute_with):
            _warn(f"This data has no ratings for {self!r} to predict, so lists rest on take-up.")
        seed = as_seed(self.random_state)
        with start(seed, self.n_jobs) as run:
            engine = Engine.fit(
                feedback.ratings, self.method, run, self.impute_with, feedback.implicit
            )
        self._state = FittedRecommender(
            engine=engine,
            users=feedback.users,
            items=feedback.items,
            method=self.method,
            impute_with=self.impute_with,
            seed=seed,
            repeats=feedback.repeats,
            library=feedback.library,
            columns={role: name for role, name in columns.items() if name is not None},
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
        engine = self._fitted.engine
        return None if engine.model is None else engine.scale

    def predict(self, users: Any, items: Any, at: Any = None) -> Floats:
        """Return a rating for each pair, or the chance of take-up for implicit feedback.

        One user may stand against many items, or the reverse. An unknown id gets a baseline,
        and a warning. `at` gives timestamps, where the data had them.
        """
        rows, columns = self._pairs(users, items)
        _warn_of_unknown("users", users, rows, "They get a baseline.")
        _warn_of_unknown("items", items, columns, "They get a baseline.")
        return self._predict(rows, columns, at)

    def estimate(self, users: Any, items: Any, at: Any = None) -> Any:
        """Return `predict`'s answer as a frame: user, item, predicted_rating, std, known.

        `std` is the prediction's standard deviation, or NaN where the model has none. `known`
        is False where an id was not there at fit.
        """
        state = self._fitted
        rows, columns = self._pairs(users, items)
        with start(state.seed, self.n_jobs) as run:
            deviations = state.engine.deviations(rows, columns, run)
        estimates = {
            "user": _as_column(users, len(rows), state.library),
            "item": _as_column(items, len(rows), state.library),
            "predicted_rating": self._predict(rows, columns, at),
            "std": deviations,
            "known": (rows >= 0) & (columns >= 0),
        }
        return new_frame(estimates, state.library)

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
    ) -> Any:
        """Return each user's best items as a frame: user, item, rank, score, predicted_rating.

        Args:
            users: one id or several; everyone by default. An unknown one gets what is popular
                and liked, and a warning.
            n: the longest list, or None for no limit.
            threshold: list only items predicted at this rating or more.
            rank_by: "appeal", the chance that the user takes the item up and likes it; or
                "rating", the predicted rating.
            exclude: items never to list.
            among: the only items to list.
            include_seen: list items that the user has had already, too.
        """
        state = self._fitted
        query = Query(n, threshold, rank_by, include_seen, self._allowed(exclude, among))
        if users is None:
            asked, rows = state.users, np.arange(len(state.users))
            positions = rows
        else:
            asked, rows = _distinct(users)
            positions = state.users.positions(asked.ids)[rows]
            _warn_of_unknown("users", asked.ids, state.users.positions(asked.ids), _GET_POPULAR)
        with start(state.seed, self.n_jobs) as run:
            lists = self._engine(rank_by == "appeal").lists(positions, query, run)
        return self._frame(lists, asked.column(rows[lists.rows], state.library))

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
    ) -> Any:
        """Recommend to people whom the model has not seen, with no refit.

        `ratings` is `{item: rating}` for one person (or a list of items, for implicit feedback),
        or the ratings of many in any form that `fit` takes. The rest is as in `recommend`.
        """
        state = self._fitted
        query = Query(n, threshold, rank_by, include_seen, self._allowed(exclude, among))
        newcomers = to_newcomers(ratings, state.items, state.columns, self.scale_)
        with start(state.seed, self.n_jobs) as run:
            engine = self._engine(rank_by == "appeal").for_newcomers(newcomers.ratings, run)
            lists = engine.lists(np.arange(len(newcomers.users)), query, run)
        return self._frame(lists, newcomers.users.column(lists.rows, state.library))

    def to_record(self) -> FittedRecommender:
        """Return all that was learnt, the default order included, for `fillin.save`."""
        self._engine(with_appeal=True)
        return self._fitted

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

    def _engine(self, with_appeal: bool) -> Engine:
        """Return the engine, building its default order the first time that it is needed."""
        state = self._fitted
        if with_appeal and state.engine.appeal is None:
            with start(state.seed, self.n_jobs) as run:
                self._state = replace(state, engine=state.engine.with_appeal(run))
        return self._fitted.engine

    def _pairs(self, users: Any, items: Any) -> tuple[Ints, Ints]:
        rows, columns = self._fitted.users.positions(users), self._fitted.items.positions(items)
        if len(rows) != len(columns) and 1 not in (len(rows), len(columns)):
            raise FillinError(f"{len(rows)} users and {len(columns)} items do not make pairs.")
        rows, columns = np.broadcast_arrays(rows, columns)
        return rows, columns

    def _predict(self, rows: Ints, columns: Ints, at: Any) -> Floats:
        times = None if at is None else _moments(at, len(rows))
        with start(self._fitted.seed, self.n_jobs) as run:
            return self._engine(self.scale_ is None).predict(rows, columns, run, times)

    def _allowed(self, exclude: Any, among: Any) -> Bools | None:
        if exclude is None and among is None:
            return None
        items = self._fitted.items
        allowed = np.full(len(items), among is None)
        for ids, allow in ((among, True), (exclude, False)):
            if ids is not None:
                positions = items.positions(ids := as_ids(ids))
                _warn_of_unknown("items", ids, positions, "They are never listed.")
                allowed[positions[positions >= 0]] = allow
        return allowed

    def _frame(self, lists: Lists, users: Any) -> Any:
        state = self._fitted
        columns = {
            "user": users,
            "item": state.items.column(lists.items, state.library),
            "rank": lists.ranks,
            "score": lists.scores,
            "predicted_rating": lists.predicted,
        }
        return new_frame(columns, state.library)


_GET_POPULAR = "They get what is popular and liked; recommend_new takes their ratings."


def _distinct(ids: Any) -> tuple[Vocabulary, Ints]:
    """Return the ids asked for, and their positions in the order of first mention."""
    asked, rows = Vocabulary.of(ids)
    if (rows < 0).any():
        raise FillinError("One of the ids is missing.")
    return asked, rows[np.sort(np.unique(rows, return_index=True)[1])]


def _as_column(ids: Any, count: int, library: str) -> Any:
    asked, rows = Vocabulary.of(ids)
    if (rows < 0).any():
        raise FillinError("One of the ids is missing.")
    return asked.column(np.broadcast_to(rows, count), library)


def _moments(at: Any, count: int) -> Floats:
    import pandas as pd

    seconds = as_seconds(Frame(pd.DataFrame({"at": as_ids(at)})).cells("at"))
    if len(seconds) not in (1, count) or np.isnan(seconds).any():
        raise FillinError("at= takes one date or Unix time, or one for each pair.")
    return np.broadcast_to(seconds, count)


def _warn_of_unknown(what: str, ids: Any, positions: Ints, consequence: str) -> None:
    if (positions < 0).any():
        strangers = np.broadcast_to(np.asarray(as_ids(ids), object), len(positions))[positions < 0]
        names = listed(map(repr, dict.fromkeys(strangers.tolist())), most=5)
        _warn(f"Unknown {what}: {names}. {consequence}", depth=4)


def _warn(message: str, depth: int = 3) -> None:
    warnings.warn(message, FillinWarning, stacklevel=depth)
