"""What kind of thing a column holds, and how its cells become numbers and back."""

import re
from collections.abc import Hashable
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from fillin.arrays import Array, Floats
from fillin.data.cells import Cells
from fillin.errors import FillinError
from fillin.records import Record

Kind = Literal[
    "number", "date", "duration", "label", "empty", "id", "free text", "nested", "ignored"
]

_DAY = 86_400.0
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d)?)?")
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)$|^(rownames|unnamed: \d+)$)|[a-z](Id|ID)$")
_NOTE_NAME = re.compile(r"(?i)(^|[\W_])(comments?|notes?|remarks?)$")
_FEW_LABELS = 20


class Column(Record):
    """What was learnt about one of the user's columns.

    Attributes:
        name: as the user gave it, or the position in a matrix.
        kind: the first four kinds are modelled; the others pass through.
        labels: for a label column, the value behind each code.
        ordered: whether the labels have an order.
        span: the least and greatest value seen, as numbers.
        bounds: the user's limits, as numbers.
        step: the seconds that all of a date's or duration's values are multiples of.
        date_example: for dates that came as ISO text, one of them, to spell fills alike.
        fill: whether gaps are filled, or the column only predicts others.
    """

    name: Any
    kind: Kind
    labels: tuple[Any, ...] = ()
    ordered: bool = False
    span: tuple[float, float] = (0.0, 0.0)
    bounds: tuple[float, float] = (-np.inf, np.inf)
    step: float = 0.0
    date_example: str = ""
    fill: bool = True

    @property
    def modelled(self) -> bool:
        return self.kind in ("number", "date", "duration", "label")

    def encode(self, cells: Cells) -> Floats:
        """Turn cells into numbers. A gap, or a label not seen before, becomes NaN."""
        if self.kind == "label":
            cells = _as_labels(cells)
            code_of = {label: code for code, label in enumerate(self.labels)}
            return _look_up([code_of.get(label, np.nan) for label in cells.labels], cells)
        if self.kind == "date" and cells.form == "text":
            cells = _iso_dates(cells) or cells
        found = "number" if cells.form in ("float", "integer") else cells.form
        if found != self.kind and not cells.gaps.all():
            raise FillinError(f"Column {self.name!r} held {self.kind}s at fit, but now {found}.")
        if np.count_nonzero(np.isinf(cells.numbers)):
            raise FillinError(f"Column {self.name!r} holds infinity. Make it a gap or a number.")
        return cells.numbers

    def decode(self, numbers: Floats, whole: bool = False) -> Array:
        """Turn numbers into valid values. `whole` says that the column's type is an integer."""
        if self.kind == "label":
            return np.fromiter(self.labels, object, len(self.labels))[numbers.astype(np.intp)]
        if self.kind == "number":
            return self._on_grid(numbers, 0.0, 1.0) if whole else within(numbers, self.bounds)
        seconds = self._on_grid(numbers, self.span[0], self.step)
        ticks = np.rint(seconds * 1e6).astype("m8[us]" if self.kind == "duration" else "M8[us]")
        if not self.date_example:
            return ticks
        width, separator = len(self.date_example), self.date_example[10:11]
        texts = np.datetime_as_string(ticks, unit="s").tolist()
        return np.array([text[:width].replace("T", separator) for text in texts], object)

    def _on_grid(self, numbers: Floats, origin: float, step: float) -> Floats:
        low, high = ((limit - origin) / step for limit in self.bounds)
        return origin + step * np.rint((numbers - origin) / step).clip(np.ceil(low), np.floor(high))


def within(numbers: Floats, limits: Any) -> Floats:
    """Clip to (low, high), at no cost for a side that is open."""
    low, high = limits
    numbers = np.maximum(numbers, low) if low > -np.inf else numbers
    return np.minimum(numbers, high) if high < np.inf else numbers


