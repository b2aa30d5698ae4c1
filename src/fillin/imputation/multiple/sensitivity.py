"""What if values are missing not at random? Delta adjustment, and its tipping point."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from numbers import Real
from typing import Any, Self

import numpy as np

from fillin.core.arrays import Bools, Floats
from fillin.core.errors import FillinError, listed
from fillin.core.messages import Argument
from fillin.core.reportable import Reportable
from fillin.core.runtime import Run
from fillin.imputation.multiple.fitting import as_pandas
from fillin.imputation.multiple.mixing import Draw
from fillin.imputation.multiple.pooling import find_terms
from fillin.imputation.multiple.study import position_of
from fillin.imputation.preparation import Prepared

_REACHES = (0.5, 1, 2, 4, 8)  # How far to look, in standard deviations or in log odds.
_POINTS = 9


@dataclass(frozen=True)
class Shift:
    """A move of one column's fills, in the rows `where` a condition holds."""

    column: Hashable
    delta: float
    where: Any

    @classmethod
    def each(cls, shifts: Any, where: Any, prepared: Prepared) -> list[Self]:
        """Check the arguments of `Imputations.shift`."""
        numbers = shifts.values() if isinstance(shifts, Mapping) else [None]
        if not all(isinstance(delta, Real) and np.isfinite(float(delta)) for delta in numbers):
            raise FillinError("A shift maps a column to a number, as in {'score': -0.5}.")
        schema, derived = (
            prepared.schema,
            {rule.name: rule.sources for rule in prepared.rules.derived},
        )
        for name in shifts:
            if name in derived:
                raise FillinError(f"{name!r} follows from {listed(derived[name])}. Shift those.")
            column = schema.modelled[position_of(schema, name)]
            if column.kind != "number" and len(column.categories) != 2:
                raise FillinError(
                    f"Only numbers and columns with two values can be shifted, not {name!r}."
                )
        return [cls(name, float(delta), where) for name, delta in shifts.items()]

    @property
    def rows(self) -> str:
        """The rows, in words that can follow the column's name."""
        if self.where is None:
            return ""
        return f" where {self.where}" if isinstance(self.where, str) else " in the chosen rows"

    def chosen(self, copies: Collection[Any], prepared: Prepared) -> Bools:
        """Return (m, gaps): which of the column's fills move in each copy."""
        table, column = prepared.for_method, prepared.schema.positions[self.column]
        # Only a condition reads the copies, which take long to build.
        copies = copies if isinstance(self.where, str) else [None] * len(copies)
        rows = (_rows(self.where, copy, table.n_rows) & table.wanted[:, column] for copy in copies)
        if not (chosen := np.array([own[table.gaps[:, column]] for own in rows])).any():
            raise FillinError(f"There is no fill of {self.column!r}{self.rows} to shift.")
        return chosen

    def in_log_odds(self, prepared: Prepared) -> bool:
        """Tell whether the column has two values, so that it is their odds that move."""
        return len(np.unique(prepared.table.observed(prepared.schema.positions[self.column]))) == 2


def shifted(
    shift: Shift, draws: list[Draw], chosen: Bools, prepared: Prepared, run: Run
) -> list[Draw]:
    """Return the draws with a shift. The same cells move first, whatever its size."""
    table, column = prepared.for_method, prepared.schema.positions[shift.column]
    gaps, observed = table.gaps[:, column], table.observed(column)
    first = int((table.n_rows - table.counts)[:column].sum())
    cells = slice(first, first + np.count_nonzero(gaps))
    fills = np.array([draw.fills for draw in draws])
    own = fills[:, cells]
    chances = np.array([run.rng(0, column, at).random(own.shape[1]) for at in range(len(own))])
    if shift.in_log_odds(prepared):
        source, goal = (observed.min(), observed.max())[:: 1 if shift.delta > 0 else -1]
        share = (np.count_nonzero(own[chosen] == goal) + 0.5) / (np.count_nonzero(chosen) + 1)
        staying = 1 / (1 - share + share * np.exp(min(abs(shift.delta), 700)))
        own[chosen & (own == source) & (chances >= staying)] = goal
    elif (observed == observed.round()).all():
        # Plain rounding would undo a small shift of whole numbers.
        own[chosen] += np.floor(shift.delta + chances[chosen])
    else:
        own[chosen] += shift.delta
    return [replace(draw, fills=row) for draw, row in zip(draws, fills, strict=True)]


