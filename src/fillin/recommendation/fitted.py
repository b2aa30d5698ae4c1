"""A fitted engine with its ids, and the queries that a user's arguments make of it."""

import re
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from fillin.core.arrays import Floats
from fillin.core.errors import FillinError, check_count, unknown, warn
from fillin.core.messages import Argument
from fillin.core.records import Record
from fillin.core.runtime import Run
from fillin.data.frames.frame import new_frame
from fillin.data.notation import as_number
from fillin.data.ratings.attributes import with_attributes
from fillin.data.ratings.feedback import Feedback, to_feedback
from fillin.data.ratings.matrix import Ratings
from fillin.data.ratings.newcomers import read_new_events
from fillin.data.ratings.roles import ARGUMENTS, ColumnRoles
from fillin.data.ratings.selections import find_items, selected_ids, to_rows
from fillin.data.ratings.times import to_times
from fillin.data.ratings.vocabulary import Found, Vocabulary, paired
from fillin.methods.base import Method
from fillin.methods.registry import resolve
from fillin.recommendation.engine import Engine
from fillin.recommendation.lists import Lists, Query
from fillin.recommendation.next_item import LEAST_REPEATS
from fillin.recommendation.scoring import lies_among, scores_of
from fillin.recommendation.updating import updated

# Where chance would pair this many users with their own numbers, it pairs none once in 1,000 times.
_TELLING_PAIRS = 7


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

    def known_sizes(self) -> dict[str, int]:
        return {"users": len(self.users), "items": len(self.items), "codes": 0}

    def is_sound(self) -> bool:
        model, people = self.engine.next_item, self.engine.user_attributes
        segments = model and model.signals.segments
        return not (segments and people) or segments.n_users == people.tokens.weights.n_items

    @classmethod
    def fit(
        cls,
        ratings: Any,
        roles: ColumnRoles,
        attributes: tuple[Any, Any],
        method: Method,
        impute_with: Method | None,
        seed: int,
        run: Run,
    ) -> Self:
        """Read a user's data, and their frames of items' and users' attributes, and learn."""
        feedback = to_feedback(ratings, roles)
        feedback.warn_of_dropped_rows()
        feedback.warn_of_gap_codes()
        if feedback.implicit and (impute_with or method != resolve("auto")):
            raise FillinError(
                "This data has no ratings for a method to predict. Leave out ",
                Argument("impute_with" if impute_with else "method"),
                " and its settings.",
            )
        is_default = method.name == "auto" and not impute_with
        if is_default and roles.rating is None and feedback.is_constant:
            warn("Every rating is the same, so the data says only who has what.")
            feedback = to_feedback(ratings, roles := replace(roles, rating=False))
        item_ids, of_items = with_attributes(feedback.items, None, attributes[0], "items")
        user_ids, of_users = with_attributes(feedback.users, None, attributes[1], "users")
        shape, orders = (len(user_ids), len(item_ids)), feedback.orders
        engine = Engine.fit(
            feedback.ratings.grown(shape),
            method,
            run,
            impute_with,
            feedback.implicit,
            repeats=feedback.events and feedback.events.grown(shape),
            items=of_items,
            users=of_users,
        )
        given = {name: getattr(roles, name) for name in ARGUMENTS if name != "layout"}
        given = {role: deepcopy(name) for role, name in given.items() if name is not None}
        return cls(
            engine=replace(engine, orders=orders and replace(orders, n_items=shape[1])),
            users=user_ids,
            items=item_ids,
            method=method,
            impute_with=impute_with,
            seed=seed,
            repeats=feedback.repeats,
            library=feedback.library,
            columns=feedback.id_columns | given,
        )

    @property
    def scale(self) -> tuple[float, float] | None:
        """The least and greatest rating, or None for implicit feedback."""
        return None if self.engine.model is None else self.engine.scale

    @property
    def rates_in_time(self) -> bool:
        """Whether predicted ratings can depend on a date."""
        is_auto = self.method.name == "auto" and not self.impute_with
        return is_auto and self.engine.ratings.times is not None and self.scale is not None

    def predict(self, users: Found, items: Found, at: Any, run: Run) -> Floats:
        """Return a rating or a chance for each pair."""
        engine, times = self.engine, None if at is None else to_times(at, len(users.positions))
        if at is not None and engine.model and not self.rates_in_time:
            problem = "Only auto predicts for a date, and not with an imputer or with no times."
            raise FillinError(problem, " Leave out ", Argument("at"), ".")
        if times is not None and len(times) and engine.model is None:
            if np.ptp(times):
                raise FillinError("For data with no ratings, ", Argument("at"), " takes one date.")
            engine = engine.at(self.moment(times[0]))
        return engine.predict(users.positions, items.positions, run, times)

    def estimates(self, user_ids: Any, item_ids: Any, at: Any, run: Run) -> Any:
        """Return a frame of predictions with their standard deviations."""
        users, items = paired(self.users.find(user_ids), self.items.find(item_ids))
        columns = {
            "user": users.column(slice(None), self.library),
            "item": items.column(slice(None), self.library),
            "predicted_rating": self.predict(users, items, at, run),
            "std": self.engine.deviations(users.positions, items.positions, run),
            "known": (users.positions >= 0) & (items.positions >= 0),
        }
        return new_frame(columns, self.library)

    def updated(
        self, events: Any, items: Any, users: Any, columns: Mapping[str, Any], run: Run
    ) -> tuple[Self, list[Any]]:
        """Take in later events and attributes. Return the result, and the users of the events."""
        engine = self.engine
        sides = ("items", items, engine.item_attributes), ("users", users, engine.user_attributes)
        for name, given, had in sides:
            if given is not None and had is None:
                raise FillinError("The model has no attributes. Fit it with ", Argument(name), ".")
        added = read_new_events(events, self.items, self.columns, columns, self.scale, growing=True)
        user_ids, rows = self.users.extended(added.users)
        item_ids, of_items = with_attributes(added.items, engine.item_attributes, items, "items")
        user_ids, of_users = with_attributes(user_ids, engine.user_attributes, users, "users")
        entries = replace(added.entries, shape=(len(rows), len(item_ids)))
        engine = updated(engine, rows, entries, len(user_ids), (of_items, of_users), run)
        whose = [user_ids.as_list[row] for row in rows]
        return replace(self, engine=engine, users=user_ids, items=item_ids), whose

    def known_items(self, items: Any) -> Found:
        """Look items up, leaving out the unknown ones unless all are."""
        found = self.items.find_each(items)
        if found.unknown and (found.positions < 0).all():
            raise unknown("item", found.unknown[0], self.items.as_list)
        found.warn_of_unknown("items", "They are left out.")
        known = found.positions >= 0
        return Found(found.asked, found.mentions[known], found.positions[known])

    def of_basket(self, items: Any) -> Self:
        """Return a model that completes baskets, and whose one user has these items."""
        positions = self.known_items(items).positions
        return replace(self, engine=self.engine.of_basket(positions), users=Vocabulary(("basket",)))

    def timeless_for(self, test: Feedback) -> Self | None:
        """Return the model as with `time=False`, if a test lies among its events in time."""
        ratings = self.engine.ratings
        if not lies_among(test.ratings, ratings.of_users(self.users.positions(test.users))):
            return None
        engine = replace(self.engine, ratings=replace(ratings, times=None), repeats=None)
        return replace(self, engine=replace(engine, ranker=None))

    def score(self, test: Feedback, n: int, run: Run) -> dict[str, float]:
        """Make the lists that suit a test's relevant pairs, and score them."""
        engine, wanted, found = self.engine, test.ratings, self.users.find(test.users.ids)
        had = engine.ratings.of_users(found.positions)
        is_repeat = had.has(wanted.users, self.items.positions(test.items)[wanted.items])
        include_seen = bool(is_repeat.sum() > LEAST_REPEATS * len(is_repeat))
        query = self.filtered(Query(n, include_seen=include_seen), found, self.users, None, None)
        lists = self.frame(engine.lists(found.positions, query, run), found)
        scores = scores_of(lists, test, n, self.items.ids)
        scores["unlistable"] += 0 if include_seen else int(is_repeat.sum())
        return scores | {
            "lasting_taste": engine.ratings.times is None,
            "include_seen": include_seen,
        }

    def filtered(
        self,
        query: Query,
        asked: Found,
        known: Vocabulary,
        exclude: Any,
        among: Any,
        max_per: Any = None,
    ) -> Query:
        """Add the filters to a query for the lists of `asked`, among the `known` ids."""
        names = self.columns | ({"user": "similar_to"} if known is self.items else {})
        allowed, n_items = None, len(self.items)
        for argument, given in (("among", among), ("exclude", exclude)):
            if given is None:
                continue
            owners, ids = selected_ids(given, names, known, self.items, argument)
            found = find_items(ids, self.items, argument)
            if owners is None:
                allowed = np.full(n_items, argument != "among") if allowed is None else allowed
                allowed[found.positions[found.positions >= 0]] = argument == "among"
            else:
                rows: Any = to_rows(owners, found, asked, known, n_items, argument)
                query = replace(query, **{argument: rows})
        if known is not self.items and self._items_are_users:
            selves = self.items.find(asked.column(slice(None), "pandas")).positions
            rows = Ratings(np.arange(len(selves) + 1), selves, np.ones(len(selves)), n_items)
            query = query.without(rows.where(selves >= 0))
        if query.among and (lacking := np.count_nonzero(query.among.user_counts == 0)):
            warn(
                "Lists that are empty because ",
                Argument("among"),
                f" names no item for them: {lacking:,}.",
            )
        n = None if query.n is None else min(int(query.n), n_items)
        return replace(query, n=n, allowed=allowed, caps=self._caps(max_per))

    def moment(self, at: Any, rank_by: str = "appeal") -> float | None:
        """Read the moment that lists are for."""
        if at is None:
            return None
        model = self.engine.next_item
        if rank_by != "appeal" or not (model and len(model.signals.trends.edges)):
            raise FillinError(Argument("at"), " needs data with dates, and the default order.")
        return float(to_times(at)[0])

    def frame(self, lists: Lists, whose: Found, heading: str | None = "user") -> Any:
        """Put lists into a frame of the data's library."""
        owners = {heading: whose.column(lists.rows, self.library)} if heading else {}
        columns = {
            "item": self.items.column(lists.items, self.library),
            "rank": lists.ranks,
            "score": lists.scores,
        }
        ratings = {"predicted_rating": lists.predicted} if heading == "user" else {}
        return new_frame(owners | columns | ratings, self.library)

    @cached_property
    def _items_are_users(self) -> bool:
        """Whether ids overlap because they name the same people. Numbers overlap by chance too."""
        ratings, selves = self.engine.ratings, self.items.positions(self.users)
        both = np.flatnonzero(selves >= 0)
        if 2 * len(both) < min(len(self.users), len(self.items)):
            return False
        if as_number(str(self.users.as_list[both[-1]])) is None:
            return True
        by_chance = (
            ratings.user_counts[both] @ ratings.item_counts[selves[both]] / len(ratings.items)
        )
        is_avoided = (
            by_chance > _TELLING_PAIRS and not (selves[ratings.users] == ratings.items).any()
        )
        return bool(is_avoided or re.search("(?i)friend|follow", str(self.columns.get("item"))))

    def _caps(self, max_per: Any) -> tuple[Any, ...]:
        if max_per is None:
            return ()
        attributes = self.engine.item_attributes
        if attributes is None:
            raise FillinError(
                Argument("max_per"), " needs a model fitted with ", Argument("items"), "."
            )
        if not isinstance(max_per, Mapping):
            raise FillinError(
                Argument("max_per"), " takes an attribute and a number, as in {'genre': 3}."
            )
        for name, most in max_per.items():
            check_count(f"The most items of one {name} must be", most)
        return tuple((attributes.groups(name), int(most)) for name, most in max_per.items())
