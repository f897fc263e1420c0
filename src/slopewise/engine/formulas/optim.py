"""Optimisers: how a gradient moves a weight. The step size is the estimator's `learning_rate`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from slopewise.docstrings.composing import documented
from slopewise.docstrings.parts import OPTIMIZER
from slopewise.engine.formulas.functions import Array, Namespace
from slopewise.errors import check_number, check_whole
from slopewise.files.parts import Part

__all__ = ["LBFGS", "SGD", "Adam", "AdamW", "GradientDescent", "Muon", "Nesterov", "Optimizer", "UpdateRule"]


class Optimizer(Part):
    """Any way of minimising the objective."""

    full_batch: ClassVar[bool] = False  # whether each step sees every row


@dataclass(frozen=True)
class _Clipped(Optimizer):
    clip_norm: float | None = field(default=None, kw_only=True)
    clip_value: float | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        for name in ("clip_norm", "clip_value"):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), ends="()")


@documented(OPTIMIZER)
class UpdateRule(_Clipped, ABC):
    """An optimiser that moves each weight by a formula of its own gradient and moments.

    The gradient includes the penalty's.
    """

    usual_rate: ClassVar[float] = 0.01

    @property
    def moments(self) -> tuple[str, ...]:
        """The names of the running values kept for each weight. They start at zero."""
        return ()

    def coefficients(self, rate: np.ndarray, step: np.ndarray) -> dict[str, np.ndarray]:
        """The numbers that `update` needs, for each step (counted from 1) and its learning rate."""
        return {"rate": rate}

    @abstractmethod
    def update(
        self,
        xp: Namespace,
        weight: Array,
        gradient: Array,
        moments: tuple[Array, ...],
        given: dict[str, Array],
        decays: bool,
    ) -> tuple[Array, tuple[Array, ...]]:
        """The new weight and moments. `given` holds this step's coefficients; `decays` is false for biases."""


@documented(OPTIMIZER)
@dataclass(frozen=True)
class SGD(UpdateRule):
    """G = momentum G + gradient, then W = W - rate G.

    With `nesterov`, the step is rate (gradient + momentum G).
    """

    momentum: float = 0.0
    nesterov: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("momentum", self.momentum, 0, 1)

    @property
    def moments(self) -> tuple[str, ...]:
        return ("velocity",) if self.momentum else ()

    def update(
        self,
        xp: Namespace,
        weight: Array,
        gradient: Array,
        moments: tuple[Array, ...],
        given: dict[str, Array],
        decays: bool,
    ) -> tuple[Array, tuple[Array, ...]]:
        if not self.momentum:
            return weight - given["rate"] * gradient, ()
        velocity = self.momentum * moments[0] + gradient
        direction = gradient + self.momentum * velocity if self.nesterov else velocity
        return weight - given["rate"] * direction, (velocity,)


@documented(OPTIMIZER)
@dataclass(frozen=True)
class Nesterov(SGD):
    """`SGD` with Nesterov's momentum."""

    momentum: float = 0.9
    nesterov: bool = True


@documented(OPTIMIZER)
@dataclass(frozen=True)
class GradientDescent(SGD):
    """`SGD` on every row at once. Its name is "gd"."""

    alias = "gd"
    full_batch = True
    usual_rate = 0.1


@documented(OPTIMIZER)
@dataclass(frozen=True)
class Adam(UpdateRule):
    """W = W - rate m / (sqrt(v) + epsilon), with bias-corrected running means of the gradient and its square."""

    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8
    usual_rate = 0.001

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("beta1", self.beta1, 0, 1)
        check_number("beta2", self.beta2, 0, 1)
        check_number("epsilon", self.epsilon, ends="()")

    @property
    def moments(self) -> tuple[str, ...]:
        return "mean", "square"

    def coefficients(self, rate: np.ndarray, step: np.ndarray) -> dict[str, np.ndarray]:
        # Both bias corrections fold into two numbers, which spares two divisions per weight.
        root = np.sqrt(1 - self.beta2**step)
        return {"rate": rate * root / (1 - self.beta1**step), "epsilon": self.epsilon * root}

    def update(
        self,
        xp: Namespace,
        weight: Array,
        gradient: Array,
        moments: tuple[Array, ...],
        given: dict[str, Array],
        decays: bool,
    ) -> tuple[Array, tuple[Array, ...]]:
        mean = self.beta1 * moments[0] + (1 - self.beta1) * gradient
        square = self.beta2 * moments[1] + (1 - self.beta2) * gradient * gradient
        return weight - given["rate"] * mean / (xp.sqrt(square) + given["epsilon"]), (mean, square)


@documented(OPTIMIZER)
@dataclass(frozen=True)
class AdamW(Adam):
    """`Adam` after W = (1 - rate weight_decay) W. The decay is separate from `alpha`, and spares biases."""

    weight_decay: float = 0.01
    alias = "adamw"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("weight_decay", self.weight_decay)

    def coefficients(self, rate: np.ndarray, step: np.ndarray) -> dict[str, np.ndarray]:
        return super().coefficients(rate, step) | {"decay": rate * self.weight_decay}

    def update(
        self,
        xp: Namespace,
        weight: Array,
        gradient: Array,
        moments: tuple[Array, ...],
        given: dict[str, Array],
        decays: bool,
    ) -> tuple[Array, tuple[Array, ...]]:
        kept = weight - given["decay"] * weight if decays else weight
        return super().update(xp, kept, gradient, moments, given, decays)


@documented(OPTIMIZER)
@dataclass(frozen=True)
class Muon(AdamW):
    """A hidden layer's weights move along Nesterov's direction, with its singular values brought near 1 (Jordan 2024).

    All other parameters follow `AdamW`.

    Args:
        momentum: ...
        iterations: How many of Newton and Schulz's bring the singular values there.
        adam_share: The share of the learning rate that the other parameters get.
        rescales: Whether each layer is first brought to a length of 1 for a unit on average, in the place of its
            weight decay. That changes nothing where batch norm follows.
    """

    momentum: float = field(default=0.95, kw_only=True)
    iterations: int = field(default=5, kw_only=True)
    adam_share: float = field(default=0.1, kw_only=True)
    rescales: bool = field(default=False, kw_only=True)
    alias = "muon"
    usual_rate = 0.02

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("momentum", self.momentum, 0, 1)
        check_whole("iterations", self.iterations)
        check_number("adam_share", self.adam_share, ends="()")

    def coefficients(self, rate: np.ndarray, step: np.ndarray) -> dict[str, np.ndarray]:
        return super().coefficients(self.adam_share * rate, step) | {"whole_rate": rate}


@documented()
@dataclass(frozen=True)
class LBFGS(Optimizer):
    """The limited-memory quasi-Newton method, on every row at once. An epoch is one iteration.

    It finds its own step size by a line search.

    Args:
        memory: How many pairs of steps and gradient changes it keeps.
        tolerance: It stops once no entry of the gradient exceeds this, or no step lowers the objective.
    """

    memory: int = 10
    tolerance: float = 1e-5
    full_batch = True

    def __post_init__(self) -> None:
        check_whole("memory", self.memory)
        check_number("tolerance", self.tolerance)
