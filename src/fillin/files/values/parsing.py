"""Turn columns of text into typed columns: which cells are gaps, and what the others are."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fillin.core.arrays import Bools, Ints
from fillin.core.errors import FillinError
from fillin.core.messages import Argument
from fillin.data.notation import (
    BAND,
    BELOW_LIMIT,
    ID_NAME,
    MARKS,
    NOT_DETECTED,
    SURE_MARKS,
    WORDS,
)
from fillin.files.settings import assumed
from fillin.files.texts import Texts, raw_bytes
from fillin.files.values.dates import Dates, date_styles, digit_styles
from fillin.files.values.gaps import Codes, without_gaps
from fillin.files.values.numbers import Numbers, cast_plainly
from fillin.files.values.qualified import Qualified, split_qualifiers
from fillin.files.values.sentinels import check_dates
from fillin.files.values.text import Booleans, Text

Style: TypeAlias = Numbers | Dates | Booleans | Text

_EXAMPLES = 500
# So many values, all whole, make a column one of whole numbers.
PLENTY = 8
# With no more distinct numbers than this, a column that also holds words is one of categories.
FEW_NUMBERS = 6
# Such as C130, V45.8, PC 17475 and 12b.
_IDENTIFIER = re.compile(r"(?=.*\d)([\w/-]+|[A-Z][A-Z\d./ ]*)")
_STARTS_AS_NUMBER = re.compile(rf"\W*\d|{BELOW_LIMIT}|{NOT_DETECTED}")
_LETTER = re.compile(r"[^\W\d]")
_CODE = r"^(0\d+|0[xX][0-9a-fA-F]+|\d{19,}|\+\d{9,})$"


@dataclass
class Parsed:
    """One column's values, and how its cells are written.

    Attributes:
        values: an Arrow array, null at the gaps.
        gaps: the texts that are gaps in this column.
        marks: those that it was seen to use, besides the empty cell.
        month_first: the month-first reading, if the dates allow both.
        qualified: its censored, flagged and unreadable cells. The last are null in `values`.
        words: the limits of those that the user says are ranges.
    """

    values: Any
    style: Style
    gaps: frozenset[str]
    marks: set[str] = field(default_factory=set)
    month_first: "Parsed | None" = None
    notes: list[str] = field(default_factory=list)
    qualified: Qualified | None = None
    words: Mapping[str, tuple[float, float]] = field(default_factory=dict)

    @property
    def censored(self) -> bool:
        """Whether any cell, such as <0.5, holds only a limit."""
        return bool(self.qualified and self.qualified.ranged.any())

    @property
    def measured(self) -> Any:
        """The values, without the limits in censored cells."""
        cells = self.qualified
        return pc.if_else(cells.ranged, None, self.values) if cells else self.values

    @property
    def unread(self) -> dict[int, str]:
        """By row, the cells that are neither values nor gaps."""
        return self.qualified.unread(self.values) if self.qualified else {}


@dataclass(frozen=True)
class Parser:
    """What holds for all of a file's columns.

    Attributes:
        decimal: the decimal mark to try first.
        sure: whether the user gave that mark, or the file's numbers leave no doubt of it.
        date_formats: those that the file declares, by column.
    """

    decimal: str
    sure: bool
    day_first: bool | None
    date_formats: Mapping[str, str]

    def typed(self, name: str, texts: Texts, codes: Codes) -> Parsed | None:
        """Read a column as numbers, dates or booleans, or return None if it is text."""
        gaps = codes.among(MARKS)
        cells, marks = without_gaps(texts, gaps)
        if cells.null_count == len(cells):
            empty = Parsed(pa.nulls(len(cells), pa.float64()), Numbers(cells[:0]), gaps, marks)
            return empty if marks <= codes.among(SURE_MARKS) else None
        if _may_be_qualified(cells) and not ID_NAME.search(name):
            bare, qualified, flagged = split_qualifiers(cells, gaps, codes)
            if (qualified or flagged) and bare.null_count < len(bare):
                parsed = self._typed(name, bare, gaps | flagged, marks | flagged, codes)
                is_number = parsed and isinstance(parsed.style, Numbers)
                if parsed and is_number and not (qualified and _are_categories(parsed, qualified)):
                    odd = parsed.qualified
                    parsed.qualified = Qualified.beside(odd.texts, qualified) if odd else qualified
                    return parsed
        return self._typed(name, cells, gaps, marks, codes)

    def _typed(
        self, name: str, cells: Texts, gaps: frozenset[str], marks: set[str], codes: Codes
    ) -> Parsed | None:
        examples = cells.take(example_rows(np.asarray(cells.is_valid())))
        best, distinct = None, examples.unique()[:20]
        for style in self._styles(name, examples):
            if 2 * style.parse(distinct).null_count > len(distinct):
                continue
            values = style.parse(cells)
            if best is None or values.null_count < best.values.null_count:
                best = Parsed(values, style, gaps, marks)
            if values.null_count == cells.null_count:
                break
        if best and best.values.null_count > cells.null_count:
            best = _with_odd_cells(name, best, cells, codes)
        if best is None:
            return None
        if isinstance(best.style, Dates) and not best.style.is_clock and codes.checked:
            check_dates(name, best.values, cells)
        return self._settled(name, best, cells)

    def _styles(self, name: str, examples: Texts) -> Iterable[Style]:
        if name in self.date_formats:
            yield Dates(examples, self.date_formats[name])
        if examples[0].as_py().lower() in ("true", "false"):
            yield Booleans(examples)
            return
        if not re.search(rb"(?i)\d|inf|[^\0-\x7f]", bytes(raw_bytes(examples))):
            return
        if not ID_NAME.search(name):
            yield from digit_styles(name, examples)
        if self.decimal == "." and cast_plainly(examples) is not None:
            yield Numbers(examples)
        for start in range(min(2, len(examples))):  # The first cell may be the odd one out.
            for style in date_styles(examples[start:]):
                if None in (self.day_first, style.day_first) or self.day_first == style.day_first:
                    yield style
        for decimal in (self.decimal, ",.".replace(self.decimal, "")):
            yield Numbers.like(examples, decimal)

    def _settled(self, name: str, parsed: Parsed, cells: Texts) -> Parsed | None:
        """Finish a column, or return None if its numbers are labels."""
        style = parsed.style
        is_open = self.day_first is None and name not in self.date_formats
        if isinstance(style, Dates) and style.day_first and is_open:
            swapped = Dates(style.examples, f"%m{style.format[2]}%d{style.format[5:]}")
            values = swapped.parse(cells)
            if values.null_count == parsed.values.null_count and style.format[2] != ".":
                parsed.month_first = replace(parsed, values=values, style=swapped)
        if not isinstance(style, Numbers):
            return parsed
        whole = _all_whole(parsed.values)
        if whole and _holds_codes(cells, parsed.values):
            return None
        if style.suffix[-1:].isalpha() and whole and _has_few_values(parsed.values):
            return None  # "36 months" and "60 months" are categories.
        if not self.sure:
            parsed.notes += self._decimal_doubts(name, style)
        # pandas writes whole numbers as 3.0 once their column has a gap.
        plenty = len(style.examples) >= PLENTY and "e" not in style.examples[0].as_py().lower()
        if whole and plenty and pc.max(pc.abs(parsed.values)).as_py() < 2**53:
            parsed.values = parsed.values.cast(pa.int64())
        return parsed

    def _decimal_doubts(self, name: str, style: Numbers) -> list[str]:
        """Return a note if 1.234 could be a fraction or thousands. Beside a bare 950, stop."""
        examples = style.examples
        marked = examples.filter(pc.match_substring_regex(examples, "[.,]"))
        other = replace(style, decimal=",.".replace(style.decimal, ""))
        if not len(marked) or other.parse(examples).null_count:
            return []
        if len(marked) == len(examples):  # Either reading gives the same fills.
            return [
                assumed(f"Took {marked[0]} in {name!r} for a fraction", "decimal", other.decimal)
            ]
        raise FillinError(
            f"In column {name!r}, {marked[0]} could have a decimal mark or a thousands mark. Add ",
            Argument("decimal", "."),
            " or ",
            Argument("decimal", ","),
            " to say which is the decimal mark.",
        )


def _with_odd_cells(name: str, parsed: Parsed, cells: Texts, codes: Codes) -> Parsed | None:
    """Take the cells that did not parse for gaps, for slips, or (None) for a sign of text."""
    odd = pc.if_else(parsed.values.is_null(), cells, None)
    distinct, style = set(odd.drop_null().unique().to_pylist()), parsed.style
    n_odd = len(odd) - odd.null_count
    if not isinstance(style, Numbers | Dates) or distinct <= codes.values:
        return None
    whole = isinstance(style, Numbers) and _all_whole(parsed.values)
    n_values = pc.count_distinct(parsed.values).as_py()
    words = {text for text in distinct - {*codes.values, *codes.ranges} if text.lower() in WORDS}
    # Beside 1, 2 and 3, "None" and "4+" are categories; a lone "about 2" is a slip.
    if (
        whole
        and n_values <= FEW_NUMBERS
        and distinct - codes.ranges.keys()
        and (words or n_odd > 1 or len(cells) < 20)
    ):
        return None
    bands = [band for text in distinct if (band := BAND.fullmatch(text))]
    # Bands of ages rise, unlike some scores and most codes.
    is_rising = all(len(band[1]) < len(band[2]) or band[1] < band[2] for band in bands)
    are_ranges = (
        is_rising and isinstance(style, Numbers) and n_values > max(FEW_NUMBERS, len(bands))
    )
    ranges = {
        *codes.ranges,
        *(band[0] for band in bands if are_ranges and not ID_NAME.search(name)),
    }
    if others := distinct - words - ranges:
        named = [text for text in others if whole or text[0].isalpha()]
        are_identifiers = 2 * sum(map(bool, map(_IDENTIFIER.fullmatch, named))) > len(others)
        # 25:10 is no time of day, so these are lengths of time or scores.
        is_clock = isinstance(style, Dates) and style.is_clock
        if are_identifiers or is_clock or codes.ignored or ID_NAME.search(name):
            return None
        # Words are slips or marks if they are few among the cells, or among the distinct values.
        rare = n_odd <= max(1, (len(cells) - cells.null_count) // 10)
        n_words = sum(map(bool, map(_LETTER.search, distinct)))
        are_marks = n_words <= min(FEW_NUMBERS, n_values // 10 if whole else n_values)
        if not (rare or (are_marks and n_values > (2 if whole else 1) * FEW_NUMBERS)):
            return None
    examples = style.examples.filter(style.parse(style.examples).is_valid())
    unread = Qualified.beside(without_gaps(odd, frozenset(words))[0])
    style, gaps, marks = (
        replace(style, examples=examples),
        parsed.gaps | words,
        parsed.marks | words,
    )
    return Parsed(parsed.values, style, gaps, marks, qualified=unread)


def example_rows(present: Bools) -> Ints:
    """Choose rows from all over a column, to show how it is written."""
    step = 1 + len(present) // (4 * _EXAMPLES)
    rows = present[::step].nonzero()[0] * step
    rows = rows if len(rows) >= _EXAMPLES / 10 or step == 1 else present.nonzero()[0]
    return rows[:: 1 + len(rows) // _EXAMPLES]


def settle_dates(columns: Mapping[str, Parsed]) -> dict[str, Parsed]:
    """Read dates such as 01/02/2024 in the order that the file's other dates show."""
    styles = [parsed.style for parsed in columns.values() if not parsed.month_first]
    orders = {style.day_first for style in styles if isinstance(style, Dates)} - {None}
    settled = dict(columns)
    for name, parsed in columns.items():
        if parsed.month_first is None or parsed.month_first.values.equals(parsed.values):
            continue
        if len(orders) != 1:
            assert isinstance(parsed.style, Dates)
            raise FillinError(
                f"The dates in column {name!r}, such as {parsed.style.examples[0]}, can be read "
                "both ways. Add ",
                Argument("day_first", True),
                " or ",
                Argument("day_first", False),
                ".",
            )
        settled[name] = parsed if orders == {True} else parsed.month_first
    return settled


