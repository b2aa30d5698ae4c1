"""What if values are missing not at random? Delta adjustment, and its tipping point."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

import numpy as np

from fillin.core.arrays import Bools, Floats
from fillin.core.errors import FillinError, as_float, listed
from fillin.core.messages import Argument
from fillin.core.reportable import Reportable
from fillin.core.runtime import Run
from fillin.imputation.multiple.fitting import as_pandas, levels_of, rows_where
from fillin.imputation.multiple.mixing import Draw
from fillin.imputation.multiple.pooling import find_terms
from fillin.imputation.multiple.study import position_of
from fillin.imputation.prepared import Prepared

_REACHES = (0.5, 1, 2, 4, 8)  # How far to look, in standard deviations or in log odds.
_POINTS = 9


@dataclass(frozen=True)
class Shift:
    """A move of one column's fills, in the rows `where` a condition holds.

    Attributes:
        event: for a column with two values, the one whose log odds move, as in a logistic fit.
    """

    column: Hashable
    delta: float
    where: Any
    event: Any

    @classmethod
    def each(cls, shifts: Any, where: Any, prepared: Prepared) -> list[Self]:
        """Check the arguments of `Imputations.shift`."""
        numbers = shifts.values() if isinstance(shifts, Mapping) else [None]
        if not all(np.isfinite(as_float(delta)) for delta in numbers):
            raise FillinError("A shift maps a column to a number, as in {'score': -0.5}.")
        schema = prepared.schema
        derived = {rule.name: rule.sources for rule in prepared.rules.derived}
        asked, table = [], as_pandas(prepared.frame.with_values({}))
        for name, delta in shifts.items():
            if name in derived:
                raise FillinError(f"{name!r} follows from {listed(derived[name])}. Shift those.")
            column = schema.modelled[position_of(schema, name)]
            if column.kind != "number" and len(column.categories) != 2:
                raise FillinError(
                    f"Only numbers and columns with two values can be shifted, not {name!r}."
                )
            levels = levels_of(table[name])
            asked.append(cls(name, float(delta), where, levels[1] if len(levels) == 2 else None))
        return asked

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
        wanted = table.wanted[:, column]
        rows = (rows_where(self.where, copy, table.n_rows) & wanted for copy in copies)
        if not (chosen := np.array([own[table.gaps[:, column]] for own in rows])).any():
            raise FillinError(f"There is no fill of {self.column!r}{self.rows} to shift.")
        return chosen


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
    if shift.event is not None:
        categories = prepared.schema.modelled[column].categories
        event = categories.index(shift.event) if shift.event in categories else observed.max()
        other = observed.min() + observed.max() - event
        source, goal = (other, event) if shift.delta > 0 else (event, other)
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

    side = np.sign(result(0.0)["low"]) + np.sign(result(0.0)["high"])

    def margin(delta: float) -> float:
        """Above 0 where the interval lies on the same side of zero as it does with no shift."""
        low, high = result(delta)[["low", "high"]]
        return float(low if side > 0 else -high if side < 0 else min(-low, high))

    odds = shift.event is not None
    unit = 1.0 if odds else prepared.table.moments[1][prepared.schema.positions[shift.column]]
    given = _grid(margin, unit) if deltas is None else deltas
    grid = np.unique([as_float(delta) for delta in given] if np.iterable(given) else [])
    if not (len(grid) and np.isfinite(grid).all()):
        raise FillinError(Argument("shifts"), " takes a list of numbers.")
    tipping = None
    if tipped := [delta for delta in grid.tolist() if margin(delta) < 0]:
        beyond = min(tipped, key=abs)
        short = max([0.0, *(delta for delta in grid.tolist() if 0 < delta / beyond < 1)], key=abs)
        tipping = float(brentq(margin, short, beyond, xtol=unit / 1000))
    rows = as_pandas([result(delta) for delta in grid.tolist()]).drop(columns="term")
    table = prepared.frame.like({"shift": grid} | rows.to_dict("list"))
    name = result(0.0)["term"]
    return TippingPoint(name, shift.column, shift.rows, odds, level, bool(side), tipping, table)


def _grid(margin: Callable[[float], float], unit: float) -> Floats:
    """Reach past the nearer tipping point, or as far both ways as any shift is plausible."""
    for reach in _REACHES:
        ends = [end for end in (-reach * unit, reach * unit) if margin(end) < 0]
        if ends:
            # Most of these have been tried on the way.
            return np.sort(min(ends, key=margin) * np.arange(-2, _POINTS - 2) / 4) + 0.0
    return np.linspace(-1, 1, _POINTS) * _REACHES[-1] * unit
