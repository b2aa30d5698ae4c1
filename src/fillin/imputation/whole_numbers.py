"""Round means to whole numbers without bias. To the nearest, a hundred sales of 0.3 make none."""

import numpy as np

from fillin.core.arrays import Floats
from fillin.imputation.prepared import Prepared
from fillin.rules.keys import joined


def rounded_fairly(prepared: Prepared, means: Floats, by_row: bool) -> Floats:
    """Round the wanted cells of integer columns up or down, so that they keep their total.

    Each passes its remainder on to the next of its series. If a fill must depend on its own row
    alone, `by_row`, a hash of that row decides, and the total is kept on average.
    """
    frame, schema, table = prepared.frame, prepared.schema, prepared.for_method
    names, rounded = schema.align(frame), means.copy()
    keys = [key for key in (table.time, table.group) if key is not None]
    order = np.lexsort([np.arange(table.n_rows), *keys])
    for at, column in enumerate(schema.modelled):
        if column.kind != "number" or not column.is_whole(frame.cells(names[column.name])):
            continue
        gaps = order[table.wanted[order, at]]
        own = means[gaps, at]
        own = own.clip(0) if prepared.clip and column.span[0] >= 0 and not by_row else own
        if by_row:
            cells = np.c_[table.values[gaps], *(key[gaps] for key in keys if key is table.time)]
            hashes = joined([np.full(len(gaps), float(at)), *np.nan_to_num(cells, nan=np.pi).T])
            rounded[gaps, at] = np.floor(own) + (hashes / 2**53 < own % 1)
        else:
            rounded[gaps, at] = np.floor(own) + np.diff((0.5 + (own % 1).cumsum()) // 1, prepend=0)
    return rounded
