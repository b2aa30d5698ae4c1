"""Files that are filled in batches, with the batches made tiny."""

import gzip

import numpy as np
import pandas as pd
import pytest

from fillin.cli.app import run
from fillin.files import batches as large
from fillin.files.settings import ReadSettings

ROWS = 1000


@pytest.fixture(autouse=True)
def tiny_batches(monkeypatch, tmp_path):
    monkeypatch.setattr(large, "BATCH_BYTES", 5000)
    monkeypatch.setattr(large, "BATCH_CELLS", 600)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    x = np.linspace(0, 100, ROWS).round(2)
    y = np.where(rng.random(ROWS) < 0.2, np.nan, (2 * x + rng.normal(0, 0.1, ROWS)).round(2))
    return pd.DataFrame({"x": x, "y": y, "label": rng.choice(["é\nb", "c;d"], ROWS)})


def impute(line):
    assert run(["impute", *line.split()]) == 0


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_batches_of_text_equal_the_whole(table, file, capsys, encoding):
    text = "Title\n\n" + table.to_csv(index=False, sep=";", decimal=",") + "\nSource: us\n"
    file(gzip.compress(text.encode(encoding)), "in.csv.gz")
    impute("in.csv.gz -o whole.csv --method mean")
    impute(f"in.csv.gz -o parts.csv --method mean --sample-rows {ROWS}")
    assert "1,000 rows in batches" in capsys.readouterr().err
    with open("whole.csv", "rb") as whole, open("parts.csv", "rb") as parts:
        assert parts.read() == whole.read()


@pytest.mark.parametrize("source", ["in.csv", "in.parquet", "folder"])
@pytest.mark.parametrize("target", ["out.csv", "out.parquet"])
def test_a_sample_of_the_whole_file_fills_all_of_it(table, tmp_path, source, target):
    table.to_csv("in.csv", index=False)
    table.to_parquet("in.parquet", row_group_size=300)
    (tmp_path / "folder").mkdir()
    for part in range(20):
        table[part * 50 : (part + 1) * 50].to_parquet(f"folder/part.{part}.parquet")
    sample = large.open_large(source, ReadSettings(), 200, np.random.default_rng(0)).sample.frame
    assert len(sample) == 200
    assert np.histogram(sample["x"], 4, (0, 100))[0].min() > 30
    impute(f"{source} -o {target} --method gaussian --sample-rows 200 --mark")
    filled = pd.read_csv(target) if target.endswith("csv") else pd.read_parquet(target)
    assert filled[list(table)].where(table.notna()).equals(table)
    assert (filled["y"] - 2 * table["x"]).abs().max() < 1
    assert (filled["y_filled"] == table["y"].isna()).all()


def test_a_large_file_is_batched_unasked(table, monkeypatch, capsys):
    monkeypatch.setattr(large, "LARGE_CELLS", 100)
    table.assign(year=np.repeat([2023, 2024], ROWS // 2)).to_parquet("f", partition_cols=["year"])
    impute("f -o out.parquet --method mean")
    assert "in batches" in capsys.readouterr().err
    assert pd.read_parquet("out.parquet")["year"].tolist() == [2023] * 500 + [2024] * 500


def test_a_late_slip_is_named_and_stays(file, tmp_path, capsys):
    file("x,y\n" + "".join(f"{n}.5,{n % 7}\n" for n in range(3000)) + "oops,1\n5.5,\n", "in.csv")
    impute("in.csv -o out.csv --method sample --sample-rows 50")
    assert "from line 3002: 'oops'" in " ".join(capsys.readouterr().err.split())
    assert (tmp_path / "out.csv").read_text("utf-8").splitlines()[-2] == "oops,1"
