"""Attention's products. Each head of each row is a small matrix product of its own."""

from __future__ import annotations

from slopewise.engine.backends.cpu.kernels.context import Kernel, Work
from slopewise.engine.backends.cpu.kernels.tile import Axis, finish_tile, multiply, pack_transposed, tile_height
from slopewise.engine.backends.cpu.layout import Layout, round_up
from slopewise.engine.jit.staging import Integer, blocks, loop
from slopewise.engine.jit.vectors import Memory
from slopewise.engine.program.operations import matrix


def _down_a_panel(
    kernel: Kernel,
    left: Memory,
    stride: int,
    packed: Memory,
    axis: Axis,
    corner: tuple[Integer, Integer, Integer],
    sides: tuple[int, int],
) -> None:
    """Finish `sides` pixels and channels from the `corner`, a row, pixel and channel. `stride` is the left's rows'."""
    row, pixel, column = corner
    count, width = sides
    for top, height in blocks(count, tile_height(count, width)):
        tile = multiply(left + top * stride, [i * stride for i in range(height)], packed, width, [axis])
        finish_tile(kernel, tile, column, width, lambda i, top=top: (row, pixel + top + i))  # type: ignore[misc]


def compare(kernel: Kernel) -> Work:
    shape, panel = kernel.shape, kernel.target.panel
    left, right = (kernel.memory[operand] for operand in kernel.operands)
    left_layout, right_layout = (kernel.layouts[operand] for operand in kernel.operands)
    tokens, size = shape.channels, left_layout.shape.channels // shape.height
    of_head = Layout(matrix(tokens, size), right_layout.pitch, tokens)
    packed = kernel.scratch(round_up(size, kernel.lanes) * panel)
    with loop(kernel.start, kernel.stop) as row, loop(0, shape.height) as head:
        own, others = left + left_layout.offset(row, 0, head * size), right + right_layout.offset(row, 0, head * size)
        for first, width in blocks(tokens, panel):
            for at, count in kernel.vectors(0, width):  # a vector at a time, so that no row past the last is read
                pack_transposed(others, of_head, first + at, count, packed + at)
            corner = row, head * tokens, first
            _down_a_panel(kernel, own, left_layout.pitch, packed, Axis(size, 1, panel), corner, (tokens, width))
    return Work(kernel.vectors_in(shape) * size + kernel.finishing_cycles(), shape.rows)


def mix(kernel: Kernel) -> Work:
    shape, panel = kernel.shape, kernel.target.panel
    shares, right = (kernel.memory[operand] for operand in kernel.operands)
    layout, right_layout = (kernel.layouts[operand] for operand in kernel.operands)
    heads, tokens = layout.shape.height, shape.pixels
    size = shape.channels // heads
    kernel.stores_whole_vectors = size % kernel.lanes == 0  # or one head would write over another's channels
    stride, inner = (1, layout.pitch) if kernel.operation.transposed else (layout.pitch, 1)
    packed = kernel.scratch(tokens * panel)
    with loop(kernel.start, kernel.stop) as row, loop(0, heads) as head:
        own = shares + layout.offset(row, head * tokens)
        for first, width in blocks(size, panel):
            column = head * size + first
            with loop(0, tokens) as token:
                for at, _ in kernel.vectors(0, width):
                    (packed + (token * panel + at)).store((right + right_layout.offset(row, token, column + at)).load())
            _down_a_panel(kernel, own, stride, packed, Axis(tokens, inner, panel), (row, 0, column), (tokens, width))
    return Work(kernel.vectors_in(shape) * tokens + kernel.finishing_cycles(), shape.rows)
