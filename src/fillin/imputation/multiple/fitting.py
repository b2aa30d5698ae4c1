"""Fit the analysis model to the completed copies."""

import warnings
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import partial, wraps
from importlib.util import find_spec
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np

from fillin.core.arrays import Bools, Floats
from fillin.core.errors import FillinError, listed
from fillin.core.messages import Argument
from fillin.data.frames.frame import Frame
from fillin.data.tables.schema import TableOptions
from fillin.imputation.multiple.formula import (
    CATEGORY_FAMILIES,
    MODELS,
    Expression,
    Formula,
    as_survival,
    family_for,
    with_names,
)
from fillin.imputation.multiple.study import Study


def as_analysed(frame: Frame, drawn: Study, group: Any, weights: Any) -> Study:
    """Check an analysis's clusters and weights. None means those of `drawn`, and False none."""
    group, weights = (
        None if given is False else before if given is None else given
        for given, before in ((group, drawn.group), (weights, drawn.weights))
    )
    return Study.of(frame, TableOptions(group=group), weights=weights)


@dataclass(frozen=True)
class Analyser:
    """A regression, with the columns of its clusters and its sampling weights."""

    formula: Formula
    group: Hashable | None
    weights: Hashable | None

    @classmethod
    def of(
        cls, frame: Frame, drawn: Study, formula: Any, family: Any, group: Any, weights: Any
    ) -> Self:
        """Check the arguments of `Imputations.analyse`, taking from `drawn` those left out."""
        if not find_spec("statsmodels"):
            raise FillinError("Fitting needs statsmodels: pip install 'fillin[statsmodels]'.")
        planned = drawn.formula
        if formula is None and planned is None:
            raise FillinError("Name the analysis, as in ", Argument("formula", "y ~ x"), ".")
        study = as_analysed(frame, drawn, group, weights)
        text = planned.text if planned and formula is None else formula
        parsed = Formula.parse(text, family, frame.names)
        if planned and not parsed.family and parsed.outcome == planned.outcome:
            parsed = replace(parsed, family=planned.family)
        if parsed.random and group is not None and study.group != parsed.subject:
            raise FillinError(
                "Random effects name the clusters. Leave out ", Argument("group"), "."
            )
        return cls(parsed, parsed.subject if parsed.random else study.group, study.weights)

    def fits(self, copies: Iterable[Any], where: Any = None) -> list[Any]:
        """Return statsmodels' results, with the `analysis_formula`, `model_spec` and `about`."""
        tables = [self._rows(as_pandas(copy), where) for copy in copies]
        formula = self.formula
        outcome = _evaluated(formula.outcome[-1], _variables(formula, tables[0]))
        family = formula.family or family_for(np.asarray(outcome), None, formula.outcome[0])
        if formula.random and (family != "gaussian" or self.weights is not None):
            raise FillinError(
                "Random effects are for linear models without weights. Leave them out for errors "
                "that are robust to clusters, or fit each copy yourself and use fillin.pool."
            )
        if family in CATEGORY_FAMILIES and (self.weights is not None or formula.offsets):
            raise FillinError(f"The {family} family takes neither weights nor an offset.")
        if family == "ordinal" and outcome.dtype.kind not in "fiub" and outcome.dtype != "category":
            raise FillinError(f"Give {formula.outcome[0]} an order, as numbers or a categorical.")
        levels, spec = levels_of(outcome), design_of(formula, tables[0])[2]
        slopes = design_of(formula.random, tables[0])[2] if formula.random else None
        with warnings.catch_warnings(action="ignore"):  # What matters in them is refused.
            fits = [self._fit(table, spec, slopes, family, levels) for table in tables]
        for fit in fits:
            fit.analysis_formula, fit.model_spec = formula, spec
            fit.about = self._about(family, levels, round(np.mean([*map(len, tables)])))
        return fits

    def _about(self, family: str, levels: list[Any], rows: int) -> dict[str, Any]:
        """Say what a reader must know of the model to understand its numbers."""
        errors = "model-based" if self.weights is None else "robust"
        about = {
            "model": ("" if self.weights is None else "weighted ") + MODELS[family],
            "errors": errors if self.group is None else f"clustered by {self.group}",
            "rows": rows,
        }
        if self.formula.random:
            about |= {"model": "linear mixed (REML)", "errors": "model-based"}
        if family in ("binomial", "cox"):
            event = "" if levels[-1] is True else f" = {levels[-1]}".removesuffix(".0")
            about["event"] = f"{self.formula.outcome[-1]}{event}"
        if family in CATEGORY_FAMILIES:
            against = f"each level against {levels[0]}".removesuffix(".0")
            about["event"] = "a later level" if family == "ordinal" else against
        return about

    def _rows(self, table: Any, where: Any) -> Any:
        """Keep the rows and columns that count."""
        used = {*self.formula.columns.values(), self.group, self.weights}
        table = table.loc[rows_where(where, table, len(table)), table.columns.isin(used)]
        if not len(table):
            raise FillinError("No row meets the condition for the analysis.")
        if self.weights is not None:
            table = table[table[self.weights] > 0]
        if incomplete := [name for name in table if table[name].isna().any()]:
            raise FillinError(
                f"The copies still have gaps in {listed(incomplete)}. Draw them with ",
                Argument("fill_all", incomplete),
                ", or analyse only the rows to which the column applies.",
            )
        if self.group is not None and table[self.group].nunique() < 2:
            raise FillinError(Argument("group", self.group), " has one value, and so no clusters.")
        return table

    def _fit(self, table: Any, spec: Any, slopes: Any, family: str, levels: list[Any]) -> Any:
        from fillin.imputation.multiple.category_models import multinomial, ordinal
        from fillin.imputation.multiple.mixed_model import mixed
        from fillin.imputation.multiple.regressions import cox, regression

        formula, weights, clusters = self.formula, np.ones(len(table)), None
        if self.weights is not None:
            weights, clusters = table[self.weights].to_numpy(float), np.arange(len(table))
        if self.group is not None:
            clusters = table[self.group].factorize()[0]
        variables = _variables(formula, table)
        *times, outcome = (np.asarray(_evaluated(part, variables)) for part in formula.outcome)
        if family == "cox":
            *times, outcome = as_survival(formula.outcome, times[0], outcome)
        elif family_for(outcome, family, formula.outcome[0]) == "binomial":
            outcome = outcome == levels[-1]
        design, offset, _ = design_of(formula, table, spec)
        if formula.random and clusters is not None:
            random = design_of(formula.random, table, slopes)[0]
            return mixed(design, outcome - offset, random, clusters, str(self.group))
        if family in CATEGORY_FAMILIES:
            if odd := {*outcome.tolist()} ^ {*levels}:
                raise FillinError(f"Only some copies have the outcome {listed(odd)}. Join levels.")
            codes = (outcome[:, None] == np.array(levels, object)).argmax(axis=1)
            names = [str(level).removesuffix(".0") for level in levels]
            return (ordinal if family == "ordinal" else multinomial)(design, codes, names, clusters)
        sample = design, 1.0 * outcome, offset, clusters, weights / weights.mean()
        if family != "cox":
            return regression(*sample, family)
        keys = [_evaluated(part, variables) for part in formula.strata] or [0 * times[0]]
        return cox(*sample, times[0], table.groupby(keys, observed=True).ngroup().to_numpy())


