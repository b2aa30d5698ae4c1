"""The list of methods that the command line, `compare` and the tests all read."""

import inspect
from dataclasses import fields, replace
from typing import Any

from fillin import methods
from fillin.core.errors import FillinError, listed, unknown
from fillin.methods.base import Method

# Charts colour methods in this order, so those that are often seen together come first.
_NAMES = (
    *("auto", "mean", "missforest", "pmm", "mahalanobis", "knn", "hotdeck", "gaussian", "famd"),
    *("user-mean", "global-mean", "item-knn", "user-knn", "bias", "median", "softimpute-als"),
    *("emb", "bayes-mf", "sample", "listwise", "interpolate", "norm", "norm-nob", "cart"),
    *("softimpute-svd", "famd-em"),
)
# Classes are named, not imported, so that a fill loads only the method that it uses.
_EXPORTED = {name.lower(): name for name in dir(methods)}
CLASS_NAMES = {name: _EXPORTED[name.replace("-", "")] for name in _NAMES}
ALIASES = {"item-mean": "mean"}


def method_class(name: str) -> type[Method]:
    """Find a method by name, in any letter case, with `.` or `_` for `-`."""
    key = name.strip().lower().replace("_", "-").replace(".", "-")
    key = ALIASES.get(key, key)
    if key not in CLASS_NAMES:
        raise unknown("method", name, [*CLASS_NAMES, *ALIASES])
    return getattr(methods, CLASS_NAMES[key])


def all_methods() -> list[Method]:
    """Return every method, with its default settings."""
    return [method_class(name)() for name in CLASS_NAMES]


def settings_of(method: Method | type[Method]) -> dict[str, Any]:
    """Return a method's settings, or the defaults of a method class."""
    instance: Any = method() if isinstance(method, type) else method
    return {setting.name: getattr(instance, setting.name) for setting in fields(instance)}


def description(method: type[Method]) -> str:
    """Return a method's docstring, with the settings that it inherits listed among its own."""
    parts = [
        inspect.cleandoc(base.__doc__ or "").partition("\nAttributes:") for base in method.mro()
    ]
    settings = "".join(part[2] for part in reversed(parts))
    return parts[0][0].rstrip() + (f"\n\nAttributes:{settings}" if settings else "")


def resolve(method: str | Method | type[Method], /, **settings: Any) -> Method:
    """Turn a name or a method, and settings that override its own, into a method."""
    found: Any = method_class(method) if isinstance(method, str) else method
    if isinstance(found, type) and issubclass(found, Method):
        found = found()
    if not isinstance(found, Method):
        raise FillinError(f"A method is a name or one of fillin.methods, not {method!r}.")
    known = settings_of(found)
    if strange := [name for name in settings if name not in known]:
        raise FillinError(
            f"{found.name} has no setting {strange[0]!r}. Its settings are: {listed(known)}."
        )
    return replace(found, **settings)
