"""Spell the library's arguments as options."""

import json
import shlex
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from fillin.core.messages import Argument, Role, Setting

_NAMES = {
    "m": "-m",
    "copies": "-m",
    "settings": "--set",
    "output": "-o",
    "n": "-n",
    "random_state": "--seed",
    "n_jobs": "--jobs",
}
_OPPOSITES = {"day_first": "--month-first", "rating": "--implicit"}


def as_option(argument: Argument) -> str:
    """Spell an argument so that it can be pasted into a shell."""
    return " ".join(map(_quoted, _words(argument)))


def as_words(group: Any) -> list[str]:
    """Spell a group of options as they were given."""
    given = (pair for pair in asdict(group).items() if pair[1] != getattr(type(group), pair[0]))
    return [word for name, value in given for word in _words(Argument(name, value))]


def _quoted(word: str) -> str:
    """Quote for a shell. Double quotes read better around a rule that names a category."""
    plain = "'" in word and not set(word) & set('"$`\\!')
    return f'"{word}"' if plain else shlex.quote(word)


def _words(argument: Argument) -> list[str]:
    name, value = argument.name, argument.value
    if isinstance(argument, Setting):
        text = "VALUE" if value is ... else value if isinstance(value, str) else json.dumps(value)
        return ["--set", f"{name}={text}"]
    dashed = name.replace("_", "-") + ("-column" if isinstance(argument, Role) else "")
    option = _NAMES.get(name, f"--{dashed}")
    if value is False:
        return [_OPPOSITES.get(name, f"--no-{dashed}")]
    if value is ... or value is True:
        return [option]
    if isinstance(value, Mapping):
        texts = [f"{column}={each}" for column, held in value.items() for each in _each(held)]
    else:
        texts = _each(value)
    # A value such as -200 would pass for another option.
    pairs = ([f"{option}={text}"] if text.startswith("-") else [option, text] for text in texts)
    return [word for pair in pairs for word in pair]


def _each(value: Any) -> list[str]:
    if isinstance(value, tuple):  # A pair of bounds.
        return [",".join("" if side is None else str(side) for side in value)]
    return list(map(str, value if isinstance(value, list) else [value]))
