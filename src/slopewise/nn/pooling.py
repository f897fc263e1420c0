"""Pooling."""

from __future__ import annotations

from dataclasses import dataclass

from slopewise.docstrings.composing import documented
from slopewise.docstrings.parts import POOL
from slopewise.engine.program import Value, record
from slopewise.engine.program import namespace as xp
from slopewise.engine.program.operations import PIXELS, Shape, Window
from slopewise.nn.layer import Layer, Recorded
from slopewise.nn.scope import Scope
from slopewise.nn.windows import Sides, check_window, pair, window_on


@dataclass(frozen=True, repr=False)
class _Pool(Layer):
    size: Sides
    stride: Sides | None = None
    padding: Sides | str = 0

    def __post_init__(self) -> None:
        check_window(self.size, self.size if self.stride is None else self.stride, self.padding)
        padding = (0, 0) if isinstance(self.padding, str) else pair("padding", self.padding, 0)
        if any(margin >= side for margin, side in zip(padding, pair("size", self.size), strict=True)):
            raise ValueError(f"padding must be less than the size, {self.size}, not {self.padding}.")

    def window_for(self, shape: Shape) -> Window:
        """Its window on an input of this shape."""
        if shape.height == 1 < shape.width and not self.padding and isinstance(self.size, int):  # a sequence
            return window_on(shape, (1, self.size), self.stride or self.size, 0)
        return window_on(shape, self.size, self.stride or self.size, self.padding)


@documented(POOL)
@dataclass(frozen=True, repr=False)
class MaxPool(_Pool):
    """Each window's maximum, by channel. Of equal maxima, the first counts."""

    def forward(self, scope: Scope, x: Value) -> Recorded:
        window = self.window_for(x.shape)
        y, choice = record.pool("max", x, window), record.pool("choice", x, window)
        return y, lambda gradient: record.pool_gradient(gradient, choice, window, x.shape)


@documented(POOL)
@dataclass(frozen=True, repr=False)
class AvgPool(_Pool):
    """Each window's mean, by channel. Padding counts as zeros."""

    def forward(self, scope: Scope, x: Value) -> Recorded:
        window = self.window_for(x.shape)
        share = 1 / window.taps
        return (
            record.pool("sum", x, window) * share,
            lambda gradient: record.pool_gradient(gradient * share, None, window, x.shape),
        )


@dataclass(frozen=True, repr=False)
class GlobalAvgPool(Layer):
    """(height, width, channels) -> (channels,): the mean over the image, or over a sequence's real steps."""

    def forward(self, scope: Scope, x: Value) -> Recorded:
        sequences = scope.tape.sequences_of(x)
        if sequences is None:
            share = 1 / x.shape.pixels
            return record.total(x, PIXELS) * share, lambda gradient: record.broadcast(gradient * share, x.shape)
        is_real = sequences > 0
        inverse = 1 / xp.maximum(record.total(is_real, PIXELS), 1.0)
        mean = record.total(xp.where(is_real, x, 0.0), PIXELS) * inverse
        return mean, lambda gradient: xp.where(is_real, gradient * inverse, 0.0)
