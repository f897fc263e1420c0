"""How a layer's weights start. `init=` takes one of these, its name, or a function of (generator, shape).

A unit's fan-in is the number of inputs that it sums. An input's fan-out is the number of units that read it.

Examples:
    >>> import numpy as np
    >>> from slopewise import nn
    >>> nn.Dense(32, init="he")
    Dense(32, init='he')
    >>> weights = nn.init.Orthogonal()(np.random.default_rng(0), (8, 4))
    >>> np.allclose(weights.T @ weights, np.eye(4))
    True
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from slopewise.docstrings.composing import documented
from slopewise.errors import check_number
from slopewise.files.parts import Part

__all__ = ["Dirac", "Glorot", "He", "LeCun", "Normal", "Orthogonal", "Uniform", "Zeros"]

Initializer = Callable[[np.random.Generator, tuple[int, ...]], np.ndarray]
UNSAVED = "a function"  # what a model file holds in a function's place


class Scheme(Part, ABC):
    """A way to draw weights that a model file can name."""

    @abstractmethod
    def __call__(self, generator: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        """Weights of this shape, whose last axis is the units."""


def _fan_in(shape: tuple[int, ...]) -> int:
    return math.prod(shape[:-1])


@dataclass(frozen=True)
class He(Scheme):
    """Normal, with the variance 2 / fan-in. It suits ReLU."""

    def __call__(self, generator: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        return generator.normal(0, math.sqrt(2 / _fan_in(shape)), shape)


@dataclass(frozen=True)
class Glorot(Scheme):
    """Uniform, with the variance 2 / (fan-in + fan-out). It suits tanh, and is also known as Xavier's."""

    def __call__(self, generator: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        fan_out = math.prod(shape[:-2]) * shape[-1]
        limit = math.sqrt(6 / (_fan_in(shape) + fan_out))
        return generator.uniform(-limit, limit, shape)


@dataclass(frozen=True)
class LeCun(Scheme):
    """Normal, with the variance 1 / fan-in. It suits SELU."""

    alias = "lecun"

    def __call__(self, generator: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        return generator.normal(0, math.sqrt(1 / _fan_in(shape)), shape)


@documented()
@dataclass(frozen=True)
class Orthogonal(Scheme):
    """A random (fan-in, units) matrix with orthonormal columns, or rows if those are fewer.

    Args:
        factor: What it is multiplied by.
    """

    factor: float = 1.0

    def __post_init__(self) -> None:
        check_number("factor", self.factor, ends="()")

    def __call__(self, generator: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        left, _, right = np.linalg.svd(generator.standard_normal((_fan_in(shape), shape[-1])), full_matrices=False)
        weights: np.ndarray = self.factor * (left @ right).reshape(shape)
        return weights


@dataclass(frozen=True)
class Dirac(Scheme):
    """The first units each pass one input channel on, from the window's middle. Any others are small and random."""

    def __call__(self, generator: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        limit = 1 / math.sqrt(_fan_in(shape))
        weights = generator.uniform(-limit, limit, shape)
        count = min(shape[-2:])
        weights[..., :count] = 0
        middle = weights[tuple(side // 2 for side in shape[:-2])]
        middle[:count, :count] = np.eye(count)
        return weights


@documented()
@dataclass(frozen=True)
class Normal(Scheme):
    """Normal around 0, whatever the layer's size.

    Args:
        deviation: The standard deviation.
    """

    deviation: float = 0.05

    def __post_init__(self) -> None:
        check_number("deviation", self.deviation)

    def __call__(self, generator: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        return generator.normal(0, self.deviation, shape)


@documented()
@dataclass(frozen=True)
class Uniform(Scheme):
    """Uniform between -limit and limit, whatever the layer's size.

    Args:
        limit: The largest size of a weight.
    """

    limit: float = 0.05

    def __post_init__(self) -> None:
        check_number("limit", self.limit)

    def __call__(self, generator: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        return generator.uniform(-self.limit, self.limit, shape)


@dataclass(frozen=True)
class Zeros(Scheme):
    """All 0. A hidden layer's units then stay alike for ever."""

    def __call__(self, generator: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        return np.zeros(shape)


def _unsaved(generator: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    raise ValueError(
        "This network's init was a function, which a model file does not hold. To train it from the start, give the "
        "network again; to go on from its weights, set warm_start=True."
    )


def resolve(init: Initializer | str) -> Initializer:
    if isinstance(init, str) and init == UNSAVED:
        return _unsaved
    if callable(init) and not isinstance(init, type):
        return init
    return Scheme.resolve(init, "init")
