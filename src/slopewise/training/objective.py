"""Record the objective of a network on one batch, with its gradients."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from slopewise.formulas.losses import Loss
from slopewise.formulas.penalties import Penalty
from slopewise.nn.scope import Mode, Tape
from slopewise.program import Program, Value, record
from slopewise.program import namespace as xp
from slopewise.program.operations import CHANNELS, ROWS
from slopewise.training.augmentation import Augmentation
from slopewise.training.network import Network, batch_rows, in_batches
from slopewise.training.problem import Examples, per_output

# Batch norm's running statistics lag behind the weights unless an epoch is long. They are then measured anew.
LONG_EPOCH_STEPS = 300
MEASURED_ROWS, MEASURED_BATCHES = 2048, 16


@dataclass
class Objective:
    """mean loss + alpha R(w) of a network on some examples, taken `batch_size` rows at a time."""

    network: Network
    examples: Examples
    loss: Loss
    penalty: Penalty | None
    alpha: float
    batch_size: int
    augmentation: Augmentation | None = None
    frozen: int = 0  # leading layers of phi that are held fixed
    start: int = 0  # leading layers that the examples have already been through

    def __post_init__(self) -> None:
        examples, place = self.examples, self.network.backend.place
        self.tables = {"inputs": place(examples.inputs), "targets": place(examples.targets)}
        if examples.weights is not None:
            scaled = examples.weights / examples.weights[examples.rows].mean()
            self.tables["weights"] = place(scaled.astype(np.float32))
        self._measure = None

    def _tape(self, mode: Mode) -> Tape:
        return Tape(self.batch_size, mode, frozen=tuple(f"network.{number}" for number in range(self.frozen)))

    def record(self) -> tuple[Tape, Value]:
        """The tape, which holds the gradients of the batch's mean loss, and the sum of its rows' losses."""
        tape, architecture = self._tape("train"), self.network.architecture

        def gather(name: str, columns: int) -> Value:
            return record.gather(record.table(name, (1, 1, columns)), batch_rows(tape))

        y = per_output(xp, gather("targets", self.examples.targets.shape[1]), record.position(3, architecture.outputs))
        weight = xp.where(tape.is_real, gather("weights", 1) if "weights" in self.tables else 1.0, 0.0)
        x = self.network.read_batch(tape, self.examples.inputs, self.start, self.augmentation)
        f, backward = architecture.score(tape, x, self.start)
        gradient = record.broadcast(self.loss.gradient(xp, f, y) * (weight * (1 / tape.count)), f.shape)
        total = record.total(record.total(self.loss.value(xp, f, y), CHANNELS) * weight, ROWS)
        backward(gradient)
        return tape, total

    def refresh_statistics(self, order: np.ndarray) -> None:
        """Measure batch norm's statistics with the weights as they are now, on the first rows of `order`."""
        steps = len(order) // self.batch_size
        if steps >= LONG_EPOCH_STEPS or not any(name.endswith(".variance") for name in self.network.parameters):
            return
        if self._measure is None:
            tape = self._tape("measure")
            self.network.architecture.score(
                tape, self.network.read_batch(tape, self.examples.inputs, self.start), self.start
            )
            if not tape.updates:
                return
            self._measure = self.network.prepare(tape, Program({}, tape.updates))
        steps = min(
            steps,
            max(MEASURED_BATCHES, MEASURED_ROWS // self.batch_size)
            if self.examples.inputs.ndim == 2
            else MEASURED_BATCHES,
        )
        feeds = in_batches(order[: steps * self.batch_size], self.batch_size) | {"share": 1 / np.arange(1.0, steps + 1)}
        for part in self.network.backend.pace(steps, "measure"):
            self._measure(self.tables, {name: feed[part] for name, feed in feeds.items()}, part.stop - part.start)
