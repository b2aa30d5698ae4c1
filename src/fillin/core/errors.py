"""What fillin raises and warns."""

import math
import sys
import warnings
from collections.abc import Collection, Iterable
from contextlib import suppress
from difflib import get_close_matches
from numbers import Integral, Real

from fillin.core.messages import Argument, Message


class _Worded(Exception):
    def __init__(self, *parts: str | Argument) -> None:
        self.message = Message(*parts)
        super().__init__(self.message)


class FillinError(_Worded, ValueError):
    """A mistake in the data or the call, with a message that says how to mend it."""


class FillinWarning(_Worded, UserWarning):
    """Something was left as it came, or assumed. Each kind has a subclass, to filter by."""


class InputWarning(FillinWarning):
    """Part of the input was left out or is doubtful, such as numbers that came as text."""


class OutputWarning(FillinWarning):
    """A file could not be written just as it came, since its format does not allow it."""


class AssumptionWarning(FillinWarning):
    """A column was taken, or may have to be named, as the time or the group."""


class GapsLeftWarning(FillinWarning):
    """Some gaps got no guess: they seem not to apply, or their column cannot be modelled."""


class AbsentRowsWarning(FillinWarning):
    """A series skips some of its steps, and no rows were added for them."""


class BrokenRuleWarning(FillinWarning):
    """Known cells break a rule, or a column's type cannot hold what a rule asks for."""


class UnreliableWarning(FillinWarning):
    """Some results rest on little data, on unusual rows, or on a fit that did not converge."""


class UnknownIdWarning(FillinWarning):
    """A recommender was asked about users or items that it has not met."""


def warn(*parts: str | Argument, kind: type[FillinWarning] = InputWarning) -> None:
    """Give a warning, from the line that called into fillin."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("fillin."):
        level, frame = level + 1, frame.f_back
    warnings.warn(kind(*parts), stacklevel=level)


def unknown(what: str, name: object, choices: Iterable[object]) -> FillinError:
    """Build the error for a name that is not among `choices`, pointing to the nearest one."""
    spellings = {str(choice).lower(): choice for choice in choices}
    if close := get_close_matches(str(name).lower(), spellings, n=1):
        return FillinError(f"There is no {what} {name!r}. Did you mean {spellings[close[0]]!r}?")
    return FillinError(f"There is no {what} {name!r}. Choose from: {listed(spellings.values())}.")


def check_choice(what: str, name: object, choices: Collection[str]) -> None:
    """Refuse anything but one of the names in `choices`."""
    if not (isinstance(name, str) and name in choices):
        raise unknown(what, name, choices)


def check_count(subject: str, count: object, least: int = 1) -> None:
    """Refuse what is not a whole number of at least `least`. `subject` starts the message."""
    if not (isinstance(count, Integral) and as_float(count) >= least):
        raise FillinError(f"{subject} a whole number of {least} or more, not {count!r}.")


def check_level(level: object) -> None:
    """Refuse what is not a probability."""
    if not 0 < as_float(level) < 1:
        raise FillinError(
            Argument("level"), f" must lie between 0 and 1, as 0.9 does, not {level!r}."
        )


def check_flags(**flags: object) -> None:
    """Refuse arguments that are not True or False, such as "no", which would count as True."""
    for name, flag in flags.items():
        if type(flag).__name__ != "bool":  # NumPy's is called so too.
            raise FillinError(Argument(name), f" is True or False, not {flag!r}.")


def as_float(number: object) -> float:
    """Return a real number as a float. All else is NaN, which fails any check of a range."""
    with suppress(TypeError, OverflowError):  # NumPy registers its durations as integers.
        if isinstance(number, Real) and not isinstance(number, bool):
            return float(number)
    return math.nan


def listed(names: Iterable[object], most: int = 30) -> str:
    """Join names for a message, cutting a long list short."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return (", ".join(texts[:most]) or "(none)") + rest
