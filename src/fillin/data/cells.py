"""Read one column of any frame library into plain arrays."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import narwhals.stable.v2 as nw
import numpy as np

from fillin.arrays import Array, Bools, Floats

Form = Literal["float", "integer", "date", "duration", "text", "category", "boolean", "other"]


@dataclass(frozen=True)
class Cells:
    """One column's content, in the same form whichever library held it.

    Attributes:
        form: what the column's type says about it.
        numbers: (n,), with NaN for a gap: the values; seconds for dates (since 1970 UTC)
            and durations; or positions in `labels`.
        labels: the distinct values of a text, category or boolean column.
        ordered: whether the type gives the labels an order.
        capacity: the least and greatest number that the type can hold.
    """

    form: Form
    numbers: Floats
    labels: tuple[Any, ...] = ()
    ordered: bool = False
    capacity: tuple[float, float] = (-np.inf, np.inf)

    @cached_property
    def gaps(self) -> Bools:
        return np.isnan(self.numbers)

    def placeholders(self) -> Array:
        """Return a constant of the column's type for each gap: 0, False or "missing"."""
        count = np.count_nonzero(self.gaps)
        if self.form == "text" or self.form == "category":
            return np.full(count, "missing", object)
        types = {"boolean": object, "date": "M8[us]", "duration": "m8[us]"}
        return np.zeros(count, bool).astype(types.get(self.form, "f8"))


def read_cells(column: Any) -> Cells:
    """Read a narwhals series."""
    dtype = column.dtype
    if dtype.is_integer():
        limits = np.iinfo(str(dtype).lower().replace("128", "64"))
        return Cells("integer", _as_floats(column), capacity=(limits.min, limits.max))
    if dtype.is_numeric():
        return Cells("float", _as_floats(column))
    if dtype in (nw.Date, nw.Datetime, nw.Duration):
        return Cells("duration" if dtype == nw.Duration else "date", _as_seconds(column))
    if dtype.is_nested() or dtype == nw.Binary:
        return Cells("other", np.where(column.is_null().to_numpy(), np.nan, 0.0))
    return _read_objects(column)


def _as_floats(column: Any) -> Floats:
    if column.implementation.is_pandas():
        return column.to_native().to_numpy(np.float64, na_value=np.nan)
    return column.cast(nw.Float64).to_numpy()


def _as_seconds(column: Any) -> Floats:
    if column.dtype == nw.Date:
        column = column.cast(nw.Datetime("ms"))
    if getattr(column.dtype, "time_zone", None):
        column = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    moments = _as_pandas(column).to_numpy(f"{'m' if column.dtype == nw.Duration else 'M'}8[us]")
    return np.where(np.isnat(moments), np.nan, moments.view(np.int64) / 1e6)


def _as_pandas(column: Any) -> Any:
    native = column.to_native()
    return native if column.implementation.is_pandas() else native.to_pandas()


def _read_objects(column: Any) -> Cells:
    """Read text, categories, booleans, and Python objects by what they turn out to be."""
    import pandas as pd

    series = _as_pandas(column)
    content = pd.api.types.infer_dtype(series, skipna=True)
    if content in ("floating", "integer", "integer-na", "mixed-integer-float", "decimal", "empty"):
        form: Form = "integer" if content.startswith("integer") else "float"
        return Cells(form, series.astype(object).where(series.notna()).to_numpy(np.float64))
    if content in ("date", "datetime", "datetime64"):
        moments = pd.to_datetime(series, utc=True)
        return Cells("date", _as_seconds(nw.from_native(moments, series_only=True)))
    if content in ("timedelta", "timedelta64"):
        lengths = pd.to_timedelta(series)
        return Cells("duration", _as_seconds(nw.from_native(lengths, series_only=True)))
    ordered = content == "categorical" and bool(series.cat.ordered)
    try:
        codes, labels = pd.factorize(series, sort=ordered)
    except TypeError:  # Lists, dicts and the like cannot be compared.
        return Cells("other", np.where(series.isna(), np.nan, 0.0))
    forms: dict[str, Form] = {"categorical": "category", "boolean": "boolean"}
    form = forms.get(content, "text")
    return Cells(form, np.where(codes < 0, np.nan, codes), tuple(labels.tolist()), ordered)
