"""The Adam optimiser (Kingma and Ba, 2015)."""

import numpy as np

from fillin.core.arrays import Floats


class Adam:
    """Running means of a gradient and of its square, which forget at the rates `decays`."""

    def __init__(self, decays: tuple[float, float]) -> None:
        self.decays, self.steps = decays, 0
        self.mean: Floats | float = 0.0
        self.square: Floats | float = 0.0

    def direction(self, gradient: Floats) -> Floats:
        """Return the step to take along a gradient, at a learning rate of 1."""
        (first, second), self.steps = self.decays, self.steps + 1
        self.mean = first * self.mean + (1 - first) * gradient
        self.square = second * self.square + (1 - second) * gradient**2
        scale = np.sqrt(self.square / (1 - second**self.steps)) + 1e-8
        return self.mean / (1 - first**self.steps) / scale
