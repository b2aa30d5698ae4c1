"""A column as SPSS, Stata and SAS keep it: codes with labels, and dates as counts."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import filterfalse
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fillin.core.arrays import Array, Bools, Floats, Ints
from fillin.core.errors import FillinError
from fillin.data.frames.cells import LONG, spelling
from fillin.files.texts import plain_text
from fillin.files.values.gaps import Codes
from fillin.files.values.numbers import Numbers
from fillin.files.values.parsing import PLENTY, example_rows

_YEAR = np.timedelta64(1, "Y").astype("m8[s]").astype(float)


@dataclass(frozen=True)
class Clock:
    """One way to count time.

    Attributes:
        origin: the day that is 0; None for a length of time.
        tick: the seconds that 1 stands for.
        formats: a pattern for the display formats that ask for it, without their width.
        usual: the format of a new column.
    """

    origin: str | None
    tick: float
    formats: str = ""
    usual: str = ""

    @property
    def _zero(self) -> Any:
        return np.datetime64(self.origin, "us") if self.origin else np.timedelta64(0, "us")

    def times(self, counts: Floats) -> Array:
        """Turn counts into dates or durations."""
        return self._zero + np.rint(counts * (self.tick * 1e6)).astype("m8[us]")

    def counts(self, times: Array) -> Floats:
        """Turn dates or durations into counts."""
        return (times - self._zero) / np.timedelta64(1, "us") / (self.tick * 1e6)


@dataclass(frozen=True)
class Periods(Clock):
    """Stata's count of halves, quarters, months or weeks. `tick` is a period's mean length."""

    @classmethod
    def of(cls, per_year: int, formats: str) -> Self:
        """Cut each year into so many periods."""
        return cls("1960", _YEAR / per_year, formats)

    def times(self, counts: Floats) -> Array:
        """Return each period's first day. A year's 52nd week has the days that are left over."""
        per_year = round(_YEAR / self.tick)
        years, part = np.divmod(counts.astype(np.int64), per_year)
        within = (7 * part).astype("m8[D]") if per_year > 12 else part * 12 // per_year
        return ((np.datetime64(self.origin, "M") + 12 * years) + within).astype("M8[us]")

    def counts(self, times: Array) -> Floats:
        return np.rint(super().counts(times))


@dataclass(frozen=True, eq=False)
class StoredVariable:
    """One column, as it is stored.

    Attributes:
        cells: floats with NaN for a gap, or objects: texts, or numbers among Stata's letters.
        labels: the text that each code stands for.
        missing: the codes declared as gaps: Stata's letters, or ranges as {"lo": ..., "hi": ...}.
        storage: ReadStat's name for the type, such as "int8", "double" or "string".
        measure: SPSS's level of measurement.
        width: of the column in SPSS's editor.
    """

    name: str
    cells: Array
    title: str | None = None
    labels: dict[Any, str] = field(default_factory=dict)
    missing: Sequence[Any] = ()
    format: str | None = None
    clock: Clock | None = None
    storage: str = "double"
    measure: str = "unknown"
    width: int = 0

    @classmethod
    def of(cls, column: Any, about: Any, clocks: Sequence[Clock]) -> Self:
        """Store an Arrow column with its field. `clocks` are for days, moments and durations."""
        name, kind = about.name, column.type
        noted = json.loads((about.metadata or {}).get(b"variable", "{}"))
        known = {"title": noted.get("title"), "labels": dict(noted.get("labels", ()))}
        if pa.types.is_dictionary(kind):
            series = column.to_pandas()
            numbered = {text: code for code, text in enumerate(series.cat.categories.map(str), 1)}
            codes = noted.get("codes") or numbered
            cells = np.array([*map(codes.get, numbered), np.nan], float)[series.cat.codes]
            known["labels"] = known["labels"] or {code: text for text, code in codes.items()}
            return cls(name, cells, measure="ordinal" if kind.ordered else "nominal", **known)
        if pa.types.is_timestamp(kind) or pa.types.is_date(kind) or pa.types.is_duration(kind):
            zoned = getattr(kind, "tz", None)
            times = (pc.local_timestamp(column) if zoned else column).to_numpy(False)
            clock = clocks[2]
            if times.dtype.kind == "M":
                clock = clocks[int((~np.isnat(times) & (times != times.astype("M8[D]"))).any())]
            return cls(name, clock.counts(times), format=clock.usual, clock=clock, **known)
        whole = pa.types.is_integer(kind) or pa.types.is_boolean(kind)
        if whole or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
            cells = column.cast(pa.float64(), safe=False).to_numpy(False)
            if not (whole and (np.abs(cells) >= LONG).any()):
                return cls(name, cells, **known)
        texts = plain_text(column).fill_null("").to_numpy(False)
        return cls(name, texts, known["title"], storage="string")

    @property
    def is_text(self) -> bool:
        return self.storage == "string"

    def gaps(self, codes: Codes) -> Bools:
        """Tell the empty cells, the declared codes and the user's, given as codes or as labels."""

        def named(code: Any, texts: frozenset[str]) -> bool:
            written = f".{code}" if isinstance(code, str) and not self.is_text else spelling(code)
            return written in texts or self.labels.get(code) in texts

        def is_gap(code: Any) -> bool:
            if code == "" or named(code, codes.gaps) or code in codes.numbers:
                return True
            return self._is_declared(code) and not named(code, codes.values)

        if not (self.is_text or self.missing or codes.gaps):
            return np.isnan(self.cells)
        positions, distinct = self._distinct
        return np.array([*map(is_gap, distinct), True])[positions]

    def categories(self, gaps: Bools) -> dict[str, Any]:
        """Return each category's code, if most of the values have labels or the codes are text."""
        if not self.labels:
            return {}
        positions, distinct = self._distinct
        used = {distinct[at] for at in np.unique(positions[~gaps])}
        if not self.is_text and 2 * len(used & self.labels.keys()) <= len(used):
            return {}  # Ages with a label for "90 or more", or a scale with one at each end.
        unused = set(filterfalse(self._is_declared, self.labels.keys() - set(distinct)))
        codes = sorted(used | unused, key=lambda code: (isinstance(code, str), code))
        texts = [self.labels.get(code) or spelling(code) for code in codes]
        repeats = Counter(texts)
        return {
            f"{text} ({spelling(code)})" if repeats[text] > 1 else text: code
            for text, code in zip(texts, codes, strict=True)
        }

    def values(self, gaps: Bools, categories: dict[str, Any]) -> Any:
        """Return an Arrow array of what the cells mean."""
        if categories:
            positions = pd.Index(categories.values(), object).get_indexer(self.cells)
            return pa.DictionaryArray.from_arrays(
                pa.array(positions, pa.int32(), gaps),
                list(categories),
                ordered=self.measure in ("ordinal", "scale"),
            )
        if self.is_text:
            return pa.array(self.cells, pa.large_string(), gaps)
        try:
            numbers = np.where(gaps, 0, self.cells).astype(float)
        except ValueError:
            raise FillinError(f"{self.name!r} holds numbers, so a letter is no value.") from None
        if self.clock and np.abs(numbers).max(initial=0) * self.clock.tick < 1e12:
            return pa.array(self.clock.times(numbers), mask=gaps)
        seen = numbers[~gaps]
        plenty = len(seen) >= PLENTY or self.decimals == 0
        if plenty and (np.abs(seen) < LONG).all() and not (seen % 1).any():
            return pa.array(numbers.astype(np.int64), mask=gaps)
        return pa.array(numbers, pa.float32() if self.storage == "float" else None, gaps)

    @property
    def decimals(self) -> int | None:
        """The digits after the point, as far as the type or a fixed format tells."""
        fixed = re.fullmatch(r"F\d+\.(\d+)|%\d+\.(\d+)fc?", self.format or "")
        return 0 if "int" in self.storage else int(fixed[1] or fixed[2]) if fixed else None

    def storable(self, fills: Array, column: Any, bounds: tuple[float, float] | None) -> Array:
        """Keep fills off the missing codes. Given `bounds`, round them as the `column` is."""
        if self.clock and fills.dtype.kind in "Mm":
            return self.clock.times(self.clock.counts(fills))
        if fills.dtype.kind not in "fi" or pa.types.is_dictionary(column.type):
            return fills
        known = column.drop_null()
        if bounds and pa.types.is_floating(known.type) and len(known) >= PLENTY:
            style = Numbers(plain_text(known.take(example_rows(np.ones(len(known), bool)))))
            fills = np.asarray(style.spell(fills, bounds).cast(pa.float64()))
        if not np.any(coded := self._in_missing_ranges(fills)):
            return fills
        if not len(values := np.unique(known)):
            raise FillinError(f"A fill of {self.name!r} is a declared missing code. Write .csv.")
        # The nearest known value takes its place. Ties go up and down in turn, to keep the mean.
        midpoints, wanted = (values[1:] + values[:-1]) / 2, fills[coded]
        below, above = midpoints.searchsorted(wanted), midpoints.searchsorted(wanted, "right")
        fills = fills.copy()
        fills[coded] = values[np.where(np.arange(len(wanted)) % 2, above, below)]
        return fills

    def filled(self, rows: Ints, values: Array, categories: dict[str, Any]) -> Self:
        """Return the variable with new values, stored as its others are."""
        if categories:
            if unknown := set(values) - categories.keys():
                raise FillinError(f"{self.name!r} has no code for {unknown.pop()!r}. Write .csv.")
            values = np.array([categories[value] for value in values], object)
        elif self.clock and values.dtype.kind in "Mm":
            values = self.clock.counts(values)
        elif not self.is_text:
            values = values.astype(float)
        cells = self.cells.copy()
        cells[rows] = values
        return replace(self, cells=cells)

    def emptied(self, rows: Ints) -> Self:
        """Return the variable with plain gaps in some rows."""
        return self.filled(rows, np.full(len(rows), "" if self.is_text else np.nan), {})

    def field(self, kind: Any, categories: dict[str, Any]) -> Any:
        """Return an Arrow field from which `of` gets the title and the codes back."""
        labels = [(code, text) for code, text in self.labels.items() if not isinstance(code, str)]
        numeric = not any(isinstance(code, str) for code in categories.values())
        noted = {
            "title": self.title,
            **({"labels": labels, "codes": categories} if numeric else {}),
        }
        return pa.field(self.name, kind, metadata={"variable": json.dumps(noted)})

    @cached_property
    def _distinct(self) -> tuple[Ints, list[Any]]:
        """Each cell's position among the distinct codes, or -1 if it is empty; and those codes."""
        positions, distinct = pd.factorize(self.cells)
        return positions, distinct.tolist()

    def _is_declared(self, code: Any) -> bool:
        is_letter = isinstance(code, str) and not self.is_text
        return is_letter or bool(self._in_missing_ranges(code))

    def _in_missing_ranges(self, codes: Any) -> Any:
        ranges = (entry for entry in self.missing if isinstance(entry, dict))
        return np.any([(span["lo"] <= codes) & (codes <= span["hi"]) for span in ranges], axis=0)
