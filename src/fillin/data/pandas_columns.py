"""Put values or gaps into a pandas frame, keeping its index and types.

pandas spends tens of microseconds on each column that it hands out or takes back, which is more
than a quick method needs to fill it. So the float64 columns travel together, as one block.
"""

from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from fillin.arrays import Array, Floats, Ints
from fillin.data.writeback import type_to_hold


class PandasColumns:
    """The columns of one pandas frame."""

    def __init__(self, frame: Any) -> None:
        self.frame = frame
        self.place = {name: place for place, name in enumerate(frame.columns.tolist())}
        self.is_float = np.array(
            [dtype is np.dtype(float) for dtype in frame.dtypes.tolist()], bool
        )
        self.float_row = self.is_float.cumsum() - 1

    @cached_property
    def block(self) -> Floats:
        """(k, n), the float64 columns."""
        floats = (
            self.frame
            if self.is_float.all()
            else self.frame.take(self.is_float.nonzero()[0], axis=1)
        )
        return np.ascontiguousarray(floats.to_numpy(np.float64).T)

    def floats(self, name: Hashable) -> Floats | None:
        """Return a float64 column's values, which must not be written to; else None."""
        place = self.place[name]
        return self.block[self.float_row[place]] if self.is_float[place] else None

    def with_values(self, changes: Mapping[Hashable, tuple[Ints, Array]]) -> Any:
        """Return a copy with new values at some rows of some columns."""
        block, others = self.block.copy(), {}
        for name, (rows, values) in changes.items():
            place = self.place[name]
            if self.is_float[place] and values.dtype.kind == "f":
                block[self.float_row[place]][rows] = values
            else:
                others[place] = _with_values(self.frame[name], rows, values)
        return self._assemble(block, others)

    def with_gaps(self, hidden: Mapping[Hashable, Ints]) -> Any:
        """Return a copy with gaps; NumPy's integers and booleans become pandas's nullable ones."""
        block, others = self.block.copy(), {}
        for name, rows in hidden.items():
            place = self.place[name]
            if self.is_float[place]:
                block[self.float_row[place]][rows] = np.nan
                continue
            series = self.frame[name]
            if isinstance(series.dtype, np.dtype) and series.dtype.kind in "iub":
                series = series.convert_dtypes()
            others[place] = series.mask(np.isin(np.arange(len(series)), rows))
        return self._assemble(block, others)

    def _assemble(self, block: Floats, others: dict[int, Any]) -> Any:
        import pandas as pd

        result = pd.DataFrame(block.T, index=self.frame.index, copy=False)
        if others or not self.is_float.all():
            untouched = [place for place in np.flatnonzero(~self.is_float) if place not in others]
            changed = pd.DataFrame(others, index=self.frame.index, copy=False)
            parts = [result, self.frame.take(untouched, axis=1), changed]
            order = self.float_row.copy()
            order[[*untouched, *others]] = len(block) + np.arange(len(untouched) + len(others))
            result = pd.concat(parts, axis=1, ignore_index=True).take(order, axis=1)
        result.columns = self.frame.columns
        if type(self.frame) is not pd.DataFrame:
            result = type(self.frame)(result)
        return result.__finalize__(self.frame)


def _with_values(series: Any, rows: Ints, values: Array) -> Any:
    import pandas as pd

    fills: Any = values
    if isinstance(series.dtype, pd.CategoricalDtype):
        fresh = pd.Index(values).unique().difference(series.cat.categories)
        series = series.cat.add_categories(fresh) if len(fresh) else series
    elif values.dtype.kind == "M":
        fills = _as_dates_of(series, pd.DatetimeIndex(values))
    elif values.dtype.kind == "m" and series.dtype.kind == "m":
        fills = pd.TimedeltaIndex(values).as_unit(series.dt.unit)
    elif series.dtype.kind == "f" and type_to_hold(values, np.dtype(float)).kind == "f":
        fills = values.astype(getattr(series.dtype, "numpy_dtype", series.dtype))
    elif series.dtype.kind in "iu":
        fills = values.astype(series.dtype.numpy_dtype) if values.dtype.kind in "fi" else values
    cells = series.array.copy() if hasattr(series.dtype, "na_value") else series.to_numpy(copy=True)
    if len(rows) == len(series) and series.dtype.kind == "f" and fills.dtype.kind != "f":
        # pandas gives the type float to any column of nothing but gaps.
        return pd.Series(fills, index=series.index, name=series.name).infer_objects()
    cells[rows] = fills
    return pd.Series(cells, index=series.index, name=series.name, dtype=series.dtype, copy=False)


def _as_dates_of(series: Any, moments: Any) -> Any:
    """Give moments in UTC the zone, precision or Python type of a column's own dates."""
    if series.dtype == object:
        import pandas as pd

        example = next(iter(series.dropna()), None)
        if example is not None and not hasattr(example, "hour"):
            return moments.date
        zone = getattr(example, "tzinfo", None)
        return pd.Index(moments.tz_localize("UTC").tz_convert(zone), dtype=object).to_numpy()
    if series.dtype.kind != "M":
        return moments
    if str(series.dtype).startswith("date32"):
        return moments.date
    return moments.as_unit(series.dt.unit).tz_localize("UTC").tz_convert(series.dt.tz)
