"""Turn trials into a leaderboard: each method's scores, its GRMM and their intervals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fillin.comparison.design import as_list
from fillin.comparison.grmm import Weights, checked_weights, grmm, measure
from fillin.comparison.paired import by_mask, margins
from fillin.comparison.ratings import POPULARITY
from fillin.core.errors import FillinError, as_float, check_choice
from fillin.core.messages import Argument
from fillin.recommendation.metrics import f1

LEADING_SCORES = {
    "accuracy": "error",
    "distribution": "relative_energy",
    "ranking": "ndcg",
    "prediction": "r2",
}
_USUAL_WEIGHTS = {"accuracy": 0.9, "time": 0.1}
_SUBMEASURES = {
    "accuracy": ("overall", "numbers", "labels", "sparsity", "size"),
    "time": ("overall", "sparsity", "size"),
}
PARTS_OF_ERROR = {"numbers": "number_error", "labels": "label_error"}
# Time has a lower floor, so that methods that take milliseconds still rank by it.
_LEAST_COSTS = {"accuracy": 0.001, "time": 1e-9}
_BANDS = 4


@dataclass(frozen=True)
class Scoring:
    """What GRMM weighs, as `fillin.compare` documents it."""

    score: str
    weights: dict[str, float]
    submeasures: dict[str, dict[str, float]]
    budget: float

    @classmethod
    def of(cls, goal: str, weights: Weights, submeasures: Any, budget: float) -> "Scoring":
        """Check the user's arguments."""
        check_seconds("budget", budget)
        shares = checked_weights(_USUAL_WEIGHTS if weights is None else weights, _USUAL_WEIGHTS)
        if not (isinstance(submeasures, Mapping) and set(submeasures) <= set(_SUBMEASURES)):
            submeasures = {"accuracy": submeasures}
        parts = {name: _submeasures(name, submeasures.get(name)) for name in _SUBMEASURES}
        return cls(LEADING_SCORES[goal], shares, parts, float(budget))

    def grmm_of(self, trials: pd.DataFrame, popularity: pd.Series) -> dict[str, float]:
        """Return one method's GRMM, its two measures, and the interval of its leading score."""
        mean, margin = trials[self.score].mean(), margins(by_mask(trials, self.score)).item()
        trials = trials.assign(popularity=trials["case"].map(popularity))
        parts = {
            name: {part: self._submeasure(name, part, trials) for part in shares}
            for name, shares in self.submeasures.items()
        }
        if np.isnan([*parts["accuracy"].values()]).any():
            return {}
        low, high = np.maximum(mean - margin, -np.inf if self.score == "r2" else 0), mean + margin
        return {
            "grmm": grmm(parts, self.weights, self.submeasures),
            "low": low,
            "high": high,
            **{f"{name}_measure": measure(parts[name], self.submeasures[name]) for name in parts},
        }

    def _submeasure(self, name: str, part: str, trials: pd.DataFrame) -> float:
        """Return -ln(cost); by sparsity or size, its mean over the bands."""
        groups = [trials]
        if part in ("sparsity", "size"):
            trait = trials["rate"] if part == "sparsity" else trials["rows"] * trials["columns"]
            repeated = trait.nunique() <= max(_BANDS, len(trait) / 2)
            bands = trait if repeated else pd.qcut(trait, _BANDS, labels=False, duplicates="drop")
            groups = [group for _, group in trials.groupby(bands)]
        costs = pd.Series([self._cost(name, part, group) for group in groups])
        return float(-np.log(costs.clip(lower=_LEAST_COSTS[name])).mean())

    def _cost(self, name: str, part: str, trials: pd.DataFrame) -> float:
        if name == "time":
            return trials["seconds"].mean() / self.budget
        mean = trials[PARTS_OF_ERROR.get(part, self.score)].mean()
        if self.score == "ndcg":
            return max(trials["popularity"].mean(), 1e-6) / np.maximum(mean, 1e-6)
        return 1 - mean if self.score == "r2" else mean


def standings(trials: pd.DataFrame, scoring: Scoring, scores: Sequence[str]) -> pd.DataFrame:
    """Return the leaderboard that `Comparison` documents, but for its ties."""
    popularity = trials[trials["method"] == POPULARITY].set_index("case").get("ndcg", {})
    lines = []
    for name, own in trials.groupby("method", sort=False):
        worst = pd.concat([own[own["status"] != "ok"], own]).iloc[0]
        line = {"method": name, "trials": len(own), **worst[["baseline", "status", "message"]]}
        if worst["status"] == "ok":
            line |= own[["seconds", *scores]].mean().to_dict() | scoring.grmm_of(own, popularity)
            if "f1" in line:
                line["f1"] = f1(line["precision"], line["recall"])
        lines.append(line)
    others = [score for score in scores if score != scoring.score]
    board = pd.DataFrame(lines).reindex(
        columns=[
            *("rank", "method", "grmm", scoring.score, "low", "high"),
            *("seconds", *others, "tied", "accuracy_measure", "time_measure"),
            *("baseline", "trials", "status", "message"),
        ]
    )
    order = np.lexsort((-board["grmm"].fillna(0), board["status"] != "ok"))
    board = board.iloc[order].reset_index(drop=True)
    board["rank"] = np.arange(1, len(board) + 1)
    return board


def check_seconds(name: str, seconds: Any) -> None:
    """Refuse what is not a positive number."""
    if not as_float(seconds) > 0:
        raise FillinError(Argument(name), f" is a number of seconds above 0, not {seconds!r}.")


def _submeasures(name: str, given: Any) -> dict[str, float]:
    parts = as_list(given) or ["overall"]
    for part in parts:
        check_choice(f"sub-measure of {name}", part, _SUBMEASURES[name])
    weights = given if isinstance(given, Mapping) and given else None
    return checked_weights(weights, dict.fromkeys(parts), f"The weights within {name}")
