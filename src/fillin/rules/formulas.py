"""Turn relations into formulas that a person could have used, and test them on all rows."""

from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from fillin.core.arrays import Bools, Floats
from fillin.rules.equalities import EXACT, Equality
from fillin.rules.evidence import EXCEPTIONS, Survey, significant, surprise
from fillin.rules.expressions import Constant, Expression, Product, Reference, Sum
from fillin.rules.relations import Relation, find_relations
from fillin.rules.terms import COARSEST, Numbers

_Parts = list[tuple[Expression, float]]

# Collinear readings give hundreds of relations that are no formulas.
_MOST_FAILURES = 20


def find_equalities(survey: Survey, spared: Bools) -> list[Equality]:
    """Find formulas on all columns but those `spared`, of which none follows from shorter ones."""
    # Beyond these sizes, squares leave the range of a float.
    moderate = [1e-100 < max(map(abs, column.span)) < 1e100 for column in survey.columns]
    columns = np.flatnonzero(survey.numeric & ~spared & moderate)
    if len(columns) < 2:
        return []
    numbers, rules = Numbers(survey, columns), list[Equality]()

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
        rule = _Candidate(numbers, relation).with_rare_term().formula()
        failures = 0 if rule or relation.exact else failures + 1
        if failures == _MOST_FAILURES:
            break
        if rule and not _follows(rule, rules, numbers):
            rules.append(rule)
    return rules


def parts_of(term: Expression) -> dict[Expression, float]:
    """Map the parts of a compound to their signs or powers. A column is its own only part."""
    if isinstance(term, Sum):
        return dict(zip(term.terms, term.signs, strict=True))
    return (
        dict(zip(term.factors, term.powers, strict=True))
        if isinstance(term, Product)
        else {term: 1.0}
    )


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
            self.terms = [_sum_of(turned, 0), *self.terms[1:]]

    def with_rare_term(self) -> "_Candidate":
        """Add to a sum a part that is nearly always 0, and whose rows would pass for exceptions."""
        weights = self.weights / np.median(np.abs(self.weights))
        misses = self.values @ weights - np.median(self.values @ weights)
        slack = (self.noise @ np.abs(weights) / 2 + 1e-3 * np.abs(misses))[:, None]
        odd = np.abs(misses) > slack[:, 0] + 1e-9
        for sign in (1, -1) if odd.any() and not self.logged else ():
            rest = (
                np.abs(misses[:, None] + sign * self.numbers.table[self.rows[self.finite]]) - slack
            )
            gains = (rest[odd] <= 1e-9).sum(axis=0) - (rest[~odd] > 1e-9).sum(axis=0)
            term = self.numbers.references[gains.argmax()]
            if 2 * gains.max() > odd.sum() and term.name not in self.cells:
                longer = Relation(
                    [*self.terms, term], np.append(weights, sign), False, fitted=self.fitted
                )
                return _Candidate(self.numbers, longer)
        return self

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
                        return Equality(_sum_of(self._in_order(weights), 0), Constant(constant))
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
        tie = (
            np.median(self.noise[:, second]) * abs(self.weights[second]) / (2 * deviations[second])
        )
        wrong = np.count_nonzero(misses > 2 * self.noise @ np.abs(self.weights) + noise)
        # A compound of columns with few values can match anything in their few combinations.
        trials = (
            len(misses) if isinstance(self.terms[0], Reference) else len(np.unique(terms, axis=0))
        )
        evidence = surprise(
            wrong * trials / len(misses), trials - count * self.fitted, min(chance, 1 - tie)
        )
        enough = self.numbers.survey.enough(
            *((4**count, len(self.gaps)) if self.fitted else (10, 3))
        )
        return bool(usual < coarsest * deviations[second] and evidence > enough)

    def _is_derived(self, name: Hashable) -> bool:
        """Tell whether a column is blank wherever one of the others is, as a computed one is."""
        lacking = np.any([gaps for other, gaps in self.gaps.items() if other != name], axis=0)
        together = all((gaps == lacking).all() for gaps in self.gaps.values())
        return bool(
            lacking.sum() >= 5
            and not together
            and self.gaps[name][lacking].mean() >= 1 - EXCEPTIONS
        )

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
        if self.logged:
            powers = np.rint(2 * fitted) / 2
            choices = (
                [powers]
                if powers.all()
                and np.abs(powers - fitted).max() < 0.1
                and np.abs(powers).max() <= 4
                else []
            )
        else:
            # Any factor may convert one unit into another, but a longer formula has round ones.
            factors = {significant(abs(weight), 3) for weight in fitted} - {1.0}
            choices = [
                [significant(weight**power, digits) ** power for weight in fitted]
                for digits in range(1, 7 if len(factors) <= 1 else 3)
                for power in (1, -1)[: 1 + (len(factors) <= 1 or digits == 1)]
            ]
        for weights in map(np.array, dict.fromkeys(map(tuple, choices))):
            sums, noise = (
                self.values @ weights,
                EXACT * ((np.abs(self.values) + 1) @ np.abs(weights)).max(),
            )
            plain = self.logged or (np.abs(weights) == 1).all()
            if (
                plain
                or _scatter(sums)
                <= 1.3 * _scatter(self.values @ fitted)
                + noise
                + (self.noise @ np.abs(weights)).min() / 10
            ):
                middle = float(np.median(sums))
                value = float(np.exp(middle)) if self.logged else middle
                rounded = (significant(value, digits) for digits in (1, 2, 3, 4, 5, 6, 8, 12))
                for constant in dict.fromkeys([float(self.logged), *rounded]):
                    level = np.log(constant) if self.logged else constant
                    if abs(level - middle) <= 2 * _scatter(sums) + noise:
                        yield weights, constant

    def _in_order(self, weights: Floats) -> _Parts:
        pairs = zip(self.terms, weights.tolist(), strict=True)
        return sorted(
            pairs,
            key=lambda pair: (
                -len(pair[0].names) * (not self.logged),
                isinstance(pair[0], Sum),
                self.numbers.places[pair[0].names[0]],
            ),
        )

    def _solved(self, result: Hashable, place: int, weights: Floats, constant: float) -> Equality:
        """Solve for the term at `place`, and then for the `result` within it."""
        own, (outer, inner) = self.terms[place], (_sum_of, _product_of)[:: -1 if self.logged else 1]
        others = [(term, -weight) for term, weight in self._in_order(weights) if term is not own]
        right = outer(others, constant)
        left = self.numbers.references[self.numbers.places[result]]
        if own != left:
            parts = parts_of(own)
            by = parts.pop(left)
            right = inner(
                [(right, 1 / by), *((part, -power / by) for part, power in parts.items())],
                float(not self.logged),
            )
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


