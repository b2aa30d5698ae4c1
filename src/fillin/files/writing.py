"""Write a frame of results in the format that a file's name asks for."""

from pathlib import Path
from typing import Any

from fillin.files.output import Target, packing


def write_frame(frame: Any, path: Target = None) -> None:
    """Write a pandas frame without its index. None or "-" is CSV on standard output."""
    suffixes = Path(path or "-").suffixes
    with packing(path) as stream:
        if ".parquet" in suffixes:
            frame.to_parquet(stream, index=False)
        else:
            frame.to_csv(stream, index=False, sep="\t" if ".tsv" in suffixes else ",")
