"""The shape of the numbers: correlations, principal components and groups of rows."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.cluster.vq import kmeans2

from fillin.core.arrays import Floats, Ints
from fillin.core.runtime import Run
from fillin.numerics.normal import fit_normal, usual_shrinkage

_MOST_POINTS = 1500
_MOST_CLUSTERS = 6


@dataclass(frozen=True)
class Exploration:
    """A first look at q numeric columns.

    Attributes:
        correlations: (q, q), each over the rows that have both; NaN where too few do.
        explained: (q,), each principal component's share of the variance.
        points: (at most 1,500, 2), some rows on the first two components.
        clusters: each point's k-means cluster, numbered from the largest.
    """

    names: tuple[str, ...]
    correlations: Floats
    explained: Floats
    points: Floats
    clusters: Ints


def explore(features: Floats, names: tuple[str, ...], run: Run) -> Exploration | None:
    """Describe (n, q) standardised numbers with gaps, or return None if they are too few."""
    features = features[~np.isnan(features).all(axis=1)]
    if features.shape[1] < 2 or len(features) < 10:
        return None
    # Filling with means would hide variance from the components, and put rows on false lines.
    shrinkage = min(1.0, usual_shrinkage(features))
    normal = fit_normal(features, run, shrinkage=shrinkage, tolerance=1e-3, iterations=20)
    variances, axes = (part[..., ::-1] for part in np.linalg.eigh(normal.covariance))
    axes = axes * np.where(axes.sum(axis=0) < 0, -1, 1)
    shown = run.rng(0).permutation(len(features))[:_MOST_POINTS]
    scores = (normal.complete(features[shown], run) - normal.mean) @ axes
    clusters = _clusters(scores, run.rng(1))
    explained = variances / variances.sum()
    correlations = pd.DataFrame(features).corr(min_periods=3).to_numpy()
    return Exploration(names, correlations, explained, scores[:, :2], clusters)


def _clusters(points: Floats, rng: np.random.Generator) -> Ints:
    """Run k-means for each k, and keep the best by Calinski and Harabasz's ratio."""
    total = ((points - points.mean(axis=0)) ** 2).sum()
    best, best_ratio = np.zeros(len(points), np.intp), 0.0
    most = min(_MOST_CLUSTERS, len(np.unique(points, axis=0)), len(points) // 5)
    for k in range(2, most + 1):
        with warnings.catch_warnings(action="ignore"):  # A cluster may come out empty.
            centres, labels = kmeans2(points, k, 20, minit="++", seed=rng)
        within = max(((points - centres[labels]) ** 2).sum(), 1e-12)
        ratio = (total - within) / (k - 1) / within * (len(points) - k)
        if ratio > best_ratio:
            best, best_ratio = labels, ratio
    return np.argsort(np.argsort(-np.bincount(best), kind="stable"))[best]
