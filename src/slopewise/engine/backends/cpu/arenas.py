"""The memory in which programs keep their values during one call."""

from __future__ import annotations

import weakref
from typing import NamedTuple

import numpy as np

from slopewise.engine.backends.cpu.layout import aligned_zeros


class Arena(NamedTuple):
    memory: np.ndarray
    address: int


class Arenas:
    """One program's. Concurrent calls each take their own."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._idle: list[Arena] = []

    def take(self) -> Arena:
        try:
            return self._idle.pop()
        except IndexError:
            memory = aligned_zeros(self.size)
            return Arena(memory, memory.ctypes.data)

    def put_back(self, arena: Arena) -> None:
        self._idle.append(arena)

    @property
    def has_idle(self) -> bool:
        return bool(self._idle)


class Lender:
    """Lets a back end's smaller programs run in its largest one's memory, since fresh pages are slow to come by.

    It holds that memory weakly, so that a fitted model does not keep what only its training needed.
    """

    def __init__(self) -> None:
        self._largest: weakref.ref[Arenas] | None = None

    def arenas_for(self, own: Arenas) -> Arenas:
        largest = self._largest() if self._largest else None
        if largest is None or largest.size < own.size:
            self._largest = weakref.ref(own)
            return own
        return largest if largest.has_idle else own
