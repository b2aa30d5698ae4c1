import numpy as np
import pytest
from scipy import stats

from fillin.imputation.multiple.diagnostics import rhat


def plain_rhat(chains):
    half = chains.shape[1] // 2
    ratios = []
    for values in (chains, abs(chains - np.median(chains))):
        split = np.vstack([values[:, :half], values[:, -half:]])
        scores = stats.norm.ppf((stats.rankdata(split) - 0.5) / split.size).reshape(split.shape)
        between, within = np.var(scores.mean(axis=1), ddof=1), np.var(scores, axis=1, ddof=1).mean()
        ratios.append(np.sqrt((half - 1) / half + between / within))
    return max(ratios)


@pytest.mark.parametrize("sweeps", [20, 25])
def test_rhat_follows_its_definition(sweeps):
    chains = np.random.default_rng(0).normal(size=(4, sweeps)).round(1)
    assert rhat(chains) == pytest.approx(plain_rhat(chains), abs=1e-10)


def test_rhat_notices_drift_and_unequal_spread():
    noise = np.random.default_rng(0).normal(size=(4, 200))
    assert rhat(noise) < 1.02
    assert rhat(noise + np.linspace(0, 5, 200)) > 1.3
    assert rhat(noise * [[1], [1], [1], [10]]) > 1.2


@pytest.mark.parametrize("chains", [np.ones((3, 20)), np.eye(19), np.arange(20.0)[None]])
def test_rhat_is_unknown_for_constant_short_or_lone_chains(chains):
    assert np.isnan(rhat(chains))
