"""Direct convolution and its input gradient, channels last. A tile is a run of pixels by a panel of filters."""

from __future__ import annotations

from collections.abc import Callable

from slopewise.engine.backends.cpu.algorithms import PairedConvolution, PairedInputGradient
from slopewise.engine.backends.cpu.kernels import pointwise
from slopewise.engine.backends.cpu.kernels.context import Kernel, Place, Work
from slopewise.engine.backends.cpu.kernels.images import PaddedImages, images_per_pass, strip_height
from slopewise.engine.backends.cpu.kernels.phases import phases_of
from slopewise.engine.backends.cpu.kernels.tile import (
    Axis,
    finish_tile,
    multiply,
    pack_pairs,
    pack_transposed,
    tile_height,
)
from slopewise.engine.backends.cpu.layout import round_up
from slopewise.engine.jit.staging import Integer, blocks, larger, loop, smaller
from slopewise.engine.jit.vectors import Memory, vector

PAIRED = PairedConvolution, PairedInputGradient


def _taps_inside(taps: int, first: Integer, limit: Integer, worthwhile: bool) -> tuple[Integer, Integer]:
    """The rows of taps from `first` to `limit`, but at least one. The others would only multiply padding."""
    if not worthwhile:
        return 0, taps
    first = smaller(larger(first, 0), taps - 1)
    return first, larger(smaller(limit, taps), first + 1)


def _sweep(
    kernel: Kernel,
    line: Memory,
    step: int,
    count: int,
    filters: Memory,
    columns: tuple[Integer, int],
    axes: list[Axis],
    locate: Callable[[Integer], tuple[Integer, Integer]],
) -> None:
    """Compute and finish `count` pixels whose windows start `step` apart."""
    for x, height in blocks(count, tile_height(count, columns[1])):
        rows, in_pairs = [i * step for i in range(height)], isinstance(kernel.operation, PAIRED)
        tile = multiply(line + x * step, rows, filters, columns[1], axes, in_pairs=in_pairs)
        finish_tile(kernel, tile, *columns, lambda i, x=x: locate(x + i))  # type: ignore[misc]


