"""Read numbers as people write them, and write fills in the same way."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fillin.core.arrays import Array
from fillin.data.notation import NUMBER, SIGNS, THOUSANDS, is_number
from fillin.files.texts import Texts, each_distinct, joined, raw_bytes

_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₩₽] ?|(?:USD|EUR|GBP|CHF|R|Rs\.?|Rp|kr\.?) )"
_AFFIXES = re.compile(
    rf"[-+(]?(?P<prefix>{_CURRENCY})?[-+(]?(?P<number>[.,]?\d(?:[\d.{THOUSANDS['.']}]*\d)?)\)?"
    r"(?P<suffix> ?[%‰$€£°][CF]?| ?[a-zµ]{1,2}| [^\W\d][\w/°]{0,9})?\)?"
)
_PARTS = re.compile(r"(\d*)(?:\.(\d*))?(?:([eE])([-+]?)(\d+))?$")
_DEFAULT_DIGITS = 6
# Unlike a unit, these change a number's size, so a cell without one is of another scale.
_MULTIPLIERS = ("%", "‰", "k", "K", "m", "M", "mn", "bn", "million", "billion")


@dataclass(frozen=True)
class Numbers:
    """The style of a column of numbers.

    Attributes:
        examples: some of the column's cells, which set the precision of fills.
        known_decimals: the precision that another file of the same table had.
    """

    examples: Texts
    decimal: str = "."
    prefix: str = ""
    suffix: str = ""
    known_decimals: int | None = None

    @classmethod
    def like(cls, examples: Texts, decimal: str) -> "Numbers":
        """Take the currency sign or the unit from the cells."""
        texts = _tidy(examples[:20], "", "").to_pylist()
        found = [match for match in map(_AFFIXES.fullmatch, texts) if match]
        affixes = Counter((match["prefix"] or "", match["suffix"] or "") for match in found)
        prefix, suffix = affixes.most_common(1)[0][0] if affixes else ("", "")
        return cls(examples, decimal, prefix, suffix)

    def parse(self, texts: Texts) -> Any:
        """Return an Arrow array of the values, null wherever a cell is no such number."""
        plain = cast_plainly(texts) if self.decimal == "." and not self.suffix else None
        if plain is not None:
            return plain
        coded = texts.dictionary_encode()
        numbers = cast_plainly(self._bare(coded.dictionary))
        return (
            pa.nulls(len(texts), pa.float64()) if numbers is None else numbers.take(coded.indices)
        )

    def spell(self, values: Array, bounds: tuple[float, float] = (-np.inf, np.inf)) -> Texts:
        """Write values with the column's precision, marks and unit. Rounding keeps `bounds`."""
        if values.dtype == object:  # Categories, which must come back as they are.
            bare = self._precision.in_full(pa.array(values.tolist()))
        else:
            bare = self._precision.write(self._precision.round(values, bounds))
        if not (self.prefix or self.suffix) and self._notation == _Notation():
            return bare if self.decimal == "." else pc.replace_substring(bare, ".", self.decimal)
        return each_distinct(bare, self._decorated)

    @property
    def decimals(self) -> int | None:
        """The digits after the decimal mark that fills get, if that is a fixed number."""
        return None if self._precision.exponent else self._precision.most

    def _bare(self, texts: Texts) -> Texts:
        """Rewrite cells as a program would have written them; null if they are not numbers."""
        if (suffix := self.suffix.strip()) in _MULTIPLIERS:
            texts = pc.if_else(pc.match_substring_regex(texts, f"{suffix}|^0$"), texts, None)
        texts = _tidy(texts, self.prefix, self.suffix)
        if self.prefix or self.suffix:  # Accountants write no money as "$ -".
            texts = pc.replace_substring_regex(texts, "^-$", "0")
        texts = pc.if_else(pc.match_substring_regex(texts, NUMBER[self.decimal]), texts, None)
        texts = pc.replace_substring_regex(texts, rf"^\+|[{THOUSANDS[self.decimal]}]", "")
        return pc.replace_substring(texts, ",", ".")

    @cached_property
    def _precision(self) -> "_Precision":
        plain = self.decimal == "." and cast_plainly(self.examples) is not None
        bare = self.examples if plain else self._bare(self.examples).drop_null()
        seen = _Precision.of(bare.to_pylist())
        if self.known_decimals is None or self.known_decimals <= (seen.most or -1):
            return seen
        return replace(seen, most=self.known_decimals, digits=max(seen.digits, _DEFAULT_DIGITS))

    @cached_property
    def _notation(self) -> "_Notation":
        return _Notation.of("\n".join(self.examples.to_pylist()), self.decimal)

    def _decorated(self, bare: str) -> str:
        notation = self._notation
        whole, point, rest = bare.removeprefix("-").partition(".")
        if notation.thousands and whole.isdigit():
            whole = f"{int(whole):,}".replace(",", notation.thousands)
        if whole == "0" and point and not notation.leading_zero:
            whole = ""
        text = f"{self.prefix}{whole}{point and self.decimal}{rest}{self.suffix}"
        return (notation.negative if bare.startswith("-") else notation.positive).format(text)


