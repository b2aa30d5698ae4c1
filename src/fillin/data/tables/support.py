"""The values that a column of numbers can take, as far as its known cells show."""

from typing import Annotated, Self

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.records import Record

_LEAST_CELLS = 5
# The most values in a list: of rounded decimals, of a scale without holes, and of codes.
_FEW_DECIMALS, _SHORT_SCALE, _MOST_CODES = 5, 12, 64
_LONG_SCALE = 32
_LUCK = 1e-5  # How unlikely it must be that rounding alone put every value on a coarser grid.
_MOST_DECIMALS = 3


class Support(Record):
    """A grid, and atoms: values that recur, with nothing between them and the next known value.

    Each value of a scale or a list of codes is an atom. So is a floor, a ceiling or a zero at
    which values pile up.

    Attributes:
        step: what every value is a multiple of, or 0.
        atoms: (k,), ascending.
        below, above: (k,), the next possible value on each side of an atom; infinite if none.
    """

    step: float
    atoms: Annotated[Floats, "(atoms)"]
    below: Annotated[Floats, "(atoms)"]
    above: Annotated[Floats, "(atoms)"]

    @classmethod
    def of(cls, values: Floats) -> Self:
        """Allow just these values."""
        beside = np.concatenate([[-np.inf], np.unique(values), [np.inf]])
        return cls(0.0, beside[1:-1], beside[:-2], beside[2:])

    @classmethod
    def between(cls, low: float = -np.inf, high: float = np.inf, step: float = 0.0) -> Self:
        """Allow the multiples of a step, or any number, from a floor to a ceiling."""
        ends = np.array([[low, high], [-np.inf, high], [low, np.inf]])
        return cls(float(step), *ends.compress(np.isfinite([low, high]), axis=1))

    @property
    def is_list(self) -> bool:
        """Whether nothing but the atoms is possible."""
        closed = np.isfinite(self.limits).all()
        return bool(closed and np.array_equal(self.above[:-1], self.atoms[1:]))

    def bracket(self, numbers: Floats) -> tuple[Floats, Floats]:
        """Return the possible values at or below each number, and at or above it.

        Beyond a floor or a ceiling, both are that.
        """
        low = high = numbers
        if self.step:
            places = np.round(numbers / self.step, 9)
            low, high = self._multiple(np.floor(places)), self._multiple(np.ceil(places))
        if not len(self.atoms):
            return low, high
        starts = np.column_stack([self.below, self.atoms]).ravel()
        ends = np.column_stack([self.atoms, self.above]).ravel()
        hole = np.searchsorted(np.maximum.accumulate(ends), numbers).clip(max=len(ends) - 1)
        start, end = starts[hole], ends[hole]
        inside = (start < numbers) & (numbers <= end)
        low = np.where(inside, np.where(np.isinf(start) | (numbers == end), end, start), low)
        return low, np.where(inside, np.where(np.isinf(end), start, end), high)

    def nearest(self, numbers: Floats) -> Floats:
        """Move each number to the nearest possible value."""
        low, high = self.bracket(numbers)
        return np.where(numbers - low <= high - numbers, low, high)

    def draw(self, numbers: Floats, rng: np.random.Generator) -> Floats:
        """Move (r,) random draws to possible values, and keep their mean.

        Each goes up or down at random, the nearer way more often. Cutting draws off at a floor
        would raise their mean, so the impossible ones first shift together to make up for it.
        """
        loose = self.nearest(numbers) != numbers
        moved, ends = numbers[loose], self.limits
        if len(moved) and (moved.min() < ends[0] or moved.max() > ends[1]):
            low, high = np.array([-1, 1]) * np.ptp([moved, moved.clip(*ends)])
            for _ in range(40):
                shift = (low + high) / 2
                too_high = (moved + shift).clip(*ends).mean() > moved.mean()
                low, high = (low, shift) if too_high else (shift, high)
            moved = moved + shift
        (lower, upper), result = self.bracket(moved), numbers.copy()
        result[loose] = np.where(
            rng.random(len(moved)) * (upper - lower) < moved - lower, upper, lower
        )
        return result

    @property
    def limits(self) -> tuple[float, float]:
        """The floor and the ceiling; infinite where there is none."""
        floor = self.atoms[np.isinf(self.below)].min(initial=np.inf)
        ceiling = self.atoms[np.isinf(self.above)].max(initial=-np.inf)
        return (floor if floor < np.inf else -np.inf, ceiling if ceiling > -np.inf else np.inf)

    def _multiple(self, places: Floats) -> Floats:
        # Rounding gives the float that a reader gives: 0.6, not 3 * 0.2. Adding 0 clears a -0.
        return np.round(places * self.step, _MOST_DECIMALS * (self.step % 1 > 0)) + 0.0


