"""Cells that are known only to lie between two limits, such as <0.5, 30-39 or 2023-01.

A frame cannot hold one. It has a stand-in within the range there, and the limits in its `attrs`.
"""

import json
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.errors import FillinError, warn
from fillin.core.messages import Argument
from fillin.data.frames.frame import Frame
from fillin.data.frames.pandas_columns import RANGES
from fillin.data.tables.schema import Encoded, named_columns

# A limit that a value cannot reach is moved inwards by this share of its size.
SLIVER = 1e-7


@dataclass(frozen=True)
class Ranges:
    """The ranges among a frame's cells.

    Attributes:
        limits: by column, (2, n) in the numbers of a `Table`, and NaN in the other cells.
        filled: whether a single fill replaces the stand-ins.
        below_limit: the columns, or True for all, whose gaps lie below their least value.
        added: the rows that `frequency` added, whose gaps may be any value.
    """

    limits: Mapping[Hashable, Floats] = field(default_factory=dict)
    filled: bool = False
    below_limit: Any = None
    added: Ints = field(default_factory=lambda: np.zeros(0, np.intp))

    @classmethod
    def of(cls, frame: Frame, below_limit: Any = None) -> Self:
        """Read what `attach` recorded. A range counts as long as its row holds the stand-in."""
        filled, columns = json.loads(getattr(frame.native, "attrs", {}).get(RANGES, "[false, {}]"))
        limits = {}
        for name in sorted(columns.keys() & frame.names):
            index, recorded = frame.native.index, np.array(columns[name])
            labels = index.to_numpy() if index.dtype.kind == "i" else np.arange(frame.n_rows)
            found = recorded.take(recorded[0].searchsorted(labels), axis=1, mode="clip")
            own = found[0] == labels
            if np.array_equal(frame.cells(name).numbers[own], found[1, own]):
                limits[name] = np.where(own, found[2:], np.nan)
            else:
                warn(
                    f"Column {name!r} or the index has changed since the file was read, so its "
                    "censored cells are taken as exact values."
                )
        return cls(limits, filled, None if below_limit is False else below_limit)

    @property
    def rows(self) -> dict[Hashable, Ints]:
        """By column, the rows that hold a stand-in."""
        return {name: np.flatnonzero(~np.isnan(own[0])) for name, own in self.limits.items()}

    def attach(self, data: Any) -> None:
        """Record the limits in a pandas frame, as text, which pandas copies and saves freely."""
        columns = {}
        for name, rows in self.rows.items():
            numbers = Frame(data).cells(name).numbers[rows]
            columns[name] = np.vstack([rows, numbers, self.limits[name][:, rows]]).tolist()
        data.attrs[RANGES] = json.dumps([self.filled, columns])

    def extended(self, sources: Ints, added: Ints) -> Self:
        """Follow a frame to which rows were added."""
        limits = {name: own[:, sources] for name, own in self.limits.items()}
        for own in limits.values():
            own[:, added] = np.nan
        return replace(self, limits=limits, added=added)

    def refuse_filling(self, other: Argument) -> Self:
        """Return no ranges, for an argument under which stand-ins must pass for values."""
        if self.filled or self.below_limit is not None:
            asked = Argument("fill_censored" if self.filled else "below_limit")
            raise FillinError(other, " fills nothing within a range. Leave out ", asked, ".")
        return type(self)()

    def applied(self, rows: Encoded) -> Encoded:
        """Turn the table's ranges into gaps with limits."""
        frame, schema, table = rows
        if not self.limits and self.below_limit is None:
            return rows
        names, ranges = schema.align(frame), np.full((2, *table.values.shape), np.nan)
        for at, column in enumerate(schema.modelled):
            if column.kind != "categorical" and names[column.name] in self.limits:
                ranges[..., at] = self.limits[names[column.name]]
        kinds = {column.name: column.kind for column in schema.columns}
        numbers = [name for name in kinds if kinds[name] == "number"]
        for name in numbers if self.below_limit is True else named_columns(self.below_limit, frame):
            if name not in numbers:
                raise FillinError(Argument("below_limit", name), " needs a column of numbers.")
            gaps, known = np.array(table.gaps[:, at := schema.positions[name]]), table.observed(at)
            gaps[self.added] = False
            ranges[:, gaps, at] = [[least_possible(known)], [known.min()]]
        if not (ranged := ~np.isnan(ranges[0])).any():
            return rows
        wanted = table.wanted | (ranged & [column.fill for column in schema.modelled])
        values, ranges = np.where(ranged, np.nan, table.values), ranges.clip(*table.bounds)
        return rows._replace(table=replace(table, values=values, wanted=wanted, ranges=ranges))


def least_possible(known: Floats) -> float:
    """Return how low a value below a limit can be: above 0 if all are, or 0 if none is less."""
    least = float(known.min())
    return SLIVER * least if least >= 0 else -np.inf
