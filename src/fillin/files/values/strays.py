"""Cells that are not of their column's kind, and what the user can do about them."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, Self

import pyarrow.compute as pc

from fillin.core.errors import listed
from fillin.core.messages import Argument, Message
from fillin.data.notation import NOT_DETECTED, WORDS
from fillin.files.grid import Texts

_MOST_TEXTS, MOST_NAMED = 20, 5


@dataclass(frozen=True)
class Strays:
    """One column's odd cells.

    Attributes:
        kind: what the others are, as "numbers".
        place: where the first of the distinct `texts` is.
    """

    kind: str
    place: str
    texts: list[str]

    @classmethod
    def among(cls, cells: Texts, values: Any, style: object, place: Callable[[int], str]) -> Self:
        """Collect the cells that gave no value."""
        stray = pc.and_(cells.is_valid(), values.is_null())
        texts = cells.filter(stray).unique()[:_MOST_TEXTS].to_pylist()
        return cls(type(style).__name__.lower(), place(pc.index(stray, True).as_py()), texts)

    @property
    def possible_gaps(self) -> list[str]:
        """Those that could mark a gap. A cell such as "about 3" or "12 lb" holds a value."""
        numeric = self.kind == "numbers"
        texts = [text for text in self.texts if not (numeric and re.search(r"\d", text))]
        # A word such as "none" is a gap as soon as the others are.
        return [text for text in texts if text.lower() not in WORDS] or texts


def on_strays(columns: Mapping[str, Strays], categories: Collection[str] | None = None) -> Message:
    """Name the odd cells of all columns. `categories` are those of the file's text, if known."""
    parts: list[Any] = []
    for name, strays in list(columns.items())[:MOST_NAMED]:
        first, *others = (repr(text[:60]) for text in strays.texts)
        also = f" (and further down {listed(others, _MOST_TEXTS)})" if others else ""
        parts.append(f"Column {name!r} holds {strays.kind}, but {strays.place} has {first}{also}. ")
    if further := list(columns)[MOST_NAMED:]:
        parts.append(f"So it is with {listed(map(repr, further), MOST_NAMED)}. ")
    parts.append("Correct it, or add ")
    if gaps := {name: some for name in columns if (some := columns[name].possible_gaps)}:
        texts = list(dict.fromkeys(text for some in gaps.values() for text in some))
        by_column = Argument("missing", {name: one_or_all(some) for name, some in gaps.items()})
        everywhere = Argument("missing", one_or_all(texts))
        if categories is None or any("=" in text or text in categories for text in texts):
            parts += [by_column, " if it is a gap, or "]
        elif len(gaps) > 1:
            parts += [everywhere, " if it is a gap, or "]
        else:
            parts += [by_column, " if it is a gap (in every column: ", everywhere, "), or "]
        below = {name: text for name in gaps for text in gaps[name] if re.match(NOT_DETECTED, text)}
        if below:
            parts += [Argument("not_missing", below), " if it is below a detection limit, or "]
    as_text = Argument("text", one_or_all(list(columns)))
    return Message(*parts, as_text, " to read the column as text.")


def one_or_all(items: list[Any]) -> Any:
    """Return a list, or its only item, as a user would write it in an argument."""
    return items if len(items) > 1 else items[0]
