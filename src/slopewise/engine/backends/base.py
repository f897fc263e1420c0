"""What every back end offers."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping

import numpy as np

from slopewise.engine.program import Program
from slopewise.engine.program.operations import Shape

CALL_SECONDS = 0.1
ROUND_STEPS = 32  # long calls are a multiple of this, which a back end may compile as one piece
Arrays = Mapping[str, np.ndarray]
Runner = Callable[[Arrays, Arrays, int], dict[str, np.ndarray]]
RowRunner = Callable[[np.ndarray], np.ndarray]  # its result is in float64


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

    def is_finite(self, name: str) -> bool:
        return bool(np.isfinite(self.read(name)).all())

    @abstractmethod
    def prepare(self, program: Program) -> Runner:
        """Compile a program into `run(tables, feeds, steps)`.

        Each feed, and each of the outputs that `run` returns, has one entry per step along its first axis.
        """

    def prepare_row(self, program: Program) -> RowRunner:
        """For a program that reads one row of the table "inputs" and returns a "result"."""
        run = self.prepare(program)
        feeds = {"rows": np.zeros((1, 1), np.int32)}
        return lambda row: run({"inputs": row}, feeds, 1)["result"][0].astype(np.float64)

    def pace(self, steps: int, work: Hashable) -> Iterator[slice]:
        """Cut `steps` steps of some work into calls of about `CALL_SECONDS`, for progress reports and Ctrl-C."""
        done = 0
        while done < steps:
            count, start = min(self._paces.get(work, 1), steps - done), time.perf_counter()
            yield slice(done, done + count)
            done += count
            fitting = max(1, int(count * CALL_SECONDS / (time.perf_counter() - start + 1e-9)))
            self._paces[work] = fitting - fitting % ROUND_STEPS or fitting

    def hold(self, tables: Arrays) -> None:
        """Keep these tables, and no earlier ones, where this back end reads them fastest. They must not change."""
        return


def gathered(tables: Arrays, feeds: Arrays) -> tuple[Arrays, Arrays]:
    """Dense tables of just the rows that the feed "rows" names, and the feeds that read them.

    That is how a back end trains on tables that it cannot read in place: sparse ones, or those too large for a GPU.
    """
    rows = feeds["rows"]
    chosen = {name: table[rows.ravel()] for name, table in tables.items()}
    dense = {name: table if isinstance(table, np.ndarray) else table.toarray() for name, table in chosen.items()}
    return dense, {**feeds, "rows": np.arange(rows.size, dtype=np.int32).reshape(rows.shape)}
