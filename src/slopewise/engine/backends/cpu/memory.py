"""Give every stored value its place in one arena, reusing room whose last reader is done."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from slopewise.engine.backends.cpu.fusion import Fusion
from slopewise.engine.backends.cpu.layout import Layout, round_up
from slopewise.engine.backends.cpu.stages import Chain

# Floats after every array: kernels read whole vectors, and squares of them, past the end of a value.
SLACK = 1024


def _assign(lives: Mapping[int, tuple[int, int, int]]) -> tuple[dict[int, int], int]:
    """Offsets for items of (size, first time, last time), and the room they need. Each takes the first gap."""
    offsets: dict[int, int] = {}
    alive: list[tuple[int, int, int]] = []
    total = 0
    for item, (size, first, last) in sorted(lives.items(), key=lambda entry: (entry[1][1], -entry[1][2])):
        alive = sorted(entry for entry in alive if entry[2] >= first)
        size, offset = round_up(size, 16), 0
        for start, stop, _ in alive:
            if start - offset >= size:
                break
            offset = stop
        offsets[item], total = offset, max(total, offset + size)
        alive.append((offset, offset + size, last))
    return offsets, total


@dataclass(frozen=True)
class MemoryPlan:
    """Offsets in floats. The arena holds the shared values, then for each thread its local values and scratch.

    A value is local if only its own chain reads it. It then needs room for one call's rows, and stays in cache.
    """

    shared: dict[int, int]
    local: dict[int, int]
    shared_size: int
    local_size: int
    thread_size: int

    def size(self, threads: int) -> int:
        return self.shared_size + threads * self.thread_size + SLACK


def plan_memory(fusion: Fusion, layouts: Mapping[int, Layout], chains: Sequence[Chain], scratch: int) -> MemoryPlan:
    chain_of = {kernel: chain for chain in chains for kernel in chain.kernels}
    readers: dict[int, list[int]] = {}
    for group in fusion.groups:
        for value in group.reads:
            readers.setdefault(value, []).append(group.number)
    shared: dict[int, tuple[int, int, int]] = {}
    local, local_size = {}, 0
    hosts = {layout.host for layout in layouts.values()}
    for chain in chains:
        lives = {}
        for kernel in chain.kernels:
            for value in fusion.groups[kernel].stores:
                layout = layouts[value]
                if value not in hosts and not layout.host and all(chain_of[x] is chain for x in readers[value]):
                    lives[value] = layout.room_for(chain.block * layout.row_size), kernel, max(readers[value])
                else:
                    shared[value] = (
                        layout.room_for(layout.size),
                        chain.stage,
                        max(chain_of[x].stage for x in readers[value]),
                    )
        offsets, size = _assign(lives)
        local.update(offsets)
        local_size = max(local_size, size)
    guests = {value: host for value in shared if (host := layouts[value].host)}
    for value, host in guests.items():
        (_, first, last), (size, start, stop) = shared.pop(value), shared[host]
        shared[host] = size, min(first, start), max(last, stop)
    offsets, shared_size = _assign(shared)
    offsets |= {value: offsets[host] for value, host in guests.items()}
    return MemoryPlan(offsets, local, shared_size + 32, local_size, local_size + round_up(scratch, 16) + 32)
