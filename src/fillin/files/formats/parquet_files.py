"""Read a Parquet file, or a folder of them, as one Arrow table."""

import json
import re
from collections.abc import Iterator
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from pyarrow.parquet import ParquetFile

from fillin.core.errors import FillinError, listed
from fillin.files.catalogue import PARQUET, extension_of
from fillin.files.limits import check_cells
from fillin.files.streams import as_damage

RANGE_INDEX = "__range_index__"
_NULL_KEY = "__HIVE_DEFAULT_PARTITION__"
_VIEWS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
# These keep the files of deleted and replaced rows, and a log that says which files still count.
_LOGS = {"Delta": "_delta_log", "Hudi": ".hoodie", "Iceberg": "metadata/*.metadata.json*"}
parquet_errors = partial(as_damage, "the Parquet data", Exception)


class ParquetFiles:
    """The files of one table. Subfolders named `key=value` become columns.

    Attributes:
        stored: the first file's Arrow schema.
        metadata: that file's Parquet metadata.
        schema: the schema of the tables that are read, to which every file is cast.
    """

    def __init__(self, source: bytes | Path) -> None:
        self.notes: list[str] = []
        # Each file, with the keys in its path.
        self._files: dict[bytes | Path, dict[str, str | None]] = {source: {}}
        if isinstance(source, Path) and source.is_dir():
            found = self._discover(source)
            self._files = {file: _keys_of(file.relative_to(source)) for file in found}
        self.is_one_file = len(self._files) == 1
        self._unit, self.n_rows = "ns", 0
        schemas: list[Any] = []
        with parquet_errors():
            if any(map(self._exceeds_nanoseconds, self._files)):
                self._unit = "us"
            for file in reversed(self._files):
                with self._open(file) as opened:
                    self.stored, self.metadata = opened.schema_arrow, opened.metadata
                self.n_rows += self.metadata.num_rows
                schemas.insert(0, _with_range_index(self.stored))
            check_cells(self.n_rows, len(schemas[0]), "Save one record a row.", bytes_a_cell=0)
            self.schema = _united(schemas, list(self._files.values()))

    def tables(self, cells: int | None = None) -> Iterator[Any]:
        """Read file by file, `cells` at a time. A dataset's own scanner reads too far ahead."""
        yield from () if self.n_rows else [self.schema.empty_table()]
        with parquet_errors():
            for file, keys in self._files.items():
                with self._open(file) as opened:
                    index, first = _range_index(opened.schema_arrow), 0
                    rows = max(1, (cells or 0) // max(1, len(self.schema)))
                    for part in opened.iter_batches(rows) if cells else [opened.read()]:
                        table = pa.table(part)
                        table.validate(full=True)
                        if index:
                            places = np.arange(first, first := first + len(table))
                            labels = index["start"] + index["step"] * places
                            table = table.append_column(RANGE_INDEX, pa.array(labels))
                        yield self._conformed(table, keys)

    def _conformed(self, table: Any, keys: dict[str, str | None]) -> Any:
        if table.column_names != self.schema.names:
            held = dict(zip(table.column_names, table.columns, strict=True))
            columns = [
                held[name] if name in held else pa.repeat(keys.get(name), len(table))
                for name in self.schema.names
            ]
            table = pa.table(columns, names=self.schema.names)
        pairs = zip(table.columns, self.schema.types, strict=True)
        columns = [column if column.type == kind else column.cast(kind) for column, kind in pairs]
        return pa.table(columns, schema=self.schema)

    def _open(self, file: bytes | Path, unit: str | None = None) -> Any:
        return ParquetFile(
            pa.BufferReader(file) if isinstance(file, bytes) else file,
            buffer_size=2**18,
            pre_buffer=False,
            coerce_int96_timestamp_unit=unit or self._unit,
        )

    def _exceeds_nanoseconds(self, file: bytes | Path) -> bool:
        """Tell whether Spark's INT96 times pass 1677 or 2262, where Arrow's would wrap around."""
        with self._open(file, "us") as opened:
            names = [column.path for column in opened.schema if column.physical_type == "INT96"]
            for batch in opened.iter_batches(columns=names) if names else ():
                for times in batch.columns:
                    if pa.types.is_nested(times.type):
                        return True
                    try:
                        times.cast(pa.timestamp("ns"))
                    except pa.ArrowInvalid:
                        return True
        return False

    def _discover(self, folder: Path) -> list[Path]:
        from pyarrow.dataset import dataset

        with parquet_errors():
            files = list(map(Path, dataset(folder, pa.schema([]), "parquet").files))
        for parent in {parent for file in files for parent in file.parents}:
            for kind, log in _LOGS.items():
                if any(parent.glob(log)):
                    raise FillinError(
                        f"{parent} is a table of {kind}, whose files also hold deleted and old "
                        f"rows. Read it with a library for {kind}, or export it as Parquet."
                    )
        if others := {file for file in files if not _is_parquet(file)}:
            names = listed(sorted(file.name for file in others), 5)
            self.notes.append(f"Skipped what is not Parquet in the folder: {names}.")
        if len(others) == len(files):
            raise FillinError(f"{folder} is a folder with no Parquet files. Name a file.")
        return sorted(set(files) - others, key=_in_order)


def index_of(schema: Any) -> list[Any]:
    """Return the columns in which pandas stored a frame's index, or the range that it is."""
    return list((schema.pandas_metadata or {}).get("index_columns", []))


def _range_index(schema: Any) -> dict[str, Any] | None:
    """Return an index that pandas stored as a range, unless it only counts the rows."""
    for level in index_of(schema):
        if isinstance(level, dict) and itemgetter("name", "start", "step")(level) != (None, 0, 1):
            return level
    return None


def _with_range_index(schema: Any) -> Any:
    """Give such an index a column, so that it follows its rows."""
    if not (index := _range_index(schema)):
        return schema
    pandas = schema.pandas_metadata
    types = {"pandas_type": "int64", "numpy_type": "int64", "metadata": None}
    pandas["columns"].append({"name": index["name"], "field_name": RANGE_INDEX, **types})
    pandas["index_columns"] = [RANGE_INDEX]
    return _with_pandas(schema.append(pa.field(RANGE_INDEX, pa.int64())), pandas)


def _with_pandas(schema: Any, pandas: dict[str, Any]) -> Any:
    return schema.with_metadata(schema.metadata | {b"pandas": json.dumps(pandas)})


def _united(schemas: list[Any], keys: list[dict[str, str | None]]) -> Any:
    """Return a schema that holds every file's columns, and the keys in their paths."""
    first = schemas[0]
    united = pa.schema(map(_without_views, first), first.metadata)
    if not all(first.equals(other) for other in schemas[1:]):
        # One file may lack a column, or hold whole numbers where another has fractions.
        plain = [pa.schema(map(_plain, schema), schema.metadata) for schema in schemas]
        united = pa.unify_schemas(plain, promote_options="permissive")
        if pandas := united.pandas_metadata:
            changed = {field.name for field in first if field.type != united.field(field.name).type}
            for column in (entry for entry in pandas["columns"] if entry["field_name"] in changed):
                column.update(pandas_type="object", numpy_type="object", metadata=None)
            united = _with_pandas(united, pandas)
    for name in dict.fromkeys(name for each in keys for name in each if name not in united.names):
        # Only what reads back the same is a number, so 00501 is text.
        whole = all(re.fullmatch(r"0|-?[1-9]\d{0,17}", each.get(name) or "0") for each in keys)
        united = united.append(pa.field(name, pa.int64() if whole else pa.string()))
    return united


def _plain(field: Any) -> Any:
    kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    return _without_views(field.with_type(kind).with_nullable(True))


def _without_views(field: Any) -> Any:
    """Replace the types from which Arrow cannot take rows."""
    kind = field.type
    if "_view" not in str(kind):
        return field
    if pa.types.is_struct(kind):
        return field.with_type(pa.struct(map(_without_views, kind)))
    if pa.types.is_map(kind):
        return field.with_type(pa.map_(*map(_without_views, (kind.key_field, kind.item_field))))
    if pa.types.is_nested(kind):
        return field.with_type(pa.large_list(_without_views(kind.value_field)))
    return field.with_type(_VIEWS.get(kind, kind))


def _keys_of(file: Path) -> dict[str, str | None]:
    pairs = (map(unquote, part.split("=", 1)) for part in file.parent.parts if "=" in part)
    return {key: None if value in (_NULL_KEY, "") else value for key, value in pairs}


def _is_parquet(file: Path) -> bool:
    """Go by the name too, so that a damaged file is reported and not passed over."""
    with file.open("rb") as stream:
        return stream.read(4) == b"PAR1" or extension_of(file)[0] is PARQUET


def _in_order(file: Path) -> str:
    """Put part.2 before part.10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file))
