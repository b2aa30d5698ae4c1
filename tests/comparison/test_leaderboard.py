import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fillin.comparison.leaderboard import Scoring, standings
from fillin.comparison.verdict import Judge

USUAL = Scoring.of("accuracy", None, None, 60)


def trials(method, seconds=6.0, rate=0.2, status="ok", **scores):
    frame = pd.DataFrame(scores).rename_axis("case").reset_index()
    setting = {"data": "data", "rows": 10, "columns": 2, "mechanism": "mcar", "rate": rate}
    return frame.assign(
        method=method, seconds=seconds, status=status, message="", baseline=False, **setting
    )


def board(*methods, scoring=USUAL):
    runs = pd.concat(methods, ignore_index=True)
    scores = [name for name in ("error", "number_error", "label_error", "ndcg") if name in runs]
    return standings(runs, scoring, scores).set_index("method", drop=False), runs


def judged(*methods, scoring=USUAL):
    lines, runs = board(*methods, scoring=scoring)
    return Judge(lines, runs, scoring.score, scoring.budget, tuple(lines.index), "auto")


def test_grmm_and_intervals_are_the_formula():
    errors = [0.4, 0.5, 0.6]
    line = board(trials("a", error=errors))[0].loc["a"]
    low, high = stats.ttest_1samp(errors, 0).confidence_interval()
    assert (line.low, line.high) == pytest.approx((low, high))
    assert line.grmm == pytest.approx(1 / (1 + 0.9 * 0.5 + 0.1 * 6 / 60))


def test_costs_have_a_floor():
    line = board(trials("a", seconds=0.0, error=[0.0, 0.0]))[0].loc["a"]
    assert line.grmm == pytest.approx(1 / 1.0009)


def test_adding_a_method_changes_no_other_score():
    first, second = trials("a", error=[0.4, 0.5]), trials("b", 100.0, error=[0.1, 0.2])
    assert board(first)[0].grmm["a"] == board(first, second)[0].grmm["a"]


def test_weights_and_budget_decide_between_accurate_and_quick():
    methods = trials("accurate", 30.0, error=[0.5, 0.52]), trials("quick", 0.1, error=[0.7, 0.72])
    assert board(*methods)[0].index[0] == "accurate"
    assert board(*methods, scoring=Scoring.of("accuracy", None, None, 1))[0].index[0] == "quick"
    assert board(*methods, scoring=Scoring.of("accuracy", "equal", None, 60))[0].index[0] == "quick"
    judge = judged(*methods)
    assert "By error alone, accurate is better than quick" in judge.words(judge.ranking(0.5))


def test_by_time_alone_the_order_is_by_time():
    seconds = {"auto": 0.03, "a": 0.002, "b": 0.0001, "c": 0.01}
    judge = judged(*(trials(name, time, error=[time, 0.5]) for name, time in seconds.items()))
    ranking = judge.ranking(0)
    assert (ranking.order, ranking.tied, ranking.best) == (("b", "a", "c", "auto"), (), "b")


def test_two_seconds_do_not_outweigh_a_third_of_a_tiny_error():
    ours = trials("auto", 2.0, error=[0.0030, 0.0031, 0.0029])
    judge = judged(ours, trials("gaussian", 0.1, error=[0.0040, 0.0042, 0.0039]))
    usual, hurried = judge.ranking(0.9), judge.ranking(0.5)
    assert (usual.order[0], usual.best, hurried.best) == ("gaussian", "auto", "gaussian")
    assert "only by being 1.9 s quicker. The error of auto is 0.30%" in judge.words(usual)
    better = trials("gaussian", 0.1, error=[0.0020, 0.0022, 0.0019])
    assert judged(ours, better).ranking(0.9).best == "gaussian"


def test_the_default_stays_unless_another_is_clearly_ahead():
    ours = np.array([0.5, 0.6, 0.7, 0.6])
    for gains in ([0.1, -0.05, 0.1, 0.0], [0.03, 0.02, 0.03, 0.04]):
        judge = judged(trials("auto", error=ours), trials("cart", error=ours - gains))
        clear = stats.ttest_1samp(gains, 0).pvalue < 0.05
        ranking = judge.ranking(0.9)
        assert (ranking.order[0], ranking.best) == ("cart", "cart" if clear else "auto")
        assert judge.words(ranking).startswith("Use auto, the default: the masks cannot") != clear


def test_submeasures_are_weighted_geometric_means_of_costs():
    own = trials(
        "a",
        seconds=[6.0, 24.0],
        rate=[0.1, 0.9],
        error=[0.2, 0.8],
        number_error=[0.25, 0.25],
        label_error=[1.0, 1.0],
    )
    both = {"accuracy": "sparsity", "time": "sparsity"}
    for parts, error, time in [
        (["numbers", "labels"], 0.5, 0.25),
        ({"numbers": 0.25, "labels": 0.75}, 0.25**0.25, 0.25),
        (both, 0.4, 0.2),
        ("size", 0.5, 0.25),
    ]:
        score = board(own, scoring=Scoring.of("accuracy", None, parts, 60))[0].grmm["a"]
        assert score == pytest.approx(1 / (1 + 0.9 * error + 0.1 * time))


def test_ranking_costs_popularity_over_the_method():
    scoring = Scoring.of("ranking", None, None, 60)
    lines, _ = board(
        trials("popularity", ndcg=[0.1, 0.1]),
        trials("a", ndcg=[0.39, 0.41]),
        trials("useless", ndcg=[0.0, 0.0]),
        scoring=scoring,
    )
    assert lines.grmm["a"] == pytest.approx(1 / (1 + 0.9 / 4 + 0.01))
    assert 0 < lines.grmm["useless"] < 0.001


def test_ties_are_judged_on_paired_masks():
    hardness = np.array([0.2, 0.5, 0.8, 0.3])
    judge = judged(
        trials("best", error=hardness),
        trials("steadily worse", error=hardness + np.array([0.010, 0.011, 0.012, 0.010])),
        trials("noisy", error=hardness + np.array([0.1, -0.1, 0.1, 0.0])),
    )
    assert judge.ranking(0.9).tied == ("noisy",)
    assert "best cannot be told from noisy." in judge.words(judge.ranking(0.9))


def test_a_grid_s_own_spread_is_not_chance():
    own = trials("a", rate=[0.1, 0.1, 0.9, 0.9], error=[0.19, 0.21, 0.89, 0.91])
    line = board(own)[0].loc["a"]
    assert line.high - line.error == pytest.approx(stats.t.ppf(0.975, 2) * 0.01 * np.sqrt(2) / 2)


def test_one_failed_trial_ranks_a_method_last():
    lines, _ = board(
        trials("fragile", status=["ok", "failed"], error=[0.01, np.nan]),
        trials("poor", error=[3.0, 3.0]),
    )
    assert lines.status.to_dict() == {"poor": "ok", "fragile": "failed"}
    assert lines["rank"].to_dict() == {"poor": 1, "fragile": 2}
