"""Images on their way into Winograd's products, and out of them.

An image is cut into bands one tile high. A few bands at a time are transformed into a thread's scratch memory,
multiplied point by point, and transformed back, so that nothing but the images and the filters leaves the cache.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum, auto

from slopewise.engine.backends.cpu.kernels import winograd_transforms as transforms
from slopewise.engine.backends.cpu.kernels.context import Kernel, Place
from slopewise.engine.backends.cpu.kernels.tile import Tile
from slopewise.engine.backends.cpu.layout import round_up
from slopewise.engine.jit import maths, pairs
from slopewise.engine.jit.staging import Integer, blocks, larger, less, loop, smaller, when
from slopewise.engine.jit.vectors import Memory, as_vector, vector
from slopewise.engine.program.operations import Shape


class Pairing(Enum):
    """What shares an element in bfloat16: always neighbours along the axis that the product sums over."""

    NONE = auto()
    CHANNELS = auto()
    TILES = auto()


class Bands:
    """How the outputs `y` are cut. Bands are numbered through all the images."""

    def __init__(self, y: Shape, tile: int, wanted: int, images: int) -> None:
        self.tile, self.side, self.points = tile, tile + 2, (tile + 2) ** 2
        self.per_image, self.across = -(-y.height // tile), -(-y.width // tile)
        self.images = max(1, min(images, round(wanted / (self.per_image * self.across))))
        passes = max(1, round(self.per_image * self.across / wanted))
        self.per_pass = -(-self.images * self.per_image // passes)
        self.tiles = self.per_pass * self.across
        self.pairs_across = -(-self.across // 2)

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


def transform_bands(
    kernel: Kernel,
    bands: Bands,
    span: tuple[Integer, Integer],
    value: int,
    before: tuple[int, int] | None,
    columns: tuple[Integer, int],
    lines: Lines,
    result: Points,
    pairing: Pairing,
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
        with loop(0, bands.side) as line:

            def transformed(at: Integer, column: Integer) -> transforms.Line:
                return transform([lines.at(line, at * bands.tile + j, column).load() for j in range(reach)])

            for tile, column, values in _elements(kernel, bands, number, channels, pairing, transformed):
                for j, each in enumerate(values):
                    result.at(line * bands.side + j, tile, column).store(each)


def _elements(
    kernel: Kernel,
    bands: Bands,
    band: Integer,
    channels: int,
    pairing: Pairing,
    transformed: Callable[[Integer, Integer], transforms.Line],
) -> Iterator[tuple[Integer, Integer, transforms.Line]]:
    """Stage a loop over a band's tiles and channels. Yields a row and a column of the points, and their vectors."""
    lanes = kernel.lanes
    if pairing is Pairing.NONE:
        with loop(0, bands.across) as at, loop(0, channels, lanes) as column:
            yield band * bands.across + at, column, transformed(at, column)
    elif pairing is Pairing.CHANNELS:
        with loop(0, bands.across) as at:
            for column, count in blocks(channels, 2 * lanes):
                first = transformed(at, column)
                second = transformed(at, column + lanes) if count > lanes else first
                yield band * bands.across + at, column // 2, list(map(pairs.along, first, second))
    else:
        for at, count in blocks(bands.across, 2):
            with loop(0, channels, lanes) as column:
                first = transformed(at, column)
                second = transformed(at + 1, column) if count == 2 else [vector(0.0)] * bands.side
                yield band * bands.pairs_across + at // 2, column, list(map(pairs.between, first, second))


def finish_bands(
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
