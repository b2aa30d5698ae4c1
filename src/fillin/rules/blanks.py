"""Columns in which no blank is to be guessed: tick boxes, headings and ids."""

import re
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, Literal

import numpy as np

from fillin.core.arrays import Bools
from fillin.core.runtime import Run
from fillin.data.notation import ID_NAME
from fillin.data.tables.schema import Encoded
from fillin.data.tables.table import Table
from fillin.methods.base import relative_error
from fillin.methods.chained.missforest import MissForest
from fillin.methods.held_out import hide_in_rows
from fillin.rules.base import Rule
from fillin.rules.evidence import FEW_VALUES, ColumnStatistics, binomial_evidence
from fillin.rules.keys import Determined
from fillin.rules.not_applicable import NotApplicable
from fillin.rules.spelling import name_text
from fillin.rules.store import Store

Meaning = Literal["not ticked", "as above", "id", "none"]
PHRASES: dict[Meaning, str] = {
    "not ticked": "is a tick box",
    "as above": "is a heading",
    "id": "is an id",
    "none": "may be blank",
}
_MOST_HEADINGS, _UNLIKE_GAPS = 4, 0.25
_SERIAL = re.compile(r"([^\W\d]+[-_ ]?)\d{3,}")


class BlankIsAnswer(Rule):
    """A column's gaps stay, for one reason. An id may still be copied by another rule."""

    settles_all = leaves_gaps = True

    column: Any
    meaning: Meaning

    @property
    def columns(self) -> tuple[Hashable, ...]:
        return (self.column,)

    def broken(self, store: Store) -> Bools:
        return np.zeros_like(store[self.column].known)

    def narrow(self, store: Store) -> None:
        cell = store[self.column]
        cell.leave((cell.low != cell.high) | (self.meaning != "id"))

    @property
    def reason(self) -> str:
        return 'seems to be blank for "none"' if self.meaning == "none" else PHRASES[self.meaning]

    def __str__(self) -> str:
        return f"{name_text(self.column)} {PHRASES[self.meaning]}"


def find_tick_boxes(stats: ColumnStatistics, alone: bool) -> Iterator[BlankIsAnswer]:
    """Find the columns with one word, or a 1, and more blanks than the other columns have.

    A series of numbers that stands `alone` is no form, and has nothing but its gaps to fill.
    """
    rows = len(stats.values)
    single = (stats.distinct == 1) & (rows - stats.counts >= 3)
    if not single.any():
        return
    others = stats.counts[stats.distinct > 1]
    usual = max(1 - np.median(others) / rows, 0.05) if len(others) else 0.05
    blank = single & (binomial_evidence(stats.counts, rows, 1 - usual) > 4)
    blank &= stats.counts < 0.85 * (1 - usual) * rows
    blank &= stats.counts > 1  # A word that is seen once does not show that it is the only one.
    in_a_set = np.convolve(blank, [1, 0, 1])[1:-1] > 0
    for at in np.flatnonzero(blank | single & in_a_set):
        column, value = stats.columns[at], stats.tallies[at][0][0]
        # A form may give each of several options its number.
        mark = column.kind == "number" and (value == 1 or (in_a_set[at] and value in range(2, 30)))
        mark &= not alone
        if mark or column.kind == "categorical":
            yield BlankIsAnswer(column.name, "not ticked")


def find_nones(stats: ColumnStatistics, rules: Sequence[Rule]) -> Iterator[BlankIsAnswer]:
    """Find the labels that most rows lack, in a table that leaves blank what a row does not have.

    That habit shows where `rules` tie a label's blanks to another column's value. A kind of fence
    has no such companion, but the same table would not have written "none" for it.
    """
    labels = {column.name for column in stats.columns if column.kind == "categorical"}
    if not any(isinstance(rule, NotApplicable) and rule.column in labels for rule in rules):
        return
    ruled = {rule.columns[0] for rule in rules}
    others = np.array([column.name not in ruled for column in stats.columns])
    shares = stats.counts / len(stats.values)
    for at in np.flatnonzero(others & (shares < 1 / 3)):
        if stats.columns[at].name in labels and np.median(shares[others]) > 0.75:
            yield BlankIsAnswer(stats.columns[at].name, "none")


def find_headings(rows: Encoded) -> list[BlankIsAnswer]:
    """Find the first columns if they name each group of rows once, as a pivot table's do.

    The next column then names the rows, and has no gaps.
    """
    found: list[BlankIsAnswer] = []
    for column in rows.schema.columns[:_MOST_HEADINGS]:
        cells = rows.frame.cells(column.name)
        if not cells.gaps.any():
            return [
                gate
                for gate in found
                if cells.form != "float" and gate.column in rows.schema.positions
            ]
        if cells.gaps[0] or 2 * np.count_nonzero(cells.gaps) < len(cells.gaps):
            break
        values = cells.observed
        names = cells.form == "text" and (found or len(values) == len(cells.categories))
        years = cells.form != "text" and not (values % 1).any() and (np.diff(values) > 0).all()
        if len(values) < 2 or not (names or years):
            break
        found.append(BlankIsAnswer(column.name, "as above"))
    return []


