"""A 1x1 convolution of a stored value: one matrix product over the pixels of all its rows, as a transformer has."""

from __future__ import annotations

from slopewise.engine.backends.cpu.kernels.context import Kernel, Work
from slopewise.engine.backends.cpu.kernels.tile import LINE, Ahead, Axis, finish_tile, most_rows, multiply
from slopewise.engine.jit.staging import Integer, larger, loop, smaller

LEFT_FLOATS = 2**16  # of the pixels that meet one panel of filters, so that they stay in the second-level cache
PIXELS_PER_CALL = 256  # so that fetching the filters pays


def suits(kernel: Kernel) -> bool:
    window, x = kernel.operation.window, kernel.operands[0]
    is_pointwise = window.taps == 1 and window.stride == (1, 1) and not any(window.before + window.after)
    return is_pointwise and kernel.is_readable_in_place(x) and kernel.shape.pixels > 1


def pointwise(kernel: Kernel) -> Work:
    shape, panel = kernel.shape, kernel.target.panel
    left, right = (kernel.memory[operand] for operand in kernel.operands)
    left_layout, layout = (kernel.layouts[operand] for operand in kernel.operands)
    inner, pitch = left_layout.shape.channels, left_layout.pitch
    count = min(shape.rows, -(-PIXELS_PER_CALL // shape.pixels))
    height = _height(count * shape.pixels, min(most_rows(min(panel, shape.channels)), shape.pixels, 16))
    tiles = -(-count * shape.pixels // height)
    per_pass = -(-tiles // -(-tiles * height * inner // LEFT_FLOATS))
    total = (kernel.stop - kernel.start) * shape.pixels
    left = left + left_layout.offset(kernel.start)
    part = -(-inner * layout.pitch // per_pass)  # of the next panel, which each tile asks for
    streams = shape.channels > panel and part <= inner * LINE
    with loop(0, total, per_pass * height) as top:
        for first, width in kernel.panels(shape.channels):
            filters = right + layout.offset(0, 0, first)
            with loop(top, smaller(top + per_pass * height, total), height) as at:
                start = larger(smaller(at, total - height), 0)  # the last tile overlaps the one before it
                ahead = None
                if streams:
                    ahead = Ahead(
                        filters + (layout.rows * layout.pitch + (at - top) // height * part), -(-part // inner)
                    )
                rows = [i * pitch for i in range(height)]
                tile = multiply(left + start * pitch, rows, filters, width, [Axis(inner, 1, layout.pitch)], ahead)

                def locate(i: Integer, start: Integer = start) -> tuple[Integer, Integer]:
                    return kernel.start + (start + i) // shape.pixels, (start + i) % shape.pixels

                finish_tile(kernel, tile, first, width, locate)
    cycles = kernel.vectors_in(shape) * inner + kernel.finishing_cycles()
    return Work(cycles, shape.rows, block=count, panels=-(-shape.channels // panel), chains=shape.rows > 1)


def _height(pixels: int, most: int) -> int:
    """The tallest of those that repeat fewest pixels in the last tile."""
    return min(range(most, (2 * most) // 3, -1), key=lambda height: -pixels % height)
