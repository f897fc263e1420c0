"""Translate a recorded program. What does not depend on the input is computed here, and becomes a constant."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from slopewise.engine.backends.interpreter import Interpreter
from slopewise.engine.program import Program, Value, record
from slopewise.engine.program import namespace as xp
from slopewise.engine.program import operations as op
from slopewise.engine.program.operations import Shape, Window
from slopewise.onnx.graph import Tensor

_FUNCTIONS = {
    "add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "negative": "Neg", "absolute": "Abs",
    "cos": "Cos", "sin": "Sin", "exp": "Exp", "log": "Log", "floor": "Floor", "sign": "Sign", "sqrt": "Sqrt",
    "tanh": "Tanh", "maximum": "Max", "minimum": "Min", "less": "Less", "less_equal": "LessOrEqual", "equal": "Equal",
    "logical_and": "And", "logical_or": "Or", "logical_not": "Not",
}  # fmt: skip


def _placed(window: Window) -> dict[str, Any]:
    return {"kernel_shape": window.size, "strides": window.stride, "pads": window.before + window.after}


class _Translator:
    """A tensor has its channels first, as ONNX's convolutions want; one of a single pixel has only two axes."""

    def __init__(self, program: Program, x: Tensor, state: Mapping[str, Any]) -> None:
        self.graph = x.graph
        self.dtype = x.dtype
        self.x = x
        self.values: list[Any] = []
        value: Any
        folding = Interpreter(np, np.float64)
        for operation, operands, shape in program.instructions:
            name = type(operation).__name__
            given = [self.values[at] for at in operands]
            self.shapes = [program.instructions[at].shape for at in operands]
            if isinstance(operation, op.State):
                value = np.reshape(state[operation.name], shape).astype(np.float64)
            elif isinstance(operation, op.Feed | op.Table | op.Gather):
                value = x if isinstance(operation, op.Feed) else self._from_channels_last(x, shape, operation)
            elif any(isinstance(each, Tensor) for each in given):
                if not hasattr(self, name):
                    raise ValueError(f"The operation {name} cannot be exported to ONNX.")
                value = getattr(self, name)(operation, shape, *given)
            else:
                value = getattr(folding, name)(operation, shape, *given)
            self.values.append(value)

    def _from_channels_last(self, x: Tensor, shape: Shape, operation: op.Operation) -> Tensor:
        if isinstance(operation, op.Table):
            return x
        if shape.pixels == 1:
            return x.reshape(-1, shape.channels)
        return x.reshape(-1, *shape[1:]).apply("Transpose", perm=(0, 3, 1, 2))

    def _as(self, value: Any, own: Shape, is_image: bool) -> Any:
        """With four axes, or with two."""
        if isinstance(value, Tensor):
            return value.reshape(-1, own.channels, 1, 1) if is_image and own.pixels == 1 else value
        return value.transpose(0, 3, 1, 2)[0] if is_image else value[:, 0, 0]

    def _of_image(self, x: Tensor, shape: Shape, kind: str, *others: Any, **attributes: Any) -> Tensor:
        result = self._as(x, self.shapes[0], True).apply(kind, *others, **attributes)
        return result.apply("Flatten") if shape.pixels == 1 else result

    def Elementwise(self, operation: op.Elementwise, shape: Shape, *operands: Any) -> Tensor:
        a, *others = (self._as(*pair, shape.pixels > 1) for pair in zip(operands, self.shapes, strict=True))
        match operation.function:
            case "where":
                return self.graph.tensor(a, bool).choose(*(self.graph.tensor(each, self.dtype) for each in others))
            case "not_equal":
                return self.graph.add("Equal", a, *others).apply("Not")
            case "expm1":
                return a.apply("Exp") - 1
            case "log1p":
                return (a + 1).apply("Log")
            # Runtimes fuse these two into a convolution, but not their equals below.
            case "maximum" if isinstance(others[0], np.ndarray) and others[0].size == 1 and not others[0].any():
                return a.apply("Relu")
            case "subtract" if isinstance(others[0], np.ndarray):
                return a + -others[0]
        return self.graph.add(_FUNCTIONS[operation.function], a, *others)

    def Reduce(self, operation: op.Reduce, shape: Shape, x: Tensor) -> Tensor:
        if operation.axes == op.PIXELS:
            return self._of_image(x, shape, f"Reduce{operation.function.title()}", self.graph.whole([2, 3]))
        if operation.axes != op.CHANNELS:
            raise ValueError("A layer that mixes the rows of a batch cannot be exported to ONNX.")
        return x.reduce(operation.function.title(), 1)

    def Product(self, operation: op.Product, shape: Shape, a: Tensor, b: np.ndarray) -> Tensor:
        return a @ (b[:, 0, 0].T if operation.transpose_right else b[:, 0, 0])

    def Convolution(self, operation: op.Convolution, shape: Shape, x: Tensor, filters: np.ndarray) -> Tensor:
        filters = filters.reshape(*operation.window.size, -1, shape.channels).transpose(3, 2, 0, 1)
        return self._of_image(x, shape, "Conv", filters, **_placed(operation.window))

    def _by_head(self, x: Tensor, own: Shape, heads: int) -> Tensor:
        """(rows, heads, a head's channels, pixels)."""
        return x.reshape(-1, heads, own.channels // heads, own.pixels)

    def Compare(self, operation: op.Compare, shape: Shape, a: Tensor, b: Tensor) -> Tensor:
        a, b = (self._by_head(each, self.shapes[0], operation.heads) for each in (a, b))
        return self._from_channels_last(a.apply("Transpose", perm=(0, 1, 3, 2)) @ b, shape, operation)

    def Mix(self, operation: op.Mix, shape: Shape, shares: Tensor, x: Tensor) -> Tensor:
        order = (0, 2, 3, 1) if operation.transposed else (0, 2, 1, 3)
        turned = self._as(shares, self.shapes[0], True).apply("Transpose", perm=order)
        mixed = self._by_head(x, shape, self.shapes[0].height) @ turned
        return mixed.reshape(-1, shape.channels, *(shape[1:3] if shape.pixels > 1 else ()))

    def Lookup(self, operation: op.Lookup, shape: Shape, numbers: Tensor, vectors: np.ndarray) -> Tensor:
        inside = numbers.apply("Clip", 0, len(vectors) - 1)
        return self._from_channels_last(inside.pick_from(vectors[:, 0, 0].astype(self.dtype)), shape, operation)

    def Pool(self, operation: op.Pool, shape: Shape, x: Tensor) -> Tensor:
        if operation.function == "max":
            return self._of_image(x, shape, "MaxPool", **_placed(operation.window))
        means = self._of_image(x, shape, "AveragePool", count_include_pad=1, **_placed(operation.window))
        return means * operation.window.taps

    def Slice(self, operation: op.Slice, shape: Shape, x: Tensor) -> Tensor:
        ends = operation.start, operation.start + shape.channels
        return x.apply("Slice", *(self.graph.whole([each]) for each in (*ends, 1)))

    def Concatenate(self, operation: op.Concatenate, shape: Shape, *parts: Tensor | np.ndarray) -> Tensor:
        given = next(part for part in parts if isinstance(part, Tensor))
        joined = []
        for part, own in zip(parts, self.shapes, strict=True):
            if isinstance(part, np.ndarray):  # a constant has one row, and needs as many as the others
                zeros = self.Slice(op.Slice(0), shape._replace(channels=1), given) * 0
                joined.append(zeros + self._as(part, own, shape.pixels > 1))
            else:
                joined.append(part)
        return self.graph.side_by_side(joined)

    def Reshape(self, operation: op.Reshape, shape: Shape, x: Tensor) -> Tensor:
        x = x.apply("Transpose", perm=(0, 2, 3, 1)) if self.shapes[0].pixels > 1 else x
        return self._from_channels_last(x, shape, operation)


def translated(result: Value, x: Tensor, state: Mapping[str, Any]) -> Tensor:
    program = Program({"result": result})
    return _Translator(program, x, state).values[program.outputs["result"]]


def through_formula(formula: Callable[[Any, Value], Value], x: Tensor, columns: int) -> Tensor:
    return translated(formula(xp, record.feed("x", op.matrix(1, columns))), x, {})
