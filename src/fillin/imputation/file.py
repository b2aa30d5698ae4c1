"""Between a file and the pipeline: how to read rows for a saved model, and what to write."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from fillin.core.arrays import Ints
from fillin.files.document import Edits
from fillin.files.settings import ReadSettings
from fillin.imputation.absent_rows import Extended
from fillin.imputation.past_only import rounded_as_so_far
from fillin.imputation.pipeline import Filler, Outcome
from fillin.imputation.prepared import Prepared
from fillin.rules.base import Rule


def settings_for(filler: Filler, settings: ReadSettings) -> ReadSettings:
    """Read a file as the model's own was read: a few rows cannot show their codes or kinds."""
    schema = filler.schema
    columns = schema.columns if schema.named else ()
    textual = [
        c.name for c in columns if c.categories and all(isinstance(x, str) for x in c.categories)
    ]
    # Failing a record of them, the ends of a column's range hint at its decimals.
    hinted = {str(c.name): _decimals_of(c.span) for c in columns if c.kind == "number"}
    return replace(
        settings,
        decimals={name: count for name, count in hinted.items() if count}
        | (filler.source.decimals or {}),
        missing=[*(settings.missing or ()), *filler.source.missing],
        text=[*(settings.text or ()), *map(str, textual)],
        unchecked=[str(column.name) for column in columns if column.kind not in ("number", "date")],
    )


def edits_for(outcome: Outcome, mark: bool = False, every_column: bool = False) -> Edits:
    """Say what changes in the file. With `every_column`, marks do not depend on these rows."""
    schema = outcome.filler.schema
    if outcome.filler.method.drops_rows:
        return Edits(dropped=np.asarray(outcome.table.wanted.any(axis=1)))
    names, fills = schema.align(outcome.frame), outcome.changes
    fillable = [names[column.name] for column in schema.modelled if column.fill]
    if schema.past_only:
        fills = rounded_as_so_far(outcome.prepared, fills)
    return Edits(
        fills,
        exact=schema.past_only,
        marked=[name for name in fillable if mark and (every_column or name in fills)],
        bounds={names[column.name]: column.bounds for column in schema.modelled},
    )


def with_added_rows(edits: Edits, extended: Extended) -> Edits:
    """Write over the copies that stand for added rows: their times, and gaps where unfilled."""
    fills = dict(edits.fills)
    for name, (rows, times) in extended.times.items():
        if name in fills:
            order = (rows := np.append(rows, fills[name][0])).argsort()
            rows, times = rows[order], np.append(times, fills[name][1])[order]
        fills[name] = rows, times
    filled = {name: rows for name, (rows, _) in fills.items()}
    blanks = {name: np.setdiff1d(extended.added, filled.get(name, [])) for name in extended.blank}
    return replace(
        edits, fills=fills, blanks={name: rows for name, rows in blanks.items() if len(rows)}
    )


@dataclass
class Tally:
    """The gaps and fills of each column, and why gaps were left, over all batches.

    Attributes:
        fillable: the columns in which a found rule leaves gaps, so that `fill_all` can overrule it.
        guessed: the columns with fills that no rule fixed.
        thin: by column, the rows of the batches in which it is mostly fills.
        is_new_table: whether rows were added to a file that could not keep its form.
        broken, without_clues: each batch's rows that break a rule, or have nothing to go on.
    """

    rows: int = 0
    dropped: int = 0
    is_new_table: bool = False
    gaps: Counter[Hashable] = field(default_factory=Counter)
    fills: Counter[Hashable] = field(default_factory=Counter)
    reasons: dict[Hashable, str] = field(default_factory=dict)
    fillable: dict[Hashable, None] = field(default_factory=dict)
    rules: Iterable[Rule] = ()
    thin: Counter[Hashable] = field(default_factory=Counter)
    guessed: set[Hashable] = field(default_factory=set)
    broken: dict[str, list[Ints]] = field(default_factory=dict)
    without_clues: list[Ints] = field(default_factory=list)

    def add(self, prepared: Prepared, edits: Edits) -> None:
        """Count one batch."""
        frame = prepared.frame
        self.reasons |= prepared.reasons
        self.fillable |= dict.fromkeys(prepared.fillable)
        self.rules = prepared.rules
        self.thin.update(dict.fromkeys(prepared.mostly_fills, frame.n_rows))
        guessed = (prepared.table.wanted & prepared.for_method.wanted).any(axis=0)
        self.guessed.update(compress(prepared.schema.positions, np.asarray(guessed)))
        for text, rows in prepared.broken.items():
            self.broken.setdefault(text, []).append(rows + self.rows)
        self.without_clues.append(prepared.without_clues + self.rows)
        self.rows += frame.n_rows
        self.dropped += 0 if edits.dropped is None else int(edits.dropped.sum())
        self.gaps.update({name: int(frame.cells(name).gaps.sum()) for name in frame.names})
        self.gaps.update(
            {
                name: len(rows)
                for name, rows in prepared.ranges.rows.items()
                if prepared.ranges.filled
            }
        )
        self.gaps.subtract({name: len(rows) for name, rows in edits.unread.items()})
        self.fills.update({name: len(rows) for name, (rows, _) in edits.fills.items()})

    @property
    def mostly_fills(self) -> list[Hashable]:
        """The columns that got more guesses than they have values, in most of the file."""
        return [name for name, rows in self.thin.items() if 2 * rows > self.rows]


def _decimals_of(numbers: tuple[float, float]) -> int:
    return max(
        len(np.format_float_positional(x, 6, fractional=False).split(".")[1]) for x in numbers
    )