def design_of(formula: Formula, table: Any, spec: Any = None) -> tuple[Any, Floats, Any]:
    """Return a pandas frame's design matrix, its offset, and formulaic's `model_spec`.

    Given the `spec` of a fit, other copies and new rows get the same levels and knots.
    """
    from formulaic.errors import DataMismatchWarning, FormulaicError
    from formulaic.transforms import basis_spline

    from fillin.imputation.multiple.transforms import FUNCTIONS

    # Another copy's fills may lie past a spline's outer knots.
    context = FUNCTIONS | {"bs": wraps(basis_spline)(partial(basis_spline, extrapolation="extend"))}
    columns, variables = formula.columns, _variables(formula, table)
    try:
        # A new level would pass for the reference level.
        with warnings.catch_warnings(action="error", category=DataMismatchWarning):
            terms = spec or formula.right
            matrix = terms.get_model_matrix(variables, context=context, na_action="raise")
        design = matrix.__wrapped__ + 0.0  # This refuses dates and durations.
    except (FormulaicError, DataMismatchWarning, TypeError, ValueError) as error:
        reason = with_names(str(error), columns).partition(" They are being")[0]
        raise FillinError(f"The formula cannot be computed: {reason}") from None
    labels = [with_names(term, columns) for term in design]
    # Backticks tell a column that is named "Intercept", or "x:z", from the term of that name.
    design.columns = [
        with_names(term, columns, backticks=labels.count(label) > 1)
        for term, label in zip(design, labels, strict=True)
    ]
    offset = sum((_evaluated(part, variables) for part in formula.offsets), np.zeros(len(table)))
    return design, np.asarray(offset), matrix.model_spec


