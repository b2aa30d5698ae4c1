"""Time a call without its compiling, and stop it at a limit."""

import ctypes
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from time import perf_counter

from fillin.core.threads import Result
from fillin.numerics.kernels import watching

# Imports cannot be timed apart, so a call that made some is repeated, unless it is this slow.
_WORTH_REPEATING = 5.0


class OutOfTime(BaseException):
    """Stops a call. Like an interrupt, it passes through the call's own `except Exception`."""


def timed(work: Callable[[], Result], limit: float) -> tuple[Result, float]:
    """Return what `work` gives and the seconds it took, or raise what it did, or `OutOfTime`."""
    modules = len(sys.modules)
    result, seconds = _timed_once(work, limit)
    if len(sys.modules) > modules and seconds < _WORTH_REPEATING:
        return _timed_once(work, limit)
    return result, seconds


def _timed_once(work: Callable[[], Result], limit: float) -> tuple[Result, float]:
    clock = _Stopwatch()
    outcome: Future[tuple[Result, float]] = Future()

    def attempt() -> None:
        try:
            began = clock.seconds()
            outcome.set_result((work(), clock.seconds() - began))
        except BaseException as error:
            outcome.set_exception(error)

    thread = threading.Thread(target=attempt, daemon=True)
    with watching(clock.note):
        thread.start()
        try:
            while not wait([outcome], 0.02).done and clock.seconds() < limit:
                pass
        finally:
            if not outcome.done():
                _interrupt(thread)
    if not outcome.done() or outcome.result()[1] > limit:
        raise OutOfTime
    return outcome.result()


def _interrupt(thread: threading.Thread) -> None:
    """Raise in the thread once it next runs Python. Wait a little, lest it slow the next call."""
    ident = ctypes.c_ulong(thread.ident or 0)
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ident, ctypes.py_object(OutOfTime))
    thread.join(1.0)


class _Stopwatch:
    """Stands still while any thread compiles a kernel or loads one from the cache."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._compiling = 0
        self._counted = 0.0
        self._since = perf_counter()

    def seconds(self, change: int = 0) -> float:
        with self._lock:
            now = perf_counter()
            if not self._compiling:
                self._counted += now - self._since
            self._since = now
            self._compiling = max(0, self._compiling + change)
            return self._counted

    def note(self, event: str) -> None:
        self.seconds((event == "waiting") - (event == "ready"))
