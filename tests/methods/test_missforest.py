"""The original schedule against R's missForest, as recorded by recorded/record.R."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fillin

RECORDED = Path(__file__).parent / "recorded"
TRUTH, HOLED, THEIRS = (
    pd.read_csv(RECORDED / f"{name}.csv") for name in ("truth", "holed", "missforest")
)
NUMBERS = ["line", "curve", "wave"]


@pytest.fixture(scope="module")
def ours():
    """The same figures as R's, over as many seeds."""
    hidden = HOLED[NUMBERS].isna().to_numpy()
    true = TRUTH[NUMBERS].to_numpy()[hidden]
    plain_band = 1 - HOLED.band.value_counts(normalize=True).max()
    runs = []
    for seed in range(len(THEIRS)):
        imputer = fillin.Imputer(fillin.methods.MissForest(schedule="original"), random_state=seed)
        filled = imputer.fit_transform(HOLED)
        errors = filled[NUMBERS].to_numpy()[hidden] - true
        runs.append(
            {
                "NRMSE": np.sqrt(np.mean(errors**2) / true.var(ddof=1)),
                "PFC": (filled.band != TRUTH.band)[HOLED.band.isna()].mean(),
                "band": imputer.errors_["band"] * plain_band,
            }
            | {name: imputer.errors_[name] ** 2 * HOLED[name].var(ddof=0) for name in NUMBERS}
        )
    return pd.DataFrame(runs)


@pytest.mark.parametrize("figure", THEIRS.columns)
def test_true_and_out_of_bag_errors_agree(ours, figure):
    noise = 4 * np.hypot(ours[figure].sem(), THEIRS[figure].sem())
    assert ours[figure].mean() == pytest.approx(THEIRS[figure].mean(), rel=0.05, abs=noise)
