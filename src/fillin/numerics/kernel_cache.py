"""Tell Numba where to cache a kernel, and when what it has cached is stale.

Left alone, it looks only at a kernel's own file, and so would keep the old code of a function that
the kernel calls. It also reads only from a folder that it can write to, unlike a container's image.
"""

import hashlib
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, ClassVar

import numpy as np

_CONSTANTS = (int, float, str, tuple, type, np.generic, np.ndarray, np.dtype)
_BESIDE_PACKAGE = Path(__file__).parent / "__pycache__"
# These shape every kernel without being named in it.
_TOOLS = [f"fillin.numerics.{name}" for name in ("compiler", "intrinsics", "simd")]


class Locator:
    """A cache locator, as Numba's `NUMBA_CACHE_LOCATOR_CLASSES` takes them.

    Attributes:
        files: what is cached of the function, for these argument types.
        folder: the first that has it, or else the first that can take it, if any.
    """

    _in_use: ClassVar[dict[Any, "Locator"]] = {}

    def __init__(self, function: Any, argument_types: object, target: object) -> None:
        tools = [*map(source_digest, _TOOLS), np.__version__, sys.implementation.cache_tag, target]
        facts = function.__name__, argument_types, [*_sources(function, set())], tools
        self._digest = hashlib.sha256(repr(facts).encode()).hexdigest()[:24]
        self.files = [file for folder in _folders() for file in folder.glob(f"*-{self._digest}.*")]
        self.folder = self.files[0].parent if self.files else _writable_folder()
        self._in_use[function] = self

    def discard(self) -> None:
        """Give up the files that were found, and delete them where that is allowed."""
        for file in self.files:
            with suppress(OSError):
                file.unlink()
        self.files, self.folder = [], _writable_folder()

    @classmethod
    def from_function(cls, function: Any, file: str) -> "Locator | None":
        return cls._in_use.get(function)

    def get_cache_path(self) -> str:
        return str(self.folder)

    def ensure_cache_path(self) -> None:
        """The folder was made when it was chosen."""

    def get_source_stamp(self) -> str:
        return self._digest

    def get_disambiguator(self) -> str:
        """Keep releases, and processes that compile at once, out of each other's files."""
        return self._digest


def _folders() -> Iterator[Path]:
    if named := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(named)
    yield _BESIDE_PACKAGE
    from platformdirs import user_cache_path

    with suppress(KeyError, RuntimeError):  # Not every user has a home.
        yield user_cache_path("fillin", False)


def _writable_folder() -> Path | None:
    for folder in _folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return folder
    return None


@cache
def source_digest(module: str) -> str:
    """Identify a module's source, as it was when first asked: it may be upgraded while we run."""
    found: Any = sys.modules[module]
    return hashlib.sha256(found.__loader__.get_data(found.__file__)).hexdigest()


def _sources(function: Any, seen: set[Any]) -> Iterator[Any]:
    """Yield what identifies a function's file, its constants, and the same of all that it calls."""
    seen.add(function)
    yield function.__module__, source_digest(function.__module__), function.__defaults__
    for value in _named(_names(function.__code__), function.__globals__):
        if hasattr(value, "py_func"):
            yield from () if value.py_func in seen else _sources(value.py_func, seen)
        elif isinstance(value, _CONSTANTS):
            yield np.asarray(value, object).tolist(), getattr(value, "_fields", None)


def _names(code: CodeType) -> list[str]:
    inner = [_names(each) for each in code.co_consts if isinstance(each, CodeType)]
    return [*code.co_names, *(name for names in inner for name in names)]


def _named(names: list[str], scope: dict[str, Any]) -> Iterator[Any]:
    """Yield what the names mean in a module, and in those of our modules that they name."""
    for value in map(scope.get, names):
        ours = isinstance(value, ModuleType) and value.__name__.startswith("fillin.")
        yield from map(vars(value).get, names) if ours else [value]
