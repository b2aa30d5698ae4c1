"""What `fillin recommend` is asked for, and the call that answers it."""

import os
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any

from fillin.cli.commands import Option
from fillin.cli.options import Reading, split_names
from fillin.cli.rating_files import Roles, Titles, open_ratings, parse_numbers
from fillin.cli.spelling import as_words
from fillin.core.errors import FillinError

if TYPE_CHECKING:
    from fillin.recommendation.recommender import Recommender

_FOR_LISTS = ("n", "threshold", "rank_by", "exclude", "among", "include_seen", "max_per", "titles")
# What may be asked for, and the options that apply to each.
_TAKES = {
    "user": (*_FOR_LISTS, "at", "explain"),
    "rate": _FOR_LISTS,
    "new": _FOR_LISTS,
    "similar_to": ("n", "exclude", "among", "max_per", "titles"),
    "basket": ("n", "exclude", "among", "max_per", "titles", "explain"),
    "predict": ("titles",),
    "score": ("n", "threshold"),
}


@dataclass(frozen=True)
class ListRequest:
    """The options that say whose lists to make, and how."""

    user: Annotated[
        list[str] | None, Option(metavar="ID", help="Whose list; everyone's by default.")
    ] = None
    n: Annotated[
        int | None,
        Option("-n", min=1, metavar="N", help="The longest list: 10, or none with --threshold."),
    ] = None
    threshold: Annotated[
        float | None, Option(metavar="T", help="List only items predicted at T or more.")
    ] = None
    rank_by: Annotated[
        str, Option(metavar="appeal|rating", help="Chance of take-up and liking, or the rating.")
    ] = "appeal"
    exclude: Annotated[
        list[str] | None,
        Option(metavar="A,B|FILE", help="Items never to list, or a file of users and theirs."),
    ] = None
    among: Annotated[
        list[str] | None,
        Option(metavar="A,B|FILE", help="The only items to list, or a file of users and theirs."),
    ] = None
    include_seen: Annotated[
        bool, Option("--include-seen", help="List items that the user has had, too.")
    ] = False
    max_per: Annotated[
        list[str] | None,
        Option(metavar="ATTRIBUTE=N", help="List at most N items with one value. Repeatable."),
    ] = None
    at: Annotated[
        str | None, Option(metavar="DATE", help="Use the trends of this date, not the latest.")
    ] = None
    explain: Annotated[
        bool, Option("--explain", help="Give the user's own items that lead to each listed one.")
    ] = False
    reasons: Annotated[
        int, Option(min=1, metavar="N", help="With --explain, the most reasons for an item.")
    ] = 3
    rate: Annotated[
        list[str] | None,
        Option(metavar="ITEM[=RATING]", help="Recommend to one new user who has this. Repeatable."),
    ] = None
    new: Annotated[
        str | None, Option(metavar="FILE", help="Recommend to the new users in this file.")
    ] = None
    similar_to: Annotated[
        list[str] | None, Option(metavar="ITEM", help="List the items most like this one.")
    ] = None
    basket: Annotated[
        list[str] | None, Option(metavar="A,B", help="List what goes with these items.")
    ] = None
    predict: Annotated[
        str | None, Option(metavar="FILE", help="Predict the pairs of user and item in this file.")
    ] = None
    score: Annotated[
        str | None, Option(metavar="FILE", help="Score the lists against these held-out rows.")
    ] = None
    titles: Annotated[
        str | None, Option(metavar="FILE", help="Ids and titles, to show and accept the titles.")
    ] = None

    def check(self, news: str | None) -> None:
        """Refuse options that ask for different things. `news` is a file to update a model with."""
        kinds = [kind for kind in _TAKES if getattr(self, kind)] or ["user"]
        first, *others = (f"--{kind.replace('_', '-')}" for kind in kinds)
        if others:
            raise FillinError(
                f"{first} and {others[0]} ask for different things. Give one of them."
            )
        if news and kinds != ["user"]:
            raise FillinError(f"With --model and {first}, leave out {news}.")
        used = {name: getattr(ListRequest, name) for name in (*kinds, *_TAKES[kinds[0]])}
        used |= {"reasons": ListRequest.reasons} if self.explain else {}
        refuse(as_words(replace(self, **used)), f"with {first}")

    def answer(
        self, model: "Recommender", reading: Reading, roles: Roles, naming: dict[str, Any]
    ) -> Any:
        """Return the frame that the options ask for. `naming` describes a file of newcomers."""
        import pandas as pd

        if self.score:
            test = open_ratings(self.score, reading, naming)
            return pd.DataFrame(
                [model.score(test, self.n or 10, threshold=self.threshold, **naming)]
            )
        titles = Titles(self.titles, model.items_)
        n = self.n or (10 if self.threshold is None else None)
        options = {
            name: _selection(name, getattr(self, name), titles) for name in ("exclude", "among")
        }
        options["max_per"] = parse_numbers("--max-per", self.max_per)
        if self.basket:
            basket = [titles.item(name) for name in split_names(self.basket, titles.known) or ()]
            lists = model.complete_basket(basket, n, **options)
            return titles.shown(
                model.explain(None, lists.item, self.reasons, basket=basket)
                if self.explain
                else lists
            )
        if self.similar_to:
            return titles.shown(
                model.similar_items(map(titles.item, self.similar_to), n, **options)
            )
        if self.predict:
            users, items, at = _pairs(self.predict, reading, roles)
            return titles.shown(model.estimate(users, items, at if model.rates_in_time_ else None))
        options |= {name: getattr(self, name) for name in ("threshold", "rank_by", "include_seen")}
        if self.rate:
            lists = model.recommend_new(_own_ratings(self.rate, titles), n, **options)
        elif self.new:
            lists = model.recommend_new(
                open_ratings(self.new, reading, naming), n, **options, **naming
            )
        else:
            users = split_names(self.user, set(map(str, model.users_)))
            lists = model.recommend(users or model.updated_users_ or None, n, at=self.at, **options)
        return titles.shown(
            _explained(model, lists, self.reasons) if self.explain and len(lists) else lists
        )


