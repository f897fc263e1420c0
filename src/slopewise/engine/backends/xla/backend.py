"""State and data resident on a JAX device, and many steps in one compiled scan."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax import lax

from slopewise.engine.backends.base import ROUND_STEPS, Arrays, Backend, Runner, gathered
from slopewise.engine.backends.xla.lowering import Lowering
from slopewise.engine.formulas.functions import Array
from slopewise.engine.program import Program
from slopewise.engine.program import operations as op
from slopewise.engine.program.operations import Shape

LONG_STEP = 2**25  # numbers computed; such a step hides the cost of its launch, and a scan would only compile twice
RESIDENT_SHARE = 0.5  # of the device's free memory, that the data may take


def _find_device(name: str) -> Any:
    if name == "xla":
        return jax.devices()[0]
    try:
        return jax.devices("cuda")[0]
    except RuntimeError as error:
        raise OSError(
            "device='cuda' found no NVIDIA GPU. Check that nvidia-smi lists one, and install JAX's CUDA support: "
            "pip install 'slopewise[cuda]'"
        ) from error


def _feeds_of(program: Program) -> list[tuple[op.Feed, int]]:
    return [(each.operation, each.shape.size) for each in program.instructions if isinstance(each.operation, op.Feed)]


@functools.lru_cache(maxsize=64)
def _compiled(program: Program) -> Callable[..., Any]:
    """(changing state, fixed state, tables, packed feeds) -> (changing state, outputs), for a scan of steps."""
    lowering, feeds = Lowering(), _feeds_of(program)

    def run(changing: dict[str, Array], fixed: dict[str, Array], tables: dict[str, Array], packed: Array) -> Any:
        def step(state: dict[str, Array], words: Array) -> Any:
            fed, start = {}, 0
            for feed, size in feeds:
                fed[feed.name], start = lax.bitcast_convert_type(words[start : start + size], feed.dtype), start + size
            outputs, updates = lowering.step(program, {op.State: fixed | state, op.Feed: fed, op.Table: tables})
            return updates, outputs

        return lax.scan(step, changing, packed)

    # No buffer is donated: Ctrl-C, or a prediction from another thread, would then meet weights that are deleted.
    return jax.jit(run)


@dataclass(eq=False)
class _Resident:
    """A table and its copy on a device. While this lives, no other array can have the table's id."""

    table: np.ndarray
    copy: Array


# Members share one copy of the data. It is freed when the last of them lets go.
_residents = weakref.WeakValueDictionary[tuple[str, int], _Resident]()


class XlaBackend(Backend):
    def __init__(self, name: str = "xla") -> None:
        super().__init__()
        self.name, self.device = name, _find_device(name)
        self._state: dict[str, Array] = {}
        self._resident: dict[int, _Resident] = {}

    def write(self, name: str, shape: Shape, array: np.ndarray | float) -> None:
        self._state[name] = jax.device_put(np.array(array, np.float32).reshape(shape), self.device)

    def read(self, name: str) -> np.ndarray:
        return np.array(self._state[name])

    def hold(self, tables: Arrays) -> None:
        self._resident = {}
        arrays = list(tables.values())
        if not all(isinstance(each, np.ndarray) for each in arrays):
            return
        shared = {id(each): _residents.get((self.name, id(each))) for each in arrays}
        memory = self.device.memory_stats() or {}
        room = RESIDENT_SHARE * (memory.get("bytes_limit", np.inf) - memory.get("bytes_in_use", 0))
        if sum(each.nbytes for each in arrays if shared[id(each)] is None) > room:
            return
        for each in arrays:
            resident = shared[id(each)] or _Resident(each, jax.device_put(each, self.device).block_until_ready())
            self._resident[id(each)] = resident
            _residents[self.name, id(each)] = resident

    def prepare(self, program: Program) -> Runner:
        shapes = {name: each.shape for name, each in program.inputs(op.State).items()}
        shapes |= {name: program.instructions[value].shape for name, value in program.updates.items()}
        for name in shapes.keys() - self._state.keys():
            self.write(name, shapes[name], np.zeros(shapes[name]))
        function, feed_kinds, table_kinds = _compiled(program), _feeds_of(program), program.inputs(op.Table)
        scan = 1 if sum(each.shape.size for each in program.instructions) > LONG_STEP else ROUND_STEPS

        def launch(tables: Arrays, feeds: Arrays, steps: int) -> dict[str, Array]:
            if all(id(table) in self._resident for table in tables.values()):
                tables = {name: self._resident[id(table)].copy for name, table in tables.items()}
            else:
                tables, feeds = gathered(tables, feeds)
            # One array, since each transfer to a GPU costs as much as a small network's step.
            words = [
                np.asarray(feeds[feed.name], feed.dtype).reshape(steps, -1).view(np.int32) for feed, _ in feed_kinds
            ]
            changing = {name: self._state[name] for name in program.updates}
            fixed = {name: self._state[name] for name in shapes if name not in changing}
            packed = np.hstack([*words, np.zeros((steps, 1), np.int32)])
            with jax.default_device(self.device):
                changed, outputs = function(changing, fixed, tables, packed)
            self._state.update(changed)
            # One launch is queued while the one before it runs. More would each hold a copy of the weights.
            jax.block_until_ready(changing)
            return outputs

        def run(tables: Arrays, feeds: Arrays, steps: int) -> dict[str, np.ndarray]:
            tables, whole = {name: tables[name] for name in table_kinds}, steps - steps % scan
            spans = [*((at, scan) for at in range(0, whole, scan)), *((at, 1) for at in range(whole, steps))]
            # The results are fetched only after the last.
            results = jax.device_get(
                [
                    launch(tables, {name: feed[at : at + count] for name, feed in feeds.items()}, count)
                    for at, count in spans
                ]
            )
            return {name: np.concatenate([each[name] for each in results]) for name in program.outputs}

        return run
