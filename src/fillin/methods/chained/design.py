"""The design matrix of a table that changes a column at a time.

The products of all pairs of features can be kept up to date. A least-squares fit then only has to
take out the rows that lack its target, and never reads the others.
"""

from collections import defaultdict
from collections.abc import Iterable
from copy import copy
from typing import Annotated, Self

import numpy as np
from scipy.linalg.blas import dtrsm

from fillin.core.arrays import Floats, Ints
from fillin.core.records import Record
from fillin.methods.chained.terms import Plain, Term
from fillin.numerics.kernels import lean_kernel
from fillin.numerics.mixed import cholesky


class Terms(Record):
    """The features of a saved model: numbers, or indicators of a `code`, each standardised."""

    column: Annotated[Ints, "(q) below p"]
    code: Annotated[Ints, "(q) from -1 below codes"]
    centre: Annotated[Floats, "(q)"]
    scale: Annotated[Floats, "(q)"]

    def read(self, rows: Floats) -> Floats:
        """Turn (r, p) completed rows into (r, 1 + q) features, the first being constant."""
        features = np.ones((len(rows), 1 + len(self.column)))
        values = rows.take(self.column, axis=1)
        np.equal(values, self.code, out=values, where=self.code >= 0)
        features[:, 1:] = (values - self.centre) / self.scale
        return features


class DesignMatrix:
    """The standardised features of some terms, numbered from 1 after the intercept.

    Attributes:
        matrix: (n, q).
        centre, scale: (q,), what is taken off each feature and divided by.
        depends: (p, q), whether a feature is computed from a column.
        spans: each term's features.
        terms_of: the terms that each column enters.
    """

    def __init__(self, values: Floats, clusters: Ints | None, training: int) -> None:
        """Start with the intercept alone, for (p, n) values whose `clusters` ascend.

        Only the first `training` rows set the features' centres and scales.
        """
        self.matrix = np.ones((values.shape[1], 1))
        self.centre, self.scale = np.zeros(1), np.ones(1)
        self.depends = np.zeros((len(values), 1), bool)
        self.spans: dict[Term, range] = {}
        self.terms_of: dict[int, list[Term]] = defaultdict(list)
        self._sizes = np.zeros(0, np.intp) if clusters is None else np.bincount(clusters)
        self._gram, self._training = np.zeros((0, 0)), training

    def add(self, terms: Iterable[Term], values: Floats) -> Ints:
        """Return the features of some terms. New ones are standardised by these values."""
        terms, rows = list(dict.fromkeys(terms)), np.arange(values.shape[1])
        if new := [term for term in terms if term not in self.spans]:
            parts, end = [self._computed(term, values, rows) for term in new], len(self.centre)
            self.depends = np.pad(self.depends, [(0, 0), (0, sum(map(len, parts)))])
            for term, part in zip(new, parts, strict=True):
                self.spans[term], end = range(end, end + len(part)), end + len(part)
                for column in term.sources:
                    self.terms_of[column].append(term)
                    self.depends[column, end - len(part) : end] = True
            features = np.vstack([self.matrix.T, *parts])
            centre, scale = _standardise(features[len(self.centre) :], self._training)
            self.centre, self.scale = np.append(self.centre, centre), np.append(self.scale, scale)
            self.matrix, self._gram = features.T.copy(), np.zeros((0, 0))
        return np.array([feature for term in terms for feature in self.spans[term]], np.intp)

    def copy(self) -> Self:
        """Return a matrix for another chain."""
        twin = copy(self)
        twin.matrix, twin._gram = self.matrix.copy(), np.zeros((0, 0))
        return twin

    def refresh(self, values: Floats, columns: list[int], rows: Ints) -> None:
        """Take in the new (p, n) `values` of some columns in some rows."""
        for column in columns:
            for term in self.terms_of[column]:
                changed = np.arange(len(self.matrix)) if term.averaged else rows
                raw, first = self._computed(term, values, changed), self.spans[term].start
                _rewrite(raw, changed, first, self.centre, self.scale, self.matrix, self._gram)

    def gather(self, features: Ints, rows: Ints) -> Floats:
        """Return some features in some rows, as (k, r)."""
        gathered = np.empty((len(features), len(rows)))
        _gather(self.matrix, features, rows, gathered)
        return gathered

    def predict(self, features: Ints, weights: Floats, rows: Ints) -> Floats:
        """Return the weighted sum of some features in some rows."""
        scores = np.empty(len(rows))
        _predict(self.matrix, features, weights, rows, scores)
        return scores

    def factor(self, features: Ints, rows: Ints, rest: Ints | None) -> Floats:
        """Return the Cholesky factor of X'X over `rows`, with a zero column for an aliased feature.

        If the `rest` of the rows are given and are fewer, only those are read.
        """
        if rest is None or len(rest) >= len(rows):
            used = self.gather(features, rows)
            whole = products = used @ used.T
        else:
            if not len(self._gram):
                self._gram = self.matrix.T @ self.matrix
            whole = self._gram.take(features, axis=0).take(features, axis=1)
            unused = self.gather(features, rest)
            products = whole - unused @ unused.T
        factor = np.zeros(products.shape)
        cholesky(products, whole.diagonal().copy(), factor)
        return factor

    def saved(self, features: Ints) -> Terms:
        """Return what reads the intercept, and other features of plain columns, from new rows."""
        chosen = features[1:]
        columns, codes = self.depends[:, chosen].argmax(axis=0), np.full(len(self.centre), -1)
        for column in set(columns.tolist()):
            (term,) = self.terms_of[column]
            if isinstance(plain := term.factors[0], Plain) and plain.codes:
                codes[self.spans[term]] = plain.codes
        return Terms(columns, codes[chosen], self.centre[chosen], self.scale[chosen])

    def _computed(self, term: Term, values: Floats, rows: Ints) -> Floats:
        """Return a term's (k, r) features. An averaged one needs every row."""
        features = np.ascontiguousarray(term(lambda source: values[source].take(rows), rows))
        if not term.averaged:
            return features
        sums = np.add.reduceat(features, self._sizes.cumsum() - self._sizes, axis=1)
        return (sums / self._sizes).repeat(self._sizes, axis=1)


