"""Padded copies of what a few windows see, in a thread's own scratch memory.

The formula that produces the images (batch norm and an activation, say) is evaluated during the copy, so its
result never goes to main memory, and no stored value needs a border.
"""

from __future__ import annotations

from slopewise.engine.backends.cpu.algorithms import PairedConvolution
from slopewise.engine.backends.cpu.kernels.context import Kernel, Place
from slopewise.engine.jit import pairs
from slopewise.engine.jit.staging import Index, Integer, blocks, larger, loop, smaller
from slopewise.engine.jit.vectors import Memory, vector
from slopewise.engine.program.operations import Shape, Window

Pair = tuple[int, int]
STRIP_FLOATS = 2**15  # a larger image is taken in strips of about this size, which stay in cache
PIXELS_PER_PASS = 192  # small images are taken several at a time, so that fetching a panel of filters pays


def images_per_pass(shape: Shape) -> int:
    return max(1, min(shape.rows, PIXELS_PER_PASS // shape.pixels + 1, 8))


def strip_height(x: Shape, window: Window, channels: int | None = None) -> int:
    """How many lines of output to compute from one copy."""
    height, line = window.output(x, 1).height, x.width * (channels or x.channels)
    # Neighbouring strips copy the lines that they share twice, so a strip is several windows high.
    wanted = max(STRIP_FLOATS // (line * window.stride[0]), -(-4 * (window.size[0] - 1) // window.stride[0]), 1)
    even = max(lines for lines in range(1, min(height, wanted + wanted // 2) + 1) if height % lines == 0)
    return even if 2 * even >= min(wanted, height) else -(-height // max(1, round(height / wanted)))


class PaddedImages:
    """Up to `count` images of a value with a border of `fill`: all channels, or `channels` at a time; all lines, or
    `lines` at a time.

    A stored value that needs no border is read where it lies, unless it has gaps between its pixels and `is_packed`
    forbids them. With `in_pairs`, two channels share an element.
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
        lines: int | None = None,
        in_pairs: bool = False,
        is_packed: bool = False,
    ) -> None:
        self.kernel, self.value, self.before, self.in_pairs = kernel, value, before, in_pairs
        self.shape = shape = kernel.shape_of(value)
        is_plain = not any(before + after) and not in_pairs
        self.in_place = is_plain and kernel.is_readable_in_place(value)
        if self.in_place and is_packed:
            self.in_place = kernel.layouts[value].pitch == shape.channels
        if self.in_place:
            self.pitch = kernel.layouts[value].pitch
            self.line, self.size = shape.width * self.pitch, shape.pixels * self.pitch
            return
        self.pitch = (channels or shape.channels) // (1 + in_pairs)
        self.pitch += 16 * (self.pitch % 256 == 0)  # spreads a tile's pixels over the cache sets
        self.line = (before[1] + shape.width + after[1]) * self.pitch
        self.lines = lines or before[0] + shape.height + after[0]
        self.size, self.after, self.fill = self.lines * self.line, after, vector(fill)
        self.memory = kernel.scratch(count * self.size + before[1] * self.pitch)

    @staticmethod
    def for_strips(
        kernel: Kernel, value: int, height: int, count: int = 1, fill: float = 0.0, channels: int | None = None
    ) -> PaddedImages:
        """What the kernel's window sees from `height` lines of its output."""
        window = kernel.operation.window
        lines = (height - 1) * window.stride[0] + window.size[0]
        in_pairs = isinstance(kernel.operation, PairedConvolution)
        return PaddedImages(kernel, value, window.before, window.after, count, fill, channels, lines, in_pairs)

    def load(
        self, start: Integer, stop: Integer, first: Integer = 0, channels: int | None = None, line: Integer = 0
    ) -> Memory:
        """The left end of a padded `line` of image `start`; the images up to `stop` follow it, `size` apart."""
        kernel, shape = self.kernel, self.shape
        if self.in_place:
            return kernel.memory[self.value] + (kernel.layouts[self.value].offset(start, 0, first) + line * self.line)
        (top, left), right = self.before, self.after[1]
        above = smaller(larger(top - line, 0), self.lines)
        below = larger(smaller(top + shape.height - line, self.lines), above)
        # Everything is written in order with whole vectors: what spills over is overwritten by what comes next.
        with loop(start, stop) as row:
            image = self.memory + (row - start) * self.size
            image.fill(above * self.line + left * self.pitch, self.fill)
            if isinstance(above, Index) or isinstance(below, Index) or above < below:
                with loop(above, below) as y:
                    pixels, pixel = image + (y * self.line + left * self.pitch), (y + line - top) * shape.width
                    self._copy_line(Place(row, pixel, first, channels or shape.channels), pixels)
                    (pixels + shape.width * self.pitch).fill((right + left) * self.pitch, self.fill)
            (image + below * self.line).fill((self.lines - below) * self.line, self.fill)
        return self.memory

    def _copy_line(self, first: Place, memory: Memory) -> None:
        if self.kernel.runs_along(self.shape):
            for x, count in self.kernel.columns(self.shape.width):
                place = Place(first.row, first.pixel + x, 0, count, along=True)
                (memory + x).store(self.kernel.evaluate(self.value, place))
            return
        with loop(0, self.shape.width) as x:
            self._copy(first._replace(pixel=first.pixel + x), memory + x * self.pitch)

    def _copy(self, pixel: Place, memory: Memory) -> None:
        kernel = self.kernel
        row, number, first, channels = pixel[:4]
        for start, width in blocks(channels, kernel.lanes * (1 + self.in_pairs)):
            seen = [
                kernel.evaluate(self.value, Place(row, number, *each)) for each in kernel.vectors(first + start, width)
            ]
            if self.in_pairs:
                (memory + start // 2).store(pairs.along(seen[0], seen[-1]))
            else:
                (memory + start).store(seen[0])
