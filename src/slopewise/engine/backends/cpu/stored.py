"""A piece of state, such as a layer's weights, in the order in which kernels read it."""

from __future__ import annotations

from collections.abc import Iterator
from types import EllipsisType

import numpy as np

from slopewise.engine.backends.cpu.layout import Layout

Part = tuple[slice, EllipsisType, slice]


class Stored:
    def __init__(self, layout: Layout, memory: np.ndarray) -> None:
        self.shape = layout.shape
        self.memory = memory
        # Averaging copies the weights in every epoch, and on a small table that is most of the epoch's time.
        self._blocks = list(_blocks(layout, memory))

    def write(self, array: np.ndarray) -> None:
        for part, block in self._blocks:
            block[...] = array[part].reshape(block.shape)

    def read(self) -> np.ndarray:
        array = np.empty(self.shape, np.float32)
        for part, block in self._blocks:
            array[part] = block.reshape(array[part].shape)
        return array

    def is_finite(self) -> bool:
        return all(np.isfinite(block).all() for _, block in self._blocks)


def _blocks(layout: Layout, memory: np.ndarray) -> Iterator[tuple[Part, np.ndarray]]:
    """Parts of the value, each with a view of its memory; a few rows at a time, so that copying stays in cache."""
    rows, height, width, channels = layout.shape
    panels = np.moveaxis(memory[: layout.size].reshape(-1, layout.rows, height, width, layout.pitch), 0, 3)
    step = layout.panel or channels
    band = max(16, 2**16 // channels)
    whole, rest = divmod(channels, step)
    for start in range(0, rows, band):
        lines = slice(start, min(start + band, rows))
        if whole:
            yield (lines, ..., slice(whole * step)), panels[lines, :, :, :whole, :step]
        if rest:
            yield (lines, ..., slice(whole * step, None)), panels[lines, :, :, whole, :rest]
