"""The analysis model: its formula, read by formulaic, and its family.

formulaic runs a formula's terms as Python, and a column's name may hold anything. So it never sees
a name: each is replaced by a placeholder before parsing, and put back only in text for people.
"""

import ast
import re
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np

from fillin.core.arrays import Array, Floats
from fillin.core.errors import FillinError, unknown
from fillin.core.messages import Argument

CATEGORY_FAMILIES = ("ordinal", "multinomial")
FAMILIES = ("gaussian", "binomial", "poisson", *CATEGORY_FAMILIES)
MODELS = {"gaussian": "linear", "binomial": "logistic", "poisson": "Poisson", "cox": "Cox"}
MODELS |= {"ordinal": "proportional odds", "multinomial": "multinomial logistic"}
_MOST_LEVELS = 30
_STRING = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_TOKEN = re.compile(
    rf"`(?P<backticked>[^`]*)`|\bQ\(\s*(?P<quoted>{_STRING})\s*\)|{_STRING}|\^"
    r"|(?P<word>[\w.]+)(?P<call_or_keyword>\(|\s*=(?!=))?"
)
_NUMBER_OR_DOT = re.compile(r"[\d.]+(e\d*)?")
_PLACEHOLDER = re.compile(r"\b_column\d+_\b")
_RANDOM = re.compile(r"([+~])\s*\(((?:[^()|]|\([^()]*\))+)\|\s*(_column\d+_)\s*\)")
_FROM_R = {"^": "**", "factor(": "C(", "as.factor(": "C("}


@dataclass(frozen=True)
class Expression:
    """One factor of a formula: a column, or Python code on some columns.

    Attributes:
        columns: the column behind each placeholder in `code`.
    """

    code: str
    columns: Mapping[str, Hashable]

    @classmethod
    def of(cls, code: str, columns: Mapping[str, Hashable], is_name: bool = False) -> Self:
        """Find which of a table's `columns`, by placeholder, the code reads."""
        from formulaic.transforms import TRANSFORMS

        if is_name and code not in columns:
            raise unknown("column", code, map(str, columns.values()))
        nodes = list(ast.walk(ast.parse(code, mode="eval")))
        called = [node.func for node in nodes if isinstance(node, ast.Call)]
        variables = [node.id for node in nodes if isinstance(node, ast.Name) and node not in called]
        for variable in variables:
            if variable not in columns and variable not in TRANSFORMS:
                raise unknown("column", variable, map(str, columns.values()))
        return cls(code, {name: columns[name] for name in variables if name in columns})

    def column(self, pattern: str = "{}") -> Hashable | None:
        """Return the column, if the code is a regular expression with just that one as `{}`."""
        for placeholder, column in self.columns.items():
            if re.fullmatch(pattern.format(placeholder), self.code):
                return column
        return None

    @property
    def category(self) -> Hashable | None:
        """The column that the code declares categorical, as `C(arm)` does."""
        return self.column(r"C\({}(,.*)?\)")

    def evaluate(self, variables: Mapping[str, Any], state: dict[str, Any]) -> Any:
        """Run the code. `state` keeps what the first call learns, such as a spline's knots."""
        from formulaic.utils.stateful_transforms import stateful_eval

        from fillin.imputation.multiple.transforms import FUNCTIONS

        try:
            return stateful_eval(self.code, {**FUNCTIONS, **variables}, {}, state, None)
        except Exception as error:  # The code is the user's own, and may raise anything.
            raise FillinError(f"The formula's {self} cannot be computed: {error}") from None

    def __str__(self) -> str:
        return with_names(self.code, self.columns)


