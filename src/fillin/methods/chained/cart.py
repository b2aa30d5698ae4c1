"""Draw each gap from the rows that share its leaf in a tree (Burgette and Reiter, 2010)."""

from typing import Annotated

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.runtime import Run
from fillin.methods.chained.binning import Binning
from fillin.methods.chained.driver import KEEP, Chain, ColumnModel, Conditional
from fillin.methods.chained.method import ChainedMethod
from fillin.methods.chained.regression import Equation
from fillin.methods.chained.terms import BoxCox
from fillin.numerics.trees.forest import Trees, TreeSettings


class CART(ChainedMethod):
    """The value of a random row from the same leaf of a decision tree.

    Attributes:
        min_leaf: the fewest rows in a leaf.
        min_gain: the share of a column's variation that a split must explain.
    """

    name = "cart"

    min_leaf: int = 5
    min_gain: float = 1e-4

    def conditional(
        self, chain: Chain, column: int, equation: Equation, scale: BoxCox | None = None
    ) -> Conditional:
        return Leaves(chain, column, equation, self)


class LeafColumn(ColumnModel):
    """One tree, and its training rows' `values` in order of their `leaves`."""

    binning: Binning
    tree: Trees
    leaves: Annotated[Ints, "(n+1) below nodes"]
    values: Annotated[Floats, "(n+1)"]

    def fill(self, rows: Floats, run: Run) -> Floats:
        reached = self.tree.leaves(self.binning.apply(rows))
        first, end = (self.leaves.searchsorted(reached, side) for side in ("left", "right"))
        return self.values[run.rng().integers(first, end)]

    def known_sizes(self) -> dict[str, int]:
        return {"nodes": len(self.tree.splits)}


class Leaves(Conditional):
    """The value of a row in the same leaf, in a tree on the columns that an equation reads."""

    def __init__(self, chain: Chain, column: int, equation: Equation, method: CART) -> None:
        super().__init__(column)
        table, leaf, self._rows = chain.table, method.min_leaf, equation.rows
        self._predictors = np.flatnonzero(chain.design.depends[:, equation.features].any(axis=1))
        variation = float(len(self._rows))  # Trees see numbers in standard units.
        if table.levels[column]:
            variation -= (table.category_counts(column) ** 2).sum() / len(self._rows)
        # As in rpart, a node is split only if it could fill three leaves.
        gain = float(method.min_gain * variation)
        self._settings = TreeSettings(
            1, table.n_columns, leaf, least_split=3 * leaf, sample=1.0, least_gain=gain
        )
        self.name = f"a decision tree with at least {leaf} rows in a leaf"

    def draw(self, chain: Chain, rows: Ints) -> Floats:
        learner, _, _ = chain.bins.learner(self.column, self._predictors, self._rows, rows)
        donors = learner.draw_donors(self._settings, chain.rng.bit_generator.random_raw(1))
        return chain.completed[self.column].take(donors)

    def keep(self, chain: Chain) -> ColumnModel:
        column, rows = self.column, self._rows
        learner, binning, _ = chain.bins.learner(column, self._predictors, rows, rows[:0])
        tree = learner.grow(self._settings, chain.run.child(KEEP, column), keep=True).trees
        assert tree is not None
        leaves = tree.leaves(chain.bins.bins[rows])
        order = np.argsort(leaves, kind="stable")
        return LeafColumn(binning, tree, leaves[order], chain.completed[column][rows[order]])
