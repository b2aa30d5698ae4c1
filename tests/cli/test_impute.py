import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import fillin
from fillin.cli.app import run
from fillin.methods.registry import CLASS_NAMES

SMALL = "name,x,n\nred,1.0,1\nred,,2\n,2.5,\nblue,4.0,6\n"
FILLED = "name,x,n\nred,1.0,1\nred,2.5,2\nred,2.5,3\nblue,4.0,6\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.csv").write_text(SMALL)
    return tmp_path


@pytest.fixture
def fillin_says(capsys):
    def call(line, status=0):
        result = run(line.split())
        captured = capsys.readouterr()
        assert result == status, captured.err
        return captured

    return call


def process(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)


def test_data_goes_to_standard_output_and_the_summary_does_not(fillin_says):
    out, err = fillin_says("impute in.csv --method mean")
    assert out == FILLED
    assert "Filled 3 gaps in 3 columns of 4 rows with mean." in err


def test_standard_input(fillin_says, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(SMALL.encode())))
    assert fillin_says("impute - --method mean").out == FILLED


def test_a_file_can_be_filled_in_place(fillin_says, folder):
    fillin_says("impute in.csv -o in.csv --method mean")
    assert (folder / "in.csv").read_text() == FILLED


def test_steering_and_marks(fillin_says):
    out, err = fillin_says("impute in.csv --method mean --columns x --bounds x=3: --mark")
    assert out == "name,x,n,x_filled\nred,1.0,1,0\nred,3.0,2,1\n,2.5,,0\nblue,4.0,6,0\n"
    assert "(not asked for): name (1), n (1)" in err


def test_listwise(fillin_says):
    assert fillin_says("impute in.csv --method listwise").out == "name,x,n\nred,1.0,1\nblue,4.0,6\n"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("impute absent.csv", "no file absent.csv"),
        ("impute in.csv --method maen", "Did you mean 'mean'"),
        ("impute in.csv --method knn --set k=many", "whole number"),
        ("impute in.csv --set k", "NAME=VALUE"),
        ("impute in.csv --columns nme", "Did you mean 'name'"),
        ("impute in.csv --bounds x=3", "LOW:HIGH"),
        ("impute in.csv -o nowhere/out.csv", "no folder"),
        ("impute in.csv -o out.xls", ".xlsx"),
        ("impute in.csv --save-model in.csv", "overwrite"),
        ("impute in.csv -m 3 -o in.csv", "overwrite"),
        ("impute in.csv --model in.csv", "overwrite"),
        ("impute in.csv -m 3 --mark", "does not go with -m"),
        ("impute in.csv -m 3 --method mean", "--method auto"),
        ("impute in.csv --method mean --intervals i.csv", "no intervals"),
        ("ampute in.csv --rate 2", "rate"),
        ("ampute in.csv -o in.csv", "overwrite"),
        ("methods maen", "Did you mean"),
    ],
)
def test_a_mistake_is_one_line(fillin_says, folder, line, cause):
    out, err = fillin_says(line, status=1)
    assert (out, err.count("\n"), (folder / "in.csv").read_text()) == ("", 1, SMALL)
    assert cause in err


@pytest.mark.parametrize("line", ["imput", "impute", "impute in.csv --sed 1", "impute in.csv -m x"])
def test_a_wrong_call_is_one_line(fillin_says, line):
    assert fillin_says(line, status=2).err.count("\n") == 1