def find_ids(
    stats: ColumnStatistics, rules: Sequence[Rule], tested: bool
) -> Iterator[BlankIsAnswer]:
    """Find the columns whose values name a person or a thing, and measure nothing.

    Nothing in the values of a short list of customers tells it from a list of kinds, so here the
    column's name counts too. If such a guess is `tested`, a column that can be predicted is none.
    """
    keys = {rule.key for rule in rules if isinstance(rule, Determined) and not rule.further_keys}
    for at, column in enumerate(stats.columns):
        if column.kind == "categorical":
            is_id = bool(ID_NAME.search(str(column.name))) or _are_serial(column.categories)
        elif column.kind == "number" and not column.span[1] % 1 and stats.distinct[at] > FEW_VALUES:
            is_key = column.name in keys and _is_unbroken(stats, at)
            is_id = is_key or _never_repeats(stats, at)
        else:
            continue
        is_id &= column.name not in (stats.time, stats.group)
        if is_id and not (tested and _is_predictable(stats, at)):
            yield BlankIsAnswer(column.name, "id")


def _is_predictable(stats: ColumnStatistics, at: int) -> bool:
    """Tell whether a small forest halves the error of the mean or mode, on cells like the gaps."""
    lacking, n_rows = ~stats.known[:, at], len(stats.values)
    if not lacking.any() or stats.distinct[at] == stats.counts[at]:
        return False
    gaps, run = ~stats.known & lacking[:, None], Run()
    hidden, _ = hide_in_rows(gaps, stats.known, n_rows // 5, run.rng(), longest=1 + n_rows // 50)
    if np.count_nonzero(rows := hidden[:, at].copy()) < FEW_VALUES:
        return False
    for other, values in enumerate(stats.values.T):
        # Where the gaps take whole groups, as guests take invoices, no row of their group helps.
        seen = np.isin(values, values[~lacking & ~rows])
        hidden[rows, other] |= seen[rows].mean() - seen[lacking].mean() > _UNLIKE_GAPS
    levels = np.array([len(column.categories) for column in stats.columns])
    trial = Table.of(stats.values, levels).hiding(hidden)
    others = trial.gaps & (np.arange(len(levels)) != at)  # One forest is enough.
    trial = Table.of(np.where(others, trial.centres, trial.values), levels)
    guesses = MissForest(trees=20, sweeps=1, tries=len(levels)).fill(trial, run).values[rows, at]
    return relative_error(stats.values[rows, at], guesses, trial.centres[at], levels[at] > 0) < 0.5


def _are_serial(categories: tuple[Any, ...]) -> bool:
    """Tell whether many categories are one prefix and a number, as P001 to P080 are."""
    if len(categories) <= 2 * FEW_VALUES:
        return False
    matches = [_SERIAL.fullmatch(str(category)) for category in categories[:100]]
    return all(matches) and len({match[1] for match in matches if match}) == 1


def _is_unbroken(stats: ColumnStatistics, at: int) -> bool:
    """Tell whether a column holds whole numbers that count up, as numbers given to people do."""
    steps = np.diff(stats.tallies[at][0])
    return bool(stats.steps[at] == 1 and np.mean(steps == 1) > 0.9 and len(steps) > 2 * FEW_VALUES)


def _never_repeats(stats: ColumnStatistics, at: int) -> bool:
    """Tell whether whole numbers avoid each other, and are related to no other number."""
    values = stats.tallies[at][0]
    if len(values) < stats.counts[at] or (values % 1).any():
        return False
    # By the birthday problem, measurements this close together would have collided.
    collisions = (2 / (values[4:] - values[:-4])).sum()
    if collisions < stats.bonferroni(columns=1):
        return False
    rows = stats.order[at, : len(values)]
    times = [] if stats.time is None else [stats.values[rows, stats.places[stats.time]]]
    # A year, or a place in a series.
    if any(np.mean(np.diff(order) > 0) > 0.95 for order in (rows, *times)):
        return False
    others = stats.values[rows][:, stats.numeric & (np.arange(len(stats.columns)) != at)]
    half = len(rows) // 2
    signs = np.sign(others[half : 2 * half] - others[:half])
    return not (np.abs(np.nansum(signs, axis=0)) > 4 * np.sqrt(np.nansum(signs**2, axis=0))).any()
