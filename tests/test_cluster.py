"""A cluster of real processes gives what one process gives."""

import os
import signal
import threading
import time

import numpy as np
import pandas as pd
import pytest

import fillin
from fillin.cli.app import run
from fillin.core import memory
from fillin.core.cluster import connected, spread
from fillin.core.runtime import Run

distributed = pytest.importorskip("distributed")
dd = pytest.importorskip("dask.dataframe")


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        yield cluster


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    x = np.linspace(0, 10, 300)
    frame = pd.DataFrame({"x": x, "y": 2 * x + rng.normal(0, 0.1, 300)})
    return fillin.ampute(frame.assign(kind=np.where(x > 5, "high", "low")).round(2), 0.1)


@pytest.mark.parametrize(
    "line",
    [
        "impute table.csv -m 3",
        "recommend ratings.csv --method bias",
        "compare table.csv --methods mean,median --repeats 2",
    ],
)
def test_commands(cluster, table, tmp_path, monkeypatch, line):
    monkeypatch.chdir(tmp_path)
    table.to_csv("table.csv", index=False)
    pairs = [
        (user, item, (user + item) % 5) for user in range(30) for item in range(user % 4, 12, 3)
    ]
    pd.DataFrame(pairs, columns=["user", "item", "rating"]).to_csv("ratings.csv", index=False)
    assert run([*line.split(), "-o", "here.csv"]) == 0
    before = cluster.scheduler.n_tasks
    assert run([*line.split(), "-o", "there.csv", "--scheduler", cluster.scheduler_address]) == 0
    assert cluster.scheduler.n_tasks > before
    here, there = (
        pd.read_csv(name).filter(regex="^(?!.*(seconds|grmm))")
        for name in ("here.csv", "there.csv")
    )
    pd.testing.assert_frame_equal(here, there, check_exact=True)


def test_a_dask_frame_comes_back_lazy(cluster, table):
    lazy = dd.from_pandas(table, npartitions=4)
    expected = fillin.Imputer("gaussian").fit(lazy.compute()).transform(lazy.compute())
    results = fillin.impute(lazy, "gaussian"), fillin.Imputer("gaussian").fit_transform(lazy)
    with distributed.Client(cluster):
        for result in results:
            assert (type(result), result.divisions) == (dd.DataFrame, lazy.divisions)
            pd.testing.assert_frame_equal(result.compute(), expected)


def test_a_large_dask_frame_is_sampled_whatever_its_partitions(table, monkeypatch):
    monkeypatch.setattr(memory, "MOST_SAMPLE_ROWS", 100)
    few, many = (fillin.impute(dd.from_pandas(table, count), "mean").compute() for count in (2, 7))
    pd.testing.assert_frame_equal(few, many)
    assert 0 < abs(few["x"][table["x"].isna()].iloc[0] - table["x"].mean()) < 1


def test_indicators_and_deletion_of_a_dask_frame(table):
    lazy = dd.from_pandas(table, npartitions=3)
    marked = fillin.Imputer("mean", add_indicator=True).fit(lazy).transform(lazy)
    assert marked["missingindicator_x"].sum().compute() == table["x"].isna().sum()
    assert list(fillin.impute(lazy, "listwise").compute().index) == list(table.dropna().index)


@pytest.mark.posix
def test_a_worker_ends_mid_run(cluster, table, tmp_path):
    def job(number, run):
        with (tmp_path / "started").open("a") as log:
            log.write("x")
        while not (tmp_path / "go on").exists():
            time.sleep(0.02)
        return fillin.impute(table, "pmm", random_state=run.rng(number))

    def end_a_worker():
        while not (tmp_path / "started").exists() or (tmp_path / "started").stat().st_size < 2:
            time.sleep(0.02)
        os.kill(next(iter(cluster.workers.values())).pid, signal.SIGKILL)
        (tmp_path / "go on").touch()

    threading.Thread(target=end_a_worker, daemon=True).start()
    with connected(cluster.scheduler_address):
        there = spread(job, range(4), Run((7,)))
    assert (tmp_path / "started").stat().st_size > 4  # The lost job was done again.
    for ours, theirs in zip(spread(job, range(4), Run((7,))), there, strict=True):
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)


def test_a_partition_is_filled_alike_when_it_is_computed_alone(table):
    filled = fillin.impute(dd.from_pandas(table, 3), "sample")
    whole = filled.compute()
    pd.testing.assert_frame_equal(filled.partitions[1].compute(), whole.iloc[100:200])
    pd.testing.assert_frame_equal(filled.tail(50), whole.tail(50))
    pd.testing.assert_series_equal(filled["y"].compute(), whole["y"])
