from dataclasses import dataclass

import numpy as np
import pytest

from fillin.core.runtime import start
from fillin.data.ratings.entries import Entries


@pytest.fixture
def run():
    with start(0, 2) as opened:
        yield opened


@dataclass
class Split:
    """A full matrix, of which a model sees some cells and is scored on the rest."""

    matrix: np.ndarray
    seen: np.ndarray
    times: np.ndarray | None = None

    @property
    def ratings(self):
        times = None if self.times is None else self.times[self.seen]
        cells = np.nonzero(self.seen)
        return Entries(*cells, self.matrix[cells], self.matrix.shape, times).merged(False)[0]

    @property
    def pairs(self):
        return np.nonzero(~self.seen)

    def error(self, model, run, times=None):
        predicted = model.predict(*self.pairs, run, times)
        return np.sqrt(np.mean((predicted - self.matrix[~self.seen]) ** 2))


@pytest.fixture
def split():
    def hide(matrix, share_seen, times=None):
        return Split(matrix, np.random.default_rng(1).random(matrix.shape) < share_seen, times)

    return hide


@pytest.fixture
def tastes():
    """Make biases and three factors, of total variance 1.25, plus noise of a known deviation."""

    def make(users, items, noise):
        rng = np.random.default_rng(0)
        biases = 0.5 * rng.normal(size=(users, 1)) + 0.5 * rng.normal(size=items)
        products = 0.5 * rng.normal(size=(users, 3)) @ rng.normal(size=(3, items))
        return 3 + biases + products + noise * rng.normal(size=(users, items))

    return make
