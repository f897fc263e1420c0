"""Record the objective of a network on one batch, with its gradients."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from slopewise.engine.backends.base import Runner
from slopewise.engine.formulas.losses import Loss, per_output
from slopewise.engine.formulas.penalties import Penalty
from slopewise.engine.program import Program, Value, record
from slopewise.engine.program import namespace as xp
from slopewise.engine.program.operations import CHANNELS, ROWS
from slopewise.engine.program.values import Operand
from slopewise.families.network.architecture import batch_rows
from slopewise.families.network.augmentation import Augmentation
from slopewise.families.network.network import Network, in_batches
from slopewise.nn.scope import Mode, Tape
from slopewise.solvers.parallel import spans
from slopewise.training.examples import Examples
from slopewise.training.loop import State
from slopewise.training.ranks import Ranks

# Batch norm's running statistics lag behind the weights unless an epoch is long. They are then measured anew.
LONG_EPOCH_STEPS = 300
MEASURED_ROWS = 2048
MEASURED_BATCHES = 16
AGREED_STEPS = 32


def _gathered(tape: Tape, name: str, columns: int) -> Value:
    return record.gather(record.table(name, (1, 1, columns)), batch_rows(tape))


def record_loss(tape: Tape, loss: Loss, f: Value, columns: int, weight: Value, portion: Operand) -> tuple[Value, Value]:
    """The weighted sum of the batch's losses, and `portion` times its gradient by f. The targets have `columns`."""
    y = per_output(xp, _gathered(tape, "targets", columns), record.position(3, f.shape.channels))
    gradient = record.broadcast(loss.gradient(xp, f, y) * (weight * portion), f.shape)
    return record.total(record.total(loss.value(xp, f, y), CHANNELS) * weight, ROWS), gradient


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
    ranks: Ranks | None = None

    def __post_init__(self) -> None:
        examples = self.examples
        self.tables = {"inputs": examples.inputs, "targets": examples.targets}
        if examples.weights is not None:
            self.tables["weights"] = (examples.weights / examples.weights[examples.rows].mean()).astype(np.float32)
        self.network.backend.hold(self.tables)
        self.entries = 0 if self.start else self.network.architecture.count_entries(examples.inputs)
        self._measure: Runner | None = None

    def signature(self) -> tuple[Any, ...]:
        """All that the recorded program depends on, besides the network."""
        tables = [(name, table.shape[1:], table.dtype) for name, table in self.tables.items()]
        return (
            tables,
            self.loss,
            self.alpha and self.penalty,
            self.batch_size,
            self.augmentation,
            self.frozen,
            self.start,
            self.entries,
            self.ranks,
        )

    def _tape(self, mode: Mode) -> Tape:
        rows = -(-self.batch_size // self.ranks.size) if self.ranks else self.batch_size
        return Tape(rows, mode, tuple(f"network.{number}" for number in range(self.frozen)), self.ranks)

    def batches(self, order: np.ndarray) -> dict[str, np.ndarray]:
        feeds = in_batches(order, self.batch_size)
        return feeds | {"rows": self.ranks.part_of(feeds["rows"])} if self.ranks else feeds

    def other_feeds(self, steps: int, generator: np.random.Generator) -> dict[str, np.ndarray]:
        """What steps of descent need besides their batches."""
        return {
            "key": generator.integers(2**31, size=steps, dtype=np.int32),
            "alpha": np.full(steps, self.alpha, float),
        }

    def pace(self, steps: int, work: str) -> Iterable[slice]:
        """Training may end after any call, so ranks cannot each cut theirs by their own clock."""
        return spans(steps, AGREED_STEPS) if self.ranks else self.network.backend.pace(steps, (work, self.batch_size))

    def _read(self, tape: Tape, augmentation: Augmentation | None = None) -> Value:
        if self.entries:
            return self.network.architecture.read_entries(tape, self.entries)
        return self.network.architecture.read(tape, self.examples.inputs, augmentation, self.start)

    def record(self) -> tuple[Tape, Value]:
        """The sum of the batch's losses, and a tape with the gradients of that sum times the feed "portion"."""
        tape = self._tape("train")
        architecture = self.network.architecture
        weights = _gathered(tape, "weights", 1) if "weights" in self.tables else 1.0
        weight = xp.where(tape.is_real, weights, 0.0)
        f, backward = architecture.score(tape, self._read(tape, self.augmentation), self.start)
        total, gradient = record_loss(
            tape, self.loss, f, self.examples.targets.shape[1], weight, record.feed("portion")
        )
        backward(gradient)
        tape.gradients = {name: tape.shared(each, is_final=True) for name, each in tape.gradients.items()}
        return tape, tape.shared(total, is_final=True)

    def refresh_statistics(self, order: np.ndarray) -> None:
        """Measure batch norm's statistics with the weights as they are now, on the first rows of `order`."""
        steps = len(order) // self.batch_size
        architecture = self.network.architecture
        if (
            steps >= LONG_EPOCH_STEPS
            or not self.network.has_statistics
            or self.frozen == len(architecture.layers.layers)
        ):
            return
        if self._measure is None:
            tape = self._tape("measure")
            architecture.score(tape, self._read(tape), self.start)
            if not tape.updates:
                return
            self._measure = self.network.prepare(tape, Program({}, tape.updates))
        rows = MEASURED_ROWS if self.examples.inputs.ndim == 2 else 0
        steps = min(steps, max(MEASURED_BATCHES, rows // self.batch_size))
        feeds = self.batches(order[: steps * self.batch_size]) | {"share": 1 / np.arange(1.0, steps + 1)}
        for part in self.pace(steps, "measure"):
            self._measure(self.tables, {name: feed[part] for name, feed in feeds.items()}, part.stop - part.start)


class NetworkSolver:
    """What the solvers of networks share."""

    _kept = "order", "first_loss", "rate", "_is_continued"

    def __init__(self, objective: Objective) -> None:
        self.objective = objective
        self.network = objective.network
        self.order = objective.examples.rows
        self.first_loss = 0.0
        self.steady_loss: float | None = None  # the last step's, if its epoch showed no sign of blowing up
        self.rate = float("nan")
        self.changing = list(self.network.parameters)
        self._is_continued = self.network.clock.epochs > 0

    def settle(self) -> None:
        # A few rows after earlier training, as from `partial_fit`, know less than the running statistics do.
        if not self._is_continued or len(self.order) >= 64:
            self.objective.refresh_statistics(self.order)

    def snapshot(self) -> dict[str, np.ndarray]:
        return self.network.read(self.changing)

    def restore(self, snapshot: dict[str, np.ndarray]) -> None:
        self.network.write(snapshot)

    def state(self) -> State:
        """What the network itself does not hold."""
        return {name: vars(self)[name] for name in self._kept}

    def continue_from(self, state: State) -> None:
        if not np.array_equal(np.sort(state["order"]), np.sort(self.order)):  # native code trusts the row numbers
            raise ValueError("its order is not of these rows")
        vars(self).update({name: state[name] for name in self._kept})

    def is_finite(self) -> bool:
        return all(map(self.network.backend.is_finite, self.changing))
