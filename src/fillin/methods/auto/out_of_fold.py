"""The meta-features of the training rows: out of fold for a value, and in full for a gap."""

from collections.abc import Sequence
from itertools import islice, product

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.core.runtime import Run, blocks
from fillin.data.tables.table import Table
from fillin.methods.auto.base_learners import BaseLearners
from fillin.methods.auto.held_out import HeldOut
from fillin.methods.auto.joint_models import OutOfFold
from fillin.methods.auto.learners.base import MetaFeatures

_BLOCK_ROWS = 8192
_FEW_VALUES = 12
_JITTER = 2.0  # In standard errors of a mean, which is about how far folds differ.
_MOST_PREDICTIONS = 8_000_000  # Of gaps with a column hidden, for one member at one time.


class TrainingRows:
    """A table, and how its joint models complete it."""

    def __init__(
        self, table: Table, base: BaseLearners, members: Sequence[OutOfFold], run: Run
    ) -> None:
        self.table, self.base, self.members, self.run = table, base, members, run
        features = members[0].features
        self.gaps = np.isnan(features)
        # The last take longest, and so go first.
        completed = run.map(lambda member: member.ensemble.complete(features), members[::-1])
        self.completed = np.array(completed[::-1])
        self.consensus = base.consensus(self.completed)
        distinct = [len(np.unique(table.observed(column))) for column in range(table.n_columns)]
        self.is_smooth = (table.levels == 0) & (np.array(distinct) > _FEW_VALUES)
        self.smooth_counts = np.count_nonzero(~table.gaps & self.is_smooth, axis=1)

    def column_blocks(self, columns: Bools) -> list[slice]:
        """Cut the chosen columns, and those between, into blocks small enough for memory."""
        chosen = np.flatnonzero(columns)
        if not len(chosen):
            return []
        size = max(self.run.threads, _MOST_PREDICTIONS // (int(np.count_nonzero(self.gaps)) + 1))
        parts = blocks(chosen[-1] + 1 - chosen[0], size)
        return [slice(chosen[0] + part.start, chosen[0] + part.stop) for part in parts]

    def hold_out(self, columns: slice, rows: Ints, gaps: Bools) -> list["HeldOutBlock"]:
        """Predict some rows through (r, q) `gaps`, with each of some columns hidden in turn."""
        starts = self.base.indicators.starts[columns.start : columns.stop + 1]
        parts, last = blocks(len(rows), _BLOCK_ROWS), self.members[-1]

        def predict(job: tuple[slice, OutOfFold]) -> HeldOut:
            part, member = job
            found = member.hold_out(rows[part], gaps[part], starts, with_others=member is last)
            return found._replace(own=member.ensemble.scale.backward(found.own))

        found = iter(self.run.map(predict, product(parts, self.members[::-1])))
        return [
            HeldOutBlock(
                columns.start, rows[part], gaps[part], [*islice(found, len(self.members))][::-1]
            )
            for part in parts
        ]

    def meta_features(self, column: int, held: list["HeldOutBlock"], run: Run) -> MetaFeatures:
        """Return a column's meta-features, also hiding what tends to go missing with it."""
        table, indicators = self.table, self.base.indicators
        seen, own, gaps = ~table.gaps[:, column], indicators.of(column), self.gaps.copy()
        if (hidden := _simulated_gaps(table, column, run)) is not None:
            gaps[seen] |= hidden[:, indicators.column]
            rows = np.flatnonzero(seen)[hidden.any(axis=1)]
            held = held + self.hold_out(slice(column, column + 1), rows, gaps[rows])
        predictions, consensus = self.completed[:, :, own].copy(), self.consensus.copy()
        for block in held:
            block.write(column, seen, predictions, consensus)
        # A row with few values gets the same completion as all such rows of its fold. Without
        # noise, trees would learn to tell the folds apart, which says nothing about a real gap.
        uninformed = seen & (self.smooth_counts <= self.is_smooth[column])
        if hidden is not None or uninformed.any():
            jittered = gaps & (uninformed[:, None] | ~self.gaps)
            noise = run.rng(1).standard_normal(np.count_nonzero(jittered))
            consensus[jittered] += _JITTER / np.sqrt(table.n_rows) * noise
        gaps[:, own] = True
        return self.base.assemble(column, table.values, predictions, consensus, gaps)


class HeldOutBlock:
    """What each member `found` for some rows, with each column from the `first` hidden in turn."""

    def __init__(self, first: int, rows: Ints, gaps: Bools, found: list[HeldOut]) -> None:
        self.first, self.rows, self.starts = first, rows, found[0].starts
        self.own, self.others = np.array([member.own for member in found]), found[-1].others
        places, features = gaps.nonzero()
        self.gap_rows = rows[places]
        self.gap_cells = self.gap_rows * gaps.shape[1] + features

    def write(self, column: int, seen: Bools, predictions: Floats, consensus: Floats) -> None:
        """Put the rows that have a column into its (m, n, k) predictions and (n, q) consensus."""
        turn, having = column - self.first, np.flatnonzero(seen[self.rows])
        own = self.own[:, :, self.starts[turn] : self.starts[turn + 1]]
        predictions[:, self.rows[having]] = own.take(having, axis=1)
        changed = np.flatnonzero(seen[self.gap_rows])
        consensus.put(self.gap_cells[changed], self.others[turn, changed])


def _simulated_gaps(table: Table, column: int, run: Run) -> Bools | None:
    """For each row that has a column, choose other cells to hide while predicting it, if any.

    Columns that tend to go missing along with it are hidden as they are in a random row that
    lacks it. Otherwise the stack would lean on them, and its errors would look too small.
    """
    lacking = table.gaps[table.gaps[:, column]]
    if not len(lacking):
        return None
    n_having, together = table.counts[column], lacking.sum(axis=0)
    there, here = together / len(lacking), (table.n_rows - table.counts - together) / n_having
    overall = 1 - table.counts / table.n_rows
    noise = np.sqrt(overall * (1 - overall) * (1 / len(lacking) + 1 / n_having))
    excess = (there - here) / np.maximum(there * (1 - here), 1e-9)
    chances = np.where(there - here > 4 * noise, excess, 0)
    chances[column] = 0
    if not chances.any():
        return None
    rng = run.rng()
    known = ~table.gaps[~table.gaps[:, column]]
    examples = rng.choice(lacking, len(known)) & known
    return examples & (rng.random((n_having, 1)) < chances)
