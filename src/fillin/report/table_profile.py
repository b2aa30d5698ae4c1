"""The report of a table's profile."""

import numpy as np

from fillin.core.wording import counted
from fillin.profiling.links import MOST_TARGETS, Link
from fillin.profiling.tables import TableProfile
from fillin.report.distributions import histograms_chart
from fillin.report.gaps import gap_map, patterns
from fillin.report.page import Page
from fillin.report.parts import Cell, Heading, Listing, Section
from fillin.report.remarks import on_fills
from fillin.report.series import outage_in_words
from fillin.report.style import GAP, Mark
from fillin.report.wording import in_plain_words, named, number, percent, value_of

_MNAR = (
    "Whether a value is missing because of what it would have been (MNAR) cannot be told from "
    "the data."
)


def table_profile_page(profile: TableProfile) -> Page:
    """Say where the gaps are, what they depend on, and what the values look like."""
    rows, columns = profile.n_rows, len(profile.described)
    gaps = int(profile.gap_counts.by_column.sum())
    facts = {"rows": f"{rows:,}", "columns": f"{columns:,}", "gaps": f"{gaps:,}"}
    facts["of rows complete"] = percent(profile.listwise.rows / rows)
    if not gaps:
        verdict = "No cell is missing."
        remarks, sections = on_fills(profile.tally, in_plain_words), [_values(profile)]
        return Page("Profile", profile.source, verdict, remarks, facts=facts, sections=sections)
    labels = [str(column.name) for column in profile.described]
    chart = gap_map(profile.gap_counts, labels, profile.times)
    return Page(
        "Profile",
        profile.source,
        f"{percent(gaps / rows / columns)} of the cells are missing, {_finding(profile)}."
        + _to_fill(profile),
        remarks=[
            *on_fills(profile.tally, in_plain_words),
            f"{_little_in_words(profile)} {_MNAR}",
            _listwise_in_words(profile),
        ],
        command=(profile.command or "fillin.compare(data)") if profile.to_fill.any() else "",
        facts=facts,
        sections=[
            Section("Where the gaps are", (), _by_column(profile), [chart]),
            _dependence(profile),
            patterns(profile.gap_counts, labels),
            _values(profile),
        ],
    )


def _to_fill(profile: TableProfile) -> str:
    gaps, filled = int(profile.gap_counts.by_column.sum()), int(profile.to_fill.sum())
    if filled == gaps:
        return ""
    if not filled:
        return " By default none of them is filled."
    return (
        f" By default {filled:,} of the {gaps:,} gaps are filled, and {gaps - filled:,} are left."
    )


def _finding(profile: TableProfile) -> str:
    if profile.depends:
        return "and not completely at random"
    gapped = counted(int(np.count_nonzero(profile.gap_counts.by_column)), "column")
    return (
        "with no firm sign that they depend on other values" if profile.little else f"in {gapped}"
    )


def _little_in_words(profile: TableProfile) -> str:
    if not (little := profile.little):
        return "Little's test was not run: it needs groups of rows to compare on numeric columns."
    p_value = "p < 0.001" if little.p_value < 0.001 else f"p = {little.p_value:.2g}"
    result = f"(χ² = {little.statistic:,.1f}, {little.df:,} df, {p_value})"
    means = "different" if little.rejects else "similar"
    meaning = {
        (True, True): "That is unlikely if gaps fall completely at random (MCAR).",
        (True, False): "But skewed columns can mislead it, and on their ranks it finds nothing.",
        (False, True): "But some columns do predict gaps.",
        (False, False): "That fits gaps that fall completely at random (MCAR), but is no proof.",
    }[little.rejects, profile.depends]
    return f"Little's test finds {means} means in rows with different gaps {result}. {meaning}"


def _listwise_in_words(profile: TableProfile) -> str:
    cost = profile.listwise
    observed = profile.n_rows * len(profile.described) - profile.gap_counts.by_column.sum()
    words = "Dropping the rows with gaps would leave none."
    if cost.rows:
        words = (
            f"Dropping the rows with gaps would leave {cost.rows:,} of {profile.n_rows:,}, "
            f"and throw away {percent(cost.values_lost / observed)} of the known values."
        )
    if abs(cost.shift) >= 0.1:
        before, after = map(number, cost.means)
        words += f" The mean of {cost.shifted} would move from {before} to {after}."
    return words


