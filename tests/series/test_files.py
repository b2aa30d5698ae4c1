"""Absent rows in files."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import fillin
from fillin.cli.app import run

LOG = '# Gauge 7\r\nday;note;level\r\n01.03.2024;"a";1,0\r\n04.03.2024;"b";4,0\r\n05.03.2024;"c";'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def impute(options, status=0):
    assert run(f"impute {options}".split()) == status


def test_absent_dates_are_named_with_an_option_that_adds_them(capsys):
    days = pd.date_range("2024", periods=120).strftime("%Y-%m-%d")
    whole = pd.DataFrame({"date": days, "level": (3 + np.arange(120) / 100).round(2)})
    whole[whole.index % 5 != 2].to_csv("in.csv", index=False)
    impute("in.csv")
    said = " ".join(capsys.readouterr().err.split())
    assert "24 of 120 rows are absent. To add and fill them, add --frequency auto." in said
    assert "also add --absent 0." in said
    impute("in.csv --frequency 1D -o out.csv")
    pd.testing.assert_frame_equal(pd.read_csv("out.csv"), whole)


def test_added_rows_are_written_as_the_others_are(folder):
    (folder / "in.csv").write_bytes(LOG.encode())
    impute("in.csv --day-first --frequency 1D --method interpolate --ignore note --mark -o out.csv")
    assert (folder / "out.csv").read_bytes().decode().split("\r\n") == [
        *("# Gauge 7", "day;note;level;level_filled", '01.03.2024;"a";1,0;0'),
        *("02.03.2024;;2,0;1", "03.03.2024;;3,0;1", '04.03.2024;"b";4,0;0', '05.03.2024;"c";4,0;1'),
    ]


@pytest.mark.parametrize("name", ["parquet", "xlsx", "csv"])
def test_other_formats_and_long_runs(name):
    frame = pd.DataFrame({"t": [1, 3, 7], "s": "a", "x": [1.5, 3.5, 7.5]})
    kind = "excel" if name == "xlsx" else name
    getattr(frame, f"to_{kind}")(f"in.{name}", index=False)
    options = "--time t --group s --frequency 1 --max-gap 2 --method interpolate"
    impute(f"in.{name} {options} -o out.{name}")
    written = getattr(pd, f"read_{kind}")(f"out.{name}")
    assert written["t"].tolist() == [1, 2, 3, 4, 5, 6, 7]
    assert written["s"].tolist() == ["a"] * 7
    assert written["x"].fillna(0).tolist() == [1.5, 2.5, 3.5, 0, 0, 0, 7.5]


@pytest.mark.parametrize("option", ["--frequency 1", "--max-gap 2", "--past-only"])
@pytest.mark.parametrize("other", ["-m 2", "--sample-rows 2"])
def test_what_cannot_work_is_refused(option, other, folder, capsys):
    (folder / "in.csv").write_text("t,x\n1,1.0\n2,\n4,3.0\n5,4.5\n")
    impute(f"in.csv {option} {other} -o out.csv", status=1)
    assert option.split()[0] in capsys.readouterr().err


def test_a_saved_model_adds_rows_and_leaves_long_runs(capsys):
    pd.DataFrame({"t": [1, 3, 7], "x": [1.5, 3.5, 7.5]}).to_csv("in.csv", index=False)
    impute("in.csv --time t --method interpolate --save-model model")
    impute("in.csv --model model --frequency 1 --max-gap 2 -o out.csv")
    assert pd.read_csv("out.csv")["x"].fillna(0).tolist() == [1.5, 2.5, 3.5, 0, 0, 0, 7.5]
    impute("in.csv --model model --past-only", status=1)
    assert "looks ahead" in capsys.readouterr().err


@pytest.mark.parametrize("pieces", ["csv", "parquet", "dask"])
def test_a_series_in_pieces_is_learnt_from_rows_that_are_neighbours(pieces, monkeypatch):
    hours = np.arange(20_000)
    level = np.random.default_rng(0).normal(0, 0.01, len(hours)).cumsum() + np.sin(hours / 3.82)
    gaps = hours % 200 // 10 == 7
    times = pd.date_range("2024", periods=len(hours), freq="h")
    holed = pd.DataFrame({"time": times, "level": np.where(gaps, np.nan, level)})
    if pieces == "dask":
        monkeypatch.setattr("fillin.imputation.dask.sample_size", lambda columns: 1600)
        filled = fillin.impute(dd.from_pandas(holed.set_index("time"), 4)).compute()
    else:
        getattr(holed, f"to_{pieces}")(f"in.{pieces}", index=False)
        impute(f"in.{pieces} --sample-rows 1600 -o out.parquet")
        filled = pd.read_parquet("out.parquet")
    assert np.abs(filled["level"] - level)[gaps].mean() < 0.05  # A line misses by 0.4.


def test_a_large_file_stays_whole_for_what_batches_cannot_do(monkeypatch, capsys):
    monkeypatch.setattr("fillin.files.batches.LARGE_CELLS", 2)
    pd.DataFrame({"t": [1, 3, 4], "x": [1.5, 3.5, 4.5]}).to_parquet("in.parquet")
    impute("in.parquet --time t --frequency 1 --method interpolate -o out.csv")
    assert pd.read_csv("out.csv")["x"].tolist() == [1.5, 2.5, 3.5, 4.5]
    impute("in.parquet --time t --frequency 1 --sample-rows 2 -o out.csv", status=1)
    assert "whole series" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["out.csv", "out.tsv"])
def test_flags_and_words_stay_in_their_rows_when_rows_are_added(folder, name):
    cells = {t: f"{t}.5" for t in range(1, 16) if t != 2} | {1: "1.5*", 5: "lost"}
    (folder / "in.csv").write_text("t,x\n" + "".join(f"{t},{x}\n" for t, x in cells.items()))
    impute(f"in.csv --time t --frequency 1 --method interpolate -o {name}")
    written = pd.read_csv(name, sep=None, engine="python", dtype=str)
    assert written["x"][:6].tolist() == ["1.5*", "2.5", "3.5", "4.5", "lost", "6.5"]
