"""Read one column of any frame library into plain arrays."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import narwhals.stable.v2 as nw
import numpy as np

from fillin.core.arrays import Array, Bools, Floats

Form = Literal["float", "integer", "date", "duration", "text", "category", "boolean", "other"]

# From here on, a float cannot tell neighbouring integers apart.
LONG = 2**53


@dataclass(frozen=True)
class Cells:
    """One column's content, in the same form whichever library held it.

    Attributes:
        form: what the column's type says about it.
        numbers: (n,), with NaN for a gap: the values; seconds for dates (since 1970 UTC)
            and durations; or positions in `categories`.
        categories: the distinct values of a text, category or boolean column.
        ordered: whether the type gives the categories an order.
        capacity: the least and greatest number that the type can hold.
        zone: the time zone of dates that have one.
        exact: for integers that `numbers` has rounded, the same cells as categories.
    """

    form: Form
    numbers: Floats
    categories: tuple[Any, ...] = ()
    ordered: bool = False
    capacity: tuple[float, float] = (-np.inf, np.inf)
    zone: Any = None
    exact: "Cells | None" = None

    @cached_property
    def gaps(self) -> Bools:
        return np.isnan(self.numbers)

    @property
    def observed(self) -> Floats:
        return self.numbers.take((~self.gaps).nonzero()[0])

    def as_categories(self) -> "Cells":
        """Return the cells with each distinct value as a category."""
        if self.form in ("text", "category", "boolean"):
            return self
        if self.exact:
            return self.exact
        seen = ~self.gaps
        codes = np.full(len(seen), np.nan)
        distinct, codes[seen] = np.unique(self.numbers[seen], return_inverse=True)
        categories = distinct.astype(np.int64) if self.form == "integer" else distinct
        return Cells("category", codes, tuple(categories.tolist()))

    def by_category(self, numbers: Any) -> Floats:
        """Give each cell the number that stands at its category's position."""
        positions = np.fmin(self.numbers, len(self.categories)).astype(np.intp)
        return np.append(numbers, np.nan)[positions]


def read_array(values: Array) -> Cells:
    """Read a NumPy column of floats or integers."""
    if values.dtype.kind == "f":
        return _floats(values.astype(np.float64), values.dtype.itemsize)
    return _integers(values.astype(np.float64), values.dtype.name, values)


def read_narwhals(column: Any) -> Cells:
    """Read a polars or Arrow column. Numbers need no pandas, which is slow to load."""
    dtype, native = column.dtype, column.to_native()
    if dtype.is_numeric():
        if column.implementation.is_polars():
            numbers = column.cast(nw.Float64).to_numpy()
        else:
            numbers = native.cast("float64", safe=False).to_numpy()
        if dtype == nw.Decimal:
            most = (10**dtype.precision - 1) / 10**dtype.scale
            return Cells("float", numbers, capacity=(-most, most))
        if not dtype.is_integer():
            return Cells("float", numbers)
        return _integers(numbers, str(dtype).lower().replace("128", "64"), column)
    if dtype.is_nested():
        return _opaque(column.is_null().to_numpy())
    return read_pandas(native.to_pandas())


def read_pandas(series: Any) -> Cells:
    """Read a pandas column by its type or, for Python objects, by what they turn out to be."""
    import pandas as pd

    dtype = series.dtype
    if isinstance(dtype, pd.SparseDtype):
        return read_pandas(series.sparse.to_dense())
    if dtype.kind in "fiu":
        numbers = series.to_numpy(np.float64, na_value=np.nan)
        if dtype.kind == "f":
            return _floats(numbers, dtype.itemsize)
        return _integers(numbers, getattr(dtype, "numpy_dtype", dtype).name, series)
    if isinstance(dtype, pd.CategoricalDtype):
        return _coded(series.array)
    content = pd.api.types.infer_dtype(series, skipna=True)
    if dtype.kind == "M" or content in ("date", "datetime", "datetime64"):
        return _dates(series)
    if isinstance(dtype, pd.PeriodDtype):
        return _dates(series.dt.to_timestamp())
    if dtype.kind == "m" or content in ("timedelta", "timedelta64"):
        lengths = pd.TimedeltaIndex(series)
        seconds = np.asarray(lengths) / np.timedelta64(1, "s")
        return Cells("duration", seconds, capacity=_seconds_held(lengths.unit))
    if content in ("floating", "integer", "integer-na", "mixed-integer-float", "decimal", "empty"):
        return _number_objects(series, whole=content.startswith("integer"))
    if content == "bytes":
        return _opaque(series.isna())
    return _categories(series, content)


