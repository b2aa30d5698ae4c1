"""Apply the user's settings to columns whose types are known."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fillin.core.errors import FillinError
from fillin.core.messages import Argument
from fillin.core.runtime import Run
from fillin.core.threads import threads_allowed
from fillin.files.settings import ReadSettings
from fillin.files.values.gaps import FOUND_CODES, Codes, codes_by_column
from fillin.files.values.sentinels import find_sentinels, on_codes, sort_sentinels


def each_column(work: Callable[[str], Any], names: Sequence[str], n_rows: int) -> dict[str, Any]:
    """Do something for every column, on threads if they are long."""
    run = Run(threads=threads_allowed() if n_rows > 20_000 else 1)
    return dict(zip(names, run.map(work, names), strict=True))


def apply_codes(
    columns: Mapping[str, Any], codes: Mapping[str, Codes]
) -> tuple[dict[str, Any], list[str]]:
    """Turn the user's codes in Arrow columns into gaps, and stop at others that look like codes."""
    cleared = {name: without_codes(values, codes[name]) for name, values in columns.items()}
    checked = [name for name in cleared if _is_numeric(cleared[name]) and codes[name].checked]
    sentinels = each_column(
        lambda name: find_sentinels(name, np.asarray(cleared[name], float)),
        checked,
        max(map(len, cleared.values()), default=0) // 10,
    )
    strong, doubtful = sort_sentinels(sentinels)
    notes = on_codes(
        strong, doubtful, {name for name in checked if FOUND_CODES in codes[name].gaps}
    )
    for code, names in strong.items():
        cleared |= {
            name: without_codes(cleared[name], Codes(frozenset([str(code)]))) for name in names
        }
    return cleared, notes


def apply_settings(
    columns: Mapping[str, Any], settings: ReadSettings, program: str
) -> tuple[dict[str, Any], list[str]]:
    """Do `apply_codes` for a format with types, which `text` cannot override."""
    codes = codes_by_column(settings, columns)
    for name, own in codes.items():
        if own.is_text and not own.ignored and "string" not in str(kind := columns[name].type):
            raise FillinError(
                f"{program} stores {name} as {kind}. Leave out ", Argument("text"), "."
            )
    return apply_codes(columns, codes)


def _is_numeric(values: Any) -> bool:
    return pa.types.is_integer(values.type) or pa.types.is_floating(values.type)


def without_codes(values: Any, codes: Codes) -> Any:
    """Make gaps of the user's codes in one column."""
    if _is_numeric(values) and codes.numbers:
        # Narrow floats hold a code such as -999.9 only roughly.
        common = values.type if pa.types.is_float32(values.type) else pa.float64()
        found = pc.is_in(values.cast(common, safe=False), pa.array(codes.numbers).cast(common))
    elif codes.gaps and "string" in str(values.type) and not pa.types.is_nested(values.type):
        found = pc.is_in(values.cast(pa.large_string()), pa.array(codes.gaps, pa.large_string()))
    else:
        return values
    return pc.if_else(found, None, values)
