"""Which items are alike: had by the same users, and liked or disliked by the same ones."""

from dataclasses import dataclass, replace

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.runtime import Run
from fillin.data.ratings.attributes import Tokens
from fillin.data.ratings.matrix import Ratings
from fillin.data.ratings.products import times_sparse
from fillin.methods.baselines import Offsets
from fillin.recommendation.collaborative import Interactions

# Each item is presumed to have this many more users, shared with no other, so that two rare
# items are not twins by chance.
_UNSHARED = 5


@dataclass(frozen=True)
class ItemSimilarity:
    """Matrices with item columns of about unit length, each as it is and transposed.

    Attributes:
        count: the number of views, not counting the attributes, which fill out the others.
    """

    views: list[tuple[Ratings, Ratings]]
    count: int

    @classmethod
    def of(cls, ratings: Ratings, implicit: bool, tokens: Tokens | None = None) -> "ItemSimilarity":
        """Prepare the interactions and, where there are ratings, the bias model's residuals."""
        implicit = implicit or ratings.is_yes_no
        ratings = ratings.where(ratings.values > 0) if implicit else ratings
        views = [Interactions(replace(ratings, values=np.ones(len(ratings.values)))).weighted]
        if not implicit and (offsets := Offsets.fit(ratings)).noise:
            residuals = offsets.residuals(ratings, Run())
            views.append(replace(residuals, values=residuals.values / offsets.noise))
        units = list(map(_unit_columns, views))
        if tokens:
            # Attributes count for more, the fewer users an item has.
            weights, counts = tokens.weights, ratings.item_counts[tokens.weights.users]
            weight = _UNSHARED / (counts + _UNSHARED) * len(units) / tokens.n_columns
            units.append(replace(weights, values=weights.values * np.sqrt(weight)).transposed())
        return cls([(unit, unit.transposed()) for unit in units], len(views))

    def scores(self, items: Ints, run: Run) -> Floats:
        """Return (items, n_items): the mean of the views' cosines."""
        cosines = [times_sparse(columns.of_users(items), rows, run) for rows, columns in self.views]
        return np.sum(cosines, axis=0) / np.float32(self.count)


def _unit_columns(view: Ratings) -> Ratings:
    squares = np.bincount(view.items, view.values**2, minlength=view.n_items)
    values = view.values / np.sqrt(squares + _UNSHARED)[view.items]
    return replace(view, values=values.astype(np.float32))
