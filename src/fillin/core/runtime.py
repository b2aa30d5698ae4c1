"""Randomness, threads and progress: all that a method needs besides data and settings."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from fillin.core.errors import FillinError, as_float
from fillin.core.messages import Argument
from fillin.core.threads import (
    Item,
    Result,
    is_worker,
    opened,
    share_out,
    stop_if_abandoned,
    thread_count,
)

# Given a label and a number of steps, a display opens a bar and yields a call that advances it.
Display = Callable[[str, int], AbstractContextManager[Callable[[], None]]]
progress_display: ContextVar[Display | None] = ContextVar("progress_display", default=None)


@dataclass(frozen=True)
class Run:
    """A seed and a number of threads.

    Random streams are addressed by integer keys rather than drawn in turn, so a result does not
    depend on which thread does what. After Ctrl-C or an error, the other threads stop when they
    next call any of these methods.
    """

    seed: tuple[int, ...] = (0,)
    threads: int = 1

    def child(self, *key: int) -> "Run":
        """Return a run whose streams are independent of this one's."""
        stop_if_abandoned()
        return Run((*self.seed, len(key), *key), self.threads)

    def rng(self, *key: int) -> np.random.Generator:
        """Return the generator at `key`: the same key gives the same stream."""
        root, *path = self.child(*key).seed
        return np.random.default_rng(np.random.SeedSequence(root, spawn_key=path))

    def map(
        self, work: Callable[[Item], Result], items: Iterable[Item], label: str | None = None
    ) -> list[Result]:
        """Apply `work` to each item on the thread pool. A map inside a map runs inline."""
        jobs = list(items)
        with _bar(label, len(jobs)) as advance:

            def step(job: Item) -> Result:
                stop_if_abandoned()
                result = work(job)
                advance()
                return result

            if self.threads == 1 or len(jobs) < 2 or is_worker():
                return [step(job) for job in jobs]
            return share_out(step, jobs, self.threads)

    def track(self, items: Sequence[Item], label: str) -> Iterator[Item]:
        """Yield the items in turn, showing progress where there is a display."""
        with _bar(label, len(items)) as advance:
            for item in items:
                stop_if_abandoned()
                yield item
                advance()


@contextmanager
def start(random_state: Any = 0, n_jobs: int | None = None) -> Iterator[Run]:
    """Open a run from a user's arguments. Every public entry point works inside one."""
    run = Run((as_seed(random_state),), thread_count(n_jobs))
    with opened(run.threads):
        yield run


def blocks(count: int, size: int) -> list[slice]:
    """Cut `count` positions into slices of at most `size`."""
    return [slice(first, min(first + size, count)) for first in range(0, count, size)]


def as_seed(random_state: Any) -> int:
    """Turn an integer, a NumPy generator or None (fresh entropy) into a seed."""
    if isinstance(random_state, Integral) and as_float(random_state) >= 0:
        return int(random_state)
    if random_state is None:
        random_state = np.random.default_rng()
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        return int.from_bytes(random_state.bytes(7))
    raise FillinError(
        Argument("random_state"), f" must be a whole number of 0 or more, not {random_state!r}."
    )


def _bar(label: str | None, steps: int) -> AbstractContextManager[Callable[[], None]]:
    display = progress_display.get()
    if display is None or label is None or is_worker():
        return nullcontext(lambda: None)
    return display(label, steps)