def is_one_value(text: str) -> bool:
    """Tell whether a text is a single number, with or without a currency or a unit."""
    found = _AFFIXES.fullmatch(text.strip())
    return bool(found and is_number(found["number"]))


def find_decimal(cells: Texts) -> str | None:
    """Return the decimal mark that some of the cells show beyond doubt, if any do."""
    cells = pc.utf8_trim(cells, SIGNS)
    point, comma = (pc.match_substring_regex(cells, NUMBER[mark]) for mark in ".,")
    points = pc.sum(pc.and_not(point, comma), min_count=0).as_py()
    commas = pc.sum(pc.and_not(comma, point), min_count=0).as_py()
    return None if points == commas == 0 else "." if points >= commas else ","


def cast_plainly(texts: Texts) -> Any:
    """Read a column of plain numbers at Arrow's speed, or return None."""
    has_point = b"." in bytes(raw_bytes(texts[:64].drop_null()))
    for number_type in (pa.float64(),) if has_point else (pa.int64(), pa.float64()):
        try:
            start = texts[:64].cast(number_type)  # A cast that fails is slow, so fail early.
            return texts.cast(number_type) if len(texts) > 64 else start
        except pa.ArrowInvalid:
            continue
    return None


def _tidy(texts: Texts, prefix: str, suffix: str) -> Texts:
    """Drop the unit, and turn each way of writing a minus into a leading hyphen."""
    if not pc.all(pc.string_is_ascii(texts)).as_py():
        texts = pc.replace_substring(pc.utf8_normalize(texts, "NFKC"), "\u2212", "-")
    for affix in filter(None, (prefix.strip(), suffix.strip())):
        texts = pc.replace_substring(texts, affix, "", max_replacements=1)
    texts = pc.utf8_trim_whitespace(texts)
    texts = pc.replace_substring_regex(texts, r"^\( ?(.*?) ?\)$", r"-\1")
    return pc.replace_substring_regex(texts, r"^(.*\d)-$", r"-\1")


@dataclass(frozen=True)
class _Notation:
    """How a column writes thousands and signs. Stata leaves out the zero of 0.5."""

    thousands: str = ""
    negative: str = "-{}"
    positive: str = "{}"
    leading_zero: bool = True

    @classmethod
    def of(cls, lines: str, decimal: str) -> "_Notation":
        def has(pattern: str) -> bool:
            return bool(re.search(pattern, lines, re.MULTILINE))

        thousands = re.search(rf"\d([{THOUSANDS[decimal]}])\d{{3}}", lines)
        if thousands and len(re.findall(r"(?m)^\D*\d{5}", lines)) > lines.count(thousands[1]):
            thousands = None  # One "250,000+" among bare numbers.
        negatives = {r"\(": "({})", r"\d-$": "{}-", "\u2212": "\u2212{}"}
        return cls(
            thousands[1] if thousands else "",
            next((form for sign, form in negatives.items() if has(sign)), "-{}"),
            "+{}" if has(r"^\+") and not has(r"^[\d.,]*[1-9]") else "{}",
            has(rf"^-?0[{decimal}]") or not has(rf"^-?[{decimal}]\d"),
        )