def _may_be_qualified(cells: Texts) -> bool:
    """Rule out words and bare numbers, since the search for flags is slow."""
    first = cells[:100].drop_null() if cells[:100].null_count < 80 else cells.drop_null()
    if not any(map(_STARTS_AS_NUMBER.match, first[:20].to_pylist())):
        return False
    return bool(bytes(raw_bytes(cells)).translate(None, b"0123456789.,-/:NA"))


def _are_categories(parsed: Parsed, qualified: Qualified) -> bool:
    """Tell whether the signs on whole numbers make categories: "4+" beside 1, 2 and 3, or 4*."""
    values = parsed.values
    if not _all_whole(values):
        return False
    if any(text[0].isdigit() for text in parsed.unread.values()):
        return True  # Other endings, as in 12 B, show that those of 12 A are no flags.
    everywhere = qualified.texts.null_count == values.null_count
    return _has_few_values(values) and bool(everywhere or qualified.ranged.any())


def _all_whole(values: Any) -> bool:
    return (
        pa.types.is_integer(values.type)
        or pc.all(pc.equal(values, pc.floor(values)), min_count=0).as_py()
    )


def _has_few_values(values: Any) -> bool:
    return pc.count_distinct(values).as_py() <= FEW_NUMBERS


def _holds_codes(cells: Texts, values: Any) -> bool:
    """Tell whether reading the cells as numbers would lose leading zeros or digits."""
    odd = pc.or_(pc.starts_with(cells, "0"), pc.starts_with(cells, "+"))
    odd = pc.and_(odd, pc.greater(pc.binary_length(cells), 1))
    if not pa.types.is_integer(values.type):
        odd = pc.or_(odd, pc.greater(pc.binary_length(cells), 18))
    return bool(pc.any(pc.match_substring_regex(cells.filter(odd), _CODE)).as_py())
