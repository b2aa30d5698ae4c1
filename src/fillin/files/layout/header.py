"""Find the names of the columns, in the rows just above the first record."""

import re
from itertools import pairwise

import numpy as np

from fillin.core.arrays import Ints
from fillin.data.notation import COMMENT, SURE_MARKS, as_number
from fillin.files.layout.pattern import SAMPLE_ROWS, CellGrid, Pattern, filled


def first_record(grid: CellGrid, rows: Ints, pattern: Pattern) -> int:
    """Return the place in `rows` of the table's first sure record.

    A fact such as "Height,94" looks like one, unless a new header soon follows it.
    """
    records = (at for at, row in enumerate(rows) if pattern.is_record(grid.row(row)))
    first = next(records, 0)
    for at in range(first + 1, min(first + SAMPLE_ROWS, len(rows) // 2 + 1)):
        if (apart := pattern.is_apart(grid, rows[at])) or at <= first + 2:
            cells = grid.row(rows[at])
            is_header = len(set(pattern.words(cells))) > 2 * (not apart)
            is_header = is_header and not pattern.values(cells) and _is_whole(cells, pattern)
            if is_header and cells not in map(grid.row, rows[:at]):
                return next((later for later in records if later > at), first)
    return first


def find_header(grid: CellGrid, rows: Ints, pattern: Pattern) -> int | None:
    """Choose among `rows`, which end with the first record, the one that names most columns."""
    *above, first = rows.tolist()
    ranks: dict[int, tuple[bool, int, int]] = {}
    has_whole = any(_is_whole(grid.row(row), pattern) for row in above)
    if not has_whole and is_header(cells := grid.row(first), pattern):
        ranks[first] = (True, len(pattern.kinds), len(set(cells)))
    for row, below in reversed([*pairwise(rows.tolist())]):
        cells = grid.row(row)
        is_other = len(cells) != pattern.width and any(fits for fits, _, _ in ranks.values())
        is_other = is_other or pattern.values(cells) > 0 or pattern.is_apart(grid, below)
        # One word may be a record's, so the search goes on above it.
        is_found = any(count >= min(2, pattern.width) for _, _, count in ranks.values())
        if is_found and (is_other or _is_prose(cells, pattern)):
            break
        if not re.match(COMMENT, cells[0]) and (names := names_in(cells, pattern)):
            fits = len(names) == pattern.width
            ranks[row] = (fits, len(set(pattern.words(names))), len(set(names) - {""}))
    # Failing those, a last comment may be "# year month value".
    comment = above[-1] if above and names_in(grid.row(above[-1]), pattern) else None
    return max(sorted(ranks), key=ranks.__getitem__, default=comment)


def names_in(cells: list[str], pattern: Pattern) -> list[str] | None:
    """Return a row's cells in line with the columns, or None if they cannot be their names."""
    is_comment = re.match(COMMENT, cells[0])
    if is_comment and not cells[0].strip("#%/") and len(cells) > pattern.width:
        cells = cells[1:]
    if len(cells) != pattern.width and (is_comment or _is_prose(cells, pattern)):
        return None
    names = aligned(cells, pattern)
    is_wide = len(names) >= max(pattern.kinds or pattern.used) and filled(names) > bool(names[0])
    is_wordy = len(pattern.words(names)) > pattern.values(names) or not pattern.kinds
    return names if is_wordy and (is_wide or _is_whole(names, pattern)) else None


def aligned(cells: list[str], pattern: Pattern) -> list[str]:
    """R leaves out the header's cell above its row names, which all differ."""
    is_short = len(cells) == pattern.used[-1] == pattern.width - 1 > 1 and cells[-1]
    keys = {record[0] for record in pattern.sample}
    return ["", *cells] if is_short and len(keys) == len(pattern.sample) else cells


def is_header(cells: list[str], pattern: Pattern) -> bool:
    """Tell whether the first row of a table is unlike its columns."""
    cells = aligned(cells, pattern)
    if pattern.kinds:
        return bool(pattern.words(cells)) or _are_numbered(cells, pattern)
    records = [record for record in pattern.sample if record != cells]
    columns = zip(cells, zip(*records, strict=True), strict=False)
    return 2 * sum(cell in column for cell, column in columns) < len(cells)


def continues_header(cells: list[str], pattern: Pattern) -> bool:
    """Tell whether a row below the names holds units, questions or formats, and no value."""
    words = {cells[at] for at in pattern.kinds if at < len(cells)} - pattern.marks - SURE_MARKS
    if pattern.values(cells) or not (words := words - {""}):
        return False
    if words == set(cells) - {""}:
        is_sparse = any(filled(record) == 1 for record in pattern.sample if pattern.values(record))
        are_units = all(len(word) <= 4 or word[0] in "([" for word in words)
        return len(words) > 1 or (are_units and not (is_sparse and filled(cells) < pattern.width))
    is_known = any(record[0] == cells[0] != "" for record in pattern.sample[2:])
    # One word all along a record is a mark, unless it is a format such as 16N.
    odd = pattern.words(cells)
    return len(odd) > 1 and (len(set(odd)) > 1 or odd[0][0].isdigit()) and not is_known


def _is_prose(cells: list[str], pattern: Pattern) -> bool:
    """Tell whether a row is the end of a sentence, which separators have cut up."""
    words = " ".join(cells).split()
    is_cut = len(cells) != pattern.width or len(words) == len(cells)
    return is_cut and words[-1].endswith((".", ":")) and sum(map(str.islower, words)) > 2


def _is_whole(cells: list[str], pattern: Pattern) -> bool:
    """Tell whether a row has a word for every column, but perhaps the first."""
    is_wordy = len(pattern.words(cells)) >= len(pattern.kinds) - (not cells[0])
    is_full = filled(cells) >= len(pattern.used) - (not cells[0])
    return is_wordy and is_full and len(cells) == pattern.width and not re.match(COMMENT, cells[0])


def _are_numbered(cells: list[str], pattern: Pattern) -> bool:
    """Recognise years, item numbers and the like, which do not belong among the values."""
    numbers = {at: as_number(cells[at]) for at in pattern.kinds if at < len(cells)}
    names = {at: number for at, number in numbers.items() if number is not None}
    if len(names) < 2 or len(set(names.values())) < len(names):
        return False
    steps = set(np.diff(list(names.values())))
    if steps == {1} and len(names) > (2 if min(names.values()) > 1000 else 3):
        return True
    foreign = 0
    for at, name in names.items():
        column = (as_number(record[at]) for record in pattern.sample)
        values = [value for value in column if value is not None]
        low, high = min(values, default=name), max(values, default=name)
        far = len(values) > 2 and not 2 * low - high - 1 <= name <= 2 * high - low + 1
        whole = min(steps) > 0 and cells[at].isdigit() and any(value % 1 for value in values)
        foreign += far or whole
    return foreign > 0.8 * len(names)
