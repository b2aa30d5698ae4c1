"""The largest files that are read. Each limit is far above what a real table needs."""

MOST_COLUMNS = 100_000
# A small archive can unpack to more than any memory holds.
MOST_UNPACKED_BYTES = 4 * 2**30
MOST_SHEET_CELLS = 100_000_000
MOST_SAMPLE_ROWS, MOST_SAMPLE_CELLS = 100_000, 5_000_000


def sample_size(width: int) -> int:
    """Return how many rows to learn from, of a table that is too large to hold."""
    return min(MOST_SAMPLE_ROWS, max(1000, MOST_SAMPLE_CELLS // max(1, width)))
