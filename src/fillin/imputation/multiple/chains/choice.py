"""Choose a model for each incomplete column, and the order of the visits."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fillin.core.arrays import Bools, Ints
from fillin.core.errors import FillinError
from fillin.core.messages import Argument
from fillin.imputation.multiple.chains.analysis_terms import AnalysisTerms
from fillin.imputation.multiple.chains.arrangement import Arrangement, firsts
from fillin.imputation.multiple.chains.compatible import StudyVisit
from fillin.imputation.multiple.chains.conditionals import (
    Contrasts,
    Counts,
    LocalResiduals,
)
from fillin.imputation.multiple.chains.evidence import (
    best_form,
    is_discrete,
    is_normal,
    tied_blocks,
)
from fillin.imputation.multiple.chains.generalised import Cox, Logistic, Poisson
from fillin.imputation.multiple.chains.predictors import Predictors
from fillin.imputation.multiple.chains.ranges import truncated
from fillin.methods.base import Method
from fillin.methods.chained.categories import Categories
from fillin.methods.chained.driver import Chain, Conditional, OnlyValue
from fillin.methods.chained.linear import Matching, NormalNoise, regress
from fillin.methods.chained.method import ChainedMethod
from fillin.methods.chained.regression import Equation, Linear, Regression
from fillin.methods.chained.terms import BoxCox, Fixed, Term, with_followers

# Fits that all chains share, so that variances and modes start near their posterior.
_BURN_IN = 6
_ROWS_A_TERM = 10
_MOST_CONTRASTS = 12
# A wrong order biases an analysis, while a right one only sharpens it, so little doubt is enough.
_DOUBT = 0.2
# Whole numbers get a logistic regression up to this many values, and values times rows.
_MOST_SCORES, _MOST_SCORED_CELLS = 15, 20_000


class AutoDraws(Method, saved=False):
    """A model for each column, chosen from its values and the design of the study.

    Attributes:
        sweeps: how many times each column is redrawn. Left unset, until the chains have mixed.
        donors: how many of the closest rows to choose from, in a column that takes donors.
    """

    name = "auto"
    family = ChainedMethod.family
    bytes_a_column_pair = ChainedMethod.bytes_a_column_pair

    sweeps: int | None = None
    donors: int = 5

    @property
    def draws(self) -> bool:
        return True


@dataclass(frozen=True)
class Specification:
    """What the user asks of the imputation model, by the columns of the table as it came.

    Attributes:
        uses: (p, p), mice's predictor matrix: `uses[j, k]` lets column k predict column j.
        as_in_mice: whether chains start at random, and visit the columns from left to right.
    """

    methods: Sequence[ChainedMethod | AutoDraws]
    uses: Bools
    analysis: AnalysisTerms | None
    time: int | None
    as_in_mice: bool


@dataclass(frozen=True)
class Models:
    """A chain's visits, in order, and the analysis model if they must be compatible with it."""

    visits: list[StudyVisit]
    analysis: Regression | None

    def copy(self) -> Self:
        """Return models that go on from here, for another chain."""
        analysis = copy(self.analysis)
        visits = [
            replace(visit, model=visit.model.copy(), analysis=visit.analysis and analysis)
            for visit in self.visits
        ]
        return replace(self, visits=visits, analysis=analysis)

    def sweep(self, chain: Chain) -> None:
        """Draw the analysis model's parameters, and then every gap once."""
        with np.errstate(all="ignore"):  # A candidate may lie outside a term's domain.
            if self.analysis:
                self.analysis.fit(chain)
                self.analysis.rows = self.analysis.equation.rows  # At first, maybe fewer.
            chain.sweep(self.visits)


