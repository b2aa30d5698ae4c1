"""A file that was cut short is refused wherever its format shows that."""

import gzip
import io
import warnings

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata

import fillin

TEXTS = pd.Series(list("abcde"), dtype=object)
TABLE = pd.DataFrame({"x": [1.5, np.nan, 3.25, 4, 5], "k": [1, 2, 2, 1, 1], "s": TEXTS})
LABELS = {"k": {1: "low", 2: "high"}}


def stata(version):
    return lambda path: TABLE.to_stata(path, version=version, value_labels=LABELS)


def spss(**options):
    return lambda path: pyreadstat.write_sav(TABLE, path, variable_value_labels=LABELS, **options)


WRITERS = {
    "114.dta": stata(114),
    "118.dta": stata(118),
    "plain.sav": spss(),
    "rows.sav": spss(row_compress=True),
    "t.zsav": spss(compress=True),
    "5.xpt": lambda path: pyreadstat.write_xport(TABLE, path, file_format_version=5),
    "8.xpt": lambda path: pyreadstat.write_xport(TABLE, path, file_format_version=8),
    "t.rds": lambda path: rdata.write_rds(path, TABLE[["x", "k"]], compression=None),
    "ascii.rds": lambda path: rdata.write_rds(
        path, TABLE[["x", "k"]], file_format="ascii", compression=None
    ),
    "t.parquet": TABLE.to_parquet,
    "t.xlsx": TABLE.to_excel,
    "t.json": lambda path: TABLE.to_json(path, orient="records"),
    "t.csv.gz": lambda path: path.write_bytes(gzip.compress(TABLE.to_csv().encode())),
}


@pytest.mark.parametrize("name", WRITERS)
def test_no_cut_gives_another_table_in_silence(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    content, whole, silent = path.read_bytes(), fillin.read(path), []
    assert whole["x"].tolist() == pytest.approx(TABLE["x"].tolist(), nan_ok=True)
    for size in {*range(40, len(content), 40), *range(len(content))[-200:]}:
        with warnings.catch_warnings(action="error", category=fillin.FillinWarning):
            try:
                silent += [] if fillin.read(io.BytesIO(content[:size])).equals(whole) else [size]
            except (fillin.FillinError, fillin.FillinWarning):
                continue
    assert silent == []


def test_a_transport_file_of_several_data_sets_is_refused(tmp_path, file):
    pyreadstat.write_xport(TABLE, tmp_path / "one.xpt", file_format_version=5)
    content = (tmp_path / "one.xpt").read_bytes()
    with pytest.raises(fillin.FillinError, match="several data sets"):
        fillin.read(file(content + content[240:]))
