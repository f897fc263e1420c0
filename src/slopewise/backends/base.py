"""What every back end offers."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping

import numpy as np

from slopewise.program import Program
from slopewise.program.operations import Shape

CALL_SECONDS = 0.1
Arrays = Mapping[str, np.ndarray]
Runner = Callable[[Arrays, Arrays, int], dict[str, np.ndarray]]


class Backend(ABC):
    """Holds one model's state, and runs programs on it.

    State that was never written is zero. Programs with no updates may run from several threads at once.
    """

    name: str
    dtype: type[np.floating] = np.float32

    def __init__(self) -> None:
        self._paces: dict[Hashable, int] = {}

    @abstractmethod
    def write(self, name: str, shape: Shape, array: np.ndarray | float) -> None:
        """Set a piece of state, from any array of the same size."""

    @abstractmethod
    def read(self, name: str) -> np.ndarray:
        """A copy of a piece of state, with four axes."""

    @abstractmethod
    def prepare(self, program: Program) -> Runner:
        """Compile a program into `run(tables, feeds, steps)`.

        Each feed, and each of the outputs that `run` returns, has one entry per step along its first axis.
        """

    def pace(self, steps: int, work: Hashable) -> Iterator[slice]:
        """Cut `steps` steps of some work into calls of about `CALL_SECONDS`, for progress reports and Ctrl-C."""
        done = 0
        while done < steps:
            count, start = min(self._paces.get(work, 1), steps - done), time.perf_counter()
            yield slice(done, done + count)
            done += count
            self._paces[work] = max(1, int(count * CALL_SECONDS / (time.perf_counter() - start + 1e-9)))

    def place(self, table: np.ndarray) -> np.ndarray:
        """Put a table where this back end reads it fastest. Pass the result to runners in its stead."""
        return table
