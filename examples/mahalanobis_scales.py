"""The thesis proposed `mahalanobis` for columns on mixed scales, with outliers. Does it win there?

Eight correlated normal columns are tried as they are, on scales from 0.001 to 10,000, and with
2% of the cells ten deviations off as well. Each method takes the mean of three donors.
"""

import numpy as np

import fillin
from fillin.methods import KNN, Mahalanobis

rng = np.random.default_rng(0)
plain = rng.normal(size=(5000, 3)) @ rng.normal(size=(3, 8)) + 0.5 * rng.normal(size=(5000, 8))
plain /= plain.std(axis=0)
scales = np.logspace(-3, 4, 8)
outliers = rng.choice([0, -10, 10], plain.shape, p=[0.98, 0.01, 0.01])

result = fillin.compare(
    {
        "one scale": plain,
        "mixed scales": plain * scales,
        "and outliers": (plain + outliers) * scales,
    },
    {
        "mahalanobis, published": Mahalanobis(donor="mean", distance="published", min_overlap=2),
        "mahalanobis, corrected": Mahalanobis(donor="mean", distance="corrected"),
        "knn, unscaled": KNN(k=3, donor="mean", scale=False),
        "knn": KNN(k=3, donor="mean"),
        "auto": "auto",
    },
    sizes=750,
    repeats=10,
)
print(result.runs.pivot_table("error", "method", "data", sort=False).round(3))