def test_an_interrupt_is_one_line(fillin_says, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(fillin.methods.Mean, "fit", interrupt)
    assert fillin_says("impute in.csv --method mean", status=130).err == "Interrupted.\n"


def test_a_closed_pipe_is_no_error_and_scikit_learn_is_not_loaded(fillin_says, folder):
    fillin_says("impute in.csv --method mean --save-model m")
    program = (
        "import os, sys; from fillin.cli.app import run;"
        "reader, writer = os.pipe(); os.close(reader); os.dup2(writer, 1);"
        "status = run('impute in.csv --model m'.split());"
        "sys.exit(status + ('sklearn' in sys.modules))"
    )
    done = process("-c", program)
    assert (done.returncode, done.stderr) == (141, "")


def test_help_loads_nothing_heavy():
    program = (
        "import sys; from fillin.cli.app import run; run(['-h']); sys.exit('numpy' in sys.modules)"
    )
    done = process("-c", program)
    assert done.returncode == 0
    assert "impute" in done.stdout


def test_names_stay_text_in_the_terminal(fillin_says, folder):
    (folder / "in.csv").write_text("[red]:smile:\x1b[2J,y\n1,2\n,3\n4,5\n")
    assert r"[red]:smile:\x1b[2J" in fillin_says("impute in.csv --method mean").err


@pytest.fixture
def houses(folder):
    rng = np.random.default_rng(0)
    area = rng.integers(20, 60, 60) * (np.arange(60) % 3 == 0)
    quality = np.where(area > 0, "good", "")
    quality[[0, 3]] = "", "poor"
    pd.DataFrame({"pool": area, "quality": quality}).to_csv(folder / "houses.csv", index=False)
    return area


def test_gaps_that_mean_none_are_left(fillin_says, houses, folder):
    out, err = fillin_says("impute houses.csv --method mean --save-model m")
    assert pd.read_csv(io.StringIO(out))["quality"].isna().tolist() == (houses == 0).tolist()
    assert "(has a value only if pool > 0): quality (40)" in err
    assert ",\n" not in fillin_says("impute houses.csv --method mean --columns quality").out
    (folder / "new.csv").write_text("pool,quality\n0,\n30,\n")
    assert fillin_says("impute new.csv --model m").out == "pool,quality\n0,\n30,good\n"


def test_a_saved_model_reads_new_rows_as_it_read_the_old(fillin_says, folder):
    (folder / "old.csv").write_text(
        "code,x,day\n007,1.5,2024-01-01\n100,-200,2024-01-03\n100,2.5,\n"
    )
    (folder / "new.csv").write_text("code,x,day\n100,-200,\n,1.25,\n")
    fillin_says("impute old.csv --method mean --missing=-200 --save-model m")
    expected = "code,x,day\n100,2.00,2024-01-02\n100,1.25,2024-01-02\n"
    assert fillin_says("impute new.csv --model m").out == expected
    new = pd.DataFrame({"code": ["007"], "x": [np.nan], "day": [pd.Timestamp("2024-01-01")]})
    assert fillin.load("m").transform(new)["x"].tolist() == [2.0]


def test_a_few_new_rows_do_not_set_the_precision(fillin_says, folder):
    (folder / "old.csv").write_text("share,n\n0,1\n0.11,2\n1,2\n")
    (folder / "new.csv").write_text("share,n\n1,\nNA,\n")
    fillin_says("impute old.csv --method mean --save-model m")
    assert fillin_says("impute new.csv --model m").out == "share,n\n1,2\n0.37,2\n"
    fillin.save(
        fillin.Imputer("mean").fit(pd.DataFrame({"share": [0.25, 0.5], "n": [1.0, 2.0]})), "m"
    )
    assert fillin_says("impute new.csv --model m").out == "share,n\n1,1.5\n0.38,1.5\n"


def test_sorted_dates_and_times_order_the_rows(fillin_says, folder):
    rows = ["01,22:00,1.0", "01,23:00,2.0", "02,00:00,", "02,03:00,6.0", "03,00:00,9.0"]
    (folder / "t.csv").write_text("Date,Time,x\n" + "".join(f"2024-01-{row}\n" for row in rows))
    out, err = fillin_says("impute t.csv --method interpolate")
    assert "02,00:00,3.0\n" in out
    assert "Took 'Date' with 'Time' as the time" in err
    assert "as the time" not in fillin_says("impute t.csv --no-time").err


def test_many_copies(fillin_says):
    long = pd.read_csv(io.StringIO(fillin_says("impute in.csv -m 2").out))
    assert long[".imp"].tolist() == [0] * 4 + [1] * 4 + [2] * 4
    assert long.isna().sum(axis=1).tolist() == [0, 1, 2, 0] + [0] * 8


def test_intervals_errors_and_report(fillin_says, folder):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": (x := rng.normal(size=60)), "y": x + rng.normal(0, 0.1, 60)})
    frame.loc[[4, 9], "y"] = np.nan
    frame.round(3).to_csv("xy.csv", index=False)
    err = fillin_says("impute xy.csv -o o.csv --effort fast --intervals i.csv --report r.html").err
    intervals = pd.read_csv("i.csv")
    assert intervals["row"].tolist() == [5, 10]
    assert pd.read_csv("o.csv")["y"][[4, 9]].to_numpy() == pytest.approx(
        intervals["value"], abs=1e-3
    )
    assert "error" in err
    assert "xy.csv" in (folder / "r.html").read_text()


def test_ampute_blanks_an_exact_count_and_changes_nothing_else(fillin_says, folder):
    (folder / "full.csv").write_text("a;b\n" + "".join(f"{n},50;0{n}\n" for n in range(20)))
    holed = fillin_says("ampute full.csv --rate 0.25").out
    before, after = (
        text.replace("\n", ";").split(";") for text in ((folder / "full.csv").read_text(), holed)
    )
    assert [new for old, new in zip(before, after, strict=True) if new != old] == [""] * 10


def test_methods_lists_them_all(fillin_says):
    assert set(CLASS_NAMES) <= set(fillin_says("methods").out.split())
    assert "--set k=" in fillin_says("methods knn").out
