"""Rating models that reach beyond the fit: to later ratings, and to unknown ids."""

from dataclasses import replace
from functools import cached_property
from typing import Annotated

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.runtime import Run
from fillin.data.ratings.matrix import Ratings
from fillin.methods.baselines import Offsets
from fillin.methods.rating_model import RatingModel


class UpdatedModel(RatingModel):
    """Users with later ratings are folded in, and items since the fit get the bias model.

    So does position -1, which stands for an unknown user or item.

    Attributes:
        fitted: the model as it was, with its numbers of users and items.
        places: each user's row in `folded`, or -1 for one who has not changed.
    """

    n_users: Annotated[int, "(first_users)"]
    n_items: Annotated[int, "(first_items)"]
    n_folded: Annotated[int, "(changed)"]
    fitted: Annotated[RatingModel, "users=first_users items=first_items"]
    folded: Annotated[RatingModel, "users=changed items=first_items"]
    places: Annotated[Ints, "(users) from -1 below changed"]
    baseline: Offsets

    @classmethod
    def of(
        cls, model: RatingModel, earlier: Ratings, ratings: Ratings, changed: Ints, run: Run
    ) -> "UpdatedModel":
        """Move a model of the `earlier` ratings on to `ratings`, which differ for some users."""
        shape = earlier.n_users, earlier.n_items
        if isinstance(model, UpdatedModel):
            changed = np.append(changed, np.flatnonzero(model.places >= 0))
            shape, model = (model.n_users, model.n_items), model.fitted
        users = np.union1d(changed, np.arange(shape[0], ratings.n_users))
        places = np.full(ratings.n_users, -1)
        places[users] = np.arange(len(users))
        folded = model.fold_in(_first_items(ratings.of_users(users), shape[1]), run)
        return cls(*shape, len(users), model, folded, places, Offsets.fit(ratings))

    def is_sound(self) -> bool:
        known_items = self.n_items <= len(self.baseline.item_offsets)
        return known_items and bool((self.places[self.n_users :] >= 0).all())

    def predict(self, users: Ints, items: Ints, run: Run, times: Floats | None = None) -> Floats:
        values = self._padded.predict(users, items, run)
        for model, pairs, rows in self._parts(users, items):
            values[pairs] = model.predict(
                rows, items[pairs], run, None if times is None else times[pairs]
            )
        return values

    def rows(self, users: Ints, run: Run) -> Floats:
        values = self._padded.rows(users, run)[:, :-1]
        for model, some, rows in self._parts(users, 0 * users):
            values[some, : self.n_items] = model.rows(rows, run)
        return values

    def deviations(self, users: Ints, items: Ints, run: Run) -> Floats:
        values = np.full(len(users), np.nan)
        for model, pairs, rows in self._parts(users, items):
            values[pairs] = model.deviations(rows, items[pairs], run)
        return values

    def fold_in(self, newcomers: Ratings, run: Run) -> "UpdatedModel":
        return replace(
            self,
            n_folded=newcomers.n_users,
            folded=self.fitted.fold_in(_first_items(newcomers, self.n_items), run),
            places=np.arange(newcomers.n_users),
            baseline=self.baseline.fold_in(newcomers, run),
        )

    @cached_property
    def _padded(self) -> Offsets:
        """The baseline, with one more user and item of no offset for position -1 to find."""
        users, items = self.baseline.user_offsets, self.baseline.item_offsets
        return replace(
            self.baseline, user_offsets=np.append(users, 0), item_offsets=np.append(items, 0)
        )

    def _parts(self, users: Ints, items: Ints) -> list[tuple[RatingModel, Ints, Ints]]:
        """Return each model that has pairs to predict, which those are, and its rows for them."""
        places, known = self.places[users], (users >= 0) & (items >= 0) & (items < self.n_items)
        same, changed = np.flatnonzero(known & (places < 0)), np.flatnonzero(known & (places >= 0))
        parts = [(self.fitted, same, users[same]), (self.folded, changed, places[changed])]
        return [part for part in parts if len(part[1])]


def _first_items(ratings: Ratings, count: int) -> Ratings:
    return replace(ratings.where(ratings.items < count), n_items=count)
