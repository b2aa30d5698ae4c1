"""Reference-based imputation: those who leave a trial go on as its reference arm does.

The methods are those of Carpenter, Roger and Kenward (2013). Each copy is first drawn as if
missing at random. Given that copy, each arm's means and covariance are drawn from their posterior,
and the visits after a patient's last known one are drawn again.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.errors import FillinError, check_choice, listed, unknown
from fillin.core.messages import Argument
from fillin.core.runtime import Run
from fillin.data.tables.indicators import Indicators
from fillin.data.tables.table import Table
from fillin.imputation.multiple.mixing import Draw
from fillin.imputation.multiple.study import Study
from fillin.imputation.multiple.visits import Measure, measures_of
from fillin.imputation.prepared import Prepared
from fillin.methods.chained.predictors import ROWS_A_FEATURE
from fillin.numerics.normal import Normal
from fillin.numerics.screening import strongest_predictors

_ASSUMPTIONS = {
    "jump": "jump to reference",
    "copy": "copy reference",
    "increments": "copy increments in reference",
}


@dataclass(frozen=True)
class Reference:
    """What becomes of an outcome after a patient's last known visit.

    Attributes:
        arm: the reference arm, as a value of `by`.
        arms: the patients of each arm.
        covariates: the columns that describe a patient at the start.
    """

    arm: Any
    after: str
    arms: Mapping[Any, Ints]
    outcome: Measure
    covariates: Ints

    @classmethod
    def of(cls, prepared: Prepared, study: Study, arm: Any, after: Any) -> Self | None:
        """Check the arguments of `impute_many`."""
        if arm is None:
            if after is not None:
                raise FillinError(Argument("after"), " needs ", Argument("reference"), ".")
            return None
        check_choice("assumption", after := "jump" if after is None else after, _ASSUMPTIONS)
        if study.by is None:
            raise FillinError(Argument("reference"), " needs ", Argument("by"), ", the arms.")
        table, positions = prepared.for_method, prepared.schema.positions
        measures = measures_of(prepared.rows._replace(table=table), study)
        derived = {positions.get(rule.name) for rule in prepared.rules.derived}
        drawn = (each for each in measures if derived.isdisjoint(each.columns))
        outcome = _outcome([each for each in drawn if table.wanted[each.cells].any()], study)
        patients = outcome.rows[:, 0]
        strata = study.strata(prepared.frame).items()
        arms = {value: np.flatnonzero(np.isin(patients, rows)) for value, rows in strata}
        # The command line gives a number as text.
        named = [value for value in arms if arm in (value, re.sub(r"\.0$", "", str(value)))]
        if not named:
            raise unknown("arm", arm, arms)
        if min(map(len, arms.values())) < (least := ROWS_A_FEATURE * (len(outcome.columns) + 1)):
            raise FillinError(Argument("reference"), f" needs {least} patients in each arm.")
        repeated = [at for each in measures if len(each.columns) > 1 for at in each.columns]
        design = [positions.get(name) for name in (study.group, study.time, study.by)]
        barred = {*outcome.columns, *repeated, *design, *derived}
        # A column that is the same for all who stayed, as a flag for withdrawal is, only says so.
        stayed = table.rows(patients[~table.gaps[outcome.rows[:, -1], outcome.columns[-1]]])
        varying = (at for at in range(table.n_columns) if len(set(stayed.observed(at))) > 1)
        covariates = np.array([at for at in varying if at not in barred], np.intp)
        return cls(named[0], after, arms, outcome, covariates)

    def __str__(self) -> str:
        return (
            f"After a patient's last known visit, values of {listed(self.outcome.names)} were "
            "instead imputed by "
            f"{_ASSUMPTIONS[self.after]} (Carpenter, Roger and Kenward, 2013), with {self.arm} "
            "as the reference arm."
        )

    def applied(self, draw: Draw, table: Table, run: Run) -> Draw:
        """Return a draw of the table in which the visits after leaving are drawn again."""
        values, cells, rng = draw.completed(table), self.outcome.cells, run.rng()
        centre, unit = values[cells].mean(), values[cells].std() or 1
        visits = (values[cells] - centre) / unit
        design = self._design(table, values, visits)
        fits = {arm: _posterior(design, visits, own, rng) for arm, own in self.arms.items()}
        reference, covariance = fits[self.arm]
        gone = np.logical_and.accumulate((table.gaps & ~table.ranged)[cells][:, ::-1], axis=1)[
            :, ::-1
        ]
        gone[self.arms[self.arm]] = False
        leads = np.zeros(visits.shape)  # Of a patient's means over the reference arm's.
        for arm, own in self.arms.items() if self.after != "copy" else ():
            leads[own] = (fits[arm][0] - reference)[own]
        for visit in range(visits.shape[1]):
            kept = leads[:, visit - 1] if visit and self.after == "increments" else 0
            leads[:, visit] = np.where(gone[:, visit], kept, leads[:, visit])
        residuals = np.where(gone, np.nan, visits - reference - leads)
        drawn = Normal(np.zeros(len(covariance)), covariance).draw(residuals, rng, run)
        drawn = centre + unit * (reference + leads + drawn)
        known = values[cells][~table.gaps[cells]]
        drawn = drawn.round() if (known == known.round()).all() else drawn
        values[cells] = np.where(gone, drawn, values[cells])
        return Draw(values.T[table.gaps.T], draw.trace, draw.moved)

    def _design(self, table: Table, values: Floats, visits: Floats) -> Floats:
        """Return (patients, q): an intercept, and as many covariates as the smallest arm bears."""
        features: Floats = np.zeros((len(visits), 0))
        if len(self.covariates):
            indicators = Indicators.fit(table.columns(self.covariates), drop_first=True)
            features = indicators.expand(values[self.outcome.rows[:, 0]][:, self.covariates])
        room = min(map(len, self.arms.values())) // ROWS_A_FEATURE - 1
        features = features[:, strongest_predictors(features, visits, room)]
        return np.column_stack([np.ones(len(visits)), features - features.mean(axis=0)])


def _outcome(found: list[Measure], study: Study) -> Measure:
    """Among measures with gaps, choose the formula's outcome, or else the only repeated one."""
    if study.formula:
        named = {*study.formula.outcome[0].columns.values()}
        found = [each for each in found if named.intersection(each.names)]
    elif len(found) > 1:
        found = [each for each in found if len(each.columns) > 1] or found
    if len(found) != 1:
        seen = f" Here {listed(each.names[-1] for each in found)} have gaps." if found else ""
        need = f" needs one outcome of numbers that has gaps.{seen} Name it in "
        raise FillinError(Argument("reference"), need, Argument("formula"), ".")
    return found[0]


def _posterior(
    design: Floats, visits: Floats, own: Ints, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Draw every patient's means in one arm, and its covariance, under Jeffreys's prior."""
    inverse, count = np.linalg.pinv(design[own], 1e-10), visits.shape[1]
    coefficients = inverse @ visits[own]
    root: Any = np.linalg.qr(visits[own] - design[own] @ coefficients, mode="r")
    noise = rng.standard_normal((len(own) - round(np.trace(inverse @ design[own])), count))
    # An inverse Wishart draw. The floor serves a visit that never varies, such as a change of 0.
    covariance = root.T @ np.linalg.solve(noise.T @ noise, root) + 1e-10 * np.eye(count)
    errors = rng.standard_normal((len(own), count)) @ np.linalg.cholesky(covariance).T
    return design @ (coefficients + inverse @ errors), covariance