@dataclass(frozen=True)
class _Precision:
    """How finely a column is written.

    Attributes:
        fewest, most: digits after the decimal mark; `most` is None if there is no example.
        digits: significant digits, which bind in a column whose decimals vary.
        exponent: for a column in scientific notation: its letter, plus sign and least width.
    """

    fewest: int = 0
    most: int | None = None
    digits: int = _DEFAULT_DIGITS
    exponent: tuple[str, str, int] | None = None

    @classmethod
    def of(cls, bare: list[str]) -> "_Precision":
        parts = [match.groups("") for text in bare if (match := _PARTS.match(text.lstrip("+-")))]
        if not parts:
            return cls()
        digits = max(len((whole + fraction).lstrip("0")) for whole, fraction, *_ in parts)
        powers = [part for part in parts if part[2]]
        if 2 * len(powers) > len(parts):
            places = [len(fraction) for _, fraction, *_ in powers]
            plus = "+" if any(part[3] == "+" for part in powers) else ""
            exponent = (powers[0][2], plus, min(len(part[4]) for part in powers))
            return cls(min(places), max(places), digits, exponent)
        places = [len(fraction) - int(sign + power or 0) for _, fraction, _, sign, power in parts]
        # One 0.30000000000000004 must not set the precision of a whole column.
        fractional = sorted(count for count in places if count > 0) or [0]
        most = fractional[int(0.9 * len(fractional))]
        return cls(max(0, min(places)), most, max(digits, 1))

    def round(self, values: Array, bounds: tuple[float, float]) -> Array:
        """Round to the column's decimals, and to the inner side of a bound."""
        if self.exponent or self.most is None or self.most > 12 or np.abs(values).max() > 2**53:
            return values
        scale = 10.0**self.most
        low, high = np.ceil(bounds[0] * scale - 1e-9), np.floor(bounds[1] * scale + 1e-9)
        return np.where(low <= high, np.rint(values * scale).clip(low, high) / scale, values)

    def write(self, values: Array) -> Texts:
        """Write rounded numbers with a point and no thousands mark."""
        if self.exponent:
            return each_distinct(pa.array(values), self._scientific)
        if self.most is None or (self.most > max(self.fewest, 4) and self.digits < 16):
            values = np.array([self._significant(value) for value in values.tolist()])
        return self.in_full(pa.array(values + 0.0))  # Adding 0 turns -0.0 into 0.0.

    def in_full(self, numbers: Any) -> Texts:
        """Write every digit, with no exponent and with the column's trailing zeros."""
        texts = numbers.cast(pa.large_string())
        if pc.any(pc.match_substring(texts, "e")).as_py():
            texts = each_distinct(texts, lambda text: f"{Decimal(text):f}")
        if not self.fewest:
            return texts
        point = np.asarray(pc.find_substring(texts, "."))
        places = np.where(point < 0, 0, np.asarray(pc.binary_length(texts)) - point - 1)
        zeros = ["0" * (self.fewest - count) for count in range(self.fewest + 1)]
        endings = pa.array([f".{zeros[0]}", *zeros[1:]], pa.large_string())
        return joined([texts, endings.take(np.minimum(places, self.fewest))])

    def _significant(self, value: float) -> float:
        digits = max(self.digits, 3, len(f"{abs(value):.0f}"))
        return float(f"{value:.{digits}g}")

    def _scientific(self, value: float) -> str:
        assert self.exponent
        letter, plus, width = self.exponent
        mantissa, power = f"{value:.{self.most}e}".split("e")
        whole, _, fraction = mantissa.partition(".")
        mantissa = f"{whole}.{fraction.rstrip('0').ljust(self.fewest, '0')}".removesuffix(".")
        return f"{mantissa}{letter}{'-' if int(power) < 0 else plus}{abs(int(power)):0{width}}"
