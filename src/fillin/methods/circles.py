"""Columns whose ends meet, such as directions: any method fills their cosines and sines."""

from dataclasses import replace
from typing import Annotated

import numpy as np

from fillin.core.arrays import Floats
from fillin.core.records import Record
from fillin.core.runtime import Run
from fillin.data.tables.support import Support
from fillin.data.tables.table import Table
from fillin.methods.base import Method
from fillin.methods.table_model import Fill, Model

_BLANK_EVERY = 50


class Circle(Record):
    """A column that repeats after `period`, and whose fills keep within `span`."""

    column: Annotated[int, "below p"]
    period: float
    span: tuple[float, float]
    support: Support | None

    def values(self, cosines: Floats, sines: Floats) -> Floats:
        """Return the possible value that lies nearest to the direction of each vector."""
        start = (sum(self.span) - self.period) / 2
        turned = np.arctan2(sines, cosines) * self.period / (2 * np.pi)
        values = (start + (turned - start) % self.period).clip(*self.span)
        return self.support.nearest(values) if self.support else values


class OnCircles(Model):
    """A model of a table with each circle's cosine in its place, and the sines after the rest."""

    circles: tuple[Circle, ...]
    model: Annotated[Model, "p=wide q=_"]
    width: Annotated[int, "(p)"]

    def known_sizes(self) -> dict[str, int]:
        return {"wide": self.width + len(self.circles)}

    def assess(self, table: Table, run: Run) -> Fill:
        return _as_angles(self.circles, self.model.assess(_as_vectors(self.circles, table), run))


def fill_on_circles(
    circles: tuple[Circle, ...], method: Method, table: Table, run: Run, keep_model: bool = False
) -> Fill:
    """Fill a table, with some columns on circles."""
    if not circles:
        return method.fill(table, run, keep_model)
    vectors = _as_vectors(circles, table)
    for_new_rows = keep_model and not table.in_order
    for sine, circle in enumerate(circles if for_new_rows else (), table.n_columns):
        # Without gaps to show that both go missing together, each would be learnt from the other.
        if method.gives_intervals and table.gaps[:, circle.column].mean() < 1 / _BLANK_EVERY:
            vectors.values[_BLANK_EVERY - 1 :: _BLANK_EVERY, [circle.column, sine]] = np.nan
    fill = method.fill(vectors, run, keep_model)
    model = fill.model and OnCircles(circles, fill.model, table.n_columns)

    def joined(errors: Floats | None) -> Floats | None:
        """Give each circle the error of its vector."""
        if errors is None:
            return None
        own, variances = errors[: table.n_columns].copy(), vectors.moments[1] ** 2
        for sine, circle in enumerate(circles, table.n_columns):
            pair = [circle.column, sine]
            own[circle.column] = np.average(errors[pair] ** 2, weights=variances[pair]) ** 0.5
        return own

    errors, at_ends = joined(fill.errors), joined(fill.end_errors)
    return replace(_as_angles(circles, fill), model=model, errors=errors, end_errors=at_ends)


def _as_vectors(circles: tuple[Circle, ...], table: Table) -> Table:
    wide = table.columns(np.r_[: table.n_columns, [circle.column for circle in circles]])
    for sine, circle in enumerate(circles, table.n_columns):
        angles = table.values[:, circle.column] * 2 * np.pi / circle.period
        wide.values[:, circle.column], wide.values[:, sine] = np.cos(angles), np.sin(angles)
        wide.bounds[:, [circle.column, sine]] = [[-np.inf], [np.inf]]
    # A mean of two opposite clusters points between them, where few values lie.
    return replace(wide, medians=wide.names[table.n_columns :])


def _as_angles(circles: tuple[Circle, ...], fill: Fill) -> Fill:
    width = fill.values.shape[1] - len(circles)
    sines = {circle.column: (sine, circle) for sine, circle in enumerate(circles, width)}

    def angles(vectors: Floats) -> Floats:
        values = vectors[:, :width].copy()
        for column, (sine, circle) in sines.items():
            values[:, column] = circle.values(vectors[:, column], vectors[:, sine])
        return values

    def arcs(column: int, level: float) -> Floats:
        """Return the ends of each arc, or the whole span if it passes where the ends meet."""
        assert fill.uncertainty
        if column not in sines:
            return fill.uncertainty(column, level)
        sine, circle = sines[column]
        x, y = fill.values[:, [column, sine]].T
        wide, high = (np.ptp(fill.uncertainty(at, level), axis=0) for at in (column, sine))
        # The error across the vector, over its length, is the error of its angle.
        across = np.hypot(wide * (abs(y) + 1e-12), high * (abs(x) + 1e-12))
        reach = across / (x**2 + y**2 + 1e-12) * circle.period / (4 * np.pi)
        ends, span = circle.values(x, y) + np.outer([-1, 1], reach), np.c_[list(circle.span)]
        passes = (ends[0] + circle.period < span[1]) | (ends[1] - circle.period > span[0])
        return np.where(passes, span, ends.clip(*span))

    held_out = None if fill.held_out is None else angles(fill.held_out)
    return Fill(angles(fill.values), uncertainty=fill.uncertainty and arcs, held_out=held_out)
