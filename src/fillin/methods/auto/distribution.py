"""The predictive distribution of some cells of one column of numbers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fillin.core.arrays import Floats


@dataclass(frozen=True)
class PredictiveDistribution:
    """For each of r cells, a mixture of its donors' values and of `centre + scale * residual`.

    Attributes:
        centre, scale: (r,).
        residuals: (2, c), probabilities and the residual's quantiles at them.
        values, weights: (r, d), the donors'. The residual gets the weight that they leave.
    """

    centre: Floats
    scale: Floats
    residuals: Floats
    values: Floats
    weights: Floats

    def cdf(self, limits: Floats) -> Floats:
        """Return the probability of a value up to each of (r, e) limits, or of (e,) ascending."""
        ratios = (limits - self.centre[:, None]) / self.scale[:, None]
        smooth = self._rest * np.interp(ratios, self.residuals[1], self.residuals[0], 0, 1)
        if limits.ndim == 2:
            return smooth + np.einsum(
                "rd,red->re", self.weights, self.values[:, None] <= limits[..., None]
            )
        rows, width = len(self.centre), len(limits) + 1
        bins = limits.searchsorted(self.values) + width * np.arange(rows)[:, None]
        mass = np.bincount(bins.ravel(), self.weights.ravel(), rows * width).reshape(rows, width)
        return smooth + mass.cumsum(axis=1)[:, :-1]

    def quantile(self, probability: float) -> Floats:
        """Return (r,) quantiles. Each is a donor's value, or lies between two."""
        values, passed = self._steps
        needed = (probability - passed) / self._rest
        ratios = np.interp(needed, self.residuals[0], self.residuals[1], -np.inf, np.inf)
        return np.maximum(values, self.centre[:, None] + self.scale[:, None] * ratios).min(axis=1)

    @cached_property
    def _rest(self) -> Floats:
        return (1 - self.weights.sum(axis=1, keepdims=True, dtype=np.float64)).clip(1e-9)

    @cached_property
    def _steps(self) -> tuple[Floats, Floats]:
        """Minus infinity and then the donors' values in order, with the weight up to each."""
        order, first = self.values.argsort(axis=1), ((0, 0), (1, 0))
        values, weights = (
            np.take_along_axis(part, order, 1) for part in (self.values, self.weights)
        )
        passed = weights.cumsum(axis=1, dtype=np.float64)
        return np.pad(values, first, constant_values=-np.inf), np.pad(passed, first)
