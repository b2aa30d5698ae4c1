"""Which method should I trust on my data?"""

from collections.abc import Mapping
from os import PathLike
from typing import Any

from fillin.comparison.benchmark import on_ratings, on_tables, on_target, role_arguments
from fillin.comparison.design import MaskDesign, as_list, on_masks
from fillin.comparison.grmm import Weights
from fillin.comparison.leaderboard import LEADING_SCORES, Scoring, check_seconds
from fillin.comparison.result import Comparison
from fillin.comparison.runner import run_trials
from fillin.core.arguments import copied
from fillin.core.errors import FillinError, check_choice, check_flags
from fillin.core.messages import Argument, Message
from fillin.core.runtime import start
from fillin.data.ratings.guess import looks_like_ratings


def compare(
    data: Any,
    methods: Any = None,
    *,
    task: str | None = None,
    goal: str | None = None,
    target: Any = None,
    estimator: Any = None,
    rates: Any = None,
    sizes: Any = None,
    repeats: int | None = None,
    samples: int | None = None,
    bootstrap: bool = False,
    domains: Mapping[str, str] | None = None,
    mechanism: Any = None,
    columns: Any = None,
    ignore: Any = None,
    categorical: Any = None,
    bounds: Any = None,
    time: Any = None,
    group: Any = None,
    frequency: Any = None,
    past_only: bool = False,
    fill_all: Any = None,
    rules: Any = None,
    infer_rules: bool = True,
    split: Any = None,
    test: Any = None,
    impute_with: Any = None,
    threshold: float | None = None,
    n: int | None = None,
    user: Any = None,
    item: Any = None,
    rating: Any = None,
    weight: Any = None,
    layout: str | None = None,
    event: Any = None,
    event_weights: Mapping[Any, float] | None = None,
    weights: Weights = None,
    submeasures: Any = None,
    budget: float = 60,
    time_limit: float = 120,
    resume: bool | str | PathLike[str] = True,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Comparison:
    """Hide known cells, run each method on the same masks, and rank the methods by GRMM.

    Args:
        data: a table or a set of ratings; or several, in a list or in a dict by name.
        methods: names, objects from `fillin.methods`, scikit-learn imputers and outside
            recommenders, in a list or in a dict by name. By default those that suit the data;
            "all" for every one.
        task: "table" or "ratings". A wide matrix is a table, unless an argument says otherwise.
        goal: which score leads: "accuracy", "distribution" (tables) or "ranking" (ratings).
        target: rank imputers by the cross-validated R² of a model of this column, which they
            never see. `repeats` is then the number of folds.
        estimator: that model, as scikit-learn has them. By default a linear and a boosted one.
        rates: the shares of known cells to hide.
        sizes: the numbers of rows or users to sample, or "all". By default, few enough to be quick.
        repeats: the number of masks for each size, mechanism and rate.
        samples: instead of a grid, this many cases a data set, each with random rows, columns and
            rate. `sizes` and `rates` then give the ranges; the rate's is 1% to 97% by default.
        bootstrap: sample rows with replacement, though a row's twin may give its cells away.
        domains: each data set's group by its name, for the runs and the report.
        mechanism: for tables, one or more of "mcar", "mar", "mnar" and "pattern", which copies
            the data's own gaps and is the default where it has some.
        columns, ignore, categorical, bounds, time, group, fill_all, rules, infer_rules: as in
            `fillin.impute`.
        frequency: as in `fillin.impute`. The absent rows then count among the data's own gaps.
        past_only: as in `fillin.impute`, for the methods that use the time.
        split: for ratings, one or more of "random", "per-user", "latest", "time" and "last".
            By default "time" where there are timestamps and the goal is ranking, else "random".
        test: your own later rows to score on, in place of a split.
        impute_with: also try each recommender on the matrix that each of these completes.
        threshold: the least rating that is relevant. By default, the least to reach the mean.
        n: the length of the lists behind NDCG and coverage; 10 by default.
        user, item, rating, weight, layout, event, event_weights, time: as in `Recommender.fit`.
        weights: for "accuracy" and "time": 0.9 and 0.1 by default, or "equal".
        submeasures: parts of accuracy, as a list or a dict of weights: "overall", "numbers",
            "labels", "sparsity", "size". Or `{"accuracy": ..., "time": ...}` for both measures.
        budget: the seconds at which the time measure is one half.
        time_limit: the seconds after which a trial is stopped, and its method ranks last.
        resume: a file that keeps finished trials for later calls. True keeps them in the user's
            cache until the comparison ends, and False keeps none.
        random_state: the seed. One seed gives one set of scores, however the work is spread.
        n_jobs: threads to use; all cores by default.
    """
    check_flags(bootstrap=bootstrap, past_only=past_only)
    if not isinstance(resume, str | PathLike):
        check_flags(resume=resume)
    if goal is not None:
        check_choice("goal", goal, LEADING_SCORES)
    named, domains = _by_name(data), {} if domains is None else domains
    if not isinstance(domains, Mapping):
        raise FillinError(Argument("domains"), " takes a dict from data sets' names to domains.")
    for name in domains:
        check_choice("data set", name, named)
    options = _given(columns=columns, ignore=ignore, categorical=categorical, bounds=bounds)
    options |= _given(group=group, fill_all=fill_all, rules=rules)
    options |= _given(frequency=frequency, past_only=past_only or None)
    options |= {} if infer_rules is True else {"infer_rules": infer_rules}
    roles = _given(user=user, item=item, rating=rating, weight=weight, layout=layout)
    roles |= _given(event=event, event_weights=event_weights)
    options, roles = copied(options), copied(roles)
    for_ratings = _given(split=split, test=test, impute_with=impute_with, threshold=threshold, n=n)
    asked: dict[str, list[Argument]] = {
        "table": [*map(Argument, options | _given(mechanism=mechanism, target=target))],
        "ratings": [*role_arguments(roles), *map(Argument, for_ratings)],
    }
    if goal in ("distribution", "ranking"):
        asked["table" if goal == "distribution" else "ratings"].append(Argument("goal", goal))
    masks = _given(rates=rates, mechanism=mechanism, samples=samples, bootstrap=bootstrap or None)
    _check_target(target, estimator, goal, masks | _given(frequency=frequency))
    task = _settled_task(task, asked, named)
    if target is not None:
        benchmark = on_target(named, methods, options | _given(time=time), target, estimator)
    elif task == "table":
        benchmark = on_tables(named, methods, options | _given(time=time))
    else:
        benchmark = on_ratings(named, methods, roles | _given(time=time), goal, **for_ratings)
    scoring = Scoring.of(goal := goal or benchmark.goal, weights, submeasures, budget)
    benchmark.check(scoring)
    check_seconds("time_limit", time_limit)
    ways = as_list(mechanism) + as_list(split)
    design = MaskDesign(ways, as_list(rates), as_list(sizes), repeats, samples, bootstrap)

    with start(random_state, n_jobs) as run:
        datasets, candidates = benchmark.datasets, benchmark.candidates
        plans = {name: dataset.plan(name, design, run) for name, dataset in datasets.items()}
        cases = [case for own, _ in plans.values() for case in own]
        found, resumed = run_trials(datasets, candidates, cases, time_limit, resume, run)
    if not found:
        raise FillinError("No mask left cells to learn from and to score. Try other rates.")

    scored = sorted({trial["case"] for trial in found})
    unit = "cells" if benchmark.task == "table" else "ratings"
    hidden = sum({trial["case"]: trial["hidden"] for trial in found}.values())
    notes = [on_masks([cases[number] for number in scored], unit, hidden)]
    for name, (_, remarks) in plans.items():
        for remark in (remark for remark in remarks if remark not in notes):
            is_shared = all(remark in others for _, others in plans.values())
            notes.append(remark if is_shared else Message(f"{name}: ", remark))
    if dropped := len(cases) - len(scored):
        notes.append(f"Masks passed over, as they left nothing to score: {dropped:,}.")
    if resumed:
        notes.append(f"Trials kept from an earlier run: {resumed:,} of {len(found):,}.")
    return benchmark.result(found, goal, scoring, domains, notes)


def _by_name(data: Any) -> dict[str, Any]:
    if isinstance(data, Mapping):
        named = {str(name): each for name, each in data.items()}
    elif isinstance(data, list | tuple) and all(len(getattr(x, "shape", ())) == 2 for x in data):
        named = {f"data {number}": each for number, each in enumerate(data, 1)}
    else:
        named = {"data": data}
    if not named:
        raise FillinError("There is no data to compare methods on.")
    return named


def _check_target(target: Any, estimator: Any, goal: str | None, masks: dict[str, Any]) -> None:
    """Refuse what goes only with a target, or only without one."""
    if target is None and (estimator is not None or goal == "prediction"):
        idle = Argument("goal", goal) if estimator is None else Argument("estimator")
        raise FillinError(
            idle, " needs the column to predict. Name it in ", Argument("target"), "."
        )
    if target is not None and (masks or goal not in (None, "prediction")):
        idle = Argument(next(iter(masks))) if masks else Argument("goal", goal)
        own = ", which scores a model on the table's own gaps."
        raise FillinError(idle, " does not go with ", Argument("target"), own)


def _settled_task(task: str | None, asked: dict[str, list[Argument]], named: dict[str, Any]) -> str:
    """Take the user's word, or else that of their other arguments, or else look at the data."""
    if task is None:
        tasks = [each for each in asked if asked[each]]
        tasks = tasks or ["ratings" if looks_like_ratings(x) else "table" for x in named.values()]
        if len(set(tasks)) > 1 and not any(asked.values()):
            raise FillinError("Some of this data is tables and some ratings. Compare them apart.")
        task = tasks[0]
    check_choice("task", task, asked)
    if strange := asked["ratings" if task == "table" else "table"]:
        kind = "a table" if task == "table" else task
        raise FillinError(strange[0], f" does not apply to {kind}.")
    return task


def _given(**keywords: Any) -> dict[str, Any]:
    return {name: value for name, value in keywords.items() if value is not None}
