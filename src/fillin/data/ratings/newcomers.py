"""Read ratings that came after the fit, against the model's items."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from fillin.core.errors import FillinError, warn
from fillin.data.frames.frame import Frame
from fillin.data.ratings.entries import Entries
from fillin.data.ratings.feedback import Input, read_input
from fillin.data.ratings.roles import ColumnRoles
from fillin.data.ratings.vocabulary import Found, Vocabulary, as_ids

# The id of a newcomer who came without one.
NEWCOMER = "new"


def read_new_events(
    data: Any,
    items: Vocabulary,
    earlier: Mapping[str, Any],
    columns: Mapping[str, Any],
    scale: tuple[float, float] | None,
    growing: bool = False,
) -> Input:
    """Convert one person's mapping, series or list of items, or many people's ratings.

    Args:
        items: the model's. Others are added if `growing`, or else left out with a warning.
        earlier, columns: the arguments that were given at fit, and those given with this data.
        scale: the model's least and greatest rating, or None for implicit feedback.
    """
    if growing and data is None:
        data = np.empty((0, 3 if scale else 2))
    data = _plain(data, earlier, scale is None or growing)
    if growing and not _is_table(data):
        raise FillinError("An update takes rows of users and items, in any form that fit takes.")
    roles = later_roles(data, earlier, columns, implicit=scale is None)
    own = _many(data, items, roles) if _is_table(data) else _one(data)
    entries = own.entries
    given = (entries.users >= 0) & (entries.items >= 0) & ~np.isnan(entries.values)
    if own.implicit and scale is not None and given.any():
        raise FillinError("This model learnt from ratings, so give some: {item: rating, ...}.")
    if _is_table(data) or not np.isfinite(entries.values).all():
        own.merged().warn_of_dropped_rows()
    entries = entries.where(given)
    items, positions = items.extended(own.items) if growing else (items, items.positions(own.items))
    distinct, counts = np.unique(positions[positions >= 0], return_counts=True)
    if (counts > 1).any():
        twice = items.as_list[distinct[counts.argmax()]]
        raise FillinError(f"Item {twice!r} is given both as a number and as text. Use one type.")
    found = Found(own.items, entries.items, positions[entries.items])
    found.warn_of_unknown("items", "They are left out.")
    values = entries.values if scale is None else entries.values.clip(*scale)
    if scale is not None and (values != entries.values).any():
        warn(f"Ratings beyond the scale, {scale[0]:g} to {scale[1]:g}, count as its nearest end.")
    shape = len(own.users), len(items)
    aligned = replace(entries, items=found.positions, values=values, shape=shape)
    return replace(own, entries=aligned.where(found.positions >= 0), items=items)


def later_roles(
    data: Any, earlier: Mapping[str, Any], columns: Mapping[str, Any], implicit: bool
) -> ColumnRoles:
    """Return the `columns` given with later data, and the arguments of the fit that apply to it."""
    names = Frame(data).names if hasattr(data, "columns") else []
    shared = {role: name for role, name in earlier.items() if name is False or name in names}
    roles = ColumnRoles.of({"rating": False if implicit else None, **shared, **columns})
    kinds = roles.by_name(Frame(data)).event if names and "event_weights" in earlier else False
    weights = earlier.get("event_weights") if roles.event_weights is None else roles.event_weights
    if kinds is False or not isinstance(weights, Mapping):
        return roles
    # A kind that the fit knew is no slip, though these few events lack it.
    present = map(str, Frame(data).cells(kinds).as_categories().categories)
    absent = set(map(str, earlier["event_weights"])).difference(present)
    kept = {kind: weight for kind, weight in weights.items() if str(kind) not in absent}
    return replace(roles, event_weights=kept)


def _plain(data: Any, columns: Mapping[str, Any], implicit: bool) -> Any:
    """Bring the forms that look like something else into ones that do not."""
    import pandas as pd

    if not implicit and _is_pairs(data):
        return dict(data)
    if isinstance(data, Mapping) and data and all(np.ndim(cells) == 1 for cells in data.values()):
        return pd.DataFrame(data)
    if isinstance(data, pd.Series) and data.name is not None:
        # A column of items, cut from a long frame, has an index that means nothing.
        given = data.name == columns.get("item")
        if given or ColumnRoles().names_items_alone(Frame(data.to_frame())):
            return data.tolist()
    return data


def _is_pairs(data: Any) -> bool:
    """Tell a list of (item, rating), which for implicit feedback would be (user, item)."""
    return isinstance(data, list | tuple) and all(
        isinstance(row, list | tuple) and len(row) == 2 for row in data
    )


def _is_table(data: Any) -> bool:
    if isinstance(data, Mapping):
        return any(isinstance(own, Mapping) for own in data.values())
    if isinstance(data, list | tuple):
        return bool(data) and isinstance(data[0], list | tuple | Mapping)
    return len(getattr(data, "shape", ())) == 2


def _one(data: Any) -> Input:
    # A pandas series of numbers is a row of a wide frame, unless nothing names its entries.
    labelled = (
        hasattr(data, "items") and type(getattr(data, "index", None)).__name__ != "RangeIndex"
    )
    amounts = dict(data.items()) if labelled else None
    items, positions = Vocabulary.of(as_ids(data) if amounts is None else list(amounts))
    try:
        values = np.array([1] * len(positions) if amounts is None else [*amounts.values()], float)
    except (TypeError, ValueError) as error:
        raise FillinError(f"A rating is a number ({error}).") from None
    entries = Entries(np.zeros_like(positions), positions, values, (1, len(items)))
    return Input(entries, Vocabulary((NEWCOMER,)), items, implicit=amounts is None)


def _many(data: Any, items: Vocabulary, roles: ColumnRoles) -> Input:
    if hasattr(data, "columns"):
        frame = Frame(data)
        if _are_items(frame.names, items) and not roles.names_ratings(frame):
            roles = ColumnRoles(user=False, rating=roles.rating, layout="wide")
        elif roles.names_items_alone(frame):
            data = nw.from_native(data).with_columns(user=nw.lit(NEWCOMER)).to_native()
    return read_input(data, roles)


def _are_items(names: list[Any], items: Vocabulary) -> bool:
    """Tell whether every column is named for an item, and not merely numbered from 0."""
    return names != list(range(len(names))) and not items.find(names).unknown
