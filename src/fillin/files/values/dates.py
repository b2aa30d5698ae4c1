"""Read dates and times of day as people write them, and write fills in the same way."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fillin.core.arrays import Array
from fillin.files.texts import Texts

_CLOCK = r"\d\d?:\d\d(?P<seconds>:\d\d(?P<fraction>\.\d{1,9})?)?(?P<noon> ?[AaPp][Mm])?"
_ZONE = r"(?P<zone> ?(Z|[-+]\d\d:?\d\d))?(?P<utc> UTC)?"
_STAMP = re.compile(
    rf"(?P<day>.*?)((?P<joint>T|,? |^|(?<=[A-Za-z]\d{{4}}):)(?P<clock>{_CLOCK}){_ZONE})?"
)
_DOTTED_CLOCK = re.compile(r"\d\d\.\d\d\.\d\d")
_DAYS = {
    r"\d{4}([-/.])\d\d?\1\d\d?": ["%Y_%m_%d"],
    r"\d\d?([-/.])\d\d?\1\d{4}": ["%d_%m_%Y", "%m_%d_%Y"],
    r"\d\d?([-/])\d\d?\1\d\d": ["%d_%m_%y", "%m_%d_%y"],
    r"\d\d(\.)\d\d\.\d\d": ["%d_%m_%y"],
    r"\d\d?([- /]?)[A-Za-z]{3,9}\1\d{4}": ["%d_%b_%Y", "%d_%B_%Y"],
    r"\d\d?([- /])[A-Za-z]{3}\1\d\d": ["%d_%b_%y"],
    r"[A-Za-z]{3,9}( )\d\d?,? \d{4}": ["%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y"],
    r"[A-Za-z]{3,9}([- ])\d{4}": ["%b_%Y", "%B_%Y"],
    r"[A-Z][a-z]{2}(-)\d\d": ["%b_%y"],
    r"[12]\d{3}(-)\d\d": ["%Y_%m"],
    r"\d\d?(/)(19|20)\d\d": ["%m_%Y"],
    r"\d\d?(\. )\d\d?\. \d{4}": ["%d_%m_%Y"],
    r"\d{4}(年)\d\d?月\d\d?日": ["%Y_%m月%d日"],
}
_MONTH_NAME = re.compile(r"(?i)month|period|date|yy?yy?mm|monat|mois")
_PADDED_FIELDS = {"%d": "{day}", "%m": "{month}", "%H": "{hour}", "%I": "{hour12}"}
_CENTURY = pd.DateOffset(years=100)
_MIDNIGHT = np.datetime64("1900-01-01", "us")  # The day that strptime gives to a bare time.


@dataclass(frozen=True)
class Dates:
    """The style of a column of dates, or of times of day, which are read as durations."""

    examples: Texts
    format: str

    @property
    def is_clock(self) -> bool:
        return self.format.startswith(("%H", "%I"))

    @property
    def day_first(self) -> bool | None:
        """Whether the day comes before the month, where both are numbers and the year is last."""
        order = re.match(r"%([dm]).%[dm]", self.format)
        return order[1] == "d" if order else None

    def parse(self, texts: Texts) -> Any:
        """Return an Arrow array of the values, null wherever a cell is no such date."""
        coded = texts.dictionary_encode()
        distinct = pc.utf8_trim_whitespace(coded.dictionary).to_pandas()
        zoned = "%z" in self.format
        # ISO stamps in one column may leave out seconds or the time.
        iso = self.format.startswith("%Y-%m-%d") and not (
            "%p" in self.format or "UTC" in self.format
        )
        if iso:
            distinct = distinct.where(distinct.str.match(r"\d{4}-\d\d?-\d"))
        moments = pd.to_datetime(
            distinct, format="ISO8601" if iso else self.format, errors="coerce", utc=True
        )
        if "%y" in self.format:
            late = moments.dt.year > self._last_year
            moments = moments.mask(late, moments - _CENTURY)
            moments = moments.mask(moments.dt.year <= self._last_year - 100, moments + _CENTURY)
        values = moments.dt.tz_localize(None).to_numpy("M8[us]")
        if self.is_clock:
            return pa.array(values - _MIDNIGHT, from_pandas=True).take(coded.indices)
        stamp = pa.timestamp("us", "UTC" if zoned else None)
        return pa.array(values, stamp, from_pandas=True).take(coded.indices)

    def spell(self, values: Array, bounds: object = None) -> Texts:
        """Write moments as the column's own cells are written."""
        if values.dtype.kind == "m":
            values = _MIDNIGHT + values
        distinct, positions = np.unique(values.astype("M8[us]"), return_inverse=True)
        texts = [self._write(moment, self._pattern) for moment in distinct.tolist()]
        return pa.array(texts, pa.large_string()).take(positions)

    @cached_property
    def _last_year(self) -> int:
        """The latest year that two digits stand for. 68 and 69 are neighbours, as are 99 and 00."""
        texts = self.examples.to_pandas()
        moments = pd.to_datetime(texts, format=self.format, errors="coerce", utc=True).dropna()
        years = np.unique(moments.dt.year % 100) if len(moments) else np.array([0])
        pauses = np.diff(years, append=years[0] + 100)
        last = years[pauses.argmax()]
        return int((2000 if last < 50 else 1900) + last + pauses.max() // 2)

    @cached_property
    def _pattern(self) -> str:
        """The format, with the fields that the file does not pad with zeros marked."""
        examples = self.examples[:: 1 + len(self.examples) // 100]
        values = self.parse(examples).to_numpy(zero_copy_only=False)
        moments = (_MIDNIGHT + values if self.is_clock else values).tolist()
        pairs = [pair for pair in zip(moments, examples.to_pylist(), strict=True) if pair[0]]
        patterns = [self.format]
        for field, bare in _PADDED_FIELDS.items():
            patterns += [pattern.replace(field, bare) for pattern in patterns if field in pattern]
        return max(patterns, key=lambda p: sum(self._write(at, p) == text for at, text in pairs))

    @cached_property
    def _first(self) -> re.Match[str]:
        found = _STAMP.fullmatch(self.examples[0].as_py().strip())
        assert found
        return found

    def _write(self, moment: datetime, pattern: str) -> str:
        if zone := (self._first["zone"] or "").strip():
            moment += datetime.strptime(zone, "%z").utcoffset()  # type: ignore[operator]
        fraction = f"{moment.microsecond:06}000"[: len(self._first["fraction"] or ".") - 1]
        pattern = pattern.replace("%z", zone).replace("%f", fraction).replace("%Y", "{year:04}")
        text = moment.strftime(pattern).format(
            year=moment.year,
            month=moment.month,
            day=moment.day,
            hour=moment.hour,
            hour12=moment.hour % 12 or 12,
        )
        example = self._first[0]
        return text.upper() if example.isupper() else text.lower() if example.islower() else text


def date_styles(examples: Texts) -> Iterator[Dates]:
    """Yield each style that a column's first cell could be in."""
    first = examples[0].as_py().strip()
    stamp = _STAMP.fullmatch(first) if len(first) < 50 else None
    if not stamp:
        return
    clock = _clock_format(stamp)
    if clock and not stamp["day"]:
        yield Dates(examples, clock)
    for pattern, formats in _DAYS.items():
        if found := re.fullmatch(pattern, stamp["day"]):
            for day in formats:
                yield Dates(examples, day.replace("_", found[1]) + (stamp["joint"] or "") + clock)
    if _DOTTED_CLOCK.fullmatch(first):
        yield Dates(examples, "%H.%M.%S")


def digit_styles(name: str, examples: Texts) -> Iterator[Dates]:
    """Yield the style of dates that would also pass for numbers, such as 20240131 and 01.2024."""

    def all_match(pattern: str) -> bool:
        return all(re.fullmatch(pattern, text.as_py()) for text in examples)

    year, month = r"(19|20)\d\d", "(0[1-9]|1[0-2])"
    if len(examples) >= 3 and all_match(rf"{year}{month}[0-3]\d"):
        yield Dates(examples, "%Y%m%d")
    elif _MONTH_NAME.search(name) and all_match(year + month):
        yield Dates(examples, "%Y%m")
    elif all_match(rf"{month}\.{year}") and not all_match("1.*"):
        yield Dates(examples, "%m.%Y")


def _clock_format(stamp: re.Match[str]) -> str:
    if not stamp["clock"]:
        return ""
    noon, zone = stamp["noon"] or "", stamp["zone"] or ""
    return "".join(
        [
            "%I:%M" if noon else "%H:%M",
            ":%S" if stamp["seconds"] else "",
            ".%f" if stamp["fraction"] else "",
            re.sub(r"\w+", "%p", noon),
            re.sub(r"\S+", "%z", zone),
            stamp["utc"] or "",
        ]
    )
