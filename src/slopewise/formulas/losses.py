"""Losses: how far a score `f` is from its target `y`.

`f` and `y` have one row per example and one column per output. A row's loss is the sum of `value` over its
columns. For classification `y` is +1 in the column of each true class and -1 elsewhere; two classes share one
column.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from slopewise.errors import check_number
from slopewise.formulas.functions import Array, Namespace, sigmoid, softplus
from slopewise.formulas.parts import Part

__all__ = [
    "Absolute", "Hinge", "Huber", "Logistic", "Loss", "Perceptron", "Poisson", "Quantile", "Softmax", "Squared",
    "SquaredHinge",
]  # fmt: skip


class Loss(Part, ABC):
    """Subclass this with `value` and `gradient`, and your loss runs compiled like ours.

    Define `probability(xp, f)` too if the scores stand for probabilities.
    """

    task: ClassVar[str | None] = None  # "classification", "regression", or None for either

    @abstractmethod
    def value(self, xp: Namespace, f: Array, y: Array) -> Array:
        """Each column's part of the loss."""

    @abstractmethod
    def gradient(self, xp: Namespace, f: Array, y: Array) -> Array:
        """The derivative of the row's loss with respect to `f`."""

    def prediction(self, xp: Namespace, f: Array) -> Array:
        """The number that a regressor predicts for the score `f`."""
        return f


@dataclass(frozen=True)
class Logistic(Loss):
    """log(1 + exp(-y f)). With more than two exclusive classes it becomes `Softmax`.

    `label_smoothing` moves that share of each label's weight evenly onto all classes.
    """

    label_smoothing: float = 0.0
    task = "classification"

    def __post_init__(self) -> None:
        check_number("label_smoothing", self.label_smoothing, 0, 1)

    def value(self, xp: Namespace, f: Array, y: Array) -> Array:
        if self.label_smoothing:
            return softplus(xp, -y * f) + (self.label_smoothing / 2) * y * f
        return softplus(xp, -y * f)

    def gradient(self, xp: Namespace, f: Array, y: Array) -> Array:
        return y * (self.label_smoothing / 2 - sigmoid(xp, -y * f))

    def probability(self, xp: Namespace, f: Array) -> Array:
        return sigmoid(xp, f)


@dataclass(frozen=True)
class Softmax(Loss):
    """log(sum exp(f)) - f of the true class. With two classes, or several labels a row, it becomes `Logistic`.

    `label_smoothing` moves that share of each label's weight evenly onto all classes.
    """

    label_smoothing: float = 0.0
    task = "classification"

    def __post_init__(self) -> None:
        check_number("label_smoothing", self.label_smoothing, 0, 1)

    def _shares(self, xp: Namespace, y: Array) -> Array:
        each = self.label_smoothing / y.shape[-1]
        return xp.where(y > 0, 1 - self.label_smoothing + each, each)

    def value(self, xp: Namespace, f: Array, y: Array) -> Array:
        shifted = f - xp.max(f, axis=-1, keepdims=True)
        return self._shares(xp, y) * (xp.log(xp.sum(xp.exp(shifted), axis=-1, keepdims=True)) - shifted)

    def gradient(self, xp: Namespace, f: Array, y: Array) -> Array:
        return self.probability(xp, f) - self._shares(xp, y)

    def probability(self, xp: Namespace, f: Array) -> Array:
        odds = xp.exp(f - xp.max(f, axis=-1, keepdims=True))
        return odds * (1 / xp.sum(odds, axis=-1, keepdims=True))


@dataclass(frozen=True)
class Hinge(Loss):
    """max(0, 1 - y f): the loss of the soft-margin support vector machine."""

    task = "classification"

    def value(self, xp: Namespace, f: Array, y: Array) -> Array:
        return xp.maximum(1 - y * f, 0.0)

    def gradient(self, xp: Namespace, f: Array, y: Array) -> Array:
        return xp.where(y * f < 1, -y, 0.0)


@dataclass(frozen=True)
class SquaredHinge(Loss):
    """max(0, 1 - y f)^2."""

    task = "classification"

    def value(self, xp: Namespace, f: Array, y: Array) -> Array:
        return xp.maximum(1 - y * f, 0.0) ** 2

    def gradient(self, xp: Namespace, f: Array, y: Array) -> Array:
        return -2 * y * xp.maximum(1 - y * f, 0.0)


@dataclass(frozen=True)
class Perceptron(Loss):
    """max(0, margin - y f). A margin of 0 is Rosenblatt's rule."""

    margin: float = 1.0
    task = "classification"

    def __post_init__(self) -> None:
        check_number("margin", self.margin)

    def value(self, xp: Namespace, f: Array, y: Array) -> Array:
        return xp.maximum(self.margin - y * f, 0.0)

    def gradient(self, xp: Namespace, f: Array, y: Array) -> Array:
        # A score exactly on the margin updates too; otherwise margin 0 would never leave w = 0.
        return xp.where(y * f <= self.margin, -y, 0.0)


@dataclass(frozen=True)
class Squared(Loss):
    """(y - f)^2 / 2, whose minimiser is the mean."""

    def value(self, xp: Namespace, f: Array, y: Array) -> Array:
        return 0.5 * (f - y) ** 2

    def gradient(self, xp: Namespace, f: Array, y: Array) -> Array:
        return f - y


@dataclass(frozen=True)
class Absolute(Loss):
    """|y - f|, whose minimiser is the median."""

    task = "regression"

    def value(self, xp: Namespace, f: Array, y: Array) -> Array:
        return xp.abs(f - y)

    def gradient(self, xp: Namespace, f: Array, y: Array) -> Array:
        return xp.sign(f - y)


@dataclass(frozen=True)
class Huber(Loss):
    """r^2 / 2 for a residual r within `delta`, and delta (|r| - delta / 2) beyond it."""

    delta: float = 1.0
    task = "regression"

    def __post_init__(self) -> None:
        check_number("delta", self.delta, ends="()")

    def value(self, xp: Namespace, f: Array, y: Array) -> Array:
        inner = xp.minimum(xp.abs(f - y), self.delta)
        return inner * (xp.abs(f - y) - 0.5 * inner)

    def gradient(self, xp: Namespace, f: Array, y: Array) -> Array:
        return xp.clip(f - y, -self.delta, self.delta)


@dataclass(frozen=True)
class Quantile(Loss):
    """max(level r, (level - 1) r) for r = y - f: the pinball loss, whose minimiser is that quantile."""

    level: float = 0.5
    task = "regression"

    def __post_init__(self) -> None:
        check_number("level", self.level, 0, 1, "()")

    def value(self, xp: Namespace, f: Array, y: Array) -> Array:
        return (f - y) * self.gradient(xp, f, y)

    def gradient(self, xp: Namespace, f: Array, y: Array) -> Array:
        return xp.where(f < y, -self.level, 1 - self.level)


@dataclass(frozen=True)
class Poisson(Loss):
    """exp(f) - y f, for counts: the score is the logarithm of the predicted mean."""

    task = "regression"

    def value(self, xp: Namespace, f: Array, y: Array) -> Array:
        return xp.exp(f) - y * f

    def gradient(self, xp: Namespace, f: Array, y: Array) -> Array:
        return xp.exp(f) - y

    def prediction(self, xp: Namespace, f: Array) -> Array:
        return xp.exp(f)
