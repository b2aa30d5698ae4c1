"""Trials on ratings: hold some out, learn from the rest, and score predictions and lists."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fillin.comparison.candidates import Candidate
from fillin.comparison.design import Case, Defaults, MaskDesign
from fillin.comparison.outside import ForeignRecommender
from fillin.comparison.splits import (
    IN_ORDER,
    SPLITS,
    held_out,
    in_positions_of,
    merged,
    new_to_known_users,
    of_items,
)
from fillin.comparison.stopwatch import timed
from fillin.core.arrays import Bools, Floats, Ints
from fillin.core.errors import FillinError, check_choice
from fillin.core.messages import Argument
from fillin.core.runtime import Run
from fillin.data.ratings.events import Events
from fillin.data.ratings.feedback import to_feedback
from fillin.data.ratings.matrix import Ratings
from fillin.data.ratings.roles import ColumnRoles
from fillin.imputation.metrics import ratio
from fillin.methods.averages import Mean
from fillin.methods.rating_model import user_blocks
from fillin.numerics.top_k import top_columns
from fillin.recommendation.engine import Engine
from fillin.recommendation.lists import Query
from fillin.recommendation.metrics import list_scores, rating_errors, threshold_scores
from fillin.recommendation.ranker import Ranker
from fillin.recommendation.scoring import lies_among

SCORES = ("error", "rmse", "mae", "list_length", "precision", "recall", "f1", "ndcg", "coverage")
POPULARITY, RECENT, EVERYTHING = "popularity", "recent popularity", "recommend everything"

# A default sample is as large as lets the usual methods answer within a minute all told.
_MOST_RATINGS = 300_000
# Lists need every item's score for a user, so beyond this many only some users get one.
_MOST_LISTED_CELLS = 25_000_000
# Recent popularity halves an event's weight with each such share of all events that came later.
_HALF_LIFE = 0.05
# Where there is one mask, its scores in this many groups of users show what is luck.
_GROUPS = 10


@dataclass(frozen=True)
class ListSettings:
    """How lists are scored.

    Attributes:
        threshold: the least rating that is relevant; None leaves that to the data.
        timed: whether making the lists counts as a method's time.
    """

    n: int
    threshold: float | None
    timed: bool


class RatingDataset:
    """One set of ratings, or of purchases or views, and perhaps the user's own test."""

    def __init__(self, data: Any, layout: ColumnRoles, lists: ListSettings, test: Any) -> None:
        feedback = to_feedback(data, layout)
        if layout.rating is None and feedback.is_constant:
            feedback = to_feedback(data, layout := replace(layout, rating=False))
        feedback.warn_of_dropped_rows()
        self.ratings, self.implicit = feedback.ratings, feedback.implicit
        self._log = feedback.events or self.ratings
        self.library, self._test, self._notes = feedback.library, None, []
        values = self.ratings.values
        if len(values) < 2:
            raise FillinError("There are too few ratings to hold any out.")
        liked = values[values >= min(values.mean(), values.max())].min()
        least = 0 if self.implicit else liked if lists.threshold is None else lists.threshold
        self.lists = replace(lists, threshold=float(least), timed=lists.timed or self.implicit)
        if test is not None:
            later = to_feedback(test, layout)
            self._test = new_to_known_users(in_positions_of(feedback, later), self.ratings)
            if not len(self._test.items):
                raise FillinError(Argument("test"), " has no item that is new to a known user.")
            if lost := len(later.ratings.items) - len(self._test.items):
                self._notes.append(
                    f"Test pairs left out, as known already or of new users: {lost:,}."
                )

    @property
    def content(self) -> Any:
        parts = [part for part in (self._log, self._test) if part is not None]
        cells = [(part.starts, part.items, part.values, part.times) for part in parts]
        return cells, self.implicit, self.lists

    @cached_property
    def has_clock(self) -> bool:
        """Whether the users share their times, rather than each counting their own events."""
        return self.ratings.times is not None and Events.of(self._log).has_clock

    @property
    def usual_split(self) -> str:
        """The split where the user names none: in time, if lists lead and there are times."""
        if self._test is not None:
            return "test"
        times = self.ratings.times
        if not self.lists.timed or times is None or not np.ptp(times):
            return "random"
        return "time" if self.has_clock else "last"

    def ignores_times(self, splits: list[str]) -> bool:
        """Tell whether there are times, and what is held out did not come later."""
        if self._test is not None:
            return lies_among(self._test, self.ratings)
        return self.ratings.times is not None and set(splits or [self.usual_split]).isdisjoint(
            IN_ORDER
        )

    def plan(self, name: str, design: MaskDesign, run: Run) -> tuple[list[Case], list[str]]:
        splits = design.mechanisms or [self.usual_split]
        self._check(name, design, splits)
        shape, count = (self.ratings.n_users, self.ratings.n_items), len(self.ratings.items)
        users = min(shape[0], max(2, shape[0] * _MOST_RATINGS // count))
        usual = Defaults(users, shape[1], splits[0], 0.1, 5 if count < 50_000 else 3)
        fixed = {"last": int((self.ratings.user_counts > 1).sum()) / count}
        if self._test is not None:
            fixed["test"] = len(self._test.items) / (count + len(self._test.items))
        cases = [
            replace(case, rate=float(fixed.get(case.mechanism, case.rate)))
            for case in design.cases(name, shape, usual, run)
            # The latest ratings of all users are the same each time.
            if not (case.mechanism in IN_ORDER and case.repeat and case.is_whole(shape))
        ]
        liked = f"An item counts as relevant if it is rated {self.lists.threshold:g} or more."
        notes = ["This data has no ratings, so only lists are scored." if self.implicit else liked]
        if {"time", "last"} & set(splits):
            notes.append("Only items that are new to a known user are scored.")
        if self.ignores_times(splits):
            notes.insert(0, "What is held out lies among the rest in time, so times are ignored.")
        return cases, notes[::-1] + self._notes + design.cuts(shape, usual, "users")

    def split(self, case: Case, run: Run) -> "RatingSplit | None":
        rng = run.rng()
        users, items = case.sample((self.ratings.n_users, self.ratings.n_items), rng)
        in_order = case.mechanism in IN_ORDER and not self.ignores_times([case.mechanism])
        # Out of order, the events of a pair stay together, or each would give the others away.
        sample = (self._log if in_order else replace(self.ratings, times=None)).of_users(users)
        if self._test is not None:
            (known, events), held = merged(sample), self._test.of_users(users)
        else:
            sample = of_items(sample, items)
            later = held_out(sample, case.rate, case.mechanism, rng)
            (known, events), (held, _) = merged(sample.where(~later)), merged(sample.where(later))
        if in_order:
            held = new_to_known_users(held, known)
        if not (len(known.items) and len(held.items)):
            return None
        return RatingSplit(known, events, held, in_order, self.implicit, self.lists, run)

    def _check(self, name: str, design: MaskDesign, splits: list[str]) -> None:
        for split in design.mechanisms:
            check_choice("split", split, SPLITS)
            if split in IN_ORDER and self.ratings.times is None:
                raise FillinError(f"The split {split} needs timestamps, and {name} has none.")
            if split == "time" and not self.has_clock:
                own = f"The users of {name} share no clock. Use ", Argument("split", "last"), "."
                raise FillinError(*own)
        if {"last", "test"} & set(splits) and (design.rates or design.samples):
            idle = Argument("rates" if design.rates else "samples")
            fixed = Argument("split", "last") if self._test is None else Argument("test")
            raise FillinError(idle, " does not go with ", fixed, ", which fixes what is held out.")
        if self._test is not None and design.mechanisms:
            raise FillinError("Give ", Argument("split"), " or ", Argument("test"), ", not both.")


@dataclass
class RatingSplit:
    """Ratings to learn from, and others of the same users and items to predict.

    Attributes:
        events: the `known` ratings with their repeats, if they have any.
        in_order: whether the `held` ones came later.
    """

    known: Ratings
    events: Events | None
    held: Ratings
    in_order: bool
    implicit: bool
    lists: ListSettings
    run: Run

    def __post_init__(self) -> None:
        self.hidden = len(self.held.items)
        self._ranker: tuple[Ranker | None, float] | None = None
        self._threshold = self.lists.threshold or 0.0
        self._n = min(self.lists.n, self.known.n_items)

    def predict(self, candidate: Candidate, run: Run) -> tuple[Engine | Ints | None, Floats | None]:
        """Return the lists, or the engine that makes them, and any predicted ratings."""
        # A fresh copy, or the first method would pay for what the ratings cache for all.
        known, held, method = replace(self.known), self.held, candidate.method
        if isinstance(method, ForeignRecommender):
            return method.lists(known, self._listed_users, self._n), None
        if method is None:
            listing = candidate.name != EVERYTHING
            return self._popular_lists(candidate.name == RECENT) if listing else None, None
        engine = Engine.fit(
            known, method, run, candidate.impute_with, self.implicit, repeats=self.events
        )
        if self.implicit:
            return engine, None
        items = np.where(held.items < known.n_items, held.items, -1)
        return engine, engine.predict(held.users, items, run, held.times)

    def score(self, candidate: Candidate, answer: Any, run: Run) -> dict[str, Any]:
        source, predicted = answer
        if source is None:
            return self._threshold_scores(np.ones(self.hidden, bool))
        lists, more = source, 0.0
        if isinstance(source, Engine):
            # All methods share the ranker, which turns their predictions into lists.
            self._ranker = self._ranker or timed(lambda: source.with_ranker(run).ranker, np.inf)
            ranker, shared = self._ranker
            lists, own = timed(lambda: self._lists(replace(source, ranker=ranker), run), np.inf)
            more = shared + own if self.lists.timed else 0.0
        groups = [self._list_scores(lists, slice(at, None, _GROUPS)) for at in range(_GROUPS)]
        parts = {"ndcg": [group["ndcg"] for group in groups]}
        scores = self._list_scores(lists, slice(None)) | {"more_seconds": more, "parts": parts}
        if predicted is None:
            return scores
        if not np.isfinite(predicted).all():
            raise FillinError("Some of its predictions are not numbers.")
        errors, plain = rating_errors(self.held.values, predicted), self._plain_losses
        parts["error"] = [*map(ratio, np.sqrt(self._losses(predicted)).tolist(), np.sqrt(plain))]
        error = ratio(errors["rmse"], np.sqrt(plain.sum() / self.hidden))
        # A mean of fours may come out a hair under 4.
        recommended = predicted >= self._threshold - 1e-12 * np.ptp(source.scale)
        return scores | errors | {"error": error} | self._threshold_scores(recommended)

    def _losses(self, predicted: Floats) -> Floats:
        """Return the sum of squared errors in each group of users."""
        squares = (predicted - self.held.values) ** 2
        return np.bincount(self.held.users % _GROUPS, squares, _GROUPS).astype(float)

    @cached_property
    def _plain_losses(self) -> Floats:
        predicted = self.predict(Candidate("mean", Mean()), self.run)[1]
        assert predicted is not None
        return self._losses(predicted)

    @cached_property
    def _listed_users(self) -> Ints:
        users = np.flatnonzero(self.held.user_counts)
        count = min(len(users), max(500, _MOST_LISTED_CELLS // self.known.n_items))
        return users[np.linspace(0, len(users) - 1, count).round().astype(np.int64)]

    def _lists(self, engine: Engine, run: Run) -> Ints:
        found = engine.lists(self._listed_users, Query(self._n), run)
        lists = np.full((len(self._listed_users), self._n), -1)
        lists[found.rows, found.ranks - 1] = found.items
        return lists

    def _popular_lists(self, recent: bool) -> Ints:
        known, parts, log, weights = self.known, [], self.known, None
        if recent:
            log = self.events or known
            assert log.times is not None
            later = len(log.times) - np.searchsorted(np.sort(log.times), log.times, "right")
            weights = 0.5 ** (later / (_HALF_LIFE * len(later)))
        counts = np.bincount(log.items, weights, known.n_items).astype(float)
        for block in user_blocks(len(self._listed_users), known.n_items):
            had = known.of_users(self._listed_users[block])
            scores = np.tile(counts, (had.n_users, 1))
            scores[had.users, had.items] = -np.inf
            parts.append(top_columns(scores, self._n)[0])
        return np.vstack(parts)

    def _list_scores(self, lists: Ints, rows: slice) -> dict[str, Any]:
        held = self.held.of_users(self._listed_users[rows])
        return list_scores(held, lists[rows], self._threshold)

    def _threshold_scores(self, recommended: Bools) -> dict[str, float]:
        # After a cut in time most users have nothing, and would all count as perfect.
        users = np.flatnonzero(self.held.user_counts >= self.in_order)
        return threshold_scores(self.held.of_users(users), recommended, self._threshold)
