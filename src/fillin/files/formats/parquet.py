"""Parquet: its types are known, so nothing is guessed, and they are kept when it is written."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, Self, cast

import pyarrow as pa
from pyarrow.parquet import ParquetWriter, read_metadata

from fillin.core.arrays import Ints
from fillin.core.errors import FillinError, listed
from fillin.files.document import Document, Edits, Rewriter
from fillin.files.formats.parquet_files import RANGE_INDEX, ParquetFiles, index_of, parquet_errors
from fillin.files.limits import check_cells
from fillin.files.settings import ReadSettings
from fillin.files.values.columns import distinct_names
from fillin.files.values.typed import apply_settings
from fillin.files.writing import TableWriter

_CODECS = {"UNCOMPRESSED": "NONE", "LZ4_RAW": "LZ4", "UNKNOWN": "LZ4"}


class Parquet(Document):
    """An Arrow table from `files`. pandas' index comes first, unless it only numbers the rows."""

    def __init__(self, table: Any, files: ParquetFiles, settings: ReadSettings):
        with parquet_errors():
            index = _index_names(table.schema)
        names, notes = distinct_names([index.get(name) or name for name in table.column_names])
        self._table, self._files = table.rename_columns(names), files
        levels = dict(zip(names, table.column_names, strict=True))
        shown = [name for name in names if index.get(levels[name], name)]
        shown.sort(key=lambda name: levels[name] not in index)
        if not shown:
            raise FillinError("The file holds no table: it has no columns.")
        self._order = shown + [name for name in names if not index.get(levels[name], name)]
        columns = {name: self._table[name] for name in shown}
        cleared, doubts = apply_settings(columns, settings, "Parquet")
        super().__init__(cleared, files.notes + notes + doubts)

    def changed(self, edits: Edits) -> Any:
        return edits.applied_to(self._table.select(self._order))

    def repeating(self, sources: Ints, added: Ints) -> Self:
        longer = super().repeating(sources, added)
        longer._table, longer.is_new = self._table.take(sources), False
        return longer

    def loss(self, drops_rows: bool) -> str | None:
        sink = pa.BufferOutputStream()
        with self._writer(sink) as write:
            write(self._stored(Edits(), 0))
        written = read_metadata(pa.BufferReader(sink.getvalue())).schema
        lost = [
            old.path
            for old, new in zip(self._files.metadata.schema, written, strict=False)
            if old.logical_type.type not in ("NONE", "INT", new.logical_type.type)
        ]
        return f"the Parquet type of {listed(lost, 5)}" if lost else None

    @contextmanager
    def rewriter(self, stream: IO[bytes]) -> Iterator[Rewriter]:
        with self._writer(stream) as write:
            yield lambda part, edits: write(cast(Parquet, part)._stored(edits))

    def _writer(self, stream: Any) -> Any:
        metadata, codec = self._files.metadata, "SNAPPY"
        if metadata.num_row_groups and metadata.num_columns:
            codec = metadata.row_group(0).column(0).compression
        kinds = {(column.physical_type, column.logical_type.type) for column in metadata.schema}
        int96 = ("INT96", "NONE") in kinds and ("INT64", "TIMESTAMP") not in kinds
        return parquet_writer(stream, _CODECS.get(codec, codec), int96)

    def _stored(self, edits: Edits, rows: int | None = None) -> Any:
        """Return the changed table with the names, the types and the metadata of its files."""
        schema, stored = self._files.schema, self._files.stored
        table = edits.applied_to(self._table[:rows])
        table = table.rename_columns(schema.names + table.column_names[len(schema) :])
        table = table.replace_schema_metadata(schema.metadata)
        if RANGE_INDEX in schema.names and edits.dropped is None and self._files.is_one_file:
            table = table.drop_columns(RANGE_INDEX).replace_schema_metadata(stored.metadata)
        shapes = {
            column.path: _geometry(json.loads(column.logical_type.to_json()))
            for column in self._files.metadata.schema
            if column.logical_type.type in ("GEOMETRY", "GEOGRAPHY")
        }
        for position, field in enumerate(stored):
            if field.name in shapes or ("_view" in str(field.type) and self._files.is_one_file):
                kind = shapes.get(field.name, field.type)
                column = table.column(position).cast(kind)
                table = table.set_column(position, table.field(position).with_type(kind), column)
        return table


def read_parquet(source: bytes | Path, settings: ReadSettings) -> Parquet:
    """Read a whole file or folder."""
    files = ParquetFiles(source)
    advice = "Take fewer columns or rows; `fillin impute` reads a long file in batches."
    check_cells(files.n_rows, len(files.schema), advice, bytes_a_cell=16)
    settings.check_shape(files.n_rows, len(files.schema))
    return Parquet(pa.concat_tables(files.tables()), files, settings)


@contextmanager
def parquet_writer(
    stream: IO[bytes], codec: str = "SNAPPY", int96: bool = False, **_: Any
) -> Iterator[TableWriter]:
    """Write tables with the first one's schema."""
    options = {"compression": codec, "use_deprecated_int96_timestamps": int96}
    with ExitStack() as stack:
        writer: Any = None

        def write(table: Any) -> None:
            nonlocal writer
            try:
                if writer is None:
                    # Trying a dictionary on measurements only costs time.
                    types = zip(table.column_names, table.schema.types, strict=True)
                    repetitive = [name for name, kind in types if kind != pa.float64()]
                    writer = ParquetWriter(
                        stream, table.schema, use_dictionary=repetitive, **options
                    )
                    stack.enter_context(writer)
                writer.write_table(
                    table if table.schema == writer.schema else table.cast(writer.schema)
                )
            except (pa.ArrowException, ValueError) as error:
                raise FillinError(f"Parquet cannot hold the table ({error}). Write .csv.") from None

        yield write


class _Geometry(pa.ExtensionType):  # type: ignore[misc]
    """The type that Arrow writes as Parquet's geometry or geography, but reads as plain bytes."""

    def __init__(self, parameters: bytes) -> None:
        self._parameters = parameters
        super().__init__(pa.binary(), "geoarrow.wkb")

    def __arrow_ext_serialize__(self) -> bytes:
        return self._parameters

    @classmethod
    def __arrow_ext_deserialize__(cls, _: Any, parameters: bytes) -> "_Geometry":
        return cls(parameters)


def _geometry(logical: dict[str, str]) -> _Geometry:
    parameters = {"crs": logical.get("crs") or "OGC:CRS84"}
    if logical["Type"] == "Geography":
        parameters["edges"] = logical.get("algorithm", "spherical")
    return _Geometry(json.dumps(parameters).encode())


def _index_names(schema: Any) -> dict[str, str | None]:
    """Name the columns that hold pandas' index: None for those that only number the rows."""
    stored = [level for level in index_of(schema) if level in schema.names]
    entries = schema.pandas_metadata["columns"] if stored else ()
    given, names = {entry["field_name"]: entry["name"] for entry in entries}, {}
    for level in stored:
        default = None if pa.types.is_integer(schema.field(level).type) else "index"
        names[level] = default if given[level] is None else str(given[level])
    return names