def find_support(observed: Floats) -> Support | None:
    """Return what a column's known values allow, or None if it is smooth.

    A column that is merely rounded to a few decimals is smooth.
    """
    if len(observed) < _LEAST_CELLS:
        return None
    values, counts = np.unique(observed, return_counts=True)
    if len(values) < 2:
        return None
    rounding, step = _grid(values, last_decimal(observed))
    others = len(observed) - counts.max()  # Many zeros say nothing about the other values.
    usual = counts.mean() if len(values) <= 3 else others / (len(values) - 1)
    recur = usual >= 3.5 and len(values) <= _MOST_CODES
    # The share of values seen once estimates the chance of a new one (Good, 1953).
    closed = recur and np.count_nonzero(counts == 1) <= 0.03 * others
    low, high = np.quantile(observed, [0.02, 0.98], method="nearest")
    taken = np.count_nonzero((low <= values) & (values <= high))
    has_holes = taken < 0.6 * ((high - low) / max(rounding, step) + 1)
    is_list = closed and (has_holes or len(values) <= (_SHORT_SCALE if step else _FEW_DECIMALS))
    atoms = np.arange(len(values)) if is_list else _piles(counts)
    if recur and step and len(values) <= _LONG_SCALE:  # Some steps may be unseen; its ends hold.
        atoms = np.union1d(atoms, [0, len(values) - 1])
    if not step and not len(atoms):
        return None
    beside = np.concatenate([[-np.inf], values, [np.inf]])
    return Support(step, values[atoms], beside[atoms], beside[atoms + 2])


def last_decimal(known: Floats) -> float:
    """Return the last decimal place that some numbers use: 1, 0.1 and so on, or 0 for none."""
    if len(known) < _LEAST_CELLS or np.abs(known).max() > 1e15:
        return 0.0
    # Numbers that were stored in single precision are less round than they were typed.
    single = (known.astype(np.float32) == known).all()
    noise = np.abs(known) * (6e-8 if single else 1e-13)
    places = 10.0 ** np.arange(10)
    first = known[:16, None]
    fitting = (np.abs(np.rint(first * places) / places - first) <= noise[:16, None]).all(axis=0)
    for per_unit in places[fitting]:
        if (np.abs(np.rint(known * per_unit) / per_unit - known) <= noise).all():
            return float(1 / per_unit)
    return 0.0


def _grid(values: Floats, rounding: float) -> tuple[float, float]:
    """Return a last decimal place of at most three, and distinct values' step if it is more."""
    if rounding < 10.0**-_MOST_DECIMALS:
        return 10.0**-_MOST_DECIMALS, 0.0
    units = np.rint(values / rounding)
    factor = int(np.gcd.reduce(units.astype(np.int64)))
    coarser = np.count_nonzero(units) * np.log(factor) > -np.log(_LUCK)
    return rounding, factor / round(1 / rounding) if coarser else float(rounding == 1)


def _piles(counts: Ints) -> Ints:
    """Find the two ends and the mode, if they recur far more often than the values beside them."""
    last, piles = len(counts) - 1, []
    for place in sorted({0, int(counts.argmax()), last}):
        beside = np.r_[counts[max(place - 3, 0) : place], counts[place + 1 : place + 4]].mean()
        # A smooth column thins out towards its ends, so that less is needed there.
        usual = beside if place in (0, last) else max(3 * beside, counts.sum() / 10)
        if counts[place] >= max(5, usual + 3 * np.sqrt(usual) + 1):
            piles.append(place)
    return np.array(piles, np.intp)
