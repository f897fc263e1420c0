"""3x3 convolutions by Winograd's method: up to four times fewer products, which stay the shared tile kernel."""

from __future__ import annotations

from slopewise.engine.backends.cpu.algorithms import WinogradOfTaps
from slopewise.engine.backends.cpu.kernels import winograd_transforms as transforms
from slopewise.engine.backends.cpu.kernels.context import Kernel, Work
from slopewise.engine.backends.cpu.kernels.parts import channels_per_task, each_part
from slopewise.engine.backends.cpu.kernels.tile import Ahead, Axis, most_rows, multiply, tile_height
from slopewise.engine.backends.cpu.kernels.winograd_bands import (
    Bands,
    Lines,
    Pairing,
    Points,
    finish_bands,
    transform_bands,
)
from slopewise.engine.backends.cpu.kernels.winograd_filters import Taps
from slopewise.engine.backends.cpu.layout import round_up
from slopewise.engine.jit.staging import Integer, blocks, loop
from slopewise.engine.jit.vectors import Memory

TILES_PER_PASS = 48  # so that fetching the filters pays, while the transformed tiles stay in cache

TILES_PER_FUSED_PASS = 144  # so that transforming the filters pays too
TILES_PER_SUM = 64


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
    in_pairs = kernel.operation.in_pairs
    pairing = Pairing.CHANNELS if in_pairs else Pairing.NONE
    together = 1 + in_pairs  # channels in one element
    block = together * kernel.target.panel if is_fused else channels
    inputs = Points(kernel, bands, tiles, channels // together, block // together)
    sums = Points(kernel, bands, tiles, panel)
    input_lines = Lines(kernel, bands, channels)
    output_lines = Lines(kernel, bands, panel)
    rows = [i * inputs.pitch for i in range(height)]
    if is_fused:
        taps = Taps(kernel, filters, block)
        factors = Points(kernel, bands, block // together, panel)

    def multiply_stored(count: Integer, first: Integer, width: int) -> None:
        layout = kernel.layouts[filters]
        with loop(0, bands.points) as point, loop(0, count, height) as row:
            right = kernel.memory[filters] + layout.offset(point * (channels // together), 0, first)
            axes = [Axis(channels // together, 1, layout.pitch)]
            products = multiply(inputs.at(point, row), rows, right, width, axes, in_pairs=in_pairs)
            sums.store(point, row, products, kernel.lanes)

    def multiply_fused(count: Integer, first: Integer, width: int) -> None:
        sums.memory.fill(bands.points * sums.size)
        for start, depth in blocks(channels, block):
            taps.transform((start, depth), (first, width), factors.memory, factors.size, factors.pitch)
            with loop(0, bands.points) as point:
                for following in range(block, 2 * block, kernel.target.panel):
                    taps.prefetch(start + following, first, point, bands.points)
                with loop(0, count, height) as row:
                    onto = sums.load(point, row, height, width, kernel.lanes)
                    axes = [Axis(depth // together, 1, factors.pitch)]
                    left = inputs.at(point, row, start // together)
                    ahead = Ahead(left + inputs.size, height)
                    products = multiply(left, rows, factors.at(point, 0), width, axes, ahead, in_pairs, onto)
                    sums.store(point, row, products, kernel.lanes)

    with bands.passes(kernel.start, kernel.stop) as span:
        transform_bands(
            kernel, bands, span, x, kernel.operation.window.before, (0, channels), input_lines, inputs, pairing
        )
        for columns in kernel.panels(shape.channels):
            (multiply_fused if is_fused else multiply_stored)(span[1] * bands.across, *columns)
            finish_bands(kernel, bands, span, columns, output_lines, sums)
    cycles = kernel.vectors_in(shape) * bands.points / tile**2 * (channels + 11) + kernel.finishing_cycles()
    panels = -(-shape.channels // kernel.target.panel)
    return Work(cycles, shape.rows, block=bands.images, panels=panels, chains=shape.rows > 1)


def filter_gradient(kernel: Kernel) -> Work:
    (x, gradient), ((_, _, layout),), tile = kernel.operands, kernel.results, kernel.operation.tile
    source, shape = kernel.shape_of(x), kernel.shape_of(gradient)
    block = channels_per_task(source, kernel.operation)
    bands = Bands(shape, tile, TILES_PER_SUM * (1 + kernel.operation.in_pairs), -(-source.rows // layout.parts))
    in_pairs = kernel.operation.in_pairs
    pairing = Pairing.TILES if in_pairs else Pairing.NONE
    per_band = bands.pairs_across if in_pairs else bands.across
    inputs, slopes = (Points(kernel, bands, bands.per_pass * per_band, each) for each in (block, layout.pitch))
    input_lines, slope_lines = (Lines(kernel, bands, each) for each in (block, layout.pitch))
    sums = Points(kernel, bands, block, layout.pitch)

    def add_panel(count: Integer, channels: int, width: int, totals: Memory) -> None:
        with loop(0, bands.points) as point:
            for at, height in blocks(channels, tile_height(channels, width)):
                axes = [Axis(count, inputs.pitch, slopes.pitch)]
                left = inputs.at(point, 0, at)
                products = multiply(left, range(height), slopes.at(point, 0), width, axes, in_pairs=in_pairs)
                sums.store(point, at, products, kernel.lanes)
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
            transform_bands(
                kernel, bands, span, x, kernel.operation.window.before, columns, input_lines, inputs, pairing
            )
            for column, width in blocks(shape.channels, kernel.target.panel):
                transform_bands(kernel, bands, span, gradient, None, (column, width), slope_lines, slopes, pairing)
                add_panel(span[1] * per_band, columns[1], width, totals + layout.offset(0, 0, column))
    cycles = kernel.vectors_in(shape) * bands.points / tile**2 * (1.1 * source.channels + 11)
    return Work(cycles, layout.parts, panels=-(-source.channels // block), chains=False)
