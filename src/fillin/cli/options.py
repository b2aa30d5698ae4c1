"""Options that several commands share, and the parsing of their values."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated, Any

from fillin.cli.commands import Option, Positional
from fillin.cli.console import say_notes
from fillin.core.errors import FillinError
from fillin.files.settings import ReadSettings
from fillin.files.settings import split_names as split_names

if TYPE_CHECKING:
    from fillin.files.document import Document

# What --fill-all stands for when it names no column.
EVERY_COLUMN = "*"

Source = Annotated[
    str,
    Positional(
        metavar="IN", help="Text, Parquet, Excel, JSON, SPSS, Stata, SAS or R; - for stdin."
    ),
]
Output = Annotated[
    str | None,
    Option("-o", "--output", metavar="FILE", help="Where to write; standard output by default."),
]
MethodName = Annotated[
    str, Option("--method", metavar="NAME", help="One of those that `fillin methods` lists.")
]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="A setting of the method, such as k=5. Repeatable."),
]
Seed = Annotated[int, Option("--seed", min=0, metavar="N", help="One seed gives one result.")]
Jobs = Annotated[
    int | None, Option("--jobs", "-j", metavar="N", help="Threads to use; all cores by default.")
]
Scheduler = Annotated[
    str | None,
    Option("--scheduler", metavar="ADDRESS", help="Spread the work over this Dask cluster."),
]
SaveModel = Annotated[
    str | None, Option("--save-model", metavar="FILE", help="Keep the fitted model in this file.")
]
ModelFile = Annotated[
    str | None, Option("--model", metavar="FILE", help="Use a saved model instead of fitting one.")
]


@dataclass(frozen=True)
class Reading:
    """The options that override the reader's guesses. Annotate a command's parameter with it."""

    missing: Annotated[
        list[str] | None,
        Option(
            metavar="[COLUMN=]CODE",
            help="A further code for a gap, such as -200; `codes` for all that look like one, or "
            "`none`; `unreadable` for every word among numbers or dates. Repeatable.",
        ),
    ] = None
    not_missing: Annotated[
        list[str] | None,
        Option(metavar="[COLUMN=]TEXT", help="A text, such as NA, that is a value. Repeatable."),
    ] = None
    text: Annotated[list[str] | None, Option(metavar="A,B", help="Read these columns as text.")] = (
        None
    )
    separator: Annotated[
        str | None,
        Option(
            "--separator",
            "--sep",
            metavar="TEXT",
            help="What parts the cells; also `tab` or `space`.",
        ),
    ] = None
    decimal: Annotated[str | None, Option(metavar=". OR ,", help="The decimal mark.")] = None
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="The text's encoding, such as cp1252.")
    ] = None
    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether the first row names the columns.")
    ] = None
    skip_rows: Annotated[
        int | None, Option(min=0, metavar="N", help="The number of rows above the table.")
    ] = None
    skip_footer: Annotated[
        int | None, Option(min=0, metavar="N", help="The number of rows below the table.")
    ] = None
    all_rows: Annotated[
        bool, Option(help="Take headings, totals and empty rows as records too.")
    ] = False
    day_first: Annotated[
        bool | None, Option("--day-first/--month-first", help="How to read 01/02/2024.")
    ] = None
    sheet: Annotated[
        str | None, Option(metavar="NAME", help="A workbook's sheet, or a zip's member.")
    ] = None
    fill_censored: Annotated[
        bool, Option(help="Fill cells such as <0.5 and 30-39 too, within their limits.")
    ] = False
    ranges: Annotated[
        list[str] | None,
        Option(
            metavar="[COLUMN=]WORD=LOW:HIGH",
            help="A word that stands for a range, such as Suppressed=1:9. Repeatable.",
        ),
    ] = None

    def settings(self, table: "ColumnChoices | None" = None) -> ReadSettings:
        """Return these options as the reader takes them."""
        unchecked = [*(table.ignore or ()), *(table.categorical or ())] if table else []
        words = (_parse_limits(text, "--ranges", "Suppressed=1:9") for text in self.ranges or ())
        given: dict[str, Any] = asdict(self) | {"ranges": dict(words) or None}
        return ReadSettings(**given, unchecked=unchecked)

    def open(self, source: str, table: "ColumnChoices | None" = None) -> "Document":
        """Read a file, and say what was skipped or assumed. The table is its `frame`."""
        from fillin.files.reading import open_document

        document = open_document(source, self.settings(table))
        say_notes(document.notes)
        return document


@dataclass(frozen=True)
class ColumnChoices:
    """The options that say what a table's columns are, and what rules they obey."""

    ignore: Annotated[
        list[str] | None, Option(metavar="A,B", help="Neither fill these nor predict from them.")
    ] = None
    categorical: Annotated[
        list[str] | None, Option(metavar="A,B", help="Treat these as categories.")
    ] = None
    fill_all: Annotated[
        list[str] | None,
        Option(
            metavar="[A,B]",
            is_flag=False,
            flag_value=EVERY_COLUMN,
            help='Fill also the gaps that seem to mean "does not apply", in these columns or all.',
        ),
    ] = None
    rules: Annotated[
        list[str] | None,
        Option(
            "--rules",
            "--rule",
            metavar="TEXT",
            help='A rule that fills must obey, such as "total = a + b". Repeatable.',
        ),
    ] = None
    no_infer_rules: Annotated[
        bool, Option(help="Obey only --rules, and none that the table shows.")
    ] = False
    time: Annotated[
        str | None, Option(metavar="COLUMN", help="The column that puts the rows in order.")
    ] = None
    group: Annotated[
        str | None, Option(metavar="A,B", help="What tells series apart or, with -m, clusters.")
    ] = None
    no_time: Annotated[bool, Option(help="Do not take a sorted column of dates as --time.")] = False

    def keywords(self, frame: Any) -> dict[str, Any]:
        """Return these as the library takes them, for a pandas frame."""
        if self.time and self.no_time:
            raise FillinError("--no-time does not go with --time.")
        names = list(frame.columns)
        keys = split_names(self.group, names)
        return {
            "ignore": split_names(self.ignore, names),
            "categorical": split_names(self.categorical, names),
            "fill_all": self.fill_all == [EVERY_COLUMN] or split_names(self.fill_all, names),
            "rules": self.rules,
            "infer_rules": not self.no_infer_rules,
            "time": False if self.no_time else self.time,
            "group": keys[0] if keys and len(keys) == 1 else keys,
        }


