"""From a program to machine code and a schedule. Plans hold no data, so every fit of one network shares one."""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace
from typing import Any

from slopewise.backends.cpu.algorithms import PreparedFilters, choose_algorithms
from slopewise.backends.cpu.exchanges import find_exchanges
from slopewise.backends.cpu.fusion import Fusion, Group
from slopewise.backends.cpu.kernels import WRITERS
from slopewise.backends.cpu.kernels.context import Kernel, Slot, Work
from slopewise.backends.cpu.kernels.filter_gradient import count_parts
from slopewise.backends.cpu.layout import Layout, activation_layout, caller_layout, weight_layout
from slopewise.backends.cpu.memory import MemoryPlan, plan_memory
from slopewise.backends.cpu.sharing import find_hosts
from slopewise.backends.cpu.stages import divide, find_chains, useful_threads
from slopewise.jit.compiler import compile_functions
from slopewise.jit.dispatch import Call, Pointer, Schedule
from slopewise.jit.staging import Index, Source, stage
from slopewise.jit.target import Target
from slopewise.limits import check_memory
from slopewise.program import Program
from slopewise.program import operations as op
from slopewise.program.operations import Shape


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
        elif isinstance(operation, PreparedFilters):
            layouts[value] = weight_layout(shape, target, parts=1)
        elif value in fusion.home:
            layouts[value] = activation_layout(shape, target)
    for value, host in find_hosts(fusion).items():
        layouts[value] = replace(layouts[value], pitch=layouts[host].pitch, host=host)
    return layouts


def stage_kernel(fusion: Fusion, group: Group, layouts: dict[int, Layout], target: Target) -> StagedKernel:
    written = []

    def write(*arguments: Index) -> None:
        kernel = Kernel(fusion, group, layouts, *arguments)
        written.append((WRITERS[type(kernel.operation)](kernel), kernel.slots, kernel.scratch_size))

    return StagedKernel(stage(target, write, 5), *written[0])


class Plan:
    """A compiled program. Its schedule runs on the addresses of the arena, then `states`, `tables`, `feeds` and
    `outputs`, in that order."""

    def __init__(self, program: Program, target: Target, threads: int) -> None:
        program = choose_algorithms(program, target)
        self.fusion = fusion = Fusion(program)
        self.layouts = choose_layouts(fusion, target)
        self.kernels = [stage_kernel(fusion, group, self.layouts, target) for group in fusion.groups]
        works = [kernel.work for kernel in self.kernels]
        chains = find_chains(fusion, works)
        threads = useful_threads(chains, threads)
        memory = plan_memory(fusion, self.layouts, chains, max(kernel.scratch_size for kernel in self.kernels))
        self.arena_size = memory.size(threads)
        check_memory(4 * self.arena_size, "One batch", "Use a smaller batch size, smaller images or a smaller network.")
        self.states: dict[str, Shape] = {name: each.shape for name, each in program.inputs(op.State).items()}
        self.states |= {name: program.instructions[value].shape for name, value in program.updates.items()}
        self.tables, self.feeds = program.inputs(op.Table), program.inputs(op.Feed)
        self.outputs = {name: program.instructions[value].shape for name, value in program.outputs.items()}
        groups: dict[str, dict[str, Any]] = {
            "state": self.states,
            "table": self.tables,
            "feed": self.feeds,
            "output": self.outputs,
        }
        keys = [(kind, name) for kind, names in groups.items() for name in names]
        self._bases = {key: number for number, key in enumerate(keys, 1)}
        # Which feed holds row numbers of which table, so that they can be checked before each run.
        self.lookups = {
            tuple(program.instructions[operand].operation.name for operand in each.operands[:2])  # type: ignore[attr-defined]
            for each in program.instructions
            if isinstance(each.operation, op.Gather)
        }
        self.addresses = compile_functions(target, [kernel.source for kernel in self.kernels])
        self.pointers = [[self._pointer(slot, memory) for slot in kernel.slots] for kernel in self.kernels]
        stages, self._exchanges = divide(chains, works, threads), find_exchanges(fusion, chains, memory)
        for number, exchange in self._exchanges.items():
            call = Call(len(self.addresses), range(0), range(0))
            stages.insert(number + 1, [[[call]], *([] for _ in range(1, threads))])
            self.addresses, self.pointers = [*self.addresses, exchange.address], [*self.pointers, [Pointer(0)]]
        self.schedule = Schedule(target, self.addresses, self.pointers, stages)

    def _pointer(self, slot: Slot, memory: MemoryPlan) -> Pointer:
        kind, key = slot
        if kind == "scratch":
            return Pointer(0, 4 * (memory.shared_size + memory.local_size + key), per_thread=4 * memory.thread_size)
        if kind != "value":
            return Pointer(self._bases[slot], per_step=4 * self.outputs[key].size if kind == "output" else 0)
        if key in memory.shared:
            return Pointer(0, 4 * memory.shared[key])
        if key in memory.local:
            offset, per_row = memory.shared_size + memory.local[key], -self.layouts[key].row_size
            return Pointer(0, 4 * offset, per_thread=4 * memory.thread_size, per_row=4 * per_row)
        operation, _, shape = self.fusion.instructions[key]
        base = self._bases[type(operation).__name__.lower(), operation.name]  # type: ignore[attr-defined]
        return Pointer(base, per_step=4 * shape.size * isinstance(operation, op.Feed))


@functools.lru_cache(maxsize=64)
def plan_program(program: Program, target: Target, threads: int) -> Plan:
    return Plan(program, target, threads)