def _floats(numbers: Floats, size: int) -> Cells:
    most = float(np.finfo(f"f{size}").max) if size < 8 else np.inf
    return Cells("float", numbers, capacity=(-most, most))


def _integers(numbers: Floats, type_name: str, values: Any) -> Cells:
    limits = np.iinfo(type_name)
    # The greatest int64 would round up, to a float that does not fit.
    cells = Cells("integer", numbers, capacity=(limits.min, np.nextafter(limits.max + 1.0, 0) // 1))
    if limits.bits < 64 or not np.count_nonzero(np.abs(numbers) >= LONG):
        return cells
    import pandas as pd

    plain = values.to_list() if hasattr(values, "to_list") else values.tolist()
    return replace(cells, exact=_categories(pd.Series(plain, dtype=object), "categorical"))


def _number_objects(series: Any, whole: bool) -> Cells:
    objects = series.astype(object).where(series.notna())
    try:
        numbers = objects.to_numpy(np.float64)
    except OverflowError:
        return _opaque(series.isna())
    if not whole:
        return Cells("float", numbers)
    return replace(_integers(numbers, "int64", objects), capacity=(-np.inf, np.inf))


def _dates(series: Any) -> Cells:
    import pandas as pd

    if series.dtype == object:
        zone = getattr(next(iter(series.dropna()), None), "tzinfo", None)
        moments = pd.DatetimeIndex(pd.to_datetime(series, utc=True))
    else:
        moments = pd.DatetimeIndex(series)
        zone = moments.tz
    ticks = moments.to_numpy("M8[us]")
    seconds = np.where(np.isnat(ticks), np.nan, ticks.view(np.int64) / 1e6)
    return Cells("date", seconds, capacity=_seconds_held(moments.unit), zone=zone)


def _seconds_held(unit: Any) -> tuple[float, float]:
    """Return the range of 64-bit ticks, less a day for a fill to be rounded in."""
    tick, second, day = (np.timedelta64(1, each) for each in (unit, "s", "D"))
    most = float(np.iinfo(np.int64).max * (tick / second) - day / second)
    return -most, most


def _categories(series: Any, content: str) -> Cells:
    import pandas as pd

    ordered = bool(getattr(series.dtype, "ordered", False))
    try:
        codes, categories = pd.factorize(series, sort=ordered)
    except (TypeError, NotImplementedError):  # Lists, dicts and the like cannot be compared.
        return _opaque(series.isna())
    forms: dict[str, Form] = {"categorical": "category", "boolean": "boolean"}
    form = forms.get(content, "text")
    return Cells(form, np.where(codes < 0, np.nan, codes), tuple(categories.tolist()), ordered)


def _coded(categorical: Any) -> Cells:
    """Read a pandas categorical from its codes, without the categories that do not occur."""
    import pandas as pd

    seen, ordered = categorical.codes >= 0, bool(categorical.ordered)
    numbers = np.full(len(seen), np.nan)
    numbers[seen], used = pd.factorize(categorical.codes[seen], sort=ordered)
    return Cells("category", numbers, tuple(categorical.categories.take(used).tolist()), ordered)


def _opaque(gaps: Any) -> Cells:
    return Cells("other", np.where(gaps, np.nan, 0.0))


def spelling(value: Any) -> str:
    """Write a category or an id as text, with 7.0 as "7"."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
