"""What every kernel writer gets: its operands' memory, and the formulas fused before and after its root."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from slopewise.engine.backends.cpu.fusion import Fusion, Group
from slopewise.engine.backends.cpu.layout import Layout, caller_layout, round_up, weight_layout
from slopewise.engine.jit import maths, pairs
from slopewise.engine.jit.staging import Index, Integer, blocks, current, larger, less, loop, smaller, when
from slopewise.engine.jit.vectors import Memory, Vector, as_vector, lane_numbers, shuffle, vector
from slopewise.engine.program import operations as op
from slopewise.engine.program.operations import SCALAR, Shape

ELEMENTS = {"float32": "float", "int32": "i32", "uint8": "i8"}
WIDTH = -1  # among a formula's known values, the width of the image that its pixel numbers refer to
Slot = tuple[str, Any]  # ("value", number), ("output", name), ("state", name) or ("scratch", offset)


class Place(NamedTuple):
    """Where a vector lies: `count` channels from `column`.

    Where there is one channel, it may instead run `down` so many rows, or `along` so many pixels of one line.
    """

    row: Integer
    pixel: Integer
    column: Integer
    count: int  # type: ignore[assignment]
    down: bool = False
    along: bool = False

    @property
    def axis(self) -> int:
        if self.down:
            return 0
        return 2 if self.along else 3


@dataclass(frozen=True)
class Work:
    """How a kernel's work may be divided. It is called with a range of rows and a range of panels."""

    cycles: float  # a rough cost, for balancing threads
    rows: int
    unit: int = 1  # a range of rows starts on a multiple of this
    block: int = 1  # rows per call that make it efficient
    panels: int = 1
    chains: bool = True  # each row needs only the same row of earlier values, so no barrier need come between
    waits: bool = False  # its result is large, so it runs just before that is needed rather than as early as it can


