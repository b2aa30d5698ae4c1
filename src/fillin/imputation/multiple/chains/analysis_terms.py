"""The analysis model's formula, as terms on a table's columns."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fillin.core.arrays import Array, Floats, Ints
from fillin.core.errors import FillinError
from fillin.data.tables.schema import Schema
from fillin.data.tables.table import Table
from fillin.imputation.multiple.formula import (
    CATEGORY_FAMILIES,
    Expression,
    Formula,
    as_survival,
    family_for,
)
from fillin.imputation.multiple.study import position_of
from fillin.methods.chained.terms import Factor, Plain, Reader, Term

_LOGARITHM = r"(np\.)?log(2|10)?\({}\)"


class Computed:
    """The features of a formula's expression."""

    def __init__(self, expression: Expression, schema: Schema, table: Table) -> None:
        self.expression, self._state = expression, dict[str, Any]()
        self._columns = {key: position_of(schema, name) for key, name in expression.columns.items()}
        self.sources = frozenset(self._columns.values())
        self._categories = {
            at: np.array(schema.modelled[at].categories) for at in self.sources if table.levels[at]
        }
        self._spans: dict[int, tuple[float, float]] = {}
        known = table.values[~table.gaps[:, list(self.sources)].any(axis=1)].T
        if not known.size:
            raise FillinError(f"No row has all that the formula's {expression} needs.")
        found = self.raw(known.__getitem__)
        self._levels = None
        if found.dtype.kind not in "fiub" or expression.code.startswith("C("):
            self._levels = np.unique(found)
        elif not np.isfinite(found).all():
            raise FillinError(f"The formula's {expression} is not a number in every row.")
        spans = {at: schema.modelled[at].span for at in self.sources if not table.levels[at]}
        with suppress(FillinError):
            self.raw(lambda at: known[at] + np.ptp(spans.get(at, 0)))
            return
        self._spans = spans  # A spline refuses values beyond its outer knots.

    def raw(self, read: Reader) -> Array:
        """Return the expression's (r,) or (r, k) values."""
        variables = {name: self._variable(at, read(at)) for name, at in self._columns.items()}
        found = self.expression.evaluate(variables, self._state)
        found = getattr(found, "__wrapped__", found)
        return (
            np.column_stack(list(found.values())) if isinstance(found, dict) else np.asarray(found)
        )

    def __call__(self, read: Reader, rows: Ints) -> Floats:
        found = self.raw(read)
        if self._levels is not None:
            return 1.0 * (found == self._levels[:, None])
        return np.asarray(found, np.float64).reshape(len(rows), -1).T

    def _variable(self, at: int, values: Floats) -> Array:
        if at in self._categories:
            return self._categories[at].take(values.astype(np.intp))
        return values.clip(*self._spans[at]) if at in self._spans else values


@dataclass(frozen=True)
class AnalysisTerms:
    """A formula on a table.

    Attributes:
        family: "gaussian", "binomial", "poisson" or "cox".
        outcome: what computes it; for a Cox model, the time and the event.
        column: the outcome's column, if it is one or, if it `is_logged`, the logarithm of one.
        terms: an offset is among them, since a model that frees its coefficient holds the user's.
        strata: what gives a Cox model its baseline hazards.
    """

    family: str
    outcome: tuple[Computed, ...]
    column: int | None
    is_logged: bool
    terms: tuple[Term, ...]
    strata: tuple[Computed, ...]

    @classmethod
    def of(cls, formula: Formula, schema: Schema, table: Table, group: Hashable) -> Self | None:
        """Check that the table can hold this model. Terms on `group` become random effects."""
        if formula.family in CATEGORY_FAMILIES:
            if any(len(term) > 1 or term[0].column() is None for term in formula.terms):
                fault = f"Draws suit the {formula.family} family only with plain columns as terms."
                raise FillinError(f"{fault} Give other terms to `fit` alone.")
            return None  # Each column's own model holds those.
        outcome = tuple(Computed(part, schema, table) for part in formula.outcome)
        first, family, column = formula.outcome[0], formula.family, None
        logged = first.column(_LOGARITHM) if family in (None, "gaussian") else None
        if family != "cox" and (name := first.column() if logged is None else logged) is not None:
            column = position_of(schema, name)
        sources = [at for part in outcome for at in part.sources]
        if column is None and table.gaps[:, sources].any():
            named = " and ".join(map(str, formula.outcome))
            remedy = "Drop those rows" if family == "cox" else "Make it a column of its own"
            raise FillinError(f"The outcome, {named}, has gaps that cannot be drawn. {remedy}.")
        known = table.values[~table.gaps[:, sources].any(axis=1)].T
        values = outcome[-1].raw(known.__getitem__)
        if family == "cox":
            as_survival(formula.outcome, outcome[0].raw(known.__getitem__), values)
        else:
            family = family_for(values, family, first)

        def factor(expression: Expression) -> Factor:
            name = expression.column() if expression.category is None else expression.category
            if name is None:
                return Computed(expression, schema, table)
            at = position_of(schema, name)
            return Plain(at, tuple(range(table.levels[at])))

        terms = tuple(
            Term(tuple(map(factor, term)))
            for term in (*formula.terms, *((offset,) for offset in formula.offsets))
            if all(group not in part.columns.values() for part in term)
        )
        strata = tuple(
            Computed(part, schema, table)
            for part in formula.strata
            if group not in part.columns.values()
        )
        for stratum in strata:
            if table.gaps[:, list(stratum.sources)].any():
                raise FillinError(f"Strata may have no gaps, but {stratum.expression} has some.")
        return cls(family, outcome, column, logged is not None, terms, strata)

    @property
    def sources(self) -> frozenset[int]:
        """The columns of the outcome."""
        return frozenset().union(*(part.sources for part in self.outcome))

    def outcomes(self, values: Floats) -> list[Floats]:
        """Compute the outcome as numbers from (p, n) values; for a Cox model, the time first."""
        parts = [part.raw(values.__getitem__) for part in self.outcome]
        if self.family == "cox":
            return as_survival(tuple(part.expression for part in self.outcome), *parts)
        return [
            1.0 * (parts[0] == np.unique(parts[0])[-1] if self.family == "binomial" else parts[0])
        ]

    def is_additive(self, time: int) -> bool:
        """Tell whether a regression on the plain columns at each time holds this model."""
        others = ([part for part in term.factors if part.sources != {time}] for term in self.terms)
        plain = all(
            len(parts) < 2 and all(isinstance(part, Plain) for part in parts) for parts in others
        )
        simple = self.column is not None and not self.is_logged
        return plain and simple and self.family in ("gaussian", "binomial")