def refuse(words: list[str], when: str) -> None:
    """Stop at options that would have no effect."""
    if words:
        raise FillinError(f"{words[0]} has no effect {when}. Leave it out.")


def _explained(model: "Recommender", lists: Any, n: int) -> Any:
    import pandas as pd

    reasons = {
        user: model.explain(user, own, n) for user, own in lists.groupby("user", sort=False).item
    }
    return pd.concat(reasons, names=["user"]).reset_index("user")


def _selection(option: str, given: list[str] | None, titles: Titles) -> Any:
    """Return the items that an option names, or the frame in the file that it names."""
    from fillin.files.reading import read

    if not given:
        return None
    known = titles.known
    if not any(word not in known and os.path.isfile(word) for word in given):
        names = split_names(given, known) or []
        if known.isdisjoint(names):
            raise FillinError(f"--{option} names neither a file nor a known item: {given[0]!r}.")
        return [titles.item(name) for name in names]
    if len(given) > 1:
        raise FillinError(f"--{option} takes items or one file. Put them all in that file.")
    frame = read(given[0], missing="none")
    if not known.isdisjoint(frame.columns):  # The first item looked like a header.
        frame = read(given[0], missing="none", header=False)
    if frame.columns[0] == "column1":
        frame = frame.set_axis(range(frame.shape[1]), axis="columns")
    return frame.map(lambda cell: titles.item(cell) if isinstance(cell, str) else cell)


def _own_ratings(pairs: list[str], titles: Titles) -> Any:
    known = titles.known
    if all(pair in known or "=" not in pair for pair in pairs):
        return [titles.item(pair) for pair in pairs]
    try:
        parts = [pair.rsplit("=", 1) for pair in pairs]
        return {titles.item(item): float(rating) for item, rating in parts}
    except ValueError:
        raise FillinError("--rate takes ITEM=RATING, such as --rate 50=4.5.") from None


def _pairs(path: str, reading: Reading, roles: Roles) -> tuple[Any, Any, Any]:
    from fillin.data.frames.frame import Frame
    from fillin.data.ratings.roles import ColumnRoles

    frame = reading.open(path).frame
    asked = ColumnRoles.of({"rating": False, "layout": "long"} | roles.keywords())
    layout = asked.settled(Frame(frame))
    return frame[layout.user], frame[layout.item], frame.get(layout.time or None)
