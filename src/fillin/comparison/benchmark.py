"""Set up the data sets and candidates of a comparison, and sum it up afterwards."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from fillin.comparison import ratings as rating_trials
from fillin.comparison import tables as table_trials
from fillin.comparison.candidates import Candidate, as_candidates, with_baselines
from fillin.comparison.design import as_list
from fillin.comparison.leaderboard import PARTS_OF_ERROR, Scoring, standings
from fillin.comparison.outside import ForeignRecommender
from fillin.comparison.ratings import EVERYTHING, POPULARITY, RECENT, ListSettings, RatingDataset
from fillin.comparison.result import Comparison, Usage
from fillin.comparison.runner import Dataset, Trial
from fillin.comparison.splits import IN_ORDER
from fillin.comparison.tables import TableDataset
from fillin.comparison.verdict import Judge
from fillin.core.errors import FillinError, as_float, check_count
from fillin.core.messages import Argument, Role
from fillin.data.ratings.roles import ColumnRoles
from fillin.data.tables.schema import TableOptions, to_table
from fillin.data.tables.table import Table
from fillin.imputation.absent_rows import with_absent_rows
from fillin.imputation.pipeline import check_uses_time
from fillin.methods.averages import Mean
from fillin.methods.base import Method
from fillin.methods.registry import all_methods, resolve

_MEAN = Candidate("mean", Mean(), baseline=True)
_TRIAL_COLUMNS = (
    *("case", "data", "domain", "rows", "columns", "mechanism", "rate", "repeat", "hidden"),
    *("method", "baseline", "status", "message", "seconds"),
)


@dataclass(frozen=True)
class Benchmark:
    """The data sets and the candidates. `given` are the arguments to repeat in the final call."""

    task: Literal["table", "target", "ratings"]
    datasets: Mapping[str, Dataset]
    candidates: list[Candidate]
    given: list[Argument]
    scores: tuple[str, ...]
    goal: str = "accuracy"

    def check(self, scoring: Scoring) -> None:
        """Refuse to rank by a score that these trials will not have."""
        if scoring.score not in self.scores:
            ranking = Argument("goal", "ranking")
            raise FillinError("This data has no ratings to predict. Use ", ranking, ".")
        for part in scoring.submeasures["accuracy"]:
            if part in PARTS_OF_ERROR and scoring.score != "error":
                accuracy = Argument("goal", "accuracy")
                raise FillinError(f"The sub-measure {part} is for ", accuracy, ".")
            if part in PARTS_OF_ERROR and PARTS_OF_ERROR[part] not in self.scores:
                raise FillinError(f"The sub-measure {part} needs a table with {part}.")

    def result(
        self, found: list[Trial], goal: str, scoring: Scoring, domains: Any, notes: list[str]
    ) -> Comparison:
        """Rank the candidates by their trials."""
        scores = {"table": table_trials.SCORES, "ratings": rating_trials.SCORES}.get(
            self.task, self.scores
        )
        trials = pd.DataFrame(found).reindex(columns=[*_TRIAL_COLUMNS, *scores])
        trials["domain"] = [domains.get(name, name) for name in trials["data"]]
        if self.task == "target":
            from fillin.comparison.target import with_better_model

            trials = with_better_model(trials)
        board = standings(trials, scoring, scores)
        usages = {each.name: self._usage(each) for each in self.candidates if each.method}
        auto = resolve("auto")
        defaults = (
            each.name for each in self.candidates if each.method == auto and not each.impute_with
        )
        evidence, unit = trials, "folds" if self.task == "target" else "masks"
        if trials["case"].nunique() == 1 and any("parts" in trial for trial in found):
            evidence, unit = _by_groups_of_users(trials, found), "groups of users"
        judge = Judge(
            means=board.set_index("method"),
            trials=evidence,
            score=scoring.score,
            budget=scoring.budget,
            usable=tuple(usages),
            default=next(defaults, None),
            unit=unit,
            candidates=self.candidates,
        )
        ranking = judge.ranking(scoring.weights["accuracy"])
        return Comparison(
            task="ratings" if self.task == "ratings" else "table",
            goal=goal,
            score=scoring.score,
            standings=board.assign(tied=board["method"].isin(ranking.tied)),
            trials=trials,
            column_errors=table_trials.column_errors(found),
            best=ranking.best,
            judge=judge,
            usages=usages,
            notes=tuple(notes),
            weights=scoring.weights,
            budget=scoring.budget,
            library=next(iter(self.datasets.values())).library,
        )

    def _usage(self, candidate: Candidate) -> Usage:
        given = self.given
        if self.task != "ratings" and not (candidate.method and candidate.method.uses_time):
            given = [
                each
                for each in given
                if each.name not in ("time", "group", "frequency", "past_only")
            ]
        return Usage(candidate.call(self.task, given), candidate.arguments(given))


def on_tables(named: dict[str, Any], methods: Any, options: dict[str, Any]) -> Benchmark:
    """Set up a comparison of fills."""
    asked = TableOptions(**{name: value for name, value in options.items() if name != "frequency"})
    if (frequency := options.get("frequency")) is not None:
        rows = {name: to_table(data, asked, timed=True) for name, data in named.items()}
        named = {name: with_absent_rows(each, frequency).data for name, each in rows.items()}
    datasets = {name: TableDataset(data, asked) for name, data in named.items()}
    first = next(iter(datasets.values()))
    if methods is None:
        methods = _suited([dataset.table for dataset in datasets.values()])
    levels = np.concatenate([dataset.table.levels for dataset in datasets.values()])
    absent = {"number_error": levels.all(), "label_error": not levels.any()}
    scores = tuple(score for score in table_trials.SCORES if not absent.get(score))
    candidates = with_baselines(as_candidates(_filling(methods), first.named), _MEAN)
    if not any(each.method and each.method.uses_time for each in candidates):
        check_uses_time(candidates[-1].method or Mean(), past_only=asked.past_only)
    given = [Argument(*pair) for pair in options.items()]
    return Benchmark("table", datasets, candidates, given, scores)


def on_target(
    named: dict[str, Any], methods: Any, options: dict[str, Any], target: Any, estimator: Any
) -> Benchmark:
    """Set up a comparison of the models of one column that the imputers lead to."""
    from fillin.comparison.target import INDICATORS, SCORES, UNFILLED, TargetDataset

    datasets = {
        name: TargetDataset(data, TableOptions(**options), target, estimator)
        for name, data in named.items()
    }
    first = next(iter(datasets.values()))
    if methods is None:
        # Each trial also fits models, so one method stands for its family.
        families: dict[str, Method] = {}
        for method in _suited([dataset.table for dataset in datasets.values()]):
            if not method.draws:
                families.setdefault(method.family, method)
        methods = list(families.values())
    baselines = [INDICATORS, UNFILLED] if first.takes_gaps else [INDICATORS]
    candidates = with_baselines(as_candidates(_filling(methods), first.named), *baselines)
    options = options | {"ignore": [*as_list(options.get("ignore")), *as_list(target)]}
    given = [Argument(*pair) for pair in options.items()]
    return Benchmark("target", datasets, candidates, given, SCORES, "prediction")


def on_ratings(
    named: dict[str, Any],
    methods: Any,
    roles: dict[str, Any],
    goal: str | None,
    *,
    split: Any = None,
    test: Any = None,
    impute_with: Any = None,
    threshold: float | None = None,
    n: int = 10,
) -> Benchmark:
    """Set up a comparison of recommenders."""
    check_count("n is", n)
    if threshold is not None and not np.isfinite(as_float(threshold)):
        raise FillinError(Argument("threshold"), f" takes a rating, not {threshold!r}.")
    if test is not None and len(named) > 1:
        raise FillinError(Argument("test"), " goes with one data set, not with several.")
    if _is_all(methods):
        methods = [each for each in all_methods() if not (each.drops_rows or each.needs_order)]
    asked, imputers = as_candidates(methods), as_candidates(impute_with)
    outside = [each for each in asked if isinstance(each.method, ForeignRecommender)]
    if outside and (goal == "accuracy" or imputers):
        idle = Argument("impute_with") if imputers else Argument("goal", goal)
        raise FillinError(f"{outside[0].name} only makes lists. Leave out ", idle, ".")
    lists = ListSettings(n, threshold, timed=goal == "ranking" or bool(outside))
    columns = ColumnRoles(**roles)
    datasets = {name: RatingDataset(data, columns, lists, test) for name, data in named.items()}
    baselines = [Candidate(POPULARITY, baseline=True)]
    timeless = all(dataset.ignores_times(as_list(split)) for dataset in datasets.values())
    if not timeless and all(
        dataset.has_clock and set(as_list(split) or [dataset.usual_split]) <= set(IN_ORDER)
        for dataset in datasets.values()
    ):
        baselines.append(Candidate(RECENT, baseline=True))
    given = role_arguments(roles | {"time": False} if timeless else roles)
    if any(implicit := [dataset.implicit for dataset in datasets.values()]):
        ours = [each.method for each in asked if each not in outside]
        if not all(implicit) or imputers or any(each != resolve("auto") for each in ours):
            raise FillinError(
                "On data with no ratings, fillin has one recommender: auto. Compare it on its "
                "own, or with those of other libraries."
            )
        if threshold is not None:
            raise FillinError(Argument("threshold"), " is for ratings, and this data has none.")
        candidates = with_baselines(asked if ours else as_candidates("auto") + asked, *baselines)
        return Benchmark("ratings", datasets, candidates, given, ("ndcg",), "ranking")
    items = max(dataset.ratings.n_items for dataset in datasets.values())
    suited = [each for each in all_methods() if items <= each.suits_items]
    plain = as_candidates("user-knn" if imputers else suited) if methods is None else asked
    candidates = [arm for each in plain for arm in (each, *map(each.after, imputers))]
    if imputers and methods is None:
        candidates += as_candidates("auto")
    candidates = with_baselines(candidates, _MEAN, *baselines, Candidate(EVERYTHING, baseline=True))
    usual = "ranking" if outside else "accuracy"
    return Benchmark("ratings", datasets, candidates, given, rating_trials.SCORES, usual)


def _by_groups_of_users(trials: pd.DataFrame, found: list[Trial]) -> pd.DataFrame:
    """Turn each trial on the one mask into one for each group of users."""
    rows = [
        row | {"case": group, "error": np.nan} | dict(zip(parts, scores, strict=True))
        for row, trial in zip(trials.to_dict("records"), found, strict=True)
        if (parts := trial.get("parts"))
        for group, scores in enumerate(zip(*parts.values(), strict=True))
    ]
    return pd.DataFrame(rows)


def role_arguments(roles: dict[str, Any]) -> list[Argument]:
    """Return the arguments of `Recommender.fit` as objects."""
    plain = ("layout", "event_weights")
    return [
        Argument(name, value)
        if name in plain or (name, value) == ("time", False)
        else Role(name, value)
        for name, value in roles.items()
    ]


def _filling(methods: Any) -> Any:
    return [each for each in all_methods() if not each.drops_rows] if _is_all(methods) else methods


def _suited(tables: list[Table]) -> list[Method]:
    """List the methods that are tried by default."""
    has_time = all(table.time is not None for table in tables)
    return [
        method
        for method in _filling("all")
        if not method.mixes_columns
        and (has_time or not method.needs_order)
        and (method.uses_time or not tables[0].past_only)
    ]


def _is_all(methods: Any) -> bool:
    return isinstance(methods, str) and methods == "all"
