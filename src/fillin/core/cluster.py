"""Spread independent jobs over a Dask cluster, through joblib."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from fillin.core.errors import FillinError
from fillin.core.runtime import Run, start
from fillin.core.threads import Item, Result

_MOST_BATCHES = 32


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """Make the scheduler at `address` joblib's backend. With no address, change nothing."""
    if address is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise FillinError("--scheduler needs Dask: pip install 'dask[distributed]'.") from None
    from joblib import parallel_config

    try:
        client = Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise FillinError(f"No Dask scheduler answers at {address}: {error}") from None
    with client, parallel_config(backend="dask"):
        yield


def spread(
    work: Callable[[Item, Run], Result], items: Iterable[Item], run: Run, label: str | None = None
) -> list[Result]:
    """Apply `work` to each item: on the cluster if there is one, else as `run.map` does.

    `work` is handed a run with this one's seed, and must return its result rather than write
    it anywhere. The results are the same either way.
    """
    if not on_cluster():
        return run.map(lambda item: work(item, run), items, label)
    jobs = list(items)
    # What `work` holds, such as a model, travels once with each batch.
    return on_workers(work, jobs, run, batch_size=1 + len(jobs) // _MOST_BATCHES)


def on_workers(
    work: Callable[[Item, Run], Result], items: Iterable[Item], run: Run, **options: Any
) -> Any:
    """Do so on the cluster, with the `options` of `joblib.Parallel`."""
    from joblib import Parallel, delayed

    jobs = (delayed(_on_worker)(work, item, run.seed) for item in items)
    return Parallel(n_jobs=-1, **options)(jobs)


def on_cluster() -> bool:
    """Tell whether joblib's Dask backend is the active one."""
    if "joblib" not in sys.modules:
        return False
    from joblib.parallel import get_active_backend

    return type(get_active_backend()[0]).__name__ == "DaskDistributedBackend"


def _on_worker(work: Callable[[Item, Run], Result], item: Item, seed: tuple[int, ...]) -> Result:
    # Dask runs as many jobs at once as a worker has threads, so each job keeps to one.
    with start(n_jobs=1):
        return work(item, Run(seed))
