"""Decide what kind of thing a column holds, from its type, its name and its values."""

import re
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from fillin.core.arrays import Floats
from fillin.core.errors import FillinError
from fillin.data.frames.cells import LONG, Cells
from fillin.data.notation import ID_NAME, MARKS, is_number
from fillin.data.tables import dates
from fillin.data.tables.columns import Column, Kind, usable_span
from fillin.data.tables.spellings import odd_spellings, respelled
from fillin.data.text import has_words

_CODE_NAME = re.compile(
    r"(?i)(^|[\W_])(zip|zipcode|postcode|postalcode|plz|fips|sku|isbn|ean|phone|code)(_?number)?$"
)
_NOTE_NAME = re.compile(r"(?i)(^|[\W_])(comments?|notes?|remarks?)$")
_FEW_CATEGORIES = 20
_SAMPLE = 1000


def describe(
    name: Hashable, cells: Cells, categorical: bool = False, asked: bool = False
) -> Column:
    """Decide a column's kind. One that the user `asked` for is never an id or free text."""
    if usual := odd_spellings(cells):
        return replace(
            _describe(name, respelled(cells, usual), categorical, asked), spellings=usual
        )
    return _describe(name, cells, categorical, asked)


def _describe(name: Hashable, cells: Cells, categorical: bool, asked: bool) -> Column:
    if np.count_nonzero(cells.gaps) == len(cells.gaps):
        return Column(name, "empty")
    if cells.form == "other":
        return Column(name, "nested")
    if cells.form == "date" or cells.form == "duration":
        if categorical:
            raise FillinError(f"Column {name!r} holds {cells.form}s, which cannot be categorical.")
        return _moment_column(name, cells, cells.observed)
    if categorical or cells.form in ("category", "boolean"):
        return _categorical_column(name, cells)
    if cells.form == "text":
        return _text_column(name, cells, cells.observed, asked)
    span = usable_span(cells.numbers)
    if asked or not _looks_like_ids(str(name), cells, span):
        return Column(name, "number", span=span, whole=cells.form == "integer")
    categories = cells.as_categories().categories
    # An id that rows share is a category, unless it was rounded to a float before it came.
    rounded = cells.form == "float" and max(-span[0], span[1]) >= LONG
    if rounded or 2 * len(categories) > len(cells.observed):
        return Column(name, "id")
    return _categorical_column(name, cells)


def _moment_column(name: Hashable, cells: Cells, observed: Floats) -> Column:
    span, step = (float(observed.min()), float(observed.max())), dates.step_of(observed)
    if cells.form == "duration":
        return Column(name, "duration", span=span, step=step)
    is_zoned = cells.zone is not None and step >= 60
    local = is_zoned and np.array_equal(dates.nearest_midnights(observed, cells.zone), observed)
    return Column(name, "date", span=span, step=dates.DAY if local else step, local=local)


def _text_column(name: Hashable, cells: Cells, codes: Floats, asked: bool) -> Column:
    # A gap among a few labels, such as a survey's waves, is one of them and no period in between.
    few = cells.gaps.any() and len(cells.categories) <= _FEW_CATEGORIES and not asked
    are_waves = few and dates.label_style(str(cells.categories[0]))
    if not are_waves and (parsed := dates.from_text(cells)):
        return replace(describe(name, parsed), date_example=max(cells.categories, key=len))
    texts = [str(category) for category in cells.categories[:_SAMPLE]]
    kind = None if asked else _unfillable_text(str(name), texts, codes)
    column = (
        Column(name, kind, has_words=has_words(texts)) if kind else _categorical_column(name, cells)
    )
    return replace(column, misread=True) if _is_misread(str(name), texts, kind) else column


def _categorical_column(name: Hashable, cells: Cells) -> Column:
    categories = cells.as_categories().categories
    if not cells.ordered:
        # Sorted, so that codes do not depend on the order of the rows.
        categories = tuple(sorted(categories, key=_numbers_then_text))
    return Column(name, "categorical", categories, cells.ordered, span=(0.0, len(categories) - 1.0))


def _numbers_then_text(category: Any) -> tuple[bool, Any]:
    return (False, category) if isinstance(category, int | float) else (True, str(category))


def _unfillable_text(name: str, texts: list[str], codes: Floats) -> Kind | None:
    """Recognise ids and free text, where copying another row's value would be a lie."""
    counts = np.bincount(codes.astype(np.intp))
    # The share of values seen once is the chance that a gap holds a new one (Good and Turing).
    novelty = np.count_nonzero(counts == 1) / len(codes)
    unshared = (len(counts) > _FEW_CATEGORIES and novelty > 1 / 3) or len(counts) == len(codes) >= 8
    if 2 * len(counts) > len(codes) and (unshared or ID_NAME.search(name)):
        return "free text" if 2 * sum(" " in text for text in texts) > len(texts) else "id"
    sentences = sum(text.count(" ") >= 2 and text.endswith((".", "!", "?")) for text in texts)
    # An open question has a few common answers, and many phrases that nobody repeats.
    phrases = np.count_nonzero(counts[: len(texts)][[text.count(" ") >= 2 for text in texts]] == 1)
    is_open = 2 * phrases > max(len(texts), _FEW_CATEGORIES)
    remarks = _NOTE_NAME.search(name) or 2 * sentences > len(texts) or is_open
    return "free text" if remarks and novelty else None


def _is_misread(name: str, texts: list[str], kind: Kind | None) -> bool:
    """Recognise numbers that a reader left as text, as it does when it meets "NA" or "?"."""
    values = [text for text in texts if text.strip() not in MARKS]
    padded = any(re.match(r"0\d", text) for text in values)  # Codes, such as 007.
    if not values or padded or not all(map(is_number, values)) or ID_NAME.search(name):
        return False
    return len(values) < len(texts) or (kind == "id" and not all(map(str.isdigit, values)))


def _looks_like_ids(name: str, cells: Cells, span: tuple[float, float]) -> bool:
    if cells.exact:
        return True
    serial = span[0] >= 100_000 and span[1] - span[0] < 2 * len(cells.numbers)
    named = bool(ID_NAME.search(name) or _CODE_NAME.search(name)) and "year" not in name.lower()
    if not (serial or named) or not np.isfinite(span).all() or (cells.observed % 1).any():
        return False
    return named or len(np.unique(cells.observed)) == len(cells.observed) >= 8