@dataclass(frozen=True)
class Formula:
    """A regression as the user wrote it.

    Attributes:
        family: one of `FAMILIES`, "cox", or None if it was not given.
        outcome: one expression; for a Cox model, the time and the event.
        terms: the factors of each term but the intercept.
        right: formulaic's own form of the right side, without the `offsets` and the `strata`.
        random: a term `(1 + t | id)`, as the formula `id ~ 1 + t`.
    """

    text: str
    family: str | None
    outcome: tuple[Expression, ...]
    terms: tuple[tuple[Expression, ...], ...]
    right: Any
    offsets: tuple[Expression, ...] = ()
    strata: tuple[Expression, ...] = ()
    random: "Formula | None" = None

    @classmethod
    def parse(cls, text: Any, family: Any, names: Iterable[Hashable]) -> Self:
        """Read a formula on a table whose columns have these names."""
        from formulaic import Formula as Parsed
        from formulaic.errors import FormulaicError

        if family is not None and family not in FAMILIES:
            raise unknown("family", family, FAMILIES)
        columns = {f"_column{position}_": name for position, name in enumerate(names)}
        try:
            code = _with_placeholders(text, columns)
            random, found = None, _RANDOM.search(code)
            if found and code.count("(", 0, found.start()) == code.count(")", 0, found.start()):
                code = code.replace(found[0], "" if found[1] == "+" else "~ 1", 1)
                _check_operators(found[2], columns)
                effects, subject = Parsed(found[2]), Expression.of(found[3], columns)
                random = cls(text, None, (subject,), _terms(effects, columns), effects)
            _check_operators(code, columns)
            parsed: Any = Parsed(code, _context={"__formulaic_variables_available__": columns})
            (left,), right = parsed.lhs, parsed.rhs
            (outcome,) = left.factors
            offsets, strata = (
                tuple(part for term in right for part in _arguments(function, term, columns))
                for function in ("offset", "strata")
            )
            right = type(right)(
                [term for term in right if not str(term).startswith(("offset(", "strata("))]
            )
            terms = _terms(right, columns)
            survival = _arguments("Surv", left, columns)
        except FillinError:
            raise
        except (FormulaicError, AttributeError, SyntaxError, TypeError, ValueError):
            shape = "one outcome, a tilde and the terms, as in 'y ~ x * z + I(x**2)'"
            raise FillinError(f"The formula {text!r} cannot be read. It needs {shape}.") from None
        if not outcome.expr.startswith("Surv("):
            if strata:
                raise FillinError("strata() is for a Cox model. Write C() for a term of its own.")
            named = (_expression(outcome, columns),)
            return cls(text, family, named, terms, right, offsets, random=random)
        if family:
            raise FillinError("Surv() makes a Cox model. Leave out ", Argument("family"), ".")
        if len(survival) != 2:
            raise FillinError("Surv() takes the time and the event, as in 'Surv(days, died) ~ x'.")
        return cls(text, "cox", survival, terms, right, offsets, strata, random)

    @property
    def subject(self) -> Hashable | None:
        """The column whose values have random effects."""
        return self.random.outcome[0].column() if self.random else None

    @property
    def expressions(self) -> list[Expression]:
        """The outcome and every factor."""
        factors = (factor for term in self.terms for factor in term)
        random = self.random.expressions if self.random else ()
        return [*self.outcome, *self.offsets, *self.strata, *factors, *random]

    @property
    def columns(self) -> dict[str, Hashable]:
        """The columns that it reads, by placeholder."""
        return {key: name for part in self.expressions for key, name in part.columns.items()}


def with_names(text: str, columns: Mapping[str, Hashable], backticks: bool = False) -> str:
    """Put the names back, for people to read. Within code, one that is no word gets backticks."""

    def name_of(found: re.Match[str]) -> str:
        name = str(columns.get(found[0], found[0]))
        before, after = text[: found.start()][-1:], text[found.end() :][:1]
        is_factor = before in ("", ":") and after in ("", ":", "[")
        return name if (is_factor or name.isidentifier()) and not backticks else f"`{name}`"

    return _PLACEHOLDER.sub(name_of, text)


