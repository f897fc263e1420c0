"""Losses: how far a score `f` is from its target `y`.

`f` and `y` have one row per example and one column per output. A row's loss is the sum of `value` over its
columns. For classification `y` is +1 in the column of each true class and -1 elsewhere; two classes share one
column.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from slopewise.docstrings.composing import documented
from slopewise.docstrings.parts import LOSS
from slopewise.engine.formulas.functions import Array, Namespace, sigmoid, softplus
from slopewise.errors import check_number
from slopewise.files.parts import Part

__all__ = [
    "Absolute", "Exponential", "Gamma", "Hinge", "Huber", "Logistic", "Loss", "Perceptron", "Poisson", "Quantile",
    "Softmax", "Squared", "SquaredHinge", "Tweedie",
]  # fmt: skip


def per_output(xp: Namespace, targets: Array, outputs: Array) -> Array:
    """Targets as losses take them. Class numbers become +1 in their own column, and -1 in the others."""
    return targets if targets.shape[-1] == outputs.shape[-1] else xp.where(targets == outputs, 1.0, -1.0)


class Kink(NamedTuple):
    """A loss as the highest of the lines u (f - position) - softness u^2 / 2, for slopes u from `low` to `high`."""

    position: Array
    low: Array
    high: Array
    softness: float = 0.0

    def line(self, slope: Array, f: Array) -> Array:
        return slope * (f - self.position - self.softness / 2 * slope if self.softness else f - self.position)


def _margin_kink(y: Array, margin: float, steepest: float = 1.0, softness: float = 0.0) -> Kink:
    return Kink(margin * y, np.where(y > 0, -steepest, 0.0), np.where(y > 0, 0.0, steepest), softness)


def _positive_shares(y: Array, shares: Array) -> Array:
    return np.clip((shares * (y > 0)).sum(axis=0), 1e-10, 1 - 1e-10)


class Loss(Part, ABC):
    """Subclass this with `value` and `gradient`, and your loss runs compiled like ours.

    Define `probability(xp, f)` too if the scores stand for probabilities, and `curvature(xp, f, y)`, the second
    derivative, if trees should take Newton steps.

    `xp` is NumPy, or records the same functions. `f` and `y` have a row for each example, and a column for each output.
    """

    task: ClassVar[str | None] = None  # "classification", "regression", or None for either

    @classmethod
    def resolve(cls, value: object, argument: str) -> Self:
        """A name may end in the loss's number, as "tweedie:1.9" and "quantile:0.9" do."""
        if not isinstance(value, str) or ":" not in value:
            return super().resolve(value, argument)
        name, _, number = value.partition(":")
        loss = super().resolve(name, argument)
        if not loss.declared() or not number.strip().replace(".", "", 1).isdecimal():
            raise ValueError(f"{argument} cannot be {value!r}. A loss that has a number is typed as 'tweedie:1.9' is.")
        return loss.from_fields({loss.declared()[0].name: float(number)})

    @abstractmethod
    def value(self, xp: Namespace, f: Array, y: Array) -> Array:
        """Each column's part of the loss."""

    @abstractmethod
    def gradient(self, xp: Namespace, f: Array, y: Array) -> Array:
        """The derivative of the row's loss with respect to `f`."""

    def prediction(self, xp: Namespace, f: Array) -> Array:
        """The number that a regressor predicts for the score `f`."""
        return f

    def best_constant(self, y: Array, shares: Array) -> Array:
        """The score for each output that is best when nothing is known of a row. `shares` add up to 1."""
        low, high = np.minimum(y.min(axis=0), 0) - 30.0, np.maximum(y.max(axis=0), 0) + 30.0
        rows = slice(None, None, -(-len(y) // 20_000))
        with np.errstate(all="ignore"):
            for _ in range(50):
                middle = (low + high) / 2
                falls = (shares[rows] * self.gradient(np, middle + 0 * y[rows], y[rows])).sum(axis=0) < 0
                low, high = np.where(falls, middle, low), np.where(falls, high, middle)
        return (low + high) / 2


@documented(LOSS)
@dataclass(frozen=True)
class Logistic(Loss):
    """log(1 + exp(-y f)). With more than two exclusive classes it becomes `Softmax`."""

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

    def curvature(self, xp: Namespace, f: Array, y: Array) -> Array:
        small = xp.exp(-xp.abs(f))
        return small / (1 + small) ** 2

    def probability(self, xp: Namespace, f: Array) -> Array:
        return sigmoid(xp, f)

    def best_constant(self, y: Array, shares: Array) -> Array:
        positive = _positive_shares(y, shares)
        return np.log(positive / (1 - positive))


@documented(LOSS)
@dataclass(frozen=True)
class Softmax(Loss):
    """log(sum exp(f)) - f of the true class. With two classes, or several labels a row, it becomes `Logistic`."""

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

    def curvature(self, xp: Namespace, f: Array, y: Array) -> Array:
        probability = self.probability(xp, f)
        return probability * (1 - probability)

    def best_constant(self, y: Array, shares: Array) -> Array:
        logarithms = np.log(_positive_shares(y, shares))
        return logarithms - logarithms.mean()


@dataclass(frozen=True)
class Exponential(Loss):
    """exp(-y f): AdaBoost's loss. The score is half the log-odds."""

    task = "classification"

    def value(self, xp: Namespace, f: Array, y: Array) -> Array:
        return xp.exp(-y * f)

    def gradient(self, xp: Namespace, f: Array, y: Array) -> Array:
        return -y * xp.exp(-y * f)

    def curvature(self, xp: Namespace, f: Array, y: Array) -> Array:
        return xp.exp(-y * f)

    def probability(self, xp: Namespace, f: Array) -> Array:
        return sigmoid(xp, 2 * f)

    def best_constant(self, y: Array, shares: Array) -> Array:
        return Logistic().best_constant(y, shares) / 2


@dataclass(frozen=True)
class Hinge(Loss):
    """max(0, 1 - y f): the loss of the soft-margin support vector machine."""

    task = "classification"

    def value(self, xp: Namespace, f: Array, y: Array) -> Array:
        return xp.maximum(1 - y * f, 0.0)

    def gradient(self, xp: Namespace, f: Array, y: Array) -> Array:
        return xp.where(y * f < 1, -y, 0.0)

    def kink(self, y: Array) -> Kink:
        return _margin_kink(y, 1.0)

    def best_constant(self, y: Array, shares: Array) -> Array:
        return 2 * _positive_shares(y, shares) - 1  # not the best, which lies on the kink and is a poor start


@dataclass(frozen=True)
class SquaredHinge(Loss):
    """max(0, 1 - y f)^2."""

    task = "classification"

    def value(self, xp: Namespace, f: Array, y: Array) -> Array:
        return xp.maximum(1 - y * f, 0.0) ** 2

    def gradient(self, xp: Namespace, f: Array, y: Array) -> Array:
        return -2 * y * xp.maximum(1 - y * f, 0.0)

    def curvature(self, xp: Namespace, f: Array, y: Array) -> Array:
        return xp.where(y * f < 1, 2.0, 0.0)

    def kink(self, y: Array) -> Kink:
        return _margin_kink(y, 1.0, np.inf, 0.5)

    def best_constant(self, y: Array, shares: Array) -> Array:
        return (shares * y).sum(axis=0)


@documented(LOSS)
@dataclass(frozen=True)
class Perceptron(Loss):
    """max(0, margin - y f)."""

    margin: float = 1.0
    task = "classification"

    def __post_init__(self) -> None:
        check_number("margin", self.margin)

    def value(self, xp: Namespace, f: Array, y: Array) -> Array:
        return xp.maximum(self.margin - y * f, 0.0)

    def gradient(self, xp: Namespace, f: Array, y: Array) -> Array:
        # A score exactly on the margin updates too; otherwise margin 0 would never leave w = 0.
        return xp.where(y * f <= self.margin, -y, 0.0)

    def kink(self, y: Array) -> Kink:
        return _margin_kink(y, self.margin)


@dataclass(frozen=True)
class Squared(Loss):
    """(y - f)^2 / 2, whose minimiser is the mean."""

    def value(self, xp: Namespace, f: Array, y: Array) -> Array:
        return 0.5 * (f - y) ** 2

    def gradient(self, xp: Namespace, f: Array, y: Array) -> Array:
        return f - y

    def curvature(self, xp: Namespace, f: Array, y: Array) -> Array:
        return 0 * f + 1

    def best_constant(self, y: Array, shares: Array) -> Array:
        return (shares * y).sum(axis=0)


@dataclass(frozen=True)
class Absolute(Loss):
    """|y - f|, whose minimiser is the median."""

    task = "regression"

    def value(self, xp: Namespace, f: Array, y: Array) -> Array:
        return xp.abs(f - y)

    def gradient(self, xp: Namespace, f: Array, y: Array) -> Array:
        return xp.sign(f - y)

    def kink(self, y: Array) -> Kink:
        return Kink(y, -1.0, 1.0)


@documented()
@dataclass(frozen=True)
class Huber(Loss):
    """r^2 / 2 for a residual r within `delta`, and delta (|r| - delta / 2) beyond it.

    Args:
        delta: The size of residual from which the loss is linear, in the units of y.
    """

    delta: float = 1.0
    task = "regression"

    def __post_init__(self) -> None:
        check_number("delta", self.delta, ends="()")

    def value(self, xp: Namespace, f: Array, y: Array) -> Array:
        inner = xp.minimum(xp.abs(f - y), self.delta)
        return inner * (xp.abs(f - y) - 0.5 * inner)

    def gradient(self, xp: Namespace, f: Array, y: Array) -> Array:
        return xp.clip(f - y, -self.delta, self.delta)

    def kink(self, y: Array) -> Kink:
        return Kink(y, -self.delta, self.delta, 1.0)


@documented()
@dataclass(frozen=True)
class Quantile(Loss):
    """max(level r, (level - 1) r) for r = y - f: the pinball loss, whose minimiser is that quantile.

    Args:
        level: The share of targets that are to lie below the prediction, between 0 and 1.
    """

    level: float = 0.5
    task = "regression"

    def __post_init__(self) -> None:
        check_number("level", self.level, 0, 1, "()")

    def value(self, xp: Namespace, f: Array, y: Array) -> Array:
        return (f - y) * self.gradient(xp, f, y)

    def gradient(self, xp: Namespace, f: Array, y: Array) -> Array:
        return xp.where(f < y, -self.level, 1 - self.level)

    def kink(self, y: Array) -> Kink:
        return Kink(y, -self.level, 1 - self.level)


def _mean_to(xp: Namespace, f: Array, exponent: float) -> Array:
    """A power of the predicted mean, exp(f)."""
    if exponent == 0:
        return 1.0
    if exponent == 1:
        return xp.exp(f)
    return xp.exp(exponent * f)


def _integral(xp: Namespace, f: Array, exponent: float) -> Array:
    """That of `_mean_to`, over f."""
    if exponent == 0:
        return f
    return _mean_to(xp, f, exponent) / exponent


class LogLink(Loss):
    """For a target whose variance grows as its mean to some `power`. The score is the logarithm of that mean."""

    power: float
    task = "regression"

    def value(self, xp: Namespace, f: Array, y: Array) -> Array:
        return _integral(xp, f, 2 - self.power) - y * _integral(xp, f, 1 - self.power)

    def gradient(self, xp: Namespace, f: Array, y: Array) -> Array:
        return _mean_to(xp, f, 2 - self.power) - y * _mean_to(xp, f, 1 - self.power)

    def curvature(self, xp: Namespace, f: Array, y: Array) -> Array:
        power = self.power
        return (2 - power) * _mean_to(xp, f, 2 - power) + (power - 1) * y * _mean_to(xp, f, 1 - power)

    def best_constant(self, y: Array, shares: Array) -> Array:
        return np.log((shares * y).sum(axis=0) + 1e-12)

    def prediction(self, xp: Namespace, f: Array) -> Array:
        return xp.exp(f)

    def least(self, y: Array) -> Array:
        """The value for a perfect prediction. Twice the excess over it is the deviance."""
        return self.value(np, np.log(np.maximum(y, 1e-300)), y)


@dataclass(frozen=True)
class Poisson(LogLink):
    """exp(f) - y f, for counts: the score is the logarithm of the predicted mean."""

    power = 1.0


@documented()
@dataclass(frozen=True)
class Tweedie(LogLink):
    """m^(2-p) / (2-p) - y m^(1-p) / (1-p) for the mean m = exp(f), for amounts that are often exactly 0.

    Args:
        power: p. It runs from 1, which is `Poisson`, to 2, which is `Gamma`.
    """

    power: float = 1.5

    def __post_init__(self) -> None:
        check_number("power", self.power, 1, 2, "[]")


@dataclass(frozen=True)
class Gamma(LogLink):
    """f + y exp(-f), for positive amounts whose errors grow with their size. The mean is exp(f)."""

    power = 2.0
