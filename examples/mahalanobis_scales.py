"""The thesis proposed `mahalanobis` for columns on mixed scales, with outliers. Does it win there?

Eight correlated normal columns, with 20% hidden, are tried as they are; on scales from 0.001 to
10,000; and with 2% of the visible cells ten deviations off as well. The table gives the RMSE in
standard deviations, averaged over 20 such tables. Each donor method takes the mean of three rows.
"""

import numpy as np
import pandas as pd

import fillin
from fillin.methods import KNN, Mahalanobis

METHODS = {
    "mean": "mean",
    "knn, unscaled": KNN(k=3, scale=False),
    "knn": KNN(k=3),
    "mahalanobis, published": Mahalanobis(donor="mean", distance="published", min_overlap=2),
    "mahalanobis, corrected": Mahalanobis(donor="mean", distance="corrected"),
    "auto": "auto",
}
MIXED = np.logspace(-3, 4, 8)

errors = []
for seed in range(20):
    rng = np.random.default_rng(seed)
    truth = rng.normal(size=(750, 3)) @ rng.normal(size=(3, 8)) + rng.normal(0, 0.5, (750, 8))
    truth /= truth.std(axis=0)
    holed = fillin.ampute(truth, 0.2, random_state=seed)
    outliers = rng.choice([0, -10, 10], truth.shape, p=[0.98, 0.01, 0.01])
    for data, scales, noise in [("one scale", 1, 0), ("mixed", MIXED, 0), ("outliers", MIXED, 1)]:
        for name, method in METHODS.items():
            filled = fillin.impute((holed + noise * outliers) * scales, method) / scales
            misses = (filled - truth)[np.isnan(holed)]
            errors.append({"data": data, "method": name, "rmse": np.sqrt(np.mean(misses**2))})

print(pd.DataFrame(errors).pivot_table("rmse", "method", "data", sort=False).round(3))
