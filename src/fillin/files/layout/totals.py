"""Recognise the rows that add up other rows."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow.compute as pc

from fillin.core.arrays import Bools, Floats, Ints
from fillin.data.notation import MARKS
from fillin.files.layout.pattern import CellGrid, shape_of
from fillin.files.texts import Texts, raw_bytes
from fillin.files.values.gaps import without_gaps
from fillin.files.values.numbers import Numbers, find_decimal

_WORDS = (
    "total[es]?|totaal|totalt|sum|summ[ae]|somme|suma|gesamt|gesamtergebnis|ergebnis|insgesamt"
    "|zusammen|razem|celkem|toplam|итого|всего|合計|合计|总计|総計"
)
_SUBTOTAL = "(sub|sous|grand)[- ]?total|zwischensumme|小計|小计"
_SUMMARY = re.compile(rf"(?i)({_WORDS}|average|avg|mean|median|mittelwert|moyenne|promedio):?")
# Max is also a name and SD a state, so these are summaries only below a clearer one.
_STATISTIC = re.compile(r"(?i)(min(imum)?|max(imum)?|sd|std|std?\.? ?dev\.?|count|n):?")
_MOST_COLUMNS = 20
_ROUNDING = 0.001


def find_totals(
    grid: CellGrid, rows: Ints, lead: int, typed: Sequence[int], breaks: Bools, at_end: bool
) -> Bools:
    """Tell which rows are totals. `lead` is the first column, and `breaks` mark the headings.

    Total is also a company and Total Recall a film, so the figures must bear the word out.
    """
    names = firsts = grid.column(lead, rows)
    if lead + 1 not in typed and lead + 1 < grid.widths[rows].max():
        names = pc.if_else(_mention_totals(names), names, grid.column(lead + 1, rows))
    named = _mention_totals(names)
    if named.any():
        named &= ~_are_a_category(names.to_pylist())
    totals = named & np.asarray(pc.match_substring_regex(names, f"(?i)^({_SUBTOTAL}):?$"))
    figures = [position for position in typed if position != lead][:_MOST_COLUMNS]
    if (doubtful := np.flatnonzero(named & ~totals)).size:
        columns = list(_columns(grid, rows, figures))
        for row in doubtful.tolist():
            given = [values for values in columns if not np.isnan(values[row])]
            alone = _SUMMARY.fullmatch(names[row].as_py())
            outsized = (x[row] > 2 * np.fmax.reduce(x[~named], initial=0) > 0 for x in given)
            totals[row] = bool(alone and any(outsized)) or _adds_up(given, row, named | breaks)
    if at_end and not named[-1] and shape_of(firsts[-1].as_py()) in ("text", "gap"):
        totals[-1] = _is_sum_of_all(_columns(grid, rows[~totals], figures))
    for row in range(len(rows) - 1, 1, -1) if at_end else ():
        if _SUMMARY.fullmatch(name := names[row].as_py()) and name not in names[:row].to_pylist():
            totals[row:] = True
        elif not _STATISTIC.fullmatch(name):
            break
    return totals


def _mention_totals(names: Texts) -> Bools:
    if np.max(raw_bytes(names), initial=0) < ord("A"):  # The search is slow, and needs letters.
        return np.zeros(len(names), bool)
    pattern = rf"(?i)^({_WORDS}|{_SUBTOTAL})($|[ :(])| ({_WORDS}|{_SUBTOTAL}):?$"
    return np.array(pc.match_substring_regex(names, pattern))


def _are_a_category(names: list[str]) -> Bools:
    """In a long table, Total is one more category beside Men and Women, and repeats as they do."""
    counts = Counter(names)
    usual = np.median(list(counts.values()))
    return np.array([1 < counts[name] <= 2 * usual and usual > 1 for name in names])


def _columns(grid: CellGrid, rows: Ints, positions: Sequence[int]) -> Iterator[Floats]:
    for position in positions:
        cells, _ = without_gaps(grid.column(position, rows), frozenset(MARKS))
        style = Numbers.like(cells.drop_null(), find_decimal(cells[:200]) or ".")
        yield np.asarray(style.parse(cells).to_numpy(zero_copy_only=False), float)


def _adds_up(columns: list[Floats], row: int, apart: Bools) -> bool:
    """Tell whether a row sums the block above it, the block below it, or all rows."""
    blocks = np.cumsum(apart)
    for block in (blocks == blocks[row] - 1, blocks == blocks[row], ~apart):
        sums = [(values[row], values[block & ~apart]) for values in columns]
        # Gaps allow so many sums that one column proves nothing.
        roughly = len(sums) > 1 and all(_is_sum(*pair, allow_for_gaps=True) for pair in sums)
        if roughly or any(_is_sum(*pair) for pair in sums):
            return True
    return False


def _is_sum_of_all(columns: Iterator[Floats]) -> bool:
    """Tell whether the last row is a total, whatever its name says, and in whatever language."""
    evidence = False
    for values in columns:
        if np.isnan(values[-1]):
            continue
        if np.count_nonzero(values[:-1] > 0) < 5 or not _is_sum(values[-1], values[:-1]):
            return False
        evidence = True
    return evidence


def _is_sum(total: float, parts: Floats, allow_for_gaps: bool = False) -> bool:
    known = parts[np.isfinite(parts)]
    if np.count_nonzero(known) < 2:
        return False
    unknown = (len(parts) - len(known)) * known.max() if allow_for_gaps else 0
    slack = _ROUNDING * abs(total)
    return bool(total and -slack <= total - known.sum() <= slack + max(0, unknown))
