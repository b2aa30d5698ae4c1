"""What `fillin.compare` returns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from fillin.comparison.verdict import Judge
from fillin.core.messages import Argument
from fillin.core.reportable import Reportable
from fillin.data.frames.frame import new_frame


@dataclass(frozen=True)
class Usage:
    """How to use one method on the data.

    Attributes:
        arguments: those of `call`, for other ways to spell it; none if they cannot be named.
        command: from the command line, what a report shows in place of `call`.
    """

    call: str = ""
    arguments: tuple[Argument, ...] = ()
    command: str = ""


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Reportable):
    """Every trial of a comparison, and the methods from best to worst.

    The scores, in both frames, are NaN where they do not apply:

    - For tables: `error` (over that of the mean or mode: 0 is perfect, 1 is no better),
      `number_error` and `label_error` (its two parts), `nrmse`, `wrong_labels`, `energy`
      and `relative_energy` (over that of the mean or mode).
    - With a target: `r2`, of your estimator or of the better of `linear` and `boosted`.
    - For ratings: `error` (RMSE over that of the item's mean), `rmse`, `mae`, `list_length`,
      `precision`, `recall`, `f1`, `ndcg` and `coverage`.

    Attributes:
        task: what the data was.
        goal: which kind of score leads.
        score: that score's column: "error", "relative_energy", "ndcg" or "r2".
        standings: the leaderboard in pandas, best first. Its columns are `rank`, `method` and
            `grmm`; the leading score, with `low` and `high` (its 95% interval, NaN after one
            mask); `seconds` (the mean); the other scores; `tied` (cannot be told apart from the
            first); `accuracy_measure` and `time_measure` (what GRMM weighs); `baseline`;
            `trials`; `status` ("ok", "failed" or "timeout") and `message`.
        trials: the runs in pandas, one row for each method on each mask. Its columns are `case`
            (the mask's number), `data`, `domain`, `rows`, `columns` (users and items for
            ratings), `mechanism` (or split), `rate`, `repeat`, `hidden` (a count of cells),
            `method`, `baseline`, `status`, `message`, `seconds` and the scores.
        column_errors: for tables, `data`, `column`, `method` and its `error` over all masks.
        best: the method to use: the first, or `auto` if that is as good. None if all failed.
        judge: ranks the methods again at other weights.
        usages: how to use each method, by its name.
        notes: sentences on what was hidden, sampled or left out.
        weights: GRMM's weights for "accuracy" and "time".
        budget: the seconds at which the time measure is one half.
        library: that of the user's data, in which `leaderboard` and `runs` come.
    """

    drawn_by = "comparison:comparison_page"

    task: Literal["table", "ratings"]
    goal: str
    score: str
    standings: Any
    trials: Any
    column_errors: Any
    best: str | None
    judge: Judge
    usages: dict[str, Usage]
    notes: tuple[str, ...]
    weights: dict[str, float]
    budget: float
    library: str = "pandas"

    @cached_property
    def verdict(self) -> str:
        """What to use, and whether the runners-up can be told apart from it, in words."""
        return self.judge.words(self.judge.ranking(self.weights["accuracy"]))

    @property
    def call(self) -> str:
        """The Python that uses `best`."""
        return self.usages[self.best].call if self.best else ""

    @cached_property
    def leaderboard(self) -> Any:
        """The `standings`, in the library of the user's data."""
        return self._native(self.standings)

    @cached_property
    def runs(self) -> Any:
        """The `trials`, in the library of the user's data."""
        return self._native(self.trials)

    def _native(self, frame: Any) -> Any:
        if self.library == "pandas":
            return frame
        return new_frame({name: frame[name].tolist() for name in frame}, self.library)
