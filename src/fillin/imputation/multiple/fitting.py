"""Fit the analysis model to one completed copy, with statsmodels."""

import warnings
from collections.abc import Hashable, Sequence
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
from fillin.imputation.multiple.auto.analysis_terms import family_for
from fillin.imputation.multiple.formula import Formula, FormulaFactor, as_events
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
        """Return statsmodels' result. Its `model_spec` and `offsets` lay out new rows."""
        import statsmodels.api as sm

        formula, table = self.formula, as_pandas(copy)
        used = {name for it in formula.expressions for name in it.columns.values()}
        if holed := [name for name in table if name in used and table[name].isna().any()]:
            raise FillinError(
                f"The copies still have gaps in {listed(holed)}. Draw them with ",
                Argument("fill_all", holed),
                ", or analyse the rows to which the column applies yourself.",
            )
        *time, outcome = (_evaluated(part, table) for part in formula.outcome)
        design = design_of(formula.right, table)
        spec = design.model_spec
        design = design.__wrapped__.astype(np.float64)
        clusters = None if self.group is None else table[self.group].factorize()[0]
        offset = offset_of(formula.offsets, table)
        if time:
            events = as_events(outcome, formula.outcome[1])
            design = design.drop(columns="Intercept", errors="ignore")
            keys = [_evaluated(it, table) for it in formula.strata]
            strata = table.groupby(keys).ngroup().to_numpy() if keys else None
            model = sm.PHReg(1.0 * time[0], design, events, None, strata, offset, "efron")
            result = model.fit(groups=clusters)
        else:
            result = self._regress(outcome, design, offset, table, clusters)
        result.model_spec, result.offsets = spec, formula.offsets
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
            outcome = outcome == [it for it in order if it in outcome][-1]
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


def _evaluated(expression: FormulaFactor, table: Any) -> Array:
    variables = {name: _as_array(table[it]) for name, it in expression.columns.items()}
    return np.asarray(expression.evaluate(variables, {}))


def _as_array(column: Any) -> Array:
    values = column.to_numpy()
    return np.array(column.tolist()) if values.dtype == object else values


def offset_of(offsets: Sequence[FormulaFactor], table: Any) -> Array:
    """Return the sum of a formula's offsets in each row of a pandas frame."""
    for name in (name for it in offsets for name in it.columns.values() if name not in table):
        raise unknown("column", name, table)
    return sum((_evaluated(it, table) for it in offsets), np.zeros(len(table)))


def design_of(terms: Any, table: Any) -> Any:
    """Lay a pandas frame out by formulaic's terms, or by the `model_spec` of an earlier layout."""
    from formulaic.errors import FormulaicError

    try:
        return terms.get_model_matrix(table.rename(columns=str), context={}, na_action="raise")
    except (FormulaicError, ValueError) as error:
        raise FillinError(f"The formula cannot be computed: {error}") from None
