"""Which features predict each column of a study, and which of them have random effects."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.imputation.multiple.chains.arrangement import Arrangement, firsts
from fillin.imputation.multiple.chains.evidence import varying_slopes
from fillin.methods.chained.driver import Chain
from fillin.methods.chained.predictors import main_effects, room_for_features, screened
from fillin.methods.chained.regression import Equation
from fillin.methods.chained.terms import BoxCox, Factor, Fixed, Term

_FEW_WEIGHTS, _ROWS_A_CLASS = 4, 100
_MOST_TIMES = 30  # That each have a mean of their own.
_CLUSTERS_A_MEAN = 4
_SKEWED = 0.15  # The mean less the median, in standard deviations.


class Predictors:
    """Every feature that a model of this table may use, added to a chain's design matrix."""

    def __init__(
        self, chain: Chain, data: Arrangement, time: int | None, analysis: tuple[Term, ...]
    ) -> None:
        self._chain, self._data, self._strata = chain, data, None
        self._main, design, clusters = main_effects(chain), chain.design, data.clusters
        plain = {column: term.factors[0] for column, term in self._main.items()}
        within = [plain[at] for at in plain if not data.by_cluster[at] and at != time]
        terms, slope = [*self._main.values()], []
        if data.weights is not None and np.ptp(data.weights) > 0:
            # Weights stand for strata whose slopes may differ (Seaman et al., 2012).
            weight, self._strata = _weight_basis(data.weights)
            others = [plain[at] for at in plain if (chain.completed[at] != data.weights).any()]
            terms += [Term((weight,)), *(Term((factor, weight)) for factor in others)]
        if clusters is not None:
            terms += [Term((factor,), averaged=True) for factor in within]
            if data.time is None and np.ptp(sizes := np.bincount(clusters)) > 0:
                terms.append(Term((Fixed(np.log(sizes)[None, clusters]),)))
        if time in plain and data.time is not None and clusters is not None:
            slope = [Term((Fixed(data.time[None]) if data.table.levels[time] else plain[time],))]
            between = [plain[at] for at in plain if data.by_cluster[at]]
            terms += _courses(data.time, between)
            entries = data.time[firsts(clusters)]
            since = data.time - entries[clusters]
            # Subjects who enter on different days have a course that runs from then.
            if data.table.dated and np.ptp(entries) and since.any():
                terms += [*_courses(since, between), Term((Fixed(np.array([since, since**2])),))]
        design.add([*terms, *slope, *analysis], chain.completed)
        means = [term for term in terms if term.averaged]
        self._offered, self._slope, self._analysis, self._plain, self._means = (
            design.add(group, chain.completed)
            for group in (terms, slope, analysis, self._main.values(), means)
        )
        if clusters is not None:
            first_rows = design.matrix[firsts(clusters)[clusters]]
            self._between = np.all(design.matrix == first_rows, axis=0)

    def is_constant(self, column: int) -> bool:
        """Tell whether a column has one value or none, and so no features."""
        return column not in self._main

    def of_column(self, column: int) -> Ints:
        """Return the features that a column which varies has itself."""
        return np.array(self._chain.design.spans[self._main[column]])

    def logged(self, features: Ints) -> Ints:
        """Swap each of the features that is a skewed column for its logarithm."""
        return np.array([self._logarithms.get(feature, feature) for feature in features.tolist()])

    @cached_property
    def _logarithms(self) -> dict[int, int]:
        table, terms = self._chain.table, {}
        for column in (at for at in self._main if not table.levels[at]):
            known = self._chain.completed[column][self._chain.seen_rows[column]]
            if known.mean() - np.median(known) > _SKEWED * table.moments[1][column]:
                low = known.min()
                origin = 0 if low > 0 else low - np.ptp(known) / 100
                terms[int(self.of_column(column)[0])] = Term((BoxCox(column, 0, origin, low),))
        added = self._chain.design.add(terms.values(), self._chain.completed)
        return dict(zip(terms, added.tolist(), strict=True))

    def equation(
        self,
        targets: Ints,
        rows: Ints,
        barred: Bools,
        *,
        by_cluster: bool = False,
        is_outcome: bool = False,
        covariates: list[int] | None = None,
    ) -> Equation:
        """Choose as many features as `rows` can bear, to predict some others.

        Args:
            barred: (p,), the columns that may not predict.
            by_cluster: whether the rows stand for their clusters.
            is_outcome: whether the analysis model's terms are kept whatever the evidence.
            covariates: the columns whose cluster means may not predict.
        """
        chain, clusters = self._chain, self._data.clusters
        usable = chain.design.depends[barred].sum(axis=0) == 0
        if covariates:
            usable[self._means] &= ~chain.design.depends[covariates][:, self._means].any(axis=0)
        if by_cluster:
            usable[: len(self._between)] &= self._between

        def take(features: Ints) -> Ints:
            features = features[usable[features]]
            usable[features] = False
            return features

        slope = take(self._slope)
        kept = np.concatenate([[0], slope, take(self._analysis) if is_outcome else slope[:0]])
        n_clusters = 0 if clusters is None or by_cluster else len(firsts(clusters[rows]))
        means = take(self._means)
        if n_clusters:
            means = screened(chain, means, targets, rows, n_clusters // _CLUSTERS_A_MEAN)
        offered, room = (
            np.append(take(self._offered), means),
            room_for_features(chain.table, len(rows)),
        )
        features = np.append(kept, screened(chain, offered, targets, rows, room + 1 - len(kept)))
        if clusters is None or n_clusters < 2:
            return Equation(features, rows, clusters=clusters, strata=self._strata)
        random = [0, 1] if len(slope) and len(rows) > 1.5 * n_clusters else [0]
        if len(targets) == 1 and len(rows) > 2 * n_clusters:
            allowed = ~self._between[features] & np.isin(features, self._plain)
            allowed[random] = False
            design, (target,) = (
                chain.design.gather(features, rows),
                chain.design.gather(targets, rows),
            )
            random += varying_slopes(design, target, clusters[rows], allowed).tolist()
        features = np.append(features[random], np.delete(features, random))
        return Equation(features, rows, None, len(random), clusters, self._strata)


def _courses(time: Floats, between: list[Factor]) -> Iterator[Term]:
    """Yield the mean's course over time beyond a line, and how each subject's columns bend it."""
    distinct, standard = np.unique(time), (time - time.mean()) / time.std()
    few = len(distinct) <= min(_MOST_TIMES, len(time) / 10)
    course = 1.0 * (time == distinct[1:, None]) if few else np.array([standard**2, standard**3])
    yield Term((Fixed(course),))
    curve = Fixed(np.array([standard, standard**2]))
    yield from (Term((factor, curve)) for factor in between)


def _weight_basis(weights: Floats) -> tuple[Fixed, Ints]:
    """Return features of the sampling weight, and classes of it that each have a variance."""
    distinct, strata = np.unique(weights, return_inverse=True)
    if len(distinct) <= _FEW_WEIGHTS:
        return Fixed(1.0 * (strata == np.arange(1, len(distinct))[:, None])), strata
    logged = np.log(weights / weights.mean() + 0.01)
    basis = np.array([logged, logged**2])
    # Classes of equal total weight are narrowest among the heavy rows, which matter most.
    count = int(np.clip(len(weights) // _ROWS_A_CLASS, 2, 6))
    cuts = np.quantile(weights, np.arange(1, count) / count, weights=weights, method="inverted_cdf")
    return Fixed(basis - basis.mean(axis=1, keepdims=True)), cuts.searchsorted(weights)
