"""Columns that a formula ties: a total, parts of 100, a ratio such as the body mass index."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.rules.base import Rule
from fillin.rules.evidence import EXCEPTIONS, FALSE_ALARMS, binomial_evidence
from fillin.rules.expressions import Constant, Expression, Product, Reference, Sum, Values
from fillin.rules.store import Store

# The relative error of a float's arithmetic, and of a number written with six digits.
EXACT, SIX_DIGITS = 1e-12, 5e-6
_NEWTON_STEPS = 12
_MOST_CELLS = 2_000_000


class Equality(Rule):
    """Two formulas are equal.

    Attributes:
        derived: whether the left is a column that was computed from the others, and follows them.
        rounded: whether known rows obey it only up to the rounding of their numbers.
        usual: the share of that tolerance within which nearly all of them do.
        as_written: whether the left was computed from the others as they are written.
    """

    settles_all = True

    left: Expression
    right: Expression
    derived: bool = False
    rounded: bool = False
    usual: float = 0.0
    as_written: bool = False

    @cached_property
    def difference(self) -> Sum:
        return Sum((self.left, self.right), (1, -1))

    @property
    def columns(self) -> tuple[Hashable, ...]:
        return self.difference.names

    @property
    def followers(self) -> tuple[Hashable, ...]:
        return self.left.names if self.derived else ()

    def learn(self, store: Store) -> Self:
        exact, rounded = (replace(self, rounded=flag) for flag in (False, True))
        complete = np.all([store[name].known for name in self.columns], axis=0)
        near_misses = exact.broken(store) & ~rounded.broken(store)
        if near_misses.sum() < max(EXCEPTIONS * complete.sum(), 0.5):
            return exact
        values = store.values(self.columns)
        misses = np.abs(self.difference.at(values))
        shares = np.nan_to_num(misses / rounded.tolerance(store, values))[complete].clip(max=1)
        as_written = np.mean(misses[complete] > self._half_step(store)) <= EXCEPTIONS
        return replace(rounded, usual=float(np.quantile(shares, 0.98)), as_written=bool(as_written))

    def _half_step(self, store: Store) -> float:
        """Return how far rounding may have moved the left side."""
        if not isinstance(self.left, Reference):
            return 0.0
        return 0.501 * store[self.left.name].domain.step / self.left.unit

    def broken(self, store: Store) -> Bools:
        values = store.values(self.columns)
        return np.abs(self.difference.at(values)) > self.tolerance(store, values)

    @np.errstate(all="ignore")
    def skips_gaps(self, store: Store) -> bool:
        """Tell whether the left is a sum or a mean of just those sources that a row has.

        It then holds with 0, or with itself, in the place of each gap, more often than by chance.
        """
        if not (isinstance(self.left, Reference) and len(self.right.names) > 1):
            return False
        result, sources = store[self.left.name].values, store.values(self.right.names)
        cells = np.array([*sources.values()])
        # What does not apply really adds nothing.
        unknown = np.isnan(cells) & ~np.array([store[name].absent for name in sources])
        rows = unknown.any(axis=0) & ~np.isnan(result)
        is_mean = np.isclose(self.right.at(dict.fromkeys(sources, np.ones(1))), 1, atol=0.01).all()
        for stand_in in (0.0, result) if is_mean else (0.0,):
            values = {name: np.where(np.isnan(own), stand_in, own) for name, own in sources.items()}
            values[self.left.name] = result
            wrong = ~(np.abs(self.difference.at(values)) - self.tolerance(store, values) <= 0)[rows]
            chance = np.mean((cells != stand_in)[~np.isnan(cells)])
            evidence = binomial_evidence(wrong.sum(), len(wrong), chance)
            if wrong.sum() <= EXCEPTIONS * len(wrong) and evidence > -np.log(FALSE_ALARMS):
                return True
        return False

    def tolerance(self, store: Store, values: Values) -> Any:
        """Return how far its sides may differ at some values."""
        tolerance = 0.0
        for name, slope in self.difference.slopes(values):
            domain, size = store[name].domain, np.abs(values[name])
            slack = EXACT * size
            if self.rounded:
                is_result = isinstance(self.left, Reference) and name == self.left.name
                slack = slack + rounding(size, domain.step, domain.deviation, is_result)
            tolerance = tolerance + np.abs(slope) * slack
        return tolerance

    def reconcile(self, store: Store) -> None:
        """Parts of a fixed whole that were never negative are not drawn so."""
        cells = [store[name] for name in self.columns]
        is_whole = store.rng is not None and isinstance(self.right, Constant)
        if is_whole and all(cell.domain.span[0] >= 0 for cell in cells):
            for cell in cells:
                cell.restrict(0.0, np.nan)

    def narrow(self, store: Store) -> None:
        """Rounding leaves some play, within which the method's guess and `project` choose."""
        cells = {name: store[name] for name in self.columns}
        free = np.sum([cell.low < cell.high for cell in cells.values()], axis=0)
        if not free.any():
            return
        play = np.zeros(len(free))
        if self.rounded:
            middles = {
                name: np.where(cell.low < cell.high, cell.domain.mean, cell.low)
                for name, cell in cells.items()
            }
            tolerance = np.nan_to_num(self.tolerance(store, middles))
            blur = self._half_step(store) if self.as_written else self.usual * tolerance
            play = np.where(free == 1, blur, tolerance)
        # Through itself and its grid, a column that occurs twice would run away.
        for name in self._repeated:
            cells[name] = replace(cells[name], open=np.zeros(len(free), bool))
        self.difference.confine(Store(cells), -play, play)

    @cached_property
    def _repeated(self) -> list[Hashable]:
        slopes = self.difference.slopes(dict.fromkeys(self.columns, np.float64(1)))
        return [name for name, count in Counter(name for name, _ in slopes).items() if count > 1]

    def allows(self, store: Store, name: Hashable, rows: Ints, values: Floats) -> Bools | bool:
        """In a product, a quantity must leave a price that can be written."""
        allowed: Bools | bool = True
        if (self.rounded and not self.as_written) or not _multiplies(self.right):
            return allowed
        cells = {column: store[column] for column in self.columns if column != name}
        free = {column: (cell.low < cell.high)[rows, None] for column, cell in cells.items()}
        trial = {
            column: np.where(free[column], cell.domain.mean, cell.low[rows, None])
            for column, cell in cells.items()
        }
        trial[name], single = values, sum(free.values()) == 1
        for other, slope in self.difference.slopes(trial):
            if other not in (name, *self._repeated) and (domain := cells[other].domain).step:
                last = trial[other] - self.difference.at(trial) / slope
                play = 1e-6 * domain.step + self.rounded * self._half_step(store) / np.abs(slope)
                off = np.abs(domain.rounded(last) - last) > play
                allowed = allowed & ~(off & single & free[other])
        return allowed

    def __str__(self) -> str:
        return f"{self.left} = {self.right}"


