"""Turn the text of a rule into the rule."""

import ast
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from fillin.core.errors import FillinError
from fillin.core.messages import Argument
from fillin.data.tables.dates import DAY
from fillin.data.tables.schema import Encoded
from fillin.data.tables.support import Support
from fillin.rules.along_time import Angle, Monotone
from fillin.rules.base import Rule
from fillin.rules.blanks import PHRASES, BlankIsAnswer
from fillin.rules.cuts import Cut
from fillin.rules.equalities import Equality
from fillin.rules.expressions import Reference
from fillin.rules.implied import Implied
from fillin.rules.keys import Determined
from fillin.rules.not_applicable import NotApplicable
from fillin.rules.one_hot import OneHot
from fillin.rules.order import Order
from fillin.rules.possible_values import PossibleValues
from fillin.rules.ruleset import RuleSet
from fillin.rules.spelling import measure_text
from fillin.rules.syntax import QUOTED, TESTS, Syntax, operands

_ALONG = r"(?: along (\S+))?(?: within (.+))?"
_WITHOUT_TIME = re.compile(" (never falls|never rises|wraps from)(?!.* along )")
_EXAMPLES = '"end >= start", "total = a + b" or "packs if smoker == \'yes\'"'


def parse_rules(given: Any, rows: Encoded) -> list[Rule]:
    """Read what `rules=` takes: a text or a rule, or several."""
    if given is None:
        return []
    if isinstance(given, RuleSet):
        return list(given)
    rules, syntax = dict[str, Rule](), Syntax(rows)
    for item in given if isinstance(given, Iterable) and not isinstance(given, str) else [given]:
        if not isinstance(item, str | Rule):
            raise FillinError(Argument("rules"), f" takes texts such as {_EXAMPLES}, not {item!r}.")
        try:
            with np.errstate(all="ignore"):
                rules |= {str(rule): rule for rule in _parse(syntax, syntax.unquoted(str(item)))}
        except (FillinError, RecursionError) as error:
            reason = error.message if isinstance(error, FillinError) else "It is nested too deeply."
            raise FillinError(f"The rule {str(item)[:200]!r} cannot be used. ", reason) from None
    return list(rules.values())


def needs_time(given: Any) -> bool:
    """Tell whether one of the rules runs along the table's own time, which must then be found."""
    items = given if isinstance(given, list | tuple | set | RuleSet) else [given]
    texts = (QUOTED.sub("_", str(item)) for item in items)
    return any(_WITHOUT_TIME.search(text) for text in texts)


def _parse(syntax: Syntax, text: str) -> list[Rule]:
    if phrase := _phrase(syntax, text):
        return [phrase]
    if found := re.fullmatch(r"(.+?) (if|unless) (.+)", text):
        return list(_conditional(syntax, found[1], found[2] == "unless", found[3]))
    parts = _comparisons(syntax.tree(text))
    if possible := _possible_values(syntax, parts):
        return [possible]
    return [_possible_values(syntax, [part]) or _relation(syntax, part) for part in parts]


def _phrase(syntax: Syntax, text: str) -> Rule | None:
    """Read the rules that are said in words."""
    for meaning, phrase in PHRASES.items():
        if found := re.fullmatch(rf"(\S+) {phrase}", text):
            return BlankIsAnswer(syntax.column(found[1]).name, meaning)
    if found := re.fullmatch(r"(.+?) determines? (.+)", text):
        keys, others = (
            tuple(dict.fromkeys(syntax.column(word).name for word in side.split(",")))
            for side in found.groups()
        )
        if set(keys) & set(others):
            raise FillinError("A key determines other columns than itself.")
        return Determined(keys[0], others, further_keys=keys[1:])
    is_timed = syntax.schema.time is not None or syntax.schema.time_level is not None
    if found := re.fullmatch(rf"(\S+) never (falls|rises){_ALONG}", text):
        if not (found[3] or is_timed):
            raise FillinError('Say what puts the rows in order, by adding "along COLUMN".')
        return Monotone(*_series(syntax, found), 1 if found[2] == "falls" else -1)
    if found := re.fullmatch(rf"(\S+) wraps from (\S+) to (\S+){_ALONG}", text):
        column = syntax.numbers(found[1])
        low, high = sorted(syntax.values(syntax.tree(f"[{found[2]}, {found[3]}]"), column))
        if low == high:
            raise FillinError("Its two ends must differ, as in: wind wraps from 360 to 0.")
        unit = DAY if column.kind == "duration" else 1.0
        if column.kind == "duration" and high - low == 24 * DAY:  # A clock counts hours, not days.
            low, high, unit = low / 24, high / 24, unit / 24
        return Angle(*_series(syntax, found), low, high, bool(found[4]) or is_timed, unit)
    return None


def _series(syntax: Syntax, found: re.Match[str]) -> tuple[Any, Any, Any, tuple[Any, ...]]:
    """Return a column, its time and group (by default the table's), and any further groups."""
    *_, along, within = found.groups()
    schema = syntax.schema
    time = syntax.numbers(along).name if along else schema.time
    groups = [syntax.column(word).name for word in within.split(",")] if within else [schema.group]
    return syntax.numbers(found[1]).name, time, groups[0], tuple(groups[1:])


