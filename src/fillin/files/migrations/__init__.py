"""Bring the records of an earlier format up to date, one format at a time."""

from collections.abc import Callable, Mapping

from fillin.core.records import Stored
from fillin.files.migrations import auto, pipeline, rules, settings

FORMAT = 3
# For each earlier format, what turns a record of that saved name into the next format's.
STEPS: dict[int, Mapping[str, Callable[[Stored], None]]] = {
    1: {
        **auto.FROM_1,
        **pipeline.FROM_1,
        **settings.FROM_1,
    },
    2: {
        **auto.FROM_2,
        **rules.FROM_2,
    },
}


def migrate(model: Stored, version: int) -> None:
    """Change a model's records in place, each after those that it holds."""
    for earlier in range(version, FORMAT):
        for record in _held_by(model, {}):
            if step := STEPS[earlier].get(record.name):
                step(record)


def _held_by(value: object, found: dict[Stored, None]) -> dict[Stored, None]:
    if isinstance(value, Stored) and value not in found:
        _held_by(value.fields, found)
        found[value] = None
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            _held_by(item, found)
    return found
