"""Who rated what, boiled down to a few traits for each user and item."""

import numpy as np
from scipy import sparse

from fillin.arrays import Floats
from fillin.records import Record


class Traits(Record):
    """A map from the columns that a row has rated to numbers that predict its taste.

    The traits are a constant, the log count, and the row's place along the leading singular
    vectors of the normalised pattern.

    Attributes:
        loadings: (n_columns, size) float32.
        centre, scale: (size + 1,), what standardises the log count and each place.
    """

    loadings: Floats
    centre: Floats
    scale: Floats

    @classmethod
    def fit(cls, pattern: sparse.csr_array, loadings: Floats) -> "Traits":
        raw = _raw(pattern, loadings)
        spread = raw.std(axis=0)
        return cls(loadings, raw.mean(axis=0), np.where(spread > 1e-4, spread, np.inf))

    def of(self, pattern: sparse.csr_array) -> Floats:
        """Return (n_rows, size + 2) float32 traits."""
        standard = (_raw(pattern, self.loadings) - self.centre) / self.scale
        return np.column_stack([np.ones(len(standard), np.float32), standard])


def _raw(pattern: sparse.csr_array, loadings: Floats) -> Floats:
    counts = np.maximum(np.diff(pattern.indptr), 1).astype(np.float32)[:, None]
    return np.hstack([np.log(counts), pattern @ loadings / np.sqrt(counts)])


def leading_loadings(
    by_user: sparse.csr_array, by_item: sparse.csr_array, size: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return the items' and the users' loadings, by subspace iteration."""
    size = min(size, *by_user.shape)
    user_norm, item_norm = (
        np.maximum(np.diff(side.indptr), 1).astype(np.float32)[:, None] ** -0.5
        for side in (by_user, by_item)
    )
    items = rng.standard_normal((by_item.shape[0], size), np.float32)
    for _ in range(4):
        users = _orthonormal(user_norm * (by_user @ (item_norm * items)))
        items = _orthonormal(item_norm * (by_item @ (user_norm * users)))
    return item_norm * items, user_norm * users


def _orthonormal(vectors: Floats) -> Floats:
    """Return the principal axes of the vectors' span, with zeros where it has fewer."""
    precise = vectors.astype(np.float64)
    strengths, axes = np.linalg.eigh(precise.T @ precise)
    kept = strengths > 1e-8 * strengths.max(initial=0)
    return vectors @ (axes / np.sqrt(np.where(kept, strengths, np.inf))).astype(np.float32)[:, ::-1]
