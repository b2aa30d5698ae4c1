"""How much work `auto` does, decided by the table's shape and never by the clock."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from fillin.data.tables.table import Table
from fillin.methods.auto.learners.forests import FEWEST_TREES

Effort = Literal["fast", "normal", "best"]

_LEAST_ROWS = 5000
_MOST_MIXTURE_NUMBERS = 64
_ROWS_A_COMPONENT = 12


@dataclass(frozen=True)
class Budget:
    """The learners of a stack, and their sizes.

    Attributes:
        normals: the scale of each single normal; a mixture starts from one of them.
        mixtures: the scale and the number of components of each kind of mixture.
        folds: each joint model is fitted this many times, each time without one fold of the rows.
        mixture_repeats: how often that is repeated for mixtures, whose fits vary by chance.
        mixture_passes: how many times EM reads each row.
        categories: how many of a column's categories the joint models tell apart.
        trees: the size of a forest. `budget_for` lowers it for a large table.
        leaves: about how many leaves all forests may have together, which bounds a model's size.
        cells: how many to learn from. Further rows are filled as new rows.
    """

    normals: tuple[str, ...]
    mixtures: tuple[tuple[str, int], ...]
    folds: int
    mixture_repeats: int
    mixture_passes: int
    categories: int
    trees: int
    leaves: int
    cells: int

    def rows(self, table: Table) -> int:
        """Return how many rows to learn from."""
        return max(_LEAST_ROWS, self.cells // table.n_columns)

    def least_leaf(self, table: Table) -> int:
        """Return the size below which leaves would outgrow their allowance."""
        return int(np.ceil(self.trees * table.values.size / self.leaves))


_NORMAL = Budget(
    normals=("plain", "power", "log"),
    mixtures=(("plain", 16), ("log", 16), ("power", 64)),
    folds=4,
    mixture_repeats=3,
    mixture_passes=4,
    categories=20,
    trees=48,
    leaves=3_000_000,
    cells=1_000_000,
)
_FAST = Budget(
    normals=("plain", "power"),
    mixtures=(("power", 32),),
    folds=3,
    mixture_repeats=1,
    mixture_passes=4,
    categories=10,
    trees=16,
    leaves=1_000_000,
    cells=300_000,
)
_BEST = Budget(
    normals=("plain", "power", "log"),
    mixtures=(("plain", 16), ("plain", 64), ("log", 16), ("power", 32), ("power", 128)),
    folds=5,
    mixture_repeats=5,
    mixture_passes=10,
    categories=32,
    trees=150,
    leaves=20_000_000,
    cells=4_000_000,
)
_BUDGETS = {"fast": _FAST, "normal": _NORMAL, "best": _BEST}


def budget_for(table: Table, effort: Effort, whole_width: int) -> Budget:
    """Fit an effort to a table, which may be one part of a table `whole_width` columns wide."""
    budget = _BUDGETS[effort]
    parts = max(1, whole_width // table.n_columns)
    budget = replace(budget, leaves=budget.leaves // parts, cells=budget.cells // parts)
    if parts > 4 and effort != "best":  # Each joint model must predict very many columns.
        mixtures = tuple(mix for mix in budget.mixtures if mix[0] in _FAST.normals)
        budget = replace(budget, normals=_FAST.normals, mixtures=mixtures)
    rows = min(table.n_rows, budget.rows(table))
    numbers = int(np.count_nonzero(table.levels == 0))
    row_cost = numbers**2 + np.mean(table.gaps[:, table.levels == 0].sum(axis=1) ** 3)

    # Larger data is steadier, so that smaller ensembles lose little.
    tree_load = parts * rows * table.n_columns * max(1, table.n_columns / 32) / 80_000
    trees = max(FEWEST_TREES, round(budget.trees / np.clip(tree_load**0.25, 1, 3)))
    mixture_load = parts * rows * row_cost * max(1, table.n_columns / 24) / 3e6
    repeats = max(1, round(budget.mixture_repeats / max(1, mixture_load)))
    most = max(16, 2 ** int(np.log2(max(1, rows / _ROWS_A_COMPONENT))))
    mixtures = tuple((scale, min(size, most)) for scale, size in budget.mixtures)
    if mixture_load > 10 * budget.mixture_repeats:
        mixtures = (("power", 16),)
    too_wide = rows < max(20, 4 * numbers) or numbers > _MOST_MIXTURE_NUMBERS
    if too_wide or mixture_load > 100 * budget.mixture_repeats:
        mixtures = ()
    passes = budget.mixture_passes + budget.mixture_repeats - repeats  # Fewer must each be better.
    return replace(
        budget, trees=trees, mixtures=mixtures, mixture_repeats=repeats, mixture_passes=passes
    )
