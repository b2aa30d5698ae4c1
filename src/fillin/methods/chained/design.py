"""Least squares on a table that changes a column at a time.

The products of all pairs of features are kept up to date. A fit then only has to take out the
rows that lack its target, and never reads the others.
"""

import numpy as np

from fillin.arrays import Floats, Ints
from fillin.data.indicators import Indicators
from fillin.kernels import kernel, lean_kernel
from fillin.methods.chained.driver import Chain
from fillin.methods.chained.predictors import affordable, evidence, strongest
from fillin.records import Record

# A feature is dropped from a fit if earlier ones explain all but this share of it.
_ALIASED = 1e-11
_TILE = 256


class Terms(Record):
    """Some of a table's features, as `Indicators` describes them."""

    column: Ints
    code: Ints
    centre: Floats
    scale: Floats

    def read(self, rows: Floats) -> Floats:
        """Turn (r, p) completed rows into (1 + k, r) features, the first being constant."""
        cells = rows.take(self.column, axis=1)
        features = np.ones((1 + len(self.column), len(rows)))
        numbers = (cells - self.centre) / self.scale
        features[1:] = np.where(self.code < 0, numbers, cells == self.code).T
        return features


class Layout:
    """A table's features, numbered from 1 after the constant, and those that each fit uses.

    Attributes:
        terms: for each column, the constant and its predictors; for numbers, then itself.
    """

    def __init__(self, chain: Chain) -> None:
        table = chain.table
        self.indicators = indicators = Indicators.fit(table, drop_first=True)
        self.firsts: list[int] = (indicators.starts + 1).tolist()
        candidates = chain.uses[:, indicators.column]
        # Each predictor needs rows to estimate it.
        room = np.minimum(table.counts // 2, affordable(len(indicators.column)))
        if (candidates.sum(axis=1) > room).any():
            candidates = strongest(candidates, evidence(table, indicators), room)
        self.terms = [
            np.concatenate([[0], np.flatnonzero(chosen) + 1, [first] * (not levels)]).astype(
                np.intp
            )
            for chosen, first, levels in zip(candidates, self.firsts, table.levels, strict=False)
        ]

    def describe(self, terms: Ints) -> Terms:
        """Return what reads the constant and the other `terms` from new rows."""
        chosen, known = terms[1:] - 1, self.indicators
        return Terms(
            known.column[chosen], known.code[chosen], known.centre[chosen], known.scale[chosen]
        )


class Design:
    """One chain's features, (1 + q, n), and the sums of their products."""

    def __init__(self, layout: Layout, chain: Chain) -> None:
        self.layout, self.chain = layout, chain
        known = layout.indicators
        self.features = np.empty((1 + len(known.column), chain.table.n_rows))
        _encode(chain.completed, known.column, known.code, known.centre, known.scale, self.features)
        self.gram = self.features @ self.features.T

    def refresh(self, column: int) -> None:
        """Take in a column's new fills."""
        known, firsts = self.layout.indicators, self.layout.firsts
        _rewrite(
            self.chain.completed[column],
            self.chain.gap_rows[column],
            firsts[column],
            firsts[column + 1],
            known.code,
            known.centre,
            known.scale,
            self.features,
            self.gram,
        )

    def factor(self, column: int) -> Floats:
        """Return the Cholesky factor of the products of a column's terms, over its seen rows.

        An aliased term has a zero column. For a number, the last row holds the target's
        coordinates, and ends with the root of the residual sum of squares.
        """
        gaps, seen = self.chain.gap_rows[column], self.chain.seen_rows[column]
        subtract = len(gaps) < len(seen)
        terms = self.layout.terms[column]
        return _factor(self.features, self.gram, terms, gaps if subtract else seen, subtract)


@lean_kernel
def _encode(
    completed: Floats, column: Ints, code: Ints, centre: Floats, scale: Floats, features: Floats
) -> None:
    for row in range(features.shape[1]):
        features[0, row] = 1.0
    for f in range(len(column)):
        values, label, origin, unit = completed[column[f]], code[f], centre[f], scale[f]
        for row in range(len(values)):
            value = values[row]
            features[f + 1, row] = (value - origin) / unit if label < 0 else 1.0 * (value == label)


@kernel
def _rewrite(
    values: Floats,
    rows: Ints,
    first: int,
    end: int,
    code: Ints,
    centre: Floats,
    scale: Floats,
    features: Floats,
    gram: Floats,
) -> None:
    """Encode `values` at `rows` into the features from `first` to `end`, and update `gram`."""
    changed, changes = np.empty(len(rows), np.uint64), np.empty(len(rows))
    for f in range(first, end):
        label, origin, unit = code[f - 1], centre[f - 1], scale[f - 1]
        count, squares = 0, 0.0
        for i in range(len(rows)):
            row = np.uint64(rows[i])
            new = (values[row] - origin) / unit if label < 0 else 1.0 * (values[row] == label)
            change = new - features[f, row]
            features[f, row], changed[count], changes[count] = new, row, change
            count += change != 0
            squares += change * change
        for other in range(len(features)):
            total = 0.0
            for i in range(count):
                total += changes[i] * features[other, changed[i]]
            gram[f, other] += total
            gram[other, f] += total
        gram[f, f] -= squares


@kernel
def _factor(features: Floats, gram: Floats, terms: Ints, rows: Ints, subtract: bool) -> Floats:
    size = len(terms)
    # Padded, so that the loop below can take four features at a time.
    tile, sums = np.empty((size + 3, _TILE)), np.empty((size, size + 3))
    for i in range(size):
        for j in range(size + 3):
            sums[i, j] = 0.0
    for first in range(0, len(rows), _TILE):
        chosen = rows[first : first + _TILE]
        for i in range(size + 3):
            source = features[terms[i if i < size else 0]]
            for k in range(len(chosen)):
                tile[i, k] = source[np.uint64(chosen[k])]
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

    factor = np.empty((size, size))
    for i in range(size):
        for j in range(i + 1):
            rest = gram[terms[i], terms[j]] - sums[i, j] if subtract else sums[i, j]
            for k in range(j):
                rest -= factor[i, k] * factor[j, k]
            factor[j, i] = 0.0
            if j < i:
                factor[i, j] = rest / factor[j, j] if factor[j, j] > 0 else 0.0
            elif rest > _ALIASED * (gram[terms[i], terms[i]] if subtract else sums[i, i]):
                factor[i, i] = np.sqrt(rest)
    return factor


@kernel
def coefficients(factor: Floats, coordinates: Floats) -> Floats:
    """Solve `factor.T @ x = coordinates` on the leading terms; aliased ones get zero."""
    solution = np.empty(len(coordinates))
    for i in range(len(solution) - 1, -1, -1):
        rest = coordinates[i]
        for j in range(i + 1, len(solution)):
            rest -= factor[j, i] * solution[j]
        solution[i] = rest / factor[i, i] if factor[i, i] > 0 else 0.0
    return solution


@kernel
def predict(features: Floats, terms: Ints, weights: Floats, rows: Ints) -> Floats:
    """Return the sum of the leading `terms`, each times its weight, at ascending `rows`."""
    # Reading every row in order is quicker than picking out most of them.
    every = 3 * len(rows) > features.shape[1]
    scores = np.empty(features.shape[1] if every else len(rows))
    for i in range(len(scores)):
        scores[i] = weights[0]
    for term in range(1, len(weights)):
        source, weight = features[terms[term]], weights[term]
        if every:
            for i in range(len(scores)):
                scores[i] += weight * source[i]
        else:
            for i in range(len(scores)):
                scores[i] += weight * source[np.uint64(rows[i])]
    if every:
        for i in range(len(rows)):
            scores[i] = scores[np.uint64(rows[i])]
    return scores[: len(rows)]


@kernel
def whiten(features: Floats, terms: Ints, factor: Floats, rows: Ints) -> Floats:
    """Solve `factor @ x = features[terms][:, rows]`; aliased terms become zero."""
    white = np.empty((len(terms), len(rows)))
    for first in range(0, len(rows), _TILE):
        chosen = rows[first : first + _TILE]
        for i in range(len(terms)):
            source, target = features[terms[i]], white[i, first : first + _TILE]
            scale = 1 / factor[i, i] if factor[i, i] > 0 else 0.0
            for k in range(len(chosen)):
                target[k] = scale * source[np.uint64(chosen[k])]
            for j in range(i):
                earlier, weight = white[j, first : first + _TILE], scale * factor[i, j]
                for k in range(len(chosen)):
                    target[k] -= weight * earlier[k]
    return white
