"""Where the time of compiled programs goes, kernel by kernel."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from slopewise.backends.cpu.fusion import Fusion, Group
from slopewise.program import operations as op


class Entry(NamedTuple):
    operation: str
    shapes: str


class Profile:
    """Seconds on any one core, and the floating-point operations that the direct algorithm would need."""

    def __init__(self) -> None:
        self.seconds: Counter[Entry] = Counter()
        self.operations: Counter[Entry] = Counter()
        self._lock = threading.Lock()

    def add(self, fusion: Fusion, seconds: np.ndarray, idle: float, steps: int) -> None:
        with self._lock:
            self.seconds[Entry("waiting", "")] += idle  # type: ignore[assignment]
            for group, spent in zip(fusion.groups, seconds.tolist(), strict=True):
                entry, operations = _describe(fusion, group)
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


def _describe(fusion: Fusion, group: Group) -> tuple[Entry, int]:
    def text(shape: op.Shape) -> str:
        return "x".join(map(str, shape if shape.pixels > 1 else (shape.rows, shape.channels)))

    if group.root is None:
        return Entry("update" if group.updates else "formula", text(group.shape)), 0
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
    name = type(operation).__name__
    if window := getattr(operation, "window", None):
        name += " {}x{}".format(*window.size) + (f"/{window.stride[0]}" if window.stride != (1, 1) else "")
    return Entry(name, f"{text(first)} > {text(shape)}"), 2 * products