def _work(kernel: Kernel, products: int, count: int) -> Work:
    cycles = products + kernel.finishing_cycles()
    panels = -(-kernel.shape.channels // kernel.target.panel)
    # One image cannot be divided by rows, so threads divide its filters.
    return Work(cycles, kernel.shape.rows, block=count, panels=panels, chains=kernel.shape.rows > 1)


def convolution(kernel: Kernel) -> Work:
    if not isinstance(kernel.operation, PAIRED) and pointwise.suits(kernel):
        return pointwise.pointwise(kernel)
    window, shape = kernel.operation.window, kernel.shape
    source, layout = kernel.shape_of(kernel.operands[0]), kernel.layouts[kernel.operands[1]]
    count, channels, pitch = images_per_pass(shape), source.channels, layout.pitch
    strip = shape.height if count > 1 else strip_height(source, window)
    images = PaddedImages.for_strips(kernel, kernel.operands[0], strip, count)
    channels //= 1 + images.in_pairs
    packed = kernel.scratch(window.taps * channels * pitch) if images.in_pairs else None
    across = [Axis(window.size[1], images.pitch, channels * pitch), Axis(channels, 1, pitch)]
    if images.pitch == channels:
        across = [Axis(window.size[1] * channels, 1, pitch)]
    # A 1x1 filter sees no neighbours, so a strip that is always whole is one long line.
    is_pointwise = window.taps == 1 and window.stride == (1, 1) and source.pixels == shape.pixels
    joined = strip if is_pointwise and shape.height % strip == 0 else 1
    with loop(kernel.start, kernel.stop, count) as start, loop(0, shape.height, strip) as top:
        stop = smaller(start + count, kernel.stop)
        corner = images.load(start, stop, line=top * window.stride[0])
        for columns in kernel.panels(shape.channels):
            filters = kernel.memory[kernel.operands[1]] + layout.offset(0, 0, columns[0])
            if packed is not None:
                pack_pairs(filters, pitch, layout.shape.rows, columns[1], packed, pitch)
                filters = packed
            with loop(start, stop) as row, loop(top, smaller(top + strip, shape.height), joined) as y:
                above = window.before[0] - y * window.stride[0]
                first, limit = _taps_inside(window.size[0], above, above + source.height, window.before[0] > 0)
                axes = [Axis(limit, images.line, window.size[1] * channels * pitch, first), *across]
                line = corner + ((row - start) * images.size + (y - top) * (window.stride[0] * images.line))
                step, width = window.stride[1] * images.pitch, joined * shape.width
                _sweep(kernel, line, step, width, filters, columns, axes, lambda x: (row, y * shape.width + x))
    return _work(kernel, kernel.vectors_in(shape) * window.taps * channels, count)


def reversed_filters(kernel: Kernel) -> Work:
    ((_, result, layout),), (source,), taps = kernel.results, kernel.operands, kernel.operation.taps
    channels, panel = kernel.shape.rows // taps, kernel.target.panel
    packed = kernel.scratch(round_up(channels, kernel.lanes) * panel)
    for first, width in kernel.panels(kernel.shape.channels):
        with loop(0, taps) as tap:
            pack_transposed(
                kernel.memory[source], kernel.layouts[source], tap * kernel.shape.channels + first, width, packed
            )
            rows = result + layout.offset((taps - 1 - tap) * channels, 0, first)
            with loop(0, channels) as row, loop(0, width, kernel.lanes) as column:
                (rows + (row * layout.pitch + column)).store((packed + (row * panel + column)).load())
    return Work(
        6 * kernel.vectors_in(kernel.shape), 1, panels=-(-kernel.shape.channels // panel), chains=False, waits=True
    )


def input_gradient(kernel: Kernel) -> Work:
    """Each phase of the stride is a convolution of the output's gradient with some of the taps, transposed."""
    window, shape, panel = kernel.operation.window, kernel.shape, kernel.target.panel
    source, layout = kernel.shape_of(kernel.operands[0]), kernel.layouts[kernel.operands[1]]
    phases, before, after = phases_of(window, shape)
    count, tap_size = images_per_pass(source), round_up(source.channels, kernel.lanes) * panel
    images = PaddedImages(
        kernel, kernel.operands[0], before, after, count, in_pairs=isinstance(kernel.operation, PAIRED)
    )
    packed = kernel.scratch(window.taps * tap_size)
    with loop(kernel.start, kernel.stop, count) as start:
        stop = smaller(start + count, kernel.stop)
        corner = images.load(start, stop)
        for columns in kernel.panels(shape.channels):
            with loop(0, window.taps) as tap:
                first_row = tap * shape.channels + columns[0]
                pack_transposed(
                    kernel.memory[kernel.operands[1]], layout, first_row, columns[1], packed + tap * tap_size
                )
                if images.in_pairs:
                    pack_pairs(
                        packed + tap * tap_size, panel, source.channels, columns[1], packed + tap * tap_size, panel
                    )
            for down, along in phases:
                with loop(start, stop) as row, loop(0, down.count) as y:
                    pixel = (y * window.stride[0] + down.first) * shape.width + along.first

                    def locate(x: Integer, row: Integer = row, pixel: Integer = pixel) -> tuple[Integer, Integer]:
                        return row, pixel + x * window.stride[1]

                    if not down.taps or not along.taps:  # no window saw these pixels
                        with loop(0, along.count) as x:
                            for column in kernel.vectors(*columns):
                                kernel.finish(Place(*locate(x), *column), vector(0.0))
                        continue
                    seen = y + down.output
                    first, limit = _taps_inside(len(down.taps), seen + 1 - source.height, seen + 1, before[0] > 0)
                    axes = [
                        Axis(limit, -images.line, window.stride[0] * window.size[1] * tap_size, first),
                        Axis(len(along.taps), -images.pitch, window.stride[1] * tap_size),
                        Axis(source.channels // (1 + images.in_pairs), 1, panel),
                    ]
                    offset = (seen + before[0]) * images.line + (along.output + before[1]) * images.pitch
                    filters = packed + (down.taps[0] * window.size[1] + along.taps[0]) * tap_size
                    _sweep(
                        kernel,
                        corner + ((row - start) * images.size + offset),
                        images.pitch,
                        along.count,
                        filters,
                        columns,
                        axes,
                        locate,
                    )
    products = (
        kernel.vectors_in(shape._replace(height=source.height, width=source.width)) * window.taps * source.channels
    )
    return _work(kernel, products, count)
