"""The one conversion from a user's long, wide or sparse ratings to `Ratings`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from fillin.core.arrays import Floats
from fillin.core.errors import FillinError, listed, warn
from fillin.core.messages import Argument, Role
from fillin.data.frames.frame import Frame
from fillin.data.frames.matrix_columns import is_sparse
from fillin.data.ratings.entries import Entries
from fillin.data.ratings.event_kinds import kind_weights
from fillin.data.ratings.events import Events
from fillin.data.ratings.matrix import Ratings
from fillin.data.ratings.roles import ColumnRoles, is_column
from fillin.data.ratings.times import read_times
from fillin.data.ratings.vocabulary import Vocabulary
from fillin.numerics.fences import fences_of

# An outlier lies this many ranges from the other ratings, so a rare 1 among 4s and 5s is none.
_APART = 5.0
# Up to this share of a column of ratings may be words, which are then slips.
_MOST_WORDS = 0.05


@dataclass(frozen=True)
class Feedback:
    """Ratings, and the ids behind their rows and columns.

    Attributes:
        implicit: whether the values are summed counts or weights rather than ratings.
        repeats: the number of rows that repeated an earlier pair.
        nameless: the number of rows left out for want of a user or an item.
        library: the frame library that results come in.
        outliers: the ratings that were left out as far off the scale, in words.
        events: the log, where `ratings` has summed the events of several times.
        id_columns: the names of a long frame's columns of users and of items.
        orders: orders by items, if there is a column of them.
    """

    ratings: Ratings
    users: Vocabulary
    items: Vocabulary
    implicit: bool = False
    repeats: int = 0
    nameless: int = 0
    library: str = "pandas"
    outliers: tuple[str, ...] = ()
    events: Events | None = None
    id_columns: dict[str, Any] = field(default_factory=dict)
    orders: Ratings | None = None

    @property
    def is_constant(self) -> bool:
        """Whether there are ratings, and all are the same and above 0."""
        return (
            not self.implicit
            and len(self.ratings.items) > 0
            and 0 < self.ratings.scale[0] == self.ratings.scale[1]
        )

    def warn_of_gap_codes(self) -> None:
        """Speak up if the matrix has no gap, and 0 or another number may stand for its gaps."""
        values = self.ratings.values
        if not len(values) or len(values) < len(self.users) * len(self.items):
            return
        low, high = self.ratings.scale
        code = max((low, high), key=lambda end: np.count_nonzero(values == end))
        if low == 0:
            way = Argument("rating", False)
            warn("Zero is a rating, so nothing is left to list. If it is none, say ", way, ".")
        elif low < high and np.count_nonzero(values == code) > max(20, len(values) / 3):
            warn(f"{code:g} is a rating, so nothing is left to list. If it is none, make it a gap.")

    def warn_of_dropped_rows(self) -> None:
        """Say which rows do not count, and which may count for the wrong id."""
        if self.repeats and not self.implicit:
            warn(f"Ratings that repeat a user and item: {self.repeats:,}. The last one counts.")
        if self.nameless:
            warn(f"Rows left out for want of a user or an item: {self.nameless:,}.")
        if self.outliers:
            warn(f"Ratings left out as far off the scale: {listed(self.outliers, most=3)}.")
        if twins := self.users.twins() or self.items.twins():
            warn(
                f"Some ids differ only in case, spaces or encoding, such as {twins[0]!a} and "
                f"{twins[1]!a}. They stay apart."
            )


@dataclass(frozen=True)
class Input:
    """The rows of a user's data, before any is merged or left out."""

    entries: Entries
    users: Vocabulary
    items: Vocabulary
    implicit: bool = False
    library: str = "pandas"
    id_columns: dict[str, Any] = field(default_factory=dict)

    def merged(self) -> Feedback:
        """Leave one entry for each pair of user and item."""
        entries = self.entries
        ratings, events = entries.merged(self.implicit)
        named = (entries.users >= 0) & (entries.items >= 0)
        # Counts that add up to nothing leave no entry, though they are no repeats.
        distinct = (
            entries.merged(False)[0] if self.implicit and (entries.values <= 0).any() else ratings
        )
        repeats = int((named & ~np.isnan(entries.values)).sum()) - len(distinct.items)
        nameless = len(named) - int(named.sum())
        return Feedback(
            ratings,
            self.users,
            self.items,
            self.implicit,
            repeats,
            nameless,
            self.library,
            events=events,
            id_columns=self.id_columns,
            orders=entries.by_order(),
        )


