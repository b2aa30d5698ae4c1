"""What the scores of a comparison are called, and how they are written."""

import math

import numpy as np

from fillin.core.arrays import Floats
from fillin.report.wording import ABSENT, compact, percent

TITLES = {
    "error": "Error",
    "relative_energy": "Distance",
    "ndcg": "NDCG",
    "r2": "R²",
    "linear": "Linear",
    "boosted": "Boosted",
    "nrmse": "NRMSE",
    "wrong_labels": "Wrong categories",
    "rmse": "RMSE",
    "f1": "F1",
}
MEANINGS = {
    "error": "Error is over that of filling with the mean: 0 is perfect, and 1 is no better.",
    "relative_energy": "Distance is the energy distance between the filled rows and the true "
    "ones, over that of filling with the mean: lower is better.",
    "ndcg": "NDCG tells how near the top of their list a user finds the held-out items that they "
    "liked or chose: 1 if those come first, and 0 if none is listed.",
    "r2": "R² is the share of the target's variation that the model explains in held-out rows; "
    "for categories, by its probabilities. 1 is perfect, and 0 is no better than a constant.",
}


def ceiling(scores: Floats) -> float:
    """Return the most that a chart shows, so that one wild method does not flatten the rest."""
    return 1.6 * max(1, float(np.nanmin(scores)))


def written(score: str, value: float) -> str:
    """Write a score's value."""
    if math.isnan(value):
        return ABSENT
    if score == "wrong_labels":
        return percent(value)
    return f"{value:.3f}" if abs(value) < 10 else compact(float(f"{value:.3g}"))
