"""Choose a model for each incomplete column, and the order of the visits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.core.errors import FillinError
from fillin.core.messages import Argument
from fillin.imputation.multiple.auto.analysis_terms import AnalysisTerms
from fillin.imputation.multiple.auto.arrangement import Arrangement, firsts
from fillin.imputation.multiple.auto.chain import Analysis, Models, Visit
from fillin.imputation.multiple.auto.conditionals import (
    BoxCox,
    Categories,
    Conditional,
    ConstantConditional,
    Contrasts,
    Counts,
    Noise,
    NumericConditional,
)
from fillin.imputation.multiple.auto.evidence import best_scale, is_discrete, is_normal, tied_blocks
from fillin.imputation.multiple.auto.predictors import Candidates, Selection
from fillin.imputation.multiple.auto.regression import (
    Cox,
    Generator,
    Linear,
    Logistic,
    Poisson,
    Regression,
)
from fillin.imputation.multiple.formula import as_survival
from fillin.methods.chained.categories import CategoricalTarget, order_holds

# Fits that all chains share, so that variances and modes start near their posterior.
_FIRST_FITS = 6
_ROWS_A_TERM = 10
_MOST_CONTRASTS = 12
# A wrong order biases an analysis, while a right one only sharpens it, so little doubt is enough.
_DOUBT = 0.2
# Whole numbers get a logistic regression up to this many values, and values times rows.
_MOST_SCORES, _MOST_SCORED_CELLS = 15, 20_000


@dataclass(frozen=True)
class Preferences:
    """The user's say, by the columns of the table as it came.

    Attributes:
        noise: how each column's numbers are drawn, or None to choose.
        uses: as in `Chain`.
    """

    noise: Sequence[Noise | None]
    donors: Sequence[int]
    uses: Bools
    analysis: AnalysisTerms | None
    time: int | None


class Chooser:
    """Builds the models of one table from (p, n) starting values."""

    def __init__(
        self, data: Arrangement, start: Floats, asked: Preferences, rng: Generator
    ) -> None:
        self._data, self._start, self._asked, self._rng = data, start, asked, rng
        self._analysis = analysis = None if data.visits else asked.analysis
        self._candidates = Candidates(data, start, asked.time, analysis.terms if analysis else ())
        self.features = self._candidates.features
        self._gaps = np.ascontiguousarray(data.table.gaps.T)
        derived = {it.column: it.sources for it in data.derived}
        self._drawn = [at for at, it in enumerate(self._gaps) if it.any() and at not in derived]
        self._outcome: set[int] = set(analysis.sources) if analysis else set()
        # An outcome that follows from other columns has no likelihood of its own to weigh by.
        computed = any(at in derived and self._gaps[at].any() for at in self._outcome)
        for at in reversed(derived if computed else ()):
            self._outcome |= set(derived[at]) if at in self._outcome else set()
        weighs = analysis is not None and not computed
        self._weighed = [at for at in self._drawn if weighs and at not in self._outcome]

    def models(self) -> Models:
        """Return them, each fitted to the starting values."""
        flat = self._data.clusters is None and not self._weighed
        drawn = np.array(sorted(self._drawn, key=lambda it: it not in self._weighed), np.intp)
        blocks = [[at] for at in range(len(drawn))]
        if flat and len(drawn) > 1:
            blocks = list(tied_blocks(self._start[drawn], self._gaps[drawn]))
        visits = [visit for block in blocks for visit in self._visits(drawn[block].tolist())]
        return Models(tuple(visits), self._analysis_model() if self._weighed else None)

    def _visits(self, block: list[int]) -> Iterator[Visit]:
        """Where a row lacks all the rest of a block, draw without them, as for monotone data.

        Tied columns then move as one, instead of holding each other in place.
        """
        for position, column in enumerate(block):
            later = block[position + 1 :]
            trailing = self._gaps[[column, *later]].all(axis=0)
            for gaps, unused in ((self._gaps[column] & ~trailing, []), (trailing, later)):
                if gaps.any():
                    yield self._visit(column, np.flatnonzero(gaps), unused)

    def _visit(self, column: int, rows: Ints, unused: list[int]) -> Visit:
        data, weighed = self._data, column in self._weighed
        # Under the analysis model, a covariate is missing for reasons that its own model does not
        # see. Only the completed column shows its distribution.
        learnt: Ints = np.flatnonzero(~self._gaps[column] | weighed)
        units: Ints = rows
        if data.by_cluster[column] and data.clusters is not None:
            learnt, units = (it[firsts(data.clusters[it])] for it in (learnt, rows))
        unit_of = units.searchsorted(rows, "right") - 1
        barred = self._barred(column, [*unused, *(self._outcome if weighed else ())])
        changed = self._with_derived([column])
        derived = tuple((it, self._gaps[it.column]) for it in data.derived if it.column in changed)
        terms = tuple(term for term in self.features.spans if term.sources & changed)
        model = self._model(column, learnt, barred)
        return Visit(column, model, rows, units, unit_of, derived, terms, weighed)

    def _model(self, column: int, rows: Ints, barred: set[int]) -> Conditional:
        data, values, analysis = self._data, self._start[column], self._analysis
        known = rows[~self._gaps[column].take(rows)]
        distinct, counts = np.unique(values[known], return_counts=True)
        if len(distinct) < 2:
            return ConstantConditional(float(distinct.sum()))
        categorical, noise = data.table.levels[column] > 0, self._asked.noise[data.origin[column]]
        target = values[None] / abs(distinct).max()
        if categorical and len(distinct) > 2:
            target = 1.0 * (values == distinct[np.argsort(-counts)[:_MOST_CONTRASTS], None])
        required = analysis.terms if analysis and column in self._outcome else ()
        by_cluster = bool(data.by_cluster[column])
        chosen = self._candidates.select(target, rows, barred, by_cluster, required)
        family = analysis.family if analysis and analysis.column == column else None
        scored = len(distinct) <= min(_MOST_SCORES, _MOST_SCORED_CELLS / len(rows))
        scored = len(distinct) == 2 or (scored and is_discrete(counts) and not chosen.varying)
        model: Conditional
        if family == "poisson" and noise is None:
            model = Counts(Poisson(chosen.terms, rows, data.clusters, chosen.varying))
        elif categorical or (scored and noise is None):
            model = self._categories(column, rows, known, chosen)
        else:
            if noise is None and is_discrete(counts):
                noise = "donors"
            return self._numbers(column, rows, known, chosen, noise)
        self._warm(model, values)
        return model

    def _categories(self, column: int, rows: Ints, known: Ints, chosen: Selection) -> Conditional:
        table, first, observed = self._data.table, self.features.first, self._start[column][known]
        ordered = not table.levels[column] or (
            table.ordered[column]
            and order_holds(observed, first[chosen.terms].take(known, axis=1), _DOUBT)
        )
        target = CategoricalTarget(observed, bool(ordered))
        if chosen.varying and len(target.counts) <= _MOST_CONTRASTS:
            return Contrasts(
                target, Logistic(chosen.terms, rows, self._data.clusters, chosen.varying)
            )
        return Categories(target, chosen.terms, rows, first)

    def _numbers(
        self, column: int, rows: Ints, known: Ints, chosen: Selection, noise: Noise | None
    ) -> NumericConditional:
        data, first, values = self._data, self.features.first, self._start[column]
        observed, weighed, analysis = values[known], column in self._weighed, self._analysis
        in_series = not (weighed or data.by_cluster[column] or noise == "donors")
        linear = self._linear(chosen, rows, in_series)
        low, high = data.table.bounds[:, column]
        limits = np.array([max(low, 0) if observed.min() >= 0 and not noise else low, high])
        scale = BoxCox(analysis.power if analysis and analysis.column == column else 1)
        if weighed and noise is None:
            scale = best_scale(observed, first[chosen.terms].take(known, axis=1))
        model = NumericConditional(
            linear, observed, limits, self._asked.donors[data.origin[column]], scale
        )
        self._warm(model, values)
        if noise is None and not weighed and linear.time is None:
            predicted = linear.scores(first, rows)
            residuals = (model.target(observed) - predicted) / linear.deviations(rows)
            noise = None if is_normal(residuals, predicted) else "residuals"
        model.noise = noise or "normal"
        return model

    def _linear(self, chosen: Selection, rows: Ints, in_series: bool) -> Linear:
        data = self._data
        linear = Linear(chosen.terms, rows, data.clusters, chosen.varying)
        linear.strata = self._candidates.strata
        if in_series and data.time is not None and data.clusters is not None:
            lags = np.diff(data.time)[np.diff(data.clusters) == 0]
            linear.time = data.time / np.median(lags[lags > 0]) if lags.any() else None
        return linear

    def _analysis_model(self) -> Analysis:
        """Build the user's model, with the table's other columns as further terms."""
        analysis, data = self._analysis, self._data
        assert analysis is not None
        seen = np.count_nonzero(self._gaps[list(analysis.sources)], axis=0) == 0
        *time, target = (part.raw(self._start.__getitem__) for part in analysis.outcome)
        rows = np.flatnonzero(seen)
        if analysis.family == "cox":
            target = as_survival(
                tuple(part.expression for part in analysis.outcome), time[0], target
            )[1]
        elif analysis.family == "binomial":
            target = 1.0 * (target == np.unique(target[rows])[-1])
        elif analysis.family == "gaussian":
            target = (1.0 * target - target.mean()) / (target.std() or 1)
        target = np.asarray(target, np.float64)
        barred = set().union(*(self._barred(at, []) for at in analysis.sources))
        weighed = frozenset(self._with_derived(self._weighed))
        chosen = self._candidates.select(target[None], rows, barred, False, analysis.terms, weighed)
        if all(data.by_cluster[at] for at in analysis.sources) and data.clusters is not None:
            raise FillinError(
                "The formula's outcome has one value in each cluster. Give a table with a row for "
                "each cluster, or leave out ",
                Argument("formula"),
                ".",
            )
        # A starting value that ignores a curve can bend the first fit, and is then held by it.
        used = [at for term in analysis.terms for at in term.sources]
        complete = np.flatnonzero(seen & ~self._gaps[used].any(axis=0))
        enough = len(complete) > _ROWS_A_TERM * len(chosen.terms)
        regression: Regression = self._linear(chosen, complete if enough else rows, False)
        if family := {"binomial": Logistic, "poisson": Poisson, "cox": Cox}.get(analysis.family):
            regression = family(chosen.terms, rows, data.clusters, chosen.varying)
        if isinstance(regression, Cox):
            regression.order_by(
                time[0], [it.raw(self._start.__getitem__) for it in analysis.strata]
            )
        for _ in range(_FIRST_FITS):
            regression.fit(self.features.first, target, self._rng)
        return Analysis(regression, target, seen)

    def _warm(self, model: Conditional, values: Floats) -> None:
        mixed = self._data.clusters is not None or self._candidates.strata is not None
        for _ in range(_FIRST_FITS * (1 + 3 * model.mixes_slowly) if mixed else 1):
            model.fit(self.features.first, values, self._rng)

    def _barred(self, column: int, others: list[int]) -> set[int]:
        origin, uses = self._data.origin, self._asked.uses
        barred = self._with_derived([column, *others])
        unused = ~uses[origin[column], origin] & (origin != origin[column])
        return barred | set(np.flatnonzero(unused).tolist())

    def _with_derived(self, columns: list[int]) -> set[int]:
        found = set(columns)
        for derived in self._data.derived:
            if found.intersection(derived.sources):
                found.add(derived.column)
        return found
