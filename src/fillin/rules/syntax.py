"""Read the parts of a rule's text: names, values, formulas and conditions. Nothing is executed."""

import ast
import re
import unicodedata
from collections import defaultdict
from datetime import datetime
from typing import Any

import numpy as np

from fillin.core.errors import FillinError, unknown
from fillin.data.frames.cells import Cells, spelling
from fillin.data.tables.columns import Column
from fillin.data.tables.dates import DAY, from_text, from_the_clock, label_style
from fillin.data.tables.schema import Encoded
from fillin.rules.conditions import Condition, Test
from fillin.rules.evidence import reference_to
from fillin.rules.expressions import Constant, Expression, Function, Product, Sum
from fillin.rules.spelling import measure_text

TESTS: dict[type, Test] = {
    ast.Eq: "in",
    ast.In: "in",
    ast.NotEq: "not in",
    ast.NotIn: "not in",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}
_MIRRORED: dict[Test, Test] = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
QUOTED = re.compile(r"""`((?:[^`]|``)*)`|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*" """, re.S | re.X)
_SIGNS = {"^": "**", "≥": ">=", "≤": "<=", "≠": "!="}
_HINT = "A name with spaces or signs goes in backticks, and a category in quotes."


class Syntax:
    """A reader of rules on one table's columns.

    Attributes:
        names, strings: what the plain words stand for that `unquoted` has put in texts.
    """

    def __init__(self, rows: Encoded) -> None:
        self.frame, self.schema = rows.frame, rows.schema
        self.names, self.strings = dict[str, str](), dict[str, str]()
        self.columns = defaultdict[str, list[Column]](list)
        for column in self.schema.columns:
            self.columns[str(column.name)].append(column)

    def unquoted(self, text: str) -> str:
        """Put a plain word in place of each name in backticks and each string."""
        plain = QUOTED.sub(self._stand_in, text).translate(str.maketrans(_SIGNS))
        return " ".join(re.sub(r"(?<![<>=!])=(?!=)", "==", plain).split())

    def zone(self, column: Column) -> Any:
        """Return the time zone of a column of dates, or None."""
        return self.frame.cells(column.name).zone if column.kind == "date" else None

    def _stand_in(self, found: re.Match[str]) -> str:
        word = f"_quoted_{len(self.names) + len(self.strings)}_"
        if found[1] is not None:
            self.names[word] = found[1].replace("``", "`")
        else:
            self.strings[word] = self.value(self.tree(found[0].replace("\n", "\\n")))
        return f" {word} "

    def tree(self, text: str) -> ast.expr:
        """Parse a part of the text."""
        try:
            return ast.parse(text.strip(), mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise FillinError(f"It cannot be read. {_HINT}") from None

    def column(self, word: str) -> Column:
        """Look a column up."""
        word = word.strip()
        name = self.names.get(word, self.strings.get(word, word))
        alike = (column for column in self.columns if unicodedata.normalize("NFKC", column) == name)
        if (name := name if name in self.columns else next(alike, name)) not in self.columns:
            raise unknown("column", name, self.columns)
        column, *namesakes = self.columns[name]
        if namesakes:
            raise FillinError(f"Several columns are spelt {name!r}. Rename one.")
        if column.kind in ("ignored", "empty", "nested"):
            raise FillinError(f"Column {name!r} is {column.kind}.")
        return column

    def numbers(self, word: str) -> Column:
        """Look up a column that must hold numbers, dates or durations."""
        column = self.column(word)
        if column.kind not in ("number", "date", "duration"):
            raise FillinError(f"Column {column.name!r} is {column.kind}, and has no arithmetic.")
        return column

    def is_column(self, node: ast.expr) -> bool:
        return isinstance(node, ast.Name) and node.id not in self.strings

    def is_value(self, node: ast.expr) -> bool:
        """Tell whether a node is a number, a string or a list of them."""
        if isinstance(node, ast.UnaryOp):
            return isinstance(node.operand, ast.Constant)
        string = isinstance(node, ast.Name) and node.id in self.strings
        return string or isinstance(node, ast.Constant | ast.List | ast.Tuple | ast.Set)

    def value(self, node: ast.expr) -> Any:
        """Read a finite number or a string."""
        match node:
            case ast.Name(id=word) if word in self.strings:
                return self.strings[word]
            case ast.Constant(value=str() as text):
                return text
            case ast.Constant(value=int() | float() as number) if abs(number) < 1e300:
                return number
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float())):
                return -self.value(node.operand)
        raise FillinError(f"A number or a category in quotes is expected. {_HINT}")

    def values(self, node: ast.expr, column: Column) -> tuple[Any, ...]:
        """Read one value or a list, as a column's categories or in its numbers."""
        nodes = node.elts if isinstance(node, ast.List | ast.Tuple | ast.Set) else [node]
        if not nodes:
            raise FillinError("Its list is empty.")
        return tuple(_as_held(self.value(element), column, self.zone(column)) for element in nodes)

    def condition(self, node: ast.expr) -> Condition:
        """Read a comparison of one column with values."""
        match node:
            case ast.Compare(
                left=ast.Name(id=word), ops=[ast.Is()], comparators=[ast.Name(id=state)]
            ) if state in ("blank", "known"):
                return Condition(
                    self.column(word).name, "is blank" if state == "blank" else "is known"
                )
            case ast.Compare(left=left, ops=[sign], comparators=[right]) if type(sign) in TESTS:
                test = TESTS[type(sign)]
                if self.is_value(left):
                    left, right, test = right, left, _MIRRORED.get(test, test)
                if isinstance(left, ast.Name):
                    column = self.column(left.id)
                    values = self.values(right, column)
                    if test in _MIRRORED and not column.ordered:
                        self.numbers(left.id)
                    if test not in _MIRRORED or len(values) == 1:
                        condition = Condition(column.name, test, values, column.kind)
                        return condition.in_zone(self.zone(column))
        raise FillinError(
            "A condition compares one column with values, as in smoker in ['a', 'b']."
        )

    def expression(self, node: ast.expr, zone: Any = None) -> Expression:
        """Read arithmetic on columns. Its dates are in a time `zone`."""
        match node:
            case ast.Name(id=word) if word not in self.strings:
                return reference_to(self.numbers(word))
            case _ if self.is_value(node):
                if not isinstance(value := self.value(node), str):
                    return Constant(float(value))
                seconds = _seconds(value, zone)
                return Constant(seconds / DAY, True, measure_text(seconds, "date", zone))
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return Sum((self.expression(operand, zone),), (-1,))
            case ast.BinOp(op=ast.Add() | ast.Sub()):
                return self._sum(node, zone)
            case ast.BinOp(op=ast.Mult() | ast.Div() | ast.Pow()):
                return self._product(node, zone)
            case ast.Call(func=ast.Name(id="sqrt"), args=[argument], keywords=[]):
                return Product((self.expression(argument, zone),), (0.5,))
            case ast.Call(func=ast.Name(id="log" | "exp" as name), args=[argument], keywords=[]):
                return Function("log" if name == "log" else "exp", self.expression(argument, zone))
        raise FillinError("A formula may hold +, -, *, /, **, sqrt, log and exp, and nothing else.")

    def _sum(self, node: ast.expr, zone: Any) -> Sum:
        nodes, signs = operands(node, ast.Add, ast.Sub)
        terms = [self.expression(term, zone) for term in nodes]
        if isinstance(first := terms[0], Sum) and len(first.terms) == 1:
            terms[0], signs[0] = first.terms[0], first.signs[0]
        return Sum(tuple(terms), tuple(signs))

    def _product(self, node: ast.expr, zone: Any) -> Product:
        parts = []
        for base, sign in zip(*operands(node, ast.Mult, ast.Div), strict=True):
            power = 1.0
            if isinstance(base, ast.BinOp) and isinstance(base.op, ast.Pow):
                exponent, base = self.expression(base.right), base.left
                if exponent.names or not 0 < abs(power := float(exponent.at({}))) <= 100:
                    raise FillinError("A power must be a number from -100 to 100, other than 0.")
            parts.append((self.expression(base, zone), sign * power))
        return Product(*zip(*parts, strict=True))


