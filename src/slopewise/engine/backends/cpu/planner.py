"""From a program to machine code and a timetable."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

from slopewise.engine.backends.cpu.algorithms import PreparedFilters, choose_algorithms
from slopewise.engine.backends.cpu.exchanges import find_exchanges
from slopewise.engine.backends.cpu.fusion import Fusion, Group
from slopewise.engine.backends.cpu.halving import find_halved
from slopewise.engine.backends.cpu.kernels import WRITERS
from slopewise.engine.backends.cpu.kernels.context import Kernel, Slot, Work
from slopewise.engine.backends.cpu.kernels.parts import count_parts
from slopewise.engine.backends.cpu.layout import Layout, activation_layout, caller_layout, weight_layout
from slopewise.engine.backends.cpu.memory import MemoryPlan, plan_memory
from slopewise.engine.backends.cpu.plan import Plan, check_arena
from slopewise.engine.backends.cpu.profile import describe
from slopewise.engine.backends.cpu.sharing import find_hosts
from slopewise.engine.backends.cpu.stages import divide, find_chains, useful_threads
from slopewise.engine.jit.compiler import compile_symbols
from slopewise.engine.jit.dispatch import Call, Pointer, Timetable
from slopewise.engine.jit.staging import Index, Source, stage
from slopewise.engine.jit.target import Target
from slopewise.engine.program import Program
from slopewise.engine.program import operations as op


@dataclass(frozen=True)
class StagedKernel:
    source: Source
    work: Work
    slots: list[Slot]
    scratch_size: int


def choose_layouts(fusion: Fusion, target: Target) -> dict[int, Layout]:
    layouts = {}
    for value, (operation, operands, shape) in enumerate(fusion.instructions):
        if isinstance(operation, op.State):
            layouts[value] = weight_layout(shape, target)
        elif isinstance(operation, op.Feed | op.Shared):
            layouts[value] = caller_layout(shape)
        elif isinstance(operation, op.ConvolutionFilterGradient):
            parts = count_parts(fusion.instructions[operands[0]].shape, operation)
            layouts[value] = weight_layout(shape, target, parts)
        elif isinstance(operation, PreparedFilters | op.LookupGradient):
            layouts[value] = weight_layout(shape, target, parts=1)
        elif value in fusion.home:
            layouts[value] = activation_layout(shape, target)
    for value, host in find_hosts(fusion).items():
        layouts[value] = replace(layouts[value], pitch=layouts[host].pitch, host=host)
    if target.in_pairs:
        for value in find_halved(fusion, layouts):
            layouts[value] = replace(layouts[value], is_halved=True)
    return layouts


def stage_kernel(fusion: Fusion, group: Group, layouts: dict[int, Layout], target: Target) -> StagedKernel:
    written = []

    def write(*arguments: Index) -> None:
        kernel = Kernel(fusion, group, layouts, *arguments)
        written.append((WRITERS[type(kernel.operation)](kernel), kernel.slots, kernel.scratch_size))

    return StagedKernel(stage(target, write, 5), *written[0])


def plan_program(program: Program, target: Target, threads: int) -> Plan:
    program = choose_algorithms(program, target)
    fusion = Fusion(program)
    layouts = choose_layouts(fusion, target)
    kernels = [stage_kernel(fusion, group, layouts, target) for group in fusion.groups]
    works = [kernel.work for kernel in kernels]
    chains = find_chains(fusion, works)
    threads = useful_threads(chains, threads)
    memory = plan_memory(fusion, layouts, chains, max(kernel.scratch_size for kernel in kernels))
    check_arena(memory.size(threads))  # before the time is spent on compiling

    places = _Places(program, fusion, layouts, memory)
    pointers = [[places.pointer(slot) for slot in kernel.slots] for kernel in kernels]
    stages = divide(chains, works, threads)
    exchanges = find_exchanges(fusion, chains, memory)
    for after in exchanges:
        call = Call(len(pointers), range(0), range(0))
        stages.insert(after + 1, [[[call]], *([] for _ in range(1, threads))])
        pointers.append([Pointer(0)])
    return Plan(
        arena_size=memory.size(threads),
        states=places.states,
        tables=places.tables,
        feeds=places.feeds,
        outputs=places.outputs,
        lookups=_lookups(program),
        kernels=compile_symbols(target, [kernel.source for kernel in kernels]),
        descriptions=[describe(fusion, group) for group in fusion.groups],
        exchanges=list(exchanges.values()),
        timetable=Timetable.of(pointers, stages),
    )


def _lookups(program: Program) -> set[tuple[str, str]]:
    lookups = set()
    for operation, operands, _ in program.instructions:
        if isinstance(operation, op.Gather):
            table, rows = (program.instructions[operand].operation for operand in operands[:2])
            assert isinstance(table, op.Table) and isinstance(rows, op.Feed)
            lookups.add((table.name, rows.name))
    return lookups


class _Places:
    """Where each of the kernels' operands lies: in the arena, or in an array that the caller gives."""

    def __init__(self, program: Program, fusion: Fusion, layouts: dict[int, Layout], memory: MemoryPlan) -> None:
        self.fusion, self.layouts, self.memory = fusion, layouts, memory
        self.states = {name: each.shape for name, each in program.inputs(op.State).items()}
        self.states |= {name: program.instructions[value].shape for name, value in program.updates.items()}
        self.tables = program.inputs(op.Table)
        self.feeds = program.inputs(op.Feed)
        self.outputs = {name: program.instructions[value].shape for name, value in program.outputs.items()}
        groups: dict[str, Iterable[str]] = {
            "state": self.states,
            "table": self.tables,
            "feed": self.feeds,
            "output": self.outputs,
        }
        keys = [(kind, name) for kind, names in groups.items() for name in names]
        self._bases = {key: number for number, key in enumerate(keys, 1)}

    def pointer(self, slot: Slot) -> Pointer:
        kind, key = slot
        memory = self.memory
        if kind == "scratch":
            return Pointer(0, 4 * (memory.shared_size + memory.local_size + key), per_thread=4 * memory.thread_size)
        if kind != "value":
            return Pointer(self._bases[slot], per_step=4 * self.outputs[key].size if kind == "output" else 0)
        if key in memory.shared:
            return Pointer(0, 4 * memory.shared[key])
        if key in memory.local:
            offset = memory.shared_size + memory.local[key]
            row_bytes = self.layouts[key].element_bytes * self.layouts[key].row_size
            return Pointer(0, 4 * offset, per_thread=4 * memory.thread_size, per_row=-row_bytes)
        operation, _, shape = self.fusion.instructions[key]
        assert isinstance(operation, op.State | op.Table | op.Feed)
        base = self._bases[type(operation).__name__.lower(), operation.name]
        return Pointer(base, per_step=4 * shape.size if isinstance(operation, op.Feed) else 0)
