"""Where each element of a value lies in memory.

Padding lanes and rows hold anything, even NaN. No kernel lets them reach a result: products sum over true
lengths only, and reductions mask them.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from slopewise.engine.jit.staging import Integer
from slopewise.engine.jit.target import Target
from slopewise.engine.program.operations import Shape


def round_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit


def aligned_zeros(count: int) -> np.ndarray:
    block = np.zeros(count + 16, np.float32)
    return block[-block.ctypes.data % 64 // 4 :][:count]


@dataclass(frozen=True)
class Layout:
    shape: Shape
    pitch: int  # elements from one pixel, or one row of a matrix, to the next
    rows: int  # rows allocated, with padding
    panel: int = 0  # if set, columns are stored in contiguous panels of this width
    parts: int = 1  # the value is the sum of this many copies, laid end to end
    exact: bool = False  # the caller's memory: nothing beyond the value may be read
    host: int | None = None  # the wider value in whose first channels this one lies
    is_halved: bool = False  # its elements are bfloat16

    @property
    def element_bytes(self) -> int:
        return 2 if self.is_halved else 4

    def room_for(self, elements: int) -> int:
        """In floats."""
        return -(-elements * self.element_bytes // 4)

    @property
    def row_size(self) -> int:
        return self.shape.pixels * self.pitch

    @property
    def part_size(self) -> int:
        return self.rows * self.row_size * (-(-self.shape.channels // self.panel) if self.panel else 1)

    @property
    def size(self) -> int:
        return self.parts * self.part_size

    def offset(self, row: Integer, pixel: Integer = 0, column: Integer = 0) -> Integer:
        """The position of an element. An axis of length 1 ignores its index, which is how values broadcast."""
        offset = row * self.row_size if self.shape.rows > 1 else 0
        offset += pixel * self.pitch if self.shape.pixels > 1 else 0
        if self.shape.channels == 1:
            return offset
        if self.panel and self.shape.channels > self.panel:
            return offset + column // self.panel * (self.rows * self.pitch) + column % self.panel
        return offset + column


def _padded_rows(shape: Shape, target: Target) -> int:
    """Matrices get whole tiles of rows, so a product needs no code for leftover ones."""
    return round_up(shape.rows, target.tile_rows) if shape.pixels == 1 and shape.rows > 1 else shape.rows


def activation_layout(shape: Shape, target: Target) -> Layout:
    """Channels last, padded to whole vectors unless that would at least double an image."""
    pitch = round_up(shape.channels, target.lanes)
    if shape.channels == 1 or (shape.pixels > 1 and 2 * shape.channels <= target.lanes):
        pitch = shape.channels
    elif pitch % (128 if shape.pixels == 1 else 256) == 0 and shape.size > shape.channels:
        pitch += 16  # or the rows of a tile would compete for the same cache sets
    return Layout(shape, pitch, _padded_rows(shape, target))


def weight_layout(shape: Shape, target: Target, parts: int = 0) -> Layout:
    """Panels as wide as a tile, so that a product streams through its weights."""
    if shape.rows == 1 and not parts:
        return Layout(shape, round_up(shape.channels, target.lanes), 1)
    panel = min(target.panel, round_up(shape.channels, target.lanes))
    return Layout(shape, panel, _padded_rows(shape, target), panel, parts or 1)


def caller_layout(shape: Shape) -> Layout:
    return Layout(shape, shape.channels, shape.rows, exact=True)
