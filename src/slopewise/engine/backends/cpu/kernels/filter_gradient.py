"""The gradient of a convolution's filters. A tile is a run of (tap, input channel) by a panel of filters."""

from __future__ import annotations

from slopewise.engine.backends.cpu.kernels.context import Kernel, Place, Work
from slopewise.engine.backends.cpu.kernels.images import PaddedImages, images_per_pass, strip_height
from slopewise.engine.backends.cpu.kernels.parts import channels_per_task, each_part, is_packed
from slopewise.engine.backends.cpu.kernels.tile import Axis, Tile, most_rows, multiply, tile_height
from slopewise.engine.backends.cpu.layout import round_up
from slopewise.engine.jit.staging import Integer, blocks, current, loop, smaller
from slopewise.engine.jit.vectors import Memory

PIXELS_PER_STRIP = 256  # so that the strip's gradient stays in the first-level cache
PANEL_FLOATS = 4096  # of a packed strip of the gradient, likewise


def _pointwise(kernel: Kernel) -> Work:
    """A plain matrix product over all pixels. Both factors are first copied into the order in which tiles read them."""
    (x, gradient), ((_, _, layout),), panel = kernel.operands, kernel.results, kernel.target.panel
    source, right_layout = kernel.shape_of(x), kernel.layouts[gradient]
    block = channels_per_task(source, kernel.operation)
    height = min(most_rows(panel), kernel.lanes, 12)
    strip = min(PIXELS_PER_STRIP, PANEL_FLOATS // panel)
    tile_size = strip * height + kernel.lanes  # each store is of a whole vector, and spills into the next pixel's place
    lefts, rights = kernel.scratch(-(-block // height) * tile_size), kernel.scratch(strip * panel)
    for first_image, limit, totals, (first, channels) in each_part(kernel, block):
        pixels = (limit - first_image) * source.pixels
        with loop(0, pixels, strip) as top:
            count = smaller(pixels - top, strip)
            with loop(0, count) as at:
                row, pixel = first_image + (top + at) // source.pixels, (top + at) % source.pixels
                for start, size in blocks(channels, height):
                    seen = kernel.evaluate(x, Place(row, pixel, first + start, size))
                    (lefts + (start // height * tile_size + at * height)).store(seen)
            corner = kernel.memory[gradient] + (first_image * right_layout.row_size + top * right_layout.pitch)
            for column, width in blocks(kernel.shape.channels, panel):
                with loop(0, count) as at:
                    for offset, _ in kernel.vectors(0, width):
                        (rights + (at * panel + offset)).store(
                            (corner + (at * right_layout.pitch + column + offset)).load()
                        )
                for start, size in blocks(channels, height):
                    tile = multiply(
                        lefts + start // height * tile_size, range(size), rights, width, [Axis(count, height, panel)]
                    )
                    _add_to(totals + (layout.offset(0, 0, column) + start * layout.pitch), layout.pitch, tile)
    cycles = kernel.vectors_in(kernel.shape_of(gradient)) * source.channels
    return Work(cycles, layout.parts, panels=-(-source.channels // block), chains=False)


def _add_to(totals: Memory, pitch: int, tile: Tile) -> None:
    for i, values in enumerate(tile):
        for j, value in enumerate(values):
            at = totals + (i * pitch + j * current().target.lanes)
            at.store(at.load() + value)


def filter_gradient(kernel: Kernel) -> Work:
    if is_packed(kernel.operation):
        return _pointwise(kernel)
    window, (x, gradient) = kernel.operation.window, kernel.operands
    source, shape, gradient_layout = kernel.shape_of(x), kernel.shape_of(gradient), kernel.layouts[gradient]
    ((_, _, layout),) = kernel.results
    block, per_part, panel = (
        channels_per_task(source, kernel.operation),
        -(-source.rows // layout.parts),
        kernel.target.panel,
    )
    count = min(images_per_pass(shape), per_part)
    strip = max(1, PIXELS_PER_STRIP // shape.width)
    copied = shape.height if count > 1 else min(round_up(strip_height(source, window, block), strip), shape.height)
    images = PaddedImages.for_strips(kernel, x, copied, count, channels=block)

    def add_tile(left: Memory, rows: list[int], right: Memory, width: int, axes: list[Axis], totals: Memory) -> None:
        _add_to(totals, layout.pitch, multiply(left, rows, right, width, axes))

    def add_taps(left: Memory, right: Memory, width: int, axes: list[Axis], totals: Memory, channels: int) -> None:
        # Where memory allows, a tile runs on from one tap into the next.
        runs_on = channels == images.pitch == source.channels
        run, taps = (window.size[1] * channels, 1) if runs_on else (channels, window.size[1])
        if runs_on and window.size[0] * run <= most_rows(width):
            rows = [i * images.line + j for i in range(window.size[0]) for j in range(run)]
            add_tile(left, rows, right, width, axes, totals)
            return
        with loop(0, window.size[0]) as i, loop(0, taps) as j:
            for at, height in blocks(run, tile_height(run, width)):
                row = (i * window.size[1] + j) * source.channels + at
                corner = left + (i * images.line + j * images.pitch + at)
                add_tile(corner, list(range(height)), right, width, axes, totals + row * layout.pitch)

    def add_images(start: Integer, stop: Integer, top: Integer, totals: Memory, first: Integer, channels: int) -> None:
        corner = images.load(start, stop, first, channels, top * window.stride[0])
        with loop(top, smaller(top + copied, shape.height), strip) as y:
            axes = [
                Axis(stop - start if count > 1 else 1, images.size, gradient_layout.row_size),
                Axis(
                    smaller(shape.height - y, strip),
                    window.stride[0] * images.line,
                    shape.width * gradient_layout.pitch,
                ),
                Axis(shape.width, window.stride[1] * images.pitch, gradient_layout.pitch),
            ]
            for column, width in blocks(shape.channels, panel):
                right = kernel.memory[gradient] + gradient_layout.offset(start, y * shape.width, column)
                left = corner + (y - top) * (window.stride[0] * images.line)
                add_taps(left, right, width, axes, totals + layout.offset(0, 0, column), channels)

    for first_image, limit, totals, columns in each_part(kernel, block):
        with loop(first_image, limit, count) as start, loop(0, shape.height, copied) as top:
            add_images(start, smaller(start + count, limit), top, totals, *columns)
    cycles = kernel.vectors_in(shape) * window.taps * source.channels
    return Work(cycles, layout.parts, panels=-(-source.channels // block), chains=False)
