"""mice's regression methods. They differ in how they draw numbers; categories are drawn alike."""

from dataclasses import replace
from typing import Annotated, ClassVar, Literal

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.core.runtime import Run
from fillin.data.tables.columns import within
from fillin.methods.chained.categories import Categories
from fillin.methods.chained.design import Terms
from fillin.methods.chained.driver import Chain, ColumnModel, Conditional
from fillin.methods.chained.matching import match, ranked
from fillin.methods.chained.method import ChainedMethod
from fillin.methods.chained.regression import Equation, Linear, RegressionConditional
from fillin.methods.chained.terms import BoxCox, Plain, Term
from fillin.methods.resampling import pick


class Norm(ChainedMethod):
    """Draws from a Bayesian linear regression on the other columns."""

    name = "norm"
    bayesian: ClassVar[bool] = True

    def conditional(
        self, chain: Chain, column: int, equation: Equation, scale: BoxCox | None = None
    ) -> Conditional:
        if chain.table.levels[column]:
            return Categories(chain, column, equation)
        regression = regress(chain, column, equation, scale, self.bayesian)
        model = NormalNoise(chain, column, regression, scale)
        if scale:  # Undoing a logarithm turns a rare draw into an absurd one.
            model.confine(chain.table.observed(column), 1)
        return model


class NormNoB(Norm):
    """A linear regression's prediction plus noise, taking its coefficients as known."""

    name = "norm-nob"
    bayesian = False


class PMM(ChainedMethod):
    """Predictive mean matching: the value of a row with nearly the same prediction.

    Attributes:
        donors: how many of the closest rows to choose from.
        matching: which predictions use drawn coefficients rather than the best-fitting ones:
            none (0), the recipients' (1), or the donors' too (2).
    """

    name = "pmm"

    donors: int = 5
    matching: Literal[0, 1, 2] = 1

    def conditional(
        self, chain: Chain, column: int, equation: Equation, scale: BoxCox | None = None
    ) -> Conditional:
        if chain.table.levels[column]:
            return Categories(chain, column, equation)
        regression = regress(chain, column, replace(equation, time=None), scale, self.matching > 0)
        # Best-fitting random effects are shrunk, so donors would not be comparable with recipients.
        resamples = equation.random > 0 or equation.strata is not None
        return Matching(column, regression, self.donors, None if resamples else self.matching)


class NoiseColumn(ColumnModel):
    """A linear prediction plus normal noise, in the column's own units."""

    terms: Annotated[Terms, "q=terms"]
    weights: Annotated[Floats, "(terms+1)"]
    deviation: Annotated[float, "from 0"]

    def fill(self, rows: Floats, run: Run) -> Floats:
        return run.rng().normal(self.terms.read(rows) @ self.weights, self.deviation)


class MatchingColumn(ColumnModel):
    """A linear prediction, matched among the `ranked` predictions of donors with `values`."""

    terms: Annotated[Terms, "q=terms"]
    weights: Annotated[Floats, "(terms+1)"]
    ranked: Annotated[Floats, "(n+1)"]
    values: Annotated[Floats, "(n+1)"]
    donors: Annotated[int, "from 1"]

    def fill(self, rows: Floats, run: Run) -> Floats:
        scores = self.terms.read(rows) @ self.weights
        return self.values.take(match(self.ranked, scores, self.donors, run.rng()))


def regress(
    chain: Chain, column: int, equation: Equation, scale: BoxCox | None, bayesian: bool = True
) -> Linear:
    """Return the linear regression of a column of numbers, on another `scale` if it has one."""
    (outcome,) = chain.design.add([Term((scale or Plain(column),))], chain.completed)
    return Linear(equation, int(outcome), bayesian)


def nearest_rows(chain: Chain, regression: Linear, scores: Floats, count: int) -> Ints:
    """Return for each score one of the `count` rows with the nearest predictions.

    They come from a bootstrap sample, which carries the uncertainty of their distribution.
    """
    rows = pick(regression.rows, len(regression.rows), chain.rng)
    donors = ranked(regression.scores(chain, rows))
    return rows.take(match(donors, scores, count, chain.rng))


