"""The operations that XLA has better forms of than the interpreter's naive ones."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import jax
import jax.numpy as jnp
from jax import lax

from slopewise.engine.backends.interpreter import Interpreter
from slopewise.engine.formulas.functions import Array
from slopewise.engine.program import operations as op
from slopewise.engine.program.operations import Shape, Window

# Left to itself, a GPU rounds the factors of a float32 product to 10 bits.
PRECISION = lax.Precision.HIGHEST


def _convolve(window: Window, x: Array, filters: Array) -> Array:
    return lax.conv_general_dilated(
        x,
        filters.reshape(*window.size, x.shape[-1], -1),
        window.stride,
        list(zip(window.before, window.after, strict=True)),
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        precision=PRECISION,
    )


class Lowering(Interpreter):
    def __init__(self) -> None:
        super().__init__(jnp, jnp.float32)

    def Product(self, operation: op.Product, shape: Shape, a: Array, b: Array) -> Array:
        summed = (0 if operation.transpose_left else 1,), (1 if operation.transpose_right else 0,)
        return lax.dot_general(a[:, 0, 0], b[:, 0, 0], (summed, ((), ())), PRECISION).reshape(shape)

    def Convolution(self, operation: op.Convolution, shape: Shape, x: Array, filters: Array) -> Array:
        return _convolve(operation.window, x, filters)

    # A convolution is linear in each operand, and its gradients are the transposes. Written so, they reach cuDNN.
    def ConvolutionInputGradient(
        self, operation: op.ConvolutionInputGradient, shape: Shape, gradient: Array, filters: Array
    ) -> Array:
        like = jax.ShapeDtypeStruct(tuple(shape), self.dtype)
        return jax.linear_transpose(lambda x: _convolve(operation.window, x, filters), like)(gradient)[0]

    def ConvolutionFilterGradient(
        self, operation: op.ConvolutionFilterGradient, shape: Shape, x: Array, gradient: Array
    ) -> Array:
        like = jax.ShapeDtypeStruct(tuple(shape), self.dtype)
        return jax.linear_transpose(lambda filters: _convolve(operation.window, x, filters), like)(gradient)[0]

    def _times(self, a: Array, b: Array) -> Array:
        return jnp.matmul(a, b, precision=PRECISION)

    def LookupGradient(self, operation: op.LookupGradient, shape: Shape, numbers: Array, gradient: Array) -> Array:
        totals = jnp.zeros((shape.rows, shape.channels), self.dtype)
        return totals.at[self._row_numbers(numbers, shape.rows)].add(gradient).reshape(shape)

    def Pool(self, operation: op.Pool, shape: Shape, x: Array) -> Array:
        if operation.function == "sum":
            return super().Pool(operation, shape, x)
        taps = self._taps(x, operation.window, -jnp.inf)
        best, choice = next(taps), jnp.zeros(shape, self.dtype)
        for tap, seen in enumerate(taps, 1):
            best, choice = jnp.maximum(best, seen), jnp.where(seen > best, tap, choice)
        return best if operation.function == "max" else choice

    def _taps(self, x: Array, window: Window, fill: float = 0.0) -> Iterator[Array]:
        out, (down, across) = window.output(Shape(*x.shape), 1), window.stride
        padded = jnp.pad(x, [(0, 0), *zip(window.before, window.after, strict=True), (0, 0)], constant_values=fill)
        for i, j in itertools.product(*map(range, window.size)):
            limits = len(x), i + (out.height - 1) * down + 1, j + (out.width - 1) * across + 1, x.shape[3]
            yield lax.slice(padded, (0, i, j, 0), limits, (1, down, across, 1))  # strided indexing would gather

    def _scatter_taps(self, parts: list[Array], window: Window, shape: Shape) -> Array:
        total = jnp.zeros(shape, self.dtype)
        for tap, part in zip(itertools.product(*map(range, window.size)), parts, strict=True):
            margins = []
            for axis, stride in enumerate(window.stride):
                low = tap[axis] - window.before[axis]
                margins.append((low, shape[axis + 1] - low - (part.shape[axis + 1] - 1) * stride - 1, stride - 1))
            total += lax.pad(part, self.dtype(0), [(0, 0, 0), *margins, (0, 0, 0)])
        return total
