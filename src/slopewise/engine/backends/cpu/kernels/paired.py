"""Products in bfloat16. Both factors are first rounded into scratch memory, in pairs along the axis that is summed."""

from __future__ import annotations

from slopewise.engine.backends.cpu.kernels.context import Kernel, Work
from slopewise.engine.backends.cpu.kernels.filter_gradient import PIXELS_PER_STRIP
from slopewise.engine.backends.cpu.kernels.images import PaddedImages, images_per_pass
from slopewise.engine.backends.cpu.kernels.parts import channels_per_task, each_part
from slopewise.engine.backends.cpu.kernels.product import ROWS_PER_PASS, work_of
from slopewise.engine.backends.cpu.kernels.tile import (
    Axis,
    finish_tile,
    multiply,
    pack_pairs,
    pack_transposed,
    tile_height,
)
from slopewise.engine.backends.cpu.layout import round_up
from slopewise.engine.jit import maths, pairs
from slopewise.engine.jit.staging import Integer, blocks, loop, smaller
from slopewise.engine.jit.vectors import Memory, as_vector, vector


def _pair_along(kernel: Kernel, source: Memory, length: int, result: Memory) -> None:
    for start, width in blocks(length, 2 * kernel.lanes):
        parts = [(source + at).load(count) for at, count in kernel.vectors(start, width)]
        (result + start // 2).store(pairs.along(*[*parts, vector(0.0)][:2]))


def product(kernel: Kernel) -> Work:
    operation, shape, panel, height = kernel.operation, kernel.shape, kernel.target.panel, kernel.target.tile_rows
    left, right = (kernel.memory[operand] for operand in kernel.operands)
    left_layout, right_layout = (kernel.layouts[operand] for operand in kernel.operands)
    is_turned = operation.transpose_left
    inner = left_layout.shape.rows if is_turned else left_layout.shape.channels
    turns, per_pass = -(-inner // 2), round_up(min(ROWS_PER_PASS, shape.rows), height)
    pitch = round_up(per_pass if is_turned else turns, 2 * kernel.lanes) + kernel.lanes  # an odd number of cache lines
    lefts, rights = kernel.scratch((turns if is_turned else per_pass) * pitch), kernel.scratch(turns * panel)
    turned = kernel.scratch(round_up(inner, kernel.lanes) * panel) if operation.transpose_right else None
    row_stride, turn_stride = (1, pitch) if is_turned else (pitch, 1)
    with loop(kernel.start, kernel.stop, per_pass) as top:
        count = smaller(kernel.stop - top, per_pass)
        if is_turned:
            pack_pairs(left + top, left_layout.pitch, inner, count, lefts, pitch)
        else:
            with loop(0, count) as row:
                _pair_along(kernel, left + (top + row) * left_layout.pitch, inner, lefts + row * pitch)
        for first, width in kernel.panels(shape.channels):
            if turned is None:
                pack_pairs(right + right_layout.offset(0, 0, first), right_layout.pitch, inner, width, rights, panel)
            else:
                pack_transposed(right, right_layout, first, width, turned)
                pack_pairs(turned, panel, inner, width, rights, panel)
            with loop(0, count, height) as row:
                rows, axis = [i * row_stride for i in range(height)], Axis(turns, turn_stride, panel)
                tile = multiply(lefts + row * row_stride, rows, rights, width, [axis], in_pairs=True)
                finish_tile(kernel, tile, first, width, lambda i, row=row: (top + row + i, 0))  # type: ignore[misc]
    return work_of(kernel, inner)


def filter_gradient(kernel: Kernel) -> Work:
    """Each pixel is paired with the one below it, since a tap's shift along the line then splits no pair."""
    window, (x, gradient), panel, lanes = kernel.operation.window, kernel.operands, kernel.target.panel, kernel.lanes
    source, shape, gradient_layout = kernel.shape_of(x), kernel.shape_of(gradient), kernel.layouts[gradient]
    ((_, _, layout),), (down, across) = kernel.results, window.stride
    block = channels_per_task(source, kernel.operation)
    count = min(images_per_pass(shape), -(-source.rows // layout.parts))
    strip = min(round_up(max(1, 2 * PIXELS_PER_STRIP // shape.width), 2), shape.height)
    images = PaddedImages.for_strips(kernel, x, strip, count, channels=block)
    seen, pitch = (shape.width - 1) * across + window.size[1], round_up(block, lanes)
    line, right_line = seen * pitch, shape.width * panel
    size, right_size = ((strip - 1) * down + window.size[0]) * line, -(-strip // 2) * right_line
    lefts, rights = kernel.scratch(count * size), kernel.scratch(count * right_size)

    def pair_inputs(corner: Memory, number: Integer, height: Integer, channels: int) -> None:
        last = (height - 1) * down + window.size[0] - 1
        with loop(0, number) as image, loop(0, last + 1, 2 * down if window.size[0] == 1 else 1) as y:
            # Past the last line any finite numbers will do, since their gradient is zero.
            upper, lower = (corner + (image * images.size + at * images.line) for at in (y, smaller(y + down, last)))
            with loop(0, seen) as column, loop(0, channels, lanes) as at:
                both = pairs.between(*((each + (column * images.pitch + at)).load() for each in (upper, lower)))
                (lefts + (image * size + y * line + column * pitch + at)).store(both)

    def pair_gradients(corner: Memory, number: Integer, height: Integer, width: int) -> None:
        with loop(0, number) as image, loop(0, (height + 1) // 2) as y:
            upper, lower = (
                corner + (image * gradient_layout.row_size + at * (shape.width * gradient_layout.pitch))
                for at in (2 * y, smaller(2 * y + 1, height - 1))
            )
            is_real = as_vector(2 * y + 1) < as_vector(height)
            with loop(0, shape.width) as column:
                for at, _ in kernel.vectors(0, width):
                    a, b = ((each + (column * gradient_layout.pitch + at)).load() for each in (upper, lower))
                    place = image * right_size + y * right_line + column * panel + at
                    (rights + place).store(pairs.between(a, maths.where(is_real, b, 0.0)))

    def add_taps(axes: list[Axis], totals: Memory, channels: int, width: int) -> None:
        with loop(0, window.size[0]) as i, loop(0, window.size[1]) as j:
            for at, height in blocks(channels, tile_height(channels, width)):
                tile = multiply(lefts + (i * line + j * pitch + at), range(height), rights, width, axes, in_pairs=True)
                for row, values in enumerate(tile):
                    start = totals + ((i * window.size[1] + j) * source.channels + at + row) * layout.pitch
                    for column, value in enumerate(values):
                        (start + column * lanes).store((start + column * lanes).load() + value)

    for first_image, limit, totals, (first, channels) in each_part(kernel, block):
        with loop(first_image, limit, count) as start, loop(0, shape.height, strip) as top:
            number, height = smaller(limit - start, count), smaller(shape.height - top, strip)
            pair_inputs(images.load(start, start + number, first, channels, top * down), number, height, channels)
            axes = [
                Axis(number if count > 1 else 1, size, right_size),
                Axis((height + 1) // 2, 2 * down * line, right_line),
                Axis(shape.width, across * pitch, panel),
            ]
            for column, width in blocks(shape.channels, panel):
                corner = kernel.memory[gradient] + gradient_layout.offset(start, top * shape.width, column)
                pair_gradients(corner, number, height, width)
                add_taps(axes, totals + layout.offset(0, 0, column), channels, width)
    cycles = kernel.vectors_in(shape) * window.taps * source.channels / 2
    return Work(cycles, layout.parts, panels=-(-source.channels // block), chains=False)
