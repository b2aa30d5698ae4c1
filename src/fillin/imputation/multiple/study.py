"""What the user says about the study: its clusters, visits, weights, strata and analysis."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.errors import FillinError, unknown
from fillin.core.messages import Argument
from fillin.core.wording import counted
from fillin.data.frames.frame import Frame
from fillin.data.tables.schema import Schema, TableOptions, named_columns
from fillin.imputation.multiple.formula import Formula

_ROLES = ("group", "time", "weights", "by")


@dataclass(frozen=True)
class Study:
    """The columns that describe the design, by name, and the analysis model."""

    group: Hashable | None = None
    time: Hashable | None = None
    weights: Hashable | None = None
    by: Hashable | None = None
    formula: Formula | None = None

    @classmethod
    def of(
        cls,
        frame: Frame,
        options: TableOptions,
        formula: Any = None,
        family: Any = None,
        weights: Any = None,
        by: Any = None,
    ) -> Self:
        """Check the arguments of `impute_many`."""
        time = options.time if options.time_named else None
        given = zip(_ROLES, (options.group, time, weights, by), strict=True)
        columns = {role: _complete_column(frame, role, name) for role, name in given}
        if formula is None and family is not None:
            raise FillinError(Argument("family"), " needs ", Argument("formula"), ".")
        parsed = None if formula is None else Formula.parse(formula, family, frame.names)
        if parsed and parsed.subject not in (None, columns["group"]):
            raise FillinError("These random effects need ", Argument("group", parsed.subject), ".")
        if weights is not None:
            cells = frame.cells(columns["weights"])
            if cells.form not in ("float", "integer") or (cells.numbers < 0).any():
                raise FillinError(Argument("weights", weights), " must hold numbers of 0 or more.")
            if not cells.numbers.any():
                raise FillinError(Argument("weights", weights), " is 0 in every row.")
        return cls(**columns, formula=parsed)

    @property
    def arguments(self) -> list[Argument]:
        """Those that were given."""
        return [Argument(name) for name, value in vars(self).items() if value is not None]

    def clusters(self, frame: Frame) -> Ints | None:
        """Number each row's cluster."""
        return None if self.group is None else _numbered(frame, self.group)

    def strata(self, frame: Frame) -> dict[Any, Ints]:
        """Return the rows that are imputed together, by their value of `by`."""
        if self.by is None:
            return {None: np.arange(frame.n_rows)}
        cells = frame.cells(self.by).as_categories()
        rows = {
            value: np.flatnonzero(cells.numbers == at) for at, value in enumerate(cells.categories)
        }
        return {value: own for value, own in rows.items() if len(own)}

    def row_weights(self, frame: Frame) -> Floats | None:
        """Return each row's weight."""
        return None if self.weights is None else frame.cells(self.weights).numbers


def position_of(schema: Schema, name: Hashable) -> int:
    """Find a column among the modelled ones."""
    kinds = {column.name: column.kind for column in schema.columns}
    if name not in kinds:
        raise unknown("column", name, kinds)
    if name not in schema.positions:
        raise FillinError(f"Column {name!r} ({kinds[name]}) is neither filled nor a predictor.")
    return schema.positions[name]


def _numbered(frame: Frame, name: Hashable) -> Ints:
    return np.unique(frame.cells(name).as_categories().numbers, return_inverse=True)[1]


def _complete_column(frame: Frame, role: str, given: Any) -> Hashable | None:
    names = named_columns(given, frame)
    if len(names) > 1:
        raise FillinError(Argument(role), " takes one column. Join several into one.")
    if names and (gaps := np.count_nonzero(frame.cells(names[0]).gaps)):
        fault = f" has {counted(int(gaps), 'gap')}, but every row needs a value there."
        raise FillinError(Argument(role, names[0]), fault, " Fill them in, or drop those rows.")
    return next(iter(names), None)
