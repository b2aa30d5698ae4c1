import numpy as np
import pytest
import statsmodels.api as sm
from scipy.stats import zscore

from fillin.core.runtime import Run
from fillin.data.tables.table import Table
from fillin.imputation.multiple.chains.generalised import Logistic
from fillin.methods.chained.driver import Chain
from fillin.methods.chained.predictors import main_effects
from fillin.methods.chained.regression import Equation, Linear


def posterior(regression, columns, count=300):
    """Draw coefficients and variances, on columns that are standardised already."""
    chain, draws = Chain(Table.of(np.column_stack(columns)), Run()), []
    chain.design.add(main_effects(chain).values(), chain.completed)
    for _ in range(count):
        regression.fit(chain)
        variances = np.linalg.inv(regression.precision).diagonal() * regression.deviation**2
        draws.append([*regression.coefficients, *variances])
    return np.array(draws[count // 6 :])


def test_a_linear_mixed_models_posterior_agrees_with_statsmodels():
    rng = np.random.default_rng(0)
    clusters = np.arange(120).repeat(rng.integers(2, 14, 120))
    features = np.array([np.ones(len(clusters)), zscore(rng.normal(size=len(clusters)))])
    effects = rng.normal(size=(120, 2)) @ [[1, 0.4], [0, 0.5]]
    target = ((effects[clusters] + 1) * features.T).sum(axis=1) + rng.normal(size=len(clusters))
    target = zscore(target)
    expected = sm.MixedLM(target, features.T, clusters, features.T).fit()
    equation = Equation(np.arange(2), np.arange(len(target)), random=2, clusters=clusters)
    draws = posterior(Linear(equation, outcome=2), [features[1], target])
    assert draws[:, :2].mean(axis=0) == pytest.approx(expected.fe_params, abs=0.01)
    assert draws[:, :2].std(axis=0) == pytest.approx(expected.bse_fe, rel=0.15)
    assert draws[:, 2:].mean(axis=0) == pytest.approx(np.diag(expected.cov_re), rel=0.08)


def test_small_clusters_do_not_flatten_a_logistic_model():
    rng = np.random.default_rng(0)
    clusters, x = np.arange(1000).repeat(5), zscore(rng.normal(size=5000))
    target = 1.0 * (x - 1 + 1.5 * rng.normal(size=1000)[clusters] > rng.logistic(size=5000))
    equation = Equation(np.arange(2), np.arange(5000), random=1, clusters=clusters)
    draws = posterior(Logistic(equation, target), [x], 90)
    assert draws.mean(axis=0) == pytest.approx([-1, 1, 2.25], rel=0.15)
