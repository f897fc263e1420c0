"""Convolution."""

from __future__ import annotations

from dataclasses import dataclass

from slopewise.docstrings.composing import documented
from slopewise.docstrings.parts import WINDOW
from slopewise.engine.program import Value, record
from slopewise.engine.program.operations import PIXELS, ROWS, Shape, Window
from slopewise.errors import check_whole
from slopewise.nn.init import Initializer
from slopewise.nn.layer import Recorded
from slopewise.nn.scope import Scope, filled
from slopewise.nn.weighted import Weighted, check_bias
from slopewise.nn.windows import Sides, check_window, window_on

ORDER = "The arguments are filters, size, stride, padding and bias."


@documented(WINDOW)
@dataclass(frozen=True, repr=False)
class Conv2d(Weighted):
    """Slides filters, unflipped, over the image; each sums over all channels and makes one.

    The weights have the shape (height, width, input channels, filters).
    """

    filters: int
    size: Sides
    stride: Sides = 1
    padding: Sides | str = 0
    bias: bool = True

    def __post_init__(self) -> None:
        check_whole("filters", self.filters)
        check_window(self.size, self.stride, self.padding)
        check_bias(self.bias, ORDER)
        super().__post_init__()

    def window_for(self, shape: Shape) -> Window:
        """Its window on an input of this shape."""
        return window_on(shape, self.size, self.stride, self.padding)

    def forward(self, scope: Scope, x: Value) -> Recorded:
        window = self.window_for(x.shape)
        return convolved(scope, x, window, (*window.size, x.shape.channels, int(self.filters)), self.bias, self.init)


@documented(WINDOW)
@dataclass(frozen=True, repr=False)
class Conv1d(Weighted):
    """Slides filters, unflipped, along a sequence of (steps, channels).

    The weights have the shape (size, input channels, filters).

    Args:
        size: The window's length, in steps. With 1, it is a dense layer that each step goes through by itself.
        stride: How many steps the window moves by.
        padding: How many steps of zeros are added at each end; or "same" or "valid", as in `Conv2d`.
    """

    filters: int
    size: int
    stride: int = 1
    padding: int | str = 0
    bias: bool = True

    def __post_init__(self) -> None:
        for name in ("filters", "size", "stride"):
            check_whole(name, getattr(self, name))
        check_window(self.size, self.stride, self.padding)
        check_bias(self.bias, ORDER)
        super().__post_init__()

    takes_sequences = True

    def window_for(self, shape: Shape) -> Window:
        """Its window on an input of this shape."""
        padding = self.padding if isinstance(self.padding, str) else (0, self.padding)
        return window_on(shape, (1, self.size), (1, self.stride), padding)

    def forward(self, scope: Scope, x: Value) -> Recorded:
        window = self.window_for(x.shape)
        return convolved(scope, x, window, (int(self.size), x.shape.channels, int(self.filters)), self.bias, self.init)


def convolved(
    scope: Scope, x: Value, window: Window, shape: tuple[int, ...], has_bias: bool, init: Initializer | str
) -> Recorded:
    """`shape` is that of the weights."""
    weight = scope.weights(shape, init)
    y = record.convolution(x, weight, window)
    if has_bias:
        y += scope.parameter("bias", shape[-1:], filled(0), "offset")

    def backward(gradient: Value) -> Value:
        x_gradient, weight_gradient = record.convolution_gradients(x, weight, gradient, window)
        scope.gradient("weight", weight_gradient)
        scope.gradient("bias", record.total(gradient, PIXELS, ROWS))
        return x_gradient

    return y, backward
