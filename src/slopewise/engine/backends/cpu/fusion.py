"""Group a program's instructions into kernels.

A kernel has at most one root, which is an operation that is not elementwise. Elementwise values are computed
wherever they are needed, unless they are pinned to a home kernel. A pinned value joins the kernel of its latest
operand when their shapes agree, so it is computed while that operand is in a register, and reaches memory only if
another kernel reads it. Nothing here depends on the number of threads, so neither do the results.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from slopewise.engine.backends.cpu.algorithms import (
    NarrowConvolution,
    NarrowFilterGradient,
    NarrowInputGradient,
    PairedConvolution,
    PairedFilterGradient,
    PairedInputGradient,
    PairedProduct,
    PreparedFilters,
    ReversedFilters,
    WinogradConvolution,
    WinogradFilterGradient,
    WinogradFilters,
    WinogradOfTaps,
)
from slopewise.engine.program import Program
from slopewise.engine.program import operations as op
from slopewise.engine.program.operations import SCALAR, Shape

COSTLY = frozenset({"divide", "sqrt", "exp", "expm1", "log", "log1p", "tanh", "sin", "cos"})
KEPT = op.Elementwise("positive")
INPUTS = op.State, op.Feed, op.Table

# The operands that a root reads straight from memory. It evaluates the others itself, element by element.
STORED_OPERANDS: dict[type, tuple[int, ...]] = {
    op.Product: (0, 1),
    op.Convolution: (1,),
    op.ConvolutionInputGradient: (1,),
    op.ConvolutionFilterGradient: (1,),
    op.Lookup: (1,),
    op.Compare: (0, 1),
    op.Mix: (0, 1),
    NarrowConvolution: (1,),
    NarrowInputGradient: (1,),
    NarrowFilterGradient: (1,),
    PairedProduct: (0, 1),
    PairedConvolution: (1,),
    PairedInputGradient: (1,),
    PairedFilterGradient: (1,),
    ReversedFilters: (0,),
    WinogradFilters: (0,),
    WinogradConvolution: (1,),
    WinogradOfTaps: (1,),
    WinogradFilterGradient: (1,),
}
WRITE_THEIR_OWN = (
    op.ConvolutionFilterGradient,
    op.LookupGradient,
    op.Concatenate,
    op.Reshape,
    op.Shared,
    PreparedFilters,
)


@dataclass(eq=False)
class Group:
    """The instructions of one kernel."""

    number: int
    shape: Shape
    root: int | None = None
    closed: bool = False  # the root writes its own result, so nothing can follow it in this kernel
    pinned: list[int] = field(default_factory=list)
    outputs: dict[str, int] = field(default_factory=dict)
    updates: dict[str, int] = field(default_factory=dict)
    stores: list[int] = field(default_factory=list)  # pinned values that other kernels read
    root_reads: list[int] = field(default_factory=list)
    reads: list[int] = field(default_factory=list)
    root_work: int = 0  # rough counts of vector instructions per element, before and after the root
    work: int = 0
    has_views: bool = False


class Fusion:
    """The kernels of a program, in an order in which they can run."""

    def __init__(self, program: Program) -> None:
        self.instructions = program.instructions
        self.groups: list[Group] = []
        self.home: dict[int, Group] = {}
        uses = Counter(operand for each in self.instructions for operand in set(each.operands))
        uses.update([*program.outputs.values(), *program.updates.values()])
        for value in range(len(self.instructions)):
            self._place(value, shared=uses[value] > 1)
        for value in sorted(program.updates.values()):
            self._pin(value)
        for name, value in program.outputs.items():
            group = self._joinable(value)
            if group is None or (group.root is not None and self._is(group.root, op.Product)):
                group = self._new_group(self.instructions[value].shape)  # a product writes padding rows too
            group.outputs[name] = value
        for group in self.groups:
            self._find_reads(group)
        self._place_updates(program)
        read = {value for group in self.groups for value in group.reads}
        for group in self.groups:
            group.stores = [value for value in group.pinned if value in read]

    def _is(self, value: int, kind: type | tuple[type, ...]) -> bool:
        return isinstance(self.instructions[value].operation, kind)

    def is_view(self, value: int) -> bool:
        """Whether the value is its operand, read at other positions."""
        operation, _, shape = self.instructions[value]
        return isinstance(operation, op.Slice) or (isinstance(operation, op.Reshape) and shape.pixels > 1)

    def _is_inline(self, value: int) -> bool:
        return self._is(value, (op.Elementwise, op.Constant, op.Position, op.Uniform)) or self.is_view(value)

    def _walk(self, values: Iterable[int], before: float = float("inf")) -> tuple[list[int], list[int]]:
        """The values read from memory, and those computed, to get `values` in the kernel numbered `before`."""
        leaves, computed, seen = [], [], set()
        waiting = list(values)[::-1]
        while waiting:
            value = waiting.pop()
            if value in seen:
                continue
            seen.add(value)
            if self._is(value, INPUTS) or (value in self.home and self.home[value].number < before):
                leaves.append(value)
            elif self._is_inline(value):
                computed.append(value)
                waiting.extend(self.instructions[value].operands[::-1])
        return leaves, computed

    def _work(self, computed: list[int]) -> int:
        total = 0
        for operation, _, shape in (self.instructions[value] for value in computed):
            if shape != SCALAR and isinstance(operation, op.Elementwise):
                total += 12 if operation.function in COSTLY else 1
            total += 12 * isinstance(operation, op.Uniform)
        return total

    def _place(self, value: int, shared: bool) -> None:
        operation, operands, shape = self.instructions[value]
        if isinstance(operation, INPUTS):
            return
        if self.is_view(value):
            self._pin(operands[0])
        elif self._is_inline(value):
            for operand in operands:
                if self.instructions[operand].shape not in (shape, SCALAR) and self._worth_pinning(operand, 1):
                    self._pin(operand)  # or it would be computed again for every element that it is broadcast to
            if operation == KEPT or (shared and shape != SCALAR and self._worth_pinning(value, 2)):
                self._pin(value)
        else:
            for position, operand in enumerate(operands):
                free = not isinstance(operation, op.Reduce) and self._joinable(operand) and not self.is_view(operand)
                free = free or (isinstance(operation, op.Concatenate) and shape.pixels > 1 and not position)
                if free or position in STORED_OPERANDS.get(type(operation), ()):
                    self._pin(operand)
            self.home[value] = group = self._new_group(shape, value)
            group.closed = isinstance(operation, WRITE_THEIR_OWN)
            group.pinned.append(value)

    def _worth_pinning(self, value: int, least_reads: int) -> bool:
        """Whether computing it again would be slow, or would read that many values of its own size."""
        operation, _, shape = self.instructions[value]
        if (isinstance(operation, op.Elementwise) and operation.function in op.CONDITIONS) or self.is_view(value):
            return False
        leaves, computed = self._walk([value])
        reads = sum(self.instructions[leaf].shape.size >= shape.size for leaf in leaves)
        return reads >= least_reads or self._work(computed) >= 12

    def _new_group(self, shape: Shape, root: int | None = None) -> Group:
        self.groups.append(Group(len(self.groups), shape, root))
        return self.groups[-1]

    def _joinable(self, value: int) -> Group | None:
        """The existing kernel that could compute this value as well."""
        shape, (leaves, computed) = self.instructions[value].shape, self._walk([value])
        candidates = [self.home[leaf] for leaf in leaves if leaf in self.home]
        if not candidates and any(self._is(each, op.Uniform) for each in computed):
            candidates = self.groups[-1:]  # a dropout mask goes with the layer before it
        group = max(candidates, key=lambda group: group.number, default=None)
        if group is None or group.shape != shape or group.closed:
            return None
        if any(self.is_view(each) and self.home.get(self.instructions[each].operands[0]) is group for each in computed):
            return None  # a view reads other positions, which this kernel may not have written yet
        if shape.channels == 1 and group.root is not None and self._work(computed) >= 12:
            root = self.instructions[group.root].operation
            if isinstance(root, op.Product) and not root.transpose_left:
                return None  # it would spend a whole vector on each row; a kernel of its own fills lanes with rows
        return group

    def _pin(self, value: int) -> None:
        if value not in self.home and not self._is(value, INPUTS):
            group = self._joinable(value) or self._new_group(self.instructions[value].shape)
            self.home[value] = group
            group.pinned.append(value)

    def _find_reads(self, group: Group) -> None:
        operands = () if group.root is None else self.instructions[group.root].operands
        group.root_reads, before = self._walk(operands, group.number)
        leaves, after = self._walk([*group.pinned, *group.outputs.values(), *group.updates.values()], group.number)
        group.reads = list(dict.fromkeys(group.root_reads + leaves))
        group.root_work, group.work = self._work(before), self._work(after)
        group.has_views = any(map(self.is_view, before + after))

    def _place_updates(self, program: Program) -> None:
        """Write new state over the old where no later kernel reads the old; otherwise copy it there at the end."""
        states = {
            each.operation.name: at for at, each in enumerate(self.instructions) if isinstance(each.operation, op.State)
        }
        last_reader = {value: group.number for group in self.groups for value in group.reads}
        for name, value in program.updates.items():
            if value not in self.home:
                raise ValueError(f"The update of {name} must be computed, not copied from an input.")
            group, old = self.home[value], states.get(name, -1)
            if group.closed or last_reader.get(old, -1) > group.number or old in group.root_reads:
                group = self._new_group(group.shape)
                group.reads = [value]
            group.updates[name] = value
