"""Give each range, such as <0.5, 30-39 or 2023-01, its limits and a stand-in between them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fillin.core.arrays import Floats
from fillin.data.notation import BAND, PART_OF_DATE
from fillin.data.tables.ranges import SLIVER, least_possible
from fillin.files.values.dates import Dates
from fillin.files.values.numbers import Numbers
from fillin.files.values.parsing import Parsed

_DAY = 86_400


def with_ranges(column: Parsed, measured: Any) -> Parsed:
    """Return the column with its `measured` values, and a stand-in for each range."""
    cells = column.qualified
    if cells is None or not isinstance(column.style, Numbers | Dates):
        return replace(column, values=measured)
    coded, whole = cells.texts.dictionary_encode(), pa.types.is_integer(measured.type)
    spelt = np.array([_spelt(text, column) for text in [*coded.dictionary.to_pylist(), ""]]).T
    limits = spelt[:, np.asarray(coded.indices.fill_null(-1))]
    if column.censored:
        limits = np.where(np.isnan(limits), _beyond(column, _floats(measured), whole), limits)
    low, high = limits[:, ranged := ~np.isnan(limits[0])]
    if isinstance(column.style, Dates):
        middles = ((low + high) / 2 // _DAY * _DAY * 1e6).astype(np.int64)
    else:
        # An open side is taken to reach one deviation further.
        numbers = np.r_[_floats(measured), low, high]
        reach = numbers[np.isfinite(numbers)].std() if len(low) else 0
        middles = np.where(np.isinf(low), high - reach, low) / 2
        middles += np.where(np.isinf(high), low + reach, high) / 2
        if (decimals := 0 if whole else column.style.decimals) is not None:
            rounded = middles.round(decimals)
            middles = np.where(whole | ((low <= rounded) & (rounded <= high)), rounded, middles)
    values = pc.replace_with_mask(measured, ranged, pa.array(middles).cast(measured.type))
    return replace(column, values=values, qualified=replace(cells, limits=limits))


def _spelt(text: str, column: Parsed) -> tuple[float, float]:
    """Return the limits of a declared word, a band of numbers or a month or year, or NaN."""
    style, text = column.style, text.strip()
    if isinstance(style, Numbers) and text in column.words:
        return column.words[text]
    if isinstance(style, Numbers) and (band := BAND.fullmatch(text)):
        low, high = _floats(style.parse(pa.array(band.groups(), pa.large_string())))
        return (low, high) if low < high else (np.nan, np.nan)
    if isinstance(style, Dates) and "%d" in style.format and PART_OF_DATE.fullmatch(text):
        period = pd.Period(text)
        return period.start_time.timestamp(), period.end_time.normalize().timestamp()
    return np.nan, np.nan


def _beyond(column: Parsed, measured: Floats, whole: bool) -> Floats:
    """Return (2, rows) limits for the cells with one. <LOD lies below the least positive value."""
    assert column.qualified
    least = float(np.min(measured, initial=np.inf, where=measured > 0))
    own = np.where(column.qualified.ranged, _floats(column.values), measured)
    own[np.isnan(own) & column.qualified.ranged] = least if least < np.inf else 0
    includes = pc.match_substring_regex(column.qualified.texts, "[=≤≥+]").fill_null(False)
    inwards = ~np.asarray(includes) * (1 if whole else SLIVER * np.abs(own))
    low, high = own + column.qualified.limits + [inwards, -inwards]
    floor = least_possible(own[~np.isnan(own)])
    low = np.where((low == -np.inf) & (own > 0), np.floor(floor) if whole else floor, low)
    return np.array([low, high])


def declared_words(
    columns: Mapping[str, Parsed], words: Mapping[str, Mapping[str, Any]]
) -> dict[str, Parsed]:
    """Tell each column its words. One that hides counts is no range among the rates beside them."""
    counts = [name for name, own in columns.items() if pa.types.is_integer(own.values.type)]
    hiding = {text.strip() for name in counts for text in columns[name].unread.values()}

    def applies(name: str, word: str) -> bool:
        is_general = all(words[other].get(word) == words[name][word] for other in counts)
        return name in counts or not (word in hiding and is_general)

    return {
        name: replace(column, words={w: r for w, r in words[name].items() if applies(name, w)})
        for name, column in columns.items()
    }


def _floats(values: Any) -> Floats:
    return values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