def _multiplies(formula: Expression) -> bool:
    parts = formula.terms if isinstance(formula, Sum) else (formula,)
    return any(isinstance(part, Product) for part in parts)


def rounding(sizes: Any, step: Any, deviation: Any, is_result: Any) -> Any:
    """Return how far written numbers may be from those that a formula was computed with.

    A result may have been cut off rather than rounded. Small whole numbers are counts, and exact.
    """
    counts = (step >= 1) & (deviation < 4 * step)
    return np.where(is_result, step, step / 2 * ~np.asarray(counts)) + SIX_DIGITS * sizes * (
        step < 1
    )


def project(store: Store, rules: Sequence[Equality], name: Hashable) -> None:
    """Move the guesses onto some equalities, in the rows where one column is still free.

    This is weighted least squares by Gauss-Newton steps: the less sure a guess, the more it moves.
    """
    cells = {column: store[column] for rule in rules for column in rule.columns}
    derived = {column for rule in rules for column in rule.followers}
    rows = np.flatnonzero(store[name].low < store[name].high)
    for part in np.array_split(rows, 1 + len(rows) * len(rules) * len(cells) // _MOST_CELLS):
        some = [cell.among(part) for cell in cells.values()]
        low, high = np.array([cell.low for cell in some]), np.array([cell.high for cell in some])
        values = np.array([cell.values for cell in some]).clip(low, high)
        freedom = np.array([[cell.standard_error] for cell in some]) * (low < high)
        freedom[[column in derived for column in cells]] *= 1e3
        for _ in range(_NEWTON_STEPS):
            steps = _newton_step(store, rules, dict(zip(cells, values, strict=True)), freedom)
            if steps is None:
                break
            wished = values - steps
            values = wished.clip(low, high)
            freedom[values != wished] *= 0.1
        for cell, moved in zip(cells.values(), values, strict=True):
            cell.values[part] = moved


def _newton_step(
    store: Store, rules: Sequence[Equality], values: dict[Hashable, Floats], freedom: Floats
) -> Floats | None:
    """Return (columns, rows) steps towards the equalities, or None if they hold."""
    places = {name: place for place, name in enumerate(values)}
    slopes = np.zeros((len(rules), *freedom.shape))
    for own, rule in zip(slopes, rules, strict=True):
        for name, slope in rule.difference.slopes(values):
            own[places[name]] += slope * freedom[places[name]]
    lengths = np.sqrt(np.square(slopes).sum(axis=1))
    misses = np.array([rule.difference.at(values) for rule in rules]) / lengths
    # Rounded rules that say nearly the same would meet far away, were they taken as exact.
    noise = np.array([rule.tolerance(store, values) for rule in rules]) / lengths / 4
    usable = np.isfinite(misses + noise + lengths)
    misses[~usable] = noise[~usable] = 0
    misses *= (np.abs(misses) > noise + 1e-7).any(axis=0)
    if not misses.any():
        return None
    unit = np.where(usable[:, None], slopes / lengths[:, None], 0).transpose(2, 0, 1)
    overlaps = unit @ unit.transpose(0, 2, 1) + (1e-9 + noise.T[..., None] ** 2) * np.eye(
        len(rules)
    )
    multipliers = np.linalg.solve(overlaps, misses.T[..., None])
    return (unit * multipliers).sum(axis=1).T * freedom
