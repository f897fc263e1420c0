"""A network with its weights: what is trained, and what predicts."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from slopewise.data.encoders.memo import digest_of_arrays, memo_of
from slopewise.data.forms import Encoded
from slopewise.engine.backends import Backend, ReferenceBackend, create_backend
from slopewise.engine.backends.base import Arrays, Runner, gathered
from slopewise.engine.program import Program
from slopewise.engine.program.operations import SCALAR, Table
from slopewise.families.network.architecture import Architecture
from slopewise.families.network.sparse import gathered_entries
from slopewise.files.parts import Part
from slopewise.host.forks import setup_lock
from slopewise.nn.scope import Tape
from slopewise.zoo.pretrained import Pretrained

BATCH_SIZES = 1, 16, 256  # for prediction; they are few, so that few programs are compiled
PREDICTION_PIXELS = 2**19  # a batch holds no more
GATHERED_NUMBERS = 2**21  # sparse rows are made dense about this many numbers at a time


@dataclass
class Clock(Part):
    """How far a network's training has come. With the seed, it decides every random choice that follows."""

    seed: int = 0
    epochs: int = 0
    steps: int = 0


class Placement(NamedTuple):
    device: str
    threads: int
    precision: str = "float32"


def in_batches(rows: np.ndarray, size: int) -> dict[str, np.ndarray]:
    """The feeds that take these rows `size` at a time. A short last batch is filled up with repeats."""
    steps = -(-len(rows) // size)
    counts = np.full(steps, size, np.float32)
    counts[-1] = len(rows) - (steps - 1) * size
    filled = rows if counts[-1] == size else np.resize(rows, steps * size)
    return {"rows": filled.reshape(steps, size), "count": counts, "portion": 1 / counts}


def batch_size_for(inputs: Encoded, count: int) -> int:
    """For a pass over so many rows that trains nothing."""
    pixels = math.prod(inputs.shape[1:3]) if inputs.ndim == 4 else 1
    wanted = BATCH_SIZES[(count > 1) + (count > 64)]
    return 1 << (max(1, min(wanted, PREDICTION_PIXELS // pixels)).bit_length() - 1)


class Network:
    """An architecture and its state, on a back end. Pickling keeps the arrays, and never code or threads."""

    def __init__(self, architecture: Architecture, backend: Backend, clock: Clock | None = None) -> None:
        self.architecture = architecture
        self.backend = backend
        self.clock = clock or Clock()
        self.parameters = architecture.parameters()
        self.has_statistics = any(name.endswith(".variance") for name in self.parameters)
        self.moments: dict[str, str] = {}  # each optimiser moment's name, with its parameter's
        self.placement: Placement | None = None
        self.prepared: dict[object, Any] = {}  # runners, which belong to the back end
        self._digest = ""  # of phi and its weights, once it has been asked for

    def move_to(self, device: str, threads: int, precision: str = "float32") -> None:
        if self.placement == (device, threads, precision):
            return
        with setup_lock:
            if self.placement != (device, threads, precision):
                backend = create_backend(device, threads, precision)
                arrays = self.read([*self.parameters, *self.moments])
                self.backend = backend
                self.prepared = {}
                self.write(arrays)
                self.placement = Placement(device, threads, precision)

    def release(self, keeps_programs: bool = False) -> None:
        """Let go of the rows that training held, and of the memory that its programs needed."""
        self.backend.hold({})
        self._digest = ""
        if not keeps_programs:
            self.prepared.clear()

    def initialize(self, generator: np.random.Generator) -> None:
        phi = self.architecture.phi
        given = {}
        if isinstance(phi, Pretrained):
            given = phi.load({name: each for name, each in self.parameters.items() if name.startswith("network.")})
        for name, parameter in self.parameters.items():
            self.write({name: given[name] if name in given else parameter.draw(generator)})

    def read(self, names: Iterable[str] | None = None) -> dict[str, np.ndarray]:
        """Copies of the parameters and statistics, or of those named."""
        return {
            name: self.backend.read(name).reshape(self.parameters[self.moments.get(name, name)].shape)
            for name in (self.parameters if names is None else names)
        }

    def write(self, arrays: Mapping[str, np.ndarray]) -> None:
        if not all(name.startswith("output.") for name in arrays):
            self._digest = ""
        for name, array in arrays.items():
            self.backend.write(name, self.parameters[self.moments.get(name, name)].value.shape, array)

    def apply_settings(self, tape: Tape) -> None:
        for name, number in tape.settings.items():
            self.backend.write(name, SCALAR, number)

    def prepare(self, tape: Tape, program: Program) -> Runner:
        """A runner that takes sparse inputs too."""
        self.apply_settings(tape)
        run = self.backend.prepare(program)
        entries = program.inputs(Table).get("entries")
        gather = functools.partial(gathered_entries, count=entries.shape.size // 2) if entries else gathered
        width = sum(each.shape.size for each in program.inputs(Table).values())

        def run_any(tables: Arrays, feeds: Arrays, steps: int) -> dict[str, np.ndarray]:
            if isinstance(tables["inputs"], np.ndarray):
                return run(tables, feeds, steps)
            stride = max(1, GATHERED_NUMBERS // (width * tape.rows))
            results = []
            for at in range(0, steps, stride):
                part = {name: feed[at : at + stride] for name, feed in feeds.items()}
                results.append(run(*gather(tables, part), len(part["rows"])))
            return {name: np.concatenate([each[name] for each in results]) for name in results[0]}

        return run_any

    def _record(self, inputs: Encoded, size: int, start: int = 0, stop: int | None = None) -> tuple[Tape, Program]:
        tape = Tape(size)
        architecture = self.architecture
        x = architecture.read(tape, inputs, start=start)
        if stop is not None:
            output, _ = architecture.embed(tape, x, start, stop)
        elif start:
            output, _ = architecture.score(tape, x, start)
        else:
            output = architecture.predict(tape, inputs)
        return tape, Program({"result": output})

    def scores(self, inputs: Encoded) -> np.ndarray:
        """Of all rows, in float64. One row, as a server gets it, takes a shorter way."""
        if type(inputs) is not np.ndarray or len(inputs) != 1:
            return self.evaluate(inputs).astype(np.float64)
        key = "row", inputs.dtype
        run = self.prepared.get(key)
        if run is None:
            tape, program = self._record(inputs, 1)
            self.apply_settings(tape)
            run = self.prepared[key] = self.backend.prepare_row(program)
        scores: np.ndarray = run(inputs)[0, 0]
        return scores

    def evaluate(
        self, inputs: Encoded, rows: np.ndarray | None = None, start: int = 0, stop: int | None = None
    ) -> np.ndarray:
        """The scores of these rows; or with `stop`, the output of that many layers of phi, with four axes.

        With `start`, the inputs are the output of that many layers.
        """
        work = inputs.dtype, start, stop, self.architecture.count_entries(inputs)
        rows = np.arange(inputs.shape[0], dtype=np.int32) if rows is None else rows
        size = batch_size_for(inputs, len(rows))
        key = size, work
        if key not in self.prepared:
            self.prepared[key] = self.prepare(*self._record(inputs, size, start, stop))
        batches = in_batches(rows, size)["rows"]
        run = self.prepared[key]
        results = [
            run({"inputs": inputs}, {"rows": batches[part]}, part.stop - part.start)["result"]
            for part in self.backend.pace(len(batches), key)
        ]
        result = np.concatenate(results) if len(results) > 1 else results[0]
        return result.reshape(-1, *result.shape[4 if stop is None else 2 :])[: len(rows)]

    def features(self, inputs: Encoded) -> np.ndarray:
        """phi of each row, with four axes. Those of a pretrained one are remembered, for any network that shares it."""
        architecture = self.architecture
        stop = len(architecture.layers.layers)
        if not isinstance(architecture.phi, Pretrained) or not isinstance(inputs, np.ndarray):
            return self.evaluate(inputs, stop=stop)
        if not self._digest:
            names = [name for name in self.parameters if not name.startswith("output.")]
            about = architecture.layers.layers, architecture.example, self.backend.name
            self._digest = digest_of_arrays(map(self.backend.read, names), about)
        keys = [digest_of_arrays([row]) for row in inputs]
        return memo_of(self._digest).features(
            keys, lambda rows: self.evaluate(inputs, np.array(rows, np.int32), stop=stop)
        )

    def state(self) -> dict[str, Any]:
        """All that is needed to rebuild this network, on any back end."""
        arrays = self.read([*self.parameters, *self.moments])
        return {"architecture": self.architecture, "clock": self.clock, "arrays": arrays}

    @staticmethod
    def from_state(state: Mapping[str, Any]) -> Network:
        network = Network(state["architecture"], ReferenceBackend(), state["clock"])
        arrays = state["arrays"]
        network.moments = {name: name.partition(":")[0] for name in arrays if ":" in name}
        shapes = {
            name: network.parameters[name.partition(":")[0]].shape for name in (*network.parameters, *network.moments)
        }
        if shapes != {name: array.shape for name, array in arrays.items()}:
            raise ValueError("its arrays are not those of its network")
        network.write(arrays)
        return network

    def __reduce__(self) -> tuple[Any, ...]:
        return Network.from_state, (self.state(),)
