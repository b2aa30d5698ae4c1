"""Spell options again, for a command that the user may want to run next."""

from dataclasses import asdict
from typing import Any


def as_words(group: Any) -> list[str]:
    """Spell a group of options as they were given."""
    opposites = {"header": "--no-header", "day_first": "--month-first"}
    words = []
    for name, value in asdict(group).items():
        option = "--" + name.replace("_", "-")
        if value is True:
            words.append(option)
        elif value is False:
            words += [opposites[name]] if name in opposites else []
        elif value is not None:
            words += [
                f"{option}={each}" for each in (value if isinstance(value, list) else [value])
            ]
    return words
