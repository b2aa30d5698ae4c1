"""Combine the analyses of multiply imputed tables (Rubin, 1987)."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from fillin.core.arrays import Floats
from fillin.core.errors import FillinError, GapsLeftWarning, check_level, listed, unknown, warn
from fillin.core.messages import Argument
from fillin.core.wording import counted
from fillin.data.frames.frame import new_frame


def pool(
    results: Any,
    variances: Any = None,
    *,
    df: float | None = None,
    level: float = 0.95,
    exponentiate: bool = False,
) -> Any:
    """Pool m analyses by Rubin's rules, with Barnard and Rubin's degrees of freedom.

    Args:
        results: m fitted statsmodels results. Or plain estimates: m numbers, an (m, k) array or
            frame, or m dicts or Series by term.
        variances: for plain estimates, their squared standard errors in the same form, or m
            covariance matrices.
        df: the residual degrees of freedom of one analysis. Read from statsmodels results;
            otherwise taken as infinite.
        level: the confidence of `low` and `high`.
        exponentiate: give `estimate`, `low` and `high` as odds, rate or hazard ratios. The other
            columns stay on the log scale, on which the pooling is done.

    Returns:
        A frame with a row a term: estimate, std_error, df, p_value, low, high, riv (how much
        the gaps add to the variance, as a ratio) and fmi (the share of information they cost).

    Example:
        >>> float(pool([1.0, 2.0, 3.0], [1.0, 1.0, 1.0])["estimate"][0])
        2.0
    """
    from scipy.special import stdtr, stdtrit

    check_level(level)
    analyses = read_analyses(results, variances, df)
    m = len(analyses.estimates)
    estimate, within = analyses.estimates.mean(axis=0), analyses.variances.mean(axis=0)
    between = (1 + 1 / m) * analyses.estimates.var(axis=0, ddof=1)
    error = np.sqrt(within + between)
    with np.errstate(divide="ignore", invalid="ignore"):
        riv = np.where(between == 0, 0.0, between / within)
        known = 1 / (1 + riv)
        freedom = _barnard_rubin((m - 1) / (1 - known) ** 2, known, analyses.df)
        p_value = 2 * stdtr(freedom, -abs(estimate / error))
    margin = error * stdtrit(freedom, (1 + level) / 2)
    columns: dict[str, Any] = {
        "term": analyses.terms,
        "estimate": estimate,
        "std_error": error,
        "df": freedom,
        "p_value": p_value,
        "low": estimate - margin,
        "high": estimate + margin,
        "riv": riv,
        "fmi": 1 - known + known * 2 / (freedom + 3),
    }
    is_fixed = np.arange(len(estimate)) < analyses.fixed
    is_variance = ~is_fixed & np.char.endswith(analyses.terms, " Var")
    with np.errstate(all="ignore"):  # A variance's interval is found on the log scale.
        for name, sign in ("low", -1), ("high", 1):
            np.copyto(columns[name], estimate * np.exp(sign * margin / estimate), where=is_variance)
    for name in ("estimate", "low", "high") if exponentiate else ():
        np.exp(columns[name], out=columns[name], where=is_fixed)
    frame = nw.from_native(results, pass_through=True)
    library = str(frame.implementation) if isinstance(frame, nw.DataFrame) else "pandas"
    return new_frame(columns, library)


@dataclass(frozen=True)
class JointTest:
    """An F test that all of `terms` are zero. `riv` is the mean rise in variance due to gaps."""

    terms: tuple[str, ...]
    statistic: float
    df1: int
    df2: float
    p_value: float
    riv: float


def joint_test(
    results: Any, terms: Any, covariances: Any = None, *, df: float | None = None
) -> JointTest:
    """Test that several terms are all zero, by the pooled Wald test known as D1.

    It follows Li, Raghunathan and Rubin (1991), with Reiter's (2007) degrees of freedom.

    Args:
        results, df: as in `pool`.
        terms: their names. The name of a categorical column stands for all of its indicators.
        covariances: for plain estimates, their m covariance matrices.
    """
    analyses = read_analyses(results, covariances, df)
    if analyses.covariances is None:
        raise FillinError("A joint test needs each analysis's whole covariance matrix.")
    chosen = find_terms(terms, analyses.terms)
    estimates = analyses.estimates[:, chosen]
    m, k = estimates.shape
    within = analyses.covariances.mean(axis=0)[np.ix_(chosen, chosen)]
    scale = np.sqrt(within.diagonal())
    if not (scale > 0).all() or np.linalg.matrix_rank(within / np.outer(scale, scale)) < k:
        raise FillinError("These terms cannot be tested together: some repeat what others say.")
    mean = estimates.mean(axis=0)
    between = (estimates - mean).T @ (estimates - mean) / (m - 1)
    riv = (1 + 1 / m) * np.trace(np.linalg.solve(within, between)) / k
    statistic = mean @ np.linalg.solve(within, mean) / (k * (1 + riv))
    names = tuple(analyses.terms[position] for position in chosen)
    return f_test(names, statistic, m, riv, analyses.df[chosen].min())


def f_test(terms: tuple[str, ...], statistic: float, m: int, riv: Any, df: float) -> JointTest:
    """Refer a statistic that was pooled over m copies to its F distribution."""
    from scipy.special import chdtrc, fdtrc

    k = len(terms)
    with np.errstate(divide="ignore"):
        freedom = _joint_freedom(m, k, riv, df)
    p_value = fdtrc(k, freedom, statistic) if freedom < 1e12 else chdtrc(k, k * statistic)
    return JointTest(terms, float(statistic), k, float(freedom), float(p_value), float(riv))


def _barnard_rubin(large_sample: Any, known: Any, df: Any) -> Any:
    """Keep degrees of freedom below those of the observed share, `known`, of the data."""
    if np.isinf(df).all():
        return large_sample
    return 1 / (1 / large_sample + (df + 3) / (known * df * (df + 1)))


def _joint_freedom(m: int, k: int, riv: np.floating[Any], df: float) -> Any:
    t = k * (m - 1)
    if t <= 4:
        return _barnard_rubin(t * (1 + 1 / k) * (1 + 1 / riv) ** 2 / 2, 1 / (1 + riv), df)
    a, observed = riv * t / (t - 2), df * (1 - 2 / (df + 3))
    c1, c2 = observed - 2 * (1 + a), observed - 4 * (1 + a)
    if df == np.inf or c2 <= 0:  # Reiter's series needs a few degrees of freedom to spare.
        return _barnard_rubin(4 + (t - 4) * (1 + 1 / a) ** 2, 1 / (1 + riv), df)
    series = (
        c1 / ((1 + a) ** 2 * c2)
        + 8 * c1 / ((1 + a) * c2**2)
        + 4 / ((1 + a) * c2)
        + 4 / (c2 * c1)
        + 16 * c1 / c2**3
        + 8 / c2**2
    )
    return 4 + 1 / (1 / c2 + a**2 * series / (t - 4))


def find_terms(terms: Any, known: list[str]) -> list[int]:
    """Find terms, where "sex" also means "sex[T.male]" and "C(sex)[T.male]"."""
    stems = [re.sub(r"\[.*?\]+(?=:|$)", "", name) for name in known]
    chosen: list[int] = []
    for term in map(str, [terms] if isinstance(terms, str) or not np.iterable(terms) else terms):
        spellings = {term, f"C({term})"}
        matches = [at for at, stem in enumerate(stems) if spellings & {known[at], stem}]
        if not matches:
            raise unknown("term", term, known)
        chosen += matches
    if not chosen:
        raise FillinError(f"Name the terms to test, from: {listed(known)}.")
    return sorted(set(chosen))


@dataclass(frozen=True)
class Analyses:
    """Estimates and variances, (m, k) each, with the (m, k, k) covariances where they are known.

    Attributes:
        df: (k,), each term's degrees of freedom in one analysis.
        fixed: how many terms come before a mixed model's variances.
    """

    terms: list[str]
    estimates: Floats
    variances: Floats
    covariances: Floats | None
    df: Floats
    fixed: int


def read_analyses(results: Any, variances: Any, df: Any) -> Analyses:
    """Check and convert the arguments of `pool`."""
    if df is not None and not (isinstance(df, Real) and float(df) > 0):
        raise FillinError(f"df must be a number above 0, not {df!r}.")
    analyses = _each(results)
    if len(analyses) < 2:
        raise FillinError("Pooling needs the analyses of two imputations or more, in a list.")
    if variances is not None:
        estimates, given = analyses, _each(variances)
    elif all(hasattr(fit, "params") and hasattr(fit, "cov_params") for fit in analyses):
        estimates, given = map(list, zip(*map(_parameters, analyses), strict=True))
        df = df or np.min([_residual_freedom(fit) for fit in analyses], axis=0)
        data = getattr(getattr(analyses[0], "model", None), "data", None)
        if dropped := len(getattr(data, "missing_row_idx", ())):
            fault = f"The fits left out {counted(dropped, 'row')} that still had gaps. "
            advice = "To count them, draw their columns with ", Argument("fill_all"), "."
            warn(fault, *advice, kind=GapsLeftWarning)
    else:
        raise FillinError(
            "Expected fitted statsmodels results, or estimates followed by their variances."
        )
    try:
        terms, found = _terms(estimates[0]), zip(estimates, given, strict=True)
        values = np.array([_in_order(each, _terms(each), terms) for each in estimates])
        stacked = np.array([_in_order(own, _terms(own, each), terms) for each, own in found])
        covariances = stacked if stacked.ndim == 3 else None
        squares = stacked if covariances is None else covariances.diagonal(0, 1, 2)
    except (TypeError, ValueError) as error:
        raise FillinError(f"Give one estimate and one variance for each term ({error}).") from None
    if lost := [*np.array(terms)[~(np.isfinite(values + squares) & (squares >= 0)).all(axis=0)]]:
        raise FillinError(
            f"An analysis gives no number, or a negative variance, for {listed(lost)}. "
            "Mend the model, or pool the other terms' estimates and squared standard errors."
        )
    freedom = np.full(len(terms), np.inf if df is None else df, np.float64)
    fixed = getattr(analyses[0], "k_fe", None) or len(terms)
    return Analyses(terms, values, squares, covariances, freedom, fixed)


def _each(analyses: Any) -> list[Any]:
    frame = nw.from_native(analyses, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return frame.rows(named=True)
    return list(analyses) if np.iterable(analyses) else [analyses]


def _terms(numbers: Any, estimates: Any = None) -> list[str]:
    """Name numbers by their keys, or else by those of their estimates, or by position."""
    named = numbers if hasattr(numbers, "keys") or estimates is None else estimates
    return [*map(str, named.keys() if hasattr(named, "keys") else range(np.size(named)))]


def _in_order(numbers: Any, names: list[str], terms: list[str]) -> Floats:
    """Line up a dict, a Series or frame, an array or one number."""
    if odd := sorted({*names} ^ {*terms}):
        raise ValueError(f"the analyses differ in their terms: {listed(odd)}")
    plain = [*numbers.values()] if isinstance(numbers, Mapping) else numbers
    values = np.array(plain, np.float64, ndmin=1)
    order = [names.index(term) for term in terms]
    return values.reshape([len(terms)] * values.ndim)[np.ix_(*[order] * values.ndim)]


def _parameters(fit: Any) -> tuple[dict[str, float], Floats]:
    """Return a statsmodels result's estimates by term, and their covariance."""
    if not getattr(fit, "converged", getattr(fit, "mle_retvals", {}).get("converged", True)):
        raise FillinError("A fit did not converge. Simplify the model, or give it more iterations.")
    values, model = np.array(fit.params, np.float64), getattr(fit, "model", None)
    names = [str(name) for name in getattr(fit.params, "index", getattr(model, "exog_names", ()))]
    if len(names) != len(values):
        names = [str(position) for position in range(len(values))]
    covariance = fit.cov_params()
    if values.ndim > 1:  # A multinomial model has a column for each outcome but the first.
        pairs = getattr(covariance, "index", product(range(1, values.shape[1] + 1), names))
        names, values = [f"{outcome}: {term}" for outcome, term in pairs], values.T.ravel()
    units = np.ones(len(values))
    if hasattr(fit, "cov_re"):  # A mixed model keeps its variances in units of the residual one.
        units[fit.k_fe :] = fit.scale
    estimates = dict(zip(names, values * units, strict=True))
    return estimates, np.asarray(covariance) * np.outer(units, units)


def _residual_freedom(fit: Any) -> Any:
    """Count clusters where errors are clustered, and events in a Cox model."""
    if (events := getattr(getattr(fit, "model", None), "status", None)) is not None:
        clusters = np.inf if fit.model.groups is None else len(set(fit.model.groups))
        return max(min(np.sum(events) - len(fit.params), clusters - 1), 1.0)
    df = getattr(fit, "df_resid_inference", getattr(fit, "df_resid", np.inf))
    return np.where(df > 0, df, np.inf)
