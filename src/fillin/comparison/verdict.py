"""Which method to use, at any weight of accuracy against time, and why, in words."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from fillin.comparison.candidates import Candidate
from fillin.comparison.paired import advantage, by_mask, margins_from
from fillin.comparison.ratings import POPULARITY
from fillin.core.errors import listed

_SCORE_NAMES = {"error": "error", "relative_energy": "energy distance", "ndcg": "NDCG", "r2": "R²"}
_NOTHING = "There is nothing to rank by: the mean is exact here, or no hidden item is relevant."
# Where errors are tiny, a second would outweigh them all. So time must save more than this much
# error before it unseats the default: about 5 s, at the usual weights and budget.
_WORTH_WAITING = 0.01
_AGAINST = {1: "beats", 0: "cannot be told from", -1: "loses to"}


@dataclass(frozen=True)
class Ranking:
    """The methods from first to last, those that are tied with the first, and the one to use."""

    order: tuple[str, ...] = ()
    tied: tuple[str, ...] = ()
    best: str | None = None


@dataclass(frozen=True)
class Judge:
    """Ranks the methods of a leaderboard again for any weight, by paired tests on their trials.

    Attributes:
        means: the leaderboard, by the methods' names.
        usable: the methods that a user could call, unlike popularity.
        default: the one to recommend unless another is clearly ahead.
        unit: what a row of `trials` was scored on.
    """

    means: pd.DataFrame
    trials: pd.DataFrame
    score: str
    budget: float
    usable: tuple[str, ...]
    default: str | None = None
    unit: str = "masks"
    candidates: Sequence[Candidate] = ()
    _margins: dict[str, tuple[pd.Series, pd.Series]] = field(default_factory=dict, init=False)

    def ranking(self, weight: float) -> Ranking:
        """Rank by GRMM, with `weight` on accuracy and the rest on time."""
        if self.lines.empty:
            return Ranking()
        accuracy, time = (1 / self.lines[f"{name}_measure"] for name in ("accuracy", "time"))
        costs = (weight * accuracy + (1 - weight) * time).sort_values(kind="stable")
        leader = costs.index[0]
        of_accuracy, of_time = self._margins_from(leader)
        luck = np.hypot(weight * of_accuracy, (1 - weight) * of_time).reindex(costs.index)
        tied = tuple(costs.index[costs - costs[leader] <= luck + 1e-12].drop(leader, "ignore"))
        first = next((name for name in costs.index if name in self._sound), None)
        default = self.default
        stays = default in tied or (
            default in costs
            and costs[default] - costs[leader] <= weight * _WORTH_WAITING
            and advantage(self.scores, default, leader) >= 0
            and self.lines["seconds"][default] > self.lines["seconds"][leader]
        )
        return Ranking(
            tuple(costs.index), tied, default if stays and default in self._sound else first
        )

    def words(self, ranking: Ranking) -> str:
        """Say what to use, what cannot be told from it, and how it does against the baselines."""
        if (best := ranking.best) is None:
            return _NOTHING
        (leader, *others), named = ranking.order, _SCORE_NAMES[self.score]
        tied = [name for name in ranking.tied if name != best]
        if best == self.default != leader and (best in ranking.tied or leader in self.usable):
            why = f"the {self.unit} cannot tell it from {leader}, which ranks first"
            if best not in ranking.tied:
                saved = self.lines["seconds"][best] - self.lines["seconds"][leader]
                why = f"{leader} ranks first only by being {saved:.2g} s quicker"
            sentences = [
                f"Use {best}, the default: {why}. The {named} of {best} is {self._value(best)}, "
                f"and that of {leader} {self._value(leader)}."
            ]
            if tied:
                sentences.append(f"Also tied: {listed(tied, 6)}.")
        else:
            if leader in self.usable and leader != best:
                sentences = [f"Use {best}: {leader} ranks first, but is worse than the mean."]
            elif self.lines.loc[leader, "baseline"]:
                sentences = [f"No method ranks above the baseline, {leader}."]
                if best != leader:
                    sentences.append(f"The first of the rest is {best}.")
            else:
                sentences = [f"{leader} ranks first: its {named} is {self._value(leader)}."]
            if len(self.scores) == 1:
                sentences.append("One mask cannot show whether that is luck.")
            elif ranking.tied:
                rivals = listed(ranking.tied, 6)
                sentences.append(f"On paired {self.unit}, {leader} cannot be told from {rivals}.")
            elif others:
                sentences.append(f"On paired {self.unit}, it is clearly ahead of {others[0]}.")
        judged = self.score == "error" and len(self.scores) > 1 and "mean" in others
        if judged and best != "mean" and advantage(self.scores, best, "mean") <= 0:
            sentences.append(f"Here {best} is not clearly better than the mean.")
        sharpest = self.scores[list(ranking.order)].mean().idxmax()
        if advantage(self.scores, sharpest, best) > 0:
            sentences.append(f"By {named} alone, {sharpest} is better than {best}.")
        sentences += [*self._on_popularity(best), *self._on_models(), *self._on_imputing_first()]
        return " ".join(sentences)

    def _on_imputing_first(self) -> list[str]:
        """Answer, for each recommender that was tried both ways, whether imputing first helps."""
        values, answers = self.lines[self.score], []
        scored = [candidate for candidate in self.candidates if candidate.name in values]
        for plain in (candidate for candidate in scored if candidate.impute_with is None):
            if arms := [
                arm.name for arm in scored if arm.impute_with and arm.method == plain.method
            ]:
                arm = self.scores[arms].mean().idxmax()
                effects = {1: "helps", 0: "makes no clear difference to", -1: "harms"}
                answers.append(
                    f"Imputing first {effects[advantage(self.scores, arm, plain.name)]} "
                    f"{plain.name}: its {_SCORE_NAMES[self.score]} is {values[plain.name]:.3f} "
                    f"alone, and at best {values[arm]:.3f} ({arm})."
                )
        return answers

    @cached_property
    def lines(self) -> pd.DataFrame:
        """The methods that have a GRMM."""
        return self.means[self.means["grmm"].notna()]

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The leading score of each method on each mask; higher is better."""
        return by_mask(self.trials, self.score)

    @cached_property
    def _sound(self) -> set[str]:
        """The usable methods that are not clearly worse than the mean, however quick they are."""
        usable = {*self.usable} & {*self.scores}
        if "mean" not in usable:
            return usable
        return {name for name in usable if advantage(self.scores, name, "mean") >= 0}

    def _margins_from(self, leader: str) -> tuple[pd.Series, pd.Series]:
        """Return 95% margins for each method's difference from the leader, in error and time."""
        if leader not in self._margins:
            line = self.lines.loc[leader]
            # The cost of NDCG is popularity's over the method's. The others' is the score itself.
            inverse = self.score == "ndcg"
            slope = (1 / line["accuracy_measure"] - 1) / max(line["ndcg"], 1e-6) if inverse else 1
            of_time = margins_from(by_mask(self.trials, "seconds"), leader) / self.budget
            self._margins[leader] = slope * margins_from(self.scores, leader), of_time
        return self._margins[leader]

    def _value(self, method: str) -> str:
        value = self.lines.loc[method, self.score]
        if self.score in ("ndcg", "r2"):
            return f"{value:.3f}"
        return f"{value:.{0 if value >= 0.0995 else 1 if value >= 0.00995 else 2}%} of the mean's"

    def _on_popularity(self, best: str) -> list[str]:
        """Compare the lists with those of the better of the baselines that have lists."""
        if POPULARITY not in set(self.trials["method"]):
            return []
        lists = by_mask(self.trials, "ndcg")
        means = self.means["ndcg"].dropna()
        rivals = means[[name for name in means.index if name.endswith(POPULARITY)]]
        if best not in means or not rivals.max() > 0:
            return []
        rival = rivals.idxmax()
        side = advantage(lists, best, rival) if len(lists) > 1 else means[best] - means[rival]
        how = {1: "better than", 0: "not clearly unlike", -1: "worse than"}[int(np.sign(side))]
        sentences = [
            f"The lists of {best} are {how} those of {rival}: their NDCG is {means[best]:.3f} "
            f"against {means[rival]:.3f}, or {means[best] / means[rival]:.2f} times as high."
        ]
        lead = means[best] - means[rival]
        # Only fillin's methods predict ratings too.
        ours = best != "mean" and "mean" in means and pd.notna(self.means["error"][best])
        if ours and 2 * (means["mean"] - means[rival]) > lead > 0:
            sentences.append(
                "Most of that lead comes from the ranker that all of fillin's methods share, "
                f"which reaches {means['mean']:.3f} with the items' mean ratings."
            )
        return sentences

    def _on_models(self) -> list[str]:
        """Say, for each model of a target, whether the best imputer beats the baselines."""
        if self.score != "r2":
            return []
        ours = [name for name in ("linear", "boosted") if self.lines[name].notna().any()]
        sentences = []
        for model in ours or ["r2"]:
            values, scores = self.lines[model].dropna(), by_mask(self.trials, model)
            plain = self.lines.loc[values.index, "baseline"].astype(bool)
            if plain.any() and not plain.all():
                top = values[~plain].idxmax()
                findings = ", and ".join(
                    f"{_AGAINST[advantage(scores, top, name)]} {name} ({value:.3f})"
                    for name, value in values[plain].items()
                )
                whose = f"the {model}" if ours else "your"
                sentences.append(f"With {whose} model, {top} ({values[top]:.3f}) {findings}.")
        return sentences
