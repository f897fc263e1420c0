"""The meaning of each operation, written naively over NumPy or a library that mirrors it."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

from slopewise.engine.formulas.functions import Array, Namespace
from slopewise.engine.program import Instruction, Program
from slopewise.engine.program import operations as op
from slopewise.engine.program.operations import Shape, Window


class Interpreter:
    """Runs one step. Each method is named after its operation, and takes it, the result's shape and the operands."""

    def __init__(self, xp: Namespace, dtype: Any) -> None:
        self.xp, self.dtype = xp, dtype

    def step(self, program: Program, inputs: Mapping[type, Mapping[str, Array]]) -> tuple[dict[str, Array], ...]:
        """The outputs and the updates, given the arrays of each kind of input by name."""
        last_use = {operand: at for at, each in enumerate(program.instructions) for operand in each.operands}
        results = {*program.outputs.values(), *program.updates.values()}
        values: dict[int, Array] = {}
        for at, instruction in enumerate(program.instructions):
            values[at] = self._evaluate(instruction, [values[k] for k in instruction.operands], inputs)
            for operand in set(instruction.operands) - results:
                if last_use[operand] == at:
                    del values[operand]
        return tuple({name: values[at] for name, at in group.items()} for group in (program.outputs, program.updates))

    def _evaluate(self, instruction: Instruction, operands: list[Array], inputs: Mapping[type, Any]) -> Array:
        operation, _, shape = instruction
        if isinstance(operation, op.State | op.Feed | op.Table):
            array = inputs[type(operation)][operation.name]
            return array if isinstance(operation, op.Table) else array.reshape(shape)
        return getattr(self, type(operation).__name__)(operation, shape, *operands)

    def Constant(self, operation: op.Constant, shape: Shape) -> Array:
        return self.xp.full(shape, operation.number, self.dtype)

    def Elementwise(self, operation: op.Elementwise, shape: Shape, *operands: Array) -> Array:
        return getattr(self.xp, operation.function)(*operands)

    def Position(self, operation: op.Position, shape: Shape) -> Array:
        return self.xp.arange(shape.size, dtype=self.dtype).reshape(shape)

    def Uniform(self, operation: op.Uniform, shape: Shape, key: Array) -> Array:
        whole = self.xp.uint32
        key = key.astype(whole) + whole(operation.salt)
        bits = self.xp.arange(shape.size, dtype=whole).reshape(shape) + whole(operation.first % 2**32)
        for shift, factor in op.MIXING:
            bits = bits ^ key
            bits = (bits ^ (bits >> shift)) * whole(factor)
        return (bits >> 8).astype(self.dtype) * 2.0**-24

    def Reduce(self, operation: op.Reduce, shape: Shape, x: Array) -> Array:
        return getattr(self.xp, operation.function)(x, axis=operation.axes, keepdims=True)

    def Shared(self, operation: op.Shared, shape: Shape, x: Array) -> Array:
        operation.add(total := x.flatten())
        return total.reshape(shape)

    def Product(self, operation: op.Product, shape: Shape, a: Array, b: Array) -> Array:
        a, b = a[:, 0, 0], b[:, 0, 0]
        return ((a.T if operation.transpose_left else a) @ (b.T if operation.transpose_right else b)).reshape(shape)

    def _taps(self, x: Array, window: Window, fill: float = 0.0) -> Iterator[Array]:
        """For each tap of the window, the pixel that it sees at every output position."""
        out = window.output(Shape(*x.shape), 1)
        padded = self.xp.pad(x, [(0, 0), *zip(window.before, window.after, strict=True), (0, 0)], constant_values=fill)
        for i, j in itertools.product(*map(range, window.size)):
            yield padded[:, i :: window.stride[0], j :: window.stride[1]][:, : out.height, : out.width]

    def _scatter_taps(self, parts: list[Array], window: Window, shape: Shape) -> Array:
        """The transpose of `_taps`: add each tap's part to the pixels that the tap saw."""
        (top, left), (bottom, right) = window.before, window.after
        padded = self.xp.zeros(
            (shape.rows, top + shape.height + bottom, left + shape.width + right, shape.channels), self.dtype
        )
        for (i, j), part in zip(itertools.product(*map(range, window.size)), parts, strict=True):
            padded[:, i :: window.stride[0], j :: window.stride[1]][:, : part.shape[1], : part.shape[2]] += part
        return padded[:, top : top + shape.height, left : left + shape.width]

    def Convolution(self, operation: op.Convolution, shape: Shape, x: Array, filters: Array) -> Array:
        filters = filters.reshape(operation.window.taps, -1, shape.channels)
        return sum(seen @ tap for seen, tap in zip(self._taps(x, operation.window), filters, strict=True))

    def ConvolutionInputGradient(
        self, operation: op.ConvolutionInputGradient, shape: Shape, gradient: Array, filters: Array
    ) -> Array:
        filters = filters.reshape(operation.window.taps, shape.channels, -1)
        return self._scatter_taps([gradient @ tap.T for tap in filters], operation.window, shape)

    def ConvolutionFilterGradient(
        self, operation: op.ConvolutionFilterGradient, shape: Shape, x: Array, gradient: Array
    ) -> Array:
        parts = [self.xp.tensordot(seen, gradient, [(0, 1, 2)] * 2) for seen in self._taps(x, operation.window)]
        return self.xp.stack(parts).reshape(shape)

    def _by_head(self, x: Array, heads: int) -> Array:
        """(rows, heads, pixels, a head's channels)."""
        return x.reshape(len(x), -1, heads, x.shape[3] // heads).swapaxes(1, 2)

    def _times(self, a: Array, b: Array) -> Array:
        return a @ b

    def Compare(self, operation: op.Compare, shape: Shape, a: Array, b: Array) -> Array:
        return self._times(self._by_head(a, operation.heads), self._by_head(b, operation.heads).swapaxes(2, 3))

    def Mix(self, operation: op.Mix, shape: Shape, shares: Array, x: Array) -> Array:
        mixed = self._times(
            shares.swapaxes(2, 3) if operation.transposed else shares, self._by_head(x, shares.shape[1])
        )
        return mixed.swapaxes(1, 2).reshape(shape)

    def _row_numbers(self, numbers: Array, rows: int) -> Array:
        return self.xp.clip(self.xp.nan_to_num(numbers[..., 0]), 0, rows - 1).astype(self.xp.int32)

    def Lookup(self, operation: op.Lookup, shape: Shape, numbers: Array, vectors: Array) -> Array:
        return vectors[:, 0, 0][self._row_numbers(numbers, len(vectors))]

    def LookupGradient(self, operation: op.LookupGradient, shape: Shape, numbers: Array, gradient: Array) -> Array:
        totals = self.xp.zeros((shape.rows, shape.channels), self.dtype)
        self.xp.add.at(totals, self._row_numbers(numbers, shape.rows), gradient)
        return totals.reshape(shape)

    def Pool(self, operation: op.Pool, shape: Shape, x: Array) -> Array:
        if operation.function == "sum":
            return sum(self._taps(x, operation.window))
        seen = self.xp.stack(list(self._taps(x, operation.window, -self.xp.inf)))
        return seen.max(axis=0) if operation.function == "max" else seen.argmax(axis=0).astype(self.dtype)

    def PoolGradient(self, operation: op.PoolGradient, shape: Shape, gradient: Array, choice: Array = None) -> Array:
        taps = range(operation.window.taps)
        parts = [gradient if choice is None else self.xp.where(choice == tap, gradient, 0) for tap in taps]
        return self._scatter_taps(parts, operation.window, shape)

    def Slice(self, operation: op.Slice, shape: Shape, x: Array) -> Array:
        return x[..., operation.start : operation.start + shape.channels]

    def Concatenate(self, operation: op.Concatenate, shape: Shape, *parts: Array) -> Array:
        return self.xp.concatenate(parts, axis=-1)

    def Reshape(self, operation: op.Reshape, shape: Shape, x: Array) -> Array:
        return x.reshape(shape)

    def Gather(self, operation: op.Gather, shape: Shape, table: Array, rows: Array, *grid: Array) -> Array:
        xp = self.xp
        if not grid:
            return table[rows.reshape(-1)].astype(self.dtype).reshape(shape)
        top, left, down, right = (part[..., 0] for part in grid)
        y = xp.clip(top + down * xp.arange(shape.height, dtype=self.dtype)[:, None], 0, table.shape[1] - 1)
        x = xp.clip(left + right * xp.arange(shape.width, dtype=self.dtype), 0, table.shape[2] - 1)
        return table[rows[..., 0], y.astype(xp.int32), x.astype(xp.int32)].astype(self.dtype)