class Chooser:
    """Builds the models of one table, from a chain at its starting values."""

    def __init__(self, chain: Chain, data: Arrangement, asked: Specification) -> None:
        self._chain, self._data, self._asked = chain, data, asked
        self._analysis = analysis = None if data.visits else asked.analysis
        self._predictors = Predictors(chain, data, asked.time, analysis.terms if analysis else ())
        passive = {follower.column: follower.sources for follower in data.passive}
        incomplete = np.flatnonzero(chain.gaps.any(axis=1)).tolist()
        self._drawn = [column for column in incomplete if column not in passive]
        self._outcome: set[int] = set(analysis.sources) if analysis else set()
        self._has_outcome = chain.gaps[list(self._outcome)].sum(axis=0) == 0
        self._covariates = [at for at in self._drawn if analysis and at not in self._outcome]
        if chain.ranged[list(self._outcome)].any():  # Its known values alone would mislead.
            self._covariates = []
        # An outcome that follows from other columns has no likelihood of its own to weigh by.
        if self._outcome.intersection(passive, incomplete):
            self._covariates = []
            for column in reversed(passive):
                self._outcome.update(passive[column] if column in self._outcome else ())

    def models(self) -> Models:
        """Return them, each fitted to the starting values."""
        chain, analysis = self._chain, self._analysis_model() if self._covariates else None
        drawn = np.array(sorted(self._drawn, key=lambda at: at not in self._covariates), np.intp)
        blocks = [[at] for at in range(len(drawn))]
        if self._data.clusters is None and not (analysis or self._asked.as_in_mice):
            blocks = list(
                tied_blocks(chain.completed[drawn, : chain.table.n_rows], chain.gaps[drawn])
            )
        # Ranges come first, since the other models are chosen by their draws.
        visits = [
            self._visit(column, np.flatnonzero(chain.ranged[column]), [], analysis)
            for column in drawn[chain.ranged[drawn].any(axis=1)].tolist()
        ]
        visits += (
            each for block in blocks for each in self._visits(drawn[block].tolist(), analysis)
        )
        return Models(visits, analysis)

    def _visits(self, block: list[int], analysis: Regression | None) -> Iterator[StudyVisit]:
        """Where a row lacks all the rest of a block, draw without them, as for monotone data.

        Tied columns then move as one, instead of holding each other in place.
        """
        gaps = self._chain.gaps & ~self._chain.ranged
        for position, column in enumerate(block):
            later = block[position + 1 :]
            trailing = gaps[[column, *later]].all(axis=0)
            for chosen, unused in ((gaps[column] & ~trailing, []), (trailing, later)):
                if chosen.any():
                    yield self._visit(column, np.flatnonzero(chosen), unused, analysis)

    def _visit(
        self, column: int, rows: Ints, unused: list[int], analysis: Regression | None
    ) -> StudyVisit:
        data, training, units = self._data, self._chain.seen_rows[column], rows
        unit_of, analysis = np.arange(len(rows)), analysis if column in self._covariates else None
        if analysis:
            # Under the analysis model, a covariate is missing for reasons that its own model does
            # not see. Only the completed column shows its distribution.
            training, unused = np.arange(self._chain.table.n_rows), [*unused, *self._outcome]
        if data.by_cluster[column] and data.clusters is not None:
            training, units = (part[firsts(data.clusters[part])] for part in (training, rows))
            unit_of = units.searchsorted(rows, "right") - 1
        model = (
            OnlyValue(column)
            if self._predictors.is_constant(column)
            else self._model(column, training, unused, rows)
        )
        if data.clusters is not None or data.weights is not None:
            for _ in range(_BURN_IN):
                model.fit(self._chain)
        elif isinstance(model, Categories):
            model.fit(self._chain)
        return StudyVisit(model, rows, units, unit_of, analysis, self._has_outcome)

    def _model(self, column: int, rows: Ints, unused: list[int], drawn: Ints) -> Conditional:
        chain, data, analysis = self._chain, self._data, self._analysis
        equation = self._predictors.equation(
            self._predictors.of_column(column),
            rows,
            self._barred(column, unused),
            by_cluster=bool(data.by_cluster[column]),
            is_outcome=column in self._outcome,
        )
        if analysis is None and data.clusters is None and not data.new_rows:
            rest = chain.gap_rows[column]
            equation = replace(equation, rest=rest[~chain.ranged[column, rest]])
        elif data.time is not None and data.clusters is not None:
            lags = np.diff(data.time)[np.diff(data.clusters) == 0]
            if lags.any() and not (data.by_cluster[column] or column in self._covariates):
                equation = replace(equation, time=data.time / np.median(lags[lags > 0]))
        if chain.ranged[column, drawn[0]]:
            logged = self._predictors.logged(equation.features)
            return truncated(chain, column, drawn, equation, logged)
        method = self._asked.methods[data.origin[column]]
        is_outcome = analysis is not None and analysis.column == column
        scale = BoxCox(column, 0) if analysis and is_outcome and analysis.is_logged else None
        if data.table.levels[column] and (equation.random or isinstance(method, AutoDraws)):
            return self._categories(column, equation)
        if isinstance(method, ChainedMethod):
            return method.conditional(chain, column, equation, scale)
        if analysis and is_outcome and analysis.family == "poisson":
            return Counts(column, Poisson(equation, chain.completed[column]))
        return self._numbers(column, equation, scale, method.donors)

    def _categories(self, column: int, equation: Equation) -> Conditional:
        model = Categories(self._chain, column, equation, _DOUBT)
        if equation.random and len(model.counts) <= _MOST_CONTRASTS:
            return Contrasts(model, equation)
        return model

    def _numbers(
        self, column: int, equation: Equation, scale: BoxCox | None, donors: int
    ) -> Conditional:
        """Choose `auto`'s model, from the column's values and from the residuals of a first fit."""
        chain, rows = self._chain, equation.rows
        known = rows[(~chain.gaps[column] | chain.ranged[column]).take(rows)]
        observed = chain.completed[column].take(known)
        distinct, counts = np.unique(observed, return_counts=True)
        few = len(distinct) <= min(_MOST_SCORES, _MOST_SCORED_CELLS / len(rows))
        scored = len(distinct) == 2 or (few and is_discrete(counts) and not equation.random)
        if scored and not chain.ranged[column].any():  # Categories cannot follow new draws.
            return self._categories(column, equation)
        if is_discrete(counts):
            regression = regress(chain, column, replace(equation, time=None), scale)
            return Matching(column, regression, donors, None)
        # The rows of a cluster vouch for each other, so leaving one out would say little.
        is_covariate, best = column in self._covariates, None
        if is_covariate or not (column in self._outcome or equation.clusters is not None):
            forms = equation.features, self._predictors.logged(equation.features)
            designs = [chain.design.gather(features, known) for features in forms]
            best, at = best_form(column, observed, designs)
            scale, equation = best, replace(equation, features=forms[at])
        kind, regression = NormalNoise, regress(chain, column, equation, scale)
        if not is_covariate and equation.time is None:
            for _ in range(_BURN_IN if equation.random or equation.strata is not None else 1):
                regression.fit(chain)
            scores = regression.scores(chain, rows)
            if best or not is_normal(regression.residuals(chain, rows, scores), scores):
                kind = LocalResiduals
        model = kind(chain, column, regression, scale)
        model.donors, model.whole = donors, bool((distinct == distinct.round()).all())
        # Only a straight line, or the outcome of a linear analysis, can point far beyond the data.
        # Other analyses would find in an empty tail a place to fit some rows' outcomes exactly.
        is_weighed = is_covariate and self._analysis and self._analysis.family == "gaussian"
        reaches_far = is_weighed or (kind is NormalNoise and scale is None)
        model.confine(distinct, 3 if reaches_far else 0 if is_covariate else 1)
        return model

    def _analysis_model(self) -> Regression:
        """Build the user's model, with the table's other columns as further terms."""
        chain, data, analysis = self._chain, self._data, self._analysis
        assert analysis is not None
        if all(data.by_cluster[at] for at in analysis.sources) and data.clusters is not None:
            raise FillinError(
                "The formula's outcome has one value in each cluster. Give a table with a row for "
                "each cluster, or leave out ",
                Argument("formula"),
                ".",
            )
        *time, outcome = analysis.outcomes(chain.completed)
        feature = chain.design.add([Term((Fixed(outcome[None]),))], chain.completed)
        rows = np.flatnonzero(self._has_outcome[: chain.table.n_rows])
        equation = self._predictors.equation(
            feature,
            rows,
            np.logical_or.reduce([self._barred(column, []) for column in analysis.sources]),
            is_outcome=True,
            covariates=with_followers(self._covariates, data.passive),
        )
        regression: Regression
        if analysis.family == "gaussian":
            regression = Linear(equation, int(feature[0]))
            # A starting value that ignores a curve can bend the first fit, and is then held by it.
            used = [column for term in analysis.terms for column in term.sources]
            complete = rows[~chain.gaps[used].any(axis=0).take(rows)]
            if len(complete) > _ROWS_A_TERM * len(equation.features):
                regression.rows = complete
        elif analysis.family == "cox":
            strata = [stratum.raw(chain.completed.__getitem__) for stratum in analysis.strata]
            regression = Cox(equation, outcome, time[0], strata)
        else:
            regression = (Logistic if analysis.family == "binomial" else Poisson)(equation, outcome)
        for _ in range(_BURN_IN):
            regression.fit(chain)
        return regression

    def _barred(self, column: int, others: list[int]) -> Bools:
        """Return (p,): what may not predict a column. Its values at other visits always may."""
        origin = self._data.origin
        barred = ~self._asked.uses[origin[column], origin] & (origin != origin[column])
        barred[with_followers([column, *others], self._data.passive)] = True
        return barred
