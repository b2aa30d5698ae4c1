"""What a frame's cells show of its layout, where its names do not."""

import re
from collections.abc import Hashable

import numpy as np

from fillin.data.frames.cells import Cells
from fillin.data.frames.frame import Frame
from fillin.data.notation import ID_NAME, as_number

_ROW_NAMES = re.compile(r"(?i)|id|name|index|rownames|unnamed: 0")
_NO_RATINGS = re.compile(r"(?i)(^|[\W_])(price|cost|age|year|zip|code|key|no|number)$")
# User, item, rating and time: a frame with no more columns may be read by their order.
FEW = 4
# Two columns of five-star ratings cannot make this many distinct pairs.
_MANY_ROWS = 30
MOST_KINDS = 20
_DATE = re.compile(r"(\d{4}-\d\d-\d\d|\d\d?[-/.]\d\d?[-/.]\d{4})($|[ T])")


def holds_numbers(frame: Frame, name: Hashable) -> bool:
    """Tell whether a column has nothing but numbers, ticks and gaps."""
    cells = frame.cells(name)
    return cells.form in ("float", "integer", "boolean") or bool(cells.gaps.all())


def holds_ids(frame: Frame, name: Hashable) -> bool:
    """Tell text and whole numbers with few gaps from a column of a wide matrix."""
    cells = frame.cells(name)
    if cells.form != "float" and cells.form != "integer":
        return cells.form != "boolean"
    gaps = cells.gaps
    whole = cells.form == "integer" or (cells.numbers == cells.numbers.round())[~gaps].all()
    return bool(whole and gaps.sum() <= len(gaps) // 10)


def holds_dates(frame: Frame, name: Hashable) -> bool:
    """Tell dates, as such or as text, from ids."""
    cells = frame.cells(name)
    texts = map(str, cells.categories[:100])
    return cells.form == "date" or (bool(cells.categories) and all(map(_DATE.match, texts)))


def holds_counts(cells: Cells) -> bool:
    """Tell counts, which are whole and have a long tail, from ratings on any scale."""
    numbers = cells.numbers[~cells.gaps]
    if cells.categories or len(numbers) < _MANY_ROWS or numbers.min() < 0 or (numbers % 1).any():
        return False
    median, high = np.quantile(numbers, [0.5, 0.98])
    return bool(high > 5 * max(median, 2) and numbers.max() > 100)


def has_few_values(frame: Frame, name: Hashable) -> bool:
    """Tell whether a column could hold kinds of something."""
    return len(frame.cells(name).as_categories().categories) <= MOST_KINDS


def repeats(frame: Frame, name: Hashable) -> bool:
    """Tell whether two rows share a value."""
    return len(np.unique(frame.cells(name).as_categories().numbers)) < frame.n_rows


def holds_pairs(frame: Frame, first: Hashable, second: Hashable) -> bool:
    """Tell users and items, which recur but not together, from two columns of ratings."""
    users, items = frame.cells(first).numbers, frame.cells(second).numbers
    if frame.n_rows < _MANY_ROWS or np.isnan(users + items).any():
        return False
    recur = max(len(np.unique(users)), len(np.unique(items))) <= frame.n_rows / 2
    return recur and len(np.unique(users + 1j * items)) >= 0.95 * frame.n_rows


def numbers_rows(frame: Frame) -> bool:
    """Tell whether a saved index stands before the users, items and ratings."""
    if len(frame.names) < FEW or not frame.named:
        return False
    first = frame.names[0]
    return bool(_ROW_NAMES.fullmatch(str(first))) and not repeats(frame, first)


def may_be_ratings(name: str, cells: Cells) -> bool:
    """Tell whether leaving this column out could be throwing the ratings away."""
    if ID_NAME.search(name) or _NO_RATINGS.search(name) or cells.gaps.all():
        return False
    if cells.form in ("text", "category"):
        scores = (as_number(str(category)) for category in cells.categories)
        return all(score is not None and abs(score) < 1000 for score in scores)
    return cells.form in ("float", "integer", "boolean")


def could_be_an_item(frame: Frame, name: Hashable) -> bool:
    """Tell a film called "Player" or "U" from the column of users."""
    if not holds_numbers(frame, name):
        return False
    is_labelled = frame.library == "pandas" and frame.named and frame.native.index.dtype.kind == "O"
    return not holds_ids(frame, name) or (is_labelled and name != frame.names[0])


def names_rows(frame: Frame) -> bool:
    """Tell whether a wide frame's first column holds the users rather than an item."""
    first, *others = frame.names or [None]
    if not others:
        return False
    cells = frame.cells(first)
    if not holds_numbers(frame, first) or (frame.named and _ROW_NAMES.fullmatch(str(first))):
        return True
    if repeats(frame, first) or cells.gaps.any() or (cells.numbers % 1).any():
        return False
    greatest = max(np.nanmax(frame.cells(name).numbers, initial=0) for name in others)
    return bool(frame.n_rows > FEW and cells.numbers.max() > 2 * greatest)


def is_tally(frame: Frame, names: list[Hashable]) -> bool:
    """Tell whether the first of these columns counts the cells that the others have."""
    if len(names) <= FEW:
        return False
    tally = frame.cells(names[0]).numbers
    counts = np.sum([~frame.cells(name).gaps for name in names[1:]], axis=0)
    # A count may equal the code for a gap, and have been read as one.
    given = ~np.isnan(tally)
    return bool(given.sum() >= 3 and given.mean() > 0.5 and (tally == counts)[given].all())