@dataclass(frozen=True)
class TableChoices(ColumnChoices):
    """Those options, and the ones that only matter when gaps are filled."""

    columns: Annotated[
        list[str] | None, Option(metavar="A,B", help="Fill only these; the others still predict.")
    ] = None
    bounds: Annotated[
        list[str] | None,
        Option(metavar="[COLUMN=]LOW:HIGH", help="Keep fills within limits; a side may be empty."),
    ] = None

    def keywords(self, frame: Any) -> dict[str, Any]:
        return super().keywords(frame) | {
            "columns": split_names(self.columns, list(frame.columns)),
            "bounds": _parse_bounds(self.bounds, list(frame.select_dtypes("number").columns)),
        }


def parse_share(text: str) -> float:
    """Read 0.2 or 20%."""
    return float(text[:-1]) / 100 if str(text).endswith("%") else float(text)


def parse_settings(pairs: Iterable[str] | None) -> dict[str, Any]:
    """Turn `k=5` and the like into keywords. A value is JSON, or else plain text."""
    settings = {}
    for pair in pairs or ():
        name, equals, text = pair.partition("=")
        if not (name and equals):
            raise FillinError(f"--set takes NAME=VALUE, such as k=5, not {pair!r}.")
        settings[name.strip().replace("-", "_")] = _parse_value(text.strip())
    return settings


def _parse_value(text: str) -> Any:
    words = {"none": None, "true": True, "false": False}
    for parse in (int, float, json.loads):
        try:
            return parse(text)
        except ValueError:
            continue
    return words.get(text.lower(), text)


def _parse_bounds(given: list[str] | None, numeric: list[str]) -> Any:
    named = dict(_parse_limits(text, "--bounds", "age=0:120") for text in given or ())
    general = named.pop("", None)
    return dict.fromkeys(numeric if general else (), general) | named if named else general


def _parse_limits(text: str, option: str, example: str) -> tuple[str, Any]:
    name, _, limits = text.rpartition("=")
    # Times of day hold colons, so limits may also be parted by a comma or two dots.
    sides = limits.split(next((mark for mark in ("..", ",") if mark in limits), ":"))
    if len(sides) != 2:
        raise FillinError(f"{option} takes NAME=LOW:HIGH, such as {example}, not {text!r}.")
    return name, tuple(side.strip() or None for side in sides)
