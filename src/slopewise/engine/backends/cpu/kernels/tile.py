"""The one register-tile product, which dense layers and convolutions share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import NamedTuple

from slopewise.engine.backends.cpu.kernels.context import Kernel, Place
from slopewise.engine.backends.cpu.layout import Layout
from slopewise.engine.jit import pairs
from slopewise.engine.jit.staging import Integer, current, loop
from slopewise.engine.jit.vectors import Memory, Vector, transposed, vector

Tile = list[list[Vector]]
LINE = 16  # floats in a cache line


class Axis(NamedTuple):
    """An axis that a product sums over, from `start` to `stop`, with its stride in each operand."""

    stop: Integer
    left: int
    right: int
    start: Integer = 0


class Ahead(NamedTuple):
    memory: Memory
    stride: int


def multiply(
    left: Memory,
    rows: Sequence[int],
    right: Memory,
    width: int,
    axes: Sequence[Axis],
    ahead: Ahead | None = None,
    in_pairs: bool = False,
    onto: Tile | None = None,
) -> Tile:
    """tile[i][j] = the sum over `axes` of the number at `left + rows[i]` times vector j of `right`.

    The tile stays in registers throughout, so it must fit in them: see `most_rows`. No axis may be empty. Each
    turn of the last axis also asks for one cache line `ahead`, so that main memory works while the core does.
    With `in_pairs`, each element of the operands is a pair of bfloat16, and stands for two turns. The sums start
    from `onto`, if it is given.
    """
    offsets = range(0, width, current().target.lanes)
    totals = [each for row in onto for each in row] if onto else [vector(0.0)] * (len(rows) * len(offsets))
    with ExitStack() as loops:
        for axis in axes:
            turn = loops.enter_context(loop(axis.start, axis.stop, carry=totals))
            left, right = left + turn * axis.left, right + turn * axis.right
        vectors = [(right + offset).load() for offset in offsets]
        if ahead:
            (ahead.memory + turn * ahead.stride).prefetch(near=False)
        for i, row in enumerate(rows):
            number = (left + row).broadcast()
            for j, factor in enumerate(vectors):
                at = i * len(vectors) + j
                totals[at] = (
                    pairs.add_products(totals[at], number, factor) if in_pairs else totals[at] + number * factor
                )
    return [totals[i * len(offsets) :][: len(offsets)] for i in range(len(rows))]


def most_rows(width: int) -> int:
    """The tallest tile of this width that leaves registers for its operands."""
    target = current().target
    vectors = -(-width // target.lanes)
    return (target.registers - target.spare_registers) // vectors


def tile_height(length: int, width: int) -> int:
    """A height that covers `length` rows with tiles as even as may be; one size of tile compiles fastest."""
    most = min(most_rows(width), 16)
    whole = max(height for height in range(1, most + 1) if length % height == 0)
    return whole if 2 * whole >= most else -(-length // -(-length // most))


def finish_tile(
    kernel: Kernel, tile: Tile, first: Integer, width: int, locate: Callable[[Integer], tuple[Integer, Integer]]
) -> None:
    """Finish a tile of `width` columns from `first`, whose row i belongs at `locate(i)`."""
    columns = kernel.vectors(first, width)
    if (kernel.group.work + len(kernel.results)) * len(tile) * len(columns) <= 64 or len(tile) == 1:
        for i, values in enumerate(tile):
            for value, column in zip(values, columns, strict=True):
                kernel.finish(Place(*locate(i), *column), value)
        return
    # A long formula is staged once, in a loop over a copy of the tile: unrolled, it would take long to compile.
    copy, pitch = Memory.on_stack(len(tile) * len(columns) * kernel.lanes), len(columns) * kernel.lanes
    for i, values in enumerate(tile):
        for j, value in enumerate(values):
            (copy + (i * pitch + j * kernel.lanes)).store(value)
    with loop(0, len(tile)) as row:
        for j, column in enumerate(columns):
            kernel.finish(Place(*locate(row), *column), (copy + (row * pitch + j * kernel.lanes)).load())


def pack_transposed(
    source: Memory,
    layout: Layout,
    first_row: Integer,
    rows: int,
    panel: Memory,
    columns: tuple[Integer, int] | None = None,
) -> None:
    """Copy `rows` rows of a matrix, at most a panel's width, into the columns of `panel`; whole, or their `columns`.

    It reads and writes whole squares of vectors, so both sides need room up to the next multiple of the lanes.
    """
    target = current().target
    first_column, width = columns or (0, layout.shape.channels)
    with loop(0, width, target.lanes) as column, loop(0, rows, target.lanes) as row:
        corner = source + layout.offset(first_row + row, 0, first_column + column)
        if layout.panel and width > target.panel:  # the next panel lies far off, where the hardware would not look
            for i in range(min(rows, target.lanes)):
                (corner + (2 * layout.rows * layout.pitch + i * layout.pitch)).prefetch()
        square = [(corner + min(i, rows - 1) * layout.pitch).load() for i in range(target.lanes)]
        for i, line in enumerate(transposed(square)):
            (panel + ((column + i) * target.panel + row)).store(line)


def pack_pairs(source: Memory, pitch: int, rows: int, width: Integer, result: Memory, result_pitch: int) -> None:
    """Join every two rows into one of bfloat16 pairs. An odd last row is joined with zeros."""

    def join(number: Integer, is_last: bool) -> None:
        with loop(0, width, current().target.lanes) as column:
            at = source + (number * (2 * pitch) + column)
            second = vector(0.0) if is_last else (at + pitch).load()
            (result + (number * result_pitch + column)).store(pairs.between(at.load(), second))

    with loop(0, rows // 2) as number:
        join(number, is_last=False)
    if rows % 2:
        join(rows // 2, is_last=True)