def _sum_of(parts: _Parts, constant: float) -> Expression:
    """Write terms with their weights, and a constant, as a person would."""
    parts = sorted(parts, key=lambda part: part[1] < 0)
    sizes = {abs(weight) for _, weight in parts}
    if len(parts) > 1 and len(sizes) == 1 and sizes != {1}:
        inner = _sum_of([(term, float(np.sign(weight))) for term, weight in parts], 0)
        parts = [(inner, sizes.pop())]
    terms = [_scaled(term, abs(weight)) for term, weight in parts]
    signs = [1 if weight > 0 else -1 for _, weight in parts]
    if constant:
        place = len(terms) if signs[0] > 0 or constant < 0 else 0
        terms.insert(place, Constant(abs(constant)))
        signs.insert(place, 1 if constant > 0 else -1)
    return terms[0] if signs == [1] else Sum(tuple(terms), tuple(signs))


def _scaled(term: Expression, factor: float) -> Expression:
    if factor == significant(factor, 6):
        return _product_of([(term, 1.0)], factor)
    return _product_of([(term, 1.0), (Constant(significant(1 / factor, 6)), -1.0)], 1.0)


def _product_of(parts: _Parts, constant: float) -> Expression:
    """Write factors with their powers, and a constant."""
    flat: _Parts = [] if constant == 1 else [(Constant(constant), 1.0)]
    for term, power in parts:
        inner = parts_of(term) if isinstance(term, Product) else {term: 1.0}
        flat += [(factor, power * own) for factor, own in inner.items()]
    factors, powers = zip(*sorted(flat, key=lambda part: part[1] < 0), strict=True)
    return factors[0] if powers == (1,) else Product(factors, powers)
