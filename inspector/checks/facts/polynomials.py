"""Indices as polynomials, so that two of them can be subtracted and compared."""

from collections.abc import Iterable

from inspector.checks.facts.values import Value

#: A sum of products: the factors of each term, and its coefficient. The constant term has no factors.
Polynomial = dict[tuple[Value, ...], int]


def polynomial(value: Value) -> Polynomial:
    if value.op == "const":
        return {(): value.number} if value.number else {}
    if value.floating or value.op not in ("+", "-", "*", "<<") or value.depth > 12:
        return {(value,): 1}
    left, right = polynomial(value.args[0]), polynomial(value.args[1])
    if value.op in ("+", "-"):
        return add_scaled(left, right, 1 if value.op == "+" else -1)
    if value.op == "<<":
        shift = value.args[1]
        if shift.op != "const" or not 0 <= shift.number < 32:
            return {(value,): 1}
        right = {(): 1 << shift.number}
    if len(left) * len(right) > 16:
        return {(value,): 1}
    product: Polynomial = {}
    for factors, coefficient in left.items():
        terms = {tuple(sorted(factors + more, key=lambda v: v.serial)): c for more, c in right.items()}
        product = add_scaled(product, terms, coefficient)
    return product


def add_scaled(left: Polynomial, right: Polynomial, scale: int) -> Polynomial:
    """Returns left + scale × right."""
    result = dict(left)
    for factors, coefficient in right.items():
        result[factors] = result.get(factors, 0) + scale * coefficient
    return {factors: coefficient for factors, coefficient in result.items() if coefficient}


def difference(left: Value, right: Value) -> Polynomial:
    return add_scaled(polynomial(left), polynomial(right), -1)


def factors_of(values: Iterable[Value]) -> list[Value]:
    return [factor for value in values for term in polynomial(value) for factor in term]
