import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import fillin
from fillin import FillinError
from fillin.cli.app import run
from fillin.core import container, memory
from fillin.files.formats.dialect import Dialect
from fillin.files.formats.splitting import TextGrid
from fillin.methods import KNN, Auto, Mean

GB = 2**30


def test_a_table_that_a_method_could_not_hold_is_refused(monkeypatch):
    monkeypatch.setattr(memory, "usable_memory", lambda: 8 * GB)
    memory.check_room(Auto(), 1_000_000, 100)
    memory.check_room(KNN(), 100, 50_000)
    with pytest.raises(FillinError, match=r"auto needs over 56 GB.* use 8\. Use fewer columns"):
        memory.check_room(Auto(), 100, 50_000)
    with pytest.raises(FillinError, match="in batches"):
        memory.check_room(Mean(), 10_000_000, 100)


@pytest.mark.parametrize(
    ("own", "files"),
    [
        ("0::/", {"memory.max": 5000}),
        ("0::/pod/app", {"pod/memory.max": 5000, "pod/app/memory.max": "max"}),
        ("5:cpu:/docker/1\n4:memory:/docker/1\n0::/", {"memory/memory.limit_in_bytes": 5000}),
    ],
)
def test_a_containers_limit_counts(own, files, tmp_path, monkeypatch):
    pytest.importorskip("resource")
    for name, text in {"own": own, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(container, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(container, "_CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "memory_limits", container.memory_limits.__wrapped__)
    assert memory.usable_memory() == 5000
    with pytest.raises(FillinError, match=r"500 rows .* mean needs"):
        fillin.impute(np.full((500, 2), [1.0, np.nan]), "mean")


def test_a_limit_on_address_space_counts(monkeypatch):
    resource = pytest.importorskip("resource")
    monkeypatch.setattr(resource, "getrlimit", {resource.RLIMIT_AS: (5000, 9000)}.get)
    assert memory.usable_memory() == 5000


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_a_file_too_wide_for_the_method_is_refused_before_it_is_parsed(
    form, tmp_path, monkeypatch, capsys
):
    frame, path = pd.DataFrame(np.ones((3, 300))).add_prefix("c"), tmp_path / f"wide.{form}"
    getattr(frame, f"to_{form}")(path, index=False)
    monkeypatch.setattr(memory, "usable_memory", lambda: 2**20)
    monkeypatch.setattr("fillin.imputation.source.fill_frame", None)
    assert run(["impute", str(path)]) == 1
    assert "3 rows by 300 columns, auto needs over" in capsys.readouterr().err
    assert run(["impute", str(path), "--ignore", "c0,c1"]) == 1
    assert "3 rows by 298 columns" in capsys.readouterr().err


def test_a_column_of_a_wide_file_holds_only_its_own_text():
    grid = TextGrid((b"1," * 5000 + b"1\n") * 20, Dialect(","))
    before = pa.total_allocated_bytes()
    column = grid.column(7, np.arange(20))
    assert pa.total_allocated_bytes() - before < 1000
    assert column.to_pylist() == ["1"] * 20