def _evaluated(expression: Expression, variables: Any) -> Any:
    values = variables.assign(found=expression.evaluate(dict(variables), {}))["found"]
    if values.isin([np.inf, -np.inf, np.nan]).any():
        raise FillinError(f"The formula's {expression} is not a number in every row.")
    return values


def _variables(formula: Formula, table: Any) -> Any:
    """Return the formula's columns under their placeholders. New rows need not have the outcome."""
    names = {str(name): name for name in table}
    codes = {part.category for part in formula.expressions}
    present = {key: names[str(name)] for key, name in formula.columns.items() if str(name) in names}
    columns = {key: plain(table[name], name in codes) for key, name in present.items()}
    return table[[]].assign(**columns)


def as_pandas(data: Any) -> Any:
    """Return a frame or an array as a pandas frame, with its rows numbered from 0."""
    import pandas as pd

    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.DataFrame) and frame.implementation.is_polars():
        # Unlike an Enum, its Categorical has no order of its own.
        frame = frame.with_columns(nw.selectors.categorical().cast(nw.String))
    table = frame.to_pandas() if isinstance(frame, nw.DataFrame) else pd.DataFrame(data)
    return table.reset_index(drop=True)


def plain(column: Any, is_code: bool = False) -> Any:
    """Return a Series in NumPy's types, with numbers as floats, since integers overflow."""
    import pandas as pd

    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.remove_unused_categories()
    if column.dtype == object or not isinstance(column.dtype, np.dtype):
        column = pd.Series(column.tolist(), column.index)
    is_number = pd.api.types.infer_dtype(column) in ("integer", "floating", "decimal")
    is_code = is_code and column.dtype.kind in "iu"  # Its levels are named 2, and not 2.0.
    return column.astype(np.int64 if is_code else np.float64) if is_number else column


def levels_of(column: Any) -> list[Any]:
    """Return the values that occur, in their declared order or sorted. An event is the last."""
    levels = column.astype("category").cat.remove_unused_categories().cat.categories.tolist()
    return sorted(levels) if {*levels} <= {0, 1} else list(levels)


def rows_where(where: Any, copy: Any, count: int) -> Bools:
    """Return the rows in which a condition, as text or as booleans, holds. None means all."""
    if where is None:
        return np.ones(count, bool)
    try:
        rows = where
        if isinstance(where, str):
            rows = as_pandas(copy).eval(where, local_dict={}, global_dict={})
        rows = np.asarray(rows.fillna(False) if hasattr(rows, "fillna") else rows)
    except Exception as error:  # pandas raises many kinds.
        raise FillinError(Argument("where", where), f" cannot be computed: {error}") from None
    if rows.dtype != bool or rows.shape != (count,):
        raise FillinError(Argument("where"), " must be true or false for each row, as 'x > 1' is.")
    return rows
