"""Ask for memory before it is needed.

A processor foresees a steady walk through an array, but not one over the rows that have a gap.
Once a table outgrows the cache, waiting for each such row takes most of a sweep.
"""

from fillin.core.arrays import Floats, Ints
from fillin.numerics.kernels import inner_kernel
from fillin.numerics.simd import prefetch

_ROWS_AHEAD = 32


@inner_kernel
def look_ahead(matrix: Floats, rows: Ints, position: int) -> None:
    """Start loading a row that a loop over `rows`, now at `position`, will soon reach."""
    if position + _ROWS_AHEAD < len(rows):
        prefetch(matrix, rows[position + _ROWS_AHEAD])