def to_feedback(data: Any, roles: ColumnRoles | None = None) -> Feedback:
    """Convert a frame, a matrix with NaN for gaps, or a SciPy sparse matrix, less its outliers."""
    feedback = read_input(data, roles or ColumnRoles()).merged()
    ratings = feedback.ratings
    low, high = (-np.inf, np.inf) if feedback.implicit else fences_of(ratings.values, _APART)
    far = (ratings.values < low) | (ratings.values > high)
    if not far.any():
        return feedback
    users, items = feedback.users.as_list, feedback.items.as_list
    found = zip(ratings.values[far], ratings.users[far], ratings.items[far], strict=True)
    named = (f"{value:g} (user {users[u]!r}, item {items[i]!r})" for value, u, i in found)
    return replace(feedback, ratings=ratings.where(~far), outliers=tuple(named))


def read_input(data: Any, roles: ColumnRoles) -> Input:
    """Read ratings in any form."""
    if is_sparse(data):
        if given := [*roles.named, *(["event_weights"] if roles.event_weights else [])]:
            raise FillinError("A sparse matrix has no columns to name with ", Role(given[0]), ".")
        return replace(
            _sparse_input(data), implicit=roles.rating is False or data.dtype.kind == "b"
        )
    frame = Frame(_as_table(data, roles))
    settled = roles.settled(frame)
    if roles.event_weights is not None and settled.event is False:
        raise FillinError(
            Argument("event_weights"), " needs a column of kinds: ", Role("event"), "."
        )
    found = (
        _wide_input(frame, settled)
        if settled.layout == "wide"
        else _long_input(frame, settled, roles.event_weights)
    )
    if found.entries.times is None and frame.n_rows and is_column(settled.time):
        problem = f"Column {settled.time!r} holds no dates that can be read in only one way"
        if is_column(roles.time):
            raise FillinError(f"{problem}. Convert it, as pandas.to_datetime does.")
        warn(f"{problem}, so it is left out. Convert it, as pandas.to_datetime does.")
    return replace(found, implicit=settled.rating is False, library=frame.library)


def _as_table(data: Any, roles: ColumnRoles) -> Any:
    """Turn mappings and records into a frame, and bring users and items out of a pandas index."""
    import pandas as pd

    data = list(data) if isinstance(data, Iterator) else data
    if isinstance(data, Mapping) and all(isinstance(own, Mapping) for own in data.values()):
        # Someone with no ratings is kept by a row without one.
        blank = next(({item: np.nan} for own in data.values() for item in own), {})
        rows = [(user, *pair) for user, own in data.items() for pair in (own or blank).items()]
        return pd.DataFrame(rows, columns=["user", "item", "rating"])
    if isinstance(data, Mapping) and all(np.ndim(cells) == 1 for cells in data.values()):
        return _of_columns(data)
    if isinstance(data, np.ndarray) and data.dtype.names:
        return pd.DataFrame(data)
    if isinstance(data, list) and all(isinstance(row, Mapping) for row in data):
        return pd.DataFrame(data)
    if isinstance(data, pd.DataFrame) and data.columns.nlevels == 2:
        # A pivot with no `values=` puts the rating column's name above every item.
        return data.droplevel(0, axis=1) if len(data.columns.unique(0)) == 1 else data
    if isinstance(data, pd.Series):
        return data.reset_index(name=data.name or "rating") if data.index.nlevels == 2 else data
    if isinstance(data, pd.DataFrame) and any(data.index.names) and data.shape[1] < 4:
        flat = data.reset_index(allow_duplicates=True)
        return flat if flat.columns.is_unique and roles.names_ratings(Frame(flat)) else data
    return data


