"""Choose each convolution's algorithm, by a cost model of its shapes and never by timing, so that results repeat."""

from __future__ import annotations

from dataclasses import dataclass

from slopewise.engine.backends.cpu.layout import round_up
from slopewise.engine.jit.target import Target
from slopewise.engine.program import Program, Value
from slopewise.engine.program import operations as op
from slopewise.engine.program.operations import Shape, Window, matrix

CACHED_FLOATS = 2**20  # transformed filters beyond this size are not stored: they would go to main memory and back
MOST_NARROW_INPUTS = 150  # numbers in a window; the narrow filter gradient is unrolled over them
MOST_PASSED_VECTORS = 2**13  # of one image's narrow input gradient, which should stay in the second-level cache
LEAST_PAIRED = 16  # on a shorter side, rounding the factors would take as long as it saves


@dataclass(frozen=True)
class PreparedFilters(op.Operation):
    """(filters) -> filters in the form that some algorithm multiplies by."""


@dataclass(frozen=True)
class ReversedFilters(PreparedFilters):
    """The taps reversed, and inputs and outputs swapped. With stride 1, the input's gradient convolves with these."""

    taps: int


@dataclass(frozen=True)
class WinogradFilters(PreparedFilters):
    """A matrix with one row per (point of a tile, input channel); of the reversed filters, if `backward`."""

    tile: int
    in_pairs: bool  # two input channels share a row, in bfloat16
    backward: bool


@dataclass(frozen=True)
class WinogradConvolution(op.Convolution):
    """(x, transformed filters) -> y, in squares of `tile` pixels a side."""

    tile: int
    in_pairs: bool  # the transformed factors are rounded to bfloat16


@dataclass(frozen=True)
class WinogradOfTaps(WinogradConvolution):
    """(x, filters) -> y. It transforms the filters, reversed if `backward`, a few channels at a time as it goes."""

    backward: bool


@dataclass(frozen=True)
class WinogradFilterGradient(op.ConvolutionFilterGradient):
    tile: int
    in_pairs: bool


@dataclass(frozen=True)
class NarrowConvolution(op.Convolution):
    """This and the next hold the few channels of so many neighbouring output `pixels` in one vector."""

    pixels: int


@dataclass(frozen=True)
class NarrowFilterGradient(op.ConvolutionFilterGradient):
    pixels: int


@dataclass(frozen=True)
class NarrowInputGradient(op.ConvolutionInputGradient):
    """It holds the few channels of a line of taps in one vector."""


@dataclass(frozen=True)
class PairedProduct(op.Product):
    """This and the next three round their factors to bfloat16, and sum in float32."""


@dataclass(frozen=True)
class PairedConvolution(op.Convolution):
    pass


@dataclass(frozen=True)
class PairedInputGradient(op.ConvolutionInputGradient):
    pass


@dataclass(frozen=True)
class PairedFilterGradient(op.ConvolutionFilterGradient):
    pass


def _pairs_pay(channels: int, y: Shape, target: Target) -> bool:
    return target.in_pairs and channels % 2 == 0 and min(channels, y.channels, y.pixels) >= LEAST_PAIRED


