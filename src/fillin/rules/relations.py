"""The search for sparse linear relations among candidate terms, from which formulas are made.

The terms are the columns, and compounds of two or three of them. As they are, with products and
ratios for compounds, they give sums such as `price * quantity - discount`. In logarithms, with sums
for compounds, they give products such as `price * (1 - rate)`. A term that a regression explains
up to rounding gives a relation, which backward elimination makes sparse.
"""

from collections.abc import Hashable, Iterator
from functools import cache
from itertools import combinations, permutations, product
from typing import Any, NamedTuple

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.rules.expressions import Constant, Expression, Product, Sum
from fillin.rules.terms import COARSEST, Numbers, standardised

# The columns of one regression: of any, and of one that tries compounds too.
_WIDEST, _WIDEST_WITH_COMPOUNDS = 64, 20
_SPARE_ROWS, _MOST_ROWS, _MOST_FITS = 6, 250, 8
# In standard deviations, the least error that a regression can resolve.
_RESOLUTION = 1e-5
# What parts may add up to, and what a rate may be taken from.
_WHOLES = (1.0, 100.0)


class Relation(NamedTuple):
    """Under some weights, the terms add up to a constant; or their logarithms do, if `logged`.

    Attributes:
        exact: whether it held with no rounding error in the rows that it was found in.
        fitted: whether the weights come from those rows.
    """

    terms: list[Expression]
    weights: Floats
    logged: bool
    exact: bool = True
    fitted: bool = True

    @property
    def names(self) -> frozenset[Hashable]:
        return frozenset(name for term in self.terms for name in term.names)


def find_relations(numbers: Numbers) -> list[Relation]:
    """List the relations that a few complete rows obey. They have yet to be tested on all rows."""
    search, width = _Search(numbers), len(numbers.references)
    full = np.flatnonzero(search.known.mean(axis=0) > 0.4).tolist()
    narrow, wide = (search.windows(full, most) for most in (_WIDEST_WITH_COMPOUNDS, _WIDEST))
    # A total that is blank wherever a part is may itself be mostly gaps.
    wide += search.windows(list(range(width)), _WIDEST) if len(full) < width else []
    batches = search.batches(narrow)
    for batch in (*batches, *search.batches([window for window in wide if window not in narrow])):
        search.explain_columns(batch)
    for batch in batches:
        search.explain_compounds(batch)
    is_sparse = search.known.all(axis=1).sum() < 2 * width + _SPARE_ROWS
    return [*search.found.values(), *(_runs(numbers) if is_sparse else ())]


def _runs(numbers: Numbers) -> Iterator[Relation]:
    """Match the sum and the mean of each run of columns with every column, and with 1 and 100.

    Their weights are not fitted, so a scale's total needs fewer complete rows than it has items.
    """
    cells, references = numbers.table[: _MOST_ROWS * 2], numbers.references
    wholes = np.column_stack([cells, np.tile(_WHOLES, (len(cells), 1))])
    halves = np.array([step / 2 * (step < 1) for step in [*numbers.steps.values(), 1, 1]])
    for start in range(len(references) - 2):
        sums = cells[:, start : start + _WIDEST].cumsum(axis=1)
        rows = np.isnan(sums).sum(axis=1).argsort(kind="stable")[: 2 * _SPARE_ROWS]
        # Zeros would match those of any sparse column.
        sums, lengths = np.where(sums[rows] == 0, np.nan, sums[rows]), np.arange(sums.shape[1]) + 1
        for divisors in (np.ones(len(lengths)), lengths):
            runs = sums / divisors
            slack = (halves[start] * lengths / divisors)[:, None] + halves + 1e-9
            apart = np.abs(runs[0, :, None] - wholes[rows[0]]) > slack
            last, whole = np.nonzero(~apart & ~np.isnan(runs[0, :, None]))
            misses = np.abs(runs[:, last] - wholes[rows][:, whole]) - slack[last, whole]
            agree = (misses <= 0).sum(axis=0) >= 3 + 4 * (misses > 0).sum(axis=0)
            agree &= (last > 1) & ((whole < start) | (whole > start + last))
            for end, at in zip(last[agree], whole[agree], strict=True):
                parts = references[start : start + end + 1]
                terms: list[Expression] = [*parts, *references[at : at + 1]]
                weights = np.append(np.ones(end + 1), -divisors[end])[: len(terms)]
                yield Relation(terms, weights, False, exact=not halves[start], fitted=False)


class _Batch(NamedTuple):
    """Rows that have all the columns of a window.

    Attributes:
        columns: those of the window that are terms, the least varied first.
        basis, lengths: Q and R's diagonal, of a constant and the standardised columns.
    """

    window: list[int]
    columns: Ints
    rows: Ints
    logged: bool
    basis: Floats
    lengths: Floats


