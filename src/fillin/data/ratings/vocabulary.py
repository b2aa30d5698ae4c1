"""Ids, translated once into positions and back."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from fillin.core.arrays import Array, Ints
from fillin.core.errors import FillinError, UnknownIdWarning, listed, warn
from fillin.core.records import Record
from fillin.data.frames.cells import spelling

_INTEGER = re.compile(r"0|-?[1-9]\d{0,17}")


class Vocabulary(Record):
    """Distinct ids: an array of numbers, or a tuple of anything else."""

    ids: Array | tuple[Any, ...]

    @classmethod
    def of(cls, column: Any) -> tuple["Vocabulary", Ints]:
        """Return the distinct ids and each row's position among them, -1 for a gap.

        Ids are sorted, so that results do not depend on the order of the rows.
        """
        import pandas as pd

        try:
            positions, distinct = pd.factorize(as_ids(column), sort=True)
        except TypeError:
            raise FillinError("Ids must be numbers or text, not lists or mappings.") from None
        ids = np.asarray(distinct)
        if ids.dtype == object:
            ids = np.asarray(as_ids(ids.tolist()))  # Integers, once their gaps are gone.
        vocabulary = cls(ids if ids.dtype.kind in "iuf" else tuple(distinct.tolist()))
        return vocabulary, positions.astype(np.int32)

    def __len__(self) -> int:
        return len(self.ids)

    def positions(self, other: "Vocabulary") -> Ints:
        """Look up the other's ids, giving -1 for an unknown one.

        An id that is not there as given is looked up by its spelling, so 196 finds "196".
        """
        return np.array([self._position(one) for one in other.as_list], np.int32)

    def extended(self, other: "Vocabulary") -> tuple["Vocabulary", Ints]:
        """Return these ids followed by the other's new ones, and where the other's now stand."""
        positions = self.positions(other)
        new = np.flatnonzero(positions < 0)
        if not len(new):
            return self, positions
        added = [other.as_list[position] for position in new]
        positions[new] = len(self) + np.arange(len(new))
        if isinstance(self.ids, tuple):
            as_text = all(isinstance(one, str) for one in self.ids)
            return Vocabulary((*self.ids, *(map(spelling, added) if as_text else added))), positions
        if not all(_is_integer(one) or _INTEGER.fullmatch(spelling(one)) for one in added):
            return Vocabulary((*self.as_list, *added)), positions
        return Vocabulary(np.append(self.ids, [int(one) for one in added])), positions

    def find(self, ids: Any) -> "Found":
        """Look up one id, or a collection or series of them."""
        asked, mentions = Vocabulary.of(ids)
        if (mentions < 0).any():
            raise FillinError("One of the ids that were asked for is a gap.")
        positions = self.positions(asked)[mentions]
        if (positions < 0).any():
            return Found(asked, mentions, positions)
        return Found(self, positions, positions)

    def find_each(self, ids: Any) -> "Found":
        """Look ids up, keeping the first mention of each. None stands for all of them."""
        if ids is None:
            return Found(self, np.arange(len(self)), np.arange(len(self)))
        found = self.find(ids)
        first = np.sort(np.unique(found.mentions, return_index=True)[1])
        return Found(found.asked, found.mentions[first], found.positions[first])

    def twins(self) -> tuple[str, str] | None:
        """Return two ids that a reader would take for one, if there are any."""
        first: dict[str, str] = {}
        for one in self.ids if isinstance(self.ids, tuple) else ():
            if isinstance(one, str):
                plain = " ".join(unicodedata.normalize("NFKC", one).casefold().split())
                if first.setdefault(plain, one) != one:
                    return first[plain], one
        return None

    def column(self, positions: Ints, library: str) -> Any:
        """Return the ids at `positions`, ready to be a column of a frame of `library`."""
        if isinstance(self.ids, np.ndarray):
            return self.ids[positions]
        if library not in self._columns:
            backend: Any = library
            ids = self.as_list
            if library != "pandas" and len({isinstance(one, str) for one in ids}) > 1:
                ids = list(map(spelling, ids))  # Only pandas holds numbers and text together.
            self._columns[library] = nw.new_series("id", ids, backend=backend)
        column = self._columns[library]
        if library == "pandas":  # A series would bring its index along.
            return column.to_native().array.take(positions)
        return column[positions.astype(np.int64)]

    def column_with_gaps(self, positions: Ints, library: str) -> Any:
        """Like `column`, with a gap for position -1."""
        import pandas as pd

        if (positions >= 0).all():
            return self.column(positions, library)
        ids = [None if position < 0 else self.as_list[position] for position in positions]
        return pd.array(ids) if library == "pandas" else ids

    @cached_property
    def as_list(self) -> list[Any]:
        """The ids as Python values."""
        return self.ids.tolist() if isinstance(self.ids, np.ndarray) else list(self.ids)

    def _position(self, one: Any) -> int:
        position = self._by_value.get(one)
        return self._by_spelling.get(spelling(one), -1) if position is None else position

    @cached_property
    def _by_value(self) -> dict[Any, int]:
        return {one: position for position, one in enumerate(self.as_list)}

    @cached_property
    def _by_spelling(self) -> dict[str, int]:
        return {spelling(one): position for position, one in enumerate(self.as_list)}

    @cached_property
    def _columns(self) -> dict[str, Any]:
        return {}


@dataclass(frozen=True)
class Found:
    """Ids that were looked up.

    Attributes:
        asked: distinct ids that include them: the vocabulary itself, if all are known.
        mentions: for each id that was given, its position in `asked`.
        positions: likewise, its position in the vocabulary, or -1.
    """

    asked: Vocabulary
    mentions: Ints
    positions: Ints

    def repeated(self, count: int) -> "Found":
        """Let one id stand for `count` mentions."""
        mentions, positions = (np.resize(part, count) for part in (self.mentions, self.positions))
        return Found(self.asked, mentions, positions)

    def column(self, rows: Ints | slice, library: str) -> Any:
        """Return some of the mentions as a column of a frame of `library`."""
        return self.asked.column(self.mentions[rows], library)

    @property
    def unknown(self) -> list[Any]:
        """The ids that are unknown."""
        return [self.asked.as_list[one] for one in np.unique(self.mentions[self.positions < 0])]

    def warn_of_unknown(self, what: str, consequence: str) -> None:
        """Name the unknown ids, if there are any, and say what becomes of them."""
        if unknown := self.unknown:
            warn(
                f"Unknown {what}: {listed(map(repr, unknown), most=5)}. {consequence}",
                kind=UnknownIdWarning,
            )


def paired(users: Found, items: Found) -> tuple[Found, Found]:
    """Line users up with items. One of either may stand against many of the other."""
    counts = len(users.positions), len(items.positions)
    if counts[0] != counts[1] and 1 not in counts:
        raise FillinError(f"{counts[0]} users and {counts[1]} items do not make pairs.")
    count = counts[1] if counts[0] == 1 else counts[0]
    return users.repeated(count), items.repeated(count)


def as_ids(ids: Any) -> Any:
    """Turn one id, or a collection or series of them, into a NumPy or pandas array."""
    import pandas as pd

    if isinstance(getattr(ids, "dtype", None), pd.CategoricalDtype):
        return np.asarray(ids.astype(object))  # To be sorted by value, not as its categories are.
    if isinstance(ids, pd.Series | pd.Index):
        return ids.to_numpy() if isinstance(ids.dtype, np.dtype) else ids.array
    if isinstance(ids, np.ndarray | pd.api.extensions.ExtensionArray):
        return ids.ravel()
    series = nw.from_native(ids, allow_series=True, pass_through=True)
    if isinstance(series, nw.DataFrame):
        if len(series.columns) != 1:
            raise FillinError("Ids come as one column or a list, not as a whole frame.")
        return as_ids(series[:, 0].to_native())
    if isinstance(series, nw.Series):
        # NumPy would hold integers with gaps as floats, and round the long ones.
        exact = series.dtype.is_integer() and series.null_count()
        return as_ids(series.to_list() if exact else series.to_pandas())
    values: list[Any] = [ids] if isinstance(ids, str | bytes) or not np.iterable(ids) else list(ids)
    if all(_is_integer(one) for one in values):
        return np.array(values, np.int64)
    return np.fromiter(values, object, len(values))


def _is_integer(one: Any) -> bool:
    return isinstance(one, int | np.integer) and not isinstance(one, bool) and abs(int(one)) < 2**63
