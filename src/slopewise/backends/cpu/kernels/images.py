"""Padded copies of a few images at a time, in a thread's own scratch memory.

The formula that produces the images (batch norm and an activation, say) is evaluated during the copy, so its
result never goes to main memory, and no stored value needs a border.
"""

from __future__ import annotations

from slopewise.backends.cpu.kernels.context import Kernel, Place
from slopewise.jit.staging import Integer, loop
from slopewise.jit.vectors import Memory, vector

Pair = tuple[int, int]


class PaddedImages:
    """Up to `count` images of a value with a border of `fill`: all channels, or `channels` at a time.

    A stored value that needs no border is read where it lies.
    """

    def __init__(
        self,
        kernel: Kernel,
        value: int,
        before: Pair,
        after: Pair,
        count: int = 1,
        fill: float = 0.0,
        channels: int | None = None,
    ) -> None:
        self.kernel, self.value, self.before = kernel, value, before
        self.shape = shape = kernel.shape_of(value)
        self.in_place = value in kernel.memory and not any(before + after) and not kernel.layouts[value].exact
        if self.in_place:
            self.pitch = kernel.layouts[value].pitch
            self.line, self.size = shape.width * self.pitch, shape.pixels * self.pitch
            return
        self.pitch = channels or shape.channels
        self.pitch += 16 * (self.pitch % 256 == 0)  # spreads a tile's pixels over the cache sets
        self.line = (before[1] + shape.width + after[1]) * self.pitch
        self.size = (before[0] + shape.height + after[0]) * self.line
        self.after, self.fill = after, vector(fill)
        self.memory = kernel.scratch(count * self.size + before[1] * self.pitch)

    def load(self, start: Integer, stop: Integer, first: Integer = 0, channels: int | None = None) -> Memory:
        """The top left corner of image `start`; those up to `stop` follow it, `size` apart."""
        kernel, shape = self.kernel, self.shape
        if self.in_place:
            return kernel.memory[self.value] + kernel.layouts[self.value].offset(start, 0, first)
        (top, left), (bottom, right) = self.before, self.after
        # Everything is written in order with whole vectors: what spills over is overwritten by what comes next.
        with loop(start, stop) as row:
            image = self.memory + (row - start) * self.size
            self._clear(image, top * self.line + left * self.pitch)
            with loop(0, shape.height) as y:
                line = image + ((y + top) * self.line + left * self.pitch)
                with loop(0, shape.width) as x:
                    for column, count in kernel.columns(channels or shape.channels):
                        place = Place(row, y * shape.width + x, first + column, count)
                        (line + (x * self.pitch + column)).store(kernel.evaluate(self.value, place))
                self._clear(line + shape.width * self.pitch, (right + left) * self.pitch)
            self._clear(image + (top + shape.height) * self.line, bottom * self.line)
        return self.memory

    def _clear(self, memory: Memory, size: int) -> None:
        if size:
            with loop(0, size, self.kernel.lanes) as offset:
                (memory + offset).store(self.fill)
