"""The base of everything that a saved model may hold."""

from dataclasses import dataclass
from typing import Any, dataclass_transform

RECORD_TYPES: dict[str, type["Record"]] = {}


@dataclass_transform(frozen_default=True)
class Record:
    """A frozen dataclass of arrays, plain values, tuples, dicts and other records.

    Subclassing is enough; no decorator is needed. A saved model names each record by its class
    and fields, so renaming either changes the file format.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        dataclass(frozen=True)(cls)
        if cls.__module__.startswith("fillin."):
            earlier = RECORD_TYPES.get(cls.__name__, cls)
            if earlier.__module__ != cls.__module__:
                raise TypeError(f"{earlier.__module__} already has a record {cls.__name__}")
            RECORD_TYPES[cls.__name__] = cls
