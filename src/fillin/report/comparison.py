"""The report of a comparison: the verdict, the leaderboard, and the charts behind them."""

from functools import partial
from typing import Any

import numpy as np

from fillin.comparison.result import Comparison
from fillin.comparison.verdict import Ranking
from fillin.core.errors import listed
from fillin.core.wording import printable
from fillin.report.breakdown import breakdown
from fillin.report.frontier import frontier_chart
from fillin.report.grid import grid_chart
from fillin.report.page import Page
from fillin.report.parts import Cell, Heading, Listing, Section, View, Weighing
from fillin.report.scores import MEANINGS, TITLES, written
from fillin.report.style import Mark, method_marks
from fillin.report.wording import ABSENT, duration, first_sentence

_FURTHER_SCORES = ("error", "nrmse", "wrong_labels", "rmse", "ndcg", "f1", "linear", "boosted")


def comparison_page(result: Comparison) -> Page:
    """Say which method won, and show why."""
    marks = method_marks(result.standings["method"])
    finished = result.trials[result.trials["status"] == "ok"]
    names = result.trials["data"].unique()
    chart = frontier_chart(result, marks)
    sections = [Section("Leaderboard", (), _leaderboard(result, marks), [chart])]
    if result.score != "r2":
        sections += breakdown(result, finished)
    if (grid := grid_chart(result, finished, marks)).panels:
        sections.append(Section("As more is hidden", charts=[grid]))
    remarks = [" ".join(result.notes), *_failures(result.standings)]
    if result.score == "r2" or result.task == "ratings":
        remarks.insert(0, MEANINGS["r2" if result.score == "r2" else "ndcg"])
    return Page(
        "Comparison",
        listed(names, 3) if list(names) != ["data"] else "",
        result.verdict,
        remarks,
        _command(result, result.best),
        sections=sections,
    )


def _command(result: Comparison, method: str | None) -> str:
    usage = result.usages.get(method or "")
    return usage.command or usage.call if usage else ""


def _failures(standings: Any) -> list[str]:
    stopped = standings[standings["status"] != "ok"].groupby("message", sort=False)["method"]
    return [f"{listed(methods)} did not finish: {message}" for message, methods in stopped]


def _leaderboard(result: Comparison, marks: dict[str, Mark]) -> Listing:
    standings = result.standings
    further = [
        score
        for score in _FURTHER_SCORES
        if score != result.score and score in standings and standings[score].notna().any()
    ]
    headings = [
        Heading("#", numeric=True),
        Heading("Method"),
        Heading(TITLES[result.score], numeric=True),
        *(Heading(TITLES[score], numeric=True, optional=score != "ndcg") for score in further),
        Heading("Time", numeric=True),
        Heading("GRMM", numeric=True),
    ]
    rows, measures, ranking = [], [], result.judge.ranking(result.weights["accuracy"])
    for entry in standings.to_dict("records"):
        ranked, mark = not np.isnan(entry["grmm"]), marks[entry["method"]]
        rows.append(
            [
                Cell(str(entry["rank"]) if ranked else ABSENT),
                Cell(entry["method"], _standing(entry, ranking), mark=mark),
                Cell(written(result.score, entry[result.score]), _margin(entry, result.score)),
                *(Cell(written(score, entry[score])) for score in further),
                Cell(duration(entry["seconds"])),
                Cell(f"{entry['grmm']:.3f}", "", entry["grmm"], mark) if ranked else Cell(ABSENT),
            ]
        )
        measures.append((entry["accuracy_measure"], entry["time_measure"]) if ranked else None)
    interval = " ± gives the 95% interval." if standings["low"].notna().any() else ""
    meaning = "" if result.score in ("ndcg", "r2") else MEANINGS[result.score]
    if result.task == "ratings":
        meaning = meaning.replace("filling with the mean", "the item's mean rating")
    caption = (
        f"{meaning}{interval} GRMM folds the {TITLES[result.score]} column and the time, against a "
        f"budget of {duration(result.budget)}, into one score: higher is better. A tied method "
        "cannot be told from the first."
    )
    views = partial(_views, result)
    weighing = Weighing(measures, result.weights["accuracy"], views) if ranking.best else None
    return Listing(headings, rows, caption.strip(), len(rows), weighing)


def _views(result: Comparison) -> list[View]:
    """Word the verdict for each place of the control at which it changes."""
    entries = result.standings.to_dict("records")
    place = {entry["method"]: position for position, entry in enumerate(entries)}
    found, last = [], None
    for percent in range(101):
        if (ranking := result.judge.ranking(percent / 100)) != last:
            order = [place[name] for name in ranking.order]
            notes = [_standing(entries[position], ranking) for position in order]
            words = *first_sentence(result.judge.words(ranking)), _command(result, ranking.best)
            found.append(View(percent, order, notes, *map(printable, words)))
        last = ranking
    return found


def _standing(entry: dict[str, Any], ranking: Ranking) -> str:
    if entry["status"] != "ok":
        return entry["status"]
    name = entry["method"]
    words = {
        "baseline": entry["baseline"],
        "tied": name in ranking.tied,
        "recommended": name == ranking.best != ranking.order[0],
    }
    return ", ".join(word for word, holds in words.items() if holds)


def _margin(entry: dict[str, Any], score: str) -> str:
    margin = (entry["high"] - entry["low"]) / 2
    return f"±{written(score, margin)}" if margin > 0 else ""
