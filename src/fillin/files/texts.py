"""Columns of Arrow text: made from other values, quoted, and joined into a file's bytes."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fillin.core.arrays import Bools
from fillin.core.errors import FillinError

# An Arrow array of large strings.
Texts: TypeAlias = Any


def plain_text(values: Any) -> Texts:
    """Write an Arrow column's values as programs expect them, with gaps left null."""
    values = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if pa.types.is_timestamp(values.type):
        units = [pa.timestamp("s", values.type.tz), *([] if values.type.tz else [pa.date32()])]
        for coarser in units:
            if (rounded := values.cast(coarser, safe=False)).cast(values.type).equals(values):
                values = rounded
    elif pa.types.is_duration(values.type):
        return _each(values, lambda span: re.sub(r"^(0 days )?", "", str(span)).zfill(8))
    elif isinstance(values.type, pa.BaseExtensionType):
        # Only pandas knows what the numbers in its periods and intervals mean.
        if values.type.extension_name.startswith("pandas."):
            return pa.array(values.to_pandas().map(str, na_action="ignore"), pa.large_string())
        is_uuid = values.type.extension_name == "arrow.uuid"
        return _each(values, str) if is_uuid else plain_text(values.storage)
    elif pa.types.is_nested(values.type):
        return _each(values, lambda value: json.dumps(value, ensure_ascii=False, default=str))
    elif "binary" in str(values.type):
        return _each(values, bytes.hex)
    return values.cast(pa.large_string())


def python_values(values: Any) -> list[Any]:
    """Return a column's values as Python objects, or as text where those would mislead."""
    is_opaque = isinstance(values.type, pa.BaseExtensionType) or "binary" in str(values.type)
    is_opaque = is_opaque and not pa.types.is_nested(values.type)
    return _objects(plain_text(values) if is_opaque else values)


def each_distinct(values: Any, write: Callable[[Any], str]) -> Texts:
    """Make a text of each value, with one call for each distinct one."""
    coded = values.dictionary_encode()
    return _each(coded.dictionary, write).take(coded.indices)


def needs_quotes(texts: Texts, separator: str, quote: str = '"') -> Bools:
    """Tell which cells would be misread without quotes."""
    marks = f"{separator}{quote}\r\n \t".encode()
    if not np.isin(np.flatnonzero(np.bincount(np.asarray(raw_bytes(texts)))), list(marks)).any():
        return np.zeros(len(texts), bool)
    found = pc.or_(
        pc.match_substring(texts, separator),
        pc.match_substring_regex(texts, rf"[{quote}\r\n]|^[ \t]|[ \t]$"),
    )
    return np.asarray(found.fill_null(False))


def in_quotes(texts: Texts, quote: str = '"', escape: str = '"') -> Texts:
    """Put each cell in quotes."""
    mark = pa.scalar(quote, pa.large_string())
    return joined([mark, pc.replace_substring(texts, quote, escape + quote), mark])


def joined(parts: Sequence[Any], separator: str = "") -> Texts:
    """Join columns of text row by row."""
    return pc.binary_join_element_wise(*parts, pa.scalar(separator, pa.large_string()))


def spliced(text: str, patches: Iterable[tuple[int, int, str]]) -> str:
    """Put new text in place of some ascending ranges, each given by its start and end."""
    pieces, done = [], 0
    for start, end, new in patches:
        pieces += [text[done:start], new]
        done = end
    return "".join([*pieces, text[done:]])


def raw_bytes(texts: Texts) -> memoryview:
    """Return all of a column's text, end to end, without a copy."""
    _, offsets, content = texts.buffers()
    if not len(texts) or content is None:
        return memoryview(b"")
    first, last = np.frombuffer(offsets, np.int64)[[texts.offset, texts.offset + len(texts)]]
    return memoryview(content).cast("B")[first:last]


def _objects(values: Any) -> list[Any]:
    try:
        return list(values.to_pylist())
    except (OverflowError, ValueError) as error:
        raise FillinError(
            f"A value is out of this format's range ({error}). Write .parquet."
        ) from None


def _each(values: Any, write: Any) -> Texts:
    texts = [None if value is None else write(value) for value in _objects(values)]
    return pa.array(texts, pa.large_string())
