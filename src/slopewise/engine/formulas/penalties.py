"""Penalties R(w). The objective is `mean loss + alpha * R(w)`; biases and batch-norm parameters are left out."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

from slopewise.docstrings.composing import documented
from slopewise.engine.formulas.functions import Array, Namespace
from slopewise.errors import check_number
from slopewise.files.parts import Part

__all__ = ["L1", "L2", "ElasticNet", "Penalty"]


class Penalty(Part, ABC):
    """A penalty that is a sum over single weights."""

    @abstractmethod
    def value(self, xp: Namespace, w: Array) -> Array:
        """Each weight's part of R(w)."""

    @abstractmethod
    def gradient(self, xp: Namespace, w: Array) -> Array:
        """The derivative of `value`, or a subgradient at a kink."""


@dataclass(frozen=True)
class L2(Penalty):
    """|w|^2 / 2."""

    def value(self, xp: Namespace, w: Array) -> Array:
        return 0.5 * w * w

    def gradient(self, xp: Namespace, w: Array) -> Array:
        return w


@dataclass(frozen=True)
class L1(Penalty):
    """sum |w|."""

    l1_ratio = 1.0

    def value(self, xp: Namespace, w: Array) -> Array:
        return xp.abs(w)

    def gradient(self, xp: Namespace, w: Array) -> Array:
        return xp.sign(w)


@documented()
@dataclass(frozen=True)
class ElasticNet(Penalty):
    """l1_ratio sum |w| + (1 - l1_ratio) |w|^2 / 2.

    Args:
        l1_ratio: The share of the l1 part, from 0 to 1.
    """

    l1_ratio: float = 0.5

    def __post_init__(self) -> None:
        check_number("l1_ratio", self.l1_ratio, 0, 1, "[]")

    def value(self, xp: Namespace, w: Array) -> Array:
        return self.l1_ratio * xp.abs(w) + (1 - self.l1_ratio) / 2 * w * w

    def gradient(self, xp: Namespace, w: Array) -> Array:
        return self.l1_ratio * xp.sign(w) + (1 - self.l1_ratio) * w
