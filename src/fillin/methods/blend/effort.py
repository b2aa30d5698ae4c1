"""How much work `auto` does, decided by the table's shape and never by the clock."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from fillin.data.table import Table

Effort = Literal["fast", "normal", "best"]

_LEAST_ROWS = 5000
_MOST_MIXTURE_NUMBERS = 64


@dataclass(frozen=True)
class Plan:
    """The members of a blend, and their sizes.

    Attributes:
        normals: the scale of each single normal.
        mixtures: the scale and the number of components of each kind of mixture.
        mixture_folds, mixture_repeats: each kind is fitted this many times, without one fold.
        trees: the size of each forest.
        leaves: about how many leaves all forests may have together, which bounds a model's size.
        cells: how many to learn from. Further rows are filled as new rows.
    """

    normals: tuple[str, ...]
    normal_folds: int
    mixtures: tuple[tuple[str, int], ...]
    mixture_folds: int
    mixture_repeats: int
    mixture_iterations: int
    trees: int
    leaves: int
    cells: int

    def rows(self, table: Table) -> int:
        """Return how many rows to learn from."""
        return max(_LEAST_ROWS, self.cells // table.n_columns)

    def least_leaf(self, table: Table) -> int:
        """Return the size below which leaves would outgrow their allowance."""
        return int(np.ceil(self.trees * table.values.size / self.leaves))


_PLANS = {
    "fast": Plan(("plain", "power"), 4, (("power", 32),), 3, 1, 7, 16, 1_000_000, 300_000),
    "normal": Plan(
        ("plain", "power", "log"),
        8,
        (("plain", 16), ("log", 16), ("power", 64)),
        4,
        3,
        10,
        64,
        3_000_000,
        1_000_000,
    ),
    "best": Plan(
        ("plain", "power", "log"),
        10,
        (("plain", 16), ("plain", 64), ("log", 16), ("power", 32), ("power", 128)),
        5,
        6,
        14,
        250,
        20_000_000,
        4_000_000,
    ),
}


def plan_for(table: Table, effort: Effort, whole_width: int) -> Plan:
    """Fit an effort to a table, which may be one part of a table `whole_width` columns wide."""
    plan = _PLANS[effort]
    parts = max(1, whole_width // table.n_columns)
    plan = replace(plan, leaves=plan.leaves // parts, cells=plan.cells // parts)
    rows = min(table.n_rows, plan.rows(table))
    numbers = np.count_nonzero(table.levels == 0)
    gaps = numbers * np.count_nonzero(table.gaps) / table.gaps.size

    # Larger data is steadier, so that smaller ensembles lose little.
    tree_load = parts * rows * table.n_columns * max(1, table.n_columns / 32) / 150_000
    trees = round(plan.trees / np.clip(np.sqrt(tree_load), 1, 3))
    mixture_load = parts * rows * (numbers**2 + gaps**3) * max(1, table.n_columns / 24) / 3e6
    repeats = max(1, round(plan.mixture_repeats / max(1, mixture_load)))
    mixtures = plan.mixtures
    if mixture_load > 10 * plan.mixture_repeats:
        mixtures = (("power", 16),)
    if rows < 20 or numbers > _MOST_MIXTURE_NUMBERS or mixture_load > 100 * plan.mixture_repeats:
        mixtures = ()
    return replace(plan, trees=trees, mixtures=mixtures, mixture_repeats=repeats)
