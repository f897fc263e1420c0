"""The `xp` that formulas get while a program is recorded: NumPy's names, on recording values."""

from __future__ import annotations

import math
from functools import partial
from typing import NoReturn

from slopewise.engine.program.operations import CHANNELS
from slopewise.engine.program.record import reduce
from slopewise.engine.program.values import Operand, Value, elementwise

pi, e, inf = math.pi, math.e, math.inf
abs = absolute = partial(elementwise, "absolute")
cos = partial(elementwise, "cos")
exp = partial(elementwise, "exp")
expm1 = partial(elementwise, "expm1")
floor = partial(elementwise, "floor")
log = partial(elementwise, "log")
log1p = partial(elementwise, "log1p")
maximum = partial(elementwise, "maximum")
minimum = partial(elementwise, "minimum")
sign = partial(elementwise, "sign")
sin = partial(elementwise, "sin")
sqrt = partial(elementwise, "sqrt")
tanh = partial(elementwise, "tanh")
where = partial(elementwise, "where")


def square(x: Value) -> Value:
    """Each element times itself."""
    return x * x


def clip(x: Value, low: Operand | None, high: Operand | None) -> Value:
    """`x`, held between the two ends. One that is None holds nothing."""
    x = x if low is None else maximum(x, low)
    return x if high is None else minimum(x, high)


def _over_channels(function: str, x: Value, axis: int | None = None, keepdims: bool = False) -> Value:
    if axis != -1 or not keepdims:
        raise ValueError(f"In a formula, xp.{function} needs axis=-1 and keepdims=True.")
    return reduce(function, x, CHANNELS)


sum = partial(_over_channels, "sum")
max = partial(_over_channels, "max")


def __getattr__(name: str) -> NoReturn:
    known = sorted(key for key, value in globals().items() if isinstance(value, partial))
    raise AttributeError(f"A formula cannot use xp.{name}. It can use clip, square, {', '.join(known)}.")
