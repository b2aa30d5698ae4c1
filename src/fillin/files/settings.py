"""The user's say over how a file is read."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class ReadSettings:
    """Overrides of the reader's guesses, as `fillin.read` documents them. None means guess."""

    missing: Any = None
    not_missing: Any = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    skip_footer: int | None = None
    day_first: bool | None = None
    sheet: str | int | None = None
