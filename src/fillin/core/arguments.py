"""Keep a user's argument without depending on what they later do to it."""

from collections.abc import Mapping
from dataclasses import is_dataclass
from typing import Any

import numpy as np


def copied(argument: Any) -> Any:
    """Copy a dict, and turn a generator, a set, a pandas Index and the like into a new list."""
    if isinstance(argument, np.ndarray):
        return argument.tolist()
    if isinstance(argument, Mapping):
        return {key: copied(item) for key, item in argument.items()}
    is_fixed = isinstance(argument, str | bytes | tuple) or is_dataclass(argument)
    return list(argument) if np.iterable(argument) and not is_fixed else argument
