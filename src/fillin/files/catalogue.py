"""The formats of file. To add one, write its module in formats/ and give it a row here."""

import re
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import IO, Any

from fillin.core.errors import FillinError, listed
from fillin.files.streams import PACKED_EXTENSIONS, Target, peek


@dataclass(frozen=True)
class Format:
    """One format. Its code is named as "module:function", and imported when it is needed.

    Attributes:
        name: what a message calls such a file.
        extensions: the endings of a name that ask for it, the usual one first.
        magic: a pattern for its first bytes.
        reader: takes the content and the `ReadSettings`, and returns a `Document`.
        writer: takes a stream and any settings, and is a context that gives a `TableWriter`.
        arguments: those of `fillin.read` that have an effect on it, beside the ones for values.
        copies_writer: if it has a layout of its own for multiple imputations: takes a stream, the
            `Document` and each copy's `Edits`, and returns a note.
    """

    name: str
    extensions: tuple[str, ...] = ()
    magic: bytes | None = None
    reader: str | None = None
    writer: str | None = None
    arguments: tuple[str, ...] = ()
    copies_writer: str | None = None

    def call(self, function: str | None, *arguments: Any, **settings: Any) -> Any:
        """Run the reader or the writer."""
        return resolve_name(f"{__package__}.formats.{function}")(*arguments, **settings)


_SPELLED = ("decimal", "day_first", "fill_censored", "ranges")
_GRID = (*_SPELLED, "header", "skip_rows", "skip_footer", "all_rows")
_TEXT = (*_GRID, "separator", "encoding")
_READ_TEXT, _READ_JSON, _READ_BOOK = (
    "delimited:read_delimited",
    "json_records:JsonRecords",
    "workbook:Workbook",
)

CSV = Format("text", (".csv",), None, _READ_TEXT, "new_delimited:csv_writer", _TEXT)
TSV = Format("text", (".tsv", ".tab"), None, _READ_TEXT, "new_delimited:tsv_writer", _TEXT)
JSON_LINES = Format(
    "JSON",
    (".jsonl", ".ndjson"),
    rb"(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*[\"}]",
    _READ_JSON,
    "json_records:lines_writer",
    (*_SPELLED, "encoding"),
)
JSON = Format(
    "JSON", (".json",), None, _READ_JSON, "json_records:array_writer", JSON_LINES.arguments
)
PARQUET = Format(
    "Parquet",
    (".parquet", ".parq", ".pq", ".parquet.gzip", ".parquet.snappy"),
    rb"PAR1\x15",
    "parquet:read_parquet",
    "parquet:parquet_writer",
)
XLSX = Format(
    "a workbook",
    (".xlsx",),
    rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    _READ_BOOK,
    "new_workbook:sheet_writer",
    (*_GRID, "sheet"),
)
ARFF = Format(
    "an ARFF file",
    (".arff",),
    rb"(?i)(\xef\xbb\xbf)?(\s*+%.*+)*+\s*@relation\s",
    "arff:Arff",
    arguments=("encoding", "day_first"),
)
FORMATS = (
    *(CSV, TSV, JSON_LINES, JSON, PARQUET, XLSX, ARFF),
    Format("a workbook", (".xls", ".xlsm", ".xlsb", ".ods"), None, _READ_BOOK),
    Format(
        "a Stata file",
        (".dta",),
        rb"<stata_dta>|[hilnoqrs][\x01\x02]\x01\x00",
        "stata:Stata",
        "stata:Stata.table_writer",
        ("encoding",),
        "stata:Stata.write_copies",
    ),
    Format(
        "an SPSS file",
        (".sav", ".zsav"),
        rb"\$FL[23]@",
        "spss:Spss",
        "spss:Spss.table_writer",
        ("encoding",),
        "spss:Spss.write_copies",
    ),
    Format(
        "a SAS file",
        (".sas7bdat", ".xpt"),
        rb"\x00{12}\xc2\xea\x81|HEADER RECORD\*{7}",
        "sas:Sas",
        arguments=("encoding",),
    ),
    Format(
        "an R data file",
        (".rds", ".rdata", ".rda"),
        rb"RD[ABX][23]\r?\n[ABX]\r?\n|X\n\x00\x00|B\n[\x02\x03]\x00|A\r?\n[23]\r?\n\d{6}\r?\n",
        "r_data:read_r_data",
        arguments=("encoding", "sheet"),
    ),
    Format("a Feather file", (".feather",), rb"ARROW1\x00"),
    Format("a database", (".sqlite",), rb"SQLite format 3\x00"),
    Format("a PDF", (".pdf",), rb"%PDF-"),
    Format(
        "a web page or XML",
        (".html", ".htm", ".xml", ".svg"),
        rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)",
    ),
    Format(
        "a tar, Zstandard or 7-Zip archive",
        (".tar", ".tgz", ".zst", ".7z"),
        rb"(?s).{257}ustar[\x00 ]|\(\xb5/\xfd|7z\xbc\xaf",
    ),
    Format("no table", (".png", ".docx", ".pkl")),
)


def extension_of(path: Target) -> tuple[Format | None, str]:
    """Return the format that a name asks for, if any, and its whole extension, as ".csv.gz"."""
    name = Path(path or "-").name.lower()
    packed = next(filter(name.endswith, PACKED_EXTENSIONS), "")
    name = name.removesuffix(packed)
    for form in FORMATS:
        for extension in filter(name.endswith, form.extensions):
            return form, extension + packed
    return None, Path(name).suffix + packed


def format_for(path: Target, new: bool = False) -> Format | None:
    """Return the format in which a path is to be written; None if its name asks for none.

    ARFF is only ever written again, and never as a `new` file.
    """
    form, extension = extension_of(path)
    if form and not form.writer and (new or form is not ARFF):
        usual = listed(each.extensions[0] for each in FORMATS if each.writer)
        raise FillinError(
            f"Cannot write {extension} files. Use one of {usual}, with .gz or .zip if you like."
        )
    return form


def format_of(stream: IO[bytes], name: Target) -> Format:
    """Tell a stream's format from its first bytes, or from its name if that says JSON."""
    start = peek(stream)
    for form in FORMATS:
        if form.magic and re.match(form.magic, start):
            if not form.reader:
                raise FillinError(
                    f"The file is {form.name}. Save its table as CSV, Parquet or .xlsx."
                )
            return form
    return JSON if extension_of(name)[0] in (JSON, JSON_LINES) else CSV
