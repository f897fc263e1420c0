"""Convolutions with too few channels to fill a vector. They fill its lanes from the width."""

from __future__ import annotations

from slopewise.engine.backends.cpu.kernels.context import Kernel, Place, Work
from slopewise.engine.backends.cpu.kernels.images import PaddedImages, images_per_pass, strip_height
from slopewise.engine.backends.cpu.kernels.parts import each_part
from slopewise.engine.backends.cpu.kernels.phases import phases_of
from slopewise.engine.backends.cpu.kernels.tile import Axis, multiply, pack_transposed, tile_height
from slopewise.engine.backends.cpu.layout import round_up
from slopewise.engine.jit.staging import Integer, blocks, larger, less, loop, smaller, when
from slopewise.engine.jit.vectors import Memory, vector


def _wide_taps(kernel: Kernel) -> int:
    """How many columns the windows of one vector's pixels see."""
    window = kernel.operation.window
    taps: int = window.size[1] + (kernel.operation.pixels - 1) * window.stride[1]
    return taps


def convolution(kernel: Kernel) -> Work:
    """A vector holds the results of neighbouring pixels. Each has a copy of the filters, shifted by its place."""
    x, filters = kernel.operands
    window = kernel.operation.window
    pixels = kernel.operation.pixels
    shape = kernel.shape
    lanes = kernel.lanes
    channels = kernel.shape_of(x).channels
    wide = _wide_taps(kernel)
    strip = strip_height(kernel.shape_of(x), window)
    images = PaddedImages.for_strips(kernel, x, strip)
    shifted = kernel.scratch(window.size[0] * wide * channels * lanes)
    groups = shape.width // pixels
    sums = kernel.scratch(strip * shape.width * shape.channels + lanes)

    shifted.fill(window.size[0] * wide * channels * lanes)
    with loop(0, window.size[0]) as i, loop(0, window.size[1] * channels) as j:
        weights = (kernel.memory[filters] + kernel.layouts[filters].offset(i * window.size[1] * channels + j)).load()
        for pixel in range(pixels):
            copy = (i * wide + pixel * window.stride[1]) * channels + j
            (shifted + (copy * lanes + pixel * shape.channels)).store(weights, shape.channels)

    axes = [
        Axis(window.size[0], images.line, wide * channels * lanes),
        Axis(wide, images.pitch, channels * lanes),
        Axis(channels, 1, lanes),
    ]
    step = pixels * window.stride[1] * images.pitch
    with loop(kernel.start, kernel.stop) as row, loop(0, shape.height, strip) as top:
        corner = images.load(row, row + 1, line=top * window.stride[0])
        lines = smaller(strip, shape.height - top)
        with loop(0, lines) as y:
            for first, height in blocks(groups, tile_height(groups, lanes)):
                left = corner + (y * (window.stride[0] * images.line) + first * step)
                tile = multiply(left, [i * step for i in range(height)], shifted, lanes, axes)
                for i, (values,) in enumerate(tile):  # what spills over is overwritten by what comes next
                    (sums + (y * groups + first + i) * (pixels * shape.channels)).store(values)
        with loop(0, lines * shape.width) as number:
            place = Place(row, top * shape.width + number, 0, shape.channels)
            kernel.finish(place, (sums + number * shape.channels).load())
    products = shape.rows * shape.height * groups * window.size[0] * wide * channels
    return Work(products + kernel.finishing_cycles(), shape.rows)


