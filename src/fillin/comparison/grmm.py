"""The Generalized Recommender Model Metric: many measures folded into one score."""

import math
import sys
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from fillin.core.errors import FillinError, as_float, listed

Weights = Mapping[Any, float] | Iterable[float] | str | None


def grmm(
    measures: Mapping[str, Any],
    weights: Weights = None,
    subweights: Mapping[str, Weights] | None = None,
) -> float:
    """Return a score in (0, 1], higher being better.

    Each measure is m = 1 / (1 + exp(-sum(b x a))) over its sub-measures a, and the score is
    1 / sum(w / m). The simplified form has the measures accuracy and time, and equal weights.

    Args:
        measures: each measure's sub-measures: a number, a sequence, or a mapping by name. Higher
            must be better, so give an error or a time as -ln(cost).
        weights: w, by the measures' names or in their order. They sum to 1; equal by default.
        subweights: b for some of the measures, in the same way.

    Example:
        >>> grmm({"accuracy": 0.0, "time": [1.0, -1.0]})
        0.5
    """
    if not isinstance(measures, Mapping) or not measures:
        raise FillinError('Give measures by name, such as {"accuracy": [0.9], "time": [2.0]}.')
    subweights = subweights or {}
    if strange := [name for name in subweights if name not in measures]:
        raise FillinError(f"There are subweights for {listed(strange)}, but no such measure.")
    shares = checked_weights(weights, measures)
    values = {name: measure(parts, subweights.get(name), name) for name, parts in measures.items()}
    return min(1.0, 1 / sum(share / values[name] for name, share in shares.items()))


def measure(submeasures: Any, weights: Weights = None, name: str = "a measure") -> float:
    """Fold sub-measures into one measure in (0, 1]."""
    parts = _by_key(submeasures)
    if not parts or not all(_is_finite(part) for part in parts.values()):
        raise FillinError(f"The sub-measures of {name} must be finite numbers: {submeasures!r}.")
    shares = checked_weights(weights, parts, f"The weights within {name}")
    total = sum(share * parts[key] for key, share in shares.items())
    return 1 / (1 + math.exp(min(-total, math.log(sys.float_info.max) - 10)))


def checked_weights(
    weights: Weights, names: Collection[Any], what: str = "The weights"
) -> dict[Any, float]:
    """Return one weight a name, or refuse them. None and "equal" give equal ones."""
    if weights is None or (isinstance(weights, str) and weights == "equal"):
        return dict.fromkeys(names, 1 / len(names))
    given = _by_key(weights)
    if not isinstance(weights, Mapping) and len(given) == len(names):
        given = dict(zip(names, given.values(), strict=True))
    if set(given) != set(names):
        raise FillinError(f'{what} must be "equal", or one for each of: {listed(names)}.')
    valid = all(_is_finite(weight) and weight >= 0 for weight in given.values())
    if not valid or not math.isclose(sum(given.values()), 1, abs_tol=1e-6):
        raise FillinError(f"{what} must be 0 or more and sum to 1, not {listed(given.values())}.")
    return {name: float(given[name]) for name in names}


def _by_key(numbers: Any) -> dict[Any, Any]:
    if isinstance(numbers, Mapping):
        return dict(numbers)
    return dict(enumerate(numbers if np.iterable(numbers) else [numbers]))


def _is_finite(number: Any) -> bool:
    return math.isfinite(as_float(number))
