"""Pool what is computed from fitted models: contrasts, predictions, R² and likelihood ratios."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fillin.core.arrays import Floats
from fillin.core.errors import FillinError, listed, unknown
from fillin.imputation.multiple.fitting import as_pandas, design_of
from fillin.imputation.multiple.pooling import JointTest, f_test, pool, read_analyses


def pool_contrasts(
    results: Any,
    contrasts: Mapping[str, Mapping[str, float]],
    *,
    level: float = 0.95,
    exponentiate: bool = False,
) -> Any:
    """Pool weighted sums of the terms of m statsmodels results, with a row for each as in `pool`.

    `contrasts` is `{name: {term: weight}}`, such as `{"c - b": {"arm[T.c]": 1, "arm[T.b]": -1}}`.
    """
    analyses = read_analyses(results, None, None)
    sums = contrasts.values() if isinstance(contrasts, Mapping) else ()
    if not sums or not all(isinstance(each, Mapping) for each in sums):
        raise FillinError("Give contrasts as {name: {term: weight}}.")
    for term in (term for each in sums for term in each if term not in analyses.terms):
        raise unknown("term", term, analyses.terms)
    weights = np.array([[each.get(term, 0) for term in analyses.terms] for each in sums], float)
    variances = np.einsum("ci,mij,cj->mc", weights, np.asarray(analyses.covariances), weights)
    estimates = analyses.estimates @ weights.T
    df = analyses.df[weights.any(axis=0)].min(initial=np.inf)
    table = pool(estimates, variances, df=df, level=level, exponentiate=exponentiate)
    return table.assign(term=list(contrasts))


def pool_predictions(results: Any, rows: Any, *, level: float = 0.95) -> Any:
    """Pool the mean that m linear or generalised linear models predict for each of some `rows`.

    Returns:
        A frame of `estimate`, and `low` and `high` at the confidence `level`, on the outcome's
        scale; and of `std_error` and `df` on the scale of the link, where the pooling is done.
    """
    fits, rows = list(results), as_pandas(rows)
    df = read_analyses(fits, None, None).df.min()
    if not hasattr(fits[0], "get_prediction"):
        raise FillinError("Predictions are pooled for linear and generalised linear models only.")
    link = getattr(getattr(fits[0].model, "family", fits[0].model), "link", None)
    estimates, errors = [], []
    for fit in fits:
        design, offset = rows, np.asarray(0.0)
        if hasattr(fit, "analysis_formula"):
            matrix, offset, _ = design_of(fit.analysis_formula, rows, fit.model_spec)
            design = matrix.to_numpy()
        found = fit.get_prediction(design, **({"which": "linear"} if link else {}))
        estimates.append(found.predicted + offset)
        errors.append(found.se)
    table = pool(np.array(estimates), np.square(errors), df=df, level=level)
    if link:
        mean, *ends = link.inverse(table[["estimate", "low", "high"]].to_numpy().T)
        low, high = np.where(link.deriv(mean) < 0, ends[::-1], ends)
        # Where a reciprocal link's interval passes 0, the mean has no upper limit.
        table = table.assign(estimate=mean, low=low, high=np.where(high >= mean, high, np.inf))
    return table[["estimate", "std_error", "df", "low", "high"]]


def pool_r_squared(results: Any, *, adjusted: bool = False, level: float = 0.95) -> Any:
    """Pool the R², plain or `adjusted`, of m linear regressions through Fisher's z (Harel, 2009).

    Returns:
        A frame of one row: `estimate`, `low` and `high` at the confidence `level`, and `fmi`.
    """
    from scipy.special import ndtri

    fits = list(results)
    if not all(hasattr(fit, "rsquared") for fit in fits):
        raise FillinError("R² is pooled for statsmodels' linear regressions only.")
    shares = np.clip([fit.rsquared_adj if adjusted else fit.rsquared for fit in fits], 0, 1 - 1e-15)
    table = pool(np.arctanh(shares**0.5), [1 / (fit.nobs - 3) for fit in fits], level=level)
    margin = ndtri((1 + level) / 2) * table["std_error"]
    z = table["estimate"]
    ends = {"estimate": z, "low": (z - margin).clip(lower=0), "high": z + margin}
    return table.assign(**{name: np.tanh(end) ** 2 for name, end in ends.items()})[[*ends, "fmi"]]


def likelihood_ratio_test(results: Any, reduced: Any) -> JointTest:
    """Compare nested models by the pooled likelihood-ratio test, D3 (Meng and Rubin, 1992).

    Args:
        results, reduced: m statsmodels results each, from the same copies: linear, generalised
            linear or Cox models, without robust errors.
    """
    models = list(results), list(reduced)
    full, small = (read_analyses(fits, None, None) for fits in models)
    tested = tuple(term for term in full.terms if term not in small.terms)
    if not all(hasattr(fit, "llf") for fits in models for fit in fits):
        raise FillinError("This kind of model needs joint_test, not a likelihood-ratio test.")
    sizes = [[len(fit.model.endog) for fit in fits] for fits in models]
    if sizes[0] != sizes[1] or not tested or not {*small.terms} <= {*full.terms}:
        raise FillinError(
            "Give the larger model first, and then one with some of its terms, fitted to the same "
            f"rows. These have {listed(full.terms)}; and {listed(small.terms)}."
        )
    for fit in (*models[0], *models[1]):
        robust = getattr(fit, "cov_type", "nonrobust") != "nonrobust"
        if robust or getattr(fit.model, "groups", None) is not None or hasattr(fit, "cov_re"):
            raise FillinError("Clusters and weights need joint_test, not a likelihood-ratio test.")
    larger, smaller = (
        np.mean([_log_likelihoods(fit, analyses.estimates.mean(axis=0)) for fit in fits], axis=0)
        for fits, analyses in zip(models, (full, small), strict=True)
    )
    own, common = 2 * (larger - smaller)
    m, k = len(models[0]), len(tested)
    riv = np.maximum((m + 1) / (k * (m - 1)) * (own - common), 0.0)
    return f_test(tested, max(common, 0.0) / (k * (1 + riv)), m, riv, np.inf)


def _log_likelihoods(fit: Any, common: Floats) -> tuple[float, float]:
    """Return the log-likelihood at its own slopes and at `common` ones, as mice computes it."""
    from scipy.optimize import minimize_scalar

    model, constant = fit.model, (fit.model.exog == 1).all(axis=0)

    def at(estimates: Floats) -> Any:
        if not hasattr(model, "family") or fit.scale == 1:
            return model.loglike(estimates)
        # A free dispersion is taken as the mean deviance, as in R, and not Pearson's.
        squares = model.family.resid_dev(model.endog, model.predict(estimates)) ** 2
        return model.loglike(estimates, scale=model.iweights @ squares / model.wnobs)

    best = minimize_scalar(lambda by: -at(common + by * constant), (0, 0.1))
    return at(np.asarray(fit.params)), -best.fun