class Kernel:
    """The kernel of one group, while it is staged."""

    def __init__(self, fusion: Fusion, group: Group, layouts: Mapping[int, Layout], *arguments: Index) -> None:
        self.fusion, self.group, self.layouts = fusion, group, layouts
        self.target, self.shape = current().target, group.shape
        self.lanes = self.target.lanes
        pointers, self.start, self.stop, self.first_panel, self.panel_limit = arguments
        self._pointers = Memory.at(pointers, "i64")
        self.operation: Any = None if group.root is None else fusion.instructions[group.root].operation
        self.operands = () if group.root is None else fusion.instructions[group.root].operands
        self.slots: list[Slot] = []
        self.scratch_size = 0
        self.stores_whole_vectors = True  # where a pixel's padding has room for them
        self.memory = {
            value: self._pointer(("value", value), getattr(fusion.instructions[value].operation, "dtype", "float32"))
            for value in group.reads
        }
        self.results = [
            *((value, self._pointer(("value", value)), layouts[value]) for value in group.stores),
            *(
                (value, self._pointer(("output", name)), caller_layout(self.shape))
                for name, value in group.outputs.items()
            ),
            *(
                (value, self._pointer(("state", name)), weight_layout(self.shape, self.target))
                for name, value in group.updates.items()
            ),
        ]
        # Scalars are loaded once, here: LLVM could not know that stores leave them alone.
        self._scalars = {
            value: self.load(value, Place(0, 0, 0, 1))
            for value, memory in self.memory.items()
            if self.shape_of(value) == SCALAR and memory.element == "float" and value in layouts
        }

    def _pointer(self, slot: Slot, dtype: str = "float32") -> Memory:
        self.slots.append(slot)
        address = (self._pointers + (len(self.slots) - 1)).integer()
        kind, key = slot
        if kind == "value" and key in self.layouts and self.layouts[key].is_halved:
            return pairs.HalvedMemory(Memory.at(address).name, "i16")
        return Memory.at(address, ELEMENTS[dtype])

    def scratch(self, size: int) -> Memory:
        """Room for `size` floats that belongs to the running thread. Ask before any loop begins."""
        memory = self._pointer(("scratch", self.scratch_size))
        self.scratch_size += round_up(size, 16) + 16
        return memory

    def shape_of(self, value: int) -> Shape:
        return self.fusion.instructions[value].shape

    def is_readable_in_place(self, value: int) -> bool:
        """Whether a tile can take its numbers straight from memory."""
        return value in self.memory and not self.layouts[value].exact and not self.layouts[value].is_halved

    def vectors_in(self, shape: Shape) -> int:
        return shape.rows * shape.pixels * -(-shape.channels // self.lanes)

    def finishing_cycles(self) -> float:
        return self.vectors_in(self.shape) * (self.group.work / 2 + len(self.group.reads) + 2 * len(self.results))

    def runs_down(self, shape: Shape) -> bool:
        """Whether vectors can run down the rows of this shape, as it is one column and all its arrays are packed."""
        layouts = [self.layouts[value] for value in self.group.reads if value in self.layouts]
        layouts += [layout for _, _, layout in self.results]
        columns = [layout for layout in layouts if layout.shape == shape]
        if self.group.has_views:
            return False
        return shape.size == shape.rows > 1 and all(layout.pitch == 1 and not layout.exact for layout in columns)

    def runs_along(self, shape: Shape) -> bool:
        """Whether vectors can run along the lines of these images, as they have one channel and are packed."""
        if shape.channels > 1 or shape.width == 1 or self.group.has_views:
            return False
        layouts = [self.layouts[value] for value in self.group.reads if value in self.layouts]
        layouts += [layout for _, _, layout in self.results]
        return all(layout.pitch == 1 for layout in layouts if layout.shape.channels == 1 < layout.shape.pixels)

    def columns(self, width: int) -> Iterator[tuple[Integer, int]]:
        """Stage a loop over the vectors of `width` channels. Yields the first channel and the count of each."""
        return blocks(width, self.lanes)

    def vectors(self, column: Integer, width: int) -> list[tuple[Integer, int]]:
        """Like `columns`, unrolled, for a few vectors from `column` on."""
        return [(column + at, min(self.lanes, width - at)) for at in range(0, width, self.lanes)]

    def panels(self, width: int, panel: int | None = None) -> Iterator[tuple[Integer, int]]:
        """Stage a loop over this call's panels of `width` columns. Yields the first column and the width of each."""
        panel = panel or self.target.panel
        whole, rest = divmod(width, panel)
        if width <= panel:
            yield 0, width
            return
        with loop(self.first_panel, smaller(self.panel_limit, whole)) as number:
            yield number * panel, panel
        if rest:
            with when(less(larger(self.first_panel, whole), self.panel_limit)):
                yield whole * panel, rest

    def load(self, value: int, place: Place) -> Vector:
        layout = self.layouts[value]
        at = self.memory[value] + layout.offset(place.row, place.pixel, place.column)
        if layout.shape.channels == 1 and layout.shape[place.axis] == 1:
            parts = [(at + part * layout.part_size).broadcast() for part in range(layout.parts)]
        else:
            count = place.count if layout.exact else None
            parts = [(at + part * layout.part_size).load(count) for part in range(layout.parts)]
        return sum(parts[1:], parts[0])

    def store(self, memory: Memory, layout: Layout, place: Place, value: Vector) -> None:
        room = self.stores_whole_vectors and place.axis == 3 and not layout.exact and layout.pitch % self.lanes == 0
        (memory + layout.offset(place.row, place.pixel, place.column)).store(value, None if room else place.count)

    def evaluate(self, value: int, place: Place, known: dict[int, Any] | None = None) -> Any:
        """Stage the formula for one vector of a value."""
        known = {WIDTH: self.shape_of(value).width} if known is None else known
        if value not in known:
            known[value] = self._scalars.get(value) or self._compute(value, place, known)
        return known[value]

    def _compute(self, value: int, place: Place, known: dict[int, Any]) -> Any:
        operation, operands, shape = self.fusion.instructions[value]
        if value in self.memory:
            return self.load(value, place)
        match operation:
            case op.Elementwise(function):
                return maths.FUNCTIONS[function](*(self.evaluate(operand, place, known) for operand in operands))
            case op.Constant(number):
                return vector(number)
            case op.Position(axis) if shape.size > 1:
                index = (place.row, place.pixel // known[WIDTH], place.pixel % known[WIDTH], place.column)[axis]
                return as_vector(index) + lane_numbers() if axis == place.axis else as_vector(index)
            case op.Position():
                return vector(0.0)
            case op.Uniform():
                counter = caller_layout(shape).offset(place.row, place.pixel, place.column) + operation.first
                numbers = maths.uniform(self.memory[operands[0]].integer() + operation.salt, counter, op.MIXING)
                return numbers if shape[place.axis] > 1 else shuffle(numbers, numbers, [0] * self.lanes)
            case op.Slice(start):
                column = start if shape.channels == 1 else place.column + start  # one channel is broadcast
                at = self._view(operands[0], place.row, place.pixel, column)
            case _:
                at = self._view(operands[0], place.row, 0, caller_layout(shape).offset(0, place.pixel, place.column))
        return at.broadcast() if shape.channels == 1 else at.load()

    def _view(self, value: int, row: Integer, pixel: Integer, column: Integer) -> Memory:
        return self.memory[value] + self.layouts[value].offset(row, pixel, column)

    def finish(self, place: Place, root: Vector | None = None) -> None:
        """Stage all that follows the root, for one vector. Loads come before stores, since state changes in place."""
        known: dict[int, Any] = {WIDTH: self.shape.width}
        if self.group.root is not None:
            known[self.group.root] = root
        values = [self.evaluate(value, place, known) for value, _, _ in self.results]
        for (_, memory, layout), value in zip(self.results, values, strict=True):
            self.store(memory, layout, place, value)