def best_tile(window: Window, channels: int, y: Shape, target: Target) -> int | None:
    """The side of the Winograd tile that takes fewest cycles, or None where the direct product does."""
    if window.size != (3, 3) or window.stride != (1, 1) or max(window.before + window.after) > 2:
        return None
    inputs, outputs = (-(-count // target.lanes) for count in (channels, y.channels))
    pace = 0.55 if _pairs_pay(channels, y, target) else 1.0
    cycles: dict[int | None, float] = {None: 0.85 * pace * y.rows * y.pixels * 9 * channels * outputs}
    for tile in (2, 4):
        points, tiles = (tile + 2) ** 2, y.rows * -(-y.height // tile) * -(-y.width // tile)
        per_filter = 10 if points * channels * y.channels > CACHED_FLOATS else 6
        cycles[tile] = points * (
            tiles * (pace * channels * outputs + 6 * inputs + 5 * outputs) + per_filter * channels * outputs
        )
    return min(cycles, key=cycles.__getitem__)


def pixels_per_vector(window: Window, channels: int, y: Shape, target: Target) -> int:
    """How many output pixels should share a vector. Their windows must overlap, or nothing would be saved."""
    if window.taps * channels > MOST_NARROW_INPUTS or window.stride[1] >= window.size[1]:
        return 1
    fitting = range(1, target.lanes // y.channels + 1)
    return max((pixels for pixels in fitting if y.width % pixels == 0), default=1)


def _taps_share_vectors(window: Window, x: Shape, target: Target) -> bool:
    vectors = -(-window.size[1] * x.channels // target.lanes)
    return x.channels < target.lanes and vectors < window.size[1] and x.pixels * vectors <= MOST_PASSED_VECTORS


def _convolve(x: Value, filters: Value, window: Window, y: Shape, target: Target, backward: bool) -> Value:
    if tile := best_tile(window, x.shape.channels, y, target):
        in_pairs = _pairs_pay(x.shape.channels, y, target)
        transformed = matrix((tile + 2) ** 2 * x.shape.channels // (1 + in_pairs), y.channels)
        if transformed.size > CACHED_FLOATS:
            return Value(WinogradOfTaps(window, tile, in_pairs, backward), (x, filters), y)
        filters = Value(WinogradFilters(tile, in_pairs, backward), (filters,), transformed)
        return Value(WinogradConvolution(window, tile, in_pairs), (x, filters), y)
    if backward:
        filters = Value(ReversedFilters(window.taps), (filters,), matrix(window.taps * x.shape.channels, y.channels))
    return Value(
        (PairedConvolution if _pairs_pay(x.shape.channels, y, target) else op.Convolution)(window), (x, filters), y
    )


def _chosen(operation: op.Operation, operands: tuple[Value, ...], shape: Shape, target: Target) -> Value:
    match operation:
        case op.Convolution(window):
            if (pixels := pixels_per_vector(window, operands[0].shape.channels, shape, target)) > 1:
                return Value(NarrowConvolution(window, pixels), operands, shape)
            return _convolve(operands[0], operands[1], window, shape, target, backward=False)
        case op.ConvolutionInputGradient(window) if _taps_share_vectors(window, shape, target):
            operation = NarrowInputGradient(window)
        case op.ConvolutionInputGradient(Window(size, (1, 1), before, after)):
            before, after = ((size[0] - 1 - down, size[1] - 1 - across) for down, across in (before, after))
            if min(before + after) >= 0:
                return _convolve(
                    operands[0], operands[1], Window(size, (1, 1), before, after), shape, target, backward=True
                )
        case op.ConvolutionInputGradient(window) if _pairs_pay(operands[0].shape.channels, shape, target):
            operation = PairedInputGradient(window)
        case op.ConvolutionFilterGradient(window):
            if (pixels := pixels_per_vector(window, operands[0].shape.channels, operands[1].shape, target)) > 1:
                operation = NarrowFilterGradient(window, pixels)
            elif tile := best_tile(window, operands[0].shape.channels, operands[1].shape, target):
                # It pairs neighbouring tiles, so any number of channels will do.
                in_pairs = _pairs_pay(round_up(operands[0].shape.channels, 2), operands[1].shape, target)
                operation = WinogradFilterGradient(window, tile, in_pairs)
            elif _pairs_pay(operands[0].shape.channels, operands[1].shape, target):
                operation = PairedFilterGradient(window)
        case op.Product(left, right) if target.in_pairs:
            if min(shape.channels, *(each.shape.rows for each in operands), operands[0].shape.channels) >= LEAST_PAIRED:
                operation = PairedProduct(left, right)
    return Value(operation, operands, shape)


def choose_algorithms(program: Program, target: Target) -> Program:
    """The same program, with operations of this back end's own where they are faster."""
    if not target.in_pairs and not any(isinstance(each.operation, op.Convolution) for each in program.instructions):
        return program
    values: list[Value] = []
    for operation, operands, shape in program.instructions:
        values.append(_chosen(operation, tuple(values[at] for at in operands), shape, target))
    return Program(*({name: values[at] for name, at in group.items()} for group in (program.outputs, program.updates)))
