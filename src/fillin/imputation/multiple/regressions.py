"""Fit each family of regression to one copy, with statsmodels.

Models are fitted to a scaled design, on which no unit matters, and reported on the user's.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.optimize import minimize
from statsmodels.duration.hazard_regression import PHRegResults
from statsmodels.genmod.generalized_linear_model import GLMResults
from statsmodels.regression.linear_model import RegressionResults

from fillin.core.arrays import Floats, Ints
from fillin.core.errors import FillinError
from fillin.imputation.multiple.partial_likelihood import PartialLikelihood

_COLLINEAR = 1e-7  # A term must add this share of its length to the earlier ones, as in R.
_SETTLED = 1e-3  # Under an estimate with no finite value, Newton's steps stay near 1.


@dataclass
class Estimates:
    """What `pool` needs of a model for which statsmodels has no result.

    Attributes:
        params: a Series by term.
        df_resid: one number, or one for each term.
        k_fe: in a mixed model, how many of the terms are fixed effects. Variances follow them.
    """

    params: Any
    covariance: Floats
    df_resid: Any
    k_fe: int | None = None

    def cov_params(self) -> Floats:
        return self.covariance


def regression(
    design: Any, outcome: Floats, offset: Floats, clusters: Ints | None, weights: Floats, name: str
) -> Any:
    """Fit a linear, logistic or Poisson model. With `clusters`, the errors are robust."""
    build = partial(sm.WLS, outcome - offset, weights=weights)
    if name != "gaussian":
        family = sm.families.Binomial() if name == "binomial" else sm.families.Poisson()
        build = partial(sm.GLM, outcome, family=family, offset=offset, var_weights=weights)
    scale, errors = scaling(design), {"cov_type": "cluster", "cov_kwds": {"groups": clusters}}
    fit = build(design.to_numpy() @ scale).fit(**({} if clusters is None else errors))
    model, covariance = build(design), scale @ fit.cov_params() @ scale.T
    model.df_model, model.df_resid = fit.df_model, fit.df_resid
    if name == "gaussian":
        result = RegressionResults(model, scale @ fit.params, covariance / fit.scale, use_t=True)
    else:
        check_step(fit.normalized_cov_params @ fit.model.score(fit.params), design.std(), scale)
        result = GLMResults(model, scale @ fit.params, covariance, fit.scale)
        result.method, result.fit_history = fit.method, fit.fit_history
    result.cov_type = fit.cov_type
    result.df_resid_inference = fit.df_resid if clusters is None else clusters.max()
    return type(fit)(result)  # The wrapper that labels the numbers.


def cox(
    design: Any,
    events: Floats,
    offset: Floats,
    clusters: Ints | None,
    weights: Floats,
    times: Floats,
    strata: Ints,
) -> Any:
    """Fit proportional hazards, with Efron's treatment of ties."""
    design = design.drop(columns="Intercept", errors="ignore")
    within = design - design.groupby(strata).transform("first")  # Strata are like intercepts.
    scale = scaling(within)
    likelihood = PartialLikelihood(
        within.to_numpy() @ scale, events, offset, weights, times, strata
    )

    def loss(estimates: Floats) -> tuple[float, Floats]:
        height, residuals, _ = likelihood.at(estimates)
        return -height / events.sum(), -residuals.sum(axis=0) / events.sum()

    found = minimize(loss, np.zeros(len(scale)), jac=True, tol=1e-8).x
    _, residuals, information = likelihood.at(found)
    covariance = np.linalg.pinv(information)
    check_step(covariance @ residuals.sum(axis=0), within.std(), scale)
    if clusters is not None:
        totals = np.array([np.bincount(clusters, row) for row in covariance @ residuals.T])
        covariance = totals @ totals.T
    estimates, covariance = scale @ found, scale @ covariance @ scale.T
    if clusters is not None and np.ptp(weights):
        df = max(min(events.sum() - len(found), clusters.max()), 1)
        return Estimates(pd.Series(estimates, design.columns), covariance, df)
    model = sm.PHReg(times, design, events, None, strata, offset, "efron")
    model.groups = clusters
    return PHRegResults(model, estimates, covariance)


def scaling(design: Any) -> Any:
    """Return the (k, k) matrix that turns a design's columns into orthogonal ones of size 1."""
    rows, terms = design.shape
    if not 0 < terms < rows:
        raise FillinError(f"A model of {terms} terms cannot be fitted to {rows} rows.")
    triangle: Any = np.linalg.qr(design, mode="r")
    repeats = ~(abs(triangle.diagonal()) > _COLLINEAR * np.linalg.norm(triangle, axis=0))
    if repeats.any():
        raise FillinError(
            f"The model cannot estimate {design.columns[repeats][0]}, which is constant, infinite "
            "or follows from the terms before it. Drop it, join rare levels, or centre its column."
        )
    return np.linalg.inv(triangle) * rows**0.5


def check_step(step: Floats, spreads: Any, scale: Floats) -> None:
    """Refuse a fit that one more of Newton's steps would move. `spreads` is a Series by term."""
    if not abs(step).max() < _SETTLED:
        term = spreads.index[np.argmax(abs(scale @ step) * spreads.to_numpy())]
        raise FillinError(
            f"The fit does not converge: {term} has no finite estimate, as when the rows of a "
            "level all have one outcome. Drop that term, or join rare levels."
        )
