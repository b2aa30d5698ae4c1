"""A data frame that R saved, in an .rds or .RData file."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from rdata.conversion import DEFAULT_CLASS_MAP, convert
from rdata.parser import DEFAULT_ALTREP_MAP, RObjectType, parse_data

from fillin.core.errors import FillinError
from fillin.files.document import Document
from fillin.files.formats.variables import Clock, StoredVariable
from fillin.files.settings import ReadSettings
from fillin.files.streams import as_damage, chosen
from fillin.files.values.columns import distinct_names
from fillin.files.values.gaps import Codes
from fillin.files.values.parsing import PLENTY
from fillin.files.values.typed import apply_settings

_SECONDS = {"secs": 1, "mins": 60, "hours": 3600, "days": 86400, "weeks": 604800}


def read_r_data(content: bytes, settings: ReadSettings) -> Document:
    """Read the file's data frame, or the one that `sheet` names."""
    extension = ".rda" if content.startswith(b"RD") else ".rds"
    value_of = partial(
        convert, constructor_dict=_CLASSES, default_encoding=settings.encoding or "utf-8"
    )
    # rdata warns of classes such as tibble's.
    with as_damage("the R file"), warnings.catch_warnings(action="ignore"):
        saved = parse_data(content, extension=extension, altrep_constructor_dict=_ALTREPS)
        if not (frames := dict(_frames(saved.object, value_of))):
            raise FillinError("The R file holds no data frame with rows. See as.data.frame().")
        table = _table(frames[chosen(frames, settings.sheet, "data frame")], value_of)
    settings.check_shape(*table.shape)
    names, notes = distinct_names(table.column_names)
    columns, doubts = apply_settings(dict(zip(names, table.columns, strict=True)), settings, "R")
    return Document(columns, notes + doubts)


def _frames(saved: Any, value_of: Callable[..., Any]) -> Iterator[tuple[str, Any]]:
    """Yield the data frames by name: the object itself, or those in a workspace or a list."""

    def attributes(item: Any) -> Any:
        return value_of(item.attributes) if item.attributes else {}

    named = [("", saved)]
    if saved.info.type is RObjectType.VEC and "row.names" not in attributes(saved):
        named = list(zip(attributes(saved).get("names", ()), saved.value, strict=False))
    while saved.info.type is RObjectType.LIST:
        named.append((value_of(saved.tag), saved.value[0]))
        saved = saved.value[1]
    for name, item in named:
        if item.info.type is RObjectType.VEC and len(attributes(item).get("row.names", ())):
            yield str(name), item


def _table(frame: Any, value_of: Callable[..., Any]) -> Any:
    """Convert column by column, since rdata keeps one column for a name. Row names come first."""
    attributes = value_of(frame.attributes)
    rows = np.asarray(attributes["row.names"])
    columns = [("rownames", rows)] if rows.dtype.kind in "UO" else []
    for name, cells in zip(map(str, attributes["names"]), map(value_of, frame.value), strict=True):
        if getattr(cells, "ndim", 1) == 1:
            columns.append((name, cells))
        else:  # A matrix, as from scale() or poly().
            matrix = cells if isinstance(cells, np.ndarray) else cells.to_numpy()
            for number, column in enumerate(matrix.T, 1):
                columns.append((f"{name}.{number}" if matrix.shape[1] > 1 else name, column))
    return pa.table([_column(cells) for _, cells in columns], names=[name for name, _ in columns])


def _column(cells: Any) -> Any:
    if isinstance(cells, pa.Array):
        return cells
    column = pa.array(cells, from_pandas=True)
    if column.type == pa.float64() and len(column) - column.null_count >= PLENTY:
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.int64())  # R keeps most whole numbers as doubles.
    return column


def _numbers(cells: Any) -> Any:
    return np.ma.filled(np.ma.asarray(cells).astype(float), np.nan)


def _moments(seconds: Any, attributes: Any) -> Any:
    zone = str(attributes.get("tzone", [""])[0]) or "UTC"
    return pa.array(Clock("1970", 1).times(_numbers(seconds))).cast(pa.timestamp("us", zone))


def _durations(counts: Any, attributes: Any) -> Any:
    return Clock(None, _SECONDS[attributes["units"][0]]).times(_numbers(counts))


def _labelled(cells: Any, attributes: Any) -> Any:
    """Read a column that haven brought from SPSS or Stata."""
    codes = attributes.get("na_values", ())
    if np.asarray(cells).dtype.kind in "UO":
        return pa.array(cells, mask=pd.Index(cells).isin([*codes, "", None]))
    labels = attributes["labels"].to_series().dropna() if "labels" in attributes else {}
    ranges = [(code, code) for code in codes]
    ranges += [attributes["na_range"]] if "na_range" in attributes else []
    variable = StoredVariable(
        "",
        _numbers(cells),
        labels={float(code): str(text) for text, code in labels.items()},
        missing=[{"lo": low, "hi": high} for low, high in ranges],
    )
    gaps = variable.gaps(Codes())
    return variable.values(gaps, variable.categories(gaps))


def _as_character(state: Any) -> Any:
    """Expand as.character() of numbers, which R defers. rdata spells their NA as "nan" or "--"."""
    info, texts = DEFAULT_ALTREP_MAP[b"deferred_string"](state)
    for row in np.flatnonzero(np.isnan(_numbers(state.value[0].value))):
        texts[row].value = None
    return info, texts


_ALTREPS: Any = {**DEFAULT_ALTREP_MAP, b"deferred_string": _as_character}
_CLASSES: Any = {
    **DEFAULT_CLASS_MAP,
    "Date": lambda days, _: Clock("1970", 86400).times(_numbers(days)),
    "POSIXct": _moments,
    "difftime": _durations,
    "integer64": lambda bits, _: pa.array(whole := bits.view(np.int64), mask=whole == -(2**63)),
    "haven_labelled": _labelled,
}
