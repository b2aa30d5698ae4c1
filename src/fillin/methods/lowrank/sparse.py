"""softImpute for ratings, which never leave their sparse form.

The nuclear norm of Z is the least (|A|² + |B|²) / 2 with Z = AB', so ridge regressions on the
observed cells, for users and items in turn, reach softImpute's optimum. Where most cells are
gaps they take far fewer sweeps than refilling does.
"""

from dataclasses import replace
from typing import Annotated

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.runtime import Run, blocks
from fillin.data.ratings.matrix import Ratings
from fillin.data.ratings.products import product_at
from fillin.methods.lowrank.biscale import BiScale
from fillin.methods.lowrank.solver import HELD_OUT, best_along
from fillin.methods.rating_model import RatingModel
from fillin.numerics.ridge import Regressors, regress
from fillin.numerics.svd import subspace_iteration

_PATH = 0.7 ** np.arange(1, 20)
_SWEEPS_A_STOP = 3
_LEAST_SHRINKAGE = 1e-3  # Keeps the regression of a user with few ratings solvable in float32.
_ROWS_A_BLOCK = 256


class SoftFactors(RatingModel):
    """Residual ratings are `unit * users @ items.T`, from float32 factors.

    Attributes:
        shrinkage: in that unit.
    """

    biscale: BiScale
    users: Annotated[Floats, "f4 (users, rank)"]
    items: Annotated[Floats, "f4 (items, rank)"]
    unit: float
    shrinkage: float

    @classmethod
    def fit(
        cls,
        ratings: Ratings,
        biscale: BiScale,
        rank: int,
        shrinkage: float | None,
        tolerance: float,
        iterations: int,
        run: Run,
    ) -> "SoftFactors":
        """Fit to what `biscale` leaves, choosing the shrinkage if there is none."""
        residuals = biscale.residuals(ratings)
        unit = float(np.sqrt(np.mean(residuals.values**2))) or 1.0
        residuals = replace(residuals, values=residuals.values / unit, times=None)
        items = run.rng(0).standard_normal((ratings.n_items, rank), np.float32)
        if shrinkage is None:
            shrinkage, items = _choose(residuals, items, run)
        else:
            shrinkage /= unit
        shrinkage = max(shrinkage, _LEAST_SHRINKAGE)
        by_item, users = residuals.transposed(), _factors(residuals, items, shrinkage, run)
        for _ in run.track(range(iterations), "Factorising"):
            before = users, items
            items = _factors(by_item, users, shrinkage, run)
            users = _factors(residuals, items, shrinkage, run)
            if _relative_change(before, (users, items)) <= tolerance:
                break
        return cls(biscale, users, items, unit, shrinkage)

    def predict(self, users: Ints, items: Ints, run: Run, times: Floats | None = None) -> Floats:
        residuals = self.unit * product_at(self.users, self.items, users, items).astype(np.float64)
        return self.biscale.restore(residuals, users, items)

    def rows(self, users: Ints, run: Run) -> Floats:
        residuals = self.unit * (self.users[users] @ self.items.T).astype(np.float64)
        return self.biscale.restore(residuals, users[:, None], np.arange(len(self.items)))

    def fold_in(self, newcomers: Ratings, run: Run) -> RatingModel:
        biscale = self.biscale.for_rows(newcomers)
        residuals = replace(newcomers, values=biscale.residuals(newcomers).values / self.unit)
        users = _factors(residuals, self.items, self.shrinkage, run)
        return replace(self, biscale=biscale, users=users)


def _choose(residuals: Ratings, noise: Floats, run: Run) -> tuple[float, Floats]:
    """Return the shrinkage that predicts held-out ratings best, and the items' factors there."""
    hidden = run.rng(1).random(len(residuals.values)) < HELD_OUT
    by_user, held = residuals.where(~hidden), residuals.where(hidden)
    by_item, items = by_user.transposed(), np.zeros_like(noise)

    def visit(shrinkage: float) -> tuple[float, tuple[float, Floats]]:
        nonlocal items
        # A component that more shrinkage took to zero cannot grow back by itself.
        items = items + np.float32(0.1) * noise
        for _ in range(_SWEEPS_A_STOP):
            users = _factors(by_user, items, shrinkage, run)
            items = _factors(by_item, users, shrinkage, run)
        misses = held.values - product_at(users, items, held.users, held.items)
        return float(np.linalg.norm(misses)), (shrinkage, items)

    matrix = residuals.to_sparse()
    leading = subspace_iteration(lambda axis: matrix.T @ (matrix @ axis), noise[:, :1], 8)
    greatest = np.linalg.norm(matrix @ leading)
    return best_along(np.maximum(greatest * _PATH, _LEAST_SHRINKAGE).tolist(), visit, run)


def _factors(ratings: Ratings, others: Floats, shrinkage: float, run: Run) -> Floats:
    """Regress each row's values on the factors of its columns."""
    design = Regressors(others, np.zeros(len(others), np.float32), np.ones(len(others), np.float32))
    values = ratings.values.astype(np.float32)

    def regress_block(rows: slice) -> Floats:
        starts = ratings.starts[rows.start : rows.stop + 1]
        weight = np.full(len(starts) - 1, 1 / shrinkage, np.float32)
        zeros = np.zeros((len(weight), others.shape[1]), np.float32)
        return regress((starts, ratings.items, values), design, weight, zeros, zeros, zeros).mean

    size = min(_ROWS_A_BLOCK, ratings.n_users // 4 + 1)
    return np.vstack(run.map(regress_block, blocks(ratings.n_users, size)))


def _relative_change(old: tuple[Floats, Floats], new: tuple[Floats, Floats]) -> float:
    """Return |new - old|² / |old|² for two products of factors, without forming either."""

    def squared_norm(left: Floats, right: Floats) -> float:
        return float(np.vdot(left.T @ left, right.T @ right))

    left = np.hstack([new[0] - old[0], old[0]])
    right = np.hstack([new[1], new[1] - old[1]])
    return squared_norm(left, right) / max(squared_norm(*old), 1e-9)
