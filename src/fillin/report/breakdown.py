"""Where the recommended method errs, and whether another does better there."""

from typing import Any

from fillin.comparison.result import Comparison
from fillin.report.parts import Cell, Heading, Listing, Section
from fillin.report.scores import MEANINGS, written


def breakdown(result: Comparison, finished: Any) -> list[Section]:
    """Tabulate the error by domain and data set or, of one table, by column."""
    parts = {"column": ("column", result.column_errors)}
    if (count := finished["data"].nunique()) > 1:
        parts = {"data set": ("data", finished)}
        if 1 < finished["domain"].nunique() < count:
            parts["domain"] = "domain", finished
    sections = []
    for noun, (key, errors) in parts.items():
        table = errors.groupby([key, "method"])["error"].mean().dropna().unstack()
        if result.best in table:
            sections.append(Section(f"Error by {noun}", (), _listing(table, noun, result.best)))
    return sections


def _listing(table: Any, noun: str, method: Any) -> Listing:
    rows = [
        [
            Cell(str(name)),
            Cell(written("error", errors[method]), bar=min(errors[method], 1)),
            Cell(errors.idxmin(), f"({written('error', errors.min())})"),
        ]
        for name, errors in table.dropna(subset=method).sort_values(method)[::-1].iterrows()
    ]
    headings = [Heading(noun.capitalize()), Heading(method, numeric=True), Heading("Least error")]
    return Listing(headings, rows, f"The hardest come first. {MEANINGS['error']}", shown=12)