def _conditional(syntax: Syntax, subject: str, unless: bool, clause: str) -> Iterator[Rule]:
    tree = syntax.tree(clause)
    conditions = [syntax.condition(part) for part in _comparisons(tree, bare=True)]
    is_column = re.fullmatch(r"[^\s<>=]+", subject)
    if len(conditions) > 1 and (unless or not is_column):
        raise FillinError("It can have only one condition.")
    for condition in conditions:
        when = condition.opposite if unless else condition
        if not is_column:
            yield from (
                Implied(syntax.condition(part), when) for part in _comparisons(syntax.tree(subject))
            )
        elif (name := syntax.column(subject).name) == when.column:
            raise FillinError("Whether a column applies must depend on another column.")
        else:
            yield NotApplicable(name, when, unless)


def _comparisons(tree: ast.expr, bare: bool = False) -> list[Any]:
    """Split `a and b`, and `a <= b <= c`, into single comparisons."""
    if isinstance(tree, ast.BoolOp) and isinstance(tree.op, ast.And):
        return [part for value in tree.values for part in _comparisons(value, bare)]
    if isinstance(tree, ast.Compare):
        pairs = zip(pairwise([tree.left, *tree.comparators]), tree.ops, strict=True)
        return [ast.Compare(left, [sign], [right]) for (left, right), sign in pairs]
    if not bare:
        raise FillinError(f"It compares nothing. Rules read like {_EXAMPLES}.")
    return [tree]


def _possible_values(syntax: Syntax, parts: list[ast.Compare]) -> PossibleValues | None:
    """Read comparisons that give one column of numbers a list of values, a step or limits."""
    columns, low, high, step = set(), -np.inf, np.inf, 0.0
    for part in parts:
        match part:
            case ast.Compare(
                ast.BinOp(ast.Name(word), ast.Mod(), by), [ast.Eq()], [ast.Constant(0)]
            ):
                column = syntax.numbers(word)
                step = syntax.values(by, column)[0]
                if column.kind != "number" or step <= 0 or round(step, 3) != step:
                    raise FillinError("A step is a positive number with up to three decimals.")
            case ast.Compare(left, [ast.LtE() | ast.GtE() | ast.In()], [right]) if any(
                syntax.is_column(one) and syntax.is_value(other)
                for one, other in ((left, right), (right, left))
            ):
                condition = syntax.condition(part)
                column = syntax.columns[str(condition.column)][0]
                if column.kind != "number" or (condition.test == "in" and len(parts) > 1):
                    return None
                if condition.test == "in":
                    return PossibleValues(column.name, Support.of(np.array(condition.values)))
                low = max(low, condition.values[0]) if condition.test == ">=" else low
                high = min(high, condition.values[0]) if condition.test == "<=" else high
            case _:
                return None
        columns.add(column.name)
    if len(columns) > 1:
        return None
    if low > high:
        raise FillinError("It contradicts itself.")
    return PossibleValues(columns.pop(), Support.between(low, high, step))


def _relation(syntax: Syntax, part: ast.Compare) -> Rule:
    left, test, right = part.left, TESTS.get(type(part.ops[0])), part.comparators[0]
    if not any(
        map(syntax.is_column, (node for node in ast.walk(part) if isinstance(node, ast.Name)))
    ):
        raise FillinError("It names no column. A name such as `2020` goes in backticks.")
    if isinstance(right, ast.Call) and getattr(right.func, "id", "") == "cut" and test == "in":
        return _cut(syntax, left, right)
    if (
        test in ("in", "<=")
        and getattr(right, "value", 0) == 1
        and (members := _dummies(syntax, left))
    ):
        return OneHot(members, test == "in")
    for one, other in ((left, right), (right, left)):
        if isinstance(one, ast.Name) and syntax.is_column(one):
            is_number = syntax.column(one.id).kind in ("number", "date", "duration")
            if not is_number or (syntax.is_value(other) and test in ("in", "not in")):
                return Implied(syntax.condition(part))
    names = syntax.expression(left).names + syntax.expression(right).names
    zones = (syntax.zone(syntax.columns[str(name)][0]) for name in names)
    zone = next(filter(None, zones), None)
    first, second = syntax.expression(left, zone), syntax.expression(right, zone)
    if not names:
        raise FillinError("It names no column.")
    if isinstance(part.ops[0], ast.Eq):
        derived = isinstance(first, Reference) and first.name not in second.names
        return Equality(first, second, derived)
    if test not in ("<", "<=", ">", ">="):
        raise FillinError("Formulas are compared by =, <, <=, > or >=.")
    return Order(first, test, second)


def _dummies(syntax: Syntax, node: ast.expr) -> tuple[Any, ...]:
    """Return the names in a sum of columns that hold only 0 and 1, or nothing."""
    terms, signs = operands(node, ast.Add, ast.Sub)
    if len(terms) < 2 or -1 in signs or not all(map(syntax.is_column, terms)):
        return ()
    columns = [syntax.column(getattr(term, "id", "")) for term in terms]
    binary = all(column.span == (0, 1) and column.categories in ((), (0, 1)) for column in columns)
    return tuple(column.name for column in columns) if binary else ()


def _cut(syntax: Syntax, left: ast.expr, call: ast.Call) -> Cut:
    match left, call.args:
        case ast.Name(word), [ast.Name(source_word), edge_list, class_list] if not call.keywords:
            column, source = syntax.column(word), syntax.numbers(source_word)
            edges, classes = syntax.values(edge_list, source), syntax.values(class_list, column)
            if len(classes) == len(edges) + 1 == len(set(classes)) and (np.diff(edges) > 0).all():
                written = (measure_text(edge, source.kind, syntax.zone(source)) for edge in edges)
                return Cut(column.name, source.name, edges, classes, tuple(written))
    raise FillinError(
        "cut takes a column, rising edges, and one class more than edges, as in: "
        "group = cut(age, [18, 65], ['child', 'adult', 'senior'])."
    )