def family_for(values: Array, family: str | None, outcome: Expression) -> str:
    """Check a family against the outcome's known values, or choose one."""
    distinct = np.unique(values)
    family = family or ("binomial" if len(distinct) == 2 else "gaussian")
    if family == "binomial" and len(distinct) > 2:
        raise FillinError(f"A binomial outcome has two values, but {outcome} has {len(distinct)}.")
    if family in ("gaussian", "poisson") and values.dtype.kind not in "fiub":
        fault = f"A {family} outcome holds numbers, but {outcome} does not. Try "
        raise FillinError(fault, Argument("family", "multinomial"), ".")
    if family in CATEGORY_FAMILIES and not 2 <= len(distinct) <= _MOST_LEVELS:
        fault = f"takes 2 to {_MOST_LEVELS} values, but {outcome} has {len(distinct)}"
        raise FillinError(f"The {family} family {fault}.")
    if family == "poisson" and ((distinct < 0).any() or not distinct.any()):
        fault = "negative values" if distinct.any() else "only zeros"
        raise FillinError(f"A poisson outcome holds counts, but {outcome} has {fault}.")
    return family


def as_survival(outcome: tuple[Expression, ...], times: Array, events: Array) -> list[Floats]:
    """Check a Cox model's times, and code its events as 1. They are true, 1, or as in R 2."""
    distinct = set(events.tolist())
    if not (distinct <= {0, 1} or distinct == {1, 2}):
        example = f"{outcome[1]} == {max(distinct, key=str)!r}"
        raise FillinError(
            f"The event must be true or false. Say which value it is, as in {example}."
        )
    if not max(distinct):
        raise FillinError(f"{outcome[1]} shows no event.")
    if times.dtype.kind == "m":
        times = times / np.timedelta64(1, "s")
    if times.dtype.kind not in "fiu" or (times < 0).any():
        raise FillinError(f"The time, {outcome[0]}, must hold durations or numbers of 0 or more.")
    return [1.0 * times, 1.0 * (events == max(distinct))]


def _with_placeholders(text: str, columns: Mapping[str, Hashable]) -> str:
    """Replace each mention of a column, and respell R's powers and factors."""
    placeholders = {str(name): placeholder for placeholder, name in columns.items()}

    def respelled(token: re.Match[str]) -> str:
        name = ast.literal_eval(token["quoted"]) if token["quoted"] else token["backticked"]
        if name is not None:
            if name not in placeholders:
                raise unknown("column", name, placeholders)
            return placeholders[name]
        word = token["word"]
        if word is None or _NUMBER_OR_DOT.fullmatch(word) or token[0] in _FROM_R:
            return _FROM_R.get(token[0], token[0])
        if word in placeholders and not token["call_or_keyword"]:
            return placeholders[word]
        owner, dot, attribute = token[0].partition(".")  # As in `age.clip(0, 90)`.
        return placeholders.get(owner, owner) + dot + attribute if owner != "np" else token[0]

    return _TOKEN.sub(respelled, text)


def _check_operators(code: str, columns: Mapping[str, Hashable]) -> None:
    """Refuse those that would not mean what they seem to."""
    from formulaic.parser.algos import tokenize

    for before, token in pairwise(map(str, tokenize(code))):
        if token in ("|", "||"):
            raise FillinError(
                "A formula may have one term of random effects, as in (1 + t | id). Fit any other "
                "model to each copy yourself, and give the fits to fillin.pool."
            )
        if token == "**" and before != ")":
            example = with_names(f"I({before}**2)", columns)
            raise FillinError(f"A power needs I() around it, as in {example}.")


def _arguments(function: str, term: Any, columns: Mapping[str, Hashable]) -> tuple[Expression, ...]:
    """Return the arguments of a term that is one call of this function, and otherwise none."""
    if not (factor := term.factors[0]).expr.startswith(f"{function}("):
        return ()
    if len(term.factors) > 1:
        raise FillinError(f"{function}() must be a term of its own.")
    arguments = getattr(ast.parse(factor.expr, mode="eval").body, "args", ())
    return tuple(Expression.of(ast.unparse(argument), columns) for argument in arguments)


def _terms(right: Any, columns: Mapping[str, Hashable]) -> tuple[tuple[Expression, ...], ...]:
    factors = (term.factors for term in right if term.degree)
    return tuple(tuple(_expression(factor, columns) for factor in own) for own in factors)


def _expression(factor: Any, columns: Mapping[str, Hashable]) -> Expression:
    return Expression.of(factor.expr, columns, factor.eval_method.value == "lookup")
