"""The least certain fills, each beside the rest of its row."""

from typing import Any

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.data.frames.cells import spelling
from fillin.data.tables.columns import Column
from fillin.files.document import StyledDocument
from fillin.imputation.file import edits_for
from fillin.imputation.pipeline import Outcome
from fillin.profiling.predictors import main_predictors
from fillin.report.parts import Cell, Heading, Listing, Section
from fillin.report.wording import percent, shortened, value_of

_MOST_FILLS, _SHOWN, _BESIDE, _ALL_DIGITS = 60, 15, 6, 15


def filled_rows(outcome: Outcome, layers: Floats, level: float, document: Any) -> Section:
    """Lay out some fills.

    Args:
        layers: (4, n, p), the values, the ends of their intervals, and the categories' chances.
        document: the file that the fills are written to, or None.
    """
    table, schema = outcome.table, outcome.filler.schema
    described, naming = schema.modelled, {schema.time, schema.clock, *schema.keys}
    telling = ~table.gaps & [
        np.ptp(each.span) > 0 and each.name not in naming for each in described
    ]
    rows, columns = np.nonzero(table.wanted)
    values, (low, high, chances) = layers[0], layers[1:, rows, columns]
    if outcome.fill.uncertainty is None:
        doubts = table.gaps.mean(axis=1)[rows]  # The emptier its row, the less a fill rests on.
        meaning = f"{outcome.filler.method.name} gives no intervals."
    else:
        doubts = np.where(np.isnan(chances), high - low, 1 - chances)
        meaning = f"A number has its {percent(level)} interval, and a category its chance."
    chosen = _least_certain(np.nan_to_num(doubts), rows, columns)
    distinct = np.unique(columns[chosen]).tolist()
    predictors = dict(zip(distinct, main_predictors(table, distinct), strict=True))
    texts, edits, lines = {}, edits_for(outcome), []
    if isinstance(document, StyledDocument):
        texts = {name: document.spelled(name, edits) for name in edits.fills}
    for cell in chosen:
        row, column = rows[cell], described[columns[cell]]
        beside = [at for at in predictors[columns[cell]] if telling[row, at]][:_BESIDE]
        known = (
            f"{described[at].name}: {written(described[at], values[row, at])}" for at in beside
        )
        fill = written(column, values[row, columns[cell]])
        if column.name in texts:
            fill = str(texts[column.name][np.count_nonzero(table.wanted[:row, columns[cell]])])
        lines.append(
            [
                Cell(f"{row + 1:,}", _row_name(outcome, row)),
                Cell(
                    f"{column.name}: {shortened(fill, 40)}",
                    _certainty(column, low[cell], high[cell], chances[cell]),
                ),
                Cell("", " · ".join(known)),
            ]
        )
    paragraph = f"All {len(rows):,} fills."
    if len(chosen) < len(rows):
        paragraph = (
            f"{len(chosen)} of the {len(rows):,} fills: the least certain of each column, one to "
            "a row. For the rest, --mark records which cells were filled, and --intervals how "
            "surely."
        )
    headings = [Heading("Row"), Heading("Fill"), Heading("Known in that row")]
    caption = f"{meaning} Rows count from 1, without the header."
    return Section("Filled rows", [paragraph], Listing(headings, lines, caption, _SHOWN))


def _row_name(outcome: Outcome, row: int) -> str:
    """Name a row by its series and its time, or else by its first id."""
    schema, table, names = outcome.filler.schema, outcome.table, []
    ids = [column.name for column in schema.columns if column.kind == "id"]
    for name in schema.keys or ids[:1]:
        cells = outcome.frame.cells(schema.align(outcome.frame)[name]).as_categories()
        if not cells.gaps[row]:
            text = spelling(cells.categories[int(cells.numbers[row])])
            names.append(f"{name}: {shortened(text, 30)}")
    if table.time is not None and not np.isnan(table.time[row]):
        names.append(value_of("date" if table.dated else "number", table.time[row], _ALL_DIGITS))
    return " · ".join(names)


def written(column: Column, value: float) -> str:
    """Write one of a column's values."""
    if column.categories:
        return shortened(column.categories[int(value)], 40)
    return value_of(column.kind, value, _ALL_DIGITS)


def _least_certain(doubts: Floats, rows: Ints, columns: Ints) -> list[int]:
    """Take cells from each column in turn, one to a row, so that neither hides the others."""
    if len(doubts) <= _MOST_FILLS:
        return [*range(len(doubts))]
    order, chosen = np.argsort(-doubts, kind="stable"), dict[int, int]()
    queues = [
        (cell for cell in order[columns[order] == column] if rows[cell] not in chosen)
        for column in np.unique(columns)
    ]
    for queue in queues * _MOST_FILLS:
        if len(chosen) < _MOST_FILLS and (cell := next(queue, None)) is not None:
            chosen[rows[cell]] = cell
    return sorted(chosen.values())


def _certainty(column: Column, low: float, high: float, chance: float) -> str:
    if not np.isnan(chance):
        return f"({percent(chance)} likely)"
    if not np.isfinite([low, high]).all():
        return ""
    # A narrow interval far from 0, as a latitude's is, needs more digits to tell its ends apart.
    digits = max(4, 2 + int(np.log10(1 + abs(high) / (high - low)))) if high > low else _ALL_DIGITS
    return f"({value_of(column.kind, low, digits)} to {value_of(column.kind, high, digits)})"
