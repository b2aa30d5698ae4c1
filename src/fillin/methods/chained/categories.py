"""Draw a categorical column from a logistic regression on the other columns.

Rows get fresh random weights at each fit (the Bayesian bootstrap), so the coefficients are as
uncertain as the data leaves them. Unlike a normal approximation, this holds up for rare categories.
"""

from typing import Annotated

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.records import Record
from fillin.core.runtime import Run
from fillin.methods.chained.design import Terms, whiten
from fillin.methods.chained.driver import Chain, ColumnModel, Conditional
from fillin.methods.chained.regression import Equation
from fillin.methods.resampling import pick, pick_by_share
from fillin.numerics.logit import fit_logit

_MOST_CLASSES = 64


class Classes(Record):
    """The categories that a regression tells apart.

    Attributes:
        codes: (k,), the category of each class.
        rare: the cells of the rarest categories, where there are too many. They form the last
            class, and are drawn as often as they occur.
    """

    codes: Annotated[Floats, "(q+1) below codes"]
    rare: Annotated[Floats, "(_) below codes"]

    def draw(self, scores: Floats, rng: np.random.Generator) -> Floats:
        """Draw a category for each column of (k, r) log odds."""
        classes = pick_by_share(np.exp(scores - scores.max(axis=0)), rng)
        categories = self.codes.take(classes)
        if len(self.rare):
            pooled = np.flatnonzero(classes == len(self.codes) - 1)
            categories[pooled] = pick(self.rare, len(pooled), rng)
        return categories


class LogitColumn(ColumnModel):
    """A logistic regression on whitened features.

    Attributes:
        factor: (q, q), what whitens the terms.
        weights: (k, q), the coefficients of each class.
    """

    terms: Annotated[Terms, "q=terms"]
    factor: Annotated[Floats, "(terms+1, terms+1)"]
    weights: Annotated[Floats, "(k+1, terms+1)"]
    classes: Annotated[Classes, "q=k"]

    def fill(self, rows: Floats, run: Run) -> Floats:
        white = whiten(self.terms.read(rows).T, self.factor)
        return self.classes.draw(self.weights @ white, run.rng())


class Categories(Conditional):
    """One logistic regression for all of a column's values. Each fit starts from the last.

    Ordered categories and numbers get the adjacent-categories model, others the multinomial one.

    Attributes:
        counts: (k,), the size of each class.
    """

    def __init__(self, chain: Chain, column: int, equation: Equation, level: float = 0.01) -> None:
        """`level` is the chance of rejecting a true order of the categories."""
        super().__init__(column)
        table, self._equation = chain.table, equation
        known = equation.rows[~chain.gaps[column].take(equation.rows)]
        observed = chain.completed[column].take(known)
        self._values, counts = np.unique(observed, return_counts=True)
        codes, self._class_of, rare = self._values, np.arange(len(counts)), observed[:0]
        if len(codes) > _MOST_CLASSES:
            commonest = np.argsort(-counts, kind="stable")
            self._class_of = np.minimum(commonest.argsort(), _MOST_CLASSES - 1)
            codes = codes[commonest[:_MOST_CLASSES]]
            rare = observed[self._classify(observed) == _MOST_CLASSES - 1]
        self.classes, self.counts = Classes(codes, rare), np.bincount(self._class_of, counts)
        self._weights = np.log(self.counts)[:, None] * (equation.features == 0)
        self._ranks, self.name = np.empty(0), "logistic regression"
        if len(codes) > 2:
            ordered = not table.levels[column] or (
                table.ordered[column]
                and _order_holds(observed, chain.design.gather(equation.features, known), level)
            )
            if ordered and not len(rare):
                unit = np.ptp(codes)
                self._ranks = (codes - observed.mean()) / unit / (observed / unit).std()
            self.name = (
                f"{'adjacent-categories' if len(self._ranks) else 'multinomial'} {self.name}"
            )

    def fit(self, chain: Chain) -> None:
        features, rows = self._equation.features, self._equation.rows
        self._factor = chain.design.factor(features, rows, self._equation.rest) / len(rows) ** 0.5
        self._weights = self._weights.copy()
        white = whiten(chain.design.gather(features, rows), self._factor).astype(np.float32)
        classes = self._classify(chain.completed[self.column].take(rows))
        row_weights = chain.rng.standard_exponential(len(rows))
        # As weak as mice's pseudo-observations: just enough to keep separated classes finite.
        penalty = 0.25 / len(self._weights)
        fit_logit(white, classes, row_weights, self._ranks, penalty, self._weights)

    def draw(self, chain: Chain, rows: Ints) -> Floats:
        white = whiten(chain.design.gather(self._equation.features, rows), self._factor)
        return self.classes.draw(self._weights @ white, chain.rng)

    def keep(self, chain: Chain) -> ColumnModel:
        terms = chain.design.saved(self._equation.features)
        return LogitColumn(terms, self._factor, self._weights, self.classes)

    def _classify(self, values: Floats) -> Ints:
        return self._class_of.take(self._values.searchsorted(values))


def _order_holds(observed: Floats, features: Floats, level: float) -> bool:
    """Tell whether the mean of each of (q, n) features runs straight along the codes `observed`.

    A type may give an order to categories that have none, as `pandas.read_stata` does.
    """
    from scipy.special import chdtrc

    codes, classes, counts = np.unique(observed, return_inverse=True, return_counts=True)
    features = features[np.ptp(features, axis=1) > 0]
    if not len(features):
        return True
    features = features - features.mean(axis=1, keepdims=True)
    features /= features.std(axis=1, keepdims=True)
    between = np.array([np.bincount(classes, feature) ** 2 @ (1 / counts) for feature in features])
    along = (features @ observed / observed.std()) ** 2 / len(observed)
    misfit = (between - along) / (1 - between / len(observed) + 1e-9)
    return bool(chdtrc(len(codes) - 2, misfit.max().clip(0)) * len(features) > level)