def describe(
    name: Hashable, cells: Cells, categorical: bool = False, asked: bool = False
) -> Column:
    """Decide a column's kind. One that the user `asked` for is never an id or free text."""
    observed = cells.numbers.take((~cells.gaps).nonzero()[0])
    if not len(observed):
        return Column(name, "empty")
    if cells.form == "other":
        return Column(name, "nested")
    if categorical and cells.form in ("date", "duration"):
        raise FillinError(f"Column {name!r} holds {cells.form}s, which cannot be categorical.")
    if categorical or cells.form in ("category", "boolean"):
        return _label_column(name, cells)
    if cells.form == "text":
        if dates := _iso_dates(cells):
            return replace(describe(name, dates), date_example=cells.labels[0])
        if not asked and (kind := _unfillable_text(str(name), cells.labels, observed)):
            return Column(name, kind)
        return _label_column(name, cells)
    span = (float(observed.min()), float(observed.max()))
    if cells.form == "date" or cells.form == "duration":
        steps = (
            step for step in (_DAY, 3600.0, 60.0, 1.0) if not ((observed - span[0]) % step).any()
        )
        return Column(name, cells.form, span=span, step=next(steps, 1e-3))
    if not asked and _looks_like_ids(str(name), cells, observed, span):
        repeats = span[1] < 2**53 and not _mostly_distinct(len(np.unique(observed)), len(observed))
        return _label_column(name, cells) if repeats else Column(name, "id")
    return Column(name, "number", span=span)


def _label_column(name: Hashable, cells: Cells) -> Column:
    labels = _as_labels(cells).labels
    if not cells.ordered:
        # Sorted, so that codes do not depend on the order of the rows.
        labels = tuple(sorted(labels, key=_numbers_then_text))
    return Column(name, "label", labels, cells.ordered, span=(0.0, len(labels) - 1.0))


def _numbers_then_text(label: Any) -> tuple[bool, Any]:
    return (False, label) if isinstance(label, int | float) else (True, str(label))


def _as_labels(cells: Cells) -> Cells:
    if cells.form in ("text", "category", "boolean"):
        return cells
    seen = ~cells.gaps
    codes = np.full(len(seen), np.nan)
    distinct, codes[seen] = np.unique(cells.numbers[seen], return_inverse=True)
    labels = distinct.astype(np.int64) if cells.form == "integer" else distinct
    return Cells("category", codes, tuple(labels.tolist()))


def _look_up(numbers: Any, cells: Cells) -> Floats:
    """Give each cell the number that stands at its label's position."""
    positions = np.nan_to_num(cells.numbers, nan=len(cells.labels)).astype(np.intp)
    return np.append(numbers, np.nan)[positions]


def _iso_dates(cells: Cells) -> Cells | None:
    if not all(isinstance(label, str) and _ISO_DATE.fullmatch(label) for label in cells.labels):
        return None
    try:
        seconds = np.array(cells.labels, "M8[s]").view(np.int64)
    except ValueError:
        return None
    return Cells("date", _look_up(seconds, cells))


def _mostly_distinct(distinct: int, observed: int) -> bool:
    return distinct > max(_FEW_LABELS, observed / 2) or distinct == observed >= 8


def _unfillable_text(name: str, labels: tuple[Any, ...], codes: Floats) -> Kind | None:
    """Recognise ids and free text, where copying another row's value would be a lie."""
    texts = [str(label) for label in labels[:1000]]
    if _mostly_distinct(len(labels), len(codes)):
        return "free text" if 2 * sum(" " in text for text in texts) > len(texts) else "id"
    sentences = sum(text.count(" ") >= 2 and text.endswith((".", "!", "?")) for text in texts)
    remarks = _NOTE_NAME.search(name) or 2 * sentences > len(texts)
    return "free text" if remarks and (np.bincount(codes.astype(np.intp)) == 1).any() else None


def _looks_like_ids(name: str, cells: Cells, observed: Floats, span: tuple[float, float]) -> bool:
    if cells.form == "integer" and max(-span[0], span[1]) > 2**53:
        return True
    serial = span[0] >= 100_000 and span[1] - span[0] < 2 * len(cells.numbers)
    if not (serial or _ID_NAME.search(name)) or (observed % 1).any():
        return False
    return bool(_ID_NAME.search(name)) or len(np.unique(observed)) == len(observed) >= 8
