"""Make a Click command of a function whose parameters are annotated with their options."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import is_dataclass
from types import UnionType
from typing import Any, get_args, get_origin

import click

from fillin.cli.console import progress_shown


class Option:
    """Marks a parameter as an option, which by default has the parameter's name.

    The type and the default are the parameter's, and a list may be given again and again.
    """

    def __init__(self, *flags: str, min: int | None = None, **details: Any) -> None:
        self.flags, self.details = flags, details
        if min is not None:
            details["type"] = click.IntRange(min)

    def build(self, name: str, kind: Any, many: bool, default: Any) -> click.Parameter:
        flags = self.flags or ("--" + name.replace("_", "-"),)
        details = {"is_flag": True} if kind is bool else {"type": kind, "show_default": True}
        details |= {"multiple": many, "default": default} | self.details
        return click.Option([*flags, name], **details)


class Positional(Option):
    """Marks a parameter that is given by its position."""

    def build(self, name: str, kind: Any, many: bool, default: Any) -> click.Parameter:
        required, metavar = default is not None, self.details["metavar"]
        return click.Argument([name], required=required, nargs=-1 if many else 1, metavar=metavar)


def as_command(function: Callable[..., None]) -> click.Command:
    """Return the command, which runs with progress on display.

    A parameter that is a dataclass stands for one option a field, so commands can share groups.
    """
    options, arguments = [], []
    for parameter in _leaves(function):
        kind, marker = get_args(parameter.annotation)
        kind = get_args(kind)[0] if isinstance(kind, UnionType) else kind
        many = get_origin(kind) is list
        options.append(marker.build(parameter.name, str if many else kind, many, parameter.default))
        if isinstance(marker, Positional):
            arguments.append(f"{marker.details['metavar'].strip('[.]')}: {marker.details['help']}")

    def run(**values: Any) -> None:
        with progress_shown():
            _call(function, values)

    words = "\n\n".join([inspect.getdoc(function) or "", *arguments])
    return click.Command(function.__name__, callback=run, params=options, help=words)


def _leaves(function: Any) -> Iterator[inspect.Parameter]:
    for parameter in inspect.signature(function).parameters.values():
        yield from (
            _leaves(parameter.annotation) if is_dataclass(parameter.annotation) else [parameter]
        )


def _call(function: Any, values: dict[str, Any]) -> Any:
    def given(parameter: inspect.Parameter) -> Any:
        if is_dataclass(parameter.annotation):
            return _call(parameter.annotation, values)
        value = values[parameter.name]
        return [*value] or None if isinstance(value, tuple) else value

    return function(
        **{name: given(each) for name, each in inspect.signature(function).parameters.items()}
    )
