"""The columns of a pandas frame, which keeps its index and types.

pandas spends tens of microseconds on each column that it hands out or takes back, which is more
than a quick method needs to fill it. So the float64 columns travel together, as one block.
"""

from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from fillin.core.arrays import Bools, Floats
from fillin.data.frames.cells import Cells, read_pandas
from fillin.data.frames.pandas_series import written
from fillin.data.frames.updates import Updates

RANGES = "fillin.ranges"  # In a frame's `attrs`, the limits of cells such as <0.5.


class PandasColumns:
    """The columns of one pandas frame."""

    def __init__(self, frame: Any) -> None:
        self.frame = frame
        self.names: list[Hashable] = frame.columns.tolist()
        self.place = {name: place for place, name in enumerate(self.names)}
        self.is_float = np.array(
            [dtype is np.dtype(float) for dtype in frame.dtypes.tolist()], bool
        )
        self.float_row = self.is_float.cumsum() - 1

    @cached_property
    def block(self) -> Floats:
        """(k, n), the float64 columns."""
        floats = (
            self.frame
            if self.is_float.all()
            else self.frame.take(self.is_float.nonzero()[0], axis=1)
        )
        return np.ascontiguousarray(floats.to_numpy(np.float64).T)

    def read(self, name: Hashable) -> Cells:
        """Read one column."""
        place = self.place[name]
        if self.is_float[place]:
            return Cells("float", self.block[self.float_row[place]])
        return read_pandas(self._series(name))

    def read_index(self) -> list[Cells]:
        """Read the levels of the index. One that is plain and has no name is of no use."""
        import pandas as pd

        index = self.frame.index
        dated = index.dtype.kind == "M" or index.inferred_type in ("date", "datetime", "period")
        if index.names == [None] and not dated:
            return []
        return [read_pandas(pd.Series(index.get_level_values(at))) for at in range(index.nlevels)]

    def updated(self, updates: Updates) -> Any:
        """Return a copy with new values or gaps at some rows of some columns."""
        block, others = self.block.copy(), {}
        for name, (rows, values) in updates.items():
            place = self.place[name]
            if self.is_float[place] and (values is None or values.dtype.kind == "f"):
                block[self.float_row[place]][rows] = np.nan if values is None else values
            else:
                others[place] = written(self._series(name), rows, values)
        return self._assemble(block, others)

    def arranged(self, order: list[Hashable], flags: Mapping[str, Bools]) -> Any:
        """Return the columns in `order`, followed by new boolean ones."""
        result = self.frame.take([self.place[name] for name in order], axis=1)
        # scikit-learn refuses a frame whose names are partly numbers and partly text.
        numbered = result.columns.dtype.kind == "i"
        padding = ("",) * (result.columns.nlevels - 1)
        for name, values in flags.items():
            title = (name, *padding) if padding else name
            result[result.columns.max() + 1 if numbered else title] = values
        return result

    def _series(self, name: Hashable) -> Any:
        return self.frame[name] if isinstance(name, str) else self.frame.iloc[:, self.place[name]]

    def _assemble(self, block: Floats, others: dict[int, Any]) -> Any:
        import pandas as pd

        index = self.frame.index
        result = pd.DataFrame(block.T, index=index, copy=False)
        if others or not self.is_float.all():
            untouched = [place for place in np.flatnonzero(~self.is_float) if place not in others]
            parts = [result, *([self.frame.take(untouched, axis=1).copy()] if untouched else [])]
            parts += [pd.DataFrame(others, index=index, copy=False)] if others else []
            order = self.float_row.copy()
            order[[*untouched, *others]] = len(block) + np.arange(len(untouched) + len(others))
            result = pd.concat(parts, axis=1, ignore_index=True).take(order, axis=1)
        # An index can be renamed in place, and may borrow the memory of an array.
        result.index, result.columns = index.copy(deep=True), self.frame.columns.copy()
        if type(self.frame) is not pd.DataFrame:
            result = type(self.frame)(result)
        result.__finalize__(self.frame).attrs.pop(RANGES, None)
        return result
