"""What a formula may use, and the stable building blocks that several formulas share.

Besides `+ - * / **`, comparisons and `& | ~` on their results, a formula may call these names on `xp`, with
NumPy's meaning: abs, clip, cos, exp, expm1, floor, log, log1p, maximum, minimum, sign, sin, sqrt, square, tanh,
where, and `sum` and `max` with `axis=-1, keepdims=True`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

Namespace: TypeAlias = Any
Array: TypeAlias = Any
# The polynomial p of Abramowitz and Stegun, formula 26.2.19.
NORMAL_TAIL = 1.0, 0.0498673470, 0.0211410061, 0.0032776263, 0.0000380036, 0.0000488906, 0.0000053830


def sigmoid(xp: Namespace, a: Array) -> Array:
    """1 / (1 + exp(-a)), without overflow."""
    small = xp.exp(-xp.abs(a))
    return xp.where(a > 0, 1.0, small) / (1 + small)


def softplus(xp: Namespace, a: Array) -> Array:
    """log(1 + exp(a)), without overflow."""
    return xp.maximum(a, 0.0) + xp.log1p(xp.exp(-xp.abs(a)))


def bell(xp: Namespace, a: Array) -> Array:
    """exp(-a^2). Beyond 40 it is zero in any precision, and the square could overflow."""
    a = xp.minimum(xp.abs(a), 40.0)
    return xp.exp(-(a * a))


def _polynomial(x: Array, coefficients: Sequence[float]) -> Array:
    total: Array = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total


def _normal_terms(xp: Namespace, a: Array) -> tuple[Array, Array, Array]:
    """|a|, held where the tail is zero anyway; r = 1 / p(|a|); and r^16, which is twice the tail."""
    size = xp.minimum(xp.abs(a), 20.0)
    inverse = 1 / _polynomial(size, NORMAL_TAIL)
    power = inverse
    for _ in range(4):
        power = power * power
    return size, inverse, power


def normal_distribution(xp: Namespace, a: Array) -> Array:
    """The standard normal's distribution function, within 2e-7. It needs no exponential, and so is quick."""
    tail = 0.5 * _normal_terms(xp, a)[2]
    return xp.where(a > 0, 1 - tail, tail)


def normal_density(xp: Namespace, a: Array) -> Array:
    """The exact slope of `normal_distribution`."""
    size, inverse, power = _normal_terms(xp, a)
    slopes = [8 * degree * coefficient for degree, coefficient in enumerate(NORMAL_TAIL)]
    return _polynomial(size, slopes[1:]) * inverse * power
