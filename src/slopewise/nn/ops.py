"""The operations that a layer of your own records. Values also take arithmetic and comparisons.

Every value has four axes, (rows, height, width, channels), and broadcasts as in NumPy. A table's rows and a matrix of
weights have a height and a width of 1, and a vector has one row too.
"""

from __future__ import annotations

from typing import NoReturn

from slopewise.engine.program.namespace import (
    abs,
    clip,
    cos,
    exp,
    expm1,
    floor,
    log,
    log1p,
    maximum,
    minimum,
    sign,
    sin,
    sqrt,
    square,
    tanh,
    where,
)  # fmt: skip
from slopewise.engine.program.operations import CHANNELS, PIXELS, ROWS, Window
from slopewise.engine.program.record import (
    broadcast,
    channels,
    concatenate,
    convolution,
    convolution_gradients,
    flatten,
    product,
    reshape,
    total,
)  # fmt: skip
from slopewise.engine.program.values import lacking

__all__ = [
    "CHANNELS", "PIXELS", "ROWS", "Window", "abs", "broadcast", "channels", "clip", "concatenate", "convolution",
    "convolution_gradients", "cos", "exp", "expm1", "flatten", "floor", "log", "log1p", "maximum", "minimum", "product",
    "reshape", "sign", "sin", "sqrt", "square", "tanh", "total", "where",
]  # fmt: skip


def __getattr__(name: str) -> NoReturn:
    raise AttributeError(lacking(f"ops.{name}"))
