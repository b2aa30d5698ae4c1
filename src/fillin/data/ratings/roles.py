"""Tell long ratings from wide ones, and which column is which."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fillin.core.errors import FillinError, listed, unknown
from fillin.core.messages import Argument, Message, Role
from fillin.data.frames.frame import Frame
from fillin.data.ratings import signs
from fillin.data.ratings.event_kinds import holds_kinds
from fillin.data.ratings.times import read_times

# A name is a prefix, a word and a suffix, in any letter case and with any separators. Earlier
# words win.
_WORDS = {
    "user": "user customer client member reviewer visitor viewer reader listener rater shopper "
    "buyer player student person account profile session uid u",
    "item": "item movie film product book isbn asin sku stock song track joke article game anime "
    "business recipe video show course restaurant hotel place content album artist title iid i",
    "rating": "rating rate score star overall grade vote liked value r",
    "time": "timestamp time datetime date ts ratedat createdat unixreviewtime "
    "position sequence seq step day week",
    "weight": "weight count play playcount listen listencount view click purchase quantity qty",
    "event": "event action behavior behaviour interaction activity",
}
_PREFIXES = {
    "user": "(id)?",
    "item": "(id)?",
    "rating": "(user|item|book|movie|product|review|star|my)?",
    "time": "(rating|review|event|order|purchase|invoice)?",
    "weight": "(n|num|total)?",
    "event": "",
}
_SUFFIXES = {
    "user": "(id|idx|no|key|code|name)?",
    "item": "(id|idx|no|key|code|name|title)?",
    "event": "(type|kind|name)?",
}
# Orders are sought last, since they stand for users in a frame that has none.
_ORDER = re.compile(
    r"(?i)invoice|basket|(invoice|basket|order|cart|transaction)\W?_?(id|no|number)"
)
_ROLES = (*_WORDS, "order")
ARGUMENTS = (*_ROLES, "layout", "event_weights")
# Seconds since 1970 pass this in 1973; no rating does.
_EARLIEST = 1e8
_MOST_LONG_COLUMNS = 30


@dataclass(frozen=True)
class ColumnRoles:
    """Where things are in a frame of ratings, as `Recommender.fit` documents it.

    None asks for a column to be recognised, and False says that there is none.

    Attributes:
        layout: "long" or "wide".
        tally: a first column that is left out. In a long frame it numbers the rows; in a wide one
            it counts each row's ratings, as Jester's does.
    """

    user: Any = None
    item: Any = None
    rating: Any = None
    time: Any = None
    weight: Any = None
    layout: str | None = None
    event: Any = None
    event_weights: Mapping[Any, float] | None = None
    order: Any = None
    tally: Any = False

    def __post_init__(self) -> None:
        for role in (*_ROLES, "layout"):
            given = getattr(self, role)
            if np.iterable(given) and not isinstance(given, str | tuple):
                wanted = '"long" or "wide"' if role == "layout" else "the name of a column"
                raise FillinError(Argument(role), f" takes {wanted}, not an array of values.")

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> "ColumnRoles":
        """Build from a user's keywords."""
        for name in arguments.keys() - ARGUMENTS:
            raise unknown("argument", name, ARGUMENTS)
        return cls(**arguments)

    @property
    def named(self) -> dict[str, Any]:
        """The column of each role that has one."""
        return {role: name for role in _ROLES if is_column(name := getattr(self, role))}

    def names_ratings(self, frame: Frame) -> bool:
        """Tell whether the frame has a column named for users and one named for items."""
        user, item = self._column("user", frame), self._column("item", frame)
        if user is False or item is False:
            return False
        return self._column("rating", frame) is not False or signs.holds_ids(frame, item)

    def by_name(self, frame: Frame) -> "ColumnRoles":
        """Return the columns that are given or have a usual name, and False for other roles."""
        return ColumnRoles(**{role: self._column(role, frame) for role in _WORDS})

    def names_items_alone(self, frame: Frame) -> bool:
        """Tell whether the frame has a column named for items, and none that could be users."""
        named = self.by_name(frame)
        return named.user is False and named.item is not False and not named.spare(frame)

    def settled(self, frame: Frame) -> "ColumnRoles":
        """Return the layout with nothing left to recognise."""
        self._check(frame)
        if self.layout == "wide" or (self.layout is None and self._looks_wide(frame)):
            return self._wide(frame)
        roles = {role: self._column(role, frame) for role in _WORDS}
        numbered = signs.numbers_rows(frame) and not any(
            is_column(name) and name == frame.names[0] for name in roles.values()
        )
        roles["tally"] = frame.names[0] if numbered else False
        named = ColumnRoles(**roles, layout="long")
        by_order = named.user is False or named.item is False
        for role in ("user", "item"):
            if roles[role] is False:
                if not named.spare(frame) or len(frame.names) - numbered > signs.FEW:
                    raise _which_column(role, frame)
                spare = named.spare(frame)
                roles[role] = min(spare, key=lambda name: signs.holds_dates(frame, name))
                named = ColumnRoles(**roles, layout="long")
        orders = (name for name in named.spare(frame) if _ORDER.fullmatch(str(name)))
        order = next(orders, False) if self.order is None else self.order
        return self._with_values(replace(named, order=order), frame, by_order)

    def spare(self, frame: Frame) -> list[Hashable]:
        """Return the columns that have no part: in a wide frame, the items."""
        taken = [*self.named.values(), *([self.tally] if is_column(self.tally) else [])]
        return [name for name in frame.names if name not in taken]

    def _check(self, frame: Frame) -> None:
        if self.layout not in (None, "long", "wide"):
            raise unknown("layout", self.layout, ["long", "wide"])
        given = list(self.named.values())
        for name in given:
            if name not in frame.names:
                raise unknown("column", name, frame.names)
            if given.count(name) > 1:
                raise FillinError(f"Column {name!r} cannot play two parts.")
        if is_column(self.rating) and is_column(self.weight):
            raise FillinError("Give ", Role("rating"), " or ", Role("weight"), ", not both.")
        if is_column(self.rating) and is_column(self.event):
            raise FillinError("Give ", Role("rating"), " or ", Role("event"), ", not both.")
        if self.layout == "wide" and self._names_long_columns:
            raise FillinError("A wide layout's columns are items. Only ", Role("user"), " fits.")

    @property
    def _names_long_columns(self) -> bool:
        return bool(self.named.keys() - {"user"})

    def _column(self, role: str, frame: Frame) -> Any:
        if (given := getattr(self, role)) is not None:
            return given
        if role == "event" and (kinds := self._kinds(frame)):
            return kinds[0]
        plain = {re.sub(r"[\W_]", "", str(name).lower()): name for name in self.spare(frame)[::-1]}
        found = []
        for word in _WORDS[role].split():
            pattern = re.compile(_PREFIXES[role] + word + _SUFFIXES.get(role, "") + "s?")
            matches = [spelling for spelling in plain if pattern.fullmatch(spelling)]
            if role == "event":  # A concert's name is no kind of event.
                matches = [one for one in matches if signs.has_few_values(frame, plain[one])]
            if matches and (len(word) > 1 or len(frame.names) <= signs.FEW):
                found += [plain[one] for one in sorted(matches, key=lambda one: (len(one), one))]
        if role == "time" and len(found) > 1:
            found.sort(key=lambda name: read_times(frame.cells(name)) is None)
        return found[0] if found else False

    def _kinds(self, frame: Frame) -> list[Hashable]:
        """Return the columns whose values are the usual kinds of event, whatever their names."""
        names = self.spare(frame)[2:] if len(frame.names) <= _MOST_LONG_COLUMNS else []
        return [name for name in names if holds_kinds(frame.cells(name))]

    def _looks_wide(self, frame: Frame) -> bool:
        if self._names_long_columns or self.names_ratings(frame) or len(frame.names) < 2:
            return False
        if any(not signs.holds_numbers(frame, name) for name in frame.names[1 : signs.FEW]):
            return False
        first, second = frame.names[:2]
        if not (signs.holds_ids(frame, first) and signs.holds_ids(frame, second)):
            return True
        if self._column("rating", frame) is not False:
            return False
        # A long frame has a row for each rating, so few gaps; a wide one, a row for each user.
        narrow = len(frame.names) <= signs.FEW
        complete = not any(frame.cells(name).gaps.any() for name in frame.names)
        if narrow == complete:
            return not narrow
        user = self._column("user", frame)
        named = frame.cells(first).form == "text" or (is_column(user) and user == first)
        users_recur = named and signs.repeats(frame, first)
        return not (users_recur or signs.holds_pairs(frame, first, second))

    def _wide(self, frame: Frame) -> "ColumnRoles":
        user = self._column("user", frame)
        if self.user is None and (user is False or signs.could_be_an_item(frame, user)):
            user = frame.names[0] if signs.names_rows(frame) else False
        wide = ColumnRoles(user, False, self.rating, False, False, "wide", event=False)
        spare = wide.spare(frame)
        columns = map(frame.cells, spare)
        if all(cells.form == "boolean" and not cells.gaps.any() for cells in columns):
            return replace(wide, rating=False)  # Ticks say who has what, not who likes it.
        return replace(wide, tally=spare[0]) if signs.is_tally(frame, spare) else wide

    def _with_values(self, named: "ColumnRoles", frame: Frame, by_order: bool) -> "ColumnRoles":
        """Settle the rating, time and weight, once the user and item are known."""
        if is_column(self.weight) or is_column(self.event):
            named = replace(named, rating=False)
        if named.rating is not False:
            named = replace(named, weight=False, event=False)
        spare = {name: frame.cells(name) for name in named.spare(frame)}
        numbers = [name for name, cells in spare.items() if cells.form in ("float", "integer")]
        moments = [name for name in numbers if (spare[name].numbers > _EARLIEST).all()]
        moments += [name for name in spare if signs.holds_dates(frame, name)]
        if by_order and moments and self.time is None and named.time is False:
            named = replace(named, time=moments[0])
        if self.rating is False or named.named.keys() & {"rating", "weight", "event"}:
            return named
        candidates = [
            name
            for name, cells in spare.items()
            if name not in moments and signs.may_be_ratings(str(name), cells)
        ]
        # Read by order, even text stands where ratings would, and is refused as such.
        if by_order and (
            others := candidates
            or [name for name in spare if spare[name].categories and name not in moments]
        ):
            counts = self.weight is None and signs.holds_counts(spare[others[0]])
            return replace(named, weight=others[0]) if counts else replace(named, rating=others[0])
        if candidates:
            name = candidates[0]
            raise FillinError(
                Message(f"Does column {name!r} hold ratings? Say ", Role("rating", name)),
                Message(" if so, ", Role("weight", name), " if it holds counts, or "),
                Message(Argument("rating", False), " to leave it out."),
            )
        return named


def _which_column(role: str, frame: Frame) -> FillinError:
    wide = Message("say ", Argument("layout", "wide"), " if each is an item")
    ways = Message("Name it with ", Role(role), ", or ", wide)
    return FillinError(f"Which column holds the {role}s? ", ways, f": {listed(frame.names)}.")


def is_column(name: Any) -> bool:
    """Tell a column's name from None and False, though the name be 0."""
    return name is not None and name is not False
