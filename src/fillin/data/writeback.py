"""Put values or gaps into a polars or Arrow column, keeping its type."""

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
    import pyarrow.compute as pc

    native = column.to_native()
    plain = getattr(native.type, "value_type", native.type)
    order = np.arange(len(native))
    order[rows] = len(native) + np.arange(len(rows))
    joined = pa.chunked_array([*native.cast(plain).chunks, *fills.to_native().cast(plain).chunks])
    written = joined.take(order)
    if plain != native.type:  # Encode against the column's own labels, to keep their order.
        labels = native.unify_dictionaries().combine_chunks().dictionary
        labels = pc.unique(pa.concat_arrays([labels, pc.unique(written).drop_null()]))
        codes = pc.index_in(written, labels).combine_chunks().cast(native.type.index_type)
        written = pa.chunked_array(
            [pa.DictionaryArray.from_arrays(codes, labels, ordered=native.type.ordered)]
        )
    return nw.from_native(written, series_only=True).alias(column.name)


def _alike(column: Any, fills: Any) -> bool:
    """Tell whether a column's type can take these fills."""
    if fills.dtype.is_numeric():
        return column.dtype.is_numeric()
    if fills.dtype == nw.String:
        return column.dtype in (nw.String, nw.Categorical, nw.Enum)
    return fills.dtype.is_temporal() and column.dtype.is_temporal()


def blank_cells(column: Any, rows: Ints) -> Any:
    """Return a narwhals series with gaps at `rows`."""
    native = column.to_native()
    if column.implementation.is_polars():
        return nw.from_native(native.clone().scatter(rows, None), series_only=True)
    import pyarrow as pa

    positions = np.arange(len(column))
    blanked = native.take(pa.array(positions, mask=np.isin(positions, rows)))
    return nw.from_native(blanked, series_only=True).alias(column.name)
