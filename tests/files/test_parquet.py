"""Parquet as Spark, Hive, pandas and polars write it."""

import json
import struct
import uuid
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fillin

FRAME = pd.DataFrame({"x": [1.5, 2.5, 3.5, 4.5], "y": [10.0, None, 30.0, 20.0]})
both_ways = pytest.mark.parametrize("batches", ["", "--sample-rows 9"])


def put(path, frame=FRAME, options=None, **columns):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    table = pa.table(frame)
    for name, values in columns.items():
        table = table.append_column(pa.field(name, values.type, False), values)
    pq.write_table(table, path, **options or {})


@both_ways
@pytest.mark.parametrize(
    ("first", "unit"), [("9999-12-31", "us"), ("2020-01-01T00:00:00.123456789", "ns")]
)
def test_int96_times_keep_their_values(impute, batches, first, unit):
    times = pa.array(np.array([first, "2021", "2019", "2020"], f"M8[{unit}]"))
    put("t.parquet", to=times, options={"use_deprecated_int96_timestamps": True})
    impute(f"t.parquet -o t.parquet {batches}")
    file = pq.ParquetFile("t.parquet", coerce_int96_timestamp_unit=unit)
    assert file.read()["to"].combine_chunks() == times
    assert file.schema.column(2).physical_type == "INT96"


def test_a_folders_files_are_those_that_arrow_finds(impute):
    for name in ("000000_0", "a.parquet.gzip", "_temporary/0/b.parquet", "_logs/c.parquet"):
        put(f"f/{name}")
    assert len(pq.read_table("f")) == 8
    Path("f/README.md").write_text("Notes")
    frame = fillin.read("f")
    assert (len(frame), "README.md" in frame.attrs["notes"][0]) == (8, True)
    assert "inside the folder" in impute("f -o f/filled.parquet", status=1)
    Path("f/torn.parquet").write_text("")
    assert "Cannot read the Parquet data" in impute("f", status=1)


