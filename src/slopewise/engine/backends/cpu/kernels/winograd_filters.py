"""Filters in the form that Winograd's method multiplies by: stored whole, or made a few channels at a time."""

from __future__ import annotations

from slopewise.engine.backends.cpu.kernels import winograd_transforms as transforms
from slopewise.engine.backends.cpu.kernels.context import Kernel, Work
from slopewise.engine.backends.cpu.kernels.tile import LINE, pack_transposed
from slopewise.engine.backends.cpu.layout import round_up
from slopewise.engine.jit import pairs
from slopewise.engine.jit.staging import Integer, loop
from slopewise.engine.jit.vectors import Memory

TAPS = 9
Span = tuple[Integer, int]  # the first, and how many


class Taps:
    """The kernel's 3x3 filters, reversed if it goes backward, of which it transforms up to `block` inputs at a time."""

    def __init__(self, kernel: Kernel, value: int, block: int) -> None:
        self.kernel = kernel
        self.memory = kernel.memory[value]
        self.layout = kernel.layouts[value]
        self.rows_per_tap = self.layout.shape.rows // TAPS
        self.tap_size = round_up(block, kernel.lanes) * kernel.target.panel + LINE
        self.turned = kernel.scratch(TAPS * self.tap_size) if kernel.operation.backward else None

    def transform(self, inputs: Span, outputs: Span, result: Memory, point_size: int, pitch: int) -> None:
        """Write a matrix of these inputs by these outputs for each point of a tile."""
        kernel = self.kernel
        tile = kernel.operation.tile
        if self.turned is None:
            source = self.memory + self.layout.offset(inputs[0], 0, outputs[0])
            source_pitch = self.layout.pitch
            tap_size = self.rows_per_tap * source_pitch
        else:
            source = self.turned
            source_pitch = kernel.target.panel
            tap_size = self.tap_size
            with loop(0, TAPS) as tap:
                first_row = tap * self.rows_per_tap + outputs[0]
                reversed_tap = source + (TAPS - 1 - tap) * tap_size
                pack_transposed(self.memory, self.layout, first_row, outputs[1], reversed_tap, inputs)

        def halves_of(channel: Integer, column: Integer) -> list[transforms.Line]:
            taps = [(source + (tap * tap_size + channel * source_pitch + column)).load() for tap in range(TAPS)]
            return [transforms.of_filter(taps[j::3], tile) for j in range(3)]

        together = 1 + kernel.operation.in_pairs
        with loop(0, inputs[1] // together) as row, loop(0, outputs[1], kernel.lanes) as column:
            channels = [halves_of(together * row + each, column) for each in range(together)]
            for i in range(tile + 2):
                lines = [transforms.of_filter([half[i] for half in halves], tile) for halves in channels]
                for j, values in enumerate(zip(*lines, strict=True)):
                    value = pairs.between(*values) if together == 2 else values[0]
                    (result + ((i * (tile + 2) + j) * point_size + row * pitch + column)).store(value)

    def prefetch(self, first_input: Integer, first_output: Integer, part: Integer, parts: int) -> None:
        """Ask for one of so many parts of the square of a panel's width that starts there, in every tap."""
        row, column = (first_input, first_output) if self.turned is None else (first_output, first_input)
        size = round_up(-(-(self.kernel.target.panel**2) // parts), LINE)
        corner = self.memory + (self.layout.offset(row, 0, column) + part * size)
        for tap in range(TAPS):
            for offset in range(0, size, LINE):
                (corner + (tap * self.rows_per_tap * self.layout.pitch + offset)).prefetch(near=False)


def filters(kernel: Kernel) -> Work:
    ((_, result, layout),) = kernel.results
    rows = kernel.shape.rows // (kernel.operation.tile + 2) ** 2
    channels = rows * (1 + kernel.operation.in_pairs)
    taps = Taps(kernel, kernel.operands[0], channels)
    for outputs in kernel.panels(kernel.shape.channels):
        panel = result + layout.offset(0, 0, outputs[0])
        taps.transform((0, channels), outputs, panel, rows * layout.pitch, layout.pitch)
    panels = -(-kernel.shape.channels // kernel.target.panel)
    return Work(6 * kernel.vectors_in(kernel.shape), 1, panels=panels, chains=False, waits=True)
