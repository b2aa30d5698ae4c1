"""What the scores of a comparison are called, and how they are written."""

import math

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
    "list_length": "List length",
    "recall": "Recall",
    "precision": "Precision",
    "f1": "F1",
    "seconds": "Time",
}
MEANINGS = {
    "error": "Error is over that of filling with the mean: 0 is perfect, and 1 is no better.",
    "relative_energy": "Distance is the energy distance between the filled rows and the true "
    "ones, over that of filling with the mean: lower is better.",
    "ndcg": "NDCG tells how near the top of their list a user finds the held-out items that they "
    "liked or chose: 1 if those come first, and 0 if none is listed.",
    "r2": "R² is the share of the target's variation that the model explains in held-out rows; "
    "for categories, by its probabilities. 1 is perfect, and 0 is no better than a constant.",
    "nrmse": "The root mean squared error over the standard deviation, all numbers pooled.",
    "rmse": "The root mean squared error of the predicted ratings.",
    "list_length": "The hidden items that are recommended to a user.",
    "recall": "The share of the liked items that are recommended.",
    "precision": "The share of the recommended items that are liked.",
    "f1": "The harmonic mean of precision and recall. Read it against recommending everything.",
    "seconds": "The time of one trial, without compiling.",
}


def written(score: str, value: float) -> str:
    """Write a score's value."""
    if math.isnan(value):
        return ABSENT
    if score == "wrong_labels":
        return percent(value)
    return f"{value:.3f}" if abs(value) < 10 else compact(float(f"{value:.3g}"))
