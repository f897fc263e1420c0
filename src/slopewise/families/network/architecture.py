"""The whole function that a network computes: reading a batch, phi, and the output layer."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from slopewise.data.forms import Encoded
from slopewise.engine.program import Value, record
from slopewise.engine.program.operations import matrix
from slopewise.families.network.augmentation import Augmentation
from slopewise.families.network.sparse import count_entries
from slopewise.files.parts import Part
from slopewise.nn import Activation, Dense, Layer, Sequential
from slopewise.nn.entries import Entries
from slopewise.nn.layer import Recorded
from slopewise.nn.scope import Parameter, Scope, Tape, filled
from slopewise.nn.tabular import TableEmbedding, with_indicators


def batch_rows(tape: Tape) -> Value:
    return record.feed("rows", matrix(tape.rows, 1), "int32")


@dataclass(frozen=True)
class Architecture(Part):
    """f(x) = output_activation(w . phi(x) + b), for examples of shape (height, width, channels)."""

    phi: Layer
    example: tuple[int, int, int]
    outputs: int
    output_activation: Activation | None = None
    normalizes: bool = False  # whether each channel is scaled and shifted as it is read, as images are
    levels: tuple[int, ...] = ()  # of the last columns, which hold level numbers
    mirrors: bool = False  # whether a prediction is the mean of an image's scores and its mirror image's

    @property
    def layers(self) -> Sequential:
        return self.phi if isinstance(self.phi, Sequential) else Sequential(self.phi)

    def parameters(self) -> dict[str, Parameter]:
        tape = Tape(rows=1)
        self.score(tape, self.read(tape, np.empty(0, np.float32)))
        return tape.parameters

    def read(self, tape: Tape, inputs: Encoded, augmentation: Augmentation | None = None, start: int = 0) -> Value:
        """Record the batch of `inputs` that the feed "rows" names. With `start`, they are that layer's inputs."""
        if start:
            return record.gather(record.table("inputs", inputs.shape[1:]), batch_rows(tape))
        augmentation = augmentation or Augmentation()
        x = augmentation.gather(tape, record.table("inputs", self.example, str(inputs.dtype)), batch_rows(tape))
        return augmentation.erased(tape, self._prepared(tape, x))

    def count_entries(self, inputs: Encoded) -> int:
        """For `read_entries`; or 0 if these inputs are for `read`."""
        return 0 if self.levels or self.normalizes else count_entries(self.phi, inputs)

    def read_entries(self, tape: Tape, count: int) -> Value:
        """Record a batch of sparse rows with so many entries each."""
        packed = record.gather(record.table("entries", (1, 1, 2 * count)), batch_rows(tape))
        return Entries.unpack(packed, self.example[2])

    def predict(self, tape: Tape, inputs: Encoded) -> Value:
        """Record the scores of the batch that the feed "rows" names."""
        entries = self.count_entries(inputs)
        scores, _ = self.score(tape, self.read_entries(tape, entries) if entries else self.read(tape, inputs))
        if not self.mirrors:
            return scores
        height, width, _ = self.example
        images = record.table("inputs", self.example, str(inputs.dtype))
        mirrored = record.resample(images, batch_rows(tape), (0.5, width - 0.5, 1.0, -1.0), height, width)
        return 0.5 * (scores + self.score(tape, self._prepared(tape, mirrored))[0])

    def _prepared(self, tape: Tape, x: Value) -> Value:
        if self.normalizes:
            scope = Scope(tape, "input")
            channels = self.example[2:]
            x -= scope.parameter("mean", channels, filled(0), "statistic")
            x *= scope.parameter("scale", channels, filled(1), "statistic")
        if self.levels and not any(isinstance(layer, TableEmbedding) for layer in self.layers.layers[:1]):
            x = with_indicators(x, self.levels)
        return x

    def embed(self, tape: Tape, x: Value, start: int = 0, stop: int | None = None) -> Recorded:
        """Record the layers of phi from `start` up to `stop`."""
        stop = len(self.layers.layers) if stop is None else stop
        return self.layers.forward_between(Scope(tape, "network"), x, start, stop)

    def score(self, tape: Tape, x: Value, start: int = 0) -> Recorded:
        """Record f, from the input of layer `start` of phi."""
        features, backward = self.embed(tape, x, start)
        gain = 0.25 if self.normalizes else 1.0  # pooling and dropout leave the features of images large
        f, output_backward = Dense(self.outputs).apply(Scope(tape, "output", gain), features)
        if self.output_activation is None:
            return f, lambda gradient: backward(output_backward(gradient))
        f, last_backward = self.output_activation.apply(Scope(tape, "output_activation"), f)
        return f, lambda gradient: backward(output_backward(last_backward(gradient)))
