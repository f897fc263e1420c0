"""3x3 convolutions by Winograd's method: up to four times fewer products, which stay the shared tile kernel.

The image is cut into bands one tile high. A few bands at a time are transformed into a thread's scratch memory,
multiplied point by point, and transformed back, so that nothing but the images and the filters leaves the cache.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from slopewise.engine.backends.cpu.algorithms import WinogradOfTaps
from slopewise.engine.backends.cpu.kernels import winograd_transforms as transforms
from slopewise.engine.backends.cpu.kernels.context import Kernel, Place, Work
from slopewise.engine.backends.cpu.kernels.parts import channels_per_task, each_part
from slopewise.engine.backends.cpu.kernels.tile import Ahead, Axis, Tile, most_rows, multiply, tile_height
from slopewise.engine.backends.cpu.kernels.winograd_filters import Taps
from slopewise.engine.backends.cpu.layout import round_up
from slopewise.engine.jit import maths
from slopewise.engine.jit.staging import Integer, blocks, larger, less, loop, smaller, when
from slopewise.engine.jit.vectors import Memory, as_vector, vector
from slopewise.engine.program.operations import Shape

TILES_PER_PASS = 48  # so that fetching the filters pays, while the transformed tiles stay in cache

TILES_PER_FUSED_PASS = 144  # so that transforming the filters pays too
TILES_PER_SUM = 64


class Bands:
    """How the outputs `y` are cut. Bands are numbered through all the images."""

    def __init__(self, y: Shape, tile: int, wanted: int, images: int) -> None:
        self.tile, self.side, self.points = tile, tile + 2, (tile + 2) ** 2
        self.per_image, self.across = -(-y.height // tile), -(-y.width // tile)
        self.images = max(1, min(images, round(wanted / (self.per_image * self.across))))
        passes = max(1, round(self.per_image * self.across / wanted))
        self.per_pass = -(-self.images * self.per_image // passes)
        self.tiles = self.per_pass * self.across

    @contextmanager
    def passes(self, start: Integer, stop: Integer) -> Iterator[tuple[Integer, Integer]]:
        """Stage a loop over the bands of these images. Yields the first band of each pass, and how many it has."""
        with loop(start * self.per_image, stop * self.per_image, self.per_pass) as first:
            yield first, smaller(stop * self.per_image - first, self.per_pass)


class Points:
    """Scratch for a matrix at each point of a tile, with `rows` rows of `channels`.

    With `block`, all that belongs to so many channels lies together.
    """

    def __init__(self, kernel: Kernel, bands: Bands, rows: int, channels: int, block: int | None = None) -> None:
        self.block = block if block and block < channels else None
        self.pitch = round_up(self.block or channels, kernel.lanes)
        self.pitch += 16 * (self.pitch % 128 == 0)
        self.size = rows * self.pitch // 32 * 32 + 48  # an odd number of cache lines spreads the points over the sets
        self.block_size = bands.points * self.size
        self.memory = kernel.scratch(self.block_size * -(-channels // (self.block or channels)))

    def at(self, point: Integer, row: Integer, column: Integer = 0) -> Memory:
        if self.block:
            column = column // self.block * self.block_size + column % self.block
        return self.memory + (point * self.size + row * self.pitch + column)

    def load(self, point: Integer, first_row: Integer, height: int, width: int, lanes: int) -> Tile:
        return [[self.at(point, first_row + i, j).load() for j in range(0, width, lanes)] for i in range(height)]

    def store(self, point: Integer, first_row: Integer, tile: Tile, lanes: int) -> None:
        for i, values in enumerate(tile):
            for j, value in enumerate(values):
                self.at(point, first_row + i, j * lanes).store(value)


class Lines:
    """Scratch for one band that is transformed along one axis only."""

    def __init__(self, kernel: Kernel, bands: Bands, channels: int) -> None:
        self.pitch, self.width = round_up(channels, kernel.lanes), bands.across * bands.tile + 2
        self.size = self.width * self.pitch // 32 * 32 + 48
        self.memory = kernel.scratch(bands.side * self.size)

    def at(self, line: Integer, x: Integer, column: Integer) -> Memory:
        return self.memory + (line * self.size + x * self.pitch + column)


def _transform(
    kernel: Kernel,
    bands: Bands,
    span: tuple[Integer, Integer],
    value: int,
    before: tuple[int, int] | None,
    columns: tuple[Integer, int],
    lines: Lines,
    result: Points,
) -> None:
    """Evaluate some columns of a value over a span of bands, and transform its tiles.

    With `before`, the padding, it is the convolution's input; without, the gradient of its output.
    """
    shape, (first, channels), (top, left) = kernel.shape_of(value), columns, before or (0, 0)
    transform, reach = (transforms.of_input, bands.side) if before else (transforms.of_output_gradient, bands.tile)
    used = (bands.across - 1) * bands.tile + reach
    for start, stop in ((0, left), (left + shape.width, used)):
        if start < stop:
            with loop(0, bands.side) as i, loop(start * lines.pitch, stop * lines.pitch, kernel.lanes) as offset:
                lines.at(i, 0, offset).store(vector(0.0))
    with loop(0, span[1]) as number:
        row, y = (span[0] + number) // bands.per_image, (span[0] + number) % bands.per_image * bands.tile - top
        heights, inside = [], {}
        for i in range(reach):
            heights.append(y + i)
            if i < top or (bands.per_image - 1) * bands.tile + i - top >= shape.height:
                heights[i] = smaller(larger(y + i, 0), shape.height - 1)
                inside[i] = as_vector(y + i).compare("oeq", as_vector(heights[i]))
        with loop(0, shape.width) as x:
            for column, count in kernel.columns(channels):
                seen = [kernel.evaluate(value, Place(row, h * shape.width + x, first + column, count)) for h in heights]
                seen = [maths.where(inside[i], each, 0.0) if i in inside else each for i, each in enumerate(seen)]
                for i, each in enumerate(transform(seen)):
                    lines.at(i, x + left, column).store(each)
        with loop(0, bands.side) as i, loop(0, bands.across) as at, loop(0, channels, kernel.lanes) as column:
            seen = [lines.at(i, at * bands.tile + j, column).load() for j in range(reach)]
            for j, each in enumerate(transform(seen)):
                result.at(i * bands.side + j, number * bands.across + at, column).store(each)


def _finish(
    kernel: Kernel,
    bands: Bands,
    span: tuple[Integer, Integer],
    columns: tuple[Integer, int],
    lines: Lines,
    sums: Points,
) -> None:
    shape = kernel.shape
    with loop(0, span[1]) as number:
        row, y = (span[0] + number) // bands.per_image, (span[0] + number) % bands.per_image * bands.tile
        with loop(0, bands.side) as i, loop(0, bands.across) as at, loop(0, columns[1], kernel.lanes) as column:
            seen = [sums.at(i * bands.side + j, number * bands.across + at, column).load() for j in range(bands.side)]
            for j, each in enumerate(transforms.of_output(seen)):
                lines.at(i, at * bands.tile + j, column).store(each)
        with loop(0, shape.width) as x:
            for column, count in kernel.columns(columns[1]):
                seen = [lines.at(i, x, column).load() for i in range(bands.side)]
                for i, each in enumerate(transforms.of_output(seen)):
                    place = Place(row, (y + i) * shape.width + x, columns[0] + column, count)
                    if (bands.per_image - 1) * bands.tile + i < shape.height:
                        kernel.finish(place, each)
                    else:
                        with when(less(y + i, shape.height)):
                            kernel.finish(place, each)


def _tile_height(bands: Bands, panel: int) -> int:
    most = min(most_rows(panel), 16)
    return min(range(most // 2 + 1, most + 1), key=lambda rows: -(-bands.tiles // rows) * (rows + 0.5))


def convolution(kernel: Kernel) -> Work:
    x, filters = kernel.operands
    shape = kernel.shape
    tile = kernel.operation.tile
    channels = kernel.shape_of(x).channels
    panel = min(kernel.target.panel, round_up(shape.channels, kernel.lanes))
    is_fused = isinstance(kernel.operation, WinogradOfTaps)
    bands = Bands(shape, tile, TILES_PER_FUSED_PASS if is_fused else TILES_PER_PASS, shape.rows)
    height = _tile_height(bands, panel)
    tiles = round_up(bands.tiles, height)
    block = kernel.target.panel if is_fused else channels
    inputs = Points(kernel, bands, tiles, channels, block)
    sums = Points(kernel, bands, tiles, panel)
    input_lines = Lines(kernel, bands, channels)
    output_lines = Lines(kernel, bands, panel)
    rows = [i * inputs.pitch for i in range(height)]
    if is_fused:
        taps = Taps(kernel, filters, block)
        factors = Points(kernel, bands, block, panel)

    def multiply_stored(count: Integer, first: Integer, width: int) -> None:
        layout = kernel.layouts[filters]
        with loop(0, bands.points) as point, loop(0, count, height) as row:
            right = kernel.memory[filters] + layout.offset(point * channels, 0, first)
            products = multiply(inputs.at(point, row), rows, right, width, [Axis(channels, 1, layout.pitch)])
            sums.store(point, row, products, kernel.lanes)

    def multiply_fused(count: Integer, first: Integer, width: int) -> None:
        with loop(0, bands.points * sums.size, kernel.lanes) as offset:
            (sums.memory + offset).store(vector(0.0))
        for start, depth in blocks(channels, block):
            taps.transform((start, depth), (first, width), factors.memory, factors.size, factors.pitch)
            with loop(0, bands.points) as point:
                taps.prefetch(start + block, first, point, bands.points)
                with loop(0, count, height) as row:
                    onto = sums.load(point, row, height, width, kernel.lanes)
                    axes = [Axis(depth, 1, factors.pitch)]
                    left = inputs.at(point, row, start)
                    ahead = Ahead(left + inputs.size, height)
                    products = multiply(left, rows, factors.at(point, 0), width, axes, ahead, onto=onto)
                    sums.store(point, row, products, kernel.lanes)

    with bands.passes(kernel.start, kernel.stop) as span:
        _transform(kernel, bands, span, x, kernel.operation.window.before, (0, channels), input_lines, inputs)
        for columns in kernel.panels(shape.channels):
            (multiply_fused if is_fused else multiply_stored)(span[1] * bands.across, *columns)
            _finish(kernel, bands, span, columns, output_lines, sums)
    cycles = kernel.vectors_in(shape) * bands.points / tile**2 * (channels + 11) + kernel.finishing_cycles()
    panels = -(-shape.channels // kernel.target.panel)
    return Work(cycles, shape.rows, block=bands.images, panels=panels, chains=shape.rows > 1)


def filter_gradient(kernel: Kernel) -> Work:
    (x, gradient), ((_, _, layout),), tile = kernel.operands, kernel.results, kernel.operation.tile
    source, shape = kernel.shape_of(x), kernel.shape_of(gradient)
    block = channels_per_task(source, kernel.operation)
    bands = Bands(shape, tile, TILES_PER_SUM, -(-source.rows // layout.parts))
    inputs, slopes = (Points(kernel, bands, bands.tiles, each) for each in (block, layout.pitch))
    input_lines, slope_lines = (Lines(kernel, bands, each) for each in (block, layout.pitch))
    sums = Points(kernel, bands, block, layout.pitch)

    def add_panel(count: Integer, channels: int, width: int, totals: Memory) -> None:
        with loop(0, bands.points) as point:
            for at, height in blocks(channels, tile_height(channels, width)):
                axis = Axis(count, inputs.pitch, slopes.pitch)
                sums.store(
                    point,
                    at,
                    multiply(inputs.at(point, 0, at), range(height), slopes.at(point, 0), width, [axis]),
                    kernel.lanes,
                )
        with loop(0, channels) as channel, loop(0, width, kernel.lanes) as column:
            halves = [
                transforms.of_filter_gradient(
                    [sums.at(i * bands.side + j, channel, column).load() for j in range(bands.side)]
                )
                for i in range(bands.side)
            ]
            for j in range(3):
                for i, each in enumerate(transforms.of_filter_gradient([half[j] for half in halves])):
                    total = totals + (((3 * i + j) * source.channels + channel) * layout.pitch + column)
                    total.store(total.load() + each)

    for start, stop, totals, columns in each_part(kernel, block):
        with bands.passes(start, stop) as span:
            _transform(kernel, bands, span, x, kernel.operation.window.before, columns, input_lines, inputs)
            for column, width in blocks(shape.channels, kernel.target.panel):
                _transform(kernel, bands, span, gradient, None, (column, width), slope_lines, slopes)
                add_panel(span[1] * bands.across, columns[1], width, totals + layout.offset(0, 0, column))
    cycles = kernel.vectors_in(shape) * bands.points / tile**2 * (1.1 * source.channels + 11)
    return Work(cycles, layout.parts, panels=-(-source.channels // block), chains=False)
