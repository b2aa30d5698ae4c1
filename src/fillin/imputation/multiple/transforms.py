"""The functions that a formula may call: formulaic's, and those of R's that it lacks."""

from typing import Any

import numpy as np
from formulaic.transforms import TRANSFORMS, stateful_transform
from scipy.interpolate import BSpline

from fillin.core.arrays import Floats
from fillin.core.errors import FillinError, check_count


def natural_spline(x: Any, df: int = 1, knots: Any = None, _state: Any = None) -> dict[int, Floats]:
    """Return a basis of the cubic splines that are straight beyond the range of the first `x`."""
    x = np.asarray(x, np.float64)
    if not _state:
        check_count("ns() needs df to be", df)
        if knots is not None and df != 1:
            raise FillinError("ns() takes df or knots, but not both.")
        inner = np.quantile(x, np.arange(1, df) / df) if knots is None else np.sort(knots)
        _state["knots"] = np.r_[[x.min()] * 4, inner, [x.max()] * 4]
    knots, ends = _state["knots"], _state["knots"][[0, -1]]
    if not (ends[0] < knots[4] and knots[-5] < ends[1]):
        raise FillinError("The knots of ns() must lie within the values. Lower df, or give knots.")
    splines = BSpline(knots, np.eye(len(knots) - 4)[:, 1:], 3)
    unbent = np.linalg.qr(splines(ends, 2).T, mode="complete").Q[:, 2:]
    inside = x.clip(*ends)
    basis = (splines(inside) + (x - inside)[:, None] * splines(inside, 1)) @ unbent
    return dict(enumerate(basis.T, 1))


FUNCTIONS = TRANSFORMS | {"sqrt": np.sqrt, "ns": stateful_transform(natural_spline)}