def _by_column(profile: TableProfile) -> Listing:
    counts = profile.gap_counts.by_column
    rows = []
    for position in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]:
        column, share = profile.described[position], counts[position] / profile.n_rows
        rows.append(
            [
                Cell(str(column.name), _fate(profile, position)),
                Cell(column.kind),
                Cell(f"{counts[position]:,}"),
                Cell(percent(share), bar=share, mark=Mark(GAP)),
                Cell("".join(str(link.predictor.name) for link in profile.links[position][:1])),
            ]
        )
        if profile.times:
            outage = profile.outages.get(str(column.name))
            rows[-1][-1] = Cell(outage_in_words(outage, profile.times[1]) if outage else "")
    headings = [
        Heading("Column"),
        Heading("Kind", optional=True),
        Heading("Gaps", numeric=True, optional=True),
        Heading("Missing", numeric=True),
        Heading("Longest run" if profile.times else "Gaps predicted by"),
    ]
    full = [str(c.name) for c, count in zip(profile.described, counts, strict=True) if not count]
    if not (any(profile.links) or profile.times):
        headings, rows = headings[:-1], [row[:-1] for row in rows]
    return Listing(headings, rows, f"Complete: {named(full, 12)}." if full else "", shown=12)


def _fate(profile: TableProfile, position: int) -> str:
    """Say which of a column's gaps stay."""
    left = profile.gap_counts.by_column[position] - profile.to_fill[position]
    return "" if not left else f"({left:,} left)" if profile.to_fill[position] else "(left)"


def _dependence(profile: TableProfile) -> Section:
    linked = [position for position, links in enumerate(profile.links) if links]
    rows = []
    # The gaps that will be filled matter most. The others have their reason already.
    for position in sorted(linked, key=lambda at: -profile.to_fill[at]):
        best, *others = profile.links[position]
        rows.append(
            [
                Cell(str(profile.described[position].name), _fate(profile, position)),
                Cell(link_in_words(best), _runners_up(others)),
                Cell(f"{best.strength:.2f}"),
            ]
        )
    paragraphs = [] if rows else ["No column's values predict another's gaps better than chance."]
    if biased := [
        profile.described[position].name for position in linked if profile.to_fill[position]
    ]:
        paragraphs.append(
            f"The gaps of {named(biased, 6)} depend on values that you have. Dropping their rows, "
            "or filling with the mean, can bias a result; a method that learns from the other "
            "columns allows for it."
        )
    if profile.link_rows < profile.n_rows:
        paragraphs.append(
            f"Predictors were sought in {profile.link_rows:,} random rows, and counted in all."
        )
    if np.count_nonzero(profile.gap_counts.by_column) > MOST_TARGETS:
        paragraphs.append(f"Only the {MOST_TARGETS:,} columns with most gaps were examined.")
    if little := profile.little:
        paragraphs.append(
            f"Little's test compared {counted(little.patterns, 'pattern')} of gaps on "
            f"{counted(little.columns, 'numeric column')}, over {little.rows:,}"
            f"{' random' if little.rows < profile.n_rows else ''} rows. It assumes bell-shaped "
            "columns, sees only differences in means, and in a large table finds even tiny ones."
        )
    headings = [Heading("Column"), Heading("Is missing in"), Heading("Strength", numeric=True)]
    caption = "Strength is 0 for a predictor that tells nothing, and 1 for one that tells exactly."
    return Section("What the gaps depend on", paragraphs, Listing(headings, rows, caption, 12))


def link_in_words(link: Link) -> str:
    """Say where a column's gaps are commoner, with counts that a reader can check."""
    kind = link.predictor.kind
    value = link.cut if np.isnan(link.only) else link.only
    if link.categories:
        condition = f"{'one of ' if len(link.categories) > 1 else ''}{named(link.categories, 3)}"
    else:
        sides = ("up to ", "after ") if kind == "date" else ("at most ", "above ")
        condition = sides[link.above] if np.isnan(link.only) else ""
        condition += f"{value + 0.0:.15g}" if kind == "number" else value_of(kind, value)
    there, elsewhere = (
        f"{percent(rate)} ({gaps:,} of {rows:,})"
        for rate, gaps, rows in zip(link.rates, link.gaps, link.rows, strict=True)
    )
    return f"{there} of rows where {link.predictor.name} is {condition}; {elsewhere} of the rest"


def _runners_up(links: list[Link]) -> str:
    return f"(also {named(link.predictor.name for link in links)})" if links else ""


def _values(profile: TableProfile) -> Section:
    modelled = sum(column.modelled for column in profile.described)
    shown = len(profile.histograms)
    caption = "The known values."
    if shown < modelled:
        caption = f"The known values of {shown} of {modelled} columns: those with most gaps."
    chart = histograms_chart("Each column", caption, profile.histograms)
    return Section("The values", charts=[chart])
