"""Find the formulas of a workbook whose stored results a change of some cells makes wrong."""

import re
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import product
from typing import NamedTuple, Self

from openpyxl.formula.tokenizer import Token, Tokenizer, TokenizerError
from openpyxl.formula.translate import Translator, TranslatorError
from openpyxl.utils import range_boundaries

# Each pass follows the formulas in the sheets' order, and few workbooks refer forwards this often.
_MOST_PASSES = 20


class Area(NamedTuple):
    """A rectangle of cells. Rows and columns count from 0, and sheets' names are in lower case."""

    sheet: str
    rows: range
    columns: range

    @classmethod
    def of(cls, sheet: str, reference: str) -> Self:
        """Read a reference such as A1, $A$1:B2 or A:A. Anything else is a ValueError."""
        left, top, right, bottom = range_boundaries(reference)
        if not (top and left) and ":" not in reference:
            raise ValueError(f"{reference} is a name")
        rows, columns = (
            range((top or 1) - 1, bottom or 2**20),
            range((left or 1) - 1, right or 2**14),
        )
        return cls(sheet.lower(), rows, columns)


# The cells of a formula's results, and those that it reads, if that can be told.
Formula = tuple[Area, list[Area] | None]


def inputs_of(text: str, sheet: str, down: int, right: int) -> list[Area] | None:
    """Return the cells that a formula reads; None if names or computed references hide them.

    The text of a shared formula is that of its first cell, and moves `down` and `right` from there.
    """
    if not text or re.search(r"(?i)\b(INDIRECT|OFFSET)\(", text):
        return None
    try:
        tokens = Tokenizer(f"={text}").items
        ranges = (token.value.rpartition("!") for token in tokens if token.subtype == Token.RANGE)
        areas = [
            Area.of(
                own.strip("'").replace("''", "'") or sheet,
                Translator.translate_range(cells, down, right),
            )
            for own, _, cells in ranges
        ]
    except (ValueError, LookupError, TokenizerError, TranslatorError):
        return None
    return None if any(":" in area.sheet for area in areas) else areas  # Across several sheets.


def outdated(
    formulas: list[Formula], sheet: str, changed: Iterable[tuple[int, int]]
) -> Iterator[Area]:
    """Yield the results that may depend on the changed cells, directly or through others."""
    rows_of: dict[str, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row, column in sorted(changed):
        rows_of[sheet.lower()][column].append(row)

    def is_touched(area: Area) -> bool:
        return any(
            bisect_left(rows, area.rows.start) < bisect_left(rows, area.rows.stop)
            for column, rows in rows_of[area.sheet].items()
            if column in area.columns
        )

    fresh = formulas if rows_of else []
    for _ in range(_MOST_PASSES):
        before, fresh = fresh, []
        for results, inputs in before:
            if inputs is None or any(map(is_touched, inputs)):
                for column, row in product(results.columns, results.rows):
                    insort(rows_of[results.sheet][column], row)
                yield results
            else:
                fresh.append((results, inputs))
        if len(fresh) == len(before):
            return
    yield from (results for results, _ in fresh)
