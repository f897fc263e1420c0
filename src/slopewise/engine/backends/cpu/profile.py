"""Where the time of compiled programs goes, kernel by kernel."""

from __future__ import annotations

import ctypes
import itertools
import math
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from slopewise.engine.backends.cpu.fusion import Fusion, Group
from slopewise.engine.backends.cpu.kernels.tile import Axis, multiply
from slopewise.engine.backends.cpu.layout import aligned_zeros
from slopewise.engine.jit.compiler import compile_functions
from slopewise.engine.jit.staging import Index, loop, stage
from slopewise.engine.jit.target import host_target
from slopewise.engine.jit.vectors import Memory
from slopewise.engine.program import operations as op


class Entry(NamedTuple):
    operation: str
    shapes: str


class Description(NamedTuple):
    entry: Entry
    operations: int  # in one step


class Profile:
    """Seconds on any one core, and the floating-point operations that the direct algorithm would need."""

    def __init__(self) -> None:
        self.seconds: Counter[Entry] = Counter()
        self.operations: Counter[Entry] = Counter()
        self._lock = threading.Lock()

    def add(self, kernels: Sequence[Description], seconds: np.ndarray, idle: float, steps: int) -> None:
        with self._lock:
            self.seconds[Entry("waiting", "")] += idle  # type: ignore[assignment]
            for (entry, operations), spent in zip(kernels, seconds.tolist(), strict=True):
                self.seconds[entry] += spent
                self.operations[entry] += steps * operations


active: list[Profile] = []


@contextmanager
def profiling() -> Iterator[Profile]:
    """Profile all that any thread runs on the CPU back end meanwhile."""
    active.append(profile := Profile())
    try:
        yield profile
    finally:
        active.remove(profile)


def measure_peak() -> float:
    """The floating-point operations a second that one core does on a tile whose operands stay in its nearest cache."""
    target, inner, turns = host_target(), 64, 20_000

    def write(at: Index) -> None:
        memory = Memory.at(at, "float")
        with loop(0, turns):
            axes = [Axis(inner, target.tile_rows, target.panel)]
            tile = multiply(memory, range(target.tile_rows), memory, target.panel, axes)
            for number, value in enumerate(itertools.chain(*tile)):
                (memory + number * target.lanes).store(value)

    (address,), memory, best = compile_functions(target, [stage(target, write, 1)]), aligned_zeros(2**14), math.inf
    for _ in range(10):
        start = time.perf_counter()
        ctypes.CFUNCTYPE(None, ctypes.c_int64)(address)(memory.ctypes.data)
        best = min(best, time.perf_counter() - start)
    return 2 * turns * inner * target.tile_rows * target.panel / best


def describe(fusion: Fusion, group: Group) -> Description:
    def text(shape: op.Shape) -> str:
        return "x".join(map(str, shape if shape.pixels > 1 else (shape.rows, shape.channels)))

    if group.root is None:
        return Description(Entry("update" if group.updates else "formula", text(group.shape)), 0)
    operation, operands, shape = fusion.instructions[group.root]
    first, last = (fusion.instructions[operands[at]].shape for at in (0, -1))
    products = 0
    if isinstance(operation, op.Product):
        products = shape.size * (first.rows if operation.transpose_left else first.channels)
    elif isinstance(operation, op.Convolution):
        products = shape.size * operation.window.taps * first.channels
    elif isinstance(operation, op.ConvolutionInputGradient):
        products = first.size * last.rows
    elif isinstance(operation, op.ConvolutionFilterGradient):
        products = last.size * shape.rows
    elif isinstance(operation, op.Compare | op.Mix):
        products = last.size * last.pixels
    name = type(operation).__name__
    if window := getattr(operation, "window", None):
        name += " {}x{}".format(*window.size) + (f"/{window.stride[0]}" if window.stride != (1, 1) else "")
    return Description(Entry(name, f"{text(first)} > {text(shape)}"), 2 * products)
