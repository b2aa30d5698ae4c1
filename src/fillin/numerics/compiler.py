"""Hand kernels to Numba. Only a process that calls one imports this module."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
import numpy as np
from llvmlite.binding import get_host_cpu_name
from numba.extending import overload

from fillin.numerics import intrinsics  # noqa: F401
from fillin.numerics.kernel_cache import Locator

# Sums may be reordered, so that they vectorise; NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
}
_PROCESSOR = get_host_cpu_name()


def register(kernel: Any) -> None:
    """Let other kernels call this one.

    Each caller gets a copy, inlined. A shared one would be optimised apart in the process that
    compiles it, whose sums would then differ from those of a process that reads the cache.
    """
    options = _options(kernel) | {"forceinline": True}
    overload(kernel, jit_options=options, strict=False)(lambda *_: kernel.py_func)


def dispatcher(
    kernel: Any, arguments: tuple[Any, ...], types: object, on_compile: Callable[[], None]
) -> Any:
    """Return Numba's dispatcher for arguments of these types, from the cache if it has them."""
    if numba.config.DISABLE_JIT:
        return np.errstate(all="ignore")(kernel.py_func)
    target = numba.__version__, numba.config.BOUNDSCHECK, numba.config.CPU_NAME or _PROCESSOR
    locator = Locator(kernel.py_func, types, target)
    if locator.files:
        with suppress(Exception):  # A damaged file can go wrong in any way.
            return _compiled(kernel, arguments, cache=True)
        locator.discard()
    on_compile()
    return _compiled(kernel, arguments, cache=locator.folder is not None)


def _compiled(kernel: Any, arguments: tuple[Any, ...], cache: bool) -> Any:
    # Numba reads the setting as it decorates a function, so the user's own are not affected.
    usual = numba.config.CACHE_LOCATOR_CLASSES
    numba.config.CACHE_LOCATOR_CLASSES = f"{Locator.__module__}.{Locator.__name__}"
    try:
        compiled = numba.njit(cache=cache, nogil=True, **_options(kernel))(kernel.py_func)
    finally:
        numba.config.CACHE_LOCATOR_CLASSES = usual
    try:
        compiled.compile(tuple(map(numba.typeof, arguments)))
    except OSError:
        if not compiled.signatures:  # Otherwise the code was made, and only not saved.
            raise
    return compiled


def _options(kernel: Any) -> dict[str, Any]:
    return _OPTIONS if kernel.allocates is None else _OPTIONS | {"_nrt": kernel.allocates}
