"""Arithmetic on columns: its value, its slopes, and its range by interval arithmetic.

Ranges are narrowed as in HC4 (Benhamou and others, 1999). NaN stands for no limit.
"""

from collections.abc import Hashable, Iterator, Mapping
from functools import cached_property, reduce
from itertools import accumulate
from typing import Annotated, Any, Literal

import numpy as np

from fillin.core.records import Record
from fillin.data.tables.dates import DAY
from fillin.rules.spelling import measure_text, name_text, value_text
from fillin.rules.store import Store

Values = Mapping[Hashable, Any]
Range = tuple[Any, Any]


class Expression(Record):
    """A formula of columns and numbers. Dates and durations count days in it."""

    @property
    def names(self) -> tuple[Hashable, ...]:
        """The columns in it."""
        return ()

    def at(self, values: Values) -> Any:
        """Return its value in each row."""
        raise NotImplementedError

    def slopes(self, values: Values) -> Iterator[tuple[Hashable, Any]]:
        """Yield its derivative by each column, once for each place that the column has."""
        yield from ()

    def range(self, store: Store) -> Range:
        """Return the least and greatest value that it can still have in each row."""
        raise NotImplementedError

    def confine(self, store: Store, low: Any, high: Any) -> None:
        """Restrict its columns to what lets it lie within limits."""


class Constant(Expression):
    """A number, or a date as days since 1970 in UTC, which is `written` in its own zone."""

    value: float
    dated: bool = False
    written: str = ""

    def at(self, values: Values) -> Any:
        return np.float64(self.value)

    def range(self, store: Store) -> Range:
        return np.float64(self.value), np.float64(self.value)

    def __str__(self) -> str:
        if self.dated:
            return self.written or measure_text(self.value * DAY, "date")
        return value_text(self.value)


class Reference(Expression):
    """A column, of whose numbers `unit` make 1."""

    name: Any
    unit: float = 1.0

    @property
    def names(self) -> tuple[Hashable, ...]:
        return (self.name,)

    def at(self, values: Values) -> Any:
        return values[self.name] / self.unit

    def slopes(self, values: Values) -> Iterator[tuple[Hashable, Any]]:
        yield self.name, 1 / self.unit

    def range(self, store: Store) -> Range:
        return store[self.name].low / self.unit, store[self.name].high / self.unit

    def confine(self, store: Store, low: Any, high: Any) -> None:
        store[self.name].restrict(low * self.unit, high * self.unit)

    def __str__(self) -> str:
        return name_text(self.name)


class Sum(Expression):
    """Terms that are added or, with a sign of -1, taken away."""

    terms: Annotated[tuple[Expression, ...], "(k)"]
    signs: Annotated[tuple[int, ...], "(k)"]

    @cached_property
    def names(self) -> tuple[Hashable, ...]:
        return tuple(dict.fromkeys(name for term in self.terms for name in term.names))

    def at(self, values: Values) -> Any:
        return sum(sign * term.at(values) for term, sign in self._signed)

    def slopes(self, values: Values) -> Iterator[tuple[Hashable, Any]]:
        for term, sign in self._signed:
            yield from ((name, sign * slope) for name, slope in term.slopes(values))

    def range(self, store: Store) -> Range:
        return reduce(_plus, (_scaled(term.range(store), sign) for term, sign in self._signed))

    def confine(self, store: Store, low: Any, high: Any) -> None:
        ranges = [_scaled(term.range(store), sign) for term, sign in self._signed]
        for (term, sign), rest in zip(self._signed, _others(ranges, _plus, 0.0), strict=True):
            term.confine(store, *_scaled((low - rest[1], high - rest[0]), sign))

    @property
    def _signed(self) -> list[tuple[Expression, int]]:
        return list(zip(self.terms, self.signs, strict=True))

    def __str__(self) -> str:
        parts = [f"{'-+'[sign > 0]} {_bracketed(term, Sum)}" for term, sign in self._signed]
        text = " ".join(parts)
        return text[2:] if self.signs[0] > 0 else "-" + text[2:]


