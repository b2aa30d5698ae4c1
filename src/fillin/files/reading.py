"""Read a user's file."""

import sys
from typing import Any

import pandas as pd

from fillin.files.document import Document
from fillin.files.settings import ReadSettings


def read(path: Any, missing: Any = None, **settings: Any) -> Any:
    """Read a table into a pandas frame, as the command line reads it."""
    return open_document(path, ReadSettings(missing, **settings)).frame


def open_document(path: Any, settings: ReadSettings) -> Document:
    """Read a table."""
    frame = pd.read_csv(
        sys.stdin if path == "-" else path,
        sep=settings.separator or ",",
        header=None if settings.header is False else 0,
        na_values=settings.missing,
    )
    if settings.header is False:
        frame.columns = [f"column{position + 1}" for position in range(frame.shape[1])]
    return Document(frame, [], settings.header is not False)
