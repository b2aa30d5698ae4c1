"""The design matrix of a table that changes a column at a time.

The products of all pairs of features can be kept up to date. A least-squares fit then only has to
take out the rows that lack its target, and never reads the others.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from copy import copy
from typing import Annotated, Self, TypeVar

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.records import Record
from fillin.core.runtime import Run, blocks
from fillin.methods.chained.terms import Plain, Term
from fillin.numerics.kernels import kernel, lean_kernel
from fillin.numerics.mixed import cholesky
from fillin.numerics.prefetch import look_ahead

Result = TypeVar("Result")

_TILE = 136  # Rows at a time. Not a power of two, at which a tile's rows would share cache sets.
_SHARED_ROWS = 50_000  # A pass over fewer is done before another thread would wake.


def share(work: Callable[[slice], Result], count: int, run: Run) -> list[Result]:
    """Do `work` on `count` positions, in parts that do not depend on the threads."""
    if pairs := count // (2 * _SHARED_ROWS + 1):
        return run.map(work, blocks(count, -(-count // (2 * pairs))))
    return [work(slice(0, count))]


class Terms(Record):
    """The features of a saved model: numbers, or indicators of a `code`, each standardised."""

    column: Annotated[Ints, "(q) below p"]
    code: Annotated[Ints, "(q) from -1 below codes"]
    centre: Annotated[Floats, "(q)"]
    scale: Annotated[Floats, "(q)"]

    def read(self, rows: Floats) -> Floats:
        """Turn (r, p) completed rows into (r, 1 + q) features, the first being constant."""
        features = np.ones((len(rows), 1 + len(self.column)))
        _encode(rows, self.column, self.code, self.centre, self.scale, features)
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

    def __init__(self, values: Floats, clusters: Ints | None, run: Run) -> None:
        """Start with the intercept alone, for (p, n) values whose `clusters` ascend."""
        self.matrix = np.ones((values.shape[1], 1))
        self.centre, self.scale = np.zeros(1), np.ones(1)
        self.depends = np.zeros((len(values), 1), bool)
        self.spans: dict[Term, range] = {}
        self.terms_of: dict[int, list[Term]] = defaultdict(list)
        self._sizes = np.zeros(0, np.intp) if clusters is None else np.bincount(clusters)
        self._gram, self._run = np.zeros((0, 0)), run

    def add(self, terms: Iterable[Term], values: Floats) -> Ints:
        """Return the features of some terms. New ones are standardised by these values."""
        terms, rows = list(dict.fromkeys(terms)), np.arange(values.shape[1])
        if new := [term for term in terms if term not in self.spans]:
            parts, end = (
                [self._computed(term, values.__getitem__, rows) for term in new],
                len(self.centre),
            )
            self.depends = np.pad(self.depends, [(0, 0), (0, sum(map(len, parts)))])
            for term, part in zip(new, parts, strict=True):
                self.spans[term], end = range(end, end + len(part)), end + len(part)
                for column in term.sources:
                    self.terms_of[column].append(term)
                    self.depends[column, end - len(part) : end] = True
            features = np.vstack([self.matrix.T, *parts])
            centre, scale = _standardise(features[len(self.centre) :])
            self.centre, self.scale = np.append(self.centre, centre), np.append(self.scale, scale)
            self.matrix, self._gram = features.T.copy(), np.zeros((0, 0))
        return np.array([feature for term in terms for feature in self.spans[term]], np.intp)

    def copy(self, run: Run) -> Self:
        """Return a matrix for another chain."""
        twin = copy(self)
        twin.matrix, twin._gram, twin._run = self.matrix.copy(), np.zeros((0, 0)), run
        return twin

    def refresh(self, values: Floats, columns: list[int], rows: Ints) -> None:
        """Take in the new (p, n) `values` of some columns in some rows."""
        for column in columns:
            for term in self.terms_of[column]:
                if term.averaged:
                    every = np.arange(len(self.matrix))
                    self._write(term, self._computed(term, values.__getitem__, every), every)
                else:
                    self._write(term, term(lambda source: values[source].take(rows), rows), rows)

    def gather(self, features: Ints, rows: Ints) -> Floats:
        """Return some features in some rows, as (k, r)."""
        gathered = np.empty((len(features), len(rows)))
        _gather(self.matrix, features, rows, gathered)
        return gathered

    def predict(self, features: Ints, weights: Floats, rows: Ints) -> Floats:
        """Return the weighted sum of some features in some rows."""
        scores = np.empty(len(rows))
        share(
            lambda at: _predict(self.matrix, features, weights, rows[at], scores[at]),
            len(rows),
            self._run,
        )
        return scores

    def factor(self, features: Ints, rows: Ints, rest: Ints | None) -> Floats:
        """Return the Cholesky factor of X'X over `rows`, with a zero column for an aliased feature.

        If the `rest` of the rows are given and are fewer, only those are read.
        """
        size, subtract = len(features), rest is not None and len(rest) < len(rows)
        read = rest if rest is not None and subtract else rows
        if subtract and not len(self._gram):
            parts = share(
                lambda at: self.matrix[at].T @ self.matrix[at], len(self.matrix), self._run
            )
            self._gram = np.sum(parts, axis=0)

        def sum_products(at: slice) -> Floats:
            # Padded, so that the kernel can take four features at a time.
            tile, sums = np.zeros((size + 3, _TILE)), np.zeros((size, size + 3))
            _sum_products(self.matrix, features, read[at], tile, sums)
            return sums

        sums, *more = share(sum_products, len(read), self._run)
        factor = np.zeros((size, size))
        _factor(self._gram, features, sum(more, sums), subtract, factor)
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

    def _computed(self, term: Term, read: Callable[[int], Floats], every_row: Ints) -> Floats:
        features = term(read, every_row)
        if not term.averaged:
            return features
        sums = np.add.reduceat(features, self._sizes.cumsum() - self._sizes, axis=1)
        return (sums / self._sizes).repeat(self._sizes, axis=1)

    def _write(self, term: Term, features: Floats, rows: Ints) -> None:
        first = self.spans[term].start

        def rewrite(at: slice) -> Floats:
            # The first part's changes go straight to the Gram matrix.
            gram = np.zeros_like(self._gram) if at.start else self._gram
            part = np.ascontiguousarray(features[:, at])
            _rewrite(part, rows[at], first, self.centre, self.scale, self.matrix, gram)
            return gram

        for changes in share(rewrite, len(rows), self._run)[1:]:
            self._gram += changes


def _standardise(features: Floats) -> tuple[Floats, Floats]:
    """Standardise (k, n) features in place, and return their centres and scales."""
    # Through the range, since the squares of a column in extreme units would overflow.
    reach = np.ptp(features, axis=1)
    centre = np.where(reach > 0, features.mean(axis=1), features[:, 0])
    reach[reach == 0] = 1
    features -= centre[:, None]
    features /= reach[:, None]
    deviation = np.sqrt(np.einsum("kn,kn->k", features, features) / features.shape[1])
    deviation[deviation == 0] = 1
    features /= deviation[:, None]
    return centre, reach * deviation


@lean_kernel
def _encode(
    rows: Floats, column: Ints, code: Ints, centre: Floats, scale: Floats, features: Floats
) -> None:
    for row in range(len(rows)):
        for f in range(len(column)):
            value = rows[row, np.uint64(column[f])]
            value = value if code[f] < 0 else 1.0 * (value == code[f])
            features[row, f + 1] = (value - centre[f]) / scale[f]


@lean_kernel
def _rewrite(
    raw: Floats, rows: Ints, first: int, centre: Floats, scale: Floats, matrix: Floats, gram: Floats
) -> None:
    """Standardise (k, r) `raw` into the features from `first` on. Update `gram`, unless empty."""
    for f in range(first, first + len(raw)):
        square = gram[f, f] if len(gram) else 0.0
        for i in range(len(rows)):
            look_ahead(matrix, rows, i)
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
        look_ahead(matrix, rows, i)
        for k in range(len(features)):
            gathered[k, i] = matrix[np.uint64(rows[i]), np.uint64(features[k])]


@lean_kernel
def _sum_products(matrix: Floats, features: Ints, rows: Ints, tile: Floats, sums: Floats) -> None:
    """Add the products of each pair of features over `rows` to the lower triangle of `sums`."""
    size = len(features)
    for first in range(0, len(rows), _TILE):
        chosen = rows[first : first + _TILE]
        for k in range(len(chosen)):
            look_ahead(matrix, rows, first + k)
            row = np.uint64(chosen[k])
            for i in range(size):
                tile[i, k] = matrix[row, np.uint64(features[i])]
        for i in range(size):
            for j in range(0, i + 1, 4):
                a = b = c = d = 0.0
                for k in range(len(chosen)):
                    a += tile[i, k] * tile[j, k]
                    b += tile[i, k] * tile[j + 1, k]
                    c += tile[i, k] * tile[j + 2, k]
                    d += tile[i, k] * tile[j + 3, k]
                sums[i, j] += a
                sums[i, j + 1] += b
                sums[i, j + 2] += c
                sums[i, j + 3] += d


@lean_kernel
def _factor(gram: Floats, features: Ints, sums: Floats, subtract: bool, factor: Floats) -> None:
    """Factor `sums` or, with `subtract`, what they leave of the features' part of `gram`."""
    for i in range(len(features)):
        for j in range(i + 1):
            factor[i, j] = gram[features[i], features[j]] - sums[i, j] if subtract else sums[i, j]
        sums[i, -1] = gram[features[i], features[i]] if subtract else sums[i, i]
    cholesky(factor, sums[:, -1], factor)


@lean_kernel
def _predict(matrix: Floats, features: Ints, weights: Floats, rows: Ints, scores: Floats) -> None:
    for i in range(len(rows)):
        look_ahead(matrix, rows, i)
        row, total = np.uint64(rows[i]), 0.0
        for k in range(len(features)):
            total += weights[k] * matrix[row, np.uint64(features[k])]
        scores[i] = total


@kernel
def whiten(features: Floats, terms: Ints, factor: Floats, rows: Ints) -> Floats:
    """Solve `factor @ x = features[rows][:, terms].T`; aliased terms become zero."""
    white = np.empty((len(terms), len(rows)))
    for first in range(0, len(rows), _TILE):
        chosen = rows[first : first + _TILE]
        for i in range(len(terms)):
            term, target = np.uint64(terms[i]), white[i, first : first + _TILE]
            scale = 1 / factor[i, i] if factor[i, i] > 0 else 0.0
            for k in range(len(chosen)):
                target[k] = scale * features[np.uint64(chosen[k]), term]
            for j in range(i):
                earlier, weight = white[j, first : first + _TILE], scale * factor[i, j]
                for k in range(len(chosen)):
                    target[k] -= weight * earlier[k]
    return white
