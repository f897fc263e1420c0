"""Activations z = sigma(a). None overflows on finite input."""

from __future__ import annotations

import math
from abc import abstractmethod
from dataclasses import dataclass

from slopewise.docstrings.composing import documented
from slopewise.engine.formulas.functions import (
    Array,
    Namespace,
    bell,
    normal_density,
    normal_distribution,
    sigmoid,
    softplus,
)
from slopewise.engine.program import Value, namespace, record
from slopewise.errors import check_number
from slopewise.nn.layer import Layer, Recorded
from slopewise.nn.scope import Scope

RECTIFIER_GAIN = math.sqrt(2)


class Activation(Layer):
    """Subclass this with `value` and `slope`, and your activation runs compiled like ours."""

    keeps_slope = False  # whether the slope shares so much with the value that both are found in the forward pass

    @abstractmethod
    def value(self, xp: Namespace, a: Array) -> Array:
        """sigma(a)."""

    @abstractmethod
    def slope(self, xp: Namespace, a: Array, z: Array) -> Array:
        """sigma'(a). Where it can be written with z = sigma(a) alone, `a` need not be kept."""

    def forward(self, scope: Scope, x: Value) -> Recorded:
        z = record.broadcast(self.value(namespace, x), x.shape)
        if self.keeps_slope:
            slope = record.kept(self.slope(namespace, x, z))
            return z, lambda gradient: gradient * slope
        return z, lambda gradient: gradient * self.slope(namespace, x, z)

    def _traced_slope(self, x: Value, y: Value) -> Value:
        return record.broadcast(self.slope(namespace, x, y), x.shape)


@dataclass(frozen=True, repr=False)
class Identity(Activation):
    """a."""

    def value(self, xp: Namespace, a: Array) -> Array:
        return a

    def slope(self, xp: Namespace, a: Array, z: Array) -> Array:
        return 1.0


@dataclass(frozen=True, repr=False)
class ReLU(Activation):
    """max(a, 0)."""

    gain = RECTIFIER_GAIN

    def value(self, xp: Namespace, a: Array) -> Array:
        return xp.maximum(a, 0.0)

    def slope(self, xp: Namespace, a: Array, z: Array) -> Array:
        return xp.where(z > 0, 1.0, 0.0)


@documented()
@dataclass(frozen=True, repr=False)
class LeakyReLU(Activation):
    """a where it is positive, and negative_slope a elsewhere.

    Args:
        negative_slope: The slope below 0, from 0 to 1.
    """

    negative_slope: float = 0.01
    alias = "leaky_relu"
    gain = RECTIFIER_GAIN

    def __post_init__(self) -> None:
        check_number("negative_slope", self.negative_slope, 0, 1, "[]")

    def value(self, xp: Namespace, a: Array) -> Array:
        return xp.where(a > 0, a, self.negative_slope * a)

    def slope(self, xp: Namespace, a: Array, z: Array) -> Array:
        return xp.where(z > 0, 1.0, self.negative_slope)


@dataclass(frozen=True, repr=False)
class Tanh(Activation):
    """tanh(a)."""

    def value(self, xp: Namespace, a: Array) -> Array:
        return xp.tanh(a)

    def slope(self, xp: Namespace, a: Array, z: Array) -> Array:
        return 1 - z * z


@dataclass(frozen=True, repr=False)
class Sigmoid(Activation):
    """The logistic function, 1 / (1 + exp(-a))."""

    gain = 2.0

    def value(self, xp: Namespace, a: Array) -> Array:
        return sigmoid(xp, a)

    def slope(self, xp: Namespace, a: Array, z: Array) -> Array:
        return z * (1 - z)


@dataclass(frozen=True, repr=False)
class Gaussian(Activation):
    """exp(-a^2): a bump that answers to inputs near zero."""

    def value(self, xp: Namespace, a: Array) -> Array:
        return bell(xp, a)

    def slope(self, xp: Namespace, a: Array, z: Array) -> Array:
        return -2 * (a * z)


@dataclass(frozen=True, repr=False)
class Softplus(Activation):
    """log(1 + exp(a))."""

    gain = RECTIFIER_GAIN

    def value(self, xp: Namespace, a: Array) -> Array:
        return softplus(xp, a)

    def slope(self, xp: Namespace, a: Array, z: Array) -> Array:
        return -xp.expm1(-z)


@dataclass(frozen=True, repr=False)
class GELU(Activation):
    """a Phi(a), where Phi is the standard normal's distribution function."""

    gain = RECTIFIER_GAIN
    keeps_slope = True

    def value(self, xp: Namespace, a: Array) -> Array:
        return a * normal_distribution(xp, a)

    def slope(self, xp: Namespace, a: Array, z: Array) -> Array:
        return normal_distribution(xp, a) + a * normal_density(xp, a)


@dataclass(frozen=True, repr=False)
class SiLU(Activation):
    """a / (1 + exp(-a))."""

    gain = RECTIFIER_GAIN
    keeps_slope = True

    def value(self, xp: Namespace, a: Array) -> Array:
        return a * sigmoid(xp, a)

    def slope(self, xp: Namespace, a: Array, z: Array) -> Array:
        gate = sigmoid(xp, a)
        return gate + z * (1 - gate)


@dataclass(frozen=True, repr=False)
class SELU(Activation):
    """1.0507 a where a is positive, and 1.7581 (exp(a) - 1) elsewhere: it keeps mean 0 and variance 1."""

    _SCALE, _FLOOR = 1.0507009873554805, 1.7580993408473766

    def value(self, xp: Namespace, a: Array) -> Array:
        # Held below the largest float32, which the scale would otherwise push to infinity.
        return xp.where(a > 0, self._SCALE * xp.minimum(a, 3e38), self._FLOOR * xp.expm1(xp.minimum(a, 0.0)))

    def slope(self, xp: Namespace, a: Array, z: Array) -> Array:
        return xp.where(z > 0, self._SCALE, z + self._FLOOR)


@dataclass(frozen=True, repr=False)
class Mish(Activation):
    """a tanh(log(1 + exp(a)))."""

    gain = RECTIFIER_GAIN

    def _terms(self, xp: Namespace, a: Array) -> tuple[Array, Array, Array]:
        """e = exp(a), n = e (e + 2) and 1 / (n + 2): the tanh is n / (n + 2), which is 1 beyond a = 20."""
        e = xp.exp(xp.minimum(a, 20.0))
        n = e * (e + 2)
        return e, n, 1 / (n + 2)

    def value(self, xp: Namespace, a: Array) -> Array:
        _, n, inverse = self._terms(xp, a)
        return a * xp.minimum(n * inverse, 1.0)

    def slope(self, xp: Namespace, a: Array, z: Array) -> Array:
        e, n, inverse = self._terms(xp, a)
        return (n + xp.minimum(a, 20.0) * (4 * e * (e + 1) * inverse)) * inverse
