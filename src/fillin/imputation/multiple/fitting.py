"""Fit the analysis model to one completed copy, with statsmodels."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np

from fillin.core.arrays import Array
from fillin.core.errors import FillinError, listed, unknown
from fillin.core.messages import Argument
from fillin.data.frames.frame import Frame
from fillin.data.tables.schema import TableOptions
from fillin.imputation.multiple.formula import (
    Expression,
    Formula,
    as_survival,
    family_for,
    with_names,
)
from fillin.imputation.multiple.study import Study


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
        group, weights = (
            None if given is False else before if given is None else given
            for given, before in ((group, drawn.group), (weights, drawn.weights))
        )
        text = planned.text if planned and formula is None else formula
        study = Study.of(frame, TableOptions(group=group), text, family, weights)
        if planned and study.formula and not family and study.formula.outcome == planned.outcome:
            family = None if planned.family == "cox" else planned.family
        parsed = Formula.parse(text, family, frame.names)
        if parsed.family == "cox" and weights is not None:
            raise FillinError("statsmodels has no Cox model with sampling weights to fit.")
        if (clusters := study.clusters(frame)) is not None and not clusters.any():
            raise FillinError(Argument("group", study.group), " has one value, and so no clusters.")
        return cls(parsed, study.group, study.weights)

    def fit(self, copy: Any) -> Any:
        """Return statsmodels' result, with the `analysis_formula` and `model_spec`."""
        import statsmodels.api as sm

        formula, table = self.formula, as_pandas(copy)
        if incomplete := [name for name in formula.columns.values() if table[name].isna().any()]:
            raise FillinError(
                f"The copies still have gaps in {listed(incomplete)}. Draw them with ",
                Argument("fill_all", incomplete),
                ", or analyse the rows to which the column applies yourself.",
            )
        outcome = [_evaluated(part, table) for part in formula.outcome]
        design, offset, spec = design_of(formula, table)
        clusters = None if self.group is None else table[self.group].factorize()[0]
        if formula.family == "cox":
            times, events = as_survival(formula.outcome, *outcome)
            keys = [_evaluated(stratum, table) for stratum in formula.strata]
            strata = table.groupby(keys).ngroup().to_numpy() if keys else None
            model = sm.PHReg(times, design, events, None, strata, offset, "efron")
            result = model.fit(groups=clusters)
        else:
            result = self._regress(outcome[0], design, offset, table, clusters)
        result.analysis_formula, result.model_spec = formula, spec
        return result

    def _regress(
        self, outcome: Array, design: Any, offset: Array, table: Any, clusters: Array | None
    ) -> Any:
        import statsmodels.api as sm

        weights = (
            np.ones(len(table)) if self.weights is None else table[self.weights].to_numpy(float)
        )
        errors: dict[str, Any] = {} if self.weights is None else {"cov_type": "HC1"}
        if clusters is not None:
            errors = {"cov_type": "cluster", "cov_kwds": {"groups": clusters}, "use_t": True}
        family = family_for(outcome, self.formula.family, self.formula.outcome[0])
        if family == "binomial" and not set(outcome.tolist()) <= {0, 1}:
            column = table.get(self.formula.outcome[0].column())
            order = getattr(getattr(column, "cat", None), "categories", np.unique(outcome))
            outcome = outcome == [level for level in order if level in outcome][-1]
        if family == "gaussian":
            return sm.WLS(1.0 * outcome - offset, design, weights).fit(**errors)
        chosen = sm.families.Binomial() if family == "binomial" else sm.families.Poisson()
        model = sm.GLM(1.0 * outcome, design, chosen, offset, var_weights=weights / weights.mean())
        with warnings.catch_warnings():
            # Its sandwich is built from the weighted scores, as sampling weights need.
            warnings.filterwarnings("ignore", "cov_type not fully supported")
            return model.fit(**errors)


def as_pandas(data: Any) -> Any:
    """Return a frame or an array as a pandas frame, with its rows numbered from 0."""
    import pandas as pd

    frame = nw.from_native(data, pass_through=True)
    table = frame.to_pandas() if isinstance(frame, nw.DataFrame) else pd.DataFrame(data)
    return table.reset_index(drop=True)


def design_of(formula: Formula, table: Any, spec: Any = None) -> tuple[Any, Array, Any]:
    """Return a pandas frame's design matrix, its offset, and formulaic's `model_spec`.

    Given the `spec` of a fit, new rows get the same levels and knots as the fitted ones.
    """
    import pandas as pd
    from formulaic.errors import FormulaicError

    columns, names = formula.columns, {str(name): name for name in table}
    # The outcome is the one column that new rows need not have.
    present = {key: table[names[str(name)]] for key, name in columns.items() if str(name) in names}
    for key, column in present.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            present[key] = column.cat.remove_unused_categories()
    try:
        matrix = (spec or formula.right).get_model_matrix(
            pd.DataFrame(present, table.index), context={}, na_action="raise"
        )
    except (FormulaicError, ValueError) as error:
        reason = with_names(str(error), columns)
        raise FillinError(f"The formula cannot be computed: {reason}") from None
    design = matrix.__wrapped__.astype(np.float64)
    if formula.family == "cox":
        design = design.drop(columns="Intercept", errors="ignore")
    labels = [with_names(term, columns) for term in design]
    # Backticks tell a column that is named "Intercept", or "x:z", from the term of that name.
    design.columns = [
        with_names(term, columns, backticks=labels.count(label) > 1)
        for term, label in zip(design, labels, strict=True)
    ]
    offset = sum((_evaluated(part, table) for part in formula.offsets), np.zeros(len(table)))
    return design, offset, matrix.model_spec


def _evaluated(expression: Expression, table: Any) -> Array:
    variables = {}
    for placeholder, name in expression.columns.items():
        if name not in table:
            raise unknown("column", name, table)
        values = table[name].to_numpy()
        variables[placeholder] = np.array(values.tolist()) if values.dtype == object else values
    return np.asarray(expression.evaluate(variables, {}))
