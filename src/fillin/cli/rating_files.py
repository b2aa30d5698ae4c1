"""Files of ratings and of titles, as the commands that recommend read them."""

import re
from dataclasses import asdict, dataclass, replace
from typing import Annotated, Any

from fillin.cli.commands import Option
from fillin.cli.console import say
from fillin.cli.options import Reading
from fillin.core.errors import FillinError


@dataclass(frozen=True)
class Roles:
    """The options that say which column is which. Annotate a command's parameter with it."""

    user_column: Annotated[str | None, Option(metavar="NAME", help="Who rated.")] = None
    item_column: Annotated[str | None, Option(metavar="NAME", help="What was rated.")] = None
    rating_column: Annotated[str | None, Option(metavar="NAME", help="The rating.")] = None
    time_column: Annotated[str | None, Option(metavar="NAME", help="When it was given.")] = None
    weight_column: Annotated[
        str | None, Option(metavar="NAME", help="With no ratings, how much each row counts.")
    ] = None
    implicit: Annotated[
        bool, Option("--implicit", help="Rows are purchases, views or plays, not ratings.")
    ] = False
    layout: Annotated[
        str | None, Option(metavar="long|wide", help="A row for each rating, or for each user.")
    ] = None

    def keywords(self) -> dict[str, Any]:
        """Return the arguments of `Recommender.fit` that were given."""
        given = {name.removesuffix("_column"): value for name, value in asdict(self).items()}
        if self.implicit and self.rating_column:
            raise FillinError("Give --implicit or --rating-column, not both.")
        given["rating"] = False if given.pop("implicit") else self.rating_column
        return {role: name for role, name in given.items() if name is not None}


@dataclass(frozen=True)
class Sources:
    """The options for what a recommender learns from besides who had what."""

    items: Annotated[
        str | None, Option(metavar="FILE", help="Attributes of items, with the id first.")
    ] = None
    users: Annotated[
        str | None, Option(metavar="FILE", help="Attributes of users, with the id first.")
    ] = None
    event_column: Annotated[
        str | None, Option(metavar="NAME", help="The kind of event: view, purchase, return...")
    ] = None
    order_column: Annotated[
        str | None, Option(metavar="NAME", help="Which rows were bought together.")
    ] = None
    event_weights: Annotated[
        list[str] | None,
        Option(metavar="KIND=WEIGHT", help="How much a kind of event counts. Repeatable."),
    ] = None
    no_time: Annotated[bool, Option("--no-time", help="Ignore dates and positions.")] = False

    def naming(self, roles: Roles) -> dict[str, Any]:
        """Return the arguments that describe a file of events, of those that were given."""
        if self.no_time and roles.time_column:
            raise FillinError("Give --no-time or --time-column, not both.")
        given = {
            "event": self.event_column,
            "order": self.order_column,
            "event_weights": parse_numbers("--event-weights", self.event_weights),
            "time": False if self.no_time else None,
        }
        return roles.keywords() | {
            name: value for name, value in given.items() if value is not None
        }

    def attributes(self) -> dict[str, Any]:
        """Read the files of attributes."""
        from fillin.files.reading import read

        paths = {"items": self.items, "users": self.users}
        return {side: read(path) for side, path in paths.items() if path}


def parse_numbers(option: str, pairs: list[str] | None) -> dict[str, Any] | None:
    """Turn `genre=3` and the like into a mapping."""
    try:
        parts = (pair.rsplit("=", 1) for pair in pairs or ())
        return {name: int(text) if text.isdigit() else float(text) for name, text in parts} or None
    except ValueError:
        raise FillinError(f"{option} takes NAME=NUMBER, not {pairs}.") from None


def open_ratings(source: str, reading: Reading, naming: dict[str, Any]) -> Any:
    """Read a file into a frame for the recommender, and say which column is taken for what.

    Where a wide file does not name its users or items, they are numbered from 1.
    """
    from fillin.data.frames.frame import Frame
    from fillin.data.ratings.roles import ColumnRoles
    from fillin.files.reading import open_document

    document = reading.open(source)
    frame, found = document.frame, ColumnRoles(**naming)
    if found.names_items_alone(Frame(frame)):
        return frame
    found = found.settled(Frame(frame))
    ids = [name for name in (found.user, found.item) if name is not False]
    codes = [code for code in reading.missing or () if "=" not in code and code != "none"]
    if codes and frame[ids].isna().any(axis=None):
        # A code such as 99 is meant for the ratings, not for user 99.
        values = [name for name in frame.columns if name not in ids]
        narrowed = [f"{name}={code}" for name in values for code in codes]
        kept = [code for code in reading.missing or () if code not in codes]
        frame = open_document(source, replace(reading, missing=kept + narrowed).settings()).frame
    if found.layout == "long":
        say("; ".join(f"{role}: {name}" for role, name in found.named.items()), style="dim")
        return frame
    say("Read as a row for each user and a column for each item.", style="dim")
    if found.tally is not False:
        say(f"Left out {found.tally}, which counts each row's ratings.", style="dim")
        frame = frame.drop(columns=found.tally)
    if not document.has_header:
        items = [name for name in frame.columns if name != found.user]
        frame = frame.rename(columns={name: place for place, name in enumerate(items, 1)})
    return frame.set_axis(range(1, len(frame) + 1))


class Titles:
    """The names of a model's items, from a file of ids and titles."""

    def __init__(self, source: str | None, items: list[Any]) -> None:
        self._of_item: dict[Any, str] = {} if source is None else _read_titles(source, items)
        self._item_of = {title: item for item, title in self._of_item.items()}
        self._spellings = set(map(str, items))

    def item(self, text: str) -> Any:
        """Return the item that the user means by an id or a title."""
        return text if text in self._spellings else self._item_of.get(text, text)

    def shown(self, frame: Any) -> Any:
        """Put titles in place of the items that have one."""
        if not self._of_item:
            return frame
        names = [name for name in ("similar_to", "item", "because") if name in frame]
        return frame.assign(
            **{
                name: frame[name].astype(object).map(self._title, na_action="ignore")
                for name in names
            }
        )

    @property
    def known(self) -> set[str]:
        """Every id and title."""
        return self._spellings | set(self._item_of)

    def _title(self, item: Any) -> str:
        return self._of_item.get(item, str(item))


def _read_titles(source: str, items: list[Any]) -> dict[Any, str]:
    import pandas as pd

    from fillin.files.reading import read

    table = read(source, missing="none")
    named = [name for name in table.columns if re.search(r"(?i)title|name", str(name))]
    others = [name for name in table.columns if name not in named[:1]]
    texts = named or [name for name in others[1:] if not pd.api.types.is_numeric_dtype(table[name])]
    if not texts or not others:
        raise FillinError(f"{source} should have a column of item ids, and then one of titles.")
    pairs = table[[others[0], texts[0]]].dropna().astype(str).to_numpy().tolist()
    # One file may pad its ids with zeros where the other does not.
    titles = {spelling.lstrip("0"): title for spelling, title in pairs} | dict(pairs)
    found = {item: titles.get(str(item), titles.get(str(item).lstrip("0"))) for item in items}
    if not any(found.values()):
        raise FillinError(f"No id in column {others[0]!r} of {source} is one of the items.")
    return {item: title for item, title in found.items() if title is not None}
