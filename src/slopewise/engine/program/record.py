"""Record the operations that are not elementwise, working out the shape of each result."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from slopewise.engine.program import operations as op
from slopewise.engine.program.operations import SCALAR, Shape, Window, matrix
from slopewise.engine.program.values import Operand, Value, as_number, constant, elementwise


def _require(holds: bool, what: str, *values: Value) -> None:
    """Native code trusts these shapes, so a mismatch must never be recorded."""
    if not holds:
        raise ValueError(f"{what} cannot take the shapes {', '.join(str(tuple(value.shape)) for value in values)}.")


def state(name: str, shape: Shape = SCALAR) -> Value:
    return Value(op.State(name), (), shape)


def feed(name: str, shape: Shape = SCALAR, dtype: str = "float32") -> Value:
    return Value(op.Feed(name, dtype), (), shape)


def position(axis: int, length: int) -> Value:
    return Value(op.Position(axis), (), Shape(*(length if each == axis else 1 for each in range(4))))


def uniform(key: Value, stream: int, shape: Shape, first: int = 0) -> Value:
    return Value(op.Uniform(stream, first), (key,), shape)


def shared(x: Value, add: Callable[[Any], None], is_final: bool) -> Value:
    _require(x.shape.pixels == 1, "A sum over processes", x)
    return Value(op.Shared(add, is_final), (x,), x.shape)


def kept(x: Operand) -> Value:
    """The same numbers. A back end should store them, rather than all that they are computed from."""
    return elementwise("positive", x)


def broadcast(x: Operand, shape: Shape) -> Value:
    """`x`, repeated along its axes of size 1 until it has this shape."""
    x = as_number(x)
    return x if x.shape == shape else x * constant(1, shape)


def reduce(function: str, x: Value, *groups: tuple[int, ...]) -> Value:
    """Reduce over each group of axes in turn. Pixels must come before rows."""
    x = as_number(x)
    for axes in groups:
        shape = Shape(*(1 if axis in axes else side for axis, side in enumerate(x.shape)))
        _require(axes != op.ROWS or x.shape.pixels == 1, "A sum over rows", x)
        x = x if shape == x.shape else Value(op.Reduce(function, axes), (x,), shape)
    return x


def total(x: Value, *groups: tuple[int, ...]) -> Value:
    """The sum over these groups of axes, such as `ROWS` and `PIXELS`. They stay, with a size of 1."""
    return reduce("sum", x, *groups)


def product(a: Value, b: Value, transpose_left: bool = False, transpose_right: bool = False) -> Value:
    """The product of two matrices, of which at most one is transposed."""
    rows, inner = (a.shape.channels, a.shape.rows) if transpose_left else (a.shape.rows, a.shape.channels)
    other, columns = (b.shape.channels, b.shape.rows) if transpose_right else (b.shape.rows, b.shape.channels)
    fits = inner == other and a.shape.pixels == b.shape.pixels == 1 and not (transpose_left and transpose_right)
    _require(fits, "A matrix product", a, b)
    return Value(op.Product(transpose_left, transpose_right), (a, b), matrix(rows, columns))


def convolution(x: Value, filters: Value, window: Window) -> Value:
    """`filters` has a row for each of the window's taps and input channels, and a column for each output channel."""
    shape = window.output(x.shape, filters.shape.channels)
    _require(
        min(shape) > 0 and filters.shape[:3] == (window.taps * x.shape.channels, 1, 1), "A convolution", x, filters
    )
    return Value(op.Convolution(window), (x, filters), shape)


def convolution_gradients(x: Value, filters: Value, gradient: Value, window: Window) -> tuple[Value, Value]:
    """The gradients of `x` and of the filters."""
    _require(gradient.shape == convolution(x, filters, window).shape, "A convolution's gradient", x, filters, gradient)
    return (
        Value(op.ConvolutionInputGradient(window), (gradient, filters), x.shape),
        Value(op.ConvolutionFilterGradient(window), (x, gradient), filters.shape),
    )


