"""Values that record what is done to them, instead of doing it."""

from __future__ import annotations

import itertools
import numbers
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn

import numpy as np

from slopewise.engine.program.operations import CONDITIONS, SCALAR, Constant, Elementwise, Operation, Shape

_serial_numbers = itertools.count()
FUNCTIONS = "abs, clip, cos, exp, expm1, floor, log, log1p, maximum, minimum, sign, sin, sqrt, square, tanh, where"
LAYER_FUNCTIONS = (
    "broadcast, channels, concatenate, convolution, convolution_gradients, flatten, product, reshape, total"
)
# What a NumPy scalar on the left of an operator asks for.
_OPERATORS = {
    "add": operator.add, "subtract": operator.sub, "multiply": operator.mul, "divide": operator.truediv,
    "less": operator.lt, "less_equal": operator.le, "greater": operator.gt, "greater_equal": operator.ge,
    "equal": operator.eq, "not_equal": operator.ne,
}  # fmt: skip


def lacking(name: str) -> str:
    return (
        f"{name} cannot be compiled. There are arithmetic, comparisons, and these functions of xp and of nn.ops: "
        f"{FUNCTIONS}. For layers, nn.ops also has {LAYER_FUNCTIONS}."
    )


def _operator(function: str, swapped: bool = False) -> Callable[[Value, Operand], Value]:
    return (lambda a, b: elementwise(function, b, a)) if swapped else (lambda a, b: elementwise(function, a, b))


class Value:
    """The result of one operation on earlier values."""

    __slots__ = ("operands", "operation", "serial", "shape")

    def __init__(self, operation: Operation, operands: tuple[Value, ...], shape: Shape) -> None:
        self.operation, self.operands, self.shape = operation, operands, shape
        self.serial = next(_serial_numbers)

    @property
    def is_condition(self) -> bool:
        return isinstance(self.operation, Elementwise) and self.operation.function in CONDITIONS

    __add__, __radd__ = _operator("add"), _operator("add", swapped=True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", swapped=True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", swapped=True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", swapped=True)
    __lt__, __gt__ = _operator("less"), _operator("less", swapped=True)
    __le__, __ge__ = _operator("less_equal"), _operator("less_equal", swapped=True)
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")  # type: ignore[assignment]
    __and__, __or__ = _operator("logical_and"), _operator("logical_or")

    def __invert__(self) -> Value:
        return elementwise("logical_not", self)

    def __neg__(self) -> Value:
        return elementwise("negative", self)

    def __abs__(self) -> Value:
        return elementwise("absolute", self)

    def __pow__(self, power: float) -> Value:
        if not isinstance(power, numbers.Real):
            raise TypeError("In a formula, the exponent of ** must be a plain number. Use xp.exp and xp.log.")
        if power < 0:
            return 1 / self**-power
        if power == 0.5:
            return elementwise("sqrt", self)
        if power != int(power):
            return elementwise("exp", elementwise("log", self) * power)
        if power < 2:
            return self if power else constant(1, self.shape)
        return (self * self) ** (power // 2) * (self if power % 2 else 1)

    def __array_ufunc__(self, function: np.ufunc, method: str, *operands: Operand, **options: object) -> Value:
        if function.__name__ not in _OPERATORS or method != "__call__":
            raise TypeError(lacking(f"NumPy's {function.__name__}"))
        result: Value = _OPERATORS[function.__name__](*(x if isinstance(x, Value) else float(x) for x in operands))
        return result

    def __array_function__(self, function: Callable[..., object], *details: object) -> NoReturn:
        raise TypeError(lacking(f"NumPy's {function.__name__}"))

    if not TYPE_CHECKING:  # or the checker would allow any attribute

        def __getattr__(self, name: str) -> NoReturn:
            raise AttributeError(lacking(f"A value's .{name}"))

        def __getitem__(self, index: object) -> NoReturn:
            raise TypeError(lacking("Indexing"))

        def __matmul__(self, other: Value) -> NoReturn:
            raise TypeError(lacking("The operator @"))

    def __bool__(self) -> bool:
        raise TypeError("A formula cannot branch on its input with if, and, or, min or max. Use xp.where.")


Operand = Value | float


def constant(number: float, shape: Shape = SCALAR) -> Value:
    return Value(Constant(float(number)), (), shape)


def as_number(operand: Operand) -> Value:
    """A value that holds numbers: a condition counts as 1 or 0, as in NumPy."""
    if not isinstance(operand, Value):
        return constant(operand)
    return elementwise("where", operand, 1.0, 0.0) if operand.is_condition else operand


def _as_condition(operand: Operand) -> Value:
    return operand if isinstance(operand, Value) and operand.is_condition else elementwise("not_equal", operand, 0.0)


def elementwise(function: str, *operands: Operand) -> Value:
    if function == "multiply":
        for factor, other in (operands, operands[::-1]):
            if not isinstance(factor, Value) and factor == 1:
                return as_number(other)
    conditions = len(operands) if function.startswith("logical") else int(function == "where")
    values = (*map(_as_condition, operands[:conditions]), *map(as_number, operands[conditions:]))
    shape = Shape(*map(max, *(value.shape for value in values), SCALAR))
    for value in values:
        if value.shape != shape and any(side not in (1, whole) for side, whole in zip(value.shape, shape, strict=True)):
            raise ValueError(f"{function} cannot broadcast {tuple(value.shape)} to {tuple(shape)}.")
    return Value(Elementwise(function), values, shape)
