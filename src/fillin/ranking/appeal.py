"""How likely a user is to take an item up and like it."""

import numpy as np

from fillin.arrays import Floats
from fillin.data.ratings import Ratings
from fillin.records import Record
from fillin.runtime import Run


class Appeal(Record):
    """Take-up, from who has what, times liking, from the predicted rating."""

    weights: Floats
    popularity: Floats
    liked: float
    spread: float

    @classmethod
    def fit(cls, ratings: Ratings, implicit: bool, run: Run) -> "Appeal":
        """Regress each item on the others."""
        taken = ratings.to_sparse(np.ones(len(ratings.items), np.float32))
        inverse = np.linalg.inv((taken.T @ taken).toarray() + 400 * np.eye(ratings.n_items))
        weights = np.eye(ratings.n_items) - inverse / inverse.diagonal()
        popularity = (ratings.item_counts + 1) / (ratings.n_users + 1)
        spread = float(ratings.values.std()) or 1.0
        return cls(weights.astype(np.float32), popularity, float(ratings.values.mean()), spread)

    def scores(self, histories: Ratings, predicted: Floats | None) -> Floats:
        """Return (users, items) scores."""
        taken = histories.to_sparse(np.ones(len(histories.items), np.float32))
        uptake = np.maximum(taken @ self.weights, 0) + 0.05 * self.popularity
        if predicted is None:
            return uptake
        return uptake / (1 + np.exp(2 * (self.liked - predicted) / self.spread))