class Product(Expression):
    """Factors, each raised to a power."""

    factors: Annotated[tuple[Expression, ...], "(k)"]
    powers: Annotated[tuple[float, ...], "(k)"]

    @cached_property
    def names(self) -> tuple[Hashable, ...]:
        return tuple(dict.fromkeys(name for factor in self.factors for name in factor.names))

    def at(self, values: Values) -> Any:
        return reduce(np.multiply, (factor.at(values) ** power for factor, power in self._raised))

    def slopes(self, values: Values) -> Iterator[tuple[Hashable, Any]]:
        parts = [factor.at(values) ** power for factor, power in self._raised]
        for place, (factor, power) in enumerate(self._raised):
            own = power * factor.at(values) ** (power - 1)
            outer = reduce(np.multiply, parts[:place] + parts[place + 1 :], own)
            yield from ((name, outer * slope) for name, slope in factor.slopes(values))

    def range(self, store: Store) -> Range:
        return reduce(
            _times, (_power(factor.range(store), power) for factor, power in self._raised)
        )

    def confine(self, store: Store, low: Any, high: Any) -> None:
        bases = [factor.range(store) for factor in self.factors]
        ranges = list(map(_power, bases, self.powers))
        rests = _others(ranges, _times, 1.0)
        for (factor, power), base, rest in zip(self._raised, bases, rests, strict=True):
            if not factor.names:
                continue
            own = _times((low, high), _power(rest, -1))
            free = (rest[0] <= 0) & (rest[1] >= 0) & ~(low > 0) & ~(high < 0)
            if abs(power) != 1:  # A root has two signs, unless the factor is never negative.
                own, free = tuple(np.maximum(end, 0) for end in own), free | (base[0] < 0)
            factor.confine(store, *(np.where(free, np.nan, end) for end in _power(own, 1 / power)))

    @property
    def _raised(self) -> list[tuple[Expression, float]]:
        return list(zip(self.factors, self.powers, strict=True))

    def __str__(self) -> str:
        text = ""
        for factor, power in self._raised:
            base = _bracketed(factor, Sum, Product)
            raised = base if abs(power) == 1 else f"{base}**{value_text(abs(power))}"
            text += f" {'/*'[power > 0]} {raised}"
        return text[3:] if self.powers[0] > 0 else "1" + text


class Function(Expression):
    """The natural logarithm or the exponential of a formula."""

    name: Literal["log", "exp"]
    argument: Expression

    @property
    def names(self) -> tuple[Hashable, ...]:
        return self.argument.names

    def at(self, values: Values) -> Any:
        return (np.log if self.name == "log" else np.exp)(self.argument.at(values))

    def slopes(self, values: Values) -> Iterator[tuple[Hashable, Any]]:
        outer = 1 / self.argument.at(values) if self.name == "log" else self.at(values)
        yield from ((name, outer * slope) for name, slope in self.argument.slopes(values))

    def range(self, store: Store) -> Range:
        low, high = map(_log if self.name == "log" else np.exp, self.argument.range(store))
        return low, high

    def confine(self, store: Store, low: Any, high: Any) -> None:
        self.argument.confine(store, *map(np.exp if self.name == "log" else _log, (low, high)))

    def __str__(self) -> str:
        return f"{self.name}({self.argument})"


def _bracketed(part: Expression, *kinds: type) -> str:
    negative = isinstance(part, Constant) and part.value < 0 and not part.dated
    return f"({part})" if negative or isinstance(part, kinds) else str(part)


def _others(ranges: list[Range], combine: Any, neutral: float) -> list[Range]:
    """Combine all ranges but one, for each in turn."""
    start = (np.float64(neutral), np.float64(neutral))
    before = list(accumulate(ranges[:-1], combine, initial=start))
    after = list(accumulate(ranges[:0:-1], combine, initial=start))
    return list(map(combine, before, after[::-1]))


def _scaled(ends: Range, sign: int) -> Range:
    return ends if sign > 0 else (-ends[1], -ends[0])


def _plus(first: Range, second: Range) -> Range:
    return first[0] + second[0], first[1] + second[1]


def _times(first: Range, second: Range) -> Range:
    # 0 times an infinite end is NaN, and the other corners then give the range.
    corners = [a * b for a in first for b in second]
    return reduce(np.fmin, corners), reduce(np.fmax, corners)


def _power(ends: Range, power: float) -> Range:
    if power == 1:
        return ends
    # Adding 0 turns -0 into 0, whose reciprocal has the right sign.
    low, high = (np.maximum(end, 0) if power % 1 else end + 0.0 for end in ends)
    corners = low**power, high**power
    least, most = np.minimum(*corners), np.maximum(*corners)
    across = (low < 0) & (high >= 0)
    if power < 0:
        return np.where(across, -np.inf, least), np.where(across, np.inf, most)
    return np.where(across, np.minimum(least, 0), least), most


def _log(values: Any) -> Any:
    return np.log(np.maximum(values, 0))
