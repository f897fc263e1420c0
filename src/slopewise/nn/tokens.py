"""Layers that make tokens, mark their padding, and say where each stands."""

from __future__ import annotations

import math
from dataclasses import dataclass

from slopewise.docstrings.composing import documented
from slopewise.docstrings.parts import LAYER
from slopewise.engine.program import Value, record
from slopewise.engine.program.operations import CHANNELS, ROWS, matrix
from slopewise.engine.program.values import as_number, constant
from slopewise.errors import check_number, check_whole, given_or
from slopewise.nn.layer import InputShapeError, Layer, Recorded
from slopewise.nn.scope import Scope, uniform
from slopewise.nn.weighted import Weighted

MOST_TOKENS = 2**24  # float32 holds every whole number up to this
SMALL = 0.02  # the deviation that learned positions start with


class _OfSequences(Layer):
    takes_sequences = True


@documented(LAYER)
@dataclass(frozen=True, repr=False)
class Embedding(_OfSequences, Weighted):
    """(steps,) of whole numbers -> (steps, size): a learned vector for each.

    Args:
        tokens: How many different tokens there are. Their numbers run from 0 to below this.
        size: How many values each vector has.
        padding: The number that marks padding. Steps that hold it are hidden from all later attention, and from
            `GlobalAvgPool`.
        init: How the vectors start, as in `Dense`. "auto" is uniform, with the variance 1.
    """

    tokens: int
    size: int
    padding: int | None = None

    def __post_init__(self) -> None:
        check_whole("tokens", self.tokens)
        check_number("tokens", self.tokens, 1, MOST_TOKENS, "[]")
        check_whole("size", self.size)
        if self.padding is not None:
            check_whole("padding", self.padding, 0)
            check_number("padding", self.padding, 0, self.tokens)
        super().__post_init__()

    takes_tokens = True

    def forward(self, scope: Scope, x: Value) -> Recorded:
        if x.shape.channels != 1:
            raise InputShapeError("It takes one whole number for each step.")
        vectors = scope.weights((int(self.tokens), int(self.size)), given_or(self.init, uniform(1.0)))
        if self.padding is not None:
            scope.tape.sequences = as_number(x != float(self.padding))

        def backward(gradient: Value) -> Value:
            scope.gradient("weight", record.lookup_gradient(x, vectors, gradient))
            return x * 0.0

        return record.lookup(x, vectors), backward


@documented()
@dataclass(frozen=True, repr=False)
class Masking(_OfSequences):
    """Marks some steps as padding, as `Embedding` does for its `padding`.

    A network that begins with it gets its inputs unscaled.

    Args:
        value: A step is padding if all of its channels hold this.
    """

    value: float = 0.0

    def __post_init__(self) -> None:
        check_number("value", self.value, -math.inf, ends="()")

    takes_tokens = True

    def forward(self, scope: Scope, x: Value) -> Recorded:
        scope.tape.sequences = record.reduce("max", x != self.value, CHANNELS)
        return x, lambda gradient: gradient


@dataclass(frozen=True, repr=False)
class Positions(_OfSequences):
    """Adds a learned vector to each step, or to each position of an image. Attention alone knows no order."""

    def forward(self, scope: Scope, x: Value) -> Recorded:
        shape = x.shape[2:] if x.shape.height == 1 else x.shape[1:]
        flat = scope.parameter("weight", shape, uniform(SMALL), "offset", is_one_row=True)

        def backward(gradient: Value) -> Value:
            scope.gradient("weight", record.total(record.flatten(gradient), ROWS))
            return gradient

        return x + record.reshape(flat, x.shape._replace(rows=1)), backward


@dataclass(frozen=True, repr=False)
class ClassToken(Layer):
    """(height, width, channels) -> (1 + height width, channels): a learned token, and then all positions in turn."""

    def forward(self, scope: Scope, x: Value) -> Recorded:
        rows, _, _, channels = x.shape
        token = scope.parameter("weight", (channels,), uniform(SMALL), "offset")
        longer = x.shape._replace(height=1, width=x.shape.pixels + 1)
        sequences = scope.tape.sequences_of(x)
        if sequences is not None:
            marks = record.concatenate([constant(1, matrix(rows, 1)), record.flatten(sequences)])
            scope.tape.sequences = record.reshape(marks, longer._replace(channels=1))
        joined = record.concatenate([record.broadcast(token, matrix(rows, channels)), record.flatten(x)])

        def backward(gradient: Value) -> Value:
            flat = record.flatten(gradient)
            scope.gradient("weight", record.total(record.channels(flat, 0, channels), ROWS))
            return record.reshape(record.channels(flat, channels, x.shape.pixels * channels), x.shape)

        return record.reshape(joined, longer), backward


@dataclass(frozen=True, repr=False)
class FirstToken(Layer):
    """(steps, channels) -> (channels,): the first token, such as a `ClassToken`."""

    def forward(self, scope: Scope, x: Value) -> Recorded:
        rows, _, _, channels = x.shape

        def backward(gradient: Value) -> Value:
            if x.shape.pixels == 1:
                return gradient
            others = constant(0, matrix(rows, (x.shape.pixels - 1) * channels))
            return record.reshape(record.concatenate([gradient, others]), x.shape)

        return record.channels(record.flatten(x), 0, channels), backward
