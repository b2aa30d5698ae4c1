"""The decorators for compiled kernels, and the few routines that many of them call.

Numba takes as long to import as pandas, so it waits for the first call of a kernel.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, update_wrapper
from importlib import import_module
from typing import Any, Literal, TypeVar, cast

import numpy as np

from fillin.core.arrays import Array
from fillin.core.threads import held_during_fork
from fillin.numerics.kernel_cache import source_digest

Function = TypeVar("Function", bound=Callable[..., Any])
Event = Literal["waiting", "compiling", "ready"]

_AS_IN_NUMPY: dict[type, type] = {bool: np.bool_, int: np.int64, float: np.float64}
_unregistered: list["Kernel"] = []
_watchers: list[Callable[[Event], None]] = []
_loading = threading.RLock()
held_during_fork(_loading)


def kernel(function: Function) -> Function:
    """Compile on first use, release the GIL, and keep the machine code on disk."""
    return cast(Function, Kernel(function, allocates=True))


def lean_kernel(function: Function) -> Function:
    """Like `kernel`, for code that allocates nothing.

    Without reference counts, passing arrays to helpers is free, and compiling is quicker.
    """
    return cast(Function, Kernel(function, allocates=False))


def inner_kernel(function: Function) -> Function:
    """Compile a function that only other kernels call. It is as lean as its caller."""
    return cast(Function, Kernel(function, allocates=None))


@contextmanager
def watching(watcher: Callable[[Event], None]) -> Iterator[None]:
    """Report when any thread starts to wait for a kernel, has to compile it, and has it."""
    _watchers.append(watcher)
    try:
        yield
    finally:
        _watchers.remove(watcher)


class Kernel:
    """A function that Numba compiles, for Python and for other kernels to call."""

    def __init__(self, function: Any, allocates: bool | None) -> None:
        update_wrapper(self, function)
        self.py_func, self.allocates = function, allocates
        self.dispatchers: dict[Any, Callable[..., Any]] = {}
        source_digest(function.__module__)  # Now, while the file is the one that was imported.
        _unregistered.append(self)

    def __call__(self, *arguments: Any) -> Any:
        key = _types_of(arguments)
        return (self.dispatchers.get(key) or self._load(key, arguments))(*arguments)

    def __reduce__(self) -> str:
        return self.py_func.__qualname__

    def _load(self, key: Any, arguments: tuple[Any, ...]) -> Callable[..., Any]:
        _tell("waiting")
        try:
            with _loading:
                compiler = import_module("fillin.numerics.compiler")
                while _unregistered:
                    compiler.register(_unregistered.pop())
                if key not in self.dispatchers:
                    announce = partial(_tell, "compiling")
                    self.dispatchers[key] = compiler.dispatcher(self, arguments, key, announce)
                return self.dispatchers[key]
        finally:
            _tell("ready")


def _types_of(values: tuple[Any, ...]) -> tuple[Any, ...]:
    """Tell apart what Numba compiles apart, far more quickly than `numba.typeof`."""
    key: list[Any] = []
    for value in values:
        if isinstance(value, np.ndarray):
            flags = value.flags
            layout = "C" if flags.c_contiguous else "F" if flags.f_contiguous else "A"
            key += value.dtype, value.ndim, layout, flags.behaved
        elif isinstance(value, tuple):
            key += type(value), getattr(value, "_fields", None), _types_of(value)
        else:
            key.append(_AS_IN_NUMPY.get(type(value), type(value)))
    return tuple(key)


def _tell(event: Event) -> None:
    for watcher in [*_watchers]:
        watcher(event)


@inner_kernel
def random_bits(state: Array) -> np.uint64:
    """Return 64 random bits by SplitMix64, advancing `state[0]`, a uint64."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = state[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inner_kernel
def random_below(state: Array, limit: int) -> int:
    """Return a uniform integer in [0, limit), for a limit below 2**32."""
    return int(
        np.int64(((random_bits(state) >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32))
    )
