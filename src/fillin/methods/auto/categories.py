"""Let donors that agree with a row vote on its category, beside the stack."""

from dataclasses import replace

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.methods.auto.column import Prediction
from fillin.methods.auto.matching import NEAR_SHARE, DonorPool, Donors
from fillin.methods.auto.stacking import credibility


class Vote:
    """A stack's prediction of a categorical column, whose features stand for the `codes`."""

    def __init__(self, stacked: Prediction, pool: DonorPool, column: int, codes: Ints) -> None:
        self.stacked, self.codes, meta = stacked, codes, stacked.meta
        # A huge scale makes the distance between two category codes count for nothing.
        centre, scale = np.zeros(len(meta.cells)), np.full(len(meta.cells), 1e30)
        self.candidates = Donors(pool, column, meta.cells, meta.donors_by_row(), centre, scale)

    def fit(self, rng: np.random.Generator) -> tuple[Floats | None, Prediction]:
        """Return the coefficients that weigh the donors, if they help, and the prediction."""
        meta, shares = self.stacked.meta, self.stacked.mean
        rows, truth = rng.permutation(meta.seen), self.candidates.values
        masses = (1 - NEAR_SHARE) * ((shares * meta.truth).sum(axis=1) + 1e-3)
        agreement = self.candidates.fit(rows, truth, np.zeros(len(truth)), masses)
        if agreement is not None:
            voted = self.predict(agreement)
            if credibility((voted.mean - shares)[rows], (meta.truth - shares)[rows]) == 1:
                return agreement, voted
        return None, self.stacked

    def predict(self, agreement: Floats) -> Prediction:
        """Mix the donors' categories into the stack's probabilities."""
        weights, shares = self.candidates.weigh(agreement)[0], self.stacked.mean
        rows, trees = np.nonzero(weights)
        values = self.candidates.values[self.candidates.donors[rows, trees]]
        slots = self.codes.searchsorted(values).clip(max=len(self.codes) - 1)
        votes = weights[rows, trees] * (self.codes[slots] == values)
        votes = np.bincount(rows * len(self.codes) + slots, votes, shares.size)
        mixed = shares * (1 - weights.sum(axis=1, keepdims=True)) + votes.reshape(shares.shape)
        return replace(self.stacked, mean=mixed)