def _of_columns(data: Mapping[Any, Any]) -> Any:
    """Take `{name: cells}` for a long frame only by its names: `{user: items}` looks the same."""
    import pandas as pd

    if len({len(cells) for cells in data.values()}) == 1:
        frame = pd.DataFrame(data)
        if ColumnRoles().names_ratings(Frame(frame)):
            return frame
    raise FillinError(
        "A dict holds the columns user, item and rating, or {user: {item: rating}}. "
        "Turn any other into a frame."
    )


def _sparse_input(matrix: Any) -> Input:
    if matrix.ndim != 2 or matrix.dtype.kind == "c":
        raise FillinError("A sparse matrix of ratings is users by items, and holds real numbers.")
    stored = matrix.tocoo()
    users, items = (Vocabulary(np.arange(count)) for count in matrix.shape)
    entries = Entries(stored.row, stored.col, stored.data.astype(np.float64), matrix.shape)
    return Input(entries, users, items)


def _long_input(frame: Frame, roles: ColumnRoles, weights: Mapping[Any, float] | None) -> Input:
    user_ids, users = Vocabulary.of(id_column(frame, roles.user))
    item_ids, items = Vocabulary.of(id_column(frame, roles.item))
    amount = roles.weight if roles.rating is False else roles.rating
    values = np.ones(frame.n_rows) if amount is False else _numbers(frame, amount)
    if roles.event is not False:
        values = abs(values) * kind_weights(frame.cells(roles.event), weights)
    times = None if roles.time is False else read_times(frame.cells(roles.time))
    orders = None if roles.order is False else Vocabulary.of(id_column(frame, roles.order))[1]
    entries = Entries(users, items, values, (len(user_ids), len(item_ids)), times, orders)
    names = {"user": roles.user, "item": roles.item}
    id_columns = {role: name for role, name in names.items() if isinstance(name, str)}
    return Input(entries, user_ids, item_ids, id_columns=id_columns)


def _wide_input(frame: Frame, roles: ColumnRoles) -> Input:
    if roles.user is not False:
        user_ids, rows = Vocabulary.of(id_column(frame, roles.user))
    elif frame.named and frame.library == "pandas":
        user_ids, rows = Vocabulary.of(frame.native.index)
    else:
        user_ids, rows = Vocabulary.of(np.arange(frame.n_rows))
    names = roles.spare(frame)
    item_ids, columns = Vocabulary.of(names)
    matrix = np.array([_numbers(frame, name) for name in names]).reshape(len(names), frame.n_rows)
    column, row = np.nonzero(~np.isnan(matrix))
    shape = len(user_ids), len(item_ids)
    return Input(
        Entries(rows[row], columns[column], matrix[column, row], shape), user_ids, item_ids
    )


def id_column(frame: Frame, name: Any) -> Any:
    """Return a column as it came: `Frame.cells` would round long integers."""
    if frame.named:
        return nw.from_native(frame.native, eager_only=True).get_column(name).to_native()
    if isinstance(frame.native, list | tuple):
        return [row[name] for row in frame.native]
    return np.asarray(frame.native)[:, name]


def _numbers(frame: Frame, name: Any) -> Floats:
    import pandas as pd

    cells = frame.cells(name)
    if cells.form in ("float", "integer") or cells.gaps.all():
        return cells.numbers
    if not cells.categories:
        raise FillinError(f"Column {name!r} should hold ratings or counts, which are numbers.")
    numbers = cells.by_category(
        pd.to_numeric(pd.Series(cells.categories), errors="coerce").astype(float)
    )
    if not (words := np.flatnonzero(np.isnan(numbers) & ~cells.gaps)).size:
        return numbers
    example = cells.categories[int(cells.numbers[words[0]])]
    if len(words) > _MOST_WORDS * len(numbers):
        problem = f"Column {name!r} should hold ratings or counts, but has {example!r}. "
        raise FillinError(problem, "Name the right one with ", Role("rating"), ".")
    warn(f"Rows left out as {name!r} has no number, such as {example!r}: {len(words):,}.")
    return numbers
