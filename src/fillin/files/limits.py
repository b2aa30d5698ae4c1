"""The largest files and tables that are taken. Each limit is far above what is usual."""

from fillin.core.errors import FillinError
from fillin.core.memory import usable_memory

MOST_COLUMNS = 100_000
# A small archive can unpack to more than any memory holds.
MOST_UNPACKED_BYTES = 4 * 2**30
# A few values, far apart, can span a table that takes hours to fill.
_FEW_CELLS, _MOST_CELLS_A_VALUE = 1_000_000, 1000
# What a cell takes where a reader hands it over as a Python object.
_BYTES_A_CELL = 64


def check_unpacked_size(size: int, copies: int = 8) -> None:
    """Refuse an archive that would fill the memory, where it takes `copies` times its size."""
    if size > (most := min(MOST_UNPACKED_BYTES, usable_memory() / copies)):
        raise FillinError(
            f"The file unpacks to over {most / 2**30:.2g} GB, which is more than this process can "
            "hold. Unpack it first, or fill it as CSV or Parquet with `fillin impute`."
        )


def memory_for_text(content: bytes) -> float:
    """Estimate the least that reading delimited text takes, from the cells in its first lines."""
    start = content[: 2**20]
    separators = max(map(start.count, b",;\t|"))
    return len(content) * (3 + (24 * separators + 64 * start.count(b"\n")) / max(1, len(start)))


def check_text_size(content: bytes) -> None:
    """Refuse delimited text that could not be read whole."""
    if 100 * len(content) > (memory := usable_memory()) and memory_for_text(content) > memory:
        raise FillinError(
            f"Reading the file needs more than the {memory / 2**30:.3g} GB that this process may "
            "use. Take fewer rows; `fillin impute` reads a long file in batches."
        )


def check_cells(
    rows: int,
    columns: int,
    advice: str,
    values: int | None = None,
    bytes_a_cell: int = _BYTES_A_CELL,
) -> None:
    """Refuse a table that is too wide, too large to hold, or nearly empty but for its `values`."""
    cells = rows * columns
    if columns > MOST_COLUMNS:
        problem = f"the limit is {MOST_COLUMNS:,} columns"
    elif values is not None and cells > max(_FEW_CELLS, _MOST_CELLS_A_VALUE * values):
        problem = f"holds only {values:,} values"
    elif cells * bytes_a_cell > (memory := usable_memory()):
        problem = f"needs more than the {memory / 2**30:.3g} GB that this process may use"
    else:
        return
    raise FillinError(
        f"The table spans {rows:,} rows by {columns:,} columns, and {problem}. {advice}"
    )
