"""The base of all layers."""

from __future__ import annotations

import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Self

from slopewise.docstrings.composing import documented
from slopewise.docstrings.parts import LAYER
from slopewise.engine.program import Value, record
from slopewise.engine.program.operations import Shape
from slopewise.errors import check_whole
from slopewise.files.parts import Part
from slopewise.nn import habits
from slopewise.nn.scope import Backward, Line, Parameter, Recorded, Scope, Tape

__all__ = ["Backward", "InputShapeError", "Layer", "Recorded", "describe_shape", "example_shape"]


class InputShapeError(ValueError):
    """A layer cannot take its input. Whoever applied the layer adds which one it was."""


def example_shape(input_shape: int | Sequence[int], is_sequence: bool = False) -> tuple[int, int, int]:
    """(height, width, channels) from a number of features, (height, width[, channels]), or (steps[, channels])."""
    sides = tuple(input_shape) if isinstance(input_shape, Sequence) else (input_shape,)
    if not 1 <= len(sides) <= 3:
        raise ValueError(f"input_shape is one example's: (features,) or (height, width[, channels]), not {sides}.")
    for side in sides:
        check_whole("Each side of input_shape", side)
    if is_sequence and len(sides) < 3:
        sides = (1, *sides)
    height, width, channels = map(int, (1, 1, *sides) if len(sides) == 1 else (*sides, 1)[:3])
    return height, width, channels


def describe_shape(shape: Shape) -> str:
    return "x".join(map(str, shape[1:])) if shape.pixels > 1 else str(shape.channels)


class Layer(Part, ABC):
    """A function with parameters. It records operations and does no arithmetic itself."""

    gain = 1.0  # see Scope.gain
    takes_sequences = False  # as a first layer, it reads (rows, steps, channels) where others would see grey images
    takes_tokens = False  # as a first layer, it gives meaning to exact values, which must then not be scaled

    def __new__(cls, *arguments: object, **keywords: object) -> Self:
        for name in keywords.keys() & habits.ARGUMENTS.keys():
            if cls.is_built_in() and name not in [each.name for each in cls.declared()]:
                raise TypeError(f"{cls.__name__} has no argument {name!r}. {habits.ARGUMENTS[name]}")
        return super().__new__(cls)

    @property
    def first(self) -> Layer:
        """The layer that reads its input: itself, unless it is made of layers."""
        return self

    @abstractmethod
    @documented()
    def forward(self, scope: Scope, x: Value) -> Recorded:
        """Record the output, and return it with the function that maps its gradient to the gradient of `x`.

        That function also records the gradients of the layer's parameters, after the gradient of `x`: an update
        can then overwrite the weights as soon as their gradient is complete.

        Args:
            scope: The layer's place in the network, which holds its parameters.
            x: The input, with four axes: (rows, height, width, channels).
        """

    def apply(self, scope: Scope, x: Value) -> Recorded:
        """`forward`, with a line for the summary and errors that name the layer."""
        lines, parameters = len(scope.tape.lines), len(scope.tape.parameters)
        try:
            recorded = self.forward(scope, x)
        except InputShapeError as error:
            number = ".".join(str(int(part) + 1) if part.isdigit() else part for part in scope.path.split(".")[1:])
            sides = "x".join(map(str, x.shape[1:]))
            raise ValueError(f"Layer {number or 1}, {self!r}, gets a {sides} input. {error}") from None
        if not isinstance(recorded, tuple | list):
            raise TypeError(f"{type(self).__name__}.forward must return its output and its backward function.")
        y, backward = recorded
        if len(scope.tape.lines) == lines:
            added = list(scope.tape.parameters.values())[parameters:]
            count = sum(math.prod(each.shape) for each in added if each.role != "statistic")
            scope.tape.lines.append(Line(scope.path, repr(self), y.shape, count, x.shape))
        slope = None if scope.tape.taps is None else self._traced_slope(x, y)
        return scope.tapped(type(self).__name__, (y, backward), slope)

    def _traced_slope(self, x: Value, y: Value) -> Value | None:
        return None

    def _tape(self, input_shape: int | Sequence[int]) -> Tape:
        tape = Tape(rows=1)
        self.apply(
            Scope(tape, "network"), record.feed("x", Shape(1, *example_shape(input_shape, self.first.takes_sequences)))
        )
        return tape

    @documented(LAYER)
    def parameters(self, input_shape: int | Sequence[int]) -> dict[str, Parameter]:
        """Those that it has for examples of this shape, by the names of `get_weights`."""
        return self._tape(input_shape).parameters

    @documented(LAYER)
    def count_outputs(self, input_shape: int | Sequence[int]) -> int:
        """How many values it makes of one example of this shape."""
        return self._tape(input_shape).lines[-1].shape.size

    @documented(LAYER)
    def count_parameters(self, input_shape: int | Sequence[int]) -> int:
        """How many learned values it has, for examples of this shape."""
        return sum(line.parameters for line in self._tape(input_shape).lines)

    @documented(LAYER)
    def summary(self, input_shape: int | Sequence[int]) -> str:
        """A table of each layer's name, output shape and parameter count."""
        lines = self._tape(input_shape).lines
        rows = [("Name", "Layer", "Output", "Parameters")]
        rows += [(line.path, line.layer, describe_shape(line.shape), f"{line.parameters:,}") for line in lines]
        rows.append(("Total", "", "", f"{sum(line.parameters for line in lines):,}"))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join(
            "{:<{}}  {:<{}}  {:>{}}  {:>{}}".format(*sum(zip(row, widths, strict=True), ())) for row in rows
        )

    def __repr__(self) -> str:
        """As a user would type it: required arguments by position, and others only where they were changed."""
        arguments: list[str] = []
        for each in sorted(self.declared(), key=lambda each: each.kw_only is True):
            value = getattr(self, each.name)
            if each.default is dataclasses.MISSING:
                arguments += map(repr, value) if each.name == "layers" else [repr(value)]
            elif value != each.default:
                arguments.append(f"{each.name}={value!r}")
        return f"{type(self).__name__}({', '.join(arguments)})"
