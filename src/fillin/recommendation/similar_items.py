"""Which items are alike: had by the same users, and liked or disliked by the same ones."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.runtime import Run
from fillin.data.ratings.attributes import Attributes
from fillin.data.ratings.matrix import Ratings
from fillin.data.ratings.products import times_sparse
from fillin.methods.baselines import Offsets
from fillin.numerics.linear import nonnegative_least_squares
from fillin.numerics.top_k import top_columns
from fillin.recommendation.collaborative import Interactions

# Each item is presumed to have this many more users, shared with no other, so that two rare
# items are not twins by chance.
_UNSHARED = 5
# An item with fewer users than this borrows those of as many items with attributes like its own.
_FEW = 20
# Likeness in attributes is raised to this power, so that near twins lead.
_SHARPNESS = 2
# A twin with no users scores this much.
_UNTRIED = 0.2
# Attributes are weighed on this many of the commonest items.
_WEIGHING_ITEMS = 1000


@dataclass(frozen=True)
class ItemSimilarity:
    """Matrices with item columns of about unit length, each as it is and transposed.

    Attributes:
        count: the number of views, not counting one of attributes.
        content: the like for the attributes.
        lack: (n_items,), from 1 for an item with no users to 0 for one with enough.
    """

    views: list[tuple[Ratings, Ratings]]
    count: int
    content: tuple[Ratings, Ratings] | None = None
    lack: Floats | None = None

    @classmethod
    def of(
        cls, ratings: Ratings, implicit: bool, attributes: Attributes | None
    ) -> "ItemSimilarity":
        """Prepare the interactions and, where there are ratings, the bias model's residuals."""
        implicit = implicit or ratings.is_yes_no
        ratings = ratings.where(ratings.values > 0) if implicit else ratings
        views = [Interactions(replace(ratings, values=np.ones(len(ratings.values)))).weighted]
        if not implicit and (offsets := Offsets.fit(ratings)).noise:
            residuals = offsets.residuals(ratings, Run())
            views.append(replace(residuals, values=residuals.values / offsets.noise))
        pairs = [(unit, unit.transposed()) for unit in map(_unit_columns, views)]
        if attributes and not attributes.are_weighted:
            tokens, counts = attributes.tokens.weights, ratings.item_counts
            shares = _UNSHARED / (counts + _UNSHARED) * len(views) / len(attributes.columns)
            tokens = replace(tokens, values=tokens.values * np.sqrt(shares)[tokens.users])
            return cls([*pairs, (tokens.transposed(), tokens)], len(views))
        content = _weighted(attributes.vectors(), pairs[0][1]) if attributes else None
        lack = (1 - ratings.item_counts / _FEW).clip(0)
        return cls(pairs, len(views), (content.transposed(), content) if content else None, lack)

    def scores(self, items: Ints, run: Run) -> Floats:
        """Return (items, n_items): the mean of the views' cosines."""
        asked, untried = [columns.of_users(items) for _, columns in self.views], np.zeros(1)
        if self.content and self.lack is not None:
            alike = (
                times_sparse(self.content[1].of_users(items), self.content[0], run) ** _SHARPNESS
            )
            lenders, shares = top_columns(alike * (1 - self.lack), _FEW, floor=0.0)
            shares *= self.lack[items, None] / shares.sum(axis=1, keepdims=True).clip(1e-9)
            starts = np.arange(len(items) + 1) * lenders.shape[1]
            loans = Ratings(starts, lenders.clip(0).ravel(), shares.ravel(), len(self.lack))
            loans = loans.where(loans.values > 0).to_sparse()
            asked = [
                own.beside(Ratings.from_sparse(loans @ columns.to_sparse()))
                for own, (_, columns) in zip(asked, self.views, strict=True)
            ]
            untried = _UNTRIED * alike * self.lack
        cosines = [
            times_sparse(own, view[0], run) for own, view in zip(asked, self.views, strict=True)
        ]
        return (np.sum(cosines, axis=0) / self.count + untried).clip(max=1)


def _weighted(parts: list[Any], by_users: Ratings) -> Ratings:
    """Join the attributes' vectors, each weighted by how well it foretells shared users."""
    from scipy.sparse import hstack

    common = np.argsort(-by_users.user_counts, kind="stable")[:_WEIGHING_ITEMS]
    common = common[by_users.user_counts[common] > 0]
    pairs = np.triu_indices(len(common), 1)
    sides = (part[common] for part in (by_users.to_sparse(), *parts))
    cosines = np.array([(side @ side.T).toarray()[pairs] for side in sides], np.float64)
    cosines -= cosines.sum(axis=1, keepdims=True) / max(len(pairs[0]), 1)
    gram = cosines @ cosines.T + np.eye(len(cosines))
    weights = nonnegative_least_squares(gram[1:, 1:], gram[0, 1:]) + 1e-4
    scaled = [part * share**0.5 for part, share in zip(parts, weights / weights.sum(), strict=True)]
    return Ratings.from_sparse(hstack(scaled, format="csr", dtype=np.float32))


def _unit_columns(view: Ratings) -> Ratings:
    squares = np.bincount(view.items, view.values**2, minlength=view.n_items)
    values = view.values / np.sqrt(squares + _UNSHARED)[view.items]
    return replace(view, values=values.astype(np.float32))
