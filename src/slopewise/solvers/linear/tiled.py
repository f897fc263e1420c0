"""The Gram matrix of many dense rows, on a register tile of our own.

BLAS divides this product among threads by its few columns, and gets about half of the cores' peak. Here they divide
the rows, into parts that the shape alone decides.
"""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable

import numpy as np

from slopewise.engine.jit import doubles
from slopewise.engine.jit.compiler import compile_functions
from slopewise.engine.jit.doubles import Doubles
from slopewise.engine.jit.staging import Index, Integer, loop, smaller, stage
from slopewise.engine.jit.target import CodeGenerationError, Target, host_target
from slopewise.engine.jit.vectors import Memory
from slopewise.host.blas import current_blas_threads
from slopewise.solvers.parallel import in_parallel, spans

LEAST_PRODUCTS = 2**30  # fewer do not repay compiling
MOST_COLUMNS = 600  # BLAS does as well on more, and a block of rows would outgrow the second-level cache
BLOCK_ROWS = 128
PARTS = 16
VECTORS = 3  # a tile's width
LINE = 8  # numbers in a cache line


def suits(matrix: np.ndarray) -> bool:
    rows, columns = matrix.shape
    if rows * columns**2 < LEAST_PRODUCTS or columns > MOST_COLUMNS:
        return False
    try:
        _compiled(host_target(), columns)
    except CodeGenerationError:
        return False
    return matrix.dtype == np.float64 and matrix.flags.c_contiguous


def gram_of(matrix: np.ndarray) -> np.ndarray:
    """The sum over rows of x x', where x ends in a one."""
    target = host_target()
    rows, columns = matrix.shape
    panel = VECTORS * target.lanes // 2
    side = (columns // panel + 1) * panel
    add_rows = _compiled(target, columns)

    def of_part(part: slice) -> np.ndarray:
        total = np.zeros((side, side))
        room = np.zeros(side * BLOCK_ROWS + LINE)
        packed = room[-room.ctypes.data % 64 // 8 :][: side * BLOCK_ROWS].reshape(-1, BLOCK_ROWS, panel)
        packed[-1, :, columns % panel] = 1
        add_rows(matrix[part].ctypes.data, part.stop - part.start, packed.ctypes.data, total.ctypes.data)
        return total

    totals = in_parallel(of_part, spans(rows, -(-rows // PARTS)), current_blas_threads())
    upper = np.triu(functools.reduce(np.add, totals)[: columns + 1, : columns + 1])
    return upper + np.triu(upper, 1).T


@functools.lru_cache(maxsize=64)
def _compiled(target: Target, columns: int) -> Callable[..., None]:
    (address,) = compile_functions(target, [stage(target, functools.partial(_write, target, columns), 4)])
    return ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 4)(address)


def _write(target: Target, columns: int, matrix_at: Index, rows: Index, packed_at: Index, total_at: Index) -> None:
    """Each block of rows is copied into panels a tile wide, and adds to the tiles on and above the diagonal."""
    matrix, packed, total = (Memory.at(each, "double") for each in (matrix_at, packed_at, total_at))
    lanes = doubles.lanes()
    panel = VECTORS * lanes
    side = (columns // panel + 1) * panel
    most = (target.registers - target.spare_registers) // VECTORS
    height = max(each for each in range(1, most + 1) if panel % each == 0)
    tiles = sum(-(-min(right + panel, columns + 1) // height) for right in range(0, side, panel))
    ahead = -(-columns // tiles)  # numbers of the next block that each turn asks for

    def packed_place(row: Integer, column: Integer) -> Memory:
        return packed + (column // panel * (BLOCK_ROWS * panel) + row * panel + column % panel)

    def add_tile(top: Integer, right: Integer, count: Integer, following: Memory) -> None:
        places = [total + ((top + i) * side + right + j * lanes) for i in range(height) for j in range(VECTORS)]
        sums = [Doubles.load(place) for place in places]
        lefts = packed_place(0, top)
        rights = packed_place(0, right)
        with loop(0, count, carry=sums) as row:
            (following + row * ahead).prefetch(near=False)
            factors = [Doubles.load(rights + (row * panel + j * lanes)) for j in range(VECTORS)]
            for i in range(height):
                number = Doubles.broadcast(lefts + (row * panel + i))
                for j, factor in enumerate(factors):
                    sums[i * VECTORS + j] += number * factor
        for place, value in zip(places, sums, strict=True):
            value.store(place)

    with loop(0, rows, BLOCK_ROWS) as first:
        count = smaller(rows - first, BLOCK_ROWS)
        with loop(0, count) as row:
            source = matrix + (first + row) * columns
            for column in range(0, columns - lanes + 1, lanes):
                Doubles.load(source + column).store(packed_place(row, column))
            for column in range(columns - columns % lanes, columns):
                packed_place(row, column).copy_one(source + column)
        with loop(0, side, panel) as right, loop(0, smaller(right + panel, columns + 1), height) as top:
            number = right // panel
            earlier = (number * (number + 1)) // 2 * (panel // height) + top // height
            add_tile(top, right, count, matrix + ((first + BLOCK_ROWS) * columns + earlier * (BLOCK_ROWS * ahead)))
