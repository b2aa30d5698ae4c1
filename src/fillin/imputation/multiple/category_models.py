"""Fit regressions of an outcome with several categories, numbered from 0, with statsmodels."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.linalg import block_diag
from statsmodels.miscmodels.ordinal_model import OrderedModel

from fillin.core.arrays import Floats, Ints
from fillin.imputation.multiple.regressions import Estimates, check_step, scaling


def multinomial(design: Any, codes: Ints, levels: list[str], clusters: Ints | None) -> Estimates:
    """Fit the log odds of each level against the first."""
    scale = scaling(design)
    model = sm.MNLogit(codes, design.to_numpy() @ scale)
    scales = np.kron(np.eye(len(levels) - 1), scale)
    terms = [f"{level}: {term}" for level in levels[1:] for term in design]
    spreads = pd.Series(np.tile(design.std(), len(levels) - 1), terms)
    found, covariance, df = _maximum(model, spreads, scales, clusters)
    return Estimates(pd.Series(scales @ found, terms), scales @ covariance @ scales.T, df)


def ordinal(design: Any, codes: Ints, levels: list[str], clusters: Ints | None) -> Estimates:
    """Fit proportional odds. A positive slope favours the higher levels."""
    design = design.drop(columns="Intercept", errors="ignore")  # The cuts take its place.
    centred, k = design - design.mean(), design.shape[1]
    scale, cuts = scaling(centred), len(levels) - 1
    model = OrderedModel(codes, centred.to_numpy() @ scale, distr="logit")
    slopes = np.c_[scale, np.zeros((k, cuts))]
    found, covariance, df = _maximum(model, design.std(), slopes, clusters)
    # The model holds the first cut and the logarithms of the steps, for the centred terms.
    steps = np.tri(cuts) * np.r_[1, np.exp(found[k + 1 :])]
    jacobian = block_diag(scale, steps)
    jacobian[k:, :k] = design.mean() @ scale
    terms = [*design, *(f"{low}|{high}" for low, high in pairwise(levels))]
    estimates = jacobian @ np.r_[found[: k + 1], np.ones(cuts - 1)]
    return Estimates(pd.Series(estimates, terms), jacobian @ covariance @ jacobian.T, df)


def _maximum(
    model: Any, spreads: Any, scale: Floats, clusters: Ints | None
) -> tuple[Floats, Floats, int]:
    """Return a scaled model's estimates, their covariance and its degrees of freedom."""
    fit = model.fit(method="bfgs", gtol=1e-8, maxiter=500, disp=False, skip_hessian=True)
    found = np.ravel(fit.params, "F")
    covariance, scores = np.linalg.pinv(-model.hessian(found)), model.score_obs(found)
    check_step(covariance @ scores.sum(axis=0), spreads, scale)
    rows, terms = scores.shape
    if clusters is None:
        return found, covariance, rows - terms
    totals = pd.DataFrame(scores @ covariance).groupby(clusters).sum().to_numpy()
    correction = len(totals) / (len(totals) - 1) * (rows - 1) / (rows - terms)
    return found, correction * totals.T @ totals, len(totals) - 1
