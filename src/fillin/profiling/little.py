"""Little's test that gaps fall completely at random (JASA 83, 1988)."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpstrf
from scipy.special import chdtrc

from fillin.core.arrays import Bools, Floats, Ints
from fillin.core.runtime import Run
from fillin.imputation.drift import squared_distances
from fillin.numerics.normal import Normal, fit_normal
from fillin.profiling.patterns import group_rows

# A column that the others explain to within this share of its variance adds nothing.
_COLLINEAR = 1e-6


@dataclass(frozen=True)
class LittleTest:
    """Whether rows with different gaps have different means in the numeric columns.

    Attributes:
        statistic: chi-squared with `df` degrees of freedom, if gaps fall completely at random.
        rows, columns, patterns: how many of each the test used.
    """

    statistic: float
    df: int
    p_value: float
    rows: int
    columns: int
    patterns: int

    @property
    def rejects(self) -> bool:
        """Whether the means differ, at the 5% level."""
        return self.p_value < 0.05


def little_test(features: Floats, gaps: Bools, run: Run) -> LittleTest | None:
    """Test (n, q) standardised numbers, or return None if they leave nothing to compare.

    `gaps` is (n, p) and may cover more columns, such as text. Their gaps then split the rows
    into more groups, so that they are tested too.
    """
    kept = _estimable(features)
    if not (len(kept) and gaps.any()):
        return None
    normal = _fit(features := features[:, kept], run)
    if len(kept := _independent(normal.covariance)) < features.shape[1]:
        normal = _fit(features := features[:, kept], run)
    first_rows, groups, sizes = group_rows(gaps)
    observed = ~np.isnan(features[first_rows])
    df = int(observed.sum()) - features.shape[1]
    if df < 1:
        return None
    sums = np.column_stack([np.bincount(groups, column) for column in features.T])
    statistic = float(sizes @ squared_distances(sums / sizes[:, None], normal, run))
    patterns = int(observed.any(axis=1).sum())
    rows, columns = features.shape
    return LittleTest(statistic, df, float(chdtrc(df, statistic)), rows, columns, patterns)


def _estimable(features: Floats) -> Ints:
    """Choose the fullest columns, while each has over twice as many values as there are columns."""
    counts = np.count_nonzero(~np.isnan(features), axis=0)
    fullest = np.argsort(-counts, kind="stable")
    return np.sort(fullest[counts[fullest] > 2 * np.arange(1, len(counts) + 1)])


def _independent(covariance: Floats) -> Ints:
    """Leave out the columns that are sums of others, which would inflate the degrees of freedom."""
    _, pivots, rank, _ = dpstrf(covariance, tol=_COLLINEAR)
    return np.sort(pivots[:rank] - 1)


def _fit(features: Floats, run: Run) -> Normal:
    """Allow many iterations where they are cheap. A large table settles well within the least."""
    iterations = int(np.clip(2e7 / features.size, 30, 1000))
    return fit_normal(features, run, tolerance=1e-7, iterations=iterations)
