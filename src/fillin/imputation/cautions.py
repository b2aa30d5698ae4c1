"""What a user should know before trusting fills: what was assumed, left, broken or ill-founded."""

import re
from collections.abc import Container, Hashable, Iterable, Iterator, Mapping, Sequence

import numpy as np

from fillin.core.arrays import Ints
from fillin.core.errors import GapsLeftWarning, listed, warn
from fillin.core.messages import Argument, Message
from fillin.core.wording import counted
from fillin.data.tables.schema import Schema, TableOptions
from fillin.data.tables.table import Table
from fillin.rules.base import Rule
from fillin.rules.evidence import binomial_evidence
from fillin.rules.implied import Implied
from fillin.rules.order import Order
from fillin.rules.possible_values import PossibleValues

MOST_SHOWN = 6
_LONGEST = 100
_FILLED_WITH_CONSTANTS = ("empty", "id", "free text")  # By `Imputer`.


def on_assumed(schema: Schema, options: TableOptions) -> Iterator[Message]:
    """Name the time and the group, if they were taken unasked."""
    if schema.time is not None and not (options.time_named or options.past_only):
        names = " with ".join(
            repr(name) for name in (schema.time, schema.clock) if name is not None
        )
        note = f"Took {names} as the time, since it is sorted (", Argument("time", False)
        yield Message(*note, " turns that off).")
    if schema.keys and options.group is None:
        names = " with ".join(map(repr, schema.keys))
        taken = f"Took {names} to tell apart the series that share their times ("
        yield Message(taken, Argument("group"), " overrides).")


def unfillable(schema: Schema) -> dict[Hashable, str]:
    """Return the columns that pass through unasked, each with its kind."""
    asked = (column for column in schema.columns if column.fill and column.kind != "ignored")
    return {column.name: column.kind for column in asked if not column.modelled}


def warn_of_columns(schema: Schema, constants: bool) -> None:
    """Name the columns that were misread, and those that are not modelled."""
    misread = [column.name for column in schema.columns if column.misread and column.fill]
    constant = ", so filled with a constant" if constants else ""
    # Text without gaps needs no fill, and ignoring it would lose what it predicts.
    read = [
        column.name
        for at, column in enumerate(schema.columns)
        if column.has_words and at not in schema.with_gaps
    ]
    passed = [
        f"{name!r} ({kind}{constant if kind in _FILLED_WITH_CONSTANTS else ''})"
        for name, kind in unfillable(schema).items()
        if name not in misread + read
    ]
    if misread:
        warn(
            f"These columns hold numbers as text: {listed(map(repr, misread))}. A mark such as "
            "'NA' or '?' in them is no gap. Convert them, or open the file with fillin.read."
        )
    if passed:
        warn(
            f"These columns are not modelled: {listed(passed)}. Name them in ",
            Argument("ignore"),
            " to leave them out and silence this; ",
            Argument("categorical"),
            " makes categories of ids and text.",
            kind=GapsLeftWarning,
        )


def why_left(rules: Iterable[Rule]) -> str:
    """Say why some rules leave gaps in one column. Commas keep an "or" within its own rule."""
    reasons = dict.fromkeys(rule.reason for rule in rules)
    return ", and ".join(reasons).replace(", and has a value only if", ", and only if")


def rules_in_brief(rules: Iterable[Rule], filled: Container[Hashable] | None = None) -> str:
    """List the first few rules on values, or of those that speak of `filled` columns.

    Rules on one column's possible values come last, and only by its name. The plainest of them,
    that a column holds whole numbers, are left out.
    """
    rules = [
        rule
        for rule in sorted(rules, key=lambda rule: isinstance(rule, Order | Implied))
        if not rule.leaves_gaps
        and (filled is None or any(name in filled for name in rule.columns))
        and not (isinstance(rule, PossibleValues) and rule.is_plain)
    ]
    texts = [_shortened(str(rule)) for rule in rules if not isinstance(rule, PossibleValues)]
    parts = texts[:MOST_SHOWN]
    if len(texts) > len(parts):
        parts.append(f"{len(texts) - len(parts):,} more")
    if scales := [rule.column for rule in rules if isinstance(rule, PossibleValues)]:
        parts.append(f"the possible values of {listed(scales, MOST_SHOWN)}")
    return "; ".join(parts)


def on_broken(broken: Mapping[str, Ints], first: int) -> list[str]:
    """Name the rules that known cells break, with rows counted from `first`."""
    shown = list(broken.items())[:MOST_SHOWN]
    parts = [f"{_cited(text)} in {_rows(rows + first, 5)}" for text, rows in shown]
    if len(broken) > len(parts):
        parts.append(counted(len(broken) - len(parts), "more rule"))
    return [f"Known cells, which stay as they are, break {'; '.join(parts)}."] if parts else []


def rows_without_clues(table: Table, schema: Schema) -> Ints:
    """Find the rows that get a fill although none of their cells tells anything about them."""
    varying = np.array([column.span[0] < column.span[1] for column in schema.modelled], bool)
    if table.time is not None or np.count_nonzero(varying) < 2:
        return np.zeros(0, np.intp)
    first, second = np.flatnonzero(varying)[:2]  # These rule out most rows, at little cost.
    rows = np.flatnonzero(table.gaps[:, first] & table.gaps[:, second])
    unknown = table.gaps[rows] & ~table.rows(rows).ranged
    return rows[unknown[:, varying].all(axis=1) & table.wanted[rows].any(axis=1)]


def are_by_chance(rows: Ints, table: Table) -> bool:
    """Tell whether scattered gaps would leave about as many rows empty."""
    shares = 1 - table.counts / max(table.n_rows, 1)
    kept = 1 - shares[shares > 0].prod()
    return bool(binomial_evidence(table.n_rows - len(rows), table.n_rows, kept) < 10)


def on_rows_without_clues(rows: Ints, first: int) -> list[str]:
    """Name such rows, counted from `first`."""
    text = f"Nothing is known of {_rows(rows + first, 30)}, so the fills there are only typical"
    return [f"{text}, or rest on text alone."] if len(rows) else []


def on_mostly_fills(names: Sequence[Hashable]) -> list[Message]:
    """Name the columns with more fills than known values, and say how to leave them."""
    start = f"Mostly gaps, so the fills are not to be trusted: {listed(names, 8)}. "
    advice = 'If a blank there means "none", add ', Argument("ignore", list(names[:8])), "."
    return [Message(start, *advice)] if names else []


def _rows(numbers: Ints, most: int) -> str:
    if len(numbers) == 1:
        return f"row {numbers[0]}"
    return f"{len(numbers):,} rows ({listed(numbers, most)})"


def _cited(rule: str) -> str:
    """Set off a rule that is made of words, which would run into the sentence around it."""
    return f"the rule “{_shortened(rule)}”" if re.search(r"\w [\w`]", rule) else _shortened(rule)


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 35]} ... {text[-30:]}"
