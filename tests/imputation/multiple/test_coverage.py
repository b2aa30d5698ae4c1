"""Over repeated samples, the default's intervals must hold the truth as often as they claim."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import fillin

RUNS, ROWS = 150, 150


def sample(rng):
    """Three rows in four lack a number, a skewed one and a flag, more often where x is high."""
    x = rng.normal(size=ROWS)
    columns = {
        "normal": 0.5 * x + rng.normal(size=ROWS),
        "skewed": 0.5 * x + rng.exponential(size=ROWS) - 1,
        "flag": 1.0 * (x > rng.logistic(size=ROWS)),
    }
    hidden = rng.random((ROWS, 3)) < expit(1.1 + 0.3 * x[:, None])
    return pd.DataFrame(columns).mask(hidden).assign(x=x)


@pytest.mark.filterwarnings("ignore::fillin.FillinWarning")
def test_pooled_errors_are_as_large_as_the_real_ones():
    # With so many gaps, nearly all of a mean's variance lies between the copies. Draws that took
    # their coefficients as known would give errors a third too small, and cover about 80%.
    truth, pooled = np.array([0, 0, 0.5]), []
    for seed in range(RUNS):
        told = {"random_state": seed, "sweeps": 3, "infer_rules": False}
        copies = np.array(fillin.impute_many(sample(np.random.default_rng(seed)), 5, **told))
        means, variances = copies[..., :3].mean(axis=1), copies[..., :3].var(axis=1, ddof=1) / ROWS
        table = fillin.pool(means, variances, df=ROWS - 1)
        pooled.append(table[["estimate", "std_error", "low", "high"]].to_numpy().T)
    estimates, errors, lows, highs = np.swapaxes(pooled, 0, 1)
    assert ((lows < truth) & (truth < highs)).mean(axis=0) == pytest.approx([0.95] * 3, abs=0.055)
    ratios = np.sqrt(np.mean(errors**2, axis=0) / np.mean((estimates - truth) ** 2, axis=0))
    assert ratios == pytest.approx([1] * 3, abs=0.17)
