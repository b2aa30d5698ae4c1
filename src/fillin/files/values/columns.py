"""Read all the columns of a file, whatever its format, into one typed table."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fillin.core.errors import FillinError, listed
from fillin.core.messages import Argument, DataLoss, Message
from fillin.core.wording import counted
from fillin.data.notation import NOT_DETECTED
from fillin.files.settings import ReadSettings, assumed
from fillin.files.texts import Texts
from fillin.files.values.categories import as_categories
from fillin.files.values.dates import Dates
from fillin.files.values.gaps import UNREADABLE, Codes, codes_by_column, without_gaps
from fillin.files.values.numbers import Numbers, find_decimal
from fillin.files.values.parsing import Parsed, Parser, settle_dates
from fillin.files.values.qualified import Qualified, split_qualifiers
from fillin.files.values.ranges import declared_words, with_ranges
from fillin.files.values.text import Text
from fillin.files.values.typed import apply_codes, each_column, without_codes

# The type of text in pandas 3, which pandas 2 must be told to use.
_TEXT = dict.fromkeys([pa.string(), pa.large_string()], pd.StringDtype(na_value=np.nan))
_NULLABLE = {
    **_TEXT,
    pa.bool_(): pd.BooleanDtype(),
    **{
        pa.type_for_alias(f"{sign}int{bits}".lower()): pd.api.types.pandas_dtype(f"{sign}Int{bits}")
        for sign in ("", "U")
        for bits in (8, 16, 32, 64)
    },
}


@dataclass(frozen=True)
class TextColumns:
    """Columns of text, whose types are not yet known.

    Attributes:
        cells: given a column's name and a slice of it, returns those cells.
        place: says where in the file a position is.
        date_formats: those that the file declares, by column.
    """

    names: Sequence[str]
    n_rows: int
    cells: Callable[[str, slice], Texts]
    place: Callable[[int], str]
    date_formats: Mapping[str, str] = field(default_factory=dict)

    def each(self, work: Callable[[str], Any]) -> dict[str, Any]:
        return each_column(work, self.names, self.n_rows)


def parse_columns(
    source: TextColumns, settings: ReadSettings, decimal: str | None
) -> tuple[dict[str, Parsed], list[str]]:
    """Work out each column's kind and read it. Returns notes on what was assumed, too.

    `decimal` is the mark that the format implies, if it implies one.
    """
    settings.check_shape(source.n_rows, len(source.names))
    codes = codes_by_column(settings, source.names)
    parser = _parser(source, settings, decimal)
    doubts: dict[str, FillinError] = {}

    def read_typed(name: str) -> Parsed | Texts:
        texts = source.cells(name, slice(None))
        with _postponed(doubts, name):
            if not codes[name].is_text:
                return parser.typed(name, texts, codes[name]) or texts
        return texts

    columns = source.each(read_typed)
    typed = {name: column for name, column in columns.items() if isinstance(column, Parsed)}
    with _postponed(doubts, "\0dates"):
        typed = settle_dates(typed)
    in_use = {mark for name, column in typed.items() for mark in column.marks - codes[name].gaps}
    parsed = source.each(
        lambda name: typed.get(name) or as_categories(name, columns[name], codes[name], in_use)
    )
    measured = {name: column.measured for name, column in parsed.items()}
    with _postponed(doubts, "\0codes"):
        values, notes = apply_codes(measured, codes)
    if doubts:  # One error names all that is unclear, so that one further run can settle it.
        lines = [part for key in sorted(doubts)[:6] for part in ("\n", doubts[key].message)]
        raise FillinError(*lines[1:])
    parsed = declared_words(parsed, {name: own.ranges for name, own in codes.items()})
    parsed = _with_values(parsed, values, codes, settings.fill_censored)
    for name, decimals in (settings.decimals or {}).items():
        if name in parsed:
            parsed[name] = _with_decimals(parsed[name], decimals)
    unread = on_unread({name: column.unread for name, column in parsed.items()}, source.place)
    return parsed, _assumptions(parsed, settings, codes) + unread + notes


def parse_like(
    source: TextColumns, known: Mapping[str, Parsed], settings: ReadSettings
) -> dict[str, Parsed]:
    """Read further rows of a file, in the types and styles of its `known` columns."""
    codes = codes_by_column(settings, source.names)

    def read(name: str) -> Parsed:
        like = known[name]
        cells, _ = without_gaps(source.cells(name, slice(None)), like.gaps)
        if like.values.null_count == len(like.values):  # Nothing is known of it, so it is text.
            return replace(like, values=cells, style=Text())
        values, qualified = like.style.parse(cells), None
        if values.null_count > cells.null_count and isinstance(like.style, Numbers):
            cells, qualified, _ = split_qualifiers(cells, like.gaps, codes[name])
            values = like.style.parse(cells)
        if values.null_count > cells.null_count:
            qualified = Qualified.beside(pc.if_else(values.is_null(), cells, None), qualified)
        try:
            values = values.cast(like.values.type)
        except pa.ArrowInvalid:  # The first fraction of a column of whole numbers.
            values = values.cast(pa.float64(), safe=False)
        return replace(like, values=values, qualified=qualified)

    parsed = source.each(read)
    values = {name: without_codes(column.measured, codes[name]) for name, column in parsed.items()}
    return _with_values(parsed, values, codes, settings.fill_censored)


def to_pandas(columns: Mapping[str, Any]) -> Any:
    """Build a frame from Arrow columns. Whole numbers and booleans stay so beside gaps."""
    parts = []
    for gaps, types in ((True, _NULLABLE), (False, _TEXT)):
        if some := {name: own for name, own in columns.items() if bool(own.null_count) == gaps}:
            parts.append(pa.table(some).to_pandas(types_mapper=types.get))
    # Arrow lends its memory read-only, and users expect a frame that they can write to.
    return pd.concat(parts, axis=1)[list(columns)].copy() if parts else pd.DataFrame()


def distinct_names(names: Sequence[str]) -> tuple[list[str], list[str]]:
    """Number the repeats of a name, as pandas does. Returns a note on them, too."""
    taken, repeats = set(names), Counter[str]()
    result, renamed = [], []
    for name in names:
        unique = name
        while repeats[name] and unique in taken:
            unique = f"{name}.{repeats[name]}"
            repeats[name] += 1
        repeats[name] = repeats[name] or 1
        taken.add(unique)
        result.append(unique)
        if unique != name:
            renamed.append(unique)
    notes = [f"Some names repeat; their later columns are called {listed(renamed, 5)}."]
    return result, notes if renamed else []


@contextmanager
def _postponed(doubts: dict[str, FillinError], key: str) -> Iterator[None]:
    try:
        yield
    except FillinError as error:
        doubts[key] = error


def on_unread(columns: Mapping[str, Mapping[int, str]], place: Callable[[int], str]) -> list[str]:
    """Return one note on the cells of all columns that could not be read."""
    columns = {name: column for name, column in columns.items() if column}
    cells = [cell for column in columns.values() for cell in column.items()]
    if not cells:
        return []
    examples = listed((repr(text[:40]) for text in dict.fromkeys(text for _, text in cells)), 4)
    parts: list[Any] = [
        f"Could not read {counted(len(cells), 'cell')} of {listed(map(repr, columns), 3)}, from "
        f"{place(min(cells)[0])}: {examples}. Such cells inform nothing. They are gaps in a frame, "
        "and stay as written in a filled file; ",
        Argument("missing", UNREADABLE),
        " makes them gaps there too. If a word stands for a range there, name it in ",
        Argument("ranges"),
        ".",
    ]
    for text in {text for _, text in cells if re.match(NOT_DETECTED, text)}:
        parts += [
            f" If {text} is below a detection limit, add ",
            Argument("not_missing", text),
            ".",
        ]
    return [DataLoss(*parts)]


def _with_values(
    columns: Mapping[str, Parsed],
    measured: Mapping[str, Any],
    codes: Mapping[str, Codes],
    fill: bool,
) -> dict[str, Parsed]:
    """Give the columns their final values, with a stand-in for each range."""
    result = {}
    for name, column in columns.items():
        result[name] = own = with_ranges(column, measured[name])
        if cells := own.qualified:  # One of the user's codes may have a flag, or stand for all.
            is_unread = np.asarray(column.values.is_null()) & (UNREADABLE not in column.gaps)
            if fill and codes[name].ranges:  # Where such a word is no range, it is a gap.
                is_unread &= ~np.isin(cells.texts.to_numpy(False), [*codes[name].ranges])
            cells = replace(cells, filled=fill).among(np.asarray(own.values.is_valid()) | is_unread)
            own.qualified = cells if cells.texts.null_count < len(cells.texts) else None
    return result


def _parser(source: TextColumns, settings: ReadSettings, implied: str | None) -> Parser:
    decimal, likelier = settings.decimal, "."
    if decimal is None:
        count = max(5, 20_000 // len(source.names))
        rows = slice(None, None, 1 + source.n_rows // count)
        cells = pa.concat_arrays([source.cells(name, rows) for name in source.names[:1000]])
        if not (decimal := find_decimal(cells) or implied):
            # Where only commas stand between digits, they are the likelier decimal mark.
            points, commas = (
                pc.any(pc.match_substring_regex(cells, rf"^-?\d+[{mark}]\d+$")).as_py()
                for mark in ".,"
            )
            likelier = "," if commas and not points else "."
    return Parser(decimal or likelier, bool(decimal), settings.day_first, source.date_formats)


def _with_decimals(column: Parsed, decimals: int) -> Parsed:
    """Give a column the decimals that a saved model knows of, which a few rows may not show."""
    values = column.values
    if not isinstance(column.style, Numbers):
        return column
    if decimals:
        values = values.cast(pa.float64(), safe=False)
    elif values.null_count == len(values):
        values = values.cast(pa.int64())
    return replace(column, values=values, style=replace(column.style, known_decimals=decimals))


def _assumptions(
    columns: Mapping[str, Parsed], settings: ReadSettings, codes: Mapping[str, Codes]
) -> list[str]:
    styles = [parsed.style for parsed in columns.values()]
    notes: list[str] = []
    if not settings.decimal and any(isinstance(s, Numbers) and s.decimal == "," for s in styles):
        notes.append(assumed("Read numbers with a decimal comma", "decimal"))
    orders = {style.day_first for style in styles if isinstance(style, Dates)}
    for order in {True, False} & orders if settings.day_first is None else ():
        notes.append(
            assumed(f"Read dates {'day' if order else 'month'} first", "day_first", not order)
        )
    marks = {mark for name, parsed in columns.items() for mark in parsed.marks - codes[name].gaps}
    if marks:
        notes.append(assumed(f"Read {listed(map(repr, sorted(marks)))} as gaps", "not_missing"))
    notes += _on_qualified(columns, settings.fill_censored)
    return notes + [note for parsed in columns.values() for note in parsed.notes]


def _on_qualified(columns: Mapping[str, Parsed], filled: bool) -> Iterator[str]:
    """Yield a note on the censored cells, and one on the flagged."""
    for kind, censored in (("censored", True), ("flagged", False)):
        held = {
            name: own.texts.filter(pc.and_(own.ranged == censored, column.values.is_valid()))
            for name, column in columns.items()
            if (own := column.qualified)
        }
        held = {name: some for name, texts in held.items() if len(some := texts.drop_null())}
        if not held:
            continue
        count, example = sum(map(len, held.values())), next(iter(held.values()))[0].as_py()
        cells = f"{counted(count, f'{kind} cell')} of {listed(map(repr, held), 3)}"
        cells += f", such as {example!r}"
        if not censored:
            yield f"Read the number in {cells}."
        elif filled:
            yield f"Took {cells}, as gaps within their limits."
        else:
            advice = " (", Argument("fill_censored", True), " fills them)."
            yield Message(f"Took {cells}, as values within limits", *advice)
