"""Write a new table, in the format that a file's name asks for."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import pyarrow as pa

from fillin.files.catalogue import CSV, format_for
from fillin.files.streams import Target, check_writable, packing

# Takes the pieces of one Arrow table in turn.
TableWriter: TypeAlias = Callable[[Any], None]
BATCH_CELLS = 2_000_000


def check_target(path: Target) -> None:
    """Refuse now a table's path that could not be written after long work."""
    format_for(path)
    check_writable(path)


def write_frame(frame: Any, path: Target = None, **settings: Any) -> None:
    """Write a pandas frame, without its index, or an Arrow table. None or "-" is standard output.

    The path's extension sets the format; CSV by default. Its writer takes the `settings` that
    concern it: the spelling of a `gap` in CSV, or the fills to be `highlighted` in a sheet.
    """
    with table_writer(path, **settings) as write:
        write(frame)


@contextmanager
def table_writer(path: Target, **settings: Any) -> Iterator[TableWriter]:
    """Open a file that takes a frame or a table piece by piece."""
    form = format_for(path, new=True) or CSV
    with packing(path) as stream, form.call(form.writer, stream, **settings) as write:

        def in_blocks(frame: Any) -> None:
            """Hand over pieces whose text takes little memory. A table with no rows has names."""
            step = max(1, BATCH_CELLS // max(1, (table := as_arrow(frame)).num_columns))
            for first in range(0, max(1, len(table)), step):
                write(table.slice(first, step))

        yield in_blocks


def as_arrow(frame: Any) -> Any:
    """Convert a pandas frame, without its index."""
    if isinstance(frame, pa.Table):
        return frame
    columns = []
    for _, series in frame.items():
        try:
            columns.append(pa.array(series, from_pandas=True))
        except (pa.ArrowException, OverflowError):  # Numbers and text in one column.
            columns.append(pa.array(series.map(str, na_action="ignore"), from_pandas=True))
    return pa.table(columns, names=[str(name) for name in frame.columns])
