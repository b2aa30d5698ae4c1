"""A file that has been read."""

from dataclasses import dataclass
from typing import Any


@dataclass
class Document:
    """A table as a pandas frame, with what was skipped or assumed on the way."""

    frame: Any
    notes: list[str]
    has_header: bool = True
