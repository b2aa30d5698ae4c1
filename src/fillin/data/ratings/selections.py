"""Read the items that `exclude` or `among` select: the same for everyone, or each user's own."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

import numpy as np

from fillin.core.errors import FillinError, listed
from fillin.core.messages import Argument
from fillin.data.frames.frame import Frame
from fillin.data.ratings.entries import Entries
from fillin.data.ratings.feedback import id_column
from fillin.data.ratings.matrix import Ratings
from fillin.data.ratings.roles import ColumnRoles
from fillin.data.ratings.vocabulary import Found, Vocabulary, as_ids


def selected_ids(
    given: Any, names: Mapping[str, Any], users: Vocabulary, items: Vocabulary, argument: str
) -> tuple[Any, Any]:
    """Return the users and the items of a selection. The users are None if it is for everyone.

    Args:
        names: the columns' names at fit.
        users, items: the known ones. Where they make a frame ambiguous, it is refused.
    """
    import pandas as pd

    given = list(given) if isinstance(given, Iterator | set | frozenset | pd.MultiIndex) else given
    if isinstance(given, Mapping):
        pairs = [(user, item) for user, own in given.items() for item in as_ids(own)]
        return [user for user, _ in pairs], [item for _, item in pairs]
    if isinstance(given, list | tuple) and given and all(map(pd.api.types.is_list_like, given)):
        given = pd.DataFrame(given, dtype=object)
    if isinstance(given, pd.Series | pd.DataFrame) and any(given.index.names):
        levels = Frame(given.index.to_frame(index=False))
        if _recognised(levels, names).named.keys() & {"user", "item"}:
            given = pd.DataFrame(given).reset_index(allow_duplicates=True)
            given = given.loc[:, ~given.columns.duplicated()]
    if len(getattr(given, "shape", ())) != 2 or given.shape[1] == 1:
        return None, given
    frame = Frame(given)
    if frame.names == list(range(len(frame.names))):
        return id_column(frame, 0), id_column(frame, 1)
    roles, advice = _recognised(frame, names), "Name the columns 'item' and, for pairs, 'user'."
    if roles.item is False:
        problem = f" has no column that is named for items: {listed(frame.names, most=5)}. "
        raise FillinError(Argument(argument), problem, advice)
    if roles.user is not False:
        return id_column(frame, roles.user), id_column(frame, roles.item)
    doubts = {"user": users} | (
        {} if roles.item in ("item", names.get("item")) else {"item": items}
    )
    for name, (role, known) in product(roles.spare(frame), doubts.items()):
        if frame.cells(name).form not in ("boolean", "other"):
            is_known = known.positions(Vocabulary.of(id_column(frame, name))[0]) >= 0
            if is_known.sum() > len(is_known) / 2:
                problem = f" has a column {name!r} that may hold {role}s. "
                raise FillinError(
                    Argument(argument), problem, f"Name it {role!r}, or leave it out."
                )
    return None, id_column(frame, roles.item)


def find_items(ids: Any, items: Vocabulary, argument: str) -> Found:
    """Look up selected items. A mask is refused, since True would be taken for item 1."""
    ids = as_ids(ids)
    if len(ids) and isinstance(ids[0], bool | np.bool_):
        raise FillinError(Argument(argument), " takes the ids of items, not True and False.")
    found = items.find(ids)
    found.warn_of_unknown("items", "They are never listed.")
    return found


def to_rows(
    owners: Any, items: Found, asked: Found, known: Vocabulary, n_items: int, argument: str
) -> Ratings:
    """Return a row of selected items for each user in `asked`.

    Pairs of other `known` users do not matter. Those of unknown users are likely to be a mistake.
    """
    found = asked.asked.find(owners)
    others = known.find(as_ids(owners)[found.positions < 0])
    if len(found.positions) and np.count_nonzero(others.positions < 0) == len(found.positions):
        problem = f" gives items for {listed(map(repr, others.unknown), most=3)}, who get no list. "
        raise FillinError(Argument(argument), problem, "For everyone, give the items alone.")
    others.warn_of_unknown("users", "The items that are selected for them are left out.")
    rows = np.full(len(asked.asked) + 1, -1)
    rows[asked.mentions] = np.arange(len(asked.mentions))
    shape, ones = (len(asked.mentions), n_items), np.ones(len(items.positions))
    return Entries(rows[found.positions], items.positions, ones, shape).merged(False)[0]


def _recognised(frame: Frame, names: Mapping[str, Any]) -> ColumnRoles:
    given = {role: names[role] for role in ("user", "item") if names.get(role, ...) in frame.names}
    return ColumnRoles(**given).by_name(frame)
