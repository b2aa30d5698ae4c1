"""Fit a linear mixed model by REML, with the deviance profiled as by Bates et al. (2015).

statsmodels' own loops over the clusters, and has no standard errors where a variance is 0.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import block_diag
from scipy.optimize import minimize

from fillin.core.arrays import Floats, Ints
from fillin.core.errors import FillinError
from fillin.imputation.multiple.regressions import Estimates, scaling

_FLAT = 1e-5  # The deviance's slope for each row, at the top.
_MOST_RATIO = 1e4  # Of an effect's deviation to the residual one, which may have run to 0.


@dataclass(frozen=True)
class _Products:
    """Cross-products of the q random terms z, and of w: the k fixed terms and the outcome."""

    zz: Floats  # (clusters, q, q)
    zw: Floats  # (clusters, q, k + 1)
    ww: Floats
    df: int

    def whitened(self, entries: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Take the effects' covariance, in units of the residual one, from its root's entries.

        Returns:
            That covariance; its value given each cluster's rows; the Cholesky factor of what
            it leaves of `ww`; and the deviance.
        """
        root = np.zeros(self.zz.shape[1:])
        root[np.tril_indices(len(root))] = entries
        inner = np.eye(len(root)) + root.T @ self.zz @ root
        posterior = root @ np.linalg.inv(inner) @ root.T
        explained = np.tensordot(self.zw, posterior @ self.zw, ((0, 1), (0, 1)))
        factor = np.linalg.cholesky(self.ww - explained)
        logs = 2 * np.log(factor.diagonal())
        deviance = np.linalg.slogdet(inner)[1].sum() + logs[:-1].sum() + self.df * logs[-1]
        return root @ root.T, posterior, factor, deviance


def mixed(design: Any, outcome: Floats, random: Any, clusters: Ints, subject: str) -> Estimates:
    """Return the fixed effects, the random effects' covariances and the residual variance."""
    (rows, k), q, count = design.shape, random.shape[1], clusters.max() + 1
    if rows <= count * q + k:
        raise FillinError(f"Random effects of {q} terms need more rows for each {subject}.")
    scale, random_scale = scaling(design), scaling(random)
    x, z = design.to_numpy() @ scale, random.to_numpy() @ random_scale
    start = outcome @ x / rows
    w = np.c_[x, outcome - x @ start]
    zz, zw = (
        np.stack([pd.DataFrame(side * term[:, None]).groupby(clusters).sum() for term in z.T], 1)
        for side in (z, w)
    )
    products, lower = _Products(zz, zw, w.T @ w, rows - k), np.tril_indices(q)
    try:
        best = minimize(
            lambda at: products.whitened(at)[3] / rows, np.eye(q)[lower], jac="3-point", tol=1e-9
        )
    except np.linalg.LinAlgError:
        best = None
    if best is None or not abs(best.jac).max() < _FLAT or abs(best.x).max() > _MOST_RATIO:
        raise FillinError(f"The fit does not converge. Does the outcome vary within {subject}?")
    relative, posterior, factor, _ = products.whitened(best.x)
    variance, inverse = factor[k, k] ** 2 / products.df, np.linalg.inv(factor[:k, :k])
    effects, root = scale @ (start + factor[k, :k] @ inverse), scale @ inverse.T
    ratios = np.r_[(random_scale @ relative @ random_scale.T)[lower], 1]
    unscale = np.linalg.inv(random_scale)
    precisions = unscale.T @ (zz - zz @ posterior @ zz) @ unscale
    of_variances = variance**2 * _ratio_covariance(ratios, precisions, products.df)
    names = [subject if term == "Intercept" else f"{subject}: {term}" for term in random]
    pairs = zip(*lower, strict=True)
    labels = [
        f"{names[i]} Var" if i == j else f"{names[j]} x {random.columns[i]} Cov" for i, j in pairs
    ]
    # A term that the random effects could take over is seen only once in each cluster.
    taken = (np.linalg.pinv(zz) @ zw[..., :k] @ np.linalg.inv(scale))[clusters]
    fitted = np.einsum("nq,nqk->nk", z, taken)
    between = np.isclose(np.square(fitted).sum(axis=0) / np.square(design).sum(), 1, 0, 1e-10)
    few, many = max(count - np.ceil(between.sum() / q), 1), rows - count * q - np.sum(~between)
    df = np.r_[np.where(between, few, many), [few] * len(labels), many]
    estimates = pd.Series(np.r_[effects, variance * ratios], [*design, *labels, "Residual Var"])
    return Estimates(estimates, block_diag(variance * root @ root.T, of_variances), df, k)


def _ratio_covariance(ratios: Floats, precisions: Floats, df: int) -> Any:
    """Return the variances' covariance, in units of the residual one, by expected information."""
    unit = np.eye(precisions.shape[1])
    entries = zip(*np.tril_indices(len(unit)), strict=True)
    moves = [np.outer(unit[i], unit[j]) for i, j in entries]
    moved = np.array([precisions @ np.maximum(move, move.T) for move in moves])
    # The parameters are the ratios to the residual variance, and its logarithm.
    cross = np.einsum("agii->a", moved)[:, None]
    information = np.block([[np.einsum("agij,bgji->ab", moved, moved), cross], [cross.T, df]]) / 2
    jacobian = np.c_[np.eye(len(ratios))[:, :-1], ratios]
    return jacobian @ np.linalg.inv(information) @ jacobian.T
