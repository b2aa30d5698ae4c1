"""How many threads to use, and how they share work, stop at Ctrl-C and survive a fork."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, wait
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, cached_property
from numbers import Integral
from typing import Any, TypeVar

from fillin.core.container import core_limits
from fillin.core.errors import FillinError, as_float
from fillin.core.messages import Argument

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count(n_jobs: int | None) -> int:
    """Turn `n_jobs` into threads. None and negative numbers count from the cores that are ours."""
    if n_jobs is not None and not (isinstance(n_jobs, Integral) and abs(as_float(n_jobs)) > 0):
        raise FillinError(
            Argument("n_jobs"), f" must be a whole number other than 0, not {n_jobs!r}."
        )
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    affinity = getattr(os, "sched_getaffinity", None)
    limits = [len(affinity(0)) if affinity else os.cpu_count() or 1, *core_limits()]
    # joblib, Dask and Ray give each of their workers its share in this variable.
    with suppress(KeyError, ValueError):
        limits.append(int(os.environ["OMP_NUM_THREADS"]))
    return max(1, min(limits) + 1 + int(n_jobs or -1))


class _Worker(threading.local):
    # While this thread takes part in `share_out`: what tells it that another one has failed.
    failed: threading.Event | None = None


class _AbandonedError(BaseException):
    """Ends a job whose result is no longer wanted."""


_worker = _Worker()
# The threads of each run that is open.
_open_runs: list[int] = []
_opening, _blas_limit = threading.RLock(), ExitStack()


def threads_allowed() -> int:
    """Return the threads for work that is handed no run: those of the open ones, if any."""
    return max(_open_runs, default=0) or thread_count(None)


def is_worker() -> bool:
    """Tell whether this thread is in a job of `share_out`."""
    return _worker.failed is not None


def stop_if_abandoned() -> None:
    """End this thread's job after an error or Ctrl-C in another: only the main one gets signals."""
    if _worker.failed is not None and _worker.failed.is_set():
        raise _AbandonedError


def share_out(work: Callable[[Item], Result], jobs: list[Item], threads: int) -> list[Result]:
    """Let this thread and the pool's take jobs from one queue: a future a job costs too much."""
    results: list[Any] = [None] * len(jobs)
    queue, failed = iter(range(len(jobs))), threading.Event()

    def drain() -> None:
        _worker.failed = failed
        try:
            with suppress(_AbandonedError):
                for position in queue:
                    results[position] = work(jobs[position])
        except BaseException:
            failed.set()
            raise
        finally:
            _worker.failed = None

    helpers: list[Future[None]] = []
    try:
        # Once the main thread has ended, pools take no work, and this thread does it all.
        with suppress(RuntimeError):
            pool = _pool(os.getpid(), threads - 1)
            helpers.extend(pool.submit(drain) for _ in range(min(threads, len(jobs)) - 1))
        drain()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    finally:
        failed.set()
        wait([helper for helper in helpers if not helper.cancel()])
    return results


@cache
def _pool(process: int, threads: int) -> Executor:
    """Keep one pool for each process, since threads do not survive a fork."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(threads, thread_name_prefix=f"fillin-{process}")


@contextmanager
def opened(threads: int) -> Iterator[None]:
    """Count a run as open. While any is, BLAS keeps to one thread.

    Its own threads would fight ours, and would make sums depend on the number of cores.
    """
    with _opening:
        if not _open_runs:
            _blas_limit.enter_context(_blas_libraries().limit(limits=1))
        _open_runs.append(threads)
    try:
        yield
    finally:
        with _opening:
            _open_runs.remove(threads)
            if not _open_runs:
                _blas_limit.close()


@cache
def _blas_libraries() -> Any:
    # SciPy brings a second OpenBLAS, which must be loaded to be limited, and that takes a while.
    if os.environ.get("OPENBLAS_NUM_THREADS") != "1":
        import scipy.linalg  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def held_during_fork(lock: Any) -> None:
    """Make a fork wait for a lock, which the child would otherwise find taken for ever."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
        )


def _unlock_cached_properties() -> None:
    """Free the lock that Python 3.11 gives each cached property, for all instances at once."""
    modules = [module for name, module in sys.modules.items() if name.startswith("fillin.")]
    members = (member for module in modules for member in vars(module).values())
    classes = {member for member in members if isinstance(member, type)}
    for attribute in (attribute for kind in classes for attribute in vars(kind).values()):
        if isinstance(attribute, cached_property):
            vars(attribute)["lock"] = threading.RLock()


held_during_fork(_opening)
if sys.version_info < (3, 12) and hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unlock_cached_properties)
