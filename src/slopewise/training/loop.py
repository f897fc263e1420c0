"""The one loop of training, validation and stopping."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from slopewise.errors import DivergenceError, notify

EXPLOSION = 20  # a loss this many times that of an untrained model is no accident of sampling
History = dict[str, list[float]]


class Solver(Protocol):
    """Anything that improves a model one epoch at a time."""

    first_loss: float  # before any update
    rate: float  # the latest step size
    advice: str  # what to change if training diverges

    def advance(self, epoch: int, losses: Sequence[float], report: Callable[[float, float], None]) -> float | None:
        """Run an epoch, reporting (share done, loss). Returns its mean loss, or None if there is nothing to gain."""

    def settle(self) -> None:
        """Make the model ready to predict."""

    def snapshot(self) -> Any: ...

    def restore(self, snapshot: Any) -> None: ...

    def is_finite(self) -> bool: ...


class Validation(NamedTuple):
    loss: float
    score: float
    merit: float  # what stopping maximises


class Observer:
    """Watches training. This one does nothing."""

    def begin_epoch(self, epoch: int) -> None: ...

    def progress(self, epochs_done: float, loss: float) -> None: ...

    def end_epoch(self, history: History) -> bool:
        """Whether to stop."""
        return False


@dataclass
class Loop:
    """Runs a solver for up to `epochs` epochs. However it ends, the model is left with its best weights."""

    solver: Solver
    epochs: int
    untrained_loss: float
    validate: Callable[[], Validation] | None = None
    patience: int | None = None
    observer: Observer = field(default_factory=Observer)
    history: History = field(default_factory=dict)
    first_epoch: int = 0  # where the schedule stands
    best_epoch: int | None = None  # counted from 1, within this run

    def __post_init__(self) -> None:
        self._best: tuple[Validation, Any] | None = None
        self._losses: list[float] = []
        self._settled = True

    def run(self) -> None:
        try:
            for epoch in range(self.epochs):
                if not self._run_epoch(epoch):
                    break
        finally:
            if self._best and (self.best_epoch != len(self._losses) or not self._settled):
                self.solver.restore(self._best[1])
            elif not self._settled:
                self.solver.settle()
        self._check_result()

    def _run_epoch(self, epoch: int) -> bool:
        """Returns whether to go on."""
        self.observer.begin_epoch(epoch)
        start, self._settled = time.perf_counter(), False
        past = self.history.get("validation_loss" if self.validate else "loss", [])
        past = past[max(0, len(past) - self.first_epoch - epoch) :]
        loss = self.solver.advance(
            self.first_epoch + epoch, past, lambda done, loss: self.observer.progress(epoch + done, loss)
        )
        if loss is None:
            return False
        self._losses.append(loss)
        if not math.isfinite(loss):
            return False
        entry = {"loss": loss, "learning_rate": self.solver.rate, "seconds": time.perf_counter() - start}
        if self.validate:
            self.solver.settle()
            self._settled = True
            result = self.validate()
            entry |= {"validation_loss": result.loss, "validation_score": result.score}
            if math.isfinite(result.loss) and (self._best is None or result.merit > self._best[0].merit):
                self._best, self.best_epoch = (result, self.solver.snapshot()), epoch + 1
        self._record(entry)
        stopped = self.observer.end_epoch(self.history)
        waited = epoch + 1 - (self.best_epoch or 0)
        return not stopped and not (self.validate and self.patience and waited >= self.patience)

    def _record(self, entry: dict[str, float]) -> None:
        """Keep every list equally long, though an earlier run may have had no validation, or a later one."""
        done = len(self.history.get("epoch", []))
        entry = {"epoch": done + 1} | entry
        for name in {**entry, **self.history}:
            self.history.setdefault(name, [math.nan] * done).append(entry.get(name, math.nan))

    def _check_result(self) -> None:
        untrained = max(self.untrained_loss, self.solver.first_loss if math.isfinite(self.solver.first_loss) else 0)
        limit = untrained + EXPLOSION * max(abs(untrained), 0.1)
        exploded = next((epoch for epoch, loss in enumerate(self._losses, 1) if not loss < limit), None)
        finite = self.solver.is_finite()
        if exploded is None and finite:
            return
        ended_finite = finite and math.isfinite(self._losses[-1])
        cause = f"the loss rose to {max(self._losses):.3g}" if ended_finite else "the loss is not finite"
        message = f"Training diverged in epoch {exploded if ended_finite else len(self._losses)}: {cause}. {self.solver.advice}"
        final = self._best[0].loss if self._best else self._losses[-1]
        if not finite or not final < self.untrained_loss - 0.1 * abs(self.untrained_loss):
            raise DivergenceError(message)
        if not self._losses[-1] < limit:
            notify(f"{message} The model keeps the weights of epoch {self.best_epoch}.")
