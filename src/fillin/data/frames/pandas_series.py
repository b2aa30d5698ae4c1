"""Put values or gaps into one pandas column, keeping its type."""

from decimal import Decimal
from typing import Any

import numpy as np

from fillin.core.arrays import Array, Floats, Ints
from fillin.data.frames.cells import read_pandas, spelling
from fillin.data.frames.updates import family_of, misfit


def written(series: Any, rows: Ints, values: Array | None) -> Any:
    """Return the column with `values` at `rows`, or with gaps if they are None."""
    import pandas as pd

    dtype = series.dtype
    if isinstance(dtype, pd.SparseDtype):
        dense = written(series.sparse.to_dense(), rows, values)
        return dense.astype(dtype) if dense.dtype == dtype.subtype else dense
    if values is None:
        if isinstance(dtype, np.dtype) and dtype.kind in "iub":  # These cannot hold a gap.
            series = series.convert_dtypes()
        return series.mask(np.isin(np.arange(len(series)), rows))
    if len(rows) == len(series) and _family(dtype) not in (family_of(values), "any"):
        # A column of nothing but gaps may have been given any type.
        return pd.Series(values, index=series.index, name=series.name).infer_objects()
    try:
        if isinstance(dtype, pd.CategoricalDtype):
            return _with_categories(series, rows, values)
        cells = series.to_numpy(copy=True) if isinstance(dtype, np.dtype) else series.array.copy()
        cells[rows] = _in_type_of(series, values)
    except (TypeError, ValueError):
        raise misfit(series.name, dtype, values) from None
    return pd.Series(cells, index=series.index, name=series.name, dtype=series.dtype, copy=False)


def longer_index(index: Any, sources: Ints, added: Ints, level: int | None, times: Floats) -> Any:
    """Label rows that are taken from `sources`. Those at `added` are new, and have `times`."""
    import pandas as pd

    if level is None and isinstance(index, pd.RangeIndex):
        return pd.RangeIndex(len(sources), name=index.name)
    levels = [pd.Series(index.get_level_values(at)[sources]) for at in range(index.nlevels)]
    if level is not None:
        unit = {"date": "M8[us]", "duration": "m8[us]"}.get(read_pandas(levels[level][:1]).form)
        values = np.rint(times * 1e6).astype(unit) if unit else times
        levels[level] = written(levels[level], added, values)
    elif len(levels) == 1 and index.is_unique:  # A second row must not take a row's label.
        levels[0] = written(levels[0], added, None)
    return pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else pd.Index(levels[0])


def _family(dtype: Any) -> str:
    import pandas as pd

    if isinstance(dtype, pd.CategoricalDtype):
        return "any"
    if isinstance(dtype, pd.PeriodDtype):
        return "date"
    if pd.api.types.is_numeric_dtype(dtype) and dtype.kind != "b":
        return "number"
    if dtype.type is str:
        return "text"
    return {"M": "date", "m": "duration", "b": "boolean"}.get(dtype.kind, "none")


def _with_categories(series: Any, rows: Ints, values: Array) -> Any:
    """Write codes, which spares pandas its checks of each value."""
    import pandas as pd

    cells, fills = series.array, values.tolist()
    known = set(cells.categories.tolist())
    if fresh := [value for value in dict.fromkeys(fills) if value not in known]:
        cells = cells.add_categories(fresh)
        if family_of(values) == _family(own := series.cat.categories.dtype) == "text":
            cells = cells.rename_categories(cells.categories.astype(own))
    code_of = {category: code for code, category in enumerate(cells.categories.tolist())}
    codes = cells.codes.copy()
    codes[rows] = [code_of[value] for value in fills]
    cells = pd.Categorical.from_codes(codes, dtype=cells.dtype, validate=False)
    return pd.Series(cells, index=series.index, name=series.name, copy=False)


def _in_type_of(series: Any, values: Array) -> Any:
    import pandas as pd

    dtype = series.dtype
    if dtype == np.dtype(object):
        return _as_objects_like(series.dropna(), values)
    if values.dtype.kind == "M":
        return _as_dates_of(series, pd.DatetimeIndex(values))
    if values.dtype.kind == "m" and dtype.kind == "m":
        return pd.TimedeltaIndex(values).as_unit(series.dt.unit)
    if dtype.kind in "fiu":
        return values.astype(getattr(dtype, "numpy_dtype", dtype))
    if dtype.type is str and family_of(values) != "text":
        return [spelling(value) for value in values.tolist()]
    if dtype.type is Decimal and values.dtype.kind == "f":
        return _as_decimals(values, dtype.pyarrow_dtype.scale)
    return values


def _as_dates_of(series: Any, moments: Any) -> Any:
    """Give moments in UTC the zone and precision of a column's own dates."""
    import pandas as pd

    if isinstance(series.dtype, pd.PeriodDtype):
        # A period is read as its first moment, so the nearest may be the next one.
        periods = moments.to_period(series.dtype.freq)
        late = moments - periods.start_time > (periods + 1).start_time - moments
        return periods + late.astype(int)
    if series.dtype.kind != "M":
        return moments
    if str(series.dtype).startswith(("date32", "date64")):
        return moments.date
    return moments.as_unit(series.dt.unit).tz_localize("UTC").tz_convert(series.dt.tz)


def _as_objects_like(examples: Any, values: Array) -> Any:
    """Give fills the Python type of a column's own cells: a float cannot be added to a Decimal."""
    import pandas as pd

    if values.dtype == object:
        return values
    if values.dtype.kind == "m":
        return pd.TimedeltaIndex(values).to_numpy(object)
    content = pd.api.types.infer_dtype(examples)
    if values.dtype.kind == "M":
        moments = pd.DatetimeIndex(values, tz="UTC")
        if not any(hasattr(example, "hour") for example in examples):
            return moments.date
        return moments.tz_convert(getattr(examples.iloc[0], "tzinfo", None)).to_numpy(object)
    if content == "decimal":
        return _as_decimals(values, max(-example.as_tuple().exponent for example in examples))
    return [int(value) for value in values] if content == "integer" else values


def _as_decimals(values: Array, places: int) -> list[Decimal]:
    return [Decimal(f"{value:.{max(places, 0)}f}") for value in values]
