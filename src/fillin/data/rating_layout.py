"""Tell long ratings from wide ones, and which column is which."""

import re
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fillin.data.frames import Frame
from fillin.errors import FillinError, listed, unknown

# A name is a prefix, a word and a suffix, in any letter case and with any separators. Earlier
# words win.
_WORDS = {
    "user": "user customer client member reviewer visitor viewer reader listener rater shopper "
    "buyer player student person account profile session uid u",
    "item": "item movie film product book isbn asin sku stock song track joke article game anime "
    "business recipe video show course restaurant hotel place content album artist title iid i",
    "rating": "rating rate score star overall grade vote value r",
    "time": "timestamp time datetime date ts ratedat createdat unixreviewtime",
    "weight": "weight count play playcount listen listencount view click purchase quantity qty",
}
_PREFIXES = {
    "user": "(id)?",
    "item": "(id)?",
    "rating": "(user|item|book|movie|product|review|star|my)?",
    "time": "(rating|review|event|order|purchase|invoice)?",
    "weight": "(n|num|total)?",
}
_SUFFIXES = {"user": "(id|idx|no|key|code|name)?", "item": "(id|idx|no|key|code|name|title)?"}
_VALUE_ROLES = ("rating", "time", "weight")
_ROW_NAMES = re.compile(r"(?i)|id|name|index|rownames|unnamed: 0")
# User, item, rating and time: a frame with no more columns may be read by their order.
_FEW = 4
# Seconds since 1970 pass this in 1973; no rating does.
_EARLIEST = 1e8


@dataclass(frozen=True)
class Layout:
    """Where things are in a frame of ratings, as `Recommender.fit` documents it.

    None asks for a column to be recognised, and False says that there is none.

    Attributes:
        shape: "long" or "wide".
        tally: in a wide frame, a first column that counts each row's ratings, as Jester has.
    """

    user: Any = None
    item: Any = None
    rating: Any = None
    time: Any = None
    weight: Any = None
    shape: str | None = None
    tally: Any = False

    def names_ratings(self, frame: Frame) -> bool:
        """Tell whether the frame has a column named for users and one named for items."""
        user, item = self._column("user", frame), self._column("item", frame)
        if user is False or item is False:
            return False
        return self._column("rating", frame) is not False or _holds_ids(frame, item)

    def names_items_alone(self, frame: Frame) -> bool:
        """Tell whether the frame has a column named for items, and none that could be users."""
        named = Layout(**{role: self._column(role, frame) for role in _WORDS})
        return named.user is False and named.item is not False and not named.spare(frame)

    def settled(self, frame: Frame) -> "Layout":
        """Return the layout with nothing left to recognise."""
        self._check(frame)
        if self.shape == "wide" or (self.shape is None and self._looks_wide(frame)):
            return self._wide(frame)
        roles = {role: self._column(role, frame) for role in _WORDS}
        named = Layout(**roles, shape="long")
        by_order = named.user is False or named.item is False
        for role in ("user", "item"):
            if roles[role] is False:
                if not named.spare(frame) or len(frame.names) > _FEW:
                    raise FillinError(
                        f"Which column holds the {role}s? Name it with {role}=. "
                        f"The columns are: {listed(frame.names)}."
                    )
                roles[role] = named.spare(frame)[0]
                named = Layout(**roles, shape="long")
        return self._with_values(named, frame, by_order)

    def spare(self, frame: Frame) -> list[Hashable]:
        """Return the columns that have no part: in a wide frame, the items."""
        taken = [name for role in (*_WORDS, "tally") if _is_column(name := getattr(self, role))]
        return [name for name in frame.names if name not in taken]

    def _check(self, frame: Frame) -> None:
        if self.shape not in (None, "long", "wide"):
            raise unknown("layout", self.shape, ["long", "wide"])
        given = [name for role in _WORDS if _is_column(name := getattr(self, role))]
        for name in given:
            if name not in frame.names:
                raise unknown("column", name, frame.names)
            if given.count(name) > 1:
                raise FillinError(f"Column {name!r} cannot play two parts.")
        if _is_column(self.rating) and _is_column(self.weight):
            raise FillinError("weight= is for data with no ratings. Give rating= or weight=.")
        if self.shape == "wide" and self._names_long_columns:
            raise FillinError("In a wide layout the columns are the items; only user= names one.")

    @property
    def _names_long_columns(self) -> bool:
        return any(_is_column(getattr(self, role)) for role in ("item", *_VALUE_ROLES))

    def _column(self, role: str, frame: Frame) -> Any:
        if (given := getattr(self, role)) is not None:
            return given
        plain = {re.sub(r"[\W_]", "", str(name).lower()): name for name in self.spare(frame)[::-1]}
        for word in _WORDS[role].split():
            pattern = re.compile(_PREFIXES[role] + word + _SUFFIXES.get(role, "") + "s?")
            matches = [spelling for spelling in plain if pattern.fullmatch(spelling)]
            if matches and (len(word) > 1 or len(frame.names) <= _FEW):
                return plain[min(matches, key=lambda spelling: (len(spelling), spelling))]
        return False

    def _looks_wide(self, frame: Frame) -> bool:
        if self._names_long_columns or self.names_ratings(frame) or len(frame.names) < 2:
            return False
        if any(not _holds_numbers(frame, name) for name in frame.names[1:_FEW]):
            return False
        first, second = frame.names[:2]
        if not (_holds_ids(frame, first) and _holds_ids(frame, second)):
            return True
        if self._column("rating", frame) is not False:
            return False
        if len(frame.names) > _FEW:
            return True
        # A long frame has a row for each rating, so no gaps; a wide one, a row for each user.
        has_gaps = any(frame.cells(name).gaps.any() for name in frame.names)
        return has_gaps and not (_repeats(frame, first) and _names_users(self, frame, first))

    def _wide(self, frame: Frame) -> "Layout":
        wide = Layout(self._column("user", frame), False, self.rating, False, False, "wide")
        if self.user is None and wide.user is False and _names_rows(frame):
            wide = replace(wide, user=frame.names[0])
        spare = wide.spare(frame)
        columns = map(frame.cells, spare)
        if all(cells.form == "boolean" and not cells.gaps.any() for cells in columns):
            return replace(wide, rating=False)  # Ticks say who has what, not who likes it.
        return replace(wide, tally=spare[0]) if _is_tally(frame, spare) else wide

    def _with_values(self, named: "Layout", frame: Frame, by_order: bool) -> "Layout":
        """Settle the rating, time and weight, once the user and item are known."""
        if _is_column(self.weight):
            return replace(named, rating=False)
        if named.rating is not False:
            named = replace(named, weight=False)
        spare = {name: frame.cells(name) for name in named.spare(frame)}
        numbers = [name for name, cells in spare.items() if cells.form in ("float", "integer")]
        moments = [name for name in numbers if (spare[name].numbers > _EARLIEST).all()]
        if by_order and moments and self.time is None and named.time is False:
            named = replace(named, time=moments[0])
        numbers = [name for name in numbers if name not in moments]
        if self.rating is False or named.rating is not False or named.weight is not False:
            return named
        if by_order and (others := numbers or [name for name in spare if spare[name].labels]):
            return replace(named, rating=others[0])
        if numbers:
            raise FillinError(
                f"Does column {numbers[0]!r} hold ratings? Say rating={numbers[0]!r} if so, "
                f"weight={numbers[0]!r} if it holds counts, or rating=False to leave it out."
            )
        return named


