"""Take columns out of a user's frame or array, and put values back without changing its form."""

from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import Any, ClassVar

import narwhals.stable.v2 as nw

from fillin.core.arrays import Array, Bools, Floats, Ints
from fillin.core.errors import FillinError, listed
from fillin.core.memory import MOST_SAMPLE_CELLS, check_room
from fillin.data.frames.cells import Cells
from fillin.data.frames.matrix_columns import MatrixColumns
from fillin.data.frames.narwhals_columns import NarwhalsColumns
from fillin.data.frames.pandas_columns import PandasColumns
from fillin.data.frames.pandas_series import longer_index


class Frame:
    """A pandas, polars or Arrow frame, or a matrix, whose columns are then named 0, 1, ...

    Attributes:
        library: the one that frames of results come in: the data's, or pandas for a matrix.
    """

    # For `check_room`: a cell that is read is soon held three times over, as a float.
    name: ClassVar[str] = "fillin"
    bytes_a_cell: ClassVar[int] = 24
    bytes_a_column_pair: ClassVar[int] = 0

    def __init__(self, data: Any) -> None:
        self.native, self._columns = data, _columns_of(data)
        self.named = not isinstance(self._columns, MatrixColumns)
        foreign = isinstance(self._columns, NarwhalsColumns)
        self.library = str(self._rows.implementation) if foreign else "pandas"
        pandas = self._columns if isinstance(self._columns, PandasColumns) else None
        self.n_rows = len(pandas.frame if pandas else self._rows)
        self._n_floats = int(pandas.is_float.sum()) if pandas else 0  # These are read together.
        self.names = self._columns.names
        self._cells: dict[Hashable, Cells] = {}

    @classmethod
    def of(cls, data: Any) -> "Frame":
        """Wrap data, unless it is wrapped already."""
        return data if isinstance(data, cls) else cls(data)

    def snapshot(self) -> "Frame":
        """Return a copy that later edits of the user's data cannot reach, for a result to keep."""
        return Frame(self.with_values({}))

    @cached_property
    def _rows(self) -> Any:
        if isinstance(self._columns, MatrixColumns):
            return self._columns.matrix
        return nw.from_native(self.native)

    @property
    def index_names(self) -> list[Hashable]:
        """The names of a pandas index's levels."""
        is_pandas = isinstance(self._columns, PandasColumns)
        return [name for name in self.native.index.names if name is not None] if is_pandas else []

    @cached_property
    def index_cells(self) -> list[Cells]:
        """Each level of a pandas index, unless that only numbers the rows."""
        return self._columns.read_index() if isinstance(self._columns, PandasColumns) else []

    def cells(self, name: Hashable) -> Cells:
        """Read one column, once. Refuse if the columns in use could not be worked on in memory."""
        if name not in self._cells:
            in_use = max(len(self._cells) + 1, self._n_floats)
            if self.n_rows * in_use > MOST_SAMPLE_CELLS:
                check_room(self, self.n_rows, in_use)
            self._cells[name] = self._columns.read(name)
        return self._cells[name]

    def with_values(self, changes: Mapping[Hashable, tuple[Ints, Array]]) -> Any:
        """Return a copy of the data with new values at some rows of some columns.

        Values are numbers, `datetime64` in UTC, `timedelta64`, or categories in an object array.
        """
        return self._columns.updated(
            {name: change for name, change in changes.items() if len(change[0])}
        )

    def with_gaps(self, hidden: Mapping[Hashable, Ints]) -> Any:
        """Return a copy with gaps at some rows. A type that cannot hold a gap is widened."""
        return self._columns.updated({name: (rows, None) for name, rows in hidden.items()})

    def with_rows(self, kept: Bools) -> Any:
        """Return the data without the other rows."""
        return nw.to_native(self._rows[kept.nonzero()[0]], pass_through=True)

    def repeating(self, sources: Ints, added: Ints, level: int | None, times: Floats) -> Any:
        """Return the rows at `sources`. Those at `added` get `times` in a `level` of the index."""
        data = nw.to_native(self._rows[sources], pass_through=True)
        is_pandas = isinstance(self._columns, PandasColumns)
        return (
            data.set_axis(longer_index(self.native.index, sources, added, level, times))
            if is_pandas
            else data
        )

    def as_floats(self, names: list[Hashable]) -> "Frame":
        """Return the frame with some columns of integers turned into floats."""
        if not (names and self.named):
            return self
        floats = (self._rows.get_column(name).cast(nw.Float64) for name in names)
        return Frame(self._rows.with_columns(*floats).to_native())

    def arranged(self, order: list[Hashable], flags: Mapping[str, Bools]) -> Any:
        """Return the columns in `order`, followed by new boolean ones."""
        return self._columns.arranged(order, flags)

    def like(self, columns: Mapping[str, Any]) -> Any:
        """Build a frame of results in the library of this data."""
        return new_frame(columns, self.library)


def new_frame(columns: Mapping[str, Any], library: str = "pandas") -> Any:
    """Build a frame of `library` ("pandas", "polars" or "pyarrow") from arrays or lists."""
    backend: Any = library
    return nw.from_dict(dict(columns), backend=backend).to_native()


def _columns_of(data: Any) -> PandasColumns | NarwhalsColumns | MatrixColumns:
    # Wrapping a pandas frame would take a tenth of a small job's time.
    if nw.dependencies.is_pandas_dataframe(data) and data.columns.is_unique:
        return PandasColumns(data)
    try:
        wrapped = nw.from_native(data, pass_through=True)
    except nw.exceptions.DuplicateError:
        names = list(getattr(data, "column_names", None) or data.columns)
        twice = dict.fromkeys(name for name in names if names.count(name) > 1)
        raise FillinError(f"Column names must differ; repeated: {listed(twice)}.") from None
    if isinstance(wrapped, nw.LazyFrame):
        raise FillinError("This frame is lazy. Collect or compute it first.")
    if not isinstance(wrapped, nw.DataFrame):
        return MatrixColumns(data)
    library = wrapped.implementation
    if library.is_pandas():
        return PandasColumns(wrapped.to_native())
    if library.is_polars() or library.is_pyarrow():
        return NarwhalsColumns(wrapped)
    raise FillinError(f"Frames of {library} are not supported. Convert to pandas, polars or Arrow.")
