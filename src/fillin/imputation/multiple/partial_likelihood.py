"""Cox's partial likelihood with sampling weights and Efron's ties (Therneau and Grambsch, 2000).

statsmodels' has no weights, and its score residuals take time that grows with the rows squared.
"""

from typing import Any

import numpy as np
import pandas as pd

from fillin.core.arrays import Floats, Ints


class PartialLikelihood:
    """Rows that leave one stratum at one time form a block. Blocks run from late to early."""

    def __init__(
        self,
        x: Floats,
        events: Floats,
        offset: Floats,
        weights: Floats,
        times: Floats,
        strata: Ints,
    ) -> None:
        self.x, self.events, self.offset, self.weights = x, events, offset, weights
        keys, self.blocks = np.unique(np.c_[strata, -times], axis=0, return_inverse=True)
        self.strata = keys[:, 0]
        self.ties = self._by_block(events).clip(1)[self.blocks]
        earlier = pd.Series(events).groupby(self.blocks).cumsum().to_numpy() - 1
        # The share of its block's events that each event takes to be gone, and their mean weight.
        self.gone = (events * earlier)[:, None] / self.ties
        self.counts = events[:, None] * self._tied(weights[:, None]) / self.ties

    def at(self, estimates: Floats) -> tuple[float, Floats, Floats]:
        """Return the log-likelihood, each row's (n, k) score residuals, and the information."""
        x, scores = self.x, self.x @ estimates + self.offset
        scores -= scores.max()
        risks = (self.weights * np.exp(scores))[:, None]
        moments = risks * np.c_[np.ones(len(x)), x]
        sums = self._running(moments, 1) - self.gone * self._tied(moments)
        hazards, means = self.counts / sums[:, :1], sums[:, 1:] / sums[:, :1]
        steps = hazards * np.c_[np.ones(len(x)), means]
        exposed = self._running(steps, -1) - self.events[:, None] * self._tied(self.gone * steps)
        own = (self.weights * self.events)[:, None] * (x - self._tied(means) / self.ties)
        residuals = own - risks * (x * exposed[:, :1] - exposed[:, 1:])
        information = x.T @ (risks * exposed[:, :1] * x) - means.T @ (self.counts * means)
        height = self.weights * self.events @ scores - self.counts[:, 0] @ np.log(sums[:, 0])
        return height, residuals, information

    def _by_block(self, values: Floats) -> Any:
        return pd.DataFrame(values).groupby(self.blocks).sum().to_numpy()

    def _tied(self, values: Floats) -> Any:
        """Sum over the events in each row's block."""
        return self._by_block(self.events[:, None] * values)[self.blocks]

    def _running(self, values: Floats, way: int) -> Any:
        """Sum over each row's block and the later ones of its stratum, or with -1 the earlier."""
        totals = pd.DataFrame(self._by_block(values)[::way]).groupby(self.strata[::way]).cumsum()
        return totals.to_numpy()[::way][self.blocks]