def compare(a: Value, b: Value, heads: int) -> Value:
    _require(a.shape == b.shape and a.shape.channels % heads == 0, "A comparison of pixels", a, b)
    return Value(op.Compare(heads), (a, b), Shape(a.shape.rows, heads, a.shape.pixels, a.shape.pixels))


def mix(shares: Value, x: Value, transposed: bool = False) -> Value:
    rows, heads, *sides = shares.shape
    fits = (rows, *sides) == (x.shape.rows, x.shape.pixels, x.shape.pixels) and x.shape.channels % heads == 0
    _require(fits, "A mixture of pixels", shares, x)
    return Value(op.Mix(transposed), (shares, x), x.shape)


def lookup(numbers: Value, vectors: Value) -> Value:
    _require(numbers.shape.channels == 1 and vectors.shape.pixels == 1, "A lookup", numbers, vectors)
    return Value(op.Lookup(), (numbers, vectors), numbers.shape._replace(channels=vectors.shape.channels))


def lookup_gradient(numbers: Value, vectors: Value, gradient: Value) -> Value:
    _require(gradient.shape == lookup(numbers, vectors).shape, "A lookup's gradient", numbers, vectors, gradient)
    return Value(op.LookupGradient(), (numbers, gradient), vectors.shape)


def pool(function: str, x: Value, window: Window) -> Value:
    shape = window.output(x.shape, x.shape.channels)
    _require(min(shape) > 0, "Pooling", x)
    return Value(op.Pool(function, window), (x,), shape)


def pool_gradient(gradient: Value, choice: Value | None, window: Window, shape: Shape) -> Value:
    operands = (gradient,) if choice is None else (gradient, choice)
    _require(all(each.shape == window.output(shape, shape.channels) for each in operands), "Pooling", *operands)
    return Value(op.PoolGradient(window), operands, shape)


def channels(x: Value, start: int, count: int) -> Value:
    """So many of the channels, from `start` on."""
    _require(start >= 0 and 0 < count <= x.shape.channels - start, "A slice", x)
    if isinstance(earlier := x.operation, op.Slice):
        x, start = x.operands[0], start + earlier.start
    return x if count == x.shape.channels else Value(op.Slice(start), (x,), x.shape._replace(channels=count))


def concatenate(parts: Sequence[Value]) -> Value:
    """The parts side by side, along the channels."""
    _require(len({part.shape[:3] for part in parts}) == 1, "Concatenation", *parts)
    shape = parts[0].shape._replace(channels=sum(part.shape.channels for part in parts))
    return parts[0] if len(parts) == 1 else Value(op.Concatenate(), tuple(parts), shape)


def reshape(x: Value, shape: Shape) -> Value:
    """The same numbers in the same order, in another shape."""
    if shape == x.shape:
        return x
    _require(
        (shape.rows, shape.size) == (x.shape.rows, x.shape.size) and 1 in (shape.pixels, x.shape.pixels), "Reshape", x
    )
    return Value(op.Reshape(), (x,), shape)


def flatten(x: Value) -> Value:
    """A matrix, with each row's pixels and channels side by side."""
    return reshape(x, matrix(x.shape.rows, x.shape.pixels * x.shape.channels))


def table(name: str, example: tuple[int, int, int], dtype: str = "float32") -> Value:
    return Value(op.Table(name, dtype), (), Shape(1, *example))


def gather(source: Value, rows: Value) -> Value:
    return Value(op.Gather(), (source, rows), source.shape._replace(rows=rows.shape.rows))


def resample(source: Value, rows: Value, grid: Sequence[Operand], height: int, width: int) -> Value:
    """Gather images on a grid of (top, left, down, right) per row."""
    shape = Shape(rows.shape.rows, height, width, source.shape.channels)
    return Value(op.Gather(), (source, rows, *(broadcast(part, rows.shape) for part in grid)), shape)
