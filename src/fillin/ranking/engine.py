"""A recommender without ids or frames: arrays of positions in, arrays out."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Integral, Real

import numpy as np

from fillin.arrays import Bools, Floats, Ints
from fillin.cluster import on_cluster, spread
from fillin.data.ratings import Ratings
from fillin.errors import FillinError, unknown
from fillin.methods.base import Method
from fillin.methods.baselines import Offsets
from fillin.methods.neighbourhood.top import top_columns
from fillin.methods.rating_model import (
    RatingModel,
    fit_after_imputing,
    pairs_from_rows,
    user_blocks,
)
from fillin.ranking.appeal import Appeal
from fillin.records import Record
from fillin.runtime import Run

ORDERS = ("appeal", "rating")
_CLUSTER_JOBS = 16


@dataclass(frozen=True)
class Query:
    """What lists to make, as `Recommender.recommend` documents it.

    Attributes:
        allowed: (n_items,), the items that may be listed, or None for all.
    """

    n: int | None = 10
    threshold: float | None = None
    rank_by: str = "appeal"
    include_seen: bool = False
    allowed: Bools | None = None

    def __post_init__(self) -> None:
        if self.n is not None and not (isinstance(self.n, Integral) and self.n >= 0):
            raise FillinError(f"n must be a whole number of 0 or more, or None, not {self.n!r}.")
        if self.threshold is not None and not (
            isinstance(self.threshold, Real) and not np.isnan(self.threshold)
        ):
            raise FillinError(f"threshold must be a rating, not {self.threshold!r}.")
        if self.rank_by not in ORDERS:
            raise unknown("order", self.rank_by, ORDERS)


@dataclass(frozen=True)
class Lists:
    """Ranked lists, one after another, with an entry for each listed item.

    Attributes:
        rows: whose list the entry is in, as a position among the users that were asked for.
        ranks: from 1.
        predicted: the predicted rating, or NaN where the data has no ratings.
    """

    rows: Ints
    items: Ints
    ranks: Ints
    scores: Floats
    predicted: Floats

    @classmethod
    def joined(cls, parts: "list[Lists]", blocks: list[slice]) -> "Lists":
        """Join the lists of consecutive blocks of users."""
        nothing = np.empty(0, np.int64)
        rows = [part.rows + block.start for part, block in zip(parts, blocks, strict=True)]
        columns = [
            np.concatenate([nothing, *(getattr(part, name) for part in parts)])
            for name in ("items", "ranks", "scores", "predicted")
        ]
        return cls(np.concatenate([nothing, *rows]), *columns)


class Engine(Record):
    """A rating model, and what turns its predictions into lists.

    Position -1 stands for a user or an item that was not there at fit, and gets a baseline.

    Attributes:
        ratings: what each user has had already.
        model: None for implicit feedback, which has no ratings to predict.
        scale: the least and greatest rating at fit.
        appeal: the model behind the default order, once `with_appeal` has built it.
    """

    ratings: Ratings
    model: RatingModel | None
    scale: tuple[float, float]
    appeal: Appeal | None = None

    @classmethod
    def fit(
        cls,
        ratings: Ratings,
        method: Method,
        run: Run,
        impute_with: Method | None = None,
        implicit: bool = False,
    ) -> "Engine":
        """Learn to predict ratings. The default order costs nothing until it is asked for."""
        if not len(ratings.items):
            raise FillinError("There are no ratings to learn from.")
        if implicit:
            return cls(ratings, None, ratings.scale)
        if impute_with is None:
            return cls(ratings, method.fit_ratings(ratings, run), ratings.scale)
        return cls(ratings, fit_after_imputing(method, impute_with, ratings, run), ratings.scale)

    def with_appeal(self, run: Run) -> "Engine":
        """Return an engine that can rank by appeal. Keep it, to build that only once."""
        if self.appeal is not None:
            return self
        return replace(self, appeal=Appeal.fit(self.ratings, self.model is None, run.child(2)))

    def for_newcomers(self, newcomers: Ratings, run: Run) -> "Engine":
        """Return an engine whose users are the rows of `newcomers`, with no refit."""
        model = None if self.model is None else self.model.fold_in(newcomers, run)
        return replace(self, ratings=newcomers, model=model)

    def predict(self, users: Ints, items: Ints, run: Run, times: Floats | None = None) -> Floats:
        """Return one rating a pair, or the chance of take-up where the data has no ratings."""
        known = (users >= 0) & (items >= 0)
        if self.model is None:
            appeal = self.with_appeal(run).appeal
            assert appeal is not None
            chances = pairs_from_rows(
                lambda some: appeal.scores(self.ratings.of_users(some), None, run),
                users,
                items,
                run,
            )
            return np.where(items >= 0, chances, 0.0)
        values = np.empty(len(users))
        if known.any():
            moments = None if times is None else times[known]
            values[known] = self.model.predict(users[known], items[known], run, moments)
        if not known.all():
            values[~known] = self._baseline.predict(users[~known], items[~known], run)
        return values.clip(*self.scale)

    def deviations(self, users: Ints, items: Ints, run: Run) -> Floats:
        """Return each prediction's standard deviation, or NaN where the model has none."""
        known = (users >= 0) & (items >= 0)
        values = np.full(len(users), np.nan)
        if self.model is not None and known.any():
            found = self.model.deviations(users[known], items[known], run)
            values[known] = np.nan if found is None else found
        return values

    def lists(self, users: Ints, query: Query, run: Run) -> Lists:
        """Return each user's best items."""
        if self.model is None and (query.rank_by == "rating" or query.threshold is not None):
            raise FillinError("This data has no ratings to rank by or to hold to a threshold.")
        engine = self.with_appeal(run) if query.rank_by == "appeal" else self
        blocks = user_blocks(len(users), self.ratings.n_items)
        # Each job on a cluster carries the model, so there it takes many blocks.
        size = -(-len(blocks) // _CLUSTER_JOBS) if on_cluster() else 1
        jobs = [
            [users[block] for block in blocks[first : first + size]]
            for first in range(0, len(blocks), max(size, 1))
        ]
        label = "Ranking" if len(blocks) > 100 else None
        parts = spread(partial(engine._job_lists, query), jobs, run, label)
        return Lists.joined([lists for part in parts for lists in part], blocks)

    def _job_lists(self, query: Query, job: list[Ints], run: Run) -> list[Lists]:
        return [self._block_lists(users, query, run) for users in job]

    def _block_lists(self, users: Ints, query: Query, run: Run) -> Lists:
        histories = self.ratings.of_users(users)
        predicted = self._rows(users, run)
        if query.rank_by == "appeal":
            assert self.appeal is not None
            scores = self.appeal.scores(histories, predicted, run)
        else:
            scores = np.array(predicted, np.float64)
        if not query.include_seen:
            scores[histories.users, histories.items] = -np.inf
        if query.allowed is not None:
            scores[:, ~query.allowed] = -np.inf
        if query.threshold is not None and predicted is not None:
            # A mean of fours may come out a hair under 4.
            least = np.float64(query.threshold - 1e-12 * (self.scale[1] - self.scale[0]))
            scores[predicted.astype(np.float64).clip(*self.scale) < least] = -np.inf
        best, values = top_columns(scores, scores.shape[1] if query.n is None else query.n)
        rows, places = np.nonzero(best >= 0)
        items = best[rows, places]
        if predicted is None:
            return Lists(rows, items, places + 1, values[rows, places], np.full(len(rows), np.nan))
        ratings = predicted[rows, items].astype(np.float64).clip(*self.scale)
        shown = values[rows, places] if query.rank_by == "appeal" else ratings
        return Lists(rows, items, places + 1, shown, ratings)

    def _rows(self, users: Ints, run: Run) -> Floats | None:
        if self.model is None:
            return None
        rows = self.model.rows(np.maximum(users, 0), run)
        if (users < 0).any():
            return np.where(users[:, None] < 0, self._baseline.rows(users, run)[:, :-1], rows)
        return rows

    @cached_property
    def _baseline(self) -> Offsets:
        """The bias model, with one more user and item of no offset for position -1 to find."""
        offsets = Offsets.fit(self.ratings)
        return replace(
            offsets,
            user_offsets=np.append(offsets.user_offsets, 0.0),
            item_offsets=np.append(offsets.item_offsets, 0.0),
        )
