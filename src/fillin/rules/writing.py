"""Write terms and their weights as a person would: `2 * (a + b)`, or `100 * a / b`."""

import numpy as np

from fillin.rules.evidence import significant
from fillin.rules.expressions import Constant, Expression, Product, Sum

Parts = list[tuple[Expression, float]]


def parts_of(term: Expression) -> dict[Expression, float]:
    """Map the parts of a compound to their signs or powers. A column is its own only part."""
    if isinstance(term, Sum):
        return dict(zip(term.terms, term.signs, strict=True))
    return (
        dict(zip(term.factors, term.powers, strict=True))
        if isinstance(term, Product)
        else {term: 1.0}
    )


def sum_of(parts: Parts, constant: float) -> Expression:
    """Write terms with their weights, and a constant, as a person would."""
    parts = sorted(parts, key=lambda part: part[1] < 0)
    sizes = {abs(weight) for _, weight in parts}
    if len(parts) > 1 and len(sizes) == 1 and sizes != {1}:
        inner = sum_of([(term, float(np.sign(weight))) for term, weight in parts], 0)
        parts = [(inner, sizes.pop())]
    terms = [product_of([(term, 1.0)], abs(weight)) for term, weight in parts]
    signs = [1 if weight > 0 else -1 for _, weight in parts]
    if constant:
        place = len(terms) if signs[0] > 0 or constant < 0 else 0
        terms.insert(place, Constant(abs(constant)))
        signs.insert(place, 1 if constant > 0 else -1)
    return terms[0] if signs == [1] else Sum(tuple(terms), tuple(signs))


def product_of(parts: Parts, constant: float) -> Expression:
    """Write factors with their powers, and a constant."""
    flat: Parts = [] if constant == 1 else [(Constant(constant), 1.0)]
    if constant != significant(constant, 12):  # It is the inverse of a round number.
        parts, flat = [*parts, (Constant(significant(1 / constant, 12)), -1.0)], []
    for term, power in parts:
        inner = parts_of(term) if isinstance(term, Product) else {term: 1.0}
        flat += [(factor, power * own) for factor, own in inner.items()]
    factors, powers = zip(*sorted(flat, key=lambda part: part[1] < 0), strict=True)
    return factors[0] if powers == (1,) else Product(factors, powers)