def filter_gradient(kernel: Kernel) -> Work:
    """The gradient of the shifted copies of `convolution`, which are then added up."""
    x, gradient = kernel.operands
    ((_, _, layout),) = kernel.results
    window = kernel.operation.window
    pixels = kernel.operation.pixels
    shape = kernel.shape_of(gradient)
    lanes = kernel.lanes
    channels = kernel.shape_of(x).channels
    wide = _wide_taps(kernel)
    strip = strip_height(kernel.shape_of(x), window)
    images = PaddedImages.for_strips(kernel, x, strip)
    slopes = PaddedImages(kernel, gradient, (0, 0), (0, 0), lines=strip, is_packed=True)
    taps = [
        i * images.line + j * images.pitch + channel
        for i in range(window.size[0])
        for j in range(wide)
        for channel in range(channels)
    ]
    height = tile_height(len(taps), lanes)
    shifted = kernel.scratch(len(taps) * lanes)

    def add_strip(row: Integer, top: Integer) -> None:
        left = images.load(row, row + 1, line=top * window.stride[0])
        right = slopes.load(row, row + 1, line=top)
        axes = [
            Axis(smaller(strip, shape.height - top), window.stride[0] * images.line, slopes.line),
            Axis(shape.width // pixels, pixels * window.stride[1] * images.pitch, pixels * shape.channels),
        ]
        for first in range(0, len(taps), height):
            for number, (values,) in enumerate(multiply(left, taps[first : first + height], right, lanes, axes), first):
                total = shifted + number * lanes
                total.store(total.load() + values)

    for start, stop, totals, _ in each_part(kernel, channels):
        shifted.fill(len(taps) * lanes)
        with loop(start, stop) as row, loop(0, shape.height, strip) as top:
            add_strip(row, top)
        with loop(0, window.size[0]) as i, loop(0, window.size[1] * channels) as j:
            total = vector(0.0)
            for pixel in range(pixels):
                copy = (i * wide + pixel * window.stride[1]) * channels + j
                total += (shifted + (copy * lanes + pixel * shape.channels)).load()
            (totals + (i * window.size[1] * channels + j) * layout.pitch).store(total)
    return Work(shape.rows * shape.pixels // pixels * len(taps), layout.parts, chains=False)


def input_gradient(kernel: Kernel) -> Work:
    """A vector holds what one output pixel passes to a whole line of its window. Each input pixel then collects."""
    gradient, filters = kernel.operands
    window = kernel.operation.window
    shape = kernel.shape
    panel = kernel.target.panel
    source = kernel.shape_of(gradient)
    run = window.size[1] * shape.channels
    pitch = round_up(run, kernel.lanes)
    phases, before, after = phases_of(window, shape)
    images = PaddedImages(kernel, gradient, (0, 0), (0, 0))
    tap_size = round_up(source.channels, kernel.lanes) * panel
    packed = kernel.scratch(-(-run // panel) * window.size[0] * tap_size)
    line = (before[1] + source.width + after[1]) * pitch
    passed = kernel.scratch(shape.height * line + kernel.lanes)

    for column, width in blocks(run, panel):
        with loop(0, window.size[0]) as i:
            result = packed + (column // panel * window.size[0] + i) * tap_size
            pack_transposed(kernel.memory[filters], kernel.layouts[filters], i * run + column, width, result)
    passed.fill(shape.height * line)  # the borders, and the lines that no window saw, stay zero

    def pass_line(corner: Memory, taps: range, seen: Integer, result: Memory) -> None:
        first = larger(seen + 1 - source.height, 0)
        limit = smaller(seen + 1, len(taps))
        axes = [Axis(limit, -images.line, window.stride[0] * tap_size, first), Axis(source.channels, 1, panel)]
        with when(less(first, limit)):
            for column, width in blocks(run, panel):
                right = packed + (column // panel * window.size[0] + taps[0]) * tap_size
                for x, height in blocks(source.width, tile_height(source.width, width)):
                    left = corner + (seen * images.line + x * images.pitch)
                    tile = multiply(left, [i * images.pitch for i in range(height)], right, width, axes)
                    for i, values in enumerate(tile):
                        for j, value in enumerate(values):
                            (result + ((before[1] + x + i) * pitch + column + j * kernel.lanes)).store(value)

    with loop(kernel.start, kernel.stop) as row:
        corner = images.load(row, row + 1)
        for down in dict.fromkeys(down for down, _ in phases if down.taps):
            with loop(0, down.count) as y:
                pass_line(corner, down.taps, y + down.output, passed + (y * window.stride[0] + down.first) * line)
        for along in dict.fromkeys(along for _, along in phases):
            with loop(0, shape.height) as y, loop(0, along.count) as x:
                total = vector(0.0)
                for number, tap in enumerate(along.taps):
                    output = before[1] + along.output + x - number
                    total += (passed + (y * line + output * pitch + tap * shape.channels)).load()
                pixel = y * shape.width + x * window.stride[1] + along.first
                kernel.finish(Place(row, pixel, 0, shape.channels), total)
    products = source.size * window.size[0] * pitch // kernel.lanes
    return Work(products + kernel.finishing_cycles(), shape.rows, block=images_per_pass(source))