def whiten(features: Floats, factor: Floats) -> Floats:
    """Solve `factor @ x = features` for (q, r) features, which it may overwrite.

    Aliased ones become zero.
    """
    aliased = factor.diagonal() == 0
    white = dtrsm(1.0, (factor + np.diag(aliased)).T, features.T, side=1, overwrite_b=True).T
    white[aliased] = 0
    return white


def _standardise(features: Floats, count: int) -> tuple[Floats, Floats]:
    """Standardise (k, n) features in place by the first `count` rows; return centres and scales."""
    # Through the range, since the squares of a column in extreme units would overflow.
    first = features[:, :count]
    reach = np.ptp(first, axis=1)
    centre = np.where(reach > 0, first.mean(axis=1), first[:, 0])
    reach[reach == 0] = 1
    features -= centre[:, None]
    features /= reach[:, None]
    deviation = np.sqrt(np.einsum("kn,kn->k", first, first) / count)
    deviation[deviation == 0] = 1
    features /= deviation[:, None]
    return centre, reach * deviation


@lean_kernel
def _rewrite(
    raw: Floats, rows: Ints, first: int, centre: Floats, scale: Floats, matrix: Floats, gram: Floats
) -> None:
    """Standardise (k, r) `raw` into the features from `first` on. Update `gram`, unless empty."""
    for f in range(first, first + len(raw)):
        square = gram[f, f] if len(gram) else 0.0
        for i in range(len(rows)):
            cells = matrix[np.uint64(rows[i])]
            old, new = cells[f], (raw[f - first, i] - centre[f]) / scale[f]
            if new != old:
                for other in range(len(gram)):
                    gram[f, other] += (new - old) * cells[other]
                square += (new - old) * (new + old)
                cells[f] = new
        for other in range(len(gram)):
            gram[other, f] = square if other == f else gram[f, other]


@lean_kernel
def _gather(matrix: Floats, features: Ints, rows: Ints, gathered: Floats) -> None:
    for i in range(len(rows)):
        for k in range(len(features)):
            gathered[k, i] = matrix[np.uint64(rows[i]), np.uint64(features[k])]


@lean_kernel
def _predict(matrix: Floats, features: Ints, weights: Floats, rows: Ints, scores: Floats) -> None:
    for i in range(len(rows)):
        row, total = np.uint64(rows[i]), 0.0
        for k in range(len(features)):
            total += weights[k] * matrix[row, np.uint64(features[k])]
        scores[i] = total
