"""Take columns out of a user's frame or array, and put values back without changing its form."""

import sys
from collections.abc import Hashable, Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from fillin.arrays import Array, Bools, Ints
from fillin.data.cells import Cells, Form, read_cells
from fillin.data.pandas_columns import PandasColumns
from fillin.data.writeback import blank_cells, type_to_hold, write_cells
from fillin.errors import FillinError, listed


class Frame:
    """A pandas, polars or Arrow frame, or a matrix, whose columns are then named 0, 1, ..."""

    def __init__(self, data: Any) -> None:
        self.native = data
        self._frame: Any = _as_narwhals(data)
        self.named = self._frame is not None
        self._matrix: Any = None
        self._cells: dict[Hashable, Cells] = {}
        if not self.named:
            self._matrix = _as_matrix(data)
            if self._matrix.dtype.kind not in "fiu":
                import pandas as pd

                self._frame = nw.from_native(pd.DataFrame(self._matrix, dtype=object))
        self.n_rows, width = (self._frame if self.named else self._matrix).shape
        self.names: list[Hashable] = list(self._frame.columns if self.named else range(width))
        is_pandas = self._frame is not None and self._frame.implementation.is_pandas()
        self._pandas = PandasColumns(self._frame.to_native()) if is_pandas else None

    @classmethod
    def of(cls, data: Any) -> "Frame":
        """Wrap data, unless it is wrapped already."""
        return data if isinstance(data, cls) else cls(data)

    def cells(self, name: Hashable) -> Cells:
        """Read one column, once."""
        if name not in self._cells:
            self._cells[name] = self._read(name)
        return self._cells[name]

    def _read(self, name: Hashable) -> Cells:
        if self._frame is None:
            form: Form = "float" if self._matrix.dtype.kind == "f" else "integer"
            return Cells(form, self._matrix[:, name].astype(np.float64))
        if self._pandas and (floats := self._pandas.floats(name)) is not None:
            return Cells("float", floats)
        return read_cells(self._frame.get_column(name))

    def with_values(self, changes: Mapping[Hashable, tuple[Ints, Array]]) -> Any:
        """Return a copy of the data with new values at some rows of some columns.

        Values are numbers, `datetime64` in UTC, `timedelta64`, or labels in an object array.
        """
        if self._matrix is not None:
            matrix = self._matrix.copy(order="K")
            for name, (rows, values) in changes.items():
                if values.dtype.kind != "f" and matrix.dtype.kind == "f":
                    matrix = matrix.astype(type_to_hold(values, matrix.dtype), copy=False)
                matrix[rows, name] = values
            return matrix
        if self._pandas:
            return self._pandas.with_values(changes)
        columns = [
            write_cells(self._frame.get_column(name), rows, values)
            for name, (rows, values) in changes.items()
        ]
        return self._with_columns(columns)

    def with_gaps(self, hidden: Mapping[Hashable, Ints]) -> Any:
        """Return a copy with gaps at some rows. A type that cannot hold a gap is widened."""
        if self._matrix is not None:
            kind = self._matrix.dtype.kind
            matrix = self._matrix.astype(
                {"f": self._matrix.dtype, "i": float, "u": float}.get(kind, object)
            )
            for name, rows in hidden.items():
                matrix[rows, name] = np.nan
            return matrix
        if self._pandas:
            return self._pandas.with_gaps(hidden)
        columns = [blank_cells(self._frame.get_column(name), rows) for name, rows in hidden.items()]
        return self._with_columns(columns)

    def with_rows(self, kept: Bools) -> Any:
        """Return the data without the other rows."""
        if self._matrix is not None:
            return self._matrix[kept]
        return self._frame[np.flatnonzero(kept)].to_native()

    def arranged(self, order: list[Hashable], flags: Mapping[str, Bools]) -> Any:
        """Return the columns in `order`, followed by new boolean ones."""
        if self._matrix is not None:
            return np.column_stack([self._matrix[:, order], *flags.values()])
        if self._pandas:
            return self.native[order].assign(**flags)
        backend = self._frame.implementation
        added = [nw.new_series(name, values, backend=backend) for name, values in flags.items()]
        return self._frame.select(order).with_columns(added).to_native()

    def like(self, columns: Mapping[str, Any]) -> Any:
        """Build a frame of results in the library of this data, or pandas for a matrix."""
        return new_frame(columns, self.library)

    @property
    def library(self) -> str:
        """The name of the frame's library, or "pandas" for a matrix."""
        return str(self._frame.implementation) if self.named else "pandas"

    def _with_columns(self, columns: list[Any]) -> Any:
        return self._frame.with_columns(columns).to_native()


def new_frame(columns: Mapping[str, Any], library: str = "pandas") -> Any:
    """Build a frame of `library` ("pandas", "polars" or "pyarrow") from arrays or lists."""
    backend: Any = library
    return nw.from_dict(dict(columns), backend=backend).to_native()


def _as_narwhals(data: Any) -> Any:
    try:
        frame = nw.from_native(data, pass_through=True)
    except nw.exceptions.DuplicateError:
        names = list(getattr(data, "column_names", None) or data.columns)
        twice = dict.fromkeys(name for name in names if names.count(name) > 1)
        raise FillinError(f"Column names must differ; repeated: {listed(twice)}.") from None
    if isinstance(frame, nw.LazyFrame):
        raise FillinError("This frame is lazy. Collect or compute it first.")
    return frame if isinstance(frame, nw.DataFrame) else None


def _as_matrix(data: Any) -> Array:
    sparse = sys.modules.get("scipy.sparse")
    if sparse and sparse.issparse(data):
        raise FillinError("A sparse matrix is not a table with gaps. Use fillin.Recommender.")
    if isinstance(data, str) or hasattr(data, "__fspath__"):
        raise FillinError("Expected a table, not a file name. Open it with fillin.read(path).")
    if isinstance(data, np.ma.MaskedArray):
        data = data.astype(data.dtype if data.dtype.kind == "f" else float).filled(np.nan)
    matrix = np.asarray(data)
    if matrix.dtype.kind in "US" and not isinstance(data, np.ndarray):
        matrix = np.asarray(data, dtype=object)  # NumPy would turn the numbers into text.
    if matrix.ndim != 2:
        raise FillinError(
            f"Expected a data frame or a 2D array, not a {matrix.ndim}D {type(data).__name__}. "
            "Reshape your data: one column is series.to_frame() or array.reshape(-1, 1)."
        )
    if matrix.dtype.kind == "c":
        raise FillinError("Complex data not supported.")
    return matrix
