"""Let several commands share a whole group of options."""

import inspect
from collections.abc import Callable
from dataclasses import is_dataclass
from functools import wraps
from typing import Any

from fillin.cli.console import progress_shown


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Spread each parameter that is a dataclass into one option a field, for Typer to read.

    The command runs with progress on display.
    """
    groups: dict[str, Any] = {}
    options: list[inspect.Parameter] = []
    for parameter in inspect.signature(command).parameters.values():
        if is_dataclass(parameter.annotation):
            groups[parameter.name] = group = parameter.annotation
            options.extend(inspect.signature(group).parameters.values())  # type: ignore[arg-type]
        else:
            options.append(parameter)

    @wraps(command)
    def gathered(**values: Any) -> None:
        for name, group in groups.items():
            fields = inspect.signature(group).parameters
            values[name] = group(**{field: values.pop(field) for field in fields})
        with progress_shown():
            command(**values)

    spread = inspect.Signature([option.replace(kind=option.KEYWORD_ONLY) for option in options])
    gathered.__signature__ = spread  # type: ignore[attr-defined]
    gathered.__annotations__ = {option.name: option.annotation for option in options}
    return gathered
