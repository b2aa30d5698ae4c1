"""The report of the profile of a set of ratings."""

from dataclasses import replace
from functools import partial

import numpy as np

from fillin.core.arrays import Ints
from fillin.profiling.ratings import RatingsProfile
from fillin.report.axes import share_ticks
from fillin.report.charts import Axes, Chart, Panel
from fillin.report.distributions import histograms_chart
from fillin.report.page import Page
from fillin.report.parts import Cell, Heading, Listing, Section
from fillin.report.style import ACCENT, MUTED
from fillin.report.wording import number, percent

_FEW = 5


def ratings_profile_page(profile: RatingsProfile) -> Page:
    """Say how dense the ratings are, and how they spread over users, items and the scale."""
    noun = "interaction" if profile.implicit else "rating"
    users, items = len(profile.per_user), len(profile.per_item)
    low, high = map(number, profile.scale)
    facts = {f"{noun}s": f"{profile.n_ratings:,}", "users": f"{users:,}", "items": f"{items:,}"}
    facts["density"] = _density(profile.density)
    remarks = []
    if not profile.implicit:
        facts["scale"] = f"{low} to {high}"
        remarks.append(
            f"The mean rating is {profile.mean:.3g}. People choose what they rate, so the ratings "
            "that are missing may well be lower; the data cannot tell."
        )
    return Page(
        "Profile",
        profile.source,
        f"{_density(profile.density)} of all possible {noun}s are known: "
        f"the median user has {np.median(profile.per_user):,.0f}, "
        f"and the median item {np.median(profile.per_item):,.0f}.",
        remarks,
        profile.command or "fillin.compare(ratings)",
        facts,
        [_counts(profile, noun)],
    )


def _density(share: float) -> str:
    return f"{100 * share:.2g}%" if share < 0.001 else percent(share)


def _counts(profile: RatingsProfile, noun: str) -> Section:
    counts = {"user": profile.per_user, "item": profile.per_item}
    rows = [
        [
            Cell(f"Per {each}"),
            *(Cell(f"{value:,.0f}") for value in np.quantile(per, [0, 0.5, 1])),
            Cell(percent(float(np.mean(per < _FEW)))),
        ]
        for each, per in counts.items()
    ]
    figures = ("Least", "Median", "Most", f"Under {_FEW}")
    headings = [Heading(f"{noun.capitalize()}s"), *(Heading(text, True) for text in figures)]
    top = np.sort(profile.per_item)[::-1].cumsum() / profile.n_ratings
    share = percent(top[len(top) // 10 - 1] if len(top) >= 10 else top[0])
    leaders = "The top tenth of the items have" if len(top) >= 10 else "The top item has"
    caption = f"{leaders} {share} of the {noun}s."
    panel = Panel(partial(_draw_long_tail, profile.per_item, noun))
    charts = [Chart("long-tail", "The long tail", caption, [panel], height=2.4)]
    if not profile.implicit:
        charts.append(replace(histograms_chart("The scale", "", [profile.values]), name="values"))
    return Section("Users and items", (), Listing(headings, rows), charts)


def _draw_long_tail(per_item: Ints, noun: str, axes: Axes) -> None:
    totals = np.append(0, np.sort(per_item)[::-1].cumsum())
    shares = np.linspace(0, 1, 201)
    held = np.interp(shares * len(per_item), np.arange(len(totals)), totals / totals[-1])
    axes.fill_between(shares, held, shares, color=ACCENT, alpha=0.12, linewidth=0)
    axes.plot([0, 1], [0, 1], color=MUTED, linewidth=0.8, linestyle="dashed")
    axes.plot(shares, held, color=ACCENT)
    axes.set(xlim=(0, 1), ylim=(0, 1.02))
    axes.set(xlabel="Items, the most popular first", ylabel=f"{noun.capitalize()}s")
    share_ticks(axes.xaxis)
    share_ticks(axes.yaxis)
    axes.grid(axis="y")
