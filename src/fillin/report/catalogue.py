"""Which page each kind of result gets."""

from collections.abc import Callable
from pkgutil import resolve_name

from fillin.report.page import Page

# Pages are named, not imported, so that showing one result does not load the code of the rest.
_PAGES = {
    "TableProfile": "table_profile:table_profile_page",
    "RatingsProfile": "ratings_profile:ratings_profile_page",
    "Comparison": "comparison:comparison_page",
    "Imputations": "imputations:imputations_page",
    "Overimputations": "overimputations:overimputations_page",
}


def page_of(result: object) -> Page:
    """Describe the report of a `Reportable` result."""
    describe: Callable[[object], Page] = resolve_name(
        f"fillin.report.{_PAGES[type(result).__name__]}"
    )
    return describe(result)
