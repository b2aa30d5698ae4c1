"""Put values or gaps into a column of any frame library, keeping its type."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from fillin.arrays import Array, Ints


def type_to_hold(values: Array, floats: np.dtype[Any]) -> np.dtype[Any]:
    """Return `floats` if the values are numbers, and the object type if they are not."""
    numeric = values.dtype.kind in "fiu" or all(type(value) in (int, float) for value in values)
    return floats if numeric else np.dtype(object)


def write_cells(column: Any, rows: Ints, values: Array) -> Any:
    """Return a narwhals series with `values` at `rows`."""
    if column.implementation.is_pandas():
        return nw.from_native(_write_pandas(column.to_native(), rows, values), series_only=True)
    content = values.tolist() if values.dtype == object else values
    fills = nw.new_series(column.name, content, backend=column.implementation)
    if column.dtype == nw.Unknown or (len(rows) == len(column) and not _alike(column, fills)):
        return fills  # A column of nothing but gaps may have been given any type.
    if getattr(column.dtype, "time_zone", None):
        fills = fills.dt.replace_time_zone("UTC").dt.convert_time_zone(column.dtype.time_zone)
    if column.implementation.is_polars():
        native = column.to_native()
        return nw.from_native(
            native.clone().scatter(rows, fills.to_native().cast(native.dtype)), series_only=True
        )
    import pyarrow as pa

    native = column.to_native()
    plain = getattr(native.type, "value_type", native.type)
    order = np.arange(len(native))
    order[rows] = len(native) + np.arange(len(rows))
    joined = pa.chunked_array([*native.cast(plain).chunks, *fills.to_native().cast(plain).chunks])
    return nw.from_native(joined.take(order).cast(native.type), series_only=True).alias(column.name)


def _alike(column: Any, fills: Any) -> bool:
    """Tell whether a column's type can take these fills."""
    if fills.dtype.is_numeric():
        return column.dtype.is_numeric()
    if fills.dtype == nw.String:
        return column.dtype in (nw.String, nw.Categorical, nw.Enum)
    return fills.dtype.is_temporal() and column.dtype.is_temporal()


def _write_pandas(series: Any, rows: Ints, values: Array) -> Any:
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


def blank_cells(column: Any, rows: Ints) -> Any:
    """Return a narwhals series with gaps at `rows`."""
    hidden = np.zeros(len(column), bool)
    hidden[rows] = True
    native = column.to_native()
    if column.implementation.is_pandas():
        if native.dtype.kind in "iub":
            native = native.convert_dtypes() if isinstance(native.dtype, np.dtype) else native
        blanked = native.mask(hidden)
    elif column.implementation.is_polars():
        blanked = native.clone().scatter(rows, None)
    else:
        import pyarrow as pa

        blanked = native.take(pa.array(np.arange(len(column)), mask=hidden))
    series = nw.from_native(blanked, series_only=True)
    return series if column.implementation.is_pandas() else series.alias(column.name)
