"""The options for reading a file."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from math import inf
from typing import Any

from fillin.core.errors import FillinError
from fillin.core.messages import Argument, Message


@dataclass(frozen=True)
class ReadSettings:
    """Overrides of the reader's guesses, as `fillin.read` documents them. None means guess.

    Attributes:
        unchecked: columns that the run ignores, in which stray words and codes are no error.
        decimals: the decimals that columns are known to need, which a few rows may not show.
        check_shape: is given the rows and columns before they are parsed, and may refuse them.
    """

    missing: Any = None
    not_missing: Any = None
    text: Collection[str] | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    skip_footer: int | None = None
    all_rows: bool = False
    day_first: bool | None = None
    sheet: str | int | None = None
    fill_censored: bool = False
    ranges: Any = None
    unchecked: Collection[str] = ()
    decimals: Mapping[str, int] | None = None
    check_shape: Callable[[int, int], None] = lambda rows, columns: None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise FillinError(f"The decimal mark is . or , and not {self.decimal!r}.")
        for count in (self.skip_rows, self.skip_footer):
            if count is not None and not (isinstance(count, int) and count >= 0):
                raise FillinError(f"The rows to skip are a number of 0 or more, not {count!r}.")

    @property
    def limits(self) -> dict[str, tuple[float, float]]:
        """The `ranges`, with an infinite limit for an open side."""
        try:
            limits = {
                str(word): (
                    float("-inf" if low is None else low),
                    float("inf" if high is None else high),
                )
                for word, (low, high) in (self.ranges or {}).items()
            }
        except (AttributeError, TypeError, ValueError):
            limits = {"": (0, 0)}
        if not all(
            word and low <= high and min(-low, high) < inf for word, (low, high) in limits.items()
        ):
            raise FillinError(Argument("ranges"), " gives a word a lower and an upper limit.")
        return limits


def split_names(given: Collection[str] | None, known: Collection[str] = ()) -> list[str] | None:
    """Split lists at their commas, unless the whole text is one of the `known` names."""
    if not given:
        return None
    return [
        name if name in known else name.strip()
        for text in ([given] if isinstance(given, str) else given)
        for name in ([text] if text in known else text.split(","))
    ]


def assumed(what: str, name: str, value: Any = ...) -> Message:
    """Build the note on a guess, which names the setting that overrides it."""
    return Message(f"{what} (", Argument(name, value), " overrides).")
