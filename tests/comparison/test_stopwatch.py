import threading
import time

import pytest

from fillin.comparison.stopwatch import OutOfTime, timed
from fillin.numerics import compiler
from fillin.numerics.kernels import lean_kernel


def test_a_call_past_its_limit_is_stopped_even_if_it_catches_errors():
    stopped = threading.Event()

    def stubborn():
        try:
            while True:
                try:  # noqa: SIM105
                    time.sleep(0.001)
                except Exception:
                    pass
        finally:
            stopped.set()

    with pytest.raises(OutOfTime):
        timed(stubborn, 0.05)
    assert stopped.wait(30)


def test_the_clock_stands_still_while_compiling(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("fillin.comparison.stopwatch.perf_counter", lambda: now[0])

    def compile_slowly(*_):
        now[0] += 100
        return abs

    monkeypatch.setattr(compiler, "dispatcher", compile_slowly)

    def work():
        now[0] += 2
        lean_kernel(lambda number: number)(1)
        now[0] += 1
        return "done"

    assert timed(work, 10) == ("done", 3)


def test_errors_reach_the_caller():
    with pytest.raises(ZeroDivisionError):
        timed(lambda: 1 / 0, 10)