@dataclass(frozen=True, repr=False, eq=False)
class TippingPoint(Reportable):
    """How a term's pooled result changes as the fills of a column are shifted.

    Attributes:
        shift: the least at which the interval of `term` touches zero. None if none tried did.
        table: a row for each shift that was tried, with the columns of `fillin.pool`.
    """

    drawn_by = "tipping:tipping_page"

    term: str
    column: Hashable
    rows: str
    in_log_odds: bool
    level: float
    significant: bool
    shift: float | None
    table: Any


def find_tipping_point(
    pooled: Callable[[float], Any],
    term: str,
    shift: Shift,
    prepared: Prepared,
    deltas: Sequence[float] | None,
    level: float,
) -> TippingPoint:
    """Try some shifts, and close in on the change of verdict that is nearest to no shift."""
    from scipy.optimize import brentq

    @cache
    def result(delta: float) -> Any:
        table = pooled(delta)
        if len(found := find_terms(term, list(table["term"]))) > 1:
            raise FillinError(f"Name one term, from: {listed(table['term'][found])}.")
        return table.iloc[found[0]]

    def margin(delta: float) -> float:
        """Above 0 where the interval lies on the same side of zero as it does with no shift."""
        row = result(delta)
        if result(0.0)["low"] * result(0.0)["high"] <= 0:
            return float(min(-row["low"], row["high"]))
        return float(row["low"] if result(0.0)["low"] > 0 else -row["high"])

    odds = shift.in_log_odds(prepared)
    unit = 1.0 if odds else prepared.table.moments[1][prepared.schema.positions[shift.column]]
    grid = _grid(margin, unit) if deltas is None else _checked(deltas)
    tipping = None
    if tipped := [delta for delta in grid.tolist() if margin(delta) < 0]:
        beyond = min(tipped, key=abs)
        short = max([0.0, *(delta for delta in grid.tolist() if 0 < delta / beyond < 1)], key=abs)
        tipping = float(brentq(margin, short, beyond, xtol=unit / 1000))
    rows = [result(delta) for delta in grid.tolist()]
    columns = {name: np.array([row[name] for row in rows]) for name in rows[0].index[1:]}
    table = prepared.frame.like({"shift": grid} | columns)
    name, significant = result(0.0)["term"], bool(result(0.0)["low"] * result(0.0)["high"] > 0)
    return TippingPoint(name, shift.column, shift.rows, odds, level, significant, tipping, table)


def _grid(margin: Callable[[float], float], unit: float) -> Floats:
    """Reach past the nearer tipping point, or as far both ways as any shift is plausible."""
    for reach in _REACHES:
        ends = [end for end in (-reach * unit, reach * unit) if margin(end) < 0]
        if ends:
            # Most of these have been tried on the way.
            return np.sort(min(ends, key=margin) * np.arange(-2, _POINTS - 2) / 4) + 0.0
    return np.linspace(-1, 1, _POINTS) * _REACHES[-1] * unit


def _checked(deltas: Any) -> Floats:
    if (
        not np.iterable(deltas)
        or not len(deltas := list(deltas))
        or not all(isinstance(delta, Real) for delta in deltas)
    ):
        raise FillinError(Argument("shifts"), " takes a list of numbers.")
    return np.unique(np.array(deltas, np.float64))


def _rows(where: Any, copy: Any, count: int) -> Bools:
    if where is None:
        return np.ones(count, bool)
    try:
        rows = (
            as_pandas(copy).eval(where, local_dict={}, global_dict={})
            if isinstance(where, str)
            else where
        )
        rows = np.asarray(rows.fillna(False) if hasattr(rows, "fillna") else rows)
    except Exception as error:  # pandas raises many kinds.
        raise FillinError(Argument("where", where), f" cannot be computed: {error}") from None
    if rows.dtype != bool or rows.shape != (count,):
        raise FillinError(
            Argument("where"), " must be true or false for each row, as 'arm == 1' is."
        )
    return rows