class _Search:
    """The relations found so far, by their scale and their columns."""

    def __init__(self, numbers: Numbers) -> None:
        self.numbers, self.known = numbers, np.asfortranarray(~np.isnan(numbers.table))
        self.found: dict[tuple[bool, frozenset[Expression]], Relation] = {}
        self.explained: dict[tuple[int, ...], set[Expression]] = {}
        logs = np.log(np.abs(np.where(numbers.table == 0, np.nan, numbers.table)))
        logs[:, numbers.dated] = np.nan
        self.scales: tuple[Floats, Floats] = numbers.table, logs

    def windows(self, columns: list[int], most: int) -> list[list[int]]:
        """Cover columns with overlapping runs, but skip any that would leave too few rows."""
        windows, start = [], 0
        while start < len(columns):
            window, rows = list[int](), np.ones(len(self.known), bool)
            for column in columns[start : start + most]:
                left = rows & self.known[:, column]
                if not window or np.count_nonzero(left) >= 1.2 * len(window) + _SPARE_ROWS:
                    window, rows = [*window, column], left
            windows.append(window)
            is_last = window[-1] == columns[-1]
            start = len(columns) if is_last else start + max(1, len(window) * 3 // 5)
        return windows

    def batches(self, windows: list[list[int]]) -> list[_Batch]:
        """List the batches of each window, on both scales."""
        batches = list[_Batch]()
        for logged, window in product((False, True), windows):
            values = self.scales[logged][:, window]
            known = self.known[:, window].all(axis=1)
            # A 0 has no logarithm. Its row is left out, or its column is only part of compounds.
            usable = np.isnan(values[known]).mean(axis=0) < 0.5
            rows = np.flatnonzero(known & ~np.isnan(values[:, usable]).any(axis=1))
            batches += self._batches(window, np.compress(usable, window), rows, logged)
        return batches

    def _batches(
        self, window: list[int], columns: Ints, rows: Ints, logged: bool
    ) -> Iterator[_Batch]:
        """Yield many rows, which show rare terms, and twice a few, which escape typing errors."""
        rows = np.random.default_rng(0).permutation(rows)
        few = len(window) + 2 * _SPARE_ROWS
        for some in [rows[: 5 * few], rows[:few], rows[-few:]][: 1 + 2 * (len(rows) > few)]:
            if len(some) < len(columns) + _SPARE_ROWS - 1:
                return
            values = self.scales[logged][some[:, None], columns]
            deviations = values.std(axis=0)
            order = deviations.argsort()
            order = order[deviations[order] > 1e-12 * np.abs(values[0, order])]
            if len(order) > 1:
                design = np.column_stack([np.ones(len(some)), standardised(values[:, order])])
                basis, triangle = np.linalg.qr(design)
                yield _Batch(window, columns[order], some, logged, basis, triangle.diagonal())

    def explain_columns(self, batch: _Batch) -> None:
        """Regress each column on those before it."""
        leverages = np.square(batch.basis).cumsum(axis=1) - np.square(batch.basis)
        errors, worst = _errors((batch.basis * batch.lengths)[:, 1:], leverages[:, 1:])
        terms: list[Expression] = [self.numbers.references[column] for column in batch.columns]
        # Fewer rows would only hide the small terms of what many have shown.
        explained = self.explained.setdefault((batch.logged, *batch.window), set())
        places = [
            place for place in np.flatnonzero(errors < COARSEST) if terms[place] not in explained
        ]
        for place in sorted(places, key=errors.__getitem__)[:_MOST_FITS]:
            candidates, rows = terms[place::-1], np.delete(batch.rows, worst[place])
            while len(candidates) > 1 and (relation := self._fit(candidates, rows, batch.logged)):
                explained.update(relation.terms)
                # Without one of these predictors, the regression must find another relation.
                candidates.remove(relation.terms[1])
                if not relation.exact and len(relation.terms) > 3:
                    break

    def explain_compounds(self, batch: _Batch) -> None:
        """Regress each compound on the columns. Try those that their parts explain far worse."""
        cells = self.numbers.table[batch.rows][:, batch.window]
        parts, powers = _compounds(len(batch.window), batch.logged)
        cells = np.column_stack([cells, np.tile(_WHOLES, (len(cells), 1))]).T
        if batch.logged:
            values = np.log(np.abs(np.einsum("kpn,kp->kn", cells[parts], powers)))
        else:
            raised = np.array([cells**power for power in (0, 1, 2, -1)])
            values = raised[powers.astype(np.intp), parts].prod(axis=1)
        values = standardised(values.T)
        residuals = values - batch.basis @ (batch.basis.T @ values)
        errors, worst = _errors(residuals, np.square(batch.basis).sum(axis=1, keepdims=True))
        if not len(near := np.flatnonzero(errors < COARSEST)):
            return
        plain = np.log(np.abs(cells) + (cells == 0)) if batch.logged else cells
        design = np.dstack([np.ones((len(near), len(values))), plain[parts[near]].mT])
        basis = np.linalg.qr(design)[0]
        targets = values.T[near, :, None]
        alone = (targets - basis @ (basis.mT @ targets))[..., 0]
        alone = _errors(alone.T, np.square(basis).sum(axis=2).T)[0]
        gains = (errors[near] + _RESOLUTION) / alone
        terms = [self.numbers.references[column] for column in batch.columns[::-1]]
        leaves = [*(self.numbers.references[at] for at in batch.window), *map(Constant, _WHOLES)]
        # What is a relation on the other scale would only be found again.
        tied = [terms for logged, terms in self.found if logged != batch.logged]
        tries = 0
        for at in near[gains.argsort()][: np.count_nonzero(gains < COARSEST)]:
            own = tuple(leaves[part] for part in parts[at, powers[at] != 0])
            by = tuple(powers[at, powers[at] != 0].tolist())
            compound = Sum(own, tuple(map(int, by))) if batch.logged else Product(own, by)
            if not any(len(terms) <= len(own) + 1 and terms.issuperset(own) for terms in tied):
                self._fit([compound, *terms], np.delete(batch.rows, worst[at]), batch.logged)
                if (tries := tries + 1) == _MOST_FITS:
                    return

    def _fit(self, terms: list[Expression], rows: Ints, logged: bool) -> Relation | None:
        """Explain the first term by as few others as leave no more than their rounding errors."""
        values, noise = self.numbers.of_terms(terms, rows, logged)
        values = values - values.mean(axis=0)
        deviations = np.sqrt(np.square(values).mean(axis=0))
        scales = np.where(deviations > 0, deviations, np.inf)
        values /= scales
        gram = values.T @ values + 1e-13 * len(values) * np.eye(len(terms))
        weights = np.append(1, -np.linalg.solve(gram[1:, 1:], gram[1:, 0]))
        error = np.linalg.norm(values @ weights) / np.sqrt(max(len(rows) - len(terms), 1))
        noise = np.sqrt(np.square(noise).mean(axis=0)) / scales
        allowed = min(np.linalg.norm(weights * noise) + _RESOLUTION, COARSEST)
        if not (deviations[0] > 0 and error <= allowed):
            return None
        kept = np.arange(1, len(terms))
        while len(kept):
            inverse = np.linalg.inv(gram[kept[:, None], kept])
            slopes = inverse @ gram[kept, 0]
            losses = slopes**2 / np.abs(inverse.diagonal())
            if losses.min() > (5 * max(error, _RESOLUTION)) ** 2:
                weights = np.append(1, -slopes) / deviations[[0, *kept]]
                terms = [terms[at] for at in (0, *kept)]
                relation = Relation(terms, weights, logged, exact=error < _RESOLUTION)
                self.found.setdefault((logged, frozenset(relation.terms)), relation)
                return relation
            kept = np.delete(kept, losses.argmin())
        return None


def _errors(residuals: Floats, leverages: Floats) -> tuple[Floats, Ints]:
    """Return the standard error of each of k regressions without its worst row, and that row.

    Both arguments are (n, k). That row may hold a typing error.
    """
    squares = np.square(residuals)
    gains = squares / (1 - leverages).clip(1e-9)
    left = (squares.sum(axis=0) - gains.max(axis=0)).clip(0)
    return np.sqrt(left / (len(squares) - leverages.sum(axis=0) - 1)), gains.argmax(axis=0)


@cache
def _compounds(width: int, logged: bool) -> tuple[Ints, Floats]:
    """Return the places of each compound's parts, and their signs if `logged`, or else powers."""
    pairs = list(combinations(range(width), 2))
    forms: list[Any]
    if not logged:
        forms = [(pair, (1, 1)) for pair in pairs] + [((at, width), (2, 0)) for at in range(width)]
        forms += [(pair, (1, -1)) for pair in permutations(range(width), 2)]
    else:
        pairs += [(whole, rate) for whole in (width, width + 1) for rate in range(width)]
        forms = [((*pair, width), (1, sign, 0)) for pair in pairs for sign in (1, -1)]
        forms += [((at, at + 1, at + 2), (1, 1, 1)) for at in range(width - 2)]
    parts, powers = np.array(forms).swapaxes(0, 1)
    return parts, powers.astype(np.float64)
