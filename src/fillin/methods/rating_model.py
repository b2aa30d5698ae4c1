"""What a method learns from ratings."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, ClassVar

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.errors import FillinError
from fillin.core.records import Record
from fillin.core.runtime import Run, blocks
from fillin.data.ratings.matrix import Ratings
from fillin.data.tables.table import Table
from fillin.methods.table_model import Fill, Model

# The largest matrix that is made dense. Table methods keep several copies, and some keep a
# matrix of items by items.
MOST_CELLS = 40_000_000
MOST_ITEMS = 5_000
# Rows are worked on in blocks of about this many cells, which stay in the processor's cache.
_BLOCK_CELLS = 250_000
_BLOCK_USERS = 512


class RatingModel(Record):
    """Predictions for the users and items of one `Ratings`, addressed by position.

    The caller clips to the rating scale, and deals with ids that the model has not seen.
    """

    # Whether `predict` costs little for a few items of each user, beside their whole rows.
    has_cheap_pairs: ClassVar[bool] = False

    def predict(self, users: Ints, items: Ints, run: Run, times: Floats | None = None) -> Floats:
        """Return one rating a pair. With no `times`, leave the effects of time out."""
        order, values = np.argsort(users), np.empty(len(users))
        distinct, first, row_of = np.unique(users[order], return_index=True, return_inverse=True)
        edges = np.append(first, len(users))

        def pick(block: slice) -> None:
            span, rows = (
                slice(edges[block.start], edges[block.stop]),
                self.rows(distinct[block], run),
            )
            values[order[span]] = rows[row_of[span] - block.start, items[order[span]]]

        run.map(pick, user_blocks(len(distinct), self.rows(users[:1], run).shape[1]))
        return values

    def rows(self, users: Ints, run: Run) -> Floats:
        """Return (len(users), n_items) ratings. The caller keeps blocks of users small."""
        raise NotImplementedError

    def fold_in(self, newcomers: Ratings, run: Run) -> "RatingModel":
        """Return a model whose users are the rows of `newcomers`, with no refit."""
        raise NotImplementedError

    def deviations(self, users: Ints, items: Ints, run: Run) -> Floats | None:
        """Return each pair's predictive standard deviation, or None if the model has none."""
        return None


Fit = Callable[[Ratings, Run], RatingModel]


class FilledMatrix(RatingModel):
    """The matrix that a table method completed.

    Attributes:
        values: (n_users, n_items).
        rated: the items that have a rating, which are the table's columns.
        centre: the mean rating, which the other items get.
        model: what fills the rows of newcomers.
    """

    values: Annotated[Floats, "(users, items)"]
    rated: Annotated[Ints, "(rated) below items"]
    centre: float
    model: Annotated[Model, "p=rated q=_ users=_ items=_"]

    def predict(self, users: Ints, items: Ints, run: Run, times: Floats | None = None) -> Floats:
        return self.values[users, items]

    def rows(self, users: Ints, run: Run) -> Floats:
        return self.values[users]

    def fold_in(self, newcomers: Ratings, run: Run) -> RatingModel:
        _require_room(newcomers, "This method", "Give fewer users at once, or use auto")
        table = Table.of(newcomers.to_dense()[:, self.rated])
        filled = self.model.fill(table, run) if table.wanted.any() else table.values
        return replace(self, values=_widened(newcomers, filled, self.rated, self.centre))


class ImputedFirst(RatingModel):
    """A recommender that learnt from the matrix that an imputer completed."""

    imputer: RatingModel
    recommender: RatingModel
    scale: tuple[float, float]

    def predict(self, users: Ints, items: Ints, run: Run, times: Floats | None = None) -> Floats:
        return self.recommender.predict(users, items, run)

    def rows(self, users: Ints, run: Run) -> Floats:
        return self.recommender.rows(users, run)

    def fold_in(self, newcomers: Ratings, run: Run) -> RatingModel:
        imputer = self.imputer.fold_in(newcomers, run)
        completed = _completed(imputer, newcomers, self.scale, run)
        return ImputedFirst(imputer, self.recommender.fold_in(completed, run), self.scale)


def fit_as_table(name: str, fill_table: Callable[[Table], Fill], ratings: Ratings) -> RatingModel:
    """Serve a table method as a recommender."""
    _require_room(ratings, name, "Use auto, bayes-mf, softimpute-als or item-knn")
    rated = np.flatnonzero(ratings.item_counts)
    fill = fill_table(Table.of(ratings.to_dense()[:, rated]))
    assert fill.model is not None
    centre = float(ratings.values.mean())
    return FilledMatrix(_widened(ratings, fill.values, rated, centre), rated, centre, fill.model)


def fit_after_imputing(fit: Fit, fit_imputer: Fit, ratings: Ratings, run: Run) -> RatingModel:
    """Complete the matrix with one method, and learn from the result with another."""
    _require_room(ratings, "Imputing first", "Leave the imputer out")
    imputer = fit_imputer(ratings, run.child(0))
    completed = _completed(imputer, ratings, ratings.scale, run)
    return ImputedFirst(imputer, fit(completed, run.child(1)), ratings.scale)


def user_blocks(n_users: int, n_items: int) -> list[slice]:
    """Cut users into blocks whose dense rows are small enough to hold."""
    fitting = _BLOCK_CELLS / max(n_items, 1)
    # With very many items, a few more users a block save reading the items' factors so often.
    size = max(fitting, min(8 * fitting, 16))
    return blocks(n_users, int(np.clip(size, 1, _BLOCK_USERS)))


def rows_of(model: RatingModel, users: Ints, n_items: int, run: Run) -> Floats:
    """Return the rows of any number of users, worked out a block at a time."""
    parts = run.map(lambda block: model.rows(users[block], run), user_blocks(len(users), n_items))
    return np.vstack([np.empty((0, n_items)), *parts])


def _require_room(ratings: Ratings, subject: str, way_on: str) -> None:
    if ratings.n_users * ratings.n_items > MOST_CELLS or ratings.n_items > MOST_ITEMS:
        raise FillinError(
            f"{subject} needs the whole matrix, and {ratings.n_users:,} users by "
            f"{ratings.n_items:,} items is too large to hold (the limits are {MOST_CELLS:,} cells "
            f"and {MOST_ITEMS:,} items). {way_on}, which keeps the ratings sparse."
        )


def _widened(ratings: Ratings, filled: Floats, rated: Ints, centre: float) -> Floats:
    values = np.full((ratings.n_users, ratings.n_items), centre)
    values[:, rated] = filled
    values[ratings.users, ratings.items] = ratings.values
    return values


def _completed(
    imputer: RatingModel, ratings: Ratings, scale: tuple[float, float], run: Run
) -> Ratings:
    matrix = rows_of(imputer, np.arange(ratings.n_users), ratings.n_items, run).clip(*scale)
    matrix[ratings.users, ratings.items] = ratings.values
    return Ratings.from_dense(matrix)
