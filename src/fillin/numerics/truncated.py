"""The normal distribution between two limits, however far out in a tail those lie."""

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from fillin.core.arrays import Floats


@np.errstate(all="ignore")
def truncated_quantiles(
    means: Floats, deviations: Floats | float, limits: Floats, shares: Floats | float
) -> Floats:
    """Return the quantiles within (2, n) limits."""
    ends = (limits - means) / deviations
    # Only the lower tail's probabilities keep their digits, so the upper is mirrored.
    sign, chances = np.where(ends[0] > -ends[1], -1, 1), log_chances(ends)
    nearer = np.log(np.where(sign < 0, 1 - shares, shares)) + chances
    scores = sign * ndtri_exp(np.logaddexp(log_ndtr((sign * ends).min(axis=0)), nearer))
    return np.where(np.isfinite(scores), means + deviations * scores, means).clip(*limits)


def log_chances(ends: Floats) -> Floats:
    """Return the log probability between (2, n) ends, under the standard normal."""
    low, high = log_ndtr(np.where(ends[0] > -ends[1], -ends[::-1], ends))
    return high + np.log1p(-np.exp(low - high))
