"""Hold a loaded record to its annotations, since kernels read its arrays without any check.

A field may add a shape and a range to its type, as `Annotated[Ints, "u4 (trees) below nodes"]`.
Each of the three parts is optional:

- `u4` is the exact dtype, for what a kernel cannot take in any other.
- `(trees)` is the shape of an array, the length of a tuple, or the value of an integer. A size is
  a number, a name, or a name plus a number. A name means one size throughout its record; `_` any.
- `below nodes`, `from 1` or `from -1 below nodes` is the range of the integers.

The names in `_SHARED` mean one size throughout a model. A field that holds records can give them
other meanings there, as `Annotated[Normal, "q=kept"]` does. In a tuple, `{i}` is the position.
"""

import re
from collections import ChainMap
from dataclasses import fields
from functools import cache
from numbers import Integral, Real
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import numpy as np

from fillin.core.arrays import Array, Bools, Floats, Ints
from fillin.core.records import Record

# A table's columns, its features, the most categories in a column, and a matrix of ratings.
_SHARED = ("p", "q", "codes", "users", "items")
_DTYPES = {Floats: "fd", Ints: np.typecodes["AllInteger"], Bools: "?", Array: np.typecodes["All"]}
_SCALARS: dict[Any, Any] = {int: Integral, float: Real, bool: (bool, np.bool_), Any: object}
_CLAIM = re.compile(r"(\w\d)? ?(?:\((.*)\))? ?(?:from (\S+))? ?(?:below (\S+))? ?((?:\w+=\S+ ?)*)")

Sizes = ChainMap[str, Any]


class UnsoundError(Exception):
    """A value is not what its annotation says."""


def check(record: Record, shared: dict[str, int] | None = None) -> None:
    """Raise an error, of any kind, unless a record and all that it holds are safe to use."""
    sizes: Sizes = ChainMap({}, {} if shared is None else shared)
    for name, size in record.known_sizes().items():
        _match(name, size, sizes)
    for field in fields(record):  # type: ignore[arg-type]
        try:
            _check_value(getattr(record, field.name), field.type, sizes)
        except UnsoundError as error:
            raise UnsoundError(f"{type(record).__name__}.{field.name}: {error}") from None
    _require(record.is_sound(), f"the parts of {type(record).__name__} disagree")


def _check_value(value: Any, annotation: Any, sizes: Sizes) -> None:
    origin, arguments = _parsed(annotation)
    if origin is Annotated:
        *claim, renamed = _CLAIM.findall(arguments[1])[0]
        if renamed:
            _check_renamed(value, arguments[0], renamed, sizes)
        else:
            _check_value(value, arguments[0], sizes)
        if value is not None:
            _check_claim(value, claim, sizes)
    elif origin in (Union, UnionType):
        options = [option for option in arguments if _is_a(value, option)]
        _check_value(value, (options or arguments)[0], sizes)
    elif not _is_a(value, annotation):
        raise UnsoundError(f"it cannot be a {getattr(value, 'dtype', type(value).__name__)}")
    elif isinstance(value, Record):
        check(value, sizes.maps[1])  # type: ignore[arg-type]
    elif origin is dict:
        for key, item in value.items():
            _check_value((key, item), tuple[arguments], sizes)  # type: ignore[valid-type]
    elif origin in (tuple, list) and arguments[0] is not Any:
        alike = origin is list or arguments[-1] is ...
        kinds = arguments[:1] * len(value) if alike else arguments
        for position, (item, kind) in enumerate(zip(value, kinds, strict=True)):
            sizes["i"] = position
            _check_value(item, kind, sizes)


@cache
def _parsed(annotation: Any) -> tuple[Any, tuple[Any, ...]]:
    return get_origin(annotation), get_args(annotation)


def _is_a(value: Any, annotation: Any) -> bool:
    origin, arguments = _parsed(annotation)
    if annotation in _DTYPES:
        is_native = isinstance(value, np.ndarray) and value.dtype.isnative
        return is_native and value.dtype.char in _DTYPES[annotation]
    if origin is Annotated:
        return _is_a(value, arguments[0])
    if origin is Literal:
        return value in arguments
    return isinstance(value, _SCALARS.get(annotation, origin or annotation))


def _check_renamed(value: Any, annotation: Any, renamed: str, sizes: Sizes) -> None:
    meanings = dict(each.split("=") for each in renamed.format_map(sizes).split())
    inner = {name: size for name, size in sizes.maps[1].items() if name not in meanings}
    inner |= {name: size for name, to in meanings.items() if (size := _size(to, sizes)) is not None}
    _check_value(value, annotation, ChainMap(sizes.maps[0], inner))
    for name, size in inner.items():
        _match(meanings.get(name, name), size, sizes)


def _check_claim(value: Any, claim: list[str], sizes: Sizes) -> None:
    dtype, shape, least, bound = claim
    _require(not dtype or value.dtype == dtype, f"it must be {dtype}")
    if shape:
        length = [len(value) if isinstance(value, tuple) else value]
        found = value.shape if isinstance(value, np.ndarray) else length
        _require(len(found) == len(names := shape.split(", ")), f"its shape must be ({shape})")
        for name, size in zip(names, found, strict=True):
            _match(name, size, sizes)
    if (least or bound) and np.size(value):
        _require(np.min(value) >= int(least or 0), "it is too low")
        _require(not bound or np.max(value) < _size(bound, sizes), f"it must be below {bound}")


def _size(size: str, sizes: Sizes) -> Any:
    """Return what a size such as `3`, `k` or `k+1` comes to, or None if that is not known yet."""
    name, _, more = size.partition("+")
    known = int(name) if name.isdigit() else sizes.get(name)
    return None if known is None else known + int(more or 0)


def _match(size: str, found: int, sizes: Sizes) -> None:
    """Compare a size with what was found, or learn it from that."""
    name, _, more = size.partition("+")
    expected = _size(size, sizes)
    _require(found >= int(more or 0) and expected in (None, found), f"{size} cannot be {found}")
    if expected is None and name != "_":
        sizes.maps[name in _SHARED][name] = found - int(more or 0)


def _require(holds: Any, complaint: str) -> None:
    if not holds:
        raise UnsoundError(complaint)