def _is_column(name: Any) -> bool:
    return name is not None and name is not False


def _holds_numbers(frame: Frame, name: Hashable) -> bool:
    cells = frame.cells(name)
    return cells.form in ("float", "integer", "boolean") or bool(cells.gaps.all())


def _holds_ids(frame: Frame, name: Hashable) -> bool:
    """Tell text and whole numbers with few gaps from a column of a wide matrix."""
    cells = frame.cells(name)
    if cells.form != "float" and cells.form != "integer":
        return cells.form != "boolean"
    gaps = cells.gaps
    whole = cells.form == "integer" or not (cells.numbers[~gaps] % 1).any()
    return whole and gaps.sum() <= len(gaps) // 10


def _repeats(frame: Frame, name: Hashable) -> bool:
    return len(np.unique(frame.cells(name).numbers)) < frame.n_rows


def _names_users(layout: Layout, frame: Frame, name: Hashable) -> bool:
    user = layout._column("user", frame)
    return frame.cells(name).form == "text" or (user is not False and user == name)


def _names_rows(frame: Frame) -> bool:
    """Tell whether a wide frame's first column holds the users rather than an item."""
    first, *others = frame.names or [None]
    if not others:
        return False
    cells = frame.cells(first)
    if not _holds_numbers(frame, first) or (frame.named and _ROW_NAMES.fullmatch(str(first))):
        return True
    if _repeats(frame, first) or cells.gaps.any() or (cells.numbers % 1).any():
        return False
    greatest = max(np.nanmax(frame.cells(name).numbers, initial=0) for name in others)
    return bool(frame.n_rows > _FEW and cells.numbers.max() > 2 * greatest)


def _is_tally(frame: Frame, names: list[Hashable]) -> bool:
    if len(names) <= _FEW:
        return False
    tally = frame.cells(names[0]).numbers
    counts = np.sum([~frame.cells(name).gaps for name in names[1:]], axis=0)
    # A count may equal the code for a gap, and have been read as one.
    given = ~np.isnan(tally)
    return bool(given.sum() >= 3 and given.mean() > 0.5 and (tally == counts)[given].all())
