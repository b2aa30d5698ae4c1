"""The matrix of features, by pair of user and candidate, that the re-ranker takes."""

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints


class PairFeatures:
    """Features of (users, k) pairs, gathered one kind at a time.

    Attributes:
        priors: each feature's slope before anything is learnt.
        of_content: whether a feature means anything for an item with no events.
        is_repeat: the pairs whose user has had the item, where repeats are modelled.
    """

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._shape = shape
        self._parts: list[Floats] = []
        self.priors: list[float] = []
        self.of_content: list[bool] = []
        self.is_repeat: Bools = np.zeros(shape, bool)

    def add(self, values: Floats, prior: float = 0.0, of_content: bool = False) -> None:
        """Add features whose last two axes broadcast to the pairs."""
        values = values.reshape(int(np.prod(values.shape[:-2])), *values.shape[-2:])
        self._parts.append(np.broadcast_to(values, (len(values), *self._shape)))
        self.priors += [prior] * len(values)
        self.of_content += [of_content] * len(values)

    def add_logs(
        self, values: Floats | Ints, floor: float, prior: float = 0.0, of_content: bool = False
    ) -> None:
        """Add the logarithms of features, in which differences well under `floor` are lost."""
        values = np.maximum(values, 0, dtype=np.float32, order="C")
        values += floor
        self.add(np.log(values, out=values), prior, of_content)

    def matrix(self) -> Floats:
        """Return (features, pairs) float32."""
        return np.concatenate(self._parts, dtype=np.float32).reshape(len(self.priors), -1)
