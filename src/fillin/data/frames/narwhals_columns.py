"""The columns of a polars frame or an Arrow table, which keep their types."""

from collections.abc import Hashable, Mapping
from contextlib import suppress
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from fillin.core.arrays import Array, Bools, Ints
from fillin.data.frames import arrow_series
from fillin.data.frames.cells import Cells, read_narwhals
from fillin.data.frames.updates import Updates, family_of, misfit

_FAMILIES = {nw.Date: "date", nw.Datetime: "date", nw.Duration: "duration"}
_FAMILIES |= dict.fromkeys([nw.String, nw.Categorical, nw.Enum], "text")


class NarwhalsColumns:
    """The columns of one polars frame or Arrow table, given as a narwhals frame."""

    def __init__(self, frame: Any) -> None:
        self.frame, self.native = frame, frame.to_native()
        self.is_polars = frame.implementation.is_polars()
        self.names: list[Hashable] = list(frame.columns)

    def read(self, name: Hashable) -> Cells:
        """Read one column."""
        return read_narwhals(self.frame.get_column(name))

    def updated(self, updates: Updates) -> Any:
        """Return a copy with new values or gaps at some rows of some columns."""
        # Both libraries borrow the memory of NumPy arrays, which their owner may yet write to.
        every_row = np.arange(len(self.frame))
        columns = {
            name: self.frame.get_column(name)[every_row].to_native()
            for name, dtype in self.frame.schema.items()
            if name not in updates and (dtype.is_numeric() or dtype.is_temporal())
        }
        columns |= {name: self._written(name, *update) for name, update in updates.items()}
        if self.is_polars:
            return self.native.with_columns(list(columns.values()))
        return arrow_series.with_columns(self.native, columns)

    def arranged(self, order: list[Hashable], flags: Mapping[str, Bools]) -> Any:
        """Return the columns in `order`, followed by new boolean ones."""
        place, library = {name: at for at, name in enumerate(self.names)}, self.frame.implementation
        added = (nw.new_series(name, values, backend=library) for name, values in flags.items())
        return self.frame[:, [place[name] for name in order]].with_columns(*added).to_native()

    def _written(self, name: Any, rows: Ints, values: Array | None) -> Any:
        column = self.native[name]
        if values is not None and len(rows) == len(column):
            dtype = self.frame.get_column(name).dtype
            family = "number" if dtype.is_numeric() else _FAMILIES.get(dtype.base_type())
            # A column of nothing but gaps may have been given any type.
            if family != family_of(values) and dtype != nw.Object:
                content = values.tolist() if values.dtype == object else values
                with suppress(TypeError, ValueError):  # Mixed categories take the column's type.
                    return nw.new_series(
                        name, content, backend=self.frame.implementation
                    ).to_native()
        if self.is_polars:
            return _written_in_polars(column, rows, values)
        return arrow_series.written(name, column, rows, values)


def _written_in_polars(column: Any, rows: Ints, values: Array | None) -> Any:
    import polars as pl

    if values is None:
        return column.gather(pl.Series(np.arange(len(column))).scatter(rows, None))
    content = values.tolist() if values.dtype == object else values
    if column.dtype == pl.Object:
        cells = np.fromiter(column, object, len(column))
        cells[rows] = content
        return pl.Series(column.name, cells, pl.Object)
    fills = pl.Series(column.name, content, strict=False)
    if column.dtype == pl.Enum:
        categories = dict.fromkeys([*column.dtype.categories, *fills.cast(pl.String)])
        column = column.cast(pl.Enum(list(categories)))
    if zone := getattr(column.dtype, "time_zone", None):
        fills = fills.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    try:
        return column.clone().scatter(rows, fills.cast(column.dtype))
    except pl.exceptions.InvalidOperationError:
        raise misfit(column.name, column.dtype, values) from None
