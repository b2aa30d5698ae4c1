"""Tell long ratings from wide ones, and which column is which."""

import re
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fillin.data.frames import Frame
from fillin.errors import FillinError, listed, unknown

# Names are matched in lower case, without separators. Earlier words win.
_WORDS = {
    "user": "user u customer client member reviewer visitor viewer reader listener rater shopper "
    "buyer player student person account profile session",
    "item": "item i movie film product book isbn asin sku stock song track joke article game anime "
    "business recipe video show course restaurant hotel place content album artist title",
    "rating": "rating ratings rate score stars star overall grade vote value r",
    "time": "timestamp time datetime date ts ratedat createdat unixreviewtime",
    "weight": "weight count plays playcount listens listencount views clicks purchases quantity qty",
}
_PREFIXES = {
    "user": "(id)?",
    "item": "(id)?",
    "rating": "(user|item|book|movie|product|review|star|my)?",
    "time": "(rating|review|event|order|purchase|invoice)?",
    "weight": "(n|num|total)?",
}
_SUFFIXES = {
    "user": "(id|idx|no|number|key|code|name)?",
    "item": "(id|idx|no|key|code|name|title)?",
}


@dataclass(frozen=True)
class Layout:
    """Where things are in a frame of ratings, as `Recommender.fit` documents it.

    None asks for a column to be recognised, and False says that there is none.
    """

    user: Any = None
    item: Any = None
    rating: Any = None
    time: Any = None
    weight: Any = None
    shape: str | None = None

    def settled(self, frame: Frame) -> "Layout":
        """Return the layout with nothing left to recognise."""
        self._check(frame)
        user = self._column("user", frame)
        item = self._column("item", frame)
        if self._is_wide(frame, user, item):
            if user is False and frame.names and frame.cells(frame.names[0]).form == "text":
                user = frame.names[0]
            return Layout(user, False, self.rating, False, False, "wide")
        by_position = user is False or item is False
        if by_position and len(frame.names) < 2:
            raise FillinError("Ratings need a column of users and a column of items.")
        named = Layout(user, item, *(self._column(role, frame) for role in _VALUE_ROLES), "long")
        for role in ("user", "item"):
            if getattr(named, role) is False:
                spare = named._spare(frame)
                if not spare or len(frame.names) > 4:
                    raise FillinError(
                        f"Which column holds the {role}s? Name it with {role}=. "
                        f"The columns are: {listed(frame.names)}."
                    )
                named = replace(named, **{role: spare[0]})
        return self._with_values(named, frame, by_position)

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

    def _column(self, role: str, frame: Frame) -> Any:
        if (given := getattr(self, role)) is not None:
            return given
        plain = {re.sub(r"[\W_]", "", str(name).lower()): name for name in self._spare(frame)[::-1]}
        for word in _WORDS[role].split():
            pattern = re.compile(_PREFIXES[role] + word + _SUFFIXES.get(role, "") + "s?")
            if matches := [spelling for spelling in plain if pattern.fullmatch(spelling)]:
                return plain[min(matches, key=lambda spelling: (len(spelling), spelling))]
        return False

    def _spare(self, frame: Frame) -> list[Hashable]:
        """Return the columns that have no part yet."""
        taken = [name for role in _WORDS if _is_column(name := getattr(self, role))]
        return [name for name in frame.names if name not in taken]

    def _is_wide(self, frame: Frame, user: Any, item: Any) -> bool:
        if self.shape is not None:
            return self.shape == "wide"
        named_values = any(_is_column(getattr(self, role)) for role in _VALUE_ROLES)
        if named_values or _is_column(self.item) or (user is not False and item is not False):
            return False
        if len(frame.names) < 2:
            return False
        if any(frame.cells(name).form == "text" for name in frame.names[1:4]):
            return False
        if len(frame.names) > 4:
            return frame.named is False or self._column("rating", frame) is False
        if self._column("rating", frame) is not False:
            return False
        cells = [frame.cells(name).numbers for name in frame.names]
        has_gaps = any(np.isnan(numbers).any() for numbers in cells)
        return bool(has_gaps or (cells[0] % 1).any() or (cells[1] % 1).any())

    def _with_values(self, named: "Layout", frame: Frame, by_position: bool) -> "Layout":
        """Settle the rating, time and weight, once the user and item are known."""
        if _is_column(self.weight):
            return replace(named, rating=False)
        if named.rating is not False:
            named = replace(named, weight=False)
        numbers = [
            name for name in named._spare(frame) if frame.cells(name).form in ("float", "integer")
        ]
        moments = [name for name in numbers if (frame.cells(name).numbers > _EARLIEST).all()]
        if by_position and moments and self.time is None and named.time is False:
            named = replace(named, time=moments[0])
        numbers = [name for name in numbers if name not in moments]
        if numbers and self.rating is None and named.rating is False and named.weight is False:
            if not by_position:
                raise FillinError(
                    f"Does column {numbers[0]!r} hold ratings? Say rating={numbers[0]!r} if so, "
                    f"weight={numbers[0]!r} if it holds counts, or rating=False to leave it out."
                )
            return replace(named, rating=numbers[0])
        return named


_VALUE_ROLES = ("rating", "time", "weight")
# Seconds since 1970 pass this in 1973; no rating does.
_EARLIEST = 1e8


def _is_column(name: Any) -> bool:
    return name is not None and name is not False