@both_ways
@pytest.mark.parametrize("folder", ["lake", "lake/table", "lake/table/data"])
@pytest.mark.parametrize(
    ("log", "kind"),
    [
        ("_delta_log/00000000000000000000.json", "Delta"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
    ],
)
def test_a_table_that_keeps_its_deleted_rows_is_refused(impute, batches, folder, log, kind):
    put("lake/table/data/a.parquet")
    Path("lake/table", log).parent.mkdir()
    Path("lake/table", log).write_bytes(b"{}")
    assert f"is a table of {kind}" in impute(f"{folder} -o o.parquet {batches}", status=1)


@both_ways
def test_keys_in_paths_keep_their_spelling(impute, batches):
    keys = {"zip": ["00501", "00501", "10001", None], "year": [1, 1, 2, 2], "to": ["a/b é"] * 4}
    pq.write_to_dataset(pa.table(FRAME.assign(**keys)), "f", list(keys))
    impute(f"f -o o.parquet {batches} --columns y")
    assert pq.read_table("o.parquet", columns=list(keys)).to_pydict() == keys


@pytest.mark.parametrize("key", [[1, 1, 2, 2], ["a", "a", "b", "b"], [datetime(2024, 1, 1)] * 4])
def test_folders_from_polars(impute, key):
    frame = pl.from_pandas(FRAME).with_columns(key=pl.Series(key))
    frame.write_parquet("f", partition_by="key")
    impute("f -o o.parquet")
    assert pl.read_parquet("o.parquet").equals(frame.fill_null(20))


@both_ways
def test_files_whose_columns_differ(impute, batches):
    first = FRAME.assign(k=pd.array([1, 2, 3, 4], "Int64"), c=pd.Categorical(list("abab")))
    put("f/a.parquet", first, id=pa.array(list("pqrs")))
    put("f/b.parquet", FRAME.assign(k=0.5, c="b"))
    impute(f"f -o o.parquet --ignore id {batches}")
    written = pd.read_parquet("o.parquet")
    assert written["k"].tolist() == [1, 2, 3, 4, 0.5, 0.5, 0.5, 0.5]
    assert ("".join(written["c"]), written["id"].isna().sum()) == ("ababbbbb", 4)


@pytest.mark.parametrize(
    "index",
    [pd.RangeIndex(1001, 1009, 2, name="id"), pd.date_range("2024", periods=4), list("pqrs")],
)
def test_pandas_index_follows_its_rows(impute, index):
    frame = FRAME.set_axis(index)
    frame.to_parquet("t.parquet")
    assert fillin.read("t.parquet").iloc[:, 0].tolist() == list(index)
    for options in ("", "--sample-rows 9"):
        impute(f"t.parquet -o o.parquet {options}")
        assert pd.read_parquet("o.parquet").equals(frame.fillna(20))
        assert pq.read_schema("o.parquet") == pq.read_schema("t.parquet")
    impute("t.parquet -o o.parquet --method listwise")
    assert pd.read_parquet("o.parquet").equals(frame.dropna())
    impute("t.parquet -o o.csv")
    assert list(pd.read_csv("o.csv")) == [frame.index.name or "index", "x", "y"]


def test_row_numbers_are_kept_but_are_no_column(impute):
    FRAME.set_axis([7, 3, 9, 4]).to_parquet("t.parquet")
    assert list(fillin.read("t.parquet")) == ["x", "y"]
    impute("t.parquet -o t.parquet --mark")
    assert pd.read_parquet("t.parquet")["y_filled"].to_dict() == {7: 0, 3: 1, 9: 0, 4: 0}


class Shape(pa.ExtensionType):
    def __init__(self, parameters):
        self.parameters = parameters
        super().__init__(pa.binary(), "geoarrow.wkb")

    def __arrow_ext_serialize__(self):
        return self.parameters

    @classmethod
    def __arrow_ext_deserialize__(cls, _, parameters):
        return cls(parameters)


@both_ways
@pytest.mark.parametrize("codec", ["zstd", "none", "lz4"])
def test_the_codec_and_the_types_stay(impute, batches, codec):
    points = pa.array([struct.pack("<BIdd", 1, 1, 0, 0)] * 4)
    shapes = [{"crs": "EPSG:3857"}, {"crs": "OGC:CRS84", "edges": "spherical"}, {"crs": {"a": 1}}]
    columns = {f"g{n}": points.cast(Shape(json.dumps(it).encode())) for n, it in enumerate(shapes)}
    put("t.parquet", options={"compression": codec, "store_schema": codec == "lz4"}, **columns)
    impute(f"t.parquet -o o.parquet {batches}")
    before, after = map(pq.read_metadata, ("t.parquet", "o.parquet"))
    assert str(after.schema).split("\n")[1:] == str(before.schema).split("\n")[1:]
    assert len({it.row_group(0).column(1).compression for it in (before, after)}) == 1


def test_a_type_that_arrow_cannot_write_is_not_written_over(impute):
    put("t.parquet", c=pa.array(list("abab")), options={"store_schema": False})
    # In the footer, a string's two annotations become an enum's.
    content = Path("t.parquet").read_bytes().replace(b"c%\x00L\x1c", b"c%\x08LL")
    Path("t.parquet").write_bytes(content)
    assert pq.ParquetFile("t.parquet").schema.column(2).logical_type.type == "ENUM"
    assert "lose the Parquet type of c" in impute("t.parquet -o t.parquet", status=1)


@pytest.mark.parametrize("options", ["", "--sample-rows 9", "--method listwise"])
def test_rarer_types(impute, options):
    key = uuid.UUID(int=7)
    columns = {
        "key": pa.array([key.bytes] * 4, pa.uuid()),
        "view": pa.array(list("abab"), pa.string_view()),
        "month": pa.array(pd.period_range("2020-01", periods=4, freq="M")),
        "bytes": pa.array([b"\xff\0"] * 4),
    }
    put("t.parquet", **columns)
    for extension in ("parquet", "csv", "jsonl", "xlsx"):
        impute(f"t.parquet -o o.{extension} {options}")
    assert pq.read_schema("o.parquet") == pq.read_schema("t.parquet")
    for frame in (
        pd.read_csv("o.csv"),
        pd.read_json("o.jsonl", lines=True),
        pd.read_excel("o.xlsx"),
    ):
        assert frame.iloc[0].tolist()[2:] == [str(key), "a", "2020-01", "ff00"]
