"""Fully connected layers."""

from __future__ import annotations

from dataclasses import dataclass

from slopewise.docstrings.composing import documented
from slopewise.docstrings.parts import LAYER
from slopewise.engine.program import Value, record
from slopewise.engine.program.operations import ROWS
from slopewise.errors import check_whole
from slopewise.nn.entries import Entries
from slopewise.nn.layer import Layer, Recorded
from slopewise.nn.scope import Scope, filled
from slopewise.nn.weighted import Weighted, check_bias


@dataclass(frozen=True, repr=False)
class Flatten(Layer):
    """(height, width, channels) -> (height width channels,)."""

    def forward(self, scope: Scope, x: Value) -> Recorded:
        return record.flatten(x), lambda gradient: record.reshape(gradient, x.shape)


@documented(LAYER)
@dataclass(frozen=True, repr=False)
class Dense(Weighted):
    """x W + b, with W of shape (inputs, units). An image is flattened first.

    Args:
        units: How many outputs it has.
    """

    units: int
    bias: bool = True

    def __post_init__(self) -> None:
        check_whole("units", self.units)
        check_bias(self.bias, "Give only the number of units, as in nn.Dense(32).")
        super().__post_init__()

    def forward(self, scope: Scope, x: Value) -> Recorded:
        flat, units = record.flatten(x), int(self.units)
        weight = scope.weights((flat.shape.channels, units), self.init)
        y = x.times(weight) if isinstance(x, Entries) else record.product(flat, weight)
        if self.bias:
            y += scope.parameter("bias", (units,), filled(0), "offset")

        def backward(gradient: Value) -> Value:
            if isinstance(x, Entries):
                x_gradient = x.own_gradient(weight, gradient)
                scope.gradient("weight", x.weight_gradient(weight, gradient))
            else:
                x_gradient = record.reshape(record.product(gradient, weight, transpose_right=True), x.shape)
                scope.gradient("weight", record.product(flat, gradient, transpose_left=True))
            scope.gradient("bias", record.total(gradient, ROWS))
            return x_gradient

        return y, backward
