"""The least certain fills, each beside the rest of its row."""

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.data.frames.frame import Frame
from fillin.data.tables.columns import Column
from fillin.imputation.intervals import interval_frame
from fillin.imputation.pipeline import Outcome
from fillin.profiling.predictors import main_predictors
from fillin.report.parts import Cell, Heading, Listing, Section
from fillin.report.wording import percent, shortened, value_of

_MOST_FILLS, _SHOWN, _BESIDE = 60, 15, 6


def filled_rows(outcome: Outcome, values: Floats, errors: Floats, level: float) -> Section:
    """Lay out some fills. `values` are (n, p) as written, and `errors` are the columns'."""
    table, described = outcome.table, outcome.filler.schema.modelled
    rows, columns = np.nonzero(table.wanted)
    low, high, chances = np.full((3, len(rows)), np.nan)
    if outcome.fill.uncertainty is None:
        # With no intervals, a fill is in doubt if its column is hard and its row is empty.
        doubts = np.nan_to_num(errors, nan=1)[columns] + table.gaps.mean(axis=1)[rows]
        meaning = (
            f"{outcome.filler.method.name} gives no intervals, so the hardest columns and the "
            "emptiest rows come first."
        )
    else:
        intervals = Frame(interval_frame(outcome, level))
        low, high, chances = (
            intervals.cells(name).numbers for name in ("low", "high", "probability")
        )
        widths = np.array([_plain_width(table.observed(at), level) for at in range(len(described))])
        doubts = np.where(np.isnan(chances), (high - low) / widths[columns], 1 - chances)
        meaning = (
            f"A number has its {percent(level)} interval, and ranks by that interval's width over "
            "the spread of its column. A category has the chance that it is right."
        )
    chosen = _least_certain(np.nan_to_num(doubts), columns)
    distinct = np.unique(columns[chosen]).tolist()
    predictors = dict(zip(distinct, main_predictors(table, distinct), strict=True))
    lines = []
    for cell in chosen:
        row, column = rows[cell], described[columns[cell]]
        beside = [at for at in predictors[columns[cell]] if not table.gaps[row, at]][:_BESIDE]
        known = (
            f"{described[at].name}: {written(described[at], values[row, at])}" for at in beside
        )
        lines.append(
            [
                Cell(f"{row + 1:,}"),
                Cell(
                    f"{column.name}: {written(column, values[row, columns[cell]])}",
                    _certainty(column, low[cell], high[cell], chances[cell]),
                ),
                Cell("", " · ".join(known)),
            ]
        )
    which = f"All {len(rows):,}" if len(chosen) == len(rows) else f"{len(chosen)} of {len(rows):,}"
    paragraph = f"{which} fills, taking each column in turn. The least certain come first."
    headings = [Heading("Row", numeric=True), Heading("Fill"), Heading("Known in that row")]
    caption = f"{meaning} Rows count from 1, without the header."
    return Section("Filled rows", [paragraph], Listing(headings, lines, caption, _SHOWN))


def written(column: Column, value: float) -> str:
    """Write one of a column's values."""
    if column.categories:
        return shortened(column.categories[int(value)], 40)
    return value_of(column.kind, value)


def _least_certain(doubts: Floats, columns: Ints) -> Ints:
    """Take cells from each column in turn, so that one hard column does not hide the others."""
    order = np.lexsort((-doubts, columns))
    turns = np.arange(len(order)) - np.searchsorted(columns[order], columns[order])
    return order[np.lexsort((-doubts[order], turns))[:_MOST_FILLS]]


def _plain_width(observed: Floats, level: float) -> float:
    """Return the width of the interval that the column alone would give."""
    ends = np.quantile(observed, [(1 - level) / 2, (1 + level) / 2]) if len(observed) else [0, 0]
    return float(np.ptp(ends) or np.ptp(observed if len(observed) else ends) or 1)


def _certainty(column: Column, low: float, high: float, chance: float) -> str:
    if not np.isnan(chance):
        return f"({percent(chance)} likely)"
    if not np.isfinite([low, high]).all():
        return ""
    return f"({value_of(column.kind, low)} to {value_of(column.kind, high)})"
