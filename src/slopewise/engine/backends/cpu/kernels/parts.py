"""How threads divide the gradient of a convolution's filters.

They divide the input channels and, where that gives too few tasks, the images. The images are then cut into
a number of parts that the shapes alone decide, and whoever reads the gradient adds the parts in order.
"""

from __future__ import annotations

from collections.abc import Iterator

from slopewise.engine.backends.cpu.algorithms import NarrowFilterGradient, WinogradFilterGradient
from slopewise.engine.backends.cpu.kernels.context import Kernel
from slopewise.engine.jit.staging import Integer, loop, smaller
from slopewise.engine.jit.vectors import Memory
from slopewise.engine.program.operations import ConvolutionFilterGradient, Shape, Window

TASKS = 16
LEAST_PIXELS_PER_PART = 768  # with fewer, adding up the parts would cost about as much as computing them
PACKED_CHANNELS = 192  # of a 1x1 filter; a multiple of every tile's height, which fits the second-level cache


def is_packed(operation: ConvolutionFilterGradient) -> bool:
    return type(operation) is ConvolutionFilterGradient and operation.window == Window((1, 1))


def channels_per_task(x: Shape, operation: ConvolutionFilterGradient) -> int:
    if isinstance(operation, NarrowFilterGradient):
        return x.channels
    if is_packed(operation):
        return min(x.channels, PACKED_CHANNELS)
    block = 64 if operation.window.taps == 1 or isinstance(operation, WinogradFilterGradient) else 32
    return x.channels if x.channels < 2 * block else block


def count_parts(x: Shape, operation: ConvolutionFilterGradient) -> int:
    wanted = -(-TASKS // -(-x.channels // channels_per_task(x, operation)))
    wanted = max(1, min(wanted, x.rows * x.pixels // LEAST_PIXELS_PER_PART))
    return -(-x.rows // -(-x.rows // wanted))


def each_part(kernel: Kernel, block: int) -> Iterator[tuple[Integer, Integer, Memory, tuple[Integer, int]]]:
    """Stage a loop over this call's tasks. Yields the range of images, their zeroed totals, and the input channels."""
    source, ((_, result, layout),) = kernel.shape_of(kernel.operands[0]), kernel.results
    per_part, taps = -(-source.rows // layout.parts), kernel.operation.window.taps
    with loop(kernel.start, kernel.stop) as part:
        for first, channels in kernel.panels(source.channels, block):
            totals = result + (part * layout.part_size + first * layout.pitch)
            with loop(0, kernel.shape.channels, kernel.target.panel) as column, loop(0, taps) as tap:
                rows = totals + (layout.offset(0, 0, column) + tap * (source.channels * layout.pitch))
                rows.fill(channels * layout.pitch)
            yield part * per_part, smaller((part + 1) * per_part, source.rows), totals, (first, channels)
