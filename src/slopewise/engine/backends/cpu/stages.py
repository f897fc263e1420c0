"""Order kernels into stages, and divide each stage among threads.

Kernels that need only the same rows of each other's results form a chain. A thread takes a few rows through a
whole chain while they are in its cache, and no barrier comes between. A small network's step is two stages: the
forward and backward pass by rows, then the update by weights.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from slopewise.engine.backends.cpu.fusion import Fusion, Group
from slopewise.engine.backends.cpu.kernels.context import Work
from slopewise.engine.backends.cpu.layout import round_up
from slopewise.engine.jit.dispatch import Call
from slopewise.engine.program import operations as op

CYCLES_PER_THREAD = 8_000  # the least work per stage that pays for one more thread
CYCLES_PER_TASK = 400_000  # longer shares are cut up, so that a fast core can relieve a slow one
LARGE_IMAGE = 8_192  # floats; a tile's worth of larger images would not stay in cache


@dataclass(eq=False)
class Chain:
    """Kernels that run one after another on the same rows. Most that divide by columns are a chain of one."""

    stage: int
    kernels: list[int] = field(default_factory=list)
    unit: int = 1
    block: int = 1  # rows per call
    cycles: float = 0.0


def _kind(fusion: Fusion, group: Group, large_images: bool) -> bool:
    """Kernels chain only with their own kind: large images go one by one, and matrices by tiles."""
    shapes = [group.shape, *(fusion.instructions[value].shape for value in group.reads)]
    return large_images and any(shape.pixels > 1 for shape in shapes)


def _reads_whole(fusion: Fusion, group: Group, value: int) -> bool:
    """Whether the kernel needs every row of this value, though it has as many rows itself."""
    if group.root is None or group.shape.rows == 1:
        return False
    operation, operands, _ = fusion.instructions[group.root]
    by_weights = op.Product, op.Convolution, op.ConvolutionInputGradient, op.Lookup
    return isinstance(operation, by_weights) and value == operands[1]


def find_chains(fusion: Fusion, works: Sequence[Work]) -> list[Chain]:
    """Put each kernel in the earliest stage that its operands, and the readers of what it overwrites, allow."""
    groups = fusion.groups
    large_images = any(group.shape.pixels > 1 and group.shape.size > LARGE_IMAGE * group.shape.rows for group in groups)
    kinds = [(work.rows, _kind(fusion, group, large_images)) for group, work in zip(groups, works, strict=True)]
    chain_of: list[Chain] = []
    last_read: dict[str, int] = {}
    finals: dict[int, int] = {}  # the stage of each sum over processes that waits for the others
    for number, (group, work) in enumerate(zip(groups, works, strict=True)):
        stage, linked = max((last_read.get(name, -1) + 1 for name in group.updates), default=0), []
        for value in group.reads:
            if value in fusion.home:
                source = fusion.home[value].number
                follows = work.chains and works[source].chains and kinds[source] == kinds[number]
                follows = follows and not _reads_whole(fusion, group, value)
                stage = max(
                    stage, max(finals.values()) + 1 if value in finals else chain_of[source].stage + (not follows)
                )
                linked.append(chain_of[source])
        chain = Chain(stage, [number])
        chain_of.append(chain)
        if group.root is not None and getattr(fusion.instructions[group.root].operation, "is_final", False):
            finals[group.root] = stage
        for other in dict.fromkeys(linked):
            if other.stage == stage:
                chain.kernels += other.kernels
        chain.kernels.sort()
        for member in chain.kernels:
            chain_of[member] = chain
        for operation in (fusion.instructions[value].operation for value in group.reads):
            if isinstance(operation, op.State):
                last_read[operation.name] = max(stage, last_read.get(operation.name, -1))
    _postpone(fusion, works, chain_of)
    chains = list(dict.fromkeys(chain_of))
    for chain in chains:
        members = [works[number] for number in chain.kernels]
        chain.unit = math.lcm(*(work.unit for work in members))
        chain.cycles = sum(work.cycles for work in members)
        rows = members[0].rows
        # Light chains take many rows per call, to spread the cost of calling.
        block = max(*(work.block for work in members), math.ceil(2_000 * len(members) * rows / max(chain.cycles, 1)))
        chain.block = round_up(min(block, rows), chain.unit)
    return chains


def _postpone(fusion: Fusion, works: Sequence[Work], chain_of: Sequence[Chain]) -> None:
    """Move each kernel that waits to the stage before its result is read, or its operand overwritten."""
    readers: dict[object, int] = {}
    for group, chain in zip(fusion.groups, chain_of, strict=True):
        for key in (*group.reads, *group.updates):
            readers[key] = min(chain.stage, readers.get(key, chain.stage))
    for group, work, chain in zip(fusion.groups, works, chain_of, strict=True):
        if work.waits:
            names = (getattr(fusion.instructions[value].operation, "name", None) for value in group.reads)
            chain.stage = min(readers[key] for key in (*group.stores, *names) if key in readers) - 1


def useful_threads(chains: Sequence[Chain], threads: int) -> int:
    stages = 1 + max(chain.stage for chain in chains)
    return max(1, min(threads, int(sum(chain.cycles for chain in chains) / stages / CYCLES_PER_THREAD)))


def _cut(length: int, unit: int, pieces: int) -> list[range]:
    units = -(-length // unit)
    pieces = min(pieces, units)
    edges = [min(length, (units * piece + pieces // 2) // pieces * unit) for piece in range(pieces + 1)]
    return [range(start, stop) for start, stop in pairwise(edges)]


def _pieces(chain: Chain, work: Work, threads: int) -> list[list[Call]]:
    """Independent lists of calls that together do the chain's work."""
    shares = max(1, min(threads, int(chain.cycles / (CYCLES_PER_THREAD / 4))))
    each = max(1, min(8, int(chain.cycles / shares / CYCLES_PER_TASK))) if threads > 1 else 1
    if work.chains:
        each = max(1, min(each, work.rows // shares // chain.block))
        return [
            [
                Call(kernel, range(rows.start + part.start, rows.start + part.stop), range(2**31))
                for part in _cut(len(rows), chain.unit, -(-len(rows) // chain.block))
                for kernel in chain.kernels
            ]
            for rows in _cut(work.rows, chain.unit, shares * each)
        ]
    (kernel,), row_units = chain.kernels, -(-work.rows // work.unit)
    if work.panels % shares and work.panels < 4 * shares and row_units >= shares:
        return [[Call(kernel, rows, range(work.panels))] for rows in _cut(work.rows, work.unit, shares * each)]
    columns = _cut(work.panels, 1, shares * each)
    cuts = max(-(-shares // len(columns)), min(shares * each // len(columns), work.rows // work.block))
    return [[Call(kernel, rows, panels)] for panels in columns for rows in _cut(work.rows, work.unit, cuts)]


def divide(chains: Sequence[Chain], works: Sequence[Work], threads: int) -> list[list[list[list[Call]]]]:
    """For each stage and each thread, its tasks."""
    stages: list[list[Chain]] = [[] for _ in range(1 + max(chain.stage for chain in chains))]
    for chain in sorted(chains, key=lambda chain: -chain.cycles):
        stages[chain.stage].append(chain)
    return [_divide_stage(stage, works, threads) for stage in stages]


def _divide_stage(chains: list[Chain], works: Sequence[Work], threads: int) -> list[list[list[Call]]]:
    shares: list[list[list[Call]]] = [[] for _ in range(threads)]
    loads, open_cycles = [0.0] * threads, [math.inf] * threads
    for chain in chains:
        pieces = _pieces(chain, works[chain.kernels[0]], threads)
        cycles = chain.cycles / len(pieces)
        for number, piece in enumerate(pieces):
            # The same rows and columns go to the same thread in every stage, and find their data in its cache.
            thread = number * threads // len(pieces) if len(pieces) >= threads else loads.index(min(loads))
            if open_cycles[thread] + cycles > CYCLES_PER_TASK / 4:
                shares[thread].append([])
                open_cycles[thread] = 0
            shares[thread][-1] += piece
            open_cycles[thread] += cycles
            loads[thread] += cycles
    return shares
