"""NumPy's elementary functions on SIMD registers, with no call into a maths library.

NaN gives NaN and infinities give their limits. Results are within a few units in the last place.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from slopewise.engine.jit.staging import Integer, current
from slopewise.engine.jit.vectors import Operand, Vector, constant, integers, spread, vector, vector_of

# Adding this rounds a float32 to a whole number, left in the low bits. `rint` would be a library call on SSE2.
ROUNDER = 1.5 * 2**23
# Logarithm of 2, split so that a whole multiple of the first part is exact.
LOG_TWO = 0.693359375, math.log(2) - 0.693359375


def _bits(x: Vector) -> str:
    return current().pure(f"bitcast {x.kind()} {x} to {vector_of('i32')}")


def _from_bits(bits: str) -> Vector:
    return Vector(current().pure(f"bitcast {vector_of('i32')} {bits} to {Vector.kind()}"))


def _integer(instruction: str, a: str, b: str | int) -> str:
    if isinstance(b, int):
        b = constant("i32", (b + 2**31) % 2**32 - 2**31)
    return current().pure(f"{instruction} {vector_of('i32')} {a}, {b}")


def _to_float(whole: str) -> Vector:
    return Vector(current().pure(f"sitofp {vector_of('i32')} {whole} to {Vector.kind()}"))


def _intrinsic(name: str, *operands: Vector) -> Vector:
    kind, lanes = Vector.kind(), current().target.lanes
    return Vector(current().call(f"llvm.{name}.v{lanes}f32", kind, *((kind, str(x)) for x in operands)))


def _polynomial(x: Vector, coefficients: Sequence[float]) -> Vector:
    total = vector(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total


def where(mask: str, a: Operand, b: Operand) -> Vector:
    kind = Vector.kind()
    return Vector(current().pure(f"select {vector_of('i1')} {mask}, {kind} {vector(a)}, {kind} {vector(b)}"))


def _extreme(predicate: str, a: Operand, b: Operand) -> Vector:
    a, b = vector(a), vector(b)
    if not a.name.startswith("%"):
        a, b = b, a
    result = where(b.compare(predicate, a), b, a)  # one instruction, which already passes on a NaN in `a`
    return where(b.compare("uno", b), b, result) if b.name.startswith("%") else result


def maximum(a: Operand, b: Operand) -> Vector:
    return _extreme("ogt", a, b)


def minimum(a: Operand, b: Operand) -> Vector:
    return _extreme("olt", a, b)


def absolute(x: Vector) -> Vector:
    return _intrinsic("fabs", x)


def sqrt(x: Vector) -> Vector:
    return _intrinsic("sqrt", x)


def sign(x: Vector) -> Vector:
    return where(x > 0.0, 1.0, where(x < 0.0, -1.0, x))


def floor(x: Vector) -> Vector:
    shift = _intrinsic("copysign", vector(2.0**23), x)
    nearest = (x + shift) - shift
    return where(absolute(x) < 2.0**23, where(nearest > x, nearest - 1.0, nearest), x)


def _exponential_parts(x: Vector) -> tuple[Vector, Vector, Vector]:
    """(p, u, v) with exp(x) = (1 + p) u v. Two powers of 2 reach infinity and zero without wrapping round."""
    x = minimum(maximum(x, -104.0), 89.0)
    shifted = x * (1 / math.log(2)) + ROUNDER
    n = shifted - ROUNDER
    remainder = x - n * LOG_TWO[0] - n * LOG_TWO[1]
    series = remainder * _polynomial(remainder, [1 / math.factorial(power) for power in range(1, 8)])
    whole = _integer("sub", _bits(shifted), _bits(vector(ROUNDER)))
    half = _integer("ashr", whole, 1)
    u, v = (_from_bits(_integer("shl", _integer("add", k, 127), 23)) for k in (half, _integer("sub", whole, half)))
    return series, u, v


def exp(x: Vector) -> Vector:
    series, u, v = _exponential_parts(x)
    return (series * u + u) * v


def expm1(x: Vector) -> Vector:
    series, u, v = _exponential_parts(x)
    return where(absolute(x) < 0.34, series, (series * u + u) * v - 1.0)


def log(x: Vector) -> Vector:
    """n log 2 + 2 artanh((m - 1) / (m + 1)), where x = m 2^n and m is near 1."""
    exponent = _integer("ashr", _integer("sub", _bits(x), _bits(vector(math.sqrt(0.5)))), 23)
    mantissa, n = _from_bits(_integer("sub", _bits(x), _integer("shl", exponent, 23))), _to_float(exponent)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    result = n * LOG_TWO[0] + (ratio * _polynomial(ratio * ratio, [2 / k for k in (1, 3, 5, 7, 9)]) + n * LOG_TWO[1])
    return where(x > 0.0, where(x < math.inf, result, x), where(x.compare("oeq", 0.0), -math.inf, math.nan))


def log1p(x: Vector) -> Vector:
    total = x + 1.0
    lost = (x - (total - 1.0)) / total  # first-order correction for what the sum rounded away
    return log(total) + where(absolute(x) < 1.0, lost, 0.0)


def tanh(x: Vector) -> Vector:
    fall = expm1(absolute(x) * -2.0)
    return _intrinsic("copysign", fall / (fall + 2.0), x)


def _sine(x: Vector, half_turns: float) -> Vector:
    """sin(x + pi half_turns). Accurate for |x| up to about 1e5, and within [-1, 1] beyond."""
    shifted = x * (1 / math.pi) + half_turns + ROUNDER
    n = shifted - ROUNDER - half_turns
    high, middle = 3.140625, 0.0009675025939941406  # leading pieces of pi with few bits, so their products are exact
    remainder = x - n * high - n * middle - n * (math.pi - high - middle)
    remainder = minimum(maximum(remainder, -1.6), 1.6)
    series = remainder * _polynomial(remainder * remainder, [(-1) ** k / math.factorial(2 * k + 1) for k in range(6)])
    return _from_bits(_integer("xor", _bits(series), _integer("shl", _bits(shifted), 31)))


def sin(x: Vector) -> Vector:
    return _sine(x, 0.0)


def cos(x: Vector) -> Vector:
    return _sine(x, 0.5)


def uniform(key: Integer, counter: Integer, mixing: Sequence[tuple[int, int]]) -> Vector:
    """Hash consecutive 32-bit counters into [0, 1), by rounds of (shift and xor, multiply, xor with the key)."""
    keys, first = (spread("i32", current().pure(f"trunc i64 {number} to i32")) for number in (key, counter))
    bits = _integer("add", first, integers(range(current().target.lanes)))
    for shift, factor in mixing:
        bits = _integer("xor", bits, keys)
        bits = _integer("mul", _integer("xor", bits, _integer("lshr", bits, shift)), factor)
    return _to_float(_integer("lshr", bits, 8)) * 2.0**-24


def _comparison(predicate: str) -> Callable[[Vector, Vector], str]:
    return lambda a, b: a.compare(predicate, b)


def _logical(instruction: str) -> Callable[[str, str], str]:
    return lambda a, b: current().pure(f"{instruction} {vector_of('i1')} {a}, {b}")


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "negative": operator.neg,
    "positive": lambda x: x,
    "less": _comparison("olt"),
    "less_equal": _comparison("ole"),
    "equal": _comparison("oeq"),
    "not_equal": _comparison("une"),
    "logical_and": _logical("and"),
    "logical_or": _logical("or"),
    "logical_not": lambda mask: _logical("xor")(mask, constant("i1", "true")),
}
_NAMED: Any = where, maximum, minimum, absolute, sqrt, sign, floor, exp, expm1, log, log1p, tanh, sin, cos
FUNCTIONS |= {function.__name__: function for function in _NAMED}
