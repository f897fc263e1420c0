"""Dropout."""

from __future__ import annotations

from dataclasses import dataclass

from slopewise.docstrings.composing import documented
from slopewise.engine.program import Value
from slopewise.engine.program import namespace as xp
from slopewise.errors import check_number
from slopewise.nn.layer import Layer, Recorded
from slopewise.nn.scope import Scope


@documented()
@dataclass(frozen=True, repr=False)
class Dropout(Layer):
    """In training, zeroes values at random, and divides the rest by 1 - rate.

    Args:
        rate: The probability that a value is zeroed, from 0 to below 1.
    """

    rate: float = 0.5

    def __post_init__(self) -> None:
        check_number("rate", self.rate, 0, 1)

    def forward(self, scope: Scope, x: Value) -> Recorded:
        if scope.mode != "train" or not self.rate:
            return x, lambda gradient: gradient
        rate = scope.tape.setting(scope.name("rate"), self.rate)
        mask = xp.where(
            scope.tape.random(x.shape) < rate, 0.0, scope.tape.setting(scope.name("boost"), 1 / (1 - self.rate))
        )
        return x * mask, lambda gradient: gradient * mask