def operands(node: ast.expr, operator: type, inverse: type) -> tuple[list[ast.expr], list[int]]:
    """Split a chain such as `a + b - c` into its operands, and -1 for those after `inverse`."""
    nodes, signs = [], []
    while isinstance(node, ast.BinOp) and isinstance(node.op, (operator, inverse)):
        nodes.append(node.right)
        signs.append(1 if isinstance(node.op, operator) else -1)
        node = node.left
    return [node, *nodes[::-1]], [1, *signs[::-1]]


def _as_held(value: Any, column: Column, zone: Any = None) -> Any:
    if column.kind == "categorical":
        spelt = {spelling(category): category for category in column.categories} | (
            column.spellings or {}
        )
        if value in column.categories:
            return column.categories[column.categories.index(value)]
        if spelling(value) not in spelt:
            raise unknown(f"category of {column.name!r} called", value, column.categories)
        return spelt[spelling(value)]
    if column.kind == "date":
        return _seconds(value, zone)
    if not column.modelled:
        return value
    if isinstance(value, str):
        raise FillinError(f"Column {column.name!r} holds {column.kind}s, and {value!r} is none.")
    return float(value) * (DAY if column.kind == "duration" else 1)


def _seconds(text: Any, zone: Any) -> float:
    """Read a date on the clocks of `zone`, unless it has an offset of its own."""
    if label_style(str(text)) and (period := from_text(Cells("text", np.zeros(1), (text,)))):
        return float(from_the_clock(period.numbers, zone)[0])
    try:
        if re.search(r"[T ]\d[\d:.]*[-+Z]", str(text)):
            return datetime.fromisoformat(text).timestamp()
        if not np.isnat(moment := np.datetime64(str(text), "us")) and isinstance(text, str):
            return float(from_the_clock(np.array([moment.astype(np.int64) / 1e6]), zone)[0])
    except ValueError:
        pass
    raise FillinError(f"{text!r} is no date such as '2024-01-31'. {_HINT}")
