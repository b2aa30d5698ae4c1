"""What was learnt about a column, and how its cells become numbers and back."""

from typing import Any, Literal

import numpy as np

from fillin.core.arrays import Array, Floats
from fillin.core.errors import FillinError, warn
from fillin.core.records import Record
from fillin.data.frames.cells import Cells, spelling
from fillin.data.tables import dates
from fillin.data.tables.spellings import nearest_spellings

Kind = Literal[
    "number", "date", "duration", "categorical", "empty", "id", "free text", "nested", "ignored"
]

# Sums of greater numbers overflow.
_GREATEST = 1e300


class Column(Record, fields_saved_as={"categories": "labels"}):
    """What was learnt about one of the user's columns.

    Attributes:
        name: as the user gave it, or the position in a matrix.
        kind: the first four kinds are modelled; the others pass through.
        categories: for a categorical column, the value behind each code.
        ordered: whether the categories have an order.
        span: the least and greatest usable value seen, as numbers.
        bounds: the user's limits, as numbers.
        step: the seconds that all of a date's or duration's values are multiples of.
        date_example: for dates that came as text, one of them, to spell fills alike.
        fill: whether gaps are filled, or the column only predicts others.
        local: whether all of its dates are midnights in their own time zone.
        spellings: the category that each odd spelling stands for.
        misread: whether it holds numbers as text, which the user should hear of.
        whole: whether its numbers had an integer type. None where that was not recorded.
        declared: whether the user named it as categorical or to be used, which settles its kind.
        has_words: whether it holds ids or free text whose words may predict other columns.
    """

    name: Any
    kind: Kind
    categories: tuple[Any, ...] = ()
    ordered: bool = False
    span: tuple[float, float] = (0.0, 0.0)
    bounds: tuple[float, float] = (-np.inf, np.inf)
    step: float = 0.0
    date_example: str = ""
    fill: bool = True
    local: bool = False
    misread: bool = False
    spellings: dict[str, str] | None = None
    whole: bool | None = None
    declared: bool = False
    has_words: bool = False

    @property
    def modelled(self) -> bool:
        return self.kind in ("number", "date", "duration", "categorical")

    @property
    def floor(self) -> float:
        """What a best guess of 0 or less becomes. Over half the least value never rounds to 0."""
        return 0.51 * self.span[0] if self.span[0] >= 0 and self.kind != "date" else -np.inf

    def encode(self, cells: Cells) -> Floats:
        """Turn cells into numbers. A gap, a new category or a huge value is NaN."""
        if self.kind == "categorical":
            cells = cells.as_categories()
            return cells.by_category(self._codes(cells.categories))
        if self.kind == "date" and cells.form == "text":
            cells = dates.from_text(cells) or cells
        found = "number" if cells.form in ("float", "integer") else cells.form
        if found != self.kind and not cells.gaps.all():
            raise FillinError(
                f"Column {self.name!r} held {self.kind}s at fit, but now has the type {found}. "
                "Convert it first."
            )
        huge = np.abs(cells.numbers) > greatest_usable(max(map(abs, self.span)))
        if not np.count_nonzero(huge):
            return cells.numbers
        if np.isinf(cells.numbers).any():
            raise FillinError(f"Column {self.name!r} holds infinity. Make it a gap or a number.")
        note = (
            f"Column {self.name!r} holds {cells.numbers[huge][0]:g}, too large to calculate with."
        )
        if abs(self.span[0]) > _GREATEST and abs(self.span[1]) > _GREATEST:
            raise FillinError(f"{note} Change its unit.")
        warn(f"{note} Such cells stay as they are, and no fill rests on them.")
        return np.where(huge, np.nan, cells.numbers)

    def decode(self, numbers: Floats, whole: bool = False) -> Array:
        """Turn numbers into valid values. `whole` says that the column's type is an integer."""
        if self.kind == "categorical":
            return np.fromiter(self.categories, object, len(self.categories))[
                numbers.astype(np.intp)
            ]
        if self.kind == "number":
            return self._on_grid(numbers, 0.0, 1.0) if whole else within(numbers, self.bounds)
        seconds = self._on_grid(numbers, self.span[0], self.step)
        if self.kind == "duration":
            return dates.as_durations(seconds, self.step)
        return dates.as_dates(seconds)

    def fills(self, numbers: Floats, cells: Cells) -> Array:
        """Decode numbers for the gaps of `cells`, whose type may differ from the one at fit."""
        if self.local and cells.zone is not None:
            days = self._on_grid(numbers, self.span[0], self.step)
            return dates.as_dates(dates.nearest_midnights(days, cells.zone))
        values = self.decode(within(numbers, cells.capacity), whole=self.is_whole(cells))
        if self.kind != "date" or cells.form == "date":
            return values
        example = max((self.date_example, *cells.categories), key=len)
        return dates.to_text(values, example) if example else values

    def is_whole(self, cells: Cells) -> bool:
        """Tell whether fills must be whole numbers: by the type at fit, or by that of `cells`."""
        return bool(self.whole) or cells.form == "integer"

    def placeholders(self, cells: Cells) -> Array:
        """Return a constant for each gap of a column that was empty: 0, False or "missing"."""
        count = np.count_nonzero(cells.gaps)
        if cells.form == "text" or cells.form == "category":
            return np.full(count, "missing", object)
        if cells.form == "float" or cells.form == "integer":
            return within(np.zeros(count), self.bounds)
        types = {"date": "M8[us]", "duration": "m8[us]"}
        return np.zeros(count, bool).astype(types.get(cells.form, "O"))

    def _codes(self, categories: tuple[Any, ...]) -> list[float]:
        """Look categories up. A reader may take for 7 in one batch what was "7" in another."""
        code_of: dict[Any, float] = {
            category: code for code, category in enumerate(self.categories)
        }
        code_of |= {odd: code_of[usual] for odd, usual in (self.spellings or {}).items()}
        if new := [category for category in categories if category not in code_of]:
            spelt = {spelling(category): code for category, code in code_of.items()}
            near = nearest_spellings([each for each in new if each not in spelt], spelt)
            code_of |= {each: spelt.get(near.get(each, spelling(each)), np.nan) for each in new}
        return [code_of[category] for category in categories]

    def _on_grid(self, numbers: Floats, origin: float, step: float) -> Floats:
        low, high = ((limit - origin) / step for limit in self.bounds)
        return origin + step * np.rint((numbers - origin) / step).clip(np.ceil(low), np.floor(high))


def greatest_usable(usual: float) -> float:
    """Return the size past which a number swamps every digit of `usual` ones, and overflows.

    No size below 1e30 counts as that, so a column may span any range that measurements do.
    """
    return min(max(1e15 * usual, 1e30), _GREATEST)


def usable_span(numbers: Floats) -> tuple[float, float]:
    """Return the least and greatest number, without any that are too large to calculate with."""
    low, high = float(np.fmin.reduce(numbers)), float(np.fmax.reduce(numbers))
    if max(-low, high) <= greatest_usable(0):
        return low, high
    sizes = np.abs(numbers)
    usual = sizes[(sizes > 0) & (sizes <= _GREATEST)]
    median = float(np.quantile(usual, 0.5, method="lower")) if len(usual) else 0.0
    usable = numbers[sizes <= greatest_usable(median)]
    return (float(usable.min()), float(usable.max())) if len(usable) else (low, high)


def within(numbers: Floats, limits: Any) -> Floats:
    """Clip to (low, high), at no cost for a side that is open."""
    low, high = limits
    numbers = np.maximum(numbers, low) if low > -np.inf else numbers
    return np.minimum(numbers, high) if high < np.inf else numbers
