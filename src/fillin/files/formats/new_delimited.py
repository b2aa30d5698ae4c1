"""Write a new CSV or tab-separated file."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from fillin.core.errors import OutputWarning, warn
from fillin.core.wording import counted
from fillin.files.texts import in_quotes, joined, needs_quotes, plain_text, raw_bytes
from fillin.files.writing import TableWriter

# What a spreadsheet would work out. Ids and phone numbers, such as -a1 and +44 20, are not.
_FORMULA = r"^(\s*=[^=]|\s*[-+@].*[(|!+*/^&=])"


@contextmanager
def csv_writer(
    stream: IO[bytes], gap: str = "", separator: str = ",", **_: Any
) -> Iterator[TableWriter]:
    """Write UTF-8 with a header. Text that would pass for a formula gets a leading apostrophe."""
    started, formulas = False, 0

    def write_rows(columns: list[Any]) -> None:
        nonlocal formulas
        cells = []
        for column in columns:
            texts = plain_text(column)
            if not pa.types.is_primitive(column.type):
                live = pc.match_substring_regex(texts, f"(?s){_FORMULA}")
                # A number may be kept as text or as a decimal, and have a sign in its exponent.
                live = pc.and_not(live, pc.match_substring_regex(texts, r"^[-+][\d.]+[eE]\+\d+$"))
                if count := pc.sum(live).as_py():
                    formulas += count
                    texts = pc.if_else(live, pc.utf8_replace_slice(texts, 0, 0, "'"), texts)
            if (risky := needs_quotes(texts, separator)).any():
                texts = pc.if_else(risky, in_quotes(texts), texts)
            cells.append(texts.fill_null(gap or ('""' if len(columns) == 1 else "")))
        line_end = pa.scalar("\n", pa.large_string())
        stream.write(raw_bytes(joined([joined(cells, separator), line_end])))

    def write(table: Any) -> None:
        nonlocal started
        if not started:
            write_rows([pa.array([name]) for name in table.column_names])
        started = True
        write_rows(table.columns)

    yield write
    if formulas:
        warn(
            f"Put ' before {counted(formulas, 'text')} that a spreadsheet would run as a formula. "
            "To keep such text as it is, write .xlsx, .parquet or .jsonl.",
            kind=OutputWarning,
        )


tsv_writer = partial(csv_writer, separator="\t")