class NormalNoise(RegressionConditional):
    """A linear prediction plus normal noise.

    Attributes:
        scale: what the model is linear in, if not the column itself.
        limits: a draw beyond these gives way to the value of one of the `donors` nearest rows.
        whole: whether draws are rounded.
    """

    regression: Linear
    donors, whole = PMM.donors, False

    def __init__(self, chain: Chain, column: int, regression: Linear, scale: BoxCox | None) -> None:
        super().__init__(column, regression)
        design, outcome = chain.design, regression.outcome
        self.centre, self.unit = design.centre[outcome], design.scale[outcome]
        self.scale, self.limits = scale, chain.table.bounds[:, column].tolist()
        self.on_scale = f" on {scale}" if scale else ""

    def confine(self, known: Floats, margin: float) -> None:
        """Allow draws up to `margin` ranges beyond the known values, and below 0 only if one is."""
        low, high = float(known.min()), float(known.max())
        reach = margin * (high - low)
        least = low - reach if low < 0 else max(low - reach, 0)
        self.limits = [max(self.limits[0], least), min(self.limits[1], high + reach)]

    @property
    def name(self) -> str:  # type: ignore[override]
        return f"{'Bayesian ' if self.regression.bayesian else ''}linear regression{self.on_scale}"

    def draw(self, chain: Chain, rows: Ints) -> Floats:
        scores = self.regression.scores(chain, rows)
        noise = self.regression.deviations(rows) * self.noise(chain, rows, scores)
        fills = self.values_of(scores + noise)
        if self.limits != [-np.inf, np.inf] and (outside := ~self.allows(fills)).any():
            donors = nearest_rows(chain, self.regression, scores[outside], self.donors)
            fills[outside] = chain.completed[self.column].take(donors)
        return self.settled(fills)

    def noise(self, chain: Chain, rows: Ints, scores: Floats) -> Floats:
        """Draw standardised residuals for rows with these predictions."""
        return self.regression.noise(chain, rows)

    def values_of(self, outcomes: Floats) -> Floats:
        """Turn the regression's standardised outcomes into values of the column."""
        values = self.centre + self.unit * outcomes
        return self.scale.inverse(values) if self.scale else values

    def allows(self, values: Floats) -> Bools:
        """Tell which values lie within the limits, once they are rounded."""
        slack = 0.499 if self.whole else 0
        return (values >= self.limits[0] - slack) & (values <= self.limits[1] + slack)

    def settled(self, values: Floats) -> Floats:
        """Return allowed values as the column can hold them."""
        rounded = values.round() if self.whole else values
        if self.scale:
            rounded = np.where(rounded > self.scale.origin, rounded, np.ceil(values))
        return within(rounded, self.limits)

    def keep(self, chain: Chain) -> ColumnModel:
        weights = self.unit * self.regression.coefficients
        weights[0] += self.centre
        terms = chain.design.saved(self.regression.equation.features)
        return NoiseColumn(terms, weights, float(self.unit * self.regression.deviation))


class Matching(RegressionConditional):
    """The value of a row with nearly the same prediction.

    `kind` is `PMM.matching`, or None for donors from a bootstrap sample, as in `nearest_rows`.
    """

    regression: Linear

    def __init__(self, column: int, regression: Linear, donors: int, kind: int | None) -> None:
        super().__init__(column, regression)
        self._donors, self._kind = donors, kind
        name = f"predictive mean matching with {donors} donors"
        self.name = name if kind is None else f"type {kind} {name}"

    def draw(self, chain: Chain, rows: Ints) -> Floats:
        regression, values = self.regression, chain.completed[self.column]
        scores = regression.scores(chain, rows)
        if self._kind is None:
            return values.take(nearest_rows(chain, regression, scores, self._donors))
        found = match(self._ranked(chain), scores, self._donors, chain.rng)
        return values.take(regression.rows.take(found))

    def keep(self, chain: Chain) -> ColumnModel:
        regression = self.regression
        terms = chain.design.saved(regression.equation.features)
        values, donors = chain.completed[self.column].take(regression.rows), self._ranked(chain)
        return MatchingColumn(terms, regression.coefficients, donors, values, self._donors)

    def _ranked(self, chain: Chain) -> Floats:
        at = self.regression.mode if self._kind == 1 else None
        return ranked(self.regression.scores(chain, self.regression.rows, at))
