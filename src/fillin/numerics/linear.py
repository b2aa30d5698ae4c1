"""Linear algebra on small matrices, which several methods share."""

import numpy as np
from scipy.linalg.lapack import dtrtri

from fillin.core.arrays import Floats


def triangular_inverse(lower: Floats) -> Floats:
    """Invert a lower triangular matrix, such as a Cholesky factor."""
    return np.asarray(dtrtri(lower.T)[0].T)


def nonnegative_least_squares(gram: Floats, moments: Floats) -> Floats:
    """Return the w >= 0 that brings Xw closest to y, given a positive definite X'X, and X'y.

    This is block principal pivoting (Júdice and Pires, 1994). SciPy's `nnls` takes longer to
    import than a small table takes to fill.
    """
    size = len(gram)
    free = np.ones(size, bool)
    for step in range(size * (size + 1)):
        weights = np.zeros(size)
        weights[free] = np.linalg.solve(gram[free][:, free], moments[free])
        wrong = np.where(free, weights < 0, moments - gram @ weights > 1e-13 * abs(moments))
        if not wrong.any():
            break
        # Moving all that are on the wrong side is quick but can cycle; moving the last cannot.
        free[wrong if step < size else np.flatnonzero(wrong)[-1]] ^= True
    return weights.clip(0)
