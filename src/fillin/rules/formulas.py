"""Turn relations into formulas that a person could have used, and test them on all rows."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import product

import numpy as np

from fillin.core.arrays import Bools, Floats
from fillin.rules.equalities import EXACT, Equality
from fillin.rules.evidence import EXCEPTIONS, ColumnStatistics, binomial_evidence, significant
from fillin.rules.expressions import Constant, Expression, Product, Reference, Sum
from fillin.rules.relations import Relation, find_relations
from fillin.rules.terms import COARSEST, Numbers
from fillin.rules.writing import Parts, parts_of, product_of, sum_of

# Collinear readings give hundreds of relations that are no formulas.
_MOST_FAILURES = 20


def find_equalities(stats: ColumnStatistics, spared: Bools) -> list[Equality]:
    """Find formulas on all columns but those `spared`, of which none follows from shorter ones."""
    # Beyond these sizes, squares leave the range of a float.
    moderate = [1e-100 < max(map(abs, column.span)) < 1e100 for column in stats.columns]
    columns = np.flatnonzero(stats.numeric & ~spared & moderate)
    if len(columns) < 2:
        return []
    numbers, rules = Numbers(stats, columns), list[Equality]()

    def complexity(relation: Relation) -> tuple[bool, int, int, bool]:
        parts = parts_of(relation.terms[0])
        constants = sum(not part.names for part in parts)
        # That shares add up to 100 says less than the formula of each share.
        exact = relation.exact and relation.weights.min() < 0
        return not exact, len(relation.names), len(parts) + constants, relation.logged == exact

    failures = 0
    for relation in sorted(find_relations(numbers), key=complexity):
        names = relation.names
        if any(names.issuperset(rule.columns) or names.issubset(rule.columns) for rule in rules):
            continue
        rule = _Candidate(numbers, relation).formula()
        failures = 0 if rule or relation.exact else failures + 1
        if failures == _MOST_FAILURES:
            break
        if rule and not _follows(rule, rules, numbers):
            rules.append(rule)
    return rules


def _follows(rule: Equality, others: Sequence[Equality], numbers: Numbers) -> bool:
    """Tell whether a formula says what others do: in most rows, its slopes are a mix of theirs."""
    others = [other for other in others if not set(rule.columns).isdisjoint(other.columns)]
    if not others:
        return False
    gaps = np.isnan(numbers.table)
    own_gaps = gaps[:, [numbers.places[name] for name in rule.columns]].any(axis=1)
    rows = np.lexsort((gaps.sum(axis=1), own_gaps))[:5]
    values = {name: cells[rows] for name, cells in numbers.cells.items()}
    slopes = np.zeros((len(rows), len(others) + 1, len(values)))
    for place, each in enumerate((rule, *others)):
        for name, slope in each.difference.slopes(values):
            scale = np.fmin(np.abs(values[name]) + numbers.steps[name], numbers.deviations[name])
            slopes[:, place, numbers.places[name]] += slope * scale
    slopes = np.nan_to_num(slopes / np.linalg.norm(slopes, axis=2, keepdims=True))
    rest = slopes[:, :1] - slopes[:, :1] @ np.linalg.pinv(slopes[:, 1:], 1e-3) @ slopes[:, 1:]
    return bool(np.median(np.linalg.norm(rest, axis=2)) < 0.02)


class _Candidate:
    """A relation, in all the rows that have its columns."""

    def __init__(self, numbers: Numbers, relation: Relation) -> None:
        self.numbers, (self.terms, weights, self.logged, _, self.fitted) = numbers, relation
        self.gaps = {name: np.isnan(numbers.cells[name]) for name in relation.names}
        self.rows = rows = np.flatnonzero(~np.any([*self.gaps.values()], axis=0))
        self.cells = {name: numbers.cells[name][rows] for name in relation.names}
        values, noise = numbers.of_terms(self.terms, rows, self.logged)
        self.finite = np.isfinite(values).all(axis=1)
        self.values, self.noise = values[self.finite], noise[self.finite]
        self.weights = _refitted(self.values, weights) if self.fitted else weights
        first, *others = (np.sign(term.at(self.cells)) for term in self.terms)
        if isinstance(self.terms[0], Sum) and np.mean(first * np.prod(others, axis=0)) < 0:
            turned = [(part, -sign) for part, sign in parts_of(self.terms[0]).items()]
            self.terms = [sum_of(turned, 0), *self.terms[1:]]

    def formula(self) -> Equality | None:
        """Return the roundest formula that holds, unless chance could explain it."""
        names = [name for term in self.terms for name in term.names]
        places = {
            name: at
            for at, term in enumerate(self.terms)
            for name in term.names
            if names.count(name) == 1
        }
        if len(self.terms) < 2 + isinstance(self.terms[0], Sum) or not self._is_significant():
            return None
        # What another term's rounding would drown cannot have been computed from it.
        places = {
            name: at
            for name, at in places.items()
            if self.numbers.deviations[name] > self.numbers.steps[name] / 2
        }
        for result in sorted(places, key=lambda name: self._rank(name, places[name]))[:-5:-1]:
            for weights, constant in self._roundings(places[result]):
                rule = self._solved(result, places[result], weights, constant)
                if self._holds(rule, weights, places[result], constant):
                    parts = not self.logged and (weights == 1).all() and len(names) == len(weights)
                    if parts and not rule.derived:
                        return Equality(sum_of(self._in_order(weights), 0), Constant(constant))
                    return rule
        return None

    def _is_significant(self) -> bool:
        """Test its errors against those that it makes once its second largest term is shuffled."""
        terms, count = self.values * self.weights, len(self.terms)
        misses = np.abs(terms.sum(axis=1) - np.median(terms.sum(axis=1)))
        usual, deviations = np.quantile(misses, 1 - 2 * EXCEPTIONS), terms.std(axis=0)
        second, noise = np.argsort(deviations)[-2], 1e-9 * deviations.max()
        # With enough factors, some product comes near to anything.
        coarsest = COARSEST / 20 if self.logged and count > 4 else COARSEST
        shuffled = np.random.default_rng(0).permuted(np.tile(terms[:, second], (4, 1)), axis=1)
        chance = np.mean(np.abs(shuffled - terms[:, second]) > 2 * usual + noise)
        noise_share = np.median(self.noise[:, second]) / self.values[:, second].std()
        chance = min(chance, 1 - noise_share / 2)  # Any two rounded numbers may happen to be equal.
        wrong = np.count_nonzero(misses > 2 * self.noise @ np.abs(self.weights) + noise)
        # A compound of columns with few values can match anything in their few combinations.
        is_plain = isinstance(self.terms[0], Reference)
        rows = len(terms if is_plain else np.unique(terms, axis=0))
        evidence = binomial_evidence(wrong * rows / len(terms), rows - count * self.fitted, chance)
        # A sum of adjacent columns has two ends and a total: three columns, in any order.
        choices = (4**count, len(self.gaps)) if self.fitted else (1 / 6, 3)
        threshold = self.numbers.stats.bonferroni(*choices)
        return bool(usual < coarsest * deviations[second] and evidence > threshold)

    def _is_derived(self, name: Hashable) -> bool:
        """Tell whether a column is blank wherever one of the others is, as a computed one is."""
        lacking = np.any([gaps for other, gaps in self.gaps.items() if other != name], axis=0)
        together = all((gaps == lacking).all() for gaps in self.gaps.values())
        follows = lacking.sum() >= 5 and self.gaps[name][lacking].mean() >= 1 - EXCEPTIONS
        return bool(follows and not together)

    def _rank(self, name: Hashable, place: int) -> tuple[bool, bool, int, int, int]:
        """Say how much a column looks like the result of the others.

        A result is blank where a source is, and no date. Its own rounding is all the error, which
        is then a quarter of a step on average. Its formula seldom subtracts or divides.
        """
        term, step = self.terms[place], self.numbers.steps[name]
        slope = dict(term.slopes(self.cells))[name] / (term.at(self.cells) if self.logged else 1)
        slope = np.broadcast_to(slope, self.finite.shape)[self.finite] * self.weights[place]
        sums = self.values @ self.weights
        error = np.fmin(np.abs((sums - np.median(sums)) / slope), step).mean()
        inverses = int(np.sum(self.weights * self.weights[place] > 0)) + len(term.names)
        at = self.numbers.places[name]
        is_unrounded = step < min(1, 1e-4 * self.numbers.deviations[name])
        sixteenths = 4 if is_unrounded else round(16 * error / step)
        explains = min(sixteenths, 4) if sixteenths <= 5 else 0
        return self._is_derived(name), not self.numbers.dated[at], explains, -inverses, at

    def _roundings(self, place: int) -> Iterator[tuple[Floats, float]]:
        """Yield weights, 1 at `place`, and constants that fit as well: the roundest first."""
        fitted = self.weights / self.weights[place]
        for weights in _round_powers(fitted) if self.logged else _round_weights(fitted):
            sums, sizes = self.values @ weights, np.abs(weights)
            noise = EXACT * ((np.abs(self.values) + 1) @ sizes).max()
            allowed = 1.3 * _scatter(self.values @ fitted) + noise + (self.noise @ sizes).min() / 10
            if not self.logged and (sizes != 1).any() and _scatter(sums) > allowed:
                continue
            middle = float(np.median(sums))
            value = float(np.exp(middle)) if self.logged else middle
            is_fraction = self.logged and value < 1
            ways = product((1, 2, 3, 4, 5, 6, 8, 12), (1, -1) if is_fraction else (1,))
            rounded = (significant(value**sign, digits) ** sign for digits, sign in ways)
            for constant in dict.fromkeys([float(self.logged), *rounded]):
                level = np.log(constant) if self.logged else constant
                if abs(level - middle) <= 2 * _scatter(sums) + noise:
                    yield weights, constant

    def _in_order(self, weights: Floats) -> Parts:
        """Put products first and sums last, and otherwise keep the order of the columns."""

        def position(part: tuple[Expression, float]) -> tuple[bool, bool, int]:
            first = self.numbers.places[(term := part[0]).names[0]]
            return not isinstance(term, Product), isinstance(term, Sum), first

        return sorted(zip(self.terms, weights.tolist(), strict=True), key=position)

    def _solved(self, result: Hashable, place: int, weights: Floats, constant: float) -> Equality:
        """Solve for the term at `place`, and then for the `result` within it."""
        own = self.terms[place]
        outer, inner = (product_of, sum_of) if self.logged else (sum_of, product_of)
        others = [(term, -weight) for term, weight in self._in_order(weights) if term is not own]
        right = outer(others, constant)
        left = self.numbers.references[self.numbers.places[result]]
        if own != left:
            parts = parts_of(own)
            by = parts.pop(left)
            rest = [(part, -power / by) for part, power in parts.items()]
            right = inner([(right, 1 / by), *rest], 0.0 if self.logged else 1.0)
        return Equality(left, right, self._is_derived(result))

    def _holds(self, rule: Equality, weights: Floats, place: int, constant: float) -> bool:
        """Tell whether few rows miss a formula by more than rounding explains.

        With enough weights, a regression comes near to anything. So a sum with several must have
        no error but its result's, which must hide no term, and no constant unless that is tiny.
        """
        weighted = not self.logged and len(set(np.abs(np.delete(weights, place)))) > 1
        least = (self.values * weights).std(axis=0).min() / self.noise[:, place].max()
        exact = weighted and least < (200 if constant else 4)
        tolerance = 0.0
        for name, slope in rule.difference.slopes(self.cells):
            # A result may have been cut off rather than rounded.
            share = 0 if exact else 2 if name == rule.columns[0] else not weighted
            slack = EXACT * np.abs(self.cells[name]) + share * self.numbers.noise[name][self.rows]
            tolerance += np.abs(slope) * slack
        return bool(np.mean(np.abs(rule.difference.at(self.cells)) <= tolerance) >= 1 - EXCEPTIONS)


def _round_powers(fitted: Floats) -> list[Floats]:
    """Return the halves and whole numbers that some powers are near to, if they all are."""
    powers = np.rint(2 * fitted) / 2
    is_near = np.abs(powers - fitted).max() < 0.1
    return [powers] if is_near and powers.all() and np.abs(powers).max() <= 4 else []


def _round_weights(fitted: Floats) -> list[Floats]:
    """Round weights, or else their inverses, to ever more digits.

    Any factor may convert one unit into another, but a formula with several has round ones.
    """
    is_single = len({significant(abs(weight), 3) for weight in fitted} - {1.0}) <= 1
    ways = product(range(1, 7), (1, -1)) if is_single else [(1, 1), (1, -1), (2, 1)]
    choices = (tuple(significant(w**sign, digits) ** sign for w in fitted) for digits, sign in ways)
    return list(map(np.array, dict.fromkeys(choices)))


def _refitted(values: Floats, weights: Floats) -> Floats:
    """Fit the weights again on all rows but those that are far off."""
    sums = values @ weights
    misses = np.abs(sums - np.median(sums))
    near = values[misses <= 4 * np.quantile(misses, 0.9) + 1e-9 * np.abs(values * weights).max()]
    near = near - near.mean(axis=0)
    scales = near.std(axis=0)
    if not scales.all():
        return weights
    slopes = np.linalg.lstsq(near[:, 1:] / scales[1:], near[:, 0], rcond=None)[0] / scales[1:]
    return np.append(1, -slopes) if slopes.all() else weights


def _scatter(sums: Floats) -> float:
    """Return the root mean square about the median, apart from the few that are furthest off."""
    misses = np.sort(np.abs(sums - np.median(sums)))
    return float(np.sqrt(np.square(misses[: int(0.95 * len(misses)) + 1]).mean()))
