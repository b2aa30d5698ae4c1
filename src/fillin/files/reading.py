"""The one reader, behind `fillin.read` and every command."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from fillin.core.errors import FillinError, listed, warn
from fillin.core.messages import Argument, DataLoss
from fillin.files.catalogue import FORMATS, PARQUET, format_of
from fillin.files.document import Document, Origin
from fillin.files.settings import ReadSettings
from fillin.files.streams import Packing, place_of, read_all, unpacked


def read(
    path: Any,
    missing: Any = None,
    *,
    not_missing: Any = None,
    text: Collection[str] | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    skip_rows: int | None = None,
    skip_footer: int | None = None,
    all_rows: bool = False,
    day_first: bool | None = None,
    sheet: str | int | None = None,
    fill_censored: bool = False,
    ranges: Mapping[str, tuple[float | None, float | None]] | None = None,
) -> Any:
    """Read a table into a pandas frame, as the command line reads it.

    Whatever is left out is worked out from the file, and `frame.attrs["notes"]` lists what was
    skipped or assumed. Where the file allows two readings, the error names the argument to add.

    Args:
        path: CSV or other delimited text, Parquet (or a folder of it), a workbook, JSON Lines, or
            a file of SPSS, Stata, SAS, R or Weka, plain or compressed. An open file will do, and
            "-" is standard input.
        missing: further codes for a gap: one, a list, or `{column: codes}`. "none" says that no
            number is such a code, and "codes" that all which look like one are. "unreadable" stands
            for every word among numbers or dates, which is otherwise a gap with a warning.
        not_missing: texts, such as "NA", that are values; given in the same way.
        text: columns to read as text, whatever they look like.
        separator: what parts the cells; " " means any run of blanks.
        decimal: "." or ",".
        encoding: such as "cp1252".
        header: whether the first row names the columns. If not, they are column1, column2, ...
        skip_rows: the number of rows above the table.
        skip_footer: the number of rows below it.
        all_rows: take headings, totals, comments and empty rows below the header as records.
        day_first: whether 01/02/2024 is in February.
        sheet: a workbook's sheet, by name or number from 1, a zip's member or an R data frame.
        fill_censored: let `impute` fill ranges such as "<0.5" and "30-39". The frame has the middle
            of each, and its limits in `attrs`. Otherwise the middle stays, and a warning says so.
        ranges: words that stand for a range, as in `{"Suppressed": (1, 9)}`. A key may be
            "COLUMN=WORD", and None leaves a side open.
    """
    given = {name: value for name, value in locals().items() if name != "path"}
    document = open_document(path, ReadSettings(**given))
    for note in document.notes:
        if isinstance(note, DataLoss):
            warn(note)
    if (ranged := document.ranges.limits) and not fill_censored:
        warn(
            "A frame cannot hold a limit such as <0.5. The censored cells of "
            f"{listed(map(repr, ranged), 5)} hold the middle of their range. With ",
            Argument("fill_censored", True),
            ", `impute` fills each from its row; `impute_many` always draws them.",
        )
    document.frame.attrs["notes"] = list(map(str, document.notes))
    return document.frame


def open_document(source: Any, settings: ReadSettings) -> Document:
    """Read a whole table, and keep what is needed to write the file again."""
    with opened(source, settings) as (stream, origin):
        content = read_all(stream, origin.packing) if stream else place_of(source)
    if _names_member(settings, origin.packing.member):
        settings = replace(settings, sheet=None)
    document: Document = origin.form.call(origin.form.reader, content, settings)
    document.origin = origin
    return document


@contextmanager
def opened(source: Any, settings: ReadSettings) -> Iterator[tuple[IO[bytes] | None, Origin]]:
    """Open a source, tell its format, and refuse the settings that would have no effect on it.

    A folder has no stream.
    """
    place = place_of(source)
    is_folder = place is not None and place.is_dir()
    opening: Any = nullcontext((None, Packing())) if is_folder else unpacked(source, settings.sheet)
    with opening as (stream, how):
        form = format_of(stream, how.member or place) if stream else PARQUET
        used = {*form.arguments, *(["sheet"] if _names_member(settings, how.member) else [])}
        for name in sorted({name for each in FORMATS for name in each.arguments} - used):
            if (value := getattr(settings, name)) is not getattr(ReadSettings, name):
                raise FillinError(
                    Argument(name, value), f" has no effect on {form.name}. Leave it out."
                )
        yield stream, Origin(source if place else None, form, how)


def _names_member(settings: ReadSettings, member: str | None) -> bool:
    return member is not None and settings.sheet in (member, Path(member).name)
