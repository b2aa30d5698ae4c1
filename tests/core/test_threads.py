import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fillin
from fillin.core import container, threads
from fillin.core.runtime import Run, start
from fillin.data.tables.table import Table
from fillin.numerics import kernels

on_posix = pytest.mark.skipif(os.name != "posix", reason="needs fork")
GAPPY = fillin.ampute(np.random.default_rng(0).normal(size=(60, 3)), 0.1)


@pytest.fixture
def sixteen_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(threads, "core_limits", list)


@pytest.mark.usefixtures("sixteen_cores")
@pytest.mark.parametrize(("n_jobs", "expected"), [(None, 4), (-1, 4), (-2, 3), (-9, 1), (6, 6)])
def test_a_worker_of_joblib_keeps_to_its_share(n_jobs, expected, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    with start(n_jobs=n_jobs) as run:
        assert run.threads == expected


@pytest.mark.usefixtures("sixteen_cores")
@pytest.mark.parametrize(
    ("own", "files", "expected"),
    [
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "max 100000"}, 16),
        ("3:cpu,cpuacct:/a", {"cpu/cpu.cfs_quota_us": 50, "cpu/cpu.cfs_period_us": 100}, 1),
        ("3:cpu,cpuacct:/a", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100}, 16),
    ],
)
def test_a_containers_quota_counts(own, files, expected, tmp_path, monkeypatch):
    (tmp_path / "cpu").mkdir()
    for name, text in {"own": own, **files}.items():
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(container, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(container, "_CGROUPS", tmp_path)
    monkeypatch.setattr(threads, "core_limits", container.core_limits.__wrapped__)
    assert threads.thread_count(None) == expected


@on_posix
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(
    "lock",
    [
        threads._opening,
        kernels._loading,
        getattr(Table.counts, "lock", threading.Lock()),
    ],
    ids=["blas", "compiler", "cached property"],
)
@pytest.mark.posix
def test_a_child_can_fill_whatever_another_thread_held_at_the_fork(lock):
    expected, held = fillin.impute(GAPPY, "pmm"), threading.Event()

    def hold():
        with lock:
            held.set()
            time.sleep(0.1)

    threading.Thread(target=hold).start()
    held.wait()
    if not (child := os.fork()):
        try:
            signal.alarm(20)
            with kernels._loading:
                os._exit(int((fillin.impute(GAPPY, "pmm", n_jobs=2) != expected).any()))
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize(
    "step",
    [lambda run: run.rng(0), lambda run: run.map(abs, [1]), lambda run: list(run.track([1], ""))],
    ids=["rng", "map", "track"],
)
def test_ctrl_c_ends_the_jobs_of_every_thread(step):
    run, both, finished = Run(threads=2), threading.Barrier(2), []

    def job(_):
        both.wait()
        if threading.current_thread() is threading.main_thread():
            raise KeyboardInterrupt
        for _ in range(5000):
            step(run)
            time.sleep(0.001)
        finished.append(True)

    with pytest.raises(KeyboardInterrupt):
        run.map(job, range(2))
    assert not finished
    assert run.map(abs, [-1, -2, -3]) == [1, 2, 3]


def test_a_thread_may_outlive_the_main_one():
    script = """
import threading, fillin
def work():
    threading.main_thread().join()
    import numpy as np
    table = np.array([[1.0, 2], [2, np.nan], [3, 6], [4, 8]])
    print(len(fillin.impute_many(table, m=3, n_jobs=2)))
from fillin import impute_many
threading.Thread(target=work).start()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("3\n", "")


def test_reports_made_in_threads_leave_matplotlib_as_it_was():
    import matplotlib

    profile, before = fillin.profile(GAPPY), matplotlib.rcParams.copy()
    chart = next(iter(profile.page().charts.values()))
    with ThreadPoolExecutor(4) as pool:
        drawings = set(pool.map(chart.svg, chart.panels[:1] * 8))
    assert len(drawings) == 1
    assert dict.items(matplotlib.rcParams) == dict.items(before)
