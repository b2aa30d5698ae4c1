"""What several reports say of the gaps that are left, and of rules."""

from collections.abc import Container, Hashable, Iterable, Mapping

from fillin.imputation.cautions import rules_in_brief
from fillin.imputation.preparation import Prepared
from fillin.report.wording import in_plain_words, named
from fillin.rules.base import Rule


def rules_obeyed(rules: Iterable[Rule], columns: Container[Hashable]) -> list[str]:
    """List the rules that bear on the gaps of some columns."""
    text = in_plain_words(rules_in_brief(rules, columns))
    return [f"The fills obey these rules: {text}."] if text else []


def left_in(prepared: Prepared) -> list[str]:
    """Say which of a table's gaps stay."""
    reasons = prepared.reasons.items()
    return left_alone({name: why for name, why in reasons if prepared.frame.cells(name).gaps.any()})


def left_alone(reasons: Mapping[Hashable, str]) -> list[str]:
    """Name the columns in which gaps stay, with the reasons."""
    by_reason: dict[str, list[Hashable]] = {}
    for name, reason in reasons.items():
        by_reason.setdefault(in_plain_words(reason), []).append(name)
    groups = [f"{named(names, 8)} ({reason})" for reason, names in by_reason.items()]
    return [f"Left as gaps: {'; '.join(groups)}."] if groups else []
