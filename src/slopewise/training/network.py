"""A network with its weights: what is trained, and what predicts."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from slopewise.backends import Backend, create_backend
from slopewise.backends.base import Runner
from slopewise.formulas.parts import Part
from slopewise.nn import Activation, Dense, Layer, Sequential
from slopewise.nn.layer import Recorded
from slopewise.nn.scope import Scope, Tape, filled
from slopewise.program import Program, Value, record
from slopewise.program.operations import SCALAR, matrix
from slopewise.training.augmentation import Augmentation
from slopewise.zoo.pretrained import Pretrained

PREDICTION_FLOATS = 2**22  # a batch's input is kept below this many numbers, and below PREDICTION_ROWS rows
PREDICTION_ROWS = 256


@dataclass(frozen=True)
class Architecture(Part):
    """f(x) = output_activation(w . phi(x) + b), for examples of shape (height, width, channels)."""

    phi: Layer
    example: tuple[int, int, int]
    outputs: int
    output_activation: Activation | None = None
    normalizes: bool = False  # whether each channel is scaled and shifted as it is read, as images are

    @property
    def layers(self) -> Sequential:
        return self.phi if isinstance(self.phi, Sequential) else Sequential(self.phi)

    def read(self, tape: Tape, inputs: np.ndarray, augmentation: Augmentation | None = None) -> Value:
        """Record the batch of `inputs` that the feed "rows" names."""
        source = record.table("inputs", self.example, str(inputs.dtype))
        augmentation = augmentation or Augmentation()
        x = augmentation.gather(tape, source, batch_rows(tape))
        if self.normalizes:
            scope, channels = Scope(tape, "input"), self.example[2:]
            x -= scope.parameter("mean", channels, filled(0), "statistic")
            x *= scope.parameter("scale", channels, filled(1), "statistic")
        return augmentation.erased(tape, x)

    def embed(self, tape: Tape, x: Value, start: int = 0, stop: int | None = None) -> Recorded:
        """Record the layers of phi from `start` up to `stop`."""
        return self.layers.forward_between(
            Scope(tape, "network"), x, start, len(self.layers.layers) if stop is None else stop
        )

    def score(self, tape: Tape, x: Value, start: int = 0) -> Recorded:
        """Record f, from the input of layer `start` of phi."""
        features, backward = self.embed(tape, x, start)
        f, output_backward = Dense(self.outputs).apply(Scope(tape, "output"), features)
        f, last_backward = (self.output_activation or Sequential()).forward(Scope(tape, "output"), f)
        return f, lambda gradient: backward(output_backward(last_backward(gradient)))


def batch_rows(tape: Tape) -> Value:
    return record.feed("rows", matrix(tape.rows, 1), "int32")


def in_batches(rows: np.ndarray, size: int) -> dict[str, np.ndarray]:
    """The feeds that take these rows `size` at a time. A short last batch is filled up with repeats."""
    steps = -(-len(rows) // size)
    counts = np.full(steps, size, np.float32)
    counts[-1] = len(rows) - (steps - 1) * size
    return {
        "rows": (rows if counts[-1] == size else np.resize(rows, steps * size)).reshape(steps, size),
        "count": counts,
    }


class Network:
    """An architecture and its state, on a back end. Pickling keeps the arrays, and never code or threads."""

    def __init__(self, architecture: Architecture, backend: Backend) -> None:
        self.architecture, self.backend = architecture, backend
        tape = Tape(rows=1)
        architecture.score(tape, architecture.read(tape, np.empty(0, np.float32)))
        self.parameters = tape.parameters
        self.moments: dict[str, str] = {}  # each optimiser moment's name, with its parameter's
        self._runners: dict[tuple[Any, ...], Runner] = {}

    def initialize(self, generator: np.random.Generator) -> None:
        phi, pretrained = self.architecture.phi, {}
        if isinstance(phi, Pretrained):
            pretrained = phi.load({name: each for name, each in self.parameters.items() if name.startswith("network.")})
        for name, parameter in self.parameters.items():
            self.write(
                {name: pretrained[name] if name in pretrained else parameter.initializer(generator, parameter.shape)}
            )

    def read(self, names: Any = None) -> dict[str, np.ndarray]:
        """Copies of the parameters and statistics, or of those named."""
        return {
            name: self.backend.read(name).reshape(self.parameters[self.moments.get(name, name)].shape)
            for name in (self.parameters if names is None else names)
        }

    def write(self, arrays: Mapping[str, np.ndarray]) -> None:
        for name, array in arrays.items():
            self.backend.write(name, self.parameters[self.moments.get(name, name)].value.shape, array)

    def prepare(self, tape: Tape, program: Program) -> Runner:
        for name, number in tape.settings.items():
            self.backend.write(name, SCALAR, number)
        return self.backend.prepare(program)

    def evaluate(
        self, inputs: np.ndarray, rows: np.ndarray | None = None, start: int = 0, stop: int | None = None
    ) -> np.ndarray:
        """The scores of these rows; or with `stop`, the output of that many layers of phi, with four axes.

        With `start`, the inputs are the output of that many layers.
        """
        rows = np.arange(len(inputs), dtype=np.int32) if rows is None else rows
        most = max(1, min(PREDICTION_ROWS, PREDICTION_FLOATS // math.prod(inputs.shape[1:])))
        # Few sizes, so that few programs are compiled. Past a tile's worth of rows they share their kernels.
        size = min(most, 1 if len(rows) == 1 else 16 if len(rows) <= 64 else most)
        size = 1 << (size.bit_length() - 1)
        key = size, inputs.dtype, start, stop
        if key not in self._runners:
            tape = Tape(size)
            x = self.read_batch(tape, inputs, start)
            result, _ = (
                self.architecture.score(tape, x, start)
                if stop is None
                else self.architecture.embed(tape, x, start, stop)
            )
            self._runners[key] = self.prepare(tape, Program({"result": result}))
        batches, results = in_batches(rows, size)["rows"], []
        for steps in self.backend.pace(len(batches), key):
            results.append(
                self._runners[key]({"inputs": inputs}, {"rows": batches[steps]}, len(batches[steps]))["result"]
            )
        result = np.concatenate(results) if len(results) > 1 else results[0]
        return result.reshape(-1, *result.shape[4 if stop is None else 2 :])[: len(rows)]

    def read_batch(self, tape: Tape, inputs: np.ndarray, start: int, augmentation: Augmentation | None = None) -> Value:
        if start:
            return record.gather(record.table("inputs", inputs.shape[1:]), batch_rows(tape))  # type: ignore[arg-type]
        return self.architecture.read(tape, inputs, augmentation)

    def state(self) -> dict[str, Any]:
        """All that is needed to rebuild this network, on any back end."""
        return {
            "architecture": self.architecture,
            "moments": self.moments,
            "arrays": self.read([*self.parameters, *self.moments]),
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any], backend: Backend) -> Network:
        network = cls(state["architecture"], backend)
        network.moments = dict(state["moments"])
        if set(state["arrays"]) != {*network.parameters, *network.moments}:
            raise ValueError("its arrays are not those of its network")
        network.write(state["arrays"])
        return network

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self.state(),)


def _unpickle(state: Mapping[str, Any]) -> Network:
    return Network.from_state(state, create_backend())
